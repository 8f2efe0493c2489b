//! The request that Helm sends for one object.

use anyhow::{Context, Result, bail};
use http::Method;
use permadiff::object;
use serde_json::Value;

use super::flags::UpgradeFlags;
use super::merge_schema::Field;
use super::program::Release;
use super::server::Server;
use super::three_way;

const JSON: &str = "application/json";
const STRICT: &str = "&fieldValidation=Strict";

/// How Helm writes the objects of one upgrade.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strategy {
    /// Helm 4's default.
    ServerSide { force_conflicts: bool },
    /// Helm 3's default, which Helm 4 keeps for a release that began with it.
    ClientSide,
    /// `--force-replace`, or Helm 3's `--force`. Only Helm 4 has unknown fields refused.
    Replace { is_strict: bool },
}

/// One object in its three versions. `live` is null if there is none.
pub(super) struct Versions {
    /// As the deployed revision has it. For an object that it lacks, Helm takes the new one.
    pub old: Value,
    pub new: Value,
    pub live: Value,
}

pub(super) struct Write {
    pub method: Method,
    pub content_type: &'static str,
    /// Query parameters, each after a `&`.
    pub options: String,
    pub body: Value,
}

impl Strategy {
    pub fn of(release: &Release, flags: &UpgradeFlags) -> Result<Self> {
        let is_server_side = release.apply_method.as_deref() == Some("ssa");
        Ok(match (is_server_side, flags.force_replace, flags.force_conflicts) {
            (true, true, _) => {
                bail!("Helm will refuse --force-replace unless --server-side=false is given")
            }
            (false, _, true) => bail!(
                "Helm will refuse --force-conflicts, because this release is applied client-side; add --server-side=true"
            ),
            (true, _, force_conflicts) => Self::ServerSide { force_conflicts },
            (_, true, _) => Self::Replace { is_strict: release.apply_method.is_some() },
            _ => Self::ClientSide,
        })
    }

    /// `None` if Helm sends nothing.
    pub async fn write(self, server: &Server, versions: &Versions) -> Result<Option<Write>> {
        let Versions { new, live, .. } = versions;
        let mut body = new.clone();
        let (method, content_type, options) = match self {
            Self::ServerSide { force_conflicts } => {
                let options = format!("{STRICT}&force={force_conflicts}");
                (Method::PATCH, "application/apply-patch+yaml", options)
            }
            _ if live.is_null() => (Method::POST, JSON, String::new()),
            Self::Replace { is_strict } => {
                body["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
                (Method::PUT, JSON, if is_strict { STRICT } else { "" }.to_owned())
            }
            Self::ClientSide => return client_side(server, versions).await,
        };
        Ok(Some(Write { method, content_type, options, body }))
    }
}

async fn client_side(server: &Server, versions: &Versions) -> Result<Option<Write>> {
    let Versions { old, new, live } = versions;
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| new[key].as_str().unwrap_or(""));
    // Helm has no Go type for an APIService, and treats it as it does a custom resource.
    let is_known = permadiff::is_namespaced(api_version, kind).is_some()
        && object::group(api_version) != "apiregistration.k8s.io";
    let (patch, content_type) = if !is_known {
        // Helm does not look at the live object here, so an edit by hand stays.
        (three_way::patch(old, new, old, Field::default()), "application/merge-patch+json")
    } else {
        let document = server.document(api_version).await?;
        let root = document.root(kind).context("the server's OpenAPI document lacks this kind")?;
        (three_way::patch(old, new, live, root), "application/strategic-merge-patch+json")
    };
    Ok((!patch.is_empty()).then(|| Write {
        method: Method::PATCH,
        content_type,
        options: String::new(),
        body: patch.into(),
    }))
}
