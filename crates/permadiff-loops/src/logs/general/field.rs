//! Follows one field from comparison to comparison, and tells repetition from ordinary change.

use permadiff::credential::HIDDEN;
use permadiff::{Path, Segment};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::comparison::{Observed, unordered_hash};
use crate::detector::exempt::is_scaling_field;
use crate::finding::{Cause, ObjectId};
use crate::logs::mismatch::{Mismatch, MismatchKind};
use crate::paths::value_name;
use crate::shown::showable;
use crate::values::plain;
use crate::volatile::{is_volatile, words};

/// How a difference relates to the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Relation {
    /// The program wants what it wanted before.
    Same,
    /// As `Same`, but the live side is a new one each time.
    Overwritten,
    /// The program wants the same items in another order.
    Shuffled,
    /// It wants the value that it had before the last one.
    Flipped,
    /// It wants a new timestamp, random value, checksum or count.
    Stamped,
    /// It wants something new, as after an edit.
    News,
}

#[derive(Clone)]
pub(super) struct Field {
    /// Its values may be shown. Only hashes of the real ones are kept.
    pub latest: Mismatch,
    pub has_live: bool,
    pub relation: Relation,
    live: u64,
    desired: u64,
    unordered: u64,
    desired_before: u64,
    is_stamp: bool,
}

impl Field {
    pub(super) fn new(id: &ObjectId, observed: Observed, before: Option<&Self>) -> Self {
        let hash = |value: &Value| xxh3_64(value.to_string().as_bytes());
        let Observed { mismatch: Mismatch { path, kind, live, desired }, has_live, is_credential } =
            observed;
        let is_hidden = is_credential || may_be_credential(id, &path);
        let shown = |value: Value| {
            if is_hidden && !value.is_null() { HIDDEN.into() } else { showable(&path, value) }
        };
        let earlier = if has_live { Some(&live) } else { before.map(|it| &it.latest.desired) };
        let mut field = Self {
            has_live,
            relation: Relation::News,
            live: hash(&live),
            desired: hash(&desired),
            unordered: unordered_hash(&desired),
            desired_before: before.map_or(hash(&live), |it| it.desired),
            is_stamp: is_stamp(&path, earlier, &desired),
            latest: Mismatch {
                live: shown(live),
                desired: shown(desired),
                path: path.clone(),
                kind,
            },
        };
        field.relation = field.relation_to(before);
        field
    }

    fn relation_to(&self, before: Option<&Self>) -> Relation {
        let is_needless =
            matches!(self.latest.kind, MismatchKind::Reordered | MismatchKind::Respelled);
        let Some(before) = before else {
            return match self.latest.kind {
                MismatchKind::Changed if self.is_stamp => Relation::Stamped,
                MismatchKind::Changed => Relation::News,
                _ => Relation::Same,
            };
        };
        let is_same = self.desired == before.desired;
        if is_same && self.live != before.live && self.latest.kind == MismatchKind::Changed {
            Relation::Overwritten
        } else if is_needless || (is_same && before.relation != Relation::Shuffled) {
            Relation::Same
        } else if self.unordered == before.unordered {
            Relation::Shuffled
        } else if self.desired == before.desired_before && !is_scaling_field(&self.latest.path) {
            Relation::Flipped
        } else if self.is_stamp {
            Relation::Stamped
        } else {
            Relation::News
        }
    }

    /// Whether an edit can make this recur, so that only an even rhythm shows a loop.
    pub(super) fn may_be_edit(&self) -> bool {
        matches!(self.relation, Relation::Flipped | Relation::Stamped)
    }

    pub(super) fn cause(&self) -> Cause {
        let Mismatch { path, kind, desired, .. } = &self.latest;
        let is_foreign_key =
            desired.is_null() && (path.has_field("labels") || path.has_field("annotations"));
        match (kind, self.relation) {
            (MismatchKind::Reordered, _) | (_, Relation::Shuffled) => Cause::Reorder,
            (MismatchKind::Respelled, _) => Cause::Respell,
            (MismatchKind::Defaulted | MismatchKind::PrintsAlike, _) => Cause::NoOp,
            (MismatchKind::Added(addition), _) => addition.cause,
            (_, Relation::Stamped) => Cause::Churn,
            (_, Relation::Overwritten) => Cause::Fight,
            (_, Relation::Flipped) if !is_checksum(path) => Cause::Fight,
            _ if is_foreign_key || is_scaling_field(path) => Cause::Fight,
            _ => Cause::Unknown,
        }
    }
}

fn is_checksum(path: &Path) -> bool {
    words(value_name(path)).any(|word| matches!(word.as_str(), "checksum" | "hash" | "md5"))
}

fn is_stamp(path: &Path, old: Option<&Value>, new: &Value) -> bool {
    let is_counter = path.has_field("annotations") && plain(new).parse::<u32>().is_ok();
    is_counter || (is_checksum(path) && !new.is_null()) || is_volatile(path, old, Some(new))
}

/// A log often leaves out what would mark a value as a credential: the kind of its object, the
/// name of its variable, or the flag before it.
fn may_be_credential(id: &ObjectId, path: &Path) -> bool {
    let is_unnamed = match path.segments() {
        [.., Segment::Field(list), Segment::Index(_)] => list == "args" || list == "command",
        [.., Segment::Item(_), Segment::Field(_)] => false,
        _ => path.last_field() == "value" || path.segments().is_empty(),
    };
    let is_data =
        id.kind() != "ConfigMap" && path.fields().any(|it| matches!(it, "data" | "stringData"));
    is_unnamed || is_data
}
