//! Decides which of a list's unmatched items are edited forms of each other.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::Walker;
use super::fate::Fate;
use super::likeness::Lone;
use super::list::Lists;
use super::pairing::{self, MOST_COMBINATIONS, Pairing};
use crate::evidence::claims::{Claims, Found};
use crate::meaning::fingerprint;
use crate::record::Hash;
use crate::schema::{Order, Shape};
use crate::{Reason, json};

const FEW_COMBINATIONS: usize = 256;

impl<'a> Walker<'a> {
    /// Asks the owner's claims about each unmatched item.
    pub(super) fn consult_claims(&self, lists: &mut Lists<'a>) {
        let claims = match self.evidence.map(|evidence| evidence.claims(&self.trail)) {
            Some(Found::Node(claims)) => claims,
            // The owner's first items join other people's, unless the list is one value, as `args` is.
            Some(Found::Absent) if lists.order != Order::Ordered => {
                lists.was_sent = Some(vec![false; lists.desired.len()]);
                return;
            }
            _ => return,
        };
        lists.was_sent = Some(lists.desired_ids.iter().map(|&id| claims.has_item(id)).collect());
        let (Claims::Items(items), false) = (claims, lists.is_keyed) else { return };

        let mut spare: HashMap<Hash, usize> =
            items.iter().map(|(hash, copies)| (*hash, copies.count)).collect();
        let mut take = |id: u64| {
            spare.get_mut(&id.into()).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
        };
        for &live in lists.pairing.partners.iter().flatten() {
            take(lists.live_ids[live]);
        }
        // One more copy of an item that the owner sent is a new item.
        if let Some(was_sent) = &mut lists.was_sent {
            lists.pairing.lone_desired().for_each(|d| was_sent[d] = take(lists.desired_ids[d]));
        }
        // An item that the owner sent and that neither side has may live on in an altered form.
        let present: HashSet<Hash> =
            lists.desired_ids.iter().chain(&lists.live_ids).map(|&id| id.into()).collect();
        let is_shared = self.trail.here().slot.list().is_shared;
        let lost: Vec<_> = items
            .iter()
            .filter(|(hash, _)| !is_shared && !present.contains(hash))
            .map(|(_, c)| &c.sample)
            .collect();
        let too_many = lost.len().saturating_mul(lists.live.len()) > MOST_COMBINATIONS;
        let may_descend = |item: &Value| {
            lost.iter().any(|sample| match sample {
                _ if too_many => true,
                Some(sent) if sent.is_object() => json::contains(item, sent),
                Some(_) => matches!(lists.order, Order::Ordered),
                None => true,
            })
        };
        lists.claimed = vec![None; lists.live.len()];
        for l in lists.pairing.lone_live() {
            lists.claimed[l] = Some(take(lists.live_ids[l]) || may_descend(&lists.live[l]));
        }
    }

