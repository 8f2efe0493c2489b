//! Reads as much of a JSON object as is there.

use serde_json::{Deserializer, Map, Value};

pub(super) type Members = Map<String, Value>;

/// The members of the object at the start of `text`, up to its end or the first fault.
pub(super) fn read(text: &str) -> Members {
    let mut members = Members::new();
    let mut rest = text.trim_start().strip_prefix('{');
    while let Some((Value::String(key), after_key)) = rest.and_then(next_value) {
        let Some((value, after)) = after_key.trim_start().strip_prefix(':').and_then(next_value)
        else {
            break;
        };
        members.insert(key, value);
        rest = after.trim_start().strip_prefix(',');
    }
    members
}

/// The JSON value at the start of `text`, and what follows it.
pub(super) fn next_value(text: &str) -> Option<(Value, &str)> {
    let mut values = Deserializer::from_str(text).into_iter();
    let value = values.next()?.ok()?;
    Some((value, &text[values.byte_offset()..]))
}

/// The line from its first JSON object on.
pub(super) fn embedded(line: &str) -> Option<&str> {
    let mut starts = line.match_indices('{').map(|(start, _)| &line[start..]);
    starts.find(|rest| rest[1..].trim_start().starts_with('"'))
}

pub(super) fn text<'a>(members: &'a Members, key: &str) -> Option<&'a str> {
    members.get(key)?.as_str()
}
