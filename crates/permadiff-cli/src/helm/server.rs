//! The preview's requests to the API server. Each one is a read or a dry run.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use http::header::{CONTENT_TYPE, WARNING};
use http::response::Parts;
use http::{HeaderValue, Method, Request};
use kube::Client;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Resource};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use permadiff::{Comparer, credential, object};
use permadiff_kube::Syncer;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::FIELD_MANAGER;
use super::merge_schema::Document;
use super::write::Write;
use crate::cluster::Kind;
use crate::cluster::list::List;
use crate::print;

pub(super) struct Server {
    client: Client,
    pub syncer: Syncer,
    pub comparer: Comparer,
    /// By API version.
    documents: RefCell<HashMap<String, Rc<OnceCell<Rc<Document>>>>>,
}

/// The object as it would be stored, or else the server's `Status`.
pub(super) type Answer = Result<Value, Value>;

impl Server {
    pub fn new(client: Client, comparer: Comparer) -> Self {
        // The client has the timeout.
        let syncer =
            Syncer::with_comparer(client.clone(), comparer.clone()).request_timeout(Duration::MAX);
        Self { client, syncer, comparer, documents: RefCell::default() }
    }

    /// Sends a write of `target` as a dry run.
    pub async fn dry_run(&self, target: &Value, write: &Write) -> Result<Answer> {
        let text = |pointer| target.pointer(pointer).and_then(Value::as_str);
        let [api_version, kind, name] =
            ["/apiVersion", "/kind", "/metadata/name"].map(|at| text(at).unwrap_or_default());
        let plural = self.syncer.plural(api_version, kind).await?;
        let kind =
            GroupVersionKind::gvk(object::group(api_version), object::version(api_version), kind);
        let resource = ApiResource::from_gvk_with_plural(&kind, &plural);
        let namespace = text("/metadata/namespace").map(encode);
        let mut uri = DynamicObject::url_path(&resource, namespace.as_deref());
        if write.method != Method::POST {
            uri += &format!("/{}", encode(name));
        }
        uri += &format!("?dryRun=All&fieldManager={FIELD_MANAGER}{}", write.options);
        let request = Request::builder()
            .method(&write.method)
            .uri(uri)
            .header(CONTENT_TYPE, write.content_type)
            .body(write.body.to_string().into_bytes())?;
        let (head, body) = self.send(request).await?;
        // Under Helm 3, a warning is the only sign of a misspelt field.
        for warning in head.headers.get_all(WARNING).iter().filter_map(warning_text) {
            let warning = credential::hide_in_message(&warning, &[target]);
            print::warning(format_args!("{} {name}: {warning}", kind.kind));
        }
        let status = head.status;
        // A proxy's error page could echo the request, so only its status is passed on.
        let body: Value =
            serde_json::from_slice(&body).map_err(|_| anyhow!("the server answered {status}"))?;
        Ok(if status.is_success() { Ok(body) } else { Err(body) })
    }

    /// The OpenAPI document of a built-in API version, which is read once.
    pub async fn document(&self, api_version: &str) -> Result<Rc<Document>> {
        let cell =
            Rc::clone(self.documents.borrow_mut().entry(api_version.to_owned()).or_default());
        let read = async || {
            let root = if api_version.contains('/') { "apis" } else { "api" };
            let body = self.get(&format!("/openapi/v3/{root}/{api_version}")).await?;
            let document = serde_json::from_slice(&body);
            document.map(Rc::new).context("the server's OpenAPI document cannot be read")
        };
        cell.get_or_try_init(read).await.cloned()
    }

    /// The Deployments, StatefulSets and DaemonSets of a namespace.
    pub async fn workloads(&self, namespace: &str) -> Result<Vec<Value>> {
        let namespace = encode(namespace);
        let lists = ["Deployment", "StatefulSet", "DaemonSet"].map(async |name| {
            let kind = Kind::built_in("apps", "v1", name);
            let (namespace, parameters) = (Some(&*namespace), ListParams::default());
            let mut found = Vec::new();
            let list = List { kind: &kind, namespace, parameters, is_metadata_only: false };
            list.for_each(&self.client, |workload| found.push(workload)).await?;
            anyhow::Ok(found)
        });
        Ok(futures::future::try_join_all(lists).await?.concat())
    }

    async fn get(&self, path: &str) -> Result<Vec<u8>> {
        let (head, body) = self.send(Request::get(path).body(Vec::new())?).await?;
        ensure!(head.status.is_success(), "cannot read {path}: {}", head.status);
        Ok(body)
    }

    async fn send(&self, request: Request<Vec<u8>>) -> Result<(Parts, Vec<u8>)> {
        let (head, body) = self.client.send(request.map(Into::into)).await?.into_parts();
        Ok((head, body.collect_bytes().await?.into()))
    }
}

fn warning_text(header: &HeaderValue) -> Option<String> {
    serde_json::from_slice(header.as_bytes().strip_prefix(b"299 - ")?).ok()
}

/// A role's name may hold any sign. A `?` in the path would cut off the option that makes a dry run.
fn encode(segment: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(segment, RESERVED).to_string()
}