    pub(super) fn pair_edited_items(&self, lists: &mut Lists<'a>, fates: &[Option<Fate<'a>>]) {
        let slot = self.trail.here().slot;
        if slot.list().is_shared {
            return;
        }
        let (desired, live, hint) = (lists.desired, lists.live, &slot.list().hint);
        let (is_keyed, has_no_schema) = (lists.is_keyed, matches!(slot.item().shape, Shape::Any));
        let is_owned = |l: usize| matches!(fates[l], Some(Fate::Remove(_)));
        // Pairing lets desired overwrite the live item, so a foreign one must be the owner's own,
        // edited by someone else.
        let may_overwrite = |d: usize, l: usize| match (fates[l], &lists.was_sent) {
            (Some(Fate::Keep(why)), _) if why.reason != Reason::Foreign => false,
            // The server tells the items apart, so that manager added this one.
            (Some(Fate::Taken(_)), _) if !is_keyed => false,
            (Some(Fate::Keep(_) | Fate::Taken(_)), Some(was_sent)) => was_sent[d],
            (Some(Fate::Keep(why) | Fate::Taken(why)), None) => {
                why.manager.is_some() && (!is_keyed || live.len() == 1)
            }
            _ => true,
        };
        let by_rule =
            |l: usize| matches!(fates[l], Some(Fate::Keep(why)) if why.reason == Reason::Rule);
        let extends = |d: usize, l: usize| {
            desired[d].is_object()
                && (has_no_schema || by_rule(l))
                && json::contains(&live[l], &desired[d])
        };
        let pairing = &mut lists.pairing;

        // The server refuses two ports of one name, whoever holds the first.
        let hint_is_identity = is_keyed || has_no_schema;
        let hinted = |items: &'a [Value]| {
            move |index: usize| fingerprint::of_keys(slot, hint, &items[index])
        };
        let may_pair = |d, l| hint_is_identity || may_overwrite(d, l) || extends(d, l);
        if !is_keyed && !hint.is_empty() && lists.order != Order::Ordered {
            pair_namesakes(pairing, [desired, live], [hinted(desired), hinted(live)], may_pair);
        }
        pairing.pair_by_hash(hinted(desired), hinted(live), may_pair);
        let both_unnamed = |d, l| hinted(desired)(d).is_none() && hinted(live)(l).is_none();

        if is_keyed {
            let lone = (
                pairing.lone_desired().collect::<Vec<_>>(),
                pairing.lone_live().collect::<Vec<_>>(),
            );
            if let ([d], [l]) = (&lone.0[..], &lone.1[..])
                && !hint.is_empty()
                && both_unnamed(*d, *l)
                && may_overwrite(*d, *l)
            {
                pairing.pair(*d, *l);
            }
            return;
        }
        let mode = self.trail.in_force().scalar;
        let accepted =
            |d: usize, l: usize| mode.is_some_and(|(mode, _)| mode.accepts(&desired[d], &live[l]));
        if matches!(lists.order, Order::Ordered) {
            pairing.pair_in_gaps(|d, l| extends(d, l) || accepted(d, l));
            return pairing.pair_in_gaps(|d, l| both_unnamed(d, l) && may_overwrite(d, l));
        }
        let lone_desired = Lone::new(desired, pairing.lone_desired());
        let lone_live = Lone::new(live, pairing.lone_live());
        // What a mode accepts need share no value with its partner.
        let limit = if mode.is_some() { MOST_COMBINATIONS } else { FEW_COMBINATIONS };
        let live_size = |l| lone_live.leaves(l).len();
        pairing.pair_by_score(lone_desired.combinations(&lone_live, limit), live_size, |d, l| {
            let (wanted, shared) = (lone_desired.leaves(d), lone_desired.shared(d, &lone_live, l));
            match () {
                () if extends(d, l) || accepted(d, l) => wanted.len() + 1,
                () if !both_unnamed(d, l) || !may_overwrite(d, l) => 0,
                () if !desired[d].is_object() => usize::from(!live[l].is_object()),
                () if is_owned(l) || shared * 2 > wanted.len() => shared,
                () => 0,
            }
        });
    }
}

/// Where several items have one hint, as two tolerations of one key do, pairs those most alike.
fn pair_namesakes(
    pairing: &mut Pairing,
    [desired, live]: [&[Value]; 2],
    [desired_hint, live_hint]: [impl Fn(usize) -> Option<u64>; 2],
    may_pair: impl Fn(usize, usize) -> bool,
) {
    let desired_hints: Vec<_> = pairing.lone_desired().filter_map(&desired_hint).collect();
    let live_hints: Vec<_> = pairing.lone_live().filter_map(&live_hint).collect();
    let repeated = pairing::repeated(&desired_hints, &live_hints);
    if repeated.is_empty() {
        return;
    }
    let is_repeated =
        |hint: Option<u64>| hint.is_some_and(|hint| repeated.binary_search(&hint).is_ok());
    let wanted =
        Lone::new(desired, pairing.lone_desired().filter(|&d| is_repeated(desired_hint(d))));
    let found = Lone::new(live, pairing.lone_live().filter(|&l| is_repeated(live_hint(l))));
    let live_size = |l| found.leaves(l).len();
    pairing.pair_by_score(wanted.combinations(&found, FEW_COMBINATIONS), live_size, |d, l| {
        let are_namesakes = desired_hint(d) == live_hint(l) && may_pair(d, l);
        if are_namesakes { wanted.shared(d, &found, l) } else { 0 }
    });
}
