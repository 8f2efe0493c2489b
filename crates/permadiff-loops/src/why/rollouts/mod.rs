//! Explains a workload's rollouts.
//!
//! `history` lines up its templates, `judge` compares them, `writers` and `reuse` find who wrote
//! each and when, `config` looks behind checksums, and `verdict` names the cause.

mod config;
mod history;
mod judge;
mod reuse;
mod verdict;
mod writers;

use std::collections::BTreeSet;

use permadiff::object;

use self::history::Step;
pub use self::judge::Judge;
pub(super) use self::judge::name_of;
pub(super) use self::verdict::by_changes;
use super::evidence::audit::Verb;
use super::evidence::{Key, helm};
use super::report::{Gap, Restart, RestartCause, Timeline};
use super::time::{When, created, seconds};
use super::workload::Workload;
use crate::finding::Cause;

/// The evidence that is read only where a rollout calls for it.
#[derive(Debug, Default)]
pub struct Wanted {
    /// The names of Helm releases.
    pub releases: BTreeSet<String>,
    /// Whether a checksum may stand for a ConfigMap.
    pub config_maps: bool,
    /// Whether one may stand for a Secret.
    pub secrets: bool,
}

impl Wanted {
    pub(super) fn add(&mut self, workload: &Workload<'_>) {
        if !may_have_rolled(workload) {
            return;
        }
        self.releases.extend(helm::release_name(workload.object).map(str::to_owned));
        let templates: Vec<_> = workload.revisions.iter().filter_map(|it| it.template()).collect();
        let read: Vec<_> = templates.iter().map(object::config_references).collect();
        let has_checksum = templates.iter().any(judge::has_checksum);
        let reads = |wanted| read.iter().flatten().any(|(kind, _)| *kind == wanted);
        let was_renamed = read.windows(2).any(|pair| pair[0] != pair[1]);
        self.config_maps |= (has_checksum || was_renamed) && reads("ConfigMap");
        self.secrets |= has_checksum && reads("Secret");
    }
}

/// Every rollout writes the newest revision, so most workloads need no closer look.
fn may_have_rolled(workload: &Workload<'_>) -> bool {
    workload.revisions.last().is_some_and(|newest| {
        newest.number > Some(1)
            && When::Between(None, newest.written).may_follow(workload.evidence.since)
    })
}

pub(super) fn explain(workload: &Workload<'_>, timeline: &mut Timeline) {
    if let Some(source) = workload.unread_revisions() {
        timeline.gaps.push(Gap::doubt(format!(
            "Its rollouts are unknown, because {source:?} could not be read."
        )));
    }
    if may_have_rolled(workload) {
        report(workload, &investigate(workload), timeline);
    } else if let Some(newest) = workload.revisions.last() {
        let rollouts =
            newest.number.map(|number| usize::try_from(number.saturating_sub(1)).unwrap_or(0));
        timeline.earlier += rollouts.unwrap_or(0);
        if rollouts.is_none() && workload.revisions.len() > 1 {
            timeline.gaps.push(Gap::doubt(
                "Its revisions have no numbers, so its rollouts are unknown.".to_owned(),
            ));
        }
    }
    replacements(workload, timeline);
}

fn investigate<'a>(workload: &Workload<'a>) -> Vec<Step<'a>> {
    let mut steps = history::steps(workload);
    writers::match_audit_log(workload, &mut steps);
    history::bound(&mut steps);
    for index in 1..steps.len() {
        let versions = steps[index - 1].version.as_ref().zip(steps[index].version.as_ref());
        steps[index].changes =
            versions.and_then(|(old, new)| workload.evidence.judge.changes(old, new));
    }
    writers::match_releases(workload, &mut steps);
    history::bound(&mut steps);
    reuse::date_returns(workload, &mut steps);
    history::bound(&mut steps);
    steps
}

