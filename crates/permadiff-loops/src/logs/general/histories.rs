//! Keeps the history of every object within a memory limit, and makes the findings.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::comparison::Judge;
use super::entries::Entry;
use super::history::{History, Limits};
use super::message::Message;
use super::rhythm::Moment;
use super::shapes;
use super::wording::Action;
use crate::detector::exempt::is_lock;
use crate::detector::{Detector, Verb, Write};
use crate::finding::{Finding, ObjectId};

/// The most objects, fields and messages to keep. Each takes a few kilobytes at worst.
const MAX_WEIGHT: usize = 20_000;
const MAX_WRITERS: usize = 4;

pub(in crate::logs) struct Histories {
    judge: Judge,
    limits: Limits,
    objects: BTreeMap<ObjectId, History>,
    /// For the name of a resource, the number of the entry at which it last got a real change.
    changed: HashMap<String, u64>,
    entries: u64,
    weight: usize,
    pub forgotten: u64,
}

impl Histories {
    pub(in crate::logs) fn new(detector: &Detector) -> Self {
        let (returns, window) = detector.limits();
        Self {
            judge: Judge::new(detector.differ().clone()),
            limits: Limits { times: returns.saturating_add(1), window },
            objects: BTreeMap::new(),
            changed: HashMap::new(),
            entries: 0,
            weight: 0,
            forgotten: 0,
        }
    }

    /// Takes an audited update that comes without its object, and so is lost on the detector.
    pub(in crate::logs) fn add_audited(&mut self, write: &Write) {
        let Some(request) = write.request.as_ref().filter(|request| {
            let is_program = !request.writer.is_control_plane() && !request.writer.is_deliberate();
            is_program && write.verb == Verb::Update && write.object.is_none()
        }) else {
            return;
        };
        let claims = request.patch.as_ref().map(shapes::patch).unwrap_or_default();
        let message = Message::audited(&request.writer.name, request.based_on.is_some());
        self.add(
            write.id.clone(),
            Entry {
                moment: Moment { at: Some(write.at), run: None },
                owner: Some(write.id.name().to_owned()),
                writer: Some(request.writer.name.clone()),
                messages: claims.is_empty().then_some(message).into_iter().collect(),
                claims,
                version: None,
                is_announced: true,
            },
        );
        if let Some(history) = self.objects.get_mut(&write.id) {
            history.is_audited = true;
            note(&mut history.users, request.writer.user.clone());
        }
    }

    pub(super) fn add(&mut self, id: ObjectId, entry: Entry) {
        let Entry { moment, owner, writer, claims, messages, version, is_announced } = entry;
        if !is_announced
            || (claims.is_empty() && messages.is_empty())
            || !Detector::follows(id.api_version(), id.kind())
            || is_lock(&id, &Value::Null)
        {
            return;
        }
        self.entries += 1;
        let names: Vec<String> = [id.name(), workload_name(&id)]
            .into_iter()
            .chain(owner.as_deref())
            .map(str::to_owned)
            .collect();
        let shown = claims
            .iter()
            .find_map(|claim| claim.live.as_ref()?.pointer("/metadata/resourceVersion")?.as_str());
        let version = shown.or(version.as_deref()).map(|version| xxh3_64(version.as_bytes()));
        let has_claims = claims.iter().any(|claim| claim.desired.is_some() || claim.is_reorder);
        let observed = self.judge.explain(&id, claims);

        let is_known = self.objects.contains_key(&id);
        let history = self.objects.entry(id.clone()).or_default();
        self.weight -= if is_known { history.weight() } else { 0 };
        if names.iter().any(|name| self.changed.get(name).is_some_and(|at| *at > history.seen)) {
            history.excuse(self.limits);
        }
        let has_news = history.compare(&id, observed, moment, self.limits)
            || (!has_claims && messages.iter().any(|it| history.is_news(it)));
        if has_news {
            history.excuse(self.limits);
        }
        // Where the log shows what differs, that decides whether an update is a loop.
        for message in messages.into_iter().filter(|it| !has_claims || it.action != Action::Update)
        {
            history.say(message, moment, self.limits);
        }
        if let Some(version) = version {
            let before = if history.version.0 == version { history.version.1 } else { 0 };
            history.version = (version, before.saturating_add(1));
        }
        (history.seen, history.end) = (self.entries, None);
        history.owner = owner.or(history.owner.take());
        note(&mut history.writers, writer);
        self.weight += history.weight();
        if has_news {
            self.changed.extend(names.into_iter().map(|name| (name, self.entries)));
        }
        if self.weight + self.changed.len() > MAX_WEIGHT {
            self.forget_quietest();
        }
    }

    /// The source of a resource has changed, so the next writes for it have a reason.
    pub(super) fn note_new_input(&mut self, name: &str) {
        self.entries += 1;
        if self.changed.len() < MAX_WEIGHT / 2 {
            self.changed.insert(name.to_owned(), self.entries);
        }
    }

