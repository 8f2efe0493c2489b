//! What a log has said about one object, and whether that makes a loop.

use std::time::Duration;

use jiff::Timestamp;
use permadiff::Path;

use super::comparison::Observed;
use super::field::{Field, Relation};
use super::message::Message;
use super::rhythm::{Moment, Rhythm};
use super::wording::Action;
use crate::detector::exempt::is_heartbeat;
use crate::finding::{Cause, Difference, Finding, ObjectId};
use crate::logs::mismatch::MismatchKind;
use crate::logs::time;
use crate::paths::is_in_pod_template;

const MAX_FIELDS: usize = 128;
const MAX_SHOWN_FIELDS: usize = 16;
const MAX_PATH_BYTES: usize = 512;
const MAX_MESSAGES: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// How often a thing must be logged to be a loop.
    pub times: u32,
    pub window: Duration,
}

impl Limits {
    /// Whether a message has come often enough to outweigh a doubt about it.
    fn is_long(self, rhythm: &Rhythm) -> bool {
        rhythm.count >= self.times.saturating_mul(4)
    }
}

/// The unbroken repetition of one difference or one message.
#[derive(Clone)]
struct Run<T> {
    latest: T,
    rhythm: Rhythm,
    /// How often the object had been found unchanged when the run began.
    unchanged_before: u32,
    /// A long run that has ended. It was a loop, whatever came after.
    proven: Option<(T, Rhythm)>,
}

impl<T: Clone> Run<T> {
    fn rhythms(&self) -> impl Iterator<Item = &Rhythm> {
        self.proven.iter().map(|(_, rhythm)| rhythm).chain([&self.rhythm])
    }

    fn restart(&mut self, limits: Limits, unchanged: u32) {
        let ended = std::mem::take(&mut self.rhythm);
        if ended.count >= limits.times.saturating_mul(3) && ended.is_steady() {
            self.proven = Some((self.latest.clone(), ended));
        }
        self.unchanged_before = unchanged;
    }

    fn add(&mut self, latest: T, moment: Moment, is_break: bool, limits: Limits, unchanged: u32) {
        if is_break || self.rhythm.gap_to(moment.at).is_some_and(|gap| gap > limits.window) {
            self.restart(limits, unchanged);
        }
        self.latest = latest;
        self.rhythm.add(moment);
    }

    fn new(latest: T, moment: Moment, unchanged: u32) -> Self {
        let mut rhythm = Rhythm::default();
        rhythm.add(moment);
        Self { latest, rhythm, unchanged_before: unchanged, proven: None }
    }
}

#[derive(Default)]
pub(super) struct History {
    fields: Vec<Run<Field>>,
    messages: Vec<Run<Message>>,
    /// The name of the resource that was being reconciled.
    pub owner: Option<String>,
    pub writers: Vec<String>,
    pub users: Vec<String>,
    pub is_audited: bool,
    /// How often the log called the object up to date.
    pub unchanged: u32,
    pub failures: u32,
    /// The resourceVersion that the last comparison showed, and how many in a row showed it.
    pub version: (u64, u32),
    /// The number of the last record about the object.
    pub seen: u64,
    /// The time of the last record in the object's log.
    pub end: Option<Timestamp>,
}

impl History {
    pub(super) fn weight(&self) -> usize {
        1 + self.fields.len() + self.messages.len()
    }

    fn rhythms(&self) -> impl Iterator<Item = &Rhythm> {
        self.fields.iter().flat_map(Run::rhythms).chain(self.messages.iter().flat_map(Run::rhythms))
    }

    pub(super) fn longest_run(&self) -> u32 {
        self.rhythms().map(|rhythm| rhythm.count).max().unwrap_or(0)
    }

    pub(super) fn last(&self) -> Option<Timestamp> {
        self.rhythms().filter_map(|rhythm| rhythm.last).max()
    }

