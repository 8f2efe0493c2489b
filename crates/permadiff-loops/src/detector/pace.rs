//! Tells a controller's repetition from ordinary work, by who writes, how often and how evenly.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;

use crate::finding::elapsed;

/// A pace is judged by this many of its latest gaps.
const GAPS: usize = 6;
/// One cycle may take several writes, as when a change is undone at once.
const WRITES_PER_CYCLE: usize = 3;
/// A sync that happens to find nothing to write leaves a gap of several periods.
const MOST_PERIODS_IN_A_GAP: f64 = 4.0;

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);
const FIVE_MINUTES: Duration = Duration::from_secs(300);
/// Shorter gaps are even whether or not a timer is behind them.
const SHORTEST_TIMER: Duration = Duration::from_secs(5);

/// How likely a write is to be part of ordinary work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Nature {
    /// No controller means to do it, as with a reorder.
    Needless,
    /// It is of no use, but happens now and then, as with a write that stores nothing.
    Incidental,
    /// It may be meant, as with a setting that goes back to an earlier value.
    Plausible,
    /// A pod's eviction. A cluster's upgrade can move one pod several times.
    Eviction,
    /// A new certificate or token, which comes on a schedule by design.
    Renewal,
    /// A lock, a heartbeat or a program's status, which changes all the time by design.
    Report,
}

/// What sets a writer off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Driver {
    /// A person, or a pipeline that runs when people release.
    People,
    /// A controller that mostly passes on people's commits.
    GitOps,
    Controller,
}

/// The times of the latest writes, newest first.
#[derive(Default)]
pub(crate) struct Pace(VecDeque<Timestamp>);

impl Pace {
    pub(crate) fn add(&mut self, at: Timestamp) {
        self.0.truncate(GAPS * WRITES_PER_CYCLE);
        self.0.push_front(at);
    }

    /// Whether this many cycles at this pace are a loop. The more ordinary the write, the more
    /// times `threshold` it takes.
    pub(crate) fn is_loop(
        &self,
        nature: Nature,
        driver: Driver,
        cycles: u32,
        threshold: u32,
    ) -> bool {
        let needed = |times: u32| Some(threshold.saturating_mul(times)).filter(|n| cycles >= *n);
        let often = |times| needed(times).is_some();
        let quick = |times, gap| needed(times).is_some_and(|gaps| self.is_quick(gaps, gap));
        let period = |times| self.steady_period(needed(times)?);
        let steady = |times| period(times).is_some();
        let timer = |times| period(times).filter(|period| *period >= SHORTEST_TIMER);
        match (nature, driver) {
            (Nature::Report, _) => quick(10, SECOND),
            (Nature::Renewal, Driver::People) => quick(5, FIVE_MINUTES) && steady(5),
            (Nature::Renewal, _) => quick(2, FIVE_MINUTES),
            (_, Driver::People) => timer(2).is_some() || steady(5),
            (_, Driver::GitOps) => quick(2, MINUTE) || steady(2),
            (Nature::Needless, _) => often(1),
            (Nature::Incidental, _) => quick(1, MINUTE) || steady(1) || often(5),
            (Nature::Eviction, _) => quick(2, MINUTE) || steady(2) || often(5),
            (Nature::Plausible, _) => {
                quick(2, MINUTE) || steady(2) || timer(1).is_some_and(|gap| gap <= FIVE_MINUTES)
            }
        }
    }

    /// Whether the latest `gaps` gaps are, on average, no longer than `gap`.
    pub(super) fn is_quick(&self, gaps: u32, gap: Duration) -> bool {
        let gaps = (gaps as usize).min(self.0.len().saturating_sub(1));
        let span = self.0.get(gaps).zip(self.0.front());
        span.is_some_and(|(first, last)| elapsed(*first, *last) <= gap * gaps as u32)
    }

    /// The period, if at least `gaps` of the latest gaps show one.
    pub(super) fn steady_period(&self, gaps: u32) -> Option<Duration> {
        (1..=WRITES_PER_CYCLE).find_map(|writes| {
            let times: Vec<_> = self.0.iter().step_by(writes).take(GAPS + 1).collect();
            let mut found: Vec<_> = times.windows(2).map(|at| elapsed(*at[1], *at[0])).collect();
            // Sums of uneven gaps are alike by chance more often than the gaps are.
            let least = (gaps as usize).clamp(if writes == 1 { 2 } else { 4 }, GAPS);
            found.sort_unstable();
            (found.len() >= least).then(|| common_gap(&found).or_else(|| divisor(&found)))?
        })
    }
}

/// The median of sorted gaps, if four in five are within a tenth of it. Controllers add that much
/// jitter.
fn common_gap(gaps: &[Duration]) -> Option<Duration> {
    let median = gaps[gaps.len() / 2];
    let misses = gaps.iter().filter(|gap| gap.abs_diff(median) > (median / 10).max(SECOND));
    (misses.count() <= gaps.len() / 5).then_some(median)
}

/// The shortest of sorted gaps, if the others are small multiples of it.
fn divisor(gaps: &[Duration]) -> Option<Duration> {
    let is_multiple = |gap: &Duration| {
        let periods = gap.div_duration_f64(gaps[0]);
        periods.round() <= MOST_PERIODS_IN_A_GAP && (periods - periods.round()).abs() <= 0.05
    };
    (gaps.len() >= 4 && gaps.iter().all(is_multiple)).then_some(gaps[0])
}