/// Lists each step that is known to lie in the window, and sums up those that only may.
fn report(workload: &Workload<'_>, steps: &[Step<'_>], timeline: &mut Timeline) {
    let since = workload.evidence.since;
    let (mut forgotten, mut undated) = (Vec::new(), Vec::new());
    for (index, step) in steps.iter().enumerate().filter(|(_, step)| step.number > 1) {
        let is_inside = step.when.earliest().is_some_and(|earliest| seconds(since, earliest) >= 0);
        if !step.when.may_follow(since) {
            timeline.earlier += 1;
        } else if step.version.is_none() && step.when.exact().is_none() {
            forgotten.push(step.number);
        } else if is_inside || index + 1 == steps.len() {
            timeline.restarts.push(verdict::of_step(workload, steps, index));
        } else {
            undated.push(step.number);
        }
    }
    let is_young = |time| seconds(since, time) >= 0;
    if let Some(oldest) = steps.first().filter(|it| {
        it.number > 2 && created(workload.object).is_none_or(is_young) && it.when.may_follow(since)
    }) {
        timeline.gaps.push(Gap::doubt(format!(
            "The rollouts before revision {} are left out.",
            oldest.number
        )));
    }
    if !forgotten.is_empty() {
        let numbers = revisions(&forgotten);
        timeline.gaps.push(Gap::doubt(format!(
            "The cluster no longer has the template or the time of {numbers}."
        )));
    }
    if !undated.is_empty() {
        let numbers = revisions(&undated);
        timeline.gaps.push(Gap::doubt(format!(
            "The cluster no longer has the time of {numbers}, which may lie in the window."
        )));
    }
}

/// Such as `revisions 2 to 5, 7`.
fn revisions(numbers: &[i64]) -> String {
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first} to {last}"),
        _ => run[0].to_string(),
    });
    format!(
        "revision{} {}",
        if numbers.len() > 1 { "s" } else { "" },
        runs.collect::<Vec<_>>().join(", ")
    )
}

/// A workload that is deleted with its pods and created again starts a new history.
fn replacements(workload: &Workload<'_>, timeline: &mut Timeline) {
    let evidence = workload.evidence;
    let writes = evidence.audit.of(&Key::of(&workload.id));
    let oldest = workload.revisions.iter().filter_map(|revision| revision.created).min();
    let mut is_explained = false;
    for (index, create) in writes.iter().enumerate().filter(|(_, write)| write.verb == Verb::Create)
    {
        let Some(deleted) = writes[..index]
            .iter()
            .rposition(|it| it.verb == Verb::Delete && !it.is_by_controller())
        else {
            continue;
        };
        is_explained = true;
        // Revisions that are older were orphaned along with the pods, which then kept running.
        if oldest.is_none_or(|oldest| seconds(oldest, create.at) > 0) {
            continue;
        }
        let template =
            |object| Some(history::version(workload, object::pod_template(&object)?.clone()));
        let old = writes[..=deleted].iter().rev().find_map(|write| template(write.object()?));
        let changes = old
            .zip(create.object().and_then(template))
            .and_then(|(old, new)| evidence.judge.changes(&old, &new));
        let delete = &writes[deleted];
        let mut restart = match changes {
            Some(changes) if changes.is_empty() && !delete.writer.is_deliberate() => Restart {
                is_needless: true,
                ..Restart::new(
                    When::At(delete.at),
                    RestartCause::Loop(Cause::Recreate),
                    Cause::Recreate.summary(),
                )
            },
            changes => Restart {
                is_in_doubt: changes.is_none() && !delete.writer.is_deliberate(),
                changes: changes.unwrap_or_default(),
                ..Restart::new(
                    When::At(delete.at),
                    RestartCause::Deleted,
                    "deleted with its pods, and created again",
                )
            },
        };
        delete.blame(&mut restart, &format!("deleted the {}", workload.id.kind()));
        timeline.restarts.push(restart);
    }
    // The Events of an earlier object of the same name outlive it.
    let uid = workload.object["metadata"]["uid"].as_str();
    let had_namesake = evidence
        .events_of(&Key::of(&workload.id))
        .iter()
        .any(|it| !it.uid.is_empty() && uid.is_some_and(|uid| uid != it.uid));
    if let Some(born) = created(workload.object).filter(|born| {
        had_namesake && !is_explained && *born >= evidence.since && oldest >= Some(*born)
    }) {
        timeline.gaps.push(Gap::doubt(format!(
            "It was deleted and created again at {}, and its earlier revisions went with it.",
            When::At(born)
        )));
    }
}
