//! Defaults that the server derives from other fields, named by `default=@`.

use serde_json::{Map, Value, json};

use super::conditions::rolls;
use super::{is_filled, pod_requests, text};
use crate::schema::field::{Derivation, Scope};

pub(in crate::schema) fn derivation(name: &str) -> Option<Derivation> {
    Some(match name {
        "pull_policy" => |at| Some(json!(pull_policy(image(at.parent)))),
        "container_port" => |at| copy(&at.parent["containerPort"]),
        "limits" => |at| copy(&at.parent["limits"]),
        "pod_requests" => pod_requests::derive,
        "first_pod_cidr" => |at| copy(&at.parent["podCIDRs"][0]),
        "pod_cidr_list" => |at| copy(&at.parent["podCIDR"]).map(|cidr| json!([cidr])),

        "data_source" => data_source,
        "data_source_ref" => |at| copy(&at.parent["dataSource"]),

        "template_labels" => |at| copy(&at.root["spec"]["template"]["metadata"]["labels"]),
        "daemons_unavailable" => {
            |at| Some(json!(u8::from(rolls(&at.root["spec"]["updateStrategy"]))))
        }
        "backoff_limit" => backoff_limit,
        "pod_replacement_policy" => pod_replacement_policy,

        "port" => |at| copy(&at.parent["port"]),
        "ip_family_policy" => ip_family_policy,
        "policy_types" => policy_types,

        "name_label" => {
            |at| Some(json!({"kubernetes.io/metadata.name": copy(&at.parent["name"])?}))
        }
        "default_limits" => |at| copy(&at.parent["max"]),
        "default_requests" => default_requests,
        "list_kind" => |at| Some(json!(format!("{}List", text(&at.parent["kind"])))),
        "singular" => |at| Some(json!(text(&at.parent["kind"]).to_lowercase())),
        _ => return None,
    })
}

fn copy(value: &Value) -> Option<Value> {
    is_filled(value).then(|| value.clone())
}

/// A container's image, or an image volume's.
fn image(holder: &Value) -> &str {
    holder["image"].as_str().unwrap_or(text(&holder["reference"]))
}

/// `Always` for the tag `latest`, which an image with neither tag nor digest also has.
pub(super) fn pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    let (repository, tag) = match name.rsplit_once(':') {
        Some((repository, tag)) if !tag.contains('/') => (repository, Some(tag)),
        _ => (name, None),
    };
    let latest = tag.map_or(digest.is_empty(), |tag| tag == "latest");
    if latest && is_repository(repository) { "Always" } else { "IfNotPresent" }
}

/// The server finds no tag in a name that it cannot parse, such as the placeholder `$(IMAGE)`.
fn is_repository(name: &str) -> bool {
    let is_host = |host: &str| {
        (host.contains(['.', ':']) || host.contains(char::is_uppercase))
            && host.chars().all(|c| c.is_ascii_alphanumeric() || ".-:[]".contains(c))
    };
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_component = |part: &str| {
        let is_separator =
            |run: &str| matches!(run, "." | "_" | "__") || run.bytes().all(|b| b == b'-');
        part.starts_with(is_plain)
            && part.ends_with(is_plain)
            && part.split(is_plain).all(is_separator)
    };
    let path =
        name.split_once('/').filter(|(host, _)| is_host(host)).map_or(name, |(_, path)| path);
    path.split('/').all(is_component)
}

/// The server copies `dataSourceRef` to `dataSource`, unless it names another namespace.
fn data_source(at: &Scope) -> Option<Value> {
    let reference = &at.parent["dataSourceRef"];
    copy(reference).filter(|_| !is_filled(&reference["namespace"]))
}

fn backoff_limit(at: &Scope) -> Option<Value> {
    Some(json!(if at.parent["backoffLimitPerIndex"].is_null() { 6 } else { i32::MAX }))
}

fn pod_replacement_policy(at: &Scope) -> Option<Value> {
    let has_policy = at.parent["podFailurePolicy"].is_object();
    Some(json!(if has_policy { "Failed" } else { "TerminatingOrFailed" }))
}

fn ip_family_policy(at: &Scope) -> Option<Value> {
    let bare = at.parent["clusterIP"] == "None" && !is_filled(&at.parent["selector"]);
    Some(json!(if bare { "RequireDualStack" } else { "SingleStack" }))
}

fn policy_types(at: &Scope) -> Option<Value> {
    let has_egress = is_filled(&at.parent["egress"]);
    Some(if has_egress { json!(["Ingress", "Egress"]) } else { json!(["Ingress"]) })
}

/// Per resource: the default limit, else the maximum, else the minimum.
fn default_requests(at: &Scope) -> Option<Value> {
    let sources =
        ["min", "max", "default"].into_iter().filter_map(|name| at.parent[name].as_object());
    let requests: Map<_, _> = sources.flat_map(Map::clone).collect();
    copy(&Value::Object(requests))
}
