//! A parsed value that remembers its lines.

use std::collections::HashMap;

use jsonptr::Pointer;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// One document of a text.
#[derive(Clone, Debug)]
pub struct Document {
    pub(super) value: Value,
    pub(super) line: usize,
    pub(super) source_map: SourceMap,
}

impl Document {
    /// The content.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The content, without the lines.
    pub fn into_value(self) -> Value {
        self.value
    }

    /// The line on which the content starts, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The line of the key or item at a JSON pointer. For one that is absent, or that came from an
    /// alias, it is the line of the nearest parent.
    pub fn line_of(&self, pointer: &str) -> usize {
        let (mut place, mut line) = (Place::ROOT, self.line);
        let mut value = Some(&self.value);
        for token in Pointer::parse(pointer).into_iter().flat_map(Pointer::tokens) {
            let key = token.decoded();
            (place, value) = match (value, key.parse()) {
                (Some(Value::Array(items)), Ok(index)) => {
                    (place.item(index), items.get::<usize>(index))
                }
                _ => (place.key(&key), value.and_then(|value| value.get(&*key))),
            };
            line = self.source_map.lines.get(&place).copied().unwrap_or(line);
        }
        line
    }

    /// The JSON pointer and line of each key that repeats an earlier one in its map, up to 100.
    /// The value holds the last, as in kubectl.
    pub fn duplicate_keys(&self) -> &[(String, usize)] {
        &self.source_map.duplicates
    }

    /// The line and cause of each spelling that YAML silently reads as something else, up to 100:
    /// the key `on` becomes `true`, for example. The value holds what kubectl would send.
    pub fn warnings(&self) -> &[(usize, &'static str)] {
        &self.source_map.warnings
    }
}

/// Where the keys and items stand in the text, and what was odd about them.
#[derive(Clone, Debug, Default)]
pub(super) struct SourceMap {
    pub lines: HashMap<Place, usize>,
    pub duplicates: Vec<(String, usize)>,
    pub warnings: Vec<(usize, &'static str)>,
}

/// The hash of a path from the root, which spares a string for every value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Place(u64);

impl Place {
    pub const ROOT: Self = Self(0);

    pub fn key(self, key: &str) -> Self {
        Self(xxh3_64_with_seed(key.as_bytes(), self.0))
    }

    pub fn item(self, index: usize) -> Self {
        Self(xxh3_64_with_seed(&index.to_le_bytes(), self.0))
    }
}
