//! Built-in types inside custom resources.

use super::*;

fn recognised(name: &str, value: Value) -> Option<String> {
    recognise(name, &value).map(|shape| match shape {
        Shape::List(list) => format!("{:?} {:?}", list.order, list.item),
        other => format!("{other:?}"),
    })
}

#[test]
fn embedded_types_are_recognised() {
    let containers = json!([{"name": "db", "image": "pg"}]);
    let typical = json!({"name": "db", "tty": true, "args": null, "ports": [{"containerPort": 1}],
        "resources": {"limits": {"cpu": 1, "memory": "1Gi"}}});
    let claim = json!({"accessModes": [], "resources": {"requests": {"storage": "1Gi"}}});
    for (name, value, expected) in [
        ("head", json!({"spec": {"containers": containers}}), "Object(core/v1/PodTemplateSpec)"),
        ("pod", json!({"containers": containers}), "Object(core/v1/PodSpec)"),
        ("sidecars", containers.clone(), "Unordered Object(core/v1/Container)"),
        ("extra_init_containers", containers.clone(), "Ordered Object(core/v1/Container)"),
        ("extraEnv", json!([{"name": "A", "value": "1"}]), "References Object(core/v1/EnvVar)"),
        ("tolerations", json!([{"operator": "Exists"}]), "Unordered Object(core/v1/Toleration)"),
        ("affinity", json!({"nodeAffinity": {}}), "Object(core/v1/Affinity)"),
        ("initVolumes", json!([{"name": "a"}]), "Unordered Object(core/v1/Volume)"),
        ("container", typical, "Object(core/v1/Container)"),
        ("data", claim, "Object(core/v1/PersistentVolumeClaimSpec)"),
        ("jvm", json!({"limits": {"cpu": 0.5}}), "Object(core/v1/ResourceRequirements)"),
    ] {
        assert_eq!(recognised(name, value).as_deref(), Some(expected), "{name}");
    }
}

#[test]
fn look_alikes_are_left_alone() {
    for (name, value) in [
        ("rateLimit", json!({"limits": {"window": "1m"}})),
        ("resources", json!({"limits": {"cpu": "plenty"}})),
        ("resources", json!([{"name": "a", "path": "b"}])),
        ("containers", json!([{"name": "blobs", "accessTier": "cool"}])),
        ("storage", json!({"containers": [{"name": "blobs", "public": true}]})),
        ("env", json!([{"key": "A", "value": "1"}])),
        ("steps", json!([{"name": "build", "image": "cc"}])),
        ("selector", json!({"app": "db"})),
        ("selector", json!({})),
        ("volumes", json!([])),
        ("share", json!({"accessModes": ["read"]})),
    ] {
        assert_eq!(recognised(name, value), None, "{name}");
    }
}
