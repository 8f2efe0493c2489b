//! Sends each write to two twins, of which one is guarded, and checks that both mean the same.

use std::fmt;
use std::future::pending;
use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use http::Method;
use permadiff_shield::Guard;
use serde_json::{Value, json};

use crate::equality::{Equality, quantity_value};
use crate::json::{self, items, text};
use crate::server::{Answer, OWNER, Server};
use crate::trial::{FirstWrite, Trial};
use crate::trials::Trials;

const WORKLOADS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];
const TEMPLATE: &str = "/spec/template";

/// What a run under the guard did and found.
#[derive(Default)]
pub struct GuardTally {
    /// Generated edits that the server stored.
    pub edits: usize,
    /// Further stored writes, which each shuffle a list or respell a quantity of such an edit.
    pub disguises: usize,
    /// Writes that changed the direct twin's template but not its meaning, and not the guarded twin's.
    pub kept: usize,
    /// Such writes that changed the guarded twin's template too.
    pub missed: usize,
    /// Each write after which the twins differ and, on a second line, the trial up to it.
    pub faults: Vec<String>,
}

/// Starts a guard for a server that calls webhooks, and writes until `edits` generated edits are stored.
pub async fn run_guarded(
    server: &Server,
    seed: u64,
    edits: usize,
    mut progress: impl FnMut(&GuardTally),
) -> Result<GuardTally> {
    let folder = tempfile::tempdir()?;
    let [chain, key] = ["tls.crt", "tls.key"].map(|name| folder.path().join(name));
    let made = rcgen::generate_simple_self_signed([Ipv4Addr::LOCALHOST.to_string()])?;
    std::fs::write(&chain, made.cert.pem())?;
    std::fs::write(&key, made.signing_key.serialize_pem())?;
    let guard =
        Guard::bind((Ipv4Addr::LOCALHOST, 0).into()).await?.certificate_files(&chain, &key)?;
    let url = format!("https://{}/mutate", guard.address());
    let serving = tokio::spawn(guard.serve(pending()));
    register(server, json!({"url": url, "caBundle": BASE64_STANDARD.encode(made.cert.pem())}))
        .await?;

    let mut trials = Trials::new(server, seed, &WORKLOADS.map(str::to_owned)).await?;
    let (mut rng, mut tally) = (Rng::with_seed(seed), GuardTally::default());
    while tally.edits < edits {
        let (trial, _) = trials.next().await?;
        judge(server, &trial, &mut rng, &mut tally).await.with_context(|| json!(trial))?;
        progress(&tally);
    }
    serving.abort();
    Ok(tally)
}

/// Unlike a real installation, this one fails closed, so that no write gets round the guard unseen.
async fn register(server: &Server, client_config: Value) -> Result<()> {
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "guard"},
        "webhooks": [{
            "name": "guard.example.com", "clientConfig": client_config, "timeoutSeconds": 30,
            "objectSelector": {"matchLabels": {"permadiff/guard": "enforce"}},
            "rules": [{"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["*"], "operations": ["UPDATE"]}],
            "admissionReviewVersions": ["v1"], "failurePolicy": "Fail", "sideEffects": "NoneOnDryRun",
        }],
    });
    server.create(&configuration).await?.object().map(drop)
}

