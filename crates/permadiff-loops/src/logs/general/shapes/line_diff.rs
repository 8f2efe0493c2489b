//! Reads a diff of lines, by putting the text of each side together again and reading that.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use permadiff::{Path, yaml};
use regex::Regex;
use serde_json::Value;

use super::Claim;
use crate::logs::{literal, pattern};

/// The first line of go-cmp's output, or of indented JSON. It may end a line of the message.
static ROOT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)(?:^|[\s=:])([&*]?[\w.\[\]]*(?: ?\{\})?)[{(]\s*$"));
static ENTRY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^(\s*)(?:- )?"?([\w./-]+)"?\s*[:=]\s*(.*?),?\s*$"#));

/// The removed lines count as live. A text with no added line is taken for a diff only if it
/// `is_diff`, since the lists of YAML look the same.
pub(super) fn read(text: &str, is_diff: bool) -> Vec<Claim> {
    let Some(sides) = sides(text, is_diff) else { return Vec::new() };
    let claims = braces(&sides).unwrap_or_else(|| self::text(&sides));
    claims.into_iter().filter(|claim| claim.live != claim.desired).collect()
}

fn sides(text: &str, is_diff: bool) -> Option<[String; 2]> {
    let (first, rest) = text.split_once('\n')?;
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let margin = rest.lines().filter(|line| !line.trim().is_empty()).map(indent).min()?;
    let is_marked = |line: &str| line.starts_with(['-', '+']);
    let first = Some(first).filter(|line| is_marked(line) || ROOT.is_match(line));
    let lines = first.into_iter().chain(rest.lines().filter_map(|line| line.get(margin..)));
    let (mut old, mut new, mut removes, mut adds) = (String::new(), String::new(), false, false);
    for line in lines {
        let (to_old, to_new, content) = match line.as_bytes() {
            [b'-', b'-', b'-', ..]
            | [b'+', b'+', b'+', b' ', ..]
            | [b'@', b'@', ..]
            | [b'\\', ..] => continue,
            [b'-', ..] => (true, false, &line[1..]),
            [b'+', ..] => (false, true, &line[1..]),
            _ => (true, true, line.strip_prefix(' ').unwrap_or(line)),
        };
        (removes, adds) = (removes || !to_new, adds || !to_old);
        for (side, _) in [(&mut old, to_old), (&mut new, to_new)].into_iter().filter(|it| it.1) {
            side.extend([content, "\n"]);
        }
    }
    (adds || (removes && (is_diff || ROOT.is_match(&old)))).then_some([old, new])
}

/// go-cmp's output, or JSON.
fn braces(sides: &[String; 2]) -> Option<Vec<Claim>> {
    let [old, new] = sides.each_ref().map(|side| {
        let start = side.split_inclusive('\n').take(3).map(str::len).sum();
        let root = ROOT.captures(&side[..start])?.get(1)?;
        // A key before the brace shows that the diff starts in the middle of an object.
        let line = side[..root.start()].rsplit('\n').next()?;
        (!line.trim_end().ends_with("\":")).then_some(())?;
        // Logs cut long diffs off.
        let closed = format!("{}{}", &side[root.start()..], "\n}".repeat(32));
        Some((root.as_str(), literal::leading(&closed)?.0))
    });
    let ((go_type, mut old), (_, mut new)) = old.zip(new)?;
    // The program compared two documents as text.
    if let (Value::String(old), Value::String(new)) = (&old, &new) {
        return Some(text(&[old.clone(), new.clone()]));
    }
    if go_type.ends_with("Unstructured") {
        [old, new] = [old, new].map(|side| side.get("object").cloned().unwrap_or(side));
    }
    Some(vec![Claim::between(Path::default(), old, new).under(go_type)])
}

fn text(sides: &[String; 2]) -> Vec<Claim> {
    documents(sides).unwrap_or_else(|| entries(sides))
}

/// YAML, with any number of objects.
fn documents(sides: &[String; 2]) -> Option<Vec<Claim>> {
    let [old, new] = sides.each_ref().map(|side| {
        let documents = yaml::parse(side).ok()?.into_iter().map(|it| it.into_value());
        let documents: Vec<Value> = documents.filter(|it| !it.is_null()).collect();
        documents.iter().all(Value::is_object).then_some(documents)
    });
    let (old, new) = old.zip(new).filter(|(old, new)| old.len() == new.len())?;
    let claims = old.into_iter().zip(new).filter(|(old, new)| old != new);
    Some(claims.map(|(old, new)| Claim::between(Path::default(), old, new)).collect())
}

/// Hunks that are no document. Each value is filed under the keys that can be seen above it.
fn entries(sides: &[String; 2]) -> Vec<Claim> {
    let mut values: BTreeMap<Path, [Vec<Value>; 2]> = BTreeMap::new();
    for (side, text) in sides.iter().enumerate() {
        let mut above: Vec<(usize, &str)> = Vec::new();
        for line in text.lines() {
            let entry = ENTRY.captures(line).map(|found| found.extract().1);
            let value = match entry {
                Some([indent, key, value]) => {
                    above.retain(|(depth, _)| *depth < indent.len());
                    above.push((indent.len(), key));
                    value
                }
                None => line.trim_matches([' ', '\t', '-', ',']),
            };
            if value.contains(char::is_alphanumeric) {
                let keys: Vec<&str> = above.iter().map(|(_, key)| *key).take(32).collect();
                values.entry(Path::from_fields(&keys)).or_default()[side]
                    .push(literal::value(value));
            }
        }
    }
    let one = |mut values: Vec<Value>| {
        if values.len() > 1 { values.into() } else { values.pop().unwrap_or_default() }
    };
    let changed = values.into_iter().filter(|(_, [old, new])| old != new);
    changed.map(|(path, [old, new])| Claim::between(path, one(old), one(new))).collect()
}
