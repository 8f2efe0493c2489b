//! A struct's field, and the questions that the walker asks about it.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashSet;

use serde_json::Value;

use super::shape::Shape;

/// Where a field stands, on either side of a comparison.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub root: &'a Value,
    /// The struct that holds the field; null if that is absent.
    pub parent: &'a Value,
}

/// A change that an update would have to make.
#[derive(Clone, Copy)]
pub(crate) struct Attempt<'a> {
    pub desired_root: &'a Value,
    pub live_root: &'a Value,
    /// Field names and map keys from the field asked down to the change, without list items.
    pub below: &'a [&'a str],
    pub desired: Option<&'a Value>,
    pub live: Option<&'a Value>,
    pub cache: &'a AttemptCache,
}

/// What holds for all the attempts of one comparison, so that a long list is read only once.
#[derive(Default)]
pub(crate) struct AttemptCache {
    pub(super) desired_tolerations: OnceCell<HashSet<[String; 4]>>,
    pub(super) loses_toleration: OnceCell<bool>,
    /// The images of the containers, and of the init containers, that set no pull policy.
    pub(super) images_without_policy: [OnceCell<HashSet<String>>; 2],
}

/// Which part of the control plane supplies a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Supplied {
    Assigned,
    Admission,
}

pub(super) type Condition = fn(&Scope) -> bool;
pub(super) type Derivation = fn(&Scope) -> Option<Value>;
pub(super) type Matcher = fn(&Scope, Option<&str>, &Value) -> bool;
pub(super) type Restriction = fn(&Attempt) -> bool;

#[derive(Clone, Debug)]
pub(super) enum DefaultValue {
    Fixed(Value),
    Derived(Derivation),
    /// Stated by a CRD.
    Declared(Value),
}

#[derive(Clone, Debug)]
pub(super) struct Supply {
    pub by: Supplied,
    pub what: Selection,
    pub condition: Option<Condition>,
}

#[derive(Clone, Debug)]
pub(super) enum Selection {
    All,
    /// A map's entry with this key, or else this string.
    Named(&'static str),
    Matching(Matcher),
}

#[derive(Clone, Debug)]
pub(super) enum Immutability {
    Always,
    When(Restriction),
    /// A CRD's transition rule, which binds only while both objects have the field.
    /// Holds the field's JSON pointer, unless it lies in a list or map.
    WhilePresent(Option<String>),
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub(super) name: Cow<'static, str>,
    pub(super) shape: Shape,
    pub(super) keeps_zero: bool,
    /// False where a CRD leaves the type open, and the shape is that of a built-in look-alike.
    pub(super) is_type_checked: bool,
    pub(super) required: bool,
    pub(super) atomic: bool,
    pub(super) skipped: bool,
    pub(super) pod_template: bool,
    pub(super) one_of: Option<u8>,
    pub(super) alias: Option<&'static str>,
    pub(super) bookkeeping: Vec<&'static str>,
    pub(super) default: Option<DefaultValue>,
    pub(super) default_condition: Option<Condition>,
    pub(super) default_merges: bool,
    pub(super) supply: Option<Supply>,
    pub(super) only_if: Option<Condition>,
    pub(super) immutability: Option<Immutability>,
}

impl Field {
    pub(super) fn new(name: impl Into<Cow<'static, str>>, shape: Shape, keeps_zero: bool) -> Self {
        Self {
            name: name.into(),
            shape,
            keeps_zero,
            is_type_checked: true,
            required: false,
            atomic: false,
            skipped: false,
            pod_template: false,
            one_of: None,
            alias: None,
            bookkeeping: Vec::new(),
            default: None,
            default_condition: None,
            default_merges: false,
            supply: None,
            only_if: None,
            immutability: None,
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// The name of a built-in type's field, which a path can hold without a copy.
    pub(crate) fn static_name(&self) -> Option<&'static str> {
        if let Cow::Borrowed(name) = self.name { Some(name) } else { None }
    }

    pub(crate) fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Whether `false`, `0`, `""` and `{}` differ from absent: a Go pointer, or a CRD's own field.
    pub(crate) fn keeps_zero(&self) -> bool {
        self.keeps_zero
    }

    pub(crate) fn is_type_checked(&self) -> bool {
        self.is_type_checked
    }

    pub(crate) fn is_required(&self) -> bool {
        self.required
    }

    /// Whether managedFields track this struct or map as one value.
    pub(crate) fn is_atomic(&self) -> bool {
        self.atomic
    }

    /// Fields of one struct that share this number exclude each other.
    pub(crate) fn one_of(&self) -> Option<u8> {
        self.one_of
    }

    /// Whether the field is never compared.
    pub(crate) fn is_skipped(&self) -> bool {
        self.skipped
    }

    /// Whether this key of a map is bookkeeping, and never compared.
    pub(crate) fn skips_key(&self, key: &str) -> bool {
        self.bookkeeping.contains(&key)
    }

    /// A deprecated sibling that the server keeps equal to this field.
    pub(crate) fn alias(&self) -> Option<&str> {
        self.alias
    }

    /// What the server fills in when the field is unset. A struct's own fields default in turn.
    pub(crate) fn default(&self, scope: &Scope) -> Option<Cow<'_, Value>> {
        if self.default_condition.is_some_and(|holds| !holds(scope)) {
            return None;
        }
        match self.default.as_ref()? {
            DefaultValue::Fixed(value) | DefaultValue::Declared(value) => {
                Some(Cow::Borrowed(value))
            }
            DefaultValue::Derived(derive) => derive(scope).map(Cow::Owned),
        }
    }

