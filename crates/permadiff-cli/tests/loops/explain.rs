//! `explain` on files, folders and pipes.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, config_map, secret, with};
use crate::watch::ORDERS;
use crate::watcher::{findings, gists};

const POSTGRES: &str = r#"Our database restarts all the time. The log says:

```
op-1 time="2026-03-01T10:00:00Z" level=info msg="statefulset shop/db is not in the desired state and needs to be updated" cluster-name=shop/db
op-1 time="2026-03-01T10:00:00Z" level=debug msg="-      dnsPolicy: ClusterFirst," cluster-name=shop/db
op-1 time="2026-03-01T10:00:00Z" level=debug msg="-                    key: pool," cluster-name=shop/db
op-1 time="2026-03-01T10:00:00Z" level=debug msg="+                    key: ready," cluster-name=shop/db
op-1 time="2026-03-01T10:00:00Z" level=debug msg="-                    key: ready," cluster-name=shop/db
op-1 time="2026-03-01T10:00:00Z" level=debug msg="+                    key: pool," cluster-name=shop/db
op-1 time="2026-03-01T10:00:00Z" level=info msg="reason: new statefulset's pod affinity does not ma"#;

/// One line for each version, written by `agent`.
fn audit_log(agent: &str, versions: impl IntoIterator<Item = Value>) -> Vec<String> {
    let event = |(index, object): (usize, Value)| {
        let resource = format!("{}s", object["kind"].as_str().unwrap().to_lowercase());
        let event = json!({
            "auditID": index.to_string(), "verb": "update", "userAgent": agent,
            "stageTimestamp": format!("2026-03-01T10:0{index}:00Z"),
            "objectRef": {"apiVersion": "v1", "resource": resource, "namespace": "shop", "name": object["metadata"]["name"]},
            "requestObject": object, "responseObject": with(&object, "/metadata/resourceVersion", index.to_string()),
        });
        format!("{event}\n")
    };
    versions.into_iter().enumerate().map(event).collect()
}

fn reordering() -> Vec<String> {
    audit_log("operator/1", ORDERS.map(|order| config_map("peers", order)))
}

#[test]
fn a_pasted_report_names_the_field_and_not_the_defaults() {
    let run = Sandbox::new().pipe("explain", POSTGRES).exits(1);
    run.prints("loop StatefulSet shop/db: reorder")
        .prints("affinity.**.matchExpressions")
        .prints("`node_readiness_label`")
        .never_says("dnsPolicy");
}

#[test]
fn markdown_is_a_bug_report() {
    let run = Sandbox::new().pipe("explain -o markdown", &reordering().concat()).exits(1);
    assert!(run.stdout.starts_with("## `ConfigMap shop/peers` is in an update loop"));
    run.prints("- Writers: operator\n")
        .prints("- Rate: 2 cycles, about every 1m\n")
        .prints("| `data.key` | seen `\"a,b\"`, and `\"b,a\"` |")
        .prints("### Suggested fix")
        .prints("### Workaround");
}

#[test]
fn a_loop_is_followed_across_files_gzipped_or_not() {
    let (sandbox, log) = (Sandbox::new(), reordering());
    let mut archive = GzEncoder::new(Vec::new(), Compression::fast());
    archive.write_all(log[..2].concat().as_bytes()).unwrap();
    sandbox.write("logs/old", archive.finish().unwrap()).write("logs/new", log[2..].concat());
    sandbox.run("explain logs/old").exits(0).prints("No loop in 2 audit events");
    for files in ["logs", "logs/old logs/new", "logs/old -"] {
        let run = sandbox.pipe(&format!("explain -o json {files}"), &log[2..].concat()).exits(1);
        assert_eq!(gists(&findings(&run.stdout)), ["peers: reorder at data.key"], "{files}");
    }
}

#[test]
fn flags_and_rules_set_what_counts() {
    let sandbox = Sandbox::new();
    sandbox.write("audit.log", reordering().concat());
    sandbox.write(
        "rules.yaml",
        "{apiVersion: permadiff/v1, kind: Rules, rules: [{ignore: [data.key]}]}",
    );
    for flags in ["--returns 3", "--window 59s", "--rules rules.yaml"] {
        sandbox.run(&format!("explain audit.log {flags}")).exits(0);
    }
}

