//! The sentences on what is easily overlooked.

use permadiff::Verdict;

use super::Answer;
use crate::helm::KEEP_POLICY;
use crate::preview::config::ConfigChange;
use crate::preview::{Outcome, generated, words};
use crate::print::{self, counted};

impl Answer<'_> {
    pub(super) fn warnings(&mut self) {
        if self.preview.fails() && self.preview.rolls_back {
            self.lines.push(
                "Helm then rolls the release back, and pods that restarted do so again.".to_owned(),
            );
        }
        self.stale_configuration();
        self.generated_values();
        self.hooks_and_kept();
        self.other_namespaces();
        self.say_each(self.preview.caveats.clone());
    }

    fn stale_configuration(&mut self) {
        let mut pairs = Vec::new();
        for workload in &self.preview.outcomes {
            let starts_anew = workload.is_effective()
                && (workload.restarts() || workload.verdict() == Verdict::Create);
            for config in workload.uses.iter().filter(|it| it.is_effective) {
                let ending = match config.change {
                    ConfigChange::Deleted => "which is deleted",
                    ConfigChange::Data if !starts_anew && !config.is_reloaded => {
                        "which changes, and will not restart"
                    }
                    _ => continue,
                };
                pairs.push((format!("{}, {ending}", config.subject()), self.names.short(workload)));
            }
        }
        let lines = words::grouped(pairs).into_iter().map(|(config, users)| {
            let verb = words::verb(users.len(), "use");
            format!("{} {verb} {config}.", words::and(users))
        });
        self.say_each(lines.collect());
    }

    fn generated_values(&mut self) {
        let in_object = |it: &Outcome| {
            let fields = words::distinct(generated::paths(it).map(words::field));
            (!fields.is_empty())
                .then(|| format!("{} of {}", words::and(fields), self.names.full(it)))
        };
        let places: Vec<String> = self.preview.outcomes.iter().filter_map(in_object).collect();
        if !places.is_empty() {
            let (places, advice) = (words::list(places), generated::HOW_TO_CHECK);
            self.lines.push(format!("Looks generated at each render: {places}. {advice}"));
        }
    }

    fn hooks_and_kept(&mut self) {
        let (hooks, kept) = (&self.preview.hooks, &self.preview.kept);
        if !hooks.is_empty() {
            let each = hooks
                .iter()
                .map(|it| format!("{} {} ({})", it.kind, it.name, it.events.join(", ")));
            self.lines.push(format!(
                "Runs {}: {}.",
                counted(hooks.len(), "hook"),
                words::list(each)
            ));
        }
        if !kept.is_empty() {
            self.lines.push(format!(
                "No longer renders {}, which Helm leaves in the cluster because of `{KEEP_POLICY}: keep`.",
                words::and(kept.iter().map(ToString::to_string))
            ));
        }
    }

    fn other_namespaces(&mut self) {
        let Some(home) = self.preview.home.as_deref() else { return };
        let outside = self
            .effective(|it| it.verdict() != Verdict::InSync && it.report.namespace() != Some(home));
        if !outside.is_empty() {
            let objects = words::list(outside.iter().map(|it| print::subject(&it.report)));
            self.lines.push(format!("Reaches outside the namespace {home}: {objects}."));
        }
    }
}
