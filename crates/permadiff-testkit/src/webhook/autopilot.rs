//! An imitation of GKE Autopilot, after <https://github.com/zalando/postgres-operator/issues/1646>.
//! These are not Google's rules. Admitting its own output changes nothing.

use serde::Serialize;
use serde_json::{Value, json};

use super::mutations::{add_once, containers, millis, pod_spec, rounded_cpu, set_default};

const ANNOTATION: &str = "autopilot.gke.io/resource-adjustment";

pub(super) fn mutate(workload: &mut Value) {
    let pod = pod_spec(workload);
    let input = Summary::of(pod);
    for container in containers(pod) {
        adjust_resources(&mut container["resources"]);
        add_once(&mut container["securityContext"]["capabilities"]["drop"], json!("NET_RAW"));
    }
    set_default(&mut pod["securityContext"]["seccompProfile"], json!({"type": "RuntimeDefault"}));
    add_once(
        &mut pod["tolerations"],
        json!({"key": "kubernetes.io/arch", "operator": "Equal", "value": "amd64", "effect": "NoSchedule"}),
    );
    let output = Summary::of(pod);
    if output != input {
        let adjustment =
            serde_json::to_string(&Adjustment { input, output, modified: true }).expect("JSON");
        workload["metadata"]["annotations"][ANNOTATION] = adjustment.into();
    }
}

fn adjust_resources(resources: &mut Value) {
    let set = ["limits", "requests"].into_iter().filter_map(|side| resources[side].as_object());
    let mut requests = Value::Object(set.flat_map(Clone::clone).collect());
    requests["cpu"] = rounded_cpu(&requests["cpu"]);
    let least_memory = json!("512Mi");
    if millis(&requests["memory"]) < millis(&least_memory) {
        requests["memory"] = least_memory;
    }
    set_default(&mut requests["ephemeral-storage"], json!("1Gi"));
    resources["limits"] = requests.clone();
    resources["requests"] = requests;
}

#[derive(Serialize)]
struct Adjustment {
    input: Summary,
    output: Summary,
    modified: bool,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    init_containers: Vec<Resources>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    containers: Vec<Resources>,
}

#[derive(PartialEq, Serialize)]
struct Resources {
    #[serde(skip_serializing_if = "Value::is_null")]
    limits: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    requests: Value,
    name: Value,
}

impl Summary {
    fn of(pod: &Value) -> Self {
        let summarise = |key: &str| {
            let containers = pod[key].as_array().into_iter().flatten();
            containers
                .map(|container| Resources {
                    limits: container["resources"]["limits"].clone(),
                    requests: container["resources"]["requests"].clone(),
                    name: container["name"].clone(),
                })
                .collect()
        };
        Self { init_containers: summarise("initContainers"), containers: summarise("containers") }
    }
}
