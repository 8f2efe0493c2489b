//! Picks the spelling of a value that ends a loop.

use serde_json::Value;

use crate::finding::Difference;

/// The spelling that survives a round trip through the API server and through a Go program.
///
/// It need not be the shortest, as `1536Mi` for `1.5Gi` shows. Nor need it be the live one: a custom
/// resource is stored as it was typed, and its operator then writes the canonical spelling.
pub(super) fn lasting(field: &Difference) -> Option<&Value> {
    let live = field.desired_and_live().map(|(_, live)| live);
    let values = || live.into_iter().chain(field.values()).filter(|value| !value.is_null());
    let find = |is_wanted: fn(&str) -> bool| values().find(|it| it.as_str().is_some_and(is_wanted));
    let shortest = |is_wanted: fn(&Value) -> bool| {
        values().filter(|value| is_wanted(value)).min_by_key(|value| value.to_string().len())
    };
    let is_canonical = |value: &Value| value.as_str().is_some_and(is_canonical_quantity);
    find(is_go_duration)
        .or(live.filter(|live| is_canonical(live)))
        .or_else(|| shortest(is_canonical))
        .or(live)
        .or_else(|| shortest(|_| true))
}

/// A whole number with the largest suffix that keeps it whole.
fn is_canonical_quantity(text: &str) -> bool {
    let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let step = match &text[digits.len()..] {
        "" | "n" | "u" | "m" | "k" | "M" | "G" | "T" | "P" | "E" => 1000,
        "Ki" | "Mi" | "Gi" | "Ti" | "Pi" | "Ei" => 1024,
        _ => return false,
    };
    let is_reduced = |number: u128| !number.is_multiple_of(step) && number.to_string() == digits;
    text == "0" || digits.parse().is_ok_and(is_reduced)
}

/// Go prints every unit from the largest down to seconds, as in `1h0m0s`.
fn is_go_duration(text: &str) -> bool {
    let units: String = text.chars().filter(|c| !c.is_ascii_digit()).collect();
    let mut below_hours = text.rsplit(['h', 'm', 's']).skip(1).take(2);
    ["s", "ms", "hms"].contains(&units.as_str())
        && below_hours.all(|number| number.parse::<u8>().is_ok_and(|number| number < 60))
}
