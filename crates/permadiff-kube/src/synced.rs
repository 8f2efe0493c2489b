//! What a sync did.

use std::fmt;

use permadiff::sync::{Action, Outcome};
use permadiff::{Change, Report, object};
use serde::de::DeserializeOwned;

use crate::Error;

/// What a sync found and did. Its `Debug` form leaves out the object, which may be a Secret.
pub struct Synced<K> {
    outcome: Outcome,
    object: Option<K>,
    warnings: Vec<String>,
}

impl<K> Synced<K> {
    pub(crate) fn new(outcome: Outcome, warnings: Vec<String>) -> Result<Self, Error>
    where
        K: DeserializeOwned,
    {
        let object = serde::Deserialize::deserialize(outcome.object()).map_err(|error| {
            // serde quotes the value that it could not read.
            let cause =
                if object::is_secret(outcome.report().api_version(), outcome.report().kind()) {
                    String::new()
                } else {
                    format!(": {error}")
                };
            Error::input(format!(
                "the stored object does not fit {}{cause}",
                std::any::type_name::<K>()
            ))
        })?;
        Ok(Self { outcome, object, warnings })
    }

    /// What was done or, in a dry run, would have been.
    pub fn action(&self) -> Action {
        self.outcome.action()
    }

    /// The changes that were written, and why each other difference was ignored. If nothing was
    /// written because all was refused or postponed, it holds those changes.
    pub fn report(&self) -> &Report {
        self.outcome.report()
    }

    /// The object as it is stored now or, in a dry run, would be. `None` if its creation was refused.
    pub fn object(&self) -> Option<&K> {
        self.object.as_ref()
    }

    /// Takes [`object`](Self::object).
    pub fn into_object(self) -> Option<K> {
        self.object
    }

    /// The changes that [`postpone_roll`](crate::SyncCall::postpone_roll) held back.
    pub fn postponed(&self) -> &[Change] {
        self.outcome.postponed()
    }

    /// The API server's warnings, such as of a deprecated field, each once.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl<K> fmt::Debug for Synced<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Synced")
            .field("action", &self.action())
            .field("report", &format_args!("{}", self.report()))
            .finish_non_exhaustive()
    }
}
