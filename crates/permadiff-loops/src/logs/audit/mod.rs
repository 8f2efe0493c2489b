//! Reads Kubernetes audit events, and puts them in order of time.

pub(super) mod aks;
mod event;
mod gke;
pub(crate) mod writes;

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use serde_json::Value;
use serde_json::value::RawValue;

pub(super) use self::event::Event;
use super::kinds;
use crate::detector::{Detector, Request, Verb, Write};
use crate::finding::ObjectId;
use crate::values::text;

/// Events wait in a queue of this size, which sorts a newest-first export or several servers' logs.
const QUEUE_BYTES: usize = 48 << 20;

/// The audit event at the start of `json`, in Kubernetes' own form or in GKE's.
pub(super) fn parse(json: &str) -> Option<Event> {
    let mut events = serde_json::Deserializer::from_str(json).into_iter::<Event>();
    events.next()?.ok().filter(Event::is_genuine).or_else(|| gke::event(json))
}

#[derive(Default)]
pub(super) struct AuditLog {
    queue: BTreeMap<(Timestamp, u64), (Verb, Event)>,
    queued_ids: HashSet<u64>,
    queued_bytes: usize,
    /// The time of the last event that had one.
    clock: Timestamp,
    released: Timestamp,
    /// The latest time of any event.
    pub last: Timestamp,
    /// The kind behind each group and resource, as objects in the log show it.
    kinds: HashMap<(String, String), String>,
    pub events: u64,
    pub writes: u64,
    pub writes_without_objects: u64,
    /// Writes that came too far out of order to be sorted.
    pub late_writes: u64,
}

impl AuditLog {
    /// Calls `each` with the writes whose turn has come.
    pub(super) fn add(&mut self, event: Event, each: &mut dyn FnMut(Write)) {
        self.events += 1;
        self.last = self.last.max(event.time().unwrap_or_default());
        let (Some(verb), Some(target)) = (event.effect(), &event.object_ref) else { return };
        let is_duplicate =
            |ids: &mut HashSet<u64>| !event.audit_id.is_empty() && !ids.insert(event.id());
        if !Detector::follows(&target.group_version(), &kinds::of_resource(&target.resource))
            || is_duplicate(&mut self.queued_ids)
        {
            return;
        }
        self.clock = event.time().unwrap_or(self.clock);
        self.queued_bytes += event.size();
        self.queue.insert((self.clock, self.events), (verb, event));
        self.release_down_to(QUEUE_BYTES, each);
    }

    pub(super) fn finish(&mut self, each: &mut dyn FnMut(Write)) {
        self.release_down_to(0, each);
    }

    fn release_down_to(&mut self, bytes: usize, each: &mut dyn FnMut(Write)) {
        while self.queued_bytes > bytes
            && let Some(((at, _), (verb, event))) = self.queue.pop_first()
        {
            self.queued_bytes -= event.size();
            self.queued_ids.remove(&event.id());
            self.late_writes += u64::from(at < self.released);
            self.released = self.released.max(at);
            if let Some(write) = self.write(at, verb, event) {
                self.writes += 1;
                self.writes_without_objects +=
                    u64::from(write.object.is_none() && verb == Verb::Update);
                each(write);
            }
        }
    }

    fn write(&mut self, at: Timestamp, verb: Verb, event: Event) -> Option<Write> {
        let target = event.object_ref.as_ref()?;
        let whole = matches!(event.verb.as_str(), "create" | "update")
            && !matches!(verb, Verb::Status | Verb::Delete | Verb::Evict);
        let mut sent = event.request_object.as_deref().filter(|_| whole).and_then(object);
        let mut stored = event.response_object.as_deref().and_then(object);

        let shown = stored.as_ref().or(sent.as_ref());
        let key = (target.api_group.clone(), target.resource.clone());
        if let Some(kind) =
            shown.filter(|_| verb != Verb::Scale).and_then(|object| text(object, "/kind"))
        {
            self.kinds.entry(key.clone()).or_insert_with(|| kind.to_owned());
        }
        let kind =
            self.kinds.get(&key).cloned().unwrap_or_else(|| kinds::of_resource(&target.resource));
        let name = Some(target.name.as_str()).filter(|name| !name.is_empty());
        let name = name.or_else(|| text(shown?, "/metadata/name"))?;
        let namespace = Some(target.namespace.as_str()).filter(|_| kind != "Namespace");
        let id = ObjectId::new(&target.group_version(), &kind, namespace, name);

        let based_on = sent.as_ref().and_then(|sent| text(sent, "/metadata/resourceVersion"));
        let based_on = based_on
            .or(target.resource_version.as_deref())
            .filter(|_| event.verb == "update")
            .map(str::to_owned);
        if stored.is_none() {
            // At level Request, what was sent is the best view of what was stored.
            stored = sent.take();
            let metadata = stored.as_mut().and_then(|object| object["metadata"].as_object_mut());
            metadata.into_iter().for_each(|metadata| {
                metadata.retain(|key, _| key != "resourceVersion" && key != "managedFields")
            });
        }
        for object in stored.iter_mut().chain(&mut sent).filter(|_| verb != Verb::Scale) {
            object["apiVersion"] = id.api_version().into();
            object["kind"] = id.kind().into();
            object["metadata"]["name"] = id.name().into();
        }
        // Only digests of a Secret's values are kept, so there is nothing to hold its patch against.
        let is_patch = event.verb == "patch" && verb == Verb::Update && !id.is_secret();
        let patch = event.request_object.as_deref().filter(|_| is_patch);
        let patch = patch.and_then(|patch| patch.get().parse().ok());
        let (webhooks, mutations) = event.mutations();
        let request =
            Request { writer: event.writer(), sent, patch, based_on, webhooks, mutations };
        Some(Write { at, id, verb, object: stored, request: Some(request) })
    }
}

/// A delete may answer with a Status, and GKE marks each object with its protobuf type.
fn object(json: &RawValue) -> Option<Value> {
    let mut object: Value = json.get().parse().ok()?;
    if object.as_object_mut()?.remove("@type").is_some() {
        gke::restore_integers(&mut object);
    }
    (object["metadata"].is_object() && object["kind"] != "Status").then_some(object)
}
