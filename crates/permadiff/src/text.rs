//! Keeps users' text from acting on a terminal or a log.

use std::fmt::{self, Write};

/// Displays text on one line that cannot move the cursor, change colours or hide characters.
///
/// ```
/// assert_eq!(permadiff::Printable("a\x1b[2J\n").to_string(), r"a\u001b[2J\n");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return f.write_str(self.0);
        }
        self.0.chars().try_for_each(|c| match c {
            '\n' | '\r' | '\t' => c.escape_default().fmt(f),
            _ => write_char(f, c),
        })
    }
}

/// Writes a character, or its `\u` escape if it would not show as itself.
pub(crate) fn write_char(out: &mut impl Write, c: char) -> fmt::Result {
    if is_invisible(c) { write!(out, "\\u{:04x}", u32::from(c)) } else { out.write_char(c) }
}

/// Control characters, and those that take no room or reorder the text around them.
fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}
