//! A Flux HelmRelease's `driftDetection.ignore`, and a Kustomization's `ignore`.

use std::collections::{BTreeMap, BTreeSet};

use permadiff::yaml::write as yaml;
use permadiff::{Path, Reason, Rule, Segment, glob};

use super::exclusion::{self, Exclusion, Explained};
use super::{Input, Warnings, atomic, regex};
use crate::Pair;
use crate::stable_path::ends_in_index;

/// Both take the same list, but use it differently.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// It leaves the paths out when it looks for drift. An upgrade still writes them.
    HelmRelease,
    /// It also puts live's values at those paths into the manifest before it applies that. This
    /// fails where the manifest lacks the path.
    Kustomization,
}

/// On these platforms a controller adds the items after the write, so no dry run shows them.
const LATE_PROFILES: [&str; 2] = ["profile aks", "profile openshift"];

impl Kind {
    fn preamble(self) -> &'static str {
        match self {
            Self::HelmRelease => {
                "# For a HelmRelease. It takes effect where driftDetection.mode is enabled or warn.\n\
                 spec:\n  driftDetection:\n    ignore:"
            }
            Self::Kustomization => {
                "# For a Kustomization, from kustomize-controller 1.9 on. Once an object exists, Flux keeps\n\
                 # live's values at these paths, and applies no edit of yours there.\n\
                 spec:\n  ignore:"
            }
        }
    }
}

/// The keys and values under `target`.
type Target = Vec<(&'static str, String)>;

/// All pointers of one target share an entry, because Flux keeps their order only within an entry.
struct Entries {
    kind: Kind,
    by_target: BTreeMap<Target, Entry>,
}

#[derive(Default)]
struct Entry {
    captions: BTreeSet<String>,
    pointers: BTreeSet<String>,
}

pub(super) fn export(kind: Kind, input: &Input<'_>, warnings: &mut Warnings) -> String {
    let mut entries = Entries { kind, by_target: BTreeMap::new() };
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
    let indent = if kind == Kind::HelmRelease { "    " } else { "  " };
    let text: String =
        entries.by_target.iter().map(|(target, entry)| entry.render(indent, target)).collect();
    let preamble = kind.preamble();
    if text.is_empty() { format!("{preamble} []\n") } else { format!("{preamble}\n{text}") }
}

/// Flux compares live with a dry run, which accounts for whatever the server and admission do.
fn is_noticed(difference: &Explained<'_>) -> bool {
    let ignored = difference.ignored;
    let is_replaced = || atomic::is_replaced(difference.pair, ignored.path());
    let is_late = ignored.rule().is_some_and(|note| LATE_PROFILES.contains(&note.source()));
    match ignored.reason() {
        Reason::Admission => is_late && !difference.is_custom_resource() && is_replaced(),
        Reason::Default => false,
        Reason::Reordered => true,
        Reason::Equivalent => difference.stays_respelled(),
        // A controller fills an aggregated role's rules only after the write, so no dry run shows them.
        Reason::Assigned => difference.is_in_atomic_list(),
        _ => difference.desired().is_some() || is_replaced(),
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
        let in_manifest = path.select(&pair.desired);
        let has_moved = in_manifest.iter().any(|(own, _)| places.iter().all(|(it, _)| it != own));
        if self.kind == Kind::Kustomization
            && has_moved
            && path.segments().iter().any(Segment::is_item)
        {
            let why = "the item has another position in live, so Flux would copy live's value into the wrong item";
            warnings.left_out(format_args!("{pair}: {path}"), why);
            return true;
        }
        for (pointer, _) in places {
            let place = atomic::path_of(&pointer, pair);
            let usable =
                self.usable(&place, pair, in_manifest.iter().any(|(own, _)| *own == pointer));
            if usable != place {
                warnings
                    .wider(format_args!("{pair}: {path}"), format_args!("every edit to {usable}"));
            }
            self.add(object_target(pair), usable.to_pointer().unwrap_or(pointer), caption);
        }
        true
    }

    /// Flux removes a path from both live and the dry run. For what only live has, in a value that
    /// the dry run replaces, that may not make the two equal; then it takes a path further up.
    fn usable(&self, place: &Path, pair: &Pair, is_in_manifest: bool) -> Path {
        if is_in_manifest || !atomic::is_replaced(pair, place) {
            return place.clone();
        }
        let is_set = |path: &Path| path.get(&pair.desired).is_some_and(|value| !value.is_null());
        // The position of live's own item holds one of the manifest's in the dry run.
        let shortest =
            if is_set(place) && ends_in_index(place) { place.parent() } else { place.clone() };
        let depth = (0..=shortest.segments().len()).rfind(|&depth| is_set(&shortest.prefix(depth)));
        let spare = usize::from(self.kind == Kind::HelmRelease);
        shortest.prefix(depth.unwrap_or(0) + spare)
    }

    fn add(&mut self, target: Target, pointer: String, caption: &str) {
        let entry = self.by_target.entry(target).or_default();
        entry.pointers.insert(pointer);
        entry.captions.insert(caption.to_owned());
    }
}

impl Entry {
    fn render(&self, indent: &str, target: &Target) -> String {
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
            self.captions.iter().map(|caption| yaml::comment(indent, caption)).collect();
        text += &format!("{indent}- ");
        text += yaml::list(&format!("{indent}  "), "paths", pointers).trim_start();
        if !target.is_empty() {
            text += &format!("{indent}  target:\n");
            let indent = format!("{indent}    ");
            text.extend(target.iter().map(|(key, value)| yaml::entry(&indent, key, value)));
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
