//! Compares two versions of a YAML, JSON, TOML, INI or properties file setting by setting.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::ops::Range;
use std::time::{Duration, Instant};

use permadiff::{Path, Segment, ini, yaml};
use serde_json::Value;
use similar::{Algorithm, DiffTag};

/// After this long, a diff settles for a correct but longer answer.
const DIFF_PATIENCE: Duration = Duration::from_millis(200);

/// Fields that tell the items of a list apart, best first.
const ITEM_KEYS: &[&str] = &["name", "job_name", "alert", "record", "id", "key", "title"];

/// A setting that differs. A side that lacks it has no value.
#[derive(Debug, PartialEq)]
pub struct Setting {
    pub name: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

/// The settings that differ, or `None` if the two texts are not both in one of these formats.
pub(super) fn changed(file_name: &str, old: &str, new: &str) -> Option<Vec<Setting>> {
    let as_tree = |parse: fn(&str) -> Option<Value>| {
        let mut found = Vec::new();
        compare(&mut Vec::new(), Some(&parse(old)?), Some(&parse(new)?), &mut found);
        Some(found)
    };
    match file_name.rsplit('.').next() {
        Some("yaml" | "yml" | "json") => as_tree(parse_yaml),
        Some("toml") => as_tree(parse_toml),
        Some("properties") => Some(changed_in_ini(old, new)),
        _ if is_ini(old) && is_ini(new) => Some(changed_in_ini(old, new)),
        _ => as_tree(parse_toml).or_else(|| as_tree(parse_yaml)),
    }
}

/// Any text is a YAML scalar, so only maps and lists count. Several documents make a list.
fn parse_yaml(text: &str) -> Option<Value> {
    let mut documents: Vec<_> =
        yaml::parse(text).ok()?.into_iter().map(yaml::Document::into_value).collect();
    if !documents.iter().all(|document| document.is_object() || document.is_array()) {
        return None;
    }
    if documents.len() > 1 { Some(documents.into()) } else { documents.pop() }
}

fn parse_toml(text: &str) -> Option<Value> {
    fn to_json(value: toml::Value) -> Value {
        match value {
            toml::Value::Table(table) => {
                table.into_iter().map(|(key, value)| (key, to_json(value))).collect()
            }
            toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
            toml::Value::Datetime(time) => time.to_string().into(),
            scalar => serde_json::to_value(scalar).unwrap_or_default(),
        }
    }
    Some(to_json(toml::Value::Table(text.parse().ok()?)))
}

/// The INI reader takes any line for a setting, also one of pg_hba.conf, where order is what counts.
fn is_ini(text: &str) -> bool {
    let mut has_sections = false;
    let mut lines = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with(['#', ';']));
    lines.all(|line| {
        let is_header = line.starts_with('[')
            && !line.starts_with("[[")
            && line.ends_with(']')
            && !line.contains(',');
        has_sections |= is_header;
        let (key, value) = line.split_once('=').unzip();
        let is_key =
            |c: char| c.is_alphanumeric() || "_-./@[]".contains(c) || (c == ' ' && has_sections);
        is_header
            || ((value.is_some() || has_sections)
                && key.unwrap_or(line).trim_end().chars().all(is_key)
                && line != "]"
                && !line.starts_with("[["))
    })
}

fn changed_in_ini(old: &str, new: &str) -> Vec<Setting> {
    let mut names = Vec::new();
    let mut values = HashMap::<_, [Vec<String>; 2]>::new();
    for (side, text) in [(1, new), (0, old)] {
        for (header, key, value) in ini::settings(text) {
            let sides = values.entry((header, key)).or_insert_with(|| {
                names.push((header, key));
                Default::default()
            });
            sides[side].push(value);
        }
    }
    let mut found = Vec::new();
    for (header, key) in names {
        let [old, new] = &values[&(header, key)];
        let show =
            |value: &String| if value.is_empty() { "\"\"".to_owned() } else { value.clone() };
        // A key may be repeated, and then the order of its values counts.
        found.extend(differing(old, new).into_iter().map(|(at_old, at_new)| Setting {
            name: format!("{header} {key}").trim_start().to_owned(),
            old: at_old.map(|at| show(&old[at])),
            new: at_new.map(|at| show(&new[at])),
        }));
    }
    found
}

