//! Syncs an object through a series of versions, and checks each step against the server.

use std::fmt;

use anyhow::{Result, bail};
use http::Method;
use permadiff::sync::{Failure, FailureKind, Options, Session};
use permadiff::{Comparer, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::equality::{self, Equality, FOREIGN};
use crate::json::{self, text};
use crate::server::{OWNER, Server};
use crate::sync::{self, Synced};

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
    /// The index of the trial's version, or of the history's step, at which it failed.
    pub step: usize,
    pub(crate) detail: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at step {}: {}", self.check, self.step, self.detail)
    }
}

impl std::error::Error for Fault {}

impl Trial {
    /// The verdict on each edit. A disagreement is an error that holds a [`Fault`].
    pub async fn run(&self, server: &Server) -> Result<Vec<Verdict>> {
        let mut previews = Vec::new();
        for version in &self.versions {
            previews.push(server.preview(version).await?.object()?);
        }
        self.run_with(server, &previews).await
    }

    /// `previews` holds the server's answer to a dry-run create of each version.
    pub(crate) async fn run_with(
        &self,
        server: &Server,
        previews: &[Value],
    ) -> Result<Vec<Verdict>> {
        let comparer = Comparer::new().field_manager(OWNER);
        let mut judge = Judge {
            trial: self,
            server,
            comparer,
            equality: Equality::new(server.openapi(), &self.versions[0]),
            step: 0,
        };
        let verdicts = judge.all_steps(previews).await;
        server.remove(&self.versions[0]).await?;
        verdicts
    }
}

struct Judge<'a> {
    trial: &'a Trial,
    server: &'a Server,
    comparer: Comparer,
    equality: Equality<'a>,
    step: usize,
}

