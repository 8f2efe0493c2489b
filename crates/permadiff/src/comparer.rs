//! What stays the same from one comparison to the next.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::error::unknown;
use crate::evidence::DEFAULT_MANAGER;
use crate::identity::Identity;
use crate::meaning::{Slot, fingerprint};
use crate::schema::{self, Crd, Markers, PROFILES};
use crate::{Error, ErrorKind, Rules, json};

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

    /// Whether a kind is built in, or its [CRD](Self::crd) was added.
    pub fn has_schema(&self, api_version: &str, kind: &str) -> bool {
        let identity = Identity { api_version, kind, namespace: None, name: "" };
        schema::builtin(api_version, kind).is_some() || self.crd_of(identity).is_some()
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
