//! Times, and how well the evidence pins them down.

use std::fmt;

use jiff::Timestamp;
use serde_json::Value;

/// How many seconds may lie between a write and a controller's answer to it.
pub(super) const LAG: i64 = 5;

/// When something happened. It displays in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// The evidence has the time.
    At(Timestamp),
    /// The evidence has at most these bounds, the earlier first.
    Between(Option<Timestamp>, Option<Timestamp>),
}

impl When {
    pub(super) const UNKNOWN: Self = Self::Between(None, None);

    /// The time, if the evidence has it.
    pub fn exact(self) -> Option<Timestamp> {
        match self {
            Self::At(time) => Some(time),
            Self::Between(..) => None,
        }
    }

    /// It happened at this time or later.
    pub fn earliest(self) -> Option<Timestamp> {
        match self {
            Self::At(time) => Some(time),
            Self::Between(earliest, _) => earliest,
        }
    }

    /// It happened at this time or earlier.
    pub fn latest(self) -> Option<Timestamp> {
        match self {
            Self::At(time) => Some(time),
            Self::Between(_, latest) => latest,
        }
    }

    pub(super) fn at_or(time: Option<Timestamp>, otherwise: Self) -> Self {
        time.map_or(otherwise, Self::At)
    }

    pub(super) fn may_follow(self, time: Timestamp) -> bool {
        self.latest().is_none_or(|latest| seconds(time, latest) >= 0)
    }

    /// Whether it may have happened at `time`, give or take `slack` seconds.
    pub(super) fn admits(self, time: Timestamp, slack: i64) -> bool {
        self.earliest().is_none_or(|earliest| seconds(time, earliest) <= slack)
            && self.latest().is_none_or(|latest| seconds(latest, time) <= slack)
    }

    /// Tightens the bounds. A known time stays.
    pub(super) fn narrow(&mut self, after: Option<Timestamp>, before: Option<Timestamp>) {
        if let Self::Between(earliest, latest) = self {
            *earliest = after.max(*earliest);
            *latest = before.into_iter().chain(*latest).min();
        }
    }
}

impl fmt::Display for When {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::At(time) => time.strftime("%Y-%m-%d %H:%M:%S").fmt(f),
            Self::Between(Some(earliest), Some(latest)) => {
                write!(f, "between {} and {}", Self::At(earliest), Self::At(latest))
            }
            Self::Between(Some(earliest), None) => write!(f, "after {}", Self::At(earliest)),
            Self::Between(None, Some(latest)) => write!(f, "before {}", Self::At(latest)),
            Self::Between(None, None) => f.write_str("at an unknown time"),
        }
    }
}

/// From one time to another, in whole seconds, since objects record no finer time.
pub(super) fn seconds(from: Timestamp, to: Timestamp) -> i64 {
    to.as_second() - from.as_second()
}

pub(super) fn are_near(a: Timestamp, b: Timestamp) -> bool {
    seconds(a, b).abs() <= LAG
}

/// A kubelet writes the start of 1970 for a time that it does not know.
pub(super) fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok().filter(|time: &Timestamp| time.as_second() > 0)
}

pub(super) fn created(object: &Value) -> Option<Timestamp> {
    time(&object["metadata"]["creationTimestamp"])
}

pub(super) fn written(entry: &permadiff::ownership::Entry<'_>) -> Option<Timestamp> {
    entry.time().parse().ok()
}
