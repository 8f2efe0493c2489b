//! What the detector and the log readers report.

mod cause;
mod difference;
mod object;

use std::time::{Duration, SystemTime};

use jiff::Timestamp;

use crate::operator::Operator;
pub use cause::Cause;
pub use difference::Difference;
pub use object::ObjectId;

/// What a finding was read from, so that its advice does not ask for the same again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Watch,
    /// An audit log that holds the objects.
    AuditedObjects,
    Log,
}

/// One looping object. It serializes as a line of `permadiff watch -o json`.
#[derive(Clone, Debug)]
pub struct Finding {
    pub(crate) object: ObjectId,
    pub(crate) cause: Cause,
    pub(crate) differences: Vec<Difference>,
    pub(crate) writers: Vec<String>,
    pub(crate) users: Vec<String>,
    pub(crate) webhooks: Vec<String>,
    pub(crate) cycles: u32,
    pub(crate) rolls: u32,
    pub(crate) pods_deleted: u32,
    /// A write of the loop deleted the object and created it again.
    pub(crate) replaced: bool,
    /// The loop consists of evictions.
    pub(crate) evicted: bool,
    pub(crate) source: Source,
    pub(crate) period: Option<Duration>,
    pub(crate) last_seen: Option<Timestamp>,
    pub(crate) suspect: bool,
    pub(crate) evidence: Vec<String>,
    pub(crate) operator: Option<Operator>,
}

impl Finding {
    /// Every finding starts here, so this is the one place that withholds a Secret's values.
    pub(crate) fn new(object: ObjectId, cause: Cause, mut differences: Vec<Difference>) -> Self {
        if object.is_secret() {
            differences.iter_mut().for_each(|difference| difference.values.clear());
        }
        Self {
            object,
            cause,
            differences,
            writers: Vec::new(),
            users: Vec::new(),
            webhooks: Vec::new(),
            cycles: 0,
            rolls: 0,
            pods_deleted: 0,
            replaced: false,
            evicted: false,
            source: Source::Log,
            period: None,
            last_seen: None,
            suspect: false,
            evidence: Vec::new(),
            operator: None,
        }
    }

    /// The object that loops.
    pub fn object(&self) -> &ObjectId {
        &self.object
    }

    /// Why it loops.
    pub fn cause(&self) -> Cause {
        self.cause
    }

    /// The fields that take part.
    pub fn differences(&self) -> &[Difference] {
        &self.differences
    }

    /// The field managers or programs that write. Empty where the evidence names none.
    pub fn writers(&self) -> &[String] {
        &self.writers
    }

    /// The accounts that the writers use, from an audit log.
    pub fn users(&self) -> &[String] {
        &self.users
    }

    /// The mutating webhooks that changed the writes, from an audit log.
    pub fn webhooks(&self) -> &[String] {
        &self.webhooks
    }

    /// How many times the loop was seen to come round.
    pub fn cycles(&self) -> u32 {
        self.cycles
    }

    /// How many of the loop's writes changed the pod template or were followed by pod deletions.
    pub fn rolls(&self) -> u32 {
        self.rolls
    }

    /// How many pods were seen to be deleted after the loop's writes.
    pub fn pods_deleted(&self) -> u32 {
        self.pods_deleted
    }

    /// The mean time between the loop's writes.
    pub fn period(&self) -> Option<Duration> {
        self.period
    }

    /// Whether the loop has written within three periods, or ten minutes, of `now`.
    pub fn is_active(&self, now: SystemTime) -> bool {
        let now = timestamp(now);
        let patience = (self.period.unwrap_or_default() * 3).max(Duration::from_secs(600));
        self.last_seen.is_some_and(|last| elapsed(last, now) <= patience)
    }

    /// Whether this is only a trace of a loop, such as old revisions, and not one seen to run.
    pub fn is_suspect(&self) -> bool {
        self.suspect
    }

    /// Sentences on what the evidence shows and what it does not.
    pub fn evidence(&self) -> &[String] {
        &self.evidence
    }
}

/// The public API takes the standard library's time, so that it does not pin a version of jiff.
pub(crate) fn timestamp(time: SystemTime) -> Timestamp {
    time.try_into().unwrap_or_default()
}

/// The time from `earlier` to `later`, or zero if they are the wrong way round.
pub(crate) fn elapsed(earlier: Timestamp, later: Timestamp) -> Duration {
    later.duration_since(earlier).try_into().unwrap_or_default()
}

/// The mean gap between `count` events.
pub(crate) fn mean_period(first: Timestamp, last: Timestamp, count: u32) -> Option<Duration> {
    elapsed(first, last).checked_div(count.saturating_sub(1)).filter(|period| !period.is_zero())
}
