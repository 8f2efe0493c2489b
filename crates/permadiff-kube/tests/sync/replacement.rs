//! Replacing a StatefulSet keeps its pods and claims, even if the operator dies half-way.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use http::Method;
use permadiff::Verdict;
use permadiff_kube::{Action, FailureKind, Syncer};
use permadiff_testkit::{Namespace, Webhook, eventually};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::fixtures::*;
use crate::intercept::after_each_request;

const STORAGE: &str = "/spec/volumeClaimTemplates/0/spec/resources/requests/storage";

/// A running database whose replica count an autoscaler has chosen.
struct Database {
    ns: Namespace,
    desired: Value,
    gibibytes: usize,
    before: Value,
    pods: BTreeMap<String, String>,
    claims: BTreeMap<String, String>,
}

impl Database {
    async fn start(webhook: Option<Webhook>) -> Self {
        let ns = namespace_with("replace", webhook).await;
        let mut desired = stateful_set();
        remove_field(&mut desired["spec"], "replicas");
        desired["spec"]["persistentVolumeClaimRetentionPolicy"] = json!({"whenDeleted": "Delete"});
        converge(&ns, &desired).await;
        ns.merge_as("autoscaler", &desired, json!({"spec": {"replicas": 3}})).await;
        let (pods, claims) = (ns.uids("Pod", 3).await, ns.uids("PersistentVolumeClaim", 3).await);
        ns.revision(&desired).await;
        Self { before: ns.get(&desired).await, ns, desired, gibibytes: 2, pods, claims }
    }

    /// With more storage, and in another order and spelling.
    fn enlarged(&self) -> Value {
        let mut desired = disguised(&self.desired, &mut Rng::with_seed(3));
        *desired.pointer_mut(STORAGE).expect("a claim template") =
            json!(format!("{}Gi", self.gibibytes));
        desired
    }

    async fn assert_replaced_and_intact(&self, context: &str) {
        let live = self.ns.get(&self.desired).await;
        assert_eq!(live.pointer(STORAGE), self.enlarged().pointer(STORAGE), "{context}");
        assert_eq!(live["spec"]["replicas"], 3, "{context}");
        assert_eq!(live["spec"]["template"], self.before["spec"]["template"], "{context}");
        assert_eq!(self.ns.revision(&live).await, 1, "{context}");
        assert_eq!(self.ns.uids("Pod", 3).await, self.pods, "{context}");
        assert_eq!(self.ns.uids("PersistentVolumeClaim", 3).await, self.claims, "{context}");
        for pod in self.ns.list("v1", "Pod").await {
            assert_eq!(
                pod["metadata"]["ownerReferences"][0]["uid"], live["metadata"]["uid"],
                "{context}"
            );
        }
        assert_quiet(&self.ns, &operator(&self.ns), &self.enlarged()).await;
    }

    /// Replaces the set in an operator that dies after the request that `is_last` picks.
    /// Returns whether it got to the end first.
    async fn enlarge_until(
        &mut self,
        is_last: impl Fn(Method, bool) -> bool + Clone + Send + 'static,
    ) -> bool {
        self.gibibytes += 1;
        let kill = Arc::new(Notify::new());
        let killed = Arc::clone(&kill);
        let client = after_each_request(self.ns.client(), move |method, dry_run| {
            let (kill, dies) = (Arc::clone(&kill), is_last(method, dry_run));
            async move {
                if dies {
                    kill.notify_one();
                    std::future::pending::<()>().await;
                }
                true
            }
        });
        let doomed = Syncer::new(client, OWNER);
        tokio::select! {
            result = doomed.sync(&self.enlarged()).allow_replace(true) => result.map(|_| true).expect("a replacement"),
            () = killed.notified() => false,
        }
    }

    async fn assert_next_sync_finishes(&self, context: &str) {
        operator(&self.ns).sync(&self.enlarged()).allow_replace(true).await.expect(context);
        self.assert_replaced_and_intact(context).await;
    }

    async fn assert_refuses(&self, desired: &Value, allow: bool, kind: FailureKind) {
        let audit = self.ns.audit();
        let error =
            operator(&self.ns).sync(desired).allow_replace(allow).await.expect_err("a refusal");
        assert_eq!(error.kind(), kind, "{error}");
        assert_eq!(error.report().map(|report| report.verdict()), Some(Verdict::Replace));
        assert_eq!(audit.counts().writes, 0, "{error}");
    }
}

