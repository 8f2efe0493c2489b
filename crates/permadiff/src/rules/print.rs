//! Writes rules as the file that `parse` reads.

use std::collections::BTreeMap;
use std::fmt;

use super::parse::{API_VERSION, KIND};
use super::{Rule, Rules};
use crate::yaml::write::{comment, entry, list};

/// A rule file. It starts with `---`, so that it can be appended to another.
impl fmt::Display for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "---\napiVersion: {API_VERSION}\nkind: {KIND}\nrules:")?;
        if self.0.is_empty() {
            return writeln!(f, " []");
        }
        self.iter().try_for_each(|rule| {
            let comment = rule.comment.as_ref().map(|text| comment("", text));
            write!(f, "\n{}- {}", comment.unwrap_or_default(), keys(rule).trim_start())
        })
    }
}

fn keys(rule: &Rule) -> String {
    let target = [
        ("group", rule.group()),
        ("kind", rule.kind()),
        ("namespace", rule.namespace()),
        ("name", rule.name()),
    ];
    let mut target: String =
        target.into_iter().filter_map(|(key, glob)| Some(entry("    ", key, glob?))).collect();
    let labels = rule.labels().map(|(key, glob)| entry("      ", key, glob));
    target += &map("    ", "labels", labels.collect());

    // A map holds a path once, so only its last mode is written.
    let modes: BTreeMap<_, _> = rule.compare().collect();
    let modes = modes.iter().map(|(path, mode)| entry("    ", &path.to_string(), mode));
    let verbs = [
        list("  ", "ignore", rule.ignore()),
        map("  ", "compare", modes.collect()),
        list("  ", "ignoreManagers", rule.ignore_managers()),
        list("  ", "revertManagers", rule.revert_managers()),
        list("  ", "enforce", rule.enforce()),
    ]
    .concat();
    // The parser refuses a rule without any verb.
    let verbs = if verbs.is_empty() { "  ignore: []\n" } else { &verbs };
    let reason = rule.note.reason().map(|reason| entry("  ", "reason", reason));
    map("  ", "match", target) + verbs + &reason.unwrap_or_default()
}

fn map(indent: &str, key: &str, entries: String) -> String {
    if entries.is_empty() { entries } else { format!("{indent}{key}:\n{entries}") }
}
