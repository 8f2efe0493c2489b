//! Objects of kubectl, of operators, of GitOps tools and of permadiff, and those of nobody.

use serde_json::json;

use crate::sandbox::{IMAGE, config_map, with};
use crate::stage::{POD, Stage, application, web};

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn client_side_apply_is_held_against_its_annotation() {
    let stage = Stage::new("applied").await;
    stage.write(&application());
    stage.kubectl("apply -f app.json");
    stage.run("").exits(0).prints("No drift in 4 objects");

    stage.sandbox.write("editor", "sed -i 's/image: app:1/image: app:2/' \"$1\"\n");
    let mut edit = stage.sandbox.command("kubectl", "edit deploy/web");
    assert!(edit.env("KUBE_EDITOR", "sh editor").status().unwrap().success());
    stage.kubectl("annotate service front note=1");
    stage.kubectl(r#"patch secret login --type=json -p [{"op":"remove","path":"/data/password"}]"#);
    let kept = "front metadata.annotations.note added kubectl-annotate keeps".to_owned();
    let image = format!("web {POD}.containers[name=app].image changed kubectl-edit undoes");
    assert_eq!(stage.edits(""), [&kept, "login data.password removed - undoes", &image]);
    assert_eq!(stage.run("-o json").column("verdict"), ["in-sync", "roll", "update", "update"]);

    stage.kubectl("apply -f app.json");
    assert_eq!(stage.edits(""), [&*kept]);
    // To the server, a quantity that it has respelled is a conflict.
    stage.kubectl("apply --server-side --force-conflicts -f app.json");
    assert_eq!(stage.edits(""), [kept]);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn replace_cannot_pass_its_edit_off_as_the_manifest() {
    let stage = Stage::new("replaced").await;
    stage.write(&[config_map("settings", "1")]);
    stage.kubectl("apply -f app.json");
    let live = stage.ns.get(&config_map("settings", "")).await;
    stage.write(&[with(&live, "/data/key", "2")]);
    stage.kubectl("replace -f app.json");
    assert_eq!(stage.edits(""), ["settings data.key set kubectl-replace unknown"]);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn without_a_manifest_the_edits_show_and_the_report_admits_its_limit() {
    let stage = Stage::new("managed").await;
    stage.write(&application());
    stage.kubectl("apply --server-side -f app.json");
    stage.run("").exits(0).prints("a removed field may not show").never_says("No drift");

    stage.kubectl("scale deploy/web --replicas=1");
    stage.patch_pod(json!({"containers": [{"name": "debug", "image": "sh:1"}]}));
    stage.kubectl(r#"patch secret login -p {"data":{"password":"eA=="}}"#);
    assert_eq!(
        stage.edits(""),
        [
            "login data.password set kubectl-patch unknown".to_owned(),
            "web spec.replicas set kubectl unknown".to_owned(),
            format!("web {POD}.containers[name=debug] set kubectl-patch unknown"),
        ]
    );
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn kubectl_apply_behind_a_git_ops_tool_is_drift() {
    let stage = Stage::new("gitops").await;
    stage.ns.apply_as("kustomize-controller", &web()).await;
    stage.run("").exits(0);
    stage.write(&[with(&web(), IMAGE, "app:2")]);
    stage.kubectl("apply -f app.json");
    let image =
        format!("web {POD}.containers[name=app].image set kubectl-client-side-apply undoes");
    assert_eq!(stage.edits(""), [image]);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_record_tells_changes_from_additions_and_shows_removals() {
    let stage = Stage::new("record").await;
    stage.write(&application());
    stage.sandbox.run("apply -f app.json").exits(0);
    stage.run("").exits(0).prints("No drift in 4 objects");

    stage.kubectl("set image deploy/web app=app:2");
    stage.kubectl("set env deploy/web A- DEBUG=1");
    stage.kubectl("label deploy/web app-");
    let kept = format!("web {POD}.containers[name=app].env[name=DEBUG] added kubectl-set keeps");
    assert_eq!(
        stage.edits(""),
        [
            "web metadata.labels.app removed - undoes".to_owned(),
            format!("web {POD}.containers[name=app].env removed - undoes"),
            kept.clone(),
            format!("web {POD}.containers[name=app].image changed kubectl-set undoes"),
        ]
    );
    stage.sandbox.run("apply -f app.json").exits(0);
    assert_eq!(stage.edits(""), [kept]);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn objects_made_by_hand_are_listed_until_a_manifest_takes_them_over() {
    let stage = Stage::new("hand-made").await;
    stage.run("").exits(0).prints("Found nothing to check");
    stage.kubectl("create deployment stray --image=app:1");
    stage.kubectl("run shell --image=sh:1");
    stage.kubectl("create configmap settings --from-literal=key=1");
    let hand_made = || {
        let objects = stage.run("-o json").exits(1).json()["handMade"].take();
        let objects = objects.as_array().unwrap().iter();
        objects
            .map(|it| format!("{} {}", it["name"], it["manager"]).replace('"', ""))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        hand_made(),
        ["settings kubectl-create", "stray kubectl-create", "shell kubectl-run"]
    );
    stage.run("--skip-hand-made").exits(0).never_says("No drift").prints("Left out 3 objects");

    stage.write(&[config_map("settings", "1")]);
    stage.kubectl("apply -f app.json");
    assert_eq!(hand_made(), ["stray kubectl-create", "shell kubectl-run"]);
    assert_eq!(stage.edits(""), [""; 0]);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn text_from_the_cluster_stays_text_and_credentials_stay_hidden() {
    let stage = Stage::new("text").await;
    stage.ns.create_as("acme-operator", &web()).await;
    let note = json!({"metadata": {"annotations": {"note": "\u{1b}[2J|<b>\u{9b}"}}});
    stage.ns.merge_as("kubectl-<i>", &web(), note).await;
    stage.kubectl("set env deploy/web DB_PASSWORD=swordfish1");
    for format in ["text", "markdown", "json"] {
        let run = stage.run(&format!("-o {format}")).exits(1).prints("DB_PASSWORD");
        run.never_says("swordfish1").never_says("\u{1b}").never_says("\u{9b}");
    }
    stage.run("-o markdown").prints(r"kubectl-\<i\>").prints(r"\|<b>");
    stage.run("--show-credentials").prints("swordfish1");
}
