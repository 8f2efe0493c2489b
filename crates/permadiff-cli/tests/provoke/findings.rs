//! What each provocation finds in a faulty operator, and does not find in a sound one.

use serde_json::json;

use crate::sandbox::{config_map, secret, widget_crd};
use crate::script::{APPLY, Bench, REPLACE, assert_finds, deployment, findings};

/// Writes whenever the stored containers differ from its own in name, image or cpu.
const COMPARES: &str = r#"
live=$(kubectl get deployment web --ignore-not-found -o 'jsonpath={range ..containers[*]}{.name} {.image} {.resources.requests.cpu}{end}')
case $live in
"") kubectl create -f desired.json ;;
"web web:1 100m") ;;
*) replace -f desired.json ;;
esac
"#;

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn an_operator_that_is_quiet_on_a_plain_cluster_loops_under_admission() {
    let bench = Bench::new("admission", &deployment()).await;
    let flags = "--only resync,autopilot,sidecar,mirror -o json --junit report.xml";
    let run = bench.provoke(flags, COMPARES).exits(1).warns("resync       passed");
    assert_finds(&run, "autopilot Deployment admission", "[name=web].resources.requests.cpu");
    assert_finds(&run, "sidecar Deployment admission", "containers[name=injected-mesh]");
    assert_finds(&run, "mirror Deployment admission", "containers[name=web].image");
    assert_eq!(findings(&run).len(), 3);

    let report = bench.read("report.xml");
    assert!(report.contains(r#"tests="4""#) && report.contains(r#"failures="3""#), "{report}");
    assert!(report.contains("containers[name=web].image") && !report.contains('\x1b'), "{report}");
    assert!(bench.ns.list("apps/v1", "Deployment").await.is_empty());
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn server_side_apply_passes_if_it_leaves_replicas_alone() {
    let mut desired = deployment();
    desired["spec"].as_object_mut().unwrap().remove("replicas");
    let bench = Bench::new("apply", &desired).await;
    let run = bench.provoke("", APPLY).exits(0).prints("5 of 5 edits undone");
    assert_eq!(run.stdout.matches("passed").count(), 7, "{}", run.stdout);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn undoing_another_writer_is_a_fight() {
    let bench = Bench::new("fight", &deployment()).await;
    let run = bench.provoke("--only annotations,autoscaler -o json", REPLACE).exits(1);
    assert_finds(&run, "annotations Deployment fight", r#"labels["example.com/cost-center"]"#);
    assert_finds(&run, "autoscaler Deployment fight", "spec.replicas");
    assert!(bench.ns.list("autoscaling/v2", "HorizontalPodAutoscaler").await.is_empty());
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn comparing_a_quantity_as_text_loops_under_another_spelling() {
    let bench = Bench::new("spelling", &deployment()).await;
    let group = format!("{}.example.com", bench.ns.name());
    let mut crd = widget_crd(&group);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let widget = json!({
        "apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "w"},
        "spec": {"requests": {"cpu": "100m"}},
    });
    bench.sandbox.objects("samples.json", [&widget, &crd]);
    let script = format!(
        r#"cpu=$(kubectl get widgets.{group} w -o 'jsonpath={{..cpu}}')
        live=$(kubectl get deployment web --ignore-not-found -o 'jsonpath={{..cpu}}')
        write=replace; [ -n "$live" ] || write="kubectl create"
        sed "s/100m/$cpu/" desired.json >spelled.json
        [ "$live" = "$cpu" ] || $write -f spelled.json"#
    );
    let run = bench.provoke("-f samples.json --only resync,spelling -o json", &script).exits(1);
    assert_finds(&run, "spelling Deployment respell", "resources.requests.cpu");
    assert_eq!(findings(&run).len(), 1);
    assert!(
        run.json()["respelled"][0].as_str().unwrap().starts_with("spec.requests.cpu of Widget")
    );
    assert!(bench.ns.find(&crd).await.is_none());
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn what_is_never_repaired_is_found_unless_a_rule_allows_it() {
    let bench = Bench::new("repair", &deployment()).await;
    let rule = json!({"ignore": ["**.env[name=MODE].value"]});
    let rules = json!({"apiVersion": "permadiff/v1", "kind": "Rules", "rules": [rule]});
    bench.sandbox.objects("rules.json", [&rules]);
    let run = bench.provoke("--only repair --rules rules.json -o json", COMPARES).exits(1);
    let unrepaired = "repair Deployment unrepaired spec.template.spec.containers[name=web]";
    assert_eq!(findings(&run), [format!("{unrepaired}.env[name=MODE]")]);

    bench.sandbox.objects("desired.json", [&config_map("settings", "a")]);
    let once = "[ -e done ] || kubectl create -f desired.json; touch done; kubectl get configmaps";
    bench
        .provoke("--only repair", once)
        .exits(1)
        .prints(r#"settings: data.key stays "a-edited""#)
        .prints("settings: data.key stays removed")
        .prints("settings: it was deleted, and is not created again");
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_new_password_at_each_start_is_found_and_never_shown() {
    let bench = Bench::new("churn", &secret("hunter-NEW")).await;
    let script = r#"sed "s/NEW/$$/" desired.json | kubectl apply --server-side -f -"#;
    let run = bench.provoke("--only resync -v --junit report.xml", script).exits(1);
    run.prints("churn").prints("data.password").never_says("hunter").never_says("aHVudGVy");
    assert!(!bench.read("report.xml").contains("aHVudGVy"));
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_blind_write_fails_unless_it_is_allowed() {
    let bench = Bench::new("blind", &config_map("settings", "a")).await;
    let run = bench.provoke("--only resync -o markdown", REPLACE).exits(1);
    run.prints("# Under resync").prints("is in an update loop: the writes store nothing");
    bench.provoke("--only resync --allow-no-op", REPLACE).exits(0).prints("settings store nothing");
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_headline_names_only_the_first_three_loops() {
    let maps = ["a", "b", "c", "d"].map(|name| config_map(name, "1"));
    let bench = Bench::new("many", &maps[0]).await;
    bench.sandbox.objects("desired.json", &maps);
    let run = bench.provoke("--only resync -o json", REPLACE).exits(1).warns("failed: 4 loops in ");
    let headline = run.stderr.lines().find(|line| line.contains("4 loops")).unwrap();
    assert_eq!((headline.matches("ConfigMap").count(), findings(&run).len()), (3, 4), "{headline}");
}
