//! Reads the log of any operator.
//!
//! Each record is asked three things: what happened ([`wording`]), to which object ([`subject`]),
//! and what differs ([`shapes`]). The records of one moment make an entry, and the [`Ledger`] looks
//! for entries that repeat. Nothing here knows a particular program.

mod comparison;
mod field;
mod history;
mod ledger;
mod message;
mod rhythm;
mod shapes;
mod subject;
mod wording;

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use regex::Regex;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use self::ledger::Entry;
pub(super) use self::ledger::Ledger;
use self::message::Message;
use self::rhythm::Moment;
use self::shapes::{Claim, MAX_CLAIMS};
use self::subject::Subject;
use self::wording::Action;
use super::members::text;
use super::record::{Record, Records};
use super::{pattern, time};
use crate::finding::{ObjectId, elapsed};
use crate::values::plain;

/// Records that are further apart are not about the same write.
const ONE_GO: Duration = Duration::from_secs(2);

const MAX_OPEN_ENTRIES: usize = 16;
const MAX_REMEMBERED_NAMES: usize = 10_000;

const RUN_KEYS: &[&str] = &["reconcileID", "reconcile_id", "reconcileId", "iteration", "syncId"];
/// Fields whose new value means that the source has changed.
const INPUT_KEYS: &[&str] = &["revision", "commit", "generation", "Generation", "chartVersion"];

static COMMIT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[0-9a-f]{40}\b"));
/// What the server adds to a `generateName`, after a Deployment's template hash.
static GENERATED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:-[b-df-hj-np-tv-z2-9]{8,10})?-[b-df-hj-np-tv-z0-9]{5}$"));

pub(super) struct GeneralLog {
    pub ledger: Ledger,
    pub count: u64,
    /// The records that say that an object is written, or what differs in it.
    pub relevant: u64,
    records: Records,
    open: Vec<Entry>,
    /// The last object that a record named, and whether the record after it may be about it too.
    latest: Option<(Subject, Option<Timestamp>, bool)>,
    /// A difference that came before the record that names its object.
    early: Option<(Subject, Moment, Vec<Claim>)>,
    /// The namespace that each name last came with, and a hash of each resource's source.
    namespaces: HashMap<String, String>,
    inputs: HashMap<(String, &'static str), u64>,
    /// The latest time without a year, and with one.
    ends: [Timestamp; 2],
}

impl GeneralLog {
    pub(super) fn new(ledger: Ledger) -> Self {
        let (records, open, latest, early, namespaces, inputs, ends) = Default::default();
        Self {
            ledger,
            count: 0,
            relevant: 0,
            records,
            open,
            latest,
            early,
            namespaces,
            inputs,
            ends,
        }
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
        self.file_early();
        self.close(|_| true);
        let ends = std::mem::take(&mut self.ends);
        self.ledger.end_log(|last| ends[usize::from(time::has_year(last))]);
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
        self.close(|entry| !is_near(entry.moment.at, moment.at));

        let headline = wording::headline(&record.message);
        let subject = LazyCell::new(|| Subject::of(record, headline));
        self.note_inputs(record, headline, &subject);
        let action = wording::action(record, headline);
        if action == Action::Irrelevant {
            return;
        }
        let outcomes = outcomes(record);
        for (listed, outcome) in &outcomes {
            let subject = Subject { owner: subject.owner.clone(), ..listed.clone() };
            let headline = format!("{} {outcome}", subject.id());
            self.statement(subject, wording::of_text(outcome), &headline, record, moment);
        }
        if !outcomes.is_empty() {
            self.relevant += 1;
            return;
        }
        let is_comparison =
            !matches!(action, Action::Unchanged | Action::Conflict | Action::Failure);
        let (claims, is_announced) =
            if is_comparison { shapes::find(record, headline, action) } else { Default::default() };
        self.relevant += u64::from(action.is_write() || !claims.is_empty());
        // The same message again starts the next entry, unless it goes on with another field.
        if action.is_write() && claims.iter().all(|claim| claim.path.segments().is_empty()) {
            let id = self.id(&subject, false);
            let template = Message::of(&id, action, headline, record).map(|it| it.template);
            self.close(|it| {
                it.id == id && it.messages.iter().any(|it| Some(it.template) == template)
            });
        }
        let differing = self.differences(&subject, claims, is_announced, record, moment);
        if action != Action::Other {
            self.statement(
                differing.unwrap_or_else(|| subject.clone()),
                action,
                headline,
                record,
                moment,
            );
        }
    }

