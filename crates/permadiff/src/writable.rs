//! Finds the values in a desired object that its author cannot have meant to store.
//!
//! YAML reads the unquoted password `01234567` as the number 342391, and tools that print a Secret
//! put a mask in place of each value. Writing either one would destroy the real value.

use serde_json::Value;

use crate::credential::{self, CHANGED, HIDDEN};
use crate::identity::Identity;
use crate::schema::{ANY, Shape, unknown_kind};
use crate::secret::{DATA, PLAIN_DATA};
use crate::{Comparer, Error, Path, Segment, json};

const NOT_TEXT: &str = "is read as a number or boolean, but it must be text; put it in quotes";
const QUOTED: &str = "is read as text, but it must be a number or boolean; remove its quotes";
const MASK: &str = "is a mask that stands for a hidden value; put the real value there";

/// A value that must not be written. The message names its path, and never quotes it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path} {cause}")]
pub struct ValueError {
    path: Path,
    cause: &'static str,
}

impl ValueError {
    /// The value's JSON pointer, from which [`Document::line_of`](crate::yaml::Document::line_of)
    /// gives its line.
    pub fn pointer(&self) -> String {
        let tokens = self.path.segments().iter().map(|segment| match segment {
            Segment::Field(name) => jsonptr::Token::new(&**name),
            Segment::Index(index) => (*index).into(),
            _ => "-".into(),
        });
        jsonptr::PointerBuf::from_tokens(tokens).to_string()
    }
}

/// Which text passes a check.
#[derive(Clone, Copy)]
enum Text {
    Any,
    /// Only where the type is no number or boolean.
    InPlace,
    /// All but what this takes for a mask.
    Unmasked(fn(&str) -> bool),
}

impl Comparer {
    /// Checks that `desired` has text wherever its built-in type or CRD asks for text.
    /// [`plan`](Self::plan) and [`sync`](crate::sync) do so themselves.
    ///
    /// # Errors
    /// For the first number or boolean in such a place, which kubectl would refuse too.
    pub fn check_types(&self, desired: &Value) -> Result<(), ValueError> {
        let Ok(identity) = Identity::of(desired, &json::NULL) else { return Ok(()) };
        check(self.slot(identity).shape, desired, Text::Any)
    }

    /// Like [`check_types`](Self::check_types), and refuses a quoted number in a built-in kind too.
    /// A write leaves that to the server, but a forecast has none to ask.
    #[doc(hidden)]
    pub fn check_types_as_server(&self, desired: &Value) -> Result<(), ValueError> {
        let Ok(identity) = Identity::of(desired, &json::NULL) else { return Ok(()) };
        let slot = self.slot(identity);
        check(slot.shape, desired, if slot.in_custom_resource { Text::Any } else { Text::InPlace })
    }
}

/// Refuses a desired object that has a value of the wrong type, or a mask.
pub(crate) fn check_writable(
    comparer: &Comparer,
    identity: Identity<'_>,
    desired: &Value,
) -> Result<(), Error> {
    let is_mask = if identity.is_secret() { is_secret_mask } else { is_own_mask };
    check(comparer.slot(identity).shape, desired, Text::Unmasked(is_mask))
        .map_err(|e| Error::new(e.to_string()))
}

/// A note for each value of a Secret that is masked on either side.
pub(crate) fn mask_notes(desired: &Value, live: &Value) -> Vec<String> {
    let mut keys: Vec<_> = masked_keys(desired).chain(masked_keys(live)).collect();
    keys.sort_unstable();
    keys.dedup();
    let note = |key: &String| {
        let path = Path::from_iter([DATA.into(), key.clone().into()].map(Segment::Field));
        format!("{path} is masked, so it is not comparable: the real value may or may not differ")
    };
    keys.into_iter().map(note).collect()
}

