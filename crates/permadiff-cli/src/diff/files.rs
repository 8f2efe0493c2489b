//! `diff --live`: both sides come from files.

use std::collections::HashSet;
use std::process::ExitCode;

use anyhow::Result;
use permadiff::Comparer;
use serde_json::Value;

use super::DiffArgs;
use super::output::Pair;
use crate::input::{self, Index, Object};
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
        warn_of_mismatch(object, counterpart, &live);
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
fn with_bundled_crds(desired: &Index, live: &Index) -> Result<Comparer> {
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

/// Points out a likely slip in how the live file was made.
fn warn_of_mismatch(object: &Object, counterpart: Option<&Object>, live: &Index) {
    match counterpart {
        Some(other) if other.id.api_version != object.id.api_version => {
            print::warning(format_args!(
                "{object} is {}, but {} is {}; fields that moved between the versions show as changes",
                object.id.api_version, other.origin, other.id.api_version
            ))
        }
        Some(_) => {}
        None => {
            if let Some(namespace) = live.namespaces_of(&object.id).first() {
                print::warning(format_args!(
                    "{object} has no live counterpart, but there is one of that name in {namespace}"
                ));
            } else if let [only] = live.objects()
                && only.id.kind == object.id.kind
            {
                print::warning(format_args!(
                    "{object} is not compared with {only}; objects pair by group, kind, namespace and name"
                ));
            }
        }
    }
}
