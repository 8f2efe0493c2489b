//! Compares two lists, item by item and then by order.

use std::cell::LazyCell;
use std::sync::Arc;

use serde_json::Value;

use super::Walker;
use super::findings::{Sides, Why};
use super::live_only::Judgement;
use super::matching::{self, Matching};
use super::order::{self, References};
use crate::meaning::fingerprint;
use crate::patch::{Action, Place};
use crate::rules::mode::ListMode;
use crate::schema::Order;
use crate::trail::Item;
use crate::{Reason, json};

/// A report shows the order of no more items than this.
const MOST_ITEMS_SHOWN: usize = 100;
/// A longer list may not fit the processor's cache, so its equal items are read once, in order.
const MOST_ITEMS_IN_CACHE: usize = 100;

/// The two sides of one list, and what is known about their items.
pub(super) struct Lists<'a> {
    pub desired: &'a [Value],
    pub live: &'a [Value],
    pub order: Order,
    pub is_keyed: bool,
    pub desired_ids: Vec<u64>,
    pub live_ids: Vec<u64>,
    /// For each side of a long list, the hash of each item as it is written.
    spellings: Option<[Vec<u64>; 2]>,
    /// Keys that either side has more than once, sorted.
    repeated: Vec<u64>,
    pub matching: Matching,
    /// For each desired item, whether the owner sent it before, if that is known.
    pub was_sent: Option<Vec<bool>>,
    /// For each unmatched live item without keys, whether the owner sent it. Empty if not known.
    pub from_owner: Vec<Option<bool>>,
    /// Whether the record lists an item that neither side has, which someone may have edited.
    pub lacks_recorded_item: bool,
    /// Whether the record was made under a schema that gave this list keys.
    pub lost_its_keys: bool,
}

impl Lists<'_> {
    fn item(&self, index: usize, desired: Option<usize>, live: Option<usize>) -> Item {
        let (desired_identity, live_identity) =
            (desired.map(|d| self.desired_ids[d]), live.map(|l| self.live_ids[l]));
        let is_repeated = live_identity.or(desired_identity).is_some_and(|id| self.is_repeated(id));
        let sent_live = live.and_then(|live| *self.from_owner.get(live)?);
        let from_owner = match (desired, &self.was_sent) {
            // If the owner's item is as it was, then whatever differs came from someone else.
            (Some(d), Some(was_sent)) if live.is_none() || sent_live.is_some() => {
                Some(!was_sent[d])
            }
            _ => sent_live,
        };
        Item {
            index,
            is_keyed: self.is_keyed,
            has_unique_keys: self.is_keyed && !is_repeated,
            desired_identity,
            live_identity,
            from_owner,
            is_replaced: false,
        }
    }

    fn is_repeated(&self, id: u64) -> bool {
        self.repeated.binary_search(&id).is_ok()
    }

    /// Where to put new items so that they work as they do in desired.
    fn order_with_new_items(&self) -> Vec<Place> {
        let (partners, length) = (&self.matching.partners, self.live.len());
        match self.order {
            Order::Unordered => order::appended(partners, length),
            Order::Ordered => order::woven(partners, length, false),
            Order::References => {
                let references = References::of(self.desired);
                let gentle =
                    [order::appended(partners, length), order::woven(partners, length, false)];
                let working = gentle.into_iter().find(|order| references.hold_in(order, partners));
                working.unwrap_or_else(|| order::woven(partners, length, true))
            }
        }
    }
}

impl<'a> Walker<'a> {
    pub(super) fn items(&mut self, desired: &'a [Value], live: &'a [Value]) {
        let mut lists = self.match_items(desired, live);
        // For each live item that had no exact match, what becomes of it unless it gets a partner.
        let mut judgements = Vec::new();
        if lists.matching.unmatched_live().next().is_some() {
            if !desired.is_empty() || !self.holds_only_the_servers_items(&lists) {
                self.look_up_sent_items(&mut lists);
            }
            judgements.resize(live.len(), None);
            lists
                .matching
                .unmatched_live()
                .for_each(|l| judgements[l] = Some(self.judge_item(&lists, l)));
            if lists.matching.unmatched_desired().next().is_some() {
                self.pair_edited_items(&mut lists, &judgements);
                self.find_replaced_items(&mut lists);
            }
        }

        let differ = |d: usize, l: usize| match &lists.spellings {
            Some([desired, live]) => desired[d] != live[l],
            None => desired[d] != live[l],
        };
        for (d, &partner) in lists.matching.partners.iter().enumerate() {
            if let Some(l) = partner.filter(|&l| differ(d, l)) {
                let is_replaced = !lists.is_keyed
                    && matches!(judgements.get(l), Some(Some(Judgement::Remove(_))))
                    && lists.was_sent.as_ref().is_some_and(|was_sent| !was_sent[d])
                    && !json::contains(&live[l], &desired[d]);
                let item = Item { is_replaced, ..lists.item(l, Some(d), Some(l)) };
                self.trail.enter_item(item, Some(&desired[d]), Some(&live[l]));
                let start = self.found.mark();
                self.visit(None);
                self.trail.leave();
                self.note_if_altered(&lists, d, l, start);
            }
        }
        for (l, judgement) in
            lists.matching.unmatched_live().filter_map(|l| Some((l, judgements[l]?)))
        {
            self.trail.enter_item(lists.item(l, None, Some(l)), None, Some(&live[l]));
            self.carry_out(judgement);
            self.trail.leave();
        }
        self.add_items(&lists, |l| {
            judgements.get(l).is_some_and(Option::is_some) || lists.is_keyed
        });
        if !lists.matching.keeps_order() {
            self.judge_order(&lists);
        }
    }

