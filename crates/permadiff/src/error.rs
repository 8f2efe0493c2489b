//! The error for input that cannot be compared.

use std::fmt;

/// Input that cannot be used: a bad rule file, path, CRD or object.
///
/// The message never quotes a value of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    cause: String,
    place: Option<(String, usize)>,
}

impl Error {
    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), place: None }
    }

    pub(crate) fn at(mut self, source: &str, line: usize) -> Self {
        self.place = Some((source.to_owned(), line));
        self
    }

    /// The line of the rule file that is at fault, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.place.as_ref().map(|(_, line)| *line)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((source, line)) = &self.place {
            write!(f, "{}:{line}: ", crate::text::Printable(source))?;
        }
        crate::text::Printable(&self.cause).fmt(f)
    }
}

impl std::error::Error for Error {}

/// Words an unknown name, with the nearest known one or else all of them.
pub(crate) fn unknown<'k>(
    what: &str,
    name: &str,
    known: impl IntoIterator<Item = &'k str>,
) -> Error {
    const MOST_LISTED: usize = 12;
    let known: Vec<&str> = known.into_iter().collect();
    let likeness = |candidate: &str| {
        strsim::normalized_damerau_levenshtein(&name.to_lowercase(), &candidate.to_lowercase())
    };
    let nearest = known.iter().map(|k| (likeness(k), k)).max_by(|a, b| a.0.total_cmp(&b.0));
    Error::new(match nearest {
        Some((score, nearest)) if score >= 0.5 => {
            format!("unknown {what} `{name}`; did you mean `{nearest}`?")
        }
        _ if known.len() <= MOST_LISTED => {
            format!("unknown {what} `{name}`; expected one of: {}", known.join(", "))
        }
        _ => format!("unknown {what} `{name}`"),
    })
}
