//! Markdown and JSON.

use serde_json::{Value, json};

use crate::sandbox::{IMAGE, Sandbox, config_map, stateful_set, with};
use crate::{database, preview};

#[test]
fn markdown_fits_a_comment_and_keeps_what_matters() {
    let render = |version: &str| {
        let text = |n| format!("{n} é {version} ").repeat(10);
        let mut objects: Vec<Value> =
            (0..400).map(|n| config_map(&format!("c{n}"), &text(n))).collect();
        objects.push(with(&stateful_set(), IMAGE, format!("pg:{version}")));
        objects
    };
    let (mut old, new) = (render("16"), render("17"));
    old.push(database("gone", 1));
    let sandbox = Sandbox::new();
    sandbox.objects("old.json", &old).objects("new.json", &new);
    for flag in ["--base", "--live"] {
        let run = sandbox.run(&format!("diff {flag} old.json -f new.json -o markdown")).exits(1);
        assert!((50_000..65_536).contains(&run.stdout.len()), "{}", run.stdout.len());
        assert_eq!(run.stdout.contains("### delete `StatefulSet gone`"), flag == "--base");
        run.prints(r#"| `"pg:16"` | `"pg:17"` |"#).prints("is cut to fit a comment");
    }
}

#[test]
fn names_stay_text() {
    let odd = "\x1b[2J<img>@team;$(id)";
    let old = [database(odd, 1), config_map(odd, "1")];
    let new = [with(&old[0], "/spec/serviceName", "other")];
    preview(&old, &new, "").never_says("\x1b").prints("`kubectl delete statefulset NAME --cascade");
    let run = preview(&old, &new, "-o markdown");
    let lead = run.stdout.split("###").next().unwrap();
    assert!(lead.contains(r"\<img\>\@team") && !lead.contains("<img>"), "{lead}");
}

#[test]
fn json_has_the_causes_and_the_next_step() {
    let new = with(&with(&stateful_set(), IMAGE, "pg:17"), "/spec/serviceName", "other");
    let document = preview(&[stateful_set()], &[new], "-o json").exits(1).json();
    let object = &document["objects"][0];
    assert_eq!((&object["verdict"], &object["podsRestarted"]), (&json!("replace"), &json!(3)));
    assert_eq!(object["causes"], json!([{"cause": "change", "subject": "the image"}]));
    assert!(object["nextStep"].as_str().unwrap().contains("--cascade=orphan"));
}