#[test]
fn any_operators_log_is_read_and_can_be_filtered() {
    let log = |verb: &str| -> String {
        let line = |n| format!("2026-03-01T10:0{n}:00Z\tINFO\t{verb} Deployment shop/web\n");
        (0..4).map(line).collect()
    };
    let sandbox = Sandbox::new();
    sandbox.write("healthy.log", log("Reconciling"));
    sandbox.write("loop.log", log("Updating") + &reordering().concat());
    sandbox.run("explain healthy.log").exits(0).prints("4 log records").warns("debug level");
    let run = sandbox.run("explain loop.log -n shop --name w*").exits(1);
    run.prints("Deployment shop/web").prints("proves only").never_says("peers");
    sandbox.run("explain loop.log -n shoop").fails("cannot rule out a loop").warns("shoop");
}

#[test]
fn what_it_cannot_read_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "Nothing to see.\n").write("audit.log", reordering().concat());
    sandbox.write("damaged.gz", b"\x1f\x8b\x08\0\0\0\0\0\0\x03\xff\xff\xff\xff");
    let run = sandbox.run("explain notes.txt").fails("notes.txt: found nothing in a known format");
    run.warns("Kubernetes audit logs").warns("postgres-operator").warns("solr-operator");
    sandbox.run("explain").fails("found nothing in a known format");
    sandbox.run("explain missing.log").fails("missing.log: ");
    sandbox.run("explain damaged.gz").fails("damaged.gz: ");
    sandbox.run("explain notes.txt audit.log").exits(1).warns("notes.txt: found nothing");
}

#[test]
fn no_format_shows_a_secrets_value() {
    let versions =
        (0..4).map(|n| with(&secret("SUNRISE"), "/data", json!({"url": format!("SUNRISE{n}")})));
    let mut log = audit_log("operator", versions).concat();
    log += r#"{"auditID": "cut", "verb": "update", "requestObject": {"data": {"url": "SUNRISE"#;
    for format in ["text", "json", "markdown"] {
        let run = Sandbox::new().pipe(&format!("explain -v -o {format}"), &log).exits(1);
        run.prints("data.url").warns("cut off or malformed").never_says("SUNRISE");
    }
}

#[test]
fn no_format_passes_on_control_characters_or_markup() {
    const NASTY: &str = "x\x1b]0;title\x07\r\u{9b}\n# <img> |";
    let versions = ["a", "b", "a", "b"].map(|value| config_map(NASTY, &format!("{value}{NASTY}")));
    let log = audit_log(NASTY, versions).concat();
    for format in ["text", "json", "markdown"] {
        let run = Sandbox::new().pipe(&format!("explain -o {format}"), &log).exits(1);
        assert!(!run.stdout.contains(['\x1b', '\x07', '\r', '\u{9b}']), "{:?}", run.stdout);
        let run = run.never_says("\n# <img>");
        if format == "markdown" {
            run.prints("\\<img\\>");
        }
    }
}

#[test]
fn a_log_that_is_partly_lost_is_no_all_clear() {
    let log = reordering();
    let mut archive = GzEncoder::new(Vec::new(), Compression::none());
    archive.write_all(log.concat().as_bytes()).unwrap();
    let archive = archive.finish().unwrap();
    let cut = |lines: &[String]| {
        lines.iter().map(|line| format!("{}\n", &line[..40])).collect::<String>()
    };
    let sandbox = Sandbox::new();
    sandbox.write("half.gz", &archive[..archive.len() / 2]);
    sandbox.write("clipped.log", log[0].clone() + &cut(&log[1..]));
    sandbox.write("excerpt.log", log[0].clone() + &cut(&log[1..2]));
    for file in ["half.gz", "clipped.log"] {
        sandbox
            .run(&format!("explain {file}"))
            .fails("cannot rule out a loop")
            .never_says("No loop");
    }
    sandbox.run("explain excerpt.log").exits(0).warns("cut off").never_says("No loop");
}
