//! Objects as a cluster keeps them. Times are minutes after midnight, and it is noon.

use jiff::{SignedDuration, Timestamp};
use permadiff::Comparer;
use permadiff_loops::why::{Evidence, Report, Restart};
use serde_json::{Value, json};

pub const NOON: i64 = 720;

pub fn at(minute: i64) -> Timestamp {
    "2026-03-01T00:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_mins(minute)
}

pub fn evidence(comparer: Comparer, since: i64, objects: &[Value]) -> Evidence {
    let mut evidence = Evidence::new(comparer, at(since), at(NOON));
    objects.iter().for_each(|object| evidence.add(object.clone()));
    evidence
}

pub fn explain(since: i64, objects: &[Value]) -> Report {
    evidence(Comparer::new(), since, objects).explain()
}

/// Each restart as its minute or `?`, and its cause, with `!` if it was needless.
pub fn brief(report: &Report) -> Vec<String> {
    let one = |restart: &Restart| {
        let minute =
            restart.when.exact().map(|time| time.duration_since(at(0)).as_mins().to_string());
        let mark = if restart.is_needless { "!" } else { "" };
        format!("{} {}{mark}", minute.as_deref().unwrap_or("?"), restart.cause)
    };
    report.timelines.iter().flat_map(|timeline| &timeline.restarts).map(one).collect()
}

pub fn object(api_version: &str, kind: &str, name: &str, created: i64) -> Value {
    let metadata = json!({"namespace": "db", "name": name, "uid": name, "creationTimestamp": at(created).to_string()});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

pub fn owned_by(kind: &str, name: &str, mut object: Value) -> Value {
    object["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": true}]);
    object
}

pub fn written(manager: &str, minute: i64, fields: Value, mut object: Value) -> Value {
    object["metadata"]["managedFields"] = json!([{"manager": manager, "operation": "Update", "time": at(minute).to_string(), "fieldsV1": fields}]);
    object
}

/// A template whose container `app` has these fields too.
pub fn template(mut container: Value) -> Value {
    container["name"] = "app".into();
    json!({"spec": {"containers": [container]}})
}

pub fn image(tag: &str) -> Value {
    template(json!({"image": format!("app:{tag}")}))
}

pub fn workload(kind: &str) -> Value {
    object("apps/v1", kind, "pg", 0)
}

/// A revision of the StatefulSet, made at one minute and last numbered at another.
pub fn revision(number: i64, [created, numbered]: [i64; 2], template: Value) -> Value {
    let mut revision = object("apps/v1", "ControllerRevision", &format!("pg-{created}"), created);
    (revision["revision"], revision["data"]) =
        (number.into(), json!({"spec": {"template": template}}));
    written(
        "kube-controller-manager",
        numbered,
        json!({"f:revision": {}}),
        owned_by("StatefulSet", "pg", revision),
    )
}

/// A ReplicaSet of the Deployment, with every number that it has had.
pub fn replica_set(numbers: &[&str], [created, scaled]: [i64; 2], template: Value) -> Value {
    let mut set = object("apps/v1", "ReplicaSet", &format!("pg-{created}"), created);
    let (last, earlier) = numbers.split_last().unwrap();
    set["metadata"]["annotations"] = json!({"deployment.kubernetes.io/revision": last, "deployment.kubernetes.io/revision-history": earlier.join(",")});
    set["spec"] = json!({"template": template});
    written(
        "kube-controller-manager",
        scaled,
        json!({"f:spec": {}}),
        owned_by("Deployment", "pg", set),
    )
}

pub fn event([kind, name, uid]: [&str; 3], minute: i64, reason: &str, message: &str) -> Value {
    let mut event = object("v1", "Event", "event", minute);
    event["involvedObject"] = json!({"kind": kind, "name": name, "uid": uid});
    (event["reason"], event["message"]) = (reason.into(), message.into());
    event
}
