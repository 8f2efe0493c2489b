//! Goes through the steps of an upgrade, as Helm does, without making any.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, bail};
use futures::{StreamExt, stream};
use permadiff::Verdict;
use serde_json::Value;

use super::flags::UpgradeFlags;
use super::forecast::{Forecast, Forecaster};
use super::marks::{self, INSTALL_EVENTS, UPGRADE_EVENTS};
use super::program::Release;
use super::server::Server;
use super::write::Strategy;
use crate::cluster::CONCURRENCY;
use crate::input::{self, Index, Object};
use crate::preview::{Attempt, Hook, Outcome, Preview};
use crate::print::counted;

pub(super) struct Upgrade<'a> {
    server: &'a Server,
    flags: &'a UpgradeFlags,
    release: Release,
    is_install: bool,
    old: Index,
    new: Index,
}

impl<'a> Upgrade<'a> {
    /// `previous` is the deployed manifest, if there is one.
    pub fn new(
        server: &'a Server,
        flags: &'a UpgradeFlags,
        release: Release,
        previous: Option<String>,
    ) -> Result<Self> {
        if release.name != flags.release {
            bail!("cannot tell the release's name among the arguments; put it first");
        }
        let index = |name, manifest| {
            input::index_in(input::parse(name, manifest)?, Some(&release.namespace))
        };
        let old = index("<deployed manifest>", previous.as_deref().unwrap_or_default())?;
        let new = index("<new manifest>", &release.manifest)?;
        Ok(Self { server, flags, is_install: previous.is_none(), release, old, new })
    }

    pub async fn preview(self) -> Result<Preview> {
        let mut preview = Preview {
            home: Some(self.release.namespace.clone()),
            rolls_back: self.flags.rolls_back,
            ..Preview::default()
        };
        self.add_writes(&mut preview).await?;
        self.add_deletions(&mut preview).await;
        self.add_hooks(&mut preview);
        self.add_bystanders(&mut preview).await;
        Ok(preview)
    }

    /// Helm goes on after an update that fails, but stops at a failed create.
    async fn add_writes(&self, preview: &mut Preview) -> Result<()> {
        let forecaster = Forecaster {
            server: self.server,
            strategy: Strategy::of(&self.release, self.flags)?,
            release: &self.release,
            creates_namespace: self.is_install && self.flags.creates_namespace,
            old: &self.old,
            new: &self.new,
        };
        let mut forecasts = stream::iter(self.new.objects())
            .map(async |object| (object, forecaster.forecast(object).await))
            .buffered(CONCURRENCY);
        let (mut has_stopped, mut doubts) = (false, Vec::new());
        while let Some((object, forecast)) = forecasts.next().await {
            let outcome = forecast.map(|Forecast { mut outcome, doubt, .. }| {
                doubts.extend(doubt.map(|doubt| (doubt, object)));
                if has_stopped
                    && outcome.refusal().is_none()
                    && outcome.verdict() != Verdict::InSync
                {
                    outcome.attempt = Attempt::Skipped;
                }
                // An install creates the objects of each kind together, and goes on after a failure.
                has_stopped |=
                    !self.is_install && outcome.old.is_null() && outcome.refusal().is_some();
                outcome
            });
            preview.add(object, outcome);
        }
        doubts.sort_by_key(|(doubt, _)| *doubt);
        for group in doubts.chunk_by(|first, second| first.0 == second.0) {
            let objects = match group {
                [(_, only)] => only.id.to_string(),
                _ => counted(group.len(), "object"),
            };
            preview.caveats.push(format!("For {objects}, {}.", group[0].0));
        }
        Ok(())
    }

    /// Helm deletes only once every write has succeeded. The live object's annotation decides.
    async fn add_deletions(&self, preview: &mut Preview) {
        let fails = preview.fails();
        let written = uids(preview);
        let is_gone = |object: &&Object| matches!(self.new.find(object), Ok(None));
        let mut gone = stream::iter(self.old.objects().iter().filter(is_gone))
            .map(async |object| (object, self.live(object).await))
            .buffered(CONCURRENCY);
        while let Some((object, live)) = gone.next().await {
            match live {
                // A kind without namespaces may be rendered with another namespace each time.
                Ok(live) if live.is_null() || written.contains(&live["metadata"]["uid"]) => {}
                Ok(live) if marks::is_kept(&live) => preview.kept.push(object.id.clone()),
                live => {
                    let attempt = if fails { Attempt::Skipped } else { Attempt::Made };
                    let outcome = live.and_then(Outcome::deleted).map(|mut outcome| {
                        outcome.attempt = attempt;
                        outcome
                    });
                    preview.add(object, outcome);
                }
            }
        }
    }

    async fn live(&self, object: &Object) -> Result<Value> {
        Ok(self.server.syncer.fetch(&object.value()?).await?.live().clone())
    }

    fn add_hooks(&self, preview: &mut Preview) {
        let [before, after] = if self.is_install { INSTALL_EVENTS } else { UPGRADE_EVENTS };
        let events: &[&str] = match (self.flags.no_hooks, preview.fails()) {
            (true, _) => &[],
            (_, true) => &[before],
            _ => &[before, after],
        };
        preview.hooks.extend(self.release.hooks.iter().filter_map(|hook| {
            let (kind, name) = (hook.kind.clone(), hook.name.clone());
            marks::hook_at(Hook { kind, name, events: hook.events.clone() }, events)
        }));
    }

    /// Workloads of other releases may read this one's ConfigMaps and Secrets.
    async fn add_bystanders(&self, preview: &mut Preview) {
        let changing = preview
            .outcomes
            .iter()
            .filter(|it| it.changes_data() || (it.is_config() && it.verdict() == Verdict::Delete));
        let namespaces: BTreeSet<String> =
            changing.filter_map(|it| it.report.namespace().map(str::to_owned)).collect();
        let own = uids(preview);
        for namespace in namespaces {
            let Ok(workloads) = self.server.workloads(&namespace).await else {
                preview.caveats.push(format!(
                    "The workloads of {namespace} could not be listed, so others may use the configuration that changes."
                ));
                continue;
            };
            for live in workloads.into_iter().filter(|it| !own.contains(&it["metadata"]["uid"])) {
                if let Ok(mut outcome) = Outcome::stored(&self.server.comparer, live.clone(), live)
                {
                    outcome.is_bystander = true;
                    preview.outcomes.push(outcome);
                }
            }
        }
    }
}

/// The uids of the live objects that the preview already has.
fn uids(preview: &Preview) -> HashSet<Value> {
    preview.outcomes.iter().map(|it| it.old["metadata"]["uid"].clone()).collect()
}
