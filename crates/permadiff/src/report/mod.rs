//! The one structured result that feeds every printer, the patch and the Go package.

mod consequence;
mod difference;
pub(crate) mod notes;
mod preview;
mod verdict;
mod workload;

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use consequence::Consequence;
pub(crate) use consequence::Transition;
pub(crate) use difference::Difference;
pub use difference::{Change, Ignored};
pub use verdict::{Reason, Verdict};

use crate::identity::Identity;
use crate::text::Printable;
use crate::{Path, object};

/// How a live object differs from the desired one.
///
/// It displays as one log line, serializes as the command's `-o json` does, and never holds a
/// Secret's values.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    api_version: String,
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    name: String,
    verdict: Verdict,
    #[serde(flatten)]
    consequence: Consequence,
    template_changed: bool,
    needs_replacement: bool,
    pub(crate) removals_checked: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) literal_write_restarts: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) owner: Option<String>,
    changes: Vec<Change>,
    pub(crate) ignored: Vec<Ignored>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) notes: Vec<String>,
}

impl Report {
    pub(crate) fn new(
        identity: Identity<'_>,
        changes: Vec<Change>,
        desired: &Value,
        live: &Value,
    ) -> Self {
        let mut report = Self {
            api_version: identity.api_version.to_owned(),
            kind: identity.kind.to_owned(),
            namespace: identity.namespace.map(str::to_owned),
            name: identity.name.to_owned(),
            verdict: Verdict::InSync,
            consequence: Consequence::NONE,
            template_changed: false,
            needs_replacement: false,
            removals_checked: true,
            literal_write_restarts: false,
            owner: None,
            changes,
            ignored: Vec::new(),
            notes: Vec::new(),
        };
        report.mark_released_rollout(desired, live);
        report.conclude_from_changes(desired, live);
        report
    }

    /// A change that lets outdated pods restart is a roll, though the template stays.
    fn mark_released_rollout(&mut self, desired: &Value, live: &Value) {
        let controls_rollout = |change: &Change| {
            workload::ROLLOUT_CONTROLS.iter().any(|fields| consequence::touches(change, fields))
        };
        if !self.changes.iter().any(controls_rollout)
            || !object::is_workload(&self.api_version, &self.kind)
        {
            return;
        }
        let workload = Transition::new(desired, live, false).workload(&self.kind, &self.changes);
        if workload.released_pods() != Some(0) {
            for change in self.changes.iter_mut().filter(|change| controls_rollout(change)) {
                change.impact = change.impact.max(Verdict::Roll);
            }
        }
    }

    fn conclude_from_changes(&mut self, desired: &Value, live: &Value) {
        self.needs_replacement = self.changes.iter().any(|c| c.impact == Verdict::Replace);
        let template_changed = self.changes.iter().any(|change| change.in_template);
        self.conclude(Transition::new(desired, live, template_changed));
    }

    /// Sets the verdict and the consequence. A dry run may know better than the changes.
    pub(crate) fn conclude(&mut self, write: Transition<'_>) {
        self.template_changed = write.template_changed;
        self.verdict = match () {
            () if write.live.is_null() => Verdict::Create,
            () if self.needs_replacement || write.adopts_pods => Verdict::Replace,
            () if self.rolls() => Verdict::Roll,
            () if self.changes.is_empty() => Verdict::InSync,
            () => Verdict::Update,
        };
        let kind = (&*self.api_version, &*self.kind);
        self.consequence = Consequence::of(kind, self.verdict, &self.changes, write);
    }

    /// Whether the write changes the pod template or releases a held rollout.
    pub(crate) fn rolls(&self) -> bool {
        self.template_changed || self.changes.iter().any(|c| c.rolls() && !c.in_template)
    }

    /// Whether the write deletes claims by a replica count that desired does not state.
    pub(crate) fn loses_claims_unasked(&self) -> bool {
        self.consequence.loses_claims_unasked
    }

    /// The server took the write, whatever the table of immutable fields says.
    pub(crate) fn accept_as_update(&mut self) {
        self.needs_replacement = false;
        for change in self.changes.iter_mut().filter(|change| change.impact == Verdict::Replace) {
            change.impact = if change.in_template { Verdict::Roll } else { Verdict::Update };
        }
    }

    /// Keeps some changes and gives the others.
    pub(crate) fn retain_changes(
        &mut self,
        keep: impl Fn(&Change) -> bool,
        desired: &Value,
        live: &Value,
    ) -> Vec<Change> {
        let others: Vec<_> = self.changes.extract_if(.., |change| !keep(change)).collect();
        if !others.is_empty() {
            self.conclude_from_changes(desired, live);
        }
        others
    }

    /// The object's `apiVersion`.
    pub fn api_version(&self) -> &str {
        &self.api_version
    }

    /// The object's kind.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The object's namespace, if either side names one.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// The object's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The gravest impact among the changes.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// What the write does to pods and data, such as "restarts 3 pods". The wording may change.
    pub fn consequence(&self) -> &str {
        &self.consequence.words
    }

    /// How many pods the write restarts. `None` if the objects do not tell, as for a custom
    /// resource, whose operator decides.
    pub fn pods_restarted(&self) -> Option<u64> {
        self.consequence.pods_restarted
    }

    /// How many pods the write deletes for good, as by scaling down. `None` if that is not known.
    pub fn pods_deleted(&self) -> Option<u64> {
        self.consequence.pods_deleted
    }

    /// How many PersistentVolumeClaims the write deletes. `None` if that is not known.
    pub fn claims_deleted(&self) -> Option<u64> {
        self.consequence.claims_deleted
    }

    /// The differences that need a write.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The changes at or under a path, which may hold wildcards.
    pub fn changes_under<'r>(&'r self, path: &'r Path) -> impl Iterator<Item = &'r Change> {
        self.changes.iter().filter(|change| path.covers(change.path()))
    }

    /// The differences that need no write, each with its reason.
    pub fn ignored(&self) -> &[Ignored] {
        &self.ignored
    }

    /// Whether a workload's pod template changes, even if the verdict is `replace`.
    pub fn template_changed(&self) -> bool {
        self.template_changed
    }

    /// Whether some change is one that an update cannot make.
    pub fn needs_replacement(&self) -> bool {
        self.needs_replacement
    }

    /// False when nothing shows what the owner set, so that a removal would look foreign.
    pub fn removals_checked(&self) -> bool {
        self.removals_checked
    }

    /// Whether desired's pod template has another order or spelling than live's, so that a tool
    /// which writes it as it is, such as kubectl or Helm, would restart the pods.
    pub fn literal_write_restarts(&self) -> bool {
        self.literal_write_restarts
    }

    /// The field manager that was taken as the owner.
    pub fn owner(&self) -> Option<&str> {
        self.owner.as_deref()
    }

    /// Warnings for people, such as that of a damaged record.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_CHANGES: usize = 5;
        write!(f, "{} ", Printable(&self.kind))?;
        if let Some(namespace) = &self.namespace {
            write!(f, "{}/", Printable(namespace))?;
        }
        write!(f, "{}: {} ({})", Printable(&self.name), self.verdict, self.consequence())?;
        for change in self.changes.iter().take(MOST_CHANGES) {
            write!(f, "; {change}")?;
        }
        if self.changes.len() > MOST_CHANGES {
            write!(f, "; {} more", self.changes.len() - MOST_CHANGES)?;
        }
        if !self.ignored.is_empty() {
            write!(f, "; {} ignored", self.ignored.len())?;
        }
        self.notes.iter().try_for_each(|note| write!(f, "; note: {}", Printable(note)))
    }
}
