//! When two stored pod templates mean the same.
//!
//! This is stricter than `diff`. There a missed change stays in the manifest for the next run to
//! find; here it would be taken out of a write that then succeeds.

use permadiff::annotations::RESTART_STAMP;
use permadiff::object::POD_TEMPLATE;
use permadiff::{Comparer, Ignored, Path, Reason, Report, Rules};
use serde_json::Value;

use crate::start_order::start_order;

pub(super) struct Sameness {
    comparer: Comparer,
    rules: Rules,
}

impl Sameness {
    pub(super) fn new(rules: Rules) -> Self {
        // Only a report's paths leave this module, so a search for credentials would be wasted.
        Self { comparer: Comparer::new().rules(rules.clone()).show_credentials(true), rules }
    }

    /// Each difference with its reason, if none of them has meaning.
    pub(super) fn needless_differences(&self, new: &Value, old: &Value) -> Option<Vec<String>> {
        let [template, stored] = [new, old].map(|workload| &workload["spec"]["template"]);
        if (asks_for_restart(template, stored)
            && !self.has_rule_on(&["metadata", "annotations", RESTART_STAMP], new))
            || (start_order(template) != start_order(stored)
                && !self.has_rule_on(&["spec", "containers"], new))
        {
            return None;
        }
        // Some rules hold one way only: under `at-least`, less memory is no change but more is.
        let forward = self.compare(new, old)?;
        self.compare(old, new)?;
        let describe =
            |difference: &Ignored| format!("{} ({})", difference.path(), difference.reason());
        // With no reason to give, the templates differ in something that is never compared.
        Some(forward.ignored().iter().map(describe).collect::<Vec<_>>())
            .filter(|all| !all.is_empty())
    }

    /// The report, if it holds only differences that the guard may undo.
    fn compare(&self, new: &Value, old: &Value) -> Option<Report> {
        let report = self.comparer.compare_versions(new, old).ok()?;
        let is_needless = |difference: &Ignored| match difference.reason() {
            Reason::Default | Reason::Equivalent | Reason::Reordered => true,
            // A label can turn on a platform's profile, whose rules are not ours.
            Reason::Rule => self.rules.iter().any(|rule| Some(rule.note()) == difference.rule()),
            _ => false,
        };
        (report.changes().is_empty() && report.ignored().iter().all(is_needless)).then_some(report)
    }

    /// Whether a rule names this very field of the template, and not just something above it.
    fn has_rule_on(&self, fields: &[&str], workload: &Value) -> bool {
        let path = Path::from_fields(&[&POD_TEMPLATE, fields].concat());
        let covering = self.rules.matching(workload, workload).covering(&path);
        covering.iter().any(|rule| rule.path.last_field() == path.last_field())
    }
}

fn asks_for_restart(template: &Value, stored: &Value) -> bool {
    let [new, old] = [template, stored].map(|side| &side["metadata"]["annotations"][RESTART_STAMP]);
    !new.is_null() && new != old
}
