//! A running `permadiff guard`, its registration, and the workload that the tests send it.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use permadiff_testkit::{Namespace, eventually};
use serde_json::{Value, json};
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::process::Process;
use crate::sandbox::{BINARY, ENV, Run, Sandbox, stateful_set, with};

pub const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy");
pub const LABEL: &str = "permadiff/guard";
pub const KEPT: &str = "permadiff guard kept the stored pod template";

pub type Connection = StreamOwned<ClientConnection, TcpStream>;

pub struct Guard {
    pub process: Process,
    pub address: String,
    /// What its clients trust, in PEM form.
    pub ca: String,
}

impl Guard {
    pub async fn run(command: &mut Command, ca: String) -> Self {
        let process = Process::start(command);
        let address = process.says("webhook at https://").await.replace("/mutate", "");
        Self { process, address, ca }
    }

    /// With the certificate in the sandbox, which is made if there is none.
    pub async fn start(sandbox: &Sandbox, flags: &str) -> Self {
        let ca = std::fs::read_to_string(sandbox.path().join("tls.crt"));
        let ca = ca.unwrap_or_else(|_| write_certificate(sandbox));
        let listen = if flags.contains("--listen") { "" } else { "--listen 127.0.0.1:0" };
        let arguments = format!("guard --tls-cert tls.crt --tls-key tls.key {listen} {flags}");
        Self::run(&mut sandbox.command(BINARY, &arguments), ca).await
    }

    /// Started for this namespace alone, and in effect.
    pub async fn in_namespace(ns: &Namespace, sandbox: &Sandbox, flags: &str) -> Self {
        let guard = Self::start(sandbox, flags).await;
        ns.create(&guard.configuration(ns.name())).await;
        guard.await_calls(sandbox).await;
        guard
    }

    /// The configuration in deploy/, pointed at this process and limited to one namespace.
    /// Its name sorts before those of the other tests' webhooks, so it runs first.
    pub fn configuration(&self, namespace: &str) -> Value {
        let file = format!("{DEPLOY}/guard/webhook.yaml");
        let mut configuration = objects(&std::fs::read_to_string(file).unwrap()).remove(0);
        configuration["metadata"]["name"] = format!("guard-{namespace}").into();
        for webhook in configuration["webhooks"].as_array_mut().unwrap() {
            webhook["namespaceSelector"]["matchLabels"] =
                json!({"kubernetes.io/metadata.name": namespace});
            webhook["clientConfig"] =
                json!({"url": self.url(), "caBundle": BASE64_STANDARD.encode(&self.ca)});
            // A loaded machine must not make it fail open.
            webhook["timeoutSeconds"] = 30.into();
        }
        configuration
    }

    pub fn url(&self) -> String {
        format!("https://{}/mutate", self.address)
    }

    /// Waits until the guard is ready and the API server calls it.
    pub async fn await_calls(&self, sandbox: &Sandbox) {
        self.serves("/readyz", "ok").await;
        await_guarding(sandbox, Some("enforce"), true).await;
    }

    pub fn connect_to(&self, host: &str) -> io::Result<Connection> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(
            CertificateDer::pem_slice_iter(self.ca.as_bytes()).flatten(),
        );
        #[allow(deprecated, reason = "a test on loopback needs no post-quantum ciphers")]
        let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
        let config =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let config = config.unwrap().with_root_certificates(roots).with_no_client_auth();
        let mut tls =
            ClientConnection::new(config.into(), host.to_owned().try_into().unwrap()).unwrap();
        let mut socket = TcpStream::connect(&self.address)?;
        tls.complete_io(&mut socket)?;
        Ok(StreamOwned::new(tls, socket))
    }

    /// Sends the head of a request whose body is to follow.
    pub fn begin(&self, request: &str, length: usize) -> io::Result<Connection> {
        let mut connection = self.connect_to("127.0.0.1")?;
        write!(connection, "{request} HTTP/1.0\r\nContent-Length: {length}\r\n\r\n")?;
        Ok(connection)
    }

    pub fn post(&self, body: &[u8]) -> String {
        finish(self.begin("POST /mutate", body.len()).unwrap(), body)
    }

    pub async fn serves(&self, path: &str, text: &str) {
        eventually(&format!("{path} has {text:?}"), async || {
            let answer = finish(self.begin(&format!("GET {path}"), 0).ok()?, b"");
            answer.split_once("\r\n\r\n")?.1.contains(text).then_some(())
        })
        .await;
    }

    pub async fn counts(&self, outcome: &str, count: usize) {
        let series = format!("permadiff_guard_reviews_total{{outcome=\"{outcome}\"}} {count}\n");
        self.serves("/metrics", &series).await;
    }
}

/// Sends the rest of a request, and returns the whole answer.
pub fn finish(mut connection: Connection, body: &[u8]) -> String {
    connection.write_all(body).unwrap();
    let mut answer = String::new();
    connection.read_to_string(&mut answer).unwrap();
    answer
}

/// Writes `tls.crt` and `tls.key`, and returns the first.
pub fn write_certificate(sandbox: &Sandbox) -> String {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    sandbox.write("tls.key", made.signing_key.serialize_pem()).write("tls.crt", made.cert.pem());
    made.cert.pem()
}

/// Waits until a dry run shows that a workload with this label is guarded, or is not.
pub async fn await_guarding(sandbox: &Sandbox, label: Option<&str>, wanted: bool) {
    let name = format!("probe-{}", label.unwrap_or("plain"));
    let probe = |order| with(&workload(label, order), "/metadata/name", name.as_str());
    let probe = |order| with(&probe(order), "/spec/replicas", 0);
    sandbox.objects("probe.json", [&probe("AB")]).kubectl("create -f probe.json");
    sandbox.objects("probe.json", [&probe("BA")]);
    eventually("the guard has come or gone", async || {
        let run = sandbox.kubectl("replace -f probe.json --dry-run=server");
        (run.code == 0 && run.stderr.contains(KEPT) == wanted).then_some(())
    })
    .await;
}

/// A StatefulSet with one variable for each letter of `order`.
pub fn workload(label: Option<&str>, order: &str) -> Value {
    let env: Value = order.chars().map(|name| json!({"name": name, "value": "1"})).collect();
    let labels: Value = label.into_iter().map(|mode| (LABEL, mode)).collect();
    with(&with(&stateful_set(), ENV, env), "/metadata/labels", labels)
}

/// The letters of a workload's variables.
pub fn order(workload: &Value) -> String {
    let variables = workload.pointer(ENV).unwrap().as_array().unwrap();
    variables.iter().map(|variable| variable["name"].as_str().unwrap()).collect()
}

pub fn objects(yaml: &str) -> Vec<Value> {
    let documents = permadiff::yaml::parse(yaml).unwrap().into_iter();
    documents.map(|document| document.into_value()).filter(Value::is_object).collect()
}

impl Sandbox {
    /// Runs `kubectl VERB -f` on one object, and returns the run with the answer as its output.
    #[track_caller]
    pub fn send(&self, verb: &str, object: &Value) -> Run {
        self.objects("object.json", [object]).kubectl(&format!("{verb} -f object.json -o json"))
    }
}
