//! Reads the ignore rules of Flux's HelmReleases and Kustomizations.

use permadiff::glob;
use serde_json::Value;

use super::{Import, Target, entries, path_of_pointer, pattern};

pub(super) fn read(import: &mut Import, object: &Value, place: &dyn Fn(&str) -> String) {
    for list in ["/spec/driftDetection/ignore", "/spec/ignore"] {
        for (source, entry) in entries(object, list, place) {
            import.entries += 1;
            match targets(&entry["target"]) {
                Ok(targets) => add(import, &source, &targets, entry),
                Err(why) => import.left_out(&source, "the entry", why),
            }
        }
    }
}

fn add(import: &mut Import, source: &str, targets: &[Target], entry: &Value) {
    if entry["target"]["version"].as_str().is_some_and(|version| !version.is_empty()) {
        import.left_out(source, "`version`", "a rule holds for every version of a kind");
    }
    let pointers = import.texts(source, entry, "paths");
    if pointers.is_empty() {
        import.left_out(source, "the entry", "it has no `paths`");
    }
    for pointer in pointers {
        match path_of_pointer(pointer) {
            Ok(path) => targets
                .iter()
                .for_each(|it| import.draft(source, it.clone()).paths.push(path.clone())),
            Err(why) => import.left_out(source, format_args!("`{pointer}`"), why),
        }
    }
}

/// A `match` has no alternatives, so each of a target's gets a rule of its own.
fn targets(target: &Value) -> Result<Vec<Target>, String> {
    let is_text = |value: &Value| value.is_string() || value.is_null();
    if !target.is_null() && !target.as_object().is_some_and(|fields| fields.values().all(is_text)) {
        return Err("expected `target` to be a map of texts".to_owned());
    }
    // To Flux, an empty text selects everything.
    let text = |key| target[key].as_str().filter(|text| !text.is_empty());
    if text("annotationSelector").is_some() {
        return Err("a rule cannot match by annotation".to_owned());
    }
    type Field = fn(&mut Target) -> &mut Option<String>;
    let fields: [(&str, Field); 4] = [
        ("group", |it| &mut it.group),
        ("kind", |it| &mut it.kind),
        ("namespace", |it| &mut it.namespace),
        ("name", |it| &mut it.name),
    ];
    let mut all = vec![Target::default()];
    for (key, field) in fields {
        let Some(regex) = text(key) else { continue };
        let globs = pattern::globs(regex).ok_or(format!("no glob means the {key} `{regex}`"))?;
        all = multiply(&all, &globs, |target, glob| *field(target) = Some(glob))?;
    }
    for requirement in requirements(text("labelSelector").unwrap_or_default()) {
        let (key, globs) = label(requirement)
            .ok_or(format!("a rule cannot match by the label selector `{requirement}`"))?;
        all = multiply(&all, &globs, |target, glob| target.labels.push((key.to_owned(), glob)))?;
    }
    Ok(all)
}

fn multiply(
    targets: &[Target],
    globs: &[String],
    set: impl Fn(&mut Target, String),
) -> Result<Vec<Target>, &'static str> {
    if targets.len() * globs.len() > pattern::MOST_ALTERNATIVES {
        return Err("its target has too many alternatives");
    }
    let with = |target: &Target, glob: &String| {
        let mut target = target.clone();
        set(&mut target, glob.clone());
        target
    };
    Ok(targets.iter().flat_map(|target| globs.iter().map(|glob| with(target, glob))).collect())
}

/// Splits at the commas outside brackets.
fn requirements(selector: &str) -> impl Iterator<Item = &str> {
    let mut is_in_brackets = false;
    let parts = selector.split(move |character| {
        is_in_brackets = character == '(' || (is_in_brackets && character != ')');
        character == ',' && !is_in_brackets
    });
    parts.map(str::trim).filter(|part| !part.is_empty())
}

/// The key, and a glob for each value. `None` for a requirement that excludes or compares.
fn label(requirement: &str) -> Option<(&str, Vec<String>)> {
    let end = requirement.find(|c: char| !c.is_ascii_alphanumeric() && !"-_./".contains(c));
    let (key, rest) = requirement.split_at(end.unwrap_or(requirement.len()));
    let rest = rest.trim();
    let values = match rest.strip_prefix("==").or(rest.strip_prefix('=')) {
        _ if rest.is_empty() => return Some((key, vec!["*".to_owned()])),
        Some(value) => value,
        None => rest.strip_prefix("in")?.trim().strip_prefix('(')?.strip_suffix(')')?,
    };
    let globs = values.split(',').map(|value| glob::escape(value.trim()).into_owned());
    (!key.is_empty()).then(|| (key, globs.collect()))
}
