//! RFC 3339 timestamps, which the server stores in UTC.

/// Whole seconds since 1970.
pub(super) fn epoch_seconds(text: &str) -> Option<i64> {
    let number = |text: &str, range: std::ops::Range<usize>| {
        text.get(range)?.parse::<u16>().ok().map(i64::from)
    };
    let (year, month, day) = (number(text, 0..4)?, number(text, 5..7)?, number(text, 8..10)?);
    let seconds = number(text, 11..13)? * 3600 + number(text, 14..16)? * 60 + number(text, 17..19)?;
    let zone = text.get(19..)?.trim_start_matches(|c: char| c == '.' || c.is_ascii_digit());
    let offset = || Some(number(zone, 1..3)? * 3600 + number(zone, 4..6)? * 60);
    let offset = match zone.chars().next()? {
        'Z' => 0,
        '+' => offset()?,
        '-' => -offset()?,
        _ => return None,
    };
    Some(epoch_days(year, month, day) * 86_400 + seconds - offset)
}

/// Whole microseconds since 1970.
pub(super) fn epoch_microseconds(text: &str) -> Option<i64> {
    let fraction = text.get(19..)?.strip_prefix('.').unwrap_or_default();
    let digits = fraction.bytes().take_while(u8::is_ascii_digit).chain(std::iter::repeat(b'0'));
    Some(
        digits
            .take(6)
            .fold(epoch_seconds(text)?, |time, digit| time * 10 + i64::from(digit - b'0')),
    )
}

/// Counts years from March, which puts the leap day last.
fn epoch_days(year: i64, month: i64, day: i64) -> i64 {
    const DAYS_BEFORE_1970: i64 = 719_468;
    let year = if month <= 2 { year - 1 } else { year };
    let day_of_year = (153 * ((month + 9) % 12) + 2) / 5 + day - 1;
    year * 365 + year / 4 - year / 100 + year / 400 + day_of_year - DAYS_BEFORE_1970
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zones_and_fractions_do_not_change_the_moment() {
        assert_eq!(epoch_seconds("1970-01-01T00:00:00Z"), Some(0));
        assert_eq!(epoch_seconds("2024-02-29T23:30:00Z"), Some(1_709_249_400));
        assert_eq!(epoch_seconds("2024-03-01T01:00:00.25+01:30"), Some(1_709_249_400));
        assert_eq!(epoch_seconds("2024-02-29T18:30:00-05:00"), Some(1_709_249_400));
        assert_eq!(epoch_seconds("2024-02-29"), None);
    }

    #[test]
    fn digits_count_down_to_the_microsecond() {
        assert_eq!(epoch_microseconds("1970-01-01T00:01:02Z"), Some(62_000_000));
        assert_eq!(epoch_microseconds("1970-01-01T00:01:02.0345679Z"), Some(62_034_567));
    }
}
