//! Finds the lists and maps that another tool's write replaces whole.

use jsonptr::Pointer;
use permadiff::ownership::Holdings;
use permadiff::{Comparer, Path, Rule, Segment, glob};
use serde_json::{Value, json};

use crate::Pair;

/// Where a rule names a kind without its group, these are the likely ones.
const USUAL_GROUPS: [&str; 3] = ["", "apps", "batch"];

/// The outermost list above `path` that a merge patch replaces whole.
pub fn list(pair: &Pair, path: &Path) -> Option<Path> {
    list_in(&pair.comparer, pair.sides().next()?, path)
}

/// The same for a rule's path. Without objects, a kind that is not built in may have any list.
pub fn list_for_rule<'a>(
    rule: &Rule,
    path: &Path,
    pairs: impl Iterator<Item = &'a Pair>,
) -> Option<Path> {
    let mut pairs = pairs.peekable();
    if pairs.peek().is_some() {
        return pairs.find_map(|pair| {
            let mut places = pair.sides().flat_map(|side| path.select(side));
            let found = places.find_map(|(pointer, _)| list(pair, &path_of(&pointer, pair)));
            // The rule's own spelling reads better than positions.
            list(pair, path).filter(|_| !path.segments().contains(&Segment::AnyDepth)).or(found)
        });
    }
    let kind = rule.kind().and_then(glob::literal).unwrap_or_else(|| "*".to_owned());
    let groups = rule.group().map_or(USUAL_GROUPS.to_vec(), |group| vec![group]);
    let versions =
        groups.iter().map(|group| format!("{group}/v1").trim_start_matches('/').to_owned());
    let built_in = versions.into_iter().find(|it| permadiff::is_namespaced(it, &kind).is_some());
    let sample =
        json!({"apiVersion": built_in.as_deref().unwrap_or("example.com/v1"), "kind": kind});
    list_in(&Comparer::new(), &sample, path)
}

/// Whether `path` lies in a list, map or struct that the manifest sets, and that server-side apply
/// replaces whole.
pub fn is_replaced(pair: &Pair, path: &Path) -> bool {
    let holdings = pair.sides().next().and_then(|side| Holdings::new(&pair.comparer, side));
    let atomic = holdings.into_iter().flat_map(|it| it.atomic_above(path)).map(|(above, _)| above);
    atomic.chain(list(pair, path)).any(|it| it.get(&pair.desired).is_some_and(|it| !it.is_null()))
}

/// The path that a JSON pointer into one of the sides stands for.
pub fn path_of(pointer: &str, pair: &Pair) -> Path {
    let side = pair.sides().find(|side| side.pointer(pointer).is_some());
    let mut value = side.unwrap_or(&Value::Null);
    let tokens = Pointer::parse(pointer).into_iter().flat_map(Pointer::tokens);
    let step = |token: jsonptr::Token<'_>| {
        let key = token.decoded().into_owned();
        let index = key.parse::<usize>().ok().filter(|_| value.is_array());
        value = index.map_or(&value[&key], |index| &value[index]);
        index.map_or(Segment::Field(key.into()), Segment::Index)
    };
    tokens.map(step).collect()
}

/// A merge patch knows the keys of built-in kinds only.
fn list_in(comparer: &Comparer, object: &Value, path: &Path) -> Option<Path> {
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or(""));
    let is_custom = permadiff::is_namespaced(api_version, kind).is_none();
    let by_schema = Holdings::new(comparer, object)?.atomic_above(path);
    let segments = path.segments();
    let lists =
        (1..segments.len()).filter(|&depth| segments[depth].is_item()).map(|it| path.prefix(it));
    lists.into_iter().find(|list| is_custom || by_schema.contains(&(list.clone(), true)))
}
