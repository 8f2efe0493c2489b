//! The requests that a session asks for, and their replies.

use std::fmt;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

/// What a request does. The set is closed: a driver must handle every verb.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    /// GET one object.
    Get,
    /// GET a collection.
    List,
    /// POST the body.
    Create,
    /// PATCH, with the body as `application/json-patch+json`.
    Patch,
    /// DELETE, with the body as `DeleteOptions`.
    Delete,
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Get => "get",
            Self::List => "list",
            Self::Create => "create",
            Self::Patch => "patch",
            Self::Delete => "delete",
        })
    }
}

/// Another collection than the object's own, in the same namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource {
    api_version: &'static str,
    plural: &'static str,
}

impl Resource {
    pub(super) const PODS: Self = Self { api_version: "v1", plural: "pods" };
    pub(super) const REVISIONS: Self =
        Self { api_version: "apps/v1", plural: "controllerrevisions" };

    /// Such as `apps/v1`.
    pub fn api_version(&self) -> &'static str {
        self.api_version
    }

    /// The name in URLs, such as `pods`.
    pub fn plural(&self) -> &'static str {
        self.plural
    }
}

/// A request to the API server. Its body may hold a Secret's values, so `Debug` leaves that out.
#[derive(Clone)]
pub struct Request {
    verb: Verb,
    resource: Option<Resource>,
    name: Option<String>,
    subresource: Option<&'static str>,
    body: Option<Value>,
    dry_run: bool,
    field_manager: Option<String>,
    label_selector: Option<String>,
}

impl Request {
    fn new(
        verb: Verb,
        name: Option<&str>,
        body: Option<Value>,
        field_manager: Option<&str>,
    ) -> Self {
        Self {
            verb,
            resource: None,
            name: name.map(str::to_owned),
            subresource: None,
            body,
            dry_run: false,
            field_manager: field_manager.map(str::to_owned),
            label_selector: None,
        }
    }

    pub(super) fn get(name: &str) -> Self {
        Self::new(Verb::Get, Some(name), None, None)
    }

    pub(super) fn list(resource: Resource, selector: String) -> Self {
        Self {
            label_selector: Some(selector),
            ..Self::new(Verb::List, None, None, None).on(resource)
        }
    }

    pub(super) fn create(object: Value, manager: &str) -> Self {
        Self::new(Verb::Create, None, Some(object), Some(manager))
    }

    pub(super) fn patch(name: &str, patch: Value, manager: &str) -> Self {
        Self::new(Verb::Patch, Some(name), Some(patch), Some(manager))
    }

    /// Deletes just this version of the object, and none of what it owns.
    pub(super) fn orphan(name: &str, live: &Value) -> Self {
        let metadata = &live["metadata"];
        let options = json!({
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "propagationPolicy": "Orphan",
            "preconditions": {"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]},
        });
        Self::new(Verb::Delete, Some(name), Some(options), None)
    }

    pub(super) fn on(self, resource: Resource) -> Self {
        Self { resource: Some(resource), ..self }
    }

    pub(super) fn on_scale(self) -> Self {
        Self { subresource: Some("scale"), ..self }
    }

    pub(super) fn dry(mut self) -> Self {
        // The server reads a delete's options from the body alone.
        if let (Verb::Delete, Some(options)) = (self.verb, &mut self.body) {
            options["dryRun"] = json!(["All"]);
        }
        Self { dry_run: true, ..self }
    }

    /// What to do.
    pub fn verb(&self) -> Verb {
        self.verb
    }

    /// The collection, if it is not the object's own.
    pub fn resource(&self) -> Option<Resource> {
        self.resource
    }

    /// The name in the URL. Creates and lists have none.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// What follows the name in the URL, such as `scale`.
    pub fn subresource(&self) -> Option<&str> {
        self.subresource
    }

    /// The JSON body.
    pub fn body(&self) -> Option<&Value> {
        self.body.as_ref()
    }

    /// Whether the server stores nothing.
    pub fn is_dry_run(&self) -> bool {
        self.dry_run
    }

    /// The query parameters, not yet URL-encoded.
    pub fn query(&self) -> Vec<(&'static str, String)> {
        let parameters = [
            ("dryRun", self.dry_run.then(|| "All".to_owned())),
            ("fieldManager", self.field_manager.clone()),
            ("fieldValidation", self.field_manager.as_ref().map(|_| "Strict".to_owned())),
            ("labelSelector", self.label_selector.clone()),
        ];
        parameters.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("verb", &self.verb)
            .field("resource", &self.resource)
            .field("name", &self.name)
            .field("subresource", &self.subresource)
            .field("dry_run", &self.dry_run)
            .finish_non_exhaustive()
    }
}

/// The server's answer to a [`Request`].
#[derive(Clone)]
pub struct Reply {
    /// Zero if no answer came.
    pub(super) status: u16,
    pub(super) body: Value,
    retry_after: Option<Duration>,
}

impl Reply {
    /// An HTTP status, with the object or the `Status` that came with it.
    pub fn new(status: u16, body: Value) -> Self {
        Self { status, body, retry_after: None }
    }

    /// No answer came, for this reason.
    pub fn unreachable(message: impl Into<String>) -> Self {
        Self::new(0, json!({"message": message.into()}))
    }

    /// Adds the `Retry-After` header.
    #[must_use]
    pub fn retry_after(mut self, duration: Duration) -> Self {
        self.retry_after = Some(duration);
        self
    }

    pub(super) fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub(super) fn message(&self) -> &str {
        self.body["message"].as_str().or(self.body.as_str()).unwrap_or_default()
    }

    pub(super) fn causes(&self) -> &[Value] {
        self.body["details"]["causes"].as_array().map_or(&[], Vec::as_slice)
    }

    /// How long the server asks to be left alone.
    pub(super) fn pause(&self) -> Option<Duration> {
        self.retry_after
            .or(self.body["details"]["retryAfterSeconds"].as_u64().map(Duration::from_secs))
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").field("status", &self.status).finish_non_exhaustive()
    }
}
