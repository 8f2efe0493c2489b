//! The record: an annotation that says what the owner set and what admission made of it.
//!
//! `docs/writing.md` specifies the format. It holds names and hashes, never values.

mod hash;
mod tree;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json;
use crate::meaning::fingerprint;
pub(crate) use hash::Hash;
use tree::Tree;

const VERSION: u64 = 1;
const ANNOTATION_PREFIX: &str = "permadiff/record.";
/// What is left for the manager of the 63 characters that an annotation's name may have.
const LONGEST_SUFFIX: usize = 63 - "record.".len();
/// A quarter of what an object's annotations may hold together.
const MOST_BYTES: usize = 64 * 1024;

#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    pub claims: Tree,
    /// Sorted.
    pub admitted: Vec<Admitted>,
    pub predecessors: Vec<String>,
}

/// At one place, admission turned what was sent into something else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Admitted {
    pub place: Hash,
    pub sent: Hash,
    /// `None` where it gives another value at every write.
    pub became: Option<Hash>,
}

impl Admitted {
    /// The entry of a sorted list for the same place and sent value.
    pub fn among(self, known: &[Self]) -> Option<Self> {
        let found = known.binary_search_by_key(&(self.place, self.sent), |k| (k.place, k.sent));
        found.ok().map(|index| known[index])
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    v: u64,
    #[serde(default)]
    set: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    admitted: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    after: Vec<String>,
}

impl Record {
    /// The error completes "the record ...".
    pub fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Header {
            v: u64,
        }
        let stored = serde_json::from_str::<Stored>(text).ok().filter(|stored| stored.v == VERSION);
        stored.and_then(Self::from_stored).ok_or_else(|| match serde_json::from_str(text) {
            Ok(Header { v }) if v > VERSION => {
                format!("has version {v}, which needs a newer permadiff")
            }
            _ => "is damaged".to_owned(),
        })
    }

    fn from_stored(stored: Stored) -> Option<Self> {
        let entry = |text: &String| match text.split(':').collect::<Vec<_>>()[..] {
            [place, sent, became] => Some(Admitted {
                place: Hash::parse(place)?,
                sent: Hash::parse(sent)?,
                became: if became == "*" { None } else { Some(Hash::parse(became)?) },
            }),
            _ => None,
        };
        let mut admitted: Vec<Admitted> =
            stored.admitted.iter().map(entry).collect::<Option<_>>()?;
        admitted.sort_unstable();
        Some(Self { claims: Tree::read(stored.set?)?, admitted, predecessors: stored.after })
    }

    pub fn to_text(&self) -> String {
        self.text_with(&self.admitted)
    }

    /// The annotation's value, or `None` if the record is too large to store. A short secret can be
    /// guessed from its hash, so a Secret's record leaves the hashes of values out.
    pub fn to_annotation(&self, is_secret: bool) -> Option<String> {
        let text = self.text_with(if is_secret { &[] } else { &self.admitted });
        (text.len() <= MOST_BYTES).then_some(text)
    }

    fn text_with(&self, admitted: &[Admitted]) -> String {
        let entry = |Admitted { place, sent, became }: &Admitted| match became {
            Some(became) => format!("{place}:{sent}:{became}"),
            None => format!("{place}:{sent}:*"),
        };
        let stored = Stored {
            v: VERSION,
            set: Some(self.claims.print()),
            admitted: admitted.iter().map(entry).collect(),
            after: self.predecessors.clone(),
        };
        serde_json::to_string(&stored).unwrap_or_default()
    }
}

pub(crate) fn is_annotation(key: &str) -> bool {
    key.starts_with(ANNOTATION_PREFIX)
}

/// A manager's name may be any text; one that does not fit in a key is shortened and hashed.
pub(crate) fn annotation_key(manager: &str) -> String {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    if manager.len() <= LONGEST_SUFFIX
        && manager.chars().all(allowed)
        && manager.ends_with(|c: char| c.is_ascii_alphanumeric())
    {
        return [ANNOTATION_PREFIX, manager].concat();
    }
    let readable: String =
        manager.chars().filter(|c| allowed(*c)).take(LONGEST_SUFFIX - 17).collect();
    format!("{ANNOTATION_PREFIX}{readable}-{:016x}", fingerprint::chain_text(0, manager))
}

pub(crate) fn stored<'v>(live: &'v Value, manager: &str) -> Option<&'v str> {
    live["metadata"]["annotations"].as_object()?.get(&annotation_key(manager))?.as_str()
}

/// The managers that keep a record on the object, as its keys spell them.
pub(crate) fn keepers(live: &Value) -> impl Iterator<Item = &str> {
    let annotations = live["metadata"]["annotations"].as_object().into_iter().flatten();
    annotations.filter_map(|(key, _)| key.strip_prefix(ANNOTATION_PREFIX))
}

/// Puts a record on an object, or takes it off.
pub(crate) fn stamp(object: &mut Value, manager: &str, annotation: Option<&str>) {
    let key = annotation_key(manager);
    if let Some(text) = annotation {
        json::child_object(json::child_object(object, "metadata"), "annotations")[key] =
            text.into();
    } else if let Some(annotations) = object.pointer_mut("/metadata/annotations") {
        json::remove(annotations, &key);
    }
}
