//! One object's result in `diff` or `apply`.

use permadiff::Report;
use permadiff::sync::Action;

use crate::input::{Id, Object};

pub enum Entry {
    /// A comparison, and what `apply` did about it or, in a dry run, would do.
    Compared(Box<Report>, Option<Action>),
    /// `kubectl diff --prune` would delete it.
    Pruned(Id),
    Failed(Box<Failure>),
}

/// An object that could not be compared or applied.
pub struct Failure {
    pub id: Id,
    pub source: String,
    pub cause: String,
    /// The comparison, if it got that far.
    pub report: Option<Report>,
}

impl Entry {
    pub fn compared(report: Report) -> Self {
        Self::Compared(Box::new(report), None)
    }

    pub fn applied(report: Report, action: Action) -> Self {
        Self::Compared(Box::new(report), Some(action))
    }

    pub fn failed(object: &Object, cause: impl ToString, report: Option<Report>) -> Self {
        Self::Failed(Box::new(Failure {
            id: object.id.clone(),
            source: object.origin.to_string(),
            cause: cause.to_string(),
            report,
        }))
    }
}
