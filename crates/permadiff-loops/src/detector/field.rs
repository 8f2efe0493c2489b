//! The recent values of one field, and whether they make a loop.

use std::collections::VecDeque;
use std::time::Duration;

use permadiff::Path;
use serde_json::Value;

use super::exempt;
use super::pace::{Driver, Nature};
use super::snapshot::digest;
use super::tally::{Step, Tally};
use super::write::Writer;
use crate::differ::{Delta, DeltaKind};
use crate::finding::{Cause, Difference};
use crate::shown::showable;
use crate::volatile::is_checksum;
use crate::{paths, shuffle};

const REMEMBERED_VALUES: usize = 16;
const SHOWN_VALUES: usize = 3;

/// A field that takes a new, ordinary value at each write loops only after this many times the
/// threshold, and only if it changes faster than people release, or rolls pods at a steady pace.
const NEW_VALUE_FACTOR: u32 = 5;
const NEW_VALUE_PERIOD: Duration = Duration::from_secs(60);

/// People seldom keep applying new values this quickly, so a script is likely to be running kubectl.
const SCRIPTED_PERIOD: Duration = Duration::from_secs(60);

/// A change to one field, with what is known about its origin.
pub(super) struct Edit {
    pub delta: Delta,
    pub writer: Option<Writer>,
    /// Who holds a reordered list, if nothing shows who reordered it.
    pub list_owner: Option<Writer>,
    pub nature: Nature,
    /// This is a replica count that was set through `/scale`.
    pub through_scale: bool,
    /// `kubectl apply` changed a part of a Secret that is not named as a credential.
    pub may_be_scripted: bool,
    /// The writer is not the manager that owns most of the object.
    pub by_minor_manager: bool,
    /// Admission made this change, and the write made no other.
    pub only_admission: bool,
    /// This is a timestamp, a random value or a checksum, and the write made no other kind of change.
    pub is_stamp: bool,
    /// The write also changes an image, as a release does.
    pub in_release: bool,
}

pub(super) struct FieldHistory {
    pub path: Path,
    pub kind: DeltaKind,
    pub tally: Tally,
    pub list_owner: Option<Writer>,
    nature: Nature,
    may_be_scripted: bool,
    /// The rules' mode under which a shuffled string stays the same.
    mode: Option<&'static str>,
    proven: Option<Pattern>,
    seen: VecDeque<u64>,
    shown: Vec<Value>,
    previous: Option<Previous>,
    /// Counted since the last new value, so two releases that were each rolled back make no loop.
    returns: u32,
    /// New values that came without a new image.
    new_values: u32,
    undos: u32,
    /// The undos in which both writers are named, and both are controllers.
    undos_by_controllers: u32,
    admitted: u32,
    stamps: u32,
}

/// A way in which a field can loop.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pattern {
    /// Only its order or spelling changes.
    Cosmetic,
    Undone,
    Admitted,
    Stamped,
    Returning,
    EverNew,
}

/// Those that say more come first.
const PATTERNS: [Pattern; 6] = [
    Pattern::Cosmetic,
    Pattern::Undone,
    Pattern::Admitted,
    Pattern::Stamped,
    Pattern::Returning,
    Pattern::EverNew,
];

struct Previous {
    replaced: u64,
    writer: Option<Writer>,
    by_minor_manager: bool,
    through_scale: bool,
}

impl FieldHistory {
    pub(super) fn new(delta: &Delta, step: Step<'_>) -> Self {
        Self {
            path: delta.path.clone(),
            kind: delta.kind,
            tally: Tally::new(step.at),
            list_owner: None,
            nature: Nature::Plausible,
            may_be_scripted: false,
            mode: (delta.old.as_ref().zip(delta.new.as_ref()))
                .filter(|_| delta.kind == DeltaKind::Reordered)
                .and_then(|(old, new)| shuffle::mode(old, new)),
            proven: None,
            seen: VecDeque::from([digest(delta.old.as_ref())]),
            shown: vec![showable(&delta.path, delta.old.clone().unwrap_or_default())],
            previous: None,
            returns: 0,
            new_values: 0,
            undos: 0,
            undos_by_controllers: 0,
            admitted: 0,
            stamps: 0,
        }
    }

    pub(super) fn add(&mut self, edit: Edit, step: Step<'_>) {
        self.tally.add(Step { writer: edit.writer.as_ref(), ..step });
        (self.nature, self.may_be_scripted) = (edit.nature, edit.may_be_scripted);
        let value = digest(edit.delta.new.as_ref());
        self.count_undo(&edit, value);
        self.list_owner = edit.list_owner;
        if self.seen.contains(&value) {
            self.returns = self.returns.saturating_add(1);
        } else {
            self.returns = 0;
            self.new_values = self.new_values.saturating_add((!edit.in_release).into());
            self.stamps = self.stamps.saturating_add(edit.is_stamp.into());
            self.seen.truncate(REMEMBERED_VALUES - 1);
            self.seen.push_front(value);
            if self.shown.len() == SHOWN_VALUES {
                self.shown.remove(0);
            }
            self.shown.push(showable(&self.path, edit.delta.new.unwrap_or_default()));
        }
        self.admitted = self.admitted.saturating_add(edit.only_admission.into());
        let replaced = digest(edit.delta.old.as_ref());
        self.previous = Some(Previous {
            replaced,
            writer: edit.writer,
            by_minor_manager: edit.by_minor_manager,
            through_scale: edit.through_scale,
        });
    }

