//! The few changes that an update may make to a pod's spec.

use serde_json::Value;

use super::defaults::pull_policy;
use super::immutable::specs;
use super::supplied::is_default_toleration;
use super::{is_filled, items, text};
use crate::schema::field::Attempt;

pub(super) fn is_refused(change: &Attempt) -> bool {
    let (_, live) = specs(change);
    let gated = is_filled(&live["schedulingGates"]);
    let allowed = match change.below {
        [list @ ("containers" | "initContainers"), "image"] => keeps_pull_policy(change, list),
        ["tolerations", "tolerationSeconds"] => true,
        ["tolerations"] => change.live.is_none_or(|old| is_still_tolerated(change, old)),
        // One of two equal tolerations may be edited, since the other one remains.
        ["tolerations", _] => !change.cache.loses_toleration.get_or_init(|| {
            let is_lost = |old| !is_default_toleration(old) && !is_still_tolerated(change, old);
            items(&live["tolerations"]).iter().any(is_lost)
        }),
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

fn is_still_tolerated(change: &Attempt, toleration: &Value) -> bool {
    let taint = |item: &Value| {
        ["effect", "key", "operator", "value"].map(|name| text(&item[name]).to_owned())
    };
    let (desired, _) = specs(change);
    let read = || items(&desired["tolerations"]).iter().map(taint).collect();
    change.cache.desired_tolerations.get_or_init(read).contains(&taint(toleration))
}

/// A pod's image may change, but not the pull policy that its tag implies.
fn keeps_pull_policy(change: &Attempt, list: &str) -> bool {
    let (desired, _) = specs(change);
    let [new, old] = [change.desired, change.live].map(|image| image.map_or("", text));
    let read = || {
        let without_policy =
            items(&desired[list]).iter().filter(|item| !is_filled(&item["imagePullPolicy"]));
        without_policy.map(|container| text(&container["image"]).to_owned()).collect()
    };
    let images = &change.cache.images_without_policy[usize::from(list == "initContainers")];
    pull_policy(new) == pull_policy(old) || !images.get_or_init(read).contains(new)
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
