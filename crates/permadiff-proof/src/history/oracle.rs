//! Says what a right sync does, from the true origin of each stored value.
//!
//! The oracle knows who wrote what, because it saw every step. permadiff knows only the evidence
//! on the object. So a removal is demanded only where that evidence proves it, and where the
//! evidence is ambiguous either answer passes. `docs/proof.md` lists these cases.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::evidence::{Evidence, Situation, last_applied};
use super::subject::{Contents, Field};

/// What a sync must do with a value that the manifest lacks.
#[derive(Clone, Copy, PartialEq)]
enum Duty {
    Keep,
    Remove,
    /// The evidence is ambiguous.
    Either,
}

#[derive(Clone, Copy, Default)]
struct Origin {
    /// The owner wrote this value, or the one from which admission made it.
    is_owners: bool,
    /// permadiff knew that when it last stored a record, and the schema has not changed since.
    is_recorded: bool,
}

/// Who made a write, and which fields they meant to set.
#[derive(Clone, Copy)]
pub(super) enum Writer<'a> {
    Owner(&'a Contents),
    Other(&'a Field),
    /// A removal by another manager, or a default that the CRD gained.
    Nobody,
}

/// The write that a right sync sends, before admission.
pub(super) struct Ideal {
    pub object: Value,
    /// The fields in which it differs from live.
    pub edited: BTreeSet<Field>,
    /// The fields with a live value that a sync may keep or remove.
    pub ambiguous: BTreeSet<Field>,
}

impl Ideal {
    /// The write that sends this object as it is.
    pub fn unedited(object: &Value) -> Self {
        Self { object: object.clone(), edited: BTreeSet::new(), ambiguous: BTreeSet::new() }
    }
}

#[derive(Default)]
pub(super) struct Oracle {
    /// For each stored field and value.
    origins: BTreeMap<(Field, String), Origin>,
    /// The manifest of the stored record, and each that was synced since and may be remembered.
    synced: Vec<Contents>,
    /// Other fields that those syncs may have noted as the owner's, such as undone removals.
    undecided: BTreeSet<Field>,
    /// Whether the first record went on an object that only others seemed to have written.
    pub was_adopted: bool,
}

impl Oracle {
    /// Notes the origin of each new value after a write.
    pub fn observe(&mut self, writer: Writer<'_>, stored: &Contents) {
        let before = std::mem::take(&mut self.origins);
        for (field, values) in &stored.0 {
            let is_owners = match writer {
                Writer::Owner(manifest) => manifest.has(field),
                Writer::Other(written) if written == field => false,
                _ => before.iter().any(|((old, _), origin)| old == field && origin.is_owners),
            };
            for value in values {
                let id = (field.clone(), value.to_string());
                let new = Origin { is_owners, is_recorded: false };
                self.origins.insert(id.clone(), before.get(&id).copied().unwrap_or(new));
            }
        }
    }

    /// Notes a sync of `manifest`, after [`Self::observe`]. A new record replaces the old one.
    pub fn note_sync(&mut self, manifest: &Contents, ideal: &Ideal, stored_a_record: bool) {
        if stored_a_record {
            self.synced.clear();
            self.undecided.clear();
            for ((field, _), origin) in &mut self.origins {
                let is_known = manifest.has(field) || ideal.edited.contains(field);
                origin.is_owners &= is_known && !ideal.ambiguous.contains(field);
                origin.is_recorded = origin.is_owners;
            }
        }
        self.synced.push(manifest.clone());
        self.undecided.extend(ideal.edited.union(&ideal.ambiguous).cloned());
    }

    /// A record that was made under another schema need not delete anything.
    pub fn note_schema_change(&mut self) {
        self.origins.values_mut().for_each(|origin| origin.is_recorded = false);
    }

    pub fn ideal(&self, situation: &Situation<'_>) -> Ideal {
        let Situation { subject, live, manifest, .. } = *situation;
        let stored = subject.contents(live);
        let last_applied = last_applied(subject, live);
        let mut ideal = Ideal::unedited(live);
        for field in subject.fields() {
            let mut values = manifest.of(&field).to_vec();
            let mut extra = stored.of(&field).to_vec();
            if let Some(index) = extra.iter().position(|value| values.contains(value)) {
                extra.remove(index);
            }
            for value in extra {
                let duty =
                    self.duty(&Evidence::new(situation, last_applied.as_ref(), &field, &value));
                if !manifest.has(&field) {
                    values.extend((duty != Duty::Remove).then_some(value));
                    ideal.ambiguous.extend((duty == Duty::Either).then(|| field.clone()));
                } else if duty != Duty::Remove && (situation.is_atomic)(&field) {
                    // This may be the owner's item after an edit, or another item with that key.
                    ideal.ambiguous.insert(field.clone());
                }
            }
            if values != stored.of(&field) {
                subject.set(&mut ideal.object, &field, &values);
                ideal.edited.insert(field);
            }
        }
        ideal
    }

    fn duty(&self, evidence: &Evidence<'_>) -> Duty {
        let Evidence { situation, field, value, owner, others, .. } = *evidence;
        if situation.has_known_defaults && evidence.may_be_default() {
            return Duty::Keep;
        }
        if others.key && others.value {
            // With `--previous`, that manager may be a tool that deployed the owner's manifest.
            let is_listed = situation.previous.as_ref().is_some_and(|it| evidence.is_in(it));
            // So may the writer of an adopted object, for what the owner has sent too.
            let is_inherited = self.was_adopted && evidence.suggests_owners(&self.synced);
            let is_ambiguous = (is_listed && !owner.value) || is_inherited;
            return if is_ambiguous { Duty::Either } else { Duty::Keep };
        }
        let origin = self.origins.get(&(field.clone(), value.to_string()));
        let origin = origin.copied().unwrap_or_default();
        let is_proved = origin.is_recorded || evidence.proves_owners();
        if origin.is_owners && is_proved && !others.key && !others.value {
            Duty::Remove
        } else if origin.is_owners
            || self.undecided.contains(field)
            || evidence.suggests_owners(&self.synced)
        {
            Duty::Either
        } else {
            Duty::Keep
        }
    }
}
