use permadiff::Comparer;
use serde_json::{Value, json};

use super::stream::{self, Framing, Piece, Splitter};
use super::*;

fn deployment(pod: Value) -> Value {
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}, "spec": {"template": {"spec": pod}}})
}

fn stored_with_echo(sent: &Value, stored: &Value) -> Value {
    annotated(stored, Echo::between(&Comparer::new(), sent, stored).to_annotation().as_deref())
}

fn sent() -> Value {
    let resources = json!({"requests": {"cpu": "100m"}});
    deployment(json!({
        "containers": [{"name": "b", "image": "b:1", "resources": resources}, {"name": "a", "image": "a:1"}],
        "tolerations": [{"key": "own"}],
    }))
}

fn admitted() -> Value {
    let resources = json!({"requests": {"cpu": "250m"}, "limits": {"cpu": "250m"}});
    let mut object = deployment(json!({
        "containers": [
            {"name": "mesh", "image": "mesh:1"}, {"name": "a", "image": "a:1"},
            {"name": "b", "image": "b:1", "resources": resources},
        ],
        "tolerations": [{"key": "own"}, {"key": "arch"}],
    }));
    object["metadata"]["annotations"] = json!({"adjusted": "yes"});
    object
}

#[test]
fn the_view_is_what_was_sent() {
    assert_eq!(View::of(stored_with_echo(&sent(), &admitted())).object, sent());
}

#[test]
fn an_annotation_of_version_1_still_opens() {
    let text = include_str!("annotation-v1.json").trim();
    assert_eq!(View::of(annotated(&admitted(), Some(text))).object, sent());
}

#[test]
fn defaults_are_shown_even_where_admission_overrode_them() {
    let sent = deployment(json!({"containers": [{"name": "a", "image": "a:1"}]}));
    let stored = |policy: &str, context: Value| {
        let container =
            json!({"name": "a", "image": "a:1", "imagePullPolicy": policy, "resources": {}});
        deployment(
            json!({"containers": [container], "dnsPolicy": "ClusterFirst", "securityContext": context}),
        )
    };
    let usual = stored("IfNotPresent", json!({}));
    assert_eq!(Echo::between(&Comparer::new(), &sent, &usual), Echo::default());
    assert_eq!(
        View::of(stored_with_echo(&sent, &stored("Always", json!({"runAsUser": 1})))).object,
        usual
    );
}

#[test]
fn other_peoples_edits_are_shown() {
    let mut stored = stored_with_echo(&sent(), &admitted());
    let pod = &mut stored["spec"]["template"]["spec"];
    pod["containers"][2]["resources"]["requests"]["cpu"] = "2".into();
    pod["containers"][2]["resources"]["limits"]["memory"] = "1Gi".into();
    pod["tolerations"] = json!([{"key": "new"}, {"key": "own"}, {"key": "arch"}]);
    let pod = &View::of(stored).object["spec"]["template"]["spec"];
    assert_eq!(
        pod["containers"][0]["resources"],
        json!({"requests": {"cpu": "2"}, "limits": {"memory": "1Gi"}})
    );
    assert_eq!(pod["tolerations"], json!([{"key": "new"}, {"key": "own"}]));
}

