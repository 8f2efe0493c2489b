//! Why a call failed.

use permadiff::Report;
use permadiff::sync::{Failure, FailureKind};

/// Why a call failed. It prints as a sentence that says what to do, and holds no Secret's values.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Cause>);

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Session(Failure),
    #[error(
        "the cluster does not serve {kind} in {api_version}: \
         install its CustomResourceDefinition, or correct apiVersion and kind"
    )]
    UnknownKind { api_version: String, kind: String },
    #[error("{1}")]
    Other(FailureKind, String),
}

impl Error {
    /// What went wrong. [`FailureKind::is_retryable`] tells whether to try again.
    pub fn kind(&self) -> FailureKind {
        match &*self.0 {
            Cause::Session(failure) => failure.kind(),
            Cause::UnknownKind { .. } => FailureKind::NotFound,
            Cause::Other(kind, _) => *kind,
        }
    }

    /// What had to change, if the call got as far as comparing.
    pub fn report(&self) -> Option<&Report> {
        match &*self.0 {
            Cause::Session(failure) => failure.report(),
            _ => None,
        }
    }

    /// Whether the cluster serves no such kind, as when an optional CRD is not installed.
    pub fn is_unknown_kind(&self) -> bool {
        matches!(*self.0, Cause::UnknownKind { .. })
    }

    pub(crate) fn new(kind: FailureKind, message: impl ToString) -> Self {
        Self(Box::new(Cause::Other(kind, message.to_string())))
    }

    pub(crate) fn input(message: impl ToString) -> Self {
        Self::new(FailureKind::Input, message)
    }

    pub(crate) fn unknown_kind(api_version: &str, kind: &str) -> Self {
        Self(Box::new(Cause::UnknownKind {
            api_version: api_version.to_owned(),
            kind: kind.to_owned(),
        }))
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self(Box::new(Cause::Session(failure)))
    }
}

impl From<permadiff::Error> for Error {
    fn from(error: permadiff::Error) -> Self {
        Self::input(error)
    }
}
