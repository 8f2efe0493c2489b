//! Follows one object through updates, deletes and creates.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::activity::Activity;
use super::edits::Transition;
use super::ownership::Ownership;
use super::pods::Pod;
use super::repeat::NeedlessWrite;
use super::snapshot::Snapshot;
use super::tally::Step;
use super::write::{Request, Verb, Write, Writer};
use super::{Settings, admission, exempt};
use crate::finding::{Finding, ObjectId, Source, elapsed};
use crate::operator::Operator;
use crate::revision::REVISION_ANNOTATION;
use crate::values::text;

/// An object that comes back later than this is a new one.
pub(super) const RECREATE_WITHIN: Duration = Duration::from_secs(600);

/// An estimate of the bytes that the map entry, the names and the small fields take.
const OVERHEAD_BYTES: usize = 640;

#[derive(Default)]
pub(super) struct History {
    pub seen: Timestamp,
    pub created: Option<Timestamp>,
    pub deleted: Option<Deleted>,
    pub finding: Option<Box<Finding>>,
    pub operator: Option<Operator>,
    snapshot: Option<Snapshot>,
    uid: Option<String>,
    version: Option<String>,
    /// The resourceVersion that the last update was based on, and who sent it.
    last_base: Option<Box<(String, Writer)>>,
    stamps: Box<[u64]>,
    /// The manager that owns most of the object.
    pub principal: Option<String>,
    replicas: u64,
    /// A Job that has run to its end is meant to be deleted and created again.
    finished: bool,
    has_revision: bool,
    activity: Option<Box<Activity>>,
}

pub(super) struct Deleted {
    pub at: Timestamp,
    by: Option<Writer>,
}

/// A stored version: the stripped object, its managedFields, and the request if it is known.
struct Version<'a> {
    id: &'a ObjectId,
    at: Timestamp,
    object: Value,
    ownership: Ownership,
    request: Option<&'a Request>,
}

impl History {
    pub(super) fn size(&self) -> usize {
        OVERHEAD_BYTES
            + self.snapshot.as_ref().map_or(0, Snapshot::size)
            + self.activity.as_ref().map_or(0, |activity| activity.size())
    }

    /// Whether something was lately done to it more than once, so that a loop may yet show.
    pub(super) fn may_be_looping(&self, window: Duration, now: Timestamp) -> bool {
        elapsed(self.seen, now) <= window
            && self.activity.as_ref().is_some_and(|activity| activity.repeats_itself())
    }

    /// Whether only its pods were seen, and none of them lately.
    pub(super) fn is_stale(&self, window: Duration, now: Timestamp) -> bool {
        self.snapshot.is_none() && elapsed(self.seen, now) > window
    }

    pub(super) fn record(&mut self, write: Write, settings: &Settings) {
        let Write { at, id, verb, object, mut request } = write;
        self.seen = at;
        if let Some(request) = &mut request {
            request.sent = request.sent.take().map(|sent| settings.stripper.strip(sent));
            request.patch = request.patch.take().map(|patch| settings.stripper.strip(patch));
        }
        let request = request.as_ref();
        let version = object.as_ref().and_then(|object| text(object, "/metadata/resourceVersion"));
        let uid = object.as_ref().and_then(|object| text(object, "/metadata/uid"));
        let is_other = uid.zip(self.uid.as_deref()).is_some_and(|(new, old)| new != old);
        let number = |version: Option<&str>| version?.parse::<u64>().ok();
        // Concurrent requests can be logged in either order.
        if request.is_some()
            && number(version)
                .zip(number(self.version.as_deref()))
                .is_some_and(|(new, old)| new < old)
        {
            return;
        }
        let stored_nothing = self.stored_nothing(verb, version, request);
        self.version = version.map(str::to_owned);
        let recreated = is_other || (verb == Verb::Create && self.deleted.is_some());

        match (verb, object) {
            (Verb::Delete | Verb::Evict, _) => {
                self.mark_deleted(at, request.map(|request| &request.writer))
            }
            (Verb::Status, None) => {}
            (Verb::Status, Some(object)) => {
                self.finished = has_finished(&id, &object);
                // The Deployment controller writes its annotation this way.
                self.has_revision = has_revision(&object);
            }
            (Verb::Scale, scale) => self.record_scale(&id, at, scale, request, settings),
            (_, None) => self.record_unseen(at, recreated, stored_nothing, request, settings),
            (_, Some(object)) if text(&object, "/metadata/deletionTimestamp").is_some() => {
                self.mark_deleted(at, None);
            }
            (_, Some(mut object)) => {
                let was_finished =
                    std::mem::replace(&mut self.finished, has_finished(&id, &object));
                self.uid = text(&object, "/metadata/uid").map(str::to_owned);
                self.created =
                    text(&object, "/metadata/creationTimestamp").and_then(|t| t.parse().ok());
                self.operator = Operator::of(&object);
                let has_revision = has_revision(&object);
                let dropped_revision =
                    std::mem::replace(&mut self.has_revision, has_revision) && !has_revision;
                let needless = match (recreated, stored_nothing, dropped_revision) {
                    _ if exempt::is_lock(&id, &object) => None,
                    (true, ..) => Some(NeedlessWrite::Recreated),
                    (_, true, _) => Some(NeedlessWrite::StoredNothing),
                    (.., true) => Some(NeedlessWrite::DroppedRevision),
                    _ => None,
                };
                let ownership = Ownership::take_from(&mut object);
                let object = settings.stripper.strip(object);
                let version = Version { id: &id, at, object, ownership, request };
                if recreated && (was_finished || !self.is_just_deleted(at)) {
                    (self.snapshot, self.activity) = (None, None);
                }
                self.record_version(&version, needless, settings);
                self.stamps = version.ownership.stamps();
                self.principal = version.ownership.principal().map(str::to_owned);
                self.deleted = None;
            }
        }
    }

