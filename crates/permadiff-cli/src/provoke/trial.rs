//! Keeps the operator reconciling under one provocation, until a loop is proven or it stays quiet.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use anyhow::Result;
use permadiff_loops::Finding;

use super::history::{Counts, Known, Origin};
use super::outcome::Outcome;
use super::provocation::Provocation;
use super::repair;
use super::rivals::Rival;
use super::stage::Stage;
use crate::print::counted;

/// Go ranges over a map of two keys in the other order once in eight times, and it takes four
/// changes of order to prove a loop.
const ROUNDS_OF_RESYNC: u32 = 40;
const ROUNDS: u32 = 8;
const ROUNDS_AFTER_A_RESTART: u32 = 2;
/// Restarts are all that moves an operator which ignores nudges.
const QUIET_STARTS_OF_RESYNC: u32 = 5;
/// A round lasts at least this part of `--settle`.
const ROUNDS_PER_SETTLE: u32 = 8;
/// Enough for the detector's most demanding pattern, at one write for each start.
const MOST_RESTARTS: u32 = 16;
/// After this many writes of one object, more rounds would show nothing new.
const ENOUGH_WRITES: u32 = 30;
const BUSY_STATUS: u32 = 20;

pub async fn run(stage: &mut Stage, outcome: &mut Outcome) -> Result<()> {
    stage.journal.begin_trial(outcome.provocation);
    stage.open().await?;
    if outcome.provocation == Provocation::Repair {
        return repair::run(stage, outcome).await;
    }
    let rival = Rival::new(stage, outcome).await?;
    let settled = writes(stage);
    let mut trial = Trial { stage, outcome, rival, settled, rounds: 0, nudges: 0, restarts: 0 };
    if trial.provoked().is_empty() {
        // The server may have refused the very object that the provocation acts on.
        trial.outcome.unchecked.extend(refusals(trial.stage));
        trial.outcome.is_skipped = true;
        return Ok(());
    }
    // A loop that was proven stands even if the operator then crashes.
    let result = trial.provoke().await;
    trial.conclude(result.is_ok()).await?;
    result
}

struct Trial<'a> {
    stage: &'a mut Stage,
    outcome: &'a mut Outcome,
    rival: Rival,
    /// The writes of each object that it took the operator to set things up.
    settled: BTreeMap<String, u32>,
    rounds: u32,
    nudges: u32,
    restarts: u32,
}

