//! What a deployment does to one object.

use anyhow::Result;
use permadiff::object::{self, POD_TEMPLATE};
use permadiff::{Change, Comparer, Ignored, Path, Reason, Report, Verdict};
use permadiff_loops::why::{self, Judge, Role};
use serde_json::Value;

use super::cause::Cause;
use super::config::{Succession, Use};
use super::words;
use crate::print;

pub struct Outcome {
    pub report: Report,
    /// Null for an object that is created.
    pub old: Value,
    /// Null for an object that is deleted.
    pub new: Value,
    pub attempt: Attempt,
    /// Whether this workload is no part of the deployment, and only reads its configuration.
    pub is_bystander: bool,
    /// Remarks for people, beside the report's own.
    pub notes: Vec<String>,
    /// Every difference with its role, those of order and spelling too.
    pub(super) differences: Vec<why::Change>,
    /// For a workload, the changing configuration that it reads.
    pub(super) uses: Vec<Use>,
    pub(super) causes: Vec<Cause>,
    /// For configuration with a generated name, how it differs from the one that it succeeds.
    pub(super) succession: Option<Succession>,
}

/// Whether the write or the deletion comes about.
pub enum Attempt {
    Made,
    Refused(Refusal),
    /// The deployment fails before it gets here.
    Skipped,
}

pub struct Refusal {
    pub reason: String,
    /// What to do, where that does not follow from the report.
    pub remedy: Option<String>,
}

impl Outcome {
    /// Between two manifests, each written as it is spelt. `old` may be null.
    pub fn rendered(comparer: &Comparer, old: Value, new: Value) -> Result<Self> {
        let mut this = Self::between(comparer, old, new)?;
        // An empty value that the server stores is noticed only on the side of desired.
        if this.hides_template_difference()
            && (this.report.literal_write_restarts()
                || comparer.compare_versions(&this.old, &this.new)?.literal_write_restarts())
        {
            this.report.assume_new_template(&this.new, &this.old);
        }
        Ok(this)
    }

    /// Between the live object and the server's answer to a dry run.
    pub fn stored(comparer: &Comparer, live: Value, answer: Value) -> Result<Self> {
        let mut this = Self::between(comparer, live, answer)?;
        this.report.assume_accepted(&this.new, &this.old);
        if this.hides_template_difference() && !this.only_respells_for_deployment() {
            this.report.assume_new_template(&this.new, &this.old);
        }
        Ok(this)
    }

    /// From the live object and both manifests, where the server gives no answer.
    pub fn estimated(
        comparer: &Comparer,
        live: Value,
        previous: &Value,
        new: Value,
    ) -> Result<Self> {
        let mut report = comparer.compare_with_previous(&new, &live, previous)?;
        if report.literal_write_restarts() {
            report.assume_new_template(&new, &live);
        }
        let differences = differences(comparer, previous, &new);
        Ok(Self { differences, ..Self::new(report, live, new) })
    }

    pub fn deleted(old: Value) -> Result<Self> {
        Ok(Self::new(Report::of_deletion(&old)?, old, Value::Null))
    }

    fn between(comparer: &Comparer, old: Value, new: Value) -> Result<Self> {
        let report = comparer.compare_versions(&new, &old)?;
        let differences = differences(comparer, &old, &new);
        Ok(Self { differences, ..Self::new(report, old, new) })
    }

    fn new(report: Report, old: Value, new: Value) -> Self {
        Self {
            report,
            old,
            new,
            attempt: Attempt::Made,
            is_bystander: false,
            notes: Vec::new(),
            differences: Vec::new(),
            uses: Vec::new(),
            causes: Vec::new(),
            succession: None,
        }
    }

    /// Whether the pod templates differ to the letter, although no change lies in them.
    fn hides_template_difference(&self) -> bool {
        self.is_workload()
            && !self.old.is_null()
            && !self.report.template_changed()
            && object::pod_template(&self.old) != object::pod_template(&self.new)
    }

