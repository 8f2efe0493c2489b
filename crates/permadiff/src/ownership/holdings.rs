//! Ownership under an object's schema, as `drift` and the exports need it. This is no part of the stable API.

use serde_json::Value;

use super::{Entry, entries, step};
use crate::evidence::managers::Hold;
use crate::identity::Identity;
use crate::meaning::{Slot, fingerprint};
use crate::record::{self, Admitted, FieldSet, Record};
use crate::rules::cursor::Cursor;
use crate::schema::{Field, Shape};
use crate::trail::{Frame, Item, Step, Trail};
use crate::{Comparer, Path, Segment, json};

/// How an entry holds a place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Held {
    /// It holds only some fields further down.
    InPart,
    /// It holds the atomic list or map at this path, in which the place lies.
    Within(Path),
    /// It holds the place itself.
    Itself,
}

/// Answers who holds what in one live object.
pub struct Holdings<'a> {
    live: &'a Value,
    root: Slot<'a>,
    record: Option<(&'a str, Record)>,
}

impl<'a> Holdings<'a> {
    /// `None` if the object does not name its kind.
    pub fn new(comparer: &'a Comparer, live: &'a Value) -> Option<Self> {
        let identity = Identity::of(live, &json::NULL).ok()?;
        let root = comparer.slot(identity);
        let schema = root.in_custom_resource.then(|| comparer.schema_hash(identity).unwrap_or(0));
        let read = |entry: Entry<'a>| {
            let record = Record::parse(record::stored(live, entry.manager())?).ok()?;
            (record.schema == schema.map(Into::into)).then_some((entry.manager(), record))
        };
        Some(Self { live, root, record: entries(live).into_iter().find_map(read) })
    }

    /// How `entry` holds the place at `path`. `manifest` names the list items that live has lost.
    pub fn held(&self, entry: &Entry<'_>, path: &Path, manifest: &Value) -> Option<Held> {
        let hold = |side| entry.0.holds(self.follow(side, path).steps());
        match hold(self.live).max(hold(manifest)) {
            Hold::None => None,
            Hold::Partial => Some(Held::InPart),
            Hold::Within(steps) => Some(Held::Within(path.prefix(path.segments().len() - steps))),
            Hold::Exact => Some(Held::Itself),
        }
    }

    /// Whether the schema has no such field, so that the server drops it from every write.
    pub fn is_unknown(&self, path: &Path) -> bool {
        let trail = self.follow(self.live, path);
        (0..trail.steps().len()).any(|up| {
            matches!(trail.up(up).step, Step::Field(_))
                && trail.up(up).slot.field.is_none()
                && matches!(trail.up(up + 1).slot.shape, Shape::Object(_))
        })
    }

    /// The values above `path` that server-side apply replaces whole, outermost first. Each comes
    /// with whether it is a list.
    pub fn atomic_above(&self, path: &Path) -> Vec<(Path, bool)> {
        let trail = self.follow(self.live, path);
        let atomic = |(depth, (frame, next)): (usize, (&Frame<'_>, &Segment))| {
            let (is_list, list) = (next.is_item(), frame.slot.list());
            let is_atomic = frame.slot.field.is_some_and(Field::is_atomic)
                || (is_list && (list.keys.is_empty() || list.has_own_keys) && !list.is_shared);
            is_atomic.then(|| (path.prefix(depth + 1), is_list))
        };
        trail
            .steps()
            .iter()
            .zip(path.segments().iter().skip(1))
            .enumerate()
            .filter_map(atomic)
            .collect()
    }

    /// The live object without what `writers` hold and `others` do not.
    pub fn without(&self, writers: &[&Entry<'_>], others: &[&Entry<'_>]) -> Value {
        remainder(&mut self.start(self.live), writers, others).unwrap_or_default()
    }

    /// The field manager that keeps a usable record on the object.
    pub fn record_keeper(&self) -> Option<&'a str> {
        self.record.as_ref().map(|(manager, _)| *manager)
    }

    /// Whether the record lists this place. An item without keys counts only as live has it.
    pub fn is_recorded(&self, path: &Path) -> bool {
        let Some((_, record)) = &self.record else { return false };
        let (trail, mut node) = (self.follow(self.live, path), record.sent.get());
        for up in (0..trail.steps().len()).rev() {
            let (frame, list) = (trail.up(up), trail.up(up + 1).slot);
            let identity = || Some(fingerprint::identity(self.live, list, frame.live?));
            let next = match (node, frame.step) {
                (FieldSet::Fields(fields), Step::Field(name)) => fields.get(name),
                (FieldSet::Keyed(items), _) => identity().and_then(|id| items.get(&id.into())),
                (FieldSet::Items(_), _) => return identity().is_some_and(|id| node.has_item(id)),
                _ => None,
            };
            let Some(next) = next else { return false };
            node = next;
        }
        true
    }

    /// The recorded fields that live lacks, and the lists that lack a recorded item. `None` if
    /// there is no record, or it says that admission drops something.
    pub fn lost_since_record(&self) -> Option<Vec<Path>> {
        let (keeper, record) = self.record.as_ref()?;
        if record.admitted.iter().any(|entry| entry.became == Some(Admitted::ABSENT.into())) {
            return None;
        }
        let own: Vec<_> =
            entries(self.live).into_iter().filter(|entry| entry.manager() == *keeper).collect();
        let mut lost = Vec::new();
        self.find_lost(&mut self.start(self.live), record.sent.get(), &own, &mut lost);
        Some(lost)
    }

    fn find_lost<'t>(
        &self,
        trail: &mut Trail<'t>,
        set: &'t FieldSet,
        own: &[Entry<'_>],
        lost: &mut Vec<Path>,
    ) {
        let here = trail.here();
        let is_own =
            |trail: &Trail<'_>| own.iter().any(|it| it.0.holds(trail.steps()) > Hold::None);
        let value = here.live.unwrap_or(&json::NULL);
        let identities = || {
            json::items(value).iter().map(|item| fingerprint::identity(self.live, here.slot, item))
        };
        match set {
            FieldSet::Unknown => {}
            FieldSet::Fields(fields) => {
                for (key, below) in fields {
                    let Some((name, slot)) = here.slot.entry(value, key) else { continue };
                    trail.enter_field(name, slot, None, value.get(key));
                    self.find_lost(trail, below, own, lost);
                    trail.leave();
                }
            }
            FieldSet::Keyed(items) => {
                let mut found = std::collections::BTreeSet::new();
                for (index, (item, id)) in json::items(value).iter().zip(identities()).enumerate() {
                    let Some(below) = items.get(&id.into()) else { continue };
                    found.insert(id);
                    let step = Item { index, has_unique_keys: true, ..Item::default() };
                    trail.enter_item(step, None, Some(item));
                    self.find_lost(trail, below, own, lost);
                    trail.leave();
                }
                lost.extend((found.len() < items.len()).then(|| trail.path()));
            }
            // While the owner holds an atomic list, only admission can have altered its items.
            FieldSet::Items(items) => {
                let found = identities().filter(|id| set.has_item(*id)).count();
                lost.extend((found < items.len() && !is_own(trail)).then(|| trail.path()));
            }
            FieldSet::Leaf | FieldSet::Scalar(_) => {
                // A record writes an empty object as a leaf, and the server may store that as absent.
                let may_be_empty = matches!(here.slot.shape, Shape::Object(_) | Shape::Map(_));
                lost.extend((here.live.is_none() && !may_be_empty).then(|| trail.path()));
            }
        }
    }

    fn start<'t>(&'t self, side: &'t Value) -> Trail<'t> {
        Trail::new(self.root, &json::NULL, side, Cursor::default())
    }

    /// Goes the whole path, also through what `side` lacks.
    fn follow<'t>(&'t self, side: &'t Value, path: &'t Path) -> Trail<'t> {
        let mut trail = self.start(side);
        for segment in path.segments() {
            if step(&mut trail, segment).is_none() {
                trail.enter_item(Item::default(), None, None);
            }
        }
        trail
    }
}

