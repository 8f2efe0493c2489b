//! What a scalar means to kubectl.

use std::borrow::Cow;

use base64::Engine;
use serde_json::Value;

/// A scalar before it becomes JSON. Keys and values differ in that last step.
#[derive(Clone)]
pub(super) enum Scalar<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(Cow<'a, str>),
}

impl<'a> Scalar<'a> {
    /// A scalar with neither quotes nor a tag.
    pub fn plain(text: Cow<'a, str>) -> Self {
        match &*text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
                Self::Bool(true)
            }
            "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off"
            | "OFF" => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            other => Self::number(other).unwrap_or(Self::Text(text)),
        }
    }

    /// A scalar with the tag `!!<tag>`.
    pub fn tagged(text: Cow<'a, str>, tag: &str) -> Result<Self, &'static str> {
        match tag {
            "binary" => {
                let bytes = base64::prelude::BASE64_STANDARD.decode(text.replace(['\r', '\n'], ""));
                let bytes = bytes.map_err(|_| "a !!binary value is not base64")?;
                Ok(Self::Text(String::from_utf8_lossy(&bytes).into_owned().into()))
            }
            "null" | "bool" | "int" | "float" => match (tag, Self::plain(text)) {
                ("null", scalar @ Self::Null)
                | ("bool", scalar @ Self::Bool(_))
                | ("int", scalar @ Self::Integer(_))
                | ("float", scalar @ (Self::Integer(_) | Self::Float(_))) => Ok(scalar),
                _ => Err("the value does not fit its tag"),
            },
            _ => Ok(Self::Text(text)),
        }
    }

    fn number(text: &str) -> Option<Self> {
        let first = *text.as_bytes().first()?;
        if !matches!(first, b'0'..=b'9' | b'+' | b'-' | b'.')
            || (first == b'.' && !underscores_are_between_digits(text))
        {
            return None;
        }
        let text = if text.contains('_') {
            Cow::Owned(text.replace('_', ""))
        } else {
            Cow::Borrowed(text)
        };
        match integer(&text) {
            Some(integer) if let Ok(small) = i64::try_from(integer) => Some(Self::Integer(small)),
            Some(integer) if u64::try_from(integer).is_ok() && first != b'+' => {
                Some(Self::Float(integer as f64))
            }
            // What overflows stays text, such as the commit hash 123e456. So do "+inf" and "-nan".
            _ => text.parse().ok().filter(|float: &f64| float.is_finite()).map(Self::Float),
        }
    }

    pub fn into_value(self) -> Result<Value, &'static str> {
        Ok(match self {
            Self::Null => Value::Null,
            Self::Bool(value) => value.into(),
            Self::Integer(value) => value.into(),
            Self::Float(value) if !value.is_finite() => {
                return Err("JSON has no infinity and no NaN; put the value in quotes");
            }
            // kubectl prints 1.0 as 1, and so reads it back as an integer.
            Self::Float(value) if let Ok(whole) = value.to_string().parse::<i64>() => whole.into(),
            Self::Float(value) => value.into(),
            Self::Text(text) => text.into_owned().into(),
        })
    }

    pub fn into_key(self) -> Result<String, &'static str> {
        Ok(match self {
            Self::Null => return Err("a key is empty or null; put it in quotes"),
            Self::Bool(key) => key.to_string(),
            Self::Integer(key) => key.to_string(),
            Self::Float(key) => float_key(key as f32),
            Self::Text(key) => key.into_owned(),
        })
    }
}

/// An integer in Go's syntax, where a leading zero means octal.
fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) {
        return None;
    }
    let magnitude = i128::from_str_radix(digits, radix).ok()?;
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}

fn underscores_are_between_digits(text: &str) -> bool {
    let digit_at = |index: usize| text.as_bytes().get(index).is_some_and(u8::is_ascii_digit);
    text.match_indices('_').all(|(index, _)| digit_at(index.wrapping_sub(1)) && digit_at(index + 1))
}

/// kubectl prints a key such as `1.10` with single precision, in Go's `%g` format.
fn float_key(key: f32) -> String {
    let scientific = format!("{key:e}");
    match scientific
        .split_once('e')
        .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)))
    {
        Some((_, -4..6)) => key.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None if key.is_nan() => ".nan".to_owned(),
        None => scientific.replace("inf", ".inf"),
    }
}
