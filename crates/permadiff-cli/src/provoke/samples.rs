//! The objects of `-f`, which give the operator its work.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use kube::api::GroupVersionKind;
use kube::error::DiscoveryError;
use permadiff::object;
use permadiff_shield::tap::Target;

use super::api::Api;
use super::history::{Known, Origin};
use super::journal::Journal;
use crate::cluster::Kind;
use crate::input::{self, Object};

/// In the order in which they are to be created: custom resources last, as they set the operator off.
pub fn read(paths: &[PathBuf], namespace: Option<&str>) -> Result<Vec<Object>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let mut samples = input::index_in(input::read_some(paths)?, None)?.objects().to_vec();
    let is_elsewhere = |sample: &&Object| {
        sample.id.namespace.as_deref().zip(namespace).is_some_and(|(own, chosen)| own != chosen)
    };
    if let Some(sample) = samples.iter().find(is_elsewhere) {
        bail!(
            "{sample} is not in the namespace that -n names; leave -n out, or change the manifest"
        );
    }
    samples.sort_by_key(|sample| (!is_foundation(sample), is_custom(sample)));
    Ok(samples)
}

fn is_foundation(sample: &Object) -> bool {
    sample.id.is_crd() || sample.id.is_namespace()
}

pub fn is_custom(sample: &Object) -> bool {
    permadiff::is_namespaced(&sample.id.api_version, &sample.id.kind).is_none()
}

/// Returns false if the cluster does not serve its kind yet.
pub async fn create(api: &Api, journal: &Journal, sample: &Object) -> Result<bool> {
    let Some(kind) = kind(api, sample).await? else { return Ok(false) };
    let namespace = sample.id.namespace.as_deref().unwrap_or(api.client.default_namespace());
    let collection = kind.url_path(Some(namespace));
    let path = format!("{collection}/{}", sample.id.name);
    if api.get(&path).await.with_context(|| sample.to_string())?.is_some() {
        if is_foundation(sample) {
            return Ok(true);
        }
        bail!("{sample} exists already, and provoke works only on what it creates");
    }
    let created = api.create(&collection, &sample.value()?).await;
    let Some(first) = created.with_context(|| format!("cannot create {sample}"))? else {
        if kind.namespaced && api.get(&format!("/api/v1/namespaces/{namespace}")).await?.is_none() {
            bail!("cannot create {sample}: the cluster has no namespace {namespace}");
        }
        return Ok(false);
    };
    let namespace = kind.namespaced.then(|| namespace.to_owned());
    let target = Target { resource: kind.name(), namespace, name: sample.id.name.clone() };
    journal.created(Known { target, path, origin: Origin::Sample, first });
    Ok(true)
}

async fn kind(api: &Api, sample: &Object) -> Result<Option<Kind>> {
    let id = &sample.id;
    let wanted = GroupVersionKind::gvk(id.group(), object::version(&id.api_version), &id.kind);
    match kube::discovery::pinned_kind(&api.client, &wanted).await {
        Ok((resource, about)) => {
            let namespaced = about.scope == kube::discovery::Scope::Namespaced;
            Ok(Some(Kind { resource, namespaced }))
        }
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        Err(kube::Error::Discovery(DiscoveryError::MissingKind(_))) => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot look up the kind of {sample}")),
    }
}
