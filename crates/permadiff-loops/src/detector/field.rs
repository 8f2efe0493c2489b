//! The recent values of one field, and whether they make a loop.

use std::collections::VecDeque;
use std::time::Duration;

use permadiff::Path;
use serde_json::Value;

use super::exempt;
use super::snapshot::digest;
use super::tally::{Step, Tally};
use super::write::Writer;
use crate::differ::{Delta, DeltaKind};
use crate::finding::{Cause, Difference};
use crate::shown::showable;

const REMEMBERED_VALUES: usize = 16;
const SHOWN_VALUES: usize = 3;

/// A field that takes a new, ordinary value at each write loops only after this many times the
/// threshold, and only if it changes faster than people release.
const NEW_VALUE_FACTOR: u32 = 5;
const NEW_VALUE_PERIOD: Duration = Duration::from_secs(60);

/// A change to one field, with what is known about its origin.
pub(super) struct Edit {
    pub delta: Delta,
    pub writer: Option<Writer>,
    /// The writer is not the manager that owns most of the object.
    pub by_minor_manager: bool,
    /// Admission made this change, and the write made no other.
    pub only_admission: bool,
    /// This is a new timestamp or random value, and the write made no other kind of change.
    pub only_volatile: bool,
    /// The write also changes an image, as a release does.
    pub in_release: bool,
}

pub(super) struct FieldHistory {
    pub path: Path,
    pub kind: DeltaKind,
    pub tally: Tally,
    seen: VecDeque<u64>,
    shown: Vec<Value>,
    previous: Option<Previous>,
    /// Counted since the last new value, so two releases that were each rolled back make no loop.
    returns: u32,
    /// New values that came without a new image.
    new_values: u32,
    undos: u32,
    admitted: u32,
    volatile: u32,
}

struct Previous {
    replaced: u64,
    writer: Option<Writer>,
    by_minor_manager: bool,
}

impl FieldHistory {
    pub(super) fn new(delta: &Delta, step: Step<'_>) -> Self {
        Self {
            path: delta.path.clone(),
            kind: delta.kind,
            tally: Tally::new(step.at),
            seen: VecDeque::from([digest(delta.old.as_ref())]),
            shown: vec![showable(&delta.path, delta.old.clone().unwrap_or_default())],
            previous: None,
            returns: 0,
            new_values: 0,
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
            self.new_values = self.new_values.saturating_add((!edit.in_release).into());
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
                    // managedFields do not show who removed a field. But if a manager that owns
                    // little keeps adding it, someone else must be removing it.
                    _ => previous.by_minor_manager || edit.by_minor_manager,
                }
        });
        self.undos = self.undos.saturating_add(undoes_another.into());
        self.admitted = self.admitted.saturating_add(edit.only_admission.into());
        let replaced = digest(edit.delta.old.as_ref());
        self.previous = Some(Previous {
            replaced,
            writer: edit.writer,
            by_minor_manager: edit.by_minor_manager,
        });
    }

    /// The cause and the number of cycles, if this field loops.
    ///
    /// If only order or spelling changes, every write after the first counts as a cycle. A long
    /// list that is shuffled may never come in the same order twice.
    pub(super) fn verdict(&self, threshold: u32) -> Option<(Cause, u32)> {
        let after_first = |count: u32| count.saturating_sub(1);
        let reached = |cause, cycles, needed| (cycles >= needed).then_some((cause, cycles));
        if let Some(cause) = self.kind.cause() {
            return reached(cause, after_first(self.tally.count), threshold);
        }
        let by_hand = self.tally.is_by_hand();
        let needed = if by_hand { threshold.saturating_mul(2) } else { threshold };
        if exempt::is_scaling_field(&self.path) {
            return reached(Cause::Fight, self.undos, needed).filter(|_| !by_hand);
        }
        let is_frequent =
            !by_hand && self.tally.period().is_some_and(|period| period <= NEW_VALUE_PERIOD);
        let changes = if is_frequent { self.new_values } else { 0 };
        reached(Cause::Fight, self.undos, needed)
            .or_else(|| reached(Cause::Admission, after_first(self.admitted), threshold))
            .or_else(|| reached(Cause::Churn, after_first(self.volatile), threshold))
            .or_else(|| reached(Cause::Unknown, self.returns, needed))
            .or_else(|| {
                reached(Cause::Unknown, changes, threshold.saturating_mul(NEW_VALUE_FACTOR))
            })
    }

    /// The evidence for a loop of unknown cause.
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
