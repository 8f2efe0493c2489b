//! The warnings that a report carries beside its differences.

use std::fmt::Display;

use serde_json::Value;

use super::Ignored;
use crate::json;

pub(crate) const ADMISSION_NOT_ASKED: &str = "admission was not asked again: what it made of \
    desired is known from an earlier write, and a dry run (`diff --server`) would confirm it";

pub(crate) const NO_EVIDENCE: &str = "removals could not be checked";

pub(crate) const SCHEMA_CHANGED: &str = "removals from some lists could not be checked: the \
    record was written under another schema of this kind, or without one";

pub(crate) const CLAIMS_UNASKED: &str = "permadiff refuses to write this, because it deletes \
    claims by a replica count or first ordinal that desired does not state; set that number in \
    desired, or keep live's with an `ignore` rule";

pub(crate) const NO_ROOM_FOR_RECORD: &str = "the record does not fit in the object's \
    annotations, so the next process must find removals by managedFields alone";

/// `writer` is the manager that wrote the object, if that is known and is not the owner.
pub(crate) fn no_evidence(owner: Option<&str>, writer: Option<&str>) -> String {
    let cause = match owner.zip(writer) {
        Some((owner, writer)) => {
            format!("the object was written by field manager `{writer}`, not by `{owner}`")
        }
        None => "live has no managedFields, last-applied annotation or record \
                 (kubectl get needs --show-managed-fields)"
            .to_owned(),
    };
    format!("{NO_EVIDENCE}: {cause}")
}

pub(crate) fn admission_unanswered(cause: &impl Display) -> String {
    format!(
        "what admission made of desired at an earlier write could not be checked again: {cause}"
    )
}

pub(crate) fn about_live(api_version: &str, live: &Value) -> impl Iterator<Item = String> {
    let other_version = live["apiVersion"].as_str().filter(|v| !v.is_empty() && *v != api_version);
    let version = other_version.map(|live| {
        format!("live is {live} and desired is {api_version}; their fields may not correspond")
    });
    let deletion = json::metadata(live, "deletionTimestamp")
        .map(|_| "the live object is being deleted".to_owned());
    version.into_iter().chain(deletion)
}

/// Names the values of desired that will not be written because of `ignoreManagers`.
pub(crate) fn overruled<'r>(differences: impl Iterator<Item = &'r Ignored>) -> Option<String> {
    const MOST_NAMED: usize = 5;
    let mut places: Vec<_> = differences
        .map(|ignored| format!("{} ({})", ignored.path(), ignored.manager().unwrap_or_default()))
        .collect();
    if places.len() > MOST_NAMED {
        let more = places.drain(MOST_NAMED..).len();
        places.push(format!("and {more} more"));
    }
    (!places.is_empty())
        .then(|| format!("an ignored manager's value wins over desired's at {}", places.join(", ")))
}
