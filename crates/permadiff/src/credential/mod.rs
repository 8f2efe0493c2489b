//! Hides the credentials that live outside Secrets.
//!
//! Reports and failures come with them hidden already. This module is for values and messages that
//! reach people by another way.
//!
//! ```
//! use serde_json::json;
//!
//! let mut arguments = json!(["--password", "hunter2", "--url=postgres://app:hunter3@db/shop"]);
//! permadiff::credential::hide(&"spec.args".parse()?, &mut arguments);
//! assert_eq!(arguments, json!(["--password", "(hidden)", "--url=postgres://app:(hidden)@db/shop"]));
//! # Ok::<(), permadiff::Error>(())
//! ```

mod copies;
pub(crate) mod in_secret;
mod name;
mod pairs;
mod place;
mod shapes;
mod spans;

use serde_json::Value;

use self::pairs::Syntax;
use self::place::Place;
use self::spans::Spans;
use crate::trail::Trail;
use crate::{Path, json, secret, yaml};

/// Stands for a credential, and for each value of a Secret.
pub const HIDDEN: &str = "(hidden)";
/// Stands for a credential inside desired's text, where live's text has another.
pub(crate) const CHANGED: &str = "(hidden, changed)";

/// How deep a file inside a file is still parsed. Below that, it is read as plain text.
const MOST_NESTED_FILES: usize = 3;

/// Hides the credentials in a value that was found at `path`.
pub fn hide(path: &Path, value: &mut Value) {
    Search::default().hide(value, Place::at_path(path));
}

/// Whether the value, or a part of it, stands for something hidden. Such a value is for display:
/// it equals nothing in the object.
pub fn is_hidden(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(HIDDEN) || text.contains(CHANGED),
        Value::Array(items) => items.iter().any(is_hidden),
        Value::Object(fields) => fields.values().any(is_hidden),
        _ => false,
    }
}

/// Hides the credentials in a server's error or warning. `objects` are those that it may quote.
pub fn hide_in_message(message: &str, objects: &[&Value]) -> String {
    let mut search = Search::default();
    for &object in objects {
        search.found.extend(in_secret::values(object));
        let mut object = object.clone();
        json::remove(&mut object, "status");
        search.hide(&mut object, Place::Ordinary);
    }
    let mut spans = copies::find(message, &search.found).spans;
    spans.extend(shapes::find(message).into_iter().chain(pairs::find(message, Syntax::Prose)));
    Spans::new(message, spans).replace(|_| HIDDEN)
}

/// Hides the credentials in desired's and live's value at the trail's end.
pub(crate) fn hide_sides(trail: &Trail<'_>, [desired, live]: &mut [Option<Value>; 2]) {
    let [in_desired, in_live] = Place::at_trail(trail);
    let mut search = Search::default();
    if let (Some(Value::String(new)), Some(Value::String(old))) = (&mut *desired, &mut *live) {
        let (new_spans, old_spans) = (search.spans(new, in_desired), search.spans(old, in_live));
        if !new_spans.is_empty() || !old_spans.is_empty() {
            // Without this mark, a diff of the two texts would pass over the credential's line.
            let changed = new_spans.changed_from(&old_spans);
            let mark =
                |index| if changed[index] && !new_spans.is_whole() { CHANGED } else { HIDDEN };
            (*new, *old) = (new_spans.replace(mark), old_spans.replace(|_| HIDDEN));
        }
        return;
    }
    for (value, place) in [(desired, in_desired), (live, in_live)] {
        value.iter_mut().for_each(|value| search.hide(value, place));
    }
}

/// One walk over a value, which remembers the credentials that it hides.
#[derive(Default)]
struct Search {
    found: Vec<String>,
    nested_files: usize,
}

impl Search {
    fn hide(&mut self, value: &mut Value, place: Place) {
        match value {
            Value::Null | Value::Bool(_) => {}
            Value::Number(number) => {
                if place != Place::Ordinary && place.hides(&number.to_string()) {
                    self.found.push(number.to_string());
                    *value = HIDDEN.into();
                }
            }
            Value::String(text) => {
                let spans = self.spans(text, place);
                if !spans.is_empty() {
                    self.found.extend(spans.texts().map(str::to_owned));
                    *text = spans.replace(|_| HIDDEN);
                }
            }
            Value::Array(items) => {
                let places: Vec<_> = (0..items.len()).map(|at| place.of_item(items, at)).collect();
                items.iter_mut().zip(places).for_each(|(item, place)| self.hide(item, place));
            }
            Value::Object(fields) => {
                let places: Vec<_> =
                    fields.keys().map(|key| place.of_field(key, Some(fields))).collect();
                fields.values_mut().zip(places).for_each(|(field, place)| self.hide(field, place));
            }
        }
    }

    /// Decides which parts of a text are credentials.
    fn spans<'t>(&self, text: &'t str, place: Place) -> Spans<'t> {
        if place.hides(text) {
            return Spans::whole(text);
        }
        if is_short_word(text) {
            return Spans::new(text, Vec::new());
        }
        let mut spans = shapes::find(text);
        spans.extend(pairs::find(text, Syntax::Settings));
        if self.nested_files < MOST_NESTED_FILES {
            let copies = copies::find(text, &self.credentials_in_file(text));
            // YAML may break a value's line at any space.
            let words = copies.missing.iter().flat_map(|line| line.split(' '));
            let words: Vec<_> = words
                .filter(|word| word.contains(char::is_alphanumeric))
                .map(str::to_owned)
                .collect();
            let folded = copies::find(text, &words);
            if !folded.missing.is_empty() || self.encodes_credential(text) {
                return Spans::whole(text);
            }
            spans.extend(copies.spans.into_iter().chain(folded.spans));
        }
        Spans::new(text, spans)
    }

    /// Only a parser sees what belongs to what in YAML or JSON, such as the values of a Secret.
    fn credentials_in_file(&self, text: &str) -> Vec<String> {
        let mut inside = self.nested();
        if text.contains('\n') || text.trim_start().starts_with(['{', '[']) {
            for document in yaml::parse(text).unwrap_or_default() {
                let mut document = document.into_value();
                if document.is_object() || document.is_array() {
                    inside.hide(&mut document, Place::Ordinary);
                }
            }
        }
        inside.found
    }

    /// Whether the text is base64 for a file with a credential, as `binaryData` may be.
    fn encodes_credential(&self, text: &str) -> bool {
        let decoded = secret::decode(text).and_then(|bytes| String::from_utf8(bytes).ok());
        decoded.is_some_and(|file| !self.nested().spans(&file, Place::Ordinary).is_empty())
    }

    fn nested(&self) -> Self {
        Self { found: Vec::new(), nested_files: self.nested_files + 1 }
    }
}

/// Most values in a report are like this, and have room for neither a setting nor a token.
fn is_short_word(text: &str) -> bool {
    text.len() < shapes::SHORTEST_TOKEN
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./%".contains(&byte))
}
