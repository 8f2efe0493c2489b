//! What only live has is a removal if the owner set it, and foreign otherwise.

use permadiff::{Comparer, Verdict};
use serde_json::{Value, json};

use crate::support::*;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const HOLDS_LAST_APPLIED: &str =
    "f:metadata/f:annotations/f:kubectl.kubernetes.io|last-applied-configuration";

fn applied(sent: &Value, mut live: Value) -> Value {
    live["metadata"]["annotations"][LAST_APPLIED] = sent.to_string().into();
    live
}

fn tolerating(keys: &str) -> Value {
    pod(&format!(
        "tolerations: [{}]",
        keys.chars().map(|key| format!("{{key: {key}}}")).collect::<Vec<_>>().join(",")
    ))
}

#[test]
fn each_kind_of_evidence_tells_a_removal_from_an_addition() {
    let (desired, sent, live) =
        (settings("a: x"), settings("a: x, mine: x"), settings("a: x, mine: x, theirs: x"));
    let expected = ["data.mine: update", "data.theirs: foreign"];
    assert_eq!(diff(&desired, &recording(&sent, live.clone())), expected);
    assert_eq!(diff(&desired, &applied(&sent, live.clone())), expected);
    assert_eq!(diff(&desired, &held(live.clone(), "owner", "f:data/f:mine")), expected);
    assert_eq!(findings(&owner().compare_with_previous(&desired, &live, &sent).unwrap()), expected);
}

#[test]
fn better_evidence_overrules_worse_but_last_applied_and_managed_fields_add_up() {
    let (desired, live) = (settings("z: x"), settings("z: x, a: x, b: x"));
    let managed = held(live, "owner", "f:data/f:b");
    let with_a = settings("a: x");
    assert_eq!(
        diff(&desired, &applied(&with_a, managed.clone())),
        ["data.a: update", "data.b: update"]
    );
    assert_eq!(
        changes(&owner().compare_with_previous(&desired, &managed, &with_a).unwrap()),
        ["data.a"]
    );
    let recorded = recording(&with_a, settings("z: x, a: x, b: x"));
    assert_eq!(
        changes(&owner().compare_with_previous(&desired, &recorded, &desired).unwrap()),
        ["data.a"]
    );
}

#[test]
fn without_evidence_the_report_says_that_removals_were_not_checked() {
    let report = owner().compare_values(&settings("a: x"), &settings("a: x, b: x")).unwrap();
    assert_eq!((report.verdict(), report.removals_checked()), (Verdict::InSync, false));
    assert!(report.notes()[0].contains("--show-managed-fields"));
    assert_eq!(report.ignored()[0].detail(), Some("nothing shows who set it"));

    let report = owner()
        .compare_values(&settings("a: x"), &held(settings("a: x"), "helm", "f:data/f:a"))
        .unwrap();
    assert!(report.notes()[0].contains("`helm`, not by `owner`"), "{report}");
    assert_eq!(diff(&container("args: [a]"), &container("args: [a, b]")), ["args[1]: roll"]);
    assert_eq!(diff(&container(""), &container("args: [a]")), ["args[0]: foreign"]);
    assert_eq!(diff(&tolerating("a"), &tolerating("ab")), ["tolerations[1]: foreign"]);
}

#[test]
fn a_field_that_another_manager_took_stays_and_names_it() {
    let live = settings("a: x, b: x");
    for (manager, by_hand) in [("kubectl-edit", true), ("k9s", true), ("controller", false)] {
        let report = owner()
            .compare_values(
                &settings("a: x"),
                &held(recording(&live, live.clone()), manager, "f:data/f:b"),
            )
            .unwrap();
        let [ignored] = report.ignored() else { panic!("{report}") };
        assert_eq!((ignored.manager(), ignored.by_hand()), (Some(manager), by_hand));
    }
}

#[test]
fn editing_one_field_of_an_item_does_not_take_the_item() {
    let live = pod("containers: [{name: main}, {name: app, image: i}]");
    let desired = pod("containers: [{name: main}]");
    assert_eq!(
        diff(&desired, &held(recording(&live, live.clone()), "kubectl-set", "APP/f:image")),
        ["containers[name=app]: roll"]
    );
    assert_eq!(
        diff(&desired, &held(live.clone(), "owner", "APP/f:image")),
        ["containers[name=app]: foreign"]
    );
    assert_eq!(diff(&desired, &held(live, "owner", "APP/.")), ["containers[name=app]: roll"]);
}

