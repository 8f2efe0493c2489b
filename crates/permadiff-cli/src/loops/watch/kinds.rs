//! Which resources to watch.

use anyhow::{Context, Result, bail};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResource, APIResourceList};
use kube::Client;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};

/// The word that stands for [`DEFAULT`] in `--kind`.
pub(super) const DEFAULT_WORD: &str = "default";

/// Workloads and their usual companions. Secrets are not among them, so that the default needs no
/// right to read one. deploy/rbac.yaml grants these.
const DEFAULT: &[(&str, &str, &str, &str)] = &[
    ("apps", "v1", "Deployment", "deployments"),
    ("apps", "v1", "StatefulSet", "statefulsets"),
    ("apps", "v1", "DaemonSet", "daemonsets"),
    ("batch", "v1", "CronJob", "cronjobs"),
    ("", "v1", "Service", "services"),
    ("", "v1", "ConfigMap", "configmaps"),
    ("", "v1", "ServiceAccount", "serviceaccounts"),
    ("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims"),
    ("networking.k8s.io", "v1", "Ingress", "ingresses"),
    ("networking.k8s.io", "v1", "NetworkPolicy", "networkpolicies"),
    ("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets"),
    ("autoscaling", "v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers"),
];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Kind {
    pub resource: ApiResource,
    namespaced: bool,
}

impl Kind {
    fn built_in(group: &str, version: &str, kind: &str, plural: &str) -> Self {
        let resource =
            ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural);
        Self { resource, namespaced: true }
    }

    /// In `namespace`, or else everywhere.
    pub(super) fn api(&self, client: &Client, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace.filter(|_| self.namespaced) {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &self.resource),
            None => Api::all_with(client.clone(), &self.resource),
        }
    }

    /// As kubectl and RBAC spell it, such as `deployments.apps`.
    pub(super) fn name(&self) -> String {
        format!("{}.{}", self.resource.plural, self.resource.group).trim_end_matches('.').to_owned()
    }

    pub(super) fn is_pod(&self) -> bool {
        self.name() == "pods"
    }

    /// The kind in which a workload keeps its old pod templates.
    pub(super) fn revisions(&self) -> Option<Self> {
        match self.name().as_str() {
            "deployments.apps" => Some(Self::built_in("apps", "v1", "ReplicaSet", "replicasets")),
            "statefulsets.apps" | "daemonsets.apps" => {
                Some(Self::built_in("apps", "v1", "ControllerRevision", "controllerrevisions"))
            }
            _ => None,
        }
    }
}

/// The kinds behind `names`, with pods if any of them is a workload.
pub(super) async fn resolve(client: &Client, names: &[String]) -> Result<Vec<Kind>> {
    let served = if names.iter().all(|name| name == DEFAULT_WORD) {
        Vec::new()
    } else {
        discover(client).await?
    };
    let mut wanted = Vec::new();
    for name in names {
        if name == DEFAULT_WORD {
            wanted.extend(DEFAULT.iter().map(|(group, version, kind, plural)| {
                Kind::built_in(group, version, kind, plural)
            }));
        } else {
            wanted.push(find(&served, name)?);
        }
    }
    if wanted.iter().all(Kind::is_pod) {
        bail!("--kind: pods are followed through their workloads; name those too");
    }
    if wanted.iter().any(|kind| kind.revisions().is_some()) {
        wanted.push(Kind::built_in("", "v1", "Pod", "pods"));
    }
    let mut kinds: Vec<Kind> = Vec::new();
    for kind in wanted {
        if kinds.iter().all(|known| known.name() != kind.name()) {
            kinds.push(kind);
        }
    }
    Ok(kinds)
}

/// Every resource that can be watched, at its group's preferred version first. A group whose
/// server is down is passed over.
async fn discover(client: &Client) -> Result<Vec<(Kind, APIResource)>> {
    let core = client
        .list_core_api_resources("v1")
        .await
        .context("cannot discover the cluster's kinds")?;
    let groups =
        client.list_api_groups().await.context("cannot discover the cluster's kinds")?.groups;
    let versions = groups.iter().flat_map(|group| {
        let others = group
            .versions
            .iter()
            .filter(|version| Some(*version) != group.preferred_version.as_ref());
        group.preferred_version.iter().chain(others)
    });
    let lists = futures::future::join_all(
        versions.map(|version| client.list_api_group_resources(&version.group_version)),
    )
    .await;
    let served = std::iter::once(core).chain(lists.into_iter().flatten()).flat_map(
        |APIResourceList { group_version, resources }| {
            let watchable = resources.into_iter().filter(|about| {
                !about.name.contains('/') && about.verbs.iter().any(|verb| verb == "watch")
            });
            watchable.map(move |about| {
                let (group, version) =
                    group_version.split_once('/').unwrap_or(("", &group_version));
                (
                    Kind {
                        namespaced: about.namespaced,
                        ..Kind::built_in(group, version, &about.kind, &about.name)
                    },
                    about,
                )
            })
        },
    );
    Ok(served.collect())
}

/// Takes a kind, plural, singular or short name, with or without `.group`.
fn find(served: &[(Kind, APIResource)], name: &str) -> Result<Kind> {
    let lower = name.to_lowercase();
    let (word, group) =
        lower.split_once('.').map_or((lower.as_str(), None), |(word, group)| (word, Some(group)));
    let found = served.iter().find(|(kind, about)| {
        let mut words = [&about.name, &about.singular_name, &about.kind]
            .into_iter()
            .chain(about.short_names.iter().flatten());
        words.any(|known| known.eq_ignore_ascii_case(word))
            && group.is_none_or(|group| group == kind.resource.group)
    });
    if let Some((kind, _)) = found {
        return Ok(kind.clone());
    }
    let nearest = served
        .iter()
        .map(|(kind, about)| (strsim::levenshtein(word, &about.name), kind.name()))
        .min();
    match nearest.filter(|(distance, _)| *distance <= 2) {
        Some((_, nearest)) => {
            bail!("--kind: the cluster has no kind {name:?}; did you mean {nearest}?")
        }
        None => bail!(
            "--kind: the cluster has no kind {name:?} that can be watched; `kubectl api-resources` lists them"
        ),
    }
}
