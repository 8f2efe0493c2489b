//! Decides which of a list's unmatched items are edited forms of each other.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::Walker;
use super::findings::Mark;
use super::list::Lists;
use super::live_only::Judgement;
use super::matching::{self, MOST_COMBINATIONS, Matching};
use super::similarity::Unmatched;
use crate::evidence::Lookup;
use crate::meaning::fingerprint;
use crate::record::{FieldSet, Hash};
use crate::schema::{Order, Shape};
use crate::{Reason, json};

const FEW_COMBINATIONS: usize = 256;

impl<'a> Walker<'a> {
    /// Finds out which of the unmatched items the owner has sent before.
    pub(super) fn look_up_sent_items(&self, lists: &mut Lists<'a>) {
        let Some(evidence) = self.evidence else { return };
        let sent = match evidence.sent(&self.trail) {
            Lookup::Sent(sent) => sent,
            // The owner's first items join other people's, unless the list is one value, as `args` is.
            Lookup::NotSent
                if lists.order != Order::Ordered || lists.desired.iter().any(Value::is_object) =>
            {
                lists.was_sent = Some(vec![false; lists.desired.len()]);
                return;
            }
            // The list lies in an item that the owner has sent just as it is now.
            Lookup::InItem(false) if !lists.is_keyed => {
                lists.was_sent = Some(vec![true; lists.desired.len()]);
                return;
            }
            _ => return,
        };
        lists.was_sent = Some(lists.desired_ids.iter().map(|&id| sent.has_item(id)).collect());
        lists.lost_its_keys = !lists.is_keyed && matches!(sent, FieldSet::Keyed(_));
        let (FieldSet::Items(items), false) = (sent, lists.is_keyed) else { return };

        let mut spare: HashMap<Hash, usize> =
            items.iter().map(|(hash, copies)| (*hash, copies.count)).collect();
        let mut take = |id: u64| {
            spare.get_mut(&id.into()).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
        };
        for &live in lists.matching.partners.iter().flatten() {
            take(lists.live_ids[live]);
        }
        // One more copy of an item that the owner sent is a new item.
        if let Some(was_sent) = &mut lists.was_sent {
            lists
                .matching
                .unmatched_desired()
                .for_each(|d| was_sent[d] = take(lists.desired_ids[d]));
        }
        // If neither side has an item that the owner sent, live may hold an altered form of it.
        let present: HashSet<Hash> =
            lists.desired_ids.iter().chain(&lists.live_ids).map(|&id| id.into()).collect();
        let is_shared = self.trail.here().slot.list().is_shared;
        let lost: Vec<_> = items
            .iter()
            .filter(|(hash, _)| !is_shared && !present.contains(hash))
            .map(|(_, c)| &c.sample)
            .collect();
        let too_many = lost.len().saturating_mul(lists.live.len()) > MOST_COMBINATIONS;
        lists.lacks_recorded_item = lost.iter().any(|sample| sample.is_none());
        let is_ordered = lists.order == Order::Ordered;
        let was_altered =
            |l: usize| evidence.sources.record?.was_altered(self.place_of_item(lists.live_ids[l]));
        let is_altered_form = |l: usize| {
            if self.was_someone_elses(lists.live_ids[l]) {
                return false;
            }
            let item = &lists.live[l];
            // All of a record's lost items are alike here, so one stands for them.
            let lost = if lists.lacks_recorded_item { &lost[..1] } else { &lost };
            lost.iter().any(|sample| match sample {
                // An ordered list of words is one value, so any word may stand for a lost one.
                _ if is_ordered && !item.is_object() => true,
                Some(sent) => too_many || (sent.is_object() && json::contains(item, sent)),
                // A hash says nothing of an item's content, so in doubt any item may be that one.
                None => was_altered(l).unwrap_or(true),
            })
        };
        lists.from_owner = vec![None; lists.live.len()];
        for l in lists.matching.unmatched_live() {
            lists.from_owner[l] = match take(lists.live_ids[l]) {
                // Under another schema the same item has another hash, so a miss shows nothing.
                false if evidence.sources.schema_changed && !lost.is_empty() => None,
                is_listed => Some(is_listed || was_altered(l) == Some(true) || is_altered_form(l)),
            };
        }
    }

    /// Whether an item of the list at the trail's end was already not the owner's at the last write.
    fn was_someone_elses(&self, identity: u64) -> bool {
        let record = self.evidence.and_then(|evidence| evidence.sources.record);
        record.and_then(|record| record.was_kept(self.place_of_item(identity))) == Some(true)
    }

