//! Finds which of a list's unmatched items resemble each other, in time linear in their number.

use std::collections::HashMap;

use serde_json::Value;

use crate::json;
use crate::meaning::fingerprint;

/// How many live items a desired one is held against, unless its rarest value leads to more.
const USUAL_CANDIDATES: usize = 4;
const MOST_CANDIDATES: usize = 64;

/// One side's unmatched items: the index of each, in order, with its leaves.
pub(super) struct Lone(Vec<(usize, Vec<u64>)>);

impl Lone {
    pub fn new(items: &[Value], indexes: impl Iterator<Item = usize>) -> Self {
        Self(indexes.map(|index| (index, leaves(&items[index]))).collect())
    }

    pub fn leaves(&self, index: usize) -> &[u64] {
        let found = self.0.binary_search_by_key(&index, |(index, _)| *index);
        found.map_or(&[], |place| &self.0[place].1)
    }

    /// The pairs worth scoring: all of them up to `limit`, and beyond it those that share a rare value.
    pub fn combinations(&self, live: &Self, limit: usize) -> Vec<(usize, usize)> {
        if self.0.len().saturating_mul(live.0.len()) <= limit {
            return self.0.iter().flat_map(|(d, _)| live.0.iter().map(|(l, _)| (*d, *l))).collect();
        }
        let mut holders: Vec<(u64, usize)> =
            live.0.iter().flat_map(|(l, leaves)| leaves.iter().map(|leaf| (*leaf, *l))).collect();
        holders.sort_unstable();
        holders.dedup();
        let by_leaf: HashMap<u64, &[(u64, usize)]> =
            holders.chunk_by(|a, b| a.0 == b.0).map(|group| (group[0].0, group)).collect();

        let mut pairs = Vec::new();
        for (d, leaves) in &self.0 {
            let groups = || leaves.iter().filter_map(|leaf| by_leaf.get(leaf).copied());
            let rarest = groups().map(<[_]>::len).min().unwrap_or(0).max(USUAL_CANDIDATES);
            let candidates = groups().filter(|group| group.len() <= rarest).flatten();
            pairs.extend(candidates.take(MOST_CANDIDATES).map(|(_, l)| (*d, *l)));
        }
        pairs.dedup();
        pairs
    }
}

/// The sorted hashes of a value's scalars, each with the field names that lead to it.
fn leaves(value: &Value) -> Vec<u64> {
    fn collect(value: &Value, path: u64, found: &mut Vec<u64>) {
        match value {
            Value::Object(fields) if !fields.is_empty() => {
                fields
                    .iter()
                    .for_each(|(name, v)| collect(v, fingerprint::chain_text(path, name), found));
            }
            Value::Array(items) => items.iter().for_each(|item| collect(item, path, found)),
            _ => found
                .push(fingerprint::chain_text(path, &json::scalar_text(value).unwrap_or_default())),
        }
    }
    let mut found = Vec::new();
    collect(value, 0, &mut found);
    found.sort_unstable();
    found
}