    pub(super) fn history(&mut self, id: &ObjectId) -> Option<&mut History> {
        self.objects.get_mut(id)
    }

    /// Says when a log ended, for the objects that it was about.
    pub(in crate::logs) fn end_log(&mut self, end: impl Fn(Timestamp) -> Timestamp) {
        for history in self.objects.values_mut().filter(|history| history.end.is_none()) {
            history.end = history.last().map(&end);
        }
    }

    /// Frees half of the limit at once, so that the sort is rare.
    fn forget_quietest(&mut self) {
        let rank = |history: &History| (history.longest_run(), history.seen);
        let mut ranks: Vec<_> = self.objects.values().map(rank).collect();
        ranks.sort_unstable();
        let cutoff = ranks[ranks.len() / 2];
        self.objects.retain(|_, history| rank(history) >= cutoff);
        self.forgotten += (ranks.len() - self.objects.len()) as u64;
        self.weight = self.objects.values().map(History::weight).sum();
        self.changed.clear();
    }

    /// A write that merely repeats is put down to a related loop that shows more, if there is one.
    pub(in crate::logs) fn findings(&self) -> Vec<Finding> {
        let (mut findings, mut repeats) = (Vec::new(), Vec::new());
        for (id, history) in &self.objects {
            let is_ignored = |path: &permadiff::Path| self.judge.is_ignored(id, path);
            let explained = history.by_differences(id, self.limits, &is_ignored);
            match (explained, history.by_messages(id, self.limits)) {
                (Some(finding), repeat) if !finding.suspect || repeat.is_none() => {
                    findings.push((history, finding))
                }
                (Some(finding), Some(repeat)) => findings.push((
                    history,
                    Finding {
                        suspect: false,
                        differences: finding.differences,
                        cause: finding.cause,
                        ..repeat
                    },
                )),
                (_, repeat) => repeats.extend(repeat.map(|finding| (history, finding))),
            }
        }
        for (history, finding) in findings.iter_mut().chain(&mut repeats) {
            let replaced =
                if finding.object.kind() == "Pod" { history.times(Action::Replace) } else { 0 };
            finding.rolls =
                history.times(Action::Roll).max(replaced).max(finding.rolls).min(finding.cycles);
            finding.pods_deleted = if finding.object.kind() == "Pod" { finding.rolls } else { 0 };
        }
        let explained = findings.len();
        // Those that name their own object come first, and pods last.
        repeats.sort_by_key(|(history, it)| {
            (it.object.kind() == "Pod", history.owner.as_deref() == Some(it.object.name()))
        });
        for (history, repeat) in repeats {
            let related = findings.iter_mut().enumerate().find(|(index, (other, finding))| {
                let name = finding.object.name();
                // Not every record names the owner, but an object's name starts with its owner's.
                let owns = |owner: &History, name: &str| {
                    owner.owner.as_ref().is_some_and(|it| name.starts_with(it))
                };
                let is_same_owner = other.owner == history.owner
                    || (other.owner.is_none() && owns(history, name))
                    || (history.owner.is_none() && owns(other, repeat.object.name()));
                let is_stand_in = history.owner.as_deref() == Some(repeat.object.name());
                let is_its_pod =
                    repeat.object.kind() == "Pod" && workload_name(&repeat.object) == name;
                let namespaces = finding.object.namespace().zip(repeat.object.namespace());
                !finding.suspect
                    && (is_same_owner && history.owner.is_some()
                        || namespaces.is_none_or(|(a, b)| a == b))
                    && (is_its_pod
                        || (is_same_owner && is_stand_in)
                        || (*index < explained && (is_same_owner || name == repeat.object.name())))
            });
            match related {
                Some((_, (_, finding))) => absorb(finding, &repeat),
                None => findings.push((history, repeat)),
            }
        }
        findings.into_iter().map(|(_, finding)| finding).collect()
    }
}

fn absorb(finding: &mut Finding, repeat: &Finding) {
    if repeat.pods_deleted > 0 {
        finding.rolls = finding.rolls.max(repeat.rolls).min(finding.cycles);
        finding.pods_deleted = finding.pods_deleted.saturating_add(repeat.pods_deleted);
    } else if repeat.object.name() != finding.object.name() {
        finding.evidence.push(format!(
            "{} is written again and again too, with no difference logged.",
            repeat.object
        ));
    }
}

/// A StatefulSet's pod has a number after the name of its workload.
fn workload_name(id: &ObjectId) -> &str {
    let parts = id.name().rsplit_once('-').filter(|_| id.kind() == "Pod");
    parts.filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok()).map_or(id.name(), |(name, _)| name)
}

fn note(names: &mut Vec<String>, name: Option<String>) {
    let is_wanted =
        |name: &String| names.len() < MAX_WRITERS && name.len() < 256 && !names.contains(name);
    let name = name.filter(is_wanted);
    names.extend(name);
}
