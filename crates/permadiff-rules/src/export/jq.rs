//! Writes paths as jq expressions, which Argo CD wraps in `del(...)`.
//!
//! Argo CD drops an expression that fails on an object, and says so only in its debug log. So
//! each step after a wildcard passes over values of another type.

use permadiff::{Path, Segment, glob};
use serde_json::Value;

use super::regex;

/// `None` for a kind of segment that this does not know.
pub fn path(path: &Path) -> Option<String> {
    let mut segments = path.segments();
    // A path covers what lies under it anyway.
    while let [rest @ .., Segment::AnyDepth] = segments {
        segments = rest;
    }
    let mut pipeline = Pipeline::default();
    let mut after_wildcard = false;
    for (depth, segment) in segments.iter().enumerate() {
        let optional = if after_wildcard { "?" } else { "" };
        match segment {
            Segment::Field(key) => pipeline.step(&format!("{}{optional}", field(key))),
            Segment::Index(index) => pipeline.step(&format!("[{index}]{optional}")),
            Segment::Glob(glob) => {
                pipeline.filter("objects");
                pipeline.step(&format!("[keys[] | select({})]", text_matches(glob)));
            }
            Segment::AnyDepth => pipeline.filter(".."),
            Segment::AnyItem | Segment::Item(_) | Segment::ItemGlob(_) => {
                // `[]` would also go through the values of a map.
                if after_wildcard || (*segment == Segment::AnyItem && depth + 1 == segments.len()) {
                    pipeline.filter("arrays");
                }
                pipeline.step("[]?");
                if let Some(condition) = item_condition(segment) {
                    pipeline.filter(&format!("select({condition})"));
                }
            }
            _ => return None,
        }
        after_wildcard |=
            matches!(segment, Segment::Glob(_) | Segment::AnyDepth | Segment::AnyItem);
    }
    Some(pipeline.stages.join(" | "))
}

/// A filter that lets only these values pass.
pub fn one_of(values: &[&Value]) -> String {
    let tests: Vec<String> = values.iter().map(|value| format!(". == {value}")).collect();
    format!("select({})", tests.join(" or "))
}

/// A condition on the text at these fields.
pub fn field_matches(fields: &[&str], glob: &str) -> String {
    let mut place = Pipeline::default();
    fields.iter().for_each(|name| place.step(&format!("{}?", field(name))));
    let place = place.stages.concat();
    match glob::literal(glob) {
        // A selector's text also matches a number or flag that is spelt so.
        Some(text)
            if matches!(serde_json::from_str(&text), Ok(Value::Number(_) | Value::Bool(_))) =>
        {
            format!("({place} | tostring) == {}", Value::from(text))
        }
        // A manifest may leave this key of a port to its default.
        Some(text) if fields == ["protocol"] && text == "TCP" => {
            format!("({place} // \"TCP\") == \"TCP\"")
        }
        Some(text) => format!("{place} == {}", Value::from(text)),
        None => format!("({place} | . != null and (tostring | {}))", text_matches(glob)),
    }
}

fn item_condition(segment: &Segment) -> Option<String> {
    let globs: Vec<(&String, String)> = match segment {
        Segment::Item(keys) => {
            keys.iter().map(|(key, text)| (key, glob::escape(text).into_owned())).collect()
        }
        Segment::ItemGlob(keys) => keys.iter().map(|(key, glob)| (key, glob.clone())).collect(),
        _ => return None,
    };
    let condition = |(key, glob): &(&String, String)| {
        let fields: Vec<&str> = key.split('.').collect();
        let nested = field_matches(&fields, glob);
        // A key with dots names a nested field, as `metadata.name` does, or else one field.
        if fields.len() > 1 {
            format!("({nested} or {})", field_matches(&[key], glob))
        } else {
            nested
        }
    };
    Some(globs.iter().map(condition).collect::<Vec<_>>().join(" and "))
}

fn text_matches(glob: &str) -> String {
    match &glob::parts(glob)[..] {
        [start, end] if end.is_empty() => format!("startswith({})", Value::from(start.as_str())),
        [start, end] if start.is_empty() => format!("endswith({})", Value::from(end.as_str())),
        _ => format!("test({})", Value::from(format!(r"\A{}\z", regex::of_glob(glob, r"[\s\S]*")))),
    }
}

fn field(key: &str) -> String {
    let is_identifier = key.starts_with(|c: char| c.is_ascii_alphabetic())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_identifier { format!(".{key}") } else { format!("[{}]", Value::from(key)) }
}

/// Stages that are joined by `|`.
#[derive(Default)]
struct Pipeline {
    stages: Vec<String>,
    /// Whether the last stage is a path, to which a step can be appended.
    is_open: bool,
}

impl Pipeline {
    fn step(&mut self, step: &str) {
        match self.stages.last_mut().filter(|_| self.is_open) {
            Some(stage) => stage.push_str(step),
            None => self.stages.push(format!(".{}", step.trim_start_matches('.'))),
        }
        self.is_open = true;
    }

    fn filter(&mut self, filter: &str) {
        self.stages.push(filter.to_owned());
        self.is_open = false;
    }
}
