//! What one session hands to the next, because the object does not hold it.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json;
use crate::meaning::fingerprint;
use crate::record::{self, Record};

/// Admission is asked again after this long, and a random part of it on top.
const RECHECK_INTERVAL: Duration = Duration::from_secs(60 * 60);

/// What a session learned and could not store on its object. Losing it costs a dry run or a read.
///
/// For a Secret it holds hashes of values, so keep it in memory only.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Memory {
    /// A hash of the object's uid and stored record. Another writer's record outdates this memory.
    basis: String,
    /// A record that is newer than the stored one, or else empty.
    record: String,
    /// When to ask admission again, in seconds on the driver's clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    recheck_at: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    in_sync: Option<InSync>,
}

/// An object without a record was found in sync as the server has it, managedFields included.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct InSync {
    /// A hash of desired and of live's resourceVersion.
    pair: String,
    removals_checked: bool,
}

impl Memory {
    pub(super) fn empty(object: &Value, manager: &str) -> Self {
        let basis = basis(object, manager);
        Self { basis, record: String::new(), recheck_at: None, in_sync: None }
    }

    /// `None` if the object holds this very record.
    pub(super) fn of(record: &Record, object: &Value, manager: &str) -> Option<Self> {
        let text = record.to_text();
        (record::stored(object, manager) != Some(&text))
            .then(|| Self { record: text, ..Self::empty(object, manager) })
    }

    pub(super) fn is_about(&self, object: &Value, manager: &str) -> bool {
        self.basis == basis(object, manager)
    }

    pub(super) fn record(&self) -> Option<Record> {
        Record::parse(Some(&*self.record).filter(|text| !text.is_empty())?).ok()
    }

    /// When admission is to be asked again, on the [clock](super::Session::clock). Until then, an
    /// object that was unchanged stays so for the same desired object and `resourceVersion`.
    pub fn recheck_at(&self) -> Option<Duration> {
        self.recheck_at.map(Duration::from_secs)
    }

    pub(super) fn is_recheck_due(&self, now: Duration) -> bool {
        self.recheck_at.is_some_and(|at| at <= now.as_secs())
    }

    /// Sets a time unless one is still ahead. The jitter keeps an operator from asking about all
    /// of its objects at once.
    pub(super) fn schedule_recheck(&mut self, now: Duration) {
        if self.recheck_at.is_none() || self.is_recheck_due(now) {
            let interval = RECHECK_INTERVAL.as_secs();
            let jitter = fingerprint::chain_text(now.as_secs(), &self.basis) % interval;
            self.recheck_at = Some(now.as_secs().saturating_add(interval + jitter));
        }
    }

    pub(super) fn note_in_sync(&mut self, desired: &Value, live: &Value, removals_checked: bool) {
        self.in_sync = Some(InSync { pair: pair(desired, live), removals_checked });
    }

    /// If this very pair was found in sync: whether its removals could be checked.
    pub(super) fn found_in_sync(&self, desired: &Value, live: &Value) -> Option<bool> {
        let known = self.in_sync.as_ref()?;
        (known.pair == pair(desired, live)).then_some(known.removals_checked)
    }
}

fn basis(object: &Value, manager: &str) -> String {
    let parts = [json::metadata(object, "uid"), record::stored(object, manager)];
    format!("{:016x}", parts.into_iter().flatten().fold(0, fingerprint::chain_text))
}

fn pair(desired: &Value, live: &Value) -> String {
    let version = json::metadata(live, "resourceVersion").unwrap_or_default();
    format!("{:016x}", fingerprint::chain_text(fingerprint::of_spelling(desired), version))
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memory").finish_non_exhaustive()
    }
}
