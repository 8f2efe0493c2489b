//! Prints paths in the syntax that `parse` reads.

use std::borrow::Cow;
use std::fmt::{self, Write};

use super::{Path, Segment, glob};
use crate::text;

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, segment) in self.0.iter().enumerate() {
            let dot = if position == 0 { "" } else { "." };
            match segment {
                Segment::Field(key) if is_bare(key, "") => f.write_str(dot).and(f.write_str(key)),
                Segment::Glob(key) if is_bare(key, "*") && key != "**" => write!(f, "{dot}{key}"),
                Segment::Field(key) => write!(f, "[{}]", Quoted(&glob::escape(key))),
                Segment::Glob(key) => write!(f, "[{}]", Quoted(key)),
                Segment::Index(index) => write!(f, "[{index}]"),
                Segment::Item(keys) => write_selector(f, keys, glob::escape),
                Segment::ItemGlob(keys) => write_selector(f, keys, |glob| glob.into()),
                Segment::AnyItem => f.write_str("[*]"),
                Segment::AnyDepth => write!(f, "{dot}**"),
            }?;
        }
        Ok(())
    }
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn is_bare(text: &str, also: &str) -> bool {
    let is_plain =
        |b: u8| b.is_ascii_alphanumeric() || b"_-".contains(&b) || also.as_bytes().contains(&b);
    !text.is_empty() && text.bytes().all(is_plain)
}

fn write_selector(
    f: &mut fmt::Formatter<'_>,
    keys: &[(String, String)],
    as_glob: fn(&str) -> Cow<'_, str>,
) -> fmt::Result {
    for (position, (key, value)) in keys.iter().enumerate() {
        let opener = if position == 0 { '[' } else { ',' };
        for (before, word) in [(opener, glob::escape(key)), ('=', as_glob(value))] {
            f.write_char(before)?;
            if is_bare(&word, "./:@*") {
                f.write_str(&word)?;
            } else {
                write!(f, "{}", Quoted(&word))?;
            }
        }
    }
    f.write_char(']')
}

/// A glob between double quotes.
struct Quoted<'a>(&'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for c in self.0.chars() {
            if c == '"' {
                f.write_char('\\')?;
            }
            text::write_char(f, c)?;
        }
        f.write_char('"')
    }
}
