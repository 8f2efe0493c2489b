//! The writes in an audit log that can bear on a restart.

use std::collections::HashMap;
use std::io::{self, Read};

use jiff::Timestamp;
use serde_json::Value;

use super::Key;
use crate::detector::Writer;
pub(in crate::why) use crate::logs::audit::writes::AuditedVerb as Verb;
use crate::logs::audit::writes::read_audited_writes;
use crate::why::report::{Gap, Restart};
use crate::why::time::{LAG, When, seconds};

#[derive(Default)]
pub(in crate::why) struct Audit {
    /// Each object's writes, oldest first.
    pub writes: HashMap<Key, Vec<Write>>,
    /// The times of the first and the last event.
    span: Option<(Timestamp, Timestamp)>,
    lost: u64,
}

pub(in crate::why) struct Write {
    pub at: Timestamp,
    pub verb: Verb,
    pub writer: Writer,
    /// Whether it is a patch that names no template.
    pub spares_template: bool,
    /// As JSON, to save memory. A log at level Metadata has none.
    object: Option<String>,
}

impl Audit {
    pub(super) fn read(&mut self, log: impl Read, namespace: Option<&str>) -> io::Result<bool> {
        let read = read_audited_writes(log, &mut |write| {
            let id = &write.id;
            let matters = match (id.api_version(), id.kind()) {
                ("v1", "Pod") => write.verb != Verb::Update,
                ("v1", "ConfigMap" | "Secret") => !id.name().starts_with("sh.helm.release."),
                _ => id.is_workload() && write.verb != Verb::Scale,
            };
            if matters && namespace.is_none_or(|name| id.namespace() == Some(name)) {
                let object = write.object.filter(Value::is_object).map(|mut object| {
                    object["apiVersion"] = id.api_version().into();
                    object["kind"] = id.kind().into();
                    object["status"].take();
                    object.pointer_mut("/metadata/managedFields").map(Value::take);
                    object.to_string()
                });
                let spares_template =
                    write.patch.is_some_and(|patch| !patch.to_string().contains("template"));
                let writer = Writer { name: write.manager, user: write.user };
                let kept =
                    Write { at: write.at, verb: write.verb, writer, spares_template, object };
                self.writes.entry(Key::of(id)).or_default().push(kept);
            }
        })?;
        for writes in self.writes.values_mut() {
            writes.sort_by_key(|write| write.at);
            // Exports overlap.
            writes.dedup_by(|a, b| (a.at, a.verb, &a.writer) == (b.at, b.verb, &b.writer));
        }
        self.lost += read.lost;
        let spans = read.first.zip(read.last).into_iter().chain(self.span);
        self.span = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        Ok(read.events > 0)
    }

    pub fn of(&self, key: &Key) -> &[Write] {
        self.writes.get(key).map_or(&[], Vec::as_slice)
    }

    /// Whether the log was being written at that time.
    pub fn covers(&self, time: Timestamp) -> bool {
        self.span
            .is_some_and(|(first, last)| seconds(first, time) >= 0 && seconds(last, time) <= LAG)
    }

    pub(super) fn gaps(&self, since: Timestamp) -> Vec<Gap> {
        let Some((first, last)) = self.span else { return Vec::new() };
        let [from, to] = [first, last].map(When::At);
        let mut gaps = vec![Gap::note(match last < since {
            true => format!("The audit log ends at {to}, before the window starts."),
            false => format!(
                "The audit log runs from {from} to {to}, and names nobody outside that time."
            ),
        })];
        if self.lost > 0 {
            gaps.push(Gap::doubt(format!(
                "Parts of the audit log are cut off or malformed: {}.",
                self.lost
            )));
        }
        gaps
    }
}

impl Write {
    /// The object as it was stored, or else as it was sent.
    pub fn object(&self) -> Option<Value> {
        self.object.as_ref()?.parse().ok()
    }

    /// Whether one of Kubernetes' own controllers made it.
    pub fn is_by_controller(&self) -> bool {
        self.writer.name == "kube-controller-manager"
    }

    /// The write as a sentence of evidence. `deed` is what the writer did.
    pub fn told(&self, deed: &str) -> String {
        let user = self.writer.user.as_deref().unwrap_or("an unnamed user");
        format!(
            "The audit log shows that {user} {deed} with {} at {}.",
            self.writer.name,
            When::At(self.at)
        )
    }

    /// Names its writer as the one behind a restart.
    pub fn blame(&self, restart: &mut Restart, deed: &str) {
        restart.writers = vec![self.writer.name.clone()];
        restart.users = Vec::from_iter(self.writer.user.clone());
        restart.evidence.push(self.told(deed));
    }
}
