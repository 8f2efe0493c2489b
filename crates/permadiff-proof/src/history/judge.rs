//! Plays a history's steps on the server, and checks permadiff after each.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use http::Method;
use permadiff::sync::{Memory, Options, Session};
use permadiff::{Comparer, Verdict};
use serde_json::{Value, json};

use super::cluster::{Cluster, Crd, DEFAULT_PROTOCOL};
use super::evidence::{Situation, is_adoptable};
use super::expectation::{Disagreement, Excused, Expectation};
use super::oracle::{Ideal, Oracle, Writer};
use super::subject::{Field, Merge, Subject};
use super::webhook::{Mutation, Webhook};
use super::writers::Writers;
use super::{Caller, History, Step, Tally};
use crate::json::items;
use crate::server::OWNER;
use crate::sync::{self, Synced};
use crate::trial::Fault;

pub(super) struct Judge<'a> {
    cluster: &'a Cluster,
    subject: &'a Subject,
    passes_previous: bool,
    step: usize,
    pub tally: Tally,

    manifest: Value,
    /// The manifest that the owner wrote last, by any tool.
    previous: Value,
    /// Null before the first write.
    live: Value,
    before_record: Value,
    crd: Crd,
    webhooks: Vec<Webhook>,
    comparer: Comparer,
    /// What an operator's process keeps from one sync to the next.
    memory: Option<Memory>,

    oracle: Oracle,
    /// What a right sync would do now, once the object exists.
    expected: Option<Expectation<'a>>,
    /// Each field, sent value and stored value that a sync has seen admission connect.
    admitted: Vec<(Field, Vec<Value>, Vec<Value>)>,
    /// What a create-only webhook did to permadiff's create, while nothing about it has changed.
    created_as: BTreeMap<Field, Vec<Value>>,
}

impl<'a> Judge<'a> {
    pub async fn new(cluster: &'a Cluster, history: &History) -> Result<Self> {
        let subject = cluster.subject(&history.kind)?;
        let mut manifest = subject.object.clone();
        manifest["metadata"]["name"] = cluster.new_name().into();
        let mut judge = Self {
            cluster,
            subject,
            passes_previous: history.previous,
            step: 0,
            tally: Tally::default(),
            manifest,
            previous: Value::Null,
            live: Value::Null,
            before_record: Value::Null,
            crd: Crd::default(),
            webhooks: Vec::new(),
            comparer: Comparer::new().field_manager(OWNER),
            memory: None,
            oracle: Oracle::default(),
            expected: None,
            admitted: Vec::new(),
            created_as: BTreeMap::new(),
        };
        cluster.admission().webhooks.clear();
        if let Some(crd) = history.crd {
            judge.change_crd(crd).await?;
        }
        Ok(judge)
    }

    pub async fn play(&mut self, index: usize, step: &Step, next: Option<&Step>) -> Result<()> {
        self.step = index;
        let (subject, server, crd) = (self.subject, &self.cluster.server, self.crd);
        let is_atomic = |field: &Field| is_atomic(subject, crd, field);
        let writers = Writers { server, subject, live: &self.live, is_atomic: &is_atomic };
        match step {
            Step::Edit(field, value) => {
                subject.set(&mut self.manifest, field, value.as_slice());
                self.created_as.remove(field);
            }
            Step::Sync(caller) => self.sync(*caller).await?,
            Step::OwnerWrites(tool) => {
                let answer = writers.owner(*tool, &self.manifest, &self.previous).await?;
                // The server refuses an apply that withdraws a required part of a shared item.
                if let Ok(stored) = answer.object() {
                    self.store(Writer::Owner(&subject.contents(&self.manifest)), stored);
                    self.previous = self.manifest.clone();
                }
            }
            Step::OtherWrites(..) if self.live.is_null() => {}
            Step::OtherWrites(how, field, value) => {
                let answer = writers.other(*how, field, value.as_slice()).await?;
                // The server refuses, for one, an apply that withdraws the image.
                if let Ok(stored) = answer.object() {
                    let writer =
                        if value.is_some() { Writer::Other(field) } else { Writer::Nobody };
                    self.store(writer, stored);
                }
            }
            Step::Webhooks(webhooks) => {
                self.webhooks.clone_from(webhooks);
                self.cluster.admission().webhooks.clone_from(webhooks);
                self.created_as.clear();
            }
            Step::Crd(crd) => self.change_crd(*crd).await?,
        }
        if self.live.is_null() { Ok(()) } else { self.check_verdicts(next).await }
    }

