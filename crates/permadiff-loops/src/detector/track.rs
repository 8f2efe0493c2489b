//! The recent values of one field, and whether they make a loop.

use std::collections::VecDeque;
use std::time::Duration;

use permadiff::Path;
use serde_json::Value;

use super::exempt;
use super::snapshot::digest;
use super::tally::{Step, Tally};
use super::write::Writer;
use crate::contrast::{Delta, Nature};
use crate::finding::{Cause, Difference};
use crate::shown::showable;

const REMEMBERED_VALUES: usize = 16;
const SHOWN_VALUES: usize = 3;

/// A value that is new each time, and looks chosen, loops only if it changes this much more often
/// than the threshold, and faster than anyone rolls out.
const RESTLESS_FACTOR: u32 = 5;
const RESTLESS_PERIOD: Duration = Duration::from_secs(60);

/// A change to one field, with what is known about its origin.
pub(super) struct Edit {
    pub delta: Delta,
    pub writer: Option<Writer>,
    /// The writer is not the manager that owns most of the object.
    pub by_guest: bool,
    /// Admission made this change, and the write made no other.
    pub only_admission: bool,
    /// This is a new timestamp or random value, and the write made no other kind of change.
    pub only_volatile: bool,
    /// The write also changes an image, as a release does.
    pub in_release: bool,
}

pub(super) struct Track {
    pub path: Path,
    pub nature: Nature,
    pub tally: Tally,
    seen: VecDeque<u64>,
    shown: Vec<Value>,
    previous: Option<Previous>,
    /// Since the last new value. Two releases that were each rolled back make no loop.
    returns: u32,
    /// New values that came with no release.
    novelties: u32,
    undos: u32,
    admitted: u32,
    volatile: u32,
}

struct Previous {
    replaced: u64,
    writer: Option<Writer>,
    by_guest: bool,
}

impl Track {
    pub(super) fn new(delta: &Delta, step: Step<'_>) -> Self {
        Self {
            path: delta.path.clone(),
            nature: delta.nature,
            tally: Tally::new(step.at),
            seen: VecDeque::from([digest(delta.old.as_ref())]),
            shown: vec![showable(&delta.path, delta.old.clone().unwrap_or_default())],
            previous: None,
            returns: 0,
            novelties: 0,
            undos: 0,
            admitted: 0,
            volatile: 0,
        }
    }

    pub(super) fn add(&mut self, edit: Edit, step: Step<'_>) {
        self.tally.add(Step { writer: edit.writer.as_ref(), ..step });
        let value = digest(edit.delta.new.as_ref());
        if self.seen.contains(&value) {
            self.returns = self.returns.saturating_add(1);
        } else {
            self.returns = 0;
            self.novelties = self.novelties.saturating_add((!edit.in_release).into());
            self.volatile = self.volatile.saturating_add(edit.only_volatile.into());
            self.seen.truncate(REMEMBERED_VALUES - 1);
            self.seen.push_front(value);
            if self.shown.len() == SHOWN_VALUES {
                self.shown.remove(0);
            }
            self.shown.push(showable(&self.path, edit.delta.new.unwrap_or_default()));
        }
        let undoes_another = self.previous.as_ref().is_some_and(|previous| {
            previous.replaced == value
                && match (&previous.writer, &edit.writer) {
                    (Some(first), Some(second)) => first != second,
                    // A removal names nobody, but a guest that keeps adding its field has a rival.
                    _ => previous.by_guest || edit.by_guest,
                }
        });
        self.undos = self.undos.saturating_add(undoes_another.into());
        self.admitted = self.admitted.saturating_add(edit.only_admission.into());
        let replaced = digest(edit.delta.old.as_ref());
        self.previous = Some(Previous { replaced, writer: edit.writer, by_guest: edit.by_guest });
    }

    /// The cause and the number of cycles, if this field loops.
    ///
    /// Where no write changes the meaning, the first one leaves a state and each later one counts
    /// as a return to it, so that a shuffle of many items need not repeat itself.
    pub(super) fn verdict(&self, threshold: u32) -> Option<(Cause, u32)> {
        let after_first = |count: u32| count.saturating_sub(1);
        let reached = |cause, cycles, needed| (cycles >= needed).then_some((cause, cycles));
        if let Some(cause) = self.nature.cause() {
            return reached(cause, after_first(self.tally.count), threshold);
        }
        let by_hand = self.tally.is_by_hand();
        let needed = if by_hand { threshold.saturating_mul(2) } else { threshold };
        if exempt::is_dial(&self.path) {
            return reached(Cause::Fight, self.undos, needed).filter(|_| !by_hand);
        }
        let restless =
            !by_hand && self.tally.period().is_some_and(|period| period <= RESTLESS_PERIOD);
        let changes = if restless { self.novelties } else { 0 };
        reached(Cause::Fight, self.undos, needed)
            .or_else(|| reached(Cause::Admission, after_first(self.admitted), threshold))
            .or_else(|| reached(Cause::Churn, after_first(self.volatile), threshold))
            .or_else(|| reached(Cause::Unknown, self.returns, needed))
            .or_else(|| reached(Cause::Unknown, changes, threshold.saturating_mul(RESTLESS_FACTOR)))
    }

    /// What is known of a loop whose cause is not.
    pub(super) fn pattern(&self) -> &'static str {
        if self.returns > 0 {
            "The field goes back to values that it had, and no second writer shows."
        } else {
            "The field takes a new value at each write, and none looks like a timestamp or a random value."
        }
    }

    pub(super) fn difference(&self) -> Difference {
        Difference::among(self.path.clone(), self.shown.iter().cloned())
    }
}
