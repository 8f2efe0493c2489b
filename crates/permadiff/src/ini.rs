//! Reads INI and properties files.

use std::collections::BTreeMap;

/// The sections by header. Repeats of a header stay apart, as WireGuard's `[Peer]` must.
type Sections<'t> = BTreeMap<&'t str, Vec<Settings<'t>>>;
/// The values of each key, in order. A value is a list of lines, which is empty for a bare key.
type Settings<'t> = BTreeMap<&'t str, Vec<Vec<&'t str>>>;

/// Each setting in the file's order, as its section's header, its key and its value.
///
/// ```
/// let settings = permadiff::ini::settings("debug\n[client]\nport = 3306");
/// assert_eq!(settings, [("", "debug", String::new()), ("[client]", "port", "3306".to_owned())]);
/// ```
pub fn settings(text: &str) -> Vec<(&str, &str, String)> {
    let (mut settings, mut header) = (Vec::new(), "");
    for mut lines in entries(text) {
        if lines[0].starts_with('[') {
            header = lines[0];
        } else {
            let (key, value) = split(lines[0]);
            lines[0] = value.unwrap_or_default();
            settings.push((header, key, lines.join("\n")));
        }
    }
    settings
}

/// Whether both texts have the same keys and values in each section.
pub(crate) fn same(a: &str, b: &str) -> bool {
    let a = parse(a);
    // A text without any setting, such as `#ff0000`, is not this kind of file.
    !a.is_empty() && a == parse(b)
}

/// One text for all those that are the [`same`].
pub(crate) fn meaning(text: &str) -> Option<String> {
    serde_json::to_string(&Some(parse(text)).filter(|sections| !sections.is_empty())?).ok()
}

fn parse(text: &str) -> Sections<'_> {
    let mut sections = Sections::new();
    let mut header = "";
    for lines in entries(text) {
        let [first, more @ ..] = &lines[..] else { continue };
        if first.starts_with('[') {
            header = first;
            sections.entry(header).or_default().push(Settings::new());
            continue;
        }
        let repeats = sections.entry(header).or_insert_with(|| vec![Settings::new()]);
        let (key, value) = split(first);
        if let Some(settings) = repeats.last_mut() {
            settings.entry(key).or_default().push(value.into_iter().chain(more.to_vec()).collect());
        }
    }
    sections
}

/// The trimmed lines of each header and setting, without comments. A setting goes on after a
/// backslash, and on lines that are indented further than its first.
fn entries(text: &str) -> Vec<Vec<&str>> {
    let mut entries: Vec<Vec<&str>> = Vec::new();
    let (mut first_indent, mut after_backslash) = (usize::MAX, false);
    for line in text.lines() {
        let (content, indent) = (line.trim(), line.len() - line.trim_start().len());
        if !after_backslash && (content.is_empty() || content.starts_with(['#', ';'])) {
            continue;
        }
        match entries.last_mut() {
            Some(entry) if after_backslash || indent > first_indent => entry.push(content),
            _ => {
                entries.push(vec![content]);
                first_indent = if content.starts_with('[') { usize::MAX } else { indent };
            }
        }
        let backslashes = content.len() - content.trim_end_matches('\\').len();
        after_backslash = backslashes % 2 == 1 && first_indent != usize::MAX;
    }
    entries
}

/// `key = value`, `key: value`, `key value` or a bare key.
fn split(line: &str) -> (&str, Option<&str>) {
    let sign = line.find('=').into_iter().chain(line.find(": ")).min();
    match sign.or_else(|| line.find([' ', '\t', ':'])) {
        Some(at) => (line[..at].trim_end(), Some(line[at + 1..].trim_start())),
        None => (line, None),
    }
}

#[cfg(test)]
mod tests {
    use super::same;

    #[test]
    fn order_layout_and_comments_do_not_count() {
        for (a, b) in [
            ("[a]\nx=1\ny=2\n[b]\nz=3", "[b]\r\nz = 3\r\n\r\n[a]\r\n; why\r\ny=2\r\nx=1\r\n"),
            ("top=1\nbare\n[a]", "# Written on Monday\nbare\ntop=1\n[a]"),
            ("[a]\n\tlog file = x\n\tlog level = 2", "[a]\nlog level = 2\nlog file = x"),
            ("k=1\nother=0\nk=2", "other=0\nk=1\nk=2"),
            ("a:b=1\na:c=2\nport 80", "port 80\na:c=2\na:b=1"),
            ("x=1,\\\n2\ny=é", "y=é\nx=1,\\\n  2"),
        ] {
            assert!(same(a, b) && same(b, a), "{a:?} and {b:?}");
        }
    }

    #[test]
    fn whatever_a_program_could_read_otherwise_counts() {
        for (a, b) in [
            ("[a]\nx=1\n[b]", "[a]\n[b]\nx=1"),
            ("x=1\n[a]", "[a]\nx=1"),
            ("x=1\n[a]", "x=1"),
            ("k=1\nk=2", "k=2\nk=1"),
            ("k=1\nk=1", "k=1"),
            ("save 900 1\nsave 60 9", "save 60 9\nsave 900 1"),
            ("url: a?b=1\nurl: c?d=1", "url: c?d=1\nurl: a?b=1"),
            ("[Peer]\nx=1\ny=2\n[Peer]", "[Peer]\nx=1\n[Peer]\ny=2"),
            ("x=\\\n#1", "x=\\\n#2"),
            ("x=\n  a\ny=\n  b", "x=\n  b\ny=\n  a"),
            ("x=a#1", "x=a#2"),
            ("x=1\ny=2", "x=1\n#y=2"),
            ("bare", "bare="),
            ("#ff0000", "#00ff00"),
        ] {
            assert!(!same(a, b) && !same(b, a), "{a:?} and {b:?}");
        }
    }
}
