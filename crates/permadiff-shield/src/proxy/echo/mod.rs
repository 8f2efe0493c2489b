//! The echo: an annotation that turns a stored object back into the one that its operator sent.
//!
//! It is a list of edits, each of which applies only while the object still holds the value that
//! admission made. Reading needs no schema and no memory. `docs/proxy.md` specifies the format.

mod edit;
mod learn;
pub(super) mod stream;
#[cfg(test)]
mod tests;

use permadiff::annotations::ECHO;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub(super) use self::edit::Edit;
use self::edit::Undo;

const VERSION: u64 = 1;
/// Each edit costs a hash at every read, and a comparison when it is in doubt.
const MOST_EDITS: usize = 500;
/// A quarter of what an object's annotations may hold together.
const MOST_BYTES: usize = 64 * 1024;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Echo {
    pub edits: Vec<Edit>,
}

#[derive(Serialize, Deserialize)]
struct Stored<Edits> {
    v: u64,
    edits: Edits,
}

impl Echo {
    /// A damaged annotation, or one of a later version, echoes nothing.
    fn parse(text: &str) -> Self {
        let stored = serde_json::from_str::<Stored<Vec<Edit>>>(text).ok().filter(|stored| {
            text.len() <= MOST_BYTES
                && stored.v == VERSION
                && stored.edits.len() <= MOST_EDITS
                && stored.edits.iter().all(Edit::is_allowed)
        });
        Self { edits: stored.map(|stored| stored.edits).unwrap_or_default() }
    }

    /// The annotation's value. `None` if there is nothing to echo, or too much.
    pub fn to_annotation(&self) -> Option<String> {
        let text = serde_json::to_string(&Stored { v: VERSION, edits: &self.edits }).ok()?;
        ((1..=MOST_EDITS).contains(&self.edits.len()) && text.len() <= MOST_BYTES).then_some(text)
    }

    pub fn empty_annotation() -> String {
        serde_json::json!({"v": VERSION, "edits": []}).to_string()
    }

    /// A copy of `object` with the edits that hold on it.
    pub fn shown(&self, object: &Value) -> Value {
        let mut object = object.clone();
        for edit in &self.edits {
            edit.apply(&mut object);
        }
        object
    }

    /// The stamps, and the edits of annotations as if they were stamps: a webhook's account of its
    /// work varies with what it was given.
    pub fn varying(&self) -> Self {
        let mut echo = self.clone();
        for edit in echo.edits.iter_mut().filter(|edit| edit.stored.is_some()) {
            if let [Some("metadata"), Some("annotations"), Some(_)] =
                [0, 1, 2].map(|depth| edit.field(depth))
            {
                edit.stored = Some(edit::ANY.to_owned());
            }
        }
        echo.stamps()
    }

    /// The edits at places where admission gives another value at every call.
    pub fn stamps(&self) -> Self {
        Self { edits: self.edits.iter().filter(|edit| edit.is_stamp()).cloned().collect() }
    }
}

/// A stored object as its operator is shown it.
pub(super) struct View {
    pub object: Value,
    /// The edits that held.
    pub echo: Echo,
    /// One for each of those.
    undos: Vec<Undo>,
    /// A hash of the object's uid, its annotation, and which edits held.
    pub digest: u64,
}

impl View {
    pub fn of(mut object: Value) -> Self {
        let Some(text) = take(&mut object) else { return Self::plain(object) };
        let uid = object["metadata"]["uid"].as_str().unwrap_or_default();
        let mut digest = xxh3_64_with_seed(text.as_bytes(), xxh3_64(uid.as_bytes()));
        let (mut echo, mut undos) = (Echo::parse(&text), Vec::new());
        echo.edits.retain(|edit| {
            let holds = edit.apply(&mut object).map(|undo| undos.push(undo)).is_some();
            digest = xxh3_64_with_seed(&[holds.into()], digest);
            holds
        });
        Self { object, echo, undos, digest }
    }

    /// For a writer who has read the stored object itself.
    pub fn plain(mut object: Value) -> Self {
        take(&mut object);
        Self { object, echo: Echo::default(), undos: Vec::new(), digest: 0 }
    }

    /// Puts back into `object` what the `chosen` edits hid, wherever it still has what they showed.
    pub fn restore(&self, object: &mut Value, chosen: impl Fn(&Edit) -> bool) {
        let edits = &self.echo.edits;
        for (edit, undo) in edits.iter().zip(&self.undos).rev() {
            let mut inner = edits.iter().filter(|other| other.is_inside(edit)).peekable();
            // A map that was hidden only because it had become empty comes back with its entries.
            let is_emptied = edit.drops_empty() && inner.peek().is_some();
            let is_chosen = if is_emptied { inner.any(&chosen) } else { chosen(edit) };
            if is_chosen {
                edit.undo(undo, object);
            }
        }
    }
}

pub(super) fn annotation(object: &Value) -> Option<&str> {
    object["metadata"]["annotations"][ECHO].as_str()
}

/// Removes the annotation, and the map that held nothing else.
pub(super) fn take(object: &mut Value) -> Option<String> {
    let metadata = object.get_mut("metadata")?.as_object_mut()?;
    let annotations = metadata.get_mut("annotations")?.as_object_mut()?;
    let text = annotations.remove(ECHO)?;
    if annotations.is_empty() {
        metadata.remove("annotations");
    }
    serde_json::from_value(text).ok()
}

/// A copy of `object` with this annotation, or with none.
pub(super) fn annotated(object: &Value, annotation: Option<&str>) -> Value {
    let mut object = object.clone();
    take(&mut object);
    if let Some((text, Value::Object(metadata))) = annotation.zip(object.get_mut("metadata")) {
        let annotations = metadata.entry("annotations").or_insert(Value::Null);
        if annotations.is_null() || annotations.is_object() {
            annotations[ECHO] = text.into();
        }
    }
    object
}