    /// A Deployment's controller compares quantities by value. The others compare stored text.
    fn only_respells_for_deployment(&self) -> bool {
        let is_respelled = |ignored: &Ignored| {
            ignored.reason() == Reason::Equivalent
                && [ignored.live(), ignored.desired()]
                    .iter()
                    .all(|side| side.is_some_and(Value::is_string))
        };
        let mut ignored = self.ignored_in_template().peekable();
        self.report.kind() == "Deployment" && ignored.peek().is_some() && ignored.all(is_respelled)
    }

    pub fn ignored_in_template(&self) -> impl Iterator<Item = &Ignored> {
        self.report.ignored().iter().filter(|it| self.is_workload() && in_template(it.path()))
    }

    pub fn verdict(&self) -> Verdict {
        self.report.verdict()
    }

    pub(super) fn is_effective(&self) -> bool {
        matches!(self.attempt, Attempt::Made)
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        if let Attempt::Refused(refusal) = &self.attempt { Some(refusal) } else { None }
    }

    pub(super) fn is_workload(&self) -> bool {
        object::is_workload(self.report.api_version(), self.report.kind())
    }

    pub fn is_config(&self) -> bool {
        self.report.api_version() == "v1" && matches!(self.report.kind(), "ConfigMap" | "Secret")
    }

    /// Whether this is a ConfigMap or Secret that stays, with other data.
    pub fn changes_data(&self) -> bool {
        let is_data =
            |it: &Change| matches!(it.path().fields().next(), Some("data" | "binaryData"));
        self.is_config() && self.report.changes().iter().any(is_data)
    }

    /// Whether pods are known to restart, even if their number is not.
    pub(super) fn restarts(&self) -> bool {
        self.report.pods_restarted().map_or(self.is_workload(), |pods| pods > 0)
    }

    /// Whether an operator, an autoscaler or the like decides what happens to pods.
    pub(super) fn may_touch_pods(&self) -> bool {
        let counts = [self.report.pods_restarted(), self.report.pods_deleted()];
        counts.contains(&None) && !self.is_config() && !self.is_workload()
    }

    /// Whether the pods would run the same after their restart.
    pub(super) fn is_needless(&self) -> bool {
        !self.causes.is_empty() && self.causes.iter().all(Cause::is_needless)
    }

    pub(super) fn role_of(&self, change: &Change) -> Role {
        let same = self.differences.iter().find(|it| it.path == *change.path());
        // The report has the last word on whether an order or a spelling means something.
        let role = same.map(|it| it.role);
        role.filter(|role| !matches!(role, Role::Reordered | Role::Respelled)).unwrap_or(Role::Real)
    }

    /// Such as "an update cannot change spec.selector", if the verdict is `replace`.
    pub fn immutable_fields(&self) -> Option<String> {
        let refused = self.report.changes().iter().filter(|it| it.impact() == Verdict::Replace);
        let fields = words::distinct(refused.map(|it| it.path().prefix(2).to_string()));
        (!fields.is_empty()).then(|| format!("an update cannot change {}", words::and(fields)))
    }

    pub(super) fn next_step(&self) -> Option<String> {
        let remedy = self.refusal().and_then(|refusal| refusal.remedy.clone());
        remedy.or_else(|| print::next_step(&self.report))
    }

    /// The place in the report, gravest first.
    pub(super) fn rank(&self) -> u8 {
        match self.verdict() {
            _ if self.refusal().is_some() => 0,
            Verdict::Delete if self.report.claims_deleted() != Some(0) => 1,
            Verdict::Delete if self.report.pods_deleted() != Some(0) => 2,
            Verdict::Delete => 3,
            Verdict::Replace => 4,
            Verdict::Roll => 5,
            Verdict::Update => 6,
            Verdict::Create => 7,
            _ => 8,
        }
    }
}

pub(super) fn in_template(path: &Path) -> bool {
    path.fields().take(POD_TEMPLATE.len()).eq(POD_TEMPLATE)
}

fn differences(comparer: &Comparer, old: &Value, new: &Value) -> Vec<why::Change> {
    if old.is_null() || old == new {
        return Vec::new();
    }
    Judge::new(comparer.clone()).changes(old, new).unwrap_or_default()
}
