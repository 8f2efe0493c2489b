//! Releases. What the report foretells of an upgrade is held against that upgrade.

use permadiff_testkit::Webhook;
use serde_json::json;

use crate::sandbox::{IMAGE, config_map, widget, widget_crd, with};
use crate::stage::{PASSWORD, POD, Stage, application, web};

/// Makes one edit of each kind, and checks that those foretold to stay are the ones that do.
async fn edit_and_upgrade(is_server_side: bool) {
    let stage = Stage::new("upgrade").await;
    let group = format!("{}.example.com", stage.ns.name());
    stage.ns.install_crd(&widget_crd(&group)).await;
    stage.write(&[application(), vec![widget(&group, "gear", ["a", "b"])]].concat());
    let is_helm_3 = stage.helm("version --short").stdout.starts_with("v3");
    let flag = if is_helm_3 { String::new() } else { format!("--server-side={is_server_side}") };
    let is_server_side = is_server_side && !is_helm_3;
    stage.helm(&format!("install shop chart {flag}")).exits(0);
    stage.run("").exits(0).prints("No drift in 5 objects");

    stage.kubectl("set image deploy/web app=app:2");
    stage.kubectl("set env deploy/web A- DEBUG=1");
    stage.kubectl("scale deploy/web --replicas=1");
    stage.kubectl("label deploy/web team=ops");
    stage.kubectl("rollout restart deploy/web");
    let tolerations =
        json!([{"key": "own", "operator": "Exists"}, {"key": "gpu", "operator": "Exists"}]);
    stage.patch_pod(
        json!({"containers": [{"name": "debug", "image": "sh:1"}], "tolerations": tolerations}),
    );
    stage.kubectl(r#"patch secret login -p {"stringData":{"password":"guessed-by-hand"}}"#);
    stage.kubectl(&format!(
        r#"patch widgets.{group} gear --type=merge -p {{"spec":{{"tags":["a"]}}}}"#
    ));
    stage.kubectl("delete service front");

    let (taken, custom) =
        if is_server_side { ("conflicts", "undoes") } else { ("undoes", "keeps") };
    let edits = stage.edits("");
    assert_eq!(
        edits,
        [
            format!("gear spec.tags[1] removed - {custom}"),
            "login data.password changed kubectl-patch undoes".to_owned(),
            "web metadata.labels.team added kubectl-label keeps".to_owned(),
            format!("web spec.replicas changed kubectl {taken}"),
            format!("web {POD}.containers[name=app].env[name=A] removed - undoes"),
            format!("web {POD}.containers[name=app].env[name=DEBUG] added kubectl-set keeps"),
            format!("web {POD}.containers[name=app].image changed kubectl-set {taken}"),
            format!("web {POD}.containers[name=debug] added kubectl-patch keeps"),
            format!("web {POD}.tolerations[1] added kubectl-patch {taken}"),
        ]
    );
    for format in ["text", "markdown", "json"] {
        let run = stage.run(&format!("-v -o {format}")).exits(1).prints("front").prints("deleted");
        run.never_says(PASSWORD).never_says("guessed").never_says("Z3Vlc3NlZC");
    }

    if is_server_side {
        let failure = stage.helm("upgrade shop chart").exits(1);
        failure
            .warns(".spec.replicas")
            .warns(".image")
            .warns(".tolerations")
            .never_says("password");
        stage.run("").exits(1).prints("Revision 2 of the Helm release");
    }
    let force = if is_server_side { "--force-conflicts" } else { "" };
    stage.helm(&format!("upgrade shop chart {force}")).exits(0);
    let kept: Vec<_> = edits.into_iter().filter(|edit| edit.ends_with("keeps")).collect();
    assert_eq!(stage.edits(""), kept);
    stage.run("").never_says("deleted");
}

#[tokio::test]
#[ignore = "needs a cluster and helm: run scripts/test"]
async fn a_server_side_upgrade_does_what_was_foretold() {
    edit_and_upgrade(true).await;
}

#[tokio::test]
#[ignore = "needs a cluster and helm: run scripts/test"]
async fn a_client_side_upgrade_does_what_was_foretold() {
    edit_and_upgrade(false).await;
}

#[tokio::test]
#[ignore = "needs a cluster and helm: run scripts/test"]
async fn webhooks_autoscalers_and_restarts_are_no_drift() {
    let stage = Stage::new("untouched").await;
    let _rounding = stage.ns.webhook(Webhook::rounding()).await;
    let _sidecar = stage.ns.webhook(Webhook::sidecar()).await;
    let stripping = Webhook::new(|object| drop(object["metadata"]["labels"]["app"].take()));
    let _stripping = stage.ns.webhook(stripping).await;
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let autoscaler = json!({
        "apiVersion": "autoscaling/v1", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"},
        "spec": {"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 5, "targetCPUUtilizationPercentage": 50},
    });
    stage.install(&[web(), autoscaler]);
    let is_scaled = async || (stage.ns.get(&web()).await["spec"]["replicas"] == 3).then_some(());
    permadiff_testkit::eventually("the autoscaler has acted", is_scaled).await;
    stage.kubectl("rollout restart deploy/web");
    stage
        .run("-v")
        .exits(0)
        .prints("No drift in 2 objects")
        .prints("set by kube-controller-manager");

    stage.kubectl("set image deploy/web proxy=proxy:debug");
    assert_eq!(
        stage.edits(""),
        [format!("web {POD}.containers[name=proxy] set kubectl-set keeps")]
    );
}

#[tokio::test]
#[ignore = "needs a cluster and helm: run scripts/test"]
async fn a_failed_upgrade_and_a_rollback_are_no_drift() {
    let stage = Stage::new("failed").await;
    stage.install(&[web(), config_map("old", "1")]);
    let refused = with(&config_map("refused", "1"), "/data/no spaces", "1");
    let newer = with(&with(&web(), IMAGE, "app:2"), "/spec/template/spec/tolerations", json!([]));
    stage.write(&[newer, refused]);
    stage.helm("upgrade shop chart").exits(1);
    stage.run("").exits(0).prints("is failed");
    stage.helm("rollback shop 1");
    stage.run("").exits(0);
}

#[tokio::test]
#[ignore = "needs a cluster and helm: run scripts/test"]
async fn a_release_is_followed_out_of_its_namespace() {
    let (stage, other) = (Stage::new("home").await, Stage::new("away").await);
    let away = with(&config_map("away", "1"), "/metadata/namespace", other.ns.name());
    let name = stage.ns.name();
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}});
    stage.install(&[away, role]);
    stage.run("").exits(0).prints("No drift in 2 objects");

    other.kubectl(r#"patch cm away --type=merge -p {"data":{"key":null}}"#);
    stage.kubectl(&format!("delete clusterrole {name}"));
    assert_eq!(other.edits(""), ["away data.key removed - undoes"]);
    other.run("").never_says("ClusterRole");
    assert_eq!(stage.run("-o json").exits(1).column("verdict"), ["create", "update"]);
}

