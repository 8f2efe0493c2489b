//! The objects and properties that several targets share.

use std::sync::LazyLock;

use permadiff::{Comparer, Path, Report};
use serde_json::{Value, json};

/// The field manager that the targets compare as.
pub const OWNER: &str = "owner";

/// The one real difference between [`DESIRED`] and [`LIVE`].
const IMAGE: &str = "spec.template.spec.containers[name=app].image";

/// A Deployment with a map, keyed lists and an atomic list.
pub static DESIRED: LazyLock<Value> = LazyLock::new(|| {
    deployment(json!({"template": {"spec": {
        "containers": [{"name": "app", "image": "app:2", "ports": [{"containerPort": 80}]}],
        "tolerations": [{"key": "a"}],
    }}}))
});

/// [`DESIRED`] with another image, and with extras that only evidence can judge.
pub static LIVE: LazyLock<Value> = LazyLock::new(|| {
    let ports =
        json!([{"containerPort": 80, "protocol": "TCP"}, {"containerPort": 53, "protocol": "UDP"}]);
    let mut live = deployment(json!({"paused": true, "template": {"spec": {
        "containers": [{"name": "app", "image": "app:1", "ports": ports}, {"name": "<proxy>"}],
        "nodeSelector": {"disk": "ssd"},
        "tolerations": [{"key": "b"}, {"key": "a"}],
    }}}));
    live["metadata"]["labels"]["team"] = "blue".into();
    live["metadata"]["finalizers"] = json!(["keep"]);
    live
});

fn deployment(spec: Value) -> Value {
    let metadata = json!({"name": "web", "labels": {"app": "web"}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})
}

/// A comparer for [`OWNER`].
pub fn owner() -> Comparer {
    Comparer::new().field_manager(OWNER)
}

/// Whether the report names the changed image.
pub fn sees_the_image(report: &Report) -> bool {
    static PATH: LazyLock<Path> = LazyLock::new(|| IMAGE.parse().expect("a valid path"));
    report.changes_under(&PATH).next().is_some()
}

/// Plans the write of [`DESIRED`], checks that no second one is needed, and returns the first report.
pub fn assert_converges(comparer: &Comparer, live: &Value) -> Report {
    assert_write_converges(comparer, &DESIRED, live)
}

/// The same for any two objects of one kind.
pub fn assert_write_converges(comparer: &Comparer, desired: &Value, live: &Value) -> Report {
    let plan = comparer.plan(desired, live).expect("two objects of one kind");
    let after = comparer.compare_values(desired, plan.merged()).expect("still of that kind");
    assert!(after.changes().is_empty(), "after the write: {after}");
    plan.report().clone()
}

/// A path prints as text that parses back to it.
pub fn assert_round_trip(path: &Path) {
    let printed = path.to_string();
    assert_printable(&printed);
    let parsed: Path = printed.parse().expect("a printed path parses");
    assert_eq!(parsed.segments(), path.segments(), "printed as {printed}");
}

/// A message must not be able to move a terminal's cursor or start a forged log line.
pub fn assert_printable(message: &str) {
    assert!(!message.contains(char::is_control), "a control character in {message:?}");
}

/// The lines of a text, whichever of YAML's line breaks it uses. An end of input is on one more.
pub fn most_lines(text: &str) -> usize {
    text.matches(['\n', '\r']).count() + 2
}
