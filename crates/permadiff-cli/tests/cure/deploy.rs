//! The Helm chart and the guard's kustomization, installed on a real API server.

use permadiff::Comparer;
use permadiff_testkit::{Namespace, eventually};
use serde_json::{Value, json};

use crate::certificates::ca_bundle;
use crate::process::Process;
use crate::sandbox::{BINARY, Run, Sandbox, with};
use crate::webhook::{DEPLOY, Guard, KEPT, await_guarding, objects, workload};

fn helm(sandbox: &Sandbox, verb: &str, flags: &str) -> Run {
    Run::of(
        sandbox.command("helm", verb).arg(format!("{DEPLOY}/chart")).args(flags.split_whitespace()),
        "",
    )
}

fn kubectl_in(sandbox: &Sandbox, verb: &str, folder: &str) -> Run {
    Run::of(sandbox.command("kubectl", verb).arg(format!("{DEPLOY}/{folder}")), "").exits(0)
}

/// The command of a Deployment's container, with its service account's rights alone.
fn pod(admin: &Sandbox, name: &str) -> (Sandbox, Vec<String>) {
    let pod =
        admin.kubectl(&format!("get deployment {name} -o json")).json()["spec"]["template"]["spec"]
            .take();
    let token =
        admin.kubectl(&format!("create token {}", pod["serviceAccountName"].as_str().unwrap()));
    let mut kubeconfig = admin.kubectl("config view --flatten -o json").json();
    kubeconfig["users"][0]["user"] = json!({"token": token.exits(0).stdout.trim()});
    let sandbox = Sandbox::new().env("KUBECONFIG", "kubeconfig");
    sandbox.objects("kubeconfig", [&kubeconfig]);
    let local = |argument: &Value| {
        let argument = argument.as_str().unwrap().replace("/etc/permadiff/rules/", "");
        argument.replace(":8443", "127.0.0.1:0").replace(":9090", "127.0.0.1:0")
    };
    (sandbox, pod["containers"][0]["args"].as_array().unwrap().iter().map(local).collect())
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_chart_installs_and_both_programs_work_with_their_own_rights() {
    let (home, ns) = (Namespace::new("chart").await, Namespace::new("charted").await);
    let (admin, user, release) =
        (Sandbox::in_cluster(&home), Sandbox::in_cluster(&ns), home.name());
    admin
        .kubectl(&format!(
            "label namespace {release} pod-security.kubernetes.io/enforce=restricted"
        ))
        .exits(0);
    let rule = json!({"ignore": ["spec.template.metadata.annotations.built"]});
    let values =
        json!({"guard": {"namespaces": [ns.name()], "rules": [rule], "timeoutSeconds": 30}});
    admin.objects("values.json", [&values]);
    helm(&admin, &format!("install {release}"), "-f values.json").exits(0);
    home.uids("Pod", 3).await;

    let name = format!("{release}-guard");
    let (sandbox, arguments) = pod(&admin, &name);
    let rules = admin.kubectl(&format!("get configmap {name}-rules -o json")).json();
    sandbox.write("rules.yaml", rules["data"]["rules.yaml"].as_str().unwrap());
    let mut guard = Guard::run(sandbox.command(BINARY, "").args(arguments), String::new()).await;
    let mut configuration =
        admin.kubectl(&format!("get mutatingwebhookconfiguration {name} -o json")).json();
    guard.ca = ca_bundle(&home, &configuration).await;
    let service = format!("{name}.{release}.svc");
    eventually("it serves the Service's name", async || guard.connect_to(&service).ok()).await;
    helm(&admin, &format!("upgrade {release}"), "-f values.json").exits(0);
    assert_eq!(ca_bundle(&home, &configuration).await, guard.ca);

    // No kubelet runs the pods, so the API server is sent to this process instead.
    let client_config = json!({"service": null, "url": guard.url()});
    for webhook in configuration["webhooks"].as_array_mut().unwrap() {
        *webhook = json!({"name": webhook["name"], "clientConfig": client_config});
    }
    home.edit_as("test", &configuration, json!({"webhooks": configuration["webhooks"]})).await;
    user.kubectl(&format!("label namespace {} permadiff/guard=enforce", ns.name())).exits(0);
    await_guarding(&user, None, true).await;
    let built = |day| {
        with(&workload(None, "A"), "/spec/template/metadata/annotations", json!({"built": day}))
    };
    ns.create(&built("monday")).await;
    user.send("replace", &built("friday")).warns(KEPT);
    eventually("there is an Event", async || {
        ns.list("v1", "Event").await.into_iter().find(|event| event["reason"] == "TemplateKept")
    })
    .await;
    for request in [
        "get secret/other",
        "list secrets",
        "get statefulsets -A",
        "patch mutatingwebhookconfiguration/other",
    ] {
        sandbox.kubectl(&format!("auth can-i {request}")).exits(1).prints("no");
    }

    let (sandbox, arguments) = pod(&admin, &format!("{release}-watch"));
    let watch = Process::start(sandbox.command(BINARY, "").args(arguments).arg("--selector=none"));
    watch.says("Watching ").await;
    assert!(!watch.log().contains("not allowed"), "{}", watch.log());

    Run::of(&mut admin.command("helm", &format!("uninstall {release}")), "").exits(0);
    await_guarding(&user, None, false).await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn with_a_given_certificate_the_chart_grants_no_right_to_secrets_or_webhooks() {
    let ns = Namespace::new("chart-tls").await;
    let sandbox = Sandbox::in_cluster(&ns);
    let flags = "--set guard.tls.secretName=given,guard.tls.caBundle=pem,watch.enabled=false";
    let rendered = helm(&sandbox, "template given", flags).exits(0).prints("--tls-cert");
    sandbox
        .write("all.yaml", &rendered.stdout)
        .kubectl("create --dry-run=server -f all.yaml")
        .exits(0);
    rendered.never_says("[secrets]").never_says("mutatingwebhookconfigurations");
    helm(&sandbox, "template given", "--set guard.replica=3").exits(1).warns("replica");
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_kustomizations_install_what_the_chart_does() {
    let sandbox = Sandbox::in_cluster(&Namespace::new("kustomize").await);
    // These two differ in how a change to the rules restarts the guard.
    let rules = "{apiVersion: permadiff/v1, kind: Rules, rules: [{ignore: ['**.configMap.name', 'spec.template.metadata.annotations']}]}";
    let comparer = Comparer::new().rules(permadiff::Rules::parse(rules, "test").unwrap());
    for (folder, flags) in [
        ("", "-n permadiff --set guard.enabled=false"),
        ("guard", "-n permadiff-guard --set watch.enabled=false"),
    ] {
        let essential = |run: Run| {
            let mut all = objects(&run.exits(0).stdout);
            all.retain(|object| object["kind"] != "Namespace" && object["kind"] != "ConfigMap");
            all.sort_by_key(|object| object["kind"].to_string());
            all
        };
        let charted = essential(helm(&sandbox, "template permadiff", flags));
        let kustomized = essential(kubectl_in(&sandbox, "kustomize", folder));
        assert_eq!(charted.len(), kustomized.len());
        for (charted, kustomized) in charted.iter().zip(&kustomized) {
            let report = comparer.compare_versions(charted, kustomized).unwrap();
            assert!(report.changes().is_empty(), "{report}");
        }
    }

    kubectl_in(&sandbox, "apply -k", "guard");
    // It would be called for the other tests' workloads.
    sandbox.kubectl("delete mutatingwebhookconfiguration permadiff-guard").exits(0);
    eventually("its restricted namespace has admitted two pods", async || {
        (sandbox.kubectl("get pods -n permadiff-guard -o name").stdout.lines().count() >= 2)
            .then_some(())
    })
    .await;
}
