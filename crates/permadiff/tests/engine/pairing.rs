//! Which of a list's unmatched items count as edited forms of each other.

use serde_json::{Value, json};

use crate::support::*;

fn merged(desired: &Value, live: &Value) -> Value {
    owner().plan(desired, live).unwrap().merged().clone()
}

fn since(previous: &Value, desired: &Value, live: &Value) -> Vec<String> {
    findings(&owner().compare_with_previous(desired, live, previous).unwrap())
}

fn args(words: &str) -> Value {
    container(&format!("args: [{words}]"))
}

fn ports(list: &str) -> Value {
    service(&format!("ports: [{list}]"))
}

fn role(rules: &str) -> Value {
    object("rbac.authorization.k8s.io/v1", "Role", &format!("rules: [{rules}]"))
}

#[test]
fn a_finalizer_never_takes_the_place_of_someone_elses() {
    let guarded =
        |names: &str| object("v1", "ConfigMap", &format!("metadata: {{finalizers: [{names}]}}"));
    let (desired, bare) = (guarded("ours"), guarded("theirs"));
    for live in [held(bare.clone(), "controller", r#"f:metadata/f:finalizers/v:"theirs""#), bare] {
        for live in [
            recording(&guarded(""), live.clone()),
            recording(&desired, live.clone()),
            recording(&guarded("gone"), live.clone()),
            live,
        ] {
            assert_eq!(
                merged(&desired, &live)["metadata"]["finalizers"],
                json!(["theirs", "ours"])
            );
        }
    }
    let live = recording(&guarded("old"), guarded("old, theirs"));
    assert_eq!(merged(&desired, &live)["metadata"]["finalizers"], json!(["theirs", "ours"]));
}

#[test]
fn an_item_that_another_manager_added_is_not_overwritten_for_want_of_a_schema() {
    for (ours, theirs, key) in [("a", "z", r#"v:"z""#), ("{id: a}", "{id: z}", r#"k:{"id":"z"}/."#)]
    {
        let holding = |items: &str| custom(&format!("members: [{items}]"));
        let live = held(holding(theirs), "other", &format!("f:spec/f:members/{key}"));
        for live in [recording(&holding(ours), live.clone()), live] {
            assert_eq!(
                merged(&holding(ours), &live)["spec"],
                holding(&format!("{theirs}, {ours}"))["spec"]
            );
        }
    }
}

#[test]
fn the_owners_first_items_join_other_peoples_unless_the_list_is_one_value() {
    let first = |desired: Value, live: Value, place: &str| {
        diff(&desired, &held(recording(&container(""), live), "other", place))
    };
    let added =
        |list: &str| container(&format!("securityContext: {{capabilities: {{add: [{list}]}}}}"));
    assert_eq!(
        first(added("A"), added("Z"), "APP/f:securityContext/f:capabilities/f:add"),
        [
            "securityContext.capabilities.add[1]: roll",
            "securityContext.capabilities.add[0]: foreign"
        ]
    );
    let port = |number: u8| container(&format!("ports: [{{containerPort: {number}}}]"));
    assert_eq!(
        first(port(1), port(2), r#"APP/f:ports/k:{"containerPort":2,"protocol":"TCP"}/."#).len(),
        2
    );
    assert_eq!(first(args("a"), args("z"), "APP/f:args"), ["args[0]: roll"]);
    let two = first(args("a, b"), args("x, z"), "APP/f:args");
    assert_eq!(two, ["args[0]: roll", "args[1]: roll"]);
}

#[test]
fn without_claims_only_a_sole_unnamed_port_is_taken_for_the_owners() {
    let taken = |live: &str| {
        held(ports(live), "other", r#"f:spec/f:ports/k:{"port":80,"protocol":"TCP"}/."#)
    };
    let edited = ["spec.ports[port=80,protocol=TCP].port: update"];
    let apart =
        ["spec.ports[port=81,protocol=TCP]: update", "spec.ports[port=80,protocol=TCP]: foreign"];
    assert_eq!(
        diff(&ports("{port: 81, protocol: TCP}"), &taken("{port: 80, protocol: TCP}")),
        edited
    );
    assert_eq!(
        diff(&ports("{port: 81}, {port: 1}"), &taken("{port: 80, protocol: TCP}, {port: 1}")),
        apart
    );
    assert_eq!(diff(&ports("{port: 81}"), &ports("{port: 80, name: a}")), apart);
}

#[test]
fn another_managers_port_is_overwritten_only_in_place_of_one_that_the_owner_sent() {
    let live = held(ports("{port: 1}, {port: 3}"), "other", r#"f:spec/f:ports/k:{"port":3}/."#);
    let desired = ports("{port: 1}, {port: 2}");
    assert_eq!(
        diff(&desired, &recording(&desired, live.clone())),
        ["spec.ports[port=3,protocol=TCP].port: update"]
    );
    assert_eq!(
        diff(&desired, &recording(&ports("{port: 1}"), live)),
        ["spec.ports[port=2,protocol=TCP]: update", "spec.ports[port=3,protocol=TCP]: foreign"]
    );
}

#[test]
fn a_port_of_the_same_name_is_the_same_port_whoever_holds_it() {
    let live = recording(&ports("{port: 1}"), ports("{port: 80, name: a}"));
    assert_eq!(
        diff(&ports("{port: 81, name: a}"), &live),
        ["spec.ports[port=80,protocol=TCP].port: update"]
    );
}

#[test]
fn an_item_that_a_rule_keeps_is_not_overwritten() {
    let live = recording(&args("a, b"), args("a, x"));
    assert_eq!(
        diff_under("compare: {'**.args': superset}", &args("a, b"), &live),
        ["args[2]: roll", "args[1]: rule"]
    );
}

#[test]
fn a_word_that_admission_altered_goes_with_its_original() {
    assert_eq!(since(&args("a, b"), &args("a"), &args("a, altered")), ["args[1]: roll"]);
    let verbs =
        |words: &str| container(&format!("securityContext: {{capabilities: {{add: [{words}]}}}}"));
    assert_eq!(
        since(&verbs("A, B"), &verbs("A"), &verbs("A, Z")),
        ["securityContext.capabilities.add[1]: foreign"]
    );
}

#[test]
fn past_forty_thousand_combinations_a_doubtful_item_is_the_owners() {
    let tolerating = |prefix: &str, count: usize| {
        let mut workload = pod("");
        let items = (0..count).map(|n| json!({"key": format!("{prefix}{n}")}));
        workload["spec"]["template"]["spec"]["tolerations"] = items.collect();
        workload
    };
    for (lost, removals) in [(200, 0), (201, 200)] {
        let report =
            owner().compare_with_previous(&pod(""), &tolerating("z", 200), &tolerating("a", lost));
        assert_eq!(report.unwrap().changes().len(), removals);
    }
}

#[test]
fn a_doubtful_item_must_share_most_of_its_values_and_an_owned_one_any() {
    let desired = role("{resources: [a, b, c], verbs: [d, e, f]}");
    let is_paired = |findings: Vec<String>| !findings.contains(&"rules[1]: update".to_owned());
    for (live, if_doubtful, if_owned) in [
        ("{resources: [a, b, c], verbs: [d, x, z]}", true, true),
        ("{resources: [a, b, c], verbs: [w, x, z]}", false, true),
        ("{resources: [a, u, v], verbs: [w, x, z]}", false, true),
        ("{resources: [t, u, v], verbs: [w, x, z]}", false, false),
    ] {
        assert_eq!(is_paired(diff(&desired, &role(live))), if_doubtful, "{live}");
        assert_eq!(is_paired(edit(&desired, &role(live))), if_owned, "{live}");
    }
}

#[test]
fn an_empty_object_is_a_value_that_items_can_share() {
    let policy = |peer: &str| {
        object(
            "networking.k8s.io/v1",
            "NetworkPolicy",
            &format!("spec: {{ingress: [{{from: [{{podSelector: {{}}, {peer}}}]}}]}}"),
        )
    };
    assert_eq!(
        edit(&policy(""), &policy("namespaceSelector: {}")),
        ["spec.ingress[0].from[0].namespaceSelector: update"]
    );
}

#[test]
fn in_an_unordered_list_an_item_goes_with_the_one_that_satisfies_it() {
    let steps = |items: &str| custom(&format!("steps: [{items}]"));
    let sent = steps("{run: a}");
    let live = recording(&sent, steps("{run: b}, {run: a, tries: 3}"));
    assert_eq!(
        diff_under("compare: {spec.steps: unordered}", &sent, &live),
        ["spec.steps[1].tries: foreign", "spec.steps[0]: foreign"]
    );
    let modes = "compare: {spec.steps: unordered, spec: quantity}";
    assert_eq!(
        diff_under(modes, &steps("1Ki"), &steps("'5', '1024'")),
        ["spec.steps[0]: update", "spec.steps[1]: rule"]
    );
}

#[test]
fn what_the_owner_drops_from_an_item_goes_and_what_others_add_to_it_stays() {
    let (short, long) =
        (role("{resources: [a], verbs: [get]}"), role("{resources: [a], verbs: [get, list]}"));
    assert_eq!(edit(&short, &long), ["rules[0].verbs[1]: update"]);
    assert_eq!(diff(&short, &recording(&short, long)), ["rules[0].verbs[1]: foreign"]);

    let both = role("{resources: [a], verbs: [get]}, {resources: [b], verbs: [get]}");
    let live = recording(&both, role("{resources: [a], verbs: [get, list]}"));
    assert_eq!(diff(&short, &live), ["rules[0].verbs[1]: foreign"]);
}

#[test]
fn of_two_altered_items_the_closer_one_stays() {
    let sent = role("{resources: [a], verbs: [get, delete]}, {resources: [a], verbs: [get]}");
    let admitted = "{apiGroups: [x], resources: [a], verbs: [get]}";
    let live =
        role(&format!("{{apiGroups: [x], resources: [a], verbs: [get, delete]}}, {admitted}"));
    let written = merged(&role("{resources: [a], verbs: [get]}"), &recording(&sent, live));
    assert_eq!(written["rules"], role(admitted)["rules"]);
}

#[test]
fn edited_items_of_one_hint_go_with_those_most_like_them() {
    let tolerating = |first: &str, second: &str| {
        pod(&format!("tolerations: [{{key: a, {first}}}, {{key: a, {second}}}]"))
    };
    let live = tolerating("effect: NoSchedule, value: one", "effect: NoExecute, value: two");
    let desired = tolerating("effect: NoExecute, value: three", "effect: NoSchedule, value: four");
    assert_eq!(
        edit(&desired, &live),
        ["tolerations[1].value: roll", "tolerations[0].value: roll", "tolerations: reordered"]
    );
}
