//! Reads values that are labelled as the live side and the desired one.

use std::sync::LazyLock;

use permadiff::Path;
use regex::Regex;
use serde_json::Value;

use super::{Claim, leading_value, path, sentences};
use crate::logs::members::{Members, text};
use crate::logs::{kinds, pattern};
use crate::volatile::words;

const LIVE: &str =
    "current|existing|actual|live|old|observed|found|before|from|got|previous|original|have";
const DESIRED: &str = "desired|expected|new|modified|wanted|want|after|to|target|required|updated";

/// Words in a key that say nothing about the field.
const FILLERS: &[&str] = &["value", "object", "obj", "resource", "state", "json", "yaml"];

/// Words in the key of a value that tells how far a reconcile has come, and not what it writes.
const PROGRESS: &[&str] = &["generation", "status", "phase", "ready", "time"];

static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r"(?i)\b(?:(?<live>{LIVE})|{DESIRED})(?: (?<noun>\w+))?\s*[:=]\s*"))
});
static PATH_AND_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"(?i)\b(?:(?<live>{LIVE})|{DESIRED}) (?:\w+ )?(?:path|field) (?<path>\S+) (?:has value|is):? ?(?<value>.*)"
    ))
});
static LEGEND: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r"(?i)-(?:{DESIRED}),? \+(?:{LIVE})|\+(?:{LIVE}),? -(?:{DESIRED})"))
});

/// Whether a legend such as `(-want +got)` says that the removed lines are the desired ones.
pub(super) fn is_desired_first(text: &str) -> bool {
    LEGEND.is_match(text)
}

pub(super) fn ends_with_side(text: &str) -> bool {
    LABEL.find_iter(text).last().is_some_and(|label| label.end() == text.len())
}

/// Pairs of fields such as `oldHash` and `newHash`, or `current` and `desired`.
pub(super) fn in_fields(fields: &Members) -> Vec<Claim> {
    let side = |labels: &'static str| {
        fields.iter().filter_map(move |(key, value)| {
            let (sides, stem): (Vec<_>, Vec<_>) =
                words(key).partition(|word| labels.split('|').any(|it| it == word));
            let stem: Vec<_> =
                stem.into_iter().filter(|word| !FILLERS.contains(&word.as_str())).collect();
            let is_progress = key.contains("esourceVersion")
                || stem.iter().any(|it| PROGRESS.contains(&it.as_str()));
            (sides.len() == 1 && !is_progress).then(|| (stem.join("_"), value))
        })
    };
    let stated =
        ["field", "path", "property", "attribute"].iter().find_map(|key| path(text(fields, key)?));
    let pairs = side(LIVE).take(16).filter_map(|(stem, live)| {
        let (_, desired) = side(DESIRED).find(|(other, _)| *other == stem)?;
        let [live, desired] =
            [live, desired].map(|it| it.as_str().map_or_else(|| it.clone(), dump));
        let path = stated.clone().unwrap_or_else(|| place(&stem, &live));
        (live != desired).then(|| Claim::between(path, live, desired))
    });
    pairs.collect()
}

/// Both sides in one message, as in `current: {…}, desired: {…}`.
pub(super) fn in_sentence(mut text: &str) -> Vec<Claim> {
    let mut claim = Claim::default();
    for _ in 0..8 {
        let Some((side, rest)) = labelled(text) else { break };
        let path = if claim.live.is_some() { claim.path } else { side.path };
        claim = Claim {
            path,
            live: claim.live.or(side.live),
            desired: claim.desired.or(side.desired),
            ..claim
        };
        text = rest;
    }
    let sides = claim.live.zip(claim.desired).filter(|(live, desired)| live != desired);
    sides.map(|(live, desired)| Claim::between(claim.path, live, desired)).into_iter().collect()
}

/// A message that gives one side only. Another record may give the other.
pub(super) fn alone(message: &str) -> Option<Claim> {
    if let Some(found) = PATH_AND_VALUE.captures(message) {
        let value = sentences::value(&found["value"]);
        return Some(one_side(found.name("live").is_some(), path(&found["path"])?, value));
    }
    let (claim, _) =
        labelled(message).filter(|_| LABEL.find(message).is_some_and(|it| it.start() == 0))?;
    claim.live.as_ref().or(claim.desired.as_ref())?.is_object().then_some(claim)
}

fn labelled(text: &str) -> Option<(Claim, &str)> {
    let found = LABEL.captures(text)?;
    let (value, rest) = leading_value(&text[found.get(0)?.end()..])?;
    let noun = found.name("noun").map_or(String::new(), |noun| noun.as_str().to_lowercase());
    Some((one_side(found.name("live").is_some(), place(&noun, &value), value), rest))
}

fn one_side(is_live: bool, path: Path, value: Value) -> Claim {
    let claim = Claim::setting(path, value);
    if is_live { claim.swapped() } else { claim }
}

/// Where in the object a value belongs that the log calls `name`.
fn place(name: &str, value: &Value) -> Path {
    let has = |key: &str| value.get(key).is_some();
    match name {
        _ if has("metadata") || has("spec") => Path::default(),
        _ if has("template") => Path::from_fields(&["spec"]),
        _ if has("containers") => Path::from_fields(&["spec", "template", "spec"]),
        "labels" | "annotations" => Path::from_fields(&["metadata", name]),
        "" => Path::default(),
        _ if value.is_object() && kinds::builtin(name).is_some() => Path::from_fields(&["spec"]),
        _ => Path::from_fields(&[name]),
    }
}

/// A value that was logged as text.
fn dump(text: &str) -> Value {
    let documents = || permadiff::yaml::parse(text).ok()?.pop().map(|it| it.into_value());
    match sentences::value(text) {
        value @ (Value::Object(_) | Value::Array(_) | Value::Null) => value,
        _ if text.contains('\n') => {
            documents().filter(Value::is_object).unwrap_or_else(|| text.into())
        }
        _ => text.into(),
    }
}