#[test]
fn restoring_puts_back_all_but_the_order_and_spares_new_values() {
    let view = View::of(stored_with_echo(&sent(), &admitted()));
    let mut object = sent();
    object["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] =
        "1".into();
    object["spec"]["template"]["spec"].as_object_mut().unwrap().remove("tolerations");
    view.restore(&mut object, |_| true);
    let pod = &object["spec"]["template"]["spec"];
    assert_eq!(pod["containers"][0]["name"], "mesh");
    assert_eq!(
        pod["containers"][1]["resources"],
        json!({"requests": {"cpu": "1"}, "limits": {"cpu": "250m"}})
    );
    assert_eq!(pod["tolerations"], json!([{"key": "arch"}]));
    assert_eq!(object["metadata"], admitted()["metadata"]);
}

#[test]
fn a_value_that_differs_between_two_answers_may_be_any() {
    let stamped = |stamp: &str| deployment(json!({"hostname": stamp, "subdomain": "fixed"}));
    let sent = deployment(json!({}));
    let mut echo = Echo::between(&Comparer::new(), &sent, &stamped("1"));
    echo.allow_stamps(&stamped("2"));
    assert_eq!(echo.shown(&stamped("3")), sent);
    let edited = deployment(json!({"subdomain": "edited"}));
    assert_eq!(echo.shown(&edited), edited);
}

#[test]
fn the_annotation_never_holds_a_credential() {
    let with = |value: &str| {
        deployment(
            json!({"containers": [{"name": "a", "env": [{"name": "DB_PASSWORD", "value": value}]}]}),
        )
    };
    let stored = stored_with_echo(&with("hunter2-hunter2"), &with("vault:db"));
    assert!(!stored.to_string().contains("hunter2"), "{stored}");
}

#[test]
fn an_annotation_that_is_damaged_newer_or_oversteps_is_hidden_and_has_no_effect() {
    let edit = |v: u64, at: Value| {
        json!({"v": v, "edits": [{"at": at, "stored": "*", "sent": "x"}]}).to_string()
    };
    for text in [
        "{".to_owned(),
        edit(2, json!(["spec"])),
        edit(1, json!([])),
        edit(1, json!(["metadata", "name"])),
        edit(1, json!(["metadata"])),
        json!({"v": 1, "edits": [{"at": ["spec"], "order": {"keys": [], "positions": [9]}}]})
            .to_string(),
    ] {
        assert_eq!(View::of(annotated(&admitted(), Some(&text))).object, admitted(), "{text}");
    }
}

fn streamed(framing: Framing, text: &str, chunk: usize) -> String {
    let (mut splitter, mut output) = (Splitter::new(framing), Vec::new());
    for chunk in text.as_bytes().chunks(chunk) {
        splitter.feed(chunk, |piece| match piece {
            Piece::Object(object) if stream::may_have_echo(object) => {
                drop(stream::show(object, &mut output))
            }
            Piece::Object(bytes) | Piece::Between(bytes) | Piece::TooLarge(bytes) => {
                output.extend(bytes)
            }
        });
    }
    output.extend(splitter.finish());
    String::from_utf8(output).unwrap()
}

#[test]
fn an_answer_is_echoed_however_it_is_cut_up() {
    let [stored, view] = [stored_with_echo(&sent(), &admitted()), sent()].map(|mut object| {
        object["status"] = json!({"note": "}]\"{\\"});
        object["metadata"]["managedFields"] = json!([{"fieldsV1": {"f:permadiff/echo": {}}}]);
        object
    });
    for framing in [Framing::Object, Framing::Watch, Framing::List] {
        let frame = |object: &Value| match framing {
            Framing::Object => object.to_string(),
            Framing::Watch => format!("{}\n", json!({"type": "ADDED", "object": object})).repeat(2),
            Framing::List => {
                json!({"items": [object, {"a": "["}, object], "metadata": {"continue": "{"}})
                    .to_string()
            }
        };
        for chunk in [1, 2, 7, 100, 10_000] {
            assert_eq!(
                streamed(framing, &frame(&stored), chunk),
                frame(&view),
                "{framing:?} by {chunk}"
            );
        }
    }
}

#[test]
fn an_object_that_is_too_large_or_cut_short_passes_whole() {
    let huge =
        json!({"items": [{"permadiff/echo": "x".repeat(9 << 20), "b": {"c": {}}}, {}]}).to_string();
    assert!(streamed(Framing::List, &huge, 1 << 16) == huge);
    assert_eq!(streamed(Framing::Watch, r#"{"object":{"a":"#, 3), r#"{"object":{"a":"#);
}
