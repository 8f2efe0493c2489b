//! Finds which of a list's unmatched items resemble each other, in time linear in their number.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;

use crate::json;
use crate::meaning::fingerprint;

/// How many live items a desired one is held against, unless its rarest value leads to more.
const USUAL_CANDIDATES: usize = 4;
const MOST_CANDIDATES: usize = 64;

/// One side's unmatched items, each with the sorted hashes of its scalars.
pub(super) struct Unmatched {
    indexes: Vec<usize>,
    /// For each item of the list, where its hashes stand.
    spans: Vec<Range<usize>>,
    hashes: Vec<u64>,
}

impl Unmatched {
    pub fn new(items: &[Value], indexes: impl Iterator<Item = usize>) -> Self {
        let indexes: Vec<_> = indexes.collect();
        let (mut spans, mut hashes) = (vec![0..0; items.len()], Vec::new());
        for &index in &indexes {
            let start = hashes.len();
            collect_leaves(&items[index], 0, &mut hashes);
            hashes[start..].sort_unstable();
            spans[index] = start..hashes.len();
        }
        Self { indexes, spans, hashes }
    }

    pub fn leaves(&self, index: usize) -> &[u64] {
        &self.hashes[self.spans[index].clone()]
    }

    /// How many of one item's scalars an item of the other side has too.
    pub fn shared(&self, index: usize, other: &Self, other_index: usize) -> usize {
        let theirs = other.leaves(other_index);
        self.leaves(index).iter().filter(|leaf| theirs.binary_search(leaf).is_ok()).count()
    }

    /// The pairs worth scoring: all of them up to `limit`, and beyond it those that share a rare value.
    pub fn combinations(&self, live: &Self, limit: usize) -> Vec<(usize, usize)> {
        if self.indexes.len().saturating_mul(live.indexes.len()) <= limit {
            let with_each = |&d: &usize| live.indexes.iter().map(move |&l| (d, l));
            return self.indexes.iter().flat_map(with_each).collect();
        }
        let held_by = |&l: &usize| live.leaves(l).iter().map(move |&leaf| (leaf, l));
        let mut holders: Vec<(u64, usize)> = live.indexes.iter().flat_map(held_by).collect();
        holders.sort_unstable();
        holders.dedup();
        let by_leaf: HashMap<u64, &[(u64, usize)]> =
            holders.chunk_by(|a, b| a.0 == b.0).map(|group| (group[0].0, group)).collect();

        let (mut pairs, mut groups) = (Vec::new(), Vec::new());
        for &d in &self.indexes {
            groups.extend(self.leaves(d).iter().filter_map(|leaf| by_leaf.get(leaf).copied()));
            let rarest = groups.iter().map(|group| group.len()).min().unwrap_or(0);
            let is_rare = |group: &&[_]| group.len() <= rarest.max(USUAL_CANDIDATES);
            let candidates = groups.drain(..).filter(is_rare).flatten();
            pairs.extend(candidates.take(MOST_CANDIDATES).map(|&(_, l)| (d, l)));
        }
        pairs.dedup();
        pairs
    }
}

/// Hashes each scalar together with the field names that lead to it.
fn collect_leaves(value: &Value, path: u64, found: &mut Vec<u64>) {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (name, child) in fields {
                collect_leaves(child, fingerprint::chain_text(path, name), found);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| collect_leaves(item, path, found)),
        _ => {
            let text = json::scalar_text(value).unwrap_or_default();
            found.push(fingerprint::chain_text(path, &text));
        }
    }
}
