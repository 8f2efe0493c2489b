use serde_json::{Value, json};

use super::limits::{MAX_DEPTH, MAX_MAPS, MAX_VALUES};
use super::*;

fn values(text: &str) -> Vec<Value> {
    parse(text)
        .unwrap_or_else(|error| panic!("{text:?}: {error}"))
        .into_iter()
        .map(Document::into_value)
        .collect()
}

fn refusal(text: &str) -> String {
    let error = parse(text).map(drop).unwrap_err();
    format!("{}: {error}", error.line())
}

/// Lines of `YAML => JSON`. The command's cluster tests hold the real kubectl to the same table.
#[test]
fn values_mean_what_they_mean_to_kubectl() {
    for line in include_str!("kubectl-values.txt").lines() {
        let (yaml, expected) = line.rsplit_once(" => ").unwrap();
        let read = parse(&format!("v: {yaml}")).map(|documents| documents[0].value()["v"].clone());
        assert_eq!(read.ok(), serde_json::from_str(expected).ok(), "{line}");
    }
}

#[test]
fn empty_documents_are_dropped() {
    assert_eq!(
        values("---\n# Source: a\n---\na: 1\n...\n---\nnull\n--- # b\nb: 2\n---"),
        [json!({"a": 1}), json!({"b": 2})]
    );
    assert!(values("").is_empty());
}

#[test]
fn line_ends_and_byte_order_marks_do_not_reach_values() {
    let text = "\u{feff}a: |\r\n  x\r\n  y\r\n---\r\n\u{feff}b: |\r\n  z";
    assert_eq!(values(text), [json!({"a": "x\ny\n"}), json!({"b": "z\n"})]);
}

#[test]
fn json_may_be_concatenated_or_turn_out_to_be_yaml() {
    let text = "{\"a\": [1.0, -2e-1, null, true, \"yes\", \"\\\"\\ud83d\\ude00\\\\\"], \"<<\": {}}{\"b\":false}";
    assert_eq!(
        values(text),
        [json!({"a": [1, -0.2, null, true, "yes", "\"😀\\"], "<<": {}}), json!({"b": false})]
    );
    assert_eq!(values("{\"a\": 1}\n---\n{b: yes}"), [json!({"a": 1}), json!({"b": true})]);
}

#[test]
fn keys_and_items_know_their_lines() {
    for text in [
        "\na:\n  b/c:\n  - 1\n  - d: 2\n    d: 3\n",
        "\n{\"a\":\n{\"b/c\":\n[1,\n{\"d\": 2,\n\"d\": 3}]}}",
    ] {
        let document = &parse(text).unwrap()[0];
        let lines = ["", "/a/b~1c", "/a/b~1c/0", "/a/b~1c/1", "/a/b~1c/1/d", "/a/b~1c/1/absent"]
            .map(|pointer| document.line_of(pointer));
        assert_eq!(lines, [2, 3, 4, 5, 6, 5]);
        assert_eq!(document.duplicate_keys(), [("/a/b~1c/1/d".to_owned(), 6)]);
    }
}

#[test]
fn overriding_a_merged_key_is_no_duplicate() {
    assert!(parse("a: &a {x: 1}\nb: {<<: *a, x: 2}").unwrap()[0].duplicate_keys().is_empty());
}

#[test]
fn list_items_come_one_by_one() {
    let mut seen = Vec::new();
    let text = "apiVersion: v1\nitems:\n- &a\n  x: 1\n- <<: *a\n  items: [2]\nkind: List\n";
    for_each_object(text, |document| {
        seen.push((document.line_of("/items"), document.into_value()))
    })
    .unwrap();
    assert_eq!(
        seen,
        [
            (4, json!({"x": 1})),
            (6, json!({"x": 1, "items": [2]})),
            (2, json!({"apiVersion": "v1", "items": [], "kind": "List"}))
        ]
    );
}

