//! The operators in `examples/`, which only nudges and restarts make reconcile.

use std::path::PathBuf;
use std::process::Command;

use permadiff_testkit::Namespace;

use crate::sandbox::{Run, Sandbox};
use crate::script::assert_finds;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");

/// Other tests use the CRD too, so it is not among the samples, which are removed.
async fn sandbox(ns: &Namespace, crd: &str, sample: &str) -> Sandbox {
    ns.install_crd(&permadiff::yaml::parse(crd).unwrap().remove(0).into_value()).await;
    let sandbox = Sandbox::in_cluster(ns);
    sandbox.write("sample.yaml", std::fs::read(format!("{EXAMPLES}/{sample}")).unwrap());
    sandbox
}

/// `cargo test --workspace` builds the operator beside our own binary.
async fn postgres(ns: &Namespace) -> Sandbox {
    let crd = Run::of(&mut Sandbox::new().command("postgres-operator", "--print-crd"), "").exits(0);
    sandbox(ns, &crd.stdout, "postgres-operator/orders.yaml").await
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_operator_that_uses_permadiff_passes() {
    let ns = Namespace::new("sound").await;
    let run = postgres(&ns).await.run("provoke -f sample.yaml -- postgres-operator").exits(0);
    let run = run.prints("the sample sets `instances`");
    assert_eq!(run.stdout.matches(" passed (").count(), 7, "{}", run.stdout);
    for (api_version, kind) in
        [("apps/v1", "StatefulSet"), ("v1", "PersistentVolumeClaim"), ("v1", "Secret")]
    {
        assert!(ns.list(api_version, kind).await.is_empty(), "a {kind} is left");
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_same_operator_loops_with_plain_equality() {
    let ns = Namespace::new("equality").await;
    let arguments = "provoke -f sample.yaml --only resync -o json -- postgres-operator --equality";
    let run = postgres(&ns).await.run(arguments).exits(1);
    assert_finds(&run, "resync StatefulSet reorder", "spec.template.spec.containers");
}

/// It writes in protobuf, and reads from a cache.
#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_shuffling_operator_loops() {
    let folder = format!("{EXAMPLES}/shuffling-operator");
    let program = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("shuffling-operator");
    let mut build = Command::new("go");
    build.args(["-C", &folder, "build", "-buildvcs=false", "-o"]).arg(&program);
    Run::of(build.env("CGO_ENABLED", "0").env("GOWORK", "off"), "").exits(0);

    let ns = Namespace::new("shuffling").await;
    let crd = std::fs::read_to_string(format!("{folder}/operator.yaml")).unwrap();
    let sandbox = sandbox(&ns, &crd, "shuffling-operator/shop.yaml").await;
    let arguments = "provoke -f sample.yaml --only resync,mirror -o json --";
    let mut command = sandbox.command(crate::sandbox::BINARY, arguments);
    let run = Run::of(command.arg(program).args(["-resync", "1h", "-namespace", ns.name()]), "");
    let run = run.exits(1);
    for provocation in ["resync", "mirror"] {
        assert_finds(&run, &format!("{provocation} Deployment reorder"), "[name=app].env");
    }
}
