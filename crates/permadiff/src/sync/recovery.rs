//! Creates a StatefulSet over the pods that an earlier one left, as an interrupted replacement does.
//!
//! Before its delete, a replacement saves the new StatefulSet in an annotation of the newest
//! ControllerRevision, which outlives its orphaned owner just as the pods do. That copy may be old
//! or edited by the time it is read, so the pods and the revision have the last word.

use serde_json::{Value, json};

use super::protocol::{Attempt, Protocol};
use super::{Action, FailureKind, Outcome, Request, Resource, admission};
use crate::analysis::{self, Basis, Inputs, Planning};
use crate::object::{self, POD_TEMPLATE};
use crate::record::{self, Record};
use crate::report::Transition;
use crate::{Change, json, patch};

const SAVED_REPLACEMENT: &str = "permadiff/replacement";

const FINISHES: &str = "this finishes a replacement that was interrupted, and adopts its pods";
const TEMPLATE_UNKNOWN: &str = "this adopts the pods of an earlier StatefulSet; \
    no ControllerRevision could be read to tell whether they have this template";
const KEEPS_PODS: &str =
    "the replica count keeps every pod that the old StatefulSet left; the next sync may lower it";

/// What a StatefulSet that is gone, or going, has left behind.
pub(super) struct Orphans {
    /// `None` without the right to list them.
    pods: Option<Vec<Value>>,
    /// The newest ControllerRevision.
    revision: Option<Value>,
}

impl Orphans {
    /// Widens a set's range of ordinals until its controller would keep every pod.
    /// Tells whether that was needed.
    fn cover(&self, set: &mut Value) -> bool {
        let ordinal = |pod| json::metadata(pod, "name")?.rsplit_once('-')?.1.parse::<u32>().ok();
        let ordinals = || self.pods.iter().flatten().filter_map(ordinal).map(u64::from);
        let (Some(lowest), Some(highest)) = (ordinals().min(), ordinals().max()) else {
            return false;
        };
        let spec = json::child_object(set, "spec");
        let start = spec["ordinals"]["start"].as_u64().unwrap_or(0);
        let end = start.saturating_add(spec["replicas"].as_u64().unwrap_or(1));
        if lowest < start {
            spec["ordinals"] = json!({"start": lowest});
        }
        let leaves_some_out = lowest < start || highest >= end;
        if leaves_some_out {
            spec["replicas"] = (end.max(highest + 1) - start.min(lowest)).into();
        }
        leaves_some_out
    }
}

impl Protocol {
    pub fn is_being_replaced(&self, live: &Value) -> bool {
        self.is_stateful_set
            && self.options.allow_replace
            && json::metadata(live, "deletionTimestamp").is_some()
    }

    /// Gives the name of the revision that holds the copy, if the set has one.
    pub async fn save_replacement(
        &self,
        replacement: &Value,
        live: &Value,
    ) -> Attempt<Option<String>> {
        let Some(revision) = newest(self.owned(Resource::REVISIONS, live).await?) else {
            return Ok(None);
        };
        let name = json::metadata(&revision, "name").unwrap_or_default();
        let (path, value) = match (&revision["metadata"]["annotations"], replacement.to_string()) {
            (Value::Object(_), text) => (saved_pointer(), json!(text)),
            (_, text) => ("/metadata/annotations".to_owned(), json!({SAVED_REPLACEMENT: text})),
        };
        self.patch_revision(name, json!({"op": "add", "path": path, "value": value})).await?;
        Ok(Some(name.to_owned()))
    }

    /// A copy that stays behind does no harm, so a failure to remove it is none of the sync.
    pub async fn discard_saved_replacement(&self, revision: Option<&str>) {
        if let Some(name) = revision {
            self.patch_revision(name, json!({"op": "remove", "path": saved_pointer()})).await.ok();
        }
    }

    async fn patch_revision(&self, name: &str, operation: Value) -> Attempt<Value> {
        let request =
            Request::patch(name, json!([operation]), self.manager()).on(Resource::REVISIONS);
        self.call(request, &json::NULL).await
    }

    /// `None` if there are no pods to adopt. `leaving` is the old set while it still exists.
    pub async fn find_orphans(&self, leaving: &Value) -> Attempt<Option<Orphans>> {
        let pods = self.orphaned(Resource::PODS, leaving).await?;
        if leaving.is_null() && pods.as_ref().is_some_and(Vec::is_empty) {
            return Ok(None);
        }
        let revision = self.orphaned(Resource::REVISIONS, leaving).await?.and_then(newest);
        let has_any = !leaving.is_null() || pods.is_some() || revision.is_some();
        Ok(has_any.then_some(Orphans { pods, revision }))
    }

    /// `None` if they may not be listed.
    async fn orphaned(&self, resource: Resource, leaving: &Value) -> Attempt<Option<Vec<Value>>> {
        let mut items = match self.owned(resource, &self.desired).await {
            Err(failure)
                if matches!(failure.kind(), FailureKind::Forbidden | FailureKind::Invalid) =>
            {
                return Ok(None);
            }
            items => items?,
        };
        // What a set that is gone still owns is on its way out.
        items.retain(|item| {
            (!leaving.is_null() || json::is_zero(&item["metadata"]["ownerReferences"]))
                && json::metadata(item, "deletionTimestamp").is_none()
        });
        Ok(Some(items))
    }

