//! What desired sets is compared by meaning.

use crate::support::*;

#[test]
fn quantities_are_exact_and_rounded_as_the_server_rounds_them() {
    let limit = |amount: &str| container(&format!("resources: {{limits: {{cpu: {amount}}}}}"));
    for (desired, live) in
        [("0.5Gi", "512Mi"), ("0.25", "250m"), ("0.0001", "1m"), ("1Gi", "'1073741824'")]
    {
        assert_eq!(diff(&limit(desired), &limit(live)), ["resources.limits.cpu: equivalent"]);
    }
    assert_eq!(diff(&limit("500M"), &limit("500Mi")), ["resources.limits.cpu: roll"]);
    assert_eq!(diff(&limit("lots"), &limit("more")), ["resources.limits.cpu: roll"]);
    let unrounded = |amount: &str| custom(&format!("resources: {{limits: {{cpu: {amount}}}}}"));
    assert_eq!(diff(&unrounded("0.0001"), &unrounded("1m")), ["spec.resources.limits.cpu: update"]);
}

#[test]
fn numbers_times_and_base64_have_several_spellings() {
    assert_eq!(
        diff(&custom("size: 1.0"), &custom("size: 1"))
            .iter()
            .filter(|f| f.ends_with("update"))
            .count(),
        0
    );
    assert_eq!(diff(&custom("size: '1'"), &custom("size: 1")), ["spec.size: update"]);
    let taint = |time: &str| {
        object(
            "v1",
            "Node",
            &format!("spec: {{taints: [{{key: a, effect: b, timeAdded: '{time}'}}]}}"),
        )
    };
    assert_eq!(
        diff(&taint("2026-01-01T01:00:00+01:00"), &taint("2026-01-01T00:00:00Z")),
        ["spec.taints[key=a,effect=b].timeAdded: equivalent"]
    );
    let binary = |text: &str| object("v1", "ConfigMap", &format!("binaryData: {{a: \"{text}\"}}"));
    assert_eq!(diff(&binary("QUJD\\nREVG"), &binary("QUJDREVG")), ["binaryData.a: equivalent"]);
    assert_eq!(diff(&binary("QUJD"), &binary("REVG")), ["binaryData.a: update"]);
}

#[test]
fn empty_is_absent_only_where_the_server_says_so() {
    for empty in [
        "hostNetwork: false",
        "hostname: ''",
        "volumes: []",
        "nodeSelector: {}",
        "affinity: {nodeAffinity: {}}",
        "priority: null",
    ] {
        let name = empty.split(':').next().unwrap();
        assert_eq!(diff(&pod(empty), &pod("")), [format!("{name}: equivalent")]);
        assert!(
            edit(&pod(""), &pod(empty)).iter().all(|finding| finding.ends_with("equivalent")),
            "{empty}"
        );
    }
    for pointer in
        ["automountServiceAccountToken: false", "priority: 0", "runtimeClassName: ''", "os: {}"]
    {
        let expected = [format!("{}: roll", pointer.split(':').next().unwrap())];
        assert_eq!(diff(&pod(pointer), &pod("")), expected);
        assert_eq!(edit(&pod(""), &pod(pointer)), expected);
    }
    assert_eq!(diff(&settings("a: ''"), &settings("")), ["data.a: update"]);
    assert_eq!(diff(&settings("a: null, b: c"), &settings("a: '', b: c")), ["data.a: equivalent"]);
    assert_eq!(
        diff(&custom("a: [], b: {}, c: false, d: null"), &custom("")),
        ["spec.a: update", "spec.b: update", "spec.c: update", "spec.d: equivalent"]
    );
}

#[test]
fn an_explicit_zero_is_overwritten_like_any_other_value() {
    assert_eq!(diff(&pod("hostNetwork: false"), &pod("hostNetwork: true")), ["hostNetwork: roll"]);
    let (desired, live) = (pod("priorityClassName: ''"), pod("priorityClassName: high"));
    assert_eq!(diff(&desired, &live), ["priorityClassName: foreign"]);
    assert_eq!(
        diff(&desired, &held(live, "kubectl-edit", "POD/f:priorityClassName")),
        ["priorityClassName: roll"]
    );
}

#[test]
fn a_default_is_no_change_on_either_side() {
    assert_eq!(edit(&pod(""), &pod("dnsPolicy: ClusterFirst")), ["dnsPolicy: default"]);
    assert_eq!(diff(&pod("dnsPolicy: ClusterFirst"), &pod("")), ["dnsPolicy: default"]);
    assert_eq!(edit(&pod(""), &pod("dnsPolicy: None")), ["dnsPolicy: roll"]);
    let pulled = |image: &str| {
        edit(
            &container(&format!("image: '{image}'")),
            &container(&format!("image: '{image}', imagePullPolicy: Always")),
        )
    };
    assert_eq!(pulled("app:latest"), ["imagePullPolicy: default"]);
    assert_eq!(pulled("app:1"), ["imagePullPolicy: roll"]);
}

#[test]
fn a_default_map_fills_in_missing_keys() {
    let bare = |resources: &str| {
        object(
            "v1",
            "Pod",
            &format!(
                "spec: {{containers: [{{name: a, resources: {{limits: {{cpu: 1, memory: 1Gi}}, {resources}}}}}]}}"
            ),
        )
    };
    assert_eq!(
        edit(&bare("requests: {cpu: 1m}"), &bare("requests: {cpu: 1m, memory: 1Gi}")),
        ["spec.containers[name=a].resources.requests.memory: default"]
    );
}

