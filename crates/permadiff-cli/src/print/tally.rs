//! Counts results for the summary and the exit code.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use permadiff::Verdict;
use permadiff::sync::Action;

use super::entry::Entry;
use super::wording::{self, counted, counts};

/// The order of actions in the summary.
const ACTIONS: [Action; 6] = [
    Action::Created,
    Action::Replaced,
    Action::Patched,
    Action::Scaled,
    Action::Absorbed,
    Action::Unchanged,
];

#[derive(Default)]
pub(super) struct Tally {
    pub objects: usize,
    pub failed: usize,
    pub dry_run: bool,
    pruned: usize,
    verdicts: BTreeMap<Reverse<Verdict>, usize>,
    actions: Vec<Action>,
    ignored: usize,
    common_notes: BTreeMap<String, usize>,
}

impl Tally {
    pub fn add(&mut self, entry: &Entry) {
        self.objects += 1;
        match entry {
            Entry::Failed(_) => self.failed += 1,
            Entry::Pruned(_) => self.pruned += 1,
            Entry::Compared(report, action) => {
                match action {
                    Some(action) => self.actions.push(*action),
                    None => *self.verdicts.entry(Reverse(report.verdict())).or_default() += 1,
                }
                self.ignored += report.ignored().len();
                for note in report.notes().iter().filter(|note| wording::is_common(note)) {
                    *self.common_notes.entry(note.clone()).or_default() += 1;
                }
            }
        }
    }

    /// Whether a comparison found a change that is still to be made.
    pub fn found_change(&self) -> bool {
        self.pruned > 0 || self.verdicts.keys().any(|verdict| verdict.0 != Verdict::InSync)
    }

    /// Such as "3 objects: 1 roll, 2 in-sync; 40 differences ignored".
    pub fn summary(&self) -> String {
        let verdicts = self.verdicts.iter().map(|(verdict, count)| (verdict.0.to_string(), *count));
        let times = |action| self.actions.iter().filter(|done| **done == action).count();
        let actions = ACTIONS.map(|action| (action.to_string(), times(action)));
        let others = [("failed".to_owned(), self.failed), ("prune".to_owned(), self.pruned)];
        let mut summary = format!(
            "{}: {}",
            counted(self.objects, "object"),
            counts(others.into_iter().chain(verdicts).chain(actions))
        );
        if self.ignored > 0 {
            summary += &format!("; {} ignored", counted(self.ignored, "difference"));
        }
        summary
    }

    /// What the reader must know about the run as a whole.
    pub fn caveats(&self) -> Vec<String> {
        let mut caveats = Vec::new();
        for (note, count) in &self.common_notes {
            let scope = if self.objects > 1 {
                format!("For {}", counted(*count, "object"))
            } else {
                "For this object".to_owned()
            };
            let is_of_removals = note.starts_with(wording::REMOVALS_UNCHECKED);
            let remedy = if is_of_removals { " With --previous they can." } else { "" };
            caveats.push(format!("{scope}, {note}.{remedy}"));
        }
        if self.dry_run {
            caveats.push("This was a dry run: nothing was written.".to_owned());
        }
        caveats
    }
}
