//! A kind of object, and where the cluster serves it.

use anyhow::{Result, bail};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Resource};
use permadiff::object::is_workload;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct Kind {
    pub resource: ApiResource,
    pub namespaced: bool,
}

impl Kind {
    pub fn built_in(group: &str, version: &str, kind: &str) -> Self {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        Self { resource, namespaced: true }
    }

    pub fn served(about: &APIResource) -> Self {
        let [group, version] =
            [&about.group, &about.version].map(|part| part.as_deref().unwrap_or_default());
        let kind = GroupVersionKind::gvk(group, version, &about.kind);
        let resource = ApiResource::from_gvk_with_plural(&kind, &about.name);
        Self { resource, namespaced: about.namespaced }
    }

    /// Takes a kind, plural, singular or short name, with or without `.group`.
    pub fn find(served: &[APIResource], name: &str) -> Result<Self> {
        let lower = name.to_lowercase();
        let (word, group) = lower
            .split_once('.')
            .map_or((lower.as_str(), None), |(word, group)| (word, Some(group)));
        let found = served.iter().find(|about| {
            let mut words = [&about.name, &about.singular_name, &about.kind]
                .into_iter()
                .chain(about.short_names.iter().flatten());
            words.any(|known| known.eq_ignore_ascii_case(word))
                && group.is_none_or(|group| Some(group) == about.group.as_deref())
        });
        if let Some(about) = found {
            return Ok(Self::served(about));
        }
        let distances = served.iter().map(|about| (strsim::levenshtein(word, &about.name), about));
        match distances.filter(|(distance, _)| *distance <= 2).min_by_key(|(distance, _)| *distance)
        {
            Some((_, nearest)) => {
                let nearest = Self::served(nearest).name();
                bail!("the cluster has no kind {name:?}; did you mean {nearest}?")
            }
            None => bail!("the cluster has no kind {name:?}; `kubectl api-resources` lists them"),
        }
    }

    /// Where its objects are listed: in `namespace`, or else everywhere.
    pub fn url_path(&self, namespace: Option<&str>) -> String {
        DynamicObject::url_path(&self.resource, namespace.filter(|_| self.namespaced))
    }

    /// The items of a list come without their type.
    pub fn with_type(&self, mut object: Value) -> Value {
        if let Some(fields) = object.as_object_mut() {
            fields.insert("apiVersion".to_owned(), self.resource.api_version.as_str().into());
            fields.insert("kind".to_owned(), self.resource.kind.as_str().into());
        }
        object
    }

    /// As kubectl and RBAC spell it, such as `deployments.apps`.
    pub fn name(&self) -> String {
        format!("{}.{}", self.resource.plural, self.resource.group).trim_end_matches('.').to_owned()
    }

    pub fn is_pod(&self) -> bool {
        self.resource.group.is_empty() && self.resource.kind == "Pod"
    }

    pub fn is_custom(&self) -> bool {
        permadiff::is_namespaced(&self.resource.api_version, &self.resource.kind).is_none()
    }

    /// The kind in which a workload keeps its old pod templates.
    pub fn revisions(&self) -> Option<Self> {
        let ApiResource { api_version, kind, .. } = &self.resource;
        let revision = if kind == "Deployment" { "ReplicaSet" } else { "ControllerRevision" };
        is_workload(api_version, kind).then(|| Self::built_in("apps", "v1", revision))
    }
}
