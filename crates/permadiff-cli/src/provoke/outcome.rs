//! What one provocation showed.

use std::process::ExitCode;
use std::time::Duration;

use permadiff::Change;
use permadiff_loops::{Cause, Finding};

use super::history::Known;
use super::provocation::Provocation;
use crate::print::counted;

/// A headline names this many loops. The findings above it have them all.
const MOST_NAMED: usize = 3;

pub struct Outcome {
    pub provocation: Provocation,
    pub loops: Vec<Finding>,
    pub unrepaired: Vec<Unrepaired>,
    /// Why having no finding would prove nothing.
    pub unchecked: Vec<String>,
    /// The provocation found nothing to act on.
    pub is_skipped: bool,
    /// How much was tried.
    pub evidence: String,
    /// The limits of what was tried.
    pub notes: Vec<String>,
    /// The samples' fields that were respelled, each with its new value.
    pub respelled: Vec<String>,
    pub time: Duration,
}

/// An edit that the operator left in place. It has no changes if the object was deleted.
pub struct Unrepaired {
    pub object: Known,
    /// From what the operator had set, as desired, to the edited value, as live.
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Failed,
    Unchecked,
    Skipped,
}

impl Outcome {
    pub fn new(provocation: Provocation) -> Self {
        let (loops, unrepaired, unchecked, evidence, notes, respelled, time) = Default::default();
        Self {
            provocation,
            loops,
            unrepaired,
            unchecked,
            is_skipped: false,
            evidence,
            notes,
            respelled,
            time,
        }
    }

    pub fn verdict(&self) -> Verdict {
        match () {
            () if !self.loops.is_empty() || !self.unrepaired.is_empty() => Verdict::Failed,
            () if !self.unchecked.is_empty() => Verdict::Unchecked,
            () if self.is_skipped => Verdict::Skipped,
            () => Verdict::Passed,
        }
    }

    /// The verdict with its grounds, in one line.
    pub fn headline(&self) -> String {
        match self.verdict() {
            Verdict::Passed => format!("passed ({})", self.evidence),
            Verdict::Skipped => format!("skipped: {}", self.provocation.needs()),
            Verdict::Unchecked => format!("not checked: {}", self.unchecked.join("; ")),
            Verdict::Failed if self.loops.is_empty() => {
                format!("failed: {} not undone", counted(self.unrepaired.len(), "edit"))
            }
            Verdict::Failed => {
                let each = self.loops.iter().map(|it| format!("{} ({})", it.object(), it.cause()));
                let named = Vec::from_iter(each.take(MOST_NAMED)).join(", ");
                let rest = if self.loops.len() > MOST_NAMED { ", ..." } else { "" };
                format!("failed: {} in {named}{rest}", counted(self.loops.len(), "loop"))
            }
        }
    }

    /// What the headline leaves out.
    pub fn remarks(&self) -> impl Iterator<Item = &String> {
        let is_failed = self.verdict() == Verdict::Failed;
        self.unchecked.iter().filter(move |_| is_failed).chain(&self.notes)
    }
}

/// Turns the loops that only store nothing into notes. One that needs `spelling` is more than that:
/// a Go client sends canonical quantities, so its fault with spelling looks like a no-op.
pub fn allow_no_ops(outcomes: &mut [Outcome]) {
    let mut plain = Vec::new();
    for Outcome { provocation, loops, notes, .. } in outcomes {
        let is_allowed = |it: &mut Finding| {
            it.cause() == Cause::NoOp
                && it.pods_deleted() == 0
                && (*provocation != Provocation::Spelling || plain.contains(it.object()))
        };
        let allowed: Vec<_> =
            loops.extract_if(.., is_allowed).map(|it| it.object().clone()).collect();
        notes.extend(allowed.iter().map(|object| format!("the writes of {object} store nothing")));
        plain.extend(allowed);
    }
}

/// A run in which every provocation was skipped has checked nothing.
pub fn exit_code(outcomes: &[Outcome]) -> ExitCode {
    let has = |verdict| outcomes.iter().any(|outcome| outcome.verdict() == verdict);
    match () {
        () if has(Verdict::Failed) => crate::CHANGED.into(),
        () if has(Verdict::Unchecked) || !has(Verdict::Passed) => crate::FAILURE.into(),
        () => ExitCode::SUCCESS,
    }
}
