//! Order counts only where Kubernetes gives it meaning, and every item counts.

use serde_json::Value;

use crate::support::*;

fn env(entries: &str) -> Value {
    let entry = |entry: &str| {
        entry
            .split_once('=')
            .map(|(name, value)| format!("{{name: {name}, value: '{value}'}}"))
            .unwrap()
    };
    container(&format!("env: [{}]", entries.split(' ').map(entry).collect::<Vec<_>>().join(", ")))
}

fn args(words: &str) -> Value {
    container(&format!("args: [{words}]"))
}

#[test]
fn order_counts_only_where_it_has_meaning() {
    let reversed = |list: &str| {
        diff(
            &pod(&format!("{list}: [{{name: a}}, {{name: b}}]")),
            &pod(&format!("{list}: [{{name: b}}, {{name: a}}]")),
        )
    };
    assert_eq!(reversed("containers"), ["containers: reordered"]);
    assert_eq!(reversed("initContainers"), ["initContainers: roll"]);
    assert_eq!(reversed("unheardOf"), ["unheardOf: roll"]);
    assert_eq!(diff(&args("a, b"), &args("b, a")), ["args: roll"]);
}

#[test]
fn env_order_counts_where_a_reference_or_a_duplicate_depends_on_it() {
    assert_eq!(diff(&env("A=1 B=2"), &env("B=2 A=1")), ["env: reordered"]);
    assert_eq!(diff(&env("A=1 B=x$(A)"), &env("B=x$(A) A=1")), ["env: roll"]);
    assert_eq!(diff(&env("B=$(A) A=1"), &env("A=1 B=$(A)")), ["env: roll"]);
    assert_eq!(diff(&env("A=1 B=$(A) C=2"), &env("C=2 A=1 B=$(A)")), ["env: reordered"]);
    assert_eq!(diff(&env("A=1 B=$$(A)$x$(C)$("), &env("B=$$(A)$x$(C)$( A=1")), ["env: reordered"]);
    assert_eq!(
        diff(&env("A=1 A=2"), &env("A=2 A=1")),
        ["env[0].value: roll", "env[1].value: roll"]
    );
}

#[test]
fn repeated_items_count() {
    let dropped =
        |list: &str| container(&format!("securityContext: {{capabilities: {{drop: [{list}]}}}}"));
    assert_eq!(
        diff(&dropped("A, A"), &dropped("A")),
        ["securityContext.capabilities.drop[1]: roll"]
    );
    assert_eq!(
        edit(&dropped("A"), &dropped("A, A")),
        ["securityContext.capabilities.drop[1]: roll"]
    );
    assert_eq!(
        diff(&dropped("A"), &recording(&dropped("A"), dropped("A, A"))),
        ["securityContext.capabilities.drop[1]: foreign"]
    );
}

#[test]
fn a_foreign_duplicate_that_hides_the_owners_variable_is_a_change() {
    assert_eq!(diff(&env("A=1"), &env("A=1 A=2")), ["env[1]: roll"]);
    assert_eq!(diff(&env("A=1"), &env("A=1 B=1 B=2")), ["env[1]: foreign", "env[2]: foreign"]);
}

#[test]
fn items_that_share_keys_match_by_content() {
    let ports = |a: u8, b: u8| {
        container(&format!(
            "ports: [{{containerPort: 1, hostPort: {a}}}, {{containerPort: 1, hostPort: {b}}}]"
        ))
    };
    assert_eq!(diff(&ports(1, 2), &ports(2, 1)), ["ports: reordered"]);
}

#[test]
fn an_edited_item_is_reported_at_the_field_that_differs() {
    assert_eq!(edit(&args("a, z, c"), &args("a, b, c")), ["args[1]: roll"]);
    assert_eq!(edit(&args("z, a, b"), &args("a, b")), ["args[0]: roll"]);
    let tolerate =
        |value: &str| pod(&format!("tolerations: [{{key: a}}, {{key: b, value: {value}}}]"));
    assert_eq!(edit(&tolerate("new"), &tolerate("old")), ["tolerations[1].value: roll"]);
    let role =
        |rules: &str| object("rbac.authorization.k8s.io/v1", "Role", &format!("rules: [{rules}]"));
    assert_eq!(
        edit(
            &role("{resources: [pods], verbs: [get]}, {resources: [jobs], verbs: [get, list]}"),
            &role("{resources: [jobs], verbs: [get]}, {resources: [pods], verbs: [get, delete]}")
        ),
        ["rules[1].verbs[1]: update", "rules[0].verbs[1]: update", "rules: reordered"]
    );
}

#[test]
fn unlike_items_are_removed_and_added_under_different_paths() {
    assert_eq!(
        edit(&pod("tolerations: [{key: b}]"), &pod("tolerations: [{key: a}]")),
        ["tolerations[0]: roll", "tolerations[1]: roll"]
    );
    assert_eq!(edit(&env("B=1"), &env("A=1")), ["env[name=A]: roll", "env[name=B]: roll"]);
}

