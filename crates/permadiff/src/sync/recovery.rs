//! Finishes a replacement that was interrupted between the delete and the create.
//!
//! Before the delete, the new StatefulSet is left as an annotation, the keepsake, on the newest
//! ControllerRevision, which outlives its orphaned owner just as the pods do.

use serde_json::{Value, json};

use super::protocol::{Attempt, Protocol};
use super::{Action, FailureKind, Outcome, Request, Resource};
use crate::analysis::{self, Basis, Job, Planning};
use crate::{json, patch, record};

const KEEPSAKE: &str = "permadiff/replacement";

impl Protocol {
    pub fn is_being_replaced(&self, live: &Value) -> bool {
        self.is_stateful_set
            && self.options.allow_replace
            && json::metadata(live, "deletionTimestamp").is_some()
    }

    /// Gives the name of the revision that holds it, if the set has one.
    pub async fn leave_keepsake(
        &self,
        replacement: &Value,
        live: &Value,
    ) -> Attempt<Option<String>> {
        let revisions = self.owned(Resource::REVISIONS, live).await?;
        let Some(revision) = newest(&revisions) else { return Ok(None) };
        let name = json::metadata(revision, "name").unwrap_or_default();
        let operation = match revision["metadata"]["annotations"] {
            Value::Object(_) => {
                json!({"op": "add", "path": keepsake_pointer(), "value": replacement.to_string()})
            }
            _ => {
                json!({"op": "add", "path": "/metadata/annotations", "value": {KEEPSAKE: replacement.to_string()}})
            }
        };
        self.patch_revision(name, operation).await?;
        Ok(Some(name.to_owned()))
    }

    /// A keepsake that stays behind does no harm while its revision has an owner.
    pub async fn clear_keepsake(&self, revision: Option<&str>) {
        if let Some(name) = revision {
            self.patch_revision(name, json!({"op": "remove", "path": keepsake_pointer()}))
                .await
                .ok();
        }
    }

    async fn patch_revision(&self, name: &str, operation: Value) -> Attempt<Value> {
        let request =
            Request::patch(name, json!([operation]), self.manager()).on(Resource::REVISIONS);
        self.call(request, &json::NULL).await
    }

    /// `None` if no earlier StatefulSet left anything behind.
    pub async fn finish_replacement(&self, leaving: &Value) -> Attempt<Option<Outcome>> {
        let mut revisions = match self.owned(Resource::REVISIONS, &self.desired).await {
            Err(failure)
                if matches!(failure.kind(), FailureKind::Forbidden | FailureKind::Invalid) =>
            {
                Vec::new()
            }
            revisions => revisions?,
        };
        // An owned revision of a set that is gone is on its way out, and the pods with it.
        revisions.retain(|revision| {
            !leaving.is_null() || json::is_zero(&revision["metadata"]["ownerReferences"])
        });
        let revision = newest(&revisions);
        let keepsake = revision
            .and_then(|r| serde_json::from_str(json::annotation(r, KEEPSAKE)?).ok())
            .filter(Value::is_object);
        let holder =
            revision.filter(|_| keepsake.is_some()).and_then(|r| json::metadata(r, "name"));
        let old = match (keepsake, revision) {
            _ if !leaving.is_null() => leaving.clone(),
            (Some(keepsake), _) => keepsake,
            (None, Some(revision)) => self.rebuild(revision).await,
            (None, None) => return Ok(None),
        };

        let job = Job::new(
            Basis::Evidence,
            if self.options.postpone_roll {
                Planning::AllButTemplate
            } else {
                Planning::Everything
            },
        );
        let mut plan = analysis::run(&self.comparer, &self.desired, &old, job)?;
        plan.report.notes.push("this finishes a replacement that was interrupted".to_owned());
        plan.write.merged = patch::without_server_fields(plan.write.merged);
        if let Some(finalizers) =
            plan.write.merged.pointer_mut("/metadata/finalizers").and_then(Value::as_array_mut)
        {
            finalizers.retain(|name| name != "orphan" && name != "foregroundDeletion");
        }
        let object =
            |record: &_| plan.write.object(self.manager(), self.annotation(record).as_deref());
        if let Some(answer) = self.probe(&object(&plan.record)).await {
            self.learn(&mut plan.record, &answer, job.planning)?;
        }
        let object = object(&plan.record);
        if let Some(outcome) =
            self.stop_before_write(Action::Replaced, &plan.report, leaving, &object).await?
        {
            return Ok(Some(Outcome { postponed: plan.postponed, ..outcome }));
        }
        let stored = self.create_again(object, leaving, holder).await?;
        self.learn(&mut plan.record, &stored, job.planning)?;
        Ok(Some(Outcome {
            postponed: plan.postponed,
            ..self.written(Action::Replaced, plan.report, stored, &plan.record)
        }))
    }

    /// The old StatefulSet, as far as its revision and its pods show it.
    async fn rebuild(&self, revision: &Value) -> Value {
        let mut old = self.desired.clone();
        let mut template = revision["data"]["spec"]["template"].clone();
        json::remove(&mut template, "$patch");
        json::child_object(&mut old, "spec")["template"] = template;
        // A revision gets the annotations that its set had when the template was written.
        record::stamp(&mut old, self.manager(), record::stored(revision, self.manager()));
        if old["spec"]["replicas"].is_null()
            && let Ok(pods) = self.owned(Resource::PODS, &self.desired).await
        {
            let ordinal =
                |pod: &Value| json::metadata(pod, "name")?.rsplit_once('-')?.1.parse::<u32>().ok();
            let first = old["spec"]["ordinals"]["start"].as_u64().unwrap_or(0);
            let end = pods.iter().filter_map(ordinal).max().map_or(0, |last| u64::from(last) + 1);
            old["spec"]["replicas"] = end.saturating_sub(first).into();
        }
        old
    }
}

fn newest(revisions: &[Value]) -> Option<&Value> {
    revisions.iter().max_by_key(|revision| revision["revision"].as_i64())
}

fn keepsake_pointer() -> String {
    json::pointer("/metadata/annotations", KEEPSAKE)
}
