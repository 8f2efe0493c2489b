//! Why a server could not start or go on.

use std::error::Error as StdError;

/// A failure, with the step that failed as its message and the reason as its source.
#[derive(Debug, thiserror::Error)]
#[error("{step}")]
pub struct Error {
    step: String,
    #[source]
    cause: Option<Box<dyn StdError + Send + Sync>>,
}

impl Error {
    pub(crate) fn new(step: impl Into<String>) -> Self {
        Self { step: step.into(), cause: None }
    }
}

/// Names the step in which an error arose.
pub(crate) trait Context<T> {
    fn context(self, step: impl Into<String>) -> Result<T, Error>;
}

impl<T, E: Into<Box<dyn StdError + Send + Sync>>> Context<T> for Result<T, E> {
    fn context(self, step: impl Into<String>) -> Result<T, Error> {
        self.map_err(|cause| Error { cause: Some(cause.into()), ..Error::new(step) })
    }
}
