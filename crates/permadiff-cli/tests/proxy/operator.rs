//! A proxy as it runs in a pod, and a client in the operator's place.

use std::path::{Path, PathBuf};
use std::process::Command;

use http::{HeaderMap, Method, Request, Response};
use http_body_util::BodyExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use permadiff_testkit::{Audit, Namespace};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::process::Process;
use crate::sandbox::{BINARY, Sandbox};

pub const JSON: &str = "application/json";
pub const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
pub const JSON_PATCH: &str = "application/json-patch+json";
pub const MERGE: &str = "application/merge-patch+json";
pub const STRATEGIC: &str = "application/strategic-merge-patch+json";
pub const APPLY: &str = "application/apply-patch+yaml";
pub const POD: &str = "/spec/template/spec";

pub struct Operator {
    pub proxy: Process,
    pub client: Client,
    pub namespace: String,
    pub address: String,
    pub folder: Sandbox,
    metrics: String,
    kubeconfig: PathBuf,
    flags: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Answer {
    pub async fn of(response: Response<kube::client::Body>) -> Self {
        let (head, body) = response.into_parts();
        let body =
            serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap_or_default();
        Self { status: head.status.as_u16(), headers: head.headers, body }
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(self.status < 300, "{self:?}");
        self.body
    }
}

impl Operator {
    pub async fn start(ns: &Namespace, flags: &str) -> Self {
        Self::start_as(&permadiff_testkit::kubeconfig(), ns.name(), flags).await
    }

    /// The proxy takes the server from `kubeconfig`, and the client its token.
    pub async fn start_as(kubeconfig: &Path, namespace: &str, flags: &str) -> Self {
        let folder = Sandbox::new();
        let (proxy, address, metrics) = launch(&folder, kubeconfig, "127.0.0.1:0", flags).await;
        let file = Kubeconfig::read_from(kubeconfig).unwrap();
        let mut config =
            Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap();
        config.cluster_url = format!("https://{address}").parse().unwrap();
        let certificate = folder.path().join("tls/tls.crt");
        config.root_cert = Some(vec![CertificateDer::from_pem_file(certificate).unwrap().to_vec()]);
        config.default_retry = false;
        let (client, namespace) = (Client::try_from(config).unwrap(), namespace.to_owned());
        let (kubeconfig, flags) = (kubeconfig.to_owned(), flags.to_owned());
        Self { proxy, client, namespace, address, folder, metrics, kubeconfig, flags }
    }

    /// Kills the proxy and starts another in its place. The client stays as it is.
    pub async fn restart_proxy(&mut self) {
        self.proxy.signal("KILL");
        self.proxy.exit_code();
        (self.proxy, _, self.metrics) =
            launch(&self.folder, &self.kubeconfig, &self.address, &self.flags).await;
    }

    pub fn collection(&self, object: &Value) -> String {
        let version = object["apiVersion"].as_str().unwrap();
        let root = if version == "v1" { "api" } else { "apis" };
        let plural = object["kind"].as_str().unwrap().to_lowercase();
        format!("/{root}/{version}/namespaces/{}/{plural}s", self.namespace)
    }

    pub fn url(&self, object: &Value) -> String {
        format!("{}/{}", self.collection(object), object["metadata"]["name"].as_str().unwrap())
    }

    pub async fn send(&self, request: http::request::Builder, body: impl Into<Vec<u8>>) -> Answer {
        Answer::of(self.client.send(request.body(body.into().into()).unwrap()).await.unwrap()).await
    }

    pub async fn read(&self, url: &str) -> Value {
        self.send(Request::get(url), "").await.ok()
    }

    pub async fn get(&self, object: &Value) -> Value {
        self.read(&self.url(object)).await
    }

    pub async fn create(&self, object: &Value) -> Value {
        self.send(writing(Method::POST, &self.collection(object), JSON), object.to_string())
            .await
            .ok()
    }

    /// A PUT for JSON, and a patch for any other media type.
    pub async fn write(&self, object: &Value, media_type: &str, body: &Value) -> Answer {
        let method = if media_type == JSON { Method::PUT } else { Method::PATCH };
        self.send(writing(method, &self.url(object), media_type), body.to_string()).await
    }

    /// Reads, changes and writes back, again if a controller came between.
    pub async fn modify(&self, object: &Value, change: impl Fn(&mut Value)) -> Value {
        loop {
            let mut view = self.get(object).await;
            change(&mut view);
            let answer = self.write(object, JSON, &view).await;
            if answer.status != 409 {
                return answer.ok();
            }
        }
    }

    /// The counter with this label value.
    pub async fn metric(&self, label: &str) -> u64 {
        let mut stream = tokio::net::TcpStream::connect(&self.metrics).await.unwrap();
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await.unwrap();
        let mut page = String::new();
        stream.read_to_string(&mut page).await.unwrap();
        page.split_once(&format!("=\"{label}\"}} "))
            .unwrap()
            .1
            .lines()
            .next()
            .unwrap()
            .parse()
            .unwrap()
    }
}

async fn launch(
    folder: &Sandbox,
    kubeconfig: &Path,
    address: &str,
    flags: &str,
) -> (Process, String, String) {
    let mut command = Command::new(BINARY);
    command
        .current_dir(folder.path())
        .env("KUBECONFIG", kubeconfig)
        .args(["proxy", "--listen", address]);
    command.args("--tls-dir tls --account-dir account --metrics-listen 127.0.0.1:0".split(' '));
    let proxy = Process::start(command.args(flags.split_whitespace()));
    let address = proxy.says("listening on ").await.split(',').next().unwrap().to_owned();
    let metrics = proxy.says("metrics are at http://").await.replace("/metrics", "");
    (proxy, address, metrics)
}

pub fn writing(method: Method, url: &str, media_type: &str) -> http::request::Builder {
    let url = format!("{url}?fieldManager=operator");
    Request::builder().method(method).uri(url).header("content-type", media_type)
}

/// The stored writes to anything but Events.
pub fn writes(audit: &Audit) -> usize {
    let requests = audit.requests();
    requests.iter().filter(|r| r.is_write() && r.status < 300 && r.resource != "events").count()
}

/// It has no replicas, which spares the control plane the pods.
pub fn stateful_set(name: &str) -> Value {
    let env = json!([{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]);
    let containers = json!([
        {"name": "db", "image": "db:1", "env": env, "resources": {"requests": {"cpu": "100m", "memory": "1Gi"}}},
        {"name": "exporter", "image": "exporter:1"},
    ]);
    json!({
        "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": name},
        "spec": {
            "replicas": 0, "serviceName": "db", "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers}},
        },
    })
}

pub fn containers(workload: &mut Value) -> &mut Vec<Value> {
    workload.pointer_mut(POD).unwrap()["containers"].as_array_mut().unwrap()
}

/// In the order of their containers.
pub fn images(workload: &Value) -> Vec<&str> {
    let containers = workload.pointer(POD).unwrap()["containers"].as_array().unwrap();
    containers.iter().map(|container| container["image"].as_str().unwrap()).collect()
}

/// The same workload with its lists reversed and its memory spelled in bytes.
pub fn shuffled(workload: &Value) -> Value {
    let mut workload = workload.clone();
    let containers = containers(&mut workload);
    containers[0]["env"].as_array_mut().unwrap().reverse();
    containers[0]["resources"]["requests"]["memory"] = "1073741824".into();
    containers.reverse();
    workload
}
