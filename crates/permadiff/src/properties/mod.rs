//! Seeded property tests. `PERMADIFF_SEEDS` sets how many objects each one tries.

mod generate;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{Comparer, Path, Report, Rules, Verdict};
use generate::Generator;

fn for_each_seed(check: impl Fn(u64, &mut Generator, Value)) {
    let seeds = std::env::var("PERMADIFF_SEEDS").map_or(150, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let mut generator = Generator(fastrand::Rng::with_seed(seed));
        let object = generator.object();
        check(seed, &mut generator, object);
    }
}

/// The object as its owner would have created it, with its record.
fn recorded(object: &Value) -> Value {
    Comparer::new().plan(object, &Value::Null).unwrap().merged().clone()
}

fn compare(desired: &Value, live: &Value) -> Report {
    Comparer::new().compare_values(desired, live).unwrap()
}

fn paths(report: &Report) -> BTreeSet<&Path> {
    report.changes().iter().map(|change| change.path()).collect()
}

#[test]
fn an_object_is_in_sync_with_itself() {
    for_each_seed(|seed, _, object| {
        for live in [object.clone(), recorded(&object)] {
            let report = compare(&object, &live);
            assert_eq!(
                (report.verdict(), report.ignored().len()),
                (Verdict::InSync, 0),
                "seed {seed}: {report}"
            );
        }
    });
}

#[test]
fn order_and_spelling_change_no_verdict() {
    for_each_seed(|seed, generator, object| {
        let live = recorded(&object);
        let report = compare(&generator.disguise(&object), &live);
        assert_eq!(report.verdict(), Verdict::InSync, "seed {seed}: {report}");

        let edited = generator.edit(&object);
        let (plain, disguised) =
            (compare(&edited, &live), compare(&generator.disguise(&edited), &live));
        assert_eq!(plain.verdict(), disguised.verdict(), "seed {seed}: {plain}\n{disguised}");
    });
}

#[test]
fn any_altered_value_is_reported_with_or_without_evidence() {
    for_each_seed(|seed, generator, object| {
        let Some(altered) = generator.alter(&object) else { return };
        for live in [object.clone(), recorded(&object)] {
            assert_ne!(compare(&altered, &live).verdict(), Verdict::InSync, "seed {seed}");
        }
    });
}

#[test]
fn a_printed_path_is_a_rule_that_silences_just_its_change() {
    for_each_seed(|seed, generator, object| {
        let (desired, live) = (generator.edit(&object), recorded(&object));
        let report = compare(&desired, &live);
        assert_eq!(
            paths(&report).len(),
            report.changes().len(),
            "seed {seed}: a path stands twice in {report}"
        );
        for path in paths(&report).into_iter().take(4) {
            assert_eq!(&path.to_string().parse::<Path>().unwrap(), path, "seed {seed}");
            let file = json!({"apiVersion": "permadiff/v1", "kind": "Rules", "rules": [{"ignore": [path]}]});
            let comparer = Comparer::new().rules(Rules::parse(&file.to_string(), "test").unwrap());
            let rest = comparer.compare_values(&desired, &live).unwrap();
            let mut expected = paths(&report);
            expected.retain(|other| !path.covers(other));
            assert_eq!(paths(&rest), expected, "seed {seed}: ignoring {path}");
        }
    });
}

#[test]
fn a_patch_gives_the_merged_object_and_that_means_what_desired_does() {
    for_each_seed(|seed, generator, object| {
        let (edited, live) = (generator.edit(&object), recorded(&object));
        let desired = generator.disguise(&edited);
        let plan = Comparer::new().plan(&desired, &live).unwrap();
        let mut patched = live.clone();
        let patch: json_patch::Patch = serde_json::from_value(plan.patch().clone()).unwrap();
        json_patch::patch(&mut patched, &patch)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(&patched, plan.merged(), "seed {seed}");

        let next = compare(&desired, &patched);
        assert_eq!(next.verdict(), Verdict::InSync, "seed {seed}: {}\nleft {next}", plan.report());
        let foreign: Vec<_> =
            next.ignored().iter().filter(|rest| rest.reason() == crate::Reason::Foreign).collect();
        assert!(foreign.is_empty(), "seed {seed}: {}\nmissed {foreign:?}", plan.report());
    });
}

#[test]
fn the_record_and_the_previous_manifest_are_equally_good_evidence() {
    for_each_seed(|seed, generator, object| {
        let desired = generator.edit(&object);
        let by_previous =
            Comparer::new().compare_with_previous(&desired, &object, &object).unwrap();
        assert_eq!(
            compare(&desired, &recorded(&object)).verdict(),
            by_previous.verdict(),
            "seed {seed}"
        );
    });
}
