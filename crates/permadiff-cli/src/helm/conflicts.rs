//! Field conflicts: Helm 4 will not change a value that another field manager has set.

use permadiff::sync::Action;
use permadiff::{Change, Report, ownership};
use permadiff_kube::Synced;
use serde_json::Value;

use super::marks::{FIELD_MANAGER, RELEASE_NAME};
use crate::preview::Refusal;

const REMEDY: &str =
    "put that value into the chart's values, or pass `--force-conflicts` to overwrite it";

/// A field, and the manager that holds it.
pub(super) type Conflict = (String, String);

/// The conflicts that the server's `Status` lists.
pub(super) fn in_status(status: &Value) -> Vec<Conflict> {
    let causes = status["details"]["causes"].as_array().into_iter().flatten();
    let conflicts = causes.filter(|cause| cause["reason"] == "FieldManagerConflict");
    conflicts
        .filter_map(|cause| {
            // The message reads: conflict with "kubectl-edit" using apps/v1
            let manager = cause["message"].as_str()?.split('"').nth(1)?;
            Some((cause["field"].as_str()?.trim_start_matches('.').to_owned(), manager.to_owned()))
        })
        .collect()
}

/// The conflicts that `managedFields` let one expect, where the server cannot be asked.
pub(super) fn in_report(report: &Report, live: &Value) -> Vec<Conflict> {
    let entries = ownership::entries(live);
    let written = report.changes().iter().filter(|change| change.desired().is_some());
    written
        .filter_map(|change| {
            let mut others = entries.iter().filter(|it| it.manager() != FIELD_MANAGER);
            let holder = others.find(|it| it.holds_whole(live, change.path()))?;
            Some((change.path().to_string(), holder.manager().to_owned()))
        })
        .collect()
}

pub(super) fn refusal(conflicts: &[Conflict]) -> Option<Refusal> {
    let each: Vec<_> =
        conflicts.iter().map(|(field, by)| format!("{by} has set {field}")).collect();
    (!each.is_empty()).then(|| Refusal {
        reason: format!("a field conflict, because {}", each.join(", and ")),
        remedy: Some(REMEDY.to_owned()),
    })
}

/// Whether Helm has a `managedFields` entry with this operation: `Apply` or `Update`.
pub(super) fn has_entry(object: &Value, operation: &str) -> bool {
    let mut entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    entries.any(|it| it["manager"] == FIELD_MANAGER && it["operation"] == operation)
}

/// For `apply`: that its write takes fields from a release which Helm applies server-side.
pub fn conflict_warning(synced: &Synced<Value>) -> Option<String> {
    let object = synced.object().filter(|object| has_entry(object, "Apply"))?;
    let release = object["metadata"]["annotations"][RELEASE_NAME].as_str()?;
    // A report names no manager once Helm counts as the owner's predecessor.
    let is_taken = |change: &&Change| match change.manager() {
        Some(manager) => manager == FIELD_MANAGER,
        None => change.live().is_some(),
    };
    let written = synced.report().changes().iter().filter(|change| change.desired().is_some());
    let paths: Vec<_> = written.filter(is_taken).map(|change| change.path().to_string()).collect();
    (matches!(synced.action(), Action::Patched | Action::Scaled) && !paths.is_empty()).then(|| {
        format!(
            "the next `helm upgrade` of {release} will fail with a field conflict if its chart gives \
             another value to {}; change the chart's values too, or upgrade with --force-conflicts",
            paths.join(", ")
        )
    })
}
