//! Links each workload to the changing ConfigMaps and Secrets that it reads.

use permadiff::{Comparer, Report, Verdict, object};
use permadiff_loops::why::{Role, reloader};
use serde_json::Value;

use super::Outcome;
use super::cause::Cause;

/// A workload's tie to one ConfigMap or Secret that does not stay as it is.
pub(super) struct Use {
    pub kind: String,
    pub name: String,
    pub change: ConfigChange,
    /// Whether the change comes about.
    pub is_effective: bool,
    /// Whether Reloader restarts the workload for it.
    pub is_reloaded: bool,
}

#[derive(PartialEq)]
pub(super) enum ConfigChange {
    Data,
    Created,
    Deleted,
    /// Nothing but these labels, which a checksum of the whole manifest follows too.
    VersionLabels(Vec<Cause>),
    Metadata,
}

pub(super) struct Succession {
    pub former_name: String,
    pub report: Report,
}

impl Use {
    pub fn subject(&self) -> String {
        format!("{} {}", self.kind, self.name)
    }
}

/// Fills in each workload's uses, and turns those that Reloader restarts into rolls.
pub(super) fn link(outcomes: &mut Vec<Outcome>) {
    let is_changing = |it: &&Outcome| it.is_config() && it.verdict() != Verdict::InSync;
    let configs: Vec<&Outcome> = outcomes.iter().filter(is_changing).collect();
    let uses: Vec<Vec<Use>> = outcomes.iter().map(|it| uses_of(it, &configs)).collect();
    for (outcome, uses) in outcomes.iter_mut().zip(uses) {
        if uses.iter().any(|it| it.is_reloaded) {
            outcome.report.assume_new_template(&outcome.new, &outcome.old);
        }
        outcome.uses = uses;
    }
    outcomes.retain(|outcome| !outcome.is_bystander || !outcome.uses.is_empty());
}

/// Kustomize edits no ConfigMap or Secret, but makes one with another hash in its name. This
/// compares each such pair.
pub(super) fn pair_renamed(outcomes: &mut [Outcome]) {
    let mut found = Vec::new();
    for workload in outcomes.iter() {
        for rename in workload.differences.iter().filter(|it| it.role == Role::Checksum) {
            let place = |name: &Option<Value>, verdict| {
                let name = name.as_ref()?.as_str()?;
                outcomes.iter().position(|it| {
                    (it.report.name(), it.verdict()) == (name, verdict)
                        && it.is_config()
                        && are_neighbours(it, workload)
                })
            };
            found.extend(
                place(&rename.old, Verdict::Delete).zip(place(&rename.new, Verdict::Create)),
            );
        }
    }
    for (old, new) in found {
        let former_name = outcomes[old].report.name().to_owned();
        let mut former = outcomes[old].old.clone();
        former["metadata"] = outcomes[new].new["metadata"].clone();
        if let Ok(mut report) = Comparer::new().compare_versions(&outcomes[new].new, &former) {
            report.assume_accepted(&outcomes[new].new, &former);
            outcomes[new].succession = Some(Succession { former_name, report });
        }
    }
}

/// The workloads that read a ConfigMap or Secret, or that Reloader restarts for it.
pub(super) fn users<'a>(config: &Outcome, outcomes: &'a [Outcome]) -> Vec<&'a Outcome> {
    let is_meant = |it: &Use| it.kind == config.report.kind() && it.name == config.report.name();
    let is_user = |it: &&Outcome| it.uses.iter().any(is_meant) && are_neighbours(it, config);
    outcomes.iter().filter(is_user).collect()
}

fn uses_of(workload: &Outcome, configs: &[&Outcome]) -> Vec<Use> {
    let template = object::pod_template(&workload.new).filter(|_| workload.is_workload());
    let Some(references) = template.map(object::config_references) else { return Vec::new() };
    let as_use = |config: &&Outcome| {
        let (kind, name) = (config.report.kind(), config.report.name());
        let is_reloaded = config.changes_data()
            && config.is_effective()
            && !workload.old.is_null()
            && reloader::follows(&workload.new, &config.new);
        (is_reloaded || references.iter().any(|it| *it == (kind, name))).then(|| Use {
            kind: kind.to_owned(),
            name: name.to_owned(),
            change: change_of(config),
            is_effective: config.is_effective(),
            is_reloaded,
        })
    };
    configs.iter().filter(|config| are_neighbours(workload, config)).filter_map(as_use).collect()
}

/// Charts often name the namespace on some objects only.
fn are_neighbours(first: &Outcome, second: &Outcome) -> bool {
    first.report.namespace().zip(second.report.namespace()).is_none_or(|(a, b)| a == b)
}

fn change_of(config: &Outcome) -> ConfigChange {
    let changes = config.report.changes();
    match config.verdict() {
        Verdict::Create => ConfigChange::Created,
        Verdict::Delete => ConfigChange::Deleted,
        _ if config.changes_data() => ConfigChange::Data,
        _ if changes.iter().all(|change| config.role_of(change) == Role::VersionLabel) => {
            let labels = changes.iter().map(|it| Cause::of(Role::VersionLabel, it.path()));
            ConfigChange::VersionLabels(labels.collect())
        }
        _ => ConfigChange::Metadata,
    }
}
