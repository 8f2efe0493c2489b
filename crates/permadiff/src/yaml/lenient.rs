//! Respells the few forms that kubectl's YAML parser takes and the YAML standard forbids.

use granit_parser::{ErrorKind, ScanError};

/// The text with the form behind `error` respelt, if kubectl takes that form. Lines stay as they are.
pub(super) fn respell(text: &str, error: &ScanError) -> Option<String> {
    let (before, rest) = text.split_at_checked(error.marker().byte_offset()?)?;
    let rest = match error.kind() {
        // `[a, -]`
        ErrorKind::PlainScalarStartsWithDashFlowIndicator => {
            format!("'-'{}", rest.strip_prefix('-')?)
        }
        // `"x"# comment`
        ErrorKind::CommentNotSeparated => format!(" #{}", rest.strip_prefix('#')?),
        // `"it\'s"`. The error points at the opening quote.
        ErrorKind::UnknownQuotedScalarEscape => unescape_apostrophes(rest.strip_prefix('"')?)?,
        _ => return None,
    };
    Some(before.to_owned() + &rest)
}

/// Takes the text after an opening quote, and gives it back with that quote.
fn unescape_apostrophes(quoted: &str) -> Option<String> {
    let (mut respelt, mut characters) = (String::from('"'), quoted.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next()? {
                '\'' => respelt.push('\''),
                escaped => respelt.extend(['\\', escaped]),
            },
            '"' => break,
            other => respelt.push(other),
        }
    }
    respelt.push('"');
    respelt.push_str(characters.as_str());
    (respelt.len() <= quoted.len()).then_some(respelt)
}
