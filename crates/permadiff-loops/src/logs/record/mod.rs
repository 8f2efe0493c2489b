//! Puts the lines of a program's log together into records, whichever library wrote them.

mod header;
mod pairs;

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use serde_json::Value;

use self::header::{Header, MESSAGE_KEYS, Syntax};
use super::members::{self, Members};
use super::{go, pattern, time};

/// The rest of a longer record is dropped.
const MAX_RECORD_BYTES: usize = 2 << 20;

/// stern puts a namespace, a pod and a container before a line.
const MAX_SOURCE_WORDS: usize = 3;

pub(super) const LEVEL_KEYS: &[&str] =
    &["level", "log.level", "severity", "lvl", "levelname", "@l"];
const TIME_KEYS: &[&str] = &["ts", "time", "timestamp", "@timestamp", "t", "@t", "asctime"];
const LOGGER_KEYS: &[&str] = &["logger", "log.logger", "loggerName", "component", "controller"];

/// The time that `kubectl logs --timestamps` adds, and what a container runtime or Loki adds after it.
static STAMP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)) (?:std(?:out|err) ([PF])(?: |$)|\{(?:\w+="[^"]*",? ?)*\} )?"#,
    )
});
/// A thread, a logger or a caller between the level and the message.
static LOGGER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:\[[^\]/]*\] +|(\S+)(?:\t| {3,}| +- +)|- +)"));

/// The spans that Rust's tracing prints before a message, up to the last one that has fields.
static SPANS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:(?:[\w ]+:)*[\w ]*\w\{[\w.]+=[^{}\n]*\}:)+(?:[\w ]*\w:)* (?:\w[\w:]*: )?")
});

pub(super) struct Record {
    pub at: Option<Timestamp>,
    pub is_error: bool,
    pub logger: Option<String>,
    /// It may have several lines.
    pub message: String,
    pub fields: Members,
}

/// Whether a record starts at the start of this text.
pub(super) fn begins(text: &str) -> bool {
    header::read(text, false).is_some()
}

#[derive(Default)]
pub(super) struct Records {
    open: Option<(Header, String)>,
    /// What kubectl, stern or Compose put before each line of the open record.
    source: String,
    /// The pieces so far of a line that a container runtime has cut up.
    pieces: String,
    /// The open record has a time before its own header, so each of its lines will have one.
    is_stamped: bool,
}

impl Records {
    /// Returns the record before this line, if the line starts another.
    pub(super) fn line(&mut self, line: &str) -> Option<Record> {
        let line = self.without_source(line);
        let found = STAMP.captures(line);
        let rest = &line[found.as_ref().map_or(0, |found| found[0].len())..];
        let stamp = found.as_ref().and_then(|found| time::parse(&found[1]));
        let tag = found.as_ref().and_then(|found| found.get(2));
        append(&mut self.pieces, rest);
        if tag.is_some_and(|tag| tag.as_str() == "P") {
            return None;
        }
        let rest = std::mem::take(&mut self.pieces);
        // A program that logs only a time and a message looks just like kubectl's timestamps.
        let start = header::read(&rest, stamp.is_some()).or_else(|| {
            let is_own_time = tag.is_none() && !self.is_stamped;
            header::read(line, false)
                .filter(|_| is_own_time && rest.starts_with(char::is_alphabetic))
        });
        let Some((header, text)) = start else {
            if let Some((_, text)) = &mut self.open {
                append(text, &format!("\n{rest}"));
            }
            return None;
        };
        let before = self.finish();
        self.is_stamped = stamp.is_some()
            && begins(&rest)
            && (header.at.is_some() || header.syntax != Syntax::Text);
        self.open = Some((Header { at: header.at.or(stamp), ..header }, text.to_owned()));
        before
    }

    pub(super) fn finish(&mut self) -> Option<Record> {
        self.is_stamped = false;
        self.open.take().map(|(header, text)| Record::new(header, &text))
    }

