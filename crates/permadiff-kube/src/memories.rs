//! What sessions learnt about objects and could not store on them.

use std::collections::HashMap;
use std::hash::Hash;

/// Objects remembered at the least. Forgetting one costs a dry run, never a write.
pub(crate) const CAPACITY: usize = 10_000;

/// A map that forgets what has not been stored again for `CAPACITY` other keys, because nobody
/// says when an object is deleted.
pub(crate) struct Memories<K, V> {
    recent: HashMap<K, V>,
    older: HashMap<K, V>,
}

impl<K: Eq + Hash, V: Clone> Memories<K, V> {
    pub fn new() -> Self {
        Self { recent: HashMap::new(), older: HashMap::new() }
    }

    pub fn get(&self, key: &K) -> Option<V> {
        self.recent.get(key).or_else(|| self.older.get(key)).cloned()
    }

    pub fn set(&mut self, key: K, value: Option<V>) {
        self.older.remove(&key);
        self.recent.remove(&key);
        if self.recent.len() >= CAPACITY {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.extend(value.map(|value| (key, value)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_what_is_in_use_and_forgets_the_rest() {
        let mut memories = Memories::new();
        for key in 1..=3 * CAPACITY {
            memories.set(key, Some("deleted"));
            if key % 1000 == 1 {
                memories.set(0, Some("in use"));
            }
        }
        assert_eq!(memories.get(&0), Some("in use"));
        assert_eq!(memories.get(&1), None);
        assert!(memories.recent.len() + memories.older.len() <= 2 * CAPACITY);

        memories.set(0, None);
        assert_eq!(memories.get(&0), None);
    }
}