    fn is_just_deleted(&self, now: Timestamp) -> bool {
        self.deleted.as_ref().is_none_or(|deleted| elapsed(deleted.at, now) <= RECREATE_WITHIN)
    }

    pub(super) fn mark_deleted(&mut self, at: Timestamp, by: Option<&Writer>) {
        let earlier = self.deleted.take().and_then(|deleted| deleted.by);
        self.deleted = Some(Deleted { at, by: earlier.or_else(|| by.cloned()) });
    }

    /// Whether an accepted update left the resourceVersion as it was. If the log holds no response,
    /// two accepted updates that were based on the same resourceVersion prove it.
    fn stored_nothing(
        &mut self,
        verb: Verb,
        version: Option<&str>,
        request: Option<&Request>,
    ) -> bool {
        let Some(request) =
            request.filter(|r| verb == Verb::Update && !r.writer.is_control_plane())
        else {
            return false;
        };
        if version.is_some() {
            return version == self.version.as_deref() || version == request.based_on.as_deref();
        }
        let base = request.based_on.clone().map(|base| Box::new((base, request.writer.clone())));
        let earlier = std::mem::replace(&mut self.last_base, base);
        earlier.is_some() && earlier == self.last_base
    }

    fn record_unseen(
        &mut self,
        at: Timestamp,
        recreated: bool,
        stored_nothing: bool,
        request: Option<&Request>,
        settings: &Settings,
    ) {
        let what = match (recreated && self.is_just_deleted(at), stored_nothing) {
            (true, _) => Some(NeedlessWrite::RecreatedUnseen),
            (_, true) => Some(NeedlessWrite::StoredNothing),
            _ => None,
        };
        let deleter = self.deleted.take().and_then(|deleted| deleted.by);
        let Some(what) = what else { return };
        let activity = self.activity.get_or_insert_default();
        let step = Step {
            deleter: deleter.as_ref(),
            recreates: recreated,
            ..begin_step(activity, at, request, settings)
        };
        activity.add_repeat(what, Vec::new(), step);
    }

    fn record_scale(
        &mut self,
        id: &ObjectId,
        at: Timestamp,
        scale: Option<Value>,
        request: Option<&Request>,
        settings: &Settings,
    ) {
        let (Some(snapshot), Some(scale)) = (&self.snapshot, scale) else { return };
        let mut object = snapshot.object();
        let Some(replicas) = object.pointer_mut("/spec/replicas") else { return };
        *replicas = scale["spec"]["replicas"].as_u64().unwrap_or(0).into();
        let version = Version { id, at, object, ownership: Ownership::default(), request };
        self.record_version(&version, None, settings);
    }

