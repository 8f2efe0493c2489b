//! The usual compare-and-update, kept to show the loop.
//!
//! The live object never equals the desired one, because the server fills in defaults. So each sync
//! writes, each write in a new order restarts the pods, and each restart triggers the next sync.

use std::fmt::Debug;

use kube::api::PostParams;
use kube::core::NamespaceResourceScope;
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::controller::FIELD_MANAGER;

pub async fn sync<K>(client: &Client, desired: &K, equal: fn(&K, &K) -> bool) -> kube::Result<()>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + Serialize
        + DeserializeOwned,
{
    let api = Api::<K>::default_namespaced(client.clone());
    let params = PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), dry_run: false };
    let name = desired.name_any();
    match api.get_opt(&name).await? {
        None => api.create(&params, desired).await.map(drop),
        Some(live) if equal(desired, &live) => Ok(()),
        Some(_) => {
            tracing::info!("{} {name} is not in the desired state: updating it", K::kind(&()));
            api.replace(&name, &params, desired).await.map(drop)
        }
    }
}
