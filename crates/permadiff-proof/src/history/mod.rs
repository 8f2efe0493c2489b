//! Histories: many writers act on one object while webhooks and its CRD change.
//!
//! After each step, the [`oracle`] works out the write that a right sync would send, and the server
//! dry-runs it. permadiff's verdicts and writes must agree with the server's answer.

mod cluster;
mod evidence;
mod expectation;
mod generate;
mod judge;
mod oracle;
mod subject;
mod webhook;
mod writers;

use std::fmt;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::run::FAULT_LIMIT;
use crate::trial::Fault;
pub use cluster::Cluster;
use cluster::Crd;
use generate::Generator;
use judge::Judge;
use subject::Field;
use webhook::Webhook;
use writers::{Operation, Tool};

/// What happens to one object. Any subset of the steps is a valid history too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct History {
    kind: String,
    /// Whether permadiff is given the manifest that was written last, as `--previous` does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    previous: bool,
    /// For a custom resource, its CRD at the start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    crd: Option<Crd>,
    steps: Vec<Step>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Step {
    /// The owner sets or removes a field in its manifest, and writes nothing yet.
    Edit(Field, Option<Value>),
    /// The owner writes its manifest through permadiff.
    Sync(Caller),
    OwnerWrites(Tool),
    OtherWrites(Operation, Field, Option<Value>),
    /// These webhooks take the place of the former ones.
    Webhooks(Vec<Webhook>),
    Crd(Crd),
}

/// Who runs a sync.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Caller {
    /// The command, which always rechecks admission and remembers nothing.
    Apply,
    /// An operator, which remembers its last sync.
    Operator,
    /// An operator whose interval for rechecking admission has passed.
    RecheckingOperator,
}

/// What a run of histories did and found.
#[derive(Default)]
pub struct Tally {
    /// The histories in which every check passed.
    pub histories: usize,
    /// The steps after which the verdicts were checked.
    pub steps: usize,
    /// Those of them after which the object was in sync.
    pub in_sync: usize,
    /// Those of them after which the evidence on some field allowed either answer.
    pub ambiguous: usize,
    /// The writes that permadiff made.
    pub writes: usize,
    /// Each fault and, on a second line, the shortest history that shows it.
    pub faults: Vec<String>,
}

impl History {
    /// Plays every step. A disagreement is an error that holds a [`Fault`].
    pub async fn run(&self, cluster: &Cluster) -> Result<Tally> {
        let mut judge = Judge::new(cluster, self).await?;
        for (index, step) in self.steps.iter().enumerate() {
            judge.play(index, step, self.steps.get(index + 1)).await?;
        }
        Ok(Tally { histories: 1, ..judge.tally })
    }

    /// Drops steps for as long as the same check fails.
    async fn shrink(mut self, cluster: &Cluster, mut fault: Fault) -> (Self, Fault) {
        loop {
            self.steps.truncate(fault.step + 1);
            let length = self.steps.len();
            for cut in (0..=length).rev() {
                let mut shorter = self.clone();
                if cut < shorter.steps.len() {
                    shorter.steps.remove(cut);
                } else if !std::mem::take(&mut shorter.previous) {
                    continue;
                }
                let error = shorter.run(cluster).await.err();
                let found = error.and_then(|error| error.downcast::<Fault>().ok());
                if let Some(found) = found.filter(|found| found.check == fault.check) {
                    (self, fault) = (shorter, found);
                }
            }
            if self.steps.len() == length {
                return (self, fault);
            }
        }
    }
}

/// Judges `count` generated histories. `kinds` limits the kinds, unless it is empty.
///
/// `progress` sees the tally after each history.
pub async fn run_histories(
    cluster: &Cluster,
    seed: u64,
    count: usize,
    kinds: &[String],
    mut progress: impl FnMut(&Tally),
) -> Result<Tally> {
    let is_wanted = |kind: &str| kinds.is_empty() || kinds.iter().any(|wanted| wanted == kind);
    let subjects = cluster.subjects.iter().filter(|subject| is_wanted(subject.kind()));
    let mut generator = Generator::new(seed, subjects.collect());
    let mut total = Tally::default();
    while total.histories + total.faults.len() < count && total.faults.len() < FAULT_LIMIT {
        let history = generator.history().context("there are no histories of these kinds")?;
        match history.run(cluster).await {
            Ok(tally) => {
                total.histories += tally.histories;
                total.steps += tally.steps;
                total.in_sync += tally.in_sync;
                total.ambiguous += tally.ambiguous;
                total.writes += tally.writes;
            }
            Err(error) => {
                let fault = error.downcast().with_context(|| json!(history))?;
                let (history, fault) = history.shrink(cluster, fault).await;
                total.faults.push(format!("{fault}\n{}", json!(history)));
            }
        }
        progress(&total);
    }
    Ok(total)
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { histories, steps, in_sync, ambiguous, writes, faults } = self;
        writeln!(f, "histories without a fault: {histories}")?;
        writeln!(
            f,
            "checked steps: {steps} ({in_sync} in sync, {ambiguous} with ambiguous evidence)"
        )?;
        writeln!(f, "writes by permadiff: {writes}")?;
        write!(f, "faults: {}", faults.len())
    }
}
