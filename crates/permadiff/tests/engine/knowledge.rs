//! What a real server taught about built-in kinds, held here without one.

use serde_json::json;

use crate::support::*;

#[test]
fn a_default_list_or_map_gives_way_to_the_owners() {
    let policy =
        |spec: &str| object("networking.k8s.io/v1", "NetworkPolicy", &format!("spec: {{{spec}}}"));
    let live =
        recording(&policy("egress: [{}]"), policy("egress: [{}], policyTypes: [Ingress, Egress]"));
    let desired = policy("egress: [{}], policyTypes: [Egress]");
    assert_eq!(diff(&desired, &live), ["spec.policyTypes[0]: update"]);
    assert_eq!(
        diff(&desired, &held(live, "guard", "f:spec/f:policyTypes")),
        ["spec.policyTypes[0]: foreign"]
    );

    let controller = |selector: &str| {
        let template = "template: {metadata: {labels: {a: x, b: x}}}";
        object(
            "v1",
            "ReplicationController",
            &format!("spec: {{{template}, selector: {{{selector}}}}}"),
        )
    };
    let live = recording(&controller(""), controller("a: x, b: x"));
    assert_eq!(diff(&controller("a: x"), &live), ["spec.selector.b: update"]);
    let live = recording(&controller("a: x"), controller("a: x, b: x, c: x"));
    assert_eq!(
        diff(&controller("a: x"), &live),
        ["spec.selector.b: update", "spec.selector.c: foreign"]
    );
    let live = recording(&controller("a: x"), controller("a: x, b: z"));
    assert_eq!(diff(&controller("a: x"), &live), ["spec.selector.b: foreign"]);
    let live = recording(&desired, policy("egress: [{}], policyTypes: [Egress, Ingress]"));
    assert_eq!(diff(&desired, &live), ["spec.policyTypes[1]: foreign"]);
}

#[test]
fn a_key_that_the_server_derived_follows_its_source() {
    let range = |max: u8, default: &str| {
        let limit = format!("type: Container, max: {{cpu: {max}}}, default: {{{default}}}");
        object("v1", "LimitRange", &format!("spec: {{limits: [{{{limit}}}]}}"))
    };
    let live = recording(&range(4, "memory: 1Gi"), range(4, "memory: 1Gi, cpu: 4"));
    let plan = owner().plan(&range(2, "memory: 1Gi"), &live).unwrap();
    assert_eq!(
        operations(&plan, &live),
        ["replace /spec/limits/0/max/cpu", "remove /spec/limits/0/default/cpu"]
    );
}

#[test]
fn a_second_copy_of_an_item_replaces_the_old_item_whole() {
    let sources = |second: &str| {
        container(&format!("envFrom: [{{configMapRef: {{name: a}}}}, {{{second}}}]"))
    };
    let sent = sources("prefix: X_, secretRef: {name: b}");
    let desired = sources("configMapRef: {name: a}");
    let plan = owner().plan(&desired, &recording(&sent, sent.clone())).unwrap();
    assert_eq!(plan.merged()["spec"], desired["spec"]);
}

#[test]
fn microseconds_count_where_the_server_keeps_them() {
    let lease = |time: &str| {
        object(
            "coordination.k8s.io/v1",
            "Lease",
            &format!("spec: {{renewTime: '2025-01-02T{time}'}}"),
        )
    };
    let live = lease("03:04:05.000006Z");
    assert_eq!(diff(&lease("03:04:05.000007Z"), &live), ["spec.renewTime: update"]);
    assert_eq!(diff(&lease("05:04:05.000006+02:00"), &live), ["spec.renewTime: equivalent"]);
}

#[test]
fn a_node_port_is_assigned_only_where_the_server_allocates_it() {
    let dropping_the_port = |spec: &str| {
        let with = |port: &str| service(&format!("{spec}, ports: [{{port: 80, {port}}}]"));
        edit(&with(""), &with("nodePort: 30080")).remove(0).rsplit('.').next().unwrap().to_owned()
    };
    assert_eq!(dropping_the_port("type: LoadBalancer"), "nodePort: assigned");
    assert_eq!(
        dropping_the_port("type: LoadBalancer, allocateLoadBalancerNodePorts: false"),
        "nodePort: update"
    );
    assert_eq!(dropping_the_port("type: ExternalName"), "nodePort: update");
}

