//! The text form of claims: `{spec{replicas,ports[HASH{name}],args(HASH,HASH),template?}}`.

use std::collections::BTreeMap;

use super::Hash;
use crate::evidence::claims::{Claims, Copies};

const PUNCTUATION: [char; 8] = ['{', '}', '[', ']', '(', ')', ',', '?'];
/// Deeper claims are left to other evidence, so that no record can exhaust the stack.
const DEEPEST: usize = 100;

pub(super) fn print(claims: &Claims) -> String {
    let mut text = String::new();
    write(&mut text, claims, 0);
    text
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

pub(super) fn parse(text: &str) -> Option<Claims> {
    let mut parser = Parser { rest: text };
    let claims = parser.claims(0)?;
    (parser.rest.is_empty() && matches!(claims, Claims::Fields(_) | Claims::Unknown))
        .then_some(claims)
}

struct Parser<'t> {
    rest: &'t str,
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
        let mut members = Vec::new();
        while !self.eat(close) {
            if !members.is_empty() && !self.eat(',') {
                return None;
            }
            members.push(read(self)?);
        }
        Some(members)
    }

    fn name(&mut self) -> Option<String> {
        if let Some(rest) = self.rest.strip_prefix("~.") {
            self.rest = rest;
            return Some(String::new());
        }
        let mut name = String::new();
        loop {
            let end = self.rest.find(|c| c == '~' || PUNCTUATION.contains(&c))?;
            name.push_str(&self.rest[..end]);
            self.rest = &self.rest[end..];
            if !self.eat('~') {
                return (!name.is_empty()).then_some(name);
            }
            let mut after = self.rest.chars();
            name.push(after.next()?);
            self.rest = after.as_str();
        }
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
