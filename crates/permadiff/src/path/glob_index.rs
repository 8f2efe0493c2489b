//! Finds which of many globs could match, without trying each one.

use std::borrow::Cow;
use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::glob;

/// Numbered entries, each with globs for some attributes `A`, such as a name and a namespace.
///
/// Entries are hashed by the literal parts of their globs. The cost of a look-up depends on the
/// number of distinct [`Layout`]s, and not on how many entries share one.
pub(crate) struct GlobIndex<A>(Vec<(Layout<A>, Entries)>);

/// The entries of one layout, by the hash of their literal parts.
type Entries = HashMap<u64, Vec<usize>>;

/// The attributes that an entry has globs for, and which part of each is literal.
type Layout<A> = Vec<(A, Literal)>;

#[derive(Clone, Copy, PartialEq)]
enum Literal {
    Whole,
    /// The lengths of the parts before the first star, between two stars, and after the last.
    Parts {
        start: usize,
        inner: usize,
        end: usize,
    },
}

impl<A> Default for GlobIndex<A> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<A: PartialEq> GlobIndex<A> {
    pub fn insert<G: AsRef<str>>(&mut self, globs: impl IntoIterator<Item = (A, G)>, entry: usize) {
        let (mut layout, mut key) = (Layout::new(), 0);
        for (attribute, glob) in globs {
            let literal = match &glob::parts(glob.as_ref())[..] {
                [start, inner @ .., end] => {
                    // An inner part is tried at every offset, so two would multiply the work.
                    let is_first = layout.iter().all(|(_, literal)| !literal.has_inner_part());
                    let longest = inner.iter().filter(|_| is_first).max_by_key(|part| part.len());
                    let inner = longest.map_or("", String::as_str);
                    key = hash(key, &[start, inner, end].map(str::as_bytes));
                    Literal::Parts { start: start.len(), inner: inner.len(), end: end.len() }
                }
                whole => {
                    key = hash(key, &[whole.concat().as_bytes()]);
                    Literal::Whole
                }
            };
            layout.push((attribute, literal));
        }
        let known = self.0.iter().position(|(known, _)| *known == layout);
        let position = known.unwrap_or_else(|| {
            self.0.push((layout, HashMap::new()));
            self.0.len() - 1
        });
        self.0[position].1.entry(key).or_default().push(entry);
    }

    /// Every entry that matches the attributes' texts, and some that do not: the caller checks.
    pub fn candidates<'t>(&self, text_of: impl Fn(&A) -> Option<Cow<'t, str>>) -> Vec<usize> {
        let mut found = Vec::new();
        for (layout, entries) in &self.0 {
            each_key(layout, 0, &text_of, &mut |key| {
                found.extend(entries.get(&key).into_iter().flatten())
            });
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}

impl Literal {
    fn has_inner_part(self) -> bool {
        matches!(self, Self::Parts { inner: 1.., .. })
    }
}

/// Visits each key under which an entry of this layout could stand, if it matches the texts.
fn each_key<'t, A>(
    layout: &[(A, Literal)],
    seed: u64,
    text_of: &impl Fn(&A) -> Option<Cow<'t, str>>,
    visit: &mut impl FnMut(u64),
) {
    let [(attribute, literal), rest @ ..] = layout else { return visit(seed) };
    let Some(text) = text_of(attribute) else { return };
    let text = text.as_bytes();
    let mut next = |parts: &[&[u8]]| each_key(rest, hash(seed, parts), text_of, visit);
    match *literal {
        Literal::Whole => next(&[text]),
        Literal::Parts { start, inner, end } if start + end <= text.len() => {
            let (start, text) = text.split_at(start);
            let (middle, end) = text.split_at(text.len() - end);
            match inner {
                0 => next(&[start, &[], end]),
                _ => middle.windows(inner).for_each(|inner| next(&[start, inner, end])),
            }
        }
        Literal::Parts { .. } => {}
    }
}

fn hash(seed: u64, parts: &[&[u8]]) -> u64 {
    parts.iter().fold(seed, |seed, part| xxh3_64_with_seed(part, seed))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn candidates(globs: &[impl AsRef<str>], text: &str) -> Vec<usize> {
        let mut index = GlobIndex::default();
        globs.iter().enumerate().for_each(|(entry, glob)| index.insert([((), glob)], entry));
        index.candidates(|()| Some(text.into()))
    }

    #[test]
    fn no_match_is_missed() {
        let globs = [
            "", "*", "a", "a*", "*a", "a*a", "*b*", "a*b*a", "**", "*a*b*", r"\*", r"a\", "é*",
            "*é",
        ];
        for text in ["", "a", "aa", "aba", "b", "*", r"a\", "é", "aé", "ü"] {
            let found = candidates(&globs, text);
            for (entry, glob) in globs.iter().enumerate() {
                assert!(!glob::matches(glob, text) || found.contains(&entry), "{glob} on {text}");
            }
        }
    }

    #[test]
    fn a_thousand_globs_leave_one_candidate() {
        for form in ["app-N-db", "app-N-*", "*-N-db", "app-*-N-db", "*-N-*", "a*b*-N-*c"] {
            let globs: Vec<_> = (0..1000).map(|n| form.replace('N', &n.to_string())).collect();
            assert_eq!(candidates(&globs, &globs[123].replace('*', "x")), [123], "{form}");
        }
    }
}
