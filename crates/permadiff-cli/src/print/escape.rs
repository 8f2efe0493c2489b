//! Keeps text from manifests and clusters from acting on whatever displays it.

use std::borrow::Cow;
use std::fmt::Write;

/// One line that cannot move the cursor, change colours or hide characters.
pub fn terminal(text: &str) -> Cow<'_, str> {
    if !text.contains(is_invisible) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' => safe.push_str("\\n"),
            '\r' => safe.push_str("\\r"),
            '\t' => safe.push_str("\\t"),
            _ if is_invisible(character) => drop(write!(safe, "\\u{:04x}", u32::from(character))),
            _ => safe.push(character),
        }
    }
    Cow::Owned(safe)
}

/// Markdown prose that shows `text` as it is, in a paragraph or a table cell.
pub fn markdown(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in terminal(text).chars() {
        if "\\`*_[]<>|~&#!@$:".contains(character) {
            safe.push('\\');
        }
        safe.push(character);
    }
    safe
}

/// A Markdown code span for a table cell. Unlike prose, it is never turned into a link or a mention.
pub fn markdown_code(text: &str) -> String {
    let text = terminal(text).replace('|', "\\|");
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let padding = if longest_run > 0 || text.is_empty() { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// Control characters, and those that take no room or reorder the text around them.
fn is_invisible(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_text_stays_on_one_visible_line() {
        assert_eq!(terminal("a\x1b[2J\r\n\u{202e}é\u{9b}"), "a\\u001b[2J\\r\\n\\u202eé\\u009b");
    }

    #[test]
    fn markdown_text_cannot_leave_its_cell() {
        assert_eq!(markdown("<b>[x](y)|\n"), "\\<b\\>\\[x\\](y)\\|\\\\n");
        assert_eq!(markdown_code("a|``b`"), "``` a\\|``b` ```");
    }
}
