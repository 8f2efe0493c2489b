//! A record speaks only for its own write, and to hold a field is not to have changed it.

use permadiff::{Comparer, Verdict};
use serde_json::{Value, json};

use crate::support::*;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

fn tolerating(keys: &[&str]) -> Value {
    let items: Vec<_> = keys.iter().map(|key| format!("{{key: {key}}}")).collect();
    pod(&format!("tolerations: [{}]", items.join(", ")))
}

/// `comparer` wrote `sent`. Then `kubectl apply` of `applied` made `live`, and took `place`.
fn after_kubectl(
    comparer: &Comparer,
    sent: &Value,
    applied: &Value,
    mut live: Value,
    place: &str,
) -> Value {
    live["metadata"] = comparer.plan(sent, &Value::Null).unwrap().merged()["metadata"].clone();
    live["metadata"]["annotations"][LAST_APPLIED] = applied.to_string().into();
    let mut live = held(live, "kubectl-client-side-apply", place);
    live["metadata"]["managedFields"][0]["fieldsV1"]["f:metadata"] =
        json!({"f:annotations": {format!("f:{LAST_APPLIED}"): {}}});
    live
}

#[test]
fn what_the_owners_name_wrote_after_the_record_is_the_owners() {
    let desired = settings("a: x");
    let live = held(recording(&desired, settings("a: x, b: x")), "owner", "f:data/f:b");
    assert_eq!(diff(&desired, &live), ["data.b: update"]);
}

#[test]
fn an_apply_after_the_record_also_speaks_for_atomic_lists() {
    let desired = tolerating(&["a"]);
    let written_by = |operation: &str, live: Value| {
        let mut live = held(live, "owner", "POD/f:tolerations");
        live["metadata"]["managedFields"][0]["operation"] = operation.into();
        live
    };
    let verdict = |live: &Value| owner().compare_values(&desired, live).unwrap().verdict();
    let recorded = recording(&desired, tolerating(&["a", "b"]));
    assert_eq!(verdict(&written_by("Apply", recorded.clone())), Verdict::Roll);
    // An update is credited with what a webhook added to the list.
    assert_eq!(verdict(&written_by("Update", recorded)), Verdict::InSync);

    // This record is made after the apply, and finds that the item is not the owner's.
    let mut live = written_by("Apply", tolerating(&["a", "b"]));
    let plan = owner().plan_with_previous(&desired, &live, &desired).unwrap();
    live["metadata"]["annotations"]["permadiff/record.owner"] = plan.record().into();
    assert_eq!(verdict(&live), Verdict::InSync);
}

