//! A record speaks only for its own write. This finds the owner's values that it does not list.

use super::managers::{Hold, Manager};
use super::sent::{self, Lookup};
use super::{Evidence, least_hold, strongest_hold};
use crate::annotations::LAST_APPLIED;
use crate::json;
use crate::meaning::fingerprint;
use crate::record::{Admitted, FieldSet, Record};
use crate::schema::Shape;
use crate::trail::{Step, Trail};

impl<'a> Evidence<'a> {
    /// Whether the owner deployed live's value with another tool, such as Helm or `kubectl apply`.
    /// Such a tool writes under a name of its own, so the value would look taken.
    pub(super) fn was_deployed_since_record(&self, trail: &Trail<'_>) -> bool {
        let Some(record) = self.sources.record else { return false };
        let holds = |manager: &&Manager<'_>| manager.holds(trail.steps()) >= least_hold(trail);
        let listed =
            || self.manifest().map_or(Lookup::Unknown, |m| sent::look_up_exactly(m, trail));
        let extends_an_item = || self.manifest().is_some_and(|m| sent::extends_an_item(m, trail));
        if self.sources.previous.is_none() {
            return self.applier(record).is_some_and(|applier| {
                self.is_left_to(applier, trail) && (listed().is_sent() || extends_an_item())
            });
        }
        // An autoscaler, or a manager that shares the value with the owner, has taken it over.
        let takers = || self.owner.others().filter(|m| m.holds(trail.steps()) == Hold::Exact);
        let is_shared = self.owner.entries().any(|entry| holds(&entry));
        if takers().any(|taker| is_shared || taker.through_subresource) {
            return false;
        }
        match listed() {
            Lookup::Sent(FieldSet::Scalar(_)) => self.previous_has(trail, trail.here().live),
            // The item may hold a default that the schema has since lost, or that none shows.
            listed => {
                let has_no_schema = matches!(trail.here().slot.shape, Shape::Any);
                listed.is_sent()
                    || ((self.sources.schema_changed || has_no_schema) && extends_an_item())
            }
        }
    }

    /// Whether live's value is still the one that `applier` may have set. An annotation that is
    /// older than the record may list a value that the owner has removed, and another put back.
    fn is_left_to(&self, applier: &str, trail: &Trail<'_>) -> bool {
        let managers = || self.owner.entries().chain(self.owner.others());
        let rival = strongest_hold(managers().filter(|other| other.name != applier), trail);
        if rival >= least_hold(trail) {
            // Whoever edits one part of an atomic value holds all of it.
            return matches!(rival, Hold::Within(_)) && self.was_applied_since_record();
        }
        // When a list gains keys, the server forgets who held its items.
        self.sources.schema_changed
            || strongest_hold(managers(), trail) >= least_hold(trail)
            || self.was_applied_since_record()
    }

    /// The hash under which a record notes the last-applied annotation that its write met.
    /// A Secret gets none, because a short secret can be guessed from its hash.
    pub fn last_applied_hash(&self) -> Option<u64> {
        let text = json::annotation(self.live, LAST_APPLIED).filter(|_| !self.reader.is_secret)?;
        Some(fingerprint::chain_text(0, text))
    }

    pub fn was_applied_since_record(&self) -> bool {
        *self.was_applied_since_record.get_or_init(|| {
            let was_met = || self.sources.record?.was_kept(self.last_applied_hash()?);
            was_met() == Some(false)
        })
    }

    /// The manager that wrote the last-applied annotation, if it did so for the owner. Its name is
    /// empty on an object without managedFields.
    ///
    /// Who uses the command without a manager's name also uses `kubectl apply`, and then applies
    /// the whole manifest. A partial one, or one on an operator's object, is someone else's.
    fn applier(&self, record: &Record) -> Option<&'a str> {
        *self.applier.get_or_init(|| {
            let wrote = |manager: &&Manager<'_>| manager.wrote_last_applied();
            let own = self.owner.entries().find(wrote);
            let other = || {
                let applied = self.owner.is_unnamed().then(|| self.manifest())??;
                let recorded = record.sent.get();
                let is_whole =
                    2 * recorded.shared_leaves(applied) >= recorded.shared_leaves(recorded);
                is_whole.then(|| self.owner.others().find(wrote).map_or("", |other| other.name))
            };
            own.map(|manager| manager.name).or_else(other)
        })
    }

    /// Whether live's value is the owner's although the record does not list it.
    pub(super) fn is_beyond_record(&self, trail: &Trail<'_>) -> bool {
        self.sources.record.filter(|_| !self.sources.is_answer).is_some_and(|record| {
            self.is_held_back_removal(record, trail) || self.was_written_by_owner(record, trail)
        })
    }

    /// The owner removed it, and admission put it back. It goes once admission lets it.
    fn is_held_back_removal(&self, record: &Record, trail: &Trail<'_>) -> bool {
        let here = trail.here();
        let removal = || Admitted::removal(trail.place_hash()).among(&record.admitted);
        let kept = || here.live.map(|live| fingerprint::of(self.live, here.slot, live).into());
        record.admitted.iter().any(Admitted::is_removal)
            && removal().is_some_and(|entry| entry.became.is_none() || entry.became == kept())
    }

    /// managedFields credit it to the owner's own name, so the owner wrote it by another way.
    fn was_written_by_owner(&self, record: &Record, trail: &Trail<'_>) -> bool {
        // Operators add their finalizer by a write of its own, and mean it to stay.
        if trail.up(1).slot.list().is_shared {
            return false;
        }
        // An update is also credited with the server's defaults, and with the items that a webhook
        // adds to an atomic list. An apply, which permadiff never sends, is news in itself.
        let is_new_apply = |place| record.was_kept(place) != Some(true);
        self.applied_place(trail).is_some_and(is_new_apply)
            || (self.credits_owner(trail)
                && record.was_kept(trail.place_hash()) == Some(false)
                && !may_be_newer_default(trail))
    }

    /// Whether managedFields hold this very place under the owner's own name.
    pub fn credits_owner(&self, trail: &Trail<'_>) -> bool {
        strongest_hold(self.owner.named_entries(), trail) == Hold::Exact
    }

    /// If the owner's server-side apply holds this place, the hash under which a record notes that.
    /// It differs from the place's own, because a later apply outdates what was known of an update.
    pub fn applied_place(&self, trail: &Trail<'_>) -> Option<u64> {
        let applies = self.owner.named_entries().filter(|entry| entry.is_apply());
        (strongest_hold(applies, trail) > Hold::Partial)
            .then(|| fingerprint::chain_text(trail.place_hash(), "Apply"))
    }
}

/// A built-in field that the table lacks may be a default of a newer Kubernetes. A custom resource
/// gets no such benefit, even without its CRD: the dry run shows a default that comes back.
fn may_be_newer_default(trail: &Trail<'_>) -> bool {
    let is_unknown_field = |steps| {
        let (frame, parent) = (trail.up(steps), trail.up(steps + 1));
        matches!((parent.slot.shape, frame.step), (Shape::Object(_), Step::Field(_)))
            && frame.slot.field.is_none()
    };
    !trail.here().slot.in_custom_resource && (0..trail.steps().len()).any(is_unknown_field)
}
