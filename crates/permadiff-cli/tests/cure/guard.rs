//! What the guard does to writes on a real API server.

use permadiff_testkit::{Namespace, Webhook, eventually};
use serde_json::{Value, json};

use crate::sandbox::{IMAGE, Sandbox, with};
use crate::webhook::{Guard, KEPT, LABEL, await_guarding, order, workload};

const TOLERATIONS: &str = "/spec/template/spec/tolerations";

async fn guarded(flags: &str) -> (Namespace, Sandbox, Guard) {
    let ns = Namespace::new("guard").await;
    let sandbox = Sandbox::in_cluster(&ns);
    let rule = json!({"ignore": ["spec.template.metadata.annotations.built"]});
    sandbox.objects(
        "rules.yaml",
        [&json!({"apiVersion": "permadiff/v1", "kind": "Rules", "rules": [rule]})],
    );
    let guard = Guard::in_namespace(&ns, &sandbox, flags).await;
    (ns, sandbox, guard)
}

fn enforced(order: &str) -> Value {
    workload(Some("enforce"), order)
}

async fn event(ns: &Namespace, reason: &str) -> Value {
    eventually("there is an Event", async || {
        ns.list("v1", "Event").await.into_iter().find(|event| event["reason"] == reason)
    })
    .await
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn every_way_of_writing_keeps_the_template_and_a_real_change_rolls_once() {
    let (ns, sandbox, guard) = guarded("").await;
    for kind in ["StatefulSet", "Deployment", "DaemonSet"] {
        let version = |order| {
            let mut object = with(&enforced(order), "/kind", kind);
            let spec = object["spec"].as_object_mut().unwrap();
            spec.retain(|field, _| field == "selector" || field == "template");
            object
        };
        ns.create(&version("ABC")).await;
        for verb in ["replace", "apply", "apply --server-side --force-conflicts"] {
            let run = sandbox.send(verb, &version("CBA")).exits(0).warns(KEPT).warns("GitOps");
            assert_eq!(order(&run.json()), "ABC", "{verb}");
        }
        assert_eq!(ns.revision(&version("ABC")).await, 1);

        let upgrade = with(&version("CBA"), IMAGE, "pg:17");
        let stored =
            sandbox.send("replace", &upgrade).exits(0).never_says("permadiff guard").json();
        assert_eq!((order(&stored), stored.pointer(IMAGE)), ("CBA".into(), Some(&json!("pg:17"))));
        assert_eq!(ns.revision(&upgrade).await, 2);
    }
    let event = event(&ns, "TemplateKept").await;
    assert_eq!(event["involvedObject"]["name"], "pg");
    assert!(event["message"].as_str().unwrap().ends_with("[name=postgres].env (reordered)"));
    guard.counts("unreadable", 0).await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_rest_of_a_write_lands_and_so_does_a_requested_restart() {
    let (ns, sandbox, _guard) = guarded("--rules rules.yaml").await;
    let built =
        |day| with(&enforced("AB"), "/spec/template/metadata/annotations", json!({"built": day}));
    let before = ns.create(&built("monday")).await;
    let scaled =
        sandbox.send("replace", &with(&built("friday"), "/spec/replicas", 1)).warns(KEPT).json();
    assert_eq!(
        (&scaled["spec"]["replicas"], &scaled["spec"]["template"]),
        (&json!(1), &before["spec"]["template"])
    );
    assert_eq!(ns.revision(&before).await, 1);
    sandbox.kubectl("rollout restart statefulset/pg").exits(0);
    assert_eq!(ns.revision(&before).await, 2);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_namespaces_label_counts_unless_the_workload_has_its_own() {
    let (ns, sandbox, _guard) = guarded("").await;
    ns.create(&workload(None, "AB")).await;
    let write = |label, order| sandbox.send("replace", &workload(label, order)).exits(0);
    assert_eq!(order(&write(None, "BA").json()), "BA");

    sandbox.kubectl(&format!("label namespace {} {LABEL}=enforce", ns.name())).exits(0);
    await_guarding(&sandbox, None, true).await;
    assert_eq!(order(&write(None, "AB").json()), "BA");
    assert_eq!(order(&write(Some("off"), "AB").json()), "AB");
    assert_eq!(order(&write(Some("report"), "BA").warns("guard would keep").json()), "BA");
    event(&ns, "NeedlessUpdate").await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn it_judges_the_template_that_later_webhooks_make() {
    let (ns, sandbox, _guard) = guarded("").await;
    let _autopilot = ns.webhook(Webhook::autopilot()).await;
    let before = ns.create(&enforced("AB")).await;
    let after = sandbox.send("replace", &enforced("BA")).warns(KEPT).json();
    assert_eq!(after["spec"]["template"], before["spec"]["template"]);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn an_undone_update_takes_no_field_from_the_applier() {
    let (_ns, sandbox, _guard) = guarded("").await;
    let tolerating =
        |keys: [&str; 2]| with(&enforced("A"), TOLERATIONS, keys.map(|key| json!({"key": key})));
    let apply = |keys| sandbox.send("apply --server-side", &tolerating(keys)).exits(0).json();
    apply(["a", "b"]);
    sandbox.send("replace --field-manager operator", &tolerating(["b", "a"])).warns(KEPT);
    assert_eq!(apply(["a", "c"]).pointer(TOLERATIONS).unwrap()[1]["key"], "c");
}
