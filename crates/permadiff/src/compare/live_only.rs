//! Judges a value that only live has.

use std::cell::LazyCell;

use serde_json::Value;

use super::Walker;
use super::findings::Why;
use crate::annotations::RESTART_STAMP;
use crate::evidence::{Evidence, Ownership, managers};
use crate::meaning::fingerprint;
use crate::patch::Action;
use crate::rules::Rule;
use crate::rules::mode::ListMode;
use crate::schema::{Field, Order, Scope, Shape, Supplied};
use crate::trail::Step;
use crate::{Reason, json};

/// What becomes of a value that only live has.
#[derive(Clone, Copy)]
pub(super) enum Judgement<'a> {
    /// With the rule that demands it, if the evidence does not.
    Remove(Option<&'a Rule>),
    Keep(Why<'a>),
    /// It stays, and another manager holds it by itself.
    Taken(Why<'a>),
    /// It stays, but only because nothing shows whose it is.
    Unchecked(Why<'a>),
}

impl<'a> Walker<'a> {
    /// The precedence of evidence, as `docs/verdicts.md` lists it. The first answer decides.
    pub(super) fn judge(&self) -> Judgement<'a> {
        let by_place = self.by_control_plane().or_else(|| self.by_path_rule());
        let (None, Some(evidence)) = (by_place, self.evidence) else {
            // Between two stored versions, whatever only the older one has is a removal.
            return by_place.unwrap_or(Judgement::Remove(None));
        };
        let holders = LazyCell::new(|| self.other_holders());
        (self.by_platform())
            .or_else(|| self.by_manager_rule(&holders))
            .or_else(|| self.by_deployment_tool(evidence))
            .or_else(|| self.by_conflict_with_desired(&holders))
            .unwrap_or_else(|| self.by_ownership(evidence, &holders))
    }

    fn by_control_plane(&self) -> Option<Judgement<'a>> {
        let reason = self.supplied()?;
        let is_in_the_way = self.takes_a_desired_position()
            || (reason == Reason::Assigned && self.is_wanted_by_another_item());
        Some(if is_in_the_way { Judgement::Remove(None) } else { Judgement::Keep(reason.into()) })
    }

    fn by_path_rule(&self) -> Option<Judgement<'a>> {
        let in_force = self.trail.in_force();
        let is_member = matches!(self.trail.here().step, Step::Item(_))
            || matches!(self.trail.up(1).slot.shape, Shape::Map(_) | Shape::Any);
        match (in_force.enforce, in_force.list) {
            (Some(rule), _) => Some(Judgement::Remove(Some(rule))),
            (_, Some((ListMode::Superset, rule))) if is_member => {
                Some(Judgement::Keep(Why::rule(rule)))
            }
            _ => None,
        }
    }

    fn by_platform(&self) -> Option<Judgement<'a>> {
        let here = self.trail.here();
        let profile = self.trail.rules.injects(here.live?, matches!(here.step, Step::Item(_)));
        let why = profile.map(|rule| Why { reason: Reason::Admission, ..Why::rule(rule) });
        why.or_else(|| self.autopilot_explains().then_some(Why::AUTOPILOT)).map(Judgement::Keep)
    }

    fn by_manager_rule(&self, holders: &[&'a str]) -> Option<Judgement<'a>> {
        let reverted = || {
            let rule = holders.iter().find_map(|name| self.trail.rules.reverts_manager(name))?;
            let is_restart = matches!(self.trail.here().step, Step::Field(RESTART_STAMP));
            (!is_restart).then_some(Judgement::Remove(Some(rule)))
        };
        self.ignored_manager(holders).map(Judgement::Keep).or_else(reverted)
    }

    fn by_deployment_tool(&self, evidence: &Evidence<'a>) -> Option<Judgement<'a>> {
        let manager = Some(evidence.stamped_by(&self.trail)?);
        let detail = Some("the tool marks what it installs");
        Some(Judgement::Keep(Why { manager, detail, ..Reason::Foreign.into() }))
    }

    fn by_conflict_with_desired(&self, holders: &[&str]) -> Option<Judgement<'a>> {
        let is_stale_default =
            || self.is_displaced_default() || self.is_outdated_default() || self.is_stuck_default();
        let conflicts = self.is_list_key()
            || self.contradicts_explicit_zero(holders)
            || (holders.is_empty() && is_stale_default());
        conflicts.then_some(Judgement::Remove(None))
    }

    fn by_ownership(&self, evidence: &Evidence<'a>, holders: &[&'a str]) -> Judgement<'a> {
        let foreign = Why { manager: holders.first().copied(), ..Reason::Foreign.into() };
        match evidence.ownership(&self.trail) {
            Ownership::Owned => Judgement::Remove(None),
            Ownership::Taken => Judgement::Taken(foreign),
            Ownership::Foreign => Judgement::Keep(foreign),
            Ownership::Unchecked => {
                Judgement::Unchecked(Why { detail: Some("nothing shows who set it"), ..foreign })
            }
        }
    }

    pub(super) fn carry_out(&mut self, judgement: Judgement<'a>) {
        self.found.has_unchecked |= matches!(judgement, Judgement::Unchecked(_));
        match judgement {
            Judgement::Remove(rule) => {
                let default = self.found.is_drafting().then(|| self.default_only_for_desired());
                self.change(rule, || default.flatten().map_or(Action::Remove, Action::Set));
            }
            Judgement::Keep(why) | Judgement::Taken(why) | Judgement::Unchecked(why) => {
                self.note_kept(why.reason);
                self.ignore(self.trail.in_force().ignore.map_or(why, Why::rule));
            }
        }
    }

    /// A default that the server would give desired, but not live without this value: a Job gets
    /// one completion only while it has no parallelism, and a stored Job always has one.
    fn default_only_for_desired(&self) -> Option<Value> {
        let slot = self.trail.here().slot;
        let default = self.default().filter(|value| !value.is_object() && !value.is_array())?;
        let is_refilled = slot.default(self.live, self.trail.up(1).live).is_some();
        (!is_refilled && !slot.in_custom_resource).then(|| default.into_owned())
    }

    /// Whether this is a default that outlived its condition, in a field that no update can clear.
    fn is_stuck_default(&self) -> bool {
        let here = self.trail.here();
        let is_stuck = |(field, live): (&Field, _)| field.is_immutable_default(live);
        !here.slot.in_custom_resource && here.slot.field.zip(here.live).is_some_and(is_stuck)
    }

    /// The server adds to the end of an ordered list: `[IPv4, IPv6]` is not what it makes of `[IPv6]`.
    fn takes_a_desired_position(&self) -> bool {
        let list = self.trail.up(1);
        let positions = list.desired.and_then(Value::as_array).map_or(0, Vec::len);
        matches!(self.trail.here().step, Step::Item(item) if item.index < positions)
            && list.slot.list().order == Order::Ordered
    }

    /// Desired gives this node port to another port. Two items that share it already may go on.
    fn is_wanted_by_another_item(&self) -> bool {
        let (here, list) = (self.trail.here(), self.trail.up(2));
        let (Step::Item(_), Step::Field(name)) = (self.trail.up(1).step, here.step) else {
            return false;
        };
        let holders = |items: Option<&Value>| {
            let items = items.map_or(&[][..], json::items);
            items.iter().filter(|item| item.get(name) == here.live).count()
        };
        holders(list.desired) >= holders(list.live)
    }

    /// With a key that desired's item lacks, live's is another item: port 53 is not port 53/UDP.
    fn is_list_key(&self) -> bool {
        let is_key = |name| self.trail.up(2).slot.list().keys.iter().any(|key| key == name);
        matches!((self.trail.up(1).step, self.trail.here().step), (Step::Item(_), Step::Field(name)) if is_key(name))
    }

    /// Whether this is part of a list or map that the server filled in, and that desired now sets.
    fn is_displaced_default(&self) -> bool {
        let (here, whole) = (self.trail.here(), self.trail.up(1));
        let is_displaced = whole.slot.field.is_some_and(|field| {
            (!whole.slot.in_custom_resource || field.default_is_declared())
                && !field.default_merges()
                && whole.slot.significant(whole.desired).is_some()
        });
        let default = is_displaced.then(|| whole.slot.default(self.live, self.trail.up(2).live));
        let hash = |item| fingerprint::of_item(self.live, whole.slot, item);
        match (default.flatten().as_deref(), whole.live, here.step) {
            (Some(Value::Array(defaults)), Some(Value::Array(items)), Step::Item(_)) => {
                let defaults: Vec<_> = defaults.iter().map(hash).collect();
                here.live.is_some_and(|item| defaults.contains(&hash(item)))
                    && items.iter().take(defaults.len()).map(hash).eq(defaults.iter().copied())
            }
            (Some(default), Some(live), Step::Field(key)) => {
                default.get(key).is_some() && json::contains(live, default)
            }
            _ => false,
        }
    }

    /// Whether the server derived this from a field further up, which desired changes. One that is
    /// derived from a sibling is cleared together with that sibling's change.
    fn is_outdated_default(&self) -> bool {
        let (here, parent) = (self.trail.here(), self.trail.up(1));
        let is_derived = here.slot.field.is_some_and(|field| field.default_is_derived());
        if !is_derived || here.slot.in_custom_resource || parent.desired.is_none() {
            return false;
        }
        let [old, new] = [self.live, self.desired].map(|root| here.slot.default(root, parent.live));
        new.is_some() && old != new && old.as_deref() == here.live
    }

    /// `hostNetwork: false` is stored as absent, but a live `true` still overwrites it. Empty text
    /// is how charts leave a field to the cluster, so there only a person's edit counts.
    fn contradicts_explicit_zero(&self, holders: &[&str]) -> bool {
        let here = self.trail.here();
        !here.slot.field.is_some_and(|field| field.has_default())
            && match here.desired {
                Some(Value::Bool(_) | Value::Number(_)) => true,
                Some(Value::String(_)) => {
                    holders.iter().any(|manager| managers::is_interactive(manager))
                }
                _ => false,
            }
    }

    /// Why the value here is the server's own, if it is.
    pub(super) fn supplied(&self) -> Option<Reason> {
        let (here, parent) = (self.trail.here(), self.trail.up(1));
        if here.slot.in_custom_resource || self.evidence.is_none() {
            return None;
        }
        let (field, holder, key) = match (here.step, here.slot.field) {
            (_, Some(field)) if matches!(field.shape(), Shape::Map(_)) => return None,
            (_, Some(field)) => (field, parent, None),
            (Step::Field(key), None) if matches!(parent.slot.shape, Shape::Map(_)) => {
                (parent.slot.field?, self.trail.up(2), Some(key))
            }
            (Step::Item(_), None) => (parent.slot.field?, self.trail.up(2), None),
            _ => return None,
        };
        let scope = Scope { root: self.desired, parent: holder.desired.unwrap_or(&json::NULL) };
        let live = here.live?;
        // A list that has a default comes here whole.
        let live = live.as_array().and_then(|items| items.first()).unwrap_or(live);
        field.supplied(&scope, key, live).map(|supplied| match supplied {
            Supplied::Assigned => Reason::Assigned,
            Supplied::Admission => Reason::Admission,
        })
    }
}
