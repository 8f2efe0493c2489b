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
        let mut entries = account[stage][list].as_array().into_iter().flatten();
        entries.find(|entry| entry["name"] == container["name"]).is_some_and(|entry| {
            match (entry[side].get(resource), value) {
                (Some(noted), Some(value)) => amount.slot.same_scalar(noted, value),
                (noted, value) => noted.is_none() && value.is_none(),
            }
        })
    };
    agrees("input", amount.desired) && agrees("output", amount.live)
}
