//! What the operator is shown.

use futures::stream::BoxStream;
use futures::{AsyncBufReadExt, StreamExt};
use http::Request;
use permadiff_testkit::{Namespace, Webhook, eventually};
use serde_json::{Value, json};

use crate::operator::{
    JSON, MERGE, Operator, POD, PROTOBUF, containers, images, stateful_set, writes,
};

const ECHO: &str = "/metadata/annotations/permadiff~1echo";

/// What a cluster with no webhook stores.
async fn plain(object: &Value) -> Value {
    Namespace::new("plain").await.create(object).await
}

/// As client-go asks for it.
async fn watch(operator: &Operator, url: &str) -> BoxStream<'static, Value> {
    let request = Request::get(url).header("accept", format!("{PROTOBUF}, */*"));
    let lines =
        operator.client.request_stream(request.body(Vec::new()).unwrap()).await.unwrap().lines();
    lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).boxed()
}

/// It uses Events, which have no watch cache: with one, streaming needs a newer etcd than ours.
#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_streaming_list_is_echoed_where_the_server_has_them() {
    let ns = Namespace::new("streaming").await;
    let edit = Webhook::new(|event| event["note"] = "admitted".into());
    let _webhook = ns.webhook(edit.on_resource("events.k8s.io", "events")).await;
    let operator = Operator::start(&ns, "--cover events.events.k8s.io").await;
    let event = json!({
        "apiVersion": "events.k8s.io/v1", "kind": "Event", "metadata": {"name": "a"}, "note": "sent",
        "eventTime": "2025-01-01T00:00:00.000000Z", "type": "Normal", "reason": "Test", "action": "Test",
        "reportingController": "test", "reportingInstance": "test", "regarding": {"namespace": ns.name()},
    });
    operator.create(&event).await;
    assert_eq!(ns.get(&event).await["note"], "admitted");

    let query = "watch=true&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true";
    let url = format!("{}?{query}", operator.collection(&event));
    if operator.read("/version").await["minor"].as_str() < Some("34") {
        let answer = operator.send(Request::get(format!("{url}&timeoutSeconds=1")), "").await;
        return assert!([200, 422].contains(&answer.status), "{answer:?}");
    }
    let mut events = watch(&operator, &url).await;
    assert_eq!(events.next().await.unwrap()["object"]["note"], "sent");
    assert_eq!(events.next().await.unwrap()["type"], "BOOKMARK");
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn every_read_shows_what_a_cluster_without_webhooks_would_store() {
    let ns = Namespace::new("reads").await;
    let _webhooks = (ns.webhook(Webhook::autopilot()).await, ns.webhook(Webhook::stamping()).await);
    let mut operator = Operator::start(&ns, "").await;
    let set = stateful_set("a");
    let (expected, list) = (plain(&set).await["spec"].take(), operator.collection(&set));
    let assert_echoed = |object: &Value| {
        assert_eq!(object["spec"], expected, "{object}");
        assert_eq!(object["metadata"]["annotations"], Value::Null);
    };

    let mut events = watch(&operator, &format!("{list}?watch=true&resourceVersion=0")).await;
    assert_echoed(&operator.create(&set).await);
    assert_echoed(&events.next().await.unwrap()["object"]);
    assert_ne!(ns.get(&set).await["spec"], expected);
    operator.create(&stateful_set("b")).await;

    operator.restart_proxy().await;
    assert_echoed(&operator.get(&set).await);
    let page = operator.read(&format!("{list}?limit=1")).await;
    assert_echoed(&page["items"][0]);
    let next = operator
        .read(&format!(
            "{list}?limit=1&continue={}",
            page["metadata"]["continue"].as_str().unwrap()
        ))
        .await;
    assert_eq!(next["items"][0]["metadata"]["annotations"], Value::Null);
    assert_eq!(next["items"][0]["metadata"]["name"], "b");

    let partial = ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
    let request = Request::get(operator.url(&set))
        .header("accept", format!("{PROTOBUF}{partial},{JSON}{partial}"));
    let metadata = operator.send(request, "").await.ok();
    assert_eq!(
        (&metadata["kind"], &metadata["metadata"]["annotations"]),
        (&json!("PartialObjectMetadata"), &Value::Null)
    );
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_manual_edit_is_shown_and_reverted() {
    let ns = Namespace::new("manual").await;
    let _autopilot = ns.webhook(Webhook::autopilot()).await;
    let (operator, set) = (Operator::start(&ns, "").await, stateful_set("db"));
    let view = operator.create(&set).await;
    let admitted = ns.get(&set).await["spec"].take();
    let edit = json!({"name": "db", "env": [{"name": "DEBUG", "value": "1"}], "resources": {"requests": {"cpu": "2"}}});
    ns.edit_as(
        "kubectl-edit",
        &set,
        json!({"spec": {"template": {"spec": {"containers": [edit]}}}}),
    )
    .await;

    let shown = containers(&mut operator.get(&set).await).remove(0);
    assert_eq!(
        (&shown["resources"]["requests"]["cpu"], &shown["env"][0]["name"]),
        (&json!("2"), &json!("DEBUG"))
    );
    let reverted = operator.modify(&set, |object| object["spec"] = set["spec"].clone()).await;
    assert_eq!((&reverted["spec"], &ns.get(&set).await["spec"]), (&view["spec"], &admitted));
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_forged_echo_is_withdrawn_and_an_honest_one_stays() {
    let ns = Namespace::new("forged").await;
    let _webhooks = [
        ns.webhook(Webhook::autopilot()).await,
        ns.webhook(Webhook::stamping()).await,
        ns.webhook(
            Webhook::new(|set| set.pointer_mut(POD).unwrap()["hostname"] = "new".into())
                .on_create_only(),
        )
        .await,
    ];
    let (operator, set) = (Operator::start(&ns, "").await, stateful_set("db"));
    let view = operator.create(&set).await;
    eventually("the echo is confirmed", async || {
        (operator.metric("echo_confirmed").await > 0).then_some(())
    })
    .await;

    let mut echo: Value =
        serde_json::from_str(ns.get(&set).await.pointer(ECHO).unwrap().as_str().unwrap()).unwrap();
    let at = json!(["spec", "template", "spec", "containers", {"name": "db"}, "image"]);
    echo["edits"].as_array_mut().unwrap().push(json!({"at": at, "stored": "*", "sent": "db:1"}));
    let pod = json!({"containers": [{"name": "db", "image": "edited"}]});
    let forgery = json!({"metadata": {"annotations": {"permadiff/echo": echo.to_string()}}, "spec": {"template": {"spec": pod}}});
    ns.edit_as("kubectl-edit", &set, forgery).await;

    let mut shown = eventually("the edit is shown", async || {
        Some(operator.get(&set).await).filter(|view| images(view)[0] == "edited")
    })
    .await;
    containers(&mut shown)[0]["image"] = "db:1".into();
    assert_eq!(shown["spec"], view["spec"]);
    operator.proxy.says("spec.template.spec.containers[name=db].image").await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn pods_cron_jobs_and_covered_kinds_keep_what_kubernetes_assigns() {
    let ns = Namespace::new("kinds").await;
    let mark = |object: &mut Value| {
        object["metadata"]["labels"]["platform"] = "on".into();
        for pod in ["/spec", "/spec/jobTemplate/spec/template/spec"] {
            if let Some(pod) = object.pointer_mut(pod).filter(|pod| pod["containers"].is_array()) {
                pod["nodeSelector"]["pool"] = "a".into();
            }
        }
    };
    let mut webhooks = Vec::new();
    for (group, plural) in [("", "pods"), ("batch", "cronjobs"), ("", "services")] {
        webhooks
            .push(ns.webhook(Webhook::new(mark).on_resource(group, plural).on_create_only()).await);
    }
    let operator = Operator::start(&ns, "--cover services").await;
    let object = |version: &str, kind: &str, spec: Value| json!({"apiVersion": version, "kind": kind, "metadata": {"name": "a"}, "spec": spec});
    let spec = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "a:1"}]});
    let pod = object("v1", "Pod", spec.clone());
    let job =
        json!({"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": {"spec": spec}}}});
    let service = object("v1", "Service", json!({"ports": [{"port": 80}]}));

    for (object, assigned, changed, value) in [
        (&pod, "/spec/volumes/0/projected", "/spec/containers/0/image", json!("a:2")),
        (
            &object("batch/v1", "CronJob", job),
            "/spec/suspend",
            "/spec/schedule",
            json!("0 0 2 2 *"),
        ),
        (&service, "/spec/clusterIP", "/spec/ports/0/port", json!(81)),
    ] {
        let view = operator.create(object).await;
        assert!(view.pointer(assigned).is_some() && !view.to_string().contains("pool"), "{view}");
        let (mut expected, audit) = (ns.get(object).await, ns.audit());
        operator.modify(object, |_| {}).await;
        assert_eq!(writes(&audit), 0);
        let view = operator
            .modify(object, |view| *view.pointer_mut(changed).unwrap() = value.clone())
            .await;
        *expected.pointer_mut(changed).unwrap() = value;
        let stored = ns.get(object).await;
        assert_eq!(
            (&stored["spec"], &stored["metadata"]["labels"]),
            (&expected["spec"], &json!({"platform": "on"}))
        );
        assert_eq!(view["metadata"]["labels"], Value::Null);
    }

    // A write of the status carries the metadata too.
    let (mut view, stored) = (operator.get(&pod).await, ns.get(&pod).await);
    view["status"]["message"] = "checked".into();
    let put = Request::put(format!("{}/status", operator.url(&pod))).header("content-type", JSON);
    assert_eq!(operator.send(put, view.to_string()).await.ok()["spec"], view["spec"]);
    let after = ns.get(&pod).await;
    assert_eq!(
        (after.pointer(ECHO), &after["status"]["message"]),
        (stored.pointer(ECHO), &json!("checked"))
    );
    assert_eq!(after["metadata"]["labels"], json!({"platform": "on"}));
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn report_mode_changes_nothing_and_says_what_it_would_do() {
    let ns = Namespace::new("report").await;
    let _autopilot = ns.webhook(Webhook::autopilot()).await;
    let (operator, set) = (Operator::start(&ns, "--report-only").await, stateful_set("db"));
    let answer = operator.create(&set).await;
    assert_eq!((&answer["spec"], answer.pointer(ECHO)), (&ns.get(&set).await["spec"], None));
    operator.write(&set, MERGE, &crate::operator::shuffled(&set)).await.ok();

    assert_eq!(images(&ns.get(&set).await), ["exporter:1", "db:1"]);
    assert_eq!([operator.metric("echoed").await, operator.metric("absorbed").await], [1, 1]);
    let event = eventually("there is an Event", async || {
        ns.list("v1", "Event").await.into_iter().find(|event| event["reason"] == "NeedlessWrite")
    })
    .await;
    assert!(event["message"].as_str().unwrap().starts_with("This is a report only."), "{event}");
}
