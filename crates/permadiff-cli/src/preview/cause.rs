//! Why a workload's pods restart.

use permadiff::{Path, Verdict};
use permadiff_loops::why::Role;
use serde::Serialize;

use super::Outcome;
use super::config::{ConfigChange, Use};
use super::outcome::in_template;
use super::words;

#[derive(Clone, PartialEq, Serialize)]
pub(super) struct Cause {
    #[serde(rename = "cause")]
    pub kind: Kind,
    /// What changes, such as "the label helm.sh/chart".
    pub subject: String,
}

/// The words are those of `permadiff why`. Weightier ones sort first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Kind {
    Change,
    Config,
    Requested,
    /// A checksum of something that the objects do not show.
    Unknown,
    VersionLabel,
    Churn,
    Reorder,
    Respell,
}

impl Cause {
    pub fn of(role: Role, path: &Path) -> Self {
        let field = words::field(path);
        let (kind, subject) = match role {
            Role::Real => (Kind::Change, field),
            Role::Checksum | Role::TemplateHash => (Kind::Unknown, field),
            Role::Request | Role::RequestDropped => (Kind::Requested, field),
            Role::VersionLabel => (Kind::VersionLabel, field),
            Role::Volatile => (Kind::Churn, field),
            Role::Reordered => (Kind::Reorder, format!("the order of {field}")),
            Role::Respelled => (Kind::Respell, format!("the spelling of {field}")),
        };
        Self { kind, subject }
    }

    pub fn is_needless(&self) -> bool {
        self.kind >= Kind::VersionLabel
    }
}

/// Fills in the causes of each workload that rolls.
pub(super) fn explain(outcomes: &mut [Outcome]) {
    let changed = outcomes
        .iter()
        .filter(|it| it.changes_data() || (it.is_config() && it.verdict() == Verdict::Create));
    let changed_kinds = words::distinct(changed.map(|it| it.report.kind().to_owned()));
    for outcome in outcomes {
        if outcome.report.template_changed() || outcome.verdict() == Verdict::Roll {
            outcome.causes = causes(outcome, &changed_kinds);
        }
    }
}

fn causes(workload: &Outcome, changed_kinds: &[String]) -> Vec<Cause> {
    let mut causes = Vec::new();
    let changes = workload.report.changes().iter();
    for change in changes.filter(|it| in_template(it.path()) || it.impact() == Verdict::Roll) {
        let role = workload.role_of(change);
        let behind = match role {
            Role::Checksum => behind_checksum(change.path(), &workload.uses, changed_kinds),
            _ => None,
        };
        causes.extend(behind.unwrap_or_else(|| vec![Cause::of(role, change.path())]));
    }
    for config in workload.uses.iter().filter(|it| it.is_reloaded) {
        causes.retain(|cause| cause.subject != config.subject());
        let subject = format!("{} (which Reloader follows)", config.subject());
        causes.push(Cause { kind: Kind::Config, subject });
    }
    if causes.is_empty() {
        causes = without_changes(workload);
    }

    causes.sort_by_key(|cause| cause.kind);
    // Beside a real cause, a label that changes too explains nothing.
    let is_needless = causes.iter().all(Cause::is_needless);
    causes.retain(|cause| is_needless || !cause.is_needless());
    words::distinct(causes)
}

/// The causes of a roll in which no change lies.
fn without_changes(workload: &Outcome) -> Vec<Cause> {
    let ruled = workload.ignored_in_template().filter(|ignored| ignored.rule().is_some());
    let literal = (workload.differences.iter())
        .filter(|it| in_template(&it.path) && matches!(it.role, Role::Reordered | Role::Respelled));
    let mut causes: Vec<Cause> = (ruled.map(|it| Cause::of(Role::Real, it.path())))
        .chain(literal.map(|it| Cause::of(it.role, &it.path)))
        .collect();
    if causes.is_empty() {
        let subject = "the spelling of the pod template".to_owned();
        causes.push(Cause { kind: Kind::Respell, subject });
    }
    causes
}

/// What a checksum stands for, as far as the configuration that the pods read tells.
/// `changed_kinds` are the kinds of configuration whose data changes anywhere.
fn behind_checksum(path: &Path, uses: &[Use], changed_kinds: &[String]) -> Option<Vec<Cause>> {
    let key = path.fields().rev().take(2).collect::<String>().to_lowercase();
    let named =
        ["Secret", "ConfigMap"].map(|kind| key.contains(&kind.to_lowercase()).then_some(kind));
    let is_covered = |kind: &str| named == [None; 2] || named.contains(&Some(kind));
    let covered = || uses.iter().filter(|it| is_covered(&it.kind));
    let mut suspects: Vec<&Use> = covered()
        .filter(|it| matches!(it.change, ConfigChange::Data | ConfigChange::Created))
        .collect();
    // A key such as `checksum/config` stands for a Secret only where no ConfigMap explains it.
    if named == [None; 2] && suspects.iter().any(|it| it.kind == "ConfigMap") {
        suspects.retain(|it| it.kind == "ConfigMap");
    }
    if !suspects.is_empty() {
        let cause = |it: &Use| Cause { kind: Kind::Config, subject: it.subject() };
        return Some(suspects.into_iter().map(cause).collect());
    }

    // Many charts hash a whole manifest, and so also the chart's version in its labels.
    let mut labels = Vec::new();
    for config in covered() {
        let ConfigChange::VersionLabels(causes) = &config.change else { return None };
        labels.extend(causes.iter().cloned());
    }
    let is_sure = !labels.is_empty() && !changed_kinds.iter().any(|kind| is_covered(kind));
    is_sure.then_some(labels)
}

/// Such as "because the image and ConfigMap pg-conf change".
pub(super) fn because(causes: &[Cause]) -> String {
    let subjects = words::and(causes.iter().map(|cause| cause.subject.clone()));
    format!("because {subjects} {}", words::verb(causes.len(), "change"))
}
