//! The schema, as permadiff's proxy needs it. This is no part of the stable API.

use std::borrow::Cow;

use serde_json::Value;

use crate::identity::Identity;
use crate::meaning::{Slot, fingerprint};
use crate::schema::{Field, Scope, Shape};
use crate::{Comparer, Path, glob, json};

/// A place in an object that is about to be sent to the server.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    slot: Slot<'a>,
    root: &'a Value,
    parent: &'a Value,
}

impl<'a> Place<'a> {
    /// The top of an object, if it names its kind.
    pub fn root(comparer: &'a Comparer, object: &'a Value) -> Option<Self> {
        let slot = comparer.slot(Identity::of(object, &json::NULL).ok()?);
        Some(Self { slot, root: object, parent: &json::NULL })
    }

    /// One key of the `object` that stands here. `None` if it is never compared.
    pub fn field(self, object: &'a Value, key: &'a str) -> Option<Self> {
        let (_, slot) = self.slot.entry(object, key).filter(|(name, _)| *name == key)?;
        Some(Self { slot: slot.recognise(key, object.get(key)), parent: object, ..self })
    }

    /// An item of the list that stands here.
    pub fn item(self, item: &Value) -> Self {
        Self { slot: self.slot.item().recognise("", Some(item)), ..self }
    }

    /// The fields that name an item of this list, if any do.
    pub fn keys(self) -> &'a [String] {
        &self.slot.list().keys
    }

    /// A hash of what names an item of this list: its keys, or else its whole meaning.
    pub fn identity(self, item: &'a Value) -> u64 {
        fingerprint::identity(self.root, self.slot, item)
    }

    /// Whether a struct with named fields belongs here, and not a map.
    pub fn is_struct(self) -> bool {
        matches!(self.slot.shape, Shape::Object(_))
    }

    /// Whether the server tells an empty value here from none.
    pub fn keeps_zero(self) -> bool {
        self.slot.field.is_none_or(Field::keeps_zero)
    }

    /// Whether the server takes this value as absent.
    pub fn is_void(self, value: &Value) -> bool {
        let hash = |value| fingerprint::of(self.root, self.slot, value);
        let empty = Value::Object(serde_json::Map::new());
        self.slot.significant(Some(value)).is_none()
            || (!self.keeps_zero() && value.is_object() && hash(value) == hash(&empty))
    }

    /// The `sent` value after the server's default for this very place.
    pub fn defaulted(self, sent: Option<&'a Value>) -> Option<Cow<'a, Value>> {
        let field = (self.slot.field)
            .filter(|field| !self.slot.in_custom_resource || field.default_is_declared());
        let default = || field?.default(&self.scope());
        let Some(sent) = self.slot.significant(sent) else { return default() };
        let filler = field.filter(|field| field.default_merges()).and_then(|_| default());
        Some(match (filler.as_deref(), sent) {
            (Some(Value::Object(filler)), Value::Object(sent)) => {
                Cow::Owned(Value::Object(filler.clone().into_iter().chain(sent.clone()).collect()))
            }
            _ => Cow::Borrowed(sent),
        })
    }

    /// Whether Kubernetes itself adds this value, item of this list, or `key` of this map.
    pub fn is_supplied(self, key: Option<&str>, value: &Value) -> bool {
        !self.slot.in_custom_resource
            && self.slot.field.is_some_and(|f| f.supplied(&self.scope(), key, value).is_some())
    }

    fn scope(self) -> Scope<'a> {
        Scope { root: self.root, parent: self.parent }
    }
}

/// Whether a rule lets this manager's values on `live` win.
pub fn ignores_manager(comparer: &Comparer, live: &Value, manager: &str) -> bool {
    let mut rules = comparer.rules_for(live).flat_map(|rules| rules.iter());
    rules.any(|rule| {
        rule.ignore_managers().iter().any(|name| glob::matches(name, manager)) && rule.matches(live)
    })
}

/// Whether a rule names this very field of `live`, and not just something above it.
pub fn has_rule_on(comparer: &Comparer, live: &Value, path: &Path) -> bool {
    comparer.rules_for(live).any(|rules| {
        let covering = rules.matching(live, live).covering(path);
        covering.iter().any(|rule| rule.path.last_field() == path.last_field())
    })
}

/// Billionths in a quantity. `None` for any other value, or one too large.
pub fn nanos(quantity: &Value) -> Option<i128> {
    crate::quantity::Quantity::from_json(quantity)?.nanos()
}
