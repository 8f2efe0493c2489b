//! Matches the items of a desired list with those of a live one.

use std::cmp::Reverse;

/// Trying every item against every other stops here.
pub(super) const MOST_COMBINATIONS: usize = 40_000;

pub(super) struct Matching {
    /// For each desired item, the index of its live partner.
    pub partners: Vec<Option<usize>>,
    taken: Vec<bool>,
}

impl Matching {
    pub fn new(desired: usize, live: usize) -> Self {
        Self { partners: vec![None; desired], taken: vec![false; live] }
    }

    pub fn pair(&mut self, desired: usize, live: usize) {
        self.partners[desired] = Some(live);
        self.taken[live] = true;
    }

    pub fn unmatched_desired(&self) -> impl Iterator<Item = usize> {
        (0..self.partners.len()).filter(|&index| self.partners[index].is_none())
    }

    pub fn unmatched_live(&self) -> impl Iterator<Item = usize> {
        (0..self.taken.len()).filter(|&index| !self.taken[index])
    }

    pub fn keeps_order(&self) -> bool {
        self.partners.iter().flatten().is_sorted()
    }

    /// Pairs the equal items that stand in the same place, counted from either end.
    pub fn pair_ends(&mut self, desired: &[u64], live: &[u64]) {
        let head = desired.iter().zip(live).take_while(|(d, l)| d == l).count();
        let tail = desired[head..]
            .iter()
            .rev()
            .zip(live[head..].iter().rev())
            .take_while(|(d, l)| d == l)
            .count();
        (0..head).for_each(|index| self.pair(index, index));
        (1..=tail).for_each(|back| self.pair(desired.len() - back, live.len() - back));
    }

    /// Pairs unmatched items that have the same hash, first with first.
    pub fn pair_by_hash(
        &mut self,
        of_desired: impl Fn(usize) -> Option<u64>,
        of_live: impl Fn(usize) -> Option<u64>,
        allowed: impl Fn(usize, usize) -> bool,
    ) {
        let mut desired: Vec<_> =
            self.unmatched_desired().filter_map(|i| Some((of_desired(i)?, i))).collect();
        if desired.is_empty() {
            return;
        }
        let mut live: Vec<_> =
            self.unmatched_live().filter_map(|i| Some((of_live(i)?, i))).collect();
        desired.sort_unstable();
        live.sort_unstable();
        let (mut d, mut l) = (0, 0);
        while let (Some(&(wanted, desired)), Some(&(found, live))) = (desired.get(d), live.get(l)) {
            if wanted == found && allowed(desired, live) {
                self.pair(desired, live);
                d += 1;
            }
            if wanted < found { d += 1 } else { l += 1 }
        }
    }

    /// Pairs each unmatched desired item with a unmatched live one between the same neighbours.
    pub fn pair_in_gaps(&mut self, allowed: impl Fn(usize, usize) -> bool) {
        const FARTHEST: usize = 32;
        let mut next = 0;
        for desired in 0..self.partners.len() {
            if self.partners[desired].is_none() {
                let mut gap =
                    (next..self.taken.len()).take(FARTHEST).take_while(|&live| !self.taken[live]);
                if let Some(live) = gap.find(|&live| allowed(desired, live)) {
                    self.pair(desired, live);
                }
            }
            next = self.partners[desired].map_or(next, |live| live + 1);
        }
    }

    /// Pairs unmatched items, the highest score first, and then the smallest live item. A score of zero
    /// never pairs.
    pub fn pair_by_score(
        &mut self,
        combinations: Vec<(usize, usize)>,
        live_size: impl Fn(usize) -> usize,
        score: impl Fn(usize, usize) -> usize,
    ) {
        let scored =
            combinations.into_iter().map(|(d, l)| (Reverse(score(d, l)), live_size(l), d, l));
        let mut candidates: Vec<_> = scored.filter(|(score, ..)| score.0 > 0).collect();
        candidates.sort_unstable();
        for (_, _, desired, live) in candidates {
            if self.partners[desired].is_none() && !self.taken[live] {
                self.pair(desired, live);
            }
        }
    }
}

/// The hashes that either side has more than once, sorted.
pub(super) fn repeated(desired: &[u64], live: &[u64]) -> Vec<u64> {
    let mut hashes = [repeated_in(desired), repeated_in(live)].concat();
    hashes.sort_unstable();
    hashes
}

fn repeated_in(hashes: &[u64]) -> Vec<u64> {
    const FEW: usize = 8;
    if hashes.len() <= FEW && (1..hashes.len()).all(|end| !hashes[..end].contains(&hashes[end])) {
        return Vec::new();
    }
    let mut sorted = hashes.to_vec();
    sorted.sort_unstable();
    sorted.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect()
}
