//! The ways to call it, and to call it wrongly.

use crate::sandbox::{Run, Sandbox};
use crate::stage::{RELEASE, Stage};

const PLUGIN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/helm-plugin");

with_each_helm!(as_a_plugin_and_with_helms_own_flags);

async fn as_a_plugin_and_with_helms_own_flags(stage: Stage) {
    stage.preview("").fails("has no deployed releases");
    stage.install();
    let ns = stage.ns.name();
    stage.sandbox.kubectl("config set-context --current --namespace default").exits(0);
    stage.helm(&format!("plugin install {PLUGIN}")).exits(0);
    stage.helm(&format!("permadiff upgrade {RELEASE} -n {ns}")).exits(0).prints("Restarts no pods");

    let audit = stage.ns.audit();
    let flags = format!("--set image=postgres:18 --dry-run=none --hide-secret --namespace={ns}");
    stage.helm(&format!("permadiff {RELEASE} {flags}")).exits(1).prints("Deletes nothing");
    assert_eq!(audit.counts().writes, 0);

    let config = stage.sandbox.kubectl("config view --raw -o json").json();
    let [server, token] = ["/clusters/0/cluster/server", "/users/0/user/token"]
        .map(|pointer| config.pointer(pointer).unwrap().as_str().unwrap());
    let authority = permadiff_testkit::kubeconfig().with_file_name("certs/apiserver.crt");
    let flags =
        format!("helm pg pg-1.0.0.tgz -f - -n {ns} --kube-apiserver {server} --kube-token {token}");
    let mut command = stage.sandbox.command(crate::sandbox::BINARY, &flags);
    command.arg("--kube-ca-file").arg(authority).env_remove("KUBECONFIG");
    Run::of(&mut command, "maxWalSize: 8GB").exits(1).prints("ConfigMap pg-conf changes");
}

#[test]
fn mistakes_are_named() {
    let sandbox = Sandbox::new().env("HELM_BIN", "no-such-helm");
    sandbox.run("helm pg").fails("name the release and the chart");
    sandbox.run("helm pg chart --set").fails("--set needs a value");
    sandbox.run("helm pg chart --fail-on all").fails("possible values: roll");
    sandbox.run("helm pg chart").fails("found no kubeconfig");
    sandbox
        .run("helm pg chart --kube-apiserver http://127.0.0.1:1")
        .fails("cannot run no-such-helm");
}