#[test]
fn what_may_be_an_unknown_default_or_a_finalizer_is_not_removed_on_managed_fields_alone() {
    let finalized = object("v1", "ConfigMap", "metadata: {finalizers: [a]}");
    for (desired, live, place) in [
        (pod(""), pod("fieldOfTheFuture: true"), "POD/f:fieldOfTheFuture"),
        (settings(""), finalized, r#"f:metadata/f:finalizers/v:"a""#),
    ] {
        let live = held(recording(&desired, live), "owner", place);
        assert_eq!(owner().compare_values(&desired, &live).unwrap().verdict(), Verdict::InSync);
    }
}

#[test]
fn what_the_owner_patched_in_after_its_record_is_removed_even_without_the_crd() {
    let desired = custom("a: 1");
    let live = held(recording(&desired, custom("a: 1, b: 1")), "owner", "f:spec/f:b");
    assert_eq!(owner().compare_values(&desired, &live).unwrap().verdict(), Verdict::Update);
}

#[test]
fn kubectl_apply_of_the_whole_manifest_is_the_unnamed_owners_own_write() {
    let changes_after = |comparer: Comparer, sent: &Value, applied: &Value, live: &Value, place| {
        let live = after_kubectl(&comparer, sent, applied, live.clone(), place);
        changes(&comparer.compare_values(sent, &live).unwrap())
    };
    let (sent, live) = (settings("a: x"), settings("a: x, b: x"));
    assert_eq!(changes_after(Comparer::new(), &sent, &live, &live, "f:data/f:b"), ["data.b"]);
    assert_eq!(changes_after(Comparer::new(), &sent, &settings("b: x"), &live, "f:data/f:b"), NONE);
    assert_eq!(changes_after(owner(), &sent, &live, &live, "f:data/f:b"), NONE);

    let [sent, applied, live] = [&["a"][..], &["a", "b"], &["a", "b", "injected"]].map(tolerating);
    assert_eq!(
        changes_after(Comparer::new(), &sent, &applied, &live, "POD/f:tolerations"),
        ["tolerations[1]"]
    );
}

#[test]
fn last_applied_outweighs_the_holder_of_an_atomic_list_only_if_it_is_newer_than_the_record() {
    let [sent, applied, live] = [&["a"][..], &["a", "b"], &["a", "b", "theirs"]].map(tolerating);
    let mut live = after_kubectl(&Comparer::new(), &sent, &applied, live, "f:spec/f:replicas");
    live = held(live, "someone", "POD/f:tolerations");
    let plan = Comparer::new().plan(&sent, &live).unwrap();
    assert_eq!(changes(plan.report()), ["tolerations[1]"]);

    // That write removed the item, so whoever holds the list has put it back.
    live["metadata"]["annotations"] = plan.merged()["metadata"]["annotations"].clone();
    assert_eq!(changes(&Comparer::new().compare_values(&sent, &live).unwrap()), NONE);
}

#[test]
fn kubectl_apply_after_the_record_counts_without_managed_fields_too() {
    let (sent, applied) = (settings("a: x"), settings("a: x, b: x"));
    let mut live = after_kubectl(&Comparer::new(), &sent, &applied, applied.clone(), "f:data");
    live["metadata"]["managedFields"] = json!([]);
    assert_eq!(changes(&Comparer::new().compare_values(&sent, &live).unwrap()), ["data.b"]);
}

#[test]
fn a_new_item_takes_nothing_over_from_the_one_that_it_replaces() {
    let role = |rules| {
        let fields = format!("metadata: {{labels: {{app: shop}}}}, rules: [{rules}]");
        object("rbac.authorization.k8s.io/v1", "Role", &fields)
    };
    let desired = role("{apiGroups: [''], resources: [pods], verbs: [list]}");
    let live = role("{apiGroups: [''], resources: [secrets], verbs: [watch]}");
    let mut sent = role("");
    sent["rules"].take();
    let live = after_kubectl(&Comparer::new(), &sent, &live, live.clone(), "f:rules");
    let plan = Comparer::new().plan(&desired, &live).unwrap();
    assert_eq!(plan.merged()["rules"], desired["rules"]);
}

#[test]
fn a_previous_manifest_adds_what_another_tool_deployed_unless_it_was_changed_or_handed_over() {
    let (desired, previous) = (settings("a: x"), settings("a: x, b: x"));
    let changes_of = |live: Value| {
        changes(
            &owner()
                .compare_with_previous(&desired, &recording(&desired, live), &previous)
                .unwrap(),
        )
    };
    let deployed = held(previous.clone(), "helm", "f:data/f:b");
    assert_eq!(changes_of(deployed.clone()), ["data.b"]);
    assert_eq!(changes_of(held(settings("a: x, b: z"), "someone", "f:data/f:b")), NONE);
    assert_eq!(changes_of(held(deployed, "owner", "f:data/f:b")), NONE);
}

fn thing_crd(list: &str) -> Comparer {
    let item = "{type: object, properties: {name: {type: string}, protocol: {type: string, default: TCP}}}";
    let spec =
        format!("{{type: object, properties: {{peers: {{type: array, items: {item}, {list}}}}}}}");
    let crd = format!(
        "spec: {{group: example.com, names: {{kind: Thing}}, versions: \
         [{{name: v1, schema: {{openAPIV3Schema: {{properties: {{spec: {spec}}}}}}}}}]}}"
    );
    owner().crd(&yaml(&crd)).unwrap()
}

#[test]
fn a_record_from_another_schema_deletes_no_item_that_it_does_not_list() {
    let keyed = "x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name]";
    let schemas = [owner(), thing_crd(""), thing_crd(keyed)];
    let sent = custom("peers: [{name: ours, protocol: TCP}]");
    let live = custom("peers: [{name: ours, protocol: TCP}, {name: theirs, protocol: UDP}]");
    for (writer, reader) in [(0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1)] {
        let mut live = held(live.clone(), "mesh", "f:spec/f:peers");
        live["metadata"]["annotations"]["permadiff/record.owner"] =
            schemas[writer].plan(&sent, &Value::Null).unwrap().record().into();
        for desired in [&sent, &custom("peers: [{name: new, protocol: UDP}]")] {
            let plan = schemas[reader].plan(desired, &live).unwrap();
            assert!(plan.merged()["spec"].to_string().contains("theirs"), "{writer} to {reader}");
            assert!(!plan.report().removals_checked(), "{writer} to {reader}");
            assert!(plan.report().notes()[0].contains("another schema"));
        }
    }
}

#[test]
fn an_item_is_not_added_again_when_its_list_loses_its_keys() {
    let keyed = thing_crd("x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name]");
    let sent = custom("peers: [{name: ours}]");
    let live = custom("peers: [{name: ours, protocol: UDP}, {name: theirs}]");
    let mut live = held(live, "mesh", "f:spec/f:peers");
    live["metadata"]["annotations"]["permadiff/record.owner"] =
        keyed.plan(&sent, &Value::Null).unwrap().record().into();
    assert_eq!(thing_crd("").plan(&sent, &live).unwrap().merged()["spec"], live["spec"]);
}

#[test]
fn a_record_from_another_schema_still_knows_fields_and_items_that_hash_alike() {
    let live = custom("size: 1, peers: [{name: a}, {name: b}]");
    let report = thing_crd("")
        .compare_values(&custom("peers: [{name: a}]"), &recording(&live, live.clone()));
    assert_eq!(changes(&report.unwrap()), ["spec.peers[1]", "spec.size"]);
}

#[test]
fn an_ignored_manager_hides_no_edit_of_what_it_only_holds() {
    let under_rule = |sent: &[&str], live: &[&str], desired: &[&str]| {
        let live =
            held(recording(&tolerating(sent), tolerating(live)), "tuner", "POD/f:tolerations");
        diff_under("ignoreManagers: [tuner]", &tolerating(desired), &live)
    };
    assert_eq!(
        under_rule(&["a"], &["a", "spot"], &["a", "b"]),
        ["tolerations[2]: roll", "tolerations[1]: rule"]
    );
    assert_eq!(
        under_rule(&["a", "b"], &["a", "b", "spot"], &["a"]),
        ["tolerations[1]: roll", "tolerations[2]: rule"]
    );
    assert_eq!(under_rule(&["a", "b"], &["a"], &["a", "b"]), ["tolerations[1]: rule"]);

    let shared = held(held(settings("a: x"), "owner", "f:data/f:a"), "tuner", "f:data/f:a");
    assert_eq!(
        diff_under("ignoreManagers: [tuner]", &settings("a: z"), &shared),
        ["data.a: update"]
    );
}

#[test]
fn a_value_that_an_ignored_manager_overrules_is_named_unless_it_is_known_to_be_old() {
    let comparer = owner().rules(rules("ignoreManagers: [tuner]"));
    let live = held(held(settings("a: tuned"), "tuner", "f:data/f:a"), "owner", "f:metadata");
    let notes = |previous: &str| {
        let report =
            comparer.compare_with_previous(&settings("a: new"), &live, &settings(previous));
        report.unwrap().notes().to_vec()
    };
    assert_eq!(
        notes("a: old"),
        ["an ignored manager's value wins over desired's at data.a (tuner)"]
    );
    assert_eq!(notes("a: new"), NONE);
}

#[test]
fn a_record_leaves_room_for_the_other_annotations() {
    let record = |bytes: usize| {
        let mut desired = settings("a: x");
        desired["metadata"]["annotations"]["large"] = "x".repeat(bytes).into();
        owner().plan(&desired, &Value::Null).unwrap().record().to_owned()
    };
    assert!(!record(250 * 1024).is_empty() && record(256 * 1024 - 20).is_empty());
}

#[test]
fn a_patch_stays_within_the_servers_limit_on_operations() {
    let keys = |value: &str| -> Value { (0..6000).map(|n| (format!("k{n}"), value)).collect() };
    for maps in [&["data"][..], &["data", "binaryData"]] {
        let [desired, live] = ["YQ==", "Yg=="].map(|value| {
            let mut object = settings("");
            maps.iter().for_each(|map| object[map] = keys(value));
            object
        });
        let plan = owner().plan(&desired, &live).unwrap();
        assert_eq!(operations(&plan, &live).len(), if maps.len() == 1 { 6000 } else { 1 });
    }
}

#[test]
fn what_a_record_without_a_kept_list_left_in_place_stays_through_later_writes() {
    let mut live = held(settings("a: x, theirs: x"), "owner", "f:data/f:theirs");
    live["metadata"]["annotations"]["permadiff/record.owner"] =
        r#"{"v":1,"set":"{data{a}}"}"#.into();
    for value in ["a: z", "a: w"] {
        let plan = owner().plan(&settings(value), &live).unwrap();
        assert_eq!(changes(plan.report()), ["data.a"]);
        live = plan.merged().clone();
    }
}
