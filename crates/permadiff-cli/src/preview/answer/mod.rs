//! The sentences that the report leads with, gravest first.

mod pods;
mod warnings;

use permadiff::Verdict;

use super::words::{self, Names};
use super::{Attempt, Outcome, Preview, details};
use crate::print::counted;

/// More lines of one sort are only counted. The details below have them all.
const MOST_OF_A_SORT: usize = 8;

struct Answer<'a> {
    preview: &'a Preview,
    names: Names<'a>,
    lines: Vec<String>,
}

/// One line for each point. Commands stand in backticks, and nothing is escaped yet.
pub(super) fn sentences(preview: &Preview) -> Vec<String> {
    let mut answer = Answer { preview, names: Names::new(&preview.outcomes), lines: Vec::new() };
    answer.failures();
    answer.deletions();
    answer.replacements();
    answer.pods();
    answer.the_rest();
    answer.prevented();
    answer.warnings();
    answer.lines
}

impl<'a> Answer<'a> {
    fn effective(&self, is_wanted: impl Fn(&Outcome) -> bool) -> Vec<&'a Outcome> {
        self.preview.effective().filter(|it| is_wanted(it)).collect()
    }

    fn with_verdict(&self, verdict: Verdict) -> Vec<&'a Outcome> {
        self.effective(|it| it.verdict() == verdict)
    }

    fn listed(&self, outcomes: &[&Outcome]) -> String {
        words::list(outcomes.iter().map(|it| self.names.full(it)))
    }

    fn say_each(&mut self, mut lines: Vec<String>) {
        if lines.len() > MOST_OF_A_SORT {
            let more = lines.drain(MOST_OF_A_SORT..).len();
            lines.push(format!("There are {more} more like these."));
        }
        self.lines.extend(lines);
    }

    fn failures(&mut self) {
        let errors = &self.preview.errors;
        if !errors.is_empty() {
            let objects = words::list(errors.iter().map(|it| it.id.to_string()));
            self.lines.push(format!("Could not check {objects}. What follows is about the rest."));
        }
        let failures = self.preview.outcomes.iter().filter_map(|it| {
            let reason = it.refusal()?.reason.trim_end_matches('.');
            let step =
                it.next_step().map(|step| format!(" Next step: {step}.")).unwrap_or_default();
            Some(format!("The upgrade will fail at {}: {reason}.{step}", self.names.full(it)))
        });
        self.say_each(failures.collect());
    }

    fn deletions(&mut self) {
        let described = |it: &&Outcome| {
            let counts = [it.report.pods_deleted(), it.report.claims_deleted()];
            match counts == [Some(0); 2] {
                true => self.names.full(it),
                false => format!("{} ({})", self.names.full(it), it.report.consequence()),
            }
        };
        let deleted = self.with_verdict(Verdict::Delete);
        if !deleted.is_empty() {
            let line = format!("Deletes {}.", words::and(deleted.iter().map(described)));
            self.lines.push(line);
        }
    }

    fn replacements(&mut self) {
        let lines = self.with_verdict(Verdict::Replace).into_iter().map(|it| {
            format!(
                "Must replace {}, because {}. Next step: {}.",
                self.names.full(it),
                it.immutable_fields().unwrap_or_default(),
                it.next_step().unwrap_or_default()
            )
        });
        self.say_each(lines.collect());
    }

    /// That nothing is deleted, and the changes that reach no pod.
    fn the_rest(&mut self) {
        let is_lost = |it: &Outcome| matches!(it.verdict(), Verdict::Delete | Verdict::Replace);
        let mut parts = Vec::new();
        if self.effective(is_lost).is_empty() {
            let keeps_pods = self.effective(|it| it.report.pods_deleted() != Some(0)).is_empty();
            parts.push(if keeps_pods { "Deletes nothing." } else { "Deletes no object." }.into());
        }
        let created = self.with_verdict(Verdict::Create);
        if !created.is_empty() {
            parts.push(format!("Creates {}.", self.listed(&created)));
        }
        let (relabelled, updated): (Vec<_>, Vec<_>) = self
            .with_verdict(Verdict::Update)
            .into_iter()
            .partition(|it| details::is_relabelled(it));
        if !updated.is_empty() {
            parts.push(format!("Updates {}.", self.listed(&updated)));
        }
        if !relabelled.is_empty() {
            parts.push(self.relabelling(&relabelled));
        }
        let own = || self.preview.outcomes.iter().filter(|it| !it.is_bystander);
        if self.preview.is_complete()
            && !self.preview.fails()
            && own().all(|it| it.verdict() == Verdict::InSync)
        {
            let count = own().count();
            parts.push(format!(
                "{} {} unchanged.",
                counted(count, "object"),
                words::verb(count, "stay")
            ));
        }
        if !parts.is_empty() {
            self.lines.push(parts.join(" "));
        }
    }

    /// What the failure keeps from happening, and so what is still to come once it is mended.
    fn prevented(&mut self) {
        let prevented = self.preview.outcomes.iter().filter_map(|it| match it.attempt {
            Attempt::Skipped => Some((it.verdict().to_string(), it)),
            Attempt::Refused(_) if it.restarts() => Some((Verdict::Roll.to_string(), it)),
            _ => None,
        });
        let lines = words::grouped(prevented).into_iter().map(|(verb, group)| {
            format!("If it did not fail, it would also {verb} {}.", self.listed(&group))
        });
        self.say_each(lines.collect());
    }

    fn relabelling(&self, relabelled: &[&Outcome]) -> String {
        let changes = relabelled.iter().flat_map(|it| it.report.changes());
        let labels = words::distinct(changes.map(|change| words::field(change.path())));
        let is_named_above = self.needless_causes().is_some_and(|causes| {
            causes.len() == labels.len() && causes.iter().all(|it| labels.contains(&it.subject))
        });
        let labels = match (is_named_above, labels.len()) {
            (true, 1) => "that label".to_owned(),
            (true, _) => "those labels".to_owned(),
            (false, _) => words::and(labels),
        };
        let count = relabelled.len();
        let is_all = self.effective(|it| it.verdict() != Verdict::InSync).len() == count;
        let objects = counted(count, if is_all { "object" } else { "more object" });
        format!("{objects} {} only {labels}.", words::verb(count, "change"))
    }
}
