use std::time::Duration;

use permadiff::{Comparer, Rules};
use permadiff_loops::{Cause, Detector};
use serde_json::{Value, json};

use crate::support::*;

const ENV: &str = "spec.template.spec.containers[name=app].env";

fn shuffled(orders: &[&str]) -> Vec<Value> {
    orders.iter().map(|order| workload("Deployment", env(order))).collect()
}

fn widget(spec: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": spec})
}

fn flip(a: Value, b: Value) -> [Value; 4] {
    [a.clone(), b.clone(), a, b]
}

fn scaled(steps: &[(&str, u64)]) -> Vec<Value> {
    let versions = steps.iter().enumerate().map(|(at, (manager, replicas))| {
        let mut object = workload("Deployment", json!({}));
        object["spec"]["replicas"] = json!(replicas);
        owned_by(object, manager, at, json!({"f:spec": {"f:replicas": {}}}))
    });
    versions.collect()
}

fn annotated(key: &str, value: Option<String>) -> Value {
    let mut object = workload("Deployment", json!({}));
    if let Some(value) = value {
        object["metadata"]["annotations"] = json!({key: value});
    }
    let fields = json!({"f:spec": {"f:replicas": {}, "f:template": {}, "f:selector": {}}});
    owned_by(object, "operator", 0, fields)
}

#[test]
fn two_returns_make_a_loop() {
    assert_quiet(watch(shuffled(&["AB", "BA", "AB"])));
    let finding = only(watch(shuffled(&["AB", "BA", "AB", "BA"])));
    assert_eq!(gist(&finding), format!("reorder: {ENV}"));
    assert_eq!(finding.differences()[0].values(), [json!(["A", "B"]), json!(["B", "A"])]);
    assert_eq!(
        (finding.cycles(), finding.rolls(), finding.period()),
        (2, 3, Some(Duration::from_secs(60)))
    );
}

#[test]
fn a_shuffle_need_not_repeat_itself() {
    assert_eq!(only(watch(shuffled(&["ABCD", "BCDA", "DCBA", "CADB"]))).cause(), Cause::Reorder);
}

#[test]
fn a_loop_is_news_once() {
    let mut detector = Detector::new();
    let versions = shuffled(&["AB", "BA"]).into_iter().cycle().take(10).enumerate();
    assert_eq!(versions.filter_map(|(at, version)| detector.stored(version, time(at))).count(), 1);
}

#[test]
fn the_threshold_and_the_window_can_be_set() {
    for (mut detector, found) in [
        (Detector::new().threshold(3), 0),
        (Detector::new().window(Duration::from_secs(29 * 60)), 0),
        (Detector::new(), 1),
    ] {
        for (index, version) in shuffled(&["AB", "BA", "AB", "BA"]).into_iter().enumerate() {
            detector.stored(version, time(30 * index));
        }
        assert_eq!(detector.findings().len(), found);
    }
}

