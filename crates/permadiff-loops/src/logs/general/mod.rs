//! Reads the log of any operator.
//!
//! Each record is asked three things: what happened ([`wording`]), to which object ([`subject`]),
//! and what differs ([`shapes`]). The records of one moment make an [entry](entries), and the
//! [`Histories`] look for entries that repeat. Nothing here knows a particular program.

mod comparison;
mod entries;
mod field;
mod histories;
mod history;
mod message;
mod rhythm;
mod shapes;
mod subject;
mod wording;

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use self::entries::{Entries, ONE_GO};
pub(super) use self::histories::Histories;
use self::message::Message;
use self::rhythm::Moment;
use self::shapes::Claim;
use self::subject::Subject;
use self::wording::Action;
use super::members::text;
use super::record::{Record, Records};
use super::{pattern, time};
use crate::detector::Detector;
use crate::finding::Finding;
use crate::values::plain;

const MAX_REMEMBERED_NAMES: usize = 10_000;

/// Fields that hold the id of one reconcile.
const RUN_KEYS: &[&str] = &["reconcileID", "reconcile_id", "reconcileId", "iteration", "syncId"];
/// Fields whose new value means that a resource's source has changed.
const INPUT_KEYS: &[&str] = &["revision", "commit", "generation", "Generation", "chartVersion"];

static COMMIT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[0-9a-f]{40}\b"));

pub(super) struct GeneralLog {
    pub count: u64,
    /// The records that say that an object is written, or what differs in it.
    pub relevant: u64,
    records: Records,
    entries: Entries,
    /// The last object that was named, if the next record may go on about it.
    latest: Option<(Subject, Moment)>,
    /// A hash of each resource's source, by the field that gave it.
    inputs: HashMap<(String, &'static str), u64>,
    /// The latest time without a year, and with one.
    ends: [Timestamp; 2],
}

/// A record, and what it says happened.
#[derive(Clone, Copy)]
struct Statement<'a> {
    record: &'a Record,
    headline: &'a str,
    action: Action,
    moment: Moment,
}

impl GeneralLog {
    pub(super) fn new(detector: &Detector) -> Self {
        let (records, latest, inputs, ends) = Default::default();
        let entries = Entries::new(Histories::new(detector));
        Self { count: 0, relevant: 0, records, entries, latest, inputs, ends }
    }

    pub(super) fn line(&mut self, line: &str) {
        self.records.line(line).into_iter().for_each(|record| self.record(&record));
    }

    /// Ends the open record, because the next line is another reader's.
    pub(super) fn interrupt(&mut self) {
        self.records.finish().into_iter().for_each(|record| self.record(&record));
    }

    pub(super) fn end_log(&mut self) {
        self.interrupt();
        self.entries.close_all();
        let ends = std::mem::take(&mut self.ends);
        self.histories().end_log(|last| ends[usize::from(time::has_year(last))]);
    }

    pub(super) fn histories(&mut self) -> &mut Histories {
        &mut self.entries.histories
    }

    pub(super) fn forgotten(&self) -> u64 {
        self.entries.histories.forgotten
    }

    pub(super) fn findings(&self) -> Vec<Finding> {
        self.entries.histories.findings()
    }

    fn record(&mut self, record: &Record) {
        self.count += 1;
        if let Some(at) = record.at {
            let end = &mut self.ends[usize::from(time::has_year(at))];
            *end = at.max(*end);
        }
        let run = RUN_KEYS.iter().find_map(|key| record.fields.get(*key));
        let moment =
            Moment { at: record.at, run: run.map(|run| xxh3_64(run.to_string().as_bytes())) };
        self.entries.close_before(moment);
        let headline = wording::headline(&record.message);
        self.note_inputs(record, headline);

        let action = wording::action(record, headline);
        let said = Statement { record, headline, action, moment };
        match (action, outcomes(record)) {
            (Action::Irrelevant, _) => {}
            (_, outcomes) if !outcomes.is_empty() => {
                let owner = Subject::of(record, headline).owner;
                for (listed, outcome) in outcomes {
                    let (headline, action) =
                        (&format!("{} {outcome}", listed.id()), wording::of_text(outcome));
                    self.add(
                        Subject { owner: owner.clone(), ..listed },
                        Vec::new(),
                        true,
                        Statement { headline, action, ..said },
                    );
                }
            }
            (Action::Unchanged | Action::Conflict | Action::Failure, _) => {
                self.add(Subject::of(record, headline), Vec::new(), false, said);
            }
            _ => {
                let (claims, is_announced) = shapes::find(record, headline, action);
                if action != Action::Other || !claims.is_empty() {
                    for (subject, claims) in by_object(Subject::of(record, headline), claims) {
                        self.add(subject, claims, is_announced, said);
                    }
                }
            }
        }
    }

