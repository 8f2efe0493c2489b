//! How a session failed, and what to do about it.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use super::{Reply, Request};
use crate::text::Printable;
use crate::{Error, Report, credential};

/// Why a session failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FailureKind {
    /// A permission or credential is missing, or a quota is full.
    Forbidden,
    /// Other writers kept changing the object.
    Conflict,
    /// The server holds the object to be invalid.
    Invalid,
    /// The server kept asking for fewer requests.
    Throttled,
    /// An admission webhook could not be called.
    WebhookUnavailable,
    /// An admission webhook or policy said no.
    WebhookDenied,
    /// The server gave no answer.
    Unreachable,
    /// The namespace or the kind does not exist.
    NotFound,
    /// An update cannot make the change.
    ReplacementNeeded,
    /// Replacing the StatefulSet would strand its pods.
    ReplacementRefused,
    /// The old object is still being deleted.
    Terminating,
    /// The server failed.
    Server,
    /// The desired object or the use of the session is at fault.
    Input,
    /// The write would delete claims by a replica count that desired does not state.
    DataLoss,
    /// Desired names a controller, and the live object has another.
    AlreadyOwned,
}

impl FailureKind {
    /// Whether the same call may succeed later. If not, desired or the options must change first.
    /// A missing right, quota or namespace counts as passing, since the caller is not told when it comes.
    pub fn is_retryable(self) -> bool {
        match self {
            Self::Forbidden
            | Self::Conflict
            | Self::Throttled
            | Self::WebhookUnavailable
            | Self::Unreachable
            | Self::NotFound
            | Self::Terminating
            | Self::Server => true,
            Self::Invalid
            | Self::WebhookDenied
            | Self::ReplacementNeeded
            | Self::ReplacementRefused
            | Self::Input
            | Self::DataLoss
            | Self::AlreadyOwned => false,
        }
    }
}

/// A failed session. Its message says what to do, and never holds a credential.
#[derive(Clone, Debug)]
pub struct Failure {
    kind: FailureKind,
    message: String,
    report: Option<Box<Report>>,
}

impl Failure {
    pub(super) fn new(kind: FailureKind, message: impl AsRef<str>) -> Self {
        Self { kind, message: Printable(message.as_ref()).to_string(), report: None }
    }

    pub(super) fn out_of_turn() -> Self {
        Self::new(
            FailureKind::Input,
            "the session got an answer that its last step did not ask for",
        )
    }

    pub(super) fn during(mut self, report: &Report) -> Self {
        self.report.get_or_insert_with(|| Box::new(report.clone()));
        self
    }

    pub(super) fn adding(self, advice: &str) -> Self {
        Self { message: format!("{}; {advice}", self.message), ..self }
    }

    /// `objects` are the versions of the object, which the server's message may quote.
    pub(super) fn of_reply(request: &Request, reply: &Reply, objects: &[&Value]) -> Self {
        let kind = classify(reply);
        let target = match (request.resource(), request.subresource()) {
            (Some(resource), _) => resource.plural().to_owned(),
            (None, Some(subresource)) => format!("the `{subresource}` subresource of this kind"),
            (None, None) => "this kind".to_owned(),
        };
        let advice = match kind {
            FailureKind::Forbidden if reply.status == 401 => "renew the credentials".to_owned(),
            FailureKind::Forbidden if reply.message().contains(" cannot ") => {
                format!("grant `{}` on {target}", request.verb())
            }
            FailureKind::Forbidden => "lift that limit, or change the desired object".to_owned(),
            FailureKind::Conflict => {
                "try again later, and find the other writer with `permadiff watch`".to_owned()
            }
            FailureKind::Throttled => "try again later, or make fewer requests at once".to_owned(),
            FailureKind::WebhookUnavailable => {
                "mend that webhook or remove its configuration".to_owned()
            }
            FailureKind::WebhookDenied => {
                "change the desired object to meet that policy".to_owned()
            }
            FailureKind::Unreachable => "check the server's address and the network".to_owned(),
            FailureKind::NotFound => "create the namespace or install the CRD first".to_owned(),
            FailureKind::ReplacementNeeded => {
                "undo that change, or delete the object and sync again".to_owned()
            }
            FailureKind::Server => "try again later".to_owned(),
            _ => "correct the desired object".to_owned(),
        };
        let status =
            if reply.status == 0 { String::new() } else { format!(" with {}", reply.status) };
        Self::new(
            kind,
            format!("{} failed{status}: {}; {advice}", request.verb(), cause(reply, objects)),
        )
    }

    /// The kind of failure, for programs.
    pub fn kind(&self) -> FailureKind {
        self.kind
    }

    /// The changes that could not be written, if the session got that far.
    pub fn report(&self) -> Option<&Report> {
        self.report.as_deref()
    }
}

pub(super) fn classify(reply: &Reply) -> FailureKind {
    let says = |words: &str| reply.message().contains(words);
    let is_immutable = |cause: &Value| {
        let message = cause["message"].as_str().unwrap_or_default();
        ["immutable", "may not change once set", "cannot change"]
            .iter()
            .any(|words| message.contains(words))
    };
    match reply.status {
        0 => FailureKind::Unreachable,
        _ if says("failed calling webhook") => FailureKind::WebhookUnavailable,
        _ if says("denied the request") || says("denied request") => FailureKind::WebhookDenied,
        401 | 403 => FailureKind::Forbidden,
        404 => FailureKind::NotFound,
        409 => FailureKind::Conflict,
        422 if !reply.causes().is_empty() && reply.causes().iter().all(is_immutable) => {
            FailureKind::ReplacementNeeded
        }
        429 => FailureKind::Throttled,
        400..500 => FailureKind::Invalid,
        _ => FailureKind::Server,
    }
}

/// The server's words, without the copies of the object that it likes to quote.
fn cause(reply: &Reply, objects: &[&Value]) -> String {
    const MOST_CHARACTERS: usize = 1500;
    let is_secret = objects.iter().any(|object| !credential::in_secret::values(object).is_empty());
    let message = reply.message();
    let decoding = ["strict decoding error", "json: cannot unmarshal", "illegal base64 data"];
    let message = match decoding.iter().find_map(|words| message.rfind(words)) {
        Some(start) => message[start..].to_owned(),
        // Validation quotes values in spellings that no search would find again.
        None if is_secret && reply.status == 422 && !reply.causes().is_empty() => {
            let name = |cause: &Value| {
                let part = |key| cause[key].as_str().unwrap_or_default();
                format!(
                    "{}: {}",
                    part("field"),
                    part("message").split(':').next().unwrap_or_default()
                )
            };
            return reply.causes().iter().map(name).collect::<Vec<_>>().join(", ");
        }
        None => message.to_owned(),
    };
    let message = credential::hide_in_message(&message, objects);
    let length = message.chars().count();
    if length <= MOST_CHARACTERS {
        return message;
    }
    // The field comes first and the reason last, with the quoted value between them.
    let part = |skip| message.chars().skip(skip).take(MOST_CHARACTERS / 2).collect::<String>();
    format!("{} ... {}", part(0), part(length - MOST_CHARACTERS / 2))
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(FailureKind::Input, error.to_string())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
