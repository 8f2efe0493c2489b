//! What the proxy has seen of the operator in the present trial.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use permadiff::{Comparer, credential};
use permadiff_loops::{Detector, Finding, LogReader};
use permadiff_shield::tap::{Exchange, Mutation, Observer, Target, Verb};
use serde_json::Value;

use super::history::{Counts, History, Known, Origin};
use super::provocation::Provocation;

/// One more than `watch` asks for: a cache that lags behind a create can cause two writes.
const RETURNS: u32 = 3;
/// An operator that has asked for one thing this often has been through its whole reconcile.
const REPEATS_OF_A_POLL: u32 = 4;
/// After this many writes of one object, there is no use in waiting for silence.
const WRITES_OF_A_LOOP: u32 = 8;

/// Their pods cannot change later, so admission acts only when they are created.
const FIXED_PODS: [&str; 2] = ["pods", "jobs.batch"];
const CHANGING_PODS: [&str; 4] =
    ["deployments.apps", "statefulsets.apps", "daemonsets.apps", "cronjobs.batch"];

pub struct Journal {
    comparer: Comparer,
    state: Mutex<State>,
}

struct State {
    provocation: Provocation,
    objects: BTreeMap<Target, History>,
    /// Why the server refused the latest write of an object, or of a subresource of it.
    refusals: BTreeMap<(Target, Option<String>), String>,
    writes_under_way: usize,
    /// The resources that the operator has asked about, and watched, since it last started.
    asked: BTreeSet<String>,
    watched: BTreeSet<String>,
    spell: Spell,
}

/// The operator's activity since we began to wait for it.
struct Spell {
    last_request: Instant,
    last_write: Instant,
    /// Requests that changed nothing, and the others.
    polls: BTreeMap<Target, u32>,
    writes: BTreeMap<Target, u32>,
}

impl Spell {
    fn new() -> Self {
        let now = Instant::now();
        Self { last_request: now, last_write: now, polls: BTreeMap::new(), writes: BTreeMap::new() }
    }
}

