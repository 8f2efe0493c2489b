//! Fields that an update can change only sometimes, named by `immutable=@`.
//!
//! Each function says whether the server refuses or ignores the attempt.

use std::collections::BTreeSet;

use serde_json::Value;

use super::conditions::{has_cluster_ip, has_health_check_port, is_load_balancer};
use super::{is_filled, items, pod_updates, text};
use crate::quantity::Quantity;
use crate::schema::field::{Attempt, Restriction};

const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

pub(in crate::schema) fn restriction(name: &str) -> Option<Restriction> {
    Some(match name {
        "once_set" => |change| change.live.is_some_and(is_filled),
        "marked_immutable" => |change| change.live_root["immutable"] == true,
        "established" => established,
        "stored_version" => stored_version,
        "quota_scopes" => quota_scopes,
        "pod_spec" => pod_updates::is_refused,
        "pod_cidr" => |change| is_filled(&change.live_root["spec"]["podCIDR"]),
        "job_template" => job_template,
        "except_gang_size" => except_gang_size,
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
pub(super) fn specs<'a>(change: &Attempt<'a>) -> (&'a Value, &'a Value) {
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

/// Only a headless Service may change its first IP family, and not in an update that also drops
/// its second family without switching to SingleStack. It can leave SingleStack for a second family
/// only by naming the new policy, even where a create would need none.
fn primary_ip_family(change: &Attempt) -> bool {
    let (desired, live) = specs(change);
    let drops_one = items(&desired["ipFamilies"]).len() < items(&live["ipFamilies"]).len()
        && desired["ipFamilyPolicy"] != "SingleStack";
    let outgrows_policy = items(&desired["ipFamilies"]).len() > 1
        && !has_address(desired)
        && desired["ipFamilyPolicy"].is_null()
        && live["ipFamilyPolicy"] == "SingleStack";
    outgrows_policy
        || (first_differs(change, "ipFamilies") && (both(change, has_address) || drops_one))
}

/// A second family may be added; nothing else may change.
fn service_cidrs(change: &Attempt) -> bool {
    let (desired, live) = specs(change);
    !items(&desired["cidrs"]).starts_with(items(&live["cidrs"]))
}

/// A live object saved without its status is taken to be established, as nearly all are.
fn established(change: &Attempt) -> bool {
    let status = &change.live_root["status"];
    status.is_null() || has_condition(status, "Established")
}

fn has_condition(status: &Value, name: &str) -> bool {
    let holds = |condition: &Value| condition["type"] == name && condition["status"] == "True";
    items(&status["conditions"]).iter().any(holds)
}

/// A version in which objects may be stored cannot be removed.
fn stored_version(change: &Attempt) -> bool {
    let stored = items(&change.live_root["status"]["storedVersions"]);
    let is_stored =
        |version: &Value| version["storage"] == true || stored.contains(&version["name"]);
    change.below.is_empty() && change.desired.is_none() && change.live.is_some_and(is_stored)
}

/// The server compares a quota's scopes as a set, so only a repeat may be added or removed.
fn quota_scopes(change: &Attempt) -> bool {
    let (desired, live) = specs(change);
    let [new, old] =
        [desired, live].map(|spec| BTreeSet::from_iter(items(&spec["scopes"]).iter().map(text)));
    new != old
}

/// A suspended job's pods may be placed and sized anew while none of them runs. Before Kubernetes
/// 1.36, the server allows only the placing, and only until the job first starts.
fn job_template(change: &Attempt) -> bool {
    let status = &change.live_root["status"];
    let has_stopped = has_condition(status, "Suspended") || status["startTime"].is_null();
    let is_waiting = change.live_root["spec"]["suspend"] == true
        && has_stopped
        && status["active"].as_i64().unwrap_or(0) == 0;
    let places_or_sizes_pods = matches!(
        change.below,
        ["metadata", "annotations" | "labels", ..]
            | ["spec", "nodeSelector" | "schedulingGates" | "tolerations", ..]
            | ["spec", "affinity", "nodeAffinity", ..]
            | ["spec", "containers" | "initContainers", "resources", ..]
    );
    !(is_waiting && places_or_sizes_pods)
}

/// In a group of pods, only a gang's size may change, and only while it stays a gang.
fn except_gang_size(change: &Attempt) -> bool {
    let is_size = matches!(change.below, [.., "gang", "minCount" | "minGroupCount"]);
    !(is_size && change.desired.is_some() && change.live.is_some())
}

/// Switching `manualSelector` is refused if it would add or remove the generated selector and labels.
fn manual_selector(change: &Attempt) -> bool {
    let (desired, live) = specs(change);
    if desired["manualSelector"] == true {
        desired["selector"] != live["selector"]
    } else {
        live["template"]["metadata"]["labels"]["controller-uid"].is_null()
    }
}

/// Without `parallelism` and `completions`, the server defaults `completions` to 1. That is a change
/// to an immutable field if the live job has none.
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

/// The class annotation may be removed only by the update that first names that class in the spec.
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