    pub(crate) fn has_default(&self) -> bool {
        self.default.is_some()
    }

    /// Whether the default depends on other fields, and so can go stale.
    pub(crate) fn default_is_derived(&self) -> bool {
        self.default_condition.is_some() || matches!(self.default, Some(DefaultValue::Derived(_)))
    }

    /// Whether this value is a conditional default of an immutable field. Such a default stays
    /// when its condition ends, and no update can clear it.
    pub(crate) fn is_immutable_default(&self, value: &Value) -> bool {
        self.immutability.is_some()
            && self.default_condition.is_some()
            && matches!(&self.default, Some(DefaultValue::Fixed(default)) if default == value)
    }

    pub(crate) fn default_is_declared(&self) -> bool {
        matches!(self.default, Some(DefaultValue::Declared(_)))
    }

    /// Whether the default is a map that fills missing keys even when the field is set.
    pub(crate) fn default_merges(&self) -> bool {
        self.default_merges
    }

    /// Whether the control plane supplied a value that only live has, whichever manager owns it.
    ///
    /// Asked of a scalar or struct, of each list item, and of each map entry with its key.
    pub(crate) fn supplied(
        &self,
        desired: &Scope,
        key: Option<&str>,
        live: &Value,
    ) -> Option<Supplied> {
        let supply = self.supply.as_ref()?;
        let selected = match supply.what {
            Selection::All => true,
            Selection::Named(name) => key.or(live.as_str()) == Some(name),
            Selection::Matching(matches) => matches(desired, key, live),
        };
        (selected && supply.condition.is_none_or(|holds| holds(desired))).then_some(supply.by)
    }

    /// False where the server refuses or drops the field, given its siblings.
    pub(crate) fn applies(&self, scope: &Scope) -> bool {
        self.only_if.is_none_or(|holds| holds(scope))
    }

    pub(crate) fn is_conditional(&self) -> bool {
        self.only_if.is_some()
    }

    /// Whether the server refuses or ignores an update that makes this change.
    pub(crate) fn refuses(&self, attempt: &Attempt) -> bool {
        let Attempt { desired_root, live_root, below, desired, live, .. } = *attempt;
        match &self.immutability {
            None => false,
            Some(Immutability::WhilePresent(Some(pointer))) => [desired_root, live_root]
                .iter()
                .all(|root| root.pointer(pointer).is_some_and(|value| !value.is_null())),
            Some(Immutability::WhilePresent(None)) => {
                !below.is_empty() || (desired.is_some() && live.is_some())
            }
            // A built-in kind embedded in a custom resource is only data.
            Some(_) if !super::builtin::is_builtin(live_root) => false,
            Some(Immutability::Always) => true,
            Some(Immutability::When(refuses)) => refuses(attempt),
        }
    }

    /// Whether a change at or under this field rolls pods.
    pub(crate) fn is_pod_template(&self) -> bool {
        self.pod_template
    }
}
