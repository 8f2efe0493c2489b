//! Keeps text from manifests and clusters from acting as Markdown.

use permadiff::Printable;

/// Markdown prose that shows `text` as it is, in a paragraph or a table cell.
pub fn markdown(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in Printable(text).to_string().chars() {
        if "\\`*_[]<>|~&#!@$:".contains(character) {
            safe.push('\\');
        }
        safe.push(character);
    }
    safe
}

/// A Markdown code span for a table cell. Unlike prose, it is never turned into a link or a mention.
pub fn markdown_code(text: &str) -> String {
    let text = Printable(text).to_string().replace('|', "\\|");
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let padding = if longest_run > 0 || text.is_empty() { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// Markdown for a sentence that sets its code in backticks.
///
/// Every piece is escaped, so a backtick from the cluster can at worst shift what is set as code.
pub fn markdown_with_code(sentence: &str) -> String {
    let pieces = sentence.split('`').enumerate();
    pieces
        .map(|(index, piece)| if index % 2 == 0 { markdown(piece) } else { markdown_code(piece) })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_text_cannot_leave_its_cell() {
        assert_eq!(markdown("<b>[x](y)|\n"), "\\<b\\>\\[x\\](y)\\|\\\\n");
        assert_eq!(markdown_code("a|``b`"), "``` a\\|``b` ```");
    }
}
