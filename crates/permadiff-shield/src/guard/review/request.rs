//! The parts of an AdmissionReview that the guard reads. The large ones stay text until needed.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

#[derive(Deserialize)]
struct AdmissionReview<'a> {
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Request<'a> {
    pub uid: String,
    kind: Kind,
    pub namespace: String,
    name: String,
    operation: String,
    sub_resource: String,
    pub user_info: User,
    pub dry_run: Option<bool>,
    #[serde(borrow)]
    pub object: Option<Workload<'a>>,
    #[serde(borrow)]
    pub old_object: Option<Workload<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Kind {
    group: String,
    version: String,
    kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct User {
    pub username: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Workload<'a> {
    #[serde(borrow)]
    pub metadata: Metadata<'a>,
    #[serde(borrow)]
    pub spec: Spec<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata<'a> {
    uid: String,
    pub labels: Option<BTreeMap<String, String>>,
    #[serde(borrow)]
    pub managed_fields: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Spec<'a> {
    #[serde(borrow)]
    pub template: Option<&'a RawValue>,
}

impl<'a> Request<'a> {
    pub(super) fn parse(body: &'a [u8]) -> Option<Self> {
        // Checking the encoding once is quicker than letting the parser check each string.
        let review: AdmissionReview<'_> = serde_json::from_str(str::from_utf8(body).ok()?).ok()?;
        Some(review.request).filter(|request| !request.uid.is_empty())
    }

    pub(super) fn updates_a_workload(&self) -> bool {
        self.operation == "UPDATE"
            && self.sub_resource.is_empty()
            && permadiff::object::is_workload(&self.api_version(), &self.kind.kind)
    }

    /// An object with the identity of the one under review.
    pub(super) fn subject(&self) -> Value {
        let uid = self.old_object.as_ref().map(|stored| &stored.metadata.uid);
        json!({
            "apiVersion": self.api_version(), "kind": self.kind.kind,
            "metadata": {"namespace": self.namespace, "name": self.name, "uid": uid},
        })
    }

    fn api_version(&self) -> String {
        format!("{}/{}", self.kind.group, self.kind.version)
    }
}

/// Finds the uid in a body that is cut short or malformed. The API server sends it ahead of the
/// objects.
pub(super) fn leading_uid(body: &[u8]) -> Option<String> {
    let start = String::from_utf8_lossy(&body[..body.len().min(1024)]);
    let value = start.split_once("\"uid\"")?.1.trim_start().strip_prefix(':')?;
    serde_json::Deserializer::from_str(value).into_iter().next()?.ok()
}
