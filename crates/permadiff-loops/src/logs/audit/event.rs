//! One audit event, and what it says about a write.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use crate::detector::{Verb, Writer};
use crate::logs::time;

/// An `audit.k8s.io` Event. The objects stay text until the event's turn comes.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Event {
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
pub(crate) struct User {
    pub username: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ObjectRef {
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
pub(crate) struct ResponseStatus {
    pub code: u16,
}

impl Event {
    /// Whether this was parsed from an audit event, and not from some other JSON object.
    pub(super) fn is_genuine(&self) -> bool {
        !self.verb.is_empty() && (self.object_ref.is_some() || !self.request_uri.is_empty())
    }

    /// The request's object, if the server accepted it and it was no dry run.
    fn changed_object(&self) -> Option<&ObjectRef> {
        let complete = self.stage.as_ref().is_none_or(|stage| stage == "ResponseComplete");
        let accepted = self.response_status.as_ref().is_none_or(|status| status.code < 300);
        let dry_run = self.parameter("dryRun").is_some()
            || (self.verb == "delete"
                && self
                    .request_object
                    .as_ref()
                    .is_some_and(|options| options.get().contains("\"dryRun\"")));
        self.object_ref.as_ref().filter(|_| complete && accepted && !dry_run)
    }

    /// What the request did to the stored object, if anything.
    pub(super) fn effect(&self) -> Option<Verb> {
        let target = self.changed_object()?;
        match (self.verb.as_str(), target.subresource.as_str()) {
            // Reviews are created but never stored.
            _ if target.resource.ends_with("reviews") && target.api_group.ends_with(".k8s.io") => {
                None
            }
            ("create", "") => Some(Verb::Create),
            ("create", "eviction") => Some(Verb::Evict),
            ("delete", "") => Some(Verb::Delete),
            ("update" | "patch", "") => Some(Verb::Update),
            _ if target.resource == "pods" => None,
            ("update" | "patch", "scale") => Some(Verb::Scale),
            ("update" | "patch", "status") => Some(Verb::Status),
            _ => None,
        }
    }

    pub(super) fn time(&self) -> Option<Timestamp> {
        let (began, ended) =
            (self.request_received_timestamp.as_ref(), self.stage_timestamp.as_ref());
        // A controller can replace what was deleted before the delete has been answered.
        let is_removal = matches!(self.effect(), Some(Verb::Delete | Verb::Evict));
        time::parse(if is_removal { began.or(ended) } else { ended.or(began) }?)
    }

    fn parameter(&self, name: &str) -> Option<String> {
        let (_, query) = self.request_uri.split_once('?')?;
        let mut parameters = form_urlencoded::parse(query.as_bytes());
        parameters
            .find(|(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value.into_owned())
    }

    /// As the API server names it: the field manager, else the user agent up to its first slash.
    pub(super) fn writer(&self) -> Writer {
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
    pub(super) fn mutations(&self) -> (Vec<String>, Vec<Value>) {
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

    pub(super) fn size(&self) -> usize {
        let objects = [&self.request_object, &self.response_object].into_iter().flatten();
        let annotations = self.annotations.iter().flatten();
        1536 + objects.map(|object| object.get().len()).sum::<usize>()
            + annotations.map(|(key, value)| key.len() + value.len()).sum::<usize>()
    }

    pub(super) fn id(&self) -> u64 {
        xxh3_64(self.audit_id.as_bytes())
    }
}

impl ObjectRef {
    pub(super) fn group_version(&self) -> String {
        match self.api_group.as_str() {
            "" => self.api_version.clone(),
            group => format!("{group}/{}", self.api_version),
        }
    }
}
