//! Collects what an operator logged about each object over its syncs, and makes findings of it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use permadiff::Path;

use super::additions::{AUTOPILOT, Addition};
use super::mismatch::{Mismatch, MismatchKind};
use crate::differ::Differ;
use crate::finding::{Cause, Finding, ObjectId, mean_period};
use crate::operator::Operator;
use crate::shown::showable;
use crate::volatile::is_volatile;

const MAX_OBJECTS: usize = 10_000;
const MAX_FIELDS: usize = 32;

/// If one field differs this often, another that differed only once was an ordinary change.
const CLEARLY_REPEATED: u32 = 3;

/// One comparison that found an object out of date.
pub(super) struct LoggedSync {
    pub id: ObjectId,
    pub operator: Operator,
    pub at: Option<Timestamp>,
    pub mismatches: Vec<Mismatch>,
    /// It follows an edit of the manifest, so a real difference is expected.
    pub requested: bool,
    pub replaced: bool,
    pub rolled: bool,
    pub pods_deleted: u32,
}

impl LoggedSync {
    pub(super) fn new(id: ObjectId, operator: Operator, at: Option<Timestamp>) -> Self {
        Self {
            id,
            operator,
            at,
            mismatches: Vec::new(),
            requested: false,
            replaced: false,
            rolled: false,
            pods_deleted: 0,
        }
    }
}

struct FieldHistory {
    latest: Mismatch,
    syncs: u32,
    /// How often the operator asked again for what it had asked for before.
    repeats: u32,
    fresh_stamps: u32,
    earlier_live: serde_json::Value,
}

#[derive(Default)]
struct ObjectHistory {
    operator: Option<Operator>,
    fields: Vec<FieldHistory>,
    syncs: u32,
    first: Option<Timestamp>,
    last: Option<Timestamp>,
    /// A platform's annotation that the log mentions outside any comparison.
    addition: Option<&'static Addition>,
    replaced: bool,
    rolls: u32,
    pods_deleted: u32,
    /// The log goes on, and shows that the object stayed as it was.
    settled: bool,
}

pub(super) struct SyncHistory {
    /// For the readers, to explain the values that they find.
    pub differ: Differ,
    objects: BTreeMap<ObjectId, ObjectHistory>,
}

impl SyncHistory {
    pub(super) fn new(differ: Differ) -> Self {
        Self { differ, objects: BTreeMap::new() }
    }

    pub(super) fn add(&mut self, sync: LoggedSync) {
        if self.objects.len() == MAX_OBJECTS && !self.objects.contains_key(&sync.id) {
            return;
        }
        let object = self.objects.entry(sync.id).or_default();
        object.operator = Some(sync.operator);
        // Bug reports quote the same lines more than once.
        let is_new = sync.at.is_none() || (sync.at != object.last && sync.at != object.first);
        object.syncs = object.syncs.saturating_add(is_new.into());
        object.first = object.first.into_iter().chain(sync.at).min();
        object.last = object.last.max(sync.at);
        object.replaced |= sync.replaced;
        object.rolls = object.rolls.saturating_add(sync.rolled.into()).min(object.syncs);
        object.pods_deleted = object.pods_deleted.saturating_add(sync.pods_deleted);
        object.settled = sync.requested;
        sync.mismatches.into_iter().for_each(|mismatch| object.add(mismatch, is_new));
    }

    /// Notes a platform's annotation that the log mentions outside any comparison.
    pub(super) fn note_addition(&mut self, id: &ObjectId, addition: &'static Addition) {
        self.objects.get_mut(id).into_iter().for_each(|object| object.addition = Some(addition));
    }

    pub(super) fn settle(&mut self, id: &ObjectId) {
        self.objects.get_mut(id).into_iter().for_each(|object| object.settled = true);
    }

    /// Marks as settled the operator's objects that it has not written since `cutoff`.
    pub(super) fn settle_before(&mut self, operator: Operator, cutoff: Timestamp) {
        for object in self.objects.values_mut().filter(|object| object.operator == Some(operator)) {
            object.settled |= object.last.is_some_and(|last| last < cutoff);
        }
    }

    pub(super) fn into_findings(self) -> Vec<Finding> {
        self.objects.into_iter().filter_map(|(id, object)| object.into_finding(id)).collect()
    }
}

impl ObjectHistory {
    fn add(&mut self, mismatch: Mismatch, is_new: bool) {
        let mismatch = Mismatch {
            live: showable(&mismatch.path, mismatch.live),
            desired: showable(&mismatch.path, mismatch.desired),
            ..mismatch
        };
        let room = self.fields.len() < MAX_FIELDS;
        match self.fields.iter_mut().find(|field| field.latest.path == mismatch.path) {
            Some(field) => field.add(mismatch, is_new),
            None if room => {
                let earlier_live = mismatch.live.clone();
                self.fields.push(FieldHistory {
                    latest: mismatch,
                    syncs: 1,
                    repeats: 0,
                    fresh_stamps: 0,
                    earlier_live,
                });
            }
            None => {}
        }
    }

