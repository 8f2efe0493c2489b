//! The veto for zalando/postgres-operator, tested with v1.12.2 and v2.0.1.
//!
//! That operator restarts pods itself. It reads the StatefulSet, finds a difference, flags the
//! pods, replaces or patches the set, lists the pods, and deletes them. What it wants is first
//! seen in the write, after the decision. If the write leaves the pod template as it was, the
//! veto takes the flags off again, and leaves the pods' addresses out of that list. Refusing the
//! first delete stops the roll too, but fails the whole sync.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use http::Method;
use http::request::Parts;
use serde_json::{Value, json};

use super::Shared;
use super::notes::Outcome;
use super::parts::Part;
use super::route::{self, Route};
use super::upstream::Session;
use super::wire::{Content, MERGE_PATCH};

pub(super) const RESOURCES: [&str; 2] = [PODS, SETS];
const PODS: &str = "pods";
const SETS: &str = "statefulsets.apps";
const FLAG: &str = "zalando-postgres-operator-rolling-update-required";
/// The operator's own default for how long it waits on a deletion.
const LONGEST_ROUND: Duration = Duration::from_secs(600);

/// One sync of one StatefulSet, from the first flag or the delete on.
pub(super) struct Round {
    started: Instant,
    /// The pods that were flagged in this round.
    flagged: Vec<String>,
    /// The set as it was before the operator deleted or patched it.
    old: Option<Value>,
    is_vetoed: bool,
}

impl Round {
    pub fn old(&self) -> Option<&Value> {
        self.old.as_ref()
    }
}

type Rounds = HashMap<(String, String), Round>;

/// The rounds under way, by namespace and name.
#[derive(Default)]
pub(super) struct Veto(Mutex<Rounds>);

impl Veto {
    /// Sees every request for pods and StatefulSets before it is sent. Gives the pods whose
    /// address is to be left out of the answer.
    pub async fn before(&self, session: &Session, route: &Route, head: &Parts) -> Vec<String> {
        match (&*route.resource, &head.method, route.name.as_deref()) {
            // Between its delete and its create, the operator reads the set to see it go.
            (SETS, &Method::GET, Some(name)) => {
                let key = key(route, name);
                self.rounds().retain(|other, round| *other != key || round.old.is_some());
            }
            (SETS, &Method::DELETE, Some(name)) => {
                let old = session.read(route).await.ok();
                self.with_round(route, name, |round| (round.old, round.is_vetoed) = (old, false));
            }
            (PODS, &Method::GET, None) if !route.is_watch => {
                let selector = route::parameter(&head.uri, "labelSelector").unwrap_or_default();
                let mut names = selector.split(',').filter_map(|term| term.rsplit('=').next());
                return names.find_map(|name| self.take_vetoed(route, name)).unwrap_or_default();
            }
            _ => {}
        }
        Vec::new()
    }

    /// Sees every write. For that of a StatefulSet, it hands over the round, which ends with it.
    pub async fn writing(
        &self,
        session: &Session,
        route: &Route,
        head: &Parts,
        content: &Content,
    ) -> Option<Round> {
        if route.subresource.is_some() || route::parameter(&head.uri, "dryRun").is_some() {
            return None;
        }
        match (&*route.resource, route.name.as_deref(), content) {
            (PODS, Some(pod), Content::MergePatch(patch)) if is_flagged(patch) => {
                self.with_round(route, set_of(pod), |round| round.flagged.push(pod.to_owned()));
                None
            }
            (SETS, None, Content::Object(set)) => {
                self.rounds().remove(&key(route, set["metadata"]["name"].as_str()?))
            }
            (SETS, Some(name), Content::MergePatch(patch)) if patch["spec"].is_object() => {
                let round = self.rounds().remove(&key(route, name))?;
                Some(Round { old: session.read(route).await.ok(), ..round })
            }
            _ => None,
        }
    }