    /// The words before a record's header name its source. Its other lines have them too.
    fn without_source<'a>(&mut self, line: &'a str) -> &'a str {
        if let Some(rest) = line.strip_prefix(&self.source).filter(|_| !self.source.is_empty()) {
            return rest;
        }
        if !line.starts_with(|c: char| c.is_alphanumeric() || c == '[')
            || STAMP.is_match(line)
            || begins(line)
        {
            return line;
        }
        let is_name = |word: &&str| {
            *word == "|" || (word.contains(char::is_alphabetic) && !word.ends_with(':'))
        };
        let mut rest = line;
        for _ in 0..MAX_SOURCE_WORDS {
            let Some((_, after)) = rest.split_once(' ').filter(|(word, _)| is_name(word)) else {
                break;
            };
            rest = after.trim_start();
            if STAMP.is_match(rest) || begins(rest) {
                line[..line.len() - rest.len()].clone_into(&mut self.source);
                return rest;
            }
        }
        line
    }
}

fn append(text: &mut String, more: &str) {
    text.push_str(&more[..more.floor_char_boundary(MAX_RECORD_BYTES.saturating_sub(text.len()))]);
}

impl Record {
    fn new(header: Header, text: &str) -> Self {
        let (mut logger, mut text) = (None, text);
        let (mut message, mut fields) = match header.syntax {
            Syntax::Json => json_record(text),
            Syntax::Logfmt => {
                let (fields, after) = pairs::read(text);
                (after.to_owned(), fields)
            }
            Syntax::Text => {
                while let Some(found) = LOGGER.captures(text)
                    && !text[found[0].len()..].starts_with('{')
                {
                    logger = logger.or(found.get(1).map(|name| name.as_str()));
                    text = &text[found[0].len()..];
                }
                let spans = SPANS.find(text).map_or("", |spans| spans.as_str());
                let (message, own) = text_record(&text[spans.len()..]);
                let (outer, _) = pairs::read(&spans.replace(['{', '}'], " "));
                (message, outer.into_iter().chain(own).collect())
            }
        };
        if (header.syntax != Syntax::Text
            || text.starts_with("\"msg\"=")
            || text.contains(" \"msg\"="))
            && let Some(Value::String(own)) =
                MESSAGE_KEYS.iter().find_map(|key| fields.remove(*key))
        {
            message = own + message.strip_prefix(text).unwrap_or(&message);
        }
        // client-go logs every Event with one and the same message.
        if message == "Event occurred"
            && let Some(Value::String(own)) = fields.remove("message")
        {
            message = own;
        }
        let first = |keys: &[&str]| keys.iter().find_map(|key| members::text(&fields, key));
        Self {
            at: TIME_KEYS.iter().find_map(|key| time::of_value(fields.get(*key)?)).or(header.at),
            is_error: header.is_error || first(LEVEL_KEYS).is_some_and(header::is_error),
            logger: logger.or(first(LOGGER_KEYS)).map(str::to_owned),
            message,
            fields,
        }
    }
}

/// The lines that follow the object, and its fields.
fn json_record(text: &str) -> (String, Members) {
    let (mut fields, after) = match members::next_value(text) {
        Some((Value::Object(fields), after)) => (fields, after),
        _ => (members::read(text), ""),
    };
    // Rust's tracing and log4j keep a record's own fields one level down.
    for nested in ["fields", "span", "contextMap", "mdc"] {
        if let Some(Value::Object(inner)) = fields.remove(nested) {
            fields = inner.into_iter().chain(fields).collect();
        }
    }
    (after.find('\n').map_or("", |start| &after[start..]).to_owned(), fields)
}

fn text_record(text: &str) -> (String, Members) {
    if let Some(quoted) = text.strip_prefix('"')
        && let (message, Some(rest)) = go::unquote(quoted)
        && !rest.starts_with('=')
    {
        let (fields, after) = pairs::read(rest);
        return (message + after, fields);
    }
    // zap ends the message with its fields, and a stack trace may follow them.
    let first_line = text.lines().next().unwrap_or_default();
    let last_line = text.trim_end().rfind('\n').map_or(0, |end| end + 1);
    for (start, line) in [(0, first_line), (last_line, &text[last_line..])] {
        let tabbed = line.rfind("\t{\"");
        let spaced = line.match_indices(" {\"").take(8).map(|(offset, _)| offset);
        let spaced = spaced.filter(|offset| !line[..*offset].ends_with([':', '=', ',']));
        for offset in tabbed.into_iter().chain(spaced) {
            if let Ok(Value::Object(fields)) = line[offset..].parse()
                && !fields.contains_key("op")
                && !fields.contains_key("metadata")
            {
                return (text[..start + offset].to_owned(), fields);
            }
        }
    }
    (text.to_owned(), pairs::read(first_line).0)
}
