//! Undoes what terminals, spreadsheets, editors and web pages do to a log line.

use std::borrow::Cow;

/// A CSV export doubles the quotes of the JSON in its cell.
pub(super) fn without_csv_quotes(record: &str) -> Cow<'_, str> {
    match record.find('{') {
        Some(start) if record[..start].ends_with('"') && record[start..].starts_with("{\"\"") => {
            record.replace("\"\"", "\"").into()
        }
        _ => record.into(),
    }
}

/// Tools such as stern colour the lines that they copy.
pub(super) fn without_colours(line: &str) -> Cow<'_, str> {
    let Some((first, rest)) = line.split_once("\x1b[") else { return line.into() };
    let pieces = rest.split("\x1b[").map(|piece| {
        let after_codes = piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        after_codes.strip_prefix('m').unwrap_or(piece)
    });
    std::iter::once(first).chain(pieces).collect::<String>().into()
}

/// Web pages and chat programs turn blanks into no-break spaces.
pub(super) fn with_plain_blanks(line: &str) -> Cow<'_, str> {
    if line.contains('\u{a0}') { line.replace('\u{a0}', " ").into() } else { line.into() }
}

/// Undoes curly quotes and HTML entities. A line that still has a straight quote has neither.
pub(super) fn with_straight_quotes(line: &str) -> Cow<'_, str> {
    if line.contains('"') || !(line.contains(['“', '”']) || line.contains("&quot;")) {
        return line.into();
    }
    let straight = line.replace(['“', '”'], "\"").replace(['‘', '’'], "'");
    let entities = [("&quot;", "\""), ("&#39;", "'"), ("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")];
    entities.iter().fold(straight, |text, (entity, plain)| text.replace(entity, plain)).into()
}

/// Splits logrus records that were pasted onto one line. Each starts with `time="`, which cannot
/// occur inside a message because the quote would be escaped there.
pub(super) fn records(line: &str) -> impl Iterator<Item = &str> {
    let starts = line.match_indices(" time=\"").map(|(start, _)| start);
    let mut rest = 0;
    starts.chain([line.len()]).filter_map(move |end| {
        let record = &line[rest..end];
        (end == line.len() || record.contains("msg=")).then(|| {
            rest = end;
            record
        })
    })
}
