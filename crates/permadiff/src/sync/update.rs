//! Brings an existing object to its desired state with the smallest write, or none.

use serde_json::{Value, json};

use super::protocol::{Attempt, Protocol};
use super::{Action, Failure, FailureKind, Outcome, Request, admission};
use crate::analysis::{self, Analysis, Job, Planning};
use crate::evidence::claims::Claims;
use crate::patch::Write;
use crate::record::{Admitted, Record};
use crate::{Change, Comparer, Verdict};

/// A plan from which dry runs have taken all that admission would undo.
enum Tested {
    Absorbed(Analysis),
    Effective { plan: Analysis, answer: Value },
    Immutable(Analysis),
}

/// What one attempt knows about its object.
struct Knowledge<'a> {
    live: &'a Value,
    comparer: Comparer,
    remembered: Option<Record>,
    admitted: Vec<Admitted>,
}

impl Protocol {
    pub async fn update(&self, live: &Value) -> Attempt {
        let remembered =
            self.memory.as_ref().and_then(|memory| memory.recall(live, self.manager()));
        let job = self.job(Planning::Nothing, remembered.as_ref());
        let Analysis { report, old_record, .. } =
            analysis::run(&self.comparer, &self.desired, live, job)?;
        if report.verdict() == Verdict::InSync {
            return Ok(self.unwritten(Action::Unchanged, report, live));
        }
        let mut known =
            Knowledge { live, comparer: self.comparer.clone(), remembered, admitted: Vec::new() };
        // Without a record, what a create-only webhook did looks like a reason to restart.
        if old_record.is_none()
            && report.verdict() >= Verdict::Roll
            && let Some(answer) = self.probe(&self.desired).await
        {
            known.admitted = self.seen_in_probe(&answer)?;
        }
        self.converge(&mut known).await.map_err(|failure| failure.during(&report))
    }

