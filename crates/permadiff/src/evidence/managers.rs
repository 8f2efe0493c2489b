//! Reads `metadata.managedFields`.

use std::cell::OnceCell;

use serde_json::{Map, Value};

use crate::annotations::LAST_APPLIED;
use crate::schema::{Field, Shape};
use crate::trail::{Frame, Step};
use crate::{json, secret};

/// Lists with optional keys are searched item by item, up to this length.
const MOST_ITEMS_SEARCHED: usize = 256;

/// The first apply to an object without managedFields credits all its fields to this name, whoever
/// wrote them. So the entry is no evidence.
const BEFORE_FIRST_APPLY: &str = "before-first-apply";

/// Gives the field set of the entry at an index, for an object whose own copy of it was left empty.
pub(crate) type FieldSets<'a> = &'a dyn Fn(usize) -> Value;

/// One entry of managedFields.
pub(crate) struct Manager<'a> {
    pub name: &'a str,
    pub through_subresource: bool,
    entry: &'a Value,
    /// `fieldsV1`: an object, or its JSON text. Most comparisons never read it, so the Go package
    /// leaves it unparsed.
    given: &'a Value,
    supplier: Option<(FieldSets<'a>, usize)>,
    parsed: OnceCell<Value>,
}

/// How a manager holds a place, from the weakest to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Hold {
    None,
    /// It holds some fields further down.
    Partial,
    /// It holds an atomic value that many steps above.
    Within(usize),
    Exact,
}

pub(crate) fn of(live: &Value) -> Vec<Manager<'_>> {
    with_field_sets(live, None)
}

pub(crate) fn with_field_sets<'a>(
    live: &'a Value,
    sets: Option<FieldSets<'a>>,
) -> Vec<Manager<'a>> {
    let entries = json::items(&live["metadata"]["managedFields"]).iter().enumerate();
    entries
        .map(|(index, entry)| (index, entry, &entry["fieldsV1"]))
        .filter(|(_, _, given)| {
            given.is_object() || given.as_str().is_some_and(|t| t.starts_with('{'))
        })
        .map(|(index, entry, given)| Manager {
            name: entry["manager"].as_str().unwrap_or_default(),
            through_subresource: !json::is_zero(&entry["subresource"]),
            entry,
            given,
            supplier: sets.map(|sets| (sets, index)),
            parsed: OnceCell::new(),
        })
        .filter(|manager| manager.name != BEFORE_FIRST_APPLY)
        .collect()
}

/// Whether this field manager is a program that people run by hand, such as `kubectl-edit`.
pub fn is_interactive(manager: &str) -> bool {
    /// `Mozilla` is a dashboard in a browser, and `node-fetch` is Lens.
    const PROGRAMS: [&str; 7] =
        ["kubectl", "oc", "k9s", "Mozilla", "node-fetch", "headlamp", "dashboard"];
    is_one_of(manager, &PROGRAMS)
        && !manager.ends_with("operator")
        && !manager.ends_with("controller")
}

/// Whether this field manager is one of these programs. Its name may go on after the program's, as
/// `kubectl-edit` and `helm.exe` do.
pub fn is_one_of(manager: &str, programs: &[&str]) -> bool {
    programs.iter().any(|program| {
        manager.split_at_checked(program.len()).is_some_and(|(start, rest)| {
            start.eq_ignore_ascii_case(program) && !rest.starts_with(char::is_alphabetic)
        })
    })
}

impl Manager<'_> {
    fn fields(&self) -> &Value {
        if let Some((field_set, index)) = self.supplier {
            return self.parsed.get_or_init(|| field_set(index));
        }
        let Some(text) = self.given.as_str() else { return self.given };
        self.parsed.get_or_init(|| serde_json::from_str(text).unwrap_or_default())
    }

    pub fn is_for_status(&self) -> bool {
        self.entry["subresource"] == "status"
    }

    pub fn field_count(&self) -> usize {
        fn count(fields: &Value) -> usize {
            fields.as_object().into_iter().flatten().map(|(_, below)| 1 + count(below)).sum()
        }
        count(self.fields())
    }

    pub fn is_apply(&self) -> bool {
        self.entry["operation"] == "Apply"
    }

    /// When it last changed a value, in UTC, so that later times sort later.
    pub fn time(&self) -> &str {
        self.entry["time"].as_str().unwrap_or_default()
    }

    pub fn holds(&self, steps: &[Frame<'_>]) -> Hold {
        hold(self.fields(), steps)
    }

    pub fn wrote_last_applied(&self) -> bool {
        self.wrote_annotation(LAST_APPLIED)
    }

    pub fn wrote_annotation(&self, key: &str) -> bool {
        self.fields()["f:metadata"]["f:annotations"].get(format!("f:{key}")).is_some()
    }

    /// Roughly how many of the fields that `desired` sets this manager holds.
    pub fn overlap(&self, desired: &Value) -> usize {
        overlap(self.fields(), desired)
    }
}

