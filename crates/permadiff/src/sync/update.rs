//! Brings an existing object to its desired state with the smallest write, or none.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::protocol::{Attempt, Protocol};
use super::recheck::Recheck;
use super::{Action, Failure, FailureKind, Memory, Outcome, Request, admission};
use crate::analysis::{self, Analysis, Basis, Inputs, Planning};
use crate::patch::Write;
use crate::record::{self, Admitted, FieldSet, Record};
use crate::report::{Transition, notes};
use crate::{Change, Comparer, Verdict, json, object};

/// A plan from which dry runs have taken all that admission would undo.
enum Tested {
    Absorbed(Analysis),
    Effective { plan: Analysis, answer: Value },
    Immutable(Analysis),
}

/// What one attempt knows about its object.
#[derive(Clone)]
pub(super) struct Knowledge<'a> {
    pub live: &'a Value,
    pub comparer: Cow<'a, Comparer>,
    pub remembered: Option<Record>,
    /// What dry runs have shown in this attempt.
    pub admitted: Vec<Admitted>,
    pub trusts_past_admission: bool,
}

impl Protocol {
    pub async fn update(&self, live: &Value) -> Attempt {
        let memory = self.memory_of(live);
        let mut known = Knowledge {
            live,
            comparer: Cow::Borrowed(&self.comparer),
            remembered: memory.and_then(Memory::record),
            admitted: Vec::new(),
            trusts_past_admission: true,
        };
        let first = self.plan(&known, Planning::Nothing)?;
        self.refuse_other_controller(live).map_err(|failure| failure.during(&first.report))?;
        let is_in_sync = first.report.verdict() == Verdict::InSync;

        let is_due = memory.zip(self.now).is_some_and(|(memory, now)| memory.is_recheck_due(now));
        let mut caveat = None;
        if first.relies_on_admission && (!is_in_sync || is_due || self.options.recheck_admission) {
            match self.recheck(&known).await? {
                Recheck::Confirmed => {}
                Recheck::Outdated(admitted) => {
                    known = Knowledge { admitted, trusts_past_admission: false, ..known };
                }
                Recheck::Unanswered(failure) => {
                    caveat = Some(notes::admission_unanswered(&failure))
                }
            }
        }

        let mut outcome = if is_in_sync && known.trusts_past_admission {
            self.unchanged(first, live)
        } else {
            // Without a record, what a create-only webhook did looks like a reason to restart.
            if first.old_record.is_none()
                && first.report.verdict() >= Verdict::Roll
                && let Ok(answer) = self.probe(&self.desired).await
            {
                known.admitted = admission::merge(&known.admitted, self.all_departures(&answer)?);
            }
            let result = match self.converge(&mut known).await {
                Err(failure) if self.may_postpone(&failure) => {
                    self.postpone_replacement(&known).await
                }
                result => result,
            };
            result.map_err(|failure| failure.during(&first.report))?
        };
        outcome.report.notes.extend(caveat);
        Ok(outcome)
    }

    /// Two parents that build one child would take it from each other for ever. As in
    /// controller-runtime, a parent that was deleted and created again is still the same one.
    fn refuse_other_controller(&self, live: &Value) -> Attempt<()> {
        let name = |object| {
            let reference = object::controller(object)?;
            let text = |key| reference[key].as_str().unwrap_or_default();
            Some((object::group(text("apiVersion")), text("kind"), text("name")))
        };
        match (name(&self.desired), name(live)) {
            (Some(ours), Some(theirs @ (_, kind, name))) if ours != theirs => Err(Failure::new(
                FailureKind::AlreadyOwned,
                format!(
                    "the object is already controlled by {kind} {name}; \
                     give yours another name, or remove that owner reference first"
                ),
            )),
            _ => Ok(()),
        }
    }

    fn unchanged(&self, analysis: Analysis, live: &Value) -> Outcome {
        let Analysis { mut report, relies_on_admission, old_record, .. } = analysis;
        let mut memory = self.memory_of(live).cloned();
        let empty = || Memory::empty(live, self.manager());
        if let Some(now) = self.now.filter(|_| relies_on_admission) {
            memory.get_or_insert_with(empty).schedule_recheck(now);
        }
        if old_record.is_none() {
            let memory = memory.get_or_insert_with(empty);
            if memory.found_in_sync(&self.desired, live) == Some(true) {
                report.removals_checked = true;
                report.notes.retain(|note| !note.starts_with(notes::NO_EVIDENCE));
            }
            memory.note_in_sync(&self.desired, live, report.removals_checked);
        }
        Outcome { memory, ..self.unwritten(Action::Unchanged, report, live) }
    }

