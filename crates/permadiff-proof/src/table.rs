//! Lists what `knowledge.txt` claims, so that each claim can be asked for its proof.

use std::collections::BTreeSet;
use std::fmt;

const KNOWLEDGE: &str = include_str!("../../permadiff/data/knowledge.txt");
const TYPES: &str = include_str!("../../permadiff/data/types.txt");

/// Whether a field is a Go pointer, whose zero value the server would keep.
pub(crate) fn is_pointer((type_name, field): &(&str, &str)) -> bool {
    let from_heading = TYPES.lines().skip_while(|line| line.split(' ').next() != Some(type_name));
    let mut fields = from_heading.skip(1).map_while(|line| line.strip_prefix("  "));
    fields.any(|line| line.strip_prefix(field).is_some_and(|shape| shape.starts_with(" *")))
}

/// One fact about one field.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    /// A type, with or without a version.
    heading: &'static str,
    path: Vec<&'static str>,
    /// The fact's word, such as `default` or `immutable`.
    pub fact: &'static str,
}

impl Entry {
    /// Whether this entry is about the field at which a trail ends.
    pub fn is_about(&self, trail: &[(&str, &str)]) -> bool {
        let Some(start) = trail.len().checked_sub(self.path.len()) else { return false };
        let mut steps = trail[start..].iter().zip(&self.path);
        self.is_about_type(trail[start].0)
            && steps.all(|((_, field), step)| match step.strip_prefix('!') {
                Some(excepted) => !excepted.split(',').any(|name| name == *field),
                None => step == field || *step == "*",
            })
    }

    pub(crate) fn is_about_type(&self, type_name: &str) -> bool {
        let (group, name) = self.heading.split_once('/').unwrap_or_default();
        type_name.split('/').next() == Some(group)
            && type_name.strip_suffix(name).is_some_and(|rest| rest.ends_with('/'))
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {} {}", self.heading, self.path.join("."), self.fact)
    }
}

/// The table, with every `{a,b}` spelt out, and without the lines that are marked `unconfirmed`.
pub struct Table {
    entries: BTreeSet<Entry>,
}

impl Table {
    /// Reads the table that permadiff is built with.
    pub fn load() -> Self {
        let mut entries = BTreeSet::new();
        let mut headings = "";
        for line in KNOWLEDGE.lines().filter(|line| !line.starts_with('#')) {
            if line.starts_with('[') {
                headings = line.trim_matches(['[', ']']);
            } else if let Some((path, facts)) = line.split_once(' ')
                && !facts.ends_with(" unconfirmed")
            {
                for fact in facts.split_whitespace().filter_map(|fact| fact.split('=').next()) {
                    for heading in headings.split(' ') {
                        entries.extend(expand(path).into_iter().map(|path| Entry {
                            heading,
                            path,
                            fact,
                        }));
                    }
                }
            }
        }
        Self { entries }
    }

    /// The entries that state one of these facts.
    pub fn stating(&self, facts: &[&str]) -> Vec<Entry> {
        self.entries.iter().filter(|entry| facts.contains(&entry.fact)).cloned().collect()
    }
}

fn expand(path: &'static str) -> Vec<Vec<&'static str>> {
    path.split('.').fold(vec![Vec::new()], |paths, step| {
        let step = step.trim_matches(['{', '}']);
        let names = if step.starts_with('!') { vec![step] } else { step.split(',').collect() };
        paths
            .iter()
            .flat_map(|path| names.iter().map(|name| [&path[..], &[*name]].concat()))
            .collect()
    })
}
