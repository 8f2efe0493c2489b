//! What a sync did.

use std::fmt;
use std::sync::{Arc, OnceLock};

use permadiff::sync::{Action, Outcome};
use permadiff::{Change, Report, object};
use serde::de::DeserializeOwned;

use crate::Error;
use crate::steady::SteadySync;

/// What a sync found and did. Its `Debug` form leaves out the object, which may be a Secret.
pub struct Synced<K> {
    source: Source<K>,
    /// After a steady sync, it is read only if the caller asks for it.
    object: OnceLock<Option<K>>,
    warnings: Vec<String>,
}

enum Source<K> {
    Session(Box<Outcome>),
    Steady(Arc<SteadySync>, fn(&[u8]) -> Option<K>),
}

impl<K> Synced<K> {
    pub(crate) fn new(outcome: Outcome, warnings: Vec<String>) -> Result<Self, Error>
    where
        K: DeserializeOwned,
    {
        let object: Option<K> =
            serde::Deserialize::deserialize(outcome.object()).map_err(|error| {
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
        Ok(Self { source: Source::Session(Box::new(outcome)), object: object.into(), warnings })
    }

    /// The sync that this repeats has shown that the object fits `K`.
    pub(crate) fn steady(sync: Arc<SteadySync>) -> Self
    where
        K: DeserializeOwned,
    {
        let source = Source::Steady(sync, |text| serde_json::from_slice(text).ok());
        Self { source, object: OnceLock::new(), warnings: Vec::new() }
    }

    /// What was done or, in a dry run, would have been.
    pub fn action(&self) -> Action {
        match &self.source {
            Source::Session(outcome) => outcome.action(),
            Source::Steady(..) => Action::Unchanged,
        }
    }

    /// The changes that were written, and why each other difference was ignored. If nothing was
    /// written because all was refused or postponed, it holds those changes.
    pub fn report(&self) -> &Report {
        match &self.source {
            Source::Session(outcome) => outcome.report(),
            Source::Steady(sync, _) => &sync.report,
        }
    }

    /// The object as it is stored now or, in a dry run, would be. `None` if its creation was refused.
    pub fn object(&self) -> Option<&K> {
        let read = || match &self.source {
            Source::Session(_) => None,
            Source::Steady(sync, read) => read(&sync.object),
        };
        self.object.get_or_init(read).as_ref()
    }

    /// Takes [`object`](Self::object).
    pub fn into_object(self) -> Option<K> {
        self.object();
        self.object.into_inner().flatten()
    }

    /// The changes that [`postpone_roll`](crate::SyncCall::postpone_roll) or
    /// [`postpone_replacement`](crate::SyncCall::postpone_replacement) held back.
    pub fn postponed(&self) -> &[Change] {
        match &self.source {
            Source::Session(outcome) => outcome.postponed(),
            Source::Steady(..) => &[],
        }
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