fn remainder(
    trail: &mut Trail<'_>,
    writers: &[&Entry<'_>],
    others: &[&Entry<'_>],
) -> Option<Value> {
    let here = trail.here();
    let value = here.live?;
    let hold = |entries: &[&Entry<'_>]| {
        entries.iter().map(|entry| entry.0.holds(trail.steps())).max().unwrap_or(Hold::None)
    };
    // To change one field of a list item is not to have added the item.
    let least_claim = if matches!(here.step, Step::Item(_)) { Hold::Partial } else { Hold::None };
    match (hold(writers), value) {
        (Hold::None, _) => Some(value.clone()),
        (Hold::Exact | Hold::Within(_), _)
            if hold(others) <= least_claim && !matches!(here.step, Step::Root) =>
        {
            None
        }
        (_, Value::Object(fields)) => {
            let rest = fields.iter().filter_map(|(key, child)| {
                let Some((name, slot)) = here.slot.entry(value, key) else {
                    // An alias would stand in for its field once that is gone.
                    let is_alias = |shape: &Shape| {
                        matches!(shape, Shape::Object(known) if known.get().fields().any(|it| it.alias() == Some(key)))
                    };
                    return (!is_alias(here.slot.shape)).then(|| (key.clone(), child.clone()));
                };
                trail.enter_field(name, slot, None, Some(child));
                let part = remainder(trail, writers, others);
                trail.leave();
                Some((key.clone(), part?))
            });
            Some(rest.collect())
        }
        (_, Value::Array(items)) => {
            let rest = items.iter().filter_map(|item| {
                trail.enter_item(Item::default(), None, Some(item));
                let part = remainder(trail, writers, others);
                trail.leave();
                part
            });
            Some(rest.collect())
        }
        _ => Some(value.clone()),
    }
}
