//! Reads the set of fields that a manifest sends, and looks places up in such a set.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::meaning::{Slot, fingerprint};
use crate::record::{Copies, FieldSet, Hash};
use crate::rules::cursor::Cursor;
use crate::trail::{Item, Step, Trail};
use crate::{json, secret};

/// What a field set says about one place.
#[derive(Clone, Copy)]
pub(crate) enum Lookup<'s> {
    Sent(&'s FieldSet),
    NotSent,
    /// The place lies in a list item without keys, which is the owner's or not as a whole.
    InItem(bool),
    Unknown,
}

impl Lookup<'_> {
    pub fn is_sent(self) -> bool {
        matches!(self, Self::Sent(_) | Self::InItem(true))
    }
}

/// Follows live's side of the trail. For an item without keys, the list's matching has the answer.
pub(super) fn look_up<'s>(set: &'s FieldSet, trail: &Trail<'_>) -> Lookup<'s> {
    follow(set, trail, |_, item| item.from_owner)
}

/// Like `look_up`, but an item without keys counts only if the set has it just as live does.
pub(super) fn look_up_exactly<'s>(set: &'s FieldSet, trail: &Trail<'_>) -> Lookup<'s> {
    follow(set, trail, |list, item| Some(list.has_item(item.live_identity?)))
}

/// Whether the trail ends at an item without keys that holds all of an item in a manifest's set,
/// as one does to which the server or a webhook has added fields.
pub(super) fn extends_an_item(set: &FieldSet, trail: &Trail<'_>) -> bool {
    /// Keeps the work linear in the length of the list.
    const MOST_ITEMS_TRIED: usize = 64;
    let here = trail.here();
    let (Step::Item(_), Some(live)) = (here.step, here.live) else { return false };
    let is_extended = |list: &FieldSet, item: Item| {
        let FieldSet::Items(items) = list else { return None };
        let samples = items.values().take(MOST_ITEMS_TRIED).filter_map(|sent| sent.sample.as_ref());
        let is_last_step =
            matches!(here.step, Step::Item(last) if last.live_identity == item.live_identity);
        Some(
            is_last_step
                && samples
                    .filter(|sent| !json::is_zero(sent))
                    .any(|sent| json::contains(live, sent)),
        )
    };
    matches!(follow(set, trail, is_extended), Lookup::InItem(true))
}

fn follow<'s>(
    mut node: &'s FieldSet,
    trail: &Trail<'_>,
    is_sent: impl Fn(&FieldSet, Item) -> Option<bool>,
) -> Lookup<'s> {
    for frame in trail.steps() {
        let next = match (node, frame.step) {
            (FieldSet::Unknown, _) => return Lookup::Unknown,
            (FieldSet::Fields(fields), Step::Field(name)) => fields.get(name),
            (FieldSet::Items(_), Step::Item(item)) => {
                return is_sent(node, item).map_or(Lookup::Unknown, Lookup::InItem);
            }
            // Written with a schema that gave the list keys, and read without it.
            (FieldSet::Keyed(_), Step::Item(item)) if !item.is_keyed => return Lookup::Unknown,
            (FieldSet::Keyed(items), Step::Item(item)) => {
                item.live_identity.and_then(|identity| items.get(&identity.into()))
            }
            _ => None,
        };
        let Some(next) = next else { return Lookup::NotSent };
        node = next;
    }
    if *node == FieldSet::Unknown { Lookup::Unknown } else { Lookup::Sent(node) }
}

/// Turns manifests into field sets under the schema and rules of one comparison.
pub(crate) struct ManifestReader<'a> {
    pub slot: Slot<'a>,
    pub rules: Cursor<'a>,
    pub is_secret: bool,
}

