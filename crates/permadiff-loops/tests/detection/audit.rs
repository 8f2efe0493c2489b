use std::io::Write;

use flate2::write::GzEncoder;
use permadiff_loops::Cause;
use serde_json::{Value, json};

use crate::support::*;

/// An update that was sent and stored as `object`, at resourceVersion `version`.
pub fn update(at: usize, mut object: Value, version: usize) -> Value {
    let sent = object.clone();
    object["metadata"]["resourceVersion"] = json!(version.to_string());
    json!({
        "kind": "Event", "apiVersion": "audit.k8s.io/v1", "auditID": format!("id-{at}"), "stage": "ResponseComplete",
        "requestURI": "/apis/apps/v1/namespaces/shop/statefulsets/db", "verb": "update",
        "user": {"username": "system:serviceaccount:shop:operator"}, "userAgent": "manager/v1 (linux)",
        "objectRef": {"apiGroup": "apps", "apiVersion": "v1", "resource": "statefulsets", "namespace": "shop", "name": "db"},
        "responseStatus": {"code": 200}, "requestObject": sent, "responseObject": object,
        "stageTimestamp": minute(at).to_string(),
    })
}

pub fn reordering() -> Vec<Value> {
    let orders = ["AB", "BA", "AB", "BA"].iter().enumerate();
    orders.map(|(at, order)| update(at, workload("StatefulSet", env(order)), at + 1)).collect()
}

fn unchanged() -> Vec<Value> {
    (0..4).map(|at| update(at, workload("StatefulSet", json!({})), 7)).collect()
}

pub fn lines(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("{event}\n")).collect()
}

fn edited(events: Vec<Value>, edit: impl Fn(&mut Value)) -> String {
    lines(events.into_iter().map(|mut event| {
        edit(&mut event);
        event
    }))
}

fn on_gke(event: &Value) -> Value {
    let typed = |member: &str| {
        let mut object = event[member].clone();
        object["@type"] = json!("apps.k8s.io/v1.StatefulSet");
        object
    };
    json!({"insertId": event["auditID"], "timestamp": event["stageTimestamp"], "labels": event["annotations"], "protoPayload": {
        "methodName": "io.k8s.apps.v1.statefulsets.update", "resourceName": "apps/v1/namespaces/shop/statefulsets/db",
        "authenticationInfo": {"principalEmail": event["user"]["username"]},
        "requestMetadata": {"callerSuppliedUserAgent": event["userAgent"]},
        "status": {}, "request": typed("requestObject"), "response": typed("responseObject"),
    }})
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).expect("memory takes writes");
    encoder.finish().expect("memory takes writes")
}

