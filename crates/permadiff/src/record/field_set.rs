//! The tree of paths that the owner set.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Hash;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum FieldSet {
    #[default]
    Leaf,
    /// A leaf with the hash of its value. A manifest gives that; a record does not store it.
    Scalar(u64),
    Fields(BTreeMap<String, FieldSet>),
    /// A list whose items have keys, by the hash of those.
    Keyed(BTreeMap<Hash, FieldSet>),
    /// A list whose items have none, by the hash of each.
    Items(BTreeMap<Hash, Copies>),
    /// Nothing is known below here: the next source of evidence decides.
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Copies {
    pub count: usize,
    /// The item itself, where the set comes from a manifest and not from a record.
    pub sample: Option<Value>,
}

impl FieldSet {
    /// Adds another set, as for two list items that share their keys.
    pub fn union(&mut self, other: Self) {
        match (&mut *self, other) {
            (Self::Fields(fields), Self::Fields(more)) => {
                more.into_iter()
                    .for_each(|(name, below)| fields.entry(name).or_default().union(below));
            }
            (_, other) => *self = other,
        }
    }

    /// Whether this list holds an item of this identity.
    pub fn has_item(&self, identity: u64) -> bool {
        match self {
            Self::Keyed(items) => items.contains_key(&identity.into()),
            Self::Items(items) => items.contains_key(&identity.into()),
            _ => false,
        }
    }

    /// How many of this set's leaves `other` has too.
    pub fn shared_leaves(&self, other: &Self) -> usize {
        fn shared<K: Ord>(a: &BTreeMap<K, FieldSet>, b: &BTreeMap<K, FieldSet>) -> usize {
            a.iter().filter_map(|(key, below)| Some(below.shared_leaves(b.get(key)?))).sum()
        }
        match (self, other) {
            (Self::Fields(a), Self::Fields(b)) => shared(a, b),
            (Self::Keyed(a), Self::Keyed(b)) => shared(a, b),
            // A record writes an empty object as a leaf. It holds no value to share.
            (_, Self::Fields(_)) => 0,
            _ => 1,
        }
    }

    /// Takes the part under a path of field names from another set, or makes it unknown.
    pub fn replace_part(&mut self, names: &[&str], from: Option<&Self>) {
        match (names.split_first(), self) {
            (None, part) => *part = from.cloned().unwrap_or(Self::Unknown),
            (Some((name, below)), Self::Fields(fields)) => {
                let from = from.and_then(|from| match from {
                    Self::Fields(fields) => fields.get(*name),
                    _ => None,
                });
                let part = fields.entry((*name).to_owned());
                part.or_insert(Self::Fields(BTreeMap::new())).replace_part(below, from);
            }
            _ => {}
        }
    }
}
