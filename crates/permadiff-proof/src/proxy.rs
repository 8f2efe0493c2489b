//! Sends each write to two twins, one of them through the proxy, and checks that both mean the same.
//!
//! A webhook changes both twins. So the proxy must also show its twin as a server without that
//! webhook would store it.

use std::collections::BTreeMap;
use std::fmt;
use std::future::pending;
use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use http::Request;
use http_body_util::BodyExt;
use kube::Client;
use permadiff_shield::Proxy;
use permadiff_testkit::{Webhook, eventually};
use serde_json::{Value, json};

use crate::equality::Equality;
use crate::guard::disguised;
use crate::json::{self, items, text};
use crate::server::{Answer, OWNER, Server};
use crate::trials::Trials;

const KINDS: [&str; 4] = ["Deployment", "StatefulSet", "DaemonSet", "CronJob"];
/// The webhook acts on names that begin alike. All three have one length, for the sake of protobuf.
const DIRECT: &str = "twin-a";
const PROXIED: &str = "twin-b";
const SAMPLE: &str = "sample";
const JSON: &str = "application/json";
const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verb {
    Put,
    Protobuf,
    JsonPatch,
    MergePatch,
    StrategicPatch,
    Apply,
}

impl Verb {
    const ALL: [Self; 6] = [
        Self::Put,
        Self::Protobuf,
        Self::JsonPatch,
        Self::MergePatch,
        Self::StrategicPatch,
        Self::Apply,
    ];

    /// Whether nothing of the earlier version outlasts the write.
    fn replaces(self) -> bool {
        matches!(self, Self::Put | Self::Protobuf | Self::JsonPatch)
    }
}

/// What a run through the proxy did and found.
#[derive(Default)]
pub struct ProxyTally {
    /// Generated edits that the server stored.
    pub edits: usize,
    /// Further stored writes, which each shuffle a list or respell a quantity of such an edit.
    pub disguises: usize,
    /// Writes that changed the direct twin's template but not its meaning, and not the proxied twin's.
    pub kept: usize,
    /// Such writes that changed the proxied twin's template too, each with its verb and a place.
    pub missed: Vec<String>,
    /// Each write after which the twins differ and, on a second line, the versions up to it.
    pub faults: Vec<String>,
    by_verb: BTreeMap<Verb, usize>,
}

/// Starts a proxy for a server that calls webhooks, and writes until `edits` generated edits are stored.
pub async fn run_proxied(
    server: &Server,
    seed: u64,
    edits: usize,
    mut progress: impl FnMut(&ProxyTally),
) -> Result<ProxyTally> {
    let proxy = Proxy::new(server.client(), permadiff::Comparer::new()).token(OWNER.to_owned());
    let proxy = proxy.listen((Ipv4Addr::LOCALHOST, 0).into()).await?;
    let cluster = json!({
        "server": format!("https://{}", proxy.address()),
        "certificate-authority-data": BASE64_STANDARD.encode(proxy.certificate()),
    });
    let kubeconfig: kube::config::Kubeconfig = serde_json::from_value(json!({
        "current-context": "x", "contexts": [{"name": "x", "context": {"cluster": "x", "user": "x"}}],
        "clusters": [{"name": "x", "cluster": cluster}], "users": [{"name": "x", "user": {"token": OWNER}}],
    }))?;
    let clients = [server.client(), Client::try_from(kubeconfig)?];
    let serving = tokio::spawn(proxy.serve(pending()));
    register(server).await?;

    let mut trials = Trials::new(server, seed, &KINDS.map(str::to_owned)).await?;
    let (mut rng, mut tally) = (Rng::with_seed(seed), ProxyTally::default());
    for verb in Verb::ALL.into_iter().cycle() {
        if tally.edits >= edits {
            break;
        }
        let (trial, _) = trials.next().await?;
        let twins = Twins { server, clients: &clients, verb };
        twins.judge(&trial.versions, &mut rng, &mut tally).await.with_context(|| json!(trial))?;
        progress(&tally);
    }
    serving.abort();
    Ok(tally)
}

