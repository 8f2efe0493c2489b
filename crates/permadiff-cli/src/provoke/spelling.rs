//! Spells quantities as people do, and as Kubernetes does not.

use permadiff::{Path, Segment};
use serde_json::Value;

/// The fields of a custom resource whose values are taken for quantities.
const HOLDERS: [&str; 3] = ["requests", "limits", "resources"];
/// Each suffix, the next smaller one, and how many of that it holds.
const SMALLER_UNITS: [(&str, &str, u64); 6] = [
    ("Ti", "Gi", 1024),
    ("Gi", "Mi", 1024),
    ("Mi", "Ki", 1024),
    ("T", "G", 1000),
    ("G", "M", 1000),
    ("M", "k", 1000),
];

/// Each quantity in a custom resource's spec, in a spelling that is not the canonical one.
/// The server would undo that in a built-in kind.
pub fn respelled(sample: &Value) -> Vec<(Path, String)> {
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| sample[key].as_str().unwrap_or(""));
    let mut found = Vec::new();
    if permadiff::is_namespaced(api_version, kind).is_none() {
        collect(&sample["spec"], &Path::from_fields(&["spec"]), &mut found);
    }
    found
}

fn collect(value: &Value, path: &Path, found: &mut Vec<(Path, String)>) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, value)| collect(value, &path.child(name), found));
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                let steps = path.segments().iter().cloned().chain([Segment::Index(index)]);
                collect(item, &steps.collect(), found);
            }
        }
        Value::String(text) if HOLDERS.contains(&path.parent().last_field()) => {
            found.extend(respell(text, path.last_field()).map(|text| (path.clone(), text)));
        }
        _ => {}
    }
}

fn respell(text: &str, resource: &str) -> Option<String> {
    permadiff::place::nanos(&text.into())?;
    let digits = text.trim_end_matches(char::is_alphabetic);
    // One with a fraction is not canonical as it is. It is kept so, should the operator rewrite it.
    let Ok(number) = digits.parse::<u32>().map(u64::from) else { return Some(text.to_owned()) };
    match &text[digits.len()..] {
        "" if resource == "cpu" => Some(format!("{}m", number * 1000)),
        "m" if number % 1000 == 0 => Some(text.to_owned()),
        "m" => Some((number as f64 / 1000.0).to_string()),
        suffix => {
            let (_, smaller, factor) = SMALLER_UNITS.iter().find(|(unit, ..)| *unit == suffix)?;
            Some(format!("{}{smaller}", number * factor))
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_quantity_keeps_its_value() {
        for (text, expected) in [
            ("250m", "0.25"),
            ("1", "1000m"),
            ("1000m", "1000m"),
            ("0.1", "0.1"),
            ("1Gi", "1024Mi"),
            ("2G", "2000M"),
        ] {
            assert_eq!(respell(text, "cpu").as_deref(), Some(expected));
            let nanos = |text: &str| permadiff::place::nanos(&text.into());
            assert_eq!(nanos(text), nanos(expected));
        }
    }

    #[test]
    fn only_resources_are_respelled() {
        let pools = json!([{"resources": {"limits": {"memory": "1Gi", "note": "small"}}}]);
        let sample = json!({"apiVersion": "a.io/v1", "kind": "A", "spec": {"timeout": "5m", "pools": pools}});
        let found: Vec<_> =
            respelled(&sample).iter().map(|(at, to)| format!("{at} {to}")).collect();
        assert_eq!(found, ["spec.pools[0].resources.limits.memory 1024Mi"]);
    }
}