impl Judge<'_> {
    fn fault(&self, check: &'static str, detail: impl fmt::Display) -> anyhow::Error {
        Fault { check, step: self.step, detail: detail.to_string() }.into()
    }

    async fn all_steps(&mut self, previews: &[Value]) -> Result<Vec<Verdict>> {
        let mut live = self.create(&self.trial.versions[0]).await?;
        let mut verdicts = Vec::new();
        for (step, (desired, preview)) in
            self.trial.versions.iter().zip(previews).enumerate().skip(1)
        {
            self.step = step;
            let verdict = self.check_verdict(desired, preview, &live).await?;
            let updated = match verdict {
                Verdict::Replace => None,
                _ => self.check_write(desired, preview, &live, verdict).await?,
            };
            live = match updated {
                Some(updated) => updated,
                None => {
                    self.server.remove(desired).await?;
                    self.create(desired).await?
                }
            };
            if verdict != Verdict::InSync {
                self.equality.previous = desired;
            }
            verdicts.push(verdict);
        }
        Ok(verdicts)
    }

    /// Creates the object, lets others touch it, and checks that it is still in sync.
    async fn create(&self, desired: &Value) -> Result<Value> {
        let (server, url) = (self.server, self.server.url(desired));
        let mut live = match self.trial.first_write {
            FirstWrite::Sync => self.sync(desired, &Value::Null).await?.outcome.object().clone(),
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
        self.check_in_sync(desired, &live)?;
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
        preview: &Value,
        live: &Value,
    ) -> Result<Verdict> {
        let report = self
            .comparer
            .compare_values(desired, live)
            .map_err(|error| self.fault("error", error))?;
        let (wanted, actual) =
            (self.equality.normal_form(preview, desired), self.equality.normal_form(live, desired));
        let difference = json::first_difference("", &actual, &wanted);
        let expected = match difference {
            None => Verdict::InSync,
            // If permadiff wrongly holds an update to be possible, its own write will fail.
            Some(_)
                if report.verdict() == Verdict::Replace
                    && self.update_fails(desired, preview, live).await? =>
            {
                Verdict::Replace
            }
            Some(_)
                if is_workload(desired)
                    && wanted["spec"]["template"] != actual["spec"]["template"] =>
            {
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
    async fn update_fails(&self, desired: &Value, preview: &Value, live: &Value) -> Result<bool> {
        // A Job or Pod is refused unless it repeats what its create added.
        let mut update = if matches!(text(&desired["kind"]), "Job" | "Pod") {
            equality::with_generated_names(
                preview,
                text(&live["metadata"]["uid"]),
                equality::token_volume(live).unwrap_or("kube-api-access"),
            )
        } else {
            desired.clone()
        };
        if update["metadata"]["finalizers"].is_null() {
            update["metadata"]["finalizers"] = preview["metadata"]["finalizers"].clone();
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
            200 => {
                self.equality.normal_form(&answer.body, desired)
                    != self.equality.normal_form(preview, desired)
            }
            status => status == 422 || status == 403,
        })
    }

    /// The stored object, or `None` if the write was refused for a good reason.
    async fn check_write(
        &self,
        desired: &Value,
        preview: &Value,
        live: &Value,
        verdict: Verdict,
    ) -> Result<Option<Value>> {
        let outcome = match self.try_sync(desired, live).await? {
            Ok(synced) => synced.outcome,
            Err(failure) if self.is_right_to_fail(&failure, desired, live) => return Ok(None),
            Err(failure) => return Err(self.fault("sync failed", failure)),
        };
        let stored = outcome.object().clone();
        let (actual, wanted) = (
            self.equality.normal_form(&stored, desired),
            self.equality.normal_form(preview, desired),
        );
        if let Some(difference) = json::first_difference("", &actual, &wanted) {
            return Err(self.fault("wrong write", difference));
        }
        if is_workload(desired)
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
        let again = self.sync(desired, &stored).await?;
        // A cache may have stripped managedFields, so an object without evidence is read once.
        if again.requests > usize::from(!again.outcome.report().removals_checked()) {
            return Err(self.fault("second sync not quiet", again.outcome.report()));
        }
        Ok(Some(stored))
    }

    fn is_right_to_fail(&self, failure: &Failure, desired: &Value, live: &Value) -> bool {
        let resources = |job: &Value| {
            let pod = &job["spec"]["template"]["spec"];
            let containers = ["containers", "initContainers"].map(|list| json::items(&pod[list]));
            containers.concat().iter().map(|each| each["resources"].clone()).collect::<Vec<_>>()
        };
        let drops = |pointer| desired.pointer(pointer).is_none() && live.pointer(pointer).is_some();
        match failure.kind() {
            // Scaling would delete claims, and the manifest does not ask for that number of pods.
            FailureKind::DataLoss => {
                desired["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete"
                    && (drops("/spec/replicas") || drops("/spec/ordinals/start"))
            }
            // The object has another controller than the manifest gives it.
            FailureKind::AlreadyOwned => {
                let [wanted, actual] = [desired, live].map(|object| {
                    let owners = json::items(&object["metadata"]["ownerReferences"]);
                    let owner = owners.iter().find(|owner| owner["controller"] == true)?;
                    Some(["apiVersion", "kind", "name"].map(|key| &owner[key]))
                });
                wanted.zip(actual).is_some_and(|(wanted, actual)| wanted != actual)
            }
            // permadiff knows that a suspended Job can be resized, which older servers refuse.
            _ => {
                self.server.minor() < 36
                    && live["kind"] == "Job"
                    && live["spec"]["suspend"] == true
                    && resources(desired) != resources(live)
                    && failure.to_string().contains("immutable")
            }
        }
    }

    fn check_in_sync(&self, desired: &Value, live: &Value) -> Result<()> {
        let report = self
            .comparer
            .compare_values(desired, live)
            .map_err(|error| self.fault("error", error))?;
        if report.verdict() != Verdict::InSync {
            return Err(self.fault("not in sync after create", report));
        }
        Ok(())
    }

    /// One sync that has no memory of earlier ones.
    async fn sync(&self, desired: &Value, live: &Value) -> Result<Synced> {
        self.try_sync(desired, live).await?.map_err(|failure| self.fault("sync failed", failure))
    }

    async fn try_sync(&self, desired: &Value, live: &Value) -> Result<Result<Synced, Failure>> {
        let session = Session::new(&self.comparer, desired.clone(), Options::default());
        let session = session.map_err(|error| self.fault("error", error))?.live(live.clone());
        sync::drive(self.server, desired, session).await
    }
}

fn is_workload(object: &Value) -> bool {
    matches!(text(&object["kind"]), "DaemonSet" | "Deployment" | "StatefulSet")
}

/// An annotation; and for a workload, a stamp and a sidecar in its template.
fn foreign_additions(object: &Value) -> Value {
    let metadata = json!({"annotations": {FOREIGN: "kept"}});
    let sidecar = json!({"containers": [{"name": FOREIGN, "image": "proxy:1"}]});
    if is_workload(object) {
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
