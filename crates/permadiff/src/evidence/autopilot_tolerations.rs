//! The tolerations that GKE Autopilot adds for the nodes that a pod selects, such as Spot nodes.

use serde_json::Value;

use crate::json;
use crate::trail::{Step, Trail};

/// On the pod template. It lists the tolerations before and after Autopilot's edit.
const ANNOTATION: &str = "autopilot.gke.io/selector-toleration";

/// Whether the trail ends at a toleration that only live has, and that Autopilot added.
pub(super) fn was_added(trail: &Trail<'_>) -> bool {
    let [.., pod_spec, list, item] = trail.steps() else { return false };
    let (Step::Field("tolerations"), None, Some(toleration)) = (list.step, item.desired, item.live)
    else {
        return false;
    };
    let annotation = trail.up(3).live.and_then(|template| json::annotation(template, ANNOTATION));
    let Some(edit) = annotation.and_then(|text| serde_json::from_str::<Value>(text).ok()) else {
        return false;
    };
    let lists = |stage: &str| edit[stage].as_array().is_some_and(|all| all.contains(toleration));
    // A later patch sends the toleration back, so it may be in the input too.
    let follows_selector =
        toleration["key"].as_str().zip(pod_spec.desired).is_some_and(|(key, pod)| {
            key.starts_with("cloud.google.com/")
                && toleration["effect"] == "NoSchedule"
                && pod["nodeSelector"].get(key) == Some(&toleration["value"])
        });
    lists("outputTolerations") && (!lists("inputTolerations") || follows_selector)
}
