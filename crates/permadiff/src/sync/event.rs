//! The Kubernetes Event that tells of a write.

use serde_json::{Value, json};

use super::{Action, Outcome};

/// The server refuses a note over 1024 bytes. The rest is room for "and 12 more".
const NOTE_BYTES: usize = 1000;

impl Outcome {
    /// An `events.k8s.io/v1` Event about the object reference `regarding`, which names the changed
    /// paths but no values. The caller adds its `eventTime`. `None` if no change was written.
    pub fn event(&self, regarding: &Value, field_manager: &str) -> Option<Value> {
        let (action, reason) = match self.action {
            Action::Created => ("Create", "Created"),
            Action::Replaced => ("Replace", "Replaced"),
            Action::Scaled => ("Scale", "Scaled"),
            Action::Patched => ("Patch", "Updated"),
            _ => return None,
        };
        let report = &self.report;
        let paths = Vec::from_iter(report.changes().iter().map(|change| change.path().to_string()));
        let mut headline = format!("{reason} {} {}", report.kind(), report.name());
        let counts = [report.pods_restarted(), report.pods_deleted(), report.claims_deleted()];
        if report.template_changed() || counts.iter().any(|count| count.is_some_and(|n| n > 0)) {
            headline += &format!(" ({})", report.consequence());
        }
        // Events about cluster-scoped objects live in `default`.
        let namespace = regarding["namespace"].as_str().unwrap_or("default");
        Some(json!({
            "apiVersion": "events.k8s.io/v1", "kind": "Event",
            "metadata": {"generateName": "permadiff-", "namespace": namespace},
            "type": "Normal", "action": action, "reason": reason, "note": note(headline, &paths),
            "reportingController": qualified_name(field_manager),
            "reportingInstance": field_manager,
            "regarding": regarding,
            "related": {
                "apiVersion": report.api_version(), "kind": report.kind(), "name": report.name(),
                "namespace": report.namespace(), "uid": self.object["metadata"]["uid"],
            },
        }))
    }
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