#[test]
fn only_a_version_that_was_never_stored_can_leave_a_crd() {
    let crd = |versions: &str| {
        let spec = format!("spec: {{versions: [{{name: v3, storage: true}}, {versions}]}}");
        object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &spec)
    };
    let mut live = crd("{name: v1}, {name: v2}");
    live["status"] = json!({"storedVersions": ["v1", "v3"]});
    assert_eq!(
        edit(&crd(""), &live),
        ["spec.versions[name=v1]: replace", "spec.versions[name=v2]: update"]
    );
}

#[test]
fn a_claim_without_a_class_cannot_grow() {
    let growing = |class: &str| {
        let claim = |size: &str| {
            let spec = format!(
                "volumeName: a, storageClassName: '{class}', resources: {{requests: {{storage: {size}}}}}"
            );
            object("v1", "PersistentVolumeClaim", &format!("spec: {{{spec}}}"))
        };
        edit(&claim("2Gi"), &claim("1Gi"))
    };
    assert_eq!(growing("fast"), ["spec.resources.requests.storage: update"]);
    assert_eq!(growing(""), ["spec.resources.requests.storage: replace"]);
}

#[test]
fn an_aggregated_roles_rules_are_the_controllers_unless_desired_has_some() {
    let role = |rules: &str| {
        object(
            "rbac.authorization.k8s.io/v1",
            "ClusterRole",
            &format!("aggregationRule: {{}}, rules: [{rules}]"),
        )
    };
    let live = role("{verbs: [get]}, {verbs: [list]}");
    assert_eq!(edit(&role(""), &live), ["rules[0]: assigned", "rules[1]: assigned"]);
    assert_eq!(edit(&role("{verbs: [get]}"), &live), ["rules[1]: update"]);
}

#[test]
fn a_job_that_was_to_complete_once_cannot_become_a_work_queue() {
    let job = |spec: &str| object("batch/v1", "Job", &format!("spec: {{{spec}}}"));
    let live = recording(&job(""), job("completions: 1, parallelism: 1"));
    assert_eq!(
        diff(&job("parallelism: 4"), &live),
        ["spec.parallelism: update", "spec.completions: replace"]
    );
    assert_eq!(diff(&job("parallelism: 4, completions: 1"), &live), ["spec.parallelism: update"]);
    assert_eq!(edit(&job(""), &job("parallelism: 4")), ["spec.parallelism: replace"]);
}

#[test]
fn the_server_may_add_a_second_ip_family_but_not_a_first() {
    let live = service("ipFamilies: [IPv4, IPv6]");
    assert_eq!(diff(&service("ipFamilies: [IPv4]"), &live), ["spec.ipFamilies[1]: assigned"]);
    assert_eq!(diff(&service("ipFamilies: [IPv6]"), &live), ["spec.ipFamilies[0]: replace"]);
}

#[test]
fn whoever_holds_raw_json_holds_all_of_it() {
    let revision =
        |data: &str| object("apps/v1", "ControllerRevision", &format!("data: {{{data}}}"));
    let live = held(revision("a: 1, b: 2"), "owner", "f:data");
    assert_eq!(diff(&revision("a: 1"), &live), ["data.b: replace"]);
}

#[test]
fn only_a_built_in_kind_has_a_known_scope() {
    assert_eq!(permadiff::is_namespaced("apps/v1", "StatefulSet"), Some(true));
    assert_eq!(permadiff::is_namespaced("v1", "Node"), Some(false));
    assert_eq!(permadiff::is_namespaced("example.com/v1", "Node"), None);
}

#[test]
fn what_the_server_fills_in_is_judged_whole() {
    let job = |spec: &str| object("batch/v1", "Job", &format!("spec: {{{spec}}}"));
    assert_eq!(
        diff(&job(""), &job("selector: {matchLabels: {a: b}}")),
        ["spec.selector: assigned"]
    );

    let policy = |types: &str| {
        let spec = format!("spec: {{egress: [{{}}], policyTypes: [{types}]}}");
        object("networking.k8s.io/v1", "NetworkPolicy", &spec)
    };
    assert_eq!(edit(&policy(""), &policy("Ingress, Egress")), ["spec.policyTypes: default"]);
    assert_eq!(edit(&policy(""), &policy("Egress, Ingress")), ["spec.policyTypes: update"]);
}

