//! The text form of claims: `{spec{replicas,ports[HASH{name}],args(HASH,HASH),template?}}`.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::Hash;
use crate::evidence::claims::{Claims, Copies};

const PUNCTUATION: [char; 8] = ['{', '}', '[', ']', '(', ')', ',', '?'];
/// Deeper claims are left to other evidence, so that no record can exhaust the stack.
const DEEPEST: usize = 100;

/// A record's claims. An object in sync seldom needs them, so text is only checked when it is read,
/// and built into a tree on first use.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tree {
    text: String,
    claims: OnceLock<Claims>,
}

impl Tree {
    pub(super) fn read(text: String) -> Option<Self> {
        let mut checker = Parser { rest: &text, builds: false };
        let root = checker.claims(0)?;
        let is_whole =
            checker.rest.is_empty() && matches!(root, Claims::Fields(_) | Claims::Unknown);
        is_whole.then(|| Self { text, claims: OnceLock::new() })
    }

    pub(super) fn print(&self) -> String {
        let mut text = String::new();
        write(&mut text, self.get(), 0);
        text
    }

    pub fn get(&self) -> &Claims {
        let build =
            || Parser { rest: &self.text, builds: true }.claims(0).unwrap_or(Claims::Unknown);
        self.claims.get_or_init(build)
    }
}

impl From<Claims> for Tree {
    fn from(claims: Claims) -> Self {
        Self { text: String::new(), claims: claims.into() }
    }
}

fn write(out: &mut String, claims: &Claims, depth: usize) {
    match claims {
        Claims::Leaf => {}
        Claims::Fields(fields) if fields.is_empty() && depth > 0 => {}
        Claims::Unknown => out.push('?'),
        _ if depth >= DEEPEST => out.push('?'),
        Claims::Fields(fields) => write_each(out, ['{', '}'], fields, |out, (name, below)| {
            write_name(out, name);
            write(out, below, depth + 1);
        }),
        Claims::Keyed(items) => write_each(out, ['[', ']'], items, |out, (hash, below)| {
            out.push_str(&hash.to_string());
            write(out, below, depth + 1);
        }),
        Claims::Items(items) => {
            let hashes =
                items.iter().flat_map(|(hash, copies)| std::iter::repeat_n(hash, copies.count));
            write_each(out, ['(', ')'], hashes, |out, hash| out.push_str(&hash.to_string()));
        }
    }
}

fn write_each<T>(
    out: &mut String,
    [open, close]: [char; 2],
    members: impl IntoIterator<Item = T>,
    write_one: impl Fn(&mut String, T),
) {
    out.push(open);
    for (position, member) in members.into_iter().enumerate() {
        if position > 0 {
            out.push(',');
        }
        write_one(out, member);
    }
    out.push(close);
}

/// `~` makes the next character part of the name, and `~~` is a tilde. `~.` is the empty name.
fn write_name(out: &mut String, name: &str) {
    if name.is_empty() {
        out.push_str("~.");
    }
    for c in name.chars() {
        if c == '~' || PUNCTUATION.contains(&c) {
            out.push('~');
        }
        out.push(c);
    }
}

struct Parser<'t> {
    rest: &'t str,
    /// Without this, names and members come back empty, and nothing is allocated.
    builds: bool,
}

impl Parser<'_> {
    fn claims(&mut self, depth: usize) -> Option<Claims> {
        if depth > DEEPEST {
            return None;
        }
        Some(if self.eat('{') {
            Claims::Fields(
                self.each('}', |p| Some((p.name()?, p.claims(depth + 1)?)))?.into_iter().collect(),
            )
        } else if self.eat('[') {
            Claims::Keyed(
                self.each(']', |p| Some((p.hash()?, p.claims(depth + 1)?)))?.into_iter().collect(),
            )
        } else if self.eat('(') {
            let mut items = BTreeMap::<Hash, Copies>::new();
            for hash in self.each(')', Self::hash)? {
                items.entry(hash).or_default().count += 1;
            }
            Claims::Items(items)
        } else if self.eat('?') {
            Claims::Unknown
        } else {
            Claims::Leaf
        })
    }

    fn each<T>(&mut self, close: char, read: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let (mut members, mut is_first) = (Vec::new(), true);
        while !self.eat(close) {
            if !std::mem::take(&mut is_first) && !self.eat(',') {
                return None;
            }
            let member = read(self)?;
            if self.builds {
                members.push(member);
            }
        }
        Some(members)
    }

    fn name(&mut self) -> Option<String> {
        if let Some(rest) = self.rest.strip_prefix("~.") {
            self.rest = rest;
            return Some(String::new());
        }
        let mut is_escaped = false;
        let end = self.rest.bytes().position(|byte| {
            let ends = !is_escaped && PUNCTUATION.contains(&char::from(byte));
            is_escaped = !is_escaped && byte == b'~';
            ends
        });
        let (spelt, rest) = self.rest.split_at(end.filter(|end| *end > 0)?);
        self.rest = rest;
        if !self.builds {
            return Some(String::new());
        }
        let mut characters = spelt.chars();
        let unescaped =
            || characters.next().and_then(|c| if c == '~' { characters.next() } else { Some(c) });
        Some(std::iter::from_fn(unescaped).collect())
    }

    fn hash(&mut self) -> Option<Hash> {
        let (text, rest) = self.rest.split_at_checked(Hash::LENGTH)?;
        self.rest = rest;
        Hash::parse(text)
    }

    fn eat(&mut self, c: char) -> bool {
        self.rest.strip_prefix(c).map(|rest| self.rest = rest).is_some()
    }
}
