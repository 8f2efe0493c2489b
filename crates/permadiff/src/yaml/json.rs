//! The fast path for JSON.
//!
//! `serde_json` checks the syntax and decodes strings, but gives no positions. Splitting a text that
//! is known to be valid into tokens is all that is left to do here.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use super::builder::Builder;
use super::error::{Error, Position};
use super::scalar::Scalar;

/// A run of well-formed JSON values.
pub(super) struct Valid<'a>(&'a str);

impl<'a> Valid<'a> {
    pub fn check(text: &'a str) -> Result<Self, Error> {
        match serde_json::Deserializer::from_str(text)
            .into_iter::<IgnoredAny>()
            .find_map(Result::err)
        {
            None => Ok(Self(text)),
            Some(error) => {
                Err(Position { line: error.line(), column: error.column().max(1) }
                    .error(cause(&error)))
            }
        }
    }

    pub fn read(&self, builder: &mut Builder<'_>) -> Result<(), Error> {
        let (text, mut offset, mut line) = (self.0, 0, 1);
        while let Some(byte) = text.as_bytes().get(offset) {
            let mut length = 1;
            let step = match byte {
                b'\n' => {
                    line += 1;
                    Ok(())
                }
                b' ' | b'\t' | b'\r' | b',' | b':' => Ok(()),
                b'{' => builder.start_map(None, line),
                b'[' => builder.start_list(None, line),
                b'}' | b']' => builder.end(),
                _ => scalar(&text[offset..]).and_then(|(scalar, token_length)| {
                    length = token_length;
                    builder.scalar(scalar, None, line)
                }),
            };
            step.map_err(|cause| Position::of_offset(text, offset).error(cause))?;
            offset += length;
        }
        Ok(())
    }
}

/// Whether a text that starts with a bracket was written as JSON, not as YAML in flow style.
pub(super) fn was_meant(text: &str) -> bool {
    text.trim_start_matches(['{', '[', ' ', '\t', '\r', '\n']).starts_with('"')
        && !text.contains("\n---")
}

/// The scalar at the start of `text`, and its length.
fn scalar(text: &str) -> Result<(Scalar<'_>, usize), String> {
    let bytes = text.as_bytes();
    match bytes.first() {
        Some(b'n') => Ok((Scalar::Null, "null".len())),
        Some(b't') => Ok((Scalar::Bool(true), "true".len())),
        Some(b'f') => Ok((Scalar::Bool(false), "false".len())),
        Some(b'"') => {
            let (mut end, mut escaped) = (1, false);
            while bytes[end] != b'"' {
                escaped |= bytes[end] == b'\\';
                end += if bytes[end] == b'\\' { 2 } else { 1 };
            }
            let content = if escaped {
                Cow::Owned(serde_json::from_str(&text[..=end]).map_err(|error| cause(&error))?)
            } else {
                Cow::Borrowed(&text[1..end])
            };
            Ok((Scalar::Text(content), end + 1))
        }
        _ => {
            let token = &text[..bytes
                .iter()
                .take_while(|byte| matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.' | b'e' | b'E'))
                .count()];
            let float =
                || token.parse().ok().filter(|float: &f64| float.is_finite()).map(Scalar::Float);
            let number = token
                .parse()
                .ok()
                .map(Scalar::Integer)
                .or_else(float)
                .ok_or("invalid JSON: number out of range")?;
            Ok((number, token.len()))
        }
    }
}

/// The message without the position that `serde_json` appends.
fn cause(error: &serde_json::Error) -> String {
    if error.is_eof() {
        return "invalid JSON: the text ends early; a bracket or quote is still open".to_owned();
    }
    let message = error.to_string();
    format!("invalid JSON: {}", message.split(" at line ").next().unwrap_or_default())
}