async fn register(server: &Server) -> Result<()> {
    let rule = json!({
        "apiGroups": ["apps", "batch"], "apiVersions": ["v1"], "resources": ["*"], "operations": ["CREATE", "UPDATE"],
    });
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "platform"},
        "webhooks": [{
            "name": "platform.example.com", "clientConfig": Webhook::new(admit).serve(), "rules": [rule],
            "matchConditions": [{"name": "twins", "expression": "request.name.startsWith('twin')"}],
            "admissionReviewVersions": ["v1"], "failurePolicy": "Fail", "sideEffects": "None", "timeoutSeconds": 30,
        }],
    });
    server.create(&configuration).await?.object()?;
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": DIRECT}, "spec": {"template": {"spec": pod}}});
    let is_admitted = |answer: &Answer| answer.body["metadata"]["labels"]["platform"].is_string();
    eventually("the webhook is called", async || {
        server.preview(&job).await.ok().filter(is_admitted)
    })
    .await;
    Ok(())
}

/// Adds to maps and to each sort of list, sets a struct, rewrites a value and overrides a default.
fn admit(workload: &mut Value) {
    let add = |list: &mut Value, item: Value, is_first: bool| {
        let mut all = items(list).to_vec();
        let is_it = |other: &Value| {
            *other == item || (item["name"].is_string() && other["name"] == item["name"])
        };
        if !all.iter().any(is_it) {
            all.insert(if is_first { 0 } else { all.len() }, item);
        }
        *list = all.into();
    };
    workload["metadata"]["labels"]["platform"] = "on".into();
    let holder = if workload["kind"] == "CronJob" { "/spec/jobTemplate/spec" } else { "/spec" };
    let Some(template) = workload.pointer_mut(&format!("{holder}/template")) else { return };
    template["metadata"]["annotations"]["platform/injected"] = "true".into();
    let pod = &mut template["spec"];
    for container in pod["containers"].as_array_mut().into_iter().flatten() {
        if container["name"] != "platform" && !text(&container["image"]).starts_with("mirror/") {
            container["image"] = format!("mirror/{}", text(&container["image"])).into();
        }
        container["terminationMessagePolicy"] = "FallbackToLogsOnError".into();
        add(&mut container["env"], json!({"name": "PLATFORM", "value": "on"}), false);
    }
    let sidecar = json!({
        "name": "platform", "image": "platform:1", "terminationMessagePolicy": "FallbackToLogsOnError",
        "env": [{"name": "PLATFORM", "value": "on"}],
    });
    add(&mut pod["containers"], sidecar, true);
    add(&mut pod["initContainers"], json!({"name": "platform-init", "image": "platform:1"}), true);
    add(&mut pod["tolerations"], json!({"key": "platform", "operator": "Exists"}), false);
    pod["dnsConfig"]["searches"] = json!(["platform.example"]);
}

struct Twins<'a> {
    server: &'a Server,
    /// The direct twin's, then the proxied twin's.
    clients: &'a [Client; 2],
    verb: Verb,
}

