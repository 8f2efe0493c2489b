//! Prints paths in the syntax that `parse` reads.

use std::fmt::{self, Write};

use super::{Path, Segment, glob};
use crate::text;

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, segment) in self.0.iter().enumerate() {
            let dot = if position == 0 { "" } else { "." };
            match segment {
                Segment::Field(key) if is_bare(key, "") => write!(f, "{dot}{key}"),
                Segment::Glob(key) if is_bare(key, "*") && key != "**" => write!(f, "{dot}{key}"),
                Segment::Field(key) => write!(f, "[{}]", Quoted(&glob::escape(key))),
                Segment::Glob(key) => write!(f, "[{}]", Quoted(key)),
                Segment::Index(index) => write!(f, "[{index}]"),
                Segment::Item(keys) => write_selector(f, keys, glob::escape),
                Segment::ItemGlob(keys) => write_selector(f, keys, str::to_owned),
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
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-') || also.contains(c))
}

fn write_selector(
    f: &mut fmt::Formatter<'_>,
    keys: &[(String, String)],
    as_glob: fn(&str) -> String,
) -> fmt::Result {
    for (position, (key, value)) in keys.iter().enumerate() {
        let opener = if position == 0 { '[' } else { ',' };
        for (before, word) in [(opener, glob::escape(key)), ('=', as_glob(value))] {
            if is_bare(&word, "./:@*") {
                write!(f, "{before}{word}")?;
            } else {
                write!(f, "{before}{}", Quoted(&word))?;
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
