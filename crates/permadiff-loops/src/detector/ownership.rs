//! Tells from an object's managedFields who made a write.

use permadiff::Path;
use permadiff::ownership::{self, Entry};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use crate::differ::{Delta, DeltaKind};

/// The managedFields of one version, kept apart from the stripped object.
#[derive(Default)]
pub(super) struct Ownership(Value);

impl Ownership {
    pub(super) fn take_from(object: &mut Value) -> Self {
        let mut holder = json!({"metadata": {}});
        if let Some(entries) = object.pointer_mut("/metadata/managedFields") {
            holder["metadata"]["managedFields"] = entries.take();
        }
        Self(holder)
    }

    fn entries(&self) -> Vec<Entry<'_>> {
        ownership::entries(&self.0)
    }

    /// What to keep of this version in order to tell who wrote the next one.
    pub(super) fn stamps(&self) -> Box<[u64]> {
        self.entries().iter().map(stamp).collect()
    }

    /// The one manager whose entry is new, or has a new time, since `earlier`.
    pub(super) fn writer_since(&self, earlier: &[u64]) -> Option<&str> {
        self.only_manager(|entry| !earlier.contains(&stamp(entry)))
    }

    pub(super) fn creator(&self) -> Option<&str> {
        let entries = self.entries();
        let first = entries.iter().map(Entry::time).min()?;
        self.only_manager(|entry| entry.time() == first)
    }

    /// The manager that owns most of the object.
    pub(super) fn principal(&self) -> Option<&str> {
        self.entries().iter().max_by_key(|entry| entry.field_count()).map(Entry::manager)
    }

    /// Whoever changes a value takes its field. Removing one, or moving the items of a keyed
    /// list, leaves no such trace.
    pub(super) fn writer_of(&self, delta: &Delta, object: &Value) -> Option<&str> {
        delta.new.as_ref()?;
        let is_added = delta.old.is_none() && delta.kind == DeltaKind::Changed;
        let holds = if is_added { Entry::holds } else { Entry::holds_whole };
        self.only_manager(|entry| holds(entry, object, &delta.path))
    }

    /// The manager that owns most of the object, among those that hold a part of this list.
    pub(super) fn owner_of_list(&self, path: &Path, object: &Value) -> Option<&str> {
        let holders = self.entries().into_iter().filter(|entry| entry.holds(object, path));
        holders.max_by_key(Entry::field_count).map(|entry| entry.manager())
    }

    /// Whether a manager holds the replica count by a write to `/scale`.
    pub(super) fn has_scaler(&self) -> bool {
        let mut entries = self.0["metadata"]["managedFields"].as_array().into_iter().flatten();
        entries.any(|entry| entry["subresource"] == "scale")
    }

    /// What admission adds belongs to nobody.
    pub(super) fn is_unowned(&self, path: &Path, object: &Value) -> bool {
        let entries = self.entries();
        !entries.is_empty() && !entries.iter().any(|entry| entry.holds(object, path))
    }

    /// What the managers of `object` sent, if managedFields are there to tell.
    pub(super) fn as_sent(&self, object: &Value) -> Option<Value> {
        let entries = self.entries();
        (!entries.is_empty()).then(|| ownership::as_sent(object, &entries))
    }

    fn only_manager<'a>(&'a self, is_meant: impl Fn(&Entry<'a>) -> bool) -> Option<&'a str> {
        let mut managers = self.entries().into_iter().filter(is_meant).map(|entry| entry.manager());
        let first = managers.next()?;
        managers.all(|manager| manager == first).then_some(first)
    }
}

fn stamp(entry: &Entry<'_>) -> u64 {
    xxh3_64(format!("{} {}", entry.manager(), entry.time()).as_bytes())
}