#[tokio::test]
#[ignore = "needs a cluster and helm: run scripts/test"]
async fn an_unknown_program_is_shown_and_rules_say_what_counts() {
    let stage = Stage::new("programs").await;
    stage.install(&[config_map("settings", "1")]);
    stage.ns.merge_as("tuner", &config_map("settings", ""), json!({"data": {"key": "2"}})).await;
    stage.run("").exits(0).prints(r#"data.key: "1" -> "2"  (set by tuner)"#).never_says("No drift");

    let with_rule = |rule| {
        let file = json!({"apiVersion": "permadiff/v1", "kind": "Rules", "rules": [rule]});
        stage.sandbox.write("rules.yaml", file.to_string());
        stage.edits_with("--rules rules.yaml", &["path"])
    };
    assert_eq!(with_rule(json!({"revertManagers": ["tun*"]})), ["settings data.key"]);
    stage.kubectl("label cm settings team=ops");
    assert_eq!(with_rule(json!({"ignore": ["metadata.labels.team"]})), [""; 0]);
    assert_eq!(with_rule(json!({"ignoreManagers": ["kubectl-label"]})), [""; 0]);
    stage.kubectl("create configmap stray --from-literal=a=1");
    with_rule(json!({"match": {"name": "s*"}, "ignore": ["**"]}));
    stage.run("--rules rules.yaml").exits(0);
}

#[tokio::test]
#[ignore = "needs a cluster and helm: run scripts/test"]
async fn what_helm_or_the_server_left_behind_or_out_is_no_drift() {
    let stage = Stage::new("leftovers").await;
    let policy = json!({"helm.sh/resource-policy": "keep"});
    let kept = with(&config_map("kept", "1"), "/metadata/annotations", policy);
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "once", "image": "app:1"}]});
    let job = json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "once"},
        "spec": {"ttlSecondsAfterFinished": 0, "template": {"spec": pod}},
    });
    // Without its feature gate, the server drops this field.
    let gated = with(&web(), "/spec/template/spec/hostnameOverride", "web");
    stage.install(&[kept, job.clone(), gated.clone()]);
    stage.write(&[job, with(&gated, IMAGE, "app:2")]);
    stage.helm("upgrade shop chart").exits(0);
    stage.kubectl("delete job once");
    stage.run("").exits(0).prints("For 1 object, no manifest is at hand");
}
