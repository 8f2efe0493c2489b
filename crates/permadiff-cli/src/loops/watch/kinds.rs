//! Which resources to watch.

use anyhow::{Context, Result, bail};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::Client;
use kube::api::ApiResource;
use permadiff::object;
use permadiff_kube::Syncer;
use permadiff_loops::Detector;

use crate::cluster::Kind;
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
            wanted.push(Kind::find(&served, name).context("--kind")?);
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
