//! Small mutations of a workload's pod template.

use permadiff_shield::platform::{add_once, add_sidecar, containers, pod_spec, rounded_cpu};
use serde_json::{Value, json};

pub(super) fn round_cpu(workload: &mut Value) {
    for container in pod_spec(workload).into_iter().flat_map(containers) {
        for pointer in ["/resources/requests/cpu", "/resources/limits/cpu"] {
            if let Some(cpu) = container.pointer_mut(pointer) {
                *cpu = rounded_cpu(cpu);
            }
        }
    }
}

pub(super) fn inject_sidecar(workload: &mut Value) {
    let pod = pod_spec(workload).expect("a pod template");
    add_sidecar(pod, "proxy", "registry.example/proxy:1");
    add_once(&mut pod["tolerations"], json!({"key": "mesh", "operator": "Exists"}));
}

pub(super) fn stamp(workload: &mut Value) {
    workload["spec"]["template"]["metadata"]["annotations"]["example.com/stamp"] =
        fastrand::u64(..).to_string().into();
}
