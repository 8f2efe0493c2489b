//! Finds an object's owner, and the best evidence of what that owner wants.

use permadiff::annotations::LAST_APPLIED;
use permadiff::object::controller;
use permadiff::ownership::{self, Entry, Holdings};
use permadiff_loops::why::Writer;
use serde_json::Value;

use super::read::Live;
use super::report::{Owner, Source};
use super::writers::{is_creation, is_git_ops_apply, is_kubectl_apply};

const RELEASE_NAME: &str = "meta.helm.sh/release-name";

pub struct Intent<'a> {
    pub owner: Owner,
    /// What the owner last sent, if the cluster keeps it.
    pub manifest: Option<Value>,
    /// Whether the owner writes by server-side apply.
    pub is_server_side: bool,
    pub owners: Vec<&'a Entry<'a>>,
    pub people: Vec<&'a Entry<'a>>,
    pub programs: Vec<&'a Entry<'a>>,
}

impl<'a> Intent<'a> {
    pub fn find(
        object: &Live,
        entries: &'a [Entry<'a>],
        holdings: &Holdings<'_>,
        is_person: &dyn Fn(&str) -> bool,
    ) -> Self {
        let sort = |source, manifest, is_owner: &dyn Fn(&Entry<'_>) -> bool| {
            let (owners, others): (Vec<_>, Vec<_>) = entries.iter().partition(|it| is_owner(it));
            let (people, programs) = others.into_iter().partition(|it| is_person(it.manager()));
            let main = largest(owners.iter().copied());
            let manager = main.map(|entry| entry.manager().to_owned());
            let is_server_side = owners.iter().any(|entry| entry.is_apply());
            let owner = Owner { manager, intent: source, release: None };
            Self { owner, manifest, is_server_side, owners, people, programs }
        };
        let programs =
            || entries.iter().filter(|it| !it.is_through_subresource() && !is_person(it.manager()));
        let git_ops = largest(programs().filter(|it| is_git_ops_apply(it)));
        let is_helm = |entry: &Entry<'_>| {
            !is_person(entry.manager())
                && (entry.manager().contains("helm") || entry.holds_annotation(RELEASE_NAME))
        };

        // The cluster may no longer serve the API version of an old manifest.
        let is_comparable = |manifest: &Value| manifest["apiVersion"] == object.value["apiVersion"];

        // A release may be left over from before Argo CD or Flux took its objects over.
        if let Some(rendered) = object.rendered.as_ref().filter(|_| git_ops.is_none_or(is_helm))
            && let Some((release, manifest)) = nearest(&rendered.manifests, object)
            && is_comparable(manifest)
        {
            let mut intent = sort(Source::Helm, Some(manifest.clone()), &is_helm);
            intent.owner.release = Some(release.clone());
            return Self { is_server_side: rendered.is_server_side, ..intent };
        }

        // Whoever runs `kubectl apply` on an object of one of these goes behind its back.
        let kubectl = largest(entries.iter().filter(|entry| is_kubectl_apply(entry)));
        let operator = largest(programs()).filter(|entry| {
            controller(&object.value).is_some()
                && kubectl.is_none_or(|kubectl| kubectl.field_count() < entry.field_count())
        });
        let helm = programs().find(|entry| is_installer(entry));
        let program = git_ops.or(helm).or(operator).map(Entry::manager);

        if let Some(keeper) = holdings.record_keeper() {
            let is_predecessor = |it: &Entry<'_>| program.is_none() && is_kubectl_apply(it);
            let mut intent =
                sort(Source::Record, None, &|it| it.manager() == keeper || is_predecessor(it));
            intent.owner.manager = Some(keeper.to_owned());
            return intent;
        }
        let applier = entries.iter().find(|entry| entry.holds_annotation(LAST_APPLIED));
        let is_declared = |entry: &Entry<'_>| match program {
            Some(name) => entry.manager() == name,
            None => is_kubectl_apply(entry),
        };
        // `kubectl replace` rewrites the annotation too, with the edit in it.
        let is_applier = |entry: &Entry<'_>| {
            let may_apply = !is_person(entry.manager()) || is_creation(entry, &object.value);
            is_declared(entry)
                || (program.is_none() && may_apply && entry.holds_annotation(LAST_APPLIED))
        };
        let is_current = applier.is_none_or(|applier| {
            is_applier(applier) && !programs().any(|entry| supersedes(entry, applier))
        });
        if let Some(manifest) =
            last_applied(&object.value).filter(|it| is_current && is_comparable(it))
        {
            return sort(Source::LastApplied, Some(manifest), &is_applier);
        }
        let main = largest(programs()).filter(|_| program.is_none() && kubectl.is_none());
        let is_main = |entry: &Entry<'_>| main.is_some_and(|it| it.manager() == entry.manager());
        sort(Source::ManagedFields, None, &|entry| is_declared(entry) || is_main(entry))
    }

    /// The person's entry that made the object, unless a manifest has taken it over since.
    pub fn creation_by_hand(&self, object: &Value) -> Option<&'a Entry<'a>> {
        let deploys = |entry: &&Entry<'_>| {
            is_git_ops_apply(entry) || Writer::named(entry.manager()).is_deliberate()
        };
        let is_adopted =
            self.owner.intent != Source::ManagedFields || self.owners.iter().any(deploys);
        self.people.iter().copied().find(|entry| !is_adopted && is_creation(entry, object))
    }
}

