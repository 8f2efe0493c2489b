//! Turns a caller's typed objects into JSON values, and no more of them than is needed.
//!
//! Converting costs more than comparing, and the field sets of `managedFields` are over half of a
//! stored object, though most comparisons never read them.

mod select;

use serde::Serialize;
use serde_json::Value;

use crate::{Error, json};
use select::{Step, Take, select};

/// A serializer's message could quote a value, so it is not passed on.
pub(crate) fn whole(side: &str, object: &impl Serialize) -> Result<Value, Error> {
    serde_json::to_value(object)
        .map_err(|_| Error::new(format!("the {side} object cannot be written as JSON")))
}

/// The object with every field set of its `managedFields` left empty.
pub(crate) fn abridged(object: &impl Serialize, with_status: bool) -> Option<Value> {
    select(object, &|depth, step| match (depth, step) {
        (0, Step::Key("status")) if !with_status => Take::Nothing,
        (0, Step::Key("metadata"))
        | (1, Step::Key("managedFields"))
        | (2, Step::Index(_))
        | (3, Step::Key("fieldsV1")) => Take::Part,
        (4, _) => Take::Nothing,
        _ => Take::Whole,
    })
}

/// The field set of one entry of `managedFields`.
pub(crate) fn field_set(object: &impl Serialize, entry: usize) -> Option<Value> {
    let mut selected = select(object, &|depth, step| match (depth, step) {
        (0, Step::Key("metadata")) | (1, Step::Key("managedFields")) => Take::Part,
        (2, Step::Index(index)) if index == entry => Take::Part,
        (3, Step::Key("fieldsV1")) => Take::Whole,
        _ => Take::Nothing,
    })?;
    selected.pointer_mut("/metadata/managedFields/0/fieldsV1").map(Value::take)
}

/// The `uid` and the `resourceVersion` of a stored object, which together stand for all of it.
pub fn version(object: &impl Serialize) -> Option<(String, String)> {
    let selected = select(object, &|depth, step| match (depth, step) {
        (0, Step::Key("metadata")) => Take::Part,
        (1, Step::Key("uid" | "resourceVersion")) => Take::Whole,
        _ => Take::Nothing,
    })?;
    let field = |name| json::metadata(&selected, name).map(str::to_owned);
    field("uid").zip(field("resourceVersion"))
}
