//! Judges a value that only live has.

use serde_json::Value;

use super::Walker;
use super::findings::{RESTART_STAMP, Why};
use crate::evidence::{Standing, managers};
use crate::meaning::fingerprint;
use crate::patch::Action;
use crate::rules::Rule;
use crate::rules::mode::ListMode;
use crate::schema::{Order, Scope, Shape, Supplied};
use crate::trail::Step;
use crate::{Reason, json};

#[derive(Clone, Copy)]
pub(super) enum Fate<'a> {
    /// With the rule that demands it, if the evidence does not.
    Remove(Option<&'a Rule>),
    Keep(Why<'a>),
    /// It stays, and another manager holds it by itself.
    Taken(Why<'a>),
    /// It stays, but only because nothing shows whose it is.
    Unchecked(Why<'a>),
}

impl<'a> Walker<'a> {
    pub(super) fn judge_extra(&mut self) {
        self.carry_out(self.fate());
    }

    pub(super) fn carry_out(&mut self, fate: Fate<'a>) {
        match fate {
            Fate::Remove(rule) => {
                let default = self.found.is_drafting().then(|| self.default_only_for_desired());
                self.change(rule, || default.flatten().map_or(Action::Remove, Action::Set));
            }
            Fate::Keep(why) | Fate::Taken(why) | Fate::Unchecked(why) => {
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

    pub(super) fn fate(&self) -> Fate<'a> {
        let (here, in_force) = (self.trail.here(), self.trail.in_force());
        let is_item = matches!(here.step, Step::Item(_));
        if let Some(reason) = self.supplied() {
            return if self.takes_a_desired_seat() {
                Fate::Remove(None)
            } else {
                Fate::Keep(reason.into())
            };
        }
        if let Some(rule) = in_force.enforce {
            return Fate::Remove(Some(rule));
        }
        let in_map = matches!(self.trail.up(1).slot.shape, Shape::Map(_) | Shape::Any);
        if let Some((ListMode::Superset, rule)) = in_force.list.filter(|_| is_item || in_map) {
            return Fate::Keep(Why::rule(rule));
        }
        let Some(evidence) = self.evidence else { return Fate::Remove(None) };
        if let Some(rule) = here.live.and_then(|live| self.trail.rules.injects(live, is_item)) {
            return Fate::Keep(Why { reason: Reason::Admission, ..Why::rule(rule) });
        }
        if self.autopilot_explains() {
            return Fate::Keep(Why::AUTOPILOT);
        }
        let holders = self.other_holders();
        if let Some(why) = self.ignored_holder(&holders) {
            return Fate::Keep(why);
        }
        let reverted = holders.iter().find_map(|manager| self.trail.rules.reverts_manager(manager));
        if reverted.is_some() && !matches!(here.step, Step::Field(RESTART_STAMP)) {
            return Fate::Remove(reverted);
        }
        if let manager @ Some(_) = evidence.stamped_by(&self.trail) {
            let detail = Some("the tool marks what it installs");
            return Fate::Keep(Why { manager, detail, ..Reason::Foreign.into() });
        }
        if self.is_list_key() || self.contradicts_explicit_zero(&holders) {
            return Fate::Remove(None);
        }
        let is_stuck = || {
            here.slot
                .field
                .zip(here.live)
                .is_some_and(|(field, live)| field.is_immutable_default(live))
        };
        if holders.is_empty()
            && (self.is_displaced_default()
                || self.is_outdated_default()
                || (!here.slot.in_custom_resource && is_stuck()))
        {
            return Fate::Remove(None);
        }
        let foreign = Why { manager: holders.first().copied(), ..Reason::Foreign.into() };
        match evidence.standing(&self.trail) {
            Standing::Owned => Fate::Remove(None),
            Standing::Taken => Fate::Taken(foreign),
            Standing::Foreign => Fate::Keep(foreign),
            Standing::Unchecked => {
                Fate::Unchecked(Why { detail: Some("nothing shows who set it"), ..foreign })
            }
        }
    }

    /// The server adds to the end of an ordered list: `[IPv4, IPv6]` is not what it makes of `[IPv6]`.
    fn takes_a_desired_seat(&self) -> bool {
        let list = self.trail.up(1);
        let seats = list.desired.and_then(Value::as_array).map_or(0, Vec::len);
        matches!(self.trail.here().step, Step::Item(item) if item.index < seats)
            && list.slot.list().order == Order::Ordered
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
    /// derived from a sibling is cleared as a leftover of that sibling's change.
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
                    holders.iter().any(|manager| managers::is_person(manager))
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
