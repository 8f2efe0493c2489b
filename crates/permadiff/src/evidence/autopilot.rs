//! GKE Autopilot's own account of the resources that it adjusted.

use serde_json::Value;

use crate::annotations::RESOURCE_ADJUSTMENT;
use crate::json;
use crate::trail::{Step, Trail};

pub(super) fn read(live: &Value) -> Option<Value> {
    serde_json::from_str(json::annotation(live, RESOURCE_ADJUSTMENT)?).ok()
}

/// Whether Autopilot made live's value here from the very one, or the lack of one, in desired.
pub(super) fn explains<'a>(account: impl FnOnce() -> Option<&'a Value>, trail: &Trail<'_>) -> bool {
    let [.., list, container, resources, side, amount] = trail.steps() else { return false };
    let steps = (list.step, resources.step, side.step, amount.step);
    let (Step::Field(list), Step::Field("resources"), Step::Field(side), Step::Field(resource)) =
        steps
    else {
        return false;
    };
    let (Some(container), Some(account)) = (container.live, account()) else { return false };
    let agrees = |stage: &str, value: Option<&Value>| {
        entry(account, stage, list, container).is_some_and(|entry| {
            match (entry[side].get(resource), value) {
                (Some(noted), Some(value)) => amount.slot.same_scalar(noted, value),
                (noted, value) => noted.is_none() && value.is_none(),
            }
        })
    };
    agrees("input", amount.desired) && agrees("output", amount.live)
}

/// Gives the containers of `workload` the resources that Autopilot received, by `live`'s account.
pub(crate) fn restore_input(workload: &mut Value, live: &Value) {
    let Some(account) = read(live) else { return };
    for list in ["initContainers", "containers"] {
        let containers = workload.pointer_mut(&format!("/spec/template/spec/{list}"));
        for container in containers.and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(mut resources) = entry(&account, "input", list, container).cloned() {
                json::remove(&mut resources, "name");
                *json::child_object(container, "resources") = resources;
            }
        }
    }
}

/// A container's resources at one stage: `input` or `output`.
fn entry<'a>(account: &'a Value, stage: &str, list: &str, container: &Value) -> Option<&'a Value> {
    json::items(&account[stage][list]).iter().find(|entry| entry["name"] == container["name"])
}
