//! Says what changed in a file that an object holds as one text, as a ConfigMap does.

use std::collections::{HashMap, HashSet};
use std::fmt;

use similar::DiffTag;

use super::settings::{self, Setting};

/// One thing that differs between two versions of a file. Nothing is escaped yet.
#[derive(Debug, PartialEq)]
pub enum FileChange {
    Setting(Setting),
    /// A line that says something else: any in a file of unknown format, or a comment.
    Line(Line),
    /// A line that differs only in spacing or, in a known format, in order or quoting.
    Layout(Line),
}

/// A line that only one version has.
#[derive(Debug, PartialEq)]
pub struct Line {
    pub is_new: bool,
    /// Counts from 1, in the version that has it.
    pub number: usize,
    pub text: String,
}

/// The changes from `old` to `new`: first settings, then other lines, then layout.
///
/// The ending of `name` may tell the format. Pass texts from a report, which has hidden their
/// credentials.
pub fn file_changes(name: &str, old: &str, new: &str) -> Vec<FileChange> {
    let (mut lines, mut layout) = changed_lines(old, new);
    let settings = settings::changed(name, old, new);
    if let Some(settings) = &settings {
        // A parser drops comments, and reads `1.10` as `1.1`. The program that takes the file may not.
        let in_settings: HashSet<&str> = (settings.iter())
            .flat_map(|setting| setting.old.iter().chain(&setting.new).chain([&setting.name]))
            .flat_map(|text| words(text).chain(words(text).flat_map(|word| word.split('.'))))
            .collect();
        let unexplained = &changed_words(old, new) - &in_settings;
        let has_any =
            |line: &Line, set: &HashSet<&str>| words(&line.text).any(|word| set.contains(word));
        let is_comment = |line: &Line| {
            ["#", ";", "//"].iter().any(|sign| line.text.trim_start().starts_with(sign))
        };
        let others = lines.extract_if(.., |line| !is_comment(line) && !has_any(line, &unexplained));
        layout.extend(others.filter(|line| !has_any(line, &in_settings)));
    }
    (settings.into_iter().flatten().map(FileChange::Setting))
        .chain(lines.into_iter().map(FileChange::Line))
        .chain(layout.into_iter().map(FileChange::Layout))
        .collect()
}

/// The lines whose words differ, and those that are blank or differ only in spacing.
fn changed_lines(old: &str, new: &str) -> (Vec<Line>, Vec<Line>) {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.lines()));
    let [old_words, new_words] = [&old, &new].map(|lines| {
        Vec::from_iter(lines.iter().map(|line| Vec::from_iter(line.split_whitespace())))
    });
    let removed = |at: usize| Line { is_new: false, number: at + 1, text: old[at].to_owned() };
    let added = |at: usize| Line { is_new: true, number: at + 1, text: new[at].to_owned() };
    let (mut lines, mut layout) = (Vec::new(), Vec::new());
    for (tag, in_old, in_new) in settings::diff(&old_words, &new_words) {
        if tag == DiffTag::Equal {
            let respaced = in_old.zip(in_new).filter(|&(o, n)| old[o] != new[n]);
            layout.extend(respaced.flat_map(|(o, n)| [removed(o), added(n)]));
            continue;
        }
        for line in in_old.map(removed).chain(in_new.map(added)) {
            if line.text.trim().is_empty() { &mut layout } else { &mut lines }.push(line);
        }
    }
    (lines, layout)
}

/// The words that one text has more often than the other.
fn changed_words<'t>(old: &'t str, new: &'t str) -> HashSet<&'t str> {
    let mut surplus = HashMap::<&str, isize>::new();
    for (word, count) in words(old).map(|word| (word, -1)).chain(words(new).map(|word| (word, 1))) {
        *surplus.entry(word).or_default() += count;
    }
    surplus.into_iter().filter(|(_, count)| *count != 0).map(|(word, _)| word).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c))
        .filter(|word| word.contains(char::is_alphanumeric))
}

