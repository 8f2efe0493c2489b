//! The causes of loops.

use std::fmt;

/// Why an object is written again and again. Causes that say more sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// A list holds the same items in another order.
    Reorder,
    /// A value is written in another spelling, such as `0.5Gi` for `512Mi`.
    Respell,
    /// Writers undo each other.
    Fight,
    /// Admission changes what the writer sends, and the writer sends it again.
    Admission,
    /// A timestamp or random value changes at every write.
    Churn,
    /// The object, or its pods, are deleted and created again unchanged.
    Recreate,
    /// The writes store nothing.
    NoOp,
    /// The evidence shows a loop but not its cause.
    Unknown,
}

impl Cause {
    /// What the cause means, in a few words.
    pub fn summary(self) -> &'static str {
        match self {
            Self::Reorder => "the same items come in another order",
            Self::Respell => "the same value comes in another spelling",
            Self::Fight => "writers undo each other",
            Self::Admission => "admission changes what the writer sends",
            Self::Churn => "a timestamp or random value changes at every write",
            Self::Recreate => "deleted and created again unchanged",
            Self::NoOp => "the writes store nothing",
            Self::Unknown => "the evidence does not name a cause",
        }
    }
}

/// The name used in every output, such as `no-op`.
impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Reorder => "reorder",
            Self::Respell => "respell",
            Self::Fight => "fight",
            Self::Admission => "admission",
            Self::Churn => "churn",
            Self::Recreate => "recreate",
            Self::NoOp => "no-op",
            Self::Unknown => "unknown",
        })
    }
}
