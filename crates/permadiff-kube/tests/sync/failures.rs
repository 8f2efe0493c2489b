//! Other writers lose nothing, and each failure is typed and says what to do.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use futures::future::join_all;
use http::Method;
use permadiff_kube::{Action, Error, FailureKind, Syncer};
use permadiff_testkit::{Namespace, Webhook, eventually};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::fixtures::*;
use crate::intercept::after_each_request;

#[track_caller]
fn assert_failure(error: &Error, kind: FailureKind, words: &[&str]) {
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no {word:?} in: {error}");
    }
}

/// A syncer whose first `times` dry runs are each followed by someone else's new first container.
fn contested(ns: &Arc<Namespace>, times: usize) -> Syncer {
    let (rival, edits) = (Arc::clone(ns), Arc::new(AtomicUsize::new(0)));
    let client = after_each_request(ns.client(), move |_, dry_run| {
        let (rival, edits) = (Arc::clone(&rival), Arc::clone(&edits));
        async move {
            let edit = edits.fetch_add(usize::from(dry_run), Ordering::SeqCst);
            if dry_run && edit < times {
                let containers = json!([{"name": format!("rival-{edit}"), "image": "rival"}]);
                let patch = json!({"spec": {"template": {"spec": {"containers": containers}}}});
                rival.edit_as("rival", &stateful_set(), patch).await;
            }
            true
        }
    });
    Syncer::new(client, OWNER)
}