impl fmt::Display for FileChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Setting(Setting { name, old, new }) => {
                let [old, new] = [old, new].map(|value| value.as_deref().unwrap_or("(none)"));
                write!(f, "{name}: {old} -> {new}")
            }
            Self::Line(line) | Self::Layout(line) => {
                write!(
                    f,
                    "{} {}  (line {})",
                    if line.is_new { '+' } else { '-' },
                    line.text,
                    line.number
                )
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Layout comes between `<` and `>`.
    fn changes(name: &str, old: &str, new: &str) -> Vec<String> {
        let show = |change: FileChange| match change {
            FileChange::Layout(_) => format!("<{change}>"),
            _ => change.to_string(),
        };
        file_changes(name, old, new).into_iter().map(show).collect()
    }

    #[test]
    fn each_format_is_told_by_setting() {
        for (name, old, new, expected) in [
            (
                "my.cnf",
                "[mysqld]\nmax=16M\nbare\n[client]\nmax=16M",
                "[mysqld]\nmax=16M\nbare\n[client]\nmax=1G",
                "[client] max: 16M -> 1G",
            ),
            (
                "postgresql.conf",
                "# WAL\nmax_wal_size = 4GB",
                "# WAL\nmax_wal_size = 8GB",
                "max_wal_size: 4GB -> 8GB",
            ),
            ("app.properties", "a.b: 1\nc=2", "a.b: 1\nc=2\nd.e 3", "d.e: (none) -> 3"),
            ("repeats.ini", "load=a\nload=b", "load=b", "load: a -> (none)"),
            (
                "config",
                "db:\n  pool: 5\n  url: a=b",
                "db:\n  pool: \"5\"\n  url: a=b",
                r#"db.pool: 5 -> "5""#,
            ),
            (
                "a.yaml",
                "jobs:\n- name: a\n  every: 1m",
                "jobs:\n- name: a\n  every: 5m",
                "jobs[name=a].every: 1m -> 5m",
            ),
            ("a.yaml", "hosts:\n- b\n- c", "hosts:\n- a\n- b\n- c", "hosts[0]: (none) -> a"),
            ("a.yaml", "a: 1\n---\nb: 1", "a: 1\n---\nb: 2", "[1].b: 1 -> 2"),
            ("annotation", r#"{"a":{"b":1}}"#, r#"{"a":{"b":2}}"#, "a.b: 1 -> 2"),
            ("a.toml", "[server]\nport = 80", "[server]\nport = 81", "server.port: 80 -> 81"),
            (
                "telegraf.conf",
                "[[in]]\nurls = [\n\"a\",\n]",
                "[[in]]\nurls = [\n\"b\",\n]",
                "in[0].urls[0]: a -> b",
            ),
        ] {
            assert_eq!(changes(name, old, new), [expected], "{name}");
        }
    }

    #[test]
    fn a_setting_that_moves_to_another_section_changes() {
        let found = changes("a.ini", "[a]\nx=1\n[b]", "[a]\n[b]\nx=1");
        assert_eq!(found, ["[b] x: (none) -> 1", "[a] x: 1 -> (none)"]);
    }

    #[test]
    fn any_other_file_is_told_by_line_and_a_moved_line_changes() {
        let (allow, reject) = ("host all all all ldap ldapport=1", "host all guest all reject");
        let found = changes(
            "pg_hba.conf",
            &format!("local a\n{reject}\n{allow}"),
            &format!("local  a\n{allow}\n{reject}"),
        );
        assert!(
            found[..2].iter().all(|line| line.contains("host all") && !line.starts_with('<')),
            "{found:?}"
        );
        assert_eq!(found[2..], ["<- local a  (line 1)>", "<+ local  a  (line 1)>"]);
    }

    #[test]
    fn a_file_that_no_longer_parses_is_told_by_line() {
        assert_eq!(changes("a.json", "{\n\"a\": 1\n}", "{\n\"a\": 1"), ["- }  (line 3)"]);
    }

    #[test]
    fn what_a_parser_drops_is_not_taken_for_layout() {
        let found = changes("a.yaml", "# old\nv: 1.1\nb: 1", "# new\nv: 1.10\nb: 2");
        let lines =
            ["- # old  (line 1)", "- v: 1.1  (line 2)", "+ # new  (line 1)", "+ v: 1.10  (line 2)"];
        assert_eq!((found[0].as_str(), &found[1..]), ("b: 1 -> 2", &lines.map(String::from)[..]));
    }

    #[test]
    fn order_and_quoting_are_layout() {
        let found = changes("a.yaml", "a: x\nb: y\n", "b: y\na: 'x'\n");
        assert!(!found.is_empty() && found.iter().all(|line| line.starts_with('<')), "{found:?}");
    }
}
