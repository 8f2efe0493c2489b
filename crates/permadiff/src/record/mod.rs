//! The record: an annotation that says what the owner set and what admission made of it.
//!
//! `docs/writing.md` specifies the format. It holds names and hashes, never values.

mod field_set;
mod hash;
mod tree;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::annotations::RECORD_PREFIX;
use crate::json;
use crate::meaning::fingerprint;
pub(crate) use field_set::{Copies, FieldSet};
pub(crate) use hash::Hash;
use tree::Tree;

const VERSION: u64 = 1;
/// What is left for the manager of the 63 characters that an annotation's name may have.
const LONGEST_SUFFIX: usize = 63 - "record.".len();
/// The server's limit on all of an object's annotations together, keys included.
const ANNOTATIONS_BYTES: usize = 256 * 1024;
const MOST_BYTES: usize = ANNOTATIONS_BYTES / 4;
/// Left free for what webhooks and controllers annotate the object with.
const SPARE_BYTES: usize = 4 * 1024;

#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    pub sent: Tree,
    /// Sorted.
    pub admitted: Vec<Admitted>,
    pub predecessors: Vec<String>,
    /// For a custom resource, the schema under which the hashes were made.
    pub schema: Option<Hash>,
    /// Other people's places that could later be taken for the owner's: list items without keys, and
    /// whatever managedFields credit to the owner. Also the last-applied annotation as it was.
    /// Sorted. `None` if the record does not tell.
    pub kept: Option<Vec<Hash>>,
    /// The places of the owner's list items without keys, in the form that admission gave them,
    /// and of the edits of such items that admission undid.
    /// Sorted. `None` if the record was made without seeing the server's answer.
    pub altered: Option<Vec<Hash>>,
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
    /// Stands for the hash of a value that is not there.
    pub const ABSENT: u64 = 0;

    /// Nothing was sent at this place, and admission put some value there.
    pub fn removal(place: u64) -> Self {
        Self { place: place.into(), sent: Self::ABSENT.into(), became: None }
    }

    pub fn is_removal(&self) -> bool {
        self.sent == Self::ABSENT.into()
    }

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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    schema: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    kept: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    altered: Option<Vec<String>>,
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
        let schema = stored.schema.and_then(Hash::parse);
        let hashes = |texts: Vec<String>| texts.iter().filter_map(Hash::parse).collect();
        let [kept, altered] =
            [stored.kept, stored.altered].map(|list| list.map(hashes).map(sorted));
        let sent = Tree::read(stored.set?)?;
        Some(Self { sent, admitted, predecessors: stored.after, schema, kept, altered })
    }

    pub fn keep(&mut self, places: Vec<Hash>) {
        self.kept = Some(sorted([self.kept.take().unwrap_or_default(), places].concat()));
    }

    pub fn add_altered(&mut self, places: &[Hash]) {
        self.altered = Some(sorted([self.altered.as_deref().unwrap_or_default(), places].concat()));
    }

    /// Whether the value at this place was someone else's at the write, if the record tells.
    pub fn was_kept(&self, place: u64) -> Option<bool> {
        Some(self.kept.as_ref()?.binary_search(&place.into()).is_ok())
    }

    /// Whether admission made the item at this place from one of the owner's, if the record tells.
    /// It cannot where admission gives another value at every write.
    pub fn was_altered(&self, place: u64) -> Option<bool> {
        let is_listed = self.altered.as_ref()?.binary_search(&place.into()).is_ok();
        let is_volatile = |entry: &Admitted| entry.became.is_none() && !entry.is_removal();
        (is_listed || !self.admitted.iter().any(is_volatile)).then_some(is_listed)
    }

    pub fn to_text(&self) -> String {
        self.text_with(&self.admitted)
    }

    /// The annotation's value, or `None` if `object` has no room for it. A short secret can be
    /// guessed from its hash, so a Secret's record leaves the hashes of values out.
    pub fn to_annotation(&self, object: &Value, manager: &str, is_secret: bool) -> Option<String> {
        let text = if is_secret {
            let removals = self.admitted.iter().filter(|entry| entry.is_removal());
            self.text_with(&Vec::from_iter(removals.map(|&e| Admitted { became: None, ..e })))
        } else {
            self.to_text()
        };
        let key = annotation_key(manager);
        let others = object["metadata"]["annotations"].as_object().into_iter().flatten();
        let taken: usize = (others.filter(|(name, _)| **name != key))
            .map(|(name, value)| name.len() + value.as_str().map_or(0, str::len))
            .sum();
        let room = ANNOTATIONS_BYTES.saturating_sub(taken + key.len() + SPARE_BYTES);
        (text.len() <= room.min(MOST_BYTES)).then_some(text)
    }

    fn text_with(&self, admitted: &[Admitted]) -> String {
        let entry = |Admitted { place, sent, became }: &Admitted| match became {
            Some(became) => format!("{place}:{sent}:{became}"),
            None => format!("{place}:{sent}:*"),
        };
        let texts = |places: &Vec<Hash>| places.iter().map(Hash::to_string).collect();
        let stored = Stored {
            v: VERSION,
            set: Some(self.sent.print()),
            admitted: admitted.iter().map(entry).collect(),
            after: self.predecessors.clone(),
            schema: self.schema.map(|hash| hash.to_string()),
            kept: self.kept.as_ref().map(texts),
            altered: self.altered.as_ref().map(texts),
        };
        serde_json::to_string(&stored).unwrap_or_default()
    }
}

fn sorted(mut hashes: Vec<Hash>) -> Vec<Hash> {
    hashes.sort_unstable();
    hashes.dedup();
    hashes
}

/// A manager's name may be any text; one that does not fit in a key is shortened and hashed.
pub(crate) fn annotation_key(manager: &str) -> String {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    if manager.len() <= LONGEST_SUFFIX
        && manager.chars().all(allowed)
        && manager.ends_with(|c: char| c.is_ascii_alphanumeric())
    {
        return [RECORD_PREFIX, manager].concat();
    }
    let readable: String =
        manager.chars().filter(|c| allowed(*c)).take(LONGEST_SUFFIX - 17).collect();
    format!("{RECORD_PREFIX}{readable}-{:016x}", fingerprint::chain_text(0, manager))
}

pub(crate) fn stored<'v>(live: &'v Value, manager: &str) -> Option<&'v str> {
    live["metadata"]["annotations"].as_object()?.get(&annotation_key(manager))?.as_str()
}

/// The managers that keep a record on the object, as its keys spell them.
pub(crate) fn keepers(live: &Value) -> impl Iterator<Item = &str> {
    let annotations = live["metadata"]["annotations"].as_object().into_iter().flatten();
    annotations.filter_map(|(key, _)| key.strip_prefix(RECORD_PREFIX))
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