#[test]
fn order_and_spelling_are_named_where_the_engine_must_call_them_changes() {
    for (a, b, expected) in [
        (json!(["x", "y"]), json!(["y", "x"]), Cause::Reorder),
        (json!([{"id": 1}, {"id": 2}]), json!([{"id": 2}, {"id": 1}]), Cause::Reorder),
        (json!("a=1\nb=2\n"), json!("b=2\na=1\n"), Cause::Reorder),
        (json!("0.5Gi"), json!("512Mi"), Cause::Respell),
        (json!("1m"), json!("60s"), Cause::Respell),
        (json!(r#"{"a":1,"b":2}"#), json!(r#"{"b": 2, "a": 1}"#), Cause::Respell),
        (json!("1.1"), json!("1.10"), Cause::Unknown),
        (json!("red"), json!("blue"), Cause::Unknown),
    ] {
        let finding = only(watch(flip(widget(json!({"value": a})), widget(json!({"value": b})))));
        assert_eq!(gist(&finding), format!("{expected}: spec.value"), "{a}");
    }
}

#[test]
fn a_respelled_quantity_rolls_a_stateful_set_but_not_a_deployment() {
    for (kind, rolls) in [("StatefulSet", 3), ("Deployment", 0)] {
        let sized =
            |memory: &str| workload(kind, json!({"resources": {"limits": {"memory": memory}}}));
        let finding = only(watch(flip(sized("1Gi"), sized("1073741824"))));
        assert_eq!((finding.cause(), finding.rolls()), (Cause::Respell, rolls));
        assert!(finding.stopgaps()[0].contains("`1Gi`"));
    }
}

#[test]
fn replicas_loop_only_when_two_writers_undo_each_other() {
    let fight = only(watch(scaled(&[
        ("operator", 2),
        ("hpa", 5),
        ("operator", 2),
        ("hpa", 6),
        ("operator", 2),
    ])));
    assert_eq!(gist(&fight), "fight: spec.replicas");
    assert_eq!(fight.writers(), ["hpa", "operator"]);

    assert_quiet(watch(scaled(&[("hpa", 2), ("hpa", 3)].repeat(10))));
    assert_quiet(watch(scaled(&[("keda", 0), ("keda", 1), ("hpa", 3), ("hpa", 1)].repeat(5))));
    assert_quiet(watch(scaled(&[("kubectl", 2), ("kubectl-edit", 3)].repeat(10))));
}

#[test]
fn a_fight_by_removal_names_only_the_writer_that_shows() {
    let key = "field.cattle.io/publicEndpoints";
    let added = |at| {
        let fields = json!({"f:metadata": {"f:annotations": {format!("f:{key}"): {}}}});
        owned_by(annotated(key, Some("[]".into())), "rancher", at, fields)
    };
    let finding = only(watch([annotated(key, None), added(1), annotated(key, None), added(3)]));
    assert_eq!(gist(&finding), format!("fight: metadata.annotations[\"{key}\"]"));
    assert_eq!(finding.writers(), ["rancher"]);
    assert!(finding.evidence()[0].starts_with("Not every write names its writer"));
}

#[test]
fn a_timestamp_is_churn_unless_it_rides_on_a_real_change_or_a_restart() {
    let stamped = |manager: &str, at: usize, image: usize| {
        let mut object = workload("Deployment", json!({"image": format!("app:{image}")}));
        object["spec"]["template"]["metadata"] =
            json!({"annotations": {"at": minute(at).to_string()}});
        let template = json!({
            "f:metadata": {"f:annotations": {"f:at": {}}},
            "f:spec": {"f:containers": {r#"k:{"name":"app"}"#: {"f:image": {}}}},
        });
        owned_by(object, manager, at, json!({"f:spec": {"f:template": template}}))
    };
    let finding = only(watch((0..4).map(|at| stamped("operator", at, 1))));
    assert_eq!(gist(&finding), "churn: spec.template.metadata.annotations.at");
    assert_eq!(finding.writers(), ["operator"]);

    assert_quiet(watch((0..6).map(|at| stamped("helm", at, at))));
    assert_quiet(watch((0..6).map(|at| stamped("kubectl-rollout", at, 1))));
}

#[test]
fn a_changing_field_that_nobody_owns_is_admissions() {
    let finding = only(watch((0..4).map(|call| annotated("calls", Some(call.to_string())))));
    assert_eq!(gist(&finding), "admission: metadata.annotations.calls");
}

#[test]
fn a_counter_that_races_is_a_loop_of_unknown_cause() {
    assert_quiet(watch((0..6).map(|count| widget(json!({"count": count})))));
    assert_eq!(
        gist(&only(watch((0..12).map(|count| widget(json!({"count": count})))))),
        "unknown: spec.count"
    );
}

#[test]
fn heartbeats_and_status_are_not_loops() {
    let config_map = |name: &str, annotations: Value, data: Value| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "annotations": annotations}, "data": data});
    assert_quiet(watch((0..20).flat_map(|at| {
        let now = minute(at).to_string();
        let mut widget = widget(json!({}));
        widget["status"] = json!({"checked": now, "ready": at % 2 == 0});
        [
            widget,
            config_map("elect", json!({"control-plane.alpha.kubernetes.io/leader": now}), json!({})),
            config_map("pg", json!({"renewTime": now, "optime": (123_456_789 + at).to_string()}), json!({})),
            config_map("autoscaler-status", json!({"last-updated": now}), json!({})),
            json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "l"}, "spec": {"at": now}}),
        ]
    })));
}

#[test]
fn an_object_is_followed_through_delete_and_create() {
    let service = |life: usize| {
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web", "uid": life.to_string()},
               "spec": {"clusterIP": format!("10.0.0.{life}"), "ports": [{"port": 80, "nodePort": 30_000 + life}]}})
    };
    for (pause, expected) in [(0, 1), (60, 0)] {
        let mut detector = Detector::new();
        for life in 0..3 {
            detector.stored(service(life), time(life * (pause + 1)));
            detector.deleted(service(life), time(life * (pause + 1) + 1));
        }
        let recreated =
            detector.findings().into_iter().filter(|finding| finding.cause() == Cause::Recreate);
        assert_eq!(recreated.count(), expected, "{:#?}", detector.findings());
    }
}

#[test]
fn a_job_that_ran_may_be_created_again() {
    assert_quiet(watch((0..5).map(|run| {
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "migrate", "uid": run.to_string()},
               "spec": {}, "status": {"conditions": [{"type": "Complete", "status": "True"}]}})
    })));
}

#[test]
fn what_a_rule_ignores_makes_no_loop() {
    let rules = "{apiVersion: permadiff/v1, kind: Rules, rules: [{ignore: [spec.colour]}]}";
    let mut detector =
        Detector::new().comparer(Comparer::new().rules(Rules::parse(rules, "rules.yaml").unwrap()));
    for version in flip(widget(json!({"colour": "blue"})), widget(json!({"colour": "green"}))) {
        detector.stored(version, time(0));
    }
    assert_quiet(detector.findings());
}