    async fn converge(&self, known: &mut Knowledge<'_>) -> Attempt {
        let live = known.live;
        let (whole, answer) = match self.test(known, Planning::Everything).await? {
            Tested::Absorbed(plan) => return self.store_record(plan, live).await,
            Tested::Effective { plan, answer } => (plan, Some(answer)),
            Tested::Immutable(plan) => (plan, None),
        };
        let rolls = whole.report.template_changed();
        match answer {
            Some(_) if rolls && is_scaling(whole.report.changes()) => {
                return self.scale(whole, live).await;
            }
            _ if rolls && self.options.postpone_roll => {}
            Some(answer) => return self.patch(whole, &answer, live, Planning::Everything).await,
            None => return self.replace(whole, live, Planning::Everything).await,
        }

        let planning = Planning::AllButTemplate;
        let is_count = |change: &Change| is_scaling(std::slice::from_ref(change));
        let (outcome, postponed) = match self.test(known, planning).await? {
            Tested::Effective { plan, answer } if !plan.report.template_changed() => {
                let postponed = plan.postponed.clone();
                (self.patch(plan, &answer, live, planning).await?, postponed)
            }
            // A webhook changes the template at any write, so only `/scale` is safe.
            Tested::Effective { mut plan, .. } if plan.report.changes().iter().any(is_count) => {
                let mut postponed = plan.report.retain_changes(is_count);
                postponed.append(&mut plan.postponed);
                // Nothing else is written, so what the owner had set is still there.
                plan.record.claims =
                    plan.old_record.take().map_or(Claims::Unknown.into(), |old| old.claims);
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

    fn plan(
        &self,
        comparer: &Comparer,
        known: &Knowledge<'_>,
        planning: Planning,
    ) -> Attempt<Analysis> {
        let job =
            Job { admitted: &known.admitted, ..self.job(planning, known.remembered.as_ref()) };
        Ok(analysis::run(comparer, &self.desired, known.live, job)?)
    }

    fn patch_request(&self, write: &Write, live: &Value, record: Option<&str>) -> Request {
        Request::patch(&self.name, write.patch(live, self.manager(), record), self.manager())
    }

    async fn dry_run(&self, plan: &Analysis, live: &Value) -> Attempt<Value> {
        let record = self.annotation(&plan.record);
        self.call_on(self.patch_request(&plan.write, live, record.as_deref()).dry(), live).await
    }

    async fn test(&self, known: &mut Knowledge<'_>, planning: Planning) -> Attempt<Tested> {
        let live = known.live;
        let mut may_resend = true;
        loop {
            let mut plan = self.plan(&known.comparer, known, planning)?;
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
            let fates = || plan.report.changes().iter().zip(&absorbed);
            if fates().any(|(change, absorbed)| *absorbed && change.impact() == Verdict::Replace) {
                return Ok(Tested::Immutable(plan));
            }
            if std::mem::take(&mut may_resend)
                && let Some(comparer) = self.resending_resources(&plan, &absorbed)
                && self.rescues(&comparer, known, planning, fates()).await?
            {
                known.comparer = comparer;
                continue;
            }
            let undone = plan.as_admitted.iter().zip(&absorbed).filter(|(_, absorbed)| **absorbed);
            let admitted = admission::merge(&known.admitted, undone.map(|(seen, _)| *seen));
            if admitted != known.admitted {
                known.admitted = admitted;
                continue;
            }
            plan.report.accept_as_update();
            plan.report.conclude(self.template_differs(&answer, live), &self.desired, live);
            return Ok(Tested::Effective { plan, answer });
        }
    }

    /// Whether a change that admission undid takes effect under another comparer's plan.
    async fn rescues(
        &self,
        comparer: &Comparer,
        known: &Knowledge<'_>,
        planning: Planning,
        fates: impl Iterator<Item = (&Change, &bool)>,
    ) -> Attempt<bool> {
        let undone: Vec<&Change> =
            fates.filter(|(_, absorbed)| **absorbed).map(|(change, _)| change).collect();
        let plan = self.plan(comparer, known, planning)?;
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
        let request = |record: Option<&str>| self.patch_request(&write, live, record);
        self.confirm(&mut record, answer, planning, request, live).await?;
        if let Some(outcome) =
            self.stop_before_write(Action::Patched, &report, live, answer).await?
        {
            return Ok(outcome);
        }
        let stored = self.call_on(request(self.annotation(&record).as_deref()), live).await?;
        self.learn(&mut record, &stored, planning)?;
        Ok(self.written(Action::Patched, report, stored, &record))
    }

    /// Stores what was learned, unless even that write would change the template or cannot be made.
    async fn store_record(&self, plan: Analysis, live: &Value) -> Attempt {
        let Analysis { report, write, record, .. } = plan;
        let annotation = self.annotation(&record);
        let mut stored = None;
        if !self.options.dry_run
            && annotation.as_deref() != crate::record::stored(live, self.manager())
        {
            let request = self.patch_request(&write, live, annotation.as_deref());
            let answer = self.try_to_store(request.clone().dry(), live).await?;
            if answer.is_some_and(|answer| !self.template_differs(&answer, live))
                && self.stop_before_write(Action::Absorbed, &report, live, live).await?.is_none()
            {
                stored = self.try_to_store(request, live).await?;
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
        report.conclude(false, &self.desired, live);
        let replicas = write.merged["spec"]["replicas"].as_u64().unwrap_or(1);
        let count = json!({"op": "add", "path": "/spec/replicas", "value": replicas});
        let patch = Write::precondition(live).into_iter().chain([count]).collect();
        let request = Request::patch(&self.name, patch, self.manager()).on_scale();
        let why = "a webhook would restart the pods at any other write of the replica count";
        self.call_on(request.clone().dry(), live).await.map_err(|failure| failure.adding(why))?;

        let mut foreseen = live.clone();
        crate::json::child_object(&mut foreseen, "spec")["replicas"] = replicas.into();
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

fn is_refusal(failure: &Failure) -> bool {
    matches!(failure.kind(), FailureKind::Invalid | FailureKind::ReplacementNeeded)
}