    fn fault(&self, (check, detail): Disagreement) -> anyhow::Error {
        Fault { check, step: self.step, detail }.into()
    }

    fn store(&mut self, writer: Writer<'_>, stored: Value) {
        let contents = self.subject.contents(&stored);
        self.oracle.observe(writer, &contents);
        self.created_as.retain(|field, values| contents.of(field) == values);
        self.cluster.admission().stored = stored.clone();
        self.live = stored;
    }

    async fn change_crd(&mut self, crd: Crd) -> Result<()> {
        // List keys would make an object with a repeated item invalid.
        if self.subject.contents(&self.live).0.values().any(|values| values.len() > 1) {
            return Ok(());
        }
        self.cluster.load_crd(crd).await?;
        self.crd = crd;
        self.comparer = Comparer::new().field_manager(OWNER);
        if !crd.unreadable {
            self.comparer = self.comparer.clone().crd(&crd.definition())?;
        }
        self.oracle.note_schema_change();
        self.created_as.clear();
        if !self.live.is_null() {
            // The server fills in new defaults when it reads the object.
            let server = &self.cluster.server;
            self.store(Writer::Nobody, server.get(&server.url(&self.live)).await?.object()?);
        }
        Ok(())
    }

    /// Checks what `diff` and `diff --server` would say.
    async fn check_verdicts(&mut self, next: Option<&Step>) -> Result<()> {
        let expected = self.expect(matches!(next, Some(Step::Sync(_)))).await?;
        let offline = self.comparer.compare_with_previous(
            &self.manifest,
            &self.live,
            self.given_previous(),
        )?;
        (expected.check_verdict(&offline, false, &self.excused(&expected.ideal, false)))
            .map_err(|(check, detail)| self.fault((check, format!("offline: {detail}"))))?;

        // A sync that rechecks admission gives the same verdict, and is checked too.
        if !matches!(next, Some(Step::Sync(Caller::Apply | Caller::RecheckingOperator))) {
            let outcome = self.session(Caller::Apply, true, None).await?.outcome;
            (expected.check_verdict(outcome.report(), true, &self.excused(&expected.ideal, true)))
                .map_err(|(check, detail)| self.fault((check, format!("dry run: {detail}"))))?;
        }

        self.tally.steps += 1;
        self.tally.in_sync += usize::from(expected.effective().is_empty());
        self.tally.ambiguous += usize::from(!expected.is_certain());
        self.expected = Some(expected);
        Ok(())
    }

    async fn sync(&mut self, caller: Caller) -> Result<()> {
        let memory = self.memory.clone().filter(|_| caller != Caller::Apply);
        let Synced { outcome, writes, .. } = self.session(caller, false, memory).await?;
        let (report, stored) = (outcome.report(), outcome.object());
        let ideal = match self.expected.take() {
            Some(expected) => {
                let rechecked = caller != Caller::Operator || report.verdict() != Verdict::InSync;
                let excused = self.excused(&expected.ideal, rechecked);
                (expected.check_verdict(report, true, &excused))
                    .and_then(|()| expected.check_write(report, stored, &excused))
                    .map_err(|disagreement| self.fault(disagreement))?;
                expected.ideal
            }
            None => Ideal::unedited(&self.manifest),
        };

        let [manifest, sent, admitted] =
            [&self.manifest, &ideal.object, stored].map(|side| self.subject.contents(side));
        for field in self.subject.fields().filter(|field| sent.of(field) != admitted.of(field)) {
            let values = admitted.of(&field).to_vec();
            let is_hooked = |webhook: &Webhook| webhook.create_only && webhook.field == field;
            // A Secret's record holds nothing about values.
            let is_recorded = manifest.has(&field) && self.subject.kind() != "Secret";
            if self.live.is_null() && is_recorded && self.webhooks.iter().any(is_hooked) {
                self.created_as.insert(field.clone(), values.clone());
            }
            self.admitted.push((field.clone(), sent.of(&field).to_vec(), values));
        }
        let stored_a_record = writes.iter().any(|write| write.subresource().is_none());
        if stored_a_record {
            self.oracle.was_adopted |= is_adoptable(&self.live);
            self.before_record = self.live.clone();
        }
        self.store(Writer::Owner(&manifest), stored.clone());
        self.oracle.note_sync(&manifest, &ideal, stored_a_record);
        self.previous = self.manifest.clone();
        self.tally.writes += writes.len();
        if caller != Caller::Apply {
            self.memory = outcome.memory().cloned();
        }

        let again = self.session(Caller::Operator, false, outcome.memory().cloned()).await?;
        if again.requests > 0 {
            return Err(self.fault(("second sync not quiet", again.outcome.report().to_string())));
        }
        Ok(())
    }

