//! Reads Kubernetes audit events, and puts them in order of time.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use super::{gke, time};
use crate::detector::{Detector, Request, Verb, Write, Writer};
use crate::finding::ObjectId;
use crate::paths::text;

/// Events wait in a queue of this size, which sorts a newest-first export or several servers' logs.
const QUEUE_BYTES: usize = 48 << 20;

/// Kinds whose name does not follow from dropping an `s` and capitalising.
const KINDS: &[&str] = &[
    "ClusterRole",
    "ClusterRoleBinding",
    "ConfigMap",
    "ControllerRevision",
    "CronJob",
    "DaemonSet",
    "EndpointSlice",
    "Endpoints",
    "HorizontalPodAutoscaler",
    "IPAddress",
    "Ingress",
    "NetworkPolicy",
    "PersistentVolumeClaim",
    "PodDisruptionBudget",
    "ReplicaSet",
    "RoleBinding",
    "ServiceAccount",
    "StatefulSet",
    "VolumeAttachment",
];

/// An `audit.k8s.io` Event. The objects stay text until the event's turn comes.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Event {
    #[serde(rename = "auditID")]
    pub audit_id: String,
    pub stage: Option<String>,
    pub stage_timestamp: Option<String>,
    pub request_received_timestamp: Option<String>,
    pub verb: String,
    #[serde(rename = "requestURI")]
    pub request_uri: String,
    pub user: User,
    pub impersonated_user: Option<User>,
    pub user_agent: String,
    pub object_ref: Option<ObjectRef>,
    pub response_status: Option<ResponseStatus>,
    pub request_object: Option<Box<RawValue>>,
    pub response_object: Option<Box<RawValue>>,
    pub annotations: Option<BTreeMap<String, String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct User {
    pub username: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ObjectRef {
    pub api_group: String,
    pub api_version: String,
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
    pub resource_version: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ResponseStatus {
    pub code: u16,
}

impl Event {
    /// Whether this was parsed from an audit event, and not from some other JSON object.
    pub(super) fn is_genuine(&self) -> bool {
        !self.verb.is_empty() && (self.object_ref.is_some() || !self.request_uri.is_empty())
    }

    /// What the request did to the stored object, if anything.
    fn effect(&self) -> Option<Verb> {
        let complete = self.stage.as_ref().is_none_or(|stage| stage == "ResponseComplete");
        let accepted = self.response_status.as_ref().is_none_or(|status| status.code < 300);
        let dry_run = self.parameter("dryRun").is_some()
            || (self.verb == "delete"
                && self
                    .request_object
                    .as_ref()
                    .is_some_and(|options| options.get().contains("\"dryRun\"")));
        let target = self.object_ref.as_ref().filter(|_| complete && accepted && !dry_run)?;
        match (self.verb.as_str(), target.subresource.as_str()) {
            // Reviews are created but never stored.
            _ if target.resource.ends_with("reviews") && target.api_group.ends_with(".k8s.io") => {
                None
            }
            ("create", "") => Some(Verb::Create),
            ("delete", "") => Some(Verb::Delete),
            _ if target.resource == "pods" => None,
            ("update" | "patch", "") => Some(Verb::Update),
            ("update" | "patch", "scale") => Some(Verb::Scale),
            ("update" | "patch", "status") => Some(Verb::Status),
            _ => None,
        }
    }

    fn parameter(&self, name: &str) -> Option<String> {
        let (_, query) = self.request_uri.split_once('?')?;
        let mut parameters = form_urlencoded::parse(query.as_bytes());
        parameters
            .find(|(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value.into_owned())
    }

    /// As the API server names it: the field manager, else the user agent up to its first slash.
    fn writer(&self) -> Writer {
        let user = &self.impersonated_user.as_ref().unwrap_or(&self.user).username;
        let program = self.user_agent.split('/').next().filter(|program| !program.is_empty());
        Writer {
            name: self
                .parameter("fieldManager")
                .unwrap_or_else(|| program.unwrap_or(user).to_owned()),
            user: Some(user.clone()).filter(|user| !user.is_empty()),
        }
    }

    /// The webhooks that changed the request, and their JSON patch operations.
    fn mutations(&self) -> (Vec<String>, Vec<Value>) {
        let (mut webhooks, mut operations) = (Vec::new(), Vec::new());
        let annotations = self.annotations.iter().flatten();
        for (_, note) in
            annotations.filter(|(key, _)| key.contains(".webhook.admission.k8s.io/round_"))
        {
            let mut note: Value = note.parse().unwrap_or_default();
            if note["mutated"] == true
                || note["patch"].as_array().is_some_and(|patch| !patch.is_empty())
            {
                webhooks.extend(note["webhook"].as_str().map(str::to_owned));
            }
            if let Some(Value::Array(patch)) = note.get_mut("patch") {
                operations.append(patch);
            }
        }
        (webhooks, operations)
    }

    fn size(&self) -> usize {
        let objects = [&self.request_object, &self.response_object].into_iter().flatten();
        let annotations = self.annotations.iter().flatten();
        1536 + objects.map(|object| object.get().len()).sum::<usize>()
            + annotations.map(|(key, value)| key.len() + value.len()).sum::<usize>()
    }

    fn id(&self) -> u64 {
        xxh3_64(self.audit_id.as_bytes())
    }
}

impl ObjectRef {
    fn group_version(&self) -> String {
        match self.api_group.as_str() {
            "" => self.api_version.clone(),
            group => format!("{group}/{}", self.api_version),
        }
    }

    /// For logs that hold no object to read the kind from.
    fn likely_kind(&self) -> String {
        let plural = &self.resource;
        let singular = plural.strip_suffix("ies").map(|stem| format!("{stem}y"));
        let singular = singular.as_deref().or(plural.strip_suffix('s')).unwrap_or(plural);
        let spellings = [plural, singular, singular.strip_suffix('e').unwrap_or(singular)];
        let known =
            KINDS.iter().find(|kind| spellings.iter().any(|name| kind.eq_ignore_ascii_case(name)));
        known.map_or_else(
            || {
                singular
                    .chars()
                    .take(1)
                    .flat_map(char::to_uppercase)
                    .chain(singular.chars().skip(1))
                    .collect()
            },
            |kind| (*kind).to_owned(),
        )
    }
}

#[derive(Default)]
pub(super) struct AuditLog {
    queue: BTreeMap<(Timestamp, u64), (Verb, Event)>,
    queued_ids: HashSet<u64>,
    queued_bytes: usize,
    /// The time of the last event that had one.
    clock: Timestamp,
    released: Timestamp,
    /// The kind behind each group and resource, as objects in the log show it.
    kinds: HashMap<(String, String), String>,
    pub events: u64,
    pub writes: u64,
    pub writes_without_objects: u64,
    /// Writes that came too far out of order to be sorted.
    pub late_writes: u64,
}

impl AuditLog {
    pub(super) fn add(&mut self, event: Event, detector: &mut Detector) {
        self.events += 1;
        let (Some(verb), Some(target)) = (event.effect(), &event.object_ref) else { return };
        let is_duplicate =
            |ids: &mut HashSet<u64>| !event.audit_id.is_empty() && !ids.insert(event.id());
        if !Detector::follows(&target.group_version(), &target.likely_kind())
            || is_duplicate(&mut self.queued_ids)
        {
            return;
        }
        let (began, ended) =
            (event.request_received_timestamp.as_ref(), event.stage_timestamp.as_ref());
        // A controller can replace what was deleted before the delete has been answered.
        let stamp = if verb == Verb::Delete { began.or(ended) } else { ended.or(began) };
        self.clock = stamp.and_then(|stamp| time::parse(stamp)).unwrap_or(self.clock);
        self.queued_bytes += event.size();
        self.queue.insert((self.clock, self.events), (verb, event));
        self.release_down_to(QUEUE_BYTES, detector);
    }

    pub(super) fn finish(&mut self, detector: &mut Detector) {
        self.release_down_to(0, detector);
    }

    fn release_down_to(&mut self, bytes: usize, detector: &mut Detector) {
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
                detector.record(write);
            }
        }
    }

    fn write(&mut self, at: Timestamp, verb: Verb, event: Event) -> Option<Write> {
        let target = event.object_ref.as_ref()?;
        let whole = matches!(event.verb.as_str(), "create" | "update") && verb != Verb::Status;
        let mut sent = event.request_object.as_deref().filter(|_| whole).and_then(object);
        let mut stored = event.response_object.as_deref().and_then(object);

        let shown = stored.as_ref().or(sent.as_ref());
        let key = (target.api_group.clone(), target.resource.clone());
        if let Some(kind) =
            shown.filter(|_| verb != Verb::Scale).and_then(|object| text(object, "/kind"))
        {
            self.kinds.entry(key.clone()).or_insert_with(|| kind.to_owned());
        }
        let kind = self.kinds.get(&key).cloned().unwrap_or_else(|| target.likely_kind());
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