/// The keys of a Secret whose values another tool has masked.
pub fn masked_keys(secret: &Value) -> impl Iterator<Item = &String> {
    let entries = [DATA, PLAIN_DATA].into_iter().filter_map(|field| secret[field].as_object());
    entries.flatten().filter_map(|(key, value)| is_secret_mask(value.as_str()?).then_some(key))
}

/// Argo CD prints 8 plus signs, and 4 more for each further version of a value. That is valid
/// base64, so the server would store it. The stars are those of `kubectl diff`.
fn is_secret_mask(text: &str) -> bool {
    (text.len() >= 8 && text.bytes().all(|byte| byte == b'+'))
        || matches!(text, "***" | "*** (before)" | "*** (after)")
        || is_own_mask(text)
}

/// Whether the text holds what a report shows for a credential. Prose and code may hold the word
/// too, so it counts only where a value starts, or where a credential in its place would be hidden.
fn is_own_mask(text: &str) -> bool {
    const SAMPLE: &str = "x7Kq9mPz2Lw4";
    let starts_value = |(start, _)| {
        let before: &str = &text[..start];
        before.trim_end_matches(' ').chars().next_back().is_none_or(|c| "=:\"'\n".contains(c))
    };
    let stands_for_credential = || {
        let mut filled_in = Value::from(text.replace(HIDDEN, SAMPLE));
        credential::hide(&Path::default(), &mut filled_in);
        filled_in.as_str().unwrap_or_default().matches(SAMPLE).count()
            < text.matches(HIDDEN).count()
    };
    text.contains('(')
        && (text.contains(CHANGED)
            || text.match_indices(HIDDEN).any(starts_value)
            || (text.contains(HIDDEN) && stands_for_credential()))
}

fn check(shape: &Shape, object: &Value, allowed: Text) -> Result<(), ValueError> {
    // The status is never written, and the schema of a custom resource may leave metadata out.
    let mut fields = object.as_object().into_iter().flatten().filter(|(name, _)| *name != "status");
    let found = fields.find_map(|(name, value)| {
        let shape = if name == "metadata" { unknown_kind() } else { shape };
        find_in_entry(shape, name, value, allowed)
    });
    found.map_or(Ok(()), |(steps, cause)| {
        Err(ValueError { path: steps.into_iter().rev().collect(), cause })
    })
}

/// The steps from a bad value up to the root, and what is wrong with it.
type Found = (Vec<Segment>, &'static str);

fn find(shape: &Shape, value: &Value, allowed: Text) -> Option<Found> {
    match value {
        Value::Null => None,
        Value::String(text) => match (allowed, shape) {
            (Text::Unmasked(is_mask), _) if is_mask(text) => Some((Vec::new(), MASK)),
            (Text::InPlace, Shape::Number | Shape::Bool) => Some((Vec::new(), QUOTED)),
            _ => None,
        },
        Value::Bool(_) | Value::Number(_) => {
            matches!(shape, Shape::String | Shape::Bytes).then(|| (Vec::new(), NOT_TEXT))
        }
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
            let item_shape = if let Shape::List(list) = shape { &list.item } else { &ANY };
            Some(under(Segment::Index(index), find(item_shape, item, allowed)?))
        }),
        Value::Object(entries) => {
            entries.iter().find_map(|(name, value)| find_in_entry(shape, name, value, allowed))
        }
    }
}

fn find_in_entry(parent: &Shape, name: &str, value: &Value, allowed: Text) -> Option<Found> {
    let shape = match parent {
        // Most values are text, which needs no look-up.
        _ if value.is_string() && !matches!(allowed, Text::InPlace) => &ANY,
        Shape::Map(entry) => entry,
        Shape::Object(object) => object
            .get()
            .field(name)
            .filter(|field| field.is_type_checked())
            .map_or(&ANY, |f| f.shape()),
        _ => &ANY,
    };
    let found = find(shape, value, allowed)?;
    Some(under(Segment::Field(name.to_owned().into()), found))
}

fn under(step: Segment, (mut steps, cause): Found) -> Found {
    steps.push(step);
    (steps, cause)
}
