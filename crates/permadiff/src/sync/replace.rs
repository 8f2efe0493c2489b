//! Deletes a StatefulSet and creates it again, with its pods and claims kept.

use std::time::Duration;

use serde_json::Value;

use super::protocol::{Attempt, Protocol};
use super::selector::Selector;
use super::{Action, Failure, FailureKind, Outcome, Request, Resource, failure};
use crate::analysis::{Analysis, Planning};
use crate::record::Record;
use crate::report::Transition;
use crate::{Report, Verdict, json, patch};

/// The pauses between looks at a set that is being deleted, in milliseconds: half a minute in all.
const DELETION_PAUSES: [u64; 12] =
    [100, 200, 400, 800, 1500, 2000, 3000, 4000, 4000, 4000, 5000, 5000];

impl Protocol {
    pub async fn replace(&self, plan: Analysis, live: &Value, planning: Planning) -> Attempt {
        let Analysis { mut report, mut write, mut record, postponed, kept_places, .. } = plan;
        if !(self.is_stateful_set && self.options.allow_replace)
            || self.options.postpone_replacement
        {
            return Err(self.replacement_needed(&report));
        }
        // managedFields will credit the owner with all of the new object.
        record.keep(kept_places);
        write.merged = patch::without_server_fields(write.merged);
        let object = |record: &Record| self.object_with(&write, record);
        self.validate(object(&record), live)
            .await
            .map_err(|failure| failure.adding("nothing was deleted"))?;
        self.refuse_stranding(&write.merged, live).await?;

        let mut foreseen = write.merged.clone();
        let mut template_changed = report.template_changed();
        if let Ok(answer) = self.probe(&object(&record)).await {
            self.learn(&mut record, &answer, planning)?;
            template_changed = self.template_differs(&answer, live);
            foreseen["spec"] = answer["spec"].clone();
        }
        let transition = self.transition(live, &foreseen);
        report.conclude(Transition { template_changed, adopts_pods: true, ..transition });
        if report.rolls() && self.options.postpone_roll {
            let postponed = [report.changes(), &postponed].concat();
            return Ok(Outcome { postponed, ..self.unwritten(Action::Postponed, report, live) });
        }
        self.call_on(Request::orphan(&self.name, live).dry(), live).await?;
        if let Some(outcome) =
            self.stop_before_write(Action::Replaced, &report, live, &foreseen).await?
        {
            return Ok(Outcome { postponed, ..outcome });
        }

        let saved_in = self.save_replacement(&object(&record), live).await;
        report.notes.extend(saved_in.as_ref().err().map(|failure| {
            format!("an interrupted replacement could not have been resumed in full: {failure}")
        }));
        let saved_in = saved_in.ok().flatten();
        if let Err(failure) = self.call_on(Request::orphan(&self.name, live), live).await {
            // Without an answer the deletion may have happened, and the next sync needs the copy.
            if failure.kind() != FailureKind::Unreachable {
                self.discard_saved_replacement(saved_in.as_deref()).await;
            }
            return Err(failure);
        }
        let stored = self.create_again(object(&record), live, saved_in.as_deref()).await?;
        self.learn(&mut record, &stored, planning)?;
        Ok(Outcome { postponed, ..self.written(Action::Replaced, report, stored, &record) })
    }

    /// Waits until the garbage collector has released the old object's pods.
    pub async fn create_again(
        &self,
        object: Value,
        old: &Value,
        saved_in: Option<&str>,
    ) -> Attempt<Value> {
        const RESUME: &str = "the pods keep running, and the next sync finishes the job";
        self.await_deletion(old).await.map_err(|failure| failure.adding(RESUME))?;
        let created = self.call(Request::create(object, self.manager()), old).await;
        let stored = created.map_err(|failure| failure.adding(RESUME))?;
        self.discard_saved_replacement(saved_in).await;
        Ok(stored)
    }

