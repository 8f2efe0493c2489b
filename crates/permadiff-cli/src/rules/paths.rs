//! Takes paths apart, and names list items in a way that outlasts a change of position.

use permadiff::{Path, Segment};
use serde_json::Value;

/// Fields that tell one list item from another, best first. None of them holds a payload.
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

/// The first `length` segments.
pub fn prefix(path: &Path, length: usize) -> Path {
    path.segments().iter().take(length).cloned().collect()
}

pub fn parent(path: &Path) -> Path {
    prefix(path, path.segments().len().saturating_sub(1))
}

pub fn value_at<'v>(path: &Path, object: &'v Value) -> Option<&'v Value> {
    path.select(object).first().map(|(_, value)| *value)
}

pub fn is_index(segment: &Segment) -> bool {
    matches!(segment, Segment::Index(_))
}

pub fn is_item(segment: &Segment) -> bool {
    matches!(
        segment,
        Segment::Index(_) | Segment::Item(_) | Segment::ItemGlob(_) | Segment::AnyItem
    )
}

pub fn ends_in_index(path: &Path) -> bool {
    path.segments().last().is_some_and(is_index)
}

/// The path with `[*]` for each item segment that `widens` picks.
pub fn any_item(path: &Path, widens: impl Fn(&Segment) -> bool) -> Path {
    let widen =
        |segment: &Segment| if widens(segment) { Segment::AnyItem } else { segment.clone() };
    path.segments().iter().map(widen).collect()
}

/// The JSON pointer of a path that has only fields and indexes.
pub fn pointer(path: &Path) -> Option<String> {
    let token = |segment: &Segment| match segment {
        Segment::Field(key) => Some(format!("/{}", key.replace('~', "~0").replace('/', "~1"))),
        Segment::Index(index) => Some(format!("/{index}")),
        _ => None,
    };
    path.segments().iter().map(token).collect()
}

/// The glob that matches just this text.
pub fn literal_glob(text: &str) -> String {
    text.replace('\\', "\\\\").replace('*', "\\*")
}

/// The literal texts between a glob's stars. A glob without a star has one.
pub fn glob_parts(glob: &str) -> Vec<String> {
    let (mut parts, mut part) = (Vec::new(), String::new());
    let mut characters = glob.chars();
    while let Some(character) = characters.next() {
        match character {
            '*' => parts.push(std::mem::take(&mut part)),
            '\\' => part.push(characters.next().unwrap_or('\\')),
            _ => part.push(character),
        }
    }
    parts.push(part);
    parts
}

/// The only text that a glob matches, if it has no star.
pub fn glob_literal(glob: &str) -> Option<String> {
    <[String; 1]>::try_from(glob_parts(glob)).ok().map(|[text]| text)
}

pub fn glob_matches(glob: &str, text: &str) -> bool {
    let pattern = Path::from_iter([Segment::Glob(glob.to_owned())]);
    pattern.covers(&Path::from_iter([Segment::Field(text.to_owned().into())]))
}

/// A difference, in the two objects that it lies between.
pub struct Site<'a> {
    pub path: &'a Path,
    /// The values at the path.
    pub values: [Option<&'a Value>; 2],
    /// Desired and live.
    pub objects: [&'a Value; 2],
}

impl Site<'_> {
    /// The path, with a selector such as `[key=mesh]` for each index whose item has one.
    pub fn stable_path(&self) -> Path {
        let mut stable: Vec<Segment> = Vec::new();
        for (depth, segment) in self.path.segments().iter().enumerate() {
            let Segment::Index(index) = segment else {
                stable.push(segment.clone());
                continue;
            };
            let list: Path = stable.iter().cloned().collect();
            let [desired, live] = self.objects.map(|object| {
                value_at(&list, object).and_then(Value::as_array).map_or(&[][..], Vec::as_slice)
            });
            let is_last = depth + 1 == self.path.segments().len();
            let selector = match self.values {
                [Some(item), None] if is_last => selector(item, &[(desired, 1), (live, 0)]),
                [None, Some(item)] if is_last => selector(item, &[(desired, 0), (live, 1)]),
                _ => live.get(*index).and_then(|item| selector(item, &[(desired, 1), (live, 1)])),
            };
            stable.push(selector.unwrap_or_else(|| segment.clone()));
        }
        stable.into_iter().collect()
    }
}

/// The shortest selector for `item` that picks the given number of items in each list.
pub fn selector(item: &Value, lists: &[(&[Value], usize)]) -> Option<Segment> {
    let mut keys = Vec::new();
    for field in IDENTIFYING_FIELDS {
        let text = match &item[field] {
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            _ => continue,
        };
        keys.push((field.to_owned(), text));
        let is_alike = |other: &&Value| keys.iter().all(|(key, _)| other[key] == item[key]);
        if lists.iter().all(|(list, count)| list.iter().filter(is_alike).count() == *count) {
            return Some(Segment::Item(keys));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_extra_item_gets_a_selector_that_spares_the_owners_items() {
        let own = json!({"key": "gpu", "effect": "NoSchedule"});
        for (extra, expected) in [
            (json!({"key": "mesh", "effect": "NoSchedule"}), "list[key=mesh]"),
            (json!({"key": "gpu", "effect": "NoExecute"}), "list[key=gpu,effect=NoExecute]"),
            (json!({"key": "gpu", "effect": "NoSchedule", "value": "x"}), "list[1]"),
        ] {
            let (desired, live) = (json!({"list": [own]}), json!({"list": [own, extra]}));
            let path = "list[1]".parse().unwrap();
            let site =
                Site { path: &path, values: [None, Some(&extra)], objects: [&desired, &live] };
            assert_eq!(site.stable_path().to_string(), expected);
        }
    }

    #[test]
    fn globs_split_at_unescaped_stars() {
        assert_eq!(glob_parts(r"a*b\*c*"), ["a", "b*c", ""]);
        assert_eq!(glob_literal(&literal_glob(r"a\*")).unwrap(), r"a\*");
    }
}
