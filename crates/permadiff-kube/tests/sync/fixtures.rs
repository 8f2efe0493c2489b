//! The objects and steps that the tests share.

use fastrand::Rng;
use permadiff_kube::{Action, Synced, Syncer};
use permadiff_testkit::{Namespace, Webhook};
use serde_json::{Value, json};

/// The same manager that `Namespace::create` writes as.
pub const OWNER: &str = "owner";
pub const WORKLOADS: [&str; 2] = ["StatefulSet", "Deployment"];

/// Declares one cluster test per line, each awaiting an expression.
macro_rules! cluster_tests {
    ($($name:ident: $body:expr;)+) => {$(
        #[tokio::test]
        #[ignore = "needs a cluster: run scripts/test"]
        async fn $name() {
            $body.await;
        }
    )+};
}
pub(crate) use cluster_tests;

/// A syncer that remembers nothing, like that of an operator which has just started.
pub fn operator(ns: &Namespace) -> Syncer {
    Syncer::new(ns.client(), OWNER)
}

pub async fn namespace_with(label: &str, webhook: Option<Webhook>) -> Namespace {
    let ns = Namespace::new(label).await;
    if let Some(webhook) = webhook {
        ns.webhook(webhook).await;
    }
    ns
}

/// A database as an operator would build it.
pub fn workload(kind: &str) -> Value {
    let labels = json!({"app": "db", "kind": kind});
    let resources = json!({"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"cpu": "600m", "memory": "1Gi"}});
    let node_labels =
        ["disk", "pool", "ready"].map(|key| json!({"key": key, "operator": "Exists"}));
    let mut object = json!({
        "apiVersion": "apps/v1", "kind": kind,
        "metadata": {"name": "db", "labels": labels},
        "spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": {
            "metadata": {"labels": labels},
            "spec": {
                "containers": [
                    {
                        "name": "postgres", "image": "registry.example/postgres:17.2", "resources": resources,
                        "args": ["-c", "max_connections=200"],
                        "ports": [{"containerPort": 5432}, {"containerPort": 8008}],
                        "env": [
                            {"name": "SCOPE", "value": "db"},
                            {"name": "LOG_LEVEL", "value": "debug"},
                            {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
                        ],
                        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8008}},
                        "volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}, {"name": "conf", "mountPath": "/conf"}],
                    },
                    {"name": "exporter", "image": "registry.example/exporter:1", "resources": resources},
                    {"name": "backup", "image": "registry.example/backup:2"},
                ],
                "volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}, {"name": "conf"}],
                "tolerations": [{"key": "pool", "value": "db"}, {"key": "maintenance", "operator": "Exists"}],
                "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
                    "nodeSelectorTerms": [{"matchExpressions": node_labels}],
                }}},
            },
        }},
    });
    if kind == "StatefulSet" {
        object["spec"]["serviceName"] = json!("db");
        object["spec"]["podManagementPolicy"] = json!("Parallel");
        object["spec"]["volumeClaimTemplates"] = json!([{
            "metadata": {"name": "data"},
            "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
        }]);
    }
    object
}

pub fn stateful_set() -> Value {
    workload("StatefulSet")
}

pub fn config_map(data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": data})
}

pub fn secret(string_data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": string_data})
}

/// The same object, with its unordered lists shuffled and its quantities respelled.
pub fn disguised(object: &Value, rng: &mut Rng) -> Value {
    const UNORDERED: [&str; 7] = [
        "containers",
        "env",
        "ports",
        "volumes",
        "volumeMounts",
        "tolerations",
        "matchExpressions",
    ];
    const SPELLINGS: [[&str; 3]; 4] = [
        ["100m", "0.1", "1e-1"],
        ["600m", "0.6", "600000u"],
        ["256Mi", "0.25Gi", "268435456"],
        ["1Gi", "1024Mi", "1073741824"],
    ];
    match object {
        Value::Array(items) => items.iter().map(|item| disguised(item, rng)).collect(),
        Value::Object(fields) => {
            let mut fields = fields.clone();
            for (key, value) in &mut fields {
                *value = disguised(value, rng);
                if let Some(items) =
                    value.as_array_mut().filter(|_| UNORDERED.contains(&key.as_str()))
                {
                    rng.shuffle(items);
                }
            }
            Value::Object(fields)
        }
        scalar => SPELLINGS
            .iter()
            .find(|same| scalar == same[0])
            .map_or(scalar.clone(), |same| json!(same[rng.usize(..3)])),
    }
}

pub fn pod(workload: &mut Value) -> &mut Value {
    &mut workload["spec"]["template"]["spec"]
}

pub fn container<'a>(workload: &'a mut Value, name: &str) -> &'a mut Value {
    let mut containers = pod(workload)["containers"].as_array_mut().into_iter().flatten();
    containers.find(|container| container["name"] == name).expect("the container")
}

/// One field of each item of a list.
pub fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().into_iter().flatten().filter_map(|item| item[field].as_str()).collect()
}

pub fn remove_item(list: &mut Value, field: &str, value: &str) {
    list.as_array_mut().expect("a list").retain(|item| item[field] != value);
}

pub fn remove_field(object: &mut Value, field: &str) {
    object.as_object_mut().and_then(|fields| fields.remove(field)).expect("the field");
}

pub fn changed_paths(synced: &Synced<Value>) -> Vec<String> {
    synced.report().changes().iter().map(|change| change.path().to_string()).collect()
}

/// Syncs with exactly one write, checks that an operator which starts afresh then has nothing to
/// do, and returns what is stored.
pub async fn converge(ns: &Namespace, desired: &Value) -> Value {
    let audit = ns.audit();
    let synced = operator(ns).sync(desired).await.expect("a sync");
    assert_eq!(audit.accepted_writes(), 1, "{synced:?}");
    assert_quiet(ns, &operator(ns), desired).await;
    ns.get(desired).await
}

pub async fn assert_quiet(ns: &Namespace, syncer: &Syncer, desired: &Value) {
    let audit = ns.audit();
    let synced = syncer.sync(desired).await.expect("a sync");
    assert_eq!(synced.action(), Action::Unchanged, "{synced:?}");
    let counts = audit.counts();
    assert_eq!((counts.writes, counts.dry_runs), (0, 0), "{synced:?}");
}
