//! Who wrote what, as an object's `metadata.managedFields` tell it.
//!
//! ```
//! use serde_json::json;
//!
//! let live = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"mode": "fast", "ca": "..."},
//!     "metadata": {"managedFields": [{"manager": "helm", "fieldsV1": {"f:data": {"f:mode": {}}}}]}});
//! let entries = permadiff::ownership::entries(&live);
//! assert_eq!(entries[0].manager(), "helm");
//! assert!(entries[0].holds(&live, &"data.mode".parse()?));
//! assert!(!entries[0].holds(&live, &"data.ca".parse()?));
//! # Ok::<(), permadiff::Error>(())
//! ```

mod holdings;

use std::fmt;

use serde_json::Value;

#[doc(hidden)]
pub use self::holdings::{Held, Holdings};
use crate::evidence::autopilot;
use crate::evidence::managers::{self, Hold, Manager};
#[doc(hidden)]
pub use crate::evidence::managers::{is_interactive, is_one_of};
use crate::meaning::Slot;
use crate::rules::cursor::Cursor;
use crate::trail::{Item, Step, Trail};
use crate::{Path, Segment, json, schema};

/// One entry of managedFields.
pub struct Entry<'a>(Manager<'a>);

/// An object's entries, without those for its status.
pub fn entries(object: &Value) -> Vec<Entry<'_>> {
    managers::of(object).into_iter().filter(|entry| !entry.is_for_status()).map(Entry).collect()
}

impl<'a> Entry<'a> {
    /// The field manager's name.
    pub fn manager(&self) -> &'a str {
        self.0.name
    }

    /// When it last changed a value, in RFC 3339 and UTC. Empty if the entry does not say.
    pub fn time(&self) -> &str {
        self.0.time()
    }

    /// Whether it comes from server-side apply.
    pub fn is_apply(&self) -> bool {
        self.0.is_apply()
    }

    /// Whether it comes from a write to a subresource, such as `scale`.
    pub fn is_through_subresource(&self) -> bool {
        self.0.through_subresource
    }

    /// Whether it holds this annotation of the object.
    pub fn holds_annotation(&self, key: &str) -> bool {
        self.0.wrote_annotation(key)
    }

    /// How many fields and list items it holds.
    pub fn field_count(&self) -> usize {
        self.0.field_count()
    }

    /// Whether it holds the value at `path` in `object`, or a part of it.
    pub fn holds(&self, object: &Value, path: &Path) -> bool {
        follow(object, path).is_some_and(|trail| self.0.holds(trail.steps()) > Hold::None)
    }

    /// Whether it holds that value as one piece: a scalar, or an atomic list or map. Whoever
    /// changes such a value takes it.
    pub fn holds_whole(&self, object: &Value, path: &Path) -> bool {
        follow(object, path).is_some_and(|mut trail| {
            let here = trail.here();
            if here.live.is_some_and(|v| (v.is_object() || v.is_array()) && !json::is_zero(v)) {
                // An atomic value is held with whatever lies in it.
                trail.enter_field("", here.slot, None, None);
            }
            self.0.holds(trail.steps()) > Hold::Partial
        })
    }
}

impl fmt::Debug for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry").field("manager", &self.0.name).finish_non_exhaustive()
    }
}

/// The object as its writers sent it, as far as it shows that itself. What admission added belongs
/// to no entry, and is left out; resources that GKE Autopilot adjusted are as it received them.
pub fn as_sent(object: &Value, entries: &[Entry<'_>]) -> Value {
    let mut sent = held_part(&mut start(object), entries).unwrap_or_default();
    autopilot::restore_input(&mut sent, object);
    sent
}

fn held_part(trail: &mut Trail<'_>, entries: &[Entry<'_>]) -> Option<Value> {
    let here = trail.here();
    let value = here.live?;
    let hold = entries.iter().map(|entry| entry.0.holds(trail.steps())).max()?;
    match (hold, value) {
        (Hold::None, _) if !matches!(here.step, Step::Field("metadata")) => None,
        (Hold::Within(_), _) => Some(value.clone()),
        (_, Value::Object(fields)) => {
            let held = fields.iter().filter_map(|(key, child)| {
                // No entry lists what is never compared, such as the object's name.
                let Some((name, slot)) = here.slot.entry(value, key) else {
                    return Some((key.clone(), child.clone()));
                };
                trail.enter_field(name, slot, None, Some(child));
                let part = held_part(trail, entries);
                trail.leave();
                Some((key.clone(), part?))
            });
            Some(held.collect())
        }
        (_, Value::Array(items)) => {
            let held = items.iter().filter_map(|item| {
                trail.enter_item(Item::default(), None, Some(item));
                let part = held_part(trail, entries);
                trail.leave();
                part
            });
            Some(held.collect())
        }
        _ => Some(value.clone()),
    }
}

fn start(object: &Value) -> Trail<'_> {
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or(""));
    let slot = match schema::builtin(api_version, kind) {
        Some(shape) => Slot::root(shape, false),
        None => Slot::root(schema::unknown_kind(), true),
    };
    Trail::new(slot, &json::NULL, object, Cursor::default())
}

/// `None` if the path leads through a list item that the object lacks.
fn follow<'a>(object: &'a Value, path: &'a Path) -> Option<Trail<'a>> {
    let mut trail = start(object);
    path.segments().iter().try_for_each(|segment| step(&mut trail, segment))?;
    Some(trail)
}

fn step<'a>(trail: &mut Trail<'a>, segment: &'a Segment) -> Option<()> {
    let here = trail.here();
    let value = here.live.unwrap_or(&json::NULL);
    if let Segment::Field(key) = segment {
        let (name, slot) = here.slot.entry(value, key)?;
        trail.enter_field(name, slot, None, value.get(&**key));
    } else {
        let is_meant = |(index, item): &(usize, &'a Value)| {
            segment.matches_item(Some(*index), |key| here.slot.item().key_text(item, key))
        };
        let (index, item) = json::items(value).iter().enumerate().find(is_meant)?;
        trail.enter_item(Item { index, ..Item::default() }, None, Some(item));
    }
    Some(())
}
