//! Imitations of what platforms do to pods on admission, for `permadiff provoke` and for the
//! webhooks of tests. Admitting their own output changes nothing. This is no stable API.

mod autopilot;

use serde_json::{Value, json};

pub use self::autopilot::{autopilot, rounded_cpu};

const MIRROR: &str = "mirror.example/";
/// It can be pulled and does nothing, so pods still start on a cluster that has nodes.
const IDLE_IMAGE: &str = "registry.k8s.io/pause:3.10";

/// Puts a container first and adds its volume, as a service mesh does. The other containers get
/// two variables.
pub fn mesh(workload: &mut Value) {
    const SIDECAR: &str = "injected-mesh";
    let Some(pod) = pod_spec(workload) else { return };
    add_sidecar(pod, SIDECAR, IDLE_IMAGE);
    for container in containers(pod).filter(|container| container["name"] != SIDECAR) {
        for (name, value) in [("INJECTED_MESH_PORT", "15001"), ("INJECTED_MESH_ZONE", "a")] {
            if find(&container["env"], name).is_none() {
                add_once(&mut container["env"], json!({"name": name, "value": value}));
            }
        }
    }
}

/// Puts a mirror's host before each image.
pub fn mirror(workload: &mut Value) {
    for container in pod_spec(workload).into_iter().flat_map(containers) {
        if let Some(Value::String(image)) = container.get_mut("image")
            && !image.starts_with(MIRROR)
        {
            image.insert_str(0, MIRROR);
        }
    }
}

/// Puts a container first, and adds a volume `NAME-certs`, unless the pod has them.
pub fn add_sidecar(pod: &mut Value, name: &str, image: &str) {
    if find(&pod["containers"], name).is_none()
        && let Some(containers) = pod["containers"].as_array_mut()
    {
        containers.insert(0, json!({"name": name, "image": image}));
    }
    let volume = format!("{name}-certs");
    if find(&pod["volumes"], &volume).is_none() {
        add_once(&mut pod["volumes"], json!({"name": volume, "emptyDir": {}}));
    }
}

/// The pod spec of a workload, a Job, a CronJob or a Pod.
pub fn pod_spec(object: &mut Value) -> Option<&mut Value> {
    let places = ["/spec/template/spec", "/spec/jobTemplate/spec/template/spec", "/spec"];
    let is_pod = |place: &&str| object.pointer(place).is_some_and(|it| it["containers"].is_array());
    let place = places.into_iter().find(is_pod)?;
    object.pointer_mut(place)
}

/// A pod spec's containers, and its init containers.
pub fn containers(pod: &mut Value) -> impl Iterator<Item = &mut Value> {
    let fields = pod.as_object_mut().into_iter().flatten();
    fields
        .filter(|(key, _)| matches!(key.as_str(), "initContainers" | "containers"))
        .filter_map(|(_, containers)| containers.as_array_mut())
        .flatten()
}

/// Appends an item to a list, or to null, unless it is there.
pub fn add_once(items: &mut Value, item: Value) {
    set_default(items, json!([]));
    if let Some(items) = items.as_array_mut().filter(|items| !items.contains(&item)) {
        items.push(item);
    }
}

fn find<'v>(items: &'v Value, name: &str) -> Option<&'v Value> {
    items.as_array()?.iter().find(|item| item["name"] == name)
}

fn set_default(value: &mut Value, default: Value) {
    if value.is_null() {
        *value = default;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_platform_changes_every_carrier_of_pods_once() {
        let pod = json!({"spec": {"containers": [
            {"name": "db", "image": "pg:17", "resources": {"requests": {"cpu": 0.3, "memory": "0.25Gi"}}},
        ]}});
        let workload = json!({"spec": {"template": pod}});
        let cron_job = json!({"spec": {"jobTemplate": workload}});
        for admit in [autopilot, mesh, mirror] {
            for sent in [&pod, &workload, &cron_job] {
                let mut once = sent.clone();
                admit(&mut once);
                let mut twice = once.clone();
                admit(&mut twice);
                assert_ne!(once, *sent);
                assert_eq!(once, twice);
            }
            let mut service = json!({"spec": {"ports": []}});
            admit(&mut service);
            assert_eq!(service, json!({"spec": {"ports": []}}));
        }
        let mut rounded = pod;
        autopilot(&mut rounded);
        assert_eq!(
            rounded["spec"]["containers"][0]["resources"]["limits"],
            json!({"cpu": "500m", "memory": "512Mi", "ephemeral-storage": "1Gi"})
        );
    }
}
