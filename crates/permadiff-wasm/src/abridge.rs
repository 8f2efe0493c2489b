//! Parses an object, but leaves the field sets of its managedFields as JSON text.
//!
//! They are about half of a stored object, and the engine parses one only if it needs it.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// `None` for anything but JSON of the usual shape.
pub(crate) fn parse(text: &str) -> Option<Value> {
    let mut json = serde_json::Deserializer::from_str(text);
    let object = RawAt(&["metadata", "managedFields", "fieldsV1"]).deserialize(&mut json).ok()?;
    json.end().ok().map(|()| object)
}

/// The keys that lead to the values to leave as text. Lists take no step.
#[derive(Clone, Copy)]
struct RawAt(&'static [&'static str]);

impl<'de> DeserializeSeed<'de> for RawAt {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Value, D::Error> {
        match self.0 {
            [] => Ok(<&RawValue>::deserialize(json)?.get().into()),
            _ => json.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for RawAt {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map or a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            let value = match self.0 {
                [next, rest @ ..] if key == *next => entries.next_value_seed(Self(rest))?,
                _ => entries.next_value()?,
            };
            map.insert(key, value);
        }
        Ok(map.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::parse;

    #[test]
    fn only_the_field_sets_of_the_object_itself_stay_text() {
        let metadata =
            |set| json!({"name": "a", "managedFields": [{"manager": "m", "fieldsV1": set}]});
        let object =
            |set| json!({"metadata": metadata(set), "spec": {"metadata": metadata(json!({}))}});
        let text = object(json!({"f:spec": {}})).to_string();
        assert_eq!(parse(&text), Some(object(json!(r#"{"f:spec":{}}"#))));
    }

    #[test]
    fn anything_unusual_is_left_to_the_full_parser() {
        for text in ["null", "kind: Pod", r#"{"metadata": null}"#, "{} {}", r#"{"metadata": {"#] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
