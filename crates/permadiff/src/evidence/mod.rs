//! Who set what: the evidence that tells the owner's removal from someone else's addition.

pub(crate) mod autopilot;
mod autopilot_tolerations;
pub(crate) mod managers;
mod owner;
mod sent;
mod since_record;
mod stamps;

use std::cell::OnceCell;

use serde_json::Value;

use crate::annotations::LAST_APPLIED;
use crate::json;
use crate::meaning::fingerprint;
use crate::record::{FieldSet, Record};
use crate::schema::Order;
use crate::trail::{Step, Trail};
use managers::{Hold, Manager};
pub(crate) use owner::{DEFAULT_MANAGER, Owner};
pub(crate) use sent::{Lookup, ManifestReader};

/// Whose is a value that only live has?
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ownership {
    /// The owner's, or in doubt.
    Owned,
    /// Another manager holds this very place, and not just a value around it.
    Taken,
    Foreign,
    /// Nothing shows whose it is.
    Unchecked,
}

/// The evidence beyond managedFields.
#[derive(Clone, Copy)]
pub(crate) struct Sources<'a> {
    pub record: Option<&'a Record>,
    /// Whether the record's hashes were made under another schema than this comparison's.
    pub schema_changed: bool,
    /// Whether live is the server's answer to a write, so that `record` lists all that the owner set.
    pub is_answer: bool,
    pub previous: Option<&'a Value>,
}

pub(crate) struct Evidence<'a> {
    live: &'a Value,
    owner: &'a Owner<'a>,
    pub sources: Sources<'a>,
    reader: &'a ManifestReader<'a>,
    // Most comparisons need none of these.
    manifest: OnceCell<Option<FieldSet>>,
    applier: OnceCell<Option<&'a str>>,
    was_applied_since_record: OnceCell<bool>,
    autopilot: OnceCell<Option<Value>>,
}

impl<'a> Evidence<'a> {
    pub fn new(
        live: &'a Value,
        owner: &'a Owner<'a>,
        sources: Sources<'a>,
        reader: &'a ManifestReader<'a>,
    ) -> Self {
        let (manifest, applier, was_applied_since_record, autopilot) = Default::default();
        Self {
            live,
            owner,
            sources,
            reader,
            manifest,
            applier,
            was_applied_since_record,
            autopilot,
        }
    }

    pub fn exists(&self) -> bool {
        self.sources.record.is_some() || self.owner.has_entries() || self.manifest().is_some()
    }

    /// What the previous manifest sets, or else the last-applied annotation.
    fn manifest(&self) -> Option<&FieldSet> {
        let read = || match self.sources.previous {
            Some(previous) => Some(self.reader.field_set(previous)),
            None => {
                let applied: Value =
                    serde_json::from_str(json::annotation(self.live, LAST_APPLIED)?).ok()?;
                applied.is_object().then(|| self.reader.field_set(&applied))
            }
        };
        self.manifest.get_or_init(read).as_ref()
    }

