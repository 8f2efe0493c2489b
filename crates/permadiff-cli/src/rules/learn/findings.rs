//! Learns from the findings of `watch` and `explain`, which hold values but no whole objects.

use anyhow::{Context, Result, anyhow};
use permadiff::{Comparer, Path, Rule, Rules};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::file;
use super::lesson::{Lesson, Remedy, Studied};
use crate::rules::paths;
use crate::{input, print};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Finding {
    api_version: String,
    kind: String,
    namespace: Option<String>,
    name: String,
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

pub fn study(file: &std::path::Path, existing: &Rules) -> Result<Vec<Studied>> {
    let (text, name) = (input::read_text(file)?, input::display_name(file));
    let documents = permadiff::yaml::parse(&text)
        .map_err(|error| anyhow!("{name}:{}: {error}; expected findings in JSON", error.line()))?;
    let study = |document: &permadiff::yaml::Document| {
        let place = format!("{name}:{}", document.line());
        // serde's own message could quote a value.
        let finding = Finding::deserialize(document.value()).map_err(|_| {
            anyhow!(
                "{place}: expected a finding, as `watch -o json` and `explain -o json` print them"
            )
        })?;
        finding.study(existing).context(place)
    };
    documents.iter().map(study).collect()
}

impl Finding {
    fn study(&self, existing: &Rules) -> Result<Studied> {
        let object = json!({
            "apiVersion": self.api_version, "kind": self.kind,
            "metadata": {"namespace": self.namespace, "name": self.name},
        });
        let existing: Vec<&Rule> = existing.iter().filter(|rule| rule.matches(&object)).collect();
        let without_values = Difference::default();
        let mut lessons = Vec::new();
        for path in &self.paths {
            let difference = self.differences.iter().find(|difference| difference.path == *path);
            lessons.extend(self.lesson(path.parse()?, difference.unwrap_or(&without_values))?);
        }
        if lessons.is_empty() {
            print::warning(format_args!(
                "{} {}: the finding ({}) shows no difference that a rule would settle",
                self.kind, self.name, self.cause
            ));
        }
        lessons.retain(|lesson| !existing.iter().any(|rule| is_taught(rule, lesson)));
        Ok(Studied {
            group: self.api_version.split_once('/').map_or("", |(group, _)| group).to_owned(),
            kind: self.kind.clone(),
            namespace: self.namespace.clone(),
            name: Some(self.name.clone()).filter(|name| !name.is_empty()),
            lessons,
        })
    }

    fn lesson(&self, path: Path, difference: &Difference) -> Result<Option<Lesson>> {
        let lesson =
            |remedy, symptom, path| Some(Lesson { remedy, reason: self.reason(symptom), path });
        let values = &difference.values[..];
        let shows_no_list = values.iter().all(is_cut_short);
        let mode = if self.cause == "reorder" && shows_no_list {
            Some(Remedy::Unordered)
        } else {
            difference.narrowest_mode()?
        };
        if let Some(mode) = mode {
            return Ok(lesson(mode, mode.symptom(), paths::any_item(&path, paths::is_index)));
        }
        if let (true, [Value::Null, item]) =
            (difference.is_directed && paths::ends_in_index(&path), values)
        {
            let list = paths::parent(&path);
            return Ok(match paths::selector(item, &[]).filter(|_| self.kind != "Secret") {
                Some(selector) => {
                    let path = list.segments().iter().cloned().chain([selector]).collect();
                    lesson(Remedy::Ignore, "The item is added", path)
                }
                None => lesson(Remedy::Superset, Remedy::Superset.symptom(), list),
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
        Ok(lesson(Remedy::Ignore, symptom, path))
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
    /// The first mode under which the engine finds no change between the values.
    fn narrowest_mode(&self) -> Result<Option<Remedy>> {
        let [first, others @ ..] = &self.values[..] else { return Ok(None) };
        if others.is_empty()
            || self.values.iter().any(|value| value.is_null() || is_cut_short(value))
        {
            return Ok(None);
        }
        let holder =
            |value: &Value| json!({"apiVersion": "permadiff/v1", "kind": "Sample", "value": value});
        let for_lists = first.is_array().then_some(Remedy::Unordered);
        for remedy in for_lists.into_iter().chain(Remedy::FOR_SCALARS) {
            let lesson = Lesson { remedy, reason: String::new(), path: "value".parse()? };
            let comparer = Comparer::new()
                .rules(Rules::parse(&file::for_any_object([&lesson]), "learned rules")?);
            let accepts = |desired, live| {
                let report = comparer.compare_versions(&holder(desired), &holder(live));
                report.is_ok_and(|report| report.changes().is_empty())
            };
            // Of two numbers one is always the larger, so `at-least` needs a known direction.
            let may_swap = !self.is_directed && remedy != Remedy::AtLeast;
            if (self.is_directed || may_swap)
                && others
                    .iter()
                    .all(|other| accepts(first, other) || (may_swap && accepts(other, first)))
            {
                return Ok(Some(remedy));
            }
        }
        Ok(None)
    }
}

/// A finding holds only the start of a long value.
fn is_cut_short(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.ends_with('…'))
}

fn is_taught(rule: &Rule, lesson: &Lesson) -> bool {
    let same_mode = rule.compare().filter(|(_, mode)| Some(*mode) == lesson.remedy.mode());
    rule.ignore()
        .iter()
        .chain(same_mode.map(|(path, _)| path))
        .any(|path| path.covers(&lesson.path))
}
