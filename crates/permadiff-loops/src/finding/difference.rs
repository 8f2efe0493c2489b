//! The fields of a loop, and the values of theirs that may be shown.

use permadiff::Path;
use permadiff::credential::HIDDEN;
use serde_json::Value;

use super::Cause;
use crate::shown::showable;

/// A field that takes part in a loop.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    path: Path,
    pub(super) values: Vec<Value>,
    directed: bool,
    /// An operator's log can blame several fields, each for a cause of its own.
    pub(crate) cause: Option<Cause>,
    /// The rules' mode that covers a shuffled string, if it was found before the values were cut.
    pub(crate) mode: Option<&'static str>,
}

impl Difference {
    /// A field whose values the evidence does not show.
    pub(crate) fn at(path: Path) -> Self {
        Self { path, values: Vec::new(), directed: false, cause: None, mode: None }
    }

    /// A field that was stored with each of these values.
    pub(crate) fn among(path: Path, values: impl IntoIterator<Item = Value>) -> Self {
        let values: Vec<_> = values.into_iter().map(|value| showable(&path, value)).collect();
        if values.iter().any(|value| value == HIDDEN) {
            return Self::at(path);
        }
        Self { values, ..Self::at(path) }
    }

    /// A field where the writer wants one value and the cluster holds another.
    pub(crate) fn between(path: Path, desired: Option<Value>, live: Option<Value>) -> Self {
        let values = [desired, live].map(Option::unwrap_or_default);
        Self { directed: true, ..Self::among(path, values) }
    }

    pub(crate) fn caused_by(self, cause: Cause) -> Self {
        Self { cause: Some(cause), ..self }
    }

    /// Where the field is. The path is valid in a rule.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The values seen, with null for an absent one. A reordered list shows labels of its items.
    /// There are none for a Secret or a credential, or where the evidence holds none.
    pub fn values(&self) -> &[Value] {
        &self.values
    }

    /// What the writer wants and what the cluster holds, where the evidence tells them apart.
    pub fn desired_and_live(&self) -> Option<(&Value, &Value)> {
        match self.values.as_slice() {
            [desired, live] if self.directed => Some((desired, live)),
            _ => None,
        }
    }
}
