//! The `ignored_annotations` of Zalando's postgres-operator.

use std::collections::BTreeSet;

use permadiff::yaml::write as yaml;
use permadiff::{Path, Reason, Segment, glob};

use super::exclusion::{self, Exclusion};
use super::{Input, Warnings};

const PREAMBLE: &str = "\
# For an OperatorConfiguration. The Helm chart takes the list under configKubernetes,
# and the operator's ConfigMap takes it as one text with commas.
configuration:
  kubernetes:
";
const ONLY_ANNOTATIONS: &str = "the operator can ignore only annotations, by exact key";

pub(super) fn export(input: &Input<'_>, warnings: &mut Warnings) -> String {
    let mut keys = BTreeSet::new();
    for rule in input.rules.iter() {
        for place in Exclusion::all_of(rule, warnings) {
            let found = keys_of(&place, input);
            if found.is_empty() {
                let hint = if names_annotations(&place.path) {
                    "; -f finds the keys that the objects have"
                } else {
                    ""
                };
                warnings.left_out(&place, format_args!("{ONLY_ANNOTATIONS}{hint}"));
            } else {
                place.warn_if_wider(warnings);
            }
            keys.extend(found);
        }
        if !rule.ignore_managers().is_empty() {
            warnings.left_out(
                format_args!("{}: ignoreManagers", exclusion::origin(rule)),
                ONLY_ANNOTATIONS,
            );
        }
    }
    for difference in input.explained() {
        let (path, reason) = (difference.ignored.path(), difference.ignored.reason());
        match annotation_key(path) {
            Some(key) => drop(keys.insert(key.to_owned())),
            None if matches!(reason, Reason::Default | Reason::Assigned | Reason::Equivalent) => {}
            None => warnings
                .left_out(format_args!("{}: {path} ({reason})", difference.pair), ONLY_ANNOTATIONS),
        }
    }
    if keys.is_empty() {
        return format!("{PREAMBLE}    ignored_annotations: []\n");
    }
    warnings.wider("ignored_annotations", "it holds for every object that the operator manages");
    format!("{PREAMBLE}{}", yaml::list("    ", "ignored_annotations", keys))
}

/// The one key that a path names, or else those in the objects that it covers.
fn keys_of(place: &Exclusion<'_>, input: &Input<'_>) -> Vec<String> {
    if let Some(key) = annotation_key(&place.path) {
        return vec![key.to_owned()];
    }
    if !names_annotations(&place.path) {
        return Vec::new();
    }
    let glob = match place.path.segments().last() {
        Some(Segment::Glob(glob)) => glob,
        _ => "*",
    };
    let maps = if is_annotations(place.path.segments().last()) {
        place.path.clone()
    } else {
        place.path.parent()
    };
    let sides = input.selected_by(place.rule).flat_map(|pair| pair.sides());
    let maps = sides.flat_map(|side| maps.select(side)).filter_map(|(_, map)| map.as_object());
    maps.flat_map(|map| map.keys()).filter(|key| glob::matches(glob, key)).cloned().collect()
}

fn annotation_key(path: &Path) -> Option<&str> {
    match path.segments() {
        [.., map, Segment::Field(key)] if is_annotations(Some(map)) => Some(key),
        _ => None,
    }
}

/// Whether a path ends at a map of annotations, or at keys in one.
fn names_annotations(path: &Path) -> bool {
    path.segments().iter().rev().take(2).any(|segment| is_annotations(Some(segment)))
}

fn is_annotations(segment: Option<&Segment>) -> bool {
    matches!(segment, Some(Segment::Field(name)) if name == "annotations")
}
