//! Resource quantities, read exactly as the API server reads them.

use std::cmp::Ordering;
use std::fmt;

use serde_json::Value;

/// Decimal places that the server keeps when it parses a quantity.
const NANO_PLACES: i64 = 9;
/// Decimal places that the server keeps in a `ResourceList`.
const MILLI_PLACES: i64 = 3;
/// As many digits as always fit a `u64`.
const HEAD_DIGITS: usize = 19;
/// Leading zeros that leave room for a multiplication by 2^60 and a carry from rounding.
const HEADROOM: usize = 20;
/// Numbers with more integer digits than this are displayed with an exponent.
const PLAIN_DIGITS: i64 = 30;

/// An exact decimal number: `0.<head><tail>` times ten to the power of `point`.
///
/// Every value has one representation, so equality and hashing are structural. The exponent is
/// never expanded, which makes `1e2000000000` as cheap as `1`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Quantity {
    /// -1, 0 or 1.
    sign: i8,
    point: i64,
    /// The first significant digits, padded on the right with zeros.
    head: u64,
    /// Any further digits, without trailing zeros. Empty for all but freak values.
    tail: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Scale {
    PowerOfTen(i32),
    PowerOfTwo(u32),
}

impl Quantity {
    /// Reads a quantity, rounded away from zero to `1n`. One with a binary suffix is capped at 2^63 - 1.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (sign, unsigned) = match text.as_bytes().first()? {
            b'-' => (-1, &text[1..]),
            b'+' => (1, &text[1..]),
            _ => (1, text),
        };
        let (whole, rest) = split_digits(unsigned);
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let scale = Scale::parse(suffix)?;

        let length = HEADROOM + whole.len() + fraction.len();
        let (mut inline, mut spilled) = ([0; 64], Vec::new());
        let digits = inline.get_mut(..length).unwrap_or_else(|| {
            spilled.resize(length, 0);
            &mut spilled
        });
        for (slot, digit) in
            digits[HEADROOM..].iter_mut().zip(whole.bytes().chain(fraction.bytes()))
        {
            *slot = digit - b'0';
        }

        let point = (HEADROOM + whole.len()) as i64;
        Some(match scale {
            Scale::PowerOfTen(exponent) => {
                Self::rounded(sign, digits, point + i64::from(exponent), NANO_PLACES)
            }
            Scale::PowerOfTwo(exponent) => {
                multiply(digits, 1 << exponent);
                Self::rounded(sign, digits, point, NANO_PLACES).capped()
            }
        })
    }

    /// Reads a JSON string or number. As on the server, space around a string does not count.
    pub(crate) fn from_json(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Self::parse(text.trim()),
            Value::Number(number) => Self::parse(&number.to_string()),
            _ => None,
        }
    }

    /// Rounds away from zero to `1m`, as the server does for requests, limits and quotas.
    pub(crate) fn round_up_to_milli(&self) -> Self {
        if self.digit_count() as i64 - self.point <= MILLI_PLACES {
            return self.clone();
        }
        let mut digits: Vec<u8> = std::iter::once(0).chain(self.digits()).collect();
        Self::rounded(self.sign, &mut digits, self.point + 1, MILLI_PLACES)
    }

    /// The value in units of `1n`, unless that is too large.
    pub(crate) fn nanos(&self) -> Option<i128> {
        let zeros = u32::try_from(self.point + NANO_PLACES - self.digit_count() as i64).ok()?;
        let append = |sum: i128, digit: u8| sum.checked_mul(10)?.checked_add(digit.into());
        let magnitude =
            self.digits().try_fold(0, append)?.checked_mul(10_i128.checked_pow(zeros)?)?;
        Some(magnitude * i128::from(self.sign))
    }

    /// Builds `0.<digits>` times ten to the power of `point`. The first digit must be zero.
    fn rounded(sign: i8, digits: &mut [u8], point: i64, places: i64) -> Self {
        let kept = (point + places).clamp(0, digits.len() as i64) as usize;
        let (kept, dropped) = digits.split_at_mut(kept);
        if dropped.iter().any(|&digit| digit != 0) {
            if kept.is_empty() {
                return Self::normalised(sign, &[1], 1 - places);
            }
            increment(kept);
        }
        Self::normalised(sign, kept, point)
    }

    fn normalised(sign: i8, digits: &[u8], point: i64) -> Self {
        let significant = |digit: &u8| *digit != 0;
        let (Some(first), Some(last)) =
            (digits.iter().position(significant), digits.iter().rposition(significant))
        else {
            return Self::default();
        };
        let digits = &digits[first..=last];
        let (head, tail) = digits.split_at(digits.len().min(HEAD_DIGITS));
        let padding = 10_u64.pow((HEAD_DIGITS - head.len()) as u32);
        let head = head.iter().fold(0, |sum, &digit| sum * 10 + u64::from(digit)) * padding;
        Self { sign, point: point - first as i64, head, tail: tail.to_vec() }
    }

    fn capped(self) -> Self {
        let cap = Self {
            sign: self.sign,
            point: HEAD_DIGITS as i64,
            head: i64::MAX as u64,
            tail: Vec::new(),
        };
        if self.magnitude() > cap.magnitude() { cap } else { self }
    }

    /// Orders values of one sign by their distance from zero.
    fn magnitude(&self) -> (i64, u64, &[u8]) {
        (self.point, self.head, &self.tail)
    }

    fn digit_count(&self) -> usize {
        if !self.tail.is_empty() {
            return HEAD_DIGITS + self.tail.len();
        }
        let (mut rest, mut count) = (self.head, 0);
        while rest != 0 {
            count += 1;
            rest %= 10_u64.pow((HEAD_DIGITS - count) as u32);
        }
        count
    }

    /// The significant digits.
    fn digits(&self) -> impl Iterator<Item = u8> {
        let head =
            (0..HEAD_DIGITS as u32).rev().map(|place| (self.head / 10_u64.pow(place) % 10) as u8);
        head.chain(self.tail.iter().copied()).take(self.digit_count())
    }
}

