//! `permadiff proxy inject`.

use std::path::Path;

use permadiff_testkit::Namespace;
use serde_json::{Value, json};

use crate::operator::{Operator, POD};
use crate::sandbox::{Run, Sandbox, config_map, with};

const INJECT: &str = "proxy inject --image permadiff:1";

fn deployment(name: &str) -> Value {
    let context = json!({
        "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "runAsNonRoot": true,
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    let container = json!({"name": "manager", "image": "operator:1", "securityContext": context});
    let labels = json!({"app": name});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}}},
    })
}

fn objects(run: Run) -> Vec<Value> {
    let documents = permadiff::yaml::parse(&run.exits(0).stdout).unwrap();
    documents.into_iter().map(|document| document.into_value()).collect()
}

fn stream(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{object}\n")).collect()
}

#[test]
fn injecting_twice_changes_nothing_and_the_undo_restores_every_object() {
    let texts = [
        "on",
        "y",
        "No",
        "0644",
        "0o7",
        "1e3",
        "1_000",
        "12:30",
        "0x1f",
        "~",
        "",
        "<<",
        "=",
        "2024-01-01",
        " a",
        "a: b",
        "a\n",
        "a\n\n",
        " a\nb",
        "a\r\nb",
        "a \nb",
        "\t",
        "\u{85}",
        "\u{2028}",
        "---\n",
        &"long text ".repeat(40),
    ];
    let data: Value = texts.iter().map(|text| (*text, *text)).collect();
    let original = [
        with(&config_map("settings", ""), "/data", data),
        deployment("operator"),
        deployment("ui"),
    ];
    let sandbox = Sandbox::new();
    sandbox.write(
        "rules.yaml",
        "apiVersion: permadiff/v1\nkind: Rules\nrules: [{ignore: [spec.replicas]}]\n",
    );
    let inject = format!("{INJECT} --name operator --rules rules.yaml --veto postgres-operator");

    let once = objects(sandbox.pipe(&inject, &stream(&original)));
    let arguments = &once[1].pointer(POD).unwrap()["initContainers"][0]["args"];
    assert!(
        arguments.as_array().unwrap().contains(&json!("--veto=postgres-operator")),
        "{arguments}"
    );
    assert_eq!((&once[0], &once[2]), (&original[0], &original[2]));
    assert_eq!(objects(sandbox.pipe(&inject, &stream(&once))), once);
    let list = json!({"apiVersion": "v1", "kind": "List", "items": once});
    assert_eq!(objects(sandbox.pipe("proxy inject --undo", &list.to_string())), original);
}

#[test]
fn a_pod_that_cannot_be_redirected_is_refused() {
    let changed =
        |place: &str, value: Value| vec![with(&deployment("a"), &format!("{POD}/{place}"), value)];
    let account =
        json!([{"name": "own", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}]);
    for (flags, input, message) in [
        ("", vec![config_map("a", "")], "found no Deployment"),
        ("", vec![deployment("a"), deployment("b")], "--name; there are: a, b"),
        ("--undo", vec![deployment("a")], "found no proxy to take out"),
        ("--container x", vec![deployment("a")], r#"no container "x"; there are ["manager"]"#),
        ("", changed("containers", json!([])), "found no containers"),
        ("", changed("volumes", json!("x")), "volumes is not a list"),
        ("", changed("automountServiceAccountToken", json!(false)), "would give it a token"),
        ("", changed("containers/0/volumeMounts", account), "mounts its own volume"),
        ("", changed("containers/0/env", json!([{"name": "KUBERNETES_SERVICE_HOST"}])), "itself"),
    ] {
        let run =
            Sandbox::new().pipe(format!("{INJECT} {flags}").trim(), &stream(&input)).fails(message);
        assert_eq!(run.stdout, "");
    }
}

#[test]
#[ignore = "needs helm: run scripts/test"]
fn it_works_as_a_helm_post_renderer() {
    let sandbox = Sandbox::new();
    sandbox.write("chart/Chart.yaml", "apiVersion: v2\nname: operator\nversion: 1.0.0\n");
    sandbox.write("chart/templates/operator.yaml", deployment("operator").to_string());
    let helm = |arguments: &str| Run::of(&mut sandbox.command("helm", arguments), "").exits(0);
    let renderer = if helm("version --short").stdout.starts_with("v3") {
        "permadiff --post-renderer-args=proxy --post-renderer-args=inject"
    } else {
        let plugin = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/helm-post-renderer");
        Run::of(sandbox.command("helm", "plugin install").arg(plugin), "").exits(0);
        "permadiff-proxy"
    };
    let arguments =
        format!("template chart --post-renderer {renderer} --post-renderer-args=--image=p:1");
    assert_eq!(
        objects(helm(&arguments))[0].pointer(POD).unwrap()["initContainers"][0]["image"],
        "p:1"
    );
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_pod_is_restricted_and_only_the_operator_gets_a_token() {
    let ns = Namespace::new("inject").await;
    ns.kubectl(
        &["label", "namespace", ns.name(), "pod-security.kubernetes.io/enforce=restricted"],
        "",
    )
    .await;
    let injected = Sandbox::new().pipe(INJECT, &deployment("operator").to_string()).exits(0).stdout;
    ns.kubectl(&["create", "-f-"], &injected).await;
    ns.uids("Pod", 1).await;

    let pod = ns.list("v1", "Pod").await.remove(0)["spec"].take();
    let has_token = |container: &Value| {
        let mounts = container["volumeMounts"].as_array().unwrap();
        let volumes = pod["volumes"].as_array().unwrap().iter();
        let mut mounted =
            volumes.filter(|volume| mounts.iter().any(|mount| mount["name"] == volume["name"]));
        mounted.any(|volume| volume.to_string().contains("serviceAccountToken"))
    };
    assert_eq!([&pod["containers"][0], &pod["initContainers"][0]].map(has_token), [true, false]);

    // No kubelet runs here, so the sidecar's files and its probe are tried outside the pod.
    let operator = Operator::start(&ns, "").await;
    let link = std::fs::read_link(operator.folder.path().join("account/token")).unwrap();
    assert_eq!(
        link,
        Path::new(pod["containers"][0]["volumeMounts"][1]["mountPath"].as_str().unwrap())
            .join("token")
    );
    operator.folder.run(&format!("proxy ready {} account/ca.crt", operator.address)).exits(0);
    operator.folder.run(&format!("proxy ready {} missing", operator.address)).fails("missing");
}
