//! Logging for work that is tried again and again.

use std::error::Error as _;

use permadiff::Printable;

use crate::Error;

/// Logs a failure once, and again only after a success or another failure.
#[derive(Default)]
pub(super) struct Complaint(Option<String>);

impl Complaint {
    pub(super) fn note<T>(&mut self, result: Result<T, Error>) -> Option<T> {
        let text = result.as_ref().err().map(|error| {
            let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
            root.map_or_else(|| error.to_string(), |root| format!("{error}: {root}"))
        });
        if let Some(text) = text.as_ref().filter(|_| text != self.0) {
            tracing::warn!("{}", Printable(text));
        }
        self.0 = text;
        result.ok()
    }
}
