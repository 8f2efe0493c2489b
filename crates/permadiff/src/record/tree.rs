//! The text form of a field set: `{spec{replicas,ports[HASH{name}],args(HASH,HASH),template?}}`.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::{Copies, FieldSet, Hash};

/// Deeper fields are left to other evidence, so that no record can exhaust the stack.
const DEEPEST: usize = 100;

/// A record's field set. An object in sync seldom needs it, so text is only checked when it is read,
/// and built into a tree on first use.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tree {
    text: String,
    set: OnceLock<FieldSet>,
}

impl Tree {
    pub(super) fn read(text: String) -> Option<Self> {
        let mut parser = Parser(text.as_bytes());
        parser.check(0)?;
        let is_whole = parser.0.is_empty() && text.starts_with(['{', '?']);
        is_whole.then(|| Self { text, set: OnceLock::new() })
    }

    pub(super) fn print(&self) -> String {
        let mut text = String::new();
        write(&mut text, self.get(), 0);
        text
    }

    pub fn get(&self) -> &FieldSet {
        self.set.get_or_init(|| Parser(self.text.as_bytes()).set(0).unwrap_or(FieldSet::Unknown))
    }
}

impl From<FieldSet> for Tree {
    fn from(set: FieldSet) -> Self {
        Self { text: String::new(), set: set.into() }
    }
}

fn write(out: &mut String, set: &FieldSet, depth: usize) {
    match set {
        FieldSet::Leaf | FieldSet::Scalar(_) => {}
        FieldSet::Fields(fields) if fields.is_empty() && depth > 0 => {}
        FieldSet::Unknown => out.push('?'),
        _ if depth >= DEEPEST => out.push('?'),
        FieldSet::Fields(fields) => write_each(out, ['{', '}'], fields, |out, (name, below)| {
            write_name(out, name);
            write(out, below, depth + 1);
        }),
        FieldSet::Keyed(items) => write_each(out, ['[', ']'], items, |out, (hash, below)| {
            out.push_str(&hash.to_string());
            write(out, below, depth + 1);
        }),
        FieldSet::Items(items) => {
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
        if u8::try_from(c).is_ok_and(needs_escape) {
            out.push('~');
        }
        out.push(c);
    }
}

fn needs_escape(byte: u8) -> bool {
    // Most bytes are lower-case letters, and the first test settles those.
    !byte.is_ascii_lowercase()
        && matches!(byte, b'{' | b'}' | b'[' | b']' | b'(' | b')' | b',' | b'?' | b'~')
}

/// Reads the text form from its start, and leaves what follows it.
struct Parser<'t>(&'t [u8]);

impl<'t> Parser<'t> {
    /// Follows the same grammar as [`Self::set`], and allocates nothing.
    fn check(&mut self, depth: usize) -> Option<()> {
        match self.opener(depth)? {
            b'{' => self.each(b'}', |p| p.spelt_name().and_then(|_| p.check(depth + 1))),
            b'[' => self.each(b']', |p| p.skip_hash().and_then(|()| p.check(depth + 1))),
            b'(' => self.each(b')', Self::skip_hash),
            _ => Some(()),
        }
    }

    fn set(&mut self, depth: usize) -> Option<FieldSet> {
        Some(match self.opener(depth)? {
            b'{' => FieldSet::Fields(self.members(b'}', Self::name, depth)?),
            b'[' => FieldSet::Keyed(self.members(b']', Self::hash, depth)?),
            b'(' => {
                let mut items = BTreeMap::<Hash, Copies>::new();
                self.each(b')', |p| {
                    p.hash().map(|hash| items.entry(hash).or_default().count += 1)
                })?;
                FieldSet::Items(items)
            }
            b'?' => FieldSet::Unknown,
            _ => FieldSet::Leaf,
        })
    }

    /// The byte that begins a node, or 0 for a leaf, which is written as nothing.
    fn opener(&mut self, depth: usize) -> Option<u8> {
        let opener =
            self.0.first().copied().filter(|byte| matches!(byte, b'{' | b'[' | b'(' | b'?'));
        self.0 = &self.0[usize::from(opener.is_some())..];
        (depth <= DEEPEST).then(|| opener.unwrap_or(0))
    }

    fn members<K: Ord>(
        &mut self,
        close: u8,
        key: fn(&mut Self) -> Option<K>,
        depth: usize,
    ) -> Option<BTreeMap<K, FieldSet>> {
        let mut members = Vec::new();
        self.each(close, |p| key(p).zip(p.set(depth + 1)).map(|member| members.push(member)))?;
        Some(members.into_iter().collect())
    }

    fn each(&mut self, close: u8, mut read: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        if self.eat(close) {
            return Some(());
        }
        read(self)?;
        while self.eat(b',') {
            read(self)?;
        }
        self.eat(close).then_some(())
    }

    fn name(&mut self) -> Option<String> {
        let mut bytes = self.spelt_name()?.iter().copied();
        let unescaped =
            || bytes.next().and_then(|b| if b == b'~' { bytes.next() } else { Some(b) });
        String::from_utf8(std::iter::from_fn(unescaped).collect()).ok()
    }

    fn spelt_name(&mut self) -> Option<&'t [u8]> {
        if let Some(rest) = self.0.strip_prefix(b"~.") {
            self.0 = rest;
            return Some(&[]);
        }
        let mut end = 0;
        loop {
            end += self.0.get(end..)?.iter().position(|&byte| needs_escape(byte))?;
            if self.0[end] != b'~' {
                return self.0.split_off(..end).filter(|name| !name.is_empty());
            }
            end += 2;
        }
    }

    fn hash(&mut self) -> Option<Hash> {
        Hash::parse(self.0.split_off(..Hash::LENGTH)?)
    }

    fn skip_hash(&mut self) -> Option<()> {
        Hash::is_written(self.0.split_off(..Hash::LENGTH)?).then_some(())
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.0.strip_prefix(&[byte]).map(|rest| self.0 = rest).is_some()
    }
}
