//! Counts the pods and claims that a workload's controller restarts or deletes after a write.

use serde_json::Value;

use crate::json;

/// `None` where the objects at hand do not tell.
pub(super) type Count = Option<u64>;

const REPLICAS: &[&str] = &["spec", "replicas"];
const FIRST_ORDINAL: &[&str] = &["spec", "ordinals", "start"];

/// The settings that can hold a rollout back.
pub(super) const ROLLOUT_CONTROLS: [&[&str]; 3] = [
    &["spec", "paused"],
    &["spec", "updateStrategy", "type"],
    &["spec", "updateStrategy", "rollingUpdate", "partition"],
];

/// What one version of a workload asks of its controller.
struct Settings {
    replicas: Count,
    first_ordinal: u64,
    is_paused: bool,
    is_on_delete: bool,
    partition: u64,
    deletes_claims: bool,
}

impl Settings {
    fn read<'v>(at: impl Fn(&[&str]) -> Option<&'v Value>) -> Self {
        let value = |fields: &[&str]| at(fields).unwrap_or(&json::NULL);
        let [paused, strategy, partition] = ROLLOUT_CONTROLS.map(value);
        Self {
            replicas: value(REPLICAS).as_u64(),
            first_ordinal: value(FIRST_ORDINAL).as_u64().unwrap_or(0),
            is_paused: paused == true,
            is_on_delete: strategy == "OnDelete",
            partition: partition.as_u64().unwrap_or(0),
            deletes_claims: value(&["spec", "persistentVolumeClaimRetentionPolicy", "whenScaled"])
                == "Delete",
        }
    }

    /// How many pods, counted from the first ordinal, keep their old template.
    fn held_pods(&self) -> u64 {
        if self.is_paused || self.is_on_delete { u64::MAX } else { self.partition }
    }

    fn ordinals(&self) -> std::ops::Range<u64> {
        self.first_ordinal..self.first_ordinal.saturating_add(self.replicas.unwrap_or(1))
    }
}

/// A live workload, and its settings after a write.
pub(super) struct Workload<'a> {
    live: &'a Value,
    /// The names in its status of the number of pods, and of those that have its template.
    status_fields: [&'static str; 2],
    before: Settings,
    after: Settings,
}

impl<'a> Workload<'a> {
    pub fn new<'v>(
        kind: &str,
        live: &'a Value,
        after: impl Fn(&[&str]) -> Option<&'v Value>,
    ) -> Self {
        let status_fields = match kind {
            "DaemonSet" => ["currentNumberScheduled", "updatedNumberScheduled"],
            "Job" => ["active", "active"],
            _ => ["replicas", "updatedReplicas"],
        };
        let before = Settings::read(|fields: &[&str]| json::at(live, fields));
        Self { live, status_fields, before, after: Settings::read(after) }
    }

    pub fn running_pods(&self) -> Count {
        self.before.replicas.or(self.live["status"][self.status_fields[0]].as_u64())
    }

    /// The pods whose ordinal the workload no longer covers.
    pub fn deleted_pods(&self) -> u64 {
        let (before, after) = (self.before.ordinals(), self.after.ordinals());
        let staying = before.end.min(after.end).saturating_sub(before.start.max(after.start));
        before.end - before.start - staying
    }

    pub fn deleted_claims(&self) -> u64 {
        if self.after.deletes_claims { self.claims_of(self.deleted_pods()) } else { 0 }
    }

    /// The claims that the claim templates make for this many pods.
    pub fn claims_of(&self, pods: u64) -> u64 {
        pods.saturating_mul(json::items(&self.live["spec"]["volumeClaimTemplates"]).len() as u64)
    }

    /// Whether desired itself states each number that changes which pods there are.
    pub fn is_scaled_as_asked(&self, desired: &Value) -> bool {
        let (before, after) = (&self.before, &self.after);
        let asks = |fields: &[&str], value| {
            json::at(desired, fields).and_then(Value::as_u64) == Some(value)
        };
        (after.replicas.unwrap_or(1) >= before.replicas.unwrap_or(1)
            || after.replicas.is_some_and(|replicas| asks(REPLICAS, replicas)))
            && (after.first_ordinal == before.first_ordinal
                || asks(FIRST_ORDINAL, after.first_ordinal))
    }

    /// The pods that a new template restarts.
    pub fn rolled_pods(&self) -> Count {
        if self.after.held_pods() == u64::MAX {
            return Some(0);
        }
        Some(self.staying_pods()?.saturating_sub(self.after.partition))
    }

    /// What must happen before pods that are held back get a new template.
    pub fn rollout_waits_for(&self) -> Option<&'static str> {
        match self.after {
            Settings { is_on_delete: true, .. } => Some("deleted"),
            Settings { is_paused: true, .. } => Some("the rollout is resumed"),
            Settings { partition: 1.., .. } if self.staying_pods() != Some(0) => {
                Some("the partition is lowered")
            }
            _ => None,
        }
    }

    /// The outdated pods that were held back, and no longer are.
    pub fn released_pods(&self) -> Count {
        let held = self.before.held_pods().min(self.staying_pods().unwrap_or(u64::MAX));
        match held.saturating_sub(self.after.held_pods()) {
            0 => Some(0),
            released => Some(self.outdated_pods()?.min(released)),
        }
    }

    fn staying_pods(&self) -> Count {
        Some(self.running_pods()?.saturating_sub(self.deleted_pods()))
    }

    fn outdated_pods(&self) -> Count {
        let status = self.live.get("status").filter(|status| status.is_object())?;
        let [pods, updated] = self.status_fields.map(|field| status[field].as_u64().unwrap_or(0));
        // Until the controller has seen the newest template, its counts are for an older one.
        let seen = status["observedGeneration"].as_u64();
        let is_behind = seen.is_some() && seen < self.live["metadata"]["generation"].as_u64();
        (pods == 0 || !is_behind).then(|| pods.saturating_sub(updated))
    }
}
