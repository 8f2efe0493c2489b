//! The operators whose logs are read, and whose settings the advice can name.

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Postgres,
    Solr,
}

impl Operator {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Postgres => "postgres-operator",
            Self::Solr => "solr-operator",
        }
    }

    /// Recognises an operator by the labels that it puts on its objects.
    pub(crate) fn of(object: &Value) -> Option<Self> {
        let label = |key: &str| object["metadata"]["labels"][key].as_str().unwrap_or_default();
        if matches!(label("application"), "spilo" | "db-connection-pooler") {
            Some(Self::Postgres)
        } else {
            label("technology").starts_with("solr-").then_some(Self::Solr)
        }
    }
}
