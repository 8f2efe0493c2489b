//! Learns from the findings of `watch` and `explain`, which hold values but no whole objects.

use std::collections::HashMap;

use permadiff::{Comparer, Error, Path, Rules, credential};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::amounts;
use super::proposal::{self, Proposal, Remedy};
use crate::pair::Id;
use crate::stable_path::{at_any_index, ends_in_index, selector};

/// A loop, read from one line of `permadiff watch -o json` or `permadiff explain -o json`.
#[derive(Deserialize)]
pub struct Finding {
    #[serde(flatten)]
    pub(super) id: Id,
    cause: String,
    paths: Vec<String>,
    #[serde(default)]
    differences: Vec<Difference>,
    #[serde(default)]
    writers: Vec<String>,
    #[serde(default)]
    webhooks: Vec<String>,
}

#[derive(Default, Deserialize)]
struct Difference {
    path: String,
    /// With null for an absent value.
    #[serde(default)]
    values: Vec<Value>,
    /// Given, perhaps as null, only if `values` are desired's and live's, in that order.
    #[serde(default, rename = "live", deserialize_with = "is_given")]
    is_directed: bool,
}

fn is_given<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    serde::de::IgnoredAny::deserialize(deserializer).map(|_| true)
}

impl Finding {
    pub(super) fn proposals(&self) -> Result<Vec<Proposal>, Error> {
        let differences: HashMap<&str, &Difference> =
            self.differences.iter().rev().map(|found| (found.path.as_str(), found)).collect();
        let without_values = Difference::default();
        let propose = |path: &String| {
            let difference = differences.get(path.as_str()).copied();
            self.proposal(path.parse()?, difference.unwrap_or(&without_values))
        };
        self.paths.iter().map(propose).filter_map(Result::transpose).collect()
    }

    pub(super) fn needs_no_rule(&self) -> String {
        let (Id { kind, name, .. }, cause) = (&self.id, &self.cause);
        format!("{kind} {name}: the finding ({cause}) shows no difference that a rule would settle")
    }

    pub(super) fn drop_covered(&self, proposals: &mut Vec<Proposal>, existing: &Rules) {
        let Id { api_version, kind, namespace, name } = &self.id;
        let metadata = json!({"namespace": namespace, "name": name});
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
        let existing = existing.matching(&object, &Value::Null);
        proposals.retain(|proposal| {
            let enough = [Remedy::Ignore.verb(), proposal.remedy.verb()];
            !existing.covering(&proposal.path).iter().any(|path| enough.contains(&path.verb))
        });
    }

    fn proposal(&self, path: Path, difference: &Difference) -> Result<Option<Proposal>, Error> {
        let propose =
            |remedy, symptom, path| Some(Proposal { remedy, reason: self.reason(symptom), path });
        let values = &difference.values[..];
        let shows_no_list = values.iter().all(is_cut_short);
        let mode = if self.cause == "reorder" && shows_no_list {
            Some(Remedy::Unordered)
        } else {
            difference.narrowest_mode(&path)?
        };
        if let Some(mode) = mode {
            return Ok(propose(mode, mode.symptom(), at_any_index(&path)));
        }
        if let (true, [Value::Null, item]) =
            (difference.is_directed && ends_in_index(&path), values)
        {
            let list = path.parent();
            return Ok(match selector(&path, item, |_| !self.id.is_secret()) {
                Some(selector) => {
                    let path = list.segments().iter().cloned().chain([selector]).collect();
                    propose(Remedy::Ignore, "The item is added", path)
                }
                None => propose(Remedy::Superset, Remedy::Superset.symptom(), list),
            });
        }
        let symptom = match self.cause.as_str() {
            "fight" => "Writers undo each other",
            "churn" => "The value is new at every write",
            "admission" => "Admission changes what is sent",
            "unknown" => {
                "The value differs at every sync, for a cause that the evidence does not show"
            }
            "reorder" if values.iter().all(Value::is_string) => {
                "The words of the text come in another order"
            }
            // What is left of the other causes is defaults, which need no rule.
            _ => return Ok(None),
        };
        let zeros = Remedy::ZeroIsAbsent;
        if values.iter().any(Value::is_null) && difference.vanishes_under(zeros)? {
            return Ok(propose(zeros, zeros.symptom(), at_any_index(&path)));
        }
        Ok(propose(Remedy::Ignore, symptom, path))
    }

    fn reason(&self, symptom: &str) -> String {
        let mut actors: Vec<&str> =
            self.writers.iter().chain(&self.webhooks).map(String::as_str).collect();
        actors.sort_unstable();
        if actors.is_empty() {
            format!("{symptom}; seen in a loop.")
        } else {
            format!("{symptom}; seen in a loop of {}.", actors.join(" and "))
        }
    }
}

impl Difference {
    /// The first mode under which the values compare as equal.
    fn narrowest_mode(&self, path: &Path) -> Result<Option<Remedy>, Error> {
        let [first, others @ ..] = &self.values[..] else { return Ok(None) };
        let is_unknown =
            |value: &Value| value.is_null() || is_cut_short(value) || credential::is_hidden(value);
        if others.is_empty() || self.values.iter().any(is_unknown) {
            return Ok(None);
        }
        let for_lists = first.is_array().then_some(Remedy::Unordered);
        for remedy in for_lists.into_iter().chain(Remedy::FOR_SCALARS) {
            // Of two numbers one is always the larger, so `at-least` needs a known direction.
            if (self.is_directed || remedy != Remedy::AtLeast)
                && others.iter().all(|other| amounts::permits(remedy, path, [first, other]))
                && self.vanishes_under(remedy)?
            {
                return Ok(Some(remedy));
            }
        }
        Ok(None)
    }

    /// Whether there are several values, and all compare as equal to the first under this mode.
    fn vanishes_under(&self, remedy: Remedy) -> Result<bool, Error> {
        let [first, others @ ..] = &self.values[..] else { return Ok(false) };
        let holder =
            |value: &Value| json!({"apiVersion": "permadiff/v1", "kind": "Sample", "value": value});
        let rules = proposal::trial_rules([(remedy, &Path::from_fields(&["value"]))])?;
        let comparer = Comparer::new().rules(rules);
        let accepts = |desired, live| {
            let report = comparer.compare_versions(&holder(desired), &holder(live));
            report.is_ok_and(|report| report.changes().is_empty())
        };
        let is_equal =
            |other| accepts(first, other) || (!self.is_directed && accepts(other, first));
        Ok(!others.is_empty() && others.iter().all(is_equal))
    }
}

/// A finding holds only the start of a long value.
fn is_cut_short(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.ends_with('…'))
}
