//! Splits the step from one stored version to the next into edits of single fields.

use permadiff::{Segment, annotations, credential};
use serde_json::Value;

use super::exempt;
use super::field::Edit;
use super::ownership::Ownership;
use super::pace::Nature;
use super::write::Writer;
use crate::differ::{Delta, DeltaKind, Differ};
use crate::finding::ObjectId;
use crate::volatile::{has_word, is_checksum, is_volatile};
use crate::{paths, shown};

/// Two versions of an object, stripped.
pub(super) struct Transition<'a> {
    pub id: &'a ObjectId,
    pub old: &'a Value,
    pub new: &'a Value,
}

impl Transition<'_> {
    pub(super) fn deltas(&self, differ: &Differ) -> Vec<Delta> {
        differ.versions(self.old, self.new).into_iter().map(|delta| self.widen(delta)).collect()
    }

    /// Whether the field holds a lock, a heartbeat or a program's status.
    pub(super) fn is_report(&self, delta: &Delta) -> bool {
        exempt::is_heartbeat(self.id, &delta.path, self.new)
    }

    /// An index does not name the same item from one version to the next, so a change under one
    /// is followed as a change of the whole list. Credentials and a Secret's digests all read
    /// alike in a report, so they are read again here.
    fn widen(&self, delta: Delta) -> Delta {
        let is_hidden = delta.old.iter().chain(&delta.new).any(credential::is_hidden);
        let index = delta.path.segments().iter().position(Segment::is_index);
        let path = match index {
            Some(length) if delta.kind == DeltaKind::Changed => delta.path.prefix(length),
            _ if is_hidden && delta.kind == DeltaKind::Changed => delta.path,
            _ => return delta,
        };
        let value = |object| match is_hidden {
            true => shown::unhidden(&path, object),
            false => path.get(object).cloned(),
        };
        Delta { old: value(self.old), new: value(self.new), kind: delta.kind, path }
    }

    /// Any change to a StatefulSet's or DaemonSet's template makes a revision. A Deployment
    /// compares quantities by value.
    pub(super) fn changes_template(&self, deltas: &[Delta]) -> bool {
        let keeps_replica_set = |delta: &Delta| {
            self.id.kind() == "Deployment"
                && delta.kind == DeltaKind::Respelled
                && delta.path.has_field("resources")
        };
        let rolls =
            |delta: &Delta| paths::is_in_pod_template(&delta.path) && !keeps_replica_set(delta);
        self.id.is_workload() && deltas.iter().any(rolls)
    }

    /// `certain` is the writer that an audit log names. Without one, the writer is the field's
    /// owner, and failing that `likely`, the manager whose managedFields entry has a new time.
    pub(super) fn edits(
        &self,
        deltas: Vec<Delta>,
        ownership: &Ownership,
        certain: Option<&Writer>,
        likely: Option<&Writer>,
    ) -> Vec<Edit> {
        let admitted =
            |delta: &Delta| delta.new.is_some() && ownership.is_unowned(&delta.path, self.new);
        let real = || {
            deltas.iter().filter(|delta| delta.kind == DeltaKind::Changed && !self.is_report(delta))
        };
        let only_admission = real().all(admitted);
        let only_stamps = real()
            .all(|delta| self.is_volatile(delta) || is_checksum(&delta.path, delta.new.as_ref()));
        let in_release = real().any(|delta| delta.path.last_field() == "image");
        let principal = ownership.principal();
        let edits = deltas.into_iter().map(|delta| {
            let is_count = delta.path.last_field() == "replicas";
            // A Scale leaves out a count of 0, so the manager that sends one gets no entry.
            let is_zeroed = is_count && delta.new == Some(0.into()) && admitted(&delta);
            let owner = || ownership.writer_of(&delta, self.new).map(Writer::named);
            let likely = || likely.filter(|_| !is_zeroed).cloned();
            let writer = certain.cloned().or_else(owner).or_else(likely);
            let name = writer.as_ref().map(|writer| writer.name.as_str());
            let is_report = self.is_report(&delta);
            let is_stamp = if is_report { self.is_volatile(&delta) } else { only_stamps };
            let list_owner = (delta.kind == DeltaKind::Reordered && writer.is_none())
                .then(|| ownership.owner_of_list(&delta.path, self.new).map(Writer::named));
            Edit {
                by_minor_manager: name
                    .zip(principal)
                    .is_some_and(|(name, principal)| name != principal),
                through_scale: is_zeroed || (is_count && ownership.has_scaler()),
                only_admission: only_admission && !is_report,
                // `kubectl rollout restart` writes a timestamp on purpose.
                is_stamp: is_stamp && name != Some("kubectl-rollout"),
                nature: if is_report { Nature::Report } else { self.nature(&delta, name) },
                may_be_scripted: self.id.is_secret()
                    && name == Some("kubectl-client-side-apply")
                    && !has_word(delta.path.last_field(), &["password", "secret", "key"]),
                in_release,
                list_owner: list_owner.flatten(),
                writer,
                delta,
            }
        });
        edits.collect()
    }

    /// How ordinary a new value in this field is. A stamp in a pod template restarts pods for
    /// nothing, unless it is there to restart them.
    fn nature(&self, delta: &Delta, writer: Option<&str>) -> Nature {
        let path = &delta.path;
        let asks_for_restart = path.last_field() == annotations::RESTART_STAMP
            || is_checksum(path, delta.new.as_ref())
            || has_word(path.last_field(), &["restarted", "reloaded"]);
        if exempt::is_renewed(path, self.new, writer) {
            Nature::Renewal
        } else if paths::is_in_pod_template(path) && self.is_volatile(delta) && !asks_for_restart {
            Nature::Incidental
        } else {
            Nature::Plausible
        }
    }

    fn is_volatile(&self, delta: &Delta) -> bool {
        if self.id.is_secret() {
            // Only digests of its values are kept. A new value in a Secret is usually random.
            return delta.new.is_some()
                && ["data", "annotations"].iter().any(|map| delta.path.has_field(map));
        }
        is_volatile(&delta.path, delta.old.as_ref(), delta.new.as_ref())
    }
}