#[test]
fn atomic_lists_are_judged_item_by_item_where_the_evidence_allows() {
    let (desired, sent, live) = (tolerating("a"), tolerating("ab"), tolerating("abc"));
    let owned = held(live.clone(), "owner", "POD/f:tolerations");
    let expected = ["tolerations[1]: roll", "tolerations[2]: foreign"];
    assert_eq!(diff(&desired, &recording(&sent, owned.clone())), expected);
    assert_eq!(diff(&desired, &applied(&sent, owned.clone())), expected);
    assert_eq!(
        diff(&desired, &recording(&sent, held(live.clone(), "other", "POD/f:tolerations"))),
        expected
    );

    let both = ["tolerations[1]: roll", "tolerations[2]: roll"];
    assert_eq!(diff(&desired, &owned), both);
    assert_eq!(
        diff(&desired, &held(applied(&desired, owned), "kubectl", HOLDS_LAST_APPLIED)),
        both
    );
    let taken = held(held(live, "other", "POD/f:tolerations"), "owner", "f:spec/f:replicas");
    assert_eq!(diff(&desired, &taken), both);
    assert!(diff(&pod(""), &taken).iter().all(|finding| finding.ends_with("foreign")));
}

#[test]
fn an_owned_item_that_admission_altered_can_still_be_removed() {
    let (sent, live) = (
        tolerating("ab"),
        pod("tolerations: [{key: a}, {key: b, tolerationSeconds: 5}, {key: c}]"),
    );
    assert_eq!(
        diff(&sent, &recording(&sent, live.clone())),
        ["tolerations[1].tolerationSeconds: foreign", "tolerations[2]: foreign"]
    );
    assert_eq!(
        diff(&tolerating("a"), &applied(&sent, live.clone())),
        ["tolerations[1]: roll", "tolerations[2]: foreign"]
    );
    // A record holds only a hash, so either extra item may be the altered one.
    assert_eq!(
        diff(&tolerating("a"), &recording(&sent, live)),
        ["tolerations[1]: roll", "tolerations[2]: roll"]
    );
}

#[test]
fn an_object_sent_empty_is_not_an_atomic_one() {
    let live = held(pod("securityContext: {runAsUser: 1}"), "owner", "POD/f:securityContext");
    assert_eq!(diff(&pod(""), &live), ["securityContext.runAsUser: foreign"]);
    let live = held(pod("nodeSelector: {a: b, c: d}"), "owner", "POD/f:nodeSelector");
    assert_eq!(diff(&pod("nodeSelector: {a: b}"), &live), ["nodeSelector.c: roll"]);
    let live = held(custom("options: {a: 1}"), "owner", "f:spec/f:options");
    assert_eq!(diff(&custom("options: {}"), &live), ["spec.options.a: foreign"]);
    assert_eq!(diff(&custom("b: 1"), &live), ["spec.b: update", "spec.options.a: update"]);
}

