//! Reads `key=value` pairs, as logfmt and klog write them.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::logs::members::{self, Members};
use crate::logs::{go, pattern};

const MAX_PAIRS: usize = 128;

static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:^|\s)"?([A-Za-z@][\w./-]*)"?="#));

/// The pairs up to the end of the line, and the lines that follow it.
pub(super) fn read(mut text: &str) -> (Members, &str) {
    let mut pairs = Members::new();
    for _ in 0..MAX_PAIRS {
        let Some(found) = KEY.captures(&text[..line_end(text)]) else { break };
        let (value, rest) = value(&text[found.get(0).map_or(0, |whole| whole.end())..]);
        pairs.insert(found[1].to_owned(), value);
        text = rest;
    }
    (pairs, &text[line_end(text)..])
}

fn line_end(text: &str) -> usize {
    text.find('\n').unwrap_or(text.len())
}

fn value(text: &str) -> (Value, &str) {
    if let Some(quoted) = text.strip_prefix('"') {
        let (value, rest) = go::unquote(quoted);
        return (value.into(), rest.unwrap_or_default());
    }
    // klog sets a value of several lines between angle brackets, and indents each line.
    if let Some(block) = text.strip_prefix("<\n") {
        let (lines, rest) = block.split_once("\n >").unwrap_or((block, ""));
        return (format!("\n{lines}").replace("\n\t", "\n").into(), rest);
    }
    let json = text.starts_with(['{', '[']).then(|| members::next_value(text)).flatten();
    json.unwrap_or_else(|| {
        let (word, rest) = text.split_at(text.find([' ', '\t', '\n', '`']).unwrap_or(text.len()));
        (word.into(), rest)
    })
}
