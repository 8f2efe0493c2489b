//! The requests: one list for each kind, however many workloads there are.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use futures::future::join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::Client;
use kube::api::{GetParams, ListParams};
use kube::core::Request;
use permadiff::object::{controller, group, is_workload};
use permadiff_kube::Syncer;
use permadiff_loops::why::{Evidence, Source};
use serde_json::{Value, json};

use crate::cluster::Kind;
use crate::cluster::list::{List, check_namespace, is_name, reason};

const PAGE: u32 = 5000;
/// A Helm release may take a megabyte.
const PAGE_OF_RELEASES: u32 = 500;
/// With more releases than this, all are listed, since their names would not fit in a URL.
const MOST_NAMED_RELEASES: usize = 50;
const WORKLOADS: [Source; 5] = [
    Source::Deployments,
    Source::StatefulSets,
    Source::DaemonSets,
    Source::ReplicaSets,
    Source::ControllerRevisions,
];

/// The `KIND/NAME` that was asked about.
#[derive(Clone)]
pub(super) struct Subject {
    kind: String,
    name: String,
}

impl Subject {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let parts = text.split_once('/').filter(|(kind, name)| !kind.is_empty() && is_name(name));
        let (kind, name) = parts.ok_or("give KIND/NAME, such as statefulset/pg or pod/pg-0")?;
        Ok(Self { kind: kind.to_owned(), name: name.to_owned() })
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// One list to read.
struct Query {
    source: Source,
    kind: Kind,
    parameters: ListParams,
}

impl Query {
    fn new(source: Source) -> Self {
        let (group, kind) = match source {
            Source::Deployments => ("apps", "Deployment"),
            Source::StatefulSets => ("apps", "StatefulSet"),
            Source::DaemonSets => ("apps", "DaemonSet"),
            Source::ReplicaSets => ("apps", "ReplicaSet"),
            Source::ControllerRevisions => ("apps", "ControllerRevision"),
            Source::Pods | Source::Owners => ("", "Pod"),
            Source::Events => ("", "Event"),
            Source::ConfigMaps => ("", "ConfigMap"),
            Source::Secrets | Source::HelmReleases => ("", "Secret"),
        };
        let parameters = match source {
            Source::Secrets => ListParams::default().labels("owner!=helm"),
            _ => ListParams::default(),
        };
        Self { source, kind: Kind::built_in(group, "v1", kind), parameters: parameters.limit(PAGE) }
    }

    fn releases(names: &BTreeSet<String>) -> Self {
        let mut labels = "owner=helm".to_owned();
        if names.len() <= MOST_NAMED_RELEASES && names.iter().all(|name| is_name(name)) {
            labels += &format!(
                ",name in ({})",
                Vec::from_iter(names.iter().map(String::as_str)).join(",")
            );
        }
        let parameters = ListParams::default().labels(&labels).limit(PAGE_OF_RELEASES);
        Self { parameters, ..Self::new(Source::HelmReleases) }
    }
}

pub(super) struct Reader {
    client: Client,
    /// `None` is every namespace.
    namespace: Option<String>,
    subject_exists: bool,
}

impl Reader {
    pub fn new(client: Client, is_everywhere: bool) -> Result<Self> {
        let namespace = client.default_namespace().to_owned();
        ensure!(is_name(&namespace), "{namespace:?} is not the name of a namespace");
        Ok(Self {
            client,
            namespace: Some(namespace).filter(|_| !is_everywhere),
            subject_exists: false,
        })
    }

    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// Such as `statefulset/pg in namespace db`.
    pub fn scope(&self, subject: Option<&Subject>) -> String {
        let place = self
            .namespace()
            .map_or("all namespaces".to_owned(), |name| format!("namespace {name}"));
        subject.map_or(place.clone(), |subject| format!("{subject} in {place}"))
    }

    pub fn nothing_found(&self, subject: &Subject) -> String {
        let scope = self.scope(Some(subject));
        match self.subject_exists {
            true => format!(
                "no pod or workload names {scope} as its owner; name the workload, or only the namespace"
            ),
            false => format!("there is no {scope}, and no trace of one"),
        }
    }