impl Twins<'_> {
    async fn judge(&self, versions: &[Value], rng: &mut Rng, tally: &mut ProxyTally) -> Result<()> {
        let Some(mut stored) = self.recreate(&versions[0]).await? else { return Ok(()) };
        let mut sent = vec![versions[0].clone()];
        for version in &versions[1..] {
            let disguise = rng.bool().then(|| disguised(self.server, version, rng));
            let disguise = disguise.filter(|disguise| disguise != version);
            for (index, object) in [version.clone()].into_iter().chain(disguise).enumerate() {
                sent.push(object.clone());
                let [direct, view] = self.write(&object, &stored).await?;
                if direct.status != 200 && view.status == direct.status {
                    // Most often an immutable field, which every later version would differ in too.
                    let Some(new) = self.recreate(version).await? else { return Ok(()) };
                    stored = new;
                    break;
                }
                let proxied = self.server.get(&self.server.url(&stored[1])).await?.object()?;
                if let Some(fault) = self.fault(&object, &direct, &view, &proxied).await? {
                    tally.faults.push(format!("{:?}: {fault}\n{}", self.verb, json!(sent)));
                    return Ok(());
                }
                if direct.status != 200 {
                    return Ok(());
                }
                *if index == 0 { &mut tally.edits } else { &mut tally.disguises } += 1;
                *tally.by_verb.entry(self.verb).or_default() += usize::from(index == 0);
                let meaning = |stored| self.meaning(stored, &object);
                let is_same = |a: &Value, b: &Value| a["spec"]["template"] == b["spec"]["template"];
                if !is_same(&direct.body, &stored[0])
                    && is_same(&meaning(&direct.body), &meaning(&stored[0]))
                {
                    let [new, old] = [&proxied, &stored[1]].map(|twin| &twin["spec"]["template"]);
                    match json::first_difference("", new, old) {
                        Some(difference) => {
                            tally.missed.push(format!("{:?}: {difference}", self.verb))
                        }
                        None => tally.kept += 1,
                    }
                }
                stored = [direct.body, proxied];
            }
        }
        Ok(())
    }

    async fn fault(
        &self,
        sent: &Value,
        direct: &Answer,
        view: &Answer,
        proxied: &Value,
    ) -> Result<Option<String>> {
        if view.status != 200 {
            return Ok(Some(format!(
                "the status is {}, not {}: {}",
                view.status, direct.status, view.body["message"]
            )));
        }
        let differs = |what: &str, ours: &Value, theirs: &Value| {
            let difference =
                json::first_difference("", &self.meaning(ours, sent), &self.meaning(theirs, sent));
            difference.map(|difference| format!("{what}, {difference}"))
        };
        let expected = match direct.status {
            200 => direct.body.clone(),
            _ => self.without_respelling(sent).await?,
        };
        if let fault @ Some(_) = differs("as stored", proxied, &expected) {
            return Ok(fault);
        }
        if !self.verb.replaces() {
            return Ok(None);
        }
        let plain = self.server.preview(&named(sent, SAMPLE)).await?.body;
        if differs("as shown", &view.body, &plain).is_none() {
            return Ok(None);
        }
        // The view also keeps an amount as it was sent where the server itself rounds it.
        let shown = named(&json::without(&view.body, "/metadata/resourceVersion"), SAMPLE);
        Ok(differs("as shown", &self.server.preview(&shown).await?.body, &plain))
    }

    /// The server refuses to respell an immutable field, which the proxy leaves as it is. So the
    /// direct twin gets the write with its own spelling there, and `sent` says what that must mean.
    async fn without_respelling(&self, sent: &Value) -> Result<Value> {
        let copy = |from: &Value, mut to: Value| {
            for place in ["/spec/selector", "/spec/volumeClaimTemplates"] {
                json::set(&mut to, place, from.pointer(place).cloned().unwrap_or_default());
            }
            to
        };
        let twin = self.server.get(&self.server.url(&named(sent, DIRECT))).await?.object()?;
        let written = self.write_one(0, &copy(&twin, sent.clone()), &twin).await?.body;
        Ok(copy(&self.server.preview(&named(sent, "twin-c")).await?.body, written))
    }

    fn meaning(&self, stored: &Value, sent: &Value) -> Value {
        let mut meaning = Equality::new(self.server.openapi(), sent).normal_form(stored, sent);
        // Sent directly, such a patch puts a new init container ahead of the webhook's. Through the
        // proxy it knows nothing of that one, and the webhook chooses its place.
        if self.verb == Verb::StrategicPatch {
            for holder in ["/spec", "/spec/jobTemplate/spec"] {
                if let Some(Value::Array(all)) =
                    meaning.pointer_mut(&format!("{holder}/template/spec/initContainers"))
                {
                    all.sort_by_key(|container| container["name"] != "platform-init");
                }
            }
        }
        meaning
    }

    /// The server's answer for the direct twin, and the proxy's for its own.
    async fn write(&self, object: &Value, stored: &[Value; 2]) -> Result<[Answer; 2]> {
        Ok([
            self.write_one(0, object, &stored[0]).await?,
            self.write_one(1, object, &stored[1]).await?,
        ])
    }

    async fn write_one(&self, side: usize, object: &Value, stored: &Value) -> Result<Answer> {
        let (client, twin) = (&self.clients[side], named(object, [DIRECT, PROXIED][side]));
        let url = format!("{}?fieldManager={OWNER}", self.server.url(&twin));
        let patch = |media: &str| {
            Request::patch(&url).header("content-type", format!("application/{media}"))
        };
        let put = |media: &str| Request::put(&url).header("content-type", media);
        let (request, body) = match self.verb {
            Verb::Put => (put(JSON), twin),
            Verb::Protobuf => {
                return ask(client, put(PROTOBUF), self.as_protobuf(object, stored).await?).await;
            }
            Verb::MergePatch => (patch("merge-patch+json"), twin),
            Verb::StrategicPatch => (patch("strategic-merge-patch+json"), twin),
            Verb::Apply => (patch("apply-patch+yaml"), twin),
            // Each side patches what it reads, by position.
            Verb::JsonPatch => {
                let read = ask(client, Request::get(self.server.url(&twin)), Vec::new())
                    .await?
                    .object()?;
                let mut wanted = read.clone();
                for place in [
                    "/spec",
                    "/metadata/labels",
                    "/metadata/annotations",
                    "/metadata/finalizers",
                    "/metadata/ownerReferences",
                ] {
                    json::set(&mut wanted, place, twin.pointer(place).cloned().unwrap_or_default());
                }
                (patch("json-patch+json"), json!(json_patch::diff(&read, &wanted)))
            }
        };
        ask(client, request, body.to_string().into_bytes()).await
    }

    /// The server encodes a sample, whose name and uid are then swapped for the twin's.
    async fn as_protobuf(&self, object: &Value, twin: &Value) -> Result<Vec<u8>> {
        let url = format!("{}?dryRun=All", self.server.collection_url(object));
        let request = Request::post(url).header("content-type", JSON).header("accept", PROTOBUF);
        let request = request.body(named(object, SAMPLE).to_string().into_bytes().into())?;
        let mut bytes =
            self.clients[0].send(request).await?.into_body().collect().await?.to_bytes().to_vec();
        // Field 1 of ObjectMeta, with 6 bytes, and field 5, with 36.
        for (start, new) in [(&b"\x0a\x06sample"[..], "name"), (b"\x2a\x24", "uid")] {
            let new = text(&twin["metadata"][new]).as_bytes();
            if let Some(at) = bytes.windows(start.len()).position(|window| window == start) {
                bytes.splice(at + 2..at + 2 + new.len(), new.iter().copied());
            }
        }
        Ok(bytes)
    }

    /// Both twins as stored. `None` if the webhook makes this object invalid.
    async fn recreate(&self, object: &Value) -> Result<Option<[Value; 2]>> {
        let mut stored = [DIRECT, PROXIED].map(|name| named(object, name));
        for (side, twin) in stored.iter_mut().enumerate() {
            self.server.remove(twin).await?;
            let answer = if self.verb == Verb::Apply {
                self.write_one(side, object, &Value::Null).await?
            } else {
                let url = format!("{}?fieldManager={OWNER}", self.server.collection_url(twin));
                let request = Request::post(url).header("content-type", JSON);
                ask(&self.clients[side], request, twin.to_string().into_bytes()).await?
            };
            if side == 0 && answer.status != 201 {
                return Ok(None);
            }
            answer.object()?;
            *twin = self.server.get(&self.server.url(twin)).await?.object()?;
        }
        Ok(Some(stored))
    }
}

fn named(object: &Value, name: &str) -> Value {
    let mut object = object.clone();
    object["metadata"]["name"] = name.into();
    object
}

async fn ask(client: &Client, request: http::request::Builder, body: Vec<u8>) -> Result<Answer> {
    let response = client.send(request.header("accept", JSON).body(body.into())?).await?;
    let status = response.status().as_u16();
    let bytes = response.into_body().collect().await?.to_bytes();
    Ok(Answer { status, body: serde_json::from_slice(&bytes).unwrap_or_default() })
}

impl fmt::Display for ProxyTally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "stored edits: {}, and {} in disguise", self.edits, self.disguises)?;
        writeln!(f, "by verb: {:?}", self.by_verb)?;
        writeln!(f, "needless rolls: {} stopped, {} missed", self.kept, self.missed.len())?;
        self.missed.iter().try_for_each(|missed| writeln!(f, "  {missed}"))?;
        write!(f, "faults: {}", self.faults.len())
    }
}
