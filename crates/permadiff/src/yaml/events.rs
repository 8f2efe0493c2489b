//! Feeds the YAML parser's events to the builder.

use std::borrow::Cow;

use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, Tag};

use super::builder::{Anchor, Builder};
use super::error::{Error, Position};
use super::scalar::Scalar;
use super::{lenient, limits};

const CORE_TAGS: &str = "tag:yaml.org,2002:";
const CHANGED_KEY: &str = "this key is read as a number or boolean, which changes its spelling \
                           (on becomes true, 1.10 becomes 1.1); put it in quotes";
const DROPPED_TAG: &str =
    "the word that starts with ! is a YAML tag, and is dropped; if it is text, put it in quotes";
const LONE_ANCHOR: &str = "the word that starts with & is a YAML anchor, so the value is empty; \
                           if it is text, put it in quotes";

/// Each respelling has the text parsed again. This bounds the work, in bytes.
const MAX_REPARSED: usize = 2 * limits::MAX_BYTES;

pub(super) fn read(text: &str, builder: &mut Builder<'_>) -> Result<(), Error> {
    let (mut text, mut events_read, mut reparsed) = (Cow::Borrowed(text), 0, 0);
    while let Some(error) = read_from(&text, &mut events_read, builder)? {
        reparsed += text.len();
        let respelt = lenient::respell(&text, &error).filter(|_| reparsed <= MAX_REPARSED);
        text = respelt.ok_or_else(|| explain(&error, &text))?.into();
    }
    Ok(())
}

/// Feeds the events after the first `events_read`, up to the syntax error that it returns.
fn read_from(
    text: &str,
    events_read: &mut usize,
    builder: &mut Builder<'_>,
) -> Result<Option<ScanError>, Error> {
    let options = granit_parser::options! { emit_comments: false };
    for next in Parser::new_from_str_with_options(text, options).skip(*events_read) {
        let (event, span) = match next {
            Ok(next) => next,
            Err(error) => return Ok(Some(error)),
        };
        *events_read += 1;
        let line = span.start.line();
        let step = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                scalar(builder, value, style, tag.as_deref(), anchor(anchor_id), line)
            }
            Event::Alias { anchor_id, .. } => builder.alias(anchor_id, line),
            Event::MappingStart { anchor_id, .. } => builder.start_map(anchor(anchor_id), line),
            Event::SequenceStart { anchor_id, .. } => builder.start_list(anchor(anchor_id), line),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => builder.end(),
            _ => Ok(()),
        };
        step.map_err(|cause| position(&span.start).error(cause))?;
    }
    Ok(None)
}

fn scalar(
    builder: &mut Builder<'_>,
    text: Cow<'_, str>,
    style: ScalarStyle,
    tag: Option<&Tag>,
    anchor: Anchor,
    line: usize,
) -> Result<(), String> {
    let plain = tag.is_none() && matches!(style, ScalarStyle::Plain { .. });
    let core_tag = tag.and_then(|tag| tag.suffix_in_namespace(CORE_TAGS));
    if text == "<<" && builder.expects_key() && (plain || core_tag.as_deref() == Some("merge")) {
        builder.merge_key();
        return Ok(());
    }
    // YAML reads such an indentation as part of the key, which quietly moves the key up a level.
    if plain && text.starts_with('\u{a0}') && builder.expects_key() {
        return Err("a key is indented with a no-break space; replace it with a space".into());
    }
    let is_key = plain && builder.expects_key();
    let written_key = is_key.then(|| text.clone());
    let scalar = match &core_tag {
        Some(tag) => Scalar::tagged(text, tag)?,
        None if plain => Scalar::plain(text),
        None => Scalar::Text(text),
    };
    if let Some(written) = written_key.filter(|_| !matches!(scalar, Scalar::Text(_))) {
        if scalar.clone().into_key()? != written {
            builder.warn(line, CHANGED_KEY);
        }
    } else if tag.is_some() && core_tag.is_none() {
        builder.warn(line, DROPPED_TAG);
    } else if anchor.is_some() && plain && matches!(scalar, Scalar::Null) {
        builder.warn(line, LONE_ANCHOR);
    }
    builder.scalar(scalar, anchor, line)
}

fn anchor(id: usize) -> Anchor {
    (id != 0).then_some(id)
}

fn position(marker: &Marker) -> Position {
    Position { line: marker.line(), column: marker.col() + 1 }
}

/// Words the common mistakes in terms of what to change.
fn explain(error: &ScanError, text: &str) -> Error {
    const TAB: &str = "found a tab; YAML is indented with spaces";
    let cause = match error.kind() {
        // The parser points at the value above the tab, which the indented line seems to continue.
        ErrorKind::TabInPlainScalar => {
            let tab = next_tab_indent(text, error.marker().line());
            return tab.unwrap_or(position(error.marker())).error(TAB);
        }
        ErrorKind::RecursionLimitExceeded => {
            return position(error.marker()).error(limits::too_deep());
        }
        ErrorKind::UnexpectedCharacter { character } if character.is_control() => {
            "found a control character"
        }
        ErrorKind::UnexpectedCharacter { .. } => {
            "a value starts with a character that YAML reserves; put it in quotes"
        }
        ErrorKind::UnknownAnchor => {
            "an alias has no anchor before it; if the * is part of the value, put it in quotes"
        }
        ErrorKind::MissingAnchorOrAliasName => "a value that starts with * or & must be in quotes",
        ErrorKind::TabNotAllowed
        | ErrorKind::TabInBlockIndentation
        | ErrorKind::TabInIndentation => TAB,
        ErrorKind::MappingValueNotAllowed | ErrorKind::InvalidColonPlacement => {
            "a key cannot start here; check the indentation and the line above, or put a value that holds \": \" in quotes"
        }
        ErrorKind::ExpectedBlockMappingKey | ErrorKind::ExpectedBlockSequenceEntry => {
            "this does not line up with the keys or items above it; check the indentation"
        }
        ErrorKind::SimpleKeyExpected => "expected a key, followed by a colon and a space",
        ErrorKind::UnknownQuotedScalarEscape => {
            "unknown escape in double quotes; double the backslash, or use single quotes"
        }
        other => return position(error.marker()).error(other.to_string()),
    };
    position(error.marker()).error(cause)
}

fn next_tab_indent(text: &str, after_line: usize) -> Option<Position> {
    text.lines().zip(1..).skip(after_line).find_map(|(content, line)| {
        let rest = content.trim_start_matches(' ');
        rest.starts_with('\t').then(|| Position { line, column: content.len() - rest.len() + 1 })
    })
}
