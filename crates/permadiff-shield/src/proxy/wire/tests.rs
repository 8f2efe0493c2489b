use serde_json::{Value, json};

use super::*;

const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";

fn field(number: u32, content: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::bytes::encode(number, &content.to_vec(), &mut bytes);
    bytes
}

fn config_map(message: &[u8]) -> Option<Value> {
    let types = [field(1, b"v1"), field(2, b"ConfigMap")].concat();
    let body = [b"k8s\0".to_vec(), field(1, &types), field(2, message)].concat();
    Content::read(PROTOBUF, &body)?.applied_to(&Value::Null).ok()
}

#[test]
fn protobuf_reads_as_the_json_that_go_would_send() {
    let (name, empty_namespace, zero_time, retired) =
        (field(1, b"a"), field(3, b""), field(8, b""), field(15, b""));
    let metadata = field(1, &[name, empty_namespace, zero_time, retired].concat());
    let entry = |number| field(number, &[field(1, b"k"), field(2, b"v")].concat());
    let immutable_false = vec![4 << 3, 0];
    let expected = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"},
        "data": {"k": "v"}, "binaryData": {"k": "dg=="}, "immutable": false,
    });
    assert_eq!(
        config_map(&[metadata, entry(2), entry(3), immutable_false].concat()),
        Some(expected)
    );
}

#[test]
fn protobuf_with_an_unknown_or_damaged_field_is_not_read() {
    for message in [
        field(99, b""),
        field(1, &field(15, b"x")),
        vec![15 << 3, 0],
        vec![0x0a, 9, 0],
        field(4, b""),
    ] {
        assert_eq!(config_map(&message), None, "{message:?}");
    }
}

fn patched(media_type: &str, patch: Value) -> Result<Value, Unpatched> {
    let names = ["a", "b", "c"].map(|name| json!({"name": name, "image": "old"}));
    let pod =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {}, "spec": {"containers": names}});
    Content::read(media_type, patch.to_string().as_bytes()).unwrap().applied_to(&pod)
}

#[test]
fn a_strategic_patch_orders_items_as_the_server_does() {
    let names = |spec: Value| {
        let pod = patched(
            "application/strategic-merge-patch+json",
            json!({"kind": "Pod", "spec": spec}),
        )?;
        let containers = pod["spec"]["containers"].as_array().unwrap().iter();
        Ok(containers.map(|container| container["name"].as_str().unwrap()).collect::<String>())
    };
    let list = |names: &str| names.chars().map(|name| json!({"name": name})).collect::<Value>();
    for (spec, expected) in [
        (json!({"containers": list("b")}), Ok("abc")),
        (json!({"containers": list("d")}), Ok("dabc")),
        (json!({"containers": list("ca")}), Ok("bca")),
        (json!({"containers": [{"name": "b", "$patch": "delete"}]}), Ok("ac")),
        (json!({"containers": [{"name": "d"}, {"$patch": "replace"}]}), Ok("d")),
        (json!({"containers": list("d"), "$setElementOrder/containers": list("cbad")}), Ok("cbad")),
        (json!({"containers": list("dd")}), Err(Unpatched::Unclear)),
        (json!({"fieldOfTheFuture": []}), Err(Unpatched::Unclear)),
    ] {
        assert_eq!(names(spec.clone()), expected.map(str::to_owned), "{spec}");
    }
}

#[test]
fn a_json_patch_cannot_blow_the_object_up_or_leave_no_object() {
    let copies =
        (0..64).map(|n| json!({"op": "copy", "from": "/spec", "path": format!("/spec/{n}")}));
    assert_eq!(patched(JSON_PATCH, copies.collect()), Err(Unpatched::Refused));
    let replace = |path: &str| json!([{"op": "replace", "path": path, "value": 1}]);
    assert_eq!(patched(JSON_PATCH, replace("")), Err(Unpatched::Refused));
    assert_eq!(patched(JSON_PATCH, replace("/metadata")), Err(Unpatched::Refused));
}
