//! Who set what: the evidence that tells the owner's removal from someone else's addition.

mod autopilot;
mod autopilot_tolerations;
pub(crate) mod claims;
pub(crate) mod managers;
mod owner;
mod stamps;

use std::cell::OnceCell;

use serde_json::Value;

use crate::meaning::Slot;
use crate::record::Record;
use crate::rules::cursor::Cursor;
use crate::schema::Order;
use crate::trail::{Step, Trail};
use crate::{json, secret};
use claims::{Claims, Found};
use managers::{Hold, LAST_APPLIED, Manager};
pub(crate) use owner::Owner;

/// Whose is a value that only live has?
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Standing {
    /// The owner's, or in doubt.
    Owned,
    /// Another manager holds this very place, and not just a value around it.
    Taken,
    Foreign,
    /// There is no evidence at all.
    Unchecked,
}

/// The evidence beyond managedFields, best first.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sources<'a> {
    pub record: Option<&'a Record>,
    pub previous: Option<&'a Value>,
}

/// Turns a manifest into claims under the schema and rules of one comparison.
pub(crate) struct Reader<'a> {
    pub slot: Slot<'a>,
    pub rules: Cursor<'a>,
    pub is_secret: bool,
}

impl Reader<'_> {
    pub fn claims(&self, manifest: &Value) -> Claims {
        let folded = self.is_secret.then(|| secret::fold(manifest));
        let manifest = folded.as_deref().unwrap_or(manifest);
        Claims::of(&mut Trail::new(self.slot, manifest, &json::NULL, self.rules.clone()), manifest)
    }
}

pub(crate) struct Evidence<'a> {
    live: &'a Value,
    owner: &'a Owner<'a>,
    sources: Sources<'a>,
    reader: &'a Reader<'a>,
    // Most comparisons need neither of these.
    manifest: OnceCell<Option<Claims>>,
    autopilot: OnceCell<Option<Value>>,
}

impl<'a> Evidence<'a> {
    pub fn new(
        live: &'a Value,
        owner: &'a Owner<'a>,
        sources: Sources<'a>,
        reader: &'a Reader<'a>,
    ) -> Self {
        Self { live, owner, sources, reader, manifest: OnceCell::new(), autopilot: OnceCell::new() }
    }

    pub fn exists(&self) -> bool {
        self.sources.record.is_some() || self.owner.has_entries() || self.manifest().is_some()
    }

    /// The claims of the previous manifest, or else of the last-applied annotation.
    fn manifest(&self) -> Option<&Claims> {
        let read = || match self.sources.previous {
            Some(previous) => Some(self.reader.claims(previous)),
            None => {
                let applied: Value =
                    serde_json::from_str(json::annotation(self.live, LAST_APPLIED)?).ok()?;
                applied.is_object().then(|| self.reader.claims(&applied))
            }
        };
        self.manifest.get_or_init(read).as_ref()
    }

    pub fn claims(&self, trail: &Trail<'_>) -> Found<'_> {
        self.recorded(trail)
            .unwrap_or_else(|| self.manifest().map_or(Found::Unknown, |c| c.find(trail)))
    }

    fn recorded(&self, trail: &Trail<'_>) -> Option<Found<'a>> {
        Some(self.sources.record?.claims.get().find(trail))
            .filter(|found| !matches!(found, Found::Unknown))
    }

    /// The managers other than the owner that hold this place.
    pub fn other_holders(&self, trail: &Trail<'_>) -> Vec<&'a str> {
        let holds = |manager: &&Manager<'_>| manager.holds(trail.steps()) >= least_hold(trail);
        self.owner.others().filter(holds).map(|manager| manager.name).collect()
    }

    pub fn standing(&self, trail: &Trail<'_>) -> Standing {
        let strongest = |managers: &mut dyn Iterator<Item = &Manager<'_>>| {
            managers.map(|manager| manager.holds(trail.steps())).max().unwrap_or(Hold::None)
        };
        let others = strongest(&mut self.owner.others());
        if others == Hold::Exact {
            return Standing::Taken;
        }
        let own = || strongest(&mut self.owner.entries());
        let is_owned = match self.claims(trail) {
            Found::Node(_) | Found::Decided(true) => true,
            Found::Absent | Found::Decided(false)
                if self.sources.previous.is_some() || self.recorded(trail).is_some() =>
            {
                false
            }
            // Last-applied and managedFields: either is enough, but only the former knows the items
            // of an atomic list, and only if it is the owner's.
            Found::Absent | Found::Decided(false) => match own() {
                Hold::Within(_) => self.owner.others().any(Manager::wrote_last_applied),
                hold => hold >= least_hold(trail),
            },
            Found::Unknown => own() >= least_hold(trail) || overwrites_desired(others, trail),
        };
        match is_owned {
            true => Standing::Owned,
            false if self.exists() => Standing::Foreign,
            false if extends_a_command(trail) => Standing::Owned,
            false => Standing::Unchecked,
        }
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

/// Changing one field of a list item does not make the item one's own.
fn least_hold(trail: &Trail<'_>) -> Hold {
    if matches!(trail.here().step, Step::Item(_)) { Hold::Within(0) } else { Hold::Partial }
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