impl Journal {
    pub fn new(comparer: Comparer) -> Self {
        let (objects, refusals, asked, watched) = Default::default();
        let (provocation, spell) = (Provocation::Resync, Spell::new());
        let state =
            State { provocation, objects, refusals, writes_under_way: 0, asked, watched, spell };
        Self { comparer, state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Remembers only what outlives a trial. What is foreign stays so even if the operator replaces it.
    pub fn begin_trial(&self, provocation: Provocation) {
        let mut state = self.state();
        state.provocation = provocation;
        state.refusals.clear();
        state
            .objects
            .retain(|_, it| it.known.origin == Origin::Foreign || it.known.is_foundation());
        state
            .objects
            .values_mut()
            .for_each(|history| *history = History::new(history.known.clone()));
    }

    /// The operator is about to start.
    pub fn begin_run(&self) {
        let mut state = self.state();
        (state.asked, state.watched) = Default::default();
    }

    pub fn begin_waiting(&self) {
        self.state().spell = Spell::new();
    }

    /// Whether the operator has been silent this long, or only polls, or is plainly in a loop.
    pub fn is_done(&self, silence: Duration) -> bool {
        let State { spell, writes_under_way, .. } = &*self.state();
        let most = |counts: &BTreeMap<Target, u32>| counts.values().copied().max().unwrap_or(0);
        let is_idle =
            spell.last_request.elapsed() >= silence || most(&spell.polls) >= REPEATS_OF_A_POLL;
        (is_idle && spell.last_write.elapsed() >= silence && *writes_under_way == 0)
            || most(&spell.writes) >= WRITES_OF_A_LOOP
    }

    pub fn is_writing(&self) -> bool {
        self.state().writes_under_way > 0
    }

    pub fn has_writes(&self) -> bool {
        self.state().objects.values().any(|history| history.counts.writes > 0)
    }

    /// Whether the operator, since it started, has asked about this object's resource.
    pub fn has_asked_about(&self, object: &Known) -> bool {
        self.state().asked.contains(&object.target.resource)
    }

    pub fn is_watched(&self, object: &Known) -> bool {
        self.state().watched.contains(&object.target.resource)
    }

    /// Takes an object that we made ourselves.
    pub fn created(&self, known: Known) {
        self.state().objects.insert(known.target.clone(), History::new(known));
    }

    /// Takes a change that we made as `writer`.
    pub fn changed(&self, object: &Known, writer: &str, subresource: &str, versions: [&Value; 2]) {
        if let Some(history) = self.state().objects.get_mut(&object.target) {
            history.add_rival(writer, subresource, versions[0], versions[1]);
        }
    }

    pub fn objects(&self) -> Vec<Known> {
        self.state().objects.values().map(|history| history.known.clone()).collect()
    }

    /// The objects of this origin that are part of the operator's work.
    pub fn work_from(&self, origin: Origin) -> Vec<Known> {
        self.objects().into_iter().filter(|it| it.origin == origin && it.is_work()).collect()
    }

    pub fn counts(&self) -> Vec<(Known, Counts)> {
        self.state().objects.values().map(|it| (it.known.clone(), it.counts.clone())).collect()
    }

    /// The server's reason for each write that it refused, and that did not get through later.
    pub fn refusals(&self) -> Vec<String> {
        self.state().refusals.values().cloned().collect()
    }

    pub fn findings(&self) -> Result<Vec<Finding>> {
        let log: String =
            self.state().objects.values().flat_map(|it| &it.events).map(String::as_str).collect();
        let detector = Detector::new().comparer(self.comparer.clone()).threshold(RETURNS);
        let mut reader = LogReader::new(detector);
        reader.read(log.as_bytes())?;
        Ok(reader.finish().findings().to_vec())
    }
}

impl Observer for Journal {
    fn read(&self, target: Option<Target>, is_watch: bool) {
        let mut state = self.state();
        let Some(target) = target else { return state.spell.last_request = Instant::now() };
        if is_watch {
            state.watched.insert(target.resource.clone());
        }
        state.polled(target);
    }

    fn begin_write(&self) {
        self.state().writes_under_way += 1;
    }

    fn mutation(&self, target: &Target, exists: bool) -> Option<Mutation> {
        let (state, resource) = (self.state(), target.resource.as_str());
        let is_ours = match state.objects.get(target) {
            Some(history) => history.known.origin != Origin::Foreign,
            None => !exists,
        };
        let has_pods =
            CHANGING_PODS.contains(&resource) || (FIXED_PODS.contains(&resource) && !exists);
        state.provocation.mutation().filter(|_| is_ours && has_pods)
    }

    fn end_write(&self, write: Option<Exchange>) {
        let mut state = self.state();
        state.writes_under_way -= 1;
        let Some(write) = write else { return state.spell.last_request = Instant::now() };
        state.note_refusal(&write);
        let (provocation, target) = (state.provocation, write.target.clone());
        let history = state.history_of(&write).filter(|history| history.known.is_work());
        if history.is_some_and(|history| history.add(&write, provocation, &self.comparer)) {
            state.asked.insert(target.resource.clone());
            *state.spell.writes.entry(target).or_default() += 1;
            state.spell.last_write = Instant::now();
        } else {
            state.polled(target);
        }
    }
}

impl State {
    /// Leases, Events and locks go on while the operator is idle, and say nothing of its work.
    fn polled(&mut self, target: Target) {
        let is_background = match self.objects.get(&target) {
            Some(history) => !history.known.is_work(),
            None => target.resource == "leases.coordination.k8s.io",
        };
        if !is_background {
            self.spell.last_request = Instant::now();
            self.asked.insert(target.resource.clone());
            *self.spell.polls.entry(target).or_default() += 1;
        }
    }

    /// `None` for what is not stored, such as a review.
    fn history_of(&mut self, write: &Exchange) -> Option<&mut History> {
        let is_created =
            write.verb == Verb::Create && write.subresource.is_none() && write.code < 300;
        let (origin, first) = if is_created {
            (Origin::Operator, &write.answer)
        } else {
            (Origin::Foreign, &write.before)
        };
        if first["metadata"]["uid"].is_string() {
            self.objects.entry(write.target.clone()).or_insert_with(|| {
                let (target, path) = (write.target.clone(), write.path.clone());
                History::new(Known { target, path, origin, first: first.clone() })
            });
        }
        self.objects.get_mut(&write.target)
    }

    fn note_refusal(&mut self, write: &Exchange) {
        let key = (write.target.clone(), write.subresource.clone());
        match write.code {
            ..300 => drop(self.refusals.remove(&key)),
            400 | 403 | 413 | 422 if !write.target.resource.starts_with("events") => {
                let message = write.answer["message"].as_str().unwrap_or_default();
                let reason = credential::hide_in_message(message, &[&write.sent, &write.before]);
                self.refusals.insert(key, reason);
            }
            // A conflict, or a missing object, is part of ordinary work.
            _ => {}
        }
    }
}
