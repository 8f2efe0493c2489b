//! Compares the fields of an object or the keys of a map.

use serde_json::{Map, Value};

use super::Walker;
use super::findings::Mark;
use crate::json;
use crate::patch::{self, StaleField};
use crate::schema::Shape;

impl<'a> Walker<'a> {
    pub(super) fn fields(
        &mut self,
        desired: Option<&'a Value>,
        live: Option<&'a Value>,
        implied: Option<&Value>,
    ) {
        let slot = self.trail.here().slot;
        let start = self.found.mark();
        let entries = |side: Option<&'a Value>| {
            side.into_iter().flat_map(|object| {
                object.as_object().into_iter().flatten().map(move |(k, v)| (object, k, v))
            })
        };
        // Live's values whose key desired has too, noted by address because that is quicker to look up.
        let mut shared = Vec::with_capacity(desired.and_then(Value::as_object).map_or(0, Map::len));
        for (object, key, value) in entries(desired) {
            let live_value = live.and_then(|live| live.get(key));
            shared.extend(live_value.map(std::ptr::from_ref));
            if live_value == Some(value) {
                continue;
            }
            if let Some((name, inner)) = slot.entry(object, key) {
                let live_value = if name == key {
                    live_value
                } else {
                    live.and_then(|l| l.get(name)).or(live_value)
                };
                if name != key && live_value == Some(value) {
                    continue;
                }
                self.trail.enter_field(name, inner, Some(value), live_value);
                self.visit(implied.and_then(|implied| implied.get(name)));
                self.trail.leave();
            }
        }
        let has_more =
            live.and_then(Value::as_object).is_some_and(|live| live.len() > shared.len());
        shared.sort_unstable();
        let is_shared = |value| shared.binary_search(&std::ptr::from_ref(value)).is_ok();
        let in_desired = |key: &str| desired.is_some_and(|desired| desired.get(key).is_some());
        for (object, key, value) in
            entries(live.filter(|_| has_more)).filter(|(_, _, value)| !is_shared(*value))
        {
            let Some((name, inner)) = slot.entry(object, key) else {
                if !matches!(slot.shape, Shape::Object(_)) {
                    self.found.note_bookkeeping();
                }
                continue;
            };
            let alias =
                inner.field.and_then(|field| field.alias()).filter(|_| !slot.in_custom_resource);
            let set_by_alias =
                alias.zip(desired).is_some_and(|(alias, d)| !json::is_zero(&d[alias]));
            if !set_by_alias && (name == key || !in_desired(name)) {
                self.trail.enter_field(name, inner, None, Some(value));
                self.visit(implied.and_then(|implied| implied.get(name)));
                self.trail.leave();
            }
        }
        if self.found.is_drafting() && self.found.since(start).changes > 0 {
            self.note_stale_fields(desired, live);
        }
    }

    /// Lists live's fields that the changes beside them may leave stale or invalid.
    fn note_stale_fields(&mut self, desired: Option<&'a Value>, live: Option<&'a Value>) {
        let slot = self.trail.here().slot;
        let (Shape::Object(known), Some(fields)) = (slot.shape, live.and_then(Value::as_object))
        else {
            return;
        };
        let object = known.get();
        for (field, value) in
            fields.iter().filter_map(|(name, value)| Some((object.field(name)?, value)))
        {
            let is_set = desired.is_some_and(|desired| !json::is_zero(&desired[field.name()]));
            let mut candidates = Vec::new();
            if let Some(alias) = field.alias().filter(|_| !slot.in_custom_resource) {
                candidates.push(StaleField::Alias { alias, of: field.name() });
            }
            if !is_set && field.one_of().is_some() {
                candidates.push(StaleField::OneOf { object, field });
            }
            if !is_set && field.is_conditional() {
                candidates.push(StaleField::Forbidden(field));
            }
            if field.default_is_derived() && !slot.in_custom_resource {
                self.trail.enter_field(field.name(), slot, None, Some(value));
                if self.other_holders().is_empty() && self.trail.in_force().ignore.is_none() {
                    candidates.extend((!is_set).then_some(StaleField::Derived(field)));
                    let entries = value.as_object().filter(|_| field.default_merges());
                    let keys = entries.into_iter().flat_map(|entries| entries.keys());
                    let is_unset =
                        |key: &&String| desired.is_none_or(|d| d[field.name()][key].is_null());
                    candidates.extend(
                        keys.filter(is_unset).map(|key| StaleField::DerivedKey(field, key)),
                    );
                }
                self.trail.leave();
            }
            let location = |stale| (patch::location(&self.trail), stale);
            self.found.stale_fields.extend(candidates.into_iter().map(location));
        }
    }

    /// Whether a field was removed without which the object here is invalid, as a probe's handler.
    pub(super) fn removed_essential_field(&self, start: Mark) -> bool {
        let Shape::Object(known) = self.trail.here().slot.shape else { return false };
        self.found
            .fields_removed_since(start, self.trail.steps().len())
            .filter_map(|name| known.get().field(name))
            .any(|field| field.is_required() || field.one_of().is_some())
    }
}