    fn count_undo(&mut self, edit: &Edit, value: u64) {
        let Some(previous) = self.previous.as_ref().filter(|it| it.replaced == value) else {
            return;
        };
        let named = || previous.writer.iter().chain(&edit.writer);
        let is_another = match (&previous.writer, &edit.writer) {
            (Some(first), Some(second)) => first != second,
            // Whoever scaled to 0 is not named, but a write that bypasses `/scale` is another's.
            _ if previous.through_scale || edit.through_scale => {
                previous.through_scale != edit.through_scale
            }
            // managedFields do not show who removed a field. But if a manager that owns little
            // keeps adding it, someone else must be removing it.
            _ => previous.by_minor_manager || edit.by_minor_manager,
        };
        let controllers = named().filter(|writer| !writer.is_deliberate()).count();
        if is_another && (controllers > 0 || !exempt::is_scaling_field(&self.path)) {
            self.undos = self.undos.saturating_add(1);
            self.undos_by_controllers =
                self.undos_by_controllers.saturating_add((controllers == 2).into());
        }
    }

    /// Looks for the most telling pattern that is proven by now.
    pub(super) fn judge(&mut self, threshold: u32) {
        let holds = |pattern: &Pattern| {
            let is_proven = self.proven == Some(*pattern) && self.cycles(*pattern) >= threshold;
            is_proven || self.shows(*pattern, threshold)
        };
        self.proven = PATTERNS.into_iter().find(holds);
    }

    /// If only order or spelling changes, every write after the first counts as a cycle. A long
    /// list that is shuffled may never come in the same order twice.
    fn cycles(&self, pattern: Pattern) -> u32 {
        match pattern {
            Pattern::Cosmetic => self.tally.count.saturating_sub(1),
            Pattern::Undone => self.undos,
            Pattern::Admitted => self.admitted.saturating_sub(1),
            Pattern::Stamped => self.stamps.saturating_sub(1),
            Pattern::Returning => self.returns,
            Pattern::EverNew => self.new_values,
        }
    }

    fn shows(&self, pattern: Pattern, threshold: u32) -> bool {
        let (pace, driver, cycles) = (&self.tally.pace, self.tally.driver(), self.cycles(pattern));
        let is_loop = |nature, driver| pace.is_loop(nature, driver, cycles, threshold);
        // Even in a lock or a status, a shuffle or a fight can be a loop.
        let needless =
            if self.nature == Nature::Report { Nature::Plausible } else { Nature::Needless };
        match pattern {
            _ if (pattern == Pattern::Cosmetic) != self.kind.cause().is_some() => false,
            Pattern::Cosmetic => match &self.list_owner {
                // A controller may be shuffling the list that a release installed.
                Some(owner) if owner.is_deliberate() || owner.is_git_ops() => {
                    is_loop(needless, Driver::GitOps)
                }
                _ => is_loop(needless, driver),
            },
            Pattern::Undone => {
                let has_people = self.tally.involves_people();
                pace.is_loop(needless, Driver::Controller, self.undos_by_controllers, threshold)
                    || is_loop(Nature::Plausible, if has_people { Driver::People } else { driver })
            }
            _ if exempt::is_scaling_field(&self.path) => false,
            Pattern::Admitted => is_loop(Nature::Incidental, driver),
            Pattern::EverNew => {
                let needed = threshold.saturating_mul(NEW_VALUE_FACTOR);
                let rolls_steadily =
                    paths::is_in_pod_template(&self.path) && pace.steady_period(needed).is_some();
                cycles >= needed
                    && driver != Driver::People
                    && is_loop(self.nature, driver)
                    && (rolls_steadily || pace.is_quick(needed, NEW_VALUE_PERIOD))
            }
            _ if self.nature != Nature::Plausible => is_loop(self.nature, driver),
            Pattern::Stamped
                if self.may_be_scripted && pace.is_quick(threshold, SCRIPTED_PERIOD) =>
            {
                cycles >= threshold
            }
            // Without managedFields, nothing speaks for a person.
            _ if self.tally.writers.is_empty() => is_loop(Nature::Incidental, driver),
            _ => is_loop(Nature::Plausible, driver),
        }
    }

    /// The cause and the number of cycles, if this field loops.
    pub(super) fn verdict(&self) -> Option<(Cause, u32)> {
        let pattern = self.proven?;
        let cause = match pattern {
            Pattern::Cosmetic => self.kind.cause()?,
            Pattern::Undone => Cause::Fight,
            Pattern::Admitted => Cause::Admission,
            Pattern::Stamped => Cause::Churn,
            Pattern::Returning | Pattern::EverNew => Cause::Unknown,
        };
        Some((cause, self.cycles(pattern)))
    }

    /// What the cause alone does not say.
    pub(super) fn evidence(&self) -> Option<&'static str> {
        match self.proven? {
            Pattern::Returning => {
                Some("The field goes back to values that it had, and no second writer shows.")
            }
            Pattern::EverNew => Some(
                "The field takes a new value at each write, and none looks like a timestamp or a random value.",
            ),
            Pattern::Stamped if is_checksum(&self.path, self.shown.last()) => Some(
                "The field is a checksum, so what it is computed from changes at each sync: look for a generated password or a timestamp there.",
            ),
            _ => None,
        }
    }

    pub(super) fn difference(&self) -> Difference {
        let mut difference = Difference::among(self.path.clone(), self.shown.iter().cloned());
        difference.mode = self.mode;
        difference
    }
}
