//! Which rollouts there were, and when.

use permadiff::Comparer;
use permadiff_loops::why::When;
use serde_json::{Value, json};

use crate::cluster::{
    NOON, at, brief, event, evidence, explain, image, replica_set, revision, workload, written,
};

#[test]
fn a_rollback_is_not_dated_by_its_old_revision() {
    let objects = [
        workload("StatefulSet"),
        revision(3, [0, 600], image("1")),
        revision(2, [10, 10], image("2")),
    ];
    assert_eq!(brief(&explain(0, &objects)), ["10 change", "600 rollback"]);
    let recent = explain(500, &objects);
    assert_eq!((brief(&recent), recent.timelines[0].earlier), (vec!["600 rollback".to_owned()], 1));
    assert!(recent.is_complete());
}

#[test]
fn revisions_that_a_new_stateful_set_adopted_are_no_rollback() {
    let mut set = workload("StatefulSet");
    set["metadata"]["creationTimestamp"] = at(600).to_string().into();
    let objects = [set, revision(1, [0, 600], image("1")), revision(2, [10, 600], image("2"))];
    assert_eq!(brief(&explain(0, &objects)), ["10 change"]);
}

#[test]
fn scaling_does_not_date_the_return_to_a_replica_set() {
    let mut objects = vec![
        workload("Deployment"),
        replica_set(&["1", "3"], [0, 700], image("1")),
        replica_set(&["2"], [10, 10], image("2")),
        event(
            ["Deployment", "pg", "pg"],
            700,
            "ScalingReplicaSet",
            "Scaled up replica set pg-0 from 1 to 2",
        ),
    ];
    let report = explain(0, &objects);
    assert_eq!(brief(&report), ["10 change", "? rollback"]);
    assert_eq!(report.timelines[0].restarts[1].when, When::Between(Some(at(10)), Some(at(700))));

    objects.push(event(
        ["Deployment", "pg", "pg"],
        680,
        "ScalingReplicaSet",
        "Scaled up replica set pg-0 from 0 to 1",
    ));
    assert_eq!(brief(&explain(0, &objects)), ["10 change", "680 rollback"]);
}

#[test]
fn a_writer_is_named_only_for_the_last_change_of_a_field() {
    let mut set = workload("StatefulSet");
    set["spec"] = json!({"template": image("3")});
    let fields = json!({"f:spec": {"f:template": {"f:spec": {"f:containers": {"k:{\"name\":\"app\"}": {"f:image": {}}}}}}});
    let revisions = (1..=3).map(|n| revision(n, [n * 10; 2], image(&n.to_string())));
    let objects: Vec<Value> = revisions.chain([written("pipeline", 30, fields, set)]).collect();
    let report = explain(0, &objects);
    let writers: Vec<_> =
        report.timelines[0].restarts.iter().map(|it| it.writers.concat()).collect();
    assert_eq!(writers, ["", "pipeline"]);
}

#[test]
fn a_long_fight_is_listed_in_part() {
    let objects = [
        workload("StatefulSet"),
        revision(9000, [0, 700], image("1")),
        revision(9001, [1, 701], image("2")),
    ];
    let report = explain(0, &objects);
    assert_eq!(brief(&report).last().unwrap(), "701 fight");
    assert!(!report.is_complete() && report.timelines[0].cures.concat().contains("permadiff hold"));
    assert_eq!(brief(&explain(600, &objects)), ["700 fight", "701 fight"]);
}

#[test]
fn a_log_without_objects_names_a_writer_only_if_there_was_one() {
    let write = |user: &str| {
        let target = json!({"apiGroup": "apps", "apiVersion": "v1", "resource": "statefulsets", "namespace": "db", "name": "pg"});
        json!({"kind": "Event", "auditID": user, "stage": "ResponseComplete", "verb": "patch", "user": {"username": user},
               "userAgent": "kubectl/v1.34", "objectRef": target, "stageTimestamp": at(10).to_string()})
    };
    let users = |log: String| {
        let objects = [
            workload("StatefulSet"),
            revision(1, [0, 0], image("1")),
            revision(2, [10, 10], image("2")),
        ];
        let mut evidence = evidence(Comparer::new(), 0, &objects);
        assert!(evidence.add_audit_log(log.as_bytes(), Some("db")).unwrap());
        evidence.explain().timelines[0].restarts[0].users.concat()
    };
    assert_eq!(users(format!("{0}\n{0}\n", write("on-call"))), "on-call");
    assert_eq!(users(format!("{}\n{}\n", write("on-call"), write("pipeline"))), "");
}

#[test]
fn odd_objects_cause_no_panic() {
    let numbers = [i64::MIN, -1, 0, 1, 2, 3, 7, i64::MAX];
    let mut random = fastrand::Rng::with_seed(14);
    for _ in 0..50 {
        let mut objects = vec![workload("StatefulSet"), workload("Deployment")];
        for _ in 0..random.usize(..5) {
            let templates = [
                image("1"),
                image("2"),
                json!({}),
                json!(7),
                json!({"spec": {"containers": "none"}}),
            ];
            let (template, times) =
                (random.choice(templates).unwrap(), [(); 2].map(|()| random.i64(-9..NOON + 9)));
            let [a, b] = [(); 2].map(|()| random.choice(numbers).unwrap());
            objects.push(revision(a, times, template.clone()));
            objects.push(replica_set(&[&a.to_string(), &b.to_string()], times, template));
        }
        let since = random.i64(0..NOON);
        for timeline in explain(since, &objects).timelines {
            assert!(
                timeline
                    .restarts
                    .iter()
                    .all(|it| it.when.latest().is_none_or(|time| time >= at(since)))
            );
        }
    }
}
