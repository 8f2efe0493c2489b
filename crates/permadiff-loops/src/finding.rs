//! What the detector and the log readers report.

use std::fmt;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use permadiff::Path;
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

use crate::advice::{self, Operator};
use crate::paths::text;
use crate::shown::{is_credential, showable};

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
    fn as_str(self) -> &'static str {
        match self {
            Self::Reorder => "reorder",
            Self::Respell => "respell",
            Self::Fight => "fight",
            Self::Admission => "admission",
            Self::Churn => "churn",
            Self::Recreate => "recreate",
            Self::NoOp => "no-op",
            Self::Unknown => "unknown",
        }
    }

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
        f.write_str(self.as_str())
    }
}

/// Names an object across deletes and creates.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId {
    pub(crate) namespace: Option<String>,
    pub(crate) name: String,
    pub(crate) kind: String,
    pub(crate) api_version: String,
}

impl ObjectId {
    pub(crate) fn new(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self {
            namespace: namespace.filter(|name| !name.is_empty()).map(str::to_owned),
            name: name.to_owned(),
            kind: kind.to_owned(),
            api_version: api_version.to_owned(),
        }
    }

    pub(crate) fn of(object: &Value) -> Option<Self> {
        Some(Self::new(
            text(object, "/apiVersion")?,
            text(object, "/kind")?,
            text(object, "/metadata/namespace"),
            text(object, "/metadata/name")?,
        ))
    }

    /// The group and version, such as `apps/v1`.
    pub fn api_version(&self) -> &str {
        &self.api_version
    }

    /// The kind, such as `StatefulSet`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The namespace, unless the object has none or the log leaves it out.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// The name. It is empty when the log leaves it out.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn is_secret(&self) -> bool {
        self.api_version == "v1" && self.kind == "Secret"
    }

    /// Whether a change to `spec.template` restarts pods.
    pub(crate) fn is_workload(&self) -> bool {
        self.api_version.starts_with("apps/")
            && matches!(self.kind.as_str(), "Deployment" | "StatefulSet" | "DaemonSet")
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.namespace(), self.name()) {
            (_, "") => write!(f, "{} (not named in the log)", self.kind),
            (Some(namespace), name) => write!(f, "{} {namespace}/{name}", self.kind),
            (None, name) => write!(f, "{} {name}", self.kind),
        }
    }
}

/// A field that takes part in a loop.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    path: Path,
    values: Vec<Value>,
    directed: bool,
    /// An operator's log can blame several fields, each for a cause of its own.
    pub(crate) cause: Option<Cause>,
}

impl Difference {
    /// A field whose values the evidence does not show.
    pub(crate) fn at(path: Path) -> Self {
        Self { path, values: Vec::new(), directed: false, cause: None }
    }

    /// A field that was stored with each of these values.
    pub(crate) fn among(path: Path, values: impl IntoIterator<Item = Value>) -> Self {
        if is_credential(&path) {
            return Self::at(path);
        }
        Self {
            path,
            values: values.into_iter().map(showable).collect(),
            directed: false,
            cause: None,
        }
    }

    /// A field where the writer wants one value and the cluster holds another.
    pub(crate) fn between(path: Path, desired: Option<Value>, live: Option<Value>) -> Self {
        let values = [desired, live].map(Option::unwrap_or_default);
        Self { directed: true, ..Self::among(path, values) }
    }

    pub(crate) fn caused_by(self, cause: Cause) -> Self {
        Self { cause: Some(cause), ..self }
    }

    /// Where the field is. The path is valid in a rule.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The values seen, with null for an absent one. A reordered list shows labels of its items.
    /// There are none for a Secret or a credential, or where the evidence holds none.
    pub fn values(&self) -> &[Value] {
        &self.values
    }

    /// What the writer wants and what the cluster holds, where the evidence tells them apart.
    pub fn desired_and_live(&self) -> Option<(&Value, &Value)> {
        match self.values.as_slice() {
            [desired, live] if self.directed => Some((desired, live)),
            _ => None,
        }
    }
}

impl Serialize for Difference {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("path", &self.path)?;
        map.serialize_entry("values", &self.values)?;
        if let Some((desired, live)) = self.desired_and_live() {
            map.serialize_entry("desired", desired)?;
            map.serialize_entry("live", live)?;
        }
        map.end()
    }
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

    /// What the operator's author should change. Code and values are set in backticks.
    pub fn fix(&self) -> &str {
        advice::fix(self.cause)
    }

    /// What its user can do today, without a rebuild. There is always at least one.
    pub fn stopgaps(&self) -> Vec<String> {
        advice::stopgaps(self)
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

impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let paths: Vec<_> = self.differences.iter().map(Difference::path).collect();
        let period = self.period.map(|period| period.as_millis() as f64 / 1000.0);
        let advice = format!("Fix: {}\nToday: {}", self.fix(), self.stopgaps().join(" "));
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("apiVersion", &self.object.api_version)?;
        map.serialize_entry("kind", &self.object.kind)?;
        map.serialize_entry("namespace", &self.object.namespace)?;
        map.serialize_entry("name", &self.object.name)?;
        map.serialize_entry("cause", self.cause.as_str())?;
        map.serialize_entry("suspect", &self.suspect)?;
        map.serialize_entry("paths", &paths)?;
        map.serialize_entry("differences", &self.differences)?;
        map.serialize_entry("writers", &self.writers)?;
        map.serialize_entry("users", &self.users)?;
        map.serialize_entry("webhooks", &self.webhooks)?;
        map.serialize_entry("cycles", &self.cycles)?;
        map.serialize_entry("rolls", &self.rolls)?;
        map.serialize_entry("podsDeleted", &self.pods_deleted)?;
        map.serialize_entry("periodSeconds", &period)?;
        map.serialize_entry("lastSeen", &self.last_seen.map(|time| time.to_string()))?;
        map.serialize_entry("evidence", &self.evidence)?;
        map.serialize_entry("advice", &advice)?;
        map.end()
    }
}