    /// Something new was asked for, so the next write has a reason.
    pub(super) fn excuse(&mut self, limits: Limits) {
        self.messages.iter_mut().for_each(|run| run.restart(limits, self.unchanged));
        let stamps = self.fields.iter_mut().filter(|run| run.latest.may_be_edit());
        stamps.for_each(|run| run.restart(limits, self.unchanged));
    }

    /// Returns whether the comparison asks for something new.
    pub(super) fn compare(
        &mut self,
        id: &ObjectId,
        observed: Vec<Observed>,
        moment: Moment,
        limits: Limits,
    ) -> bool {
        let mut fields: Vec<Field> = Vec::new();
        for observed in observed {
            let path = &observed.mismatch.path;
            if fields.len() == MAX_FIELDS || path.to_string().len() > MAX_PATH_BYTES {
                continue;
            }
            let before = self.fields.iter_mut().find(|run| run.latest.latest.path == *path);
            let (is_new, before) =
                before.map_or((true, None), |run| (run.rhythm.is_new(moment), Some(&run.latest)));
            if is_new
                && !is_heartbeat(id, path, &serde_json::Value::Null)
                && fields.iter().all(|it| it.latest.path != *path)
            {
                fields.push(Field::new(id, observed, before));
            }
        }
        let has_news = fields.iter().any(|field| field.relation == Relation::News);
        for field in fields {
            // A real change that comes back is a loop even while other fields are edited.
            let comes_back = field.has_live
                && matches!(field.latest.kind, MismatchKind::Changed | MismatchKind::Added(_))
                && matches!(field.relation, Relation::Same | Relation::Overwritten);
            match self.fields.iter().position(|run| run.latest.latest.path == field.latest.path) {
                Some(index) => self.fields[index].add(
                    field,
                    moment,
                    has_news && !comes_back,
                    limits,
                    self.unchanged,
                ),
                None => {
                    make_room(&mut self.fields, MAX_FIELDS);
                    self.fields.push(Run::new(field, moment, self.unchanged));
                }
            }
        }
        has_news
    }

    /// Whether a message that was logged before now comes with a new value or reason.
    pub(super) fn is_news(&self, message: &Message) -> bool {
        let mut known = self.messages.iter().map(|run| &run.latest);
        known.clone().any(|it| it.wording == message.wording)
            && !known.any(|it| it.template == message.template)
    }

    pub(super) fn say(&mut self, message: Message, moment: Moment, limits: Limits) {
        match self.messages.iter_mut().find(|run| run.latest.template == message.template) {
            Some(run) => {
                if run.rhythm.is_new(moment) {
                    let is_shuffled = run.latest.is_shuffled || run.latest.order != message.order;
                    run.add(
                        Message { is_shuffled, ..message },
                        moment,
                        false,
                        limits,
                        self.unchanged,
                    );
                }
            }
            None => {
                make_room(&mut self.messages, MAX_MESSAGES);
                self.messages.push(Run::new(message, moment, self.unchanged));
            }
        }
    }

    /// How often the log says that the object was restarted or replaced.
    pub(super) fn times(&self, action: Action) -> u32 {
        let runs = self.messages.iter().filter(|run| run.latest.action == action);
        runs.map(|run| run.rhythm.count).max().unwrap_or(0)
    }

