//! The labels and annotations with which deployment tools mark what they install.
//!
//! The tool writes them as the owner, but they are in no rendered manifest, so they look removed.

use serde_json::Value;

use crate::json;
use crate::trail::{Step, Trail};

const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";

/// If the trail ends at such a mark, a word in the name of the field manager that sets it.
pub(super) fn tool(trail: &Trail<'_>, live: &Value) -> Option<&'static str> {
    let [metadata, map, key] = trail.steps() else { return None };
    let (Step::Field("metadata"), Step::Field(map), Step::Field(name)) =
        (metadata.step, map.step, key.step)
    else {
        return None;
    };
    Some(match (map, name) {
        ("annotations", "meta.helm.sh/release-name" | "meta.helm.sh/release-namespace") => "helm",
        ("labels", "app.kubernetes.io/managed-by") if key.live? == "Helm" => "helm",
        ("labels", "helm.toolkit.fluxcd.io/name" | "helm.toolkit.fluxcd.io/namespace") => "helm",
        (
            "labels",
            "kustomize.toolkit.fluxcd.io/name" | "kustomize.toolkit.fluxcd.io/namespace",
        ) => "kustomize-controller",
        ("annotations", TRACKING_ID) | ("labels", "argocd.argoproj.io/instance") => "argocd",
        ("labels", "app.kubernetes.io/instance")
            if json::annotation(live, TRACKING_ID).is_none() =>
        {
            "argocd"
        }
        _ => return None,
    })
}
