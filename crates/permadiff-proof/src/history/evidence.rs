//! The oracle's own reading of managedFields and last-applied, which says what permadiff can know.

use serde_json::Value;

use super::subject::{Collection, Contents, Field, Ownership, Subject};
use crate::json::{items, text};
use crate::server::OWNER;

pub(super) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The manager to which a first apply credits all fields of an object without managedFields.
const UNTRACKED: &str = "before-first-apply";
const RECORD: &str = "permadiff/record.owner";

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
    /// The object as the sync that stored the record found it.
    pub before_record: &'a Value,
}

/// What the object shows about one value that the manifest lacks.
pub(super) struct Evidence<'a> {
    pub situation: &'a Situation<'a>,
    pub field: &'a Field,
    pub value: &'a Value,
    pub owner: Ownership,
    pub others: Ownership,
    /// What the owner holds by server-side apply.
    applied: Ownership,
    last_applied: Option<&'a Contents>,
    collection: &'a Collection,
}

impl<'a> Evidence<'a> {
    pub fn new(
        situation: &'a Situation<'a>,
        last_applied: Option<&'a Contents>,
        field: &'a Field,
        value: &'a Value,
    ) -> Self {
        let collection = situation.subject.collection(field);
        let [mut owner, mut applied, mut others] = [Ownership::default(); 3];
        for entry in items(&situation.live["metadata"]["managedFields"]) {
            let held = collection.ownership(&entry["fieldsV1"], &field.1);
            match (text(&entry["manager"]), text(&entry["operation"])) {
                (OWNER, "Apply") => [owner, applied] = [owner.or(held), applied.or(held)],
                (OWNER, _) => owner = owner.or(held),
                (UNTRACKED, _) => {}
                _ => others = others.or(held),
            }
        }
        Self { situation, field, value, owner, others, applied, last_applied, collection }
    }

    pub fn may_be_default(&self) -> bool {
        !self.value.is_null() && self.collection.defaults[&self.field.1] == *self.value
    }

    /// The record notes such a default as someone else's value, by its place alone.
    fn replaces_an_unknown_default(&self) -> bool {
        !self.situation.has_known_defaults && !self.collection.defaults[&self.field.1].is_null()
    }

    pub fn is_in(&self, manifest: &Contents) -> bool {
        manifest.of(self.field).contains(self.value)
    }

    /// Whether the evidence other than the record shows beyond doubt that the owner set the value.
    pub fn proves_owners(&self) -> bool {
        if let Some(previous) = &self.situation.previous {
            return self.is_in(previous);
        }
        let owns_field = self.owner.key
            && self.owner.value
            && !self.may_be_default()
            && !(self.has_record() && self.replaces_an_unknown_default())
            && !(self.has_record() && self.collection.is_shared);
        // Without a record, last-applied decides about items, since an apply also holds injected ones.
        let owns_collection = self.owner_holds_collection()
            && (self.has_record() || self.last_applied.is_none())
            && (self.situation.is_atomic)(self.field)
            && !self.others.collection;
        self.last_applied_proves_owners() || owns_field || owns_collection
    }

    /// Beside a record, it must be the owner's annotation. One that is older than the record may
    /// list what the owner has since removed, and the holder of the collection has put back.
    fn last_applied_proves_owners(&self) -> bool {
        let Situation { live, before_record, .. } = self.situation;
        let [now, then] =
            [live, before_record].map(|o| &o["metadata"]["annotations"][LAST_APPLIED]);
        let key = format!("f:{LAST_APPLIED}");
        let is_owners = entries_of_owner(live)
            .any(|entry| entry["fieldsV1"]["f:metadata"]["f:annotations"].get(&key).is_some());
        self.last_applied.is_some_and(|manifest| self.is_in(manifest))
            && (!self.has_record() || (is_owners && (now != then || !self.others.collection)))
    }

    /// Whether a careful reader could take the value for the owner's. The record may list `synced`.
    pub fn suggests_owners(&self, synced: &[Contents]) -> bool {
        let Situation { subject, live, manifest, .. } = self.situation;
        let is_sibling = |field: &Field| field.0 == self.field.0;
        let sent = || synced.iter().chain(self.manifests()).flat_map(|manifest| &manifest.0);
        let is_untracked = (self.situation.is_atomic)(self.field) && !self.owner.collection;
        let was_overwritten = (self.others.collection || is_untracked)
            && !self.knows_items()
            && manifest.0.keys().any(is_sibling);
        // Where an item of the owner's is gone, one without a name may be its edited form.
        let may_replace_an_item = self.collection.lacks_names() && !self.collection.is_shared && {
            let stored = subject.contents(live);
            let wanted = manifest.0.iter().filter(|_| self.collection.is_list_of_words());
            (sent().chain(wanted))
                .any(|(own, values)| is_sibling(own) && !stored.of(own).contains(&values[0]))
        };
        sent().any(|(own, _)| own == self.field)
            || self.owner.key
            || self.owner.value
            || self.owner_holds_collection()
            || was_overwritten
            || may_replace_an_item
    }

    fn manifests(&self) -> impl Iterator<Item = &Contents> {
        self.situation.previous.iter().chain(self.last_applied)
    }

    fn has_record(&self) -> bool {
        has_record(self.situation.live)
    }

    /// managedFields alone cannot tell the parts of an atomic value apart.
    fn knows_items(&self) -> bool {
        self.has_record() || self.manifests().next().is_some()
    }

    /// Whether the owner holds the collection as a whole, and nothing newer tells its parts apart.
    fn owner_holds_collection(&self) -> bool {
        self.applied.collection || (self.owner.collection && !self.knows_items())
    }
}

/// Whether nothing shows that the owner has ever written the object.
pub(super) fn is_adoptable(live: &Value) -> bool {
    !live.is_null() && !has_record(live) && entries_of_owner(live).next().is_none()
}

fn has_record(live: &Value) -> bool {
    live["metadata"]["annotations"][RECORD].is_string()
}

fn entries_of_owner(live: &Value) -> impl Iterator<Item = &Value> {
    items(&live["metadata"]["managedFields"]).iter().filter(|entry| entry["manager"] == OWNER)
}

pub(super) fn last_applied(subject: &Subject, live: &Value) -> Option<Contents> {
    let manifest = serde_json::from_str(text(&live["metadata"]["annotations"][LAST_APPLIED]));
    Some(subject.contents(&manifest.ok()?))
}
