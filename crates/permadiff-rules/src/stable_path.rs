//! Names list items by their content, so that a rule still finds them after they move.

use std::cell::RefCell;
use std::collections::HashMap;

use permadiff::{Path, Segment, credential};
use serde_json::Value;

use crate::Pair;

/// Fields that tell one list item from another, best first.
const IDENTIFYING_FIELDS: [&str; 14] = [
    "name",
    "key",
    "id",
    "mountPath",
    "host",
    "path",
    "ip",
    "port",
    "topologyKey",
    "type",
    "kind",
    "namespace",
    "effect",
    "operator",
];

/// The fields and values of a selector such as `[port=53,protocol=UDP]`.
type Keys = [(String, String)];
/// The items of one list, by the values that they have in some fields.
type Grouped<'p> = HashMap<Vec<String>, Vec<&'p Value>>;

/// Finds stable paths in one pair. It reads each list once, however many of its items differ.
pub(crate) struct StablePaths<'p> {
    pair: &'p Pair,
    lists: RefCell<HashMap<(*const Value, Vec<String>), Grouped<'p>>>,
}

impl<'p> StablePaths<'p> {
    pub fn new(pair: &'p Pair) -> Self {
        Self { pair, lists: RefCell::default() }
    }

    /// A difference's path, with a selector such as `[key=mesh]` for each index whose item has one.
    /// `values` are desired's and live's at that path.
    pub fn of(&self, path: &Path, values: [Option<&Value>; 2]) -> Path {
        // A selector would copy a part of the Secret into a rule file.
        if self.pair.id.is_secret() {
            return path.clone();
        }
        let mut stable = path.segments().to_vec();
        for depth in 0..stable.len() {
            let Segment::Index(index) = stable[depth] else { continue };
            let lists =
                [&self.pair.desired, &self.pair.live].map(|side| self.get(side, &stable[..depth]));
            // The selector must pick the item on each side that has it, and no other.
            let (item, expected) = match (values, depth + 1 == stable.len()) {
                ([Some(item), None], true) => (Some(item), [1, 0]),
                ([None, Some(item)], true) => (Some(item), [0, 1]),
                _ => (lists[1].and_then(|live| live.get(index)), [1, 1]),
            };
            let count =
                |list: Option<_>, keys: &Keys| list.map_or(0, |list| self.find(list, keys).0);
            let is_exact = |keys: &Keys| lists.map(|list| count(list, keys)) == expected;
            if let Some(selector) =
                item.and_then(|item| selector(&path.prefix(depth + 1), item, is_exact))
            {
                stable[depth] = selector;
            }
        }
        stable.into_iter().collect()
    }

    /// Like [`Path::get`] for a path without wildcards.
    pub fn get(&self, side: &'p Value, segments: &[Segment]) -> Option<&'p Value> {
        segments.iter().try_fold(side, |value, segment| match segment {
            Segment::Field(key) => value.get(&**key),
            Segment::Index(index) => value.get(index),
            Segment::Item(keys) => self.find(value, keys).1,
            _ => None,
        })
    }

    /// How many items of a list have these keys, and the first of them.
    fn find(&self, list: &'p Value, keys: &Keys) -> (usize, Option<&'p Value>) {
        let (fields, wanted): (Vec<_>, Vec<_>) = keys.iter().cloned().unzip();
        let mut lists = self.lists.borrow_mut();
        let grouped = lists.entry((list, fields)).or_insert_with_key(|(_, fields)| {
            let mut grouped = Grouped::new();
            for item in list.as_array().into_iter().flatten() {
                if let Some(texts) = fields.iter().map(|field| key_text(item, field)).collect() {
                    grouped.entry(texts).or_default().push(item);
                }
            }
            grouped
        });
        grouped.get(&wanted).map_or((0, None), |items| (items.len(), items.first().copied()))
    }
}

/// The shortest selector that `is_exact` accepts for the item at `path`. It holds no credential.
pub(crate) fn selector(
    path: &Path,
    item: &Value,
    is_exact: impl Fn(&Keys) -> bool,
) -> Option<Segment> {
    let text = |field: &'static str| Some((field, key_text(item, field)?));
    let mut shown: Value = IDENTIFYING_FIELDS.into_iter().filter_map(text).collect();
    credential::hide(path, &mut shown);
    let key = |field: &&str| {
        let text = Some(&shown[field]).filter(|text| !credential::is_hidden(text))?;
        Some(((*field).to_owned(), text.as_str()?.to_owned()))
    };
    let keys: Vec<_> = IDENTIFYING_FIELDS.iter().filter_map(key).collect();
    let mut prefixes = (1..=keys.len()).map(|length| &keys[..length]);
    prefixes.find(|keys| is_exact(keys)).map(|keys| Segment::Item(keys.to_vec()))
}

/// The path with `[*]` in place of each index.
pub(crate) fn at_any_index(path: &Path) -> Path {
    let widen = |step: &Segment| if step.is_index() { Segment::AnyItem } else { step.clone() };
    path.segments().iter().map(widen).collect()
}

pub(crate) fn ends_in_index(path: &Path) -> bool {
    path.segments().last().is_some_and(Segment::is_index)
}

/// `field` may lead into the item, as `metadata.name` does.
fn key_text(item: &Value, field: &str) -> Option<String> {
    match field.split('.').fold(item, |value, name| &value[name]) {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use permadiff::Comparer;
    use serde_json::json;

    use super::*;

    #[test]
    fn an_extra_item_gets_a_selector_that_spares_the_owners_items() {
        let own = json!({"key": "gpu", "effect": "NoSchedule"});
        let object = |list| json!({"apiVersion": "example.com/v1", "kind": "Widget", "list": list});
        for (extra, expected) in [
            (json!({"key": "mesh", "effect": "NoSchedule"}), "list[key=mesh]"),
            (json!({"key": "gpu", "effect": "NoExecute"}), "list[key=gpu,effect=NoExecute]"),
            (json!({"key": "gpu", "effect": "NoSchedule", "value": "x"}), "list[1]"),
        ] {
            let (desired, live) = (object(json!([own])), object(json!([own, extra])));
            let pair = Pair::new(Comparer::new(), desired, live, Value::Null).unwrap();
            let path =
                StablePaths::new(&pair).of(&"list[1]".parse().unwrap(), [None, Some(&extra)]);
            assert_eq!(path.to_string(), expected);
        }
    }
}
