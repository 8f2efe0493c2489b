//! Rights, requests and mistakes.

use serde_json::json;

use crate::sandbox::{Sandbox, config_map};
use crate::stage::{Stage, application};

#[tokio::test]
#[ignore = "needs a cluster and helm: run scripts/test"]
async fn without_secrets_it_finds_edits_but_never_reassures() {
    let stage = Stage::new("rights").await;
    stage.install(&application());
    let kinds = ["deployments", "configmaps", "services"];
    let rules = json!([{"apiGroups": ["", "apps"], "resources": kinds, "verbs": ["list"]}]);
    let user = format!("--as {}", stage.ns.user(rules).await.name());

    for kinds in ["", "--kind deploy"] {
        let run = stage.run(&format!("{user} {kinds}")).prints("its manifest could not be read");
        run.fails("cannot rule out drift").never_says("No drift");
    }
    let unchecked = stage.run(&format!("{user} -o json")).exits(2).json()["unchecked"].take();
    let secrets = json!({"what": "secrets", "cause": "you may not list them"});
    assert!(unchecked.as_array().unwrap().contains(&secrets), "{unchecked}");

    stage.kubectl("label deploy/web team=ops");
    assert_eq!(stage.edits(&user), ["web metadata.labels.team set kubectl-label unknown"]);
}

#[tokio::test]
#[ignore = "needs a cluster and helm: run scripts/test"]
async fn erased_or_damaged_evidence_never_reassures() {
    let stage = Stage::new("damaged").await;
    stage.install(&[config_map("settings", "1")]);
    stage.kubectl(r#"patch cm settings --type=merge -p {"metadata":{"managedFields":[{}]}}"#);
    stage.run("").prints("without managedFields").fails("cannot rule out drift");
    stage.kubectl(r#"patch cm settings -p {"data":{"key":"2"}}"#);
    assert_eq!(stage.edits_with("", &["path", "manager"]), ["settings data.key -"]);

    stage
        .kubectl(r#"patch secret sh.helm.release.v1.shop.v1 -p {"stringData":{"release":"AAAA"}}"#);
    stage.run("").prints("stored release is damaged").fails("cannot rule out drift");
}

#[tokio::test]
#[ignore = "needs a cluster and helm: run scripts/test"]
async fn it_only_lists_however_many_objects_there_are() {
    let stage = Stage::new("requests").await;
    stage.install(&Vec::from_iter((0..20).map(|number| config_map(&format!("c{number}"), "1"))));
    let audit = stage.ns.audit();
    stage.run("--kind configmaps").exits(0).prints("No drift in 20 objects");
    let requests = audit.requests();
    assert!(requests.iter().all(|request| request.is_read()));
    assert!(requests.len() <= 4, "{}", requests.len());

    stage.run("-n no-such-namespace").fails("the namespace no-such-namespace does not exist");
    stage.run("--kind deploymnts").fails("did you mean deployments.apps?");
    stage.sandbox.write("notes.txt", "no audit log\n");
    stage
        .run("--kind cm --audit-log notes.txt")
        .fails("notes.txt: found no Kubernetes audit event");
}

#[test]
fn a_missing_file_fails_before_any_request() {
    Sandbox::new().run("drift --audit-log missing.log").fails("missing.log");
    Sandbox::new().run("drift --rules missing.yaml").fails("missing.yaml");
}