fn compare(
    path: &mut Vec<Segment>,
    old: Option<&Value>,
    new: Option<&Value>,
    found: &mut Vec<Setting>,
) {
    let mut descend = |segment, old, new| {
        path.push(segment);
        compare(path, old, new, found);
        path.pop();
    };
    match (old, new) {
        _ if old == new => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in new.keys().chain(old.keys().filter(|key| !new.contains_key(*key))) {
                descend(Segment::Field(key.clone().into()), old.get(key), new.get(key));
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            for (segment, old, new) in pair_items(old, new) {
                descend(segment, old, new);
            }
        }
        _ => {
            let name = if path.is_empty() {
                "(all)".to_owned()
            } else {
                Path::from_iter(path.clone()).to_string()
            };
            // Quotes are needless, unless they are all that tells `"1"` from `1`.
            let are_texts = old.into_iter().chain(new).all(Value::is_string);
            let show = |value: &Value| match value.as_str() {
                Some(text) if are_texts && !text.is_empty() && text.trim() == text => {
                    text.to_owned()
                }
                _ => value.to_string(),
            };
            found.push(Setting { name, old: old.map(show), new: new.map(show) });
        }
    }
}

/// The items that may differ, each with its counterpart. One that moved is removed and added.
fn pair_items<'v>(
    old: &'v [Value],
    new: &'v [Value],
) -> Vec<(Segment, Option<&'v Value>, Option<&'v Value>)> {
    let names = |items: &'v [Value], key: &str| {
        let names: Vec<&str> =
            items.iter().map(|item| item[key].as_str()).collect::<Option<_>>()?;
        (names.iter().collect::<HashSet<_>>().len() == names.len()).then_some(names)
    };
    let named = ITEM_KEYS.iter().find_map(|&key| Some((key, names(old, key)?, names(new, key)?)));
    let Some((key, old_names, new_names)) = named else {
        let [old_texts, new_texts] =
            [old, new].map(|items| Vec::from_iter(items.iter().map(Value::to_string)));
        let pair = |(at_old, at_new): (Option<usize>, Option<usize>)| {
            (
                Segment::Index(at_new.or(at_old).unwrap_or(0)),
                at_old.map(|at| &old[at]),
                at_new.map(|at| &new[at]),
            )
        };
        return differing(&old_texts, &new_texts).into_iter().map(pair).collect();
    };
    let item = |name: &str| Segment::Item(vec![(key.to_owned(), name.to_owned())]);
    let mut pairs = Vec::new();
    for (tag, in_old, in_new) in diff(&old_names, &new_names) {
        if tag == DiffTag::Equal {
            pairs.extend(
                in_old.zip(in_new).map(|(o, n)| (item(new_names[n]), Some(&old[o]), Some(&new[n]))),
            );
        } else {
            pairs.extend(in_old.map(|at| (item(old_names[at]), Some(&old[at]), None)));
            pairs.extend(in_new.map(|at| (item(new_names[at]), None, Some(&new[at]))));
        }
    }
    pairs
}

/// The indexes of the items that differ. Those that take each other's place are paired.
fn differing(old: &[String], new: &[String]) -> Vec<(Option<usize>, Option<usize>)> {
    let mut pairs = Vec::new();
    for (_, mut in_old, mut in_new) in diff(old, new).filter(|(tag, ..)| *tag != DiffTag::Equal) {
        let count = in_old.len().max(in_new.len());
        pairs.extend((0..count).map(|_| (in_old.next(), in_new.next())));
    }
    pairs
}

/// The runs of items that are equal, removed, added or replaced, with their indexes on each side.
pub(super) fn diff<T: Ord + Hash>(
    old: &[T],
    new: &[T],
) -> impl Iterator<Item = (DiffTag, Range<usize>, Range<usize>)> + use<T> {
    let deadline = Some(Instant::now() + DIFF_PATIENCE);
    let runs = similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, deadline);
    runs.into_iter().map(|run| run.as_tag_tuple())
}
