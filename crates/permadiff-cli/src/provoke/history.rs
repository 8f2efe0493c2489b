//! What has been done to one object in a trial, kept as the audit log that the detector reads.

use std::collections::VecDeque;

use jiff::Timestamp;
use permadiff::{Comparer, object};
use permadiff_loops::Detector;
use permadiff_shield::tap::{Exchange, Target, Verb};
use serde_json::{Value, json};

use super::provocation::Provocation;

/// The detector takes kubectl for a person, so the operator's own name is not used.
const OPERATOR: &str = "operator";
/// Whatever we did not see being written is put down to the control plane.
const UNSEEN: &str = "kube-controller-manager";
const MOST_EVENTS: usize = 120;
/// An operator writes these at each start, to install itself.
const SETUP_GROUPS: [&str; 3] =
    ["apiextensions.k8s.io", "admissionregistration.k8s.io", "apiregistration.k8s.io"];
const LEADER_LOCK: &str = "control-plane.alpha.kubernetes.io/leader";

/// Who first made an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Sample,
    Operator,
    Provocation,
    /// It was there before, or a controller made it. It is watched, but never provoked or removed.
    Foreign,
}

/// Where an object is, and how it looked when it was first seen.
#[derive(Clone)]
pub struct Known {
    pub target: Target,
    pub path: String,
    pub origin: Origin,
    pub first: Value,
}

impl Known {
    pub fn kind(&self) -> &str {
        self.first["kind"].as_str().unwrap_or(&self.target.resource)
    }

    pub fn api_version(&self) -> &str {
        self.first["apiVersion"].as_str().unwrap_or_default()
    }

    /// As findings name it.
    pub fn title(&self) -> String {
        match &self.target.namespace {
            Some(namespace) => format!("{} {namespace}/{}", self.kind(), self.target.name),
            None => format!("{} {}", self.kind(), self.target.name),
        }
    }

    pub fn is_workload(&self) -> bool {
        object::is_workload(self.api_version(), self.kind())
    }

    /// Whether it is part of the operator's work, unlike its leases, Events and CRDs.
    pub fn is_work(&self) -> bool {
        Detector::follows(self.api_version(), self.kind())
            && !SETUP_GROUPS.contains(&object::group(self.api_version()))
            && self.first["metadata"]["annotations"].get(LEADER_LOCK).is_none()
    }

    /// Whether other objects need it, so that it stays until the last trial has ended.
    pub fn is_foundation(&self) -> bool {
        matches!(
            &*self.target.resource,
            "namespaces" | "customresourcedefinitions.apiextensions.k8s.io"
        )
    }
}

/// What the operator did to an object.
#[derive(Clone, Default)]
pub struct Counts {
    /// Accepted writes, but for those of the status, and applies that stored nothing.
    pub writes: u32,
    pub status_changes: u32,
    /// Writes that changed the pod template, but not its meaning.
    pub needless_rolls: u32,
    /// Whether the provocation's admission changed one of the writes.
    pub was_admitted: bool,
}

pub struct History {
    pub known: Known,
    pub counts: Counts,
    /// Lines of an audit log.
    pub events: VecDeque<String>,
    /// The uid and the resourceVersion in the last event.
    last: [Value; 2],
}

impl History {
    pub fn new(known: Known) -> Self {
        Self { known, counts: Counts::default(), events: VecDeque::new(), last: Default::default() }
    }

    /// Takes a write of the operator. Returns whether it counts among [`Counts::writes`].
    pub fn add(&mut self, write: &Exchange, provocation: Provocation, comparer: &Comparer) -> bool {
        let Exchange { before, answer, verb, .. } = write;
        if write.code >= 300 {
            return false;
        }
        let subresource = write.subresource.as_deref().unwrap_or_default();
        if subresource == "status" {
            self.counts.status_changes += u32::from(before["status"] != answer["status"]);
            return false;
        }
        self.counts.was_admitted |= write.unadmitted.is_some();
        let is_update = matches!(verb, Verb::Update | Verb::Apply) && subresource.is_empty();
        let stored_nothing = is_update && content(before) == content(answer);
        // Leaving the comparison to the server is what server-side apply is for.
        if stored_nothing && *verb == Verb::Apply {
            return false;
        }
        self.counts.writes += 1;
        if is_update
            && self.known.is_workload()
            && object::pod_template(before) != object::pod_template(answer)
            && comparer.compare_versions(answer, before).is_ok_and(|it| !it.template_changed())
        {
            self.counts.needless_rolls += 1;
        }
        // The detector knows a write that stored nothing by its unchanged resourceVersion.
        self.catch_up(if stored_nothing { answer } else { before });
        self.add_own(write, subresource, provocation);
        true
    }

    fn add_own(&mut self, write: &Exchange, subresource: &str, provocation: Provocation) {
        let (verb, sent, stored) = match (write.verb, &write.unadmitted) {
            (Verb::Delete, _) => ("delete", &Value::Null, &write.before),
            (Verb::Create, _) if subresource == "eviction" => {
                ("create", &Value::Null, &write.before)
            }
            (Verb::Create, Some(unadmitted)) => ("create", unadmitted, &write.answer),
            (Verb::Create, None) => ("create", &Value::Null, &write.answer),
            (_, Some(unadmitted)) => ("update", unadmitted, &write.answer),
            // The body is as it was typed, without defaults, as only a patch is in an audit log.
            (_, None) => ("patch", &write.sent, &write.answer),
        };
        let mut event = self.event(OPERATOR, verb, subresource, stored);
        event["requestObject"] = sent.clone();
        if write.unadmitted.is_some() {
            let note = json!({"webhook": format!("{provocation} (imitated)"), "mutated": true});
            event["annotations"]["mutation.webhook.admission.k8s.io/round_0_index_0"] =
                note.to_string().into();
        }
        self.push(&event);
    }

    /// Takes a change that a provocation made, as `writer`, to the object as it was `before`.
    pub fn add_rival(&mut self, writer: &str, subresource: &str, before: &Value, answer: &Value) {
        self.catch_up(before);
        self.push(&self.event(writer, "patch", subresource, answer));
    }

    /// Accounts for what others have done to the object since the last event.
    fn catch_up(&mut self, object: &Value) {
        let version = version(object);
        if !object.is_null() && version != self.last {
            let verb = if version[0] == self.last[0] { "patch" } else { "create" };
            self.push(&self.event(UNSEEN, verb, "", object));
        }
    }

    fn event(&self, writer: &str, verb: &str, subresource: &str, stored: &Value) -> Value {
        let Target { resource, namespace, name } = &self.known.target;
        let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
        json!({
            "kind": "Event", "apiVersion": "audit.k8s.io/v1", "stage": "ResponseComplete",
            "stageTimestamp": Timestamp::now().to_string(), "verb": verb, "userAgent": writer,
            "requestURI": self.known.path, "responseObject": stored,
            "objectRef": {
                "apiGroup": group, "apiVersion": object::version(self.known.api_version()),
                "resource": plural, "subresource": subresource,
                "namespace": namespace.as_deref().unwrap_or_default(), "name": name,
            },
        })
    }

    fn push(&mut self, event: &Value) {
        if self.events.len() == MOST_EVENTS {
            self.events.pop_front();
        }
        self.events.push_back(format!("{event}\n"));
        self.last = version(&event["responseObject"]);
    }
}

fn version(object: &Value) -> [Value; 2] {
    ["uid", "resourceVersion"].map(|field| object["metadata"][field].clone())
}

/// The object without what others may change while it is being written.
fn content(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|field, _| !matches!(&**field, "resourceVersion" | "managedFields"));
    }
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    object
}