#[test]
fn faults_name_line_and_cause_but_no_value() {
    for (text, expected) in [
        ("a:\n\tb: hunter2", "2: found a tab"),
        ("a: 1\nb: hunter2: x", "2: a key cannot start here"),
        ("a: 1\nb: *hunter2", "2: an alias has no anchor"),
        ("a: 1\nb: @hunter2", "2: a value starts with a character that YAML reserves"),
        ("a:\n\u{a0}b: hunter2", "2: a key is indented with a no-break space"),
        ("a: x\n\tb: hunter2", "2: found a tab"),
        ("a: &x [*x]", "1: an alias stands inside"),
        ("a: &x 1\n---\nb: *x", "3: an alias"),
        ("a: 1\nb: {{ hunter2 }}", "2: a map or list cannot be a key"),
        ("a: 1\nb: hunter2\0", "2: found a NUL byte"),
        ("a: 1\nb: \u{1}hunter2", "2: found a control character"),
        ("{\"a\": 1\n\"b\": \"hunter2\"}", "2: invalid JSON: expected `,` or `}`"),
        ("{\"a\":\n\"hunter2", "2: invalid JSON: the text ends early"),
    ] {
        let message = refusal(text);
        assert!(
            message.starts_with(expected) && !message.contains("hunter2"),
            "{text:?}: {message}"
        );
    }
}

#[test]
fn nesting_is_limited() {
    let styles: [fn(usize) -> String; 3] = [
        |n| "[".repeat(n) + &"]".repeat(n),
        |n| "[".repeat(n) + "a" + &"]".repeat(n),
        |n| "- ".repeat(n) + "a",
    ];
    for nested in styles {
        assert_eq!(values(&nested(MAX_DEPTH)).len(), 1);
        for depth in [MAX_DEPTH + 1, 100_000] {
            assert!(refusal(&nested(depth)).contains("limit of 100 levels"));
        }
    }
    let within = |depth: usize, text: &str| "[".repeat(depth) + text + &"]".repeat(depth);
    let aliased = |depth| format!("a: &a {}\nb: {}", within(60, ""), within(depth, "*a"));
    assert_eq!(values(&aliased(39)).len(), 1);
    assert!(refusal(&aliased(40)).contains("limit of 100 levels"));
}

#[test]
fn the_size_of_one_object_is_limited() {
    let list =
        |item: &str, count: usize| format!("{{\"items\":[{}]}}", vec![item; count].join(","));
    assert!(parse(&list("1", MAX_VALUES - 2)).is_ok());
    assert!(refusal(&list("1", MAX_VALUES - 1)).contains("limit of 500000 values"));
    let maps = list("{\"a\":1}", MAX_MAPS);
    assert!(refusal(&maps).contains("limit of 100000 maps"));
    assert_eq!(for_each_object(&maps, drop), Ok(()));
}

#[test]
fn alias_expansion_is_limited() {
    let level = |n: usize| format!("k{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","));
    assert!(
        refusal(&format!("k0: &a0 x\n{}", (1..12).map(level).collect::<String>()))
            .contains("aliases")
    );
    assert!(
        refusal(&format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(200)))
            .contains("16 MiB")
    );
    let long_key = format!("a: &a\n  ? {}\n  : 1\nb: [{}]", "x".repeat(100_000), "*a,".repeat(200));
    assert!(refusal(&long_key).contains("16 MiB"));
}

#[test]
fn a_fault_has_a_column_in_characters() {
    for (text, place) in [
        ("a: 1\né: \0", (2, 4)),
        ("a: 1\nb: @", (2, 4)),
        ("a:\n    b: x\n  \tc: z", (3, 3)),
        ("{\"a\":\n  1e999}", (2, 3)),
    ] {
        let error = parse(text).unwrap_err();
        assert_eq!((error.line(), error.column()), place, "{text:?}: {error}");
    }
}

#[test]
fn an_anchored_scalar_can_be_a_key_and_a_key_can_be_anchored() {
    assert_eq!(
        values("&k a: &n 1\nb: {*k : *k, *n : 2}"),
        [json!({"a": 1, "b": {"a": "a", "1": 2}})]
    );
}

#[test]
fn only_the_first_hundred_duplicates_are_listed() {
    let document = &parse(&format!("\n{}", "a: 1\n".repeat(200))).unwrap()[0];
    assert_eq!((document.line(), document.duplicate_keys().len()), (2, 100));
}