#[test]
fn a_port_is_followed_by_its_name_when_its_keys_change() {
    let live = service("ports: [{name: dns, port: 53, protocol: UDP}]");
    assert_eq!(
        diff(&service("ports: [{name: dns, port: 53}]"), &live),
        ["spec.ports[port=53,protocol=UDP].protocol: update"]
    );
    assert_eq!(
        diff(&service("ports: [{port: 81}]"), &service("ports: [{port: 80}]")),
        ["spec.ports[port=80,protocol=TCP].port: update"]
    );
}

#[test]
fn a_new_item_does_not_overwrite_an_injected_one() {
    assert_eq!(
        diff(&args("a, new"), &recording(&args("a"), args("a, injected"))),
        ["args[2]: roll", "args[1]: foreign"]
    );
    let ports = |list: &str| container(&format!("image: i, ports: [{list}]"));
    assert_eq!(
        diff(&ports("{containerPort: 1}"), &recording(&ports(""), ports("{containerPort: 2}"))),
        [
            "ports[containerPort=1,protocol=TCP]: roll",
            "ports[containerPort=2,protocol=TCP]: foreign"
        ]
    );
}

#[test]
fn an_item_that_someone_overwrote_is_put_back() {
    assert_eq!(
        diff(&args("a, b"), &recording(&args("a, b"), args("a, edited"))),
        ["args[1]: roll"]
    );
}

#[test]
fn items_without_a_schema_are_matched_despite_added_fields() {
    let sent = custom("steps: [{run: a}, {run: b}], users: [{name: a, role: b}]");
    let live = custom(
        "steps: [{run: injected}, {run: a, tries: 3}, {run: b}], users: [{name: z}, {name: a, role: c}]",
    );
    assert_eq!(
        diff(&sent, &recording(&sent, live)),
        [
            "spec.users[1].role: update",
            "spec.steps[1].tries: foreign",
            "spec.steps[0]: foreign",
            "spec.users[0]: foreign"
        ]
    );
}

#[test]
fn thousands_of_shuffled_items_match() {
    let mut keys: Vec<String> = (0..3000).map(|n| format!("{{key: k{n}}}")).collect();
    let live = pod(&format!("tolerations: [{}]", keys.join(",")));
    fastrand::Rng::with_seed(1).shuffle(&mut keys);
    keys.retain(|key| key != "{key: k7}");
    assert_eq!(
        edit(&pod(&format!("tolerations: [{}]", keys.join(","))), &live),
        ["tolerations[7]: roll", "tolerations: reordered"]
    );
}

#[test]
fn an_edit_is_named_exactly_in_a_long_shuffled_list() {
    let role = |rules: Vec<Value>| {
        let mut role = object("rbac.authorization.k8s.io/v1", "ClusterRole", "");
        role["rules"] = rules.into();
        role
    };
    let rule = |n: usize, verb: &str| yaml(&format!("{{resources: [r{n}], verbs: [get, {verb}]}}"));
    let live = role((0..500).rev().map(|n| rule(n, "list")).collect());
    let desired =
        role((0..500).map(|n| rule(n, if n % 2 == 0 { "watch" } else { "list" })).collect());
    let report = owner().compare_versions(&desired, &live).unwrap();
    let expected: Vec<_> =
        (0..500).step_by(2).map(|n| format!("rules[{}].verbs[1]", 499 - n)).collect();
    assert_eq!(changes(&report), expected);
    let [order] = report.ignored() else { panic!("{report}") };
    assert_eq!(order.live().unwrap().as_array().unwrap().len(), 100);
}

#[test]
fn a_long_shuffled_list_hides_no_edit_of_a_keyed_item() {
    let variable = |n: usize, value: &str| format!("{{name: V{n}, value: {value}}}");
    let env = |items: Vec<String>| container(&format!("env: [{}]", items.join(",")));
    let live = env((0..200).rev().map(|n| variable(n, "a")).collect());
    let desired = env((0..200).map(|n| variable(n, if n == 77 { "b" } else { "a" })).collect());
    assert_eq!(edit(&desired, &live), ["env[name=V77].value: roll", "env: reordered"]);
}

#[test]
fn an_item_with_additions_is_matched_through_nested_lists_and_nulls() {
    let sent = custom("steps: [{run: [a], when: null}]");
    let live = custom("steps: [{run: [z]}, {run: [a, b], when: always}]");
    assert_eq!(
        diff(&sent, &recording(&sent, live)),
        ["spec.steps[1].run[1]: foreign", "spec.steps[1].when: foreign", "spec.steps[0]: foreign"]
    );
}

#[test]
fn a_long_lists_new_order_is_shown_from_where_it_departs() {
    for (length, first_shown) in [(100, "V0"), (101, "V100")] {
        let mut entries: Vec<_> = (0..length).map(|n| format!("V{n}=a")).collect();
        let desired = env(&entries.join(" "));
        entries.swap(length - 2, length - 1);
        let report = owner().compare_values(&desired, &env(&entries.join(" "))).unwrap();
        assert_eq!(report.ignored()[0].live().unwrap()[0], first_shown);
    }
}

#[test]
fn a_new_item_goes_by_its_own_index_where_live_has_none() {
    assert_eq!(diff(&env("A=1 B=1 B=2"), &env("A=1")), ["env[1]: roll", "env[2]: roll"]);
}
