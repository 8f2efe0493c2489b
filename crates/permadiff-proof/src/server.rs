//! A private API server for the judge. It has no controllers, so only the judge changes its objects.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use http::{Method, Request};
use http_body_util::BodyExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};

use crate::json::text;
use crate::openapi::OpenApi;
use crate::specimen;

pub(crate) const NAMESPACE: &str = "proof";
pub(crate) const OWNER: &str = "owner";

const FLAGS: &str = "--audit-log-path= --enable-priority-and-fairness=false --watch-cache=false \
    --service-cluster-ip-range=10.96.0.0/16,fd00:10:96::/112";

/// Generated webhooks, policies and quotas must be stored, but never called or enforced.
const NO_ADMISSION: &str = "--disable-admission-plugins=MutatingAdmissionWebhook,\
    ValidatingAdmissionWebhook,ValidatingAdmissionPolicy,ResourceQuota";
const ALL_FEATURES: &str =
    "--runtime-config=api/all=true --feature-gates=AllAlpha=true,AllBeta=true";

/// Which APIs and feature gates a server has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Features {
    /// Those of a cluster as it comes.
    Default,
    /// Alpha and beta ones too.
    All,
    /// The default ones, and webhooks are called. Never store a generated webhook on this server.
    Webhooks,
}

/// An HTTP status with its body.
pub struct Answer {
    /// The HTTP status.
    pub status: u16,
    /// An object, or a `Status`.
    pub body: Value,
}

impl Answer {
    /// The object, or the server's reason for refusing.
    pub fn object(self) -> Result<Value> {
        ensure!(self.status < 300, "{}: {}", self.status, text(&self.body["message"]));
        Ok(self.body)
    }
}

/// A running API server, stopped when dropped.
pub struct Server {
    process: Child,
    client: Client,
    openapi: OpenApi,
    minor: u32,
}

