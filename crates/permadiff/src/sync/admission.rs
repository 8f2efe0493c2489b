//! Learns from the server's answers what admission does to an object.

use serde_json::Value;

use super::Request;
use super::protocol::{Attempt, Protocol};
use crate::analysis::{self, Analysis, Basis, Job, Planning};
use crate::meaning::fingerprint;
use crate::record::{Admitted, Record};
use crate::{Comparer, Path, Segment, json, patch};

impl Protocol {
    /// Adds to a record every way in which the server's answer departs from desired.
    /// `AllButTemplate` is for a write that left the template's changes out.
    pub fn learn(&self, record: &mut Record, answer: &Value, planning: Planning) -> Attempt<()> {
        let job = Job::new(Basis::Answer, planning);
        let departures = analysis::run(&self.comparer, &self.desired, answer, job)?.as_admitted;
        record.admitted = merge(&record.admitted, departures);
        Ok(())
    }

    /// Dry-runs a write, and again if admission changed a value, to see whether it always gives the
    /// same one. `request` makes the write for a record's annotation.
    pub async fn confirm(
        &self,
        record: &mut Record,
        first_answer: &Value,
        planning: Planning,
        request: impl Fn(Option<&str>) -> Request,
        live: &Value,
    ) -> Attempt<()> {
        let known = record.admitted.len();
        self.learn(record, first_answer, planning)?;
        if record.admitted.len() > known && !self.options.dry_run {
            let second_answer =
                self.call(request(self.annotation(record).as_deref()).dry(), live).await?;
            self.learn(record, &second_answer, planning)?;
        }
        Ok(())
    }

    /// What a create would make of `object`, which is the only way to see a webhook that acts on
    /// create alone. It is a help, not a need: it may lack the right, or quota.
    pub async fn probe(&self, object: &Value) -> Option<Value> {
        let mut probe = patch::without_server_fields(object.clone());
        let stem: String = self.name.chars().take(36).collect();
        let name = format!(
            "{}-probe-{:04x}",
            stem.trim_end_matches(['.', '-']),
            fingerprint::chain_text(0, &self.name) >> 48
        );
        json::child_object(&mut probe, "metadata")["name"] = name.into();
        self.call(Request::create(probe, self.manager()).dry(), &json::NULL).await.ok()
    }

    /// Everything that admission changed or added in a probe's answer.
    pub fn seen_in_probe(&self, answer: &Value) -> Attempt<Vec<Admitted>> {
        let job = Job::new(Basis::Versions, Planning::Everything);
        Ok(merge(&[], analysis::run(&self.comparer, &self.desired, answer, job)?.as_admitted))
    }

    /// For each change of a plan, whether its place came back from a dry run as live has it.
    pub fn absorbed(&self, plan: &Analysis, answer: &Value, live: &Value) -> Attempt<Vec<bool>> {
        let effect = self.comparer.compare_versions(answer, live)?;
        let mut moved: Vec<_> =
            effect.changes().iter().map(|change| stable_part(change.path())).collect();
        moved.sort_unstable();
        let overlaps = |path: &[Segment]| {
            let at_or_below = moved.get(moved.partition_point(|other| *other < path));
            at_or_below.is_some_and(|other| other.starts_with(path))
                || (0..path.len()).any(|length| moved.binary_search(&&path[..length]).is_ok())
        };
        Ok(plan
            .report
            .changes()
            .iter()
            .map(|change| !overlaps(stable_part(change.path())))
            .collect())
    }

    /// A webhook may derive one amount from another, as a limit from its request. Then an amount
    /// that it added earlier undoes the owner's edit, unless the whole block is sent afresh.
    pub fn resending_resources(&self, plan: &Analysis, absorbed: &[bool]) -> Option<Comparer> {
        let block = |path: &Path| match path.segments() {
            [block @ .., Segment::Field(side), _] if side == "limits" || side == "requests" => {
                Some(block.iter().cloned().collect::<Path>())
            }
            _ => None,
        };
        let has_additions = |block: &Path| {
            plan.report
                .ignored()
                .iter()
                .any(|other| other.desired().is_none() && block.covers(other.path()))
        };
        let changes = plan.report.changes().iter().zip(absorbed);
        let edits = changes.filter(|(change, absorbed)| **absorbed && change.desired().is_some());
        let blocks: Vec<Path> =
            edits.filter_map(|(change, _)| block(change.path())).filter(has_additions).collect();
        let reason = "Admission derives the amounts of this block from each other.";
        (!blocks.is_empty())
            .then(|| self.comparer.clone().rules(crate::Rules::enforcing(blocks, reason)))
    }
}

/// Indexes shift from one version of a list to the next, so the whole list stands for its item.
fn stable_part(path: &Path) -> &[Segment] {
    let segments = path.segments();
    let index = segments.iter().position(|segment| matches!(segment, Segment::Index(_)));
    &segments[..index.unwrap_or(segments.len())]
}

/// Where one sent value has become two different ones, it may become any.
pub(super) fn merge(known: &[Admitted], seen: impl IntoIterator<Item = Admitted>) -> Vec<Admitted> {
    let mut all: Vec<Admitted> = known.iter().copied().chain(seen).collect();
    all.sort_unstable();
    all.dedup_by(|later, earlier| {
        let same_question = (later.place, later.sent) == (earlier.place, earlier.sent);
        if same_question && later.became != earlier.became {
            earlier.became = None;
        }
        same_question
    });
    all
}