    /// The hash that the place of an item of the list at the trail's end has.
    fn place_of_item(&self, identity: u64) -> u64 {
        fingerprint::chain(self.trail.place_hash(), identity)
    }

    /// The hash under which a record notes that admission undid the edit of one item into another.
    fn place_of_edit(&self, lists: &Lists<'a>, d: usize, l: usize) -> u64 {
        fingerprint::chain(self.place_of_item(lists.live_ids[l]), lists.desired_ids[d])
    }

    /// An item that the owner has sent before still replaces its partner whole if the owner sent
    /// that one too, or if admission undid the edit that made it.
    pub(super) fn find_replaced_items(&self, lists: &mut Lists<'a>) {
        let Some(evidence) = self.evidence.filter(|_| !lists.is_keyed) else { return };
        let (Lookup::Sent(sent), record) = (evidence.sent(&self.trail), evidence.sources.record)
        else {
            return;
        };
        for d in 0..lists.desired.len() {
            let is_replaced = |l: usize| {
                let was_undone = || record?.was_altered(self.place_of_edit(lists, d, l));
                lists.desired_ids[d] != lists.live_ids[l]
                    && (sent.has_item(lists.live_ids[l]) || was_undone() == Some(true))
            };
            if lists.matching.partners[d].is_some_and(is_replaced)
                && let Some(was_sent) = &mut lists.was_sent
            {
                was_sent[d] = false;
            }
        }
    }

    /// After two matched items were compared: notes live's form if it differs and stays.
    pub(super) fn note_if_altered(&mut self, lists: &Lists<'a>, d: usize, l: usize, start: Mark) {
        let is_answer = self.evidence.is_some_and(|evidence| evidence.sources.is_answer);
        let stays = is_answer || self.found.since(start).changes == 0;
        if self.found.is_drafting()
            && !lists.is_keyed
            && stays
            && lists.desired_ids[d] != lists.live_ids[l]
        {
            self.found.altered_items.push(self.place_of_item(lists.live_ids[l]).into());
            if lists.was_sent.as_ref().is_none_or(|was_sent| !was_sent[d]) {
                self.found.altered_items.push(self.place_of_edit(lists, d, l).into());
            }
        }
    }

    pub(super) fn pair_edited_items(
        &self,
        lists: &mut Lists<'a>,
        judgements: &[Option<Judgement<'a>>],
    ) {
        let slot = self.trail.here().slot;
        if slot.list().is_shared {
            return;
        }
        let (desired, live, hint) = (lists.desired, lists.live, &slot.list().hint);
        let is_keyed = lists.is_keyed;
        let may_have_keys = lists.lost_its_keys || matches!(slot.item().shape, Shape::Any);
        let is_owned = |l: usize| matches!(judgements[l], Some(Judgement::Remove(_)));
        // A match lets desired overwrite the live item, so a foreign one must be the owner's own,
        // edited by someone else.
        let may_overwrite = |d: usize, l: usize| match (judgements[l], &lists.was_sent) {
            (Some(Judgement::Keep(why)), _) if why.reason != Reason::Foreign => false,
            // It was someone else's already at the owner's last write, or it is about another thing.
            (Some(Judgement::Keep(_) | Judgement::Unchecked(_)), _)
                if !is_keyed
                    && (self.was_someone_elses(lists.live_ids[l])
                        || desired[d]["name"] != live[l]["name"]) =>
            {
                false
            }
            // The server tells the items apart, so that manager added this one.
            (Some(Judgement::Taken(_)), _) if !is_keyed => false,
            (
                Some(Judgement::Keep(_) | Judgement::Taken(_) | Judgement::Unchecked(_)),
                Some(was_sent),
            ) => was_sent[d] || lists.lacks_recorded_item,
            (Some(Judgement::Keep(why) | Judgement::Taken(why)), None) => {
                why.manager.is_some() && (!is_keyed || live.len() == 1)
            }
            _ => true,
        };
        let by_rule = |l: usize| matches!(judgements[l], Some(Judgement::Keep(why)) if why.reason == Reason::Rule);
        // Many CRDs declare no keys, and a stored item may hold a default that its CRD has since lost.
        let is_named = |d: usize| slot.in_custom_resource && desired[d]["name"].is_string();
        let extends = |d: usize, l: usize| {
            desired[d].is_object()
                && (may_have_keys || is_named(d) || by_rule(l))
                && json::contains(&live[l], &desired[d])
        };
        let matching = &mut lists.matching;

        // The server refuses two ports of one name, whoever holds the first.
        let hint_is_identity = is_keyed || may_have_keys;
        let hinted = |items: &'a [Value]| {
            move |index: usize| fingerprint::of_keys(slot, hint, &items[index])
        };
        let may_pair = |d, l| hint_is_identity || may_overwrite(d, l) || extends(d, l);
        if !is_keyed && !hint.is_empty() && lists.order != Order::Ordered {
            pair_namesakes(matching, [desired, live], [hinted(desired), hinted(live)], may_pair);
        }
        matching.pair_by_hash(hinted(desired), hinted(live), may_pair);
        if slot.in_custom_resource && !is_keyed && hint.is_empty() {
            let named = |items: &'a [Value]| {
                move |index: usize| Some(fingerprint::chain_text(0, items[index]["name"].as_str()?))
            };
            let is_same = |d, l| lists.lost_its_keys || extends(d, l);
            matching.pair_by_hash(named(desired), named(live), is_same);
        }
        let both_unnamed = |d, l| hinted(desired)(d).is_none() && hinted(live)(l).is_none();

