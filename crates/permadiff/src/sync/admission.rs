//! Learns from the server's answers what admission does to an object.

use serde_json::Value;

use super::Request;
use super::protocol::{Attempt, Protocol};
use crate::analysis::{self, Analysis, Basis, Inputs, Planning};
use crate::meaning::fingerprint;
use crate::record::{Admitted, Record};
use crate::{Change, Comparer, Path, Segment, json, patch};

impl Protocol {
    /// Adds to a record every way in which the server's answer departs from desired.
    /// `AllButRoll` is for a write that left the template's changes out.
    pub fn learn(&self, record: &mut Record, answer: &Value, planning: Planning) -> Attempt<()> {
        let seen = self.departures(record, answer, planning)?;
        record.admitted = merge(&record.admitted, seen.as_admitted);
        record.add_altered(&seen.altered_items);
        // A template that was left out still has items that the owner has yet to remove.
        if planning == Planning::Everything {
            record.keep(seen.record.kept.unwrap_or_default());
        }
        Ok(())
    }

    /// Where an answer departs from desired in what is the owner's.
    pub fn departures(
        &self,
        record: &Record,
        answer: &Value,
        planning: Planning,
    ) -> Attempt<Analysis> {
        let inputs = Inputs { record: Some(record), ..Inputs::new(Basis::Answer, planning) };
        self.compare_with_answer(answer, inputs)
    }

    /// Everything that an answer has otherwise than desired, or in addition. Sorted.
    pub fn all_departures(&self, answer: &Value) -> Attempt<Vec<Admitted>> {
        let inputs = Inputs::new(Basis::Versions, Planning::Everything);
        Ok(merge(&[], self.compare_with_answer(answer, inputs)?.as_admitted))
    }

    fn compare_with_answer(&self, answer: &Value, inputs: Inputs<'_>) -> Attempt<Analysis> {
        let inputs = Inputs { rules_from: Some(self.rules_source(answer)), ..inputs };
        Ok(analysis::run(&self.comparer, &self.desired, answer, inputs)?)
    }

    /// Dry-runs a write, and again if admission changed a value, to see whether it always gives the
    /// same one. `request` makes the write for a record.
    pub async fn confirm(
        &self,
        record: &mut Record,
        first_answer: &Value,
        planning: Planning,
        request: impl Fn(&Record) -> Request,
        live: &Value,
    ) -> Attempt<()> {
        let known = record.admitted.len();
        self.learn(record, first_answer, planning)?;
        if record.admitted.len() > known && !self.options.dry_run {
            let second_answer = self.call(request(record).dry(), live).await?;
            self.learn(record, &second_answer, planning)?;
        }
        Ok(())
    }

    /// What a create would make of `object`, which is the only way to see a webhook that acts on
    /// create alone. It can fail for lack of the right, or of quota, where the real write would not.
    pub async fn probe(&self, object: &Value) -> Attempt<Value> {
        let mut probe = patch::without_server_fields(object.clone());
        let stem: String = self.name.chars().take(36).collect();
        let name = format!(
            "{}-probe-{:04x}",
            stem.trim_end_matches(['.', '-']),
            fingerprint::chain_text(0, &self.name) >> 48
        );
        json::child_object(&mut probe, "metadata")["name"] = name.into();
        self.call(Request::create(probe, self.manager()).dry(), &json::NULL).await
    }

    /// For each change of a plan, whether its place came back from a dry run as live has it.
    pub fn absorbed(&self, plan: &Analysis, answer: &Value, live: &Value) -> Attempt<Vec<bool>> {
        let rules_from = Some(self.rules_source(live));
        let inputs = Inputs { rules_from, ..Inputs::new(Basis::Versions, Planning::Nothing) };
        let effect = analysis::run(&self.comparer, answer, live, inputs)?.report;
        let mut moved: Vec<_> =
            effect.changes().iter().map(|change| stable_part(change.path())).collect();
        moved.sort_unstable();
        let overlaps = |path: &[Segment]| {
            let at_or_below = moved.get(moved.partition_point(|other| *other < path));
            at_or_below.is_some_and(|other| other.starts_with(path))
                || (0..path.len()).any(|length| moved.binary_search(&&path[..length]).is_ok())
        };
        // Admission may undo the removal of one item while other changes to its list take effect.
        let changes = plan.report.changes().iter().zip(&plan.as_admitted);
        let removes_item = |(change, seen): (&Change, &Admitted)| {
            seen.is_removal() && matches!(change.path().segments(), [.., Segment::Index(_)])
        };
        let left = if changes.clone().any(removes_item) {
            self.all_departures(answer)?
        } else {
            Vec::new()
        };
        let is_absorbed = |(change, seen): (&Change, &Admitted)| {
            !overlaps(stable_part(change.path()))
                || (removes_item((change, seen)) && left.binary_search(seen).is_ok())
        };
        Ok(changes.map(is_absorbed).collect())
    }

    /// A webhook may derive one amount from another, as a limit from its request. Then an amount
    /// that it added earlier undoes the owner's edit, unless the whole block is sent afresh.
    pub fn resending_resources(&self, plan: &Analysis, undone: &[&Change]) -> Option<Comparer> {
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
        let edits = undone.iter().filter(|change| change.desired().is_some());
        let blocks: Vec<Path> =
            edits.filter_map(|change| block(change.path())).filter(has_additions).collect();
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

/// Joins two lists of entries. If one sent value became two different ones, it may become any.
pub(super) fn merge(known: &[Admitted], seen: impl IntoIterator<Item = Admitted>) -> Vec<Admitted> {
    let mut all: Vec<Admitted> = known.iter().copied().chain(seen).collect();
    all.sort_unstable();
    all.dedup_by(|later, earlier| {
        let same_input = (later.place, later.sent) == (earlier.place, earlier.sent);
        if same_input && later.became != earlier.became {
            earlier.became = None;
        }
        same_input
    });
    all
}
