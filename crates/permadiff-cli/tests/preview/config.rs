//! The links from ConfigMaps and Secrets to pods.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, config_map, secret, stateful_set, with};
use crate::{merged, preview};

/// A database that reads the ConfigMap `conf` and the Secret `login`.
fn reader(template_annotations: Value) -> Value {
    let volumes = json!([
        {"name": "a", "configMap": {"name": "conf"}},
        {"name": "b", "secret": {"secretName": "login"}},
    ]);
    let template =
        json!({"metadata": {"annotations": template_annotations}, "spec": {"volumes": volumes}});
    merged(&stateful_set(), json!({"spec": {"template": template}}))
}

fn hashing(digit: &str) -> Value {
    reader(json!({"checksum/config": digit.repeat(64)}))
}

#[test]
fn a_checksum_is_traced_to_its_object() {
    let old = [hashing("a"), config_map("conf", "1"), secret("one")];
    preview(&old, &[hashing("b"), config_map("conf", "2"), secret("two")], "")
        .prints("pg restarts because ConfigMap conf changes.")
        .prints("update  ConfigMap conf: used by pg")
        .never_says("aaaa");
    preview(&old, &[hashing("b"), config_map("conf", "1"), secret("one")], "")
        .prints("because the annotation checksum/config changes")
        .never_says("needless");
}

#[test]
fn a_checksum_of_a_whole_manifest_follows_its_version_label() {
    let labelled =
        |chart| with(&config_map("conf", "1"), "/metadata/labels", json!({"chart": chart}));
    preview(&[hashing("a"), labelled("pg-1")], &[hashing("b"), labelled("pg-2")], "")
        .prints("Only cause: the label chart.");
}

#[test]
fn pods_that_keep_old_or_lose_their_configuration_are_named() {
    let old = [reader(json!({})), config_map("conf", "1"), secret("one")];
    preview(&old, &[reader(json!({})), secret("two")], "--fail-on roll")
        .exits(0)
        .prints("pg uses Secret login, which changes, and will not restart.")
        .prints("pg uses ConfigMap conf, which is deleted.");
    preview(&[config_map("conf", "1")], &[config_map("conf", "2")], "").prints(
        "Restarts no pods, unless an operator or a workload elsewhere follows ConfigMap conf.",
    );
}

#[test]
fn reloader_turns_a_change_of_data_into_a_roll() {
    let annotations = json!({"reloader.stakater.com/auto": "true"});
    let workload = with(&reader(json!({})), "/metadata/annotations", annotations);
    let [old, new] = ["1", "2"].map(|value| [workload.clone(), config_map("conf", value)]);
    preview(&old, &new, "--fail-on roll")
        .exits(1)
        .prints("Restarts 3 pods: pg (3).\npg restarts because ConfigMap conf (which Reloader follows) changes.");

    let [old, new] = [old, new].map(|[workload, config]| {
        [with(&workload, "/metadata/namespace", "a"), with(&config, "/metadata/namespace", "b")]
    });
    preview(&old, &new, "--fail-on roll").exits(0);
}

#[test]
fn generated_values_are_pointed_out_and_never_shown() {
    let render = |password, dice| [secret(password), reader(json!({"rollme": dice}))];
    let (old, new) = (render("x7Kq9mPz2L", "a8Fk2"), render("p4Zr1wQn8T", "q3Lm9"));
    for format in ["text", "markdown", "json"] {
        preview(&old, &new, &format!("-v -o {format}"))
            .prints("the annotation rollme of StatefulSet pg, data.password of Secret login")
            .prints("render the same chart and values twice")
            .never_says("x7Kq")
            .never_says("p4Zr");
    }
    preview(&[secret("summer")], &[secret("winter")], "").never_says("generated");
}

#[test]
fn what_masks_and_rules_hide_is_not_called_unchanged_without_a_word() {
    let masked = merged(&secret(""), json!({"stringData": null, "data": {"password": "++++++++"}}));
    Sandbox::new()
        .diff(&masked, &masked, "")
        .prints("data.password is masked, so it is not comparable");
    let masked = [masked];
    preview(&masked, &masked, "")
        .prints("Secret login has masked values, which are not comparable.");

    let rules = r#"[{"ignore": ["spec.template.metadata.annotations"]}]"#;
    let rules = format!(r#"{{"apiVersion": "permadiff/v1", "kind": "Rules", "rules": {rules}}}"#);
    let sandbox = Sandbox::new();
    sandbox.objects("old.json", [&hashing("a")]).objects("new.json", [&hashing("b")]);
    sandbox
        .write("rules.yaml", rules)
        .run("diff --base old.json -f new.json --rules rules.yaml")
        .exits(0)
        .prints("A tool that writes it restarts the pods.");
}

#[test]
fn a_checksum_that_names_its_kind_is_not_put_down_to_another() {
    let hashed = |digit: &str| reader(json!({"checksum/secret": digit.repeat(64)}));
    preview(&[hashed("a"), config_map("conf", "1")], &[hashed("b"), config_map("conf", "2")], "")
        .prints("pg restarts because the annotation checksum/secret changes.");
}

#[test]
fn a_config_map_with_a_generated_name_is_compared_with_its_forerunner() {
    let render = |name: &str, value| {
        let pointer = "/spec/template/spec/volumes/0/configMap/name";
        [with(&reader(json!({})), pointer, name), config_map(name, value)]
    };
    preview(&render("conf-7g2k9m4t5b", "1"), &render("conf-h8d6f2c9kt", "2"), "")
        .prints("pg restarts because ConfigMap conf-h8d6f2c9kt changes.")
        .prints("takes the place of conf-7g2k9m4t5b\n  data.key: \"1\" -> \"2\"");
}
