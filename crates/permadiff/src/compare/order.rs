//! Where a write puts the items of a list whose order has meaning.

use std::collections::HashMap;

use serde_json::Value;

use crate::patch::Place;

/// Live's order with each new item at the end.
pub(super) fn appended(partners: &[Option<usize>], live_length: usize) -> Vec<Place> {
    let new = (0..partners.len()).filter(|&index| partners[index].is_none());
    (0..live_length).map(Place::Live).chain(new.map(Place::New)).collect()
}

/// Each new item beside its neighbour in desired. With `rearrange`, the owner's items also take
/// desired's order among the positions that they hold. Foreign items stay where they are either way.
pub(super) fn woven(partners: &[Option<usize>], live_length: usize, rearrange: bool) -> Vec<Place> {
    let in_desired_order: Vec<usize> = partners.iter().flatten().copied().collect();
    let mut base: Vec<usize> = (0..live_length).collect();
    if rearrange {
        let mut positions = in_desired_order.clone();
        positions.sort_unstable();
        positions.into_iter().zip(&in_desired_order).for_each(|(at, &live)| base[at] = live);
    }
    let (mut leading, mut following) = (Vec::new(), vec![Vec::new(); live_length]);
    let mut neighbour = None;
    for (index, partner) in partners.iter().enumerate() {
        match (*partner, neighbour) {
            (Some(live), _) => neighbour = Some(live),
            (None, Some(live)) => following[live].push(Place::New(index)),
            (None, None) => leading.push(Place::New(index)),
        }
    }
    let mut order = Vec::new();
    for live in base {
        if in_desired_order.first() == Some(&live) {
            order.append(&mut leading);
        }
        order.push(Place::Live(live));
        order.append(&mut following[live]);
    }
    order.append(&mut leading);
    order
}

/// The pairs of env entries whose order decides what a `$(VAR)` expands to.
pub(super) struct References(Vec<(usize, usize)>);

impl References {
    pub fn of(env: &[Value]) -> Self {
        let mut by_name = HashMap::<&str, Vec<usize>>::new();
        let mut pairs = Vec::new();
        for (user, entry) in env.iter().enumerate() {
            for name in referenced(entry["value"].as_str().unwrap_or_default()) {
                if by_name.is_empty() {
                    for (index, entry) in env.iter().enumerate() {
                        by_name
                            .entry(entry["name"].as_str().unwrap_or_default())
                            .or_default()
                            .push(index);
                    }
                }
                pairs.extend(
                    by_name.get(name).into_iter().flatten().map(|&definition| (user, definition)),
                );
            }
        }
        Self(pairs)
    }

    /// Whether each pair stands as it does in desired. Entries without a position do not count.
    pub fn hold(&self, positions: &[Option<usize>]) -> bool {
        self.0.iter().all(|&(user, definition)| match (positions[user], positions[definition]) {
            (Some(user_at), Some(definition_at)) => {
                (definition_at < user_at) == (definition < user)
            }
            _ => true,
        })
    }

    pub fn hold_in(&self, order: &[Place], partners: &[Option<usize>]) -> bool {
        let index_of: HashMap<Place, usize> = order.iter().copied().zip(0..).collect();
        let place = |(index, partner): (usize, &Option<usize>)| {
            partner.map_or(Place::New(index), Place::Live)
        };
        let positions: Vec<_> =
            partners.iter().enumerate().map(|entry| index_of.get(&place(entry)).copied()).collect();
        self.hold(&positions)
    }
}

/// The names in `$(NAME)`. `$$` is an escaped dollar sign.
fn referenced(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        loop {
            let (_, after) = text.split_once('$')?;
            if let Some(inside) = after.strip_prefix('(') {
                let (name, rest) = inside.split_once(')')?;
                text = rest;
                return Some(name);
            }
            text = after.strip_prefix('$').unwrap_or(after);
        }
    })
}
