//! Small questions about paths.

use permadiff::{Path, Segment};
use serde_json::Value;

/// The path through these fields.
pub(crate) fn of_fields(fields: &[&str]) -> Path {
    fields.iter().map(|name| Segment::Field((*name).to_owned().into())).collect()
}

/// The first `length` segments.
pub(crate) fn prefix(path: &Path, length: usize) -> Path {
    path.segments().iter().take(length).cloned().collect()
}

pub(crate) fn child(path: &Path, field: &str) -> Path {
    path.segments().iter().cloned().chain([Segment::Field(field.to_owned().into())]).collect()
}

/// The field names and map keys along a path, without its list items.
pub(crate) fn fields(path: &Path) -> impl DoubleEndedIterator<Item = &str> {
    path.segments().iter().filter_map(|segment| match segment {
        Segment::Field(name) => Some(&**name),
        _ => None,
    })
}

pub(crate) fn last_field(path: &Path) -> &str {
    fields(path).next_back().unwrap_or_default()
}

pub(crate) fn passes_through(path: &Path, field: &str) -> bool {
    fields(path).any(|name| name == field)
}

pub(crate) fn is_in_pod_template(path: &Path) -> bool {
    fields(path).take(2).eq(["spec", "template"])
}

/// The name that a value goes by: its key, or the name of its environment variable.
pub(crate) fn value_name(path: &Path) -> &str {
    match path.segments() {
        [.., Segment::Item(keys), Segment::Field(field)] if field == "value" => {
            keys.first().map_or("", |(_, name)| name)
        }
        _ => last_field(path),
    }
}

pub(crate) fn value_at<'a>(path: &Path, object: &'a Value) -> Option<&'a Value> {
    path.select(object).into_iter().next().map(|(_, value)| value)
}

/// The string at a JSON pointer.
pub(crate) fn text<'a>(object: &'a Value, pointer: &str) -> Option<&'a str> {
    object.pointer(pointer)?.as_str()
}

/// A string without its quotes, and any other value as JSON.
pub(crate) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
