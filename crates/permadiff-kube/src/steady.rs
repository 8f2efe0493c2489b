//! Remembers the syncs that found nothing to do, since nearly every reconcile repeats one.

use std::sync::Arc;
use std::time::Duration;

use lru::LruCache;
use permadiff::Report;
use permadiff::sync::{Memory, Options, Outcome};
use serde_json::Value;

/// Beyond this, the objects that were synced longest ago are compared afresh.
const MOST_BYTES: usize = 32 << 20;
/// Roughly what a report takes for each difference.
const BYTES_PER_DIFFERENCE: usize = 512;
/// A CRD may change while its objects do not.
const LIFETIME: Duration = Duration::from_secs(60 * 60);

/// All that a caller gives to a sync besides the live object.
#[derive(Default, PartialEq)]
pub(crate) struct Question {
    /// As JSON.
    pub desired: Vec<u8>,
    pub options: Options,
    pub field_manager: Option<String>,
    pub previous: Option<Value>,
}

/// Stands for a live object: the server never gives two contents the same version.
#[derive(Clone, PartialEq)]
pub(crate) struct Version {
    uid: String,
    resource_version: String,
    /// Types differ in which fields they drop.
    type_name: &'static str,
}

impl Version {
    pub fn of<K: serde::Serialize>(live: &K) -> Option<Self> {
        let (uid, resource_version) = permadiff::typed::version(live)?;
        Some(Self { uid, resource_version, type_name: std::any::type_name::<K>() })
    }
}

/// A sync that found a cached object unchanged, and made no request.
pub(crate) struct SteadySync {
    question: Question,
    pub version: Version,
    expires: Duration,
    pub report: Report,
    /// As JSON.
    pub object: Vec<u8>,
}

impl SteadySync {
    pub fn new(question: Question, version: Version, outcome: &Outcome, now: Duration) -> Self {
        let recheck_at = outcome.memory().and_then(Memory::recheck_at).unwrap_or(Duration::MAX);
        Self {
            question,
            version,
            expires: recheck_at.min(now + LIFETIME),
            report: outcome.report().clone(),
            object: serde_json::to_vec(outcome.object()).unwrap_or_default(),
        }
    }

    pub fn answers(&self, question: &Question, now: Duration) -> bool {
        now < self.expires && self.question == *question
    }

    fn bytes(&self) -> usize {
        let report = (self.report.ignored().len() + 2) * BYTES_PER_DIFFERENCE;
        self.question.desired.len() + self.object.len() + report
    }
}

/// The last steady sync of each object, by its uid.
pub(crate) struct SteadySyncs {
    syncs: LruCache<String, Arc<SteadySync>>,
    bytes: usize,
}

impl SteadySyncs {
    pub fn new() -> Self {
        Self { syncs: LruCache::unbounded(), bytes: 0 }
    }

    pub fn get(&mut self, version: &Version) -> Option<Arc<SteadySync>> {
        self.syncs.get(&version.uid).filter(|sync| sync.version == *version).cloned()
    }

    pub fn insert(&mut self, sync: SteadySync) {
        self.forget(&sync.version.uid);
        self.bytes += sync.bytes();
        self.syncs.put(sync.version.uid.clone(), Arc::new(sync));
        while self.bytes > MOST_BYTES
            && let Some((_, oldest)) = self.syncs.pop_lru()
        {
            self.bytes -= oldest.bytes();
        }
    }

    pub fn forget(&mut self, uid: &str) {
        self.bytes -= self.syncs.pop(uid).map_or(0, |sync| sync.bytes());
    }
}

#[cfg(test)]
mod tests {
    use permadiff::Comparer;
    use permadiff::sync::{Session, Step};
    use serde_json::json;

    use super::*;

    fn steady_sync(uid: usize, text: &str) -> (Value, SteadySync) {
        let fields = json!([{"manager": "permadiff", "fieldsV1": {"f:data": {}}}]);
        let metadata = json!({"name": "a", "uid": uid.to_string(), "resourceVersion": "1", "managedFields": fields});
        let live = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": text}});
        let session = Session::new(&Comparer::new(), live.clone(), Options::default()).unwrap();
        let Step::Done(outcome) = session.live(live.clone()).start() else { panic!("a request") };
        let version = Version::of(&live).unwrap();
        (live, SteadySync::new(Question::default(), version, &outcome, Duration::ZERO))
    }

    #[test]
    fn an_answer_expires() {
        let (_, sync) = steady_sync(0, "");
        assert!(sync.answers(&Question::default(), LIFETIME / 2));
        assert!(!sync.answers(&Question::default(), LIFETIME));
    }

    #[test]
    fn the_oldest_answers_make_room() {
        let (mut syncs, text) = (SteadySyncs::new(), "x".repeat(MOST_BYTES / 3));
        let versions = [0, 1, 1, 2].map(|uid| {
            let (live, sync) = steady_sync(uid, &text);
            syncs.insert(sync);
            Version::of(&live).unwrap()
        });
        assert_eq!(versions.map(|it| syncs.get(&it).is_some()), [false, true, true, true]);
    }
}