    fn note_inputs(
        &mut self,
        record: &Record,
        headline: &str,
        subject: &LazyCell<Subject, impl FnOnce() -> Subject>,
    ) {
        let fields =
            INPUT_KEYS.iter().filter_map(|key| Some((*key, plain(record.fields.get(*key)?))));
        // Helm numbers every upgrade, needless or not.
        let fields =
            fields.filter(|(key, value)| *key != "revision" || value.parse::<u32>().is_err());
        let commit = COMMIT.find(headline).map(|commit| ("message", commit.as_str().to_owned()));
        for (key, value) in fields.chain(commit) {
            let Some(name) = subject.owner_name().or(subject.name.as_deref()) else { return };
            let hash = xxh3_64(value.as_bytes());
            if remember(&mut self.inputs, (name.to_owned(), key), hash).is_some_and(|it| it != hash)
            {
                self.close(|_| true);
                self.ledger.note_new_input(name);
            }
        }
    }

    /// Returns the last object that differs.
    fn differences(
        &mut self,
        stated: &LazyCell<Subject, impl FnOnce() -> Subject>,
        claims: Vec<Claim>,
        is_announced: bool,
        record: &Record,
        moment: Moment,
    ) -> Option<Subject> {
        let mut groups: Vec<(Subject, Vec<Claim>)> = Vec::new();
        for claim in claims {
            // A diff of whole manifests names its objects better than the message before it.
            let mut own = claim.subject.clone();
            let mut stated = Subject::clone(stated);
            if own.name.is_none() && stated.name.is_some() && stated.kind.is_some() {
                own = Subject::default();
            }
            stated.name = stated.name.clone().filter(|_| own.name.is_none());
            let subject = own.or(stated);
            match groups.last_mut().filter(|(last, _)| last.id() == subject.id()) {
                Some((_, group)) => group.push(claim),
                None => groups.push((subject, vec![claim])),
            }
        }
        let last = groups.last().map(|(subject, _)| subject.clone());
        for (subject, claims) in groups {
            let subject = self.continued(subject, moment);
            if subject.name.is_none() && subject.owner.is_none() && is_announced {
                self.file_early();
                self.early = Some((subject, moment, claims));
            } else {
                self.latest = Some((subject.clone(), moment.at, true));
                let entry = self.file(&subject, moment, claims);
                entry.is_announced |= is_announced;
                entry.writer = entry.writer.take().or(writer(record));
            }
        }
        last
    }

    /// A record that names no object goes on about the one before, if nothing speaks against it.
    fn continued(&self, subject: Subject, moment: Moment) -> Subject {
        match &self.latest {
            Some((latest, at, true))
                if subject.name.is_none()
                    && is_near(*at, moment.at)
                    && subject.is_like(latest)
                    && subject.owner_name().is_none_or(|it| Some(it) == latest.owner_name()) =>
            {
                latest.clone().or(subject)
            }
            _ => subject,
        }
    }

    fn statement(
        &mut self,
        subject: Subject,
        action: Action,
        headline: &str,
        record: &Record,
        moment: Moment,
    ) {
        let words = wording::words(headline);
        let has_noun = subject.kind.is_some()
            || [" resource ", " object ", " release "].iter().any(|it| words.contains(it));
        let is_named = subject.name.is_some();
        let subject = if action.is_write() && subject.kind.is_none() {
            subject
        } else {
            self.continued(subject, moment)
        };
        if matches!(action, Action::Unchanged | Action::Conflict | Action::Failure) {
            return self.no_write(&subject, action, has_noun);
        }
        let early = self.early.take_if(|(own, then, _)| {
            is_named && own.is_like(&subject) && is_near(then.at, moment.at)
        });
        if is_named {
            self.latest = Some((subject.clone(), moment.at, early.is_none()));
        }
        if let Some((_, _, claims)) = early {
            self.file(&subject, moment, claims).is_announced = true;
        }
        let id = self.id(&subject, false);
        // Jobs, and pods that have no fixed name, come and go by design.
        let is_routine = id.kind() == "Job" || (id.kind() == "Pod" && subject.name.is_none());
        if !has_noun || id.name().is_empty() || (is_routine && action != Action::Update) {
            return;
        }
        let message = Message::of(&id, action, headline, record);
        let is_repeat =
            |it: &Message| message.as_ref().is_some_and(|new| new.template == it.template);
        self.close(|it| it.id == id && it.claims.is_empty() && it.messages.iter().any(is_repeat));
        let entry = self.entry(id, &subject, moment);
        entry.messages.retain(|it| !is_repeat(it));
        entry.messages.truncate(MAX_CLAIMS);
        entry.is_announced = true;
        entry.messages.extend(message);
        entry.version = text(&record.fields, "resourceVersion").map(str::to_owned);
        entry.writer = entry.writer.take().or(writer(record));
    }

    fn no_write(&mut self, subject: &Subject, action: Action, has_noun: bool) {
        let id = self.id(subject, false);
        let is_meant = |entry: &Entry| {
            entry.id == id
                || (action != Action::Unchanged
                    && subject.name.is_none()
                    && entry.owner.as_deref() == subject.owner_name())
        };
        let meant = self.open.iter().rposition(is_meant);
        let id = meant.map_or(id.clone(), |index| self.open[index].id.clone());
        match (action, meant) {
            (Action::Conflict, Some(index)) => {
                if self.open[index].messages.iter().all(|it| it.is_intention) {
                    self.open.remove(index);
                }
            }
            (Action::Unchanged, Some(index)) => {
                self.open[index].messages.retain(|it| !it.is_intention)
            }
            _ => {}
        }
        match (action, self.ledger.history(&id)) {
            (Action::Unchanged, Some(history)) if has_noun => {
                history.unchanged = history.unchanged.saturating_add(1)
            }
            (Action::Failure, Some(history)) => {
                history.failures = history.failures.saturating_add(1)
            }
            _ => {}
        }
    }

