//! Says what a right sync does, from the true origin of each stored value.
//!
//! The oracle knows who wrote what, because it saw every step. permadiff knows only the evidence
//! on the object. So a removal is demanded only where that evidence proves it, and where the
//! evidence is ambiguous either answer passes. `docs/proof.md` lists these cases.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::subject::{Contents, Field, Ownership, Subject};
use crate::json::{items, text};
use crate::server::OWNER;

pub(super) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The manager to which a first apply credits all fields of an object without managedFields.
const UNTRACKED: &str = "before-first-apply";
const RECORD: &str = "permadiff/record.owner";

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

/// What the oracle is asked about.
pub(super) struct Situation<'a> {
    pub subject: &'a Subject,
    pub live: &'a Value,
    pub manifest: &'a Contents,
    /// The manifest that permadiff is given as `--previous`.
    pub previous: Option<Contents>,
    /// Whether the server fills in the subject's defaults, and permadiff can know that.
    pub has_known_defaults: bool,
    pub is_atomic: &'a dyn Fn(&Field) -> bool,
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
                let duty = self.duty(situation, last_applied.as_ref(), &field, &value);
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

    fn duty(
        &self,
        situation: &Situation<'_>,
        last_applied: Option<&Contents>,
        field: &Field,
        value: &Value,
    ) -> Duty {
        let Situation { subject, live, manifest, previous, has_known_defaults, is_atomic } =
            situation;
        let collection = subject.collection(field);
        let may_be_default = collection.defaults[&field.1] == *value;
        if *has_known_defaults && may_be_default {
            return Duty::Keep;
        }
        let origin = self.origins.get(&(field.clone(), value.to_string()));
        let origin = origin.copied().unwrap_or_default();
        let owned_by = |is_wanted: &dyn Fn(&Value) -> bool| {
            let entries = items(&live["metadata"]["managedFields"]).iter().filter(|e| is_wanted(e));
            entries.map(|entry| collection.ownership(&entry["fieldsV1"], &field.1)).fold(
                Ownership::default(),
                |all, one| Ownership {
                    collection: all.collection || one.collection,
                    key: all.key || one.key,
                    value: all.value || one.value,
                },
            )
        };
        let owner = owned_by(&|entry| entry["manager"] == OWNER);
        let applied = owned_by(&|entry| entry["manager"] == OWNER && entry["operation"] == "Apply");
        let others = owned_by(&|entry| entry["manager"] != OWNER && entry["manager"] != UNTRACKED);
        let lists_it = |manifest: &Contents| manifest.of(field).contains(value);
        if others.key && others.value {
            // With `--previous`, that manager may be a tool that deployed the owner's manifest.
            let may_be_deployed = previous.as_ref().is_some_and(lists_it) && !owner.value;
            return if may_be_deployed { Duty::Either } else { Duty::Keep };
        }

        // Without a manifest or a record, managedFields cannot tell an atomic value's parts apart.
        let manifests = || [previous.as_ref(), last_applied].into_iter().flatten();
        let has_record = live["metadata"]["annotations"][RECORD].is_string();
        let knows_items = has_record || manifests().next().is_some();
        let owns_all = applied.collection || (owner.collection && !knows_items);
        let was_overwritten =
            others.collection && !knows_items && manifest.0.keys().any(|set| set.0 == field.0);
        let sent = || self.synced.iter().chain(manifests()).flat_map(|manifest| &manifest.0);
        // Where an item of the owner's is gone, one without a name may be its edited form.
        let replaces_an_item = collection.lacks_names() && !collection.is_shared && {
            let stored = subject.contents(live);
            let wanted = manifest.0.iter().filter(|_| collection.is_list_of_words());
            sent()
                .chain(wanted)
                .any(|(own, values)| own.0 == field.0 && !stored.of(own).contains(&values[0]))
        };
        let looks_like_owners = origin.is_owners
            || replaces_an_item
            || self.undecided.contains(field)
            || sent().any(|(own, _)| own == field)
            || (owner.key || owner.value || owns_all || was_overwritten);
        if !looks_like_owners {
            return Duty::Keep;
        }

        // Without a record, last-applied decides about items, since an apply also holds injected ones.
        let items_decide = !has_record && last_applied.is_some();
        let is_proved = origin.is_recorded
            || match previous {
                Some(previous) => lists_it(previous),
                None => {
                    last_applied.is_some_and(lists_it)
                        || (owner.key
                            && owner.value
                            && !may_be_default
                            && !(has_record && collection.is_shared))
                        || (owns_all && !items_decide && is_atomic(field) && !others.collection)
                }
            };
        let is_shared = others.key || others.value;
        if origin.is_owners && is_proved && !is_shared { Duty::Remove } else { Duty::Either }
    }
}

pub(super) fn last_applied(subject: &Subject, live: &Value) -> Option<Contents> {
    let manifest = serde_json::from_str(text(&live["metadata"]["annotations"][LAST_APPLIED]));
    Some(subject.contents(&manifest.ok()?))
}
