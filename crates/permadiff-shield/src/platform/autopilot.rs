//! An imitation of GKE Autopilot, after <https://github.com/zalando/postgres-operator/issues/1646>.
//! These are not Google's rules. Admitting its own output changes nothing.

use permadiff::annotations::RESOURCE_ADJUSTMENT;
use serde::Serialize;
use serde_json::{Value, json};

use super::{add_once, containers, pod_spec, set_default};

const CPU_STEP_MILLIS: u128 = 250;

/// Rounds requests up, makes limits equal to them, tightens security contexts, adds a toleration,
/// and annotates what it adjusted.
pub fn autopilot(workload: &mut Value) {
    let Some(pod) = pod_spec(workload) else { return };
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
    if output != input
        && let Ok(adjustment) = serde_json::to_string(&Adjustment { input, output, modified: true })
    {
        workload["metadata"]["annotations"][RESOURCE_ADJUSTMENT] = adjustment.into();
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

/// At least one step, spelled as the server stores it, so that a second pass changes nothing.
pub fn rounded_cpu(cpu: &Value) -> Value {
    match millis(cpu).div_ceil(CPU_STEP_MILLIS).max(1) * CPU_STEP_MILLIS {
        whole if whole % 1000 == 0 => (whole / 1000).to_string().into(),
        fraction => format!("{fraction}m").into(),
    }
}

/// Thousandths in a quantity, or 0 for null.
fn millis(quantity: &Value) -> u128 {
    permadiff::place::nanos(quantity).map_or(0, |nanos| nanos.unsigned_abs().div_ceil(1_000_000))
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
