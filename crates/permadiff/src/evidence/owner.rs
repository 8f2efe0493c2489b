//! Decides which field managers count as the owner.

use std::cell::LazyCell;

use serde_json::Value;

use super::managers::Manager;
use crate::record;

/// The name that writes go under unless the user gives one.
pub(crate) const DEFAULT_MANAGER: &str = "permadiff";

pub(crate) struct Owner<'a> {
    pub name: Option<&'a str>,
    /// Managers that wrote the object for the owner before it had its present name.
    pub predecessors: Vec<&'a str>,
    managers: Vec<Manager<'a>>,
}

impl<'a> Owner<'a> {
    /// Without a name, it is the evident owner: the one that keeps a record on the object, or else
    /// the manager that holds most of what desired sets.
    pub fn new(
        name: Option<&'a str>,
        desired: &Value,
        live: &'a Value,
        managers: Vec<Manager<'a>>,
    ) -> Self {
        let mut owner = Self { name, predecessors: Vec::new(), managers };
        if name.is_none() {
            let keeps_record = |name: &str| record::stored(live, name).is_some();
            owner.name = owner
                .main_writer(desired, |manager| keeps_record(manager.name))
                .or_else(|| record::keepers(live).next())
                .or_else(|| owner.main_writer(desired, |_| true));
        }
        owner
    }

    /// The manager that holds most of what desired sets; the first listed, if several hold as much.
    pub fn main_writer(
        &self,
        desired: &Value,
        eligible: impl Fn(&Manager<'_>) -> bool,
    ) -> Option<&'a str> {
        let candidates = self.managers.iter().filter(|m| !m.through_subresource && eligible(m));
        match candidates.collect::<Vec<_>>()[..] {
            [only] => Some(only.name),
            ref several => several.iter().rev().max_by_key(|m| m.overlap(desired)).map(|m| m.name),
        }
    }

    /// Who wrote the object before an owner that has not written it yet. An earlier manifest
    /// speaks for them; without one, it is not permadiff's place to remove what they set.
    pub fn find_predecessor(&self, desired: &Value, has_previous: bool) -> Option<&'a str> {
        if self.has_entries() {
            return None;
        }
        let applier = self.main_writer(desired, |manager| manager.wrote_last_applied());
        applier.or_else(|| self.main_writer(desired, |_| has_previous))
    }

    /// The manager that stored the owner's record under another name, as a client with a default
    /// name does, or a restore from a backup.
    pub fn alias(&self) -> Option<&'a str> {
        let key = LazyCell::new(|| self.name.map(record::annotation_key));
        let mut writers = self.others().filter(|other| !other.through_subresource);
        writers
            .find(|other| key.as_ref().is_some_and(|key| other.wrote_annotation(key)))
            .map(|other| other.name)
    }

    pub fn is_unnamed(&self) -> bool {
        self.name == Some(DEFAULT_MANAGER)
    }

    /// The entries under the owner's own name, for writes to the object itself.
    pub fn named_entries(&self) -> impl Iterator<Item = &Manager<'a>> {
        self.managers.iter().filter(|m| Some(m.name) == self.name && !m.through_subresource)
    }

    pub fn is_listed(&self, name: &str) -> bool {
        self.managers.iter().any(|manager| manager.name == name)
    }

    pub fn has_entries(&self) -> bool {
        self.entries().any(|manager| !manager.through_subresource)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Manager<'a>> {
        self.managers.iter().filter(|manager| self.includes(manager))
    }

    pub fn others(&self) -> impl Iterator<Item = &Manager<'a>> {
        self.managers.iter().filter(|manager| !self.includes(manager))
    }

    fn includes(&self, manager: &Manager<'_>) -> bool {
        Some(manager.name) == self.name
            || (!manager.through_subresource && self.predecessors.contains(&manager.name))
    }
}
