//! The walker. It goes through desired and live together, led by the schema; it knows no kind.

mod edited_items;
mod findings;
mod list;
mod live_only;
mod matching;
mod object;
mod order;
mod respelling;
mod similarity;
mod type_mismatch;

use std::borrow::Cow;

use serde_json::Value;

use crate::evidence::Evidence;
use crate::meaning::fingerprint;
use crate::patch::Action;
use crate::record::Admitted;
use crate::schema::{Field, Scope, Shape};
use crate::trail::{Step, Trail};
use crate::{Reason, json, secret};
pub(crate) use findings::Findings;
use findings::Why;

pub(crate) struct Walker<'a> {
    pub desired: &'a Value,
    pub live: &'a Value,
    pub trail: Trail<'a>,
    /// `None` when both sides are stored objects, so that whatever only live has is a removal.
    pub evidence: Option<&'a Evidence<'a>>,
    /// What admission is known to have done, sorted.
    pub admitted: &'a [Admitted],
    /// Whether Autopilot's annotation may explain a value that differs from desired's.
    pub trusts_autopilot: bool,
    pub is_secret: bool,
    pub shows_credentials: bool,
    pub found: Findings<'a>,
}

impl<'a> Walker<'a> {
    pub fn run(mut self) -> Findings<'a> {
        self.fields(Some(self.desired), Some(self.live), None);
        self.found
    }

    /// Compares the two sides at the trail's end. If the server defaults an object further up
    /// as a whole, `implied` is the part of that default which falls here.
    fn visit(&mut self, implied: Option<&Value>) {
        let here = self.trail.here();
        let sides = (here.slot.significant(here.desired), here.slot.significant(here.live));
        if let Some(rule) = self.trail.in_force().zero_is_absent
            && self.differ_only_as_zeros(sides)
        {
            return self.ignore(Why::rule(rule));
        }
        match sides {
            (Some(desired), Some(live)) => self.both(desired, live),
            (Some(desired), None) => self.only_desired(desired),
            (None, Some(live)) => self.only_live(live, implied),
            (None, None) => self.ignore(Why::equivalent("empty is the same as absent here")),
        }
    }

    /// Where the schema gives a missing field another value, a zero is not the same as leaving it out.
    fn differ_only_as_zeros(&self, (desired, live): (Option<&Value>, Option<&Value>)) -> bool {
        matches!(self.trail.here().step, Step::Field(_))
            && desired.or(live).is_some()
            && desired.into_iter().chain(live).all(json::is_zero)
            && self.default().is_none_or(|default| json::is_zero(&default))
    }

    fn both(&mut self, desired: &'a Value, live: &'a Value) {
        match (desired, live) {
            (Value::Object(_), Value::Object(_)) => {
                let merges = self.trail.here().slot.field.is_some_and(Field::default_merges);
                let implied = merges.then(|| self.default()).flatten();
                self.fields(Some(desired), Some(live), implied.as_deref());
            }
            (Value::Array(desired), Value::Array(live)) => self.items(desired, live),
            _ => self.scalars(desired, live),
        }
    }

    fn scalars(&mut self, desired: &'a Value, live: &'a Value) {
        let slot = self.trail.here().slot;
        if slot.same_scalar(desired, live) {
            if respelling::restarts_pods(self.live, slot, desired, live) {
                self.note_literal_restart();
            }
            return self.ignore(Why::equivalent("the same value in another spelling"));
        }
        let readable =
            |value: &'a Value| match (slot.shape, value.as_str().and_then(secret::decode)) {
                (Shape::Bytes, Some(bytes)) => {
                    String::from_utf8(bytes).map_or(Cow::Borrowed(value), |t| Cow::Owned(t.into()))
                }
                _ => Cow::Borrowed(value),
            };
        match self.trail.in_force().scalar {
            Some((mode, rule)) if mode.accepts(&readable(desired), &readable(live)) => {
                self.ignore(Why::rule(rule))
            }
            _ => self.change(None, || Action::Set(desired.clone())),
        }
    }

    fn only_desired(&mut self, desired: &'a Value) {
        let here = self.trail.here();
        let server_fills_it = !here.slot.in_custom_resource
            || here.slot.field.is_some_and(Field::default_is_declared);
        let live_default = here.slot.default(self.live, self.trail.up(1).live);
        if server_fills_it && live_default.is_some_and(|default| self.means(desired, &default)) {
            return self.ignore(Reason::Default.into());
        }
        if server_fills_it && self.has_no_effect() {
            return self.ignore(Why::equivalent("the server drops it beside the other settings"));
        }
        let start = self.found.mark();
        match desired {
            Value::Object(_) => self.fields(Some(desired), None, None),
            Value::Array(items) => self.items(items, &[]),
            _ => return self.change(None, || Action::Set(desired.clone())),
        }
        let below = self.found.since(start);
        if below.kept > 0 {
            return;
        }
        if below.changes > 0 {
            return self.found.replace_edits(start, &self.trail, || Action::Set(desired.clone()));
        }
        if here.slot.empty_has_meaning() {
            self.found.rewind(start);
            return self.change(None, || Action::Set(desired.clone()));
        }
        // Live has it too, though empty, so the differences lie further down.
        if here.live.is_some() && below.ignored > 0 {
            return;
        }
        self.found.rewind(start);
        if here.slot.field.is_some_and(Field::keeps_zero) {
            self.note_literal_restart();
        }
        self.ignore(Why::equivalent("empty is the same as absent here"));
    }

    fn only_live(&mut self, live: &'a Value, implied: Option<&Value>) {
        let here = self.trail.here();
        let default = implied.map(Cow::Borrowed).or_else(|| self.default());
        if default.as_ref().is_some_and(|default| self.means(live, default)) {
            return self.ignore(Reason::Default.into());
        }
        if here.desired.is_some_and(Value::is_null) && live == "" && !here.slot.in_custom_resource {
            return self.ignore(Why::equivalent("the server stores null as empty text"));
        }
        let start = self.found.mark();
        let mut is_left_invalid = false;
        match live {
            Value::Object(_) if self.supplied().is_none() => {
                self.fields(None, Some(live), default.as_deref());
                is_left_invalid = self.removed_essential_field(start);
            }
            // The server fills in a default list only as a whole.
            Value::Array(items) if default.is_none() => self.items(&[], items),
            _ => return self.carry_out(self.judge()),
        }
        let below = self.found.since(start);
        if below.changes > 0 && (below.kept == 0 || is_left_invalid) {
            self.found.replace_edits(start, &self.trail, || Action::Remove);
        } else if below.changes == 0 && below.kept == 0 && here.slot.empty_has_meaning() {
            self.found.rewind(start);
            self.carry_out(self.judge());
        } else if json::is_zero(live) {
            self.ignore(Why::equivalent("empty is the same as absent here"));
        }
    }

    fn has_no_effect(&self) -> bool {
        let parent = self.trail.up(1);
        let sides = [(self.desired, parent.desired), (self.live, parent.live)];
        self.trail.here().slot.field.is_some_and(|field| {
            let applies = |(root, parent): (_, Option<_>)| {
                field.applies(&Scope { root, parent: parent.unwrap_or(&json::NULL) })
            };
            !sides.into_iter().any(applies)
        })
    }

    /// What the server would put here in the desired object.
    fn default(&self) -> Option<Cow<'a, Value>> {
        self.trail.here().slot.default(self.desired, self.trail.up(1).desired)
    }

    fn means(&self, value: &Value, default: &Value) -> bool {
        let slot = self.trail.here().slot;
        let hash = |value| fingerprint::of(self.desired, slot, value);
        let item_hash = |item| fingerprint::of_item(self.desired, slot, item);
        match (value, default) {
            // The server writes its list in one order; in another, someone else wrote it.
            (Value::Array(items), Value::Array(defaults)) => {
                items.iter().map(item_hash).eq(defaults.iter().map(item_hash))
            }
            _ => value == default || hash(value) == hash(default),
        }
    }

    fn note_literal_restart(&mut self) {
        self.found.literal_write_restarts |= self.trail.in_pod_template();
    }
}
