//! The Go types behind the built-in kinds: their protobuf numbers and their merge keys.
//!
//! `scripts/generate-protobuf` writes the table. A line names a message and, for a kind, its
//! apiVersion. Each indented line is `NUMBER NAME TYPE [FLAG]`, where the name `-` is an embedded
//! struct, and a type after `[]` or `{}` is the element of a list or a map.

use std::collections::HashMap;
use std::sync::LazyLock;

static MESSAGES: LazyLock<HashMap<&str, Message>> = LazyLock::new(|| {
    let mut messages: Vec<(&str, Message)> = Vec::new();
    for line in include_str!("messages.txt").lines().filter(|line| !line.starts_with('#')) {
        match (line.strip_prefix("  "), messages.last_mut()) {
            (Some(field), Some((_, message))) => message.fields.extend(Field::parse(field)),
            _ => {
                let (name, api_version) = line.split_once(' ').unwrap_or((line, ""));
                messages.push((name, Message { api_version, fields: Vec::new() }));
            }
        }
    }
    messages.into_iter().collect()
});

pub(super) struct Message {
    api_version: &'static str,
    pub fields: Vec<Field>,
}

pub(super) struct Field {
    pub number: u32,
    /// `None` for an embedded struct, whose fields JSON shows as the outer one's.
    pub name: Option<&'static str>,
    pub holder: Holder,
    pub element: &'static str,
    flag: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holder {
    Single,
    List,
    Map,
}

impl Message {
    pub fn named(name: &str) -> Option<&'static Self> {
        MESSAGES.get(name)
    }

    pub fn of_kind(api_version: &str, kind: &str) -> Option<&'static Self> {
        let is_it = |(name, message): &(&&str, &Self)| {
            !api_version.is_empty()
                && message.api_version == api_version
                && name.rsplit('/').next() == Some(kind)
        };
        MESSAGES.iter().find(is_it).map(|(_, message)| message)
    }

    /// The field that JSON calls `name`.
    pub fn field(&'static self, name: &str) -> Option<&'static Field> {
        self.fields.iter().find_map(|field| match field.name {
            Some(own) => (own == name).then_some(field),
            None => Self::named(field.element)?.field(name),
        })
    }
}

impl Field {
    fn parse(line: &'static str) -> Option<Self> {
        let mut words = line.split(' ');
        let (number, name, shape) = (words.next()?.parse().ok()?, words.next()?, words.next()?);
        let (holder, element) = match shape.split_at_checked(2)? {
            ("[]", element) => (Holder::List, element),
            ("{}", element) => (Holder::Map, element),
            _ => (Holder::Single, shape),
        };
        let name = Some(name).filter(|name| *name != "-");
        Some(Self { number, name, holder, element, flag: words.next().unwrap_or_default() })
    }

    /// Protobuf always carries such a field, but JSON leaves its zero out.
    pub fn omits_zero(&self) -> bool {
        self.flag == "omitempty"
    }

    /// For a list that a strategic merge patch merges: its key, or "" if its items are scalars.
    pub fn merge_key(&self) -> Option<&'static str> {
        self.flag.strip_prefix("merge=")
    }

    pub fn is_replaced_whole(&self) -> bool {
        self.flag == "replace"
    }
}
