//! Fields that an update can change only sometimes, named by `immutable=@`.
//!
//! Each function says whether the server refuses or ignores the attempt.

use std::collections::HashSet;

use serde_json::Value;

use super::conditions::{has_cluster_ip, has_health_check_port, is_load_balancer};
use super::defaults::pull_policy;
use super::supplied::is_default_toleration;
use super::{is_filled, items, text};
use crate::quantity::Quantity;
use crate::schema::field::{Attempt, Restriction};

const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

pub(in crate::schema) fn restriction(name: &str) -> Option<Restriction> {
    Some(match name {
        "once_set" => |change| change.live.is_some_and(is_filled),
        "sealed" => |change| change.live_root["immutable"] == true,
        "established" => established,
        "stored_version" => stored_version,
        "quota_scopes" => quota_scopes,
        "pod_spec" => pod_spec,
        "pod_cidr" => |change| is_filled(&change.live_root["spec"]["podCIDR"]),
        "job_template" => job_template,
        "manual_selector" => manual_selector,
        "job_parallelism" => job_parallelism,
        "job_completions" => job_completions,

        "claim_spec" => claim_spec,
        "storage_class_annotation" => storage_class_annotation,
        "volume_spec" => volume_spec,

        "cluster_ip" => |change| both(change, has_cluster_ip),
        "primary_cluster_ip" => {
            |change| both(change, has_cluster_ip) && first_differs(change, "clusterIPs")
        }
        "primary_ip_family" => primary_ip_family,
        // Left out of an update, the policy keeps its old value.
        "ip_family_policy" => |change| both(change, has_cluster_ip) && change.desired.is_none(),
        "health_check_port" => |change| both(change, has_health_check_port),
        "load_balancer_class" => |change| both(change, is_load_balancer),
        "service_cidrs" => service_cidrs,
        _ => return None,
    })
}

/// The desired and the live spec.
fn specs<'a>(change: &Attempt<'a>) -> (&'a Value, &'a Value) {
    (&change.desired_root["spec"], &change.live_root["spec"])
}

fn both(change: &Attempt, holds: fn(&Value) -> bool) -> bool {
    let (desired, live) = specs(change);
    holds(desired) && holds(live)
}

fn has_address(service: &Value) -> bool {
    has_cluster_ip(service) && service["clusterIP"] != "None"
}

fn first_differs(change: &Attempt, list: &str) -> bool {
    let (desired, live) = specs(change);
    is_filled(&desired[list]) && desired[list][0] != live[list][0]
}

/// A headless Service may change it, but not while it drops its second family and stays dual-stack.
fn primary_ip_family(change: &Attempt) -> bool {
    let (desired, live) = specs(change);
    let drops_one = items(&desired["ipFamilies"]).len() < items(&live["ipFamilies"]).len()
        && desired["ipFamilyPolicy"] != "SingleStack";
    first_differs(change, "ipFamilies") && (both(change, has_address) || drops_one)
}

/// A second family may be added; nothing else may change.
fn service_cidrs(change: &Attempt) -> bool {
    let (desired, live) = specs(change);
    !items(&desired["cidrs"]).starts_with(items(&live["cidrs"]))
}

/// A live object saved without its status is taken to be established, as nearly all are.
fn established(change: &Attempt) -> bool {
    let status = &change.live_root["status"];
    let is_established =
        |condition: &Value| condition["type"] == "Established" && condition["status"] == "True";
    status.is_null() || items(&status["conditions"]).iter().any(is_established)
}

/// A version in which objects may be stored cannot be removed.
fn stored_version(change: &Attempt) -> bool {
    let stored = items(&change.live_root["status"]["storedVersions"]);
    let is_stored =
        |version: &Value| version["storage"] == true || stored.contains(&version["name"]);
    change.below.is_empty() && change.desired.is_none() && change.live.is_some_and(is_stored)
}

/// The server compares them as sets.
fn quota_scopes(change: &Attempt) -> bool {
    let (desired, live) = specs(change);
    let scope = change.desired.or(change.live);
    ![desired, live]
        .iter()
        .all(|spec| scope.is_some_and(|scope| items(&spec["scopes"]).contains(scope)))
}

fn pod_spec(change: &Attempt) -> bool {
    let (desired, live) = specs(change);
    let gated = is_filled(&live["schedulingGates"]);
    let tolerated = || items(&desired["tolerations"]).iter().map(what_it_tolerates);
    let allowed = match change.below {
        [list @ ("containers" | "initContainers"), "image"] => keeps_pull_policy(change, list),
        ["tolerations", "tolerationSeconds"] => true,
        ["tolerations"] => {
            change.live.map(what_it_tolerates).is_none_or(|old| tolerated().any(|new| new == old))
        }
        // One of two copies may be edited, since the other still stands for it.
        ["tolerations", _] => {
            let tolerated: HashSet<_> = tolerated().collect();
            (items(&live["tolerations"]).iter()).all(|old| {
                is_default_toleration(old) || tolerated.contains(&what_it_tolerates(old))
            })
        }
        ["schedulingGates"] => change.desired.is_none(),
        ["activeDeadlineSeconds"] => {
            let seconds = |side: Option<&Value>| side.and_then(Value::as_i64).unwrap_or(i64::MAX);
            seconds(change.desired) <= seconds(change.live)
        }
        ["nodeSelector", ..] => gated && change.live.is_none(),
        ["affinity", "nodeAffinity", below @ ..] => gated && narrows_nodes(change, below),
        _ => false,
    };
    !allowed
}