    /// `needless` is what the write counts as if it turns out to have changed no field.
    fn record_version(
        &mut self,
        new: &Version<'_>,
        needless: Option<NeedlessWrite>,
        settings: &Settings,
    ) {
        let recreated = needless == Some(NeedlessWrite::Recreated);
        let stored_nothing = needless == Some(NeedlessWrite::StoredNothing);
        let unchanged = self.snapshot.as_ref().is_some_and(|old| old.holds(&new.object));
        let old =
            self.snapshot.as_ref().filter(|_| !unchanged && !stored_nothing).map(Snapshot::object);
        let has_past = self.snapshot.is_some();
        if !unchanged {
            self.snapshot = Some(Snapshot::of(&new.object));
        }
        let replicas = new.object["spec"]["replicas"].as_u64().unwrap_or(1);
        let replicas_before = std::mem::replace(&mut self.replicas, replicas);
        if !(stored_nothing || old.is_some() || (needless.is_some() && has_past)) {
            return;
        }

        let transition =
            Transition { id: new.id, old: old.as_ref().unwrap_or(&new.object), new: &new.object };
        let owners = |object: &Value| object.pointer("/metadata/ownerReferences").cloned();
        if recreated && owners(transition.old) != owners(transition.new) {
            // Its owner was recreated too, so the finding belongs to the owner.
            self.activity = None;
            return;
        }
        let mut deltas =
            if old.is_some() { transition.deltas(&settings.differ) } else { Vec::new() };
        deltas.retain(|delta| !(recreated && exempt::is_assigned_at_create(&delta.path)));
        if deltas.is_empty() && needless.is_none() {
            return;
        }

        let likely = if recreated {
            new.ownership.creator()
        } else {
            new.ownership.writer_since(&self.stamps)
        };
        let likely = likely.map(Writer::named);
        let activity = self.activity.get_or_insert_default();
        let step = begin_step(activity, new.at, new.request, settings);
        let certain = step.writer.or(likely.as_ref().filter(|_| recreated));
        let step = Step {
            writer: certain.or(likely.as_ref()),
            deleter: self.deleted.as_ref().and_then(|deleted| deleted.by.as_ref()),
            changes_template: transition.changes_template(&deltas),
            recreates: recreated,
            ..step
        };
        if step.changes_template || replicas != replicas_before {
            activity.replacements.explain(replicas_before.saturating_sub(replicas));
        }
        let only_reports = deltas.iter().all(|delta| transition.is_report(delta));
        if !only_reports && !new.id.is_workload() {
            activity.explain_replacements();
        }
        if let Some(what) = needless.filter(|_| only_reports) {
            let admitted = match new.request {
                Some(request) => admission::from_request(&settings.differ, request, &new.object),
                None => admission::from_object(&settings.differ, &new.ownership, &new.object),
            };
            activity.add_repeat(what, admitted, step);
        } else {
            activity.add_edits(
                transition.edits(deltas, &new.ownership, certain, likely.as_ref()),
                step,
            );
        }
    }

    pub(super) fn record_pod(&mut self, pod: &Pod, write: &Write, settings: &Settings) {
        let writer = write.request.as_ref().map(|request| &request.writer);
        if self.snapshot.is_none() {
            self.seen = write.at;
        }
        if write.verb != Verb::Create {
            let activity = self.activity.get_or_insert_default();
            if activity.replacements.deleted(pod, writer) {
                activity.add_deleted_pod();
            }
        } else if let Some(activity) = &mut self.activity
            && let Some(replacement) = activity.replacements.created(pod)
        {
            if replacement.begins_round {
                activity.forget_older_than(settings.window, write.at);
                let (number, writer) = (activity.last_step(), replacement.deleter.as_ref());
                let step = Step { number, at: write.at, writer, ..Step::default() };
                activity.add_repeat(replacement.what, Vec::new(), step);
            }
            activity.add_replaced_pod(replacement.what);
        }
    }

    /// Brings the finding up to date. Returns it if it is new: the first one, one with another
    /// cause, or that of a loop which had stopped and has started again.
    pub(super) fn diagnose(
        &mut self,
        id: &ObjectId,
        now: Timestamp,
        threshold: u32,
        source: Source,
    ) -> Option<&Finding> {
        let mut finding = self.activity.as_mut()?.diagnose(id, threshold)?;
        finding.source = source;
        finding.operator = self.operator;
        if finding.writers.is_empty() {
            let note = |name| format!("Most of the object belongs to `{name}`.");
            finding.evidence.extend(self.principal.iter().map(note));
        }
        let is_news = self.finding.as_ref().is_none_or(|earlier| {
            earlier.cause != finding.cause
                || (!earlier.is_active(now.into()) && earlier.last_seen != finding.last_seen)
        });
        let finding = self.finding.insert(Box::new(finding));
        is_news.then_some(finding)
    }
}

fn begin_step<'a>(
    activity: &mut Activity,
    at: Timestamp,
    request: Option<&'a Request>,
    settings: &Settings,
) -> Step<'a> {
    activity.forget_older_than(settings.window, at);
    Step {
        number: activity.next_step(),
        at,
        writer: request.map(|request| &request.writer),
        webhooks: request.map_or(&[], |request| &request.webhooks),
        ..Step::default()
    }
}

fn has_revision(object: &Value) -> bool {
    object["metadata"]["annotations"].get(REVISION_ANNOTATION).is_some()
}

fn has_finished(id: &ObjectId, object: &Value) -> bool {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    id.kind() == "Job"
        && conditions
            .any(|condition| condition["type"] == "Complete" || condition["type"] == "Failed")
}