cluster_tests! {
    keeps_pods_and_claims: replaces(None);
    keeps_pods_under_autopilot: replaces(Some(Webhook::autopilot()));
    keeps_pods_under_sidecar_injection: replaces(Some(Webhook::sidecar().on_create_only()));

    survives_a_kill_after_any_request: survives_kills(None);
    survives_a_kill_under_autopilot: survives_kills(Some(Webhook::autopilot()));
}

async fn replaces(webhook: Option<Webhook>) {
    let db = Database::start(webhook).await;
    db.ns
        .merge_as("labeller", &db.desired, json!({"metadata": {"labels": {"team": "payments"}}}))
        .await;

    let synced =
        operator(&db.ns).sync(&db.enlarged()).allow_replace(true).await.expect("a replacement");
    assert_eq!(synced.action(), Action::Replaced);
    db.assert_replaced_and_intact("").await;
    assert_eq!(db.ns.get(&db.desired).await["metadata"]["labels"]["team"], "payments");
}

async fn survives_kills(webhook: Option<Webhook>) {
    let mut db = Database::start(webhook).await;
    for last_request in 1.. {
        let requests = Arc::new(AtomicUsize::new(0));
        let is_last = move |_, _| requests.fetch_add(1, Ordering::SeqCst) + 1 == last_request;
        let finished = db.enlarge_until(is_last).await;
        db.assert_next_sync_finishes(&format!("killed after request {last_request}")).await;
        if finished {
            break;
        }
    }
    // Retries shift the count, so the one gap that matters most gets a run of its own.
    assert!(!db.enlarge_until(|method, dry_run| method == Method::DELETE && !dry_run).await);
    eventually("the set is gone", async || db.ns.find(&db.desired).await.is_none().then_some(()))
        .await;
    db.assert_next_sync_finishes("killed between the delete and the create").await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn deletes_nothing_unless_allowed_valid_and_safe() {
    let db = Database::start(None).await;
    db.assert_refuses(&db.enlarged(), false, FailureKind::ReplacementNeeded).await;

    let mut invalid = db.enlarged();
    invalid["spec"]["podManagementPolicy"] = json!("Sideways");
    db.assert_refuses(&invalid, true, FailureKind::Invalid).await;

    let mut misses_the_pods = db.desired.clone();
    misses_the_pods["spec"]["selector"]["matchLabels"]["app"] = json!("other");
    misses_the_pods["spec"]["template"]["metadata"]["labels"]["app"] = json!("other");
    db.assert_refuses(&misses_the_pods, true, FailureKind::ReplacementRefused).await;

    let mut adds_a_claim = db.desired.clone();
    let claims = adds_a_claim["spec"]["volumeClaimTemplates"].as_array_mut().unwrap();
    claims.push(json!({"metadata": {"name": "wal"}, "spec": claims[0]["spec"]}));
    db.assert_refuses(&adds_a_claim, true, FailureKind::ReplacementRefused).await;

    db.ns.webhook(Webhook::denying("no new databases").on_create_only()).await;
    db.assert_refuses(&db.enlarged(), true, FailureKind::WebhookDenied).await;
    assert_eq!(db.ns.uids("Pod", 3).await, db.pods);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_dry_run_deletes_nothing() {
    let db = Database::start(None).await;
    let audit = db.ns.audit();
    let synced =
        operator(&db.ns).sync(&db.enlarged()).allow_replace(true).dry_run(true).await.unwrap();
    assert_eq!((synced.action(), audit.counts().writes), (Action::Replaced, 0));
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn other_kinds_are_never_replaced() {
    let ns = Namespace::new("replace-secret").await;
    let mut desired = secret(json!({"username": "app"}));
    converge(&ns, &desired).await;

    desired["type"] = json!("kubernetes.io/basic-auth");
    let audit = ns.audit();
    let error = operator(&ns).sync(&desired).allow_replace(true).await.unwrap_err();
    assert!(
        matches!(error.kind(), FailureKind::ReplacementNeeded | FailureKind::ReplacementRefused),
        "{error}"
    );
    assert_eq!(audit.counts().writes, 0);
}
