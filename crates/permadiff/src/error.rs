//! The error for input that cannot be compared.

use std::fmt;

/// Input that cannot be used: a bad rule file, path, CRD or object.
///
/// The message never quotes a value of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    cause: String,
    place: Option<(String, usize)>,
}

/// Which input an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The desired or the live object.
    Object,
    /// A rule, in a file or in an annotation.
    Rules,
    /// The text of a path.
    Path,
    /// A CustomResourceDefinition.
    Crd,
    /// The name of a platform profile.
    Profile,
}

impl Error {
    /// An error about an object, unless `about` or `at` says otherwise.
    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Object, cause: cause.into(), place: None }
    }

    pub(crate) fn about(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Places the error in a rule file.
    pub(crate) fn at(self, source: &str, line: usize) -> Self {
        Self { kind: ErrorKind::Rules, place: Some((source.to_owned(), line)), ..self }
    }

    /// Which input is at fault.
    pub fn kind(&self) -> ErrorKind {
        self.kind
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
    const MOST_LISTED: usize = 16;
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
