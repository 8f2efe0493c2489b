//! What to do about a change that an update cannot make.

use permadiff::{Report, Segment, Verdict};

/// `None` unless the verdict is `replace`. Commands stand in backticks.
pub fn next_step(report: &Report) -> Option<String> {
    if report.verdict() != Verdict::Replace {
        return None;
    }
    let delete = delete_command(report);
    Some(match report.kind() {
        "StatefulSet" => for_stateful_set(report, &delete),
        "PersistentVolumeClaim" | "PersistentVolume" => {
            "undo the change, or copy the data to a claim of another name; deleting this one can destroy its data".to_owned()
        }
        "CustomResourceDefinition" => {
            "undo the change; deleting the definition deletes every object of its kind".to_owned()
        }
        "Deployment" | "DaemonSet" => format!(
            "give the new one another name, or run `{delete}` first, which stops its pods"
        ),
        "Job" | "ConfigMap" | "Secret" => {
            format!("give the new one another name, or run `{delete}` first")
        }
        "Service" => format!("run `{delete}` first; its addresses go with it"),
        _ => format!("run `{delete}` first, and then deploy"),
    })
}

fn for_stateful_set(report: &Report, delete: &str) -> String {
    let refused = || report.changes().iter().filter(|change| change.impact() == Verdict::Replace);
    let changes = |field| refused().any(|change| change.path().has_field(field));
    let adds_claim = refused().any(|change| {
        matches!(change.path().segments(), [_, Segment::Field(list), _] if list == "volumeClaimTemplates")
            && change.live().is_none()
    });
    if changes("selector") || adds_claim {
        return format!(
            "the running pods may not fit the new StatefulSet, so run `{delete}` first, which stops them; \
             their claims stay unless `whenDeleted` is `Delete`"
        );
    }
    let claims = match changes("volumeClaimTemplates") {
        true => "; claims that exist stay as they are, so edit each one too",
        false => "",
    };
    format!("run `{delete} --cascade=orphan` first, which keeps its pods and claims{claims}")
}

/// A name that a shell would act on is not put into a command.
fn delete_command(report: &Report) -> String {
    let plain = |word: &str, placeholder: &str| {
        let is_plain = word.starts_with(|c: char| c.is_ascii_alphanumeric())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-.:_".contains(c));
        if is_plain { word } else { placeholder }.to_owned()
    };
    let namespace = report.namespace().map(|it| format!(" -n {}", plain(it, "NAMESPACE")));
    format!(
        "kubectl delete {} {}{}",
        plain(&report.kind().to_lowercase(), "KIND"),
        plain(report.name(), "NAME"),
        namespace.unwrap_or_default()
    )
}