/// Controllers copy Helm's annotations to the objects that they make, so the name counts too.
fn is_installer(entry: &Entry<'_>) -> bool {
    entry.manager().contains("helm") && entry.holds_annotation(RELEASE_NAME)
}

/// Server-side apply under another name leaves the last-applied annotation as it was. A controller
/// that applies a few fields is no such successor.
fn supersedes(entry: &Entry<'_>, applier: &Entry<'_>) -> bool {
    entry.is_apply()
        && entry.time() >= applier.time()
        && entry.field_count() * 3 >= applier.field_count()
}

fn largest<'e>(entries: impl Iterator<Item = &'e Entry<'e>>) -> Option<&'e Entry<'e>> {
    entries.max_by_key(|entry| entry.field_count())
}

fn nearest<'m, R>(manifests: &'m [(R, Value)], object: &Live) -> Option<&'m (R, Value)> {
    let distance = |(_, manifest): &&(R, Value)| {
        let report = object.comparer.compare_with_previous(manifest, &object.value, manifest);
        report.map_or(usize::MAX, |report| report.changes().len())
    };
    if let [only] = manifests { Some(only) } else { manifests.iter().min_by_key(distance) }
}

/// The manifest in the annotation, unless that was copied from another object.
pub fn last_applied(object: &Value) -> Option<Value> {
    let manifest: Value = object["metadata"]["annotations"][LAST_APPLIED].as_str()?.parse().ok()?;
    let (sent, live) = (&manifest["metadata"], &object["metadata"]);
    let is_here = [sent, live].iter().any(|it| it["namespace"].as_str().is_none_or(str::is_empty))
        || sent["namespace"] == live["namespace"];
    (manifest["kind"] == object["kind"] && sent["name"] == live["name"] && is_here)
        .then_some(manifest)
}

/// Where the object's release may be stored. Flux stores it beside the HelmRelease.
pub fn release_namespaces(object: &Value) -> impl Iterator<Item = &str> {
    let metadata = &object["metadata"];
    let own = metadata["annotations"]["meta.helm.sh/release-namespace"].as_str();
    let is_installed = own.is_some() && ownership::entries(object).iter().any(is_installer);
    let flux = metadata["labels"]["helm.toolkit.fluxcd.io/namespace"].as_str();
    own.into_iter().chain(flux).filter(move |_| is_installed)
}
