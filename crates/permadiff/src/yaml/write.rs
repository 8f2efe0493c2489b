//! Writes lines of block YAML that hold any text safely, for files that need comments.

use serde_json::Value;

use crate::text::Printable;

/// YAML allows a longer key only after a `?`.
const LONGEST_SIMPLE_KEY: usize = 1000;
const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

/// A scalar for block context that YAML 1.1 and 1.2 both read back as `text`.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || " ._-/[]=*,;()".contains(c))
        && !KEYWORDS.iter().any(|keyword| text.eq_ignore_ascii_case(keyword));
    if is_plain {
        text.to_owned()
    } else if printable(text) == text {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        printable(&Value::from(text).to_string())
    }
}

/// One line `key: value` at this indent, or two if the key is very long.
pub fn entry(indent: &str, key: &str, value: &str) -> String {
    let (key, value) = (scalar(key), scalar(value));
    if key.len() > LONGEST_SIMPLE_KEY {
        format!("{indent}? {key}\n{indent}: {value}\n")
    } else {
        format!("{indent}{key}: {value}\n")
    }
}

/// A list under `key`, or nothing if there are no items.
pub fn list(indent: &str, key: &str, items: impl IntoIterator<Item = impl ToString>) -> String {
    let line = |item: String| format!("{indent}- {}\n", scalar(&item));
    let lines: String = items.into_iter().map(|item| line(item.to_string())).collect();
    if lines.is_empty() { lines } else { format!("{indent}{key}:\n{lines}") }
}

/// A comment of one line.
pub fn comment(indent: &str, text: &str) -> String {
    format!("{indent}# {}\n", printable(text))
}

fn printable(text: &str) -> String {
    Printable(text).to_string().replace('\u{fffe}', "\\ufffe").replace('\u{ffff}', "\\uffff")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_text_comes_back_as_key_and_as_value() {
        let long = "k".repeat(2000);
        for text in [
            "", "No", "1e3", "0644", "~", "<<", "a: b", "a #b", "a ", " a", "it's", "\"", "\\",
            "*", "- a", "a\nb: c", "\t", "\u{85}", "\u{7f}", "\u{2028}", "\u{ffff}", "é😀",
            "a[b=c]", &long,
        ] {
            let file = format!("{}map:\n{}", comment("", text), entry("  ", text, text));
            let documents = crate::yaml::parse(&file).unwrap();
            assert_eq!(documents[0].value(), &json!({"map": {text: text}}), "{file}");
        }
    }
}