    fn match_items(&self, desired: &'a [Value], live: &'a [Value]) -> Lists<'a> {
        let slot = self.trail.here().slot;
        let is_keyed = !slot.list().keys.is_empty();
        let order = match self.trail.in_force().list {
            Some((ListMode::Ordered, _)) => Order::Ordered,
            Some((ListMode::Unordered | ListMode::Superset, _)) => Order::Unordered,
            None => slot.list().order,
        };
        let is_long = desired.len().min(live.len()) > MOST_ITEMS_IN_CACHE;
        let hashes = |root, items: &'a [Value]| {
            let mut ids = Vec::with_capacity(items.len());
            let mut spellings = Vec::with_capacity(if is_long { items.len() } else { 0 });
            for item in items {
                ids.push(fingerprint::identity(root, slot, item));
                spellings.extend(is_long.then(|| fingerprint::of_spelling(item)));
            }
            (ids, spellings)
        };
        let (desired_ids, desired_spellings) = hashes(self.desired, desired);
        let (live_ids, live_spellings) = hashes(self.live, live);
        let repeated =
            if is_keyed { matching::repeated(&desired_ids, &live_ids) } else { Vec::new() };

        let mut matching = Matching::new(desired.len(), live.len());
        if repeated.is_empty() {
            matching.pair_ends(&desired_ids, &live_ids);
        } else if matches!(order, Order::Unordered) {
            let whole = |root, items: &'a [Value]| {
                move |i: usize| Some(fingerprint::of_item(root, slot, &items[i]))
            };
            matching
                .pair_by_hash(whole(self.desired, desired), whole(self.live, live), |_, _| true);
        }
        matching.pair_by_hash(|d| Some(desired_ids[d]), |l| Some(live_ids[l]), |_, _| true);
        let (was_sent, from_owner) = (None, Vec::new());
        Lists {
            desired,
            live,
            order,
            is_keyed,
            desired_ids,
            live_ids,
            spellings: is_long.then_some([desired_spellings, live_spellings]),
            repeated,
            matching,
            was_sent,
            from_owner,
            lacks_recorded_item: false,
            lost_its_keys: false,
        }
    }

    /// As a Service's `clusterIPs` does, which can be judged without reading any evidence.
    fn holds_only_the_servers_items(&mut self, lists: &Lists<'a>) -> bool {
        lists.live.iter().enumerate().all(|(index, item)| {
            self.trail.enter_item(lists.item(index, None, Some(index)), None, Some(item));
            let is_supplied = self.supplied().is_some();
            self.trail.leave();
            is_supplied
        })
    }

    fn judge_item(&mut self, lists: &Lists<'a>, index: usize) -> Judgement<'a> {
        self.trail.enter_item(lists.item(index, None, Some(index)), None, Some(&lists.live[index]));
        let judgement = self.judge();
        self.trail.leave();
        // A second item with the same key would override or duplicate the owner's, so it goes.
        let id = lists.live_ids[index];
        let shadows = lists.is_repeated(id) && lists.desired_ids.contains(&id);
        match judgement {
            Judgement::Keep(why) | Judgement::Taken(why) | Judgement::Unchecked(why)
                if shadows && why.reason == Reason::Foreign =>
            {
                Judgement::Remove(None)
            }
            _ => judgement,
        }
    }

    /// A new item's path has its index in desired. If a finding about live may have that path
    /// already, it gets an index beyond both lists.
    fn add_items(&mut self, lists: &Lists<'a>, is_reported: impl Fn(usize) -> bool) {
        let order = LazyCell::new(|| Arc::<[Place]>::from(lists.order_with_new_items()));
        let mut free = lists.desired.len().max(lists.live.len())..;
        for d in lists.matching.unmatched_desired() {
            let index =
                if d < lists.live.len() && is_reported(d) { free.next().unwrap_or(d) } else { d };
            self.trail.enter_item(lists.item(index, Some(d), None), Some(&lists.desired[d]), None);
            self.change(None, || Action::Insert {
                index: d,
                value: lists.desired[d].clone(),
                order: Arc::clone(&order),
            });
            self.trail.leave();
        }
    }

    fn judge_order(&mut self, lists: &Lists<'a>) {
        let slot = self.trail.here().slot;
        let partners = &lists.matching.partners;
        let matters = |order| match order {
            Order::Ordered => true,
            Order::Unordered => false,
            Order::References => !References::of(lists.desired).hold(partners),
        };
        let first_moved =
            lists.desired_ids.iter().zip(&lists.live_ids).take_while(|(d, l)| d == l).count();
        let outline = |items: &'a [Value]| {
            let name = |item: &'a Value| match &slot.list().keys[..] {
                [] => item.clone(),
                keys => {
                    let texts: Vec<_> =
                        keys.iter().filter_map(|key| slot.item().key_text(item, key)).collect();
                    texts.join("/").into()
                }
            };
            let from = if items.len() > MOST_ITEMS_SHOWN { first_moved } else { 0 };
            Some(items.iter().skip(from).take(MOST_ITEMS_SHOWN).map(name).collect())
        };
        let sides = Sides {
            shown: [outline(lists.desired), outline(lists.live)],
            hashes: [&lists.desired_ids, &lists.live_ids]
                .map(|ids| ids.iter().copied().fold(0, fingerprint::chain)),
        };
        let counts = matters(lists.order);
        let rule = self
            .trail
            .in_force()
            .list
            .filter(|_| counts != matters(slot.list().order))
            .map(|(_, rule)| rule);
        if counts {
            let reorder = || Action::Reorder(order::woven(partners, lists.live.len(), true).into());
            self.change_as(rule, Some(sides), reorder);
        } else {
            self.note_literal_restart();
            self.ignore_as(rule.map_or(Reason::Reordered.into(), Why::rule), Some(sides));
        }
    }
}
