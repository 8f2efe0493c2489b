//! The public ways to compare two objects and to plan a write.

use serde::Serialize;
use serde_json::Value;

use crate::analysis::{self, Analysis, Basis, Inputs, Planning};
use crate::evidence::managers::FieldSets;
use crate::identity::Identity;
use crate::report::notes;
use crate::{Comparer, Error, Plan, Report, json, schema, typed, writable};

impl Comparer {
    /// Compares two objects of any serializable type. A `live` of `None` gives
    /// [`Verdict::Create`](crate::Verdict::Create).
    ///
    /// # Errors
    /// If a side is not an object, neither has a kind, their kinds differ, or desired's
    /// `permadiff/rules` annotation is faulty.
    pub fn compare(
        &self,
        desired: &impl Serialize,
        live: &impl Serialize,
    ) -> Result<Report, Error> {
        let desired = typed::whole("desired", desired)?;
        // Only what is known about built-in kinds reads a status.
        let is_custom = Identity::of(&desired, &json::NULL)
            .is_ok_and(|identity| schema::builtin(identity.api_version, identity.kind).is_none());
        let Some(abridged) =
            typed::abridged(live, !is_custom).filter(|it| !schema::is_converted(it))
        else {
            return self.compare_values(&desired, &typed::whole("live", live)?);
        };
        let field_sets: FieldSets<'_> = &|entry| typed::field_set(live, entry).unwrap_or_default();
        let inputs = Inputs::new(Basis::Evidence, Planning::Nothing);
        analysis::run_abridged(self, &desired, &abridged, inputs, Some(field_sets)).map(with_notes)
    }

    /// Like [`compare`](Self::compare), without copying the objects.
    ///
    /// # Errors
    /// As for [`compare`](Self::compare).
    pub fn compare_values(&self, desired: &Value, live: &Value) -> Result<Report, Error> {
        self.report(desired, live, Inputs::new(Basis::Evidence, Planning::Nothing))
    }

    /// Compares, with the manifest that was written last as evidence of what the owner set.
    ///
    /// # Errors
    /// As for [`compare`](Self::compare).
    pub fn compare_with_previous(
        &self,
        desired: &Value,
        live: &Value,
        previous: &Value,
    ) -> Result<Report, Error> {
        let previous = previous.is_object().then_some(previous);
        self.report(
            desired,
            live,
            Inputs { previous, ..Inputs::new(Basis::Evidence, Planning::Nothing) },
        )
    }

    /// Compares two stored versions of an object, so that whatever only `old` has is a removal.
    /// The report calls `new` desired and `old` live.
    ///
    /// # Errors
    /// As for [`compare`](Self::compare).
    pub fn compare_versions(&self, new: &Value, old: &Value) -> Result<Report, Error> {
        self.report(new, old, Inputs::new(Basis::Versions, Planning::Nothing))
    }

    /// Compares, and plans the smallest write that converges.
    ///
    /// # Errors
    /// As for [`compare`](Self::compare). Also if `desired` fails [`check_types`](Self::check_types),
    /// or holds a mask such as Argo CD's `++++++++` in place of a value, or if the write would delete
    /// claims by a replica count that `desired` does not state.
    pub fn plan(&self, desired: &Value, live: &Value) -> Result<Plan, Error> {
        self.plan_with_previous(desired, live, &Value::Null)
    }

    /// Like [`plan`](Self::plan), with the manifest that was written last as evidence.
    ///
    /// # Errors
    /// As for [`compare`](Self::compare).
    pub fn plan_with_previous(
        &self,
        desired: &Value,
        live: &Value,
        previous: &Value,
    ) -> Result<Plan, Error> {
        let previous = previous.is_object().then_some(previous);
        writable::check_writable(self, Identity::of(desired, live)?, desired)?;
        let inputs = Inputs { previous, ..Inputs::new(Basis::Evidence, Planning::Everything) };
        let analysis = analysis::run(self, desired, live, inputs)?;
        if analysis.report.loses_claims_unasked() {
            return Err(Error::new(notes::CLAIMS_UNASKED));
        }
        let is_secret = Identity::of(desired, live)?.is_secret();
        let record =
            analysis.record.to_annotation(&analysis.write.merged, self.writer(), is_secret);
        Ok(Plan::new(analysis.report, &analysis.write, live, self.writer(), record))
    }

    fn report(&self, desired: &Value, live: &Value, inputs: Inputs<'_>) -> Result<Report, Error> {
        analysis::run(self, desired, live, inputs).map(with_notes)
    }
}

/// Adds what the reader of a bare comparison must know, and a write would find out for itself.
fn with_notes(Analysis { mut report, relies_on_admission, old_record, .. }: Analysis) -> Report {
    if relies_on_admission && old_record.is_some_and(|record| !record.admitted.is_empty()) {
        report.notes.push(notes::ADMISSION_NOT_ASKED.to_owned());
    }
    report.notes.extend(report.loses_claims_unasked().then(|| notes::CLAIMS_UNASKED.into()));
    report
}
