//! One object's desired and live sides, compared.

use std::fmt;

use permadiff::{Comparer, Error, Report, Rules, object};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A desired object, its live counterpart, and their comparison. It displays as `Kind namespace/name`.
pub struct Pair {
    pub(crate) id: Id,
    pub(crate) desired: Value,
    pub(crate) live: Value,
    pub(crate) report: Report,
    previous: Value,
    pub(crate) comparer: Comparer,
}

/// The name of an object, as its manifest or a finding gives it.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Id {
    pub api_version: String,
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
}

impl Pair {
    /// Compares the sides. `comparer` must hold the rules that are to be checked or exported.
    ///
    /// `previous` is the manifest that was applied last. It and `live` are null where there is none.
    ///
    /// # Errors
    /// As for [`Comparer::compare`].
    pub fn new(
        comparer: Comparer,
        desired: Value,
        live: Value,
        previous: Value,
    ) -> Result<Self, Error> {
        let report = comparer.compare_with_previous(&desired, &live, &previous)?;
        let id = Id {
            api_version: report.api_version().to_owned(),
            kind: report.kind().to_owned(),
            // Live's namespace would tie the rules to one installation of a chart.
            namespace: desired["metadata"]["namespace"].as_str().map(str::to_owned),
            name: report.name().to_owned(),
        };
        Ok(Self { id, desired, live, report, previous, comparer })
    }

    /// Whether there is a live object.
    pub fn has_live(&self) -> bool {
        !self.live.is_null()
    }

    /// Compares again, with more rules on top of the comparer's.
    pub(crate) fn compare_with(&self, rules: Rules) -> Result<Report, Error> {
        let comparer = self.comparer.clone().rules(rules);
        comparer.compare_with_previous(&self.desired, &self.live, &self.previous)
    }

    /// The sides that exist, live first.
    pub(crate) fn sides(&self) -> impl Iterator<Item = &Value> {
        [&self.live, &self.desired].into_iter().filter(|side| !side.is_null())
    }

    /// The field managers that the sides name.
    pub(crate) fn managers(&self) -> impl Iterator<Item = &str> {
        self.sides().flat_map(permadiff::ownership::entries).map(|entry| entry.manager())
    }
}

impl Id {
    pub fn group(&self) -> &str {
        object::group(&self.api_version)
    }

    pub fn is_secret(&self) -> bool {
        object::is_secret(&self.api_version, &self.kind)
    }
}

impl fmt::Display for Pair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Id { kind, namespace, name, .. } = &self.id;
        match namespace {
            Some(namespace) => write!(f, "{kind} {namespace}/{name}"),
            None => write!(f, "{kind} {name}"),
        }
    }
}
