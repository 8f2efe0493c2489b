//! `diff --base`: a preview of the step from one render to the next, with no cluster.

use std::collections::HashSet;
use std::process::ExitCode;

use anyhow::{Context, Result};
use permadiff::{Comparer, Reason, Verdict, object};
use serde_json::{Value, json};

use super::{DiffArgs, with_bundled_crds};
use crate::helm;
use crate::input::{self, Object};
use crate::preview::{Hook, Outcome, Preview};
use crate::print;

pub(super) fn run(args: &DiffArgs) -> Result<ExitCode> {
    let format = args.report.output.of_reports().context("--base cannot be used with -o patch")?;
    // A chart may put objects into several namespaces, so `-n` only fills in a missing one.
    let namespace = args.cluster.namespace.as_deref();
    let new = input::index_in(args.desired.read(None)?, namespace)?;
    let old = input::index_in(input::read_any(&args.base)?, namespace)?;
    let comparer = args.compare.configure(with_bundled_crds(&new, &old)?)?;

    let mut preview = Preview::default();
    let mut still_rendered = HashSet::new();
    for object in new.objects() {
        let before = old.find(object)?;
        still_rendered.extend(before.map(|it| &it.id));
        let before = before.map_or(Ok(Value::Null), Object::value)?;
        add_rendered(&mut preview, &comparer, object, before)?;
    }
    for object in old.objects().iter().filter(|it| !still_rendered.contains(&it.id)) {
        let value = object.value()?;
        if helm::is_kept(&value) {
            preview.kept.push(object.id.clone());
        } else if !is_hook(&value) {
            preview.add(object, Outcome::deleted(value));
        }
    }
    preview.finish(format, args.report.verbose, &args.fail_on)
}

fn add_rendered(
    preview: &mut Preview,
    comparer: &Comparer,
    object: &Object,
    mut old: Value,
) -> Result<()> {
    let mut new = object.value()?;
    let events = helm::hook_events(&new);
    // No deployment runs these, and many have a random name.
    if !events.is_empty() && events.iter().all(|event| event.starts_with("test")) {
        return Ok(());
    }
    if object.id.kind == "PersistentVolumeClaim" && !old.is_null() {
        assume_bound(&mut old, &mut new);
    }
    let checked = comparer.check_types_as_server(&new).map_err(Into::into);
    let outcome = checked.and_then(|()| Outcome::rendered(comparer, old, new)).map(|mut it| {
        // A hook is deleted and created again, so no field of it is immutable.
        if is_hook(&it.new) {
            it.report.assume_accepted(&it.new, &it.old);
        }
        preview.caveats.extend(caveat(&it));
        it
    });
    preview.add(object, outcome);
    let (kind, name) = (object.id.kind.clone(), object.id.name.clone());
    preview.hooks.extend(helm::hook_at(Hook { kind, name, events }, &helm::UPGRADE_EVENTS));
    Ok(())
}

fn is_hook(object: &Value) -> bool {
    !helm::hook_events(object).is_empty()
        || object["metadata"]["annotations"]["argocd.argoproj.io/hook"].is_string()
}

/// A claim that is deployed has a volume and, as a rule, the default class. So it may grow.
fn assume_bound(old: &mut Value, new: &mut Value) {
    old["status"] = json!({"phase": "Bound"});
    let lacks_class =
        |claim: &Value| claim["spec"].is_object() && claim["spec"]["storageClassName"].is_null();
    if lacks_class(old) && lacks_class(new) {
        for claim in [old, new] {
            claim["spec"]["storageClassName"] = "default".into();
        }
    }
}

/// Why an object that shows no change may change all the same.
fn caveat(outcome: &Outcome) -> Option<String> {
    let (report, subject) = (&outcome.report, print::subject(&outcome.report));
    if object::is_secret(report.api_version(), report.kind()) {
        [&outcome.new, &outcome.old].into_iter().flat_map(permadiff::masked_keys).next()?;
        return Some(format!("{subject} has masked values, which are not comparable."));
    }
    let ruled = outcome.ignored_in_template().find(|it| it.reason() == Reason::Rule)?;
    (report.verdict() < Verdict::Roll).then(|| {
        format!(
            "A rule hides a change of {} in {subject}. A tool that writes it restarts the pods.",
            ruled.path()
        )
    })
}
