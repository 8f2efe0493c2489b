//! `diff` against a real API server.

use permadiff_testkit::{Namespace, Webhook};
use serde_json::{Value, json};

use crate::support::*;

async fn sandbox_with_rights(ns: &Namespace, verbs: &[&str]) -> (Sandbox, permadiff_testkit::User) {
    let user = ns.user(json!([{"apiGroups": ["", "apps"], "resources": ["configmaps", "statefulsets"], "verbs": verbs}])).await;
    (Sandbox::new().env("KUBECONFIG", user.kubeconfig().to_str().unwrap()), user)
}

async fn create_config_maps(ns: &Namespace, count: usize) -> Vec<Value> {
    let maps: Vec<Value> =
        (0..count).map(|index| config_map(&format!("map-{index:02}"), "1")).collect();
    for map in &maps {
        ns.create(map).await;
    }
    maps
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn read_rights_suffice_and_a_refusal_fails_only_its_object() {
    let ns = Namespace::new("diff").await;
    ns.create(&stateful_set()).await;
    let (sandbox, _user) = sandbox_with_rights(&ns, &["get"]).await;
    sandbox.objects(
        "a.json",
        &[secret("hunter2"), with(&stateful_set(), IMAGE, "pg:17"), config_map("new", "1")],
    );

    let run = sandbox.run("diff -f a.json -o json").fails("a.json:1: Secret").never_says("hunter2");
    assert_eq!(run.column("verdict"), ["roll", "create"]);
    assert_eq!(run.json()["failures"][0]["name"], "login");
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn many_objects_are_listed_or_else_read_one_by_one() {
    let ns = Namespace::new("diff").await;
    let mut desired = create_config_maps(&ns, 30).await;
    desired[0]["data"] = json!({});
    desired.push(config_map("new", "1"));
    let mut results = Vec::new();
    for (verbs, reads) in [(&["get", "list"][..], 0..=3), (&["get"], 31..=34)] {
        let (sandbox, _user) = sandbox_with_rights(&ns, verbs).await;
        let audit = ns.audit();
        let run = sandbox
            .objects("a.json", &desired)
            .run("diff -f a.json -o json --field-manager owner")
            .exits(1);
        let count =
            audit.requests().iter().filter(|request| request.resource == "configmaps").count();
        assert!(reads.contains(&count), "{verbs:?}: {count} reads");
        assert_eq!(
            run.column("verdict"),
            [vec!["update"], vec!["in-sync"; 29], vec!["create"]].concat()
        );
        results.push(run.stdout);
    }
    assert_eq!(results[0], results[1]);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_list_that_is_given_up_does_not_make_objects_absent() {
    let ns = Namespace::new("diff").await;
    let maps = create_config_maps(&ns, 30).await;
    let run = Sandbox::in_cluster(&ns)
        .objects("a.json", &maps[25..])
        .run("diff -f a.json -o json")
        .exits(0);
    assert_eq!(run.column("verdict"), ["in-sync"; 5]);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn custom_resources_use_the_clusters_crd() {
    let ns = Namespace::new("diff").await;
    let (sandbox, group) = (Sandbox::in_cluster(&ns), format!("{}.example.com", ns.name()));
    let widgets = |tags| ["a", "b", "c", "d", "e"].map(|name| widget(&group, name, tags));
    sandbox
        .objects("widgets.json", &widgets(["x", "y"]))
        .objects("crd.json", [&widget_crd(&group)]);
    sandbox.run("diff -f widgets.json").fails("Widget");
    sandbox.run("diff -f widgets.json -f crd.json").exits(1).prints("6 create");

    ns.install_crd(&widget_crd(&group)).await;
    for widget in widgets(["y", "x"]) {
        ns.create(&widget).await;
    }
    sandbox.run("diff -f widgets.json").exits(0).prints("5 in-sync");
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn server_asks_admission_and_writes_nothing() {
    let ns = Namespace::new("diff").await;
    let _webhook = ns.webhook(Webhook::rounding()).await;
    ns.create(&stateful_set()).await;
    let (sandbox, audit) = (Sandbox::in_cluster(&ns), ns.audit());

    sandbox
        .objects("a.json", [&stateful_set()])
        .run("diff -f a.json")
        .exits(1)
        .prints("\"250m\" -> \"100m\"");
    sandbox.run("diff -f a.json --server -v").exits(0).prints("admission");
    sandbox
        .objects("a.json", [&with(&stateful_set(), IMAGE, "pg:17")])
        .run("diff -f a.json --server")
        .exits(1)
        .prints("roll");
    sandbox
        .objects("a.json", [&with(&stateful_set(), "/spec/serviceName", "b")])
        .run("diff -f a.json --server")
        .exits(1)
        .prints("replace");
    assert!(audit.counts().dry_runs > 0);
    assert_eq!(audit.counts().writes, 0);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn kubectl_can_send_the_printed_patch() {
    let ns = Namespace::new("diff").await;
    ns.create(&config_map("a", "1")).await;
    let sandbox = Sandbox::in_cluster(&ns);
    let patch =
        sandbox.objects("a.json", [&config_map("a", "2")]).run("diff -f a.json -o patch").exits(1);
    sandbox
        .write("patch.json", patch.stdout)
        .kubectl("patch -f a.json --type json --patch-file patch.json")
        .exits(0);
    assert_eq!(sandbox.run("diff -f a.json -o patch").exits(0).stdout, "[]\n");
}
