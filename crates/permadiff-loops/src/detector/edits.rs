//! Splits the step from one stored version to the next into edits of single fields.

use permadiff::{Segment, credential};
use serde_json::Value;

use super::exempt;
use super::ownership::Ownership;
use super::track::Edit;
use super::write::Writer;
use crate::contrast::{Contrast, Delta, Nature};
use crate::finding::ObjectId;
use crate::volatile::is_volatile;
use crate::{paths, shown};

/// Two versions of an object, stripped.
pub(super) struct Transition<'a> {
    pub id: &'a ObjectId,
    pub old: &'a Value,
    pub new: &'a Value,
}

impl Transition<'_> {
    pub(super) fn deltas(&self, contrast: &Contrast) -> Vec<Delta> {
        let deltas = contrast.versions(self.old, self.new).into_iter();
        let deltas = deltas.filter(|delta| !exempt::is_heartbeat(self.id, &delta.path, self.new));
        deltas.map(|delta| self.widen(delta)).collect()
    }

    /// An index does not name the same item from one version to the next, so a change under one
    /// is followed as a change of the whole list. Credentials and a Secret's digests all read
    /// alike in a report, so they are read again here.
    fn widen(&self, delta: Delta) -> Delta {
        let is_hidden = delta.old.iter().chain(&delta.new).any(credential::is_hidden);
        let index = delta.path.segments().iter().position(|s| matches!(s, Segment::Index(_)));
        let path = match index {
            Some(length) if delta.nature == Nature::Changed => paths::prefix(&delta.path, length),
            _ if is_hidden && delta.nature == Nature::Changed => delta.path,
            _ => return delta,
        };
        let value = |object| match is_hidden {
            true => shown::unhidden(&path, object),
            false => paths::value_at(&path, object).cloned(),
        };
        Delta { old: value(self.old), new: value(self.new), nature: delta.nature, path }
    }

    /// Any change to a StatefulSet's or DaemonSet's template makes a revision. A Deployment
    /// compares quantities by value.
    pub(super) fn changes_template(&self, deltas: &[Delta]) -> bool {
        let keeps_replica_set = |delta: &Delta| {
            self.id.kind() == "Deployment"
                && delta.nature == Nature::Respelled
                && paths::passes_through(&delta.path, "resources")
        };
        let rolls =
            |delta: &Delta| paths::is_in_pod_template(&delta.path) && !keeps_replica_set(delta);
        self.id.is_workload() && deltas.iter().any(rolls)
    }

    /// `certain` is the writer that an audit log names, and `likely` the one whose managedFields
    /// entry moved, which the field's owner overrules.
    pub(super) fn edits(
        &self,
        deltas: Vec<Delta>,
        ownership: &Ownership,
        certain: Option<&Writer>,
        likely: Option<&Writer>,
    ) -> Vec<Edit> {
        let admitted = |delta: &Delta| delta.new.is_some() && ownership.is_unowned(&delta.path);
        let real = || deltas.iter().filter(|delta| delta.nature == Nature::Changed);
        let only_admission = real().all(admitted);
        let only_volatile = real().all(|delta| self.is_volatile(delta));
        let in_release = real().any(|delta| paths::last_field(&delta.path) == "image");
        let principal = ownership.principal();
        let edits = deltas.into_iter().map(|delta| {
            let owner = || ownership.writer_of(&delta).map(Writer::named);
            let writer = certain.cloned().or_else(owner).or_else(|| likely.cloned());
            let name = writer.as_ref().map(|writer| writer.name.as_str());
            Edit {
                by_guest: name.zip(principal).is_some_and(|(name, principal)| name != principal),
                only_admission,
                // `kubectl rollout restart` writes a timestamp on purpose.
                only_volatile: only_volatile && name != Some("kubectl-rollout"),
                in_release,
                writer,
                delta,
            }
        });
        edits.collect()
    }

    fn is_volatile(&self, delta: &Delta) -> bool {
        if self.id.is_secret() {
            // Only digests are at hand, and a credential is random as a rule.
            return delta.new.is_some()
                && ["data", "annotations"]
                    .iter()
                    .any(|map| paths::passes_through(&delta.path, map));
        }
        is_volatile(&delta.path, delta.old.as_ref(), delta.new.as_ref())
    }
}