impl Trial<'_> {
    async fn provoke(&mut self) -> Result<()> {
        let is_resync = self.outcome.provocation == Provocation::Resync;
        let (began, rounds) = (Instant::now(), if is_resync { ROUNDS_OF_RESYNC } else { ROUNDS });
        while match self.stage.duration {
            Some(duration) => began.elapsed() < duration,
            None => self.rounds < rounds && self.late_writes().values().all(|n| *n < ENOUGH_WRITES),
        } && self.round().await?
        {}
        self.stage.settle().await?;

        let mut quiet_starts = 0;
        while self.restarts < MOST_RESTARTS {
            let before = writes(self.stage);
            self.stage.restart().await?;
            self.restarts += 1;
            for _ in 0..ROUNDS_AFTER_A_RESTART {
                self.round().await?;
            }
            let suspects = self.suspects()?;
            let is_busy =
                |(it, counts): &(Known, Counts)| before.get(&it.title()) != Some(&counts.writes);
            quiet_starts = if suspects.iter().any(is_busy) { 0 } else { quiet_starts + 1 };
            let has_rolled = suspects.iter().any(|(_, counts)| counts.needless_rolls > 0);
            let needed = if is_resync { QUIET_STARTS_OF_RESYNC } else { 1 };
            let needed = needed + u32::from(!suspects.is_empty());
            if quiet_starts >= needed && !has_rolled {
                return Ok(());
            }
        }
        for (object, _) in self.suspects()? {
            let writes = self.late_writes().get(&object.title()).copied().unwrap_or(0);
            self.outcome.unchecked.push(format!(
                "{} had {} with no change to the samples, in no pattern that proves a loop",
                object.title(),
                counted(writes as usize, "write")
            ));
        }
        Ok(())
    }

    /// Returns whether the operator still runs.
    async fn round(&mut self) -> Result<bool> {
        self.rounds += 1;
        self.rival.act(self.stage).await?;
        self.nudges += u32::from(self.stage.nudge(self.rounds).await);
        self.stage.wait_for_silence(self.stage.settle / ROUNDS_PER_SETTLE).await?;
        Ok(!self.stage.operator.has_ended()?)
    }

    /// The objects that the provocation has changed.
    fn provoked(&self) -> Vec<Known> {
        let is_resync = self.outcome.provocation == Provocation::Resync;
        let mut counts = self.stage.journal.counts();
        counts.retain(|(_, counts)| counts.was_admitted || (is_resync && counts.writes > 0));
        counts.into_iter().map(|(object, _)| object).chain(self.rival.objects()).collect()
    }

    fn late_writes(&self) -> BTreeMap<String, u32> {
        let mut late = writes(self.stage);
        late.iter_mut().for_each(|(title, n)| *n -= self.settled.get(title).unwrap_or(&0));
        late.retain(|_, count| *count > 0);
        late
    }

    /// Writes that ended with the setup are no loop, however they look.
    fn loops(&self) -> Result<Vec<Finding>> {
        let (late, mut findings) = (self.late_writes(), self.stage.journal.findings()?);
        findings.retain(|it| it.pods_deleted() > 0 || late.contains_key(&it.object().to_string()));
        Ok(findings)
    }

    /// The objects that were written after the setup, and that no loop accounts for.
    fn suspects(&self) -> Result<Vec<(Known, Counts)>> {
        let (late, loops) = (self.late_writes(), self.loops()?);
        let looping: BTreeSet<String> = loops.iter().map(|it| it.object().to_string()).collect();
        let has_pod_loop = loops.iter().any(|it| it.pods_deleted() > 0);
        let mut suspects = self.stage.journal.counts();
        suspects.retain(|(object, _)| {
            let title = object.title();
            late.contains_key(&title)
                && !looping.contains(&title)
                && !(has_pod_loop && object.kind() == "Pod")
        });
        Ok(suspects)
    }

    async fn conclude(&mut self, is_complete: bool) -> Result<()> {
        self.outcome.loops = self.loops()?;
        let provoked = self.provoked();
        let Self { stage, outcome, .. } = self;
        outcome.evidence = format!(
            "{}, {}, {}",
            counted(provoked.len(), "object"),
            counted(self.nudges as usize, "nudge"),
            counted(self.restarts as usize, "restart"),
        );
        outcome.unchecked.extend(refusals(stage));
        let unread: Vec<String> = provoked
            .iter()
            .filter(|it| !stage.journal.has_asked_about(it))
            .map(Known::title)
            .collect();
        if is_complete && !unread.is_empty() {
            let list = if unread.len() == provoked.len() {
                &mut outcome.unchecked
            } else {
                &mut outcome.notes
            };
            list.push(format!("after a restart, the operator never read {}", unread.join(", ")));
        }
        for (object, counts) in stage.journal.counts() {
            let title = object.title();
            if counts.status_changes >= BUSY_STATUS.max(self.rounds) {
                outcome.notes.push(format!("the status of {title} changes at every reconcile"));
            }
            if object.origin == Origin::Foreign && object.is_workload() && counts.writes > 0 {
                outcome
                    .notes
                    .push(format!("{title} was there before, so it was watched but not provoked"));
            }
            if object.origin == Origin::Operator
                && object.is_workload()
                && let Ok(Some(live)) = stage.api.get(&object.path).await
                && live["spec"]["replicas"].as_u64() > Some(0)
                && live["status"]["readyReplicas"].is_null()
            {
                outcome.notes.push(format!(
                    "no pod of {title} became ready, so whatever the operator does after that was not tried"
                ));
            }
        }
        Ok(())
    }
}

fn refusals(stage: &Stage) -> impl Iterator<Item = String> {
    stage.journal.refusals().into_iter().map(|why| format!("the server refused a write: {why}"))
}

fn writes(stage: &Stage) -> BTreeMap<String, u32> {
    let counts = stage.journal.counts().into_iter();
    counts.map(|(object, counts)| (object.title(), counts.writes)).collect()
}
