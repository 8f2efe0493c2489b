//! How a session ended well.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use super::Memory;
use crate::{Change, Report};

/// What a session did or, in a dry run, would do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Action {
    /// The object was in sync.
    Unchanged,
    /// There was no object.
    Created,
    /// A patch was stored.
    Patched,
    /// The replica count went through `/scale`, because a patch would have changed the pod template.
    Scaled,
    /// The StatefulSet was deleted and created again.
    Replaced,
    /// Admission undoes every change, so at most the record was written.
    Absorbed,
    /// Every change needs a roll or a replacement that is postponed.
    Postponed,
    /// The write was not approved.
    Refused,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Unchanged => "unchanged",
            Self::Created => "created",
            Self::Patched => "patched",
            Self::Scaled => "scaled",
            Self::Replaced => "replaced",
            Self::Absorbed => "absorbed",
            Self::Postponed => "postponed",
            Self::Refused => "refused",
        })
    }
}

/// The end of a session. The object may be a Secret, so `Debug` leaves it out.
#[derive(Clone)]
pub struct Outcome {
    pub(super) action: Action,
    pub(super) report: Report,
    pub(super) object: Value,
    pub(super) postponed: Vec<Change>,
    pub(super) memory: Option<Memory>,
}

impl Outcome {
    /// What was done.
    pub fn action(&self) -> Action {
        self.action
    }

    /// The changes that were written or refused, with the verdict of their dry run. If all were
    /// postponed, it holds those.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The stored object; in a dry run, the one that would be stored. Null if a create was refused.
    pub fn object(&self) -> &Value {
        &self.object
    }

    /// Takes the stored object.
    pub fn into_object(self) -> Value {
        self.object
    }

    /// The changes that wait for a later session, such as one that may roll pods.
    pub fn postponed(&self) -> &[Change] {
        &self.postponed
    }

    /// What to hand to this object's next session. With `None`, forget any earlier one.
    pub fn memory(&self) -> Option<&Memory> {
        self.memory.as_ref()
    }
}

impl fmt::Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outcome")
            .field("action", &self.action)
            .field("report", &self.report)
            .field("postponed", &self.postponed)
            .finish_non_exhaustive()
    }
}
