//! Label selectors, for finding a StatefulSet's pods and revisions.

use serde_json::Value;

struct Requirement<'a> {
    key: &'a str,
    operator: &'a str,
    values: Vec<&'a str>,
}

pub(super) struct Selector<'a>(Vec<Requirement<'a>>);

impl<'a> Selector<'a> {
    pub fn of(workload: &'a Value) -> Self {
        let selector = &workload["spec"]["selector"];
        let text = |value: &'a Value| value.as_str().unwrap_or_default();
        let items = |list: &'a Value| list.as_array().into_iter().flatten();
        let labels = (selector["matchLabels"].as_object().into_iter().flatten())
            .map(|(key, value)| Requirement { key, operator: "In", values: vec![text(value)] });
        let expressions = items(&selector["matchExpressions"]).map(|expression| Requirement {
            key: text(&expression["key"]),
            operator: text(&expression["operator"]),
            values: items(&expression["values"]).map(text).collect(),
        });
        Self(labels.chain(expressions).collect())
    }

    /// `object` is a pod or a pod template.
    pub fn selects(&self, object: &Value) -> bool {
        self.0.iter().all(|Requirement { key, operator, values }| {
            let label = object["metadata"]["labels"][*key].as_str();
            let is_listed = label.is_some_and(|label| values.contains(&label));
            match *operator {
                "In" => is_listed,
                "NotIn" => !is_listed,
                "Exists" => label.is_some(),
                _ => label.is_none(),
            }
        })
    }

    /// The form that the `labelSelector` parameter takes.
    pub fn to_query(&self) -> String {
        let word = |Requirement { key, operator, values }: &Requirement<'_>| match *operator {
            "In" => format!("{key} in ({})", values.join(",")),
            "NotIn" => format!("{key} notin ({})", values.join(",")),
            "Exists" => (*key).to_owned(),
            _ => format!("!{key}"),
        };
        self.0.iter().map(word).collect::<Vec<_>>().join(",")
    }
}
