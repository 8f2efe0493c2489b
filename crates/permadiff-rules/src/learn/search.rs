//! Learns from a pair by trying rules on it, narrowest first, and keeping those that help.
//!
//! Each try compares the whole object, so all proposals of one kind are tried together.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use permadiff::{Change, Error, Path, Report, Segment, credential};
use serde_json::Value;

use super::amounts;
use super::proposal::{self, Proposal, Remedy};
use crate::Pair;
use crate::stable_path::{StablePaths, at_any_index, ends_in_index};

/// A rule can change which list items are paired, and so bring other differences to light.
const MOST_ROUNDS: usize = 4;

/// The rules of one comparison, in their order.
type Tried<'a> = Vec<(Remedy, &'a Path)>;

struct Search<'a> {
    pair: &'a Pair,
    paths: StablePaths<'a>,
    is_dry_run: bool,
    kept: BTreeSet<Proposal>,
    /// The comparison under the kept proposals.
    report: Cow<'a, Report>,
}

/// Returns the proposals, and the comparison under them.
pub fn run(pair: &Pair, is_dry_run: bool) -> Result<(Vec<Proposal>, Cow<'_, Report>), Error> {
    let (paths, report) = (StablePaths::new(pair), Cow::Borrowed(&pair.report));
    let mut search = Search { pair, paths, is_dry_run, kept: BTreeSet::new(), report };
    for _ in 0..MOST_ROUNDS {
        // Outer lists go first, because their order decides which inner lists are compared.
        for lists in search.changed_lists_by_depth().into_values() {
            search.try_unordered(lists)?;
        }
        for remedy in Remedy::FOR_SCALARS.into_iter().chain([Remedy::ZeroIsAbsent]) {
            search.try_mode(remedy)?;
        }
        search.cover_the_rest()?;
    }
    Ok((search.kept.into_iter().collect(), search.report))
}

