//! Faults in the input, with their place.

/// Why a text could not be read.
///
/// It displays the cause alone, and never quotes the input, which may hold a Secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    position: Position,
    cause: String,
}

impl Error {
    /// The line of the fault, from 1.
    pub fn line(&self) -> usize {
        self.position.line
    }

    /// The column of the fault, from 1.
    pub fn column(&self) -> usize {
        self.position.column
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    pub fn of_offset(text: &str, offset: usize) -> Self {
        let before = &text[..offset];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        Self {
            line: before.matches('\n').count() + 1,
            column: before[line_start..].chars().count() + 1,
        }
    }

    pub fn error(self, cause: impl Into<String>) -> Error {
        Error { position: self, cause: cause.into() }
    }
}