    async fn await_deletion(&self, old: &Value) -> Attempt<()> {
        let Some(uid) = json::metadata(old, "uid") else { return Ok(()) };
        let mut pauses = DELETION_PAUSES.into_iter().map(Duration::from_millis);
        loop {
            let live = self.get().await?;
            if json::metadata(&live, "uid") != Some(uid) {
                return Ok(());
            }
            self.driver.wait(pauses.next().ok_or_else(|| still_terminating(&live))?).await?;
        }
    }

    fn replacement_needed(&self, report: &Report) -> Failure {
        let immutable =
            report.changes().iter().filter(|change| change.impact() == Verdict::Replace);
        let paths: Vec<String> =
            immutable.take(5).map(|change| change.path().to_string()).collect();
        let advice = if self.is_stateful_set {
            "allow replacing it (--allow-replace), which adopts its pods and claims"
        } else {
            "delete the object and sync again"
        };
        let message =
            format!("an update cannot change {}; undo that, or {advice}", paths.join(", "));
        Failure::new(FailureKind::ReplacementNeeded, message).during(report)
    }

    /// The server validates a create before it notices that the name is taken.
    async fn validate(&self, object: Value, live: &Value) -> Attempt<()> {
        let request = Request::create(object, self.manager()).dry();
        let reply = self.send(&request).await?;
        if reply.is_success() || failure::classify(&reply) == FailureKind::Conflict {
            return Ok(());
        }
        Err(self.failure(&request, &reply, live))
    }

    async fn refuse_stranding(&self, new: &Value, live: &Value) -> Attempt<()> {
        let pods = self.owned(Resource::PODS, live).await.unwrap_or_default();
        if pods.is_empty() && live["spec"]["replicas"] == 0 {
            return Ok(());
        }
        let claim_names = |set: &Value| -> Vec<Value> {
            let templates = set["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten();
            templates.map(|template| template["metadata"]["name"].clone()).collect()
        };
        let (selector, old_claims) = (Selector::of(new), claim_names(live));
        let cause = if !pods
            .iter()
            .chain([&live["spec"]["template"]])
            .all(|pod| selector.selects(pod))
        {
            "the new selector does not match the running pods; add the new labels to the template first, \
             and change the selector once the pods have rolled"
                .to_owned()
        } else if let Some(added) =
            claim_names(new).into_iter().find(|name| !old_claims.contains(name))
        {
            format!(
                "the running pods cannot gain the new claim template {added}; scale to zero first"
            )
        } else {
            return Ok(());
        };
        Err(Self::refused_replacement(&cause))
    }

    pub fn refused_replacement(cause: &str) -> Failure {
        let message = format!("the StatefulSet was not replaced: {cause}");
        Failure::new(FailureKind::ReplacementRefused, message)
    }

    /// The pods or revisions that carry a set's labels and name.
    pub async fn owned(&self, resource: Resource, set: &Value) -> Attempt<Vec<Value>> {
        let request = Request::list(resource, Selector::of(set).to_query());
        let mut reply = self.send(&request).await?;
        if !reply.is_success() && failure::classify(&reply) != FailureKind::NotFound {
            return Err(self.failure(&request, &reply, set));
        }
        let Some(Value::Array(mut items)) = json::remove(&mut reply.body, "items") else {
            return Ok(Vec::new());
        };
        let stem =
            |item: &Value| Some(json::metadata(item, "name")?.rsplit_once('-')?.0.to_owned());
        items.retain(|item| stem(item).as_deref() == Some(&self.name));
        Ok(items)
    }
}

fn still_terminating(set: &Value) -> Failure {
    let finalizers = json::items(&set["metadata"]["finalizers"]).iter().filter_map(Value::as_str);
    let finalizers = Vec::from_iter(finalizers);
    let cause = if finalizers.contains(&"orphan") {
        "the garbage collector has not removed its finalizer `orphan`; \
         check kube-controller-manager, which envtest does not have"
            .to_owned()
    } else {
        format!("it waits for its finalizers ({}); check their controllers", finalizers.join(", "))
    };
    let message = format!("the old StatefulSet is still being deleted: {cause}");
    Failure::new(FailureKind::Terminating, message)
}
