//! Counting requests as the API server saw them.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Namespace;
use crate::cluster::{HELPER_AGENT, audit_log};
use crate::namespace::agent_under_test;

/// The requests made since [`Namespace::audit`], in that namespace or by its clients.
/// Those of Kubernetes' controllers and of this crate's helpers are left out.
pub struct Audit {
    namespace: String,
    offset: u64,
}

/// Requests by type, whether or not they succeeded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Gets, lists, finished watches and discovery.
    pub reads: usize,
    /// Writes with `dryRun`.
    pub dry_runs: usize,
    /// Other creates, updates, patches and deletes.
    pub writes: usize,
}

/// One line of the audit log.
#[derive(Clone, Debug)]
pub struct AuditedRequest {
    /// `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`.
    pub verb: String,
    /// Such as `statefulsets` or `statefulsets/scale`. Empty for discovery.
    pub resource: String,
    /// The path and query.
    pub uri: String,
    /// The HTTP status of the answer.
    pub status: u16,
}

impl AuditedRequest {
    /// Whether it asked for no change.
    pub fn is_read(&self) -> bool {
        matches!(self.verb.as_str(), "get" | "list" | "watch")
    }

    /// Whether it was a dry run.
    pub fn is_dry_run(&self) -> bool {
        self.uri.contains("dryRun=")
    }

    /// Whether it asked to store or delete something.
    pub fn is_write(&self) -> bool {
        !self.is_read() && !self.is_dry_run()
    }
}

impl Namespace {
    /// Starts counting requests.
    pub fn audit(&self) -> Audit {
        Audit::start(self.name())
    }

    /// Every event in the audit log that names this namespace, whoever made the request.
    pub fn audit_events(&self) -> Vec<Value> {
        self.whole_audit.events()
    }
}

impl Audit {
    pub(crate) fn start(namespace: &str) -> Self {
        let offset = audit_log().metadata().expect("the audit log").len();
        Self { namespace: namespace.to_owned(), offset }
    }

    fn events<Event: DeserializeOwned>(&self) -> Vec<Event> {
        let mut log = File::open(audit_log()).expect("the audit log");
        let mut bytes = Vec::new();
        log.seek(SeekFrom::Start(self.offset))
            .and_then(|_| log.read_to_end(&mut bytes))
            .expect("a readable log");
        String::from_utf8_lossy(&bytes)
            .split_inclusive('\n')
            // Another test's request may be half written at either end.
            .filter(|line| line.starts_with(r#"{"kind":"Event""#) && line.ends_with('\n'))
            .filter(|line| line.contains(&self.namespace))
            .map(|line| serde_json::from_str(line).expect("an audit event"))
            .collect()
    }

    /// The requests so far, in order. The server logs each before it finishes its answer.
    pub fn requests(&self) -> Vec<AuditedRequest> {
        let agent = agent_under_test(&self.namespace);
        (self.events::<Entry>().into_iter())
            .filter(|entry| entry.stage == "ResponseComplete" && !entry.is_background())
            .filter(|entry| {
                entry.object_ref.namespace == self.namespace || entry.user_agent == agent
            })
            .map(Entry::into_request)
            .collect()
    }

    /// How many writes the server has accepted so far. One that lost a race with a controller's
    /// status update and was sent again counts once.
    pub fn accepted_writes(&self) -> usize {
        self.requests().iter().filter(|request| request.is_write() && request.status < 300).count()
    }

    /// How many requests of each type there have been so far.
    pub fn counts(&self) -> Counts {
        let requests = self.requests();
        let count = |test: fn(&AuditedRequest) -> bool| requests.iter().filter(|r| test(r)).count();
        Counts {
            reads: count(AuditedRequest::is_read),
            dry_runs: count(AuditedRequest::is_dry_run),
            writes: count(AuditedRequest::is_write),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    stage: String,
    verb: String,
    #[serde(rename = "requestURI")]
    request_uri: String,
    user_agent: String,
    object_ref: ObjectRef,
    response_status: ResponseStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ObjectRef {
    namespace: String,
    resource: String,
    subresource: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResponseStatus {
    code: u16,
}

impl Entry {
    fn is_background(&self) -> bool {
        self.user_agent == HELPER_AGENT || self.user_agent.starts_with("kube-controller-manager/")
    }

    fn into_request(self) -> AuditedRequest {
        let ObjectRef { resource, subresource, .. } = self.object_ref;
        AuditedRequest {
            verb: self.verb,
            resource: subresource.map_or(resource.clone(), |sub| format!("{resource}/{sub}")),
            uri: self.request_uri,
            status: self.response_status.code,
        }
    }
}
