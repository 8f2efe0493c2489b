//! Finds which of many globs could match, without trying each one.

use std::borrow::Cow;
use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::glob;

/// Numbered entries, each with globs for some attributes `A`, such as a name and a namespace.
///
/// Entries are hashed by the literal text at the two ends of their globs. A look-up costs one hash
/// for each distinct [`Layout`], however many entries share it.
pub(crate) struct GlobIndex<A>(Vec<(Layout<A>, HashMap<u64, Vec<usize>>)>);

/// The attributes that an entry has globs for, and which part of each is literal.
type Layout<A> = Vec<(A, Literal)>;

#[derive(Clone, Copy, PartialEq)]
enum Literal {
    Whole,
    /// The bytes before the first star and after the last.
    Ends(usize, usize),
}

impl<A> Default for GlobIndex<A> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<A: PartialEq> GlobIndex<A> {
    pub fn insert<G: AsRef<str>>(&mut self, globs: impl IntoIterator<Item = (A, G)>, entry: usize) {
        let (mut layout, mut hash) = (Vec::new(), 0);
        for (attribute, glob) in globs {
            let parts = glob::parts(glob.as_ref());
            let literal = match &parts[..] {
                [start, .., end] => Literal::Ends(start.len(), end.len()),
                _ => Literal::Whole,
            };
            hash = literal.hash(&parts.concat(), hash);
            layout.push((attribute, literal));
        }
        let known = self.0.iter().position(|(known, _)| *known == layout);
        let position = known.unwrap_or_else(|| {
            self.0.push((layout, HashMap::new()));
            self.0.len() - 1
        });
        self.0[position].1.entry(hash).or_default().push(entry);
    }

    /// Every entry that matches the attributes' texts, and some that do not: the caller checks.
    pub fn candidates<'t>(
        &self,
        text_of: impl Fn(&A) -> Option<Cow<'t, str>>,
    ) -> impl Iterator<Item = usize> {
        let buckets = self.0.iter().filter_map(move |(layout, entries)| {
            let hash = layout.iter().try_fold(0, |hash, (attribute, literal)| {
                Some(literal.hash(&text_of(attribute)?, hash))
            });
            entries.get(&hash?)
        });
        buckets.flatten().copied()
    }
}

impl Literal {
    fn hash(self, text: &str, seed: u64) -> u64 {
        let text = text.as_bytes();
        match self {
            Self::Ends(start, end) if start + end <= text.len() => {
                let seed = xxh3_64_with_seed(&text[..start], seed);
                xxh3_64_with_seed(&text[text.len() - end..], seed)
            }
            _ => xxh3_64_with_seed(text, seed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn candidates(globs: &[impl AsRef<str>], text: &str) -> Vec<usize> {
        let mut index = GlobIndex::default();
        globs.iter().enumerate().for_each(|(entry, glob)| index.insert([((), glob)], entry));
        index.candidates(|()| Some(text.into())).collect()
    }

    #[test]
    fn no_match_is_missed() {
        let globs = ["", "*", "a", "a*", "*a", "a*a", "*b*", "a*b*a", r"\*", r"a\", "é*", "*é"];
        for text in ["", "a", "aa", "aba", "b", "*", r"a\", "é", "aé", "ü"] {
            let found = candidates(&globs, text);
            for (entry, glob) in globs.iter().enumerate() {
                assert!(!glob::matches(glob, text) || found.contains(&entry), "{glob} on {text}");
            }
        }
    }

    #[test]
    fn a_thousand_globs_leave_one_candidate() {
        for form in ["app-N-db", "app-N-*", "*-N-db", "app-*-N-db"] {
            let globs: Vec<_> = (0..1000).map(|n| form.replace('N', &n.to_string())).collect();
            assert_eq!(candidates(&globs, &globs[123].replace('*', "x")), [123], "{form}");
        }
    }
}
