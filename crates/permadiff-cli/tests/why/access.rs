//! Rights, requests and mistakes.

use serde_json::json;

use crate::sandbox::Sandbox;
use crate::stage::{OPERATOR, Stage, brief, env, workload};

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn what_may_not_be_read_is_named_and_never_reassures() {
    let (stage, app) = (Stage::new("rights").await, workload("Deployment", "app"));
    stage.create(&app).await;
    stage.edit("pipeline", &app, json!({"image": "app:2"})).await;
    let lister = async |kinds: &[&str]| {
        let user = stage
            .ns
            .user(json!([{"apiGroups": ["", "apps"], "resources": kinds, "verbs": ["list"]}]))
            .await;
        format!("--as {}", user.name())
    };

    let enough = lister(&["deployments", "replicasets", "pods", "events"]).await;
    stage.run(&format!("deploy/app {enough}")).exits(0).prints("No needless restart.");

    let no_events = format!("deploy/app {}", lister(&["deployments", "replicasets", "pods"]).await);
    assert_eq!(brief(&stage.restarts(&no_events)), ["change pipeline"]);
    stage.run(&no_events).prints("Events could not be read").prints("too incomplete");

    for kinds in [&["deployments", "pods", "events"][..], &["pods"], &["services"]] {
        let run = stage
            .run(&lister(kinds).await)
            .prints("ReplicaSets could not be read")
            .fails("cannot rule out");
        assert!(!run.stdout.contains("No needless"), "{kinds:?}");
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn more_workloads_take_no_more_requests_and_are_ranked() {
    let stage = Stage::new("requests").await;
    let requests = || {
        let audit = stage.ns.audit();
        stage.run("").exits(1);
        assert!(audit.requests().iter().all(|request| request.verb == "list"));
        audit.requests().len()
    };
    let roll = async |name: &str, orders: &[&str]| {
        let app = workload("Deployment", name);
        stage.create(&app).await;
        for order in orders {
            stage.edit(OPERATOR, &app, json!({"env": env(order)})).await;
        }
    };
    roll("b", &["BA"]).await;
    assert_eq!(requests(), 7);
    tokio::join!(roll("a", &["ABC", "ABCD"]), roll("c", &["BA", "AB"]), roll("d", &[]));
    assert_eq!(requests(), 7);

    let run = stage.run("-A").exits(1);
    let rows = run
        .stdout
        .lines()
        .take_while(|line| !line.is_empty())
        .filter(|line| line.contains(stage.ns.name()));
    let rows: Vec<String> = rows
        .map(|row| {
            row.replace(stage.ns.name(), "").split_whitespace().collect::<Vec<_>>().join(" ")
        })
        .collect();
    assert_eq!(
        rows,
        [
            "2 2 Deployment /c 2 reorder",
            "1 1 Deployment /b 1 reorder",
            "0 2 Deployment /a 2 change"
        ]
    );
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_question_about_nothing_fails() {
    let stage = Stage::new("nothing").await;
    stage.run("").exits(0).prints("Nothing runs there.");
    stage.run("-n no-such-namespace").fails("the namespace no-such-namespace does not exist");
    stage.run("deploy/typo").fails("there is no deploy/typo");
    stage.run("deploymnts/app").fails("did you mean deployments.apps?");
    stage.run("secret/app").fails("a Secret runs no pods");
    stage.sandbox.write("notes.txt", "no audit log\n");
    stage.run("--audit-log notes.txt").fails("notes.txt: found no Kubernetes audit event");
}

#[test]
fn bad_arguments_fail_before_any_request() {
    let sandbox = Sandbox::new();
    for since in ["24", "yesterday", "-1h", "0s", "2999-01-01T00:00:00Z", "9999999d"] {
        sandbox.run(&format!("why --since={since}")).fails("give a duration with a unit");
    }
    for subject in ["pg", "pod/", "pod/../secrets", "pod/a?b"] {
        sandbox.run(&format!("why {subject}")).fails("give KIND/NAME");
    }
    sandbox.run("why --audit-log missing.log").fails("missing.log");
}
