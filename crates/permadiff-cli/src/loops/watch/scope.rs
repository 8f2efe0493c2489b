//! Where a run looks, and whether finding nothing there can be believed.

use std::fmt;
use std::time::Duration;

use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, Client};

pub(super) struct Scope {
    /// `None` is every namespace.
    pub namespace: Option<String>,
    pub selector: Option<String>,
    /// `None` if the user may not read the namespace.
    namespace_exists: Option<bool>,
}

impl Scope {
    /// The server lists a namespace that does not exist as an empty one, so it is asked for.
    pub(super) async fn look_up(
        client: &Client,
        namespace: Option<&str>,
        selector: Option<String>,
        patience: Duration,
    ) -> Self {
        let namespace_exists = match namespace {
            Some(name) => {
                let namespaces = Api::<Namespace>::all(client.clone());
                let answer = tokio::time::timeout(patience, namespaces.get_opt(name)).await;
                answer.ok().and_then(Result::ok).map(|namespace| namespace.is_some())
            }
            None => Some(true),
        };
        Self { namespace: namespace.map(str::to_owned), selector, namespace_exists }
    }

    /// Why a run that finds no object here may have looked in the wrong place.
    pub(super) fn doubt(&self) -> Option<String> {
        let namespace = self.namespace.as_deref().unwrap_or_default();
        Some(match (self.namespace_exists, &self.selector) {
            (Some(false), _) => format!("the namespace {namespace} does not exist"),
            (_, Some(selector)) => format!("no object has the labels {selector}"),
            (None, None) => format!("the namespace {namespace} shows no object, and may not exist"),
            (Some(true), None) => return None,
        })
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(name) => write!(f, "in namespace {name}")?,
            None => write!(f, "in all namespaces")?,
        }
        self.selector.iter().try_for_each(|selector| write!(f, " with labels {selector}"))
    }
}
