use permadiff_loops::{Detector, LogReader};
use serde_json::{Value, json};

use crate::support::*;
use crate::{audit, postgres, solr};

#[test]
fn other_text_is_not_recognised() {
    for text in [
        "",
        "The operator says \"new statefulset's pod affinity does not match the current one\".",
        "apiVersion: v1\nkind: List\nitems:\n-   name: a\n",
        "\u{0}\u{1}\u{2}",
    ] {
        assert!(!LogReader::new(Detector::new()).read(text.as_bytes()).unwrap(), "{text}");
    }
}

#[test]
fn damaged_logs_give_findings_that_can_be_printed() {
    const SPLINTERS: &[&str] = &[
        "{",
        "}",
        "[",
        "]",
        "\"",
        "\\",
        "\n",
        "é",
        ": ",
        " != ",
        "(",
        "&",
        "99999999999",
        "null",
        "msg=",
    ];
    let old = postgres::old_diff(
        "Template.Spec.SecurityContext: &v1.PodSecurityContext{Sysctls:[]v1.Sysctl{}} != nil",
    );
    let audited = audit::lines(audit::reordering());
    let mut random = fastrand::Rng::with_seed(5);
    let mut findings = 0;
    for log in
        [postgres::LABELS, postgres::AUTOPILOT, solr::SPELLING, solr::AUTOPILOT, &old, &audited]
    {
        for _ in 0..60 {
            let mut bytes = log.as_bytes().to_vec();
            for _ in 0..random.usize(1..20) {
                let start = random.usize(..=bytes.len());
                let end = (start + random.usize(..8)).min(bytes.len());
                bytes.splice(start..end, SPLINTERS[random.usize(..SPLINTERS.len())].bytes());
            }
            bytes.truncate(random.usize(bytes.len() / 2..=bytes.len()));
            findings += explain(bytes)
                .iter()
                .filter(|finding| json!(finding)["advice"].is_string())
                .count();
        }
    }
    assert!(findings > 100, "{findings}");
}

#[test]
fn audited_objects_may_have_any_shape() {
    fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
        let items = value
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
            .map(|(index, item)| (index.to_string(), item));
        let fields =
            value.as_object().into_iter().flatten().map(|(key, field)| (key.clone(), field));
        items.chain(fields).for_each(|(key, child)| pointers(child, format!("{at}/{key}"), found));
        found.push(at);
    }
    let mut all = Vec::new();
    pointers(&audit::reordering()[0], String::new(), &mut all);
    for pointer in all {
        for wrong in [json!(null), json!(-1), json!("é"), json!([[]])] {
            let mut events = audit::reordering();
            *events[1].pointer_mut(&pointer).unwrap() = wrong;
            assert!(explain(audit::lines(events)).len() <= 1, "{pointer}");
        }
    }
}