    /// Runs once the set is written, before the operator hears of it.
    pub async fn written(
        &self,
        proxy: &Shared,
        session: &Session,
        route: &Route,
        round: Round,
    ) -> Option<()> {
        let old = round.old.as_ref().filter(|_| !round.flagged.is_empty())?;
        let (namespace, name) = (route.namespace.as_deref()?, old["metadata"]["name"].as_str()?);
        let new = session.read(&route.to_object(Some(namespace), name)).await.ok()?;
        let path = format!("/api/v1/namespaces/{namespace}/pods");
        let pods = session.get(&format!("{path}?{}", selecting(old))).await.ok()?;
        is_needless(old, &new, pods["items"].as_array()?, &round.flagged).then_some(())?;
        if !proxy.report_only {
            let unflag = json!({"metadata": {"annotations": {FLAG: null}}});
            for pod in &round.flagged {
                let body = Some((MERGE_PATCH, &unflag));
                session.call(Method::PATCH, &format!("{path}/{pod}"), body).await;
            }
            self.rounds().insert(key(route, name), Round { old: None, is_vetoed: true, ..round });
        }
        proxy.notes.note(session, &new, Outcome::Vetoed, &[]);
        Some(())
    }

    fn take_vetoed(&self, route: &Route, set: &str) -> Option<Vec<String>> {
        let (mut rounds, key) = (self.rounds(), key(route, set));
        rounds.get(&key).filter(|round| round.is_vetoed)?;
        rounds.remove(&key).map(|round| round.flagged)
    }

    fn with_round(&self, route: &Route, set: &str, change: impl FnOnce(&mut Round)) {
        let new =
            || Round { started: Instant::now(), flagged: Vec::new(), old: None, is_vetoed: false };
        change(self.rounds().entry(key(route, set)).or_insert_with(new));
    }

    fn rounds(&self) -> MutexGuard<'_, Rounds> {
        let mut rounds = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        rounds.retain(|_, round| round.started.elapsed() < LONGEST_ROUND);
        rounds
    }
}

/// A pod with an earlier flag, or of an older revision, is owed its restart. Were the roll stopped
/// then, an operator that finds a difference at every sync would never finish it.
fn is_needless(old: &Value, new: &Value, pods: &[Value], flagged: &[String]) -> bool {
    let revision = &old["status"]["updateRevision"];
    let is_owed = |pod: &Value| {
        let is_ours = flagged.iter().any(|name| pod["metadata"]["name"] == **name);
        (is_flagged(pod) && !is_ours)
            || (!revision.is_null()
                && pod["metadata"]["labels"]["controller-revision-hash"] != *revision)
    };
    Part::pod_template().is_equal(old, new) && !pods.iter().any(is_owed)
}

/// The pod without its address, if it is one of `names`. The operator then cannot reach Patroni,
/// and puts the roll off until its next sync, which finds no flag.
pub(super) fn without_address(pod: &[u8], names: &[String]) -> Option<Vec<u8>> {
    let mut pod: Value = serde_json::from_slice(pod).ok()?;
    names.iter().find(|name| pod["metadata"]["name"] == **name)?;
    pod.get_mut("status")?.as_object_mut()?.remove("podIP");
    serde_json::to_vec(&pod).ok()
}

fn is_flagged(pod: &Value) -> bool {
    pod["metadata"]["annotations"].get(FLAG).is_some_and(|flag| flag.is_string() && flag != "false")
}

fn selecting(set: &Value) -> String {
    let labels = set["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
    let terms: Vec<_> =
        labels.filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?))).collect();
    form_urlencoded::Serializer::new(String::new())
        .append_pair("labelSelector", &terms.join(","))
        .finish()
}

fn set_of(pod: &str) -> &str {
    pod.rsplit_once('-').map_or(pod, |(set, _)| set)
}

fn key(route: &Route, set: &str) -> (String, String) {
    (route.namespace.clone().unwrap_or_default(), set.to_owned())
}