#[test]
fn a_derived_amount_is_a_default_in_any_spelling() {
    let bare = |requests: &str| {
        let resources = format!("limits: {{cpu: 0.5}}, requests: {{{requests}}}");
        let spec = format!("spec: {{containers: [{{name: a, resources: {{{resources}}}}}]}}");
        object("v1", "Pod", &spec)
    };
    assert_eq!(
        edit(&bare(""), &bare("cpu: 500m")),
        ["spec.containers[name=a].resources.requests: default"]
    );
}

#[test]
fn a_divisor_of_zero_is_none_in_any_spelling() {
    let divided = |divisor: &str| {
        let source = format!("resourceFieldRef: {{resource: limits.cpu, {divisor}}}");
        container(&format!("env: [{{name: A, valueFrom: {{{source}}}}}]"))
    };
    let divisor = "env[name=A].valueFrom.resourceFieldRef.divisor";
    for zero in ["divisor: '0'", "divisor: 0m", "divisor: 0", "divisor: ''"] {
        assert_eq!(edit(&divided(""), &divided(zero)), [format!("{divisor}: equivalent")]);
    }
    assert_eq!(edit(&divided(""), &divided("divisor: 1m")), [format!("{divisor}: roll")]);
}

#[test]
fn the_server_supplies_a_map_key_by_key() {
    let job = |labels: &str| {
        object(
            "batch/v1",
            "Job",
            &format!("spec: {{template: {{metadata: {{labels: {{{labels}}}}}}}}}"),
        )
    };
    assert_eq!(
        edit(&job(""), &job("a: b, job-name: x")),
        [
            "spec.template.metadata.labels.a: replace",
            "spec.template.metadata.labels.job-name: assigned"
        ]
    );
}

#[test]
fn the_server_adds_its_own_finalizer_and_no_other() {
    let claim = |names: &str| {
        object("v1", "PersistentVolumeClaim", &format!("metadata: {{finalizers: [{names}]}}"))
    };
    assert_eq!(
        edit(&claim(""), &claim("kubernetes.io/pvc-protection, ours")),
        ["metadata.finalizers[1]: update", "metadata.finalizers[0]: admission"]
    );
}

#[test]
fn a_pods_own_request_is_a_default_only_if_the_server_would_derive_it() {
    let with = |requests: &str| {
        let containers = "[{name: a, resources: {requests: {cpu: 250m}}}, {name: b, resources: {requests: {cpu: 1}}}]";
        let resources = format!("{{limits: {{memory: 1Gi}}, requests: {{{requests}}}}}");
        object("v1", "Pod", &format!("spec: {{containers: {containers}, resources: {resources}}}"))
    };
    assert_eq!(
        edit(&with(""), &with("cpu: 1250m, memory: 1Gi")),
        ["spec.resources.requests: default"]
    );
    assert_eq!(
        edit(&with(""), &with("cpu: 2, memory: 1Gi")),
        ["spec.resources.requests.cpu: replace", "spec.resources.requests.memory: default"]
    );
}

#[test]
fn a_default_goes_when_desired_changes_the_field_above_that_gave_it() {
    let daemons = |kind: &str, rolling: &str| {
        workload(
            "DaemonSet",
            &format!("updateStrategy: {{type: {kind}, rollingUpdate: {{{rolling}}}}}"),
            "",
        )
    };
    let sent = daemons("OnDelete", "");
    let mut live = recording(&sent, daemons("OnDelete", "maxUnavailable: 0"));
    live["status"] = yaml("{currentNumberScheduled: 2, updatedNumberScheduled: 2}");
    assert_eq!(diff(&sent, &live), ["spec.updateStrategy.rollingUpdate.maxUnavailable: default"]);
    assert_eq!(
        diff(&daemons("RollingUpdate", ""), &live),
        [
            "spec.updateStrategy.rollingUpdate.maxUnavailable: update",
            "spec.updateStrategy.type: update"
        ]
    );
}
