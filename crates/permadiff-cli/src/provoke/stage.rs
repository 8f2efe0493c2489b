//! An operator with its samples, and the ways to make it reconcile.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use permadiff::Comparer;
use serde_json::json;
use tokio::time::sleep;

use super::api::{Api, MANAGER};
use super::history::{Known, Origin};
use super::journal::Journal;
use super::operator::Operator;
use super::samples;
use crate::input::Object;
use crate::loops::output::duration;

pub const POLL: Duration = Duration::from_millis(40);
/// In multiples of `--settle`. It outlasts the 15 seconds of a dead leader's lease.
const LONGEST_START: u32 = 15;
const LONGEST_SETTLING: u32 = 10;
/// How long a CRD among the samples may take to be served.
const LONGEST_DISCOVERY: Duration = Duration::from_secs(30);

pub struct Stage {
    pub api: Api,
    pub journal: Arc<Journal>,
    pub operator: Operator,
    pub samples: Vec<Object>,
    pub comparer: Comparer,
    /// The flags `--settle` and `--for`.
    pub settle: Duration,
    pub duration: Option<Duration>,
}

impl Stage {
    /// Creates the samples, starts the operator, and lets it do its first work.
    pub async fn open(&mut self) -> Result<()> {
        let mut waiting = self.create(self.samples.clone()).await?;
        let began = Instant::now();
        while waiting.iter().any(|it| self.has_crd_of(it)) && began.elapsed() < LONGEST_DISCOVERY {
            sleep(POLL * 5).await;
            waiting = self.create(waiting).await?;
        }
        self.start()?;
        // Some operators install their own CRDs.
        let began = Instant::now();
        while let Some(sample) = waiting.first() {
            if self.operator.has_ended()? || began.elapsed() > self.patience() {
                bail!("the cluster does not serve the kind of {sample}; add its CRD to -f");
            }
            sleep(POLL * 5).await;
            waiting = self.create(waiting).await?;
        }
        if !self.wait_until(self.patience(), |journal| journal.has_writes()).await? {
            let mut message = match self.operator.has_ended()? {
                true => "the operator ended, and wrote nothing".to_owned(),
                false => format!("the operator wrote nothing in {}", duration(self.patience())),
            };
            message += &match self.journal.refusals().first() {
                Some(reason) => format!("; the server refused a write: {reason}"),
                None => "; it must use $KUBECONFIG, and needs a sample (-f) to work on".to_owned(),
            };
            bail!(message);
        }
        self.settle().await
    }

    /// Returns those that could not be created yet.
    async fn create(&self, samples: Vec<Object>) -> Result<Vec<Object>> {
        let mut waiting = Vec::new();
        for sample in samples {
            if !samples::create(&self.api, &self.journal, &sample).await? {
                waiting.push(sample);
            }
        }
        Ok(waiting)
    }

    fn has_crd_of(&self, sample: &Object) -> bool {
        let crds = self.samples.iter().filter(|it| it.id.is_crd()).filter_map(|it| it.value().ok());
        crds.into_iter().any(|crd| {
            crd["spec"]["group"] == sample.id.group()
                && crd["spec"]["names"]["kind"] == *sample.id.kind
        })
    }

    fn start(&mut self) -> Result<()> {
        self.journal.begin_run();
        self.operator.start()
    }

    /// Stops the operator, and lets its last writes land. The next one need not wait for its lease.
    pub async fn stop(&mut self) {
        self.operator.stop().await;
        let began = Instant::now();
        while self.journal.is_writing() && began.elapsed() < self.patience() {
            sleep(POLL).await;
        }
        for object in self.journal.objects() {
            if object.origin == Origin::Operator && object.kind() == "Lease" {
                let _ = self.api.delete(&object.path).await;
            }
        }
    }

    /// Every operator reconciles when it starts, whatever events it ignores.
    pub async fn restart(&mut self) -> Result<()> {
        self.stop().await;
        self.start()?;
        let mut work = self.journal.objects();
        work.retain(Known::is_work);
        let is_awake = |journal: &Journal| work.iter().any(|it| journal.has_asked_about(it));
        if !self.wait_until(self.patience(), is_awake).await? {
            bail!("after a restart, the operator did not look at its objects");
        }
        self.settle().await
    }

    /// Waits until the operator is done with what it has been given.
    pub async fn settle(&mut self) -> Result<()> {
        self.wait_for_silence(self.settle).await
    }

    pub async fn wait_for_silence(&mut self, silence: Duration) -> Result<()> {
        self.journal.begin_waiting();
        self.wait_until(silence * LONGEST_SETTLING, |journal| journal.is_done(silence)).await?;
        Ok(())
    }

    /// Returns false if the time ran out, or the operator ended, first.
    async fn wait_until(
        &mut self,
        limit: Duration,
        holds: impl Fn(&Journal) -> bool,
    ) -> Result<bool> {
        let began = Instant::now();
        loop {
            let is_over = self.operator.has_ended()? || began.elapsed() >= limit;
            match holds(&self.journal) {
                false if !is_over => sleep(POLL).await,
                holds => return Ok(holds),
            }
        }
    }

    fn patience(&self) -> Duration {
        (self.settle * LONGEST_START).max(self.duration.unwrap_or_default())
    }

    /// Sends the operator a watch event for each sample and workload, as an informer's resync does.
    /// Only managedFields change, so there is nothing that it could copy to other objects.
    /// Returns whether it watches any of them.
    pub async fn nudge(&self, round: u32) -> bool {
        let mut objects = self.journal.work_from(Origin::Operator);
        objects.retain(Known::is_workload);
        objects.extend(self.journal.work_from(Origin::Sample));
        let mut is_heard = false;
        for object in objects.iter().filter(|object| self.journal.is_watched(object)) {
            // The server keeps only the last entry of each manager.
            let entry = json!({
                "manager": format!("{MANAGER}-nudge"), "operation": "Update", "fieldsType": "FieldsV1",
                "apiVersion": object.api_version(),
                "fieldsV1": {"f:metadata": {"f:annotations": {format!("f:permadiff/nudge-{round}"): {}}}},
            });
            let patch = json!([{"op": "add", "path": "/metadata/managedFields/-", "value": entry}]);
            is_heard |= matches!(self.api.patch(&object.path, MANAGER, &patch).await, Ok(Some(_)));
        }
        is_heard
    }
}