#[test]
fn managed_fields_are_read_in_go_spelling() {
    let live = container("env: [{name: a}, {name: 'b<c'}]");
    assert_eq!(
        diff(
            &container("env: [{name: a}]"),
            &held(live, "owner", r#"APP/f:env/k:{"name":"b\u003cc"}/."#)
        ),
        [r#"env[name="b<c"]: roll"#]
    );
    let live = object("v1", "ConfigMap", "metadata: {finalizers: [a, b]}");
    assert_eq!(
        diff(&settings(""), &held(live, "owner", r#"f:metadata/f:finalizers/v:"b""#))[0],
        "metadata.finalizers[1]: update"
    );
}

#[test]
fn an_item_is_found_among_hundreds_in_managed_fields() {
    let env = |names: &[String]| {
        let mut workload = container("");
        workload["spec"]["template"]["spec"]["containers"][0]["env"] =
            names.iter().map(|name| json!({"name": name})).collect();
        workload
    };
    let kept: Vec<_> = (0..300).map(|n| format!("v{n}")).collect();
    for (name, in_go) in [("gone", "gone"), ("b<c", r"b\u003cc"), ("b\u{2028}", r"b\u2028")] {
        let mut live = held(env(&[&kept[..], &[name.to_owned()]].concat()), "owner", "APP/f:env");
        let entry = |name: &str| (format!(r#"k:{{"name":"{name}"}}"#), json!({".": {}}));
        let pod = &mut live["metadata"]["managedFields"][0]["fieldsV1"]["f:spec"]["f:template"];
        pod["f:spec"]["f:containers"][r#"k:{"name":"app"}"#]["f:env"] =
            kept.iter().map(String::as_str).chain([in_go]).map(entry).collect();
        assert_eq!(
            owner().compare_values(&env(&kept), &live).unwrap().changes().len(),
            1,
            "{name}"
        );
    }
}

#[test]
fn items_of_one_list_may_differ_in_the_keys_that_managed_fields_give_them() {
    let members = |items: &str| custom(&format!("members: [{items}]"));
    let mut live = held(members("{id: 1, zone: a}, {id: 2}"), "owner", "f:spec/f:members");
    live["metadata"]["managedFields"][0]["fieldsV1"]["f:spec"]["f:members"] =
        json!({r#"k:{"id":1,"zone":"a"}"#: {".": {}}, r#"k:{"id":2}"#: {".": {}}});
    assert_eq!(diff(&members("{id: 1, zone: a}"), &live), ["spec.members[1]: update"]);
}

#[test]
fn a_list_item_and_its_fields_count_towards_the_evident_owner() {
    let desired = pod("containers: [{name: app, image: i}], securityContext: {runAsUser: 1}");
    let live = held(desired.clone(), "first", "POD/f:securityContext/f:runAsUser");
    let report = permadiff::compare(&desired, &held(live, "second", "APP/f:image")).unwrap();
    assert_eq!(report.owner(), Some("second"));
}

#[test]
fn the_record_names_an_earlier_writer_while_it_holds_a_field() {
    let live = held(settings("a: x, b: x"), "helm", "f:data/f:b");
    let mut live = owner().plan(&settings("a: new"), &live).unwrap().merged().clone();
    let names_helm =
        |live: &Value| owner().plan(&settings("a: newer"), live).unwrap().record().contains("helm");
    assert!(names_helm(&live));
    live["metadata"]["managedFields"][0]["manager"] = "owner".into();
    assert!(!names_helm(&live));
}

#[test]
fn the_evident_owner_keeps_a_record_or_holds_most_of_desired() {
    let desired = settings("a: x");
    let evident = |live: &Value| {
        Comparer::new().compare_values(&desired, live).unwrap().owner().map(str::to_owned)
    };
    let live = held(held(settings("a: x, b: x"), "first", "f:data/f:b"), "second", "f:data/f:a");
    assert_eq!(evident(&live).as_deref(), Some("second"));
    assert_eq!(evident(&recording(&desired, live.clone())).as_deref(), Some("owner"));
    let mut scaled = live;
    scaled["metadata"]["managedFields"][1]["subresource"] = "scale".into();
    assert_eq!(evident(&scaled).as_deref(), Some("first"));
    assert_eq!(evident(&desired), None);
}

#[test]
fn an_adopted_objects_fields_become_the_owners() {
    let live = held(settings("a: x, b: x, c: x"), "helm", "f:data/f:b");
    let adopted = owner().plan(&settings("a: new, b: x"), &live).unwrap().merged().clone();
    assert_eq!(adopted["data"], json!({"a": "new", "b": "x", "c": "x"}));
    let own = held(settings("a: x"), "owner", "f:data/f:a");
    assert!(!owner().plan(&settings("a: new"), &own).unwrap().record().contains("after"));
    assert_eq!(
        diff(&settings("a: new"), &held(adopted, "owner", "f:data/f:a")),
        ["data.b: update", "data.c: foreign"]
    );

    let sent = settings("a: x, b: x");
    assert_eq!(
        changes(&owner().compare_with_previous(&settings("a: x"), &live, &sent).unwrap()),
        ["data.b"]
    );
    let by_kubectl = held(
        held(applied(&sent, sent.clone()), "kubectl", HOLDS_LAST_APPLIED),
        "kubectl",
        "f:data/f:b",
    );
    assert_eq!(diff(&settings("a: x"), &by_kubectl), ["data.b: update"]);
}

#[test]
fn autopilots_annotation_explains_only_what_it_made_from_desired() {
    let asking = |requests: &str| container(&format!("resources: {{requests: {{{requests}}}}}"));
    let adjusted = |requests: &str| {
        let stage = |requests| json!({"containers": [{"name": "other"}, {"name": "app", "requests": requests}]});
        let account = json!({"input": stage(json!({"cpu": "100m"})), "output": stage(json!({"cpu": "250m", "memory": "1Gi"}))});
        let mut live = asking(requests);
        live["metadata"]["annotations"]["autopilot.gke.io/resource-adjustment"] =
            account.to_string().into();
        live
    };
    let about_resources = |desired, live| {
        diff(&asking(desired), &adjusted(live))
            .into_iter()
            .filter(|f| f.starts_with("res"))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        about_resources("cpu: 0.1", "cpu: 250m, memory: 1Gi"),
        ["resources.requests.cpu: admission", "resources.requests.memory: admission"]
    );
    assert_eq!(about_resources("memory: 2Gi", "memory: 1Gi"), ["resources.requests.memory: roll"]);
    assert_eq!(about_resources("cpu: 200m", "cpu: 250m"), ["resources.requests.cpu: roll"]);
    assert_eq!(about_resources("cpu: 100m", "cpu: 500m"), ["resources.requests.cpu: roll"]);
}

#[test]
fn a_profile_covers_its_platforms_items_and_no_others() {
    let live = held(
        pod(
            "tolerations: [{key: a}, {key: kubernetes.io/arch, value: amd64, effect: NoSchedule}, {key: b}]",
        ),
        "owner",
        "POD/f:tolerations",
    );
    let report =
        owner().profile("gke-autopilot").unwrap().compare_values(&tolerating("a"), &live).unwrap();
    assert_eq!(findings(&report), ["tolerations[2]: roll", "tolerations[1]: admission"]);
    assert_eq!(diff(&tolerating("a"), &live).len(), 2);
    assert!(
        owner().profile("openshft").unwrap_err().to_string().contains("did you mean `openshift`")
    );

    let account =
        |secrets: &str| object("v1", "ServiceAccount", &format!("imagePullSecrets: [{secrets}]"));
    let report = owner()
        .profile("openshift")
        .unwrap()
        .compare_values(&account(""), &account("{name: x-dockercfg-1}, {name: b}"))
        .unwrap();
    assert_eq!(
        report.ignored().iter().map(|other| other.reason().to_string()).collect::<Vec<_>>(),
        ["admission", "foreign"]
    );
}

#[test]
fn between_stored_versions_every_absence_is_a_removal() {
    let report = owner()
        .compare_versions(&service("type: NodePort"), &service("type: NodePort, externalIPs: [a]"))
        .unwrap();
    assert_eq!(
        (findings(&report), report.removals_checked()),
        (vec!["spec.externalIPs[0]: update".to_owned()], true)
    );
    let report = owner().compare_versions(&service(""), &service("clusterIP: 10.0.0.1")).unwrap();
    assert_eq!(changes(&report), ["spec.clusterIP"]);
}

#[test]
fn the_marks_of_a_deployment_tool_are_no_removal() {
    for (tool, map, key, value) in [
        ("helm", "annotations", "meta.helm.sh/release-name", "pg"),
        ("terraform-provider-helm", "labels", "app.kubernetes.io/managed-by", "Helm"),
        ("helm-controller", "labels", "helm.toolkit.fluxcd.io/name", "pg"),
        ("kustomize-controller", "labels", "kustomize.toolkit.fluxcd.io/name", "pg"),
        ("argocd-controller", "annotations", "argocd.argoproj.io/tracking-id", "pg"),
        ("argocd-controller", "labels", "app.kubernetes.io/instance", "pg"),
    ] {
        let mut live = settings("");
        live["metadata"][map][key] = value.into();
        let place = format!("f:metadata/f:{map}/f:{}", key.replace('/', "|"));
        let verdict = |manager| {
            permadiff::compare(&settings(""), &held(live.clone(), manager, &place))
                .unwrap()
                .verdict()
        };
        assert_eq!((verdict(tool), verdict("owner")), (Verdict::InSync, Verdict::Update), "{key}");
        let report = permadiff::compare(&settings(""), &held(live, tool, &place)).unwrap();
        let mark = &report.ignored()[0];
        assert_eq!(
            (mark.manager(), mark.detail()),
            (Some(tool), Some("the tool marks what it installs"))
        );
    }
}

#[test]
fn a_common_label_is_a_tools_mark_only_where_the_tool_uses_it() {
    for (tool, key, annotations) in [
        ("helm", "managed-by", ""),
        ("argocd-controller", "instance", "argocd.argoproj.io/tracking-id: pg"),
    ] {
        let labelled = |labels: &str| {
            let fields =
                format!("metadata: {{labels: {{{labels}}}, annotations: {{{annotations}}}}}");
            object("v1", "ConfigMap", &fields)
        };
        let live = labelled(&format!("app.kubernetes.io/{key}: chart"));
        let live = held(live, tool, &format!("f:metadata/f:labels/f:app.kubernetes.io|{key}"));
        assert_eq!(permadiff::compare(&labelled(""), &live).unwrap().verdict(), Verdict::Update);
    }
}

#[test]
fn whoever_stored_the_owners_record_wrote_for_the_owner() {
    let mut live =
        held(recording(&settings("a: x"), settings("a: x, b: x")), "restore", "f:data/f:a");
    assert_eq!(diff(&settings(""), &live), ["data.a: foreign", "data.b: foreign"]);
    live["metadata"]["managedFields"][0]["fieldsV1"]["f:metadata"] =
        json!({"f:annotations": {"f:permadiff/record.owner": {}}});
    assert_eq!(diff(&settings(""), &live), ["data.a: update", "data.b: foreign"]);
}

#[test]
fn a_difference_that_a_manager_rule_hides_names_the_manager() {
    let comparer = owner().rules(rules("ignoreManagers: ['vpa-*']"));
    let live = held(settings("a: theirs"), "vpa-updater", "f:data/f:a");
    let report = comparer.compare_values(&settings("a: ours"), &live).unwrap();
    assert_eq!(report.ignored()[0].manager(), Some("vpa-updater"));
}

#[test]
fn a_platforms_mark_turns_its_profile_on() {
    let rule_of = |desired: &Value, live: &Value| {
        let report = owner().compare_values(desired, live).unwrap();
        report.ignored().iter().find_map(|other| Some(other.rule()?.source().to_owned()))
    };
    let account = |fields: &str| object("v1", "ServiceAccount", fields);
    let injected = account("imagePullSecrets: [{name: x-dockercfg-1}]");
    let mut annotated = injected.clone();
    annotated["metadata"]["annotations"]["openshift.io/internal-registry-pull-secret-ref"] =
        "a".into();
    for marked in [annotated, held(injected.clone(), "openshift-controller-manager", "f:secrets")] {
        assert_eq!(rule_of(&account(""), &marked).as_deref(), Some("profile openshift"));
    }
    assert_eq!(rule_of(&account(""), &held(injected, "other", "f:secrets")), None);

    let excluding = |keys: &str| {
        let term = |key| format!("{{key: {key}, operator: NotIn, values: [aks]}}");
        let terms = keys.split_whitespace().map(term).collect::<Vec<_>>().join(",");
        let fields =
            format!("webhooks: [{{name: a, namespaceSelector: {{matchExpressions: [{terms}]}}}}]");
        object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", &fields)
    };
    let (desired, enforced) = (excluding(""), excluding("kubernetes.azure.com/managedby"));
    for marked in [enforced.clone(), held(enforced.clone(), "admissionsenforcer", "f:webhooks")] {
        assert_eq!(rule_of(&desired, &marked).as_deref(), Some("profile aks"));
    }
    assert_eq!(rule_of(&desired, &held(enforced, "other", "f:webhooks")), None);
}
