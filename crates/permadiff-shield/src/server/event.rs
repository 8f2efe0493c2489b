//! Kubernetes Events that say what was done to a workload.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use http::Request;
use http::header::CONTENT_TYPE;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::{Value, json};

/// The limit that Kubernetes sets for its newer Events.
const NOTE_BYTES: usize = 1024;
/// A loop would otherwise bury the object's other Events.
const QUIET_PERIOD: Duration = Duration::from_secs(600);
/// With this many in one quiet period, further Events are dropped. The metrics still count.
const MOST_EVENTS: usize = 2000;

/// Writes Events, at most one for each object and reason in ten minutes.
pub(crate) struct Recorder {
    controller: &'static str,
    recorded: Mutex<HashMap<(String, &'static str), Instant>>,
}

impl Recorder {
    /// `controller` is shown as the Event's source, such as `permadiff-guard`.
    pub(crate) fn new(controller: &'static str) -> Self {
        Self { controller, recorded: Mutex::default() }
    }

    /// The request that creates the Event, for the caller to send with its own credentials.
    /// `None` if a like Event was made lately.
    pub(crate) fn request(
        &self,
        object: &Value,
        reason: &'static str,
        note: &str,
    ) -> Option<Request<Vec<u8>>> {
        let metadata = &object["metadata"];
        if !self.is_due(metadata["uid"].as_str()?, reason) {
            return None;
        }
        // Of the core group, which is all that most operators' roles allow.
        let now = Time(jiff::Timestamp::now());
        let event = json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"generateName": "permadiff-"},
            "type": "Normal", "reason": reason, "message": &note[..note.floor_char_boundary(NOTE_BYTES)],
            "firstTimestamp": now, "lastTimestamp": now, "count": 1,
            "source": {"component": self.controller},
            "involvedObject": {
                "apiVersion": object["apiVersion"], "kind": object["kind"],
                "namespace": metadata["namespace"], "name": metadata["name"], "uid": metadata["uid"],
            },
        });
        let namespace = metadata["namespace"].as_str().unwrap_or("default");
        Request::post(format!("/api/v1/namespaces/{namespace}/events"))
            .header(CONTENT_TYPE, "application/json")
            .body(event.to_string().into_bytes())
            .ok()
    }

    fn is_due(&self, uid: &str, reason: &'static str) -> bool {
        let mut recorded = self.recorded.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (uid.to_owned(), reason);
        if recorded.get(&key).is_some_and(|time| time.elapsed() < QUIET_PERIOD) {
            return false;
        }
        recorded.retain(|_, time| time.elapsed() < QUIET_PERIOD);
        recorded.len() < MOST_EVENTS && recorded.insert(key, Instant::now()).is_none()
    }
}
