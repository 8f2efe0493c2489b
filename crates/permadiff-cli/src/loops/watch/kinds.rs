//! Which resources to watch.

use anyhow::{Context, Result, bail};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::Client;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Resource};
use permadiff::object::{self, is_workload};
use permadiff_kube::Syncer;
use permadiff_loops::Detector;
use serde_json::Value;

use crate::print;

/// The word that stands for [`DEFAULT`] in `--kind`.
pub(super) const DEFAULT_WORD: &str = "default";

/// Workloads and their usual companions. Secrets are not among them, so that the default needs no
/// right to read one. deploy/rbac.yaml grants these.
const DEFAULT: &[(&str, &str, &str)] = &[
    ("apps", "v1", "Deployment"),
    ("apps", "v1", "StatefulSet"),
    ("apps", "v1", "DaemonSet"),
    ("batch", "v1", "CronJob"),
    ("", "v1", "Service"),
    ("", "v1", "ConfigMap"),
    ("", "v1", "ServiceAccount"),
    ("", "v1", "PersistentVolumeClaim"),
    ("networking.k8s.io", "v1", "Ingress"),
    ("networking.k8s.io", "v1", "NetworkPolicy"),
    ("policy", "v1", "PodDisruptionBudget"),
    ("autoscaling", "v2", "HorizontalPodAutoscaler"),
];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Kind {
    pub resource: ApiResource,
    pub namespaced: bool,
}

impl Kind {
    fn built_in(group: &str, version: &str, kind: &str) -> Self {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        Self { resource, namespaced: true }
    }

    fn served(about: &APIResource) -> Self {
        let [group, version] =
            [&about.group, &about.version].map(|part| part.as_deref().unwrap_or_default());
        let kind = GroupVersionKind::gvk(group, version, &about.kind);
        let resource = ApiResource::from_gvk_with_plural(&kind, &about.name);
        Self { resource, namespaced: about.namespaced }
    }

    /// Where its objects are listed: in `namespace`, or else everywhere.
    pub(super) fn url_path(&self, namespace: Option<&str>) -> String {
        DynamicObject::url_path(&self.resource, namespace.filter(|_| self.namespaced))
    }

    /// The items of a list come without their type.
    pub(super) fn with_type(&self, mut object: Value) -> Value {
        if let Some(fields) = object.as_object_mut() {
            fields.insert("apiVersion".to_owned(), self.resource.api_version.as_str().into());
            fields.insert("kind".to_owned(), self.resource.kind.as_str().into());
        }
        object
    }

    /// As kubectl and RBAC spell it, such as `deployments.apps`.
    pub(super) fn name(&self) -> String {
        format!("{}.{}", self.resource.plural, self.resource.group).trim_end_matches('.').to_owned()
    }

    pub(super) fn is_pod(&self) -> bool {
        self.resource.group.is_empty() && self.resource.kind == "Pod"
    }

    pub(super) fn is_custom(&self) -> bool {
        permadiff::is_namespaced(&self.resource.api_version, &self.resource.kind).is_none()
    }

    /// The kind in which a workload keeps its old pod templates.
    pub(super) fn revisions(&self) -> Option<Self> {
        let ApiResource { api_version, kind, .. } = &self.resource;
        let revision = if kind == "Deployment" { "ReplicaSet" } else { "ControllerRevision" };
        is_workload(api_version, kind).then(|| Self::built_in("apps", "v1", revision))
    }
}

/// The kinds behind `names`, with pods if any of them is a workload.
pub(super) async fn resolve(client: &Client, names: &[String]) -> Result<Vec<Kind>> {
    let mut served = Vec::new();
    if names.iter().any(|name| name != DEFAULT_WORD) {
        let syncer = Syncer::new(client.clone(), "permadiff");
        served = syncer.api_resources().await.context("cannot discover the cluster's kinds")?;
        served.retain(|about| about.verbs.iter().any(|verb| verb == "watch"));
    }
    let mut wanted = Vec::new();
    for name in names {
        if name == DEFAULT_WORD {
            let kinds = DEFAULT.iter();
            wanted.extend(kinds.map(|(group, version, kind)| Kind::built_in(group, version, kind)));
        } else {
            wanted.push(find(&served, name)?);
        }
    }
    if wanted.iter().all(Kind::is_pod) {
        bail!("--kind: pods are followed through their workloads; name those too");
    }
    if wanted.iter().any(|kind| kind.revisions().is_some()) {
        wanted.push(Kind::built_in("", "v1", "Pod"));
    }
    let mut kinds: Vec<Kind> = Vec::new();
    for kind in wanted {
        let ApiResource { api_version, kind: name, plural, .. } = &kind.resource;
        if !Detector::follows(api_version, name) {
            print::warning(format!(
                "{plural} change all the time by design, so they are not watched"
            ));
        } else if kinds.iter().all(|known| known.name() != kind.name()) {
            kinds.push(kind);
        }
    }
    if kinds.iter().all(Kind::is_pod) {
        bail!("--kind: that leaves nothing to watch");
    }
    Ok(kinds)
}

/// A custom kind in its group's preferred version. An owner reference may name one that is gone.
pub(super) async fn discover(
    client: &Client,
    api_version: &str,
    kind: &str,
) -> kube::Result<Option<Kind>> {
    let groups = client.list_api_groups().await?.groups;
    let Some(group) = groups.into_iter().find(|group| group.name == object::group(api_version))
    else {
        return Ok(None);
    };
    for version in group.preferred_version.into_iter().chain(group.versions) {
        let served = client.list_api_group_resources(&version.group_version).await?.resources;
        let is_meant = |about: &APIResource| about.kind == kind && !about.name.contains('/');
        if let Some(about) = served.into_iter().find(is_meant) {
            let (group, version) = (Some(group.name), Some(version.version));
            return Ok(Some(Kind::served(&APIResource { group, version, ..about })));
        }
    }
    Ok(None)
}

/// Takes a kind, plural, singular or short name, with or without `.group`.
fn find(served: &[APIResource], name: &str) -> Result<Kind> {
    let lower = name.to_lowercase();
    let (word, group) =
        lower.split_once('.').map_or((lower.as_str(), None), |(word, group)| (word, Some(group)));
    let found = served.iter().find(|about| {
        let mut words = [&about.name, &about.singular_name, &about.kind]
            .into_iter()
            .chain(about.short_names.iter().flatten());
        words.any(|known| known.eq_ignore_ascii_case(word))
            && group.is_none_or(|group| Some(group) == about.group.as_deref())
    });
    if let Some(about) = found {
        return Ok(Kind::served(about));
    }
    let distances = served.iter().map(|about| (strsim::levenshtein(word, &about.name), about));
    match distances.filter(|(distance, _)| *distance <= 2).min_by_key(|(distance, _)| *distance) {
        Some((_, nearest)) => {
            let nearest = Kind::served(nearest).name();
            bail!("--kind: the cluster has no kind {name:?}; did you mean {nearest}?")
        }
        None => bail!(
            "--kind: the cluster has no kind {name:?} that can be watched; `kubectl api-resources` lists them"
        ),
    }
}