impl Scale {
    fn parse(suffix: &str) -> Option<Self> {
        Some(match suffix {
            "n" => Self::PowerOfTen(-9),
            "u" => Self::PowerOfTen(-6),
            "m" => Self::PowerOfTen(-3),
            "" => Self::PowerOfTen(0),
            "k" => Self::PowerOfTen(3),
            "M" => Self::PowerOfTen(6),
            "G" => Self::PowerOfTen(9),
            "T" => Self::PowerOfTen(12),
            "P" => Self::PowerOfTen(15),
            "E" => Self::PowerOfTen(18),
            "Ki" => Self::PowerOfTwo(10),
            "Mi" => Self::PowerOfTwo(20),
            "Gi" => Self::PowerOfTwo(30),
            "Ti" => Self::PowerOfTwo(40),
            "Pi" => Self::PowerOfTwo(50),
            "Ei" => Self::PowerOfTwo(60),
            // The server, too, reads 64 bits of exponent and keeps the low 32.
            _ => Self::PowerOfTen(suffix.strip_prefix(['e', 'E'])?.parse::<i64>().ok()? as i32),
        })
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// Multiplies in place. With a factor of at most 2^60, no step overflows.
fn multiply(digits: &mut [u8], factor: u64) {
    let mut carry = 0;
    for digit in digits.iter_mut().rev() {
        carry += u64::from(*digit) * factor;
        *digit = (carry % 10) as u8;
        carry /= 10;
    }
}

fn increment(digits: &mut [u8]) {
    for digit in digits.iter_mut().rev() {
        *digit = (*digit + 1) % 10;
        if *digit != 0 {
            return;
        }
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.sign.cmp(&other.sign).then_with(|| {
            let by_magnitude = self.magnitude().cmp(&other.magnitude());
            if self.sign < 0 { by_magnitude.reverse() } else { by_magnitude }
        })
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// One text per value. Records on live objects hold hashes of it, so it must never change.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.sign == 0 {
            return f.write_str("0");
        }
        let sign = if self.sign < 0 { "-" } else { "" };
        let digits: String = self.digits().map(|digit| char::from(b'0' + digit)).collect();
        let exponent = self.point - digits.len() as i64;
        if self.point > PLAIN_DIGITS {
            write!(f, "{sign}{digits}e{exponent}")
        } else if exponent >= 0 {
            write!(f, "{sign}{digits:0<width$}", width = self.point as usize)
        } else if self.point <= 0 {
            write!(f, "{sign}0.{digits:0>width$}", width = -exponent as usize)
        } else {
            let (whole, fraction) = digits.split_at(self.point as usize);
            write!(f, "{sign}{whole}.{fraction}")
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn quantity(text: &str) -> Quantity {
        Quantity::parse(text).unwrap_or_else(|| panic!("{text} is a quantity"))
    }

    #[test]
    fn nanos_are_exact_or_absent() {
        let nanos = ["0", "1n", "-250m", "1.5Ki", "1e29", "2e29", "1e2000000000"]
            .map(|text| quantity(text).nanos());
        let largest = 10_i128.pow(38);
        assert_eq!(
            nanos,
            [
                Some(0),
                Some(1),
                Some(-250_000_000),
                Some(1_536_000_000_000),
                Some(largest),
                None,
                None
            ]
        );
    }

    #[test]
    fn every_spelling_has_one_canonical_text() {
        for (text, canonical) in [
            ("1Ki", "1024"),
            ("1Gi", "1073741824"),
            ("0.5Gi", "536870912"),
            ("1Ti", "1099511627776"),
            ("1Pi", "1125899906842624"),
            ("1M", "1000000"),
            ("1G", "1000000000"),
            ("1T", "1000000000000"),
            ("1P", "1000000000000000"),
            ("12345678901234567891", "12345678901234567891"),
            ("1e29", "100000000000000000000000000000"),
            ("10e29", "1e30"),
            ("1E", "1000000000000000000"),
            ("1Ei", "1152921504606846976"),
            ("1E3", "1000"),
            ("+001.500e+1", "15"),
            ("1500m", "1.5"),
            ("5.", "5"),
            (".05", "0.05"),
            ("-0", "0"),
            ("Gi", "0"),
            ("0e999999999", "0"),
            ("9007199254740993", "9007199254740993"),
            ("0.1n", "0.000000001"),
            ("-0.1n", "-0.000000001"),
            ("0.9999999999", "1"),
            ("1e-2000000000", "0.000000001"),
            ("10e2000000000", "1e2000000001"),
            ("0.0000000000001Ki", "0.000000001"),
            ("8Ei", "9223372036854775807"),
            ("-100Ei", "-9223372036854775807"),
            ("100E", "100000000000000000000"),
            ("12345678901234567890123.0000000001", "12345678901234567890123.000000001"),
            ("1.00000000000000000000000000000000000000000000000000001Ki", "1024.000000001"),
        ] {
            assert_eq!(quantity(text).to_string(), canonical, "{text}");
            assert_eq!(quantity(text), quantity(canonical), "{text}");
        }
    }

    #[test]
    fn refuses_what_the_server_refuses() {
        for text in [
            "",
            "--1",
            "1K",
            "1ki",
            "1 Gi",
            "1GB",
            "1e",
            "1e1.5",
            "1.2.3",
            "1Mi2",
            "0x10",
            "1_000",
            "１",
            "1e99999999999999999999",
        ] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }

    #[test]
    fn reads_json_numbers_and_padded_strings() {
        assert_eq!(Quantity::from_json(&json!(0.1)), Some(quantity("100m")));
        assert_eq!(Quantity::from_json(&json!(1e21)), Some(quantity("1000E")));
        assert_eq!(Quantity::from_json(&json!(" 1Ki ")), Quantity::from_json(&json!(1024)));
        assert_eq!(Quantity::from_json(&json!(true)), None);
    }

    #[test]
    fn rounds_away_from_zero_to_milli() {
        for (text, rounded) in [
            ("0.0001", "1m"),
            ("1n", "1m"),
            ("-1u", "-1m"),
            ("0.9999", "1"),
            ("1.0011", "1002m"),
            ("1m", "1m"),
            ("12345678901234567890.0001", "12345678901234567890001m"),
            ("0", "0"),
        ] {
            assert_eq!(quantity(text).round_up_to_milli(), quantity(rounded), "{text}");
        }
    }

    #[test]
    fn agrees_with_integer_arithmetic() {
        let suffixes = [
            ("n", 1),
            ("m", 1_000_000),
            ("", 1_000_000_000),
            ("k", 1_000_000_000_000),
            ("Mi", 1_000_000_000_i128 << 20),
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut sample = || {
            let bound = 10_i128.pow(random.u32(..12));
            let (number, (suffix, nanos)) =
                (random.i128(-bound..=bound), suffixes[random.usize(..suffixes.len())]);
            (quantity(&format!("{number}{suffix}")), number * nanos)
        };
        for _ in 0..5_000 {
            let ((left, left_nanos), (right, right_nanos)) = (sample(), sample());
            assert_eq!(left.cmp(&right), left_nanos.cmp(&right_nanos), "{left} and {right}");
            assert_eq!(left, quantity(&format!("{left_nanos}n")));
            assert_eq!(left, quantity(&left.to_string()));
        }
    }
}
