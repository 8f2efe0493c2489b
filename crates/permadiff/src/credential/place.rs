//! What the surroundings of a value say about it: its key, its siblings, the argument before it.

use serde_json::{Map, Value};

use super::name::{self, Meaning};
use super::{CHANGED, HIDDEN, shapes};
use crate::trail::{Frame, Step, Trail};
use crate::{Path, Segment, object, secret};

/// What a value is taken for, from the least hidden to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place {
    Ordinary,
    /// A credential if it looks random.
    Ambiguous,
    /// A field of something that is named for a credential, as in `passwords: {alice: x}`.
    InsideCredential,
    Credential,
    /// The data of a Secret that is embedded in another object.
    SecretData,
}

impl From<Meaning> for Place {
    fn from(meaning: Meaning) -> Self {
        match meaning {
            Meaning::Other => Self::Ordinary,
            Meaning::Ambiguous => Self::Ambiguous,
            Meaning::Credential => Self::Credential,
        }
    }
}

impl Place {
    /// The place of desired's and of live's value.
    pub fn at_trail(trail: &Trail<'_>) -> [Self; 2] {
        // No field of a built-in type is named for a credential, so the way to it does not matter.
        let is_built_in = |frame: &Frame<'_>| {
            frame.slot.field.is_some()
                && !frame.slot.in_custom_resource
                && !matches!(frame.step, Step::Field("value"))
        };
        let steps = trail.steps().iter().rev().take_while(|frame| !is_built_in(frame)).count();
        (0..steps).rev().fold([Self::Ordinary; 2], |[desired, live], back| {
            let (frame, parent) = (trail.up(back), trail.up(back + 1));
            [
                desired.of_child(frame.step, parent.desired, frame.desired),
                live.of_child(frame.step, parent.live, frame.live),
            ]
        })
    }

    /// A path names a variable, but does not show other siblings or earlier arguments.
    pub fn at_path(path: &Path) -> Self {
        let (mut place, mut siblings) = (Self::Ordinary, Map::new());
        for segment in path.segments() {
            match segment {
                Segment::Field(key) => {
                    place = place.of_field(key, Some(&std::mem::take(&mut siblings)))
                }
                Segment::Item(keys) => siblings
                    .extend(keys.iter().map(|(key, text)| (key.clone(), text.as_str().into()))),
                _ => {}
            }
        }
        place
    }

    fn of_child(self, step: Step<'_>, parent: Option<&Value>, child: Option<&Value>) -> Self {
        match (step, parent.and_then(Value::as_array).zip(child)) {
            (Step::Field(key), _) => self.of_field(key, parent.and_then(Value::as_object)),
            (_, Some((items, item))) => {
                items.element_offset(item).map_or(self, |index| self.of_item(items, index))
            }
            _ => self,
        }
    }

    pub fn of_field(self, key: &str, siblings: Option<&Map<String, Value>>) -> Self {
        let sibling =
            |key| siblings.and_then(|fields| fields.get(key)?.as_str()).unwrap_or_default();
        let by_name = match key {
            _ if self == Self::SecretData => self,
            secret::PLAIN_DATA => Self::SecretData,
            secret::DATA if object::is_secret(sibling("apiVersion"), sibling("kind")) => {
                Self::SecretData
            }
            "value" | "Value" | "default" => {
                let labels = ["name", "Name", "key", "path"].map(|key| name::meaning(sibling(key)));
                labels.into_iter().map(Self::from).fold(self, Self::max)
            }
            _ => name::meaning(key).into(),
        };
        if self == Self::Credential && !name::describes(key) {
            by_name.max(Self::InsideCredential)
        } else {
            by_name
        }
    }

    pub fn of_item(self, items: &[Value], index: usize) -> Self {
        let item = items[index].as_str().unwrap_or_default();
        let previous =
            index.checked_sub(1).and_then(|index| items[index].as_str()).unwrap_or_default();
        let earlier = items[..index].iter().rev().map_while(Value::as_str);
        if shapes::password_after_short_flag(item, earlier).is_some() {
            return self.max(Self::Credential);
        }
        let follows_flag =
            previous.starts_with('-') && !previous.contains(['=', ' ']) && !item.starts_with("--");
        if follows_flag { self.max(name::meaning(previous).into()) } else { self }
    }

    /// Whether all of a text in this place is a credential.
    pub fn hides(self, text: &str) -> bool {
        match self {
            Self::Ordinary => false,
            Self::Ambiguous => shapes::looks_random(text.trim()),
            Self::InsideCredential | Self::Credential => !is_plainly_no_credential(text.trim()),
            Self::SecretData => true,
        }
    }
}

/// Switches, short durations, texts that only say where the credential is, and what is hidden already.
pub(super) fn is_plainly_no_credential(text: &str) -> bool {
    let inside =
        |open, close| text.strip_prefix(open).and_then(|rest: &str| rest.strip_suffix(close));
    let is_variable =
        |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte));
    let is_upper_case =
        |name: &str| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    let is_duration = text.len() <= 5
        && text
            .strip_suffix(['s', 'm', 'h', 'd'])
            .is_some_and(|count| count.parse::<u16>().is_ok());
    let is_path = (text.starts_with("./") || (text.starts_with('/') && text[1..].contains('/')))
        && text
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'/' | b'.' | b'-' | b'_'));
    text.is_empty()
        || (CHANGED.starts_with(text) && text.starts_with("(hidden"))
        || text == HIDDEN
        || (text.len() <= 8
            && name::is_among(
                &text.to_ascii_lowercase(),
                "true false yes no on off 0 1 -1 ~ null none nil enabled disabled required",
            ))
        || is_duration
        || is_path
        || text.starts_with("$(cat")
        || inside("$(", ")").or(inside("${", "}")).is_some_and(is_variable)
        || text.strip_prefix('$').is_some_and(is_upper_case)
        || inside("{{", "}}").is_some_and(|template| !template.contains('"'))
}
