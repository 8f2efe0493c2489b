//! Recognises the start of a record: klog's header, JSON, logfmt, or a time and a level.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;

use crate::logs::{pattern, time};

static KLOG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\s*([IWEF])(\d\d)(\d\d) (\d\d:\d\d:\d\d\.\d+)\s+(?:\d+ )?[^\s\]]+:\d+\] ?")
});
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\s*\[?(\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?|\d\.\d+e\+?0?9|\d{10}\.\d+|\d\d:\d\d:\d\d(?:[.,]\d+)?)\]?\s+",
    )
});
static LEVEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\[?(TRACE|DEBUG?|INFO|WARN(?:ING)?|ERROR?|FATAL)(?:\[([^\]]*)\]|\s*\]|:)?\s+")
});
/// The defaults of Python and .NET, which have a logger and no time.
static LEVEL_AND_LOGGER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(DEBUG|INFO|WARNING|ERROR):[\w.-]+:|^(trce|dbug|info|warn|fail): [\w.]+\[\d+\]")
});
/// After a time, a thread or a logger may come first, and the level has more spellings.
static LEVEL_AFTER_TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^ ?(?:- )?(?:[\w\[]\S*\s+(?:- )?){0,2}?\[?(TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|FATAL|DBG|INF|WRN|ERR|LEVEL\(-\d+\)|[DIWE] \|)\s*(?:\]\s*|:?\s+)|^(debug|info|warn|error)\s+",
    )
});
static LOGFMT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^\s*(?:[\w.@-]+=(?:"[^"]*"|\S*) +)*(?:msg|message)="#));
static JSON: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r#"(?s)^ {{0,8}}\{{\s*"(?:.*")?(?:{})"\s*:"#, MESSAGE_KEYS.join("|")))
});

/// The first of these fields that a record has is its message.
pub(super) const MESSAGE_KEYS: &[&str] = &["msg", "message", "Message", "@m", "event"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Syntax {
    Json,
    Logfmt,
    /// A message that fields may follow, as pairs or as a JSON object.
    Text,
}

pub(super) struct Header {
    pub syntax: Syntax,
    pub at: Option<Timestamp>,
    pub is_error: bool,
}

/// The header and what follows it. `is_stamped` says that a time has been taken off the line.
pub(super) fn read(line: &str, is_stamped: bool) -> Option<(Header, &str)> {
    let text = |at, level: &str, rest| {
        Some((Header { syntax: Syntax::Text, at, is_error: is_error(level) }, rest))
    };
    let fields = |syntax| Some((Header { syntax, at: None, is_error: false }, line));
    if JSON.is_match(line) {
        return fields(Syntax::Json);
    }
    if LOGFMT.is_match(line) {
        return fields(Syntax::Logfmt);
    }
    if let Some(found) = KLOG.captures(line) {
        let (whole, [level, month, day, clock]) = found.extract();
        return text(time::without_year(month, day, clock), level, &line[whole.len()..]);
    }
    if let Some((whole, [level])) = LEVEL_AND_LOGGER.captures(line).map(|found| found.extract()) {
        return text(None, level, &line[whole.len()..]);
    }
    let (at, rest) = match TIME.captures(line).map(|found| found.extract()) {
        Some((whole, [stamp])) => {
            let at = time::parse(&stamp.replace('/', "-"));
            (Some(at.or_else(|| time::without_year("01", "01", stamp))), &line[whole.len()..])
        }
        None => (None, line),
    };
    if let Some(found) = LEVEL.captures(rest) {
        let own = found.get(2).and_then(|stamp| time::parse(stamp.as_str()));
        return text(at.flatten().or(own), &found[1], &rest[found[0].len()..]);
    }
    if at.is_none() && !is_stamped {
        return None;
    }
    match LEVEL_AFTER_TIME.captures(rest).map(|found| found.extract()) {
        Some((whole, [level])) => text(at.flatten(), level, &rest[whole.len()..]),
        None if at.is_some() && rest.starts_with(|c: char| c.is_alphabetic() || c == '[') => {
            text(at.flatten(), "", rest)
        }
        None => None,
    }
}

pub(super) fn is_error(level: &str) -> bool {
    level.starts_with(['E', 'e', 'F', 'f'])
}
