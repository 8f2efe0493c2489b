//! `diff --live`: both sides come from files.

use std::collections::HashSet;
use std::process::ExitCode;

use anyhow::Result;
use permadiff::Comparer;
use serde_json::Value;

use super::DiffArgs;
use super::output::Pair;
use crate::input::{self, Id, Index, Object};
use crate::print;

pub(super) fn run(args: &DiffArgs, desired: Vec<Object>) -> Result<ExitCode> {
    let namespace = args.cluster.namespace.as_deref();
    let desired = input::index_in(desired, namespace)?;
    let live = Index::new(input::read_any(&args.live)?)?;
    let previous = args.previous.read(&desired, namespace)?;
    let comparer = args.compare.configure(with_bundled_crds(&desired, &live)?)?;

    // A pairing that is in doubt stops the run before any output.
    let counterparts =
        desired.objects().iter().map(|object| live.find(object)).collect::<Result<Vec<_>>>()?;
    let mut output = args.output(&desired);
    for (object, counterpart) in desired.objects().iter().zip(counterparts) {
        if let Some(slip) = mismatch(&object.id, counterpart, &live) {
            print::warning(format_args!("{object} {slip}"));
        }
        let live = counterpart.map_or(Ok(Value::Null), Object::value)?;
        output.add(
            object,
            Ok(Pair { comparer: comparer.clone(), desired: object.value()?, live }),
            &previous,
        )?;
    }
    output.finish()
}

/// A comparer that knows the CRDs which came with the objects, as they do in many charts.
pub fn with_bundled_crds(desired: &Index, live: &Index) -> Result<Comparer> {
    let groups: HashSet<&str> = desired.objects().iter().map(|object| object.id.group()).collect();
    let is_used = |crd: &&Object| {
        crd.id.is_crd()
            && crd.id.name.split_once('.').is_some_and(|(_, group)| groups.contains(group))
    };
    let mut comparer = Comparer::new();
    for crd in live.objects().iter().chain(desired.objects()).filter(is_used) {
        match comparer.clone().crd(&crd.value()?) {
            Ok(wiser) => comparer = wiser,
            Err(error) => print::warning(format_args!("{crd} is not used as a schema: {error}")),
        }
    }
    Ok(comparer)
}

/// A likely slip in why an object has this counterpart, or none.
fn mismatch(id: &Id, counterpart: Option<&Object>, live: &Index) -> Option<String> {
    if let Some(other) = counterpart {
        let (ours, theirs) = (&id.api_version, &other.id.api_version);
        // The library converts an autoscaler from one version to the other.
        let has_moved_fields = ours != theirs && id.kind != "HorizontalPodAutoscaler";
        return has_moved_fields.then(|| format!("is {ours}, but {} is {theirs}; fields that moved between the versions show as changes", other.origin));
    }
    if id.is_impossible_kind() {
        return Some(format!(
            "has a kind that {} is not known to have; check the spelling and the apiVersion",
            id.api_version
        ));
    }
    if let Some(namespace) = live.some_namespace_of(id) {
        return Some(format!(
            "has no live counterpart, but there is one of that name in {namespace}"
        ));
    }
    match live.objects() {
        [only] if only.id.kind.eq_ignore_ascii_case(&id.kind) => Some(format!(
            "is not compared with {only}; objects pair by group, kind, namespace and name"
        )),
        _ => None,
    }
}
