//! Durations as Go writes them, and with Prometheus' days and weeks.

const SECOND: i128 = 1_000_000_000;
/// More digits than this cannot change the count of nanoseconds in a week.
const FRACTION_DIGITS: usize = 18;

pub(super) fn nanoseconds(text: &str) -> Option<i128> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = None;
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        total = Some(scaled(number, unit_length(unit)?)?.checked_add(total.unwrap_or(0))?);
        rest = tail;
    }
    total.map(|total| total * sign)
}

fn unit_length(unit: &str) -> Option<i128> {
    Some(match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => SECOND,
        "m" => 60 * SECOND,
        "h" => 3_600 * SECOND,
        "d" => 86_400 * SECOND,
        "w" => 604_800 * SECOND,
        _ => return None,
    })
}

fn scaled(number: &str, unit: i128) -> Option<i128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let fraction = &fraction[..fraction.len().min(FRACTION_DIGITS)];
    let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
    Some(digits.checked_mul(unit)? / 10_i128.pow(u32::try_from(fraction.len()).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_spelling_and_nothing_else() {
        for text in ["90m", "1h30m0s", "1.5h", "+5400s", "5400000ms", ".0625d"] {
            assert_eq!(nanoseconds(text), Some(5_400 * SECOND), "{text}");
        }
        assert_eq!(nanoseconds("1w"), nanoseconds("168h"));
        assert_eq!(nanoseconds("-1us1ns"), Some(-1_001));
        assert_eq!(nanoseconds("0"), Some(0));
        for text in
            ["", "-", "5", "h", "1x", "1.2.3s", ".s", "1h 30m", &format!("{}h", "9".repeat(40))]
        {
            assert_eq!(nanoseconds(text), None, "{text}");
        }
    }
}
