//! Client certificates and exec plugins. The plugin is a stub of our own.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rcgen::{CertificateParams, Issuer, KeyPair};
use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::tls_server::{DIFF, TlsServer};

const LONG_AGO: &str = "2001-01-01T00:00:00Z";

fn plugin(server: &TlsServer, script: &str, fields: Value) -> Sandbox {
    let mut exec =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "./test-stub"});
    exec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let sandbox = server.sandbox(json!({}), json!({"exec": exec}));
    sandbox.write("test-stub", format!("#!/bin/sh\necho >> runs\n{script}\n"));
    fs::set_permissions(sandbox.path().join("test-stub"), fs::Permissions::from_mode(0o755))
        .unwrap();
    sandbox
}

/// A plugin that gives these statuses, one at each run.
fn giving(server: &TlsServer, statuses: &[Value]) -> Sandbox {
    let sandbox = plugin(server, "sed -n $(($(wc -l < runs)))p answers", json!({}));
    let answers: Vec<_> = statuses.iter().map(|status| json!({"status": status})).collect();
    sandbox.objects("answers", &answers);
    sandbox
}

fn runs(sandbox: &Sandbox) -> usize {
    fs::read(sandbox.path().join("runs")).unwrap().len()
}

/// A client certificate from the server's authority, and its key.
fn client_certificate(server: &TlsServer) -> (String, String) {
    let issuer = Issuer::new(CertificateParams::default(), KeyPair::from_pem(&server.key).unwrap());
    let key = KeyPair::generate().unwrap();
    (CertificateParams::default().signed_by(&key, &issuer).unwrap().pem(), key.serialize_pem())
}

#[test]
fn a_plugin_runs_again_only_when_its_token_has_expired_or_is_revoked() {
    let good = json!({"token": "good", "expirationTimestamp": "2999-01-01T00:00:00Z"});
    for first in [
        vec![],
        vec![json!({"token": "old", "expirationTimestamp": LONG_AGO})],
        vec![json!({"token": "revoked"})],
    ] {
        let server = TlsServer::start();
        let sandbox = giving(&server, &[&first[..], std::slice::from_ref(&good)].concat());
        sandbox.run(DIFF).exits(1);
        assert_eq!(runs(&sandbox), first.len() + 1);
        assert!(server.requests().last().unwrap().contains("Bearer good"));
    }
    let sandbox = giving(&TlsServer::start(), &[json!({"token": "wrong"}), good]);
    sandbox.run(DIFF).fails("refused the credentials");
    assert_eq!(runs(&sandbox), 1);
}

#[test]
fn a_renewed_certificate_is_used_on_a_new_connection() {
    let server = TlsServer::start();
    let statuses = ["revoked", "good"].map(|token| {
        let (certificate, key) = client_certificate(&server);
        json!({"token": token, "clientCertificateData": certificate, "clientKeyData": key})
    });
    giving(&server, &statuses).run(DIFF).exits(1);
    let requests = server.requests();
    let certificate = |index: usize| requests[index].split_once("certificate: ").unwrap().1;
    assert_ne!(certificate(0), certificate(requests.len() - 1));
}

#[test]
fn a_client_key_must_belong_to_its_certificate() {
    let server = TlsServer::start();
    let (certificate, key) = client_certificate(&server);
    let sandbox =
        server.sandbox(json!({}), json!({"client-certificate": "crt", "client-key": "key"}));
    sandbox.write("crt", certificate).write("key", key).run(DIFF).exits(1);
    assert!(server.requests()[0].contains("certificate: "));
    sandbox.write("key", &server.key).run(DIFF).fails("belongs to another certificate");
}

#[test]
fn a_plugin_gets_its_arguments_its_variables_and_the_cluster() {
    let server = TlsServer::start();
    let script =
        r#"echo "$# $2 $MODE $KUBERNETES_EXEC_INFO" >&2; echo '{"status": {"token": "t"}}'"#;
    let fields = json!({"args": ["", "b"], "env": [{"name": "MODE", "value": "m"}], "provideClusterInfo": true});
    let run = plugin(&server, script, fields).run(DIFF).exits(1).warns("2 b m {");
    run.warns(r#""interactive":false"#).warns(&format!(r#""server":"https://{}""#, server.address));
}

#[test]
fn a_plugin_that_fails_is_named_and_its_output_is_not_shown() {
    let server = TlsServer::start();
    for (script, fields, message) in [
        (
            "echo hunter2; exit 3",
            json!({}),
            "the credential plugin ./test-stub failed: exit status: 3",
        ),
        ("echo hunter2", json!({}), "did not print an ExecCredential"),
        (r#"echo '{"status": {"clientKeyData": "hunter2"}}'"#, json!({}), "neither a token nor"),
        ("", json!({"interactiveMode": "Always"}), "not a terminal"),
        (
            "",
            json!({"command": "no-such-test-stub", "installHint": "Ask your team."}),
            "Ask your team.",
        ),
    ] {
        plugin(&server, script, fields).run(DIFF).fails(message).never_says("hunter2");
    }
    let sandbox = plugin(&server, "exec sleep 600", json!({}));
    sandbox.run(&format!("{DIFF} --request-timeout 1s")).fails("failed: no answer in 1 second");
}