    pub async fn converge(&self, known: &mut Knowledge<'_>) -> Attempt {
        let live = known.live;
        let (whole, answer) = match self.test(known, Planning::Everything).await? {
            Tested::Absorbed(plan) => return self.store_record(plan, live).await,
            Tested::Effective { plan, answer } => (plan, Some(answer)),
            Tested::Immutable(plan) => (plan, None),
        };
        let rolls = whole.report.rolls();
        match answer {
            Some(_) if rolls && is_scaling(whole.report.changes()) => {
                return self.scale(whole, live).await;
            }
            _ if rolls && self.options.postpone_roll => {}
            Some(answer) => return self.patch(whole, &answer, live, Planning::Everything).await,
            None => return self.replace(whole, live, Planning::Everything).await,
        }

        let planning = Planning::AllButRoll;
        let is_count = |change: &Change| is_scaling(std::slice::from_ref(change));
        let (outcome, postponed) = match self.test(known, planning).await? {
            Tested::Effective { plan, answer } if !plan.report.rolls() => {
                let postponed = plan.postponed.clone();
                (self.patch(plan, &answer, live, planning).await?, postponed)
            }
            // A webhook changes the template at any write, so only `/scale` is safe.
            Tested::Effective { mut plan, .. } if plan.report.changes().iter().any(is_count) => {
                let mut postponed = plan.report.retain_changes(is_count, &self.desired, live);
                postponed.append(&mut plan.postponed);
                // Nothing else is written, so what the owner had set is still there.
                plan.record.sent =
                    plan.old_record.take().map_or(FieldSet::Unknown.into(), |old| old.sent);
                (self.scale(plan, live).await?, postponed)
            }
            Tested::Immutable(plan) => return self.replace(plan, live, planning).await,
            _ => {
                let postponed = whole.report.changes().to_vec();
                (self.unwritten(Action::Postponed, whole.report, live), postponed)
            }
        };
        Ok(Outcome { postponed, ..outcome })
    }

    pub fn plan(&self, known: &Knowledge<'_>, planning: Planning) -> Attempt<Analysis> {
        let inputs = Inputs {
            previous: self.previous.as_ref(),
            record: known.remembered.as_ref(),
            admitted: &known.admitted,
            trusts_past_admission: known.trusts_past_admission,
            rules_from: Some(self.rules_source(known.live)),
            edits_live: self.options.edits_live,
            ..Inputs::new(Basis::Evidence, planning)
        };
        let mut plan = analysis::run(&known.comparer, &self.desired, known.live, inputs)?;
        plan.record.add_altered(&plan.altered_items);
        if let Some(held_back) = &self.held_back {
            held_back.amend(&mut plan);
        }
        Ok(plan)
    }

    fn patch_request(&self, write: &Write, live: &Value, record: &Record) -> Request {
        let patch =
            write.patch(live, self.manager(), self.annotation(record, &write.merged).as_deref());
        Request::patch(&self.name, patch, self.manager())
    }

    pub async fn dry_run(&self, plan: &Analysis, live: &Value) -> Attempt<Value> {
        let request = self.patch_request(&plan.write, live, &plan.record).dry();
        let answer = self.call_on(request, live).await?;
        // An empty answer would pass for one in which admission undid the write.
        let version = |object| json::metadata(object, "resourceVersion");
        if version(live).is_some() && version(&answer).is_none() {
            let cause = "the answer to a dry run is not the patched object, as with a fake client \
                that has no dry runs; use one that has, or a real API server";
            return Err(Failure::new(FailureKind::Input, cause));
        }
        Ok(answer)
    }

    async fn test(&self, known: &mut Knowledge<'_>, planning: Planning) -> Attempt<Tested> {
        let live = known.live;
        let (mut may_resend, mut may_narrow) = (true, true);
        loop {
            let mut plan = self.plan(known, planning)?;
            if plan.report.changes().is_empty() {
                return Ok(Tested::Absorbed(plan));
            }
            let answer = match self.dry_run(&plan, live).await {
                Err(failure) if plan.report.needs_replacement() && is_refusal(&failure) => {
                    return Ok(Tested::Immutable(plan));
                }
                answer => answer?,
            };
            let absorbed = self.absorbed(&plan, &answer, live)?;
            let changes = plan.report.changes().iter().zip(&absorbed);
            let undone: Vec<_> = changes.filter_map(|(change, is)| is.then_some(change)).collect();
            if undone.iter().any(|change| change.impact() == Verdict::Replace) {
                return Ok(Tested::Immutable(plan));
            }
            if std::mem::take(&mut may_resend)
                && let Some(comparer) = self.resending_resources(&plan, &undone)
            {
                let resending = Knowledge { comparer: Cow::Owned(comparer), ..known.clone() };
                if self.takes_effect(&undone, &resending, planning).await? {
                    *known = resending;
                    continue;
                }
            }
            let undone = plan.as_admitted.iter().zip(&absorbed).filter(|(_, absorbed)| **absorbed);
            let undone = admission::merge(&[], undone.map(|(seen, _)| *seen));
            let mut admitted = admission::merge(&known.admitted, undone.iter().copied());
            // "Any value" excuses neither a missing one nor another manager's, but this dry run does.
            if admitted == known.admitted && std::mem::take(&mut may_narrow) {
                admitted
                    .iter_mut()
                    .for_each(|entry| *entry = entry.among(&undone).unwrap_or(*entry));
            }
            if admitted != known.admitted {
                known.admitted = admitted;
                continue;
            }
            plan.report.accept_as_update();
            plan.report.conclude(self.transition(live, &answer));
            return Ok(Tested::Effective { plan, answer });
        }
    }

