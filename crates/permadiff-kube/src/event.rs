//! The Kubernetes Event that tells of a write.

use http::Method;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use permadiff::sync::{Action, Outcome};
use serde_json::{Value, json};

use crate::target::api_path;
use crate::transport::Transport;

const EVENTS_API: &str = "events.k8s.io/v1";
/// The server refuses a note over 1024 bytes. The rest is room for "and 12 more".
const NOTE_BYTES: usize = 1000;

pub(crate) async fn publish(
    transport: &Transport,
    subject: &ObjectReference,
    manager: &str,
    outcome: &Outcome,
) {
    let Some(event) = describe(subject, manager, outcome) else { return };
    // Events about cluster-scoped objects live in `default`.
    let path = api_path(EVENTS_API, subject.namespace.as_deref().or(Some("default")), ["events"]);
    match transport.send(Method::POST, &path, Some(&event)).await {
        Ok(answer) if answer.status < 300 => {}
        Ok(answer) => tracing::warn!(cause = answer.message(), "could not publish an Event"),
        Err(cause) => tracing::warn!(cause, "could not publish an Event"),
    }
}

/// `None` if only the record was written.
fn describe(subject: &ObjectReference, manager: &str, outcome: &Outcome) -> Option<Value> {
    let report = outcome.report();
    let paths: Vec<_> = report.changes().iter().map(|change| change.path().to_string()).collect();
    let (action, reason) = match outcome.action() {
        Action::Created => ("Create", "Created"),
        Action::Replaced => ("Replace", "Replaced"),
        Action::Scaled => ("Scale", "Scaled"),
        Action::Patched => ("Patch", "Updated"),
        _ => return None,
    };
    let mut headline = format!("{reason} {} {}", report.kind(), report.name());
    let counts = [report.pods_restarted(), report.pods_deleted(), report.claims_deleted()];
    if report.template_changed() || counts.iter().any(|count| count.is_some_and(|n| n > 0)) {
        headline += &format!(" ({})", report.consequence());
    }
    Some(json!({
        "apiVersion": EVENTS_API, "kind": "Event",
        "metadata": {"generateName": "permadiff-"},
        "eventTime": MicroTime(Timestamp::now()),
        "type": "Normal", "action": action, "reason": reason, "note": note(headline, &paths),
        "reportingController": qualified_name(manager),
        "reportingInstance": manager,
        "regarding": subject,
        "related": {
            "apiVersion": report.api_version(), "kind": report.kind(), "name": report.name(),
            "namespace": report.namespace(), "uid": outcome.object()["metadata"]["uid"],
        },
    }))
}

fn note(mut text: String, paths: &[String]) -> String {
    for (index, path) in paths.iter().enumerate() {
        text += if index == 0 { ": " } else { ", " };
        if text.len() + path.len() > NOTE_BYTES {
            return format!("{text}and {} more", paths.len() - index);
        }
        text += path;
    }
    text
}

/// A field manager may be any text, but a reporting controller must be like a label's key.
fn qualified_name(manager: &str) -> String {
    let allowed =
        |c: char| if c.is_ascii_alphanumeric() || matches!(c, '.' | '_') { c } else { '-' };
    let name: String = manager.chars().take(63).map(allowed).collect();
    match name.trim_matches(['-', '.', '_']) {
        "" => "permadiff".to_owned(),
        name => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_note_counts_the_paths_it_leaves_out() {
        assert_eq!(note("Updated".into(), &["a".into(), "b".into()]), "Updated: a, b");
        let long = note("Updated".into(), &vec!["é".repeat(50); 30]);
        assert!(long.len() <= 1024 && long.ends_with("é, and 21 more"), "{long}");
    }

    #[test]
    fn any_field_manager_makes_a_valid_controller_name() {
        assert_eq!(qualified_name("postgres-operator"), "postgres-operator");
        assert_eq!(qualified_name("My Operator (v2)"), "My-Operator--v2");
        assert_eq!(qualified_name("数据库"), "permadiff");
    }
}
