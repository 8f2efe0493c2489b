//! Reads a path with its two values, and a path alone, out of running text.

use std::sync::LazyLock;

use permadiff::Path;
use regex::{Captures, Regex};
use serde_json::Value;

use super::{Claim, MAX_CLAIMS, path};
use crate::logs::{literal, pattern};

const PATH: &str = r#"(?:\{(?<type>[^{}\s]+)\})?(?<path>/[\w./~-]+|\.?[A-Za-z][\w.-]*(?:\[[^\]\n]{0,300}\][\w.-]*)*)"#;
/// Where the words around it are common, a single word would too often be taken for a field.
const DOTTED_PATH: &str = r"(?<path>\.?[A-Za-z]\w*\.[\w.-]*(?:\[[^\]\n]{0,300}\][\w.-]*)*)";
const VALUE: &str = r#""(?:[^"\\]|\\.)*"|'[^'\n]*'|<[^>\n]*>|\S*\{[^\n]*?\}+|\w*\[[^\]\n]*\]|(?:[^\s,;\]()]|\([^\s()]*\))*"#;

/// go-cmp's older report, and apimachinery's `ObjectReflectDiff`.
static REMOVED_AND_ADDED: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [
        format!(r"{PATH}:\n\s*[-a]: (?<old>.*)\n\s*[+b]: (?<new>.*)"),
        format!(r"{PATH}: ?-(?<old>{VALUE}) \+(?<new>{VALUE})"),
    ]
    .map(|it| pattern(&it))
});
static TWO_VALUES: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        format!(r#""(?<path>[\w.%#/-]+)": ?[&*]?[\w.]*\{{Old: ?(?<old>{VALUE}), New: ?(?<new>{VALUE})"#),
        format!(r#"{PATH}["']? ?: (?<old>{VALUE}) (?:!=|->|=>|→) (?<new>{VALUE})"#),
        format!(r#"{PATH}["']?:? (?:(?:has |was )?(?:changed|updated|differs):? )?from (?<old>{VALUE}) to (?<new>{VALUE})"#),
        format!(r#"{DOTTED_PATH}["']?:? (?:expected|want(?:ed)?|desired):? (?<new>{VALUE}),? (?:but )?(?:got|found|actual|have|current):? (?<old>{VALUE})"#),
        format!(r#"{DOTTED_PATH}["']?:? (?:is|got|found|actual|have|current):? (?<old>{VALUE}),? (?:but )?(?:should be|expected|want(?:ed)?|desired):? (?<new>{VALUE})"#),
    ]
    .map(|it| pattern(&it))
});
static SETTING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)'(\.[A-Z][^'\s]*)' = '(.*)'$"));
static NAMED_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"differs? in (?<field>[A-Za-z][\w.]*)|(?:^|[\s\['\x22(])(?<path>[./]?(?:[sS]pec|metadata|Template)[./][\w./\[\]~-]*\w)",
    )
});

/// The value after the minus counts as live.
pub(super) fn removed_and_added(text: &str) -> Vec<Claim> {
    first_that_matches(&*REMOVED_AND_ADDED, text)
}

/// The first value counts as live.
pub(super) fn two_values(text: &str) -> Vec<Claim> {
    first_that_matches(&*TWO_VALUES, text)
}

/// Lines such as `'.Spec.Replicas' = '3'`, which give only the new value.
pub(super) fn settings(text: &str) -> Vec<Claim> {
    let found = SETTING.captures_iter(text).take(MAX_CLAIMS).map(|found| found.extract().1);
    found.filter_map(|[field, new]| Some(Claim::setting(path(field)?, value(new)))).collect()
}

/// The fields that a sentence blames without their values.
pub(in crate::logs::general) fn named_fields(text: &str) -> Vec<Path> {
    let names = NAMED_FIELD.captures_iter(text).take(8);
    names.filter_map(|found| path(found.name("field").or(found.name("path"))?.as_str())).collect()
}

fn first_that_matches(patterns: &[Regex], text: &str) -> Vec<Claim> {
    let Some(pattern) = patterns.iter().find(|it| it.is_match(text)) else { return Vec::new() };
    pattern.captures_iter(text).take(MAX_CLAIMS).filter_map(|found| claim(&found)).collect()
}

fn claim(found: &Captures<'_>) -> Option<Claim> {
    let path = path(&found["path"]).unwrap_or_else(|| Path::from_fields(&[&found["path"]]));
    // The last value may end its sentence, but the dot of a DNS name can be the whole difference.
    let [old, new] = [("old", "new"), ("new", "old")].map(|(side, other)| {
        let text = &found[side];
        let bare =
            text.strip_suffix('.').filter(|it| found[0].ends_with(text) && *it != &found[other]);
        value(bare.unwrap_or(text))
    });
    let claim = Claim::between(path, old, new);
    Some(claim.under(found.name("type").map_or("", |it| it.as_str())))
}

pub(super) fn value(text: &str) -> Value {
    const ABSENT: &[&str] = &[
        "\"nil\"",
        "\"<nil>\"",
        "<non-existent>",
        "<nil pointer>",
        "<nil slice>",
        "<nil map>",
        "<no value>",
        "<does not have key>",
    ];
    let text = text.trim();
    match text.parse() {
        _ if ABSENT.contains(&text) => Value::Null,
        Ok(json @ (Value::Object(_) | Value::Array(_))) => json,
        _ => literal::value(text),
    }
}
