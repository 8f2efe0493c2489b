//! One write to the API server, as far as a watch or an audit log shows it.

use jiff::Timestamp;
use serde_json::Value;

use crate::finding::ObjectId;

pub(crate) struct Write {
    pub at: Timestamp,
    pub id: ObjectId,
    pub verb: Verb,
    /// The object as stored, or as it last was if it is deleted.
    pub object: Option<Value>,
    /// What only an audit log knows.
    pub request: Option<Request>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    Create,
    /// An update or a patch. A watch gives creates this way too.
    Update,
    /// A write to `/scale`. The object is the Scale.
    Scale,
    /// A write to `/status`.
    Status,
    Delete,
}

#[derive(Default)]
pub(crate) struct Request {
    pub writer: Writer,
    /// The whole object of a create or update, with defaults but before admission.
    pub sent: Option<Value>,
    /// The body of a patch: a partial object, or a list of JSON patch operations.
    pub patch: Option<Value>,
    /// The resourceVersion that an update was based on.
    pub based_on: Option<String>,
    /// The webhooks that changed the request.
    pub webhooks: Vec<String>,
    /// The JSON patch operations that they answered with.
    pub mutations: Vec<Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Writer {
    /// The field manager, or else the program.
    pub name: String,
    pub user: Option<String>,
}

impl Writer {
    pub(crate) fn named(name: &str) -> Self {
        Self { name: name.to_owned(), user: None }
    }

    /// Whether a person runs this program. People often undo a change and then make it again.
    pub(crate) fn is_interactive(&self) -> bool {
        self.name == "kubectl" || self.name.starts_with("kubectl-") || self.name == "k9s"
    }

    pub(crate) fn is_kubelet(&self) -> bool {
        self.name == "kubelet"
            || self.user.as_ref().is_some_and(|user| user.starts_with("system:node:"))
    }

    pub(crate) fn is_control_plane(&self) -> bool {
        const PROGRAMS: &[&str] = &[
            "kube-apiserver",
            "kube-controller-manager",
            "kube-scheduler",
            "cloud-controller-manager",
        ];
        let user = self.user.as_deref().unwrap_or_default();
        self.is_kubelet()
            || PROGRAMS.contains(&self.name.as_str())
            || user == "system:apiserver"
            || user.strip_prefix("system:").is_some_and(|program| PROGRAMS.contains(&program))
            || self.name == "clusterrole-aggregation-controller"
    }
}
