//! Syncs an object through a series of versions, and holds each step against the server.

use std::fmt;

use anyhow::{Result, bail};
use http::{Method, Request};
use permadiff::sync::{Decision, Options, Outcome, Reply, Session, Step, Verb};
use permadiff::{Comparer, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::essence::{self, Essence, FOREIGN};
use crate::json::{self, text};
use crate::server::{OWNER, Server};

/// How the object came to exist, which decides what evidence of ownership permadiff finds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FirstWrite {
    /// permadiff made it, with its record.
    Sync,
    /// The owner made it with a plain create.
    Create,
    /// The owner made it with server-side apply.
    Apply,
}

/// Versions of one object, to be synced in turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    /// How the first version is written.
    pub first_write: FirstWrite,
    /// Whether another field manager then adds things of its own.
    pub foreign: bool,
    /// A status to give the object, unless null.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub status: Value,
    /// What the owner wants, at first and after each edit.
    pub versions: Vec<Value>,
}

/// A way in which permadiff and the server disagree.
#[derive(Debug)]
pub struct Fault {
    /// The check that failed.
    pub check: &'static str,
    /// The index of the version that was being synced.
    pub step: usize,
    detail: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at version {}: {}", self.check, self.step, self.detail)
    }
}

impl std::error::Error for Fault {}

impl Trial {
    /// The verdict on each edit. A disagreement is an error that holds a [`Fault`].
    pub async fn run(&self, server: &Server) -> Result<Vec<Verdict>> {
        let mut meanings = Vec::new();
        for version in &self.versions {
            meanings.push(server.preview(version).await?.object()?);
        }
        self.run_with(server, &meanings).await
    }

    /// `meanings` holds the server's answer to a dry-run create of each version.
    pub(crate) async fn run_with(
        &self,
        server: &Server,
        meanings: &[Value],
    ) -> Result<Vec<Verdict>> {
        let comparer = Comparer::new().field_manager(OWNER);
        let mut judge = Judge {
            trial: self,
            server,
            comparer,
            essence: Essence::new(server.openapi(), &self.versions[0]),
            step: 0,
        };
        let verdicts = judge.all_steps(meanings).await;
        server.remove(&self.versions[0]).await?;
        verdicts
    }
}

struct Judge<'a> {
    trial: &'a Trial,
    server: &'a Server,
    comparer: Comparer,
    essence: Essence<'a>,
    step: usize,
}