    /// Adds claims to the object's open entry, or starts the next one if they were made before.
    fn file(&mut self, subject: &Subject, moment: Moment, claims: Vec<Claim>) -> &mut Entry {
        let id = self.id(subject, true);
        let restates = |seen: &Claim| {
            claims.iter().any(|new| {
                new.path == seen.path
                    && (new.live.is_some() && seen.live.is_some()
                        || new.desired.is_some()
                            && seen.desired.is_some()
                            && (new.live.is_some() || seen.live.is_none()))
            })
        };
        self.close(|entry| {
            entry.id == id
                && (entry.claims.len() >= MAX_CLAIMS || entry.claims.iter().any(restates))
        });
        let entry = self.entry(id, subject, moment);
        let known = entry.claims.len();
        for claim in claims {
            match entry.claims[..known].iter_mut().find(|seen| seen.path == claim.path) {
                Some(seen) => {
                    (seen.live, seen.desired) =
                        (claim.live.or(seen.live.take()), claim.desired.or(seen.desired.take()))
                }
                None => entry.claims.push(claim),
            }
        }
        entry
    }

    fn file_early(&mut self) {
        if let Some((subject, moment, claims)) = self.early.take() {
            self.file(&subject, moment, claims).is_announced = true;
        }
    }

    fn entry(&mut self, id: ObjectId, subject: &Subject, moment: Moment) -> &mut Entry {
        let index = self.open.iter().position(|entry| entry.id == id).unwrap_or_else(|| {
            if self.open.len() == MAX_OPEN_ENTRIES {
                self.ledger.add(self.open.remove(0));
            }
            let (writer, claims, messages, version, is_announced) = Default::default();
            let owner = subject.owner_name().map(str::to_owned);
            self.open.push(Entry {
                id,
                moment,
                owner,
                writer,
                claims,
                messages,
                version,
                is_announced,
            });
            self.open.len() - 1
        });
        &mut self.open[index]
    }

    fn close(&mut self, is_over: impl Fn(&Entry) -> bool) {
        self.open.extract_if(.., |entry| is_over(entry)).for_each(|entry| self.ledger.add(entry));
    }

    /// Pods whose name is generated are followed under what their names share, if they `differ`.
    fn id(&mut self, subject: &Subject, differs: bool) -> ObjectId {
        let mut id = subject.id();
        if id.kind() == "Pod"
            && let Some(suffix) = GENERATED.find(&id.name)
        {
            let shared = ObjectId { name: id.name[..suffix.start()].to_owned(), ..id.clone() };
            let is_followed = self.ledger.history(&shared).is_some()
                || self.open.iter().any(|it| it.id == shared);
            if differs || is_followed {
                id = shared;
            }
        }
        match &id.namespace {
            Some(namespace) => {
                drop(remember(&mut self.namespaces, id.name.clone(), namespace.clone()))
            }
            None => id.namespace = self.namespaces.get(&id.name).cloned(),
        }
        id
    }
}

/// The objects and their outcomes, where a record lists them as kubectl's `apply` does.
fn outcomes(record: &Record) -> Vec<(Subject, &str)> {
    let maps = record.fields.values().filter_map(Value::as_object).flatten();
    let mapped = maps.filter_map(|(object, outcome)| Some((object.as_str(), outcome.as_str()?)));
    let lines = record.message.lines().filter(|_| record.message.contains('\n'));
    let listed = mapped.chain(lines.filter_map(|line| line.trim().split_once(' ')));
    let listed = listed.filter(|(_, outcome)| {
        matches!(*outcome, "configured" | "created" | "deleted" | "unchanged")
    });
    listed.filter_map(|(object, outcome)| Some((Subject::of_reference(object)?, outcome))).collect()
}

/// The controller that logs, where the record names one.
fn writer(record: &Record) -> Option<String> {
    let name = text(&record.fields, "controller").or(record.logger.as_deref());
    name.filter(|name| !name.contains(':')).map(str::to_owned)
}

fn is_near(a: Option<Timestamp>, b: Option<Timestamp>) -> bool {
    a.zip(b).is_none_or(|(a, b)| elapsed(a.min(b), a.max(b)) < ONE_GO)
}

/// Inserts into a map that starts afresh when it is full.
fn remember<K: Eq + std::hash::Hash, V>(map: &mut HashMap<K, V>, key: K, value: V) -> Option<V> {
    if map.len() >= MAX_REMEMBERED_NAMES {
        map.clear();
    }
    map.insert(key, value)
}
