//! Reads Argo CD's `ignoreDifferences`.

use permadiff::glob;
use serde_json::Value;

use super::{Import, Target, entries, jq, path_of_pointer};

const SPLIT_KEY: &str = "resource.customizations.ignoreDifferences.";
const JOINT_KEY: &str = "resource.customizations";
const KEYS: [&str; 7] = [
    "group",
    "kind",
    "namespace",
    "name",
    "jsonPointers",
    "jqPathExpressions",
    "managedFieldsManagers",
];

pub(super) fn read(import: &mut Import, object: &Value, place: &dyn Fn(&str) -> String) {
    for list in ["/spec/ignoreDifferences", "/spec/template/spec/ignoreDifferences"] {
        for (source, entry) in entries(object, list, place) {
            let text = |key| entry[key].as_str().unwrap_or_default();
            let exact =
                |key| Some(text(key)).filter(|it| !it.is_empty()).map(|it| glob::escape(it).into());
            let target =
                Target { namespace: exact("namespace"), name: exact("name"), ..Target::default() };
            add(import, &source, [text("group"), text("kind")], target, entry);
        }
    }
    read_settings(import, &object["data"], place);
}

/// In `argocd-cm`, each value is a text that holds YAML. A split key wins over the older, joint one.
fn read_settings(import: &mut Import, data: &Value, place: &dyn Fn(&str) -> String) {
    let mut kinds = Vec::new();
    for (key, text) in data.as_object().into_iter().flatten() {
        let Some(name) = key.strip_prefix(SPLIT_KEY) else { continue };
        let kind =
            if name == "all" { ("*", "*") } else { name.split_once('_').unwrap_or(("", name)) };
        let source = place(&format!("/data/{key}"));
        kinds.push(kind);
        if let Some(entry) = embedded(import, &source, text) {
            add(import, &source, kind.into(), Target::default(), &entry);
        }
    }
    let source = place(&format!("/data/{JOINT_KEY}"));
    let joint = embedded(import, &source, &data[JOINT_KEY]).unwrap_or_default();
    for (name, settings) in joint.as_object().into_iter().flatten() {
        let kind = name.split_once('/').unwrap_or(("", name));
        if !kinds.contains(&kind)
            && let Some(entry) = embedded(import, &source, &settings["ignoreDifferences"])
        {
            add(import, &source, kind.into(), Target::default(), &entry);
        }
    }
}

fn embedded(import: &mut Import, source: &str, text: &Value) -> Option<Value> {
    match permadiff::yaml::parse(text.as_str()?) {
        Ok(documents) => Some(documents.into_iter().next()?.into_value()),
        Err(error) => {
            import.entries += 1;
            import.left_out(source, "the entry", error);
            None
        }
    }
}

fn add(import: &mut Import, source: &str, [group, kind]: [&str; 2], target: Target, entry: &Value) {
    import.entries += 1;
    let is_template = |text: &str| text.contains("{{");
    let why = match () {
        () if kind.is_empty() => Some("it names no kind, so it never had any effect"),
        () if is_template(&entry.to_string()) => Some("it holds a template of an ApplicationSet"),
        () if [group, kind].concat().contains(['?', '[', '{']) => {
            Some("permadiff's globs have only `*`")
        }
        () => None,
    };
    if let Some(why) = why {
        return import.left_out(source, "the entry", why);
    }
    let keys = entry.as_object().into_iter().flat_map(|fields| fields.keys());
    for key in keys.filter(|key| !KEYS.contains(&key.as_str())) {
        import.left_out(source, format_args!("`{key}`"), "Argo CD has no such key");
    }
    // Left out, the group is the core group.
    let [group, kind] = [group, kind].map(|glob| (glob != "*").then(|| glob.to_owned()));
    let target = Target { group, kind, ..target };
    for pointer in import.texts(source, entry, "jsonPointers") {
        let path =
            if pointer.is_empty() { Err("it names no field") } else { path_of_pointer(pointer) };
        match path {
            Ok(path) => import.draft(source, target.clone()).paths.push(path),
            Err(why) => import.left_out(source, format_args!("`{pointer}`"), why),
        }
    }
    for expression in import.texts(source, entry, "jqPathExpressions") {
        match jq::read(expression, &target) {
            Ok(places) => places
                .into_iter()
                .for_each(|(target, path)| import.draft(source, target).paths.push(path)),
            Err(why) => import.left_out(source, format_args!("`{}`", expression.trim()), why),
        }
    }
    for manager in import.texts(source, entry, "managedFieldsManagers") {
        import.draft(source, target.clone()).managers.push(glob::escape(manager).into());
    }
}