    pub async fn read(&mut self, subject: Option<&Subject>, evidence: &mut Evidence) -> Result<()> {
        let (mut sources, mut served, mut owns_others) = (WORKLOADS.to_vec(), Vec::new(), false);
        if let Some(subject) = subject {
            let syncer = Syncer::new(self.client.clone(), "permadiff");
            served = syncer.api_resources().await.context("cannot discover the cluster's kinds")?;
            let object = self.get(&served, subject).await?;
            match workload_sources(&object) {
                Some(own) => sources = own.to_vec(),
                None => owns_others = object["kind"] != "Pod",
            }
            evidence.ask_about(object);
        }
        sources.extend([Source::Pods, Source::Events]);
        let count = self.list_all(sources.into_iter().map(Query::new), evidence).await?;
        if count == 0 {
            check_namespace(&self.client, self.namespace()).await?;
        }
        if owns_others {
            self.read_owners(&served, evidence).await?;
        }

        let wanted = evidence.wanted();
        let more = [
            (!wanted.releases.is_empty()).then(|| Query::releases(&wanted.releases)),
            wanted.config_maps.then(|| Query::new(Source::ConfigMaps)),
            wanted.secrets.then(|| Query::new(Source::Secrets)),
        ];
        self.list_all(more.into_iter().flatten(), evidence).await.map(drop)
    }

    /// A pod that is gone is still a fair question, so it comes as a bare name.
    async fn get(&mut self, served: &[APIResource], subject: &Subject) -> Result<Value> {
        let kind = Kind::find(served, &subject.kind)?;
        let (api_version, name) = (&kind.resource.api_version, &kind.resource.kind);
        if !(kind.is_custom() || kind.is_pod() || matches!(group(api_version), "apps" | "batch")) {
            bail!("{subject}: a {name} runs no pods; name a pod, a workload or a custom resource");
        }
        if !kind.namespaced {
            self.namespace = None;
        }
        let request = Request::new(kind.url_path(self.namespace()))
            .get(&subject.name, &GetParams::default())?;
        let by_name = kind
            .with_type(json!({"metadata": {"name": subject.name, "namespace": self.namespace}}));
        match self.client.request(request).await {
            Ok(object) => {
                self.subject_exists = true;
                Ok(object)
            }
            // Owner references name it too, and the right to list does not include the right to get.
            Err(kube::Error::Api(status)) if matches!(status.code, 403 | 404) => Ok(by_name),
            Err(error) => bail!("cannot read {subject}: {}", reason(error.into())),
        }
    }

    /// Follows owners upwards, a kind at a time, as from a pod by its pod set to its cluster.
    async fn read_owners(&self, served: &[APIResource], evidence: &mut Evidence) -> Result<()> {
        let mut unread: Vec<Kind> = served.iter().map(Kind::served).collect();
        loop {
            let missing = evidence.missing_owners();
            let is_missing = |kind: &mut Kind| {
                missing.contains(&(kind.resource.api_version.clone(), kind.resource.kind.clone()))
            };
            let query = |kind| Query { kind, ..Query::new(Source::Owners) };
            let queries: Vec<Query> = unread.extract_if(.., is_missing).map(query).collect();
            if queries.is_empty() {
                return Ok(());
            }
            self.list_all(queries, evidence).await?;
        }
    }

    /// Reads the lists side by side, and returns how many objects they held.
    async fn list_all(
        &self,
        queries: impl IntoIterator<Item = Query>,
        evidence: &mut Evidence,
    ) -> Result<usize> {
        let evidence = RefCell::new(evidence);
        let read = async |query: Query| match self.list(&query, &evidence).await {
            Ok(count) => Ok(count),
            Err(error) if matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 401) => {
                Err(error.context("the cluster refused the credentials"))
            }
            Err(error) => {
                evidence.borrow_mut().add_unread(query.source, reason(error));
                Ok(0)
            }
        };
        join_all(queries.into_iter().map(read)).await.into_iter().sum()
    }

    async fn list(&self, query: &Query, evidence: &RefCell<&mut Evidence>) -> Result<usize> {
        let list = List {
            kind: &query.kind,
            namespace: self.namespace(),
            parameters: query.parameters.clone(),
            is_metadata_only: matches!(query.source, Source::Secrets | Source::Owners),
        };
        list.for_each(&self.client, |object| evidence.borrow_mut().add(object)).await
    }
}

/// The two lists that suffice for a workload or one of its pods.
fn workload_sources(subject: &Value) -> Option<[Source; 2]> {
    let workload = if subject["kind"] == "Pod" { controller(subject)? } else { subject };
    let (api_version, kind) = (workload["apiVersion"].as_str()?, workload["kind"].as_str()?);
    let kind = if kind == "ReplicaSet" { "Deployment" } else { kind };
    Source::of_workload(kind).filter(|_| is_workload(api_version, kind))
}