    /// Whether a change that admission undid takes effect under another comparer's plan.
    async fn takes_effect(
        &self,
        undone: &[&Change],
        known: &Knowledge<'_>,
        planning: Planning,
    ) -> Attempt<bool> {
        let plan = self.plan(known, planning)?;
        let Ok(answer) = self.dry_run(&plan, known.live).await else { return Ok(false) };
        let absorbed = self.absorbed(&plan, &answer, known.live)?;
        let mut effective =
            plan.report.changes().iter().zip(absorbed).filter(|(_, absorbed)| !absorbed);
        Ok(effective.any(|(change, _)| undone.iter().any(|before| before.path() == change.path())))
    }

    async fn patch(
        &self,
        plan: Analysis,
        answer: &Value,
        live: &Value,
        planning: Planning,
    ) -> Attempt {
        let Analysis { report, write, mut record, .. } = plan;
        let request = |record: &Record| self.patch_request(&write, live, record);
        self.confirm(&mut record, answer, planning, request, live).await?;
        if let Some(outcome) =
            self.stop_before_write(Action::Patched, &report, live, answer).await?
        {
            return Ok(outcome);
        }
        let stored = self.call_on(request(&record), live).await?;
        self.learn(&mut record, &stored, planning)?;
        Ok(self.written(Action::Patched, report, stored, &record))
    }

    /// Stores what was learned, unless even that write would change the template or cannot be made.
    async fn store_record(&self, plan: Analysis, live: &Value) -> Attempt {
        let Analysis { report, write, mut record, .. } = plan;
        let annotation = self.annotation(&record, &write.merged);
        let request = |record: &Record| self.patch_request(&write, live, record);
        let mut stored = None;
        if !self.options.dry_run
            && annotation.as_deref() != record::stored(live, self.manager())
            && let Some(answer) = self.try_to_store(request(&record).dry(), live).await?
            && !self.template_differs(&answer, live)
            && self.stop_before_write(Action::Absorbed, &report, live, live).await?.is_none()
        {
            // Admission sees this write too, and may change other fields in it.
            let mut learned = record.clone();
            self.learn(&mut learned, &answer, Planning::Everything)?;
            stored = self.try_to_store(request(&learned), live).await?;
            if let Some(stored) = &stored {
                self.learn(&mut learned, stored, Planning::Everything)?;
                record = learned;
            }
        }
        Ok(self.written(Action::Absorbed, report, stored.unwrap_or_else(|| live.clone()), &record))
    }

    /// The record can stay in memory, so no failure to store it fails the sync. A conflict is
    /// worth another attempt, though: a status update right after a write often causes one.
    async fn try_to_store(&self, request: Request, live: &Value) -> Attempt<Option<Value>> {
        match self.call(request, live).await {
            Err(failure) if self.will_retry(&failure) => Err(failure),
            result => Ok(result.ok()),
        }
    }

    /// Webhooks for a workload do not see writes to its `/scale`.
    async fn scale(&self, plan: Analysis, live: &Value) -> Attempt {
        let Analysis { mut report, write, record, .. } = plan;
        report.conclude(Transition::new(&self.desired, live, false));
        let replicas = write.merged["spec"]["replicas"].as_u64().unwrap_or(1);
        let count = json!({"op": "add", "path": "/spec/replicas", "value": replicas});
        let patch = Write::precondition(live).into_iter().chain([count]).collect();
        let request = Request::patch(&self.name, patch, self.manager()).on_scale();
        let why = "a webhook would restart the pods at any other write of the replica count";
        self.call_on(request.clone().dry(), live).await.map_err(|failure| failure.adding(why))?;

        let mut foreseen = live.clone();
        json::child_object(&mut foreseen, "spec")["replicas"] = replicas.into();
        if let Some(outcome) =
            self.stop_before_write(Action::Scaled, &report, live, &foreseen).await?
        {
            return Ok(outcome);
        }
        self.call_on(request, live).await?;
        let stored = self.get().await?;
        Ok(self.written(Action::Scaled, report, stored, &record))
    }
}

fn is_scaling(changes: &[Change]) -> bool {
    matches!(changes, [only] if only.path().to_string() == "spec.replicas")
}

pub(super) fn is_refusal(failure: &Failure) -> bool {
    matches!(failure.kind(), FailureKind::Invalid | FailureKind::ReplacementNeeded)
}