    fn note_inputs(&mut self, record: &Record, headline: &str) {
        let fields =
            INPUT_KEYS.iter().filter_map(|key| Some((*key, plain(record.fields.get(*key)?))));
        // Helm numbers every upgrade, needless or not.
        let fields =
            fields.filter(|(key, value)| *key != "revision" || value.parse::<u32>().is_err());
        let commit = COMMIT.find(headline).map(|commit| ("message", commit.as_str().to_owned()));
        for (key, value) in fields.chain(commit) {
            let subject = Subject::of(record, headline);
            // The write itself raises the generation of the workload that it is about.
            if key.eq_ignore_ascii_case("generation")
                && subject.owner.is_none()
                && subject.id().is_workload()
            {
                continue;
            }
            let Some(name) = subject.owner_name().or(subject.name.as_deref()) else { return };
            let hash = xxh3_64(value.as_bytes());
            if remember(&mut self.inputs, (name.to_owned(), key), hash).is_some_and(|it| it != hash)
            {
                self.entries.close_all();
                self.histories().note_new_input(name);
            }
        }
    }

    fn add(
        &mut self,
        subject: Subject,
        claims: Vec<Claim>,
        is_announced: bool,
        said: Statement<'_>,
    ) {
        let Statement { record, headline, action, moment } = said;
        let has_noun = subject.kind.is_some() || wording::has_noun(headline);
        let is_named = subject.name.is_some();
        // "Updating cache" after a record about a Deployment is not about that Deployment.
        let is_vague = claims.is_empty()
            && subject.kind.is_none()
            && !matches!(action, Action::Conflict | Action::Failure);
        let subject = if is_vague { subject } else { self.continued(subject, moment) };
        match action {
            Action::Unchanged if !has_noun && subject.owner.is_none() => return,
            Action::Unchanged | Action::Conflict | Action::Failure => {
                return self.entries.call_off(&subject, action, moment);
            }
            // If names come after their differences, the next difference is another object's.
            _ if is_named && claims.is_empty() && self.entries.name_earlier(&subject) => {
                self.latest = None
            }
            _ if is_named || !claims.is_empty() => self.latest = Some((subject.clone(), moment)),
            _ => {}
        }
        let id = subject.id();
        // Jobs, and pods that have no fixed name, come and go by design.
        let comes_and_goes = id.kind() == "Job" || (id.kind() == "Pod" && subject.name.is_none());
        let is_identified = !id.name().is_empty() || (id.is_workload() && action == Action::Update);
        let is_about_object =
            has_noun && is_identified && (!comes_and_goes || action == Action::Update);
        if claims.is_empty() && !is_about_object {
            return;
        }
        let message = Message::of(&id, action, headline, record).filter(|_| is_about_object);
        self.relevant += u64::from(message.is_some() || !claims.is_empty());
        let entry = self.entries.add(&subject, moment, claims, message);
        entry.is_announced |= is_announced;
        entry.version =
            text(&record.fields, "resourceVersion").map(str::to_owned).or(entry.version.take());
        entry.writer = entry.writer.take().or(writer(record));
    }

    /// A record that names no object goes on about the one before, if nothing speaks against it.
    fn continued(&self, subject: Subject, now: Moment) -> Subject {
        let latest = self.latest.as_ref().filter(|(latest, then)| {
            subject.name.is_none()
                && then.is_within(ONE_GO, now)
                && subject.is_like(latest)
                && subject.owner_name().is_none_or(|it| Some(it) == latest.owner_name())
        });
        latest.map_or(subject.clone(), |(latest, _)| latest.clone().or(subject))
    }
}

/// A diff of whole manifests names its objects better than the message before it.
fn by_object(stated: Subject, claims: Vec<Claim>) -> Vec<(Subject, Vec<Claim>)> {
    let mut groups: Vec<(Subject, Vec<Claim>)> = Vec::new();
    for claim in claims {
        let subject = match claim.subject.clone() {
            own if own.name.is_some() => own.or(stated.clone()),
            own => stated.clone().or(own),
        };
        match groups.last_mut().filter(|(last, _)| last.id() == subject.id()) {
            Some((_, group)) => group.push(claim),
            None => groups.push((subject, vec![claim])),
        }
    }
    if groups.is_empty() { vec![(stated, Vec::new())] } else { groups }
}

/// The objects and their outcomes, where a record lists them as kubectl's `apply` does.
fn outcomes(record: &Record) -> Vec<(Subject, &str)> {
    let maps = record.fields.values().filter_map(Value::as_object).flatten();
    let mapped = maps.filter_map(|(object, outcome)| Some((object.as_str(), outcome.as_str()?)));
    let lines = record.message.lines().filter(|_| record.message.contains('\n'));
    let listed = mapped.chain(lines.filter_map(|line| line.trim().split_once(' ')));
    let listed =
        listed.filter(|(_, it)| matches!(*it, "configured" | "created" | "deleted" | "unchanged"));
    listed.filter_map(|(object, outcome)| Some((Subject::of_reference(object)?, outcome))).collect()
}

/// The controller that logs, where the record names one.
fn writer(record: &Record) -> Option<String> {
    let name = text(&record.fields, "controller").or(record.logger.as_deref());
    name.filter(|name| !name.contains(':')).map(str::to_owned)
}

/// Inserts into a map that starts afresh when it is full.
fn remember<K: Eq + Hash, V>(map: &mut HashMap<K, V>, key: K, value: V) -> Option<V> {
    if map.len() >= MAX_REMEMBERED_NAMES {
        map.clear();
    }
    map.insert(key, value)
}
