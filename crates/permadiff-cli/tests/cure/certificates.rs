//! The guard's certificates: given ones, a lone one, and those that replicas share and rotate.

use base64::prelude::{BASE64_STANDARD, Engine};
use permadiff_testkit::{Namespace, eventually};
use serde_json::Value;

use crate::sandbox::{BINARY, Sandbox};
use crate::webhook::{Guard, await_guarding, write_certificate};

pub fn decoded(text: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(text).unwrap()).unwrap()
}

pub async fn ca_bundle(ns: &Namespace, configuration: &Value) -> String {
    eventually("there is a caBundle", async || {
        ns.get(configuration).await["webhooks"][1]["clientConfig"]["caBundle"].as_str().map(decoded)
    })
    .await
}

#[tokio::test]
async fn given_files_are_read_again_and_a_broken_pair_is_not_served() {
    let sandbox = Sandbox::new();
    let mut guard = Guard::start(&sandbox, "").await;
    sandbox.write("tls.key", "half-written secret");
    guard.process.says("found no private key").await;
    guard.serves("/healthz", "ok").await;
    guard.ca = write_certificate(&sandbox);
    guard.serves("/healthz", "ok").await;
    assert!(!guard.process.log().contains("half-written"));
}

#[test]
fn files_that_cannot_be_served_stop_the_start() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    write_certificate(&sandbox);
    sandbox.write("other.crt", write_certificate(&other));
    for (flags, cause) in [
        ("--tls-cert tls.crt", "--tls-key"),
        ("--tls-cert none.crt --tls-key tls.key", "none.crt: No such file"),
        ("--tls-cert tls.key --tls-key tls.crt", "found no certificate"),
        (
            "--tls-cert other.crt --tls-key tls.key",
            "other.crt and tls.key: the certificate and the key",
        ),
    ] {
        sandbox.run(&format!("guard --listen 127.0.0.1:0 {flags}")).fails(cause);
    }
}

#[tokio::test]
async fn with_no_cluster_it_makes_one_and_logs_its_bundle() {
    let sandbox = Sandbox::new();
    let mut guard =
        Guard::run(&mut sandbox.command(BINARY, "guard --listen 127.0.0.1:0"), String::new()).await;
    guard.ca = decoded(&guard.process.says("caBundle: ").await);
    guard.serves("/readyz", "ok").await;
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn replicas_share_their_certificates_and_rotate_them() {
    let ns = Namespace::new("rotation").await;
    let sandbox = Sandbox::in_cluster(&ns);
    let flags = format!(
        "guard --listen 127.0.0.1:0 --rotate-every 4s --webhook-configuration guard-{}",
        ns.name()
    );
    let start = async || Guard::run(&mut sandbox.command(BINARY, &flags), String::new()).await;
    let mut replicas = [start().await, start().await];
    replicas[0].process.says("cannot read the MutatingWebhookConfiguration").await;
    let configuration = replicas[0].configuration(ns.name());
    ns.create(&configuration).await;

    let first = ca_bundle(&ns, &configuration).await;
    eventually(
        "no certificate of the first bundle is trusted, and both serve a later one",
        async || {
            let bundle = ca_bundle(&ns, &configuration).await;
            let is_new =
                first.split_inclusive("END CERTIFICATE-----\n").all(|old| !bundle.contains(old));
            replicas.iter_mut().for_each(|replica| replica.ca.clone_from(&bundle));
            (is_new && replicas.iter().all(|replica| replica.connect_to("127.0.0.1").is_ok()))
                .then_some(())
        },
    )
    .await;

    // A deployment tool wipes the bundle, and the API server now calls the other replica.
    let [_, other] = &mut replicas;
    other.ca.clear();
    ns.apply_as("gitops", &other.configuration(ns.name())).await;
    replicas[0].process.signal("KILL");
    await_guarding(&sandbox, Some("enforce"), true).await;
}
