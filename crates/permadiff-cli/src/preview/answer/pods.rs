//! The sentences on which pods restart or stop, and why.

use permadiff::Verdict;

use super::Answer;
use crate::preview::cause::{self, Cause};
use crate::preview::{Outcome, words};
use crate::print::counted;

impl Answer<'_> {
    pub(super) fn pods(&mut self) {
        let start = self.lines.len();
        self.stops();
        self.restarts();
        self.held_rollouts();
        self.doubts();
        if self.lines.len() == start && self.with_verdict(Verdict::Replace).is_empty() {
            self.reassurance();
        }
    }

    fn stops(&mut self) {
        let scaled =
            self.effective(|it| !matches!(it.verdict(), Verdict::Delete | Verdict::Replace));
        let lines = scaled.into_iter().filter_map(|it| {
            let pods = it.report.pods_deleted().filter(|pods| *pods > 0)?;
            let all = if it.new["spec"]["replicas"] == 0 && pods > 1 { "all " } else { "" };
            let claims = it.report.claims_deleted().filter(|claims| *claims > 0).map(|claims| {
                format!(", and deletes {} with their data", counted(claims as usize, "claim"))
            });
            let (pods, name) = (counted(pods as usize, "pod"), self.names.short(it));
            Some(format!("Stops {all}{pods} of {name}{}.", claims.unwrap_or_default()))
        });
        self.say_each(lines.collect());
    }

    fn restarts(&mut self) {
        let restarting = self.effective(Outcome::restarts);
        if restarting.is_empty() {
            return;
        }
        let counts = || restarting.iter().map(|it| it.report.pods_restarted());
        let known = counts().flatten().fold(0, u64::saturating_add);
        let total = match (known, counts().all(|count| count.is_some())) {
            (0, _) => "pods".to_owned(),
            (_, true) => counted(known as usize, "pod"),
            (_, false) => format!("at least {}", counted(known as usize, "pod")),
        };
        let each = restarting.iter().zip(counts()).map(|(it, count)| {
            let count = count.map_or("all".to_owned(), |count| count.to_string());
            format!("{} ({count})", self.names.short(it))
        });
        let still = if self.preview.fails() { " all the same" } else { "" };
        let mut line = format!("Restarts {total}{still}: {}.", words::list(each));

        if let Some(causes) = self.needless_causes() {
            let noun = if causes.len() == 1 { "cause" } else { "causes" };
            let subjects = words::and(causes.iter().map(|it| it.subject.clone()));
            line += &format!(" Only {noun}: {subjects}.");
            return self.lines.push(line);
        }
        self.lines.push(line);
        let explained = restarting.iter().filter(|it| !it.causes.is_empty());
        let groups = words::grouped(explained.map(|it| (cause::because(&it.causes), *it)));
        let lines = groups.into_iter().map(|(because, group)| {
            let names = words::and(group.iter().map(|it| self.names.short(it)));
            format!("{names} {} {because}.", words::verb(group.len(), "restart"))
        });
        self.say_each(lines.collect());
    }

    /// The causes, if every restart has the same ones and is needless.
    pub(super) fn needless_causes(&self) -> Option<&[Cause]> {
        let restarting = self.effective(Outcome::restarts);
        let first = *restarting.first().filter(|it| it.is_needless())?;
        restarting.iter().all(|it| it.causes == first.causes).then_some(&first.causes[..])
    }

    fn held_rollouts(&mut self) {
        let held = self.effective(|it| it.verdict() == Verdict::Roll && !it.restarts());
        self.say_by_consequence("Restarts no pod yet of", held);
    }

    fn doubts(&mut self) {
        let doubtful = self.effective(|it| match it.verdict() {
            // What goes with a deleted object has been said above.
            Verdict::Delete | Verdict::Replace => {
                it.may_touch_pods() && it.report.pods_restarted().is_none()
            }
            _ => it.may_touch_pods(),
        });
        self.say_by_consequence("May restart or stop pods through", doubtful);
    }

    fn say_by_consequence(&mut self, lead: &str, outcomes: Vec<&Outcome>) {
        let pairs = outcomes.into_iter().map(|it| (it.report.consequence().to_owned(), it));
        let lines = words::grouped(pairs).into_iter().map(|(consequence, group)| {
            format!(
                "{lead} {}: {consequence}.",
                words::and(group.iter().map(|it| self.names.short(it)))
            )
        });
        self.say_each(lines.collect());
    }

    /// Said only when no object reaches a pod, and with whatever still could.
    fn reassurance(&mut self) {
        let configs = self.effective(Outcome::changes_data);
        let mut exceptions = Vec::new();
        if !configs.is_empty() {
            let names = self.listed(&configs);
            exceptions.push(format!("an operator or a workload elsewhere follows {names}"));
        }
        if !self.preview.hooks.is_empty() {
            exceptions.push("a hook does".to_owned());
        }
        if !self.preview.is_complete() {
            exceptions.push("the cause lies in what could not be checked".to_owned());
        }
        let deletes_pods = !self.effective(|it| it.report.pods_deleted() != Some(0)).is_empty();
        let pods = if deletes_pods { "other pods" } else { "pods" };
        self.lines.push(match exceptions.is_empty() {
            true => format!("Restarts no {pods}."),
            false => format!("Restarts no {pods}, unless {}.", exceptions.join(", or ")),
        });
    }
}
