//! What the guard tells the API server, the writer and the workload's Events.

use base64::prelude::{BASE64_STANDARD, Engine};
use permadiff::Printable;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Outcome;
use super::request::{self, Request};

/// The API server may cut a longer warning short.
const WARNING_BYTES: usize = 256;
const GITOPS_WARNING: &str = "a tool that compares order or spelling, such as a GitOps controller, \
                              may show this workload as out of sync";

pub(crate) struct Review {
    pub outcome: Outcome,
    pub is_dry_run: bool,
    /// Present when the new template means the same as the stored one.
    pub notice: Option<Notice>,
    /// `None` if the body names no request that could be answered.
    uid: Option<String>,
    warnings: Vec<String>,
    patch: Option<String>,
}

/// The makings of an Event.
pub(crate) struct Notice {
    pub subject: Value,
    pub reason: &'static str,
    pub note: String,
}

impl Review {
    pub(super) fn new(request: &Request<'_>, outcome: Outcome) -> Self {
        Self {
            outcome,
            is_dry_run: request.dry_run == Some(true),
            notice: None,
            uid: Some(request.uid.clone()),
            warnings: Vec::new(),
            patch: None,
        }
    }

    /// `body` may be only the start of what was sent.
    pub(crate) fn unreadable(body: &[u8]) -> Self {
        Self {
            uid: request::leading_uid(body),
            ..Self::new(&Request::default(), Outcome::Unreadable)
        }
    }

    pub(super) fn reported(request: &Request<'_>, differences: &[String]) -> Self {
        let deed = "would keep the stored pod template";
        Self::new(request, Outcome::Reported).telling(request, "NeedlessUpdate", deed, differences)
    }

    pub(super) fn kept(
        request: &Request<'_>,
        differences: &[String],
        template: &RawValue,
        managed_fields: Option<Value>,
    ) -> Self {
        let deed = "kept the stored pod template";
        let mut review =
            Self::new(request, Outcome::Kept).telling(request, "TemplateKept", deed, differences);
        review.warnings.push(GITOPS_WARNING.to_owned());
        // The template goes back as the server wrote it, whatever fields it has.
        let mut patch =
            format!(r#"[{{"op":"replace","path":"/spec/template","value":{template}}}"#);
        if let Some(entries) = managed_fields {
            let restore =
                json!({"op": "replace", "path": "/metadata/managedFields", "value": entries});
            patch += &format!(",{restore}");
        }
        Self { patch: Some(patch + "]"), ..review }
    }

    fn telling(
        self,
        request: &Request<'_>,
        reason: &'static str,
        deed: &str,
        differences: &[String],
    ) -> Self {
        let warning = format!("permadiff guard {deed}, since the new one means the same");
        let user = Printable(&request.user_info.username);
        let note = format!("The guard {deed}, since the one from {user} means the same");
        let note = format!("{note}: {}", differences.join(", "));
        Self {
            warnings: vec![with_as_many_as_fit(warning, differences)],
            notice: Some(Notice { subject: request.subject(), reason, note }),
            ..self
        }
    }

    /// The AdmissionReview to answer with. It always allows the request.
    pub(crate) fn to_json(&self) -> Option<String> {
        let mut response = json!({"uid": self.uid.as_ref()?, "allowed": true});
        if !self.warnings.is_empty() {
            response["warnings"] = json!(self.warnings);
        }
        if let Some(patch) = &self.patch {
            response["patchType"] = "JSONPatch".into();
            response["patch"] = BASE64_STANDARD.encode(patch).into();
        }
        let mut review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"});
        review["response"] = response;
        Some(review.to_string())
    }
}

fn with_as_many_as_fit(mut warning: String, differences: &[String]) -> String {
    const ROOM_FOR_THE_COUNT: usize = 20;
    for (index, difference) in differences.iter().enumerate() {
        let separator = if index == 0 { ": " } else { ", " };
        if warning.len() + difference.len() + ROOM_FOR_THE_COUNT > WARNING_BYTES {
            let rest = differences.len() - index;
            return if index == 0 { warning } else { format!("{warning}, and {rest} more") };
        }
        warning.extend([separator, difference]);
    }
    warning
}
