//! How often and how evenly one thing was logged.

use std::time::Duration;

use jiff::Timestamp;

use crate::finding::{elapsed, mean_period};

const REMEMBERED_GAPS: usize = 16;

/// Gaps shorter than this count as even, whatever their ratio.
const AT_ONCE: Duration = Duration::from_secs(10);

/// When something was logged.
#[derive(Clone, Copy, Default)]
pub(super) struct Moment {
    pub at: Option<Timestamp>,
    /// A hash of the reconcile's id.
    pub run: Option<u64>,
}

impl Moment {
    /// Records without a time count as near each other.
    pub(super) fn is_within(self, span: Duration, other: Self) -> bool {
        self.at.zip(other.at).is_none_or(|(a, b)| elapsed(a.min(b), a.max(b)) < span)
    }
}

#[derive(Clone, Default)]
pub(super) struct Rhythm {
    pub count: u32,
    pub first: Option<Timestamp>,
    pub last: Option<Timestamp>,
    gaps: Vec<Duration>,
    run: Option<u64>,
    /// Times have come again that were seen before, as when a report quotes its log twice.
    is_replaying: bool,
}

impl Rhythm {
    /// Whether this is another occurrence, and not one that was counted.
    pub(super) fn is_new(&mut self, Moment { at, run }: Moment) -> bool {
        if let (Some(at), Some(first), Some(last)) = (at, self.first, self.last) {
            self.is_replaying = (first..last).contains(&at) || (self.is_replaying && at == last);
            // A clock of whole seconds can show the same time for two writes.
            if self.is_replaying || (at == last && at.subsec_nanosecond() != 0) {
                return false;
            }
        }
        run.is_none() || run != self.run
    }

    pub(super) fn add(&mut self, Moment { at, run }: Moment) {
        self.gaps.extend(self.gap_to(at));
        self.gaps.drain(..self.gaps.len().saturating_sub(REMEMBERED_GAPS));
        self.count = self.count.saturating_add(1);
        self.first = self.first.into_iter().chain(at).min();
        (self.last, self.run) = (self.last.max(at), run);
    }

    /// An export may list the newest record first.
    pub(super) fn gap_to(&self, at: Option<Timestamp>) -> Option<Duration> {
        Some(elapsed(self.last?, at?).max(elapsed(at?, self.first?)))
    }

    pub(super) fn period(&self) -> Option<Duration> {
        mean_period(self.first?, self.last?, self.count)
    }

    /// Whether two gaps in three are near the median. A timer or a program that answers its own
    /// write is that even, and people are not.
    pub(super) fn is_steady(&self) -> bool {
        let mut gaps = self.gaps.clone();
        gaps.sort_unstable();
        let Some(&median) = gaps.get(gaps.len() / 2) else { return true };
        let slack = if median > Duration::from_secs(600) { median / 5 } else { median / 2 };
        let is_near = |gap: &&Duration| gap.abs_diff(median) <= slack.max(AT_ONCE);
        gaps.iter().filter(is_near).count() * 3 >= gaps.len() * 2
    }

    /// Whether the log goes on well past the time at which this was due again.
    pub(super) fn has_ended_by(&self, end: Option<Timestamp>) -> bool {
        let longest = self.gaps.iter().max().copied().unwrap_or_default();
        let patience = (longest * 3).max(Duration::from_secs(60));
        self.last.zip(end).is_some_and(|(last, end)| elapsed(last, end) > patience)
    }
}
