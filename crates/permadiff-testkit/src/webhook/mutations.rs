//! Small mutations of a workload's pod template.

use serde_json::{Value, json};

const CPU_STEP_MILLIS: u128 = 250;

pub(super) fn round_cpu(workload: &mut Value) {
    for container in containers(pod_spec(workload)) {
        for pointer in ["/resources/requests/cpu", "/resources/limits/cpu"] {
            if let Some(cpu) = container.pointer_mut(pointer) {
                *cpu = rounded_cpu(cpu);
            }
        }
    }
}

pub(super) fn inject_sidecar(workload: &mut Value) {
    let pod = pod_spec(workload);
    let containers = list(&mut pod["containers"]);
    if !containers.iter().any(|container| container["name"] == "proxy") {
        containers.insert(0, json!({"name": "proxy", "image": "registry.example/proxy:1"}));
    }
    add_once(&mut pod["volumes"], json!({"name": "proxy-certs", "emptyDir": {}}));
    add_once(&mut pod["tolerations"], json!({"key": "mesh", "operator": "Exists"}));
}

pub(super) fn stamp(workload: &mut Value) {
    workload["spec"]["template"]["metadata"]["annotations"]["example.com/stamp"] =
        fastrand::u64(..).to_string().into();
}

pub(super) fn pod_spec(workload: &mut Value) -> &mut Value {
    &mut workload["spec"]["template"]["spec"]
}

pub(super) fn containers(pod: &mut Value) -> impl Iterator<Item = &mut Value> {
    let fields = pod.as_object_mut().into_iter().flatten();
    fields
        .filter(|(key, _)| matches!(key.as_str(), "initContainers" | "containers"))
        .flat_map(|(_, containers)| list(containers))
}

pub(super) fn add_once(items: &mut Value, item: Value) {
    let items = list(items);
    if !items.contains(&item) {
        items.push(item);
    }
}

fn list(value: &mut Value) -> &mut Vec<Value> {
    set_default(value, json!([]));
    value.as_array_mut().expect("a list")
}

pub(super) fn set_default(value: &mut Value, default: Value) {
    if value.is_null() {
        *value = default;
    }
}

/// At least one step, spelled as the server stores it, so that a second pass changes nothing.
pub(super) fn rounded_cpu(cpu: &Value) -> Value {
    match millis(cpu).div_ceil(CPU_STEP_MILLIS).max(1) * CPU_STEP_MILLIS {
        whole if whole % 1000 == 0 => (whole / 1000).to_string().into(),
        fraction => format!("{fraction}m").into(),
    }
}

/// Thousandths in a quantity, or 0 for null. The server has already made its number whole.
pub(super) fn millis(quantity: &Value) -> u128 {
    let text = quantity.as_str().unwrap_or("0");
    let (digits, suffix) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let power = |prefixes: &str| 1 + prefixes.find(&suffix[..1]).expect("a quantity suffix") as u32;
    let unit = match suffix {
        "m" => 1,
        "" => 1000,
        _ if suffix.starts_with('e') => {
            10u128.pow((3 + suffix[1..].parse::<i32>().expect("an exponent")) as u32)
        }
        _ if suffix.ends_with('i') => 1000 * 1024u128.pow(power("KMGTPE")),
        _ => 1000 * 1000u128.pow(power("kMGTPE")),
    };
    digits.parse::<u128>().expect("a quantity") * unit
}
