//! Feeds the YAML parser's events to the builder.

use std::borrow::Cow;

use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, Tag};

use super::builder::{Anchor, Builder};
use super::error::{Error, Position};
use super::limits;
use super::scalar::Scalar;

const CORE_TAGS: &str = "tag:yaml.org,2002:";

pub(super) fn read(text: &str, builder: &mut Builder<'_>) -> Result<(), Error> {
    let options = granit_parser::options! { emit_comments: false };
    for next in Parser::new_from_str_with_options(text, options) {
        let (event, span) = next.map_err(|error| explain(&error, text))?;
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
    Ok(())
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
    let scalar = match core_tag {
        Some(tag) => Scalar::tagged(text, &tag)?,
        None if plain => Scalar::plain(text),
        None => Scalar::Text(text),
    };
    builder.scalar(scalar, anchor, line)
}

fn anchor(id: usize) -> Anchor {
    (id != 0).then_some(id)
}

fn position(marker: &Marker) -> Position {
    Position { line: marker.line(), column: marker.col() + 1 }
}

/// Words the common slips in terms of what to change.
fn explain(error: &ScanError, text: &str) -> Error {
    const TAB: &str = "found a tab; YAML is indented with spaces";
    let cause = match error.kind() {
        // The parser blames the value that the indented line seems to continue.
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
