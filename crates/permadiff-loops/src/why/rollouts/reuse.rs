//! Dates the return to an old ReplicaSet, which records no time of its own for that.

use jiff::Timestamp;
use permadiff::ownership;

use super::history::Step;
use super::writers::Holders;
use crate::why::evidence::Key;
use crate::why::evidence::event::Event;
use crate::why::evidence::revision::Revision;
use crate::why::time::{LAG, are_near, created, seconds, written};
use crate::why::workload::Workload;

pub(super) fn date_returns(workload: &Workload<'_>, steps: &mut [Step<'_>]) {
    for index in 0..steps.len() {
        let step = &steps[index];
        let is_open = |set: &&Revision| {
            step.when.exact().is_none() && set.is_replica_set() && set.number == Some(step.number)
        };
        let Some(set) = step.revision.filter(is_open) else { continue };
        let after = step.when.earliest();
        let holders = Holders::of(workload, &steps[index..]);
        // Each of these is no earlier than the return, but may be much later.
        let writer = holders.writers(after).into_iter().filter_map(written).min();
        let pods = workload.pods.iter().filter(|pod| set.made(pod)).filter_map(|pod| created(pod));
        let answer = pods.filter(|born| Some(*born) > after).chain(set.written).min();

        let is_answered = |time: &Timestamp| {
            answer.is_some_and(|answer| (0..=LAG).contains(&seconds(*time, answer)))
        };
        let by_writer = writer.filter(is_answered).map(|time| {
            (time, "The time is that of the write in managedFields, which the ReplicaSet answered at once.")
        });
        let by_event = || {
            let time = scaled_up(workload, set).filter(|time| step.when.admits(*time, 0))?;
            writer.is_none_or(|writer| seconds(writer, time) <= LAG).then_some((
                time,
                "The time is that of the Event that scaled the ReplicaSet up again.",
            ))
        };
        let by_renumbering = || {
            let time = set
                .written
                .filter(|time| writer.is_none() && is_renumbering(workload, set, *time))?;
            Some((time, "The time is that at which the ReplicaSet got its new number."))
        };
        match by_writer.or_else(by_event).or_else(by_renumbering) {
            Some((time, source)) => steps[index].date(time, source),
            None => steps[index].when.narrow(None, writer.into_iter().chain(answer).min()),
        }
    }
}

fn scalings<'a>(workload: &Workload<'a>, set: &Revision) -> impl Iterator<Item = &'a Event> {
    let events = workload.evidence.events_of(&Key::of(&workload.id)).iter();
    events.filter(|event| event.reason == "ScalingReplicaSet" && event.names(set.id.name()))
}

/// The last time that the ReplicaSet rose from nothing, unless it did so more often than it returned.
fn scaled_up(workload: &Workload<'_>, set: &Revision) -> Option<Timestamp> {
    let is_creation = |time| set.created.is_some_and(|made| are_near(made, time));
    let rises =
        || scalings(workload, set).filter(|event| event.says(" from 0") && !event.is_folded());
    let returns: u64 = rises().map(|event| event.count - u64::from(is_creation(event.first))).sum();
    let last = rises().map(|event| event.last).max()?;
    (1..=set.earlier_numbers.len() as u64).contains(&returns).then_some(last)
}

/// The controller also writes a ReplicaSet to scale it, and to copy the Deployment's annotations.
fn is_renumbering(workload: &Workload<'_>, set: &Revision, time: Timestamp) -> bool {
    let is_answer = |cause: Timestamp| Some(cause) > set.created && are_near(cause, time);
    let annotations = permadiff::Path::from_fields(&["metadata", "annotations"]);
    let was_annotated = ownership::entries(workload.object).iter().any(|entry| {
        written(entry).is_some_and(is_answer) && entry.holds(workload.object, &annotations)
    });
    workload.evidence.has_events_of(time)
        && !was_annotated
        && !workload.events().any(Event::is_folded)
        && !scalings(workload, set).any(|event| is_answer(event.last))
}