#[test]
fn assigned_values_stay_even_if_the_owner_once_chose_them() {
    let live = service(
        "type: NodePort, clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], ports: [{port: 80, nodePort: 30000}]",
    );
    assert_eq!(
        edit(&service("type: NodePort, ports: [{port: 80}]"), &live),
        [
            "spec.ports[port=80,protocol=TCP].nodePort: assigned",
            "spec.clusterIP: assigned",
            "spec.clusterIPs[0]: assigned"
        ]
    );
}

#[test]
fn a_field_that_the_server_drops_is_no_change() {
    let config = "sessionAffinityConfig: {clientIP: {timeoutSeconds: 5}}";
    assert_eq!(diff(&service(config), &service("")), ["spec.sessionAffinityConfig: equivalent"]);
    let sticky = service(&format!("sessionAffinity: ClientIP, {config}"));
    assert_eq!(diff(&sticky, &service("")).len(), 2);
}

#[test]
fn the_service_account_alias_stands_for_the_field() {
    let live = pod("serviceAccount: a, serviceAccountName: a");
    for same in [
        "serviceAccount: a",
        "serviceAccountName: a",
        "serviceAccount: a, serviceAccountName: ''",
        "serviceAccount: b, serviceAccountName: a",
    ] {
        assert_eq!(edit(&pod(same), &live), NONE, "{same}");
    }
    for other in ["serviceAccount: b", "serviceAccountName: b", ""] {
        assert_eq!(edit(&pod(other), &live), ["serviceAccountName: roll"], "{other}");
    }
    assert_eq!(
        diff(&pod(""), &held(live, "owner", "POD/f:serviceAccount")),
        ["serviceAccountName: roll"]
    );
}

#[test]
fn status_and_bookkeeping_are_never_compared() {
    let live = object(
        "apps/v1",
        "Deployment",
        "status: {replicas: 1}, metadata: {namespace: a, uid: b, generation: 2, annotations: \
         {deployment.kubernetes.io/revision: '3', permadiff/record.other: c}}",
    );
    assert_eq!(
        diff(&object("apps/v1", "Deployment", "status: {replicas: 5}, metadata: {uid: z}"), &live),
        NONE
    );
}

#[test]
fn unknown_kinds_and_fields_are_compared() {
    assert_eq!(diff(&pod("future: {a: 1}"), &pod("future: {a: 2}")), ["future.a: roll"]);
    assert_eq!(diff(&custom("a: {b: 1}"), &custom("a: [1]")), ["spec.a: update"]);
    assert_eq!(
        edit(&custom("a: {b: 1}"), &custom("a: {b: 1, status: 2}")),
        ["spec.a.status: update"]
    );
}

#[test]
fn embedded_pods_are_recognised_but_get_no_defaults_and_roll_nothing() {
    let embedded =
        |containers: &str| custom(&format!("template: {{spec: {{containers: [{containers}]}}}}"));
    let (a, b) = ("{name: a, image: i}", "{name: b, image: i}");
    assert_eq!(
        diff(&embedded(&format!("{a}, {b}")), &embedded(&format!("{b}, {a}"))),
        ["containers: reordered"]
    );
    assert_eq!(
        diff(&embedded("{name: a, image: i, imagePullPolicy: Always}"), &embedded(a)),
        ["containers[name=a].imagePullPolicy: update"]
    );
}

#[test]
fn a_crd_gives_keys_and_defaults_and_the_latest_one_counts() {
    let crd = |default: u32| {
        let spec = format!(
            "{{type: object, properties: {{size: {{type: integer, default: {default}}}, users: {{type: array, \
             x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [id], items: {{type: object, properties: {{id: {{type: string}}}}}}}}}}}}"
        );
        let version = format!(
            "{{name: v1, schema: {{openAPIV3Schema: {{type: object, properties: {{spec: {spec}}}}}}}}}"
        );
        let fields =
            format!("spec: {{group: example.com, names: {{kind: Thing}}, versions: [{version}]}}");
        object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &fields)
    };
    let comparer = owner().crd(&crd(1)).unwrap().crd(&crd(3)).unwrap();
    let report = comparer
        .compare_values(
            &custom("users: [{id: a}, {id: b}]"),
            &custom("size: 3, users: [{id: b}, {id: a}]"),
        )
        .unwrap();
    assert_eq!(findings(&report), ["spec.users: reordered", "spec.size: default"]);
    assert!(owner().crd(&settings("")).is_err());
}

#[test]
fn a_whole_float_is_its_integer_even_with_a_sign_on_zero() {
    let (mut desired, mut live) = (custom(""), custom(""));
    desired["spec"] = serde_json::json!({"a": -0.0, "b": 80.0});
    live["spec"] = serde_json::json!({"a": 0, "b": 80});
    assert_eq!(diff(&desired, &live), ["spec.a: equivalent", "spec.b: equivalent"]);
}

#[test]
fn a_new_list_is_reported_item_by_item() {
    assert_eq!(
        diff(&container("args: [a, b]"), &container("")),
        ["args[0]: roll", "args[1]: roll"]
    );
}

#[test]
fn between_two_empty_objects_the_difference_lies_further_down() {
    let template = |metadata: &str| {
        object(
            "apps/v1",
            "Deployment",
            &format!("spec: {{template: {{metadata: {{{metadata}}}}}}}"),
        )
    };
    assert_eq!(
        diff(&template("labels: {}"), &template("")),
        ["spec.template.metadata.labels: equivalent"]
    );
    assert_eq!(
        diff(&template("creationTimestamp: null"), &template("")),
        ["spec.template.metadata: equivalent"]
    );
}