impl Judge<'_> {
    fn fault(&self, check: &'static str, detail: impl fmt::Display) -> anyhow::Error {
        Fault { check, step: self.step, detail: detail.to_string() }.into()
    }

    async fn all_steps(&mut self, meanings: &[Value]) -> Result<Vec<Verdict>> {
        let mut live = self.establish(&self.trial.versions[0]).await?;
        let mut verdicts = Vec::new();
        for (step, (desired, meaning)) in
            self.trial.versions.iter().zip(meanings).enumerate().skip(1)
        {
            self.step = step;
            let verdict = self.check_verdict(desired, meaning, &live).await?;
            live = if verdict == Verdict::Replace {
                self.server.remove(desired).await?;
                self.establish(desired).await?
            } else {
                self.check_write(desired, meaning, &live, verdict).await?
            };
            if verdict != Verdict::InSync {
                self.essence.former = desired;
            }
            verdicts.push(verdict);
        }
        Ok(verdicts)
    }

    /// Creates the object, lets others touch it, and checks that it is still in sync.
    async fn establish(&self, desired: &Value) -> Result<Value> {
        let (server, url) = (self.server, self.server.url(desired));
        let mut live = match self.trial.first_write {
            FirstWrite::Sync => self.sync(desired, &Value::Null).await?.0.object().clone(),
            FirstWrite::Create => server.create(desired).await?.object()?,
            // Apply refuses some objects that create takes, such as those with repeated keys.
            FirstWrite::Apply => {
                match server.patch(&url, OWNER, "apply-patch+yaml", desired).await?.object() {
                    Ok(applied) => applied,
                    Err(_) => server.create(desired).await?.object()?,
                }
            }
        };
        if desired["kind"] == "CustomResourceDefinition" {
            live = self.await_established(&url).await?;
        }
        if !self.trial.status.is_null() {
            let status = json!({"status": self.trial.status});
            live = server
                .patch(&format!("{url}/status"), FOREIGN, "merge-patch+json", &status)
                .await?
                .object()?;
        }
        if self.trial.foreign {
            // An addition that this object cannot take is no fault of permadiff's.
            let answer = server
                .patch(&url, FOREIGN, "strategic-merge-patch+json", &foreign_additions(desired))
                .await?;
            live = answer.object().unwrap_or(live);
        }
        self.check_quiet(desired, &live)?;
        Ok(live)
    }

    async fn await_established(&self, url: &str) -> Result<Value> {
        for _ in 0..6000 {
            let crd = self.server.get(url).await?.object()?;
            let settled = |condition: &Value| match text(&condition["type"]) {
                "Established" => condition["status"] == "True",
                "NamesAccepted" => condition["status"] == "False",
                _ => false,
            };
            if json::items(&crd["status"]["conditions"]).iter().any(settled) {
                return Ok(crd);
            }
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        bail!("{url} is neither established nor refused after a minute")
    }

    async fn check_verdict(
        &self,
        desired: &Value,
        meaning: &Value,
        live: &Value,
    ) -> Result<Verdict> {
        let report = self
            .comparer
            .compare_values(desired, live)
            .map_err(|error| self.fault("error", error))?;
        let (wanted, held) = (self.essence.of(meaning, desired), self.essence.of(live, desired));
        let difference = json::first_difference("", &held, &wanted);
        let expected = match difference {
            None => Verdict::InSync,
            // Where permadiff says otherwise, its own write shows whether an update can do it.
            Some(_)
                if report.verdict() == Verdict::Replace
                    && self.update_fails(desired, meaning, live).await? =>
            {
                Verdict::Replace
            }
            Some(_) if rolls(desired) && wanted["spec"]["template"] != held["spec"]["template"] => {
                Verdict::Roll
            }
            Some(_) => Verdict::Update,
        };
        if report.verdict() != expected {
            let difference = difference.unwrap_or_default();
            return Err(self.fault(
                "wrong verdict",
                format!("expected {expected} ({difference}), got {report}"),
            ));
        }
        Ok(expected)
    }

    /// Whether the server refuses or ignores a plain update to the desired object.
    async fn update_fails(&self, desired: &Value, meaning: &Value, live: &Value) -> Result<bool> {
        // A Job or Pod is refused unless it repeats what its create added.
        let mut update = if matches!(text(&desired["kind"]), "Job" | "Pod") {
            essence::with_identity(
                meaning,
                text(&live["metadata"]["uid"]),
                essence::token_volume(live).unwrap_or("kube-api-access"),
            )
        } else {
            desired.clone()
        };
        if update["metadata"]["finalizers"].is_null() {
            update["metadata"]["finalizers"] = meaning["metadata"]["finalizers"].clone();
        }
        // The server's own controllers write the status of a few kinds at any time.
        let url = self.server.url(live);
        let answer = loop {
            let mut current = self.server.get(&url).await?.object()?;
            update["metadata"]["resourceVersion"] = current["metadata"]["resourceVersion"].take();
            let answer = self.server.write(Method::PUT, &url, true, &update).await?;
            if !text(&answer.body["message"]).contains("the object has been modified") {
                break answer;
            }
        };
        Ok(match answer.status {
            200 => self.essence.of(&answer.body, desired) != self.essence.of(meaning, desired),
            status => status == 422 || status == 403,
        })
    }

    async fn check_write(
        &self,
        desired: &Value,
        meaning: &Value,
        live: &Value,
        verdict: Verdict,
    ) -> Result<Value> {
        let (outcome, _) = self.sync(desired, live).await?;
        let stored = outcome.object().clone();
        let (held, wanted) = (self.essence.of(&stored, desired), self.essence.of(meaning, desired));
        if let Some(difference) = json::first_difference("", &held, &wanted) {
            return Err(self.fault("wrong write", difference));
        }
        if rolls(desired)
            && verdict != Verdict::Roll
            && stored["spec"]["template"] != live["spec"]["template"]
        {
            let difference =
                json::first_difference("", &stored["spec"]["template"], &live["spec"]["template"]);
            return Err(self.fault("needless roll", difference.unwrap_or_default()));
        }
        if foreign_count(&stored) < foreign_count(live) {
            return Err(self.fault("foreign field lost", outcome.report()));
        }
        let (again, requests) = self.sync(desired, &stored).await?;
        if requests > 0 {
            return Err(self.fault("second sync not quiet", again.report()));
        }
        Ok(stored)
    }

    fn check_quiet(&self, desired: &Value, live: &Value) -> Result<()> {
        let report = self
            .comparer
            .compare_values(desired, live)
            .map_err(|error| self.fault("error", error))?;
        if report.verdict() != Verdict::InSync {
            return Err(self.fault("not in sync after create", report));
        }
        Ok(())
    }

    /// One sync with no memory of earlier ones, and the number of requests that it made.
    async fn sync(&self, desired: &Value, live: &Value) -> Result<(Outcome, usize)> {
        let session = Session::new(&self.comparer, desired.clone(), Options::default());
        let mut session = session.map_err(|error| self.fault("error", error))?.live(live.clone());
        let (mut step, mut requests) = (session.start(), 0);
        loop {
            step = match step {
                Step::Send(request) => {
                    requests += 1;
                    session.reply(self.send(desired, &request).await?)
                }
                Step::Approve(_) => session.decide(Decision::Proceed),
                Step::Wait(_) => session.resume(),
                Step::Done(outcome) => return Ok((outcome, requests)),
                Step::Failed(failure) => return Err(self.fault("sync failed", failure)),
            };
        }
    }

    async fn send(&self, object: &Value, request: &permadiff::sync::Request) -> Result<Reply> {
        let (method, media) = match request.verb() {
            Verb::Get => (Method::GET, "application/json"),
            Verb::Create => (Method::POST, "application/json"),
            Verb::Patch => (Method::PATCH, "application/json-patch+json"),
            other => return Err(self.fault("unexpected request", format!("{other:?}"))),
        };
        let collection = self.server.collection_url(object);
        let path: Vec<_> = [
            Some(&*collection),
            request.name().filter(|_| method != Method::POST),
            request.subresource(),
        ]
        .into_iter()
        .flatten()
        .collect();
        let query: Vec<_> =
            request.query().iter().map(|(name, value)| format!("{name}={value}")).collect();
        let url = format!("{}?{}", path.join("/"), query.join("&"));
        let head = Request::builder().method(method).uri(url).header("content-type", media);
        let answer = self.server.send(head, request.body().unwrap_or(&Value::Null)).await?;
        Ok(Reply::new(answer.status, answer.body))
    }
}

fn rolls(object: &Value) -> bool {
    matches!(text(&object["kind"]), "DaemonSet" | "Deployment" | "StatefulSet")
}

/// An annotation; and for a workload, a stamp and a sidecar in its template.
fn foreign_additions(object: &Value) -> Value {
    let metadata = json!({"annotations": {FOREIGN: "kept"}});
    let sidecar = json!({"containers": [{"name": FOREIGN, "image": "proxy:1"}]});
    if rolls(object) {
        json!({"metadata": metadata, "spec": {"template": {"metadata": metadata, "spec": sidecar}}})
    } else {
        json!({"metadata": metadata})
    }
}

fn foreign_count(object: &Value) -> usize {
    let template = &object["spec"]["template"];
    let stamps = [object, template]
        .into_iter()
        .filter(|part| part["metadata"]["annotations"][FOREIGN] == "kept");
    let sidecars =
        json::items(&template["spec"]["containers"]).iter().filter(|each| each["name"] == FOREIGN);
    stamps.count() + sidecars.count()
}
