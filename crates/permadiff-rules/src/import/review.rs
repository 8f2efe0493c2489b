//! Finds the imported rules that hide more than the objects need.

use std::collections::{BTreeSet, HashSet};

use permadiff::{Change, Error, Path, Rules};

use super::Draft;
use crate::{Learner, Pair};

const MOST_NAMED: usize = 5;

/// The narrowest rules for every change in the pairs.
pub(super) fn learn(pairs: &[Pair]) -> Result<Rules, Error> {
    let mut learner = Learner::new();
    pairs.iter().try_for_each(|pair| learner.add_pair(pair))?;
    learner.rules()
}

pub(super) fn remarks(
    draft: &Draft,
    pairs: &[Pair],
    learned: &Rules,
) -> Result<Vec<String>, Error> {
    let rules_of = |draft: &Draft| Rules::new("import", [draft.builder()]);
    let whole = rules_of(draft);
    let is_selected = |pair: &&Pair| {
        pair.has_live() && whole.matching(&pair.desired, &pair.live).iter().next().is_some()
    };
    let selected: Vec<&Pair> = pairs.iter().filter(is_selected).collect();
    if selected.is_empty() {
        return Ok(vec!["Not checked: it matches none of the objects".to_owned()]);
    }
    let bare = Draft { target: draft.target.clone(), ..Draft::default() };
    let mut remarks = Vec::new();
    for path in &draft.paths {
        let alone = rules_of(&Draft { paths: vec![path.clone()], ..bare.clone() });
        remarks.extend(of_path(path, &alone, &selected, learned)?);
    }
    for manager in &draft.managers {
        let alone = rules_of(&Draft { managers: vec![manager.clone()], ..bare.clone() });
        let hidden = selected.iter().map(|pair| hidden_changes(pair, &alone));
        if hidden.collect::<Result<Vec<_>, _>>()?.iter().all(Vec::is_empty) {
            remarks.push(format!(
                "The manager {manager} is not needed now: it has overwritten nothing"
            ));
        }
    }
    Ok(remarks)
}

fn of_path(
    path: &Path,
    alone: &Rules,
    pairs: &[&Pair],
    learned: &Rules,
) -> Result<Option<String>, Error> {
    let (mut needs, mut needing, mut spared) = (BTreeSet::new(), Vec::new(), 0);
    let mut is_wider = false;
    for pair in pairs {
        let changes = hidden_changes(pair, alone)?;
        let places = pair.sides().map(|side| path.select(side).len()).max().unwrap_or(0);
        if changes.is_empty() {
            spared += usize::from(places > 0);
            continue;
        }
        needing.push(pair.to_string());
        is_wider |= places > changes.len();
        let learned = learned.matching(&pair.desired, &pair.live);
        for change in changes {
            let narrowest = learned.covering(change.path()).pop();
            let (place, verb) =
                narrowest.map_or((change.path(), "ignore"), |it| (it.path, it.verb));
            is_wider |= verb != "ignore" || place.segments().len() > path.segments().len();
            needs.insert(format!("`{verb}` for {place}"));
        }
    }
    Ok(match (needing.is_empty(), is_wider, spared) {
        (true, ..) => Some(format!("{path} is not needed now: {}", why_unneeded(path, pairs))),
        (_, true, _) => Some(format!("{path} is wider than needed: {} would do", some_of(needs))),
        (_, _, 1..) => Some(format!(
            "{path} is wider than needed: of {} objects that have it, it differs only in {}",
            needing.len() + spared,
            some_of(needing)
        )),
        _ => None,
    })
}

fn why_unneeded(path: &Path, pairs: &[&Pair]) -> String {
    let ignored = pairs.iter().flat_map(|pair| pair.report.ignored());
    let reasons: BTreeSet<String> =
        ignored.filter(|it| path.covers(it.path())).map(|it| it.reason().to_string()).collect();
    match reasons.is_empty() {
        true => "it hides no change".to_owned(),
        false => {
            format!("permadiff ignores what differs there without it, as {}", some_of(reasons))
        }
    }
}

/// The changes that these rules turn into ignored differences.
fn hidden_changes<'p>(pair: &'p Pair, rules: &Rules) -> Result<Vec<&'p Change>, Error> {
    let report = pair.compare_with(rules.clone())?;
    let left: HashSet<&Path> = report.changes().iter().map(Change::path).collect();
    Ok(pair.report.changes().iter().filter(|change| !left.contains(change.path())).collect())
}

fn some_of(texts: impl IntoIterator<Item = String>) -> String {
    let texts: Vec<String> = texts.into_iter().collect();
    match texts.split_at_checked(MOST_NAMED) {
        Some((named, more @ [_, ..])) => format!("{} and {} more", named.join(", "), more.len()),
        _ => texts.join(", "),
    }
}
