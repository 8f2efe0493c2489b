//! A Flux HelmRelease's `driftDetection.ignore`.

use std::collections::{BTreeMap, BTreeSet};

use permadiff::yaml::write as yaml;
use permadiff::{Path, Reason, Rule, Segment, glob};

use super::exclusion::{self, Exclusion, Explained};
use super::{Input, Warnings, regex};
use crate::Pair;

const PREAMBLE: &str = "\
# For a HelmRelease. A Kustomization takes the same list at spec.ignore.
spec:
  driftDetection:
    ignore:";

/// The keys and values under `target`.
type Target = Vec<(&'static str, String)>;

/// All pointers of one target share an entry, because Flux keeps their order only within an entry.
#[derive(Default)]
struct Entries(BTreeMap<Target, Entry>);

#[derive(Default)]
struct Entry {
    captions: BTreeSet<String>,
    pointers: BTreeSet<String>,
}

pub(super) fn export(input: &Input<'_>, warnings: &mut Warnings) -> String {
    let mut entries = Entries::default();
    for rule in input.rules.iter() {
        for place in Exclusion::all_of(rule, warnings) {
            if entries.add_rule_path(&place, input, warnings) {
                place.warn_if_wider(warnings);
            } else {
                warnings.left_out(&place, "Flux has no wildcards or keyed items; -f finds the places in objects that have them");
            }
        }
        if !rule.ignore_managers().is_empty() {
            let why = "Flux cannot ignore a manager; -f covers the differences that the manager has made so far";
            warnings.left_out(format_args!("{}: ignoreManagers", exclusion::origin(rule)), why);
        }
    }
    for difference in input.explained().into_iter().filter(is_noticed) {
        let path = difference.stable_path();
        if entries.add_places(&path, difference.pair, &difference.caption(), warnings) {
            difference.warn_of_exclusion(&path, warnings);
        }
    }
    let text: String = entries.0.iter().map(|(target, entry)| entry.render(target)).collect();
    if text.is_empty() { format!("{PREAMBLE} []\n") } else { format!("{PREAMBLE}\n{text}") }
}

/// Flux compares live with a dry run, which accounts for whatever the server and admission do.
fn is_noticed(difference: &Explained<'_>) -> bool {
    match difference.ignored.reason() {
        Reason::Default | Reason::Admission => false,
        Reason::Reordered => true,
        Reason::Equivalent => difference.stays_respelled(),
        // A controller fills an aggregated role's rules only after the write, so no dry run shows them.
        Reason::Assigned => difference.is_in_atomic_list(),
        _ => difference.desired().is_some() || difference.is_in_atomic_list(),
    }
}

impl Entries {
    /// Returns whether the path could be written.
    fn add_rule_path(
        &mut self,
        place: &Exclusion<'_>,
        input: &Input<'_>,
        warnings: &mut Warnings,
    ) -> bool {
        let caption = exclusion::caption(place.rule);
        let pointer = place.path.to_pointer();
        // Removing an item renumbers the rest, so an object's positions must share one entry.
        if pointer.is_none() || place.path.segments().iter().any(Segment::is_index) {
            let pairs = input.selected_by(place.rule);
            if pairs.filter(|pair| self.add_places(&place.path, pair, &caption, warnings)).count()
                > 0
            {
                return true;
            }
        }
        pointer
            .map(|pointer| self.add(rule_target(place.rule, warnings), pointer, &caption))
            .is_some()
    }

    /// Adds the places that `path` names in one object, and returns whether there are any.
    fn add_places(
        &mut self,
        path: &Path,
        pair: &Pair,
        caption: &str,
        warnings: &mut Warnings,
    ) -> bool {
        // Flux's dry run keeps what others have added, so its items stand where live's do.
        let Some(places) =
            pair.sides().map(|side| path.select(side)).find(|places| !places.is_empty())
        else {
            return false;
        };
        if path.segments().iter().any(|step| step.is_item() && !step.is_index()) {
            let what = "it names items by position, and so hides another item once they move";
            warnings.wider(format_args!("{}: {path}", pair), what);
        }
        for (pointer, _) in places {
            self.add(object_target(pair), pointer, caption);
        }
        true
    }

    fn add(&mut self, target: Target, pointer: String, caption: &str) {
        let entry = self.0.entry(target).or_default();
        entry.pointers.insert(pointer);
        entry.captions.insert(caption.to_owned());
    }
}

impl Entry {
    fn render(&self, target: &Target) -> String {
        // Removing an item renumbers those after it, so the highest index goes first.
        let mut pointers: Vec<&String> = self.pointers.iter().collect();
        pointers.sort_by_cached_key(|pointer| {
            std::cmp::Reverse(
                pointer
                    .split('/')
                    .map(|token| (token.parse::<usize>().ok(), token))
                    .collect::<Vec<_>>(),
            )
        });
        let mut text: String =
            self.captions.iter().map(|caption| yaml::comment("    ", caption)).collect();
        text += "    - ";
        text += yaml::list("      ", "paths", pointers).trim_start();
        if !target.is_empty() {
            text += "      target:\n";
            text.extend(target.iter().map(|(key, value)| yaml::entry("        ", key, value)));
        }
        text
    }
}

fn object_target(pair: &Pair) -> Target {
    let id = &pair.id;
    let names = [Some(id.group()), Some(&id.kind), id.namespace.as_deref(), Some(&id.name)];
    identity(names.map(|name| name.map(regex::escape)))
}

fn rule_target(rule: &Rule, warnings: &mut Warnings) -> Target {
    let globs = [rule.group(), rule.kind(), rule.namespace(), rule.name()];
    let mut target = identity(globs.map(|glob| glob.map(|glob| regex::of_glob(glob, ".*"))));
    let is_label_text =
        |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    let mut requirements = Vec::new();
    for (key, glob) in rule.labels() {
        match glob::literal(glob).filter(|value| is_label_text(value)) {
            _ if !is_label_text(key) => warnings.wider(
                exclusion::origin(rule),
                format_args!("{key} is no label key, so it is not required"),
            ),
            Some(value) => requirements.push(format!("{key}={value}")),
            None => {
                requirements.push(key.to_owned());
                if glob != "*" {
                    warnings.wider(
                        exclusion::origin(rule),
                        format_args!("it takes any value of the label {key}"),
                    );
                }
            }
        }
    }
    if !requirements.is_empty() {
        target.push(("labelSelector", requirements.join(",")));
    }
    target
}

/// Flux anchors these patterns, and reads an empty one as "any".
fn identity(patterns: [Option<String>; 4]) -> Target {
    let spelt = |pattern: String| if pattern.is_empty() { "^$".to_owned() } else { pattern };
    let keyed = ["group", "kind", "namespace", "name"].into_iter().zip(patterns);
    keyed.filter_map(|(key, pattern)| Some((key, spelt(pattern?)))).collect()
}
