//! Compares two versions of an object, and labels each difference as one of order, of spelling or
//! of meaning.

use permadiff::{Comparer, Ignored, Path, Reason, Report, Rules, Segment};
use serde_json::{Value, json};

use crate::finding::{Cause, Difference};
use crate::shuffle;

/// Compares two loose values as quantities, as durations and as JSON, each in a field of that name.
const SPELLING_RULES: &str = "
apiVersion: permadiff/v1
kind: Rules
rules:
- compare: {spec.quantity: quantity, spec.duration: duration, spec.json: json}
";

/// Fields that tell one list item from another, best first.
pub(crate) const IDENTIFYING_FIELDS: &[&str] =
    &["name", "key", "mountPath", "containerPort", "port", "host", "ip", "path", "topologyKey"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DeltaKind {
    Reordered,
    Respelled,
    /// The server filled in a value that was left out.
    Defaulted,
    Changed,
}

impl DeltaKind {
    /// The cause of a loop that consists of such differences, if it follows from the kind alone.
    pub(crate) fn cause(self) -> Option<Cause> {
        match self {
            Self::Reordered => Some(Cause::Reorder),
            Self::Respelled => Some(Cause::Respell),
            Self::Defaulted | Self::Changed => None,
        }
    }
}

/// One difference. `old` is the earlier or the live side, and `new` the later or the desired one.
#[derive(Clone, Debug)]
pub(crate) struct Delta {
    pub path: Path,
    pub kind: DeltaKind,
    pub old: Option<Value>,
    pub new: Option<Value>,
}

impl Delta {
    pub(crate) fn into_desired_and_live(self) -> Difference {
        Difference::between(self.path, self.new, self.old)
    }

    pub(crate) fn into_both_values(self) -> Difference {
        Difference::among(self.path, [self.old, self.new].map(Option::unwrap_or_default))
    }
}

#[derive(Clone)]
pub(crate) struct Differ {
    comparer: Comparer,
    spellings: Comparer,
}

impl Differ {
    pub(crate) fn new(comparer: Comparer) -> Self {
        let rules = Rules::parse(SPELLING_RULES, "spellings").expect("the built-in rule is valid");
        Self { comparer: comparer.show_credentials(false), spellings: Comparer::new().rules(rules) }
    }

    /// How a stored object changed.
    pub(crate) fn versions(&self, old: &Value, new: &Value) -> Vec<Delta> {
        let report = self.comparer.compare_versions(new, old);
        let mut deltas = report.map(|report| self.deltas(&report, old, new)).unwrap_or_default();
        for delta in deltas.iter_mut().filter(|delta| delta.kind == DeltaKind::Defaulted) {
            delta.kind = DeltaKind::Respelled;
        }
        deltas
    }

    /// How what the cluster holds differs from what a writer sends.
    pub(crate) fn desired_and_live(&self, desired: &Value, live: &Value) -> Vec<Delta> {
        let report = self.comparer.compare_values(desired, live);
        report.map(|report| self.deltas(&report, live, desired)).unwrap_or_default()
    }

    /// What admission did to the object that a writer sent.
    pub(crate) fn admitted(&self, sent: &Value, stored: &Value) -> Vec<Delta> {
        let mut deltas = self.desired_and_live(sent, stored);
        deltas.retain(|delta| delta.kind == DeltaKind::Changed);
        deltas
    }

    fn deltas(&self, report: &Report, old: &Value, new: &Value) -> Vec<Delta> {
        let changes = report.changes().iter().map(|change| Delta {
            path: change.path().clone(),
            kind: DeltaKind::Changed,
            old: change.live().cloned(),
            new: change.desired().cloned(),
        });
        let ignored = report.ignored().iter().filter_map(|ignored| {
            Some(Delta {
                path: ignored.path().clone(),
                kind: kind_of(ignored)?,
                old: ignored.live().cloned(),
                new: ignored.desired().cloned(),
            })
        });
        let mut deltas: Vec<Delta> = Vec::new();
        for delta in changes.chain(ignored) {
            let delta = match delta.kind {
                DeltaKind::Changed => self.reclassify(delta, old, new),
                DeltaKind::Reordered => reordered(delta.path, old, new),
                _ => delta,
            };
            let repeated = delta.kind == DeltaKind::Reordered
                && deltas.iter().any(|seen| seen.kind == delta.kind && seen.path == delta.path);
            if !repeated {
                deltas.push(delta);
            }
        }
        deltas
    }

    /// The library reports shuffled `args` as a change, and so too a respelled quantity in a field
    /// that it does not know. As the cause of a loop, they are still order and spelling.
    fn reclassify(&self, delta: Delta, old: &Value, new: &Value) -> Delta {
        let segments = delta.path.segments();
        let lists = (1..=segments.len())
            .filter(|&length| !matches!(segments.get(length), Some(Segment::Field(_))))
            .map(|length| delta.path.prefix(length));
        for list in lists {
            if let (Some(Value::Array(before)), Some(Value::Array(after))) =
                (list.get(old), list.get(new))
                && before != after
                && same_items(
                    before.iter().map(Value::to_string),
                    after.iter().map(Value::to_string),
                )
            {
                return reordered(list, old, new);
            }
        }
        match (&delta.old, &delta.new) {
            // A Secret's values come masked, and so look the same.
            (Some(old), Some(new)) if old != new => {
                Delta { kind: self.compare_untyped(old, new), ..delta }
            }
            _ => delta,
        }
    }

    /// Compares two values about whose field nothing is known.
    pub(crate) fn compare_untyped(&self, old: &Value, new: &Value) -> DeltaKind {
        let texts = old.as_str().zip(new.as_str());
        let is_version = |text: &str| text.contains('.') && text.parse::<f64>().is_ok();
        if old.is_array() && shuffle::is_shuffle(old, new) {
            return DeltaKind::Reordered;
        }
        if old.is_object()
            || old.is_array()
            || texts.is_some_and(|(a, b)| is_version(a) && is_version(b))
        {
            return DeltaKind::Changed;
        }
        let object = |value: &Value| {
            json!({"apiVersion": "permadiff/v1", "kind": "Value", "metadata": {"name": "value"},
                   "spec": {"quantity": value, "duration": value, "json": value}})
        };
        let compared = self.spellings.compare_values(&object(new), &object(old));
        if compared.is_ok_and(|report| report.changes().len() < 3) {
            return DeltaKind::Respelled;
        }
        if shuffle::is_shuffle(old, new) { DeltaKind::Reordered } else { DeltaKind::Changed }
    }
}

fn kind_of(ignored: &Ignored) -> Option<DeltaKind> {
    match ignored.reason() {
        Reason::Reordered => Some(DeltaKind::Reordered),
        Reason::Equivalent => Some(DeltaKind::Respelled),
        Reason::Default => Some(DeltaKind::Defaulted),
        Reason::Assigned => None,
        // What a user's rule ignores makes no loop. What a platform's profile ignores still does,
        // because the operator does not know that profile.
        Reason::Rule
            if ignored.rule().is_none_or(|rule| !rule.source().starts_with("profile ")) =>
        {
            None
        }
        _ => Some(DeltaKind::Changed),
    }
}

fn reordered(path: Path, old: &Value, new: &Value) -> Delta {
    let order = |object| path.get(object).map(item_labels);
    Delta { old: order(old), new: order(new), kind: DeltaKind::Reordered, path }
}

/// Shortens each item to its name or key, because only the order matters here.
fn item_labels(list: &Value) -> Value {
    let Some(items) = list.as_array() else { return list.clone() };
    let labels = IDENTIFYING_FIELDS.iter().find_map(|field| {
        let labels: Vec<&Value> =
            items.iter().map(|item| item.get(field)).collect::<Option<_>>()?;
        labels.iter().any(|label| *label != labels[0]).then_some(labels)
    });
    labels.map_or_else(|| list.clone(), |labels| labels.into_iter().cloned().collect())
}

/// Whether two sequences hold the same items equally often.
pub(crate) fn same_items<T: Ord>(
    a: impl IntoIterator<Item = T>,
    b: impl IntoIterator<Item = T>,
) -> bool {
    let (mut a, mut b) = (Vec::from_iter(a), Vec::from_iter(b));
    a.sort_unstable();
    b.sort_unstable();
    a == b
}
