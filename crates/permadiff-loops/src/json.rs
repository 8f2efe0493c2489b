//! A finding as a line of `-o json`.

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::finding::{Difference, Finding};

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
        map.serialize_entry("cause", &self.cause.to_string())?;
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

impl Serialize for Difference {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("path", self.path())?;
        map.serialize_entry("values", self.values())?;
        if let Some((desired, live)) = self.desired_and_live() {
            map.serialize_entry("desired", desired)?;
            map.serialize_entry("live", live)?;
        }
        map.end()
    }
}
