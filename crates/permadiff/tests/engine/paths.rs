//! The path syntax.

use permadiff::Path;
use serde_json::json;

fn path(text: &str) -> Path {
    text.parse().unwrap()
}

#[test]
fn every_spelling_prints_in_one_form() {
    for (written, printed) in [
        ("spec.containers[name=pg].args[0]", ""),
        (r#"metadata.annotations["example.com/*"]"#, ""),
        (r#"data["\*"]["a\\b\"c"]["\u000a"][""]"#, ""),
        ("**.ports[port=53,protocol=UDP].a*", ""),
        (r#"a[name=istio-*][*][name="x y"][metadata.name=b]["**"]"#, ""),
        (" .spec.replicas ", "spec.replicas"),
        ("$.spec['a.b'].\"c.d\"", r#"spec["a.b"]["c.d"]"#),
        (r#"a[ name = 'b' , c = "\n\t" ]"#, r#"a[name=b,c="\u000a\u0009"]"#),
        (r#"["spec"].["x"]"#, "spec.x"),
        ("a.'b/c'.''", r#"a["b/c"][""]"#),
    ] {
        let expected = if printed.is_empty() { written } else { printed };
        assert_eq!(path(written).to_string(), expected);
        assert_eq!(path(expected), path(written));
    }
}

#[test]
fn a_bad_path_says_what_to_write() {
    for (text, advice) in [
        ("", "field name is missing"),
        ("a..b", "field name is missing"),
        ("/spec/replicas", "JSON pointer"),
        ("metadata.annotations.example.com/x", "quote a key"),
        ("a[b]", "expected [0]"),
        ("a[0", "`]` is missing"),
        ("a[\"b]", "closing quote"),
        ("a[?(@.name==\"b\")]", "JSONPath"),
        ("a[name==b]", "[name=value]"),
        ("a[=b]", "[name=value]"),
        ("a[b=c,d]", "[port=53,protocol=UDP]"),
        ("a[name=b,name=c]", "named twice"),
        ("a b", "expected `.`"),
        ("a[\u{201c}b\u{201d}]", "curly"),
        (r#"a["\u12"]"#, "four hex"),
    ] {
        let error = text.parse::<Path>().unwrap_err().to_string();
        assert!(error.contains(advice), "{text}: {error}");
    }
}

#[test]
fn a_path_covers_what_lies_at_or_under_it() {
    let place = path("spec.ports[port=53,protocol=UDP].names[1]");
    for covering in [
        "spec",
        "s*.ports[*]",
        "**",
        "**.**.names",
        "spec.**.ports[port=53]",
        "**[protocol=U*].names[1]",
    ] {
        assert!(path(covering).covers(&place), "{covering}");
    }
    for other in [
        "ports",
        "spec.*.names",
        "spec.ports[0]",
        "**[port=54]",
        "**[port=53,x=y]",
        "**.names[0]",
        "**.names[1].more",
    ] {
        assert!(!path(other).covers(&place), "{other}");
    }
    assert!(path("a[*]").covers(&path("a[name=b*]")) && path("a.b*").covers(&path("a.b*.c")));
}

#[test]
fn select_gives_values_with_their_pointers() {
    let object = json!({"a/b": [{"name": "x", "n": 1}, {"name": "y", "n": 2}], "~": {"n": 3}});
    let pointers = |text| {
        path(text).select(&object).into_iter().map(|(pointer, _)| pointer).collect::<Vec<_>>()
    };
    assert_eq!(pointers("**.n"), ["/a~1b/0/n", "/a~1b/1/n", "/~0/n"]);
    assert_eq!(pointers("*[n=2]"), ["/a~1b/1"]);
    assert_eq!(path("*[0].name").select(&object)[0].1, "x");
}

#[test]
fn an_item_is_selected_by_any_scalar_to_its_last_digit() {
    let items = json!([{"a": true}, {"a": 80.0}, {"a": u64::MAX}, {"a": u64::MAX - 1}]);
    for (text, pointer) in
        [("[a=true]", "/0"), ("[a=80]", "/1"), ("[a=18446744073709551614]", "/3")]
    {
        let found: Vec<_> =
            path(text).select(&items).into_iter().map(|(pointer, _)| pointer).collect();
        assert_eq!(found, [pointer]);
    }
}

#[test]
fn a_pattern_covers_only_as_narrow_a_pattern() {
    assert!(path("a[*]").covers(&path("a[0]")) && path("a[name=b*]").covers(&path("a[name=b*]")));
    assert!(!path("a[name=c*]").covers(&path("a[name=b*]")) && !path("a[0]").covers(&path("a[*]")));
}

#[test]
fn a_path_is_taken_apart_and_put_together() {
    let image = path("spec.containers[name=pg].image");
    assert_eq!(image.prefix(2), Path::from_fields(&["spec", "containers"]));
    assert_eq!(image.parent().child("image"), image);
    assert_eq!((image.prefix(9), Path::default().parent()), (image.clone(), Path::default()));
    assert_eq!((image.last_field(), image.parent().last_field()), ("image", "containers"));
    assert!(image.has_field("containers") && !image.has_field("pg"));
    assert_eq!(Path::from_fields(&["a.b", "*"]).to_string(), r#"["a.b"]["\*"]"#);
}

#[test]
fn only_a_path_to_one_fixed_place_has_a_pointer() {
    let place = path(r#"["a/b"]["~"][1][""]"#);
    assert_eq!(place.to_pointer().as_deref(), Some("/a~1b/~0/1/"));
    let object = json!({"a/b": {"~": [0, {"": "found"}]}});
    assert_eq!(place.select(&object), [("/a~1b/~0/1/".to_owned(), &json!("found"))]);
    assert_eq!((place.get(&object), place.child("x").get(&object)), (Some(&json!("found")), None));
    assert_eq!(path("a[name=b]").to_pointer(), None);
}
