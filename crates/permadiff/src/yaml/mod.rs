//! Reads YAML and JSON the way kubectl does.
//!
//! kubectl follows YAML 1.1: `yes` is true, `0644` is 420, the last of two equal keys wins, and
//! `<<` merges one map into another. A general YAML library gives other values, and so would
//! report changes that kubectl never sends.
//!
//! ```
//! let documents = permadiff::yaml::parse("mode: 0644\nenabled: yes\n")?;
//! assert_eq!(documents[0].value(), &serde_json::json!({"mode": 420, "enabled": true}));
//! assert_eq!(documents[0].line_of("/enabled"), 2);
//! # Ok::<(), permadiff::yaml::Error>(())
//! ```

mod builder;
mod document;
mod error;
mod events;
mod json;
mod lenient;
mod limits;
mod scalar;
#[cfg(test)]
mod tests;
pub mod write;

use std::borrow::Cow;

use builder::Builder;
pub use document::Document;
pub use error::Error;
use error::Position;
pub use limits::MAX_BYTES;

const BOM: char = '\u{feff}';

/// Reads every document of a YAML text or a stream of JSON values. Empty documents are left out.
///
/// # Errors
///
/// Fails on bad syntax, on what JSON cannot hold (`.inf`, a map as a key), and past these limits:
/// 64 MiB of text; 100 levels of nesting; 500,000 values, 100,000 non-empty maps or 16 MiB in one
/// document; and 500,000 values or 16 MiB copied by anchors and aliases.
pub fn parse(text: &str) -> Result<Vec<Document>, Error> {
    let mut documents = Vec::new();
    read(text, Builder::new(&mut |document| documents.push(document)))?;
    Ok(documents)
}

/// Reads like [`parse`], but hands over one object at a time, so that a dump of a whole cluster
/// is never in memory at once.
///
/// Each item of a top-level `items` list comes as a document of its own, to which the limits apply
/// separately. The document that held them follows, with `items` empty.
///
/// # Errors
///
/// As [`parse`]. The objects before the fault have been handed over by then.
pub fn for_each_object(text: &str, mut visit: impl FnMut(Document)) -> Result<(), Error> {
    read(text, Builder::new(&mut visit).splitting_lists())
}

fn read(text: &str, mut builder: Builder<'_>) -> Result<(), Error> {
    limits::check_length(text)?;
    let text = without_boms(text);
    if let Some(offset) = text.find('\0') {
        return Err(Position::of_offset(&text, offset).error(
            "found a NUL byte: the file is damaged, or is not UTF-8 text; save it as UTF-8",
        ));
    }
    if !text.trim_start().starts_with(['{', '[']) {
        return events::read(&text, &mut builder);
    }
    match json::Valid::check(&text) {
        Ok(json) => json.read(&mut builder),
        // YAML in flow style starts with a bracket too. If both fail, report the likelier format's error.
        Err(as_json) => events::read(&text, &mut builder)
            .map_err(|as_yaml| if json::was_meant(&text) { as_json } else { as_yaml }),
    }
}

/// Drops byte order marks, also those that joining files with `cat` leaves at the start of a line.
fn without_boms(text: &str) -> Cow<'_, str> {
    let text = text.trim_start_matches(BOM);
    if text.is_ascii() || !text.contains("\n\u{feff}") {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(text.replace("\n\u{feff}", "\n"))
    }
}