    /// Creates the set so that it adopts every pod, and restarts none unless desired says so.
    pub async fn adopt_orphans(&self, orphans: Orphans, leaving: &Value) -> Attempt {
        let saved = orphans.revision.as_ref().and_then(|revision| self.saved_in(revision));
        let holder = saved.as_ref().and(orphans.revision.as_ref());
        let is_counted = orphans.pods.is_some() || saved.is_some() || !leaving.is_null();
        let (mut old, record) = match leaving {
            Value::Null => self.reconstruct(orphans.revision.as_ref(), saved),
            _ => (leaving.clone(), None),
        };
        orphans.cover(&mut old);
        if !is_counted && old["spec"]["replicas"].is_null() {
            return Err(Self::refused_replacement(
                "an earlier StatefulSet left a revision, and its pods cannot be counted; \
                 grant `list` on pods, or set spec.replicas",
            ));
        }

        let planning =
            if self.options.postpone_roll { Planning::AllButRoll } else { Planning::Everything };
        let inputs = Inputs { record: record.as_ref(), ..Inputs::new(Basis::Evidence, planning) };
        let mut plan = analysis::run(&self.comparer, &self.desired, &old, inputs)?;
        let is_scaling = |change: &Change| {
            matches!(change.path().fields().nth(1), Some("replicas" | "ordinals"))
        };
        // Scaling down waits for the next sync, which says what it deletes.
        let keeps_pods = orphans.cover(&mut plan.write.merged);
        if keeps_pods {
            plan.postponed.extend(plan.report.retain_changes(
                |c| !is_scaling(c),
                &self.desired,
                &old,
            ));
            plan.report.notes.push(KEEPS_PODS.to_owned());
        }
        let is_known = !leaving.is_null() || orphans.revision.is_some();
        plan.report.notes.push(if is_known { FINISHES } else { TEMPLATE_UNKNOWN }.to_owned());
        let template_changed = plan.report.template_changed() || !is_known;
        let write = Transition::new(&self.desired, &old, template_changed);
        let foreseen = Some(&plan.write.merged);
        plan.report.conclude(Transition { foreseen, adopts_pods: true, ..write });

        plan.record.keep(plan.kept_places);
        plan.write.merged = patch::without_server_fields(plan.write.merged);
        if let Some(finalizers) =
            plan.write.merged.pointer_mut("/metadata/finalizers").and_then(Value::as_array_mut)
        {
            finalizers.retain(|name| name != "orphan" && name != "foregroundDeletion");
        }
        let object = |record: &_| self.object_with(&plan.write, record);
        let learn = |record: &mut Record, answer: &Value| {
            // A count that waits for the next sync is not admission's doing.
            let mut answer = answer.clone();
            for name in ["replicas", "ordinals"].into_iter().filter(|_| keeps_pods) {
                json::child_object(&mut answer, "spec")[name] = self.desired["spec"][name].clone();
            }
            self.learn(record, &answer, planning)
        };
        if let Ok(answer) = self.probe(&object(&plan.record)).await {
            learn(&mut plan.record, &answer)?;
        }
        let object = object(&plan.record);
        let action = if is_known { Action::Replaced } else { Action::Created };
        if let Some(outcome) =
            self.stop_before_write(action, &plan.report, leaving, &object).await?
        {
            return Ok(Outcome { postponed: plan.postponed, ..outcome });
        }
        let holder = holder.and_then(|revision| json::metadata(revision, "name"));
        let stored = self.create_again(object, leaving, holder).await?;
        learn(&mut plan.record, &stored)?;
        let outcome = self.written(action, plan.report, stored, &plan.record);
        Ok(Outcome { postponed: plan.postponed, ..outcome })
    }

    /// The copy in a revision's annotation, if it is one of this very set.
    fn saved_in(&self, revision: &Value) -> Option<Value> {
        let saved: Value =
            serde_json::from_str(json::annotation(revision, SAVED_REPLACEMENT)?).ok()?;
        let is_same = |pointer: &&str| saved.pointer(pointer) == self.desired.pointer(pointer);
        let identity = ["/apiVersion", "/kind", "/metadata/name", "/spec/selector"];
        identity.iter().all(is_same).then_some(saved)
    }

    /// The old set as far as it can be known, and the record that goes with it.
    fn reconstruct(
        &self,
        revision: Option<&Value>,
        saved: Option<Value>,
    ) -> (Value, Option<Record>) {
        let read = |object| Record::parse(record::stored(object, self.manager())?).ok();
        // A revision gets the annotations that its set had when the template was written.
        let (saved_record, template_record) =
            (saved.as_ref().and_then(read), revision.and_then(read));
        // Without such a record, only the copy knows what desired has removed from the template.
        let keeps_template = saved.is_some() && template_record.is_none();
        let mut old = saved.unwrap_or_else(|| self.desired.clone());
        if let Some(template) = revision.and_then(object::pod_template).filter(|_| !keeps_template)
        {
            let [spec, name] = POD_TEMPLATE;
            json::child_object(&mut old, spec)[name] = template.clone();
            json::remove(&mut old[spec][name], "$patch");
        }
        let record = match (saved_record, template_record) {
            (Some(saved), Some(template)) => {
                let mut sent = saved.sent.get().clone();
                sent.replace_part(&POD_TEMPLATE, Some(template.sent.get()));
                let admitted = admission::merge(&saved.admitted, template.admitted);
                Some(Record { sent: sent.into(), admitted, ..saved })
            }
            (saved, template) => saved.or(template),
        };
        (old, record)
    }
}

fn newest(revisions: Vec<Value>) -> Option<Value> {
    revisions.into_iter().max_by_key(|revision| revision["revision"].as_i64())
}

fn saved_pointer() -> String {
    json::pointer("/metadata/annotations", SAVED_REPLACEMENT)
}
