//! Recognises a string whose parts only come in another order.

use std::sync::LazyLock;

use permadiff::{Comparer, Rules};
use serde_json::{Value, json};

use crate::differ::same_items;

/// Compares two strings in each mode, in a field of the mode's name.
static MODES: LazyLock<Comparer> = LazyLock::new(|| {
    let rules = "{apiVersion: permadiff/v1, kind: Rules, rules: [{compare: \
                 {spec.json-unordered: json-unordered, spec.ini: ini, spec.comma-set: comma-set}}]}";
    Comparer::new().rules(Rules::parse(rules, "shuffles").expect("the built-in rule is valid"))
});

/// Whether two strings, or the strings at each place of two lists, hold the same parts.
pub(crate) fn is_shuffle(old: &Value, new: &Value) -> bool {
    all_texts(old, new, |old, new| text_mode(old, new).is_some() || has_same_parts(old, new))
}

/// The rules' mode under which the two values are the same, although their order differs.
pub(crate) fn mode(old: &Value, new: &Value) -> Option<&'static str> {
    let holds = |mode: &&str| all_texts(old, new, |old, new| text_mode(old, new) == Some(mode));
    ["json-unordered", "ini", "comma-set"].into_iter().find(holds)
}

/// Whether the values differ, and only in strings that pass the test.
fn all_texts(old: &Value, new: &Value, test: impl Fn(&str, &str) -> bool) -> bool {
    let passes = |(old, new): (&Value, &Value)| {
        old == new || old.as_str().zip(new.as_str()).is_some_and(|(old, new)| test(old, new))
    };
    old != new
        && match (old, new) {
            (Value::Array(old), Value::Array(new)) => {
                old.len() == new.len() && old.iter().zip(new).all(passes)
            }
            _ => passes((old, new)),
        }
}

fn text_mode(old: &str, new: &str) -> Option<&'static str> {
    // The modes also pass over comments, and a timestamp in a comment is no shuffle.
    let visible = |text: &str| text.bytes().filter(u8::is_ascii_graphic).collect::<Vec<_>>();
    if !same_items(visible(old), visible(new)) {
        return None;
    }
    let mode = match old {
        _ if is_json(old) => "json-unordered",
        _ if is_multiline(old) => "ini",
        _ => "comma-set",
    };
    let object = |text: &str| {
        json!({"apiVersion": "permadiff/v1", "kind": "Value", "metadata": {"name": "value"},
               "spec": {mode: text}})
    };
    let report = MODES.compare_values(&object(new), &object(old)).ok()?;
    report.changes().is_empty().then_some(mode)
}

/// Shuffles that no mode covers: lines within their block, flags, and words.
fn has_same_parts(old: &str, new: &str) -> bool {
    let words = |text| Vec::from_iter(str::split(text, [' ', ';']));
    let flags = |text| Vec::from_iter(str::split(text, " -").map(|it| it.trim_start_matches('-')));
    match old {
        _ if is_json(old) => false,
        _ if is_multiline(old) => same_items(lines_in_blocks(old), lines_in_blocks(new)),
        _ if old.contains(" -") => same_items(flags(old), flags(new)),
        _ => same_items(words(old), words(new)),
    }
}

/// Each line, after the section header and the less indented lines that it stands under.
fn lines_in_blocks(text: &str) -> Vec<Vec<&str>> {
    let depth = |line: &str| match line.starts_with('[') {
        true => 0,
        false => 1 + line.len() - line.trim_start().len(),
    };
    let mut above: Vec<&str> = Vec::new();
    let lines = text.lines().filter(|line| !line.trim().is_empty()).map(|line| {
        above.retain(|parent| depth(parent) < depth(line));
        above.push(line);
        above.clone()
    });
    lines.collect()
}

fn is_json(text: &str) -> bool {
    text.trim_start().starts_with(['[', '{']) && text.parse::<Value>().is_ok()
}

fn is_multiline(text: &str) -> bool {
    text.trim().contains('\n')
}
