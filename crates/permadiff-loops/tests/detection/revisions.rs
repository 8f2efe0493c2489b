use permadiff_loops::{Detector, Finding};
use serde_json::{Value, json};

use crate::support::*;

/// The suspects for a StatefulSet made at minute `created`, whose revisions came a minute apart.
fn suspects(created: usize, revisions: &[(i64, Value)]) -> Vec<Finding> {
    let mut detector = Detector::new();
    let mut set = workload("StatefulSet", json!({}));
    set["metadata"]["creationTimestamp"] = json!(minute(created).to_string());
    detector.stored(set, time(10));
    for (index, (number, container)) in revisions.iter().enumerate() {
        let revision = json!({"revision": number, "data": workload("StatefulSet", container.clone()), "metadata": {
            "name": format!("db-{index}"), "namespace": "shop", "creationTimestamp": minute(index).to_string(),
            "ownerReferences": [{"kind": "StatefulSet", "name": "db", "controller": true}],
        }});
        detector.revision(&revision, time(10));
    }
    detector.take_suspects(time(10))
}

fn image(tag: i64) -> Value {
    json!({"image": format!("app:{tag}")})
}

#[test]
fn revisions_that_differ_in_order_make_a_suspect() {
    let suspect = only(suspects(0, &[(2, env("AB")), (1, env("BA"))]));
    assert_eq!(gist(&suspect), "reorder: spec.template.spec.containers[name=app].env");
    assert!(suspect.is_suspect());
}

#[test]
fn revisions_that_differ_in_a_timestamp_make_a_suspect() {
    let stamped =
        |at: i64| (at, json!({"env": [{"name": "AT", "value": minute(at as usize).to_string()}]}));
    assert!(gist(&only(suspects(0, &[1, 2, 3, 4].map(stamped)))).starts_with("churn: "));
}

#[test]
fn revisions_that_keep_being_reused_make_a_suspect() {
    assert!(gist(&only(suspects(0, &[(41, image(1)), (40, image(2))]))).starts_with("unknown: "));
}

#[test]
fn a_set_younger_than_its_revision_is_a_suspect() {
    assert_eq!(gist(&only(suspects(9, &[(1, image(1))]))), "recreate: ");
}

#[test]
fn rollouts_a_rollback_and_a_trimmed_history_do_not() {
    assert_quiet(suspects(0, &[1, 2, 3, 4, 5].map(|number| (number, image(number)))));
    assert_quiet(suspects(0, &[(3, image(1)), (2, image(2))]));
    assert_quiet(suspects(0, &[(40, image(1)), (41, image(2))]));
}
