//! The entry point: what stays the same from one comparison to the next.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde_json::Value;

use crate::analysis::{self, Analysis, Basis, Inputs, Planning};
use crate::error::unknown;
use crate::evidence::DEFAULT_MANAGER;
use crate::identity::Identity;
use crate::meaning::{Slot, fingerprint};
use crate::report::notes;
use crate::schema::{self, Crd, Markers, PROFILES};
use crate::{Error, ErrorKind, Plan, Report, Rules, json};

/// Compares objects under one field manager, set of rules and CRDs.
///
/// Build it once; it is cheap to clone and safe to share between threads.
///
/// ```
/// use permadiff::{Comparer, Verdict};
/// use serde_json::json;
///
/// let settings = |data| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "app"}, "data": data});
/// let previous = settings(json!({"mode": "fast", "debug": "on"}));
/// let live = settings(json!({"mode": "fast", "debug": "on", "ca": "added by a controller"}));
/// let desired = settings(json!({"mode": "fast"}));
///
/// let report = Comparer::new().field_manager("my-operator").compare_with_previous(&desired, &live, &previous)?;
/// assert_eq!(report.verdict(), Verdict::Update);
/// assert_eq!(report.changes()[0].to_string(), r#"data.debug: "on" -> (none)"#);
/// assert_eq!(report.ignored()[0].path().to_string(), "data.ca");
/// # Ok::<(), permadiff::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Comparer {
    field_manager: Option<String>,
    rules: Rules,
    /// Each with a hash of its schemas, by which a record tells that they have changed.
    crds: Vec<(Arc<Crd>, u64)>,
    profiles: Vec<&'static str>,
    pub(crate) shows_credentials: bool,
}

impl Comparer {
    /// A comparer that knows the built-in kinds and has no rules.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the owner: the field manager whose removals count.
    ///
    /// Without it, comparisons take the object's evident owner, and writes go as `permadiff`.
    #[must_use]
    pub fn field_manager(mut self, name: impl Into<String>) -> Self {
        self.field_manager = Some(name.into());
        self
    }

    /// Adds rules. Those in a desired object's `permadiff/rules` annotation always apply too.
    #[must_use]
    pub fn rules(mut self, rules: Rules) -> Self {
        self.rules.extend(rules);
        self
    }

    /// Lets reports show the [credentials](crate::credential) outside Secrets, such as a password
    /// in an environment variable. A Secret's own values stay hidden.
    #[must_use]
    pub fn show_credentials(mut self, show: bool) -> Self {
        self.shows_credentials = show;
        self
    }

    /// Adds the schema of a custom resource, in place of any earlier one for the same kind.
    ///
    /// # Errors
    /// If the value is not an `apiextensions.k8s.io/v1` CustomResourceDefinition.
    pub fn crd(mut self, definition: &Value) -> Result<Self, Error> {
        let crd =
            Crd::parse(definition).map_err(|cause| Error::new(cause).about(ErrorKind::Crd))?;
        self.crds.retain(|(known, _)| (known.group(), known.kind()) != (crd.group(), crd.kind()));
        let versions = json::items(&definition["spec"]["versions"]).iter();
        let hashes = versions.map(|version| fingerprint::of_spelling(&version["schema"]));
        self.crds.push((Arc::new(crd), hashes.fold(1, fingerprint::chain)));
        Ok(self)
    }

    /// Turns on a platform's built-in rules, even for objects that lack its marker.
    ///
    /// # Errors
    /// If the name is not `gke-autopilot`, `aks`, `openshift` or `rancher`.
    pub fn profile(mut self, name: &str) -> Result<Self, Error> {
        let names = || PROFILES.iter().map(|profile| profile.name);
        self.profiles.push(
            names()
                .find(|known| *known == name)
                .ok_or_else(|| unknown("profile", name, names()).about(ErrorKind::Profile))?,
        );
        Ok(self)
    }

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
        self.compare_values(&to_value("desired", desired)?, &to_value("live", live)?)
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
        schema::check_writable(self, Identity::of(desired, live)?, desired)?;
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
        let Analysis { mut report, relies_on_admission, old_record, .. } =
            analysis::run(self, desired, live, inputs)?;
        if relies_on_admission && old_record.is_some_and(|record| !record.admitted.is_empty()) {
            report.notes.push(notes::ADMISSION_NOT_ASKED.to_owned());
        }
        report.notes.extend(report.loses_claims_unasked().then(|| notes::CLAIMS_UNASKED.into()));
        Ok(report)
    }

    pub(crate) fn writer(&self) -> &str {
        self.field_manager.as_deref().unwrap_or(DEFAULT_MANAGER)
    }

    pub(crate) fn manager(&self, for_writing: bool) -> Option<&str> {
        if for_writing { Some(self.writer()) } else { self.field_manager.as_deref() }
    }

    pub(crate) fn slot(&self, identity: Identity<'_>) -> Slot<'_> {
        if let Some(shape) = schema::builtin(identity.api_version, identity.kind) {
            return Slot::root(shape, false);
        }
        let shape = self.crd_of(identity).and_then(|(crd, _)| crd.shape(identity.version()));
        Slot::root(shape.unwrap_or(schema::unknown_kind()), true)
    }

    /// `None` if the CRD is not at hand.
    pub(crate) fn schema_hash(&self, identity: Identity<'_>) -> Option<u64> {
        self.crd_of(identity).map(|(_, hash)| *hash)
    }

    fn crd_of(&self, identity: Identity<'_>) -> Option<&(Arc<Crd>, u64)> {
        let kind = (identity.group(), identity.kind);
        self.crds.iter().find(|(crd, _)| (crd.group(), crd.kind()) == kind)
    }

    /// The platform's rules come first, so that the user's win.
    pub(crate) fn rules_for<'c>(&'c self, live: &'c Value) -> impl Iterator<Item = &'c Rules> {
        static PARSED: OnceLock<Vec<OnceLock<Rules>>> = OnceLock::new();
        let parsed = PARSED.get_or_init(|| PROFILES.iter().map(|_| OnceLock::new()).collect());
        let live = Markers::new(live);
        (PROFILES.iter().zip(parsed))
            .filter(move |(profile, _)| {
                self.profiles.contains(&profile.name) || (profile.is_detected)(&live)
            })
            .map(|(profile, rules)| {
                rules.get_or_init(|| {
                    Rules::of_profile(profile.name, profile.rules).unwrap_or_default()
                })
            })
            .chain([&self.rules])
    }
}

impl fmt::Debug for Comparer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Comparer")
            .field("field_manager", &self.field_manager)
            .field("rules", &self.rules)
            .field("crds", &self.crds.iter().map(|(crd, _)| crd.kind()).collect::<Vec<_>>())
            .field("profiles", &self.profiles)
            .field("shows_credentials", &self.shows_credentials)
            .finish()
    }
}

/// A serializer's message could quote a value, so it is not passed on.
fn to_value(side: &str, object: &impl Serialize) -> Result<Value, Error> {
    serde_json::to_value(object)
        .map_err(|_| Error::new(format!("the {side} object cannot be written as JSON")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_profile_parses() {
        for profile in PROFILES {
            let rules = Rules::of_profile(profile.name, profile.rules).unwrap();
            assert!(rules.iter().next().is_some(), "{} is empty", profile.name);
        }
    }
}
