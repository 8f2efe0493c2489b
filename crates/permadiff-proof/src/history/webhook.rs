//! What the mutating webhooks of a history do.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::subject::{Field, Subject};

/// Changes one field. The webhooks that are in force together act on different collections, so
/// a second pass changes nothing but a stamp.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Webhook {
    pub field: Field,
    pub mutation: Mutation,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub create_only: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Mutation {
    /// Turns any value into this one.
    Pin(Value),
    /// Turns the first value into the second, as rounding does.
    Rewrite(Value, Value),
    /// Adds the field if it is missing, as the injection of a sidecar does.
    Inject(Value),
    /// Removes the field.
    Strip,
    /// Undoes every change to the field's collection.
    Freeze,
    /// Gives the field a new value at every call.
    Stamp,
}

impl Webhook {
    /// `stored` is the object before this request.
    pub fn mutate(&self, subject: &Subject, object: &mut Value, stored: &Value) {
        let is_create = object["metadata"]["uid"].is_null();
        if self.create_only && !is_create {
            return;
        }
        let mut values = subject.contents(object).of(&self.field).to_vec();
        match &self.mutation {
            Mutation::Pin(to) => values.fill(to.clone()),
            Mutation::Rewrite(from, to) => {
                values.iter_mut().filter(|value| *value == from).for_each(|v| *v = to.clone());
            }
            Mutation::Inject(value) if values.is_empty() => values.push(value.clone()),
            Mutation::Strip => values.clear(),
            Mutation::Stamp => values = vec![format!("s{}", fastrand::u64(..)).into()],
            Mutation::Freeze if !is_create => {
                let collection = subject.collection(&self.field);
                return collection.replace(object, collection.node(stored).clone());
            }
            Mutation::Inject(_) | Mutation::Freeze => {}
        }
        subject.set(object, &self.field, &values);
    }
}