    /// A finding from the differences that recur.
    pub(super) fn by_differences(
        &self,
        id: &ObjectId,
        limits: Limits,
        is_ignored: &dyn Fn(&Path) -> bool,
    ) -> Option<Finding> {
        let recurring = self.fields.iter().filter_map(|run| {
            let Run { latest, rhythm, .. } = run;
            let needs_rhythm =
                latest.may_be_edit() || (self.is_audited && latest.cause() != Cause::Reorder);
            let is_loop = rhythm.count >= limits.times
                && (!needs_rhythm || rhythm.is_steady())
                && (rhythm.count >= limits.times.saturating_mul(2)
                    || !rhythm.has_ended_by(self.end));
            if is_loop {
                Some((latest, rhythm))
            } else {
                run.proven.as_ref().map(|(field, rhythm)| (field, rhythm))
            }
        });
        let mut fields: Vec<_> =
            recurring.filter(|(field, _)| !is_ignored(&field.latest.path)).collect();
        // An excerpt may end before a needless write has had the time to come again.
        let is_suspect = fields.is_empty();
        if is_suspect
            && !id.name().is_empty()
            && self.unchanged == 0
            && self.fields.iter().all(|run| run.latest.cause() <= Cause::Respell)
        {
            let recent = self.fields.iter().filter(|run| !run.rhythm.has_ended_by(self.end));
            fields = recent.map(|run| (&run.latest, &run.rhythm)).collect();
        }
        // A patch repeats what it leaves as it is, and a dump has fields that the operator ignores.
        if fields.iter().any(|(field, _)| field.cause() < Cause::NoOp) {
            fields.retain(|(field, _)| {
                field.cause() != Cause::Unknown
                    || (field.has_live && !field.latest.desired.is_null())
            });
        }
        fields.sort_by_key(|(field, _)| field.cause());
        fields.truncate(MAX_SHOWN_FIELDS);
        let (_, rhythm) = fields.iter().max_by_key(|(_, rhythm)| rhythm.count)?;

        let replaced = self.times(Action::Replace) >= limits.times;
        let stores_nothing = self.version.1 >= limits.times;
        let cause_of = |field: &Field| match field.cause() {
            Cause::NoOp if replaced => Cause::Recreate,
            Cause::Unknown if stores_nothing && self.failures == 0 => Cause::NoOp,
            cause => cause,
        };
        // Two bare values say nothing of where they are.
        let placed = fields.iter().filter(|(field, _)| !field.latest.path.segments().is_empty());
        let differences = placed.map(|(field, _)| {
            let difference = match field.has_live {
                true => field.latest.difference(),
                false if field.latest.desired.is_null() => {
                    Difference::at(field.latest.path.clone())
                }
                false => {
                    Difference::among(field.latest.path.clone(), [field.latest.desired.clone()])
                }
            };
            difference.caused_by(cause_of(field))
        });
        let cause = fields.iter().map(|(field, _)| cause_of(field)).min()?;
        let mut finding = self.finding(id, cause, differences.collect(), rhythm);
        let changes_template = |field: &Field| {
            (field.may_be_edit() || field.cause() == Cause::Reorder)
                && is_in_pod_template(&field.latest.path)
        };
        if id.is_workload()
            && !is_suspect
            && fields.iter().any(|(field, _)| changes_template(field))
        {
            finding.rolls = finding.cycles;
        }
        (finding.suspect, finding.replaced) = (is_suspect, replaced);
        let mut evidence: Vec<String> =
            fields.iter().filter_map(|(field, _)| evidence(field)).collect();
        let notes = [
            (stores_nothing, "The resourceVersion stays the same, so the writes store nothing."),
            (is_suspect, "The log is too short to prove that this repeats."),
        ];
        evidence.extend(
            notes.iter().filter(|(applies, _)| *applies).map(|(_, note)| (*note).to_owned()),
        );
        for sentence in evidence {
            if !finding.evidence.contains(&sentence) {
                finding.evidence.push(sentence);
            }
        }
        Some(finding)
    }

