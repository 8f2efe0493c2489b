//! Asks the library what differs in meaning, under the proxy's rules and no others.

use permadiff::{Comparer, Ignored, Path, Plan, Reason, Report, Segment, place};
use serde_json::{Value, json};

use super::parts::Part;
use crate::start_order::start_order;

/// The owner of everything in an object, as far as comparing goes.
pub(super) const OWNER: &str = "permadiff-proxy";

/// Where one whole object differs from another.
pub(super) struct Differences(Option<Vec<Path>>);

impl Differences {
    pub fn between(comparer: &Comparer, new: &Value, old: &Value) -> Self {
        let owned = as_owned(comparer, old);
        let report = comparer.compare_with_previous(&without_own_annotations(new), &owned, &owned);
        Self(report.ok().map(|report| changed_paths(comparer, &report, new, old)))
    }

    /// Objects that cannot be compared differ everywhere.
    pub fn touch(&self, part: &Part) -> bool {
        self.0.as_ref().is_none_or(|paths| paths.iter().any(|path| part.meets(path)))
    }

    /// Whether one of these lies at, above or below one of the others.
    pub fn overlap(&self, others: &Self) -> bool {
        // Positions shift from one version of a list to the next, so the list stands for its item.
        let steady = |step: &&Segment| !matches!(step, Segment::Index(_));
        let meet = |a: &Path, b: &Path| {
            let [a, b] = [a, b].map(|path| path.segments().iter().take_while(steady));
            a.zip(b).all(|(a, b)| a == b)
        };
        match (&self.0, &others.0) {
            (Some(ours), Some(theirs)) => ours.iter().any(|a| theirs.iter().any(|b| meet(a, b))),
            _ => self.exist() && others.exist(),
        }
    }

    pub fn exist(&self) -> bool {
        self.0.as_ref().is_none_or(|paths| !paths.is_empty())
    }
}

/// Plans from the view to what the operator made of it.
pub(super) fn plan(comparer: &Comparer, sent: &Value, view: &Value) -> Option<Plan> {
    let view = as_owned(comparer, view);
    comparer.plan_with_previous(&without_own_annotations(sent), &view, &view).ok()
}

/// A report's changes, and two more kinds that must not be taken out of a write: what the library
/// takes for admission's work, which a dry run is to decide, and a new order of starting.
pub(super) fn changed_paths(
    comparer: &Comparer,
    report: &Report,
    new: &Value,
    old: &Value,
) -> Vec<Path> {
    let mut paths: Vec<_> = report.changes().iter().map(|change| change.path().clone()).collect();
    paths.extend(ignored_paths(report, &[Reason::Foreign, Reason::Admission]));
    let containers = Path::from_fields(&["spec", "template", "spec", "containers"]);
    if ignored_paths(report, &[Reason::Reordered]).contains(&containers)
        && start_order(&new["spec"]["template"]) != start_order(&old["spec"]["template"])
        && !place::has_rule_on(comparer, old, &containers)
    {
        paths.push(containers);
    }
    paths
}

pub(super) fn ignored_paths(report: &Report, reasons: &[Reason]) -> Vec<Path> {
    let is_listed = |ignored: &&Ignored| reasons.contains(&ignored.reason());
    report.ignored().iter().filter(is_listed).map(|ignored| ignored.path().clone()).collect()
}

/// The operator saw the whole object, so whatever it left out is a removal, whoever had set it,
/// unless a rule lets that manager win.
fn as_owned(comparer: &Comparer, object: &Value) -> Value {
    let mut owned = without_own_annotations(object);
    if let Some(Value::Array(entries)) = owned.pointer_mut("/metadata/managedFields") {
        let wins = |name: &str| place::ignores_manager(comparer, object, name);
        entries.retain(|entry| entry["manager"].as_str().is_some_and(wins));
        entries.push(json!({"manager": OWNER, "operation": "Update", "fieldsV1": {"f:kind": {}}}));
    }
    owned
}

/// Rules in an annotation would let whoever may patch the object make the proxy drop a change.
fn without_own_annotations(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.retain(|key, _| !key.starts_with("permadiff/"));
    }
    object
}