fn what_it_tolerates(toleration: &Value) -> [&str; 4] {
    ["effect", "key", "operator", "value"].map(|name| text(&toleration[name]))
}

/// A pod's image may change, but not the pull policy that its tag implies.
fn keeps_pull_policy(change: &Attempt, list: &str) -> bool {
    let (desired, _) = specs(change);
    let implied = |image: Option<&Value>| pull_policy(image.map_or("", text));
    let relies_on_tag = |container: &Value| {
        container.get("image") == change.desired && !is_filled(&container["imagePullPolicy"])
    };
    implied(change.desired) == implied(change.live)
        || !items(&desired[list]).iter().any(relies_on_tag)
}

/// While a pod is gated, its required node terms may be set once, and then only gain expressions.
fn narrows_nodes(change: &Attempt, below: &[&str]) -> bool {
    const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
    let (_, live) = specs(change);
    match below {
        _ if live["affinity"]["nodeAffinity"][REQUIRED].is_null() => true,
        [REQUIRED, "nodeSelectorTerms", "matchExpressions" | "matchFields"] => {
            change.live.is_none()
        }
        [] | [REQUIRED, ..] => false,
        _ => true,
    }
}

/// Where its pods go may change until a suspended job first starts.
fn job_template(change: &Attempt) -> bool {
    let waiting = change.live_root["spec"]["suspend"] == true
        && change.live_root["status"]["startTime"].is_null();
    let places_pods = matches!(
        change.below,
        ["metadata", "annotations" | "labels", ..]
            | ["spec", "nodeSelector" | "schedulingGates" | "tolerations", ..]
            | ["spec", "affinity", "nodeAffinity", ..]
    );
    !(waiting && places_pods)
}

/// The selector and the labels that the server generates can neither come nor go.
fn manual_selector(change: &Attempt) -> bool {
    let (desired, live) = specs(change);
    if desired["manualSelector"] == true {
        desired["selector"] != live["selector"]
    } else {
        live["template"]["metadata"]["labels"]["controller-uid"].is_null()
    }
}

/// With neither count set, the server would give a work queue one completion, and refuse that.
fn job_parallelism(change: &Attempt) -> bool {
    let (desired, live) = specs(change);
    change.desired.is_none() && desired["completions"].is_null() && live["completions"].is_null()
}

/// An indexed job may change its completions together with its parallelism.
fn job_completions(change: &Attempt) -> bool {
    let (desired, live) = specs(change);
    let parallelism = desired["parallelism"].as_i64().unwrap_or(1);
    live["completionMode"] != "Indexed"
        || desired["completions"].as_i64().unwrap_or(1) != parallelism
}

fn claim_spec(change: &Attempt) -> bool {
    let (_, live) = specs(change);
    let status = &change.live_root["status"];
    let annotated_class = change.live_root["metadata"]["annotations"].get(CLASS_ANNOTATION);
    // A claim saved without its status is bound if it names its volume.
    let bound = status["phase"] == "Bound" || (status.is_null() && is_filled(&live["volumeName"]));
    let allowed = match change.below {
        ["volumeName"] => !is_filled(&live["volumeName"]),
        ["storageClassName"] => {
            live["storageClassName"].is_null()
                && annotated_class.is_none_or(|class| change.desired == Some(class))
        }
        ["resources", "requests", "storage"] => {
            let size = |value: Option<&Value>| value.and_then(Quantity::from_json);
            // A request may shrink again while it stays above what the volume holds.
            let floor =
                size(status["capacity"].get("storage")).into_iter().chain(size(change.live)).min();
            // Whether the class lets its volumes grow is for the server to say.
            let has_class =
                is_filled(&live["storageClassName"]) || annotated_class.is_some_and(is_filled);
            let grows = size(change.desired) > size(change.live);
            bound && size(change.desired) > floor && (has_class || !grows)
        }
        ["volumeAttributesClassName"] => {
            let clears = !change.desired.is_some_and(is_filled);
            bound && !(clears && is_filled(&status["currentVolumeAttributesClassName"]))
        }
        _ => false,
    };
    !allowed
}

/// It may go only in the update that first names the same class in the spec.
fn storage_class_annotation(change: &Attempt) -> bool {
    let (desired, live) = specs(change);
    let moved_to_field = change.desired.is_none()
        && live["storageClassName"].is_null()
        && change.live == Some(&desired["storageClassName"]);
    let differs = change.desired.map_or("", text) != change.live.map_or("", text);
    change.below == [CLASS_ANNOTATION] && differs && !moved_to_field
}

fn volume_spec(change: &Attempt) -> bool {
    let (_, live) = specs(change);
    match change.below {
        ["accessModes" | "capacity" | "claimRef" | "mountOptions", ..]
        | ["persistentVolumeReclaimPolicy" | "storageClassName"] => false,
        ["nodeAffinity", ..] => live["nodeAffinity"].is_object(),
        ["csi", "controllerExpandSecretRef", ..] => {
            live["csi"]["controllerExpandSecretRef"].is_object()
        }
        ["volumeAttributesClassName"] => change.desired.map_or("", text).is_empty(),
        _ => true,
    }
}