async fn judge(
    server: &Server,
    trial: &Trial,
    rng: &mut Rng,
    tally: &mut GuardTally,
) -> Result<()> {
    let twins = Twins { server, way: trial.first_write };
    let first = &trial.versions[0];
    let mut stored = twins.recreate(first).await?;
    let mut sent = vec![first.clone()];
    'trial: for version in &trial.versions[1..] {
        for (is_edit, object) in [(true, version.clone()), (false, disguised(server, version, rng))]
        {
            if sent.last() == Some(&object) {
                continue;
            }
            sent.push(object.clone());
            let [direct, guarded] = twins.write(&object).await?;
            let equality = Equality::new(server.openapi(), &object);
            let meaning = |stored: &Value| {
                json::without(
                    &equality.normal_form(stored, &object),
                    "/metadata/labels/permadiff~1guard",
                )
            };
            let difference = match (direct.status, guarded.status) {
                (200, 200) => {
                    json::first_difference("", &meaning(&guarded.body), &meaning(&direct.body))
                }
                (a, b) => (a != b).then(|| format!("the status is {b}, not {a}")),
            };
            if let Some(difference) = difference {
                let so_far = Trial { versions: sent, ..trial.clone() };
                tally.faults.push(format!("under the guard, {difference}\n{}", json!(so_far)));
                break 'trial;
            }
            if direct.status != 200 {
                // Most often an immutable field, which every later version would differ in too.
                stored = twins.recreate(version).await?;
                break;
            }
            *if is_edit { &mut tally.edits } else { &mut tally.disguises } += 1;
            let is_same = |a: &Value, b: &Value| a.pointer(TEMPLATE) == b.pointer(TEMPLATE);
            if !is_same(&direct.body, &stored[0])
                && is_same(&meaning(&direct.body), &meaning(&stored[0]))
            {
                *if is_same(&guarded.body, &stored[1]) {
                    &mut tally.kept
                } else {
                    &mut tally.missed
                } += 1;
            }
            stored = [direct.body, guarded.body];
        }
    }
    twins.remove(first).await
}

/// The generator seldom changes only order or spelling. This may hit a list whose order counts.
pub(crate) fn disguised(server: &Server, object: &Value, rng: &mut Rng) -> Value {
    let places = server.openapi().places(object);
    let in_template = places.iter().filter(|place| place.pointer.starts_with(TEMPLATE));
    let variants = in_template.filter_map(|place| {
        let mut list = items(place.value).to_vec();
        let variant = if list.len() > 1 {
            list.rotate_left(1);
            list.into()
        } else {
            let is_quantity = text(&place.schema["$ref"]).ends_with("/Quantity");
            quantity_value(text(place.value)).filter(|_| is_quantity)?.to_string().into()
        };
        Some((&place.pointer, variant))
    });
    let mut disguised = object.clone();
    if let Some((pointer, variant)) = rng.choice(variants.collect::<Vec<_>>()) {
        json::set(&mut disguised, pointer, variant);
    }
    disguised
}

struct Twins<'a> {
    server: &'a Server,
    /// Picks the verb for a whole trial: PUT, apply, or else a merge patch.
    way: FirstWrite,
}

impl Twins<'_> {
    /// The direct twin, then the guarded one.
    fn of(object: &Value) -> [Value; 2] {
        ["off", "enforce"].map(|mode| {
            let mut twin = object.clone();
            twin["metadata"]["name"] = mode.into();
            twin["metadata"]["labels"]["permadiff/guard"] = mode.into();
            twin
        })
    }

    async fn write(&self, object: &Value) -> Result<[Answer; 2]> {
        let [direct, guarded] = Self::of(object);
        Ok([self.write_one(&direct).await?, self.write_one(&guarded).await?])
    }

    async fn write_one(&self, twin: &Value) -> Result<Answer> {
        let (server, url) = (self.server, self.server.url(twin));
        match self.way {
            FirstWrite::Create => server.write(Method::PUT, &url, false, twin).await,
            FirstWrite::Apply => server.apply(OWNER, twin).await,
            FirstWrite::Sync => server.patch(&url, OWNER, "merge-patch+json", twin).await,
        }
    }

    async fn recreate(&self, object: &Value) -> Result<[Value; 2]> {
        self.remove(object).await?;
        let mut stored = Self::of(object);
        for twin in &mut stored {
            let mut answer = None;
            if matches!(self.way, FirstWrite::Apply) {
                // Apply refuses some objects that create takes, such as those with repeated keys.
                answer = self.server.apply(OWNER, twin).await?.object().ok();
            }
            *twin = match answer {
                Some(applied) => applied,
                None => self.server.create(twin).await?.object()?,
            };
        }
        Ok(stored)
    }

    async fn remove(&self, object: &Value) -> Result<()> {
        for twin in Self::of(object) {
            self.server.remove(&twin).await?;
        }
        Ok(())
    }
}

impl fmt::Display for GuardTally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "stored edits: {}, and {} in disguise", self.edits, self.disguises)?;
        writeln!(f, "needless rolls: {} stopped, {} missed", self.kept, self.missed)?;
        write!(f, "faults: {}", self.faults.len())
    }
}