    /// What the owner last sent here, by the record or else by a manifest.
    pub fn sent(&self, trail: &Trail<'_>) -> Lookup<'_> {
        self.recorded(trail).unwrap_or_else(|| {
            self.manifest().map_or(Lookup::Unknown, |set| sent::look_up(set, trail))
        })
    }

    fn recorded(&self, trail: &Trail<'_>) -> Option<Lookup<'a>> {
        Some(sent::look_up(self.sources.record?.sent.get(), trail))
            .filter(|found| !matches!(found, Lookup::Unknown))
    }

    /// The managers other than the owner that hold this place.
    pub fn other_holders(&self, trail: &Trail<'_>) -> Vec<&'a str> {
        let holds = |manager: &&Manager<'_>| manager.holds(trail.steps()) >= least_hold(trail);
        self.owner.others().filter(holds).map(|manager| manager.name).collect()
    }

    /// Weighs the evidence about a value that only live has. The first source that knows decides.
    pub fn ownership(&self, trail: &Trail<'_>) -> Ownership {
        let others = strongest_hold(self.owner.others(), trail);
        let own = || strongest_hold(self.owner.entries(), trail);
        let is_owned = match self.sent(trail) {
            _ if self.was_deployed_since_record(trail) => true,
            _ if others == Hold::Exact => return Ownership::Taken,
            sent if sent.is_sent() => true,
            _ if is_in_replaced_item(trail) || self.is_beyond_record(trail) => true,
            // A list that the record cannot speak for may hold anyone's items.
            Lookup::Unknown if self.sources.schema_changed && own() != Hold::Exact => {
                return Ownership::Unchecked;
            }
            Lookup::Unknown => own() >= least_hold(trail) || overwrites_desired(others, trail),
            _ if self.sources.previous.is_some() || self.recorded(trail).is_some() => false,
            // Last-applied and managedFields: either is enough, but only the former knows the items
            // of an atomic list, and only if it is the owner's.
            _ => match own() {
                Hold::Within(_) => self.owner.others().any(Manager::wrote_last_applied),
                hold => hold >= least_hold(trail),
            },
        };
        match is_owned {
            true => Ownership::Owned,
            false if self.exists() => Ownership::Foreign,
            false if extends_a_command(trail) => Ownership::Owned,
            false => Ownership::Unchecked,
        }
    }

    /// Whether live's value here is known to be the owner's, with no benefit of the doubt.
    pub fn is_owners(&self, trail: &Trail<'_>) -> bool {
        let own = || strongest_hold(self.owner.entries(), trail);
        match self.sources.record.map(|record| sent::look_up_exactly(record.sent.get(), trail)) {
            None | Some(Lookup::Unknown) => own() > Hold::Partial,
            Some(recorded) => recorded.is_sent() || self.is_beyond_record(trail),
        }
    }

    /// Whether the sides differ here because the owner changed desired, and not because the
    /// manager that holds the place changed live. To hold a value is not to have changed it: two
    /// managers may share one, and whoever edits one item of an atomic list holds them all.
    pub fn is_owners_edit(&self, trail: &Trail<'_>) -> bool {
        let here = trail.here();
        let is_shared = strongest_hold(self.owner.entries(), trail) > Hold::Partial;
        let is_part = strongest_hold(self.owner.others(), trail) != Hold::Exact;
        is_shared
            || match self.sent(trail) {
                Lookup::InItem(from_owner) => from_owner,
                Lookup::NotSent => here.live.is_none(),
                Lookup::Sent(_) if here.desired.is_none() => is_part,
                _ => self.previous_has(trail, here.live),
            }
    }

    /// Whether the previous manifest has this very value here.
    pub fn previous_has(&self, trail: &Trail<'_>, value: Option<&Value>) -> bool {
        let previous = self.sources.previous.and_then(|_| self.manifest());
        previous.zip(value).is_some_and(|(set, value)| {
            let hash = || fingerprint::of(self.live, trail.here().slot, value);
            matches!(sent::look_up(set, trail), Lookup::Sent(FieldSet::Scalar(sent)) if *sent == hash())
        })
    }

    /// The deployment tool that marks its objects with the label or annotation here.
    pub fn stamped_by(&self, trail: &Trail<'_>) -> Option<&'a str> {
        let tool = stamps::tool(trail, self.live)?;
        let mut managers = self.owner.entries().chain(self.owner.others());
        let sets_it =
            |m: &&Manager<'_>| m.name.contains(tool) && m.holds(trail.steps()) == Hold::Exact;
        managers.find(sets_it).map(|manager| manager.name)
    }

    pub fn autopilot_explains(&self, trail: &Trail<'_>) -> bool {
        autopilot::explains(
            || self.autopilot.get_or_init(|| autopilot::read(self.live)).as_ref(),
            trail,
        ) || autopilot_tolerations::was_added(trail)
    }
}

fn strongest_hold<'m>(managers: impl Iterator<Item = &'m Manager<'m>>, trail: &Trail<'_>) -> Hold {
    managers.map(|manager| manager.holds(trail.steps())).max().unwrap_or(Hold::None)
}

/// Changing one field of a list item does not make the item one's own.
fn least_hold(trail: &Trail<'_>) -> Hold {
    if matches!(trail.here().step, Step::Item(_)) { Hold::Within(0) } else { Hold::Partial }
}

fn is_in_replaced_item(trail: &Trail<'_>) -> bool {
    trail.steps().iter().any(|frame| matches!(frame.step, Step::Item(item) if item.is_replaced))
}

/// Someone replaced an atomic value that desired sets, and nothing shows which parts were theirs.
fn overwrites_desired(others: Hold, trail: &Trail<'_>) -> bool {
    matches!(others, Hold::Within(steps) if trail.up(steps).desired.is_some_and(|v| !json::is_zero(v)))
}

/// A list such as `args` is one value: with another word in it, it is not the one that desired sets.
fn extends_a_command(trail: &Trail<'_>) -> bool {
    let (item, list) = (trail.here(), trail.up(1));
    matches!(item.step, Step::Item(_))
        && item.live.is_some_and(|word| !word.is_object())
        && matches!(list.slot.list().order, Order::Ordered)
        && list.desired.is_some_and(|words| !json::is_zero(words))
}