        if is_keyed {
            let unmatched = (
                matching.unmatched_desired().collect::<Vec<_>>(),
                matching.unmatched_live().collect::<Vec<_>>(),
            );
            if let ([d], [l]) = (&unmatched.0[..], &unmatched.1[..])
                && !hint.is_empty()
                && both_unnamed(*d, *l)
                && may_overwrite(*d, *l)
            {
                matching.pair(*d, *l);
            }
            return;
        }
        let in_force = self.trail.in_force();
        let accepted = |d: usize, l: usize| in_force.pairs(&desired[d], &live[l]);
        if matches!(lists.order, Order::Ordered) {
            matching.pair_in_gaps(|d, l| extends(d, l) || accepted(d, l));
            return matching.pair_in_gaps(|d, l| both_unnamed(d, l) && may_overwrite(d, l));
        }
        let unmatched_desired = Unmatched::new(desired, matching.unmatched_desired());
        let unmatched_live = Unmatched::new(live, matching.unmatched_live());
        // What a mode accepts need share no value with its partner.
        let limit = if in_force.loosens_values() { MOST_COMBINATIONS } else { FEW_COMBINATIONS };
        let live_size = |l| unmatched_live.leaves(l).len();
        matching.pair_by_score(
            unmatched_desired.combinations(&unmatched_live, limit),
            live_size,
            |d, l| {
                let (wanted, shared) =
                    (unmatched_desired.leaves(d), unmatched_desired.shared(d, &unmatched_live, l));
                match () {
                    () if extends(d, l) || accepted(d, l) => wanted.len() + 1,
                    () if !both_unnamed(d, l) || !may_overwrite(d, l) => 0,
                    () if !desired[d].is_object() => usize::from(!live[l].is_object()),
                    () if is_owned(l) || shared * 2 > wanted.len() => shared,
                    () => 0,
                }
            },
        );
    }
}

/// Where several items have one hint, as two tolerations of one key do, pairs those most alike.
fn pair_namesakes(
    matching: &mut Matching,
    [desired, live]: [&[Value]; 2],
    [desired_hint, live_hint]: [impl Fn(usize) -> Option<u64>; 2],
    may_pair: impl Fn(usize, usize) -> bool,
) {
    let desired_hints: Vec<_> = matching.unmatched_desired().filter_map(&desired_hint).collect();
    let live_hints: Vec<_> = matching.unmatched_live().filter_map(&live_hint).collect();
    let repeated = matching::repeated(&desired_hints, &live_hints);
    if repeated.is_empty() {
        return;
    }
    let is_repeated =
        |hint: Option<u64>| hint.is_some_and(|hint| repeated.binary_search(&hint).is_ok());
    let wanted = Unmatched::new(
        desired,
        matching.unmatched_desired().filter(|&d| is_repeated(desired_hint(d))),
    );
    let found =
        Unmatched::new(live, matching.unmatched_live().filter(|&l| is_repeated(live_hint(l))));
    let live_size = |l| found.leaves(l).len();
    matching.pair_by_score(wanted.combinations(&found, FEW_COMBINATIONS), live_size, |d, l| {
        let are_namesakes = desired_hint(d) == live_hint(l) && may_pair(d, l);
        if are_namesakes { wanted.shared(d, &found, l) } else { 0 }
    });
}
