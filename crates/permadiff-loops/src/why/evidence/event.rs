//! A Kubernetes Event.

use jiff::Timestamp;
use permadiff::credential;
use serde_json::Value;

use super::Key;
use crate::values::text;
use crate::why::time::{created, time};

/// The reasons that have to do with restarts. A cluster has many more.
const REASONS: &[&str] = &[
    "ScalingReplicaSet",
    "SuccessfulCreate",
    "SuccessfulDelete",
    "Scheduled",
    "Started",
    "Killing",
    "Unhealthy",
    "SandboxChanged",
    "Evicted",
    "EvictedByVPA",
    "Preempted",
    "Preempting",
    "TaintManagerEviction",
];

/// One thing that happened to an object, once or several times.
pub(in crate::why) struct Event {
    pub reason: String,
    message: String,
    pub count: u64,
    pub first: Timestamp,
    pub last: Timestamp,
    /// Tells a pod from an earlier one of the same name.
    pub uid: String,
    pub container: Option<String>,
    pub reporter: Option<String>,
}

impl Event {
    /// The Event, and what it is about. Its times stand in other fields if it came by `events.k8s.io`.
    pub(super) fn of(event: &Value) -> Option<(Key, Self)> {
        let reason = text(event, "/reason").filter(|reason| REASONS.contains(reason))?;
        let about = &event["involvedObject"];
        let key = Key::new(
            text(about, "/kind")?,
            text(event, "/metadata/namespace"),
            text(about, "/name")?,
        );
        let last = time(&event["series"]["lastObservedTime"]).or(time(&event["lastTimestamp"]));
        let first = time(&event["firstTimestamp"])
            .or(time(&event["eventTime"]))
            .or(last)
            .or(created(event))?;
        let container = text(about, "/fieldPath").and_then(|path| path.split(['{', '}']).nth(1));
        let reporters = ["/reportingComponent", "/source/component"].map(|at| text(event, at));
        let event = Self {
            reason: reason.to_owned(),
            message: text(event, "/message").unwrap_or_default().to_owned(),
            count: event["series"]["count"]
                .as_u64()
                .or(event["count"].as_u64())
                .unwrap_or(1)
                .max(1),
            first,
            last: last.unwrap_or(first),
            uid: text(about, "/uid").unwrap_or_default().to_owned(),
            container: container.map(str::to_owned),
            reporter: reporters
                .into_iter()
                .flatten()
                .find(|name| !name.is_empty())
                .map(str::to_owned),
        };
        Some((key, event))
    }

    pub fn says(&self, words: &str) -> bool {
        self.message.contains(words)
    }

    /// Whether the message has this name as a word of its own.
    pub fn names(&self, name: &str) -> bool {
        self.message.split(' ').any(|word| word == name)
    }

    /// The pod that a controller created or deleted: `Created pod: NAME` or `create Pod NAME in ...`.
    pub fn pod(&self) -> Option<&str> {
        let mut words = self.message.split(' ').skip_while(|word| !matches!(*word, "pod:" | "Pod"));
        words.nth(1).filter(|_| self.reason.starts_with("Successful") && !self.says("Claim"))
    }

    /// After ten similar Events a controller folds further ones into one, and their pods go unnamed.
    pub fn is_folded(&self) -> bool {
        self.says("(combined from similar events)")
    }

    /// The Event as a sentence of evidence. A probe's message may quote a URL with a password.
    pub fn quoted(&self) -> String {
        let times = if self.count > 1 { format!(", {} times", self.count) } else { String::new() };
        format!(
            "Event {}{times}: {}",
            self.reason,
            credential::hide_in_message(self.message.trim(), &[])
        )
    }
}