    /// A finding from a write that recurs, where the log does not say what it changes.
    pub(super) fn by_messages(&self, id: &ObjectId, limits: Limits) -> Option<Finding> {
        let recurring = self.messages.iter().filter_map(|run| {
            let Run { latest, rhythm, .. } = run;
            // Several objects of a kind that are written in one go look like one that is written often.
            let is_burst = rhythm.period().is_some_and(|it| it < Duration::from_millis(200));
            let is_often_unchanged = self.unchanged - run.unchanged_before > rhythm.count;
            let is_doubtful = self.is_audited || is_burst || is_often_unchanged;
            let is_long = limits.is_long(rhythm);
            let is_loop = rhythm.count >= limits.times.saturating_mul(1 + u32::from(is_doubtful))
                && (rhythm.is_steady()
                    || (is_long
                        && !is_doubtful
                        && rhythm.period() < Some(Duration::from_secs(120))))
                && (!latest.stores_something || rhythm.period() < Some(Duration::from_secs(30)))
                && (is_long || !rhythm.has_ended_by(self.end));
            if is_loop {
                Some((latest, rhythm))
            } else {
                run.proven.as_ref().map(|(message, rhythm)| (message, rhythm))
            }
        });
        let messages: Vec<_> = recurring.collect();
        let (_, rhythm) = messages.iter().max_by_key(|(_, rhythm)| rhythm.count)?;
        let says = |action| messages.iter().any(|(message, _)| message.action == action);
        let replaced = says(Action::Replace) || (says(Action::Roll) && id.kind() == "Pod");
        let cause = match replaced {
            _ if messages.iter().any(|(message, _)| message.is_shuffled) => Cause::Reorder,
            true => Cause::Recreate,
            false if self.version.1 >= limits.times && self.failures == 0 => Cause::NoOp,
            false => Cause::Unknown,
        };
        let mut paths: Vec<&Path> =
            messages.iter().flat_map(|(message, _)| &message.fields).collect();
        paths.sort();
        paths.dedup();
        let mut finding = self.finding(
            id,
            cause,
            paths.into_iter().cloned().map(Difference::at).collect(),
            rhythm,
        );
        finding.replaced = replaced;
        // Without a name, a few writes may each be another object's.
        finding.suspect = id.name().is_empty() && !limits.is_long(rhythm);
        finding
            .evidence
            .extend(messages.iter().map(|(message, _)| message.sentence.clone()).take(3));
        finding.evidence.push(
            "The log shows no values, so it proves only that the write repeats. Each write may have had a good \
             reason, or the operator may log one that it does not make."
                .to_owned(),
        );
        Some(finding)
    }

    fn finding(
        &self,
        id: &ObjectId,
        cause: Cause,
        differences: Vec<Difference>,
        rhythm: &Rhythm,
    ) -> Finding {
        let mut finding = Finding::new(id.clone(), cause, differences);
        (finding.writers, finding.users) = (self.writers.clone(), self.users.clone());
        (finding.cycles, finding.period) = (rhythm.count, rhythm.period());
        finding.last_seen = rhythm.last.filter(|at| time::has_year(*at));
        if let Some(owner) = self.owner.as_ref().filter(|owner| *owner != id.name()) {
            finding.evidence.push(format!("The operator writes it while it reconciles `{owner}`."));
        }
        if self.failures > 1 {
            finding.evidence.push(format!(
                "The log also holds {} errors about it, so the writes may be failing.",
                self.failures
            ));
        }
        finding
    }
}

fn make_room<T>(runs: &mut Vec<Run<T>>, most: usize) {
    let rank = |index: &usize| (runs[*index].proven.is_some(), runs[*index].rhythm.count);
    if let Some(shortest) = (0..runs.len()).min_by_key(rank).filter(|_| runs.len() >= most) {
        runs.remove(shortest);
    }
}

fn evidence(field: &Field) -> Option<String> {
    let sentence = match field.relation {
        _ if field.cause() == Cause::Reorder => return None,
        _ if field.latest.kind != MismatchKind::Changed => return field.latest.kind.evidence(),
        Relation::Overwritten => {
            "The live value is a new one each time, so something else keeps writing it."
        }
        Relation::Flipped => "The operator asks for two values in turn.",
        Relation::Stamped => {
            "The operator asks for a new value each time, and for no other change."
        }
        _ if field.has_live => MismatchKind::COMES_BACK,
        _ => "The operator sends the same value each time. The log does not show the live one.",
    };
    Some(sentence.to_owned())
}
