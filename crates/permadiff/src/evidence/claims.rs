//! The tree of paths that the owner set.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::meaning::fingerprint;
use crate::record::Hash;
use crate::trail::{Item, Step, Trail};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Claims {
    #[default]
    Leaf,
    Fields(BTreeMap<String, Claims>),
    /// A list whose items have keys, by the hash of those.
    Keyed(BTreeMap<Hash, Claims>),
    /// A list whose items have none, by the hash of each.
    Items(BTreeMap<Hash, Copies>),
    /// Nothing is known below here: the next source of evidence decides.
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Copies {
    pub count: usize,
    /// The item itself, where the claims come from a manifest and not from a record.
    pub sample: Option<Value>,
}

pub(crate) enum Found<'c> {
    Node(&'c Claims),
    /// The owner set nothing here.
    Absent,
    /// The place lies inside an item that the claims judge as a whole.
    Decided(bool),
    Unknown,
}

impl Claims {
    /// All that the trail's desired side sets at and below its current place.
    pub fn of(trail: &mut Trail<'_>, root: &Value) -> Self {
        let here = trail.here();
        match here.desired {
            Some(object @ Value::Object(_)) => Self::of_fields(trail, root, object),
            Some(Value::Array(items)) if here.slot.list().keys.is_empty() => {
                let mut claims = BTreeMap::<Hash, Copies>::new();
                for item in items {
                    let copies = claims
                        .entry(fingerprint::identity(root, here.slot, item).into())
                        .or_default();
                    *copies = Copies { count: copies.count + 1, sample: Some(item.clone()) };
                }
                Self::Items(claims)
            }
            Some(Value::Array(items)) => {
                let mut claims = BTreeMap::<Hash, Self>::new();
                for (index, item) in items.iter().enumerate() {
                    let identity = fingerprint::identity(root, here.slot, item);
                    trail.enter_item(Item { index, ..Item::default() }, Some(item), None);
                    let mut below = Self::of(trail, root);
                    trail.leave();
                    if let Self::Fields(fields) = &mut below {
                        // The hash stands for the keys already.
                        fields.retain(|name, _| !here.slot.list().keys.contains(name));
                    }
                    claims.entry(identity.into()).or_default().absorb(below);
                }
                Self::Keyed(claims)
            }
            _ => Self::Leaf,
        }
    }

    fn of_fields<'a>(trail: &mut Trail<'a>, root: &Value, object: &'a Value) -> Self {
        let slot = trail.here().slot;
        let mut claims = BTreeMap::new();
        for (key, value) in object.as_object().into_iter().flatten() {
            if let Some((name, inner)) = slot.entry(object, key)
                && inner.significant(Some(value)).is_some()
            {
                trail.enter_field(name, inner, Some(value), None);
                claims.insert(name.to_owned(), Self::of(trail, root));
                trail.leave();
            }
        }
        Self::Fields(claims)
    }

    /// Items that share their keys share one node.
    fn absorb(&mut self, other: Self) {
        match (&mut *self, other) {
            (Self::Fields(fields), Self::Fields(more)) => {
                more.into_iter()
                    .for_each(|(name, below)| fields.entry(name).or_default().absorb(below));
            }
            (_, other) => *self = other,
        }
    }

    /// Follows live's side of the trail.
    pub fn find(&self, trail: &Trail<'_>) -> Found<'_> {
        let mut node = self;
        for frame in trail.steps() {
            let next = match (node, frame.step) {
                (Self::Unknown, _) => return Found::Unknown,
                (Self::Fields(fields), Step::Field(name)) => fields.get(name),
                (Self::Items(_), Step::Item(item)) => {
                    return item.claimed.map_or(Found::Unknown, Found::Decided);
                }
                // Written with a schema that gave the list keys, and read without it.
                (Self::Keyed(_), Step::Item(item)) if !item.is_keyed => return Found::Unknown,
                (Self::Keyed(items), Step::Item(item)) => {
                    item.live_identity.and_then(|identity| items.get(&identity.into()))
                }
                _ => None,
            };
            let Some(next) = next else { return Found::Absent };
            node = next;
        }
        if *node == Self::Unknown { Found::Unknown } else { Found::Node(node) }
    }

    /// Whether the owner sent a list item of this identity.
    pub fn has_item(&self, identity: u64) -> bool {
        match self {
            Self::Keyed(items) => items.contains_key(&identity.into()),
            Self::Items(items) => items.contains_key(&identity.into()),
            _ => false,
        }
    }

    /// The node at a path of field names.
    pub fn at_mut(&mut self, names: &[&str]) -> Option<&mut Self> {
        names.iter().try_fold(self, |node, name| match node {
            Self::Fields(fields) => fields.get_mut(*name),
            _ => None,
        })
    }
}
