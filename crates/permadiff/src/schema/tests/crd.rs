//! The shapes that a CRD gives.

use super::*;

fn widget(spec: Value) -> Crd {
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let versions = json!([{"name": "v1", "schema": schema}]);
    let spec = json!({"group": "example.com", "names": {"kind": "Widget"}, "versions": versions});
    Crd::parse(&json!({"spec": spec})).unwrap()
}

#[test]
fn a_crd_gives_list_types_defaults_and_quantities() {
    let named_items = json!({"type": "object", "properties": {"name": {"type": "string"}}});
    let crd = widget(json!({"type": "object", "properties": {
        "users": {"type": "array", "items": named_items,
                  "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
        "steps": {"type": "array", "items": named_items},
        "initContainers": {"type": "array", "items": named_items,
                           "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
        "size": {"x-kubernetes-int-or-string": true, "pattern": "^[0-9]+(([KMGTPE]i)|[numkMGTPE])?$"},
        "tls": {"type": "boolean", "default": true},
    }}));
    let at = |path| field(crd.shape("v1").unwrap(), path);
    let order = |path| list(at(path).shape()).unwrap().order;
    assert_eq!((crd.group(), crd.kind()), ("example.com", "Widget"));
    assert_eq!(list(at("spec.users").shape()).unwrap().keys, ["name"]);
    assert_eq!(order("spec.users"), Order::Unordered);
    assert_eq!(order("spec.steps"), Order::Ordered);
    assert_eq!(order("spec.initContainers"), Order::Ordered);
    assert!(matches!(at("spec.size").shape(), Shape::Quantity));
    assert!(at("spec.tls").default_is_declared() && at("spec.tls").keeps_zero());
    assert!(at("metadata.uid").is_skipped());
}

#[test]
fn a_transition_rule_binds_only_while_both_objects_have_the_field() {
    let crd = widget(json!({
        "type": "object",
        "x-kubernetes-validations": [{"rule": "self.zone == oldSelf.zone"}],
        "properties": {
            "class": {"type": "string", "x-kubernetes-validations": [{"rule": "oldSelf==self"}]},
            "zone": {"type": "string"},
            "note": {"type": "string"},
        },
    }));
    let full = json!({"spec": {"class": "a", "zone": "a", "note": "a"}});
    let refuses = |path, desired_root| {
        let attempt = Attempt {
            desired_root,
            live_root: &full,
            below: &[],
            desired: None,
            live: None,
            cache: &Default::default(),
        };
        field(crd.shape("v1").unwrap(), path).refuses(&attempt)
    };
    assert!(refuses("spec.class", &full) && refuses("spec.zone", &full));
    assert!(!refuses("spec.note", &full) && !refuses("spec.class", &Value::Null));
}

#[test]
fn a_broken_crd_is_refused_with_its_cause() {
    let cause = |crd| Crd::parse(&crd).unwrap_err();
    assert_eq!(cause(json!({"kind": "Pod"})), "expected a CustomResourceDefinition, found a Pod");
    assert_eq!(cause(json!({"spec": {}})), "the CustomResourceDefinition has no spec.group");
}

/// The shape of `spec.NAME`, given its schema in YAML's flow style.
fn shape_of(name: &str, schema: &str) -> Shape {
    let schema = crate::yaml::parse(schema).unwrap().remove(0).into_value();
    let crd = widget(json!({"type": "object", "properties": {name: schema}}));
    field(crd.shape("v1").unwrap(), &format!("spec.{name}")).shape().clone()
}

#[test]
fn each_type_of_a_schema_has_its_shape() {
    for (schema, expected) in [
        ("{type: boolean}", "Bool"),
        ("{type: number}", "Number"),
        ("{type: string}", "String"),
        ("{x-kubernetes-int-or-string: true}", "IntOrString"),
        ("{type: object, additionalProperties: {type: integer}}", "Map(Number)"),
        ("{type: object, additionalProperties: true}", "Any"),
        ("{type: array, items: {type: object}}", "Any"),
    ] {
        assert_eq!(format!("{:?}", shape_of("a", schema)), expected, "{schema}");
    }
}

#[test]
fn a_copy_of_a_built_in_type_keeps_the_crds_own_fields_and_keys() {
    let item = "{properties: {name: {type: string}, image: {type: string}, tty: {type: boolean}, \
        resources: {properties: {limits: {type: object, additionalProperties: {type: string}}}}, \
        zone: {type: string}}}";
    let keyed = "x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [zone]";
    for (list_type, key) in [("", "name"), (keyed, "zone")] {
        let shape = shape_of("sidecars", &format!("{{type: array, items: {item}, {list_type}}}"));
        assert_eq!(list(&shape).unwrap().keys, [key]);
        assert!(has_path(&shape, "zone") && !has_path(&shape, "resources.requests"));
        assert_eq!(
            format!("{:?}", field(&shape, "resources.limits").shape()),
            "Map(MilliQuantity)"
        );
    }
}

#[test]
fn a_schema_whose_types_differ_is_no_copy() {
    for (more, is_copy) in [
        ("image: {type: string}", true),
        ("image: {type: boolean}", false),
        ("image: {type: integer}", false),
        ("tty: {type: string}", false),
        ("image: {type: object, additionalProperties: {type: string}}", false),
        ("resources: {type: object}", true),
        ("image: {type: object}", true),
    ] {
        let schema =
            format!("{{type: array, items: {{properties: {{name: {{type: string}}, {more}}}}}}}");
        assert_eq!(
            list(&shape_of("sidecars", &schema)).unwrap().keys == ["name"],
            is_copy,
            "{more}"
        );
    }
}

#[test]
fn required_atomic_and_embedded_are_read_from_the_schema() {
    let shape = shape_of(
        "a",
        "{required: [whole], properties: {\
            whole: {type: object, x-kubernetes-map-type: atomic}, \
            object: {x-kubernetes-embedded-resource: true, properties: {}}}}",
    );
    let flags = |name| (field(&shape, name).is_required(), field(&shape, name).is_atomic());
    assert_eq!((flags("whole"), flags("object")), ((true, true), (false, false)));
    assert!(has_path(&shape, "object.metadata.labels") && !has_path(&shape, "metadata"));
}

#[test]
fn in_a_list_a_transition_rule_lets_the_field_come_and_go() {
    let rule = "x-kubernetes-validations: [{rule: self == oldSelf}]";
    let shape =
        shape_of("a", &format!("{{type: array, items: {{properties: {{b: {{{rule}}}}}}}}}"));
    let (root, some) = (&Value::Null, Some(&Value::Bool(true)));
    let refuses = |below, desired, live| {
        let attempt = Attempt {
            desired_root: root,
            live_root: root,
            below,
            desired,
            live,
            cache: &Default::default(),
        };
        field(&shape, "b").refuses(&attempt)
    };
    assert!(refuses(&[], some, some) && refuses(&["inner"], None, some));
    assert!(!refuses(&[], None, some) && !refuses(&[], some, None));
}
