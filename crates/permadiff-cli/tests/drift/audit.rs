//! The people behind the edits.

use serde_json::{Value, json};

use crate::stage::{POD, Stage, application, web};

fn signed_in(name: &str) -> String {
    format!("--as {name}@example.com --as-group system:masters")
}

fn at_level_metadata(event: &mut Value) {
    event.as_object_mut().unwrap().retain(|key, _| !key.ends_with("Object"));
}

#[tokio::test]
#[ignore = "needs a cluster and helm: run scripts/test"]
async fn two_people_with_one_command_are_told_apart_or_both_named() {
    let stage = Stage::new("people").await;
    stage.install(&application());
    let [first, second] = ["first", "second"].map(signed_in);
    stage.kubectl(&format!("set image deploy/web app=app:2 {first}"));
    stage.kubectl(&format!("set env deploy/web A- {second}"));
    stage.kubectl(&format!("scale deploy/web --replicas=1 {second}"));
    stage.kubectl(&format!("delete service front {first}"));
    stage.kubectl(&format!("create serviceaccount stray {second}"));

    stage.save_audit_log(|_| {});
    let people = || stage.edits_with("--audit-log audit.log", &["path", "user", "possibleUsers"]);
    assert_eq!(
        people(),
        [
            "web spec.replicas second@example.com -".to_owned(),
            format!("web {POD}.containers[name=app].env[name=A] second@example.com -"),
            format!("web {POD}.containers[name=app].image first@example.com -"),
        ]
    );
    let report = stage.run("--audit-log audit.log -o json").json();
    assert_eq!(report["handMade"][0]["user"], "second@example.com");
    let deleted = report["objects"].as_array().unwrap().iter().find(|it| it["name"] == "front");
    assert_eq!(deleted.unwrap()["deleted"]["user"], "first@example.com");

    stage.save_audit_log(at_level_metadata);
    let both = json!(["first@example.com", "second@example.com"]);
    assert_eq!(
        people(),
        [
            "web spec.replicas second@example.com -".to_owned(),
            format!("web {POD}.containers[name=app].env[name=A] - {both}"),
            format!("web {POD}.containers[name=app].image - {both}"),
        ]
    );
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_log_supplies_the_old_values_and_removals_that_no_manifest_does() {
    let stage = Stage::new("history").await;
    stage.ns.create_as("acme-operator", &web()).await;
    for edit in [
        "set image deploy/web app=app:2",
        "set image deploy/web app=app:3",
        "set env deploy/web A-",
    ] {
        stage.kubectl(edit);
    }
    stage.kubectl("scale deploy/web --replicas=1");
    stage.kubectl("scale deploy/web --replicas=2");
    stage.save_audit_log(|_| {});
    assert_eq!(
        stage.edits_with("--audit-log audit.log", &["path", "action", "desired", "live", "user"]),
        [
            format!(
                r#"web {POD}.containers[name=app].env[name=A] removed {{"name":"A","value":"1"}} - admin"#
            ),
            format!("web {POD}.containers[name=app].image changed app:1 app:3 admin"),
        ]
    );
}