    fn into_finding(mut self, id: ObjectId) -> Option<Finding> {
        let explained: Vec<Path> = self
            .fields
            .iter()
            .filter(|f| f.latest.kind != MismatchKind::NoValues)
            .map(|f| f.latest.path.clone())
            .collect();
        let most =
            self.fields.iter().map(|field| field.repeats).max().unwrap_or(0).saturating_add(1);
        self.fields.retain(|FieldHistory { latest, syncs, .. }| match latest.kind {
            MismatchKind::NoValues if explained.iter().any(|path| overlap(path, &latest.path)) => {
                false
            }
            MismatchKind::NoValues | MismatchKind::Changed | MismatchKind::LengthsOnly => {
                *syncs > 1 || most < CLEARLY_REPEATED
            }
            _ => true,
        });
        // Values that print the same explain a loop only where nothing else does.
        let strong =
            self.fields.iter().filter(|field| field.latest.kind != MismatchKind::PrintsAlike);
        let strong =
            strong.map(|field| self.cause_of(field)).filter(|cause| *cause < Cause::Recreate).min();
        let cause = strong
            .or_else(|| self.fields.iter().map(|field| self.cause_of(field)).min())
            .unwrap_or(Cause::Unknown);
        let recurs = matches!(cause, Cause::Reorder | Cause::Respell | Cause::Churn)
            || self.fields.iter().any(|field| field.repeats > u32::from(self.settled));
        if self.settled && !recurs {
            return None;
        }

        let differences = self
            .fields
            .iter()
            .map(|field| field.latest.difference().caused_by(self.cause_of(field)));
        let mut finding = Finding::new(id, cause, differences.collect());
        // Setting a new image or size once is an operator's normal work.
        let is_routine = |field: &FieldHistory| {
            matches!(field.latest.path.last_field(), "image" | "tag" | "replicas")
        };
        finding.suspect = !recurs
            && cause == Cause::Unknown
            && !self.fields.is_empty()
            && self.fields.iter().all(is_routine);
        finding.operator = self.operator;
        finding.writers = self.operator.iter().map(|it| it.name().to_owned()).collect();
        (finding.cycles, finding.rolls, finding.pods_deleted) =
            (self.syncs, self.rolls, self.pods_deleted);
        let span = self.first.zip(self.last);
        finding.period = span.and_then(|(first, last)| mean_period(first, last, self.syncs));
        (finding.last_seen, finding.replaced) = (self.last, self.replaced);
        finding.evidence = self.evidence();
        Some(finding)
    }

    fn cause_of(&self, field: &FieldHistory) -> Cause {
        let additions = self.fields.iter().filter_map(|field| match field.latest.kind {
            MismatchKind::Added(addition) => Some(addition),
            _ => None,
        });
        let on_autopilot =
            additions.chain(self.addition).any(|addition| addition.source == AUTOPILOT);
        let autopilot_edits =
            |name: &str| matches!(name, "resources" | "securityContext" | "tolerations");
        let path = &field.latest.path;
        match field.latest.kind {
            MismatchKind::Reordered => Cause::Reorder,
            MismatchKind::Respelled | MismatchKind::PrintsAlike => Cause::Respell,
            MismatchKind::Added(addition) => addition.cause,
            MismatchKind::Defaulted if self.replaced || self.rolls > 0 => Cause::Recreate,
            MismatchKind::Defaulted => Cause::NoOp,
            MismatchKind::Changed if field.fresh_stamps > 0 => Cause::Churn,
            _ if on_autopilot
                && ((path.has_field("template") && path.fields().any(autopilot_edits))
                    || path.last_field() == "annotations") =>
            {
                Cause::Admission
            }
            MismatchKind::Changed | MismatchKind::LengthsOnly | MismatchKind::NoValues => {
                Cause::Unknown
            }
        }
    }

    fn evidence(&self) -> Vec<String> {
        let added = self.addition.and_then(|addition| MismatchKind::Added(addition).evidence());
        let mut evidence: Vec<String> = added.into_iter().collect();
        for field in &self.fields {
            let comes_back = self.cause_of(field) == Cause::Unknown && field.repeats > 0;
            let otherwise = comes_back.then(|| MismatchKind::COMES_BACK.to_owned());
            let Some(sentence) = field.latest.kind.evidence().or(otherwise) else { continue };
            if !evidence.contains(&sentence) {
                evidence.push(sentence);
            }
        }
        if self.fields.is_empty() {
            evidence.push(
                "The log does not say which field differs: the lines that follow may be cut off."
                    .to_owned(),
            );
        }
        if self.replaced {
            evidence.push("The operator deletes the object and creates it again.".to_owned());
        }
        if self.syncs == 1 {
            evidence.push(
                "The log shows one such sync, so it does not prove that it repeats.".to_owned(),
            );
        }
        evidence
    }
}

impl FieldHistory {
    fn add(&mut self, mismatch: Mismatch, is_new: bool) {
        let before = &self.latest;
        if is_new {
            self.syncs = self.syncs.saturating_add(1);
            let repeated = before.desired == mismatch.desired || self.earlier_live == mismatch.live;
            self.repeats = self.repeats.saturating_add(repeated.into());
            let stamped = before.desired != mismatch.desired
                && is_volatile(&mismatch.path, Some(&mismatch.live), Some(&mismatch.desired))
                && is_volatile(&before.path, Some(&before.live), Some(&before.desired));
            self.fresh_stamps = self.fresh_stamps.saturating_add(stamped.into());
        }
        if mismatch.kind != MismatchKind::NoValues {
            self.earlier_live = std::mem::replace(&mut self.latest, mismatch).live;
        }
    }
}

/// Whether one path lies under the other, whichever items they pick from lists.
pub(super) fn overlap(a: &Path, b: &Path) -> bool {
    // A diff without context does not tell the two lists of containers apart.
    let same = |(a, b): (&str, &str)| {
        a == b || [a, b].iter().all(|name| matches!(*name, "containers" | "initContainers"))
    };
    a.fields().zip(b.fields()).all(same)
}
