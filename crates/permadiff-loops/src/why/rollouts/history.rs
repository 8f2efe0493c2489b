//! Rebuilds the order of a workload's templates from the revisions that it keeps.
//!
//! Going back to a template makes no new revision. The old one gets a new number and keeps its
//! `creationTimestamp`, which then dates only its first use.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::why::evidence::audit::Write;
use crate::why::evidence::helm::Release;
use crate::why::evidence::revision::Revision;
use crate::why::report::Change;
use crate::why::time::{LAG, When, created, seconds};
use crate::why::workload::Workload;

/// A loop between two templates can run up any number. The latest say all there is to say.
const MOST_STEPS: i64 = 200;
const DEFAULT_HISTORY_LIMIT: u64 = 10;

/// One number in a workload's history.
pub(super) struct Step<'a> {
    pub number: i64,
    /// `None` if it was pruned, or if the evidence fits several.
    pub revision: Option<&'a Revision>,
    /// A workload that has nothing but this step's template.
    pub version: Option<Value>,
    /// Whether an earlier step had the same revision.
    pub is_reuse: bool,
    pub when: When,
    /// Says where the time is from, unless that is the creation of the revision.
    pub dated_by: Option<String>,
    /// What differs from the step before, if both templates are known.
    pub changes: Option<Vec<Change>>,
    pub write: Option<&'a Write>,
    pub release: Option<&'a Release>,
}

impl Step<'_> {
    pub fn has(&self, revision: &Revision) -> bool {
        self.revision.is_some_and(|own| own.id == revision.id)
    }

    /// Gives it a time, unless it has one.
    pub fn date(&mut self, time: Timestamp, source: impl Into<String>) {
        if self.when.exact().is_none() {
            (self.when, self.dated_by) = (When::At(time), Some(source.into()));
        }
    }
}

/// A template in the form in which it is compared.
pub(super) fn version(workload: &Workload<'_>, template: Value) -> Value {
    let id = &workload.id;
    let metadata = json!({"name": id.name(), "namespace": id.namespace(), "labels": workload.object["metadata"]["labels"]});
    let kind = if id.is_workload() { id.kind() } else { "Deployment" };
    let mut version =
        json!({"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": {}});
    version["spec"]["template"] = template;
    version
}

/// The steps up to the newest, with no number left out.
pub(super) fn steps<'a>(workload: &Workload<'a>) -> Vec<Step<'a>> {
    let Some(newest) = workload.revisions.last().and_then(|revision| revision.number) else {
        return Vec::new();
    };
    let step = |number| {
        let mut kept = workload.revisions.iter().rev().copied();
        Step {
            number,
            revision: kept
                .find(|it| it.number == Some(number) || it.earlier_numbers.contains(&number)),
            version: None,
            is_reuse: false,
            when: When::UNKNOWN,
            dated_by: None,
            changes: None,
            write: None,
            release: None,
        }
    };
    let mut steps: Vec<Step<'a>> =
        (newest.saturating_sub(MOST_STEPS).max(1)..=newest).map(step).collect();
    fill_skipped_numbers(workload, &mut steps);
    for index in 0..steps.len() {
        let (before, [step, ..]) = steps.split_at_mut(index) else { break };
        let Some(revision) = step.revision else { continue };
        step.version = revision.template().map(|template| version(workload, template));
        date_by_revision(workload, before, step, revision);
    }
    bound(&mut steps);
    steps
}

/// A ControllerRevision does not record its earlier numbers. But a number that is missing, and was
/// not pruned, belonged to one that was used again, and often only one fits.
fn fill_skipped_numbers<'a>(workload: &Workload<'a>, steps: &mut [Step<'a>]) {
    let kept = &workload.revisions;
    let limit =
        workload.object["spec"]["revisionHistoryLimit"].as_u64().unwrap_or(DEFAULT_HISTORY_LIMIT);
    let is_whole =
        workload.id.is_workload() && !workload.object.is_null() && kept.len() as u64 <= limit;
    // Pruning takes the lowest numbers.
    let pruned_below =
        if is_whole { None } else { kept.first().and_then(|revision| revision.number) };
    for index in (0..steps.len().saturating_sub(1)).rev() {
        let (number, next) = (Some(steps[index].number), steps[index + 1].revision);
        if steps[index].revision.is_some() || number < pruned_below || next.is_none() {
            continue;
        }
        let neighbours = &steps[index.saturating_sub(1)..index + 2];
        let existed_by = steps[index + 1..].iter().filter_map(|step| {
            let revision = step.revision.filter(|it| it.number == Some(step.number))?;
            revision.written.max(revision.created)
        });
        let existed_by = existed_by.min();
        let fits = |revision: &&&Revision| {
            !revision.is_replica_set()
                && revision.number > number
                && revision.created <= existed_by
                && !neighbours.iter().any(|step| step.has(revision))
        };
        if let [only] = kept.iter().filter(fits).collect::<Vec<_>>()[..] {
            steps[index].revision = Some(only);
        }
    }
}

fn date_by_revision(
    workload: &Workload<'_>,
    before: &[Step<'_>],
    step: &mut Step<'_>,
    revision: &Revision,
) {
    let is_last_use = revision.number == Some(step.number);
    let rewritten = revision
        .created
        .zip(revision.written)
        .filter(|(made, written)| seconds(*made, *written) > 1);
    // A workload that was replaced has written to the revisions that it adopted.
    let is_adoption = |&(made, written): &(Timestamp, Timestamp)| {
        created(workload.object).is_none_or(|born| born > made && seconds(born, written) <= LAG)
    };
    let renumbered =
        rewritten.filter(|times| is_last_use && !revision.is_replica_set() && !is_adoption(times));
    let earlier = || before.iter().filter_map(|step| step.revision);
    step.is_reuse = step.number > 1
        && (renumbered.is_some()
            || revision.earlier_numbers.iter().any(|number| *number < step.number)
            || earlier().any(|other| other.id == revision.id || other.created > revision.created));

    let may_have_forgotten_use =
        !is_last_use && !revision.is_replica_set() && step.number > 1 && earlier().next().is_none();
    step.when = match revision.created {
        Some(made) if !step.is_reuse && !may_have_forgotten_use => When::At(made),
        made => When::Between(made, revision.written.filter(|_| is_last_use)),
    };
    let is_renumbering =
        revision.written == revision.created || rewritten.is_none_or(|times| !is_adoption(&times));
    if let Some(written) =
        revision.written.filter(|_| is_last_use && !revision.is_replica_set() && is_renumbering)
    {
        step.date(written, "The time is that at which the ControllerRevision got its new number.");
    }
}

/// A step without a time lies between its neighbours.
pub(super) fn bound(steps: &mut [Step<'_>]) {
    for index in 1..steps.len() {
        let after = steps[index - 1].when.earliest();
        steps[index].when.narrow(after, None);
    }
    for index in (1..steps.len()).rev() {
        let before = steps[index].when.latest();
        steps[index - 1].when.narrow(None, before);
    }
}
