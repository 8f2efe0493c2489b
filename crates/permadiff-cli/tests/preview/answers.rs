//! What the report leads with, and what fails the check.

use serde_json::{Value, json};

use crate::sandbox::{IMAGE, config_map, reordered_stateful_set, stateful_set, widget, with};
use crate::{database, merged, preview};

#[test]
fn a_version_label_is_told_once() {
    let render = |version: &str| {
        let marks = json!({"metadata": {"labels": {"helm.sh/chart": version}}});
        let workloads = [database("pg-primary", 1), database("pg-read", 2)]
            .map(|it| merged(&it, json!({"spec": {"template": marks}})));
        let others = (0..11).map(|n| config_map(&format!("c{n}"), "1"));
        Vec::from_iter(workloads.into_iter().chain(others).map(|it| merged(&it, marks.clone())))
    };
    let run = preview(&render("pg-1"), &render("pg-2"), "").exits(1).never_says("c10");
    let answer = "Restarts 3 pods: pg-primary (1), pg-read (2). Only cause: the label helm.sh/chart.\n\
                  Deletes nothing. 11 more objects change only that label.\n";
    assert!(run.stdout.starts_with(answer), "{}", run.stdout);
    run.prints("(needless)").prints("alike  13 objects\n");
    preview(&render("pg-1"), &render("pg-2"), "-v").prints("update  ConfigMap c10");
    preview(&render("pg-1"), &render("pg-1"), "").exits(0).prints("13 objects stay unchanged.");
}

#[test]
fn a_deleted_workload_comes_first_in_every_format() {
    let claims = json!({"spec": {
        "volumeClaimTemplates": [{"metadata": {"name": "data"}}],
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"},
    }});
    let old = [stateful_set(), config_map("c", "1"), merged(&database("gone", 2), claims)];
    let new = [with(&stateful_set(), IMAGE, "pg:17")];
    for format in ["text", "markdown", "json"] {
        let run = preview(&old, &new, &format!("-o {format}")).exits(1);
        let words = "Deletes StatefulSet gone (deletes 2 pods; deletes 2 claims with their data) and ConfigMap c.";
        assert!(run.stdout.find(words).is_some_and(|at| at < 20), "{}", run.stdout);
    }
    assert_eq!(preview(&old, &new, "-o json").column("verdict"), ["delete", "delete", "roll"]);
}

#[test]
fn each_kind_of_step_has_its_answer_and_its_gate() {
    let pg = stateful_set();
    let spec = |spec: Value| merged(&pg, json!({"spec": spec}));
    let pod = |pod: Value| spec(json!({"template": {"spec": pod}}));
    let on_delete = spec(json!({"updateStrategy": {"type": "OnDelete"}}));
    let claim = |size: &str| {
        let spec = json!({"resources": {"requests": {"storage": size}}});
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec})
    };
    let tagged = |tag| widget("example.com", "w", ["a", tag]);
    for (old, new, answer, gates) in [
        (pod(json!({"priority": 1})), pg.clone(), "pg restarts because priority changes.", "roll"),
        (pg.clone(), reordered_stateful_set(), "Only cause: the order of env.", "roll"),
        (pod(json!({"affinity": {}})), pg.clone(), "Only cause: the spelling of affinity.", "roll"),
        (pg.clone(), database("pg", 0), "Stops all 3 pods of pg.", "delete update"),
        (on_delete.clone(), with(&on_delete, IMAGE, "pg:17"), "outdated until deleted", "roll"),
        (tagged("b"), tagged("c"), "Widget w: its operator decides", "roll update"),
        (pg.clone(), spec(json!({"serviceName": "b"})), "pg --cascade=orphan` first", "replace"),
        (claim("1Gi"), claim("2Gi"), "Updates PersistentVolumeClaim data.", "update"),
        (claim("2Gi"), claim("1Gi"), "Next step: undo the change", "replace"),
        (config_map("a", "1"), config_map("b", "1"), "Creates ConfigMap b.", "create delete"),
    ] {
        let (old, new) = ([old], [new]);
        let run = preview(&old, &new, "").exits(1).prints(answer);
        if gates.contains("roll") || answer.starts_with("Stops") {
            run.never_says("Restarts no pods");
        }
        for gate in ["roll", "replace", "delete", "update", "create", "none"] {
            let code = preview(&old, &new, &format!("--fail-on {gate}")).code;
            assert_eq!(code, i32::from(gates.contains(gate)), "{answer} with {gate}");
        }
    }
}

#[test]
fn hooks_and_kept_objects_are_not_replaced_or_deleted() {
    let annotated = |object: &Value, key: &str, value: &str| {
        merged(object, json!({"metadata": {"annotations": {key: value}}}))
    };
    let job =
        merged(&stateful_set(), json!({"apiVersion": "batch/v1", "kind": "Job", "spec": null}));
    let job = with(&job, "/spec", json!({"template": stateful_set()["spec"]["template"]}));
    let job = annotated(&job, "helm.sh/hook", "pre-install, pre-upgrade");
    let test = |name| annotated(&config_map(name, "1"), "helm.sh/hook", "test");
    let kept = annotated(&config_map("kept", "1"), "helm.sh/resource-policy", "keep");
    let new = [with(&job, IMAGE, "pg:17"), test("test-b")];
    preview(&[job, test("test-a"), kept], &new, "--fail-on replace,delete,create")
        .exits(0)
        .prints("Runs 1 hook: Job pg (pre-upgrade).")
        .prints("No longer renders ConfigMap kept");
}

#[test]
fn the_namespace_flag_only_fills_in_and_a_move_is_a_deletion() {
    let placed = |namespace| with(&config_map("c", "1"), "/metadata/namespace", namespace);
    preview(&[config_map("c", "1")], &[placed("db")], "-n db").exits(0);
    preview(&[config_map("c", "1")], &[placed("web")], "-n db").prints("Deletes ConfigMap db/c.");
}

#[test]
fn a_quoted_number_gets_no_forecast() {
    let quoted = with(&database("pg", 2), "/spec/replicas", "2");
    let run = preview(&[database("pg", 2)], &[quoted], "").exits(2).never_says("Stops");
    let said = run.stdout + &run.stderr;
    assert!(
        said.contains("new.json:1") && said.contains("spec.replicas is read as text"),
        "{said}"
    );
}

#[test]
fn a_render_that_failed_or_a_wrong_flag_is_no_answer() {
    let objects = [stateful_set()];
    preview(&objects, &[], "").fails("new.json: found no Kubernetes objects");
    preview(&[], &objects, "").exits(1).warns("old.json: found no Kubernetes objects");
    preview(&objects, &objects, "-o patch").fails("--base cannot be used with -o patch");
    preview(&objects, &objects, "--live old.json").fails("cannot be used with");
}