#[test]
fn past_the_memory_limit_quiet_objects_go_first() {
    let mut detector = Detector::new().memory_limit(64 << 10);
    for version in shuffled(&["AB", "BA", "AB", "BA"]) {
        detector.stored(version, time(0));
    }
    for index in 0..1000 {
        let mut quiet = widget(json!({}));
        quiet["metadata"]["name"] = json!(format!("w{index}"));
        detector.stored(quiet, time(1));
    }
    assert!(detector.followed() < 100);
    assert_eq!(detector.followed() as u64 + detector.forgotten(), 1001);
    assert_eq!(only(detector.findings()).cause(), Cause::Reorder);
}

#[test]
fn a_password_in_plain_env_is_withheld() {
    let with = |value: &str| {
        workload("Deployment", json!({"env": [{"name": "DB_PASSWORD", "value": value}]}))
    };
    let finding = only(watch(flip(with("hunter2"), with("letmein"))));
    assert!(finding.differences()[0].values().is_empty());
}

#[test]
fn so_are_credentials_inside_a_larger_value() {
    let inside = json!({
        "env": [{"name": "API_TOKEN", "value": "hunter2"}, {"name": "MODE", "value": "fast"}],
        "auth": {"adminPassword": "hunter2"},
        "manifest": {"kind": "Secret", "stringData": {"url": "hunter2"}},
    });
    let finding =
        only(watch(flip(widget(json!({"parts": []})), widget(json!({"parts": [inside]})))));
    let shown = json!(finding).to_string();
    assert!(shown.contains("fast") && !shown.contains("hunter2"), "{shown}");
}

#[test]
fn a_loop_of_a_hidden_value_is_found_and_shows_none() {
    let shapes: [fn(&str) -> Value; 4] = [
        |password| widget(json!({"url": format!("postgres://app:{password}@db")})),
        |password| widget(json!({"args": ["--password", password]})),
        |password| widget(json!({"manifest": {"kind": "Secret", "data": {"url": password}}})),
        |password| widget(json!({"file": format!("port = 1\n# token = {password}\n")})),
    ];
    for shape in shapes {
        let flipping = only(watch(flip(shape("hunter2"), shape("hunter3"))));
        let random = ["x7Kq2hunter", "p9Zr4hunter", "b3Tm8hunter", "k5Wd1hunter"];
        let churning = only(watch(random.map(shape)));
        assert_eq!((flipping.cause(), churning.cause()), (Cause::Unknown, Cause::Churn));
        let shown = json!([flipping, churning]).to_string();
        assert!(!shown.contains("hunter"), "{shown}");
    }
}

#[test]
fn releases_are_no_loop_however_quick_and_however_many_are_rolled_back() {
    let release = |tag: i32| workload("Deployment", json!({"image": format!("app:{tag}")}));
    assert_quiet(watch((0..30).map(release)));
    assert_quiet(watch([1, 2, 1, 3, 1, 4, 1].map(release)));
    assert_eq!(only(watch([1, 2, 1, 2].map(release))).cause(), Cause::Unknown);
}

#[test]
fn a_secret_that_goes_back_to_old_values_is_not_churn() {
    let secret = |value: &str| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"key": value}});
    assert_eq!(gist(&only(watch(flip(secret("YQ=="), secret("Yg=="))))), "unknown: data.key");
    assert_eq!(gist(&only(watch(["YQ==", "Yg==", "Yw==", "ZA=="].map(secret)))), "churn: data.key");
}

#[test]
fn what_admission_puts_in_an_empty_struct_belongs_to_nobody() {
    let fields = json!({"f:spec": {"f:replicas": {}, "f:template": {"f:spec": {"f:containers": {
        "k:{\"name\":\"app\"}": {".": {}, "f:name": {}, "f:image": {}, "f:resources": {}},
    }}}}});
    let lives = (0..3).map(|life| {
        let mut set = workload("StatefulSet", json!({"resources": {"limits": {"cpu": "1"}}}));
        set["metadata"]["uid"] = json!(life.to_string());
        owned_by(set, "operator", life, fields.clone())
    });
    assert_eq!(
        gist(&only(watch(lives))),
        "admission: spec.template.spec.containers[name=app].resources.limits.cpu"
    );
}

#[test]
fn old_changes_do_not_crowd_out_an_object_that_is_about_to_loop() {
    let mut detector = Detector::new().memory_limit(64 << 10);
    let mut others = 0..;
    let mut change_others = |detector: &mut Detector, count: usize| {
        for index in others.by_ref().take(count) {
            for size in 0..2 {
                let mut other = widget(json!({"size": size}));
                other["metadata"]["name"] = json!(format!("w{index}"));
                detector.stored(other, time(index));
            }
        }
    };
    change_others(&mut detector, 100);
    for (index, version) in shuffled(&["AB", "BA", "AB", "BA"]).into_iter().enumerate() {
        detector.stored(version, time(100 + 8 * index));
        change_others(&mut detector, 8);
    }
    assert_eq!(only(detector.findings()).cause(), Cause::Reorder);
}
