//! Tells timestamps and random values from values that someone chose.

use permadiff::Path;
use serde_json::Value;

use crate::paths;
use crate::values::plain;

/// A value with one of these words in its name looks random, but is computed from something else.
const DERIVED: &[&str] = &[
    "image", "checksum", "hash", "digest", "sha", "sha1", "sha256", "md5", "commit", "revision",
    "version", "ref", "tag", "uid",
];

/// Whether a change from `old` to `new` only swaps a timestamp or a random value for another.
pub fn is_volatile(path: &Path, old: Option<&Value>, new: Option<&Value>) -> bool {
    let Some(new) = new else { return false };
    if has_word(paths::value_name(path), DERIVED) {
        return false;
    }
    let (old, new) = (old.map(plain).unwrap_or_default(), plain(new));
    // A stamp may sit in a longer text, such as the header of a configuration file.
    let before: std::collections::HashSet<&str> = tokens(&old).collect();
    let fresh: Vec<&str> = tokens(&new).filter(|token| !before.contains(token)).collect();
    let stamped = fresh.iter().any(|token| is_stamp(token));
    stamped && fresh.iter().all(|token| is_stamp(token) || is_part_of_date(token))
}

/// Whether the value is a checksum, by its name or by its length. A commit's hash and an image's
/// digest name a release, so they are none.
pub(crate) fn is_checksum(path: &Path, value: Option<&Value>) -> bool {
    let (name, value) = (paths::value_name(path), value.map(plain).unwrap_or_default());
    let is_digest =
        [32, 40, 64].contains(&value.len()) && value.bytes().all(|byte| byte.is_ascii_hexdigit());
    !value.is_empty()
        && !has_word(name, &["image", "commit", "git", "revision", "version", "ref", "tag"])
        && (has_word(name, &["checksum", "hash", "digest", "sha1", "sha256", "md5"])
            || (is_digest && !has_word(name, &["sha"])))
}

pub(crate) fn has_word(name: &str, wanted: &[&str]) -> bool {
    words(name).any(|word| wanted.contains(&word.as_str()))
}

/// The lower-case words of a name in camelCase, snake_case or the like.
pub(crate) fn words(name: &str) -> impl Iterator<Item = String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for letter in name.chars() {
        if !letter.is_ascii_alphanumeric() || (after_lower && letter.is_ascii_uppercase()) {
            spaced.push(' ');
        }
        if letter.is_ascii_alphanumeric() {
            spaced.push(letter.to_ascii_lowercase());
        }
        after_lower = letter.is_ascii_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect::<Vec<_>>().into_iter()
}

fn tokens(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "\"',;=()[]{}<>".contains(c))
        .filter(|token| !token.is_empty())
}

fn is_stamp(token: &str) -> bool {
    has_clock_time(token)
        || token.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
        || (token.len() >= 20 && is_random(&token.replace(['+', '/', '-', '_'], "")))
}

/// Whether `hh:mm:ss` occurs, or `hh-mm-ss` after a date as in a label value.
fn has_clock_time(token: &str) -> bool {
    let shape: String = token.chars().map(|c| if c.is_ascii_digit() { '0' } else { c }).collect();
    ["00:00:00", "00T00-00-00", "00T00.00.00", "00_00-00-00", "00000000T000000", "00000000-000000"]
        .iter()
        .any(|pattern| shape.contains(pattern))
}

fn is_random(word: &str) -> bool {
    if word.bytes().all(|byte| byte.is_ascii_digit()) {
        // Unix times and random numbers, but not round ones such as a size in bytes.
        let round = |number: u128| number.is_multiple_of(10_000) || number.is_multiple_of(1 << 16);
        return word.len() >= 9 && word.parse().is_ok_and(|number| !round(number));
    }
    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let switches =
        word.as_bytes().windows(2).filter(|pair| class(pair[0]) != class(pair[1])).count();
    let has_digit = word.bytes().any(|byte| byte.is_ascii_digit());
    let hexadecimal = word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let vowels = word.bytes().filter(|byte| b"aeiouyAEIOUY".contains(byte)).count();
    match word.len() {
        0..5 => false,
        _ if !has_digit && is_made_of_words(word) => false,
        5..8 => has_digit && switches >= 3,
        length => {
            (has_digit && (hexadecimal || switches >= 3))
                || switches * 5 >= length * 2
                || vowels * 6 < length
        }
    }
}

/// Whether it reads as camelCase, as Kubernetes' constants do: `IfNotPresent`, `NoSchedule`.
fn is_made_of_words(text: &str) -> bool {
    let parts: Vec<String> = words(text).collect();
    let is_word = |part: &String| part.len() > 1 && part.contains(['a', 'e', 'i', 'o', 'u', 'y']);
    parts.len() > 1 && parts.iter().all(is_word)
}

fn is_part_of_date(token: &str) -> bool {
    const NAMES: &str =
        "Mon Tue Wed Thu Fri Sat Sun Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec";
    token.bytes().all(|byte| byte.is_ascii_digit() || b"+-./".contains(&byte))
        || NAMES.split(' ').any(|name| name == token)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn volatile(name: &str, old: &str, new: &str) -> bool {
        is_volatile(&Path::from_fields(&["data", name]), Some(&json!(old)), Some(&json!(new)))
    }

    #[test]
    fn timestamps_and_random_values_are_volatile() {
        for (old, new) in [
            ("2026-03-01T10:00:00Z", "2026-03-01T10:00:30Z"),
            ("2026-03-01 23:59:59.5 +0000 UTC m=+1.1", "2026-03-02 00:00:29.5 +0000 UTC m=+31.1"),
            ("Sun Mar  1 23:59:50 UTC 2026", "Mon Mar  2 00:00:20 UTC 2026"),
            ("1772359201", "1772359231"),
            ("1772359201.25", "1772359231.75"),
            ("20260301-100000", "20260301-100030"),
            ("", "0b0e6f0c-6a52-4c9d-9d0e-3f1b7c2a8e11"),
            ("x7Kq2", "p9Zr4"),
            ("wQxTbRmKzLpA", "hJkDsPqWnXcV"),
            ("# written 10:00:00\nport = 1", "# written 10:00:30\nport = 1"),
        ] {
            assert!(volatile("synced", old, new), "{new}");
        }
    }

    #[test]
    fn chosen_values_are_not() {
        for (old, new) in [
            ("1.2.3", "1.2.4"),
            ("info", "debug"),
            ("3", "4"),
            ("1073741824", "2147483648"),
            ("RollingUpdate", "IfNotPresent"),
            ("ScheduleAnyway", "DoNotSchedule"),
            ("ReadWriteOnce", "ReadWriteOncePod"),
            ("release-41", "release-42"),
            ("# written 10:00:00\nmode = a", "# written 10:00:30\nmode = b"),
        ] {
            assert!(!volatile("setting", old, new), "{new}");
        }
    }

    #[test]
    fn digests_follow_from_something_else() {
        for name in ["checksum/config", "GIT_SHA", "solrXmlMd5", "image"] {
            assert!(!volatile(name, "9f86d081884c7d65", "60303ae22b998861"), "{name}");
        }
        assert!(volatile("shared", "9f86d081884c7d65", "60303ae22b998861"));
    }
}