#[test]
fn every_export_gives_the_same_finding() {
    let events = reordering();
    let plain = lines(events.clone());
    let each = |wrap: &dyn Fn(&Value) -> String| events.iter().map(wrap).collect::<String>();
    let messages: Vec<Value> =
        events.iter().map(|event| json!({"timestamp": 1, "message": event.to_string()})).collect();
    let insights: Vec<Value> = events
        .iter()
        .map(|event| json!([{"field": "@message", "value": event.to_string()}]))
        .collect();
    let newest_first: Vec<Value> = events.iter().rev().map(on_gke).collect();
    let as_yaml = |event: &Value| {
        let members = on_gke(event)
            .as_object()
            .unwrap()
            .iter()
            .map(|(key, value)| format!("{key}: {value}\n"))
            .collect::<String>();
        format!("---\n{members}")
    };
    let exports: [(&str, Vec<u8>); 16] = [
        ("truncated under its writer", ("\0".repeat(4096) + &plain).into()),
        ("plain", plain.clone().into()),
        ("CRLF", plain.replace('\n', "\r\n").into()),
        ("twice over", plain.repeat(2).into()),
        ("gzip, in members", plain.split_inclusive('\n').flat_map(gzip).collect()),
        ("UTF-16", format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16 without a mark", plain.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("EventList", json!({"kind": "EventList", "items": events}).to_string().into()),
        ("gcloud JSON", format!("{:#}", json!(newest_first)).into()),
        ("gcloud YAML", each(&as_yaml).into()),
        ("aws logs filter-log-events", format!("{:#}", json!({"events": messages})).into()),
        ("Firehose", gzip(&json!({"logEvents": messages, "owner": "1"}).to_string())),
        ("Logs Insights", json!({"results": insights}).to_string().into()),
        ("S3 export", each(&|event| format!("2026-05-28T20:26:40.000Z {event}\n")).into()),
        (
            "CSV",
            each(&|event| format!("1780000000,\"{}\"\n", event.to_string().replace('"', "\"\"")))
                .into(),
        ),
        (
            "AKS",
            each(&|event| format!("{}\n", json!({"properties": {"log": event.to_string()}})))
                .into(),
        ),
    ];
    for (name, export) in exports {
        let findings = explain(export);
        let gists: Vec<_> = findings
            .iter()
            .map(|finding| (gist(finding), finding.cycles(), finding.writers().join(",")))
            .collect();
        assert_eq!(
            gists,
            [(
                "reorder: spec.template.spec.containers[name=app].env".to_owned(),
                2,
                "manager".to_owned()
            )],
            "{name}"
        );
        assert_eq!(findings[0].users(), ["system:serviceaccount:shop:operator"], "{name}");
    }
}

#[test]
fn writes_that_store_nothing_are_a_loop() {
    let finding = only(explain(edited(unchanged(), |event| {
        event["requestURI"] = json!("/x?fieldManager=my%20operator")
    })));
    assert_eq!((finding.cause(), finding.cycles()), (Cause::NoOp, 3));
    assert_eq!(finding.writers(), ["my operator"]);
}

#[test]
fn dry_runs_failures_reads_and_the_control_planes_writes_are_not() {
    for (member, value) in [
        ("requestURI", json!("/x?dryRun=All")),
        ("responseStatus", json!({"code": 409})),
        ("stage", json!("RequestReceived")),
        ("verb", json!("get")),
        ("userAgent", json!("kube-controller-manager/v1.34.3")),
    ] {
        assert_quiet(explain(edited(unchanged(), |event| event[member] = value.clone())));
    }
}

#[test]
fn a_webhook_is_named_and_its_patch_gives_the_path() {
    let absorb = |event: &mut Value| {
        let patch = json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "app:1"}]);
        event["verb"] = json!("patch");
        event["annotations"] = json!({
            "mutation.webhook.admission.k8s.io/round_0_index_0": json!({"webhook": "idle.example.com", "mutated": false}).to_string(),
            "patch.webhook.admission.k8s.io/round_0_index_1": json!({"webhook": "mirror.example.com", "patch": patch}).to_string(),
        });
    };
    let finding = only(explain(edited(unchanged(), absorb)));
    assert_eq!(gist(&finding), "admission: spec.template.spec.containers[name=app].image");
    assert_eq!(finding.webhooks(), ["mirror.example.com"]);
}

#[test]
fn a_log_without_objects_still_shows_updates_of_one_version() {
    let explanation = read(edited(unchanged(), |event| {
        event["objectRef"]["resourceVersion"] = json!("7");
        event.as_object_mut().unwrap().retain(|key, _| !key.ends_with("Object"));
    }));
    assert!(explanation.warnings()[0].contains("RequestResponse"));
    let finding = only(explanation.findings().to_vec());
    assert_eq!((finding.object().kind(), finding.cause()), ("StatefulSet", Cause::NoOp));
}

#[test]
fn a_log_at_level_request_shows_what_is_sent() {
    let log =
        edited(reordering(), |event| drop(event.as_object_mut().unwrap().remove("responseObject")));
    assert_eq!(only(explain(log)).cause(), Cause::Reorder);
}

#[test]
fn a_cut_off_log_is_read_as_far_as_it_goes() {
    let log = lines(reordering().into_iter().chain(unchanged()));
    let archive = gzip(&log);
    for cut in [&log.as_bytes()[..log.len() - 200], &archive[..archive.len() - 4]] {
        let explanation = read(cut);
        assert_eq!(explanation.findings()[0].cause(), Cause::Reorder);
        assert_eq!(explanation.warnings().len(), 1);
    }
}