impl Server {
    /// Starts one with `scripts/with-cluster`.
    pub async fn start(features: Features) -> Result<Self> {
        let flags = match features {
            Features::Default => format!("{FLAGS} {NO_ADMISSION}"),
            Features::All => format!("{FLAGS} {NO_ADMISSION} {ALL_FEATURES}"),
            Features::Webhooks => FLAGS.to_owned(),
        };
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts/with-cluster");
        // The shell, and with it the control plane, ends when its standard input closes.
        let mut process = Command::new(script)
            .args(["--no-controllers", "sh", "-c", r#"echo "kubeconfig $KUBECONFIG"; cat"#])
            .env("APISERVER_FLAGS", flags)
            // With Go's default, the server spends much of its time collecting garbage.
            .env("GOGC", "400")
            // The judge sends one request at a time, so more threads would only spin.
            .env("GOMAXPROCS", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot run scripts/with-cluster")?;
        let lines = BufReader::new(process.stdout.take().context("no output")?).lines();
        let path = lines
            .map_while(Result::ok)
            .find_map(|line| Some(line.strip_prefix("kubeconfig ")?.to_owned()));
        let kubeconfig = Kubeconfig::read_from(path.context("the control plane did not start")?)?;
        let config =
            Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;

        let client = Client::try_from(config)?;
        let mut server = Self { process, client, openapi: OpenApi::new(Value::Null), minor: 0 };
        server.openapi = OpenApi::new(server.get("/openapi/v2").await?.object()?);
        let version = server.get("/version").await?.object()?;
        server.minor = text(&version["minor"]).trim_end_matches('+').parse()?;
        for object in specimen::documents(include_str!("../specimens/prerequisites.yaml"))? {
            server.create(&object).await?.object()?;
        }
        Ok(server)
    }

    /// An administrator's client.
    pub(crate) fn client(&self) -> Client {
        self.client.clone()
    }

    /// The server's description of its kinds.
    pub fn openapi(&self) -> &OpenApi {
        &self.openapi
    }

    /// Lets the other methods find the objects of a CRD that is created later.
    pub(crate) fn add_custom_kind(&mut self, api_version: &str, kind: &str, plural: &str) {
        let url = format!("/apis/{api_version}/namespaces/{NAMESPACE}/{plural}");
        self.openapi.add_kind(api_version, kind, url);
    }

    /// The 34 of Kubernetes 1.34.
    pub fn minor(&self) -> u32 {
        self.minor
    }

    /// Where objects of this one's kind are created.
    pub fn collection_url(&self, object: &Value) -> String {
        self.openapi.collection_url(object, NAMESPACE)
    }

    /// Where this object is stored.
    pub fn url(&self, object: &Value) -> String {
        format!("{}/{}", self.collection_url(object), text(&object["metadata"]["name"]))
    }

    /// Sends any request.
    pub async fn send(&self, request: http::request::Builder, body: &Value) -> Result<Answer> {
        let body = if body.is_null() { Vec::new() } else { serde_json::to_vec(body)? };
        let response = self.client.send(request.body(body.into())?).await?;
        let status = response.status().as_u16();
        let bytes = response.into_body().collect().await?.to_bytes();
        Ok(Answer { status, body: serde_json::from_slice(&bytes).unwrap_or_default() })
    }

    /// Reads a URL.
    pub async fn get(&self, url: &str) -> Result<Answer> {
        self.send(Request::get(url), &Value::Null).await
    }

    /// Sends JSON with `method`, as the owner and with strict validation.
    pub async fn write(
        &self,
        method: Method,
        url: &str,
        dry_run: bool,
        body: &Value,
    ) -> Result<Answer> {
        let dry_run = if dry_run { "&dryRun=All" } else { "" };
        let url = format!("{url}?fieldManager={OWNER}&fieldValidation=Strict{dry_run}");
        self.send(
            Request::builder().method(method).uri(url).header("content-type", "application/json"),
            body,
        )
        .await
    }

    /// Stores a new object.
    pub async fn create(&self, object: &Value) -> Result<Answer> {
        self.write(Method::POST, &self.collection_url(object), false, object).await
    }

    /// What the server would store for a new object.
    pub async fn preview(&self, object: &Value) -> Result<Answer> {
        match self.write(Method::POST, &self.collection_url(object), true, object).await {
            // Some invalid objects crash the server's handler, which then hangs up.
            Err(_) if self.get("/version").await.is_ok() => {
                Ok(Answer { status: 500, body: Value::Null })
            }
            answer => answer,
        }
    }

    /// Sends a patch of the given media type, such as `merge-patch+json`.
    pub(crate) async fn patch(
        &self,
        url: &str,
        manager: &str,
        media: &str,
        body: &Value,
    ) -> Result<Answer> {
        let request = Request::patch(format!("{url}?fieldManager={manager}"));
        self.send(request.header("content-type", format!("application/{media}")), body).await
    }

    /// Applies an object server-side, and takes over the fields that conflict.
    pub(crate) async fn apply(&self, manager: &str, object: &Value) -> Result<Answer> {
        let request =
            Request::patch(format!("{}?fieldManager={manager}&force=true", self.url(object)));
        self.send(request.header("content-type", "application/apply-patch+yaml"), object).await
    }

    /// Deletes an object, doing the work of the controllers that its finalizers wait for.
    pub async fn remove(&self, object: &Value) -> Result<()> {
        let url = self.url(object);
        let options = json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"});
        self.send(Request::delete(&url), &options).await?;
        for _ in 0..500 {
            let Ok(mut held) = self.get(&url).await?.object() else { return Ok(()) };
            held["metadata"]["finalizers"] = json!([]);
            let mut target = url.clone();
            if held["kind"] == "Namespace" {
                held["spec"] = json!({});
                self.write(Method::PUT, &url, false, &held).await?;
                held["metadata"]["resourceVersion"].take();
                target.push_str("/finalize");
            }
            if self.write(Method::PUT, &target, false, &held).await?.status >= 300 {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            self.send(Request::delete(&url), &options).await?;
        }
        bail!("{url} cannot be deleted")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes the shell's standard input first.
        let _ = self.process.wait();
    }
}
