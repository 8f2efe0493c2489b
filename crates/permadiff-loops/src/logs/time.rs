//! Timestamps in logs.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde_json::Value;

/// RFC 3339, a time without a zone, or seconds or milliseconds since 1970.
pub(super) fn parse(text: &str) -> Option<Timestamp> {
    if let Ok(seconds) = text.parse::<f64>() {
        let milliseconds = if seconds > 1e12 { seconds } else { seconds * 1000.0 };
        return (seconds > 1e9).then(|| Timestamp::from_millisecond(milliseconds as i64).ok())?;
    }
    let civil = || Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    text.contains(':').then(|| text.parse().ok().or_else(civil))?
}

/// klog leaves out the year. Such times go into a leap year before any log, to be told apart.
pub(super) fn without_year(month: &str, day: &str, clock: &str) -> Option<Timestamp> {
    parse(&format!("1972-{month}-{day}T{clock}"))
}

pub(super) fn has_year(at: Timestamp) -> bool {
    Offset::UTC.to_datetime(at).year() != 1972
}

pub(super) fn of_value(value: &Value) -> Option<Timestamp> {
    value.as_str().map_or_else(|| parse(&value.to_string()), parse)
}

/// The first timestamp among the words of `text`. One may run into the next, as in `…Z2026-…`.
pub(super) fn first_in(text: &str) -> Option<Timestamp> {
    let words = text.split_whitespace().take(8).flat_map(|word| word.split_inclusive('Z'));
    words.filter(|word| word.starts_with(|c: char| c.is_ascii_digit())).find_map(parse)
}