fn upgraded() -> Value {
    let mut desired = stateful_set();
    container(&mut desired, "postgres")["image"] = json!("registry.example/postgres:18");
    desired
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_write_that_comes_second_is_planned_again() {
    let ns = Arc::new(Namespace::new("conflict").await);
    converge(&ns, &stateful_set()).await;

    contested(&ns, 1).sync(&upgraded()).await.unwrap();
    let mut live = ns.get(&upgraded()).await;
    assert_eq!(
        each(&pod(&mut live)["containers"], "name"),
        ["rival-0", "postgres", "exporter", "backup"]
    );
    assert_eq!(container(&mut live, "rival-0")["image"], "rival");
    assert_eq!(container(&mut live, "postgres")["image"], "registry.example/postgres:18");
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn concurrent_writers_lose_no_update() {
    let ns = Namespace::new("concurrent").await;
    let write = async |writer: usize| {
        let syncer = Syncer::new(ns.client(), format!("writer-{writer}"));
        for round in 1..=5 {
            let desired = config_map(json!({format!("key-{writer}-{round}"): "set"}));
            syncer.sync(&desired).max_attempts(30).await.unwrap();
        }
    };
    join_all((0..4).map(write)).await;

    let data = json!({"key-0-5": "set", "key-1-5": "set", "key-2-5": "set", "key-3-5": "set"});
    assert_eq!(ns.get(&config_map(json!({}))).await["data"], data);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn conflicts_without_end() {
    let ns = Arc::new(Namespace::new("conflicts").await);
    converge(&ns, &stateful_set()).await;

    let audit = ns.audit();
    let error = contested(&ns, usize::MAX).sync(&upgraded()).max_attempts(3).await.unwrap_err();
    assert_failure(&error, FailureKind::Conflict, &["try again"]);
    let requests = audit.requests();
    assert_eq!(requests.iter().filter(|request| request.status == 409).count(), 3, "{requests:#?}");
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_write_whose_answer_is_lost_is_not_made_twice() {
    let ns = namespace_with("lost-answer", Some(Webhook::stamping())).await;
    let client =
        after_each_request(ns.client(), async |method, dry_run| method == Method::GET || dry_run);
    for (desired, revision) in [(stateful_set(), 1), (upgraded(), 2)] {
        // The answer that is lost may also be a conflict with the controller's status update.
        let syncer = Syncer::new(client.clone(), OWNER);
        let generation =
            || async { ns.find(&desired).await.map(|live| live["metadata"]["generation"].clone()) };
        let before = generation().await;
        eventually("the write is stored", async || {
            let error = syncer.sync(&desired).await.unwrap_err();
            assert_failure(&error, FailureKind::Unreachable, &["the connection broke"]);
            (generation().await != before).then_some(())
        })
        .await;
        assert_quiet(&ns, &operator(&ns), &desired).await;
        assert_eq!(ns.revision(&desired).await, revision);
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_missing_right_is_named() {
    let ns = Namespace::new("forbidden").await;
    let mut desired = stateful_set();
    converge(&ns, &desired).await;
    let with_rights = async |verbs: &[&str]| {
        let rule = json!({"apiGroups": ["apps"], "resources": ["statefulsets"], "verbs": verbs});
        Syncer::new(ns.user(json!([rule])).await.client(), OWNER)
    };

    let error = with_rights(&["list"]).await.fetch(&desired).await.err().unwrap();
    assert_failure(&error, FailureKind::Forbidden, &["get", "statefulsets"]);

    let reader = with_rights(&["get"]).await;
    assert_quiet(&ns, &reader, &desired).await;
    assert!(reader.fetch(&upgraded()).await.unwrap().compare().unwrap().template_changed());
    assert_failure(
        &reader.sync(&upgraded()).await.unwrap_err(),
        FailureKind::Forbidden,
        &["patch", "statefulsets"],
    );

    ns.webhook(Webhook::stamping()).await;
    desired["spec"]["replicas"] = json!(3);
    let error = with_rights(&["get", "patch"]).await.sync(&desired).await.unwrap_err();
    assert_failure(&error, FailureKind::Forbidden, &["statefulsets/scale"]);
    assert_eq!(ns.revision(&desired).await, 1);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn an_invalid_object_is_not_retried() {
    let ns = Namespace::new("invalid").await;
    converge(&ns, &stateful_set()).await;
    let audit = ns.audit();

    let mut desired = stateful_set();
    desired["spec"]["replicas"] = json!(-1);
    assert_failure(
        &operator(&ns).sync(&desired).await.unwrap_err(),
        FailureKind::Invalid,
        &["spec.replicas"],
    );

    let mut desired = stateful_set();
    container(&mut desired, "postgres")["imagePullPolcy"] = json!("Always");
    assert_failure(
        &operator(&ns).sync(&desired).await.unwrap_err(),
        FailureKind::Invalid,
        &["imagePullPolcy"],
    );
    assert_eq!(audit.counts().writes, 0);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_missing_namespace_is_named() {
    let ns = Namespace::new("missing").await;
    let mut desired = config_map(json!({}));
    desired["metadata"]["namespace"] = json!("nowhere");
    assert_failure(
        &operator(&ns).sync(&desired).await.unwrap_err(),
        FailureKind::NotFound,
        &["nowhere"],
    );
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn errors_hold_no_secret_value() {
    let ns = Namespace::new("secret-errors").await;
    converge(&ns, &secret(json!({"password": "old-hunter2"}))).await;
    ns.webhook(Webhook::denying("new-hunter2 is too weak").on_resource("", "secrets")).await;

    let mut misspelt = secret(json!({"password": "new-hunter2"}));
    misspelt["tpye"] = json!("Opaque");
    for desired in [
        misspelt,
        secret(json!({"password": "new-hunter2"})),
        secret(json!({"password": ["hunter2"]})),
    ] {
        let error = operator(&ns).sync(&desired).await.unwrap_err();
        let text = format!("{error} {error:?} {}", json!(error.report()));
        // "hunter2" at its offset in either password, in base64.
        assert!(!text.contains("hunter2") && !text.contains("dW50ZXIy"), "{text}");
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_webhook_that_is_down_or_denies() {
    for (webhook, kind, word) in [
        (Webhook::down(), FailureKind::WebhookUnavailable, "webhook-"),
        (Webhook::denying("not on Fridays"), FailureKind::WebhookDenied, "not on Fridays"),
    ] {
        let ns = Namespace::new("webhook-failure").await;
        converge(&ns, &stateful_set()).await;
        let active = ns.webhook(webhook).await;
        assert_quiet(&ns, &operator(&ns), &stateful_set()).await;

        let audit = ns.audit();
        assert_failure(
            &operator(&ns).sync(&upgraded()).max_attempts(2).await.unwrap_err(),
            kind,
            &[word],
        );
        assert_eq!(audit.counts().writes, 0);

        active.remove().await;
        assert_eq!(operator(&ns).sync(&upgraded()).await.unwrap().action(), Action::Patched);
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn throttling_is_retried_when_the_server_says() {
    let ns = Namespace::new("throttled").await;
    let user = ns
        .user(json!([{"apiGroups": [""], "resources": ["configmaps", "secrets"], "verbs": ["get", "create"]}]))
        .await;
    let (syncer, desired) = (Syncer::new(user.client(), OWNER), config_map(json!({})));
    throttle_creates(&ns, user.name()).await;

    // The server lets one request through even so. A webhook holds it while the others are tried.
    let (seated, gate) = (Arc::new(Notify::new()), Arc::new(Barrier::new(2)));
    let (announce, wait) = (Arc::clone(&seated), Arc::clone(&gate));
    let hold = Webhook::new(move |_| {
        announce.notify_one();
        wait.wait();
    });
    ns.webhook(hold.on_resource("", "secrets")).await;
    let hog = async { syncer.sync(&secret(json!({}))).dry_run(true).await.unwrap() };
    let throttled = async {
        seated.notified().await;
        let (audit, start) = (ns.audit(), Instant::now());
        let result = syncer.sync(&desired).max_attempts(2).await;
        let seen = (result, start.elapsed(), audit.requests());
        gate.wait();
        seen
    };
    let (_, (result, elapsed, requests)) = tokio::join!(hog, throttled);

    assert_failure(&result.unwrap_err(), FailureKind::Throttled, &["try again later"]);
    assert_eq!(requests.iter().filter(|request| request.status == 429).count(), 2);
    assert!(elapsed >= Duration::from_secs(1), "Retry-After is at least a second");
}

/// Sends a user's creates to a priority level that has no seats.
async fn throttle_creates(ns: &Namespace, user: &str) {
    let object = |kind: &str, spec: Value| json!({"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "kind": kind, "metadata": {"name": ns.name()}, "spec": spec});
    let limited = json!({"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}});
    ns.create(&object(
        "PriorityLevelConfiguration",
        json!({"type": "Limited", "limited": limited}),
    ))
    .await;
    let rule = json!({
        "subjects": [{"kind": "User", "user": {"name": user}}],
        "resourceRules": [{"verbs": ["create"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"]}],
    });
    let schema = json!({"priorityLevelConfiguration": {"name": ns.name()}, "matchingPrecedence": 100, "rules": [rule]});
    let schema = ns.create(&object("FlowSchema", schema)).await;
    eventually("the flow schema is in effect", async || {
        (ns.get(&schema).await["status"]["conditions"][0]["reason"] == "Found").then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_server_that_never_answers_times_out() {
    let silent = tower::service_fn(|_| {
        std::future::pending::<Result<http::Response<String>, tower::BoxError>>()
    });
    let syncer = Syncer::new(kube::Client::new(silent, "default"), OWNER)
        .request_timeout(Duration::from_millis(10));
    assert_failure(
        &syncer.sync(&stateful_set()).await.unwrap_err(),
        FailureKind::Unreachable,
        &["no answer within"],
    );
}

#[tokio::test]
async fn a_proxys_error_page_is_not_passed_on() {
    let proxy = tower::service_fn(async |_| {
        http::Response::builder().status(502).body("<p>hunter2</p>".to_owned())
    });
    let error = Syncer::new(kube::Client::new(proxy, "default"), OWNER)
        .sync(&stateful_set())
        .await
        .unwrap_err();
    assert_failure(&error, FailureKind::Server, &["502 Bad Gateway"]);
    assert!(!error.to_string().contains("hunter2"));
}
