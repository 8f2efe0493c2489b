//! Learns from a pair by trying rules on it, narrowest first, with the engine as the judge.

use anyhow::Result;
use permadiff::{Change, Path, Report, Rules, Segment};
use serde_json::Value;

use super::file;
use super::lesson::{Lesson, Remedy, Studied};
use crate::print;
use crate::rules::pairs::Pair;
use crate::rules::paths::{self, Site};

/// A rule can change which list items are paired, and so bring other differences to light.
const MOST_ROUNDS: usize = 4;

struct Trial<'a> {
    pair: &'a Pair,
    is_dry_run: bool,
    lessons: Vec<Lesson>,
    /// The comparison under the lessons so far.
    report: Report,
}

pub fn study(pair: &Pair, is_dry_run: bool) -> Result<Studied> {
    let mut trial = Trial { pair, is_dry_run, lessons: Vec::new(), report: pair.compare()? };
    for _ in 0..MOST_ROUNDS {
        trial.try_unordered()?;
        for remedy in Remedy::FOR_SCALARS {
            trial.try_scalar_mode(remedy)?;
        }
        trial.cover_the_rest()?;
    }
    for change in trial.report.changes() {
        print::warning(format_args!("{}: found no rule for {}", pair.id, change.path()));
    }
    Ok(Studied {
        group: pair.id.group().to_owned(),
        kind: pair.id.kind.clone(),
        namespace: pair.id.namespace.clone(),
        name: Some(pair.id.name.clone()),
        lessons: trial.lessons,
    })
}

impl Trial<'_> {
    /// Tries each list that holds a change, outer ones first: their order decides what pairs up.
    fn try_unordered(&mut self) -> Result<()> {
        let mut lists: Vec<Path> = Vec::new();
        for change in self.report.changes() {
            let (path, stable) = (change.path(), self.stable_path(change));
            let indexes =
                path.segments().iter().enumerate().filter(|(_, step)| paths::is_index(step));
            lists.extend(indexes.map(|(depth, _)| paths::prefix(&stable, depth)));
            // A reorder is reported at the list. A Secret's report does not show that it is one.
            if paths::value_at(path, &self.pair.live).is_some_and(Value::is_array) {
                lists.push(stable);
            }
        }
        lists.sort();
        lists.dedup();
        for list in lists {
            let lesson =
                self.lesson(Remedy::Unordered, paths::any_item(&list, paths::is_index), None);
            let report = self.compare_with(std::slice::from_ref(&lesson))?;
            let shape = paths::any_item(&list, paths::is_item);
            let reorders = |report: &Report| {
                let decided = report.ignored().iter().filter(|ignored| ignored.rule().is_some());
                decided
                    .filter(|ignored| paths::any_item(ignored.path(), paths::is_item) == shape)
                    .count()
            };
            if reorders(&report) > reorders(&self.report) {
                self.lessons.push(lesson);
                self.report = report;
            }
        }
        Ok(())
    }

    /// Tries one mode on all changed scalars at once, and keeps it where the change goes away.
    fn try_scalar_mode(&mut self, remedy: Remedy) -> Result<()> {
        let changes: Vec<&Change> =
            self.report.changes().iter().filter(|change| self.suits(remedy, change)).collect();
        if changes.is_empty() {
            return Ok(());
        }
        let lesson = |change: &&Change| {
            // Another spelling is harmless in every item of a list. A larger value is not.
            let widens = |step: &Segment| paths::is_index(step) && remedy != Remedy::AtLeast;
            let path = paths::any_item(&self.stable_path(change), widens);
            self.lesson(remedy, path, change.manager())
        };
        let candidates: Vec<Lesson> = changes.iter().map(lesson).collect();
        let report = self.compare_with(&candidates)?;
        let mut left: Vec<&Path> = report.changes().iter().map(Change::path).collect();
        left.sort_unstable();
        let helpful =
            changes.iter().zip(candidates).filter(|(c, _)| left.binary_search(&c.path()).is_err());
        self.adopt(helpful.map(|(_, lesson)| lesson).collect())
    }

    fn suits(&self, remedy: Remedy, change: &Change) -> bool {
        let Some((_, live)) = change.desired().zip(change.live()) else { return false };
        match remedy {
            _ if live.is_array() || live.is_object() => false,
            Remedy::Json | Remedy::Yaml => true,
            // The other modes would tell the reader something about the value.
            _ if self.pair.is_secret() => false,
            // A count that another controller holds, such as `replicas`, goes down as well as up.
            Remedy::AtLeast => !(live.is_number() && change.manager().is_some()),
            _ => true,
        }
    }

    fn cover_the_rest(&mut self) -> Result<()> {
        let lesson = |change: &Change| {
            let (path, manager) = (self.stable_path(change), change.manager());
            let symptom = match (change.desired(), change.live()) {
                (None, _) if paths::ends_in_index(&path) => {
                    return self.lesson(Remedy::Superset, paths::parent(&path), manager);
                }
                // The index of an item that live lacks names no lasting place.
                (_, None) if paths::ends_in_index(&path) => {
                    let reason = self.reason("Items are dropped from the list", manager);
                    return Lesson { remedy: Remedy::Ignore, reason, path: paths::parent(&path) };
                }
                (None, _) if matches!(path.segments().last(), Some(Segment::Item(_))) => {
                    "The item is added"
                }
                (None, _) => "The value is added",
                (_, None) => "The value is dropped",
                _ => Remedy::Ignore.symptom(),
            };
            Lesson { remedy: Remedy::Ignore, reason: self.reason(symptom, manager), path }
        };
        let lessons = self.report.changes().iter().map(lesson).map(|lesson| self.escalated(lesson));
        self.adopt(lessons.collect())
    }

    /// `superset` cannot overrule `enforce`, so where it has been tried, `ignore` is next.
    fn escalated(&self, lesson: Lesson) -> Lesson {
        if self.lessons.contains(&lesson) {
            Lesson { remedy: Remedy::Ignore, ..lesson }
        } else {
            lesson
        }
    }

    fn adopt(&mut self, lessons: Vec<Lesson>) -> Result<()> {
        if !lessons.is_empty() {
            self.report = self.compare_with(&lessons)?;
            self.lessons.extend(lessons);
        }
        Ok(())
    }

    fn compare_with(&self, candidates: &[Lesson]) -> Result<Report> {
        let mut lessons: Vec<&Lesson> = self.lessons.iter().chain(candidates).collect();
        // Of two modes for one path the later wins, so they are tried in the order of the file.
        lessons.sort();
        self.pair.compare_under(Rules::parse(&file::for_any_object(lessons), "learned rules")?)
    }

    fn stable_path(&self, change: &Change) -> Path {
        if self.pair.is_secret() {
            return change.path().clone();
        }
        let objects = [&self.pair.desired, &self.pair.live];
        Site { path: change.path(), values: [change.desired(), change.live()], objects }
            .stable_path()
    }

    fn lesson(&self, remedy: Remedy, path: Path, manager: Option<&str>) -> Lesson {
        Lesson { remedy, reason: self.reason(remedy.symptom(), manager), path }
    }

    fn reason(&self, symptom: &str, manager: Option<&str>) -> String {
        match manager {
            Some(manager) => format!("{symptom}; {manager} writes it."),
            None if self.is_dry_run => {
                format!("{symptom}; a dry run shows that admission does it.")
            }
            None => format!("{symptom} in the live object."),
        }
    }
}