    async fn session(
        &self,
        caller: Caller,
        dry_run: bool,
        memory: Option<Memory>,
    ) -> Result<Synced> {
        let options =
            Options::default().dry_run(dry_run).recheck_admission(caller != Caller::Operator);
        let mut session = Session::new(&self.comparer, self.manifest.clone(), options)?
            .live(self.live.clone())
            .previous(self.given_previous().clone());
        if let Some(memory) = memory {
            session = session.memory(memory);
        }
        let synced = sync::drive(&self.cluster.server, &self.manifest, session).await?;
        synced.map_err(|failure| self.fault(("sync failed", failure.to_string())))
    }

    fn given_previous(&self) -> &Value {
        if self.passes_previous { &self.previous } else { &Value::Null }
    }

    /// Asks the oracle for the ideal write, and the server for what it would make of that.
    async fn expect(&self, before_a_sync: bool) -> Result<Expectation<'a>> {
        let (subject, server) = (self.subject, &self.cluster.server);
        let manifest = subject.contents(&self.manifest);
        let mut ideal = self.oracle.ideal(&Situation {
            subject,
            live: &self.live,
            manifest: &manifest,
            previous: self.passes_previous.then(|| subject.contents(&self.previous)),
            has_known_defaults: !subject.is_custom() || (self.crd.defaults && !self.crd.unreadable),
            is_atomic: &|field| is_atomic(subject, self.crd, field),
            before_record: &self.before_record,
        });
        for (field, values) in &self.created_as {
            subject.set(&mut ideal.object, field, values);
            ideal.edited.remove(field);
        }
        // Webhooks also act on a write that stores nothing but permadiff's record.
        let shows_webhooks = before_a_sync && !self.webhooks.is_empty();
        let answer = if ideal.edited.is_empty() && !shows_webhooks {
            self.live.clone()
        } else {
            let url = server.url(&self.live);
            let answer = server.write(Method::PUT, &url, true, &ideal.object);
            answer
                .await?
                .object()
                .with_context(|| format!("the ideal write {}", json!(ideal.object)))?
        };
        let stamps = self.webhooks.iter().filter(|webhook| webhook.mutation == Mutation::Stamp);
        Ok(Expectation {
            subject,
            live: self.live.clone(),
            may_differ_otherwise: self.may_differ_otherwise(&answer),
            manifest,
            ideal,
            answer,
            stamped: stamps.map(|webhook| webhook.field.clone()).collect(),
        })
    }

    /// Order counts in a list that nothing is known about, and an unknown default looks like a value.
    fn may_differ_otherwise(&self, answer: &Value) -> bool {
        let Crd { list_keys, defaults, unreadable } = self.crd;
        let lists = self.subject.collections.values().filter(|list| list.merge == Merge::ByCrd);
        let is_reordered = lists.into_iter().any(|list| {
            let [wanted, live, answer] =
                [&self.manifest, &self.live, answer].map(|o| list.order(o));
            let ranks = live.iter().filter_map(|key| wanted.iter().position(|own| own == key));
            !ranks.is_sorted() || live != answer
        });
        let has_default = items(&self.live["spec"]["peers"])
            .iter()
            .any(|peer| peer["protocol"] == DEFAULT_PROTOCOL);
        (is_reordered && (unreadable || !list_keys)) || (has_default && (unreadable || !defaults))
    }

    /// An update's dry run does not show a create-only webhook. Without a recheck, permadiff may
    /// also trust what admission did at an earlier sync.
    fn excused(&self, ideal: &Ideal, rechecked: bool) -> Excused {
        let create_only = self.webhooks.iter().filter(|webhook| webhook.create_only);
        let mut excused: BTreeSet<_> = create_only.map(|webhook| webhook.field.clone()).collect();
        if !rechecked {
            let [sent, live] = [&ideal.object, &self.live].map(|side| self.subject.contents(side));
            let still_holds = |(field, from, to): &&(_, Vec<_>, Vec<_>)| {
                sent.of(field) == from && live.of(field) == to
            };
            excused
                .extend(self.admitted.iter().filter(still_holds).map(|(field, ..)| field.clone()));
        }
        excused
    }
}

fn is_atomic(subject: &Subject, crd: Crd, field: &Field) -> bool {
    match subject.collection(field).merge {
        Merge::Granular => false,
        Merge::Atomic => true,
        Merge::ByCrd => !crd.list_keys,
    }
}