#[test]
fn no_value_of_a_secret_is_shown() {
    let secret = |value: &str| {
        json!({"apiVersion": "v1", "kind": "Secret", "data": {"url": value}, "stringData": {"plain": value},
               "metadata": {"name": "db", "annotations": {"kubectl.kubernetes.io/last-applied-configuration": value, "copy": value}}})
    };
    let values = ["SUNRISE1", "SUNRISE2", "SUNRISE3", "SUNRISE4"];
    let churned =
        values.iter().enumerate().map(|(at, value)| update(at, secret(value), at + 1)).collect();
    let absorbed = (0..4).map(|at| {
        let mut event = update(at, secret(values[0]), 7);
        event["requestObject"] = secret(values[1]);
        event
    });
    for events in [churned, absorbed.collect()] {
        let finding = only(explain(edited(events, |event| {
            event["objectRef"] = json!({"apiVersion": "v1", "resource": "secrets", "namespace": "shop", "name": "db"});
        })));
        assert!(gist(&finding).contains("data.url"), "{finding:?}");
        assert!(finding.differences().iter().all(|field| field.values().is_empty()));
        assert!(!format!("{finding:?} {}", json!(finding)).contains("SUNRISE"));
    }
}

#[test]
fn a_patch_shows_what_was_sent() {
    let memory = |amount: &str| {
        workload("StatefulSet", json!({"resources": {"limits": {"memory": amount}}}))
    };
    let pointer = "/spec/template/spec/containers/0/resources/limits/memory";
    let path = "spec.template.spec.containers[name=app].resources.limits.memory";
    for (amount, expected) in [
        ("0.5Gi", format!("respell: {path}")),
        ("100Mi", format!("admission: {path}")),
        ("512Mi", "no-op: ".to_owned()),
    ] {
        let operations = json!([{"op": "replace", "path": pointer, "value": amount}]);
        for patch in [memory(amount), json!({"spec": memory(amount)["spec"]}), operations] {
            let log = edited((0..4).map(|at| update(at, memory("512Mi"), 7)).collect(), |event| {
                (event["verb"], event["requestObject"]) = (json!("patch"), patch.clone());
            });
            assert_eq!(gist(&only(explain(log))), expected, "{patch}");
        }
    }
}

#[test]
fn restarting_each_pod_once_is_no_loop_though_the_log_never_shows_their_workload() {
    let restarts = |rounds: usize| {
        lines((0..6 * rounds).map(|at| {
            json!({
                "verb": if at % 2 == 0 { "delete" } else { "create" }, "userAgent": "operator",
                "objectRef": {"apiVersion": "v1", "resource": "pods", "namespace": "shop", "name": format!("db-{}", at / 2 % 3)},
                // Each delete is answered only after the pod is back.
                "requestReceivedTimestamp": minute(2 * at).to_string(),
                "stageTimestamp": minute(2 * at + if at % 2 == 0 { 3 } else { 0 }).to_string(),
            })
        }))
    };
    assert_quiet(explain(restarts(1)));
    let finding = only(explain(restarts(2)));
    assert_eq!(
        (finding.cause(), finding.cycles(), finding.pods_deleted()),
        (Cause::Recreate, 2, 6)
    );
}

#[test]
fn a_sinks_floats_are_read_as_the_integers_that_they_were() {
    let ports =
        |order: [f64; 2]| json!({"ports": order.map(|port| json!({"containerPort": port}))});
    let orders = [[80.0, 443.0], [443.0, 80.0]].into_iter().cycle().take(4).enumerate();
    let events = orders
        .map(|(at, order)| on_gke(&update(at, workload("StatefulSet", ports(order)), at + 1)));
    let finding = only(explain(lines(events)));
    assert_eq!(finding.differences()[0].values(), [json!([80, 443]), json!([443, 80])]);
}

/// An event as a row of the table `AKSAudit`.
fn on_aks(event: &Value) -> Vec<(&'static str, Value)> {
    let columns = [
        ("TimeGenerated", "stageTimestamp"),
        ("AuditId", "auditID"),
        ("Stage", "stage"),
        ("Verb", "verb"),
        ("RequestUri", "requestURI"),
        ("User", "user"),
        ("UserAgent", "userAgent"),
        ("ObjectRef", "objectRef"),
        ("ResponseStatus", "responseStatus"),
        ("RequestObject", "requestObject"),
        ("ResponseObject", "responseObject"),
        ("Annotations", "annotations"),
    ];
    columns.map(|(column, member)| (column, event[member].clone())).into()
}