fn overlap(node: &Value, desired: &Value) -> usize {
    let children = node.as_object().into_iter().flatten();
    let count = |(key, child): (&String, &Value)| match key.strip_prefix("f:") {
        Some("status") => 0,
        Some(name) => desired.get(name).map_or(0, |below| 1 + overlap(child, below)),
        None => 1 + child.as_object().map_or(0, Map::len),
    };
    children.map(count).sum()
}

fn hold(node: &Value, steps: &[Frame<'_>]) -> Hold {
    let Some((frame, below)) = steps.split_first() else {
        return if json::is_zero(node) || node.get(".").is_some() {
            Hold::Exact
        } else {
            Hold::Partial
        };
    };
    let follow = |child: Option<&Value>| match child {
        None => Hold::None,
        Some(child) if json::is_zero(child) && !below.is_empty() => {
            if is_atomic(frame) {
                Hold::Within(below.len())
            } else {
                Hold::None
            }
        }
        Some(child) => hold(child, below),
    };
    match frame.step {
        Step::Field(name) => {
            let names = [Some(name), other_name(name, frame)];
            let holds =
                names.into_iter().flatten().map(|name| follow(node.get(format!("f:{name}"))));
            holds.max().unwrap_or(Hold::None)
        }
        _ => {
            follow(frame.live.zip(node.as_object()).and_then(|(item, node)| find_item(node, item)))
        }
    }
}

/// The server credits a writer with the name that it used, not the one that it stores.
fn other_name<'a>(name: &str, frame: &Frame<'a>) -> Option<&'a str> {
    if frame.slot.in_custom_resource {
        return None;
    }
    (name == secret::DATA).then_some(secret::PLAIN_DATA).or_else(|| frame.slot.field?.alias())
}

/// managedFields write `{}` both for all of an atomic value and for an object that was sent empty.
fn is_atomic(frame: &Frame<'_>) -> bool {
    let is_list = frame.live.is_some_and(Value::is_array);
    let sent_empty = frame.desired.is_some_and(json::is_zero);
    match (frame.step, frame.slot.field) {
        (Step::Item(_), _) => true,
        (_, None) if matches!(frame.slot.shape, Shape::Any) => is_list || !sent_empty,
        // Raw JSON in a built-in kind.
        (_, Some(_))
            if matches!(frame.slot.shape, Shape::Any) && !frame.slot.in_custom_resource =>
        {
            true
        }
        (_, field) => is_list || field.is_some_and(Field::is_atomic),
    }
}

fn find_item<'n>(node: &'n Map<String, Value>, item: &Value) -> Option<&'n Value> {
    let decode = |key: &str| serde_json::from_str::<Value>(key.get(2..)?).ok();
    let sample = node.keys().find(|key| *key != ".")?;
    let spelling = match decode(sample)? {
        Value::Object(keys) if sample.starts_with("k:") => {
            let keys: Map<_, _> =
                keys.into_iter().map(|(key, _)| (key.clone(), item[&key].clone())).collect();
            format!("k:{}", Value::Object(keys))
        }
        _ => format!("v:{item}"),
    };
    node.get(&spelling).or_else(|| {
        // Go escapes more characters than serde does.
        let may_differ = node.len() <= MOST_ITEMS_SEARCHED
            || spelling.contains(|c: char| !c.is_ascii() || "<>&".contains(c));
        let names_item = |key: &str| decode(key).is_some_and(|keys| json::contains(item, &keys));
        may_differ.then(|| node.iter().find(|(key, _)| names_item(key)))?.map(|(_, child)| child)
    })
}
