//! Fields of live that a write must clear because of a change beside them.

use serde_json::Value;

use crate::json;
use crate::schema::{Field, Object, Scope};

pub(crate) enum StaleField<'a> {
    /// The server would restore a changed field from its deprecated twin.
    Alias { alias: &'a str, of: &'a str },
    /// Another member of its one-of may have been set.
    OneOf { object: &'a Object, field: &'a Field },
    /// It may no longer be allowed, as `rollingUpdate` under `Recreate`.
    Forbidden(&'a Field),
    /// The server derived it from something that may have changed, as `targetPort` from `port`.
    Derived(&'a Field),
    /// The same for one key of a map whose default fills in what is missing.
    DerivedKey(&'a Field, &'a str),
}

impl<'a> StaleField<'a> {
    /// Each side is the whole object and the part of it that holds the field.
    /// Gives the field's name, and a key of it if only that goes.
    pub(super) fn to_clear(
        &self,
        live: [&Value; 2],
        merged: [&Value; 2],
    ) -> Option<(&'a str, Option<&'a str>)> {
        let [before, after] = [live, merged].map(|[root, parent]| Scope { root, parent });
        let changed = |name: &str| before.parent.get(name) != after.parent.get(name);
        let (field, is_stale) = match *self {
            Self::Alias { alias, of } => return changed(of).then_some((alias, None)),
            Self::OneOf { object, field } => {
                let mut alternatives =
                    object.fields().filter(|other| other.one_of() == field.one_of());
                (
                    field,
                    alternatives.any(|other| {
                        changed(other.name()) && !after.parent[other.name()].is_null()
                    }),
                )
            }
            Self::Forbidden(field) => (field, field.applies(&before) && !field.applies(&after)),
            Self::Derived(field) => {
                let (old, new) = (field.default(&before), field.default(&after));
                let was_derived =
                    old.as_ref().is_some_and(|old| json::same(old, &before.parent[field.name()]));
                (field, was_derived && old != new)
            }
            Self::DerivedKey(field, key) => {
                let [old, new] =
                    [before, after].map(|side| field.default(&side)?.get(key).cloned());
                let was_derived = old.as_ref() == before.parent[field.name()].get(key);
                return (was_derived && old != new).then_some((field.name(), Some(key)));
            }
        };
        (is_stale && !changed(field.name())).then(|| (field.name(), None))
    }
}
