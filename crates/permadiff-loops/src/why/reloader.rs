//! The annotations by which Stakater's Reloader restarts a workload when its configuration changes.

use permadiff::object;
use regex::Regex;
use serde_json::Value;

const AUTO: &str = "reloader.stakater.com/auto";
const SEARCH: &str = "reloader.stakater.com/search";
const MATCH: &str = "reloader.stakater.com/match";
const IGNORE: &str = "reloader.stakater.com/ignore";

/// Whether Reloader, with its default settings, restarts `workload` when the data of `config`
/// changes. That is a ConfigMap or Secret in the workload's namespace.
pub fn follows(workload: &Value, config: &Value) -> bool {
    let Some(template) = object::pod_template(workload) else { return false };
    let kind = config["kind"].as_str().unwrap_or_default();
    let name = config["metadata"]["name"].as_str().unwrap_or_default();
    let prefix = kind.to_lowercase();
    let named = format!("{prefix}.reloader.stakater.com/reload");
    let auto_for_kind = format!("{prefix}.reloader.stakater.com/auto");
    let excluded = format!("{prefix}s.exclude.reloader.stakater.com/reload");
    if annotation(config, IGNORE) == Some("true")
        || listed(workload, &excluded).any(|it| it == name)
    {
        return false;
    }

    // The template's annotations count only if the workload itself has none of them.
    let keys = [&named, &auto_for_kind, AUTO, SEARCH];
    let has_own = keys.iter().any(|key| annotation(workload, key).is_some());
    let holder = if has_own { workload } else { template };
    let is_named = listed(holder, &named)
        .any(|pattern| Regex::new(&format!("^{pattern}$")).is_ok_and(|it| it.is_match(name)));
    let is_on =
        |key| matches!(annotation(holder, key), Some("1" | "t" | "T" | "true" | "True" | "TRUE"));
    let is_found = [annotation(holder, SEARCH), annotation(config, MATCH)] == [Some("true"); 2];
    is_named
        || ((is_found || is_on(AUTO) || is_on(&auto_for_kind))
            && object::config_references(template).iter().any(|it| *it == (kind, name)))
}

fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

fn listed<'a>(object: &'a Value, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    annotation(object, key).into_iter().flat_map(|list| list.split(',')).map(str::trim)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The workload reads only the ConfigMap `used`.
    fn is_followed(own: Value, on_template: Value, name: &str, on_config: Value) -> bool {
        let spec = json!({"volumes": [{"name": "v", "configMap": {"name": "used"}}]});
        let template = json!({"metadata": {"annotations": on_template}, "spec": spec});
        follows(
            &json!({"metadata": {"annotations": own}, "spec": {"template": template}}),
            &json!({"kind": "ConfigMap", "metadata": {"name": name, "annotations": on_config}}),
        )
    }

    #[test]
    fn each_annotation_is_read_as_reloader_reads_it() {
        let (none, auto, search) = (json!({}), json!({AUTO: "true"}), json!({SEARCH: "true"}));
        let named = json!({"configmap.reloader.stakater.com/reload": "a, other-.*, ("});
        let excluding =
            json!({AUTO: "true", "configmaps.exclude.reloader.stakater.com/reload": "used"});
        for (own, on_template, name, on_config, expected) in [
            (&none, &none, "used", &none, false),
            (&auto, &none, "used", &none, true),
            (&auto, &none, "other-1", &none, false),
            (&auto, &none, "used", &json!({IGNORE: "true"}), false),
            (&none, &auto, "used", &none, true),
            (&json!({AUTO: "false"}), &auto, "used", &none, false),
            (&json!({"secret.reloader.stakater.com/auto": "true"}), &none, "used", &none, false),
            (&named, &none, "other-1", &none, true),
            (&named, &none, "used", &none, false),
            (&search, &none, "used", &none, false),
            (&search, &none, "used", &json!({MATCH: "true"}), true),
            (&excluding, &none, "used", &none, false),
        ] {
            let found = is_followed(own.clone(), on_template.clone(), name, on_config.clone());
            assert_eq!(found, expected, "{own} {on_template} {name} {on_config}");
        }
    }
}
