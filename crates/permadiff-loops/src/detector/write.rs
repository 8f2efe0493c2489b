//! One write to the API server, as far as a watch or an audit log shows it.

use jiff::Timestamp;
use permadiff::ownership::{is_interactive, is_one_of};
use serde_json::Value;

use crate::finding::ObjectId;
use crate::volatile::has_word;

/// Programs that write once for each release.
const RELEASE_TOOLS: &[&str] = &[
    "helm",
    "helmfile",
    "terraform",
    "HashiCorp",
    "opentofu",
    "pulumi",
    "ansible",
    "kapp",
    "kpt",
    "skaffold",
    "tilt",
    "werf",
    "tanka",
    "timoni",
    "spinnaker",
    "jenkins",
    "argocd-server",
];

const GIT_OPS: &[&str] = &[
    "argocd",
    "kustomize-controller",
    "helm-controller",
    "flux",
    "fleetagent",
    "kapp-controller",
    "configsync.gke.io",
];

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
    /// A request to a pod's `/eviction`.
    Evict,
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

/// Who made a write.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Writer {
    /// The field manager, or else the program.
    pub name: String,
    /// The account, if an audit log names it.
    pub user: Option<String>,
}

impl Writer {
    /// A field manager whose account is not known.
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), user: None }
    }

    /// Whether a person runs this program, or signed in to do so.
    pub fn is_interactive(&self) -> bool {
        let is_person =
            |user: &String| user.contains('@') && !user.ends_with("gserviceaccount.com");
        is_interactive(&self.name) || self.user.as_ref().is_some_and(is_person)
    }

    /// Whether each write is asked for, by a person or by a release. People often undo a change
    /// and then make it again, and a release writes every object, changed or not.
    pub fn is_deliberate(&self) -> bool {
        let is_controller = has_word(&self.name, &["controller", "operator"]);
        self.is_interactive() || (is_one_of(&self.name, RELEASE_TOOLS) && !is_controller)
    }

    /// Whether it keeps the cluster as a repository has it.
    pub fn is_git_ops(&self) -> bool {
        is_one_of(&self.name, GIT_OPS) && !has_word(&self.name, &["operator"])
    }

    pub(crate) fn is_kubelet(&self) -> bool {
        self.name == "kubelet"
            || self.user.as_ref().is_some_and(|user| user.starts_with("system:node:"))
    }

    /// Whether it is a part of Kubernetes itself.
    pub fn is_control_plane(&self) -> bool {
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