impl Search<'_> {
    fn changed_lists_by_depth(&self) -> BTreeMap<usize, BTreeSet<Path>> {
        let mut lists: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for change in self.report.changes() {
            let (segments, stable) = (change.path().segments(), self.stable_path(change));
            // A new order is reported at the list itself. A Secret's report hides that it is a list.
            let is_list = self.paths.get(&self.pair.live, segments).is_some_and(Value::is_array);
            let depths = (0..segments.len()).filter(|&depth| segments[depth].is_index());
            for depth in depths.chain(is_list.then_some(segments.len())) {
                lists.entry(depth).or_default().insert(at_any_index(&stable.prefix(depth)));
            }
        }
        lists
    }

    /// Keeps `unordered` for each list whose new order it explains, and no earlier rule did.
    fn try_unordered(&mut self, lists: BTreeSet<Path>) -> Result<(), Error> {
        let propose = |list| self.proposal(Remedy::Unordered, list, None);
        let candidates: Vec<Proposal> = lists.into_iter().map(propose).collect();
        let (tried, report) = self.compare_with(&candidates)?;
        let explained = self.report.ignored().iter().filter(|ignored| ignored.rule().is_some());
        let explained: HashSet<&Path> = explained.map(permadiff::Ignored::path).collect();
        let helpful = report.ignored().iter().filter_map(|ignored| {
            let note = ignored.rule().filter(|note| note.source() == proposal::SOURCE)?;
            let &(remedy, list) = tried.get(note.index())?;
            let is_that_list = list.segments().len() == ignored.path().segments().len();
            (remedy == Remedy::Unordered && is_that_list && !explained.contains(ignored.path()))
                .then(|| propose(list.clone()))
        });
        self.keep(helpful.collect())
    }

    /// Keeps the mode for each change that goes away under it.
    fn try_mode(&mut self, remedy: Remedy) -> Result<(), Error> {
        let candidate = |change| Some((change, self.candidate(remedy, change)?));
        let (changes, candidates): (Vec<&Change>, Vec<Proposal>) =
            self.report.changes().iter().filter_map(candidate).unzip();
        if candidates.is_empty() {
            return Ok(());
        }
        let (_, report) = self.compare_with(&candidates)?;
        let left: HashSet<&Path> = report.changes().iter().map(Change::path).collect();
        let helpful = changes.iter().zip(candidates).filter(|(c, _)| !left.contains(c.path()));
        self.keep(helpful.map(|(_, proposal)| proposal).collect())
    }

    fn candidate(&self, remedy: Remedy, change: &Change) -> Option<Proposal> {
        if let Some(values) = change.desired().zip(change.live()) {
            return self.candidate_for_edit(remedy, change, values.into());
        }
        // An item that differs only under a mode may show as one removed and another added.
        let is_item = change.path().segments().last().is_some_and(Segment::is_item);
        let path = match remedy {
            Remedy::CommaSet | Remedy::ZeroIsAbsent if is_item => self.stable_path(change).parent(),
            Remedy::ZeroIsAbsent => self.stable_path(change),
            _ => return None,
        };
        Some(self.proposal(remedy, at_any_index(&path), change.manager()))
    }

    fn candidate_for_edit(
        &self,
        remedy: Remedy,
        change: &Change,
        [desired, live]: [&Value; 2],
    ) -> Option<Proposal> {
        let suits = match remedy {
            _ if live.is_array() || live.is_object() => false,
            Remedy::ZeroIsAbsent => false,
            Remedy::Json
            | Remedy::Yaml
            | Remedy::JsonUnordered
            | Remedy::CommaSet
            | Remedy::Ini => true,
            // The other modes would tell the reader something about the value.
            _ if self.pair.id.is_secret() => false,
            _ if credential::is_hidden(desired) || credential::is_hidden(live) => false,
            // A count that another controller holds, such as `replicas`, goes down as well as up.
            Remedy::AtLeast => !(live.is_number() && change.manager().is_some()),
            _ => true,
        };
        let path = suits.then(|| self.stable_path(change))?;
        amounts::permits(remedy, &path, [desired, live]).then(|| {
            // Another spelling is harmless in every item of a list. A larger value is not.
            let path = if remedy == Remedy::AtLeast { path } else { at_any_index(&path) };
            self.proposal(remedy, path, change.manager())
        })
    }

    fn cover_the_rest(&mut self) -> Result<(), Error> {
        let propose = |change: &Change| {
            let (path, manager) = (self.stable_path(change), change.manager());
            let ignore = |symptom, path| Proposal {
                remedy: Remedy::Ignore,
                reason: self.reason(symptom, manager),
                path,
            };
            match (change.desired(), change.live()) {
                (None, _) if ends_in_index(&path) => {
                    let superset = self.proposal(Remedy::Superset, path.parent(), manager);
                    // If the change outlived `superset`, then `enforce` overrules it.
                    if self.kept.contains(&superset) {
                        ignore(Remedy::Superset.symptom(), path.parent())
                    } else {
                        superset
                    }
                }
                // The index of an item that live lacks names no lasting place.
                (_, None) if ends_in_index(&path) => {
                    ignore("Items are dropped from the list", path.parent())
                }
                (None, _) if matches!(path.segments().last(), Some(Segment::Item(_))) => {
                    ignore("The item is added", path)
                }
                (None, _) => ignore("The value is added", path),
                (_, None) => ignore("The value is dropped", path),
                _ => ignore(Remedy::Ignore.symptom(), path),
            }
        };
        self.keep(self.report.changes().iter().map(propose).collect())
    }

    fn keep(&mut self, proposals: Vec<Proposal>) -> Result<(), Error> {
        if !proposals.is_empty() {
            self.kept.extend(proposals);
            self.report = Cow::Owned(self.compare_with(&[])?.1);
        }
        Ok(())
    }

    /// Compares under the kept proposals and these.
    fn compare_with<'s>(
        &'s self,
        candidates: &'s [Proposal],
    ) -> Result<(Tried<'s>, Report), Error> {
        // Of two modes for one path the later wins, so they are sorted as in the final file.
        let tried: BTreeSet<_> =
            self.kept.iter().chain(candidates).map(|tried| (tried.remedy, &tried.path)).collect();
        let report = self.pair.compare_with(proposal::trial_rules(tried.iter().copied())?)?;
        Ok((tried.into_iter().collect(), report))
    }

    fn stable_path(&self, change: &Change) -> Path {
        self.paths.of(change.path(), [change.desired(), change.live()])
    }

    fn proposal(&self, remedy: Remedy, path: Path, manager: Option<&str>) -> Proposal {
        Proposal { remedy, reason: self.reason(remedy.symptom(), manager), path }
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
