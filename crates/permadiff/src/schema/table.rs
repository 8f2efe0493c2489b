//! Reads `data/knowledge.txt`, whose format `docs/knowledge.md` describes.

use std::sync::LazyLock;

use super::field::{DefaultValue, Field, Immutability, Selection, Supplied, Supply};
use super::functions;
use super::shape::{ObjectRef, Order, Shape};

const KNOWLEDGE: &str = include_str!("../../data/knowledge.txt");

/// Each type named in a heading, with the text under that heading.
pub(super) static SECTIONS: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    sections(KNOWLEDGE, |first| first == b'[')
        .flat_map(|(heading, body)| {
            heading.trim_matches(['[', ']']).split(' ').map(move |name| (name, body))
        })
        .collect()
});

/// Cuts text into headings and the text under each. A line's first byte tells if it is a heading.
pub(super) fn sections(
    text: &str,
    starts_heading: fn(u8) -> bool,
) -> impl Iterator<Item = (&str, &str)> {
    let lines = memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1);
    let is_heading =
        move |start: &usize| text.as_bytes().get(*start).is_some_and(|b| starts_heading(*b));
    let mut starts = [0].into_iter().chain(lines).filter(is_heading).peekable();
    std::iter::from_fn(move || {
        let section = &text[starts.next()?..starts.peek().copied().unwrap_or(text.len())];
        let (heading, body) = section.split_once('\n').unwrap_or((section, ""));
        Some((heading.trim_end(), body))
    })
}

/// Whether a heading's name, with or without a version, stands for this type.
pub(super) fn names_type(heading: &str, type_name: &str) -> bool {
    let (group, rest) = type_name.split_once('/').unwrap_or_default();
    let (_version, name) = rest.split_once('/').unwrap_or_default();
    let in_group = heading.strip_prefix(group).and_then(|rest| rest.strip_prefix('/'));
    in_group == Some(name) || in_group == Some(rest)
}

/// The table's lines about a type such as `core/v1/Container`.
pub(super) fn lines(type_name: &'static str) -> impl Iterator<Item = Line> {
    let name = type_name.rsplit('/').next().unwrap_or_default();
    (SECTIONS.iter())
        .filter(move |(heading, _)| heading.ends_with(name) && names_type(heading, type_name))
        .flat_map(|(_, body)| body.lines().filter_map(Line::parse))
}

pub(super) fn names(list: &str) -> Vec<String> {
    list.split(',').map(str::to_owned).collect()
}

/// Whether a step of a path (`a`, `*`, `{a,b}` or `{!a,b}`) stands for this field.
pub(super) fn selects(step: &str, field: &str) -> bool {
    match step.strip_prefix('{').and_then(|set| set.strip_suffix('}')) {
        None => step == field || step == "*",
        Some(set) => {
            let listed = set.trim_start_matches('!').split(',').any(|name| name == field);
            listed != set.starts_with('!')
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Line {
    pub path: &'static str,
    pub facts: &'static str,
}

impl Line {
    pub(super) fn parse(text: &'static str) -> Option<Self> {
        let (path, facts) = text.split_once(' ')?;
        (path != "#").then_some(Self { path, facts: facts.trim() })
    }

    pub(super) fn says_empty_means_absent(self) -> bool {
        (self.path, self.facts) == (".", "empty-means-absent")
    }

    /// Adds this line's facts to the fields that they concern. `number` tells one-ofs apart.
    pub(super) fn apply(self, fields: &mut [Field], number: u8) -> Result<(), String> {
        let (step, deeper) = self.path.split_once('.').unwrap_or((self.path, ""));
        let mut concerned = fields.iter_mut().filter(|field| selects(step, &field.name));
        concerned.try_for_each(|field| self.apply_to(field, deeper, number))
    }

    fn apply_to(self, field: &mut Field, deeper: &'static str, number: u8) -> Result<(), String> {
        if deeper.is_empty() {
            let mut facts = self.facts.split(' ');
            return facts.try_for_each(|fact| {
                self.state(fact, field, number).ok_or_else(|| format!("cannot read `{fact}`"))
            });
        }
        // The place gets its own copy of the type, so that the facts hold nowhere else.
        if let Shape::Object(object) = field.shape.innermost_mut()
            && let Some(source) = object.source()
        {
            *object = ObjectRef::lazy(source.with(Self { path: deeper, ..self }));
            return Ok(());
        }
        Err(format!("`{}` holds no struct", field.name))
    }

    fn state(self, fact: &'static str, field: &mut Field, number: u8) -> Option<()> {
        let (word, argument) = fact.split_once('=').unwrap_or((fact, ""));
        let function = argument.strip_prefix('@');
        let condition =
            match self.facts.split_ascii_whitespace().find_map(|fact| fact.strip_prefix("if=")) {
                Some(name) => Some(functions::condition(name)?),
                None => None,
            };
        match word {
            "ordered" => field.shape.list_mut()?.order = Order::Ordered,
            "unordered" => field.shape.list_mut()?.order = Order::Unordered,
            "references" => field.shape.list_mut()?.order = Order::References,
            "keys" => {
                let list = field.shape.list_mut()?;
                list.has_own_keys |= list.keys.is_empty();
                list.keys = names(argument);
            }
            "hint" => field.shape.list_mut()?.hint = names(argument),
            "shared" => field.shape.list_mut()?.is_shared = true,
            "skipped" => field.skipped = true,
            "bookkeeping" => field.bookkeeping.extend(argument.split(',')),
            "alias" => field.alias = Some(argument),
            "one-of" => field.one_of = Some(number),
            "pod-template" => field.pod_template = true,
            "only-if" => field.only_if = Some(functions::condition(argument)?),
            "merges" => field.default_merges = true,
            "default" => {
                field.default_condition = condition;
                field.default = Some(match function {
                    Some(name) => DefaultValue::Derived(functions::derivation(name)?),
                    None => DefaultValue::Fixed(serde_json::from_str(argument).ok()?),
                });
            }
            "assigned" | "admission" => {
                let by = if word == "assigned" { Supplied::Assigned } else { Supplied::Admission };
                let what = match function {
                    Some(name) => Selection::Matching(functions::matcher(name)?),
                    None if argument.is_empty() => Selection::All,
                    None => Selection::Named(argument),
                };
                field.supply = Some(Supply { by, what, condition });
            }
            "immutable" => {
                field.immutability = Some(match function {
                    Some(name) => Immutability::When(functions::restriction(name)?),
                    None => Immutability::Always,
                });
            }
            "if" | "unconfirmed" => {}
            _ => return None,
        }
        Some(())
    }
}
