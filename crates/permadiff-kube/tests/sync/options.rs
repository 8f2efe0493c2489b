//! Postponed rolls, the hook, dry runs, warnings and Events.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use k8s_openapi::api::core::v1::{ConfigMap, ObjectReference};
use kube::Resource;
use permadiff::{Report, Verdict};
use permadiff_kube::{Action, Decision, Syncer};
use permadiff_testkit::{Namespace, Webhook};
use serde_json::{Value, json};

use crate::fixtures::*;

const IMAGE: &str = "spec.template.spec.containers[name=postgres].image";

/// One change that rolls, and one that does not.
fn upgraded_and_labelled() -> Value {
    let mut desired = stateful_set();
    container(&mut desired, "postgres")["image"] = json!("registry.example/postgres:18");
    desired["metadata"]["labels"]["tier"] = json!("gold");
    desired
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_roll_waits_for_its_window_while_the_rest_lands() {
    let ns = namespace_with("postpone", Some(Webhook::autopilot())).await;
    converge(&ns, &stateful_set()).await;
    let mut desired = upgraded_and_labelled();
    desired["spec"]["replicas"] = json!(3);
    remove_item(&mut pod(&mut desired)["tolerations"], "key", "maintenance");

    let synced = operator(&ns).sync(&desired).postpone_roll(true).await.unwrap();
    assert_eq!(synced.postponed().len(), 2, "{synced:?}");
    assert!(synced.postponed().iter().any(|change| change.path().to_string() == IMAGE));
    let live = ns.get(&desired).await;
    assert_eq!(
        (&live["spec"]["replicas"], &live["metadata"]["labels"]["tier"]),
        (&json!(3), &json!("gold"))
    );
    assert_eq!(ns.revision(&desired).await, 1);

    let audit = ns.audit();
    let synced = operator(&ns).sync(&desired).live(Some(&live)).postpone_roll(true).await.unwrap();
    assert_eq!((synced.action(), audit.counts().writes), (Action::Postponed, 0));

    let mut live = converge(&ns, &desired).await;
    assert_eq!(container(&mut live, "postgres")["image"], "registry.example/postgres:18");
    assert_eq!(each(&pod(&mut live)["tolerations"], "key"), ["pool", "kubernetes.io/arch"]);
    assert_eq!(ns.revision(&desired).await, 2);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_label_waits_too_if_admission_would_make_it_roll() {
    let ns = namespace_with("postpone-all", Some(Webhook::stamping())).await;
    converge(&ns, &stateful_set()).await;
    let mut desired = upgraded_and_labelled();

    let audit = ns.audit();
    let synced = operator(&ns).sync(&desired).postpone_roll(true).await.unwrap();
    assert_eq!(
        (synced.action(), synced.postponed().len(), audit.counts().writes),
        (Action::Postponed, 2, 0)
    );

    desired["spec"]["replicas"] = json!(3);
    operator(&ns).sync(&desired).postpone_roll(true).await.unwrap();
    assert_eq!(ns.get(&desired).await["spec"]["replicas"], 3);
    assert_eq!(ns.revision(&desired).await, 1);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_hook_runs_before_each_write_with_the_dry_runs_verdict() {
    let ns = namespace_with("hook", Some(Webhook::stamping())).await;
    let calls = Mutex::new(Vec::new());
    let mut labelled = stateful_set();
    labelled["metadata"]["labels"]["tier"] = json!("gold");

    for desired in [stateful_set(), stateful_set(), labelled] {
        let hook = async |report: Report| {
            let tier =
                ns.find(&desired).await.map(|live| live["metadata"]["labels"]["tier"].clone());
            calls.lock().unwrap().push((report.verdict(), tier));
            Decision::Proceed
        };
        operator(&ns).sync(&desired).before_write(hook).await.unwrap();
        ns.revision(&desired).await;
    }
    assert_eq!(
        *calls.lock().unwrap(),
        [(Verdict::Create, None), (Verdict::Roll, Some(Value::Null))]
    );
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_hook_that_disturbs_the_object_runs_once() {
    let ns = Namespace::new("switchover").await;
    let live = converge(&ns, &stateful_set()).await;
    let switchovers = AtomicUsize::new(0);

    let switch_over = async |_| {
        let leader = format!("db-{}", switchovers.fetch_add(1, Ordering::SeqCst));
        ns.merge_as("patroni", &live, json!({"metadata": {"annotations": {"leader": leader}}}))
            .await;
        Decision::Proceed
    };
    let synced =
        operator(&ns).sync(&upgraded_and_labelled()).before_write(switch_over).await.unwrap();
    assert_eq!((synced.action(), switchovers.into_inner()), (Action::Patched, 1));
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_write_that_the_hook_refuses_is_not_made() {
    let ns = Namespace::new("refuse").await;
    let syncer = operator(&ns);
    let mut resized = stateful_set();
    resized["spec"]["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"] =
        json!("2Gi");

    for (desired, exists) in
        [(stateful_set(), false), (upgraded_and_labelled(), true), (resized, true)]
    {
        let audit = ns.audit();
        let refuse = async |_| Decision::Refuse("a backup is running".into());
        let synced = syncer.sync(&desired).allow_replace(true).before_write(refuse).await.unwrap();
        assert_eq!(
            (synced.action(), synced.object().is_some(), audit.counts().writes),
            (Action::Refused, exists, 0)
        );
        syncer.sync(&stateful_set()).await.unwrap();
    }
    assert_eq!(syncer.sync(&upgraded_and_labelled()).await.unwrap().action(), Action::Patched);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_dry_run_shows_admissions_work_and_stores_nothing() {
    let ns = namespace_with("dry-run", Some(Webhook::rounding())).await;
    let (syncer, audit) = (operator(&ns), ns.audit());
    let synced = syncer.sync(&stateful_set()).dry_run(true).await.unwrap();
    assert_eq!((synced.action(), audit.counts().writes), (Action::Created, 0));
    assert_eq!(
        container(&mut synced.into_object().unwrap(), "postgres")["resources"]["requests"]["cpu"],
        "250m"
    );

    syncer.sync(&stateful_set()).await.unwrap();
    let audit = ns.audit();
    let synced = syncer.sync(&upgraded_and_labelled()).dry_run(true).await.unwrap();
    assert_eq!(
        (synced.action(), synced.report().verdict(), audit.counts().writes),
        (Action::Patched, Verdict::Roll, 0)
    );
    assert_eq!(changed_paths(&synced), ["metadata.labels.tier", IMAGE]);
    assert_eq!(syncer.sync(&upgraded_and_labelled()).await.unwrap().action(), Action::Patched);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_servers_warnings_are_returned_once() {
    let ns = Namespace::new("warnings").await;
    let mut desired = stateful_set();
    pod(&mut desired)["nodeSelector"] = json!({"beta.kubernetes.io/os": "linux"});
    let synced = operator(&ns).sync(&desired).await.unwrap();
    assert!(
        matches!(synced.warnings(), [only] if only.contains(r#"use "kubernetes.io/os""#)),
        "{:?}",
        synced.warnings()
    );
}

async fn subject(ns: &Namespace) -> ObjectReference {
    let parent: ConfigMap =
        serde_json::from_value(ns.create(&config_map(json!({}))).await).expect("a ConfigMap");
    parent.object_ref(&())
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn each_write_publishes_an_event_with_paths_and_no_values() {
    let ns = Namespace::new("events").await;
    let (syncer, subject) = (operator(&ns), subject(&ns).await);
    for password in ["old-hunter2", "old-hunter2", "new-hunter2"] {
        syncer
            .sync(&secret(json!({"password": password})))
            .event_on(subject.clone())
            .await
            .unwrap();
    }
    syncer.sync(&stateful_set()).await.unwrap();
    for postpone in [true, true, false] {
        syncer
            .sync(&upgraded_and_labelled())
            .postpone_roll(postpone)
            .event_on(subject.clone())
            .await
            .unwrap();
    }

    let mut events = ns.list("events.k8s.io/v1", "Event").await;
    events.retain(|event| {
        event["regarding"] == json!(subject) && event["reportingController"] == OWNER
    });
    events.sort_by_key(|event| event["eventTime"].to_string());
    let expected = [
        "Created Secret login",
        "Updated Secret login: data.password",
        "Updated StatefulSet db: metadata.labels.tier",
        &format!("Updated StatefulSet db (restarts 2 pods): {IMAGE}"),
    ];
    assert_eq!(each(&json!(events), "note"), expected);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_sync_succeeds_without_the_right_to_publish_its_event() {
    let ns = Namespace::new("no-events").await;
    let user = ns
        .user(json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "create"]}]))
        .await;
    let (syncer, audit) = (Syncer::new(user.client(), OWNER), ns.audit());

    let synced = syncer.sync(&secret(json!({}))).event_on(subject(&ns).await).await.unwrap();
    assert_eq!(synced.action(), Action::Created);
    assert!(
        audit
            .requests()
            .iter()
            .any(|request| request.resource == "events" && request.status == 403)
    );
}