#[test]
fn every_export_of_log_analytics_gives_the_same_finding() {
    let text = |cell: &Value| match cell {
        Value::Null => "None".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let rows: Vec<_> = reordering().iter().rev().map(on_aks).collect();
    let names: Vec<&str> = rows[0].iter().map(|(name, _)| *name).collect();
    let cells: Vec<Vec<String>> =
        rows.iter().map(|row| row.iter().map(|(_, cell)| text(cell)).collect()).collect();
    let queried: Vec<Value> =
        cells.iter().map(|row| names.iter().copied().zip(row.clone()).collect()).collect();
    let columns: Vec<Value> = names.iter().map(|name| json!({"name": name})).collect();
    let csv = cells.iter().map(|row| {
        let at: jiff::Timestamp = row[0].parse().unwrap();
        let quoted = row[1..].iter().map(|cell| format!(",\"{}\"", cell.replace('"', "\"\"")));
        format!(
            "\"{}\"{}\r\n",
            at.strftime("%-m/%-d/%Y, %-I:%M:%S.000 %p"),
            String::from_iter(quoted)
        )
    });
    let header = names.join(",").replace("Generated", "Generated [UTC]");
    for (name, export) in [
        ("data export", lines(rows.iter().map(|row| row.iter().cloned().collect()))),
        ("az monitor log-analytics query", format!("{:#}", json!(queried))),
        ("query API", json!({"tables": [{"columns": columns, "rows": cells}]}).to_string()),
        ("portal", format!("\u{feff}{header}\r\n{}", String::from_iter(csv))),
        ("AzureDiagnostics", lines(reordering().iter().map(|it| json!({"log_s": it.to_string()})))),
    ] {
        let finding = only(explain(export));
        assert_eq!(
            gist(&finding),
            "reorder: spec.template.spec.containers[name=app].env",
            "{name}"
        );
        assert_eq!(finding.period().map(|period| period.as_secs()), Some(60), "{name}");
        assert_eq!(finding.users(), ["system:serviceaccount:shop:operator"], "{name}");
    }
}

/// Patches of a pod, a minute apart, in a log that holds no responses.
fn pod_patches(agent: &str, patches: impl IntoIterator<Item = Value>) -> String {
    lines(patches.into_iter().enumerate().map(|(at, patch)| {
        json!({
            "verb": "patch", "userAgent": agent, "stageTimestamp": minute(at).to_string(), "requestObject": patch,
            "objectRef": {"apiVersion": "v1", "resource": "pods", "namespace": "shop", "name": "db-0"},
        })
    }))
}

#[test]
fn patches_at_level_request_are_compared_with_each_other() {
    let note = |value: &str| json!([{"op": "add", "path": "/metadata/annotations/a.b~1c", "value": value}]);
    for (values, cause) in [
        ([r#"{"n":[1,2]}"#, r#"{"n":[2,1]}"#, r#"{"n":[1,2]}"#, r#"{"n":[2,1]}"#], "reorder"),
        (["10:00:00", "10:01:00", "10:02:00", "10:03:00"], "churn"),
        (["same"; 4], "unknown"),
    ] {
        let finding = only(explain(pod_patches("operator", values.map(note))));
        assert_eq!(gist(&finding), format!("{cause}: metadata.annotations[\"a.b/c\"]"));
        assert_eq!(finding.writers(), ["operator"]);
        assert_quiet(explain(pod_patches("kubectl", values.map(note))));
    }
    assert_quiet(explain(pod_patches(
        "operator",
        ["starting", "joining", "ready", "old"].map(note),
    )));
}

#[test]
fn patches_at_level_metadata_count_only_in_a_long_even_run() {
    let patches = |count| explain(pod_patches("operator", vec![Value::Null; count]));
    assert_quiet(patches(5));
    assert_eq!(only(patches(6)).cause(), Cause::Unknown);
}

#[test]
fn a_renewal_at_level_metadata_is_no_loop() {
    assert_quiet(explain(lines((0..20).map(|at| {
        let mut event = update(at, json!({}), at);
        event["objectRef"]["resourceVersion"] = json!(at.to_string());
        event.as_object_mut().unwrap().retain(|key, _| !key.ends_with("Object"));
        event
    }))));
}

#[test]
fn updates_of_a_pod_are_followed() {
    let pod =
        |role| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"labels": {"role": role}}});
    let events = ["a", "b", "a", "b", "a"].into_iter().enumerate();
    let events = events.map(|(at, role)| update(at, pod(role), at + 1)).collect();
    let finding = only(explain(edited(events, |event| {
        event["objectRef"] =
            json!({"apiVersion": "v1", "resource": "pods", "namespace": "shop", "name": "db-0"});
    })));
    assert_eq!(finding.object().to_string(), "Pod shop/db-0");
    assert_eq!(finding.differences()[0].path().to_string(), "metadata.labels.role");
}
