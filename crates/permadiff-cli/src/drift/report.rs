//! What was found. Values come from the engine's reports, so credentials are hidden already.

use std::collections::BTreeMap;

use jiff::Timestamp;
use permadiff::{Path, Reason, Verdict};
use serde::Serialize;
use serde_json::Value;

use super::read::Snapshot;
use crate::input::Id;

pub struct Report {
    /// Such as `namespace shop`.
    pub scope: String,
    pub objects: Vec<Checked>,
    pub hand_made: Vec<HandMade>,
    /// How many hand-made objects were left out.
    pub skipped: usize,
    pub gaps: Gaps,
    pub notes: Vec<String>,
}

/// What could not be checked, by cause.
pub type Gaps = BTreeMap<String, Vec<String>>;

/// An object that has an owner.
pub struct Checked {
    pub id: Id,
    pub owner: Owner,
    /// Who deleted it, if it is gone.
    pub deleted: Option<Author>,
    pub edits: Vec<Edit>,
    pub accepted: Vec<Accepted>,
    /// Whether a removed field would have shown.
    pub removals_checked: bool,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Owner {
    #[serde(rename = "owner", skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
    pub intent: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<ReleaseId>,
}

/// Where the owner's intent was read.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    Helm,
    LastApplied,
    Record,
    ManagedFields,
}

#[derive(Clone, Serialize)]
pub struct ReleaseId {
    pub namespace: String,
    pub name: String,
    pub revision: i64,
}

/// One difference that a person made.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Edit {
    pub path: Path,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub desired: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live: Option<Value>,
    /// What it takes to undo it.
    pub impact: Verdict,
    pub action: Action,
    #[serde(flatten)]
    pub author: Author,
    #[serde(rename = "nextWrite")]
    pub next_write: NextWrite,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Changed,
    Added,
    Removed,
    /// Changed or added: nothing tells which.
    Set,
}

/// What the owner's next write does to an edit, if the manifest stays as it is.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum NextWrite {
    Undoes,
    Conflicts,
    Keeps,
    Unknown,
}

#[derive(Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Author {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "in_seconds")]
    pub time: Option<Timestamp>,
    /// The account that an audit log shows to have done it. `time` is then that of this very write,
    /// and not only the manager's last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The accounts whose writes may have done it, where the log does not tell.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub possible_users: Vec<String>,
}

/// A difference that is no drift.
#[derive(Serialize)]
pub struct Accepted {
    pub path: Path,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub desired: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live: Option<Value>,
    pub reason: Reason,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// Whether it is listed without `-v`, because an unknown program may be a person's script.
    #[serde(skip)]
    pub is_notable: bool,
}

#[derive(Serialize)]
pub struct HandMade {
    #[serde(flatten)]
    pub id: Id,
    #[serde(flatten)]
    pub author: Author,
}

impl Report {
    pub fn new(snapshot: &Snapshot) -> Self {
        Self {
            scope: snapshot.scope.clone(),
            objects: Vec::new(),
            hand_made: Vec::new(),
            skipped: 0,
            gaps: snapshot.gaps.clone(),
            notes: snapshot.notes.clone(),
        }
    }

    pub fn add_gap(&mut self, what: impl ToString, cause: impl ToString) {
        self.gaps.entry(cause.to_string()).or_default().push(what.to_string());
    }

    pub fn sort(&mut self) {
        let key = |id: &Id| (id.namespace.clone(), id.kind.clone(), id.name.clone());
        self.objects.sort_by_cached_key(|object| key(&object.id));
        self.hand_made.sort_by_cached_key(|object| key(&object.id));
        for object in &mut self.objects {
            object.edits.sort_by_cached_key(|it| (it.author.time, it.author.manager.clone()));
        }
        for names in self.gaps.values_mut() {
            names.sort();
            names.dedup();
        }
    }

    pub fn has_drift(&self) -> bool {
        !self.hand_made.is_empty() || self.objects.iter().any(Checked::has_drift)
    }
}

impl Checked {
    pub fn has_drift(&self) -> bool {
        self.verdict() != Verdict::InSync
    }

    /// What it takes to undo the drift.
    pub fn verdict(&self) -> Verdict {
        let impacts = self.edits.iter().map(|edit| edit.impact);
        impacts.chain(self.deleted.iter().map(|_| Verdict::Create)).max().unwrap_or(Verdict::InSync)
    }
}

fn in_seconds<S: serde::Serializer>(time: &Option<Timestamp>, out: S) -> Result<S::Ok, S::Error> {
    time.map(|time| format!("{time:.0}")).serialize(out)
}
