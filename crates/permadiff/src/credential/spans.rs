//! The parts of a text that are credentials.

use std::collections::HashSet;
use std::ops::Range;

pub(super) type Span = Range<usize>;

pub(super) struct Spans<'t> {
    text: &'t str,
    /// In order, and apart from each other.
    spans: Vec<Span>,
}

impl<'t> Spans<'t> {
    pub fn new(text: &'t str, mut spans: Vec<Span>) -> Self {
        spans.retain(|span| !span.is_empty());
        spans.sort_unstable_by_key(|span| span.start);
        spans.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        Self { text, spans }
    }

    pub fn whole(text: &'t str) -> Self {
        Self::new(text, std::iter::once(0..text.len()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub fn is_whole(&self) -> bool {
        self.spans.first() == Some(&(0..self.text.len()))
    }

    pub fn texts(&self) -> impl Iterator<Item = &'t str> {
        self.spans.iter().map(|span| &self.text[span.clone()])
    }

    /// The text with a mark for each span. `mark` is given the span's index.
    pub fn replace(&self, mark: impl Fn(usize) -> &'static str) -> String {
        let (mut shown, mut from) = (String::new(), 0);
        for (index, span) in self.spans.iter().enumerate() {
            shown.extend([&self.text[from..span.start], mark(index)]);
            if !self.is_whole() {
                // The lines after it keep their numbers.
                shown.extend(self.text[span.clone()].matches('\n'));
            }
            from = span.end;
        }
        shown + &self.text[from..]
    }

    /// For each span, whether the old text lacks that credential in that place.
    pub fn changed_from(&self, old: &Self) -> Vec<bool> {
        if self.replace(|_| "\0") == old.replace(|_| "\0") && self.spans.len() == old.spans.len() {
            return self.texts().zip(old.texts()).map(|(new, old)| new != old).collect();
        }
        let before: HashSet<_> = old.labelled().collect();
        self.labelled().map(|credential| !before.contains(&credential)).collect()
    }

    /// Each credential with the last word before it, which is most often its name.
    fn labelled(&self) -> impl Iterator<Item = (&'t str, &'t str)> {
        self.spans.iter().map(|span| {
            let mut words =
                self.text[..span.start].rsplit(|c: char| !c.is_alphanumeric() && c != '_');
            (words.find(|word| !word.is_empty()).unwrap_or_default(), &self.text[span.clone()])
        })
    }
}
