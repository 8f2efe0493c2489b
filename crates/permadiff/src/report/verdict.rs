//! The words that a report is made of.

use std::fmt;

use serde::{Serialize, Serializer};

/// What it takes to make live match desired, from the mildest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// Write nothing.
    InSync,
    /// Write; no rollout starts. The consequence tells if pods go in another way, as by scaling.
    Update,
    /// The write changes a Deployment's, StatefulSet's or DaemonSet's pod template, or releases a
    /// rollout that was held.
    Roll,
    /// An update cannot do it: the server refuses or ignores it.
    Replace,
    /// There is no live object.
    Create,
    /// The object is no longer desired. Only the command's previews give this verdict.
    Delete,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::InSync => "in-sync",
            Self::Update => "update",
            Self::Roll => "roll",
            Self::Replace => "replace",
            Self::Create => "create",
            Self::Delete => "delete",
        })
    }
}

impl Serialize for Verdict {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Why a difference is no change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// The server fills in this value when the field is left out.
    Default,
    /// The server chose the value, as it does a cluster IP.
    Assigned,
    /// Both sides mean the same, as `0.5Gi` and `512Mi` do.
    Equivalent,
    /// The items come in another order, which has no meaning in this list.
    Reordered,
    /// Only live has it, and nothing shows that the owner set it.
    Foreign,
    /// Admission made it from what desired holds.
    Admission,
    /// A rule covers it.
    Rule,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Default => "default",
            Self::Assigned => "assigned",
            Self::Equivalent => "equivalent",
            Self::Reordered => "reordered",
            Self::Foreign => "foreign",
            Self::Admission => "admission",
            Self::Rule => "rule",
        })
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