impl ManifestReader<'_> {
    /// All that a manifest sets.
    pub fn field_set(&self, manifest: &Value) -> FieldSet {
        self.field_set_of_edit(manifest, &json::NULL, &|_| true)
    }

    /// What an edited copy of `live` sets. A value that the edit left as it was counts only if
    /// `is_owners` says so: the rest is other people's, and merely came along.
    pub fn field_set_of_edit(
        &self,
        edited: &Value,
        live: &Value,
        is_owners: &dyn Fn(&Trail<'_>) -> bool,
    ) -> FieldSet {
        let folded = self.is_secret.then(|| secret::fold(edited));
        let manifest = folded.as_deref().unwrap_or(edited);
        let trail = Trail::new(self.slot, manifest, live, self.rules.clone());
        Collector { trail, manifest, live, is_owners }.collect().unwrap_or_default()
    }
}

struct Collector<'a> {
    trail: Trail<'a>,
    manifest: &'a Value,
    live: &'a Value,
    is_owners: &'a dyn Fn(&Trail<'_>) -> bool,
}

impl<'a> Collector<'a> {
    /// What is set at and below the trail's end, if anything.
    fn collect(&mut self) -> Option<FieldSet> {
        let here = self.trail.here();
        let value = here.desired?;
        let (set, is_edited) = match value {
            Value::Object(_) => {
                let fields = self.fields(value);
                let is_edited = !fields.is_empty() || matches!(here.step, Step::Root);
                (FieldSet::Fields(fields), is_edited)
            }
            Value::Array(items) => self.items(items),
            _ => {
                let is_edited = here.live.is_some_and(|live| !here.slot.same_scalar(value, live));
                (FieldSet::Scalar(fingerprint::of(self.manifest, here.slot, value)), is_edited)
            }
        };
        (is_edited || self.is_new_or_owners()).then_some(set)
    }

    fn is_new_or_owners(&self) -> bool {
        self.trail.here().live.is_none() || (self.is_owners)(&self.trail)
    }

    fn fields(&mut self, object: &'a Value) -> BTreeMap<String, FieldSet> {
        let here = self.trail.here();
        let mut fields = BTreeMap::new();
        for (key, value) in object.as_object().into_iter().flatten() {
            if let Some((name, inner)) = here.slot.entry(object, key)
                && inner.significant(Some(value)).is_some()
            {
                self.trail.enter_field(
                    name,
                    inner,
                    Some(value),
                    here.live.and_then(|l| l.get(key)),
                );
                fields.extend(self.collect().map(|below| (name.to_owned(), below)));
                self.trail.leave();
            }
        }
        fields
    }

    /// The set of a list, and whether any item is in it.
    fn items(&mut self, items: &'a [Value]) -> (FieldSet, bool) {
        let here = self.trail.here();
        let keys = &here.slot.list().keys;
        let live_items: HashMap<u64, &Value> = (here.live.into_iter().flat_map(json::items))
            .map(|item| (fingerprint::identity(self.live, here.slot, item), item))
            .collect();
        let mut keyed = BTreeMap::<Hash, FieldSet>::new();
        let mut unkeyed = BTreeMap::<Hash, Copies>::new();
        for (index, item) in items.iter().enumerate() {
            let identity = fingerprint::identity(self.manifest, here.slot, item);
            let (is_keyed, live_identity) = (!keys.is_empty(), Some(identity));
            let step = Item { index, is_keyed, live_identity, ..Item::default() };
            self.trail.enter_item(step, Some(item), live_items.get(&identity).copied());
            if !is_keyed && self.is_new_or_owners() {
                let copies = unkeyed.entry(identity.into()).or_default();
                *copies = Copies { count: copies.count + 1, sample: Some(item.clone()) };
            } else if is_keyed && let Some(mut below) = self.collect() {
                if let FieldSet::Fields(fields) = &mut below {
                    // The hash stands for the keys already.
                    fields.retain(|name, _| !keys.contains(name));
                }
                keyed.entry(identity.into()).or_default().union(below);
            }
            self.trail.leave();
        }
        let has_items = !keyed.is_empty() || !unkeyed.is_empty();
        (if keys.is_empty() { FieldSet::Items(unkeyed) } else { FieldSet::Keyed(keyed) }, has_items)
    }
}
