//! What the owner's next write does to an edit, if the manifest stays as it is.

use permadiff::object::is_secret;
use permadiff::ownership::{Entry, Held};
use permadiff::{Path, Segment};
use serde_json::Value;

use super::intent::Intent;
use super::read::id_of;
use super::report::{Action, Edit, NextWrite, Source};

/// `holder` is the person's entry that holds the place, if one does.
pub fn of(
    edit: &Edit,
    holder: Option<&(&Entry<'_>, Held)>,
    intent: &Intent<'_>,
    live: &Value,
) -> NextWrite {
    let Some(manifest) = &intent.manifest else {
        return without_manifest(edit, holder.map(|(entry, _)| *entry), intent, live);
    };
    let id = id_of(live);
    let is_custom = permadiff::is_namespaced(&id.api_version, &id.kind).is_none();
    let atomic = match holder {
        Some((_, Held::Within(path))) => path.get(manifest),
        _ => None,
    };
    let is_declared = matches!(edit.action, Action::Changed | Action::Removed);

    if intent.is_server_side {
        // The server sees no conflict between `data` and the `stringData` that overwrites it.
        let is_plain_text = is_secret(&id.api_version, &id.kind)
            && edit.path.fields().next() == Some("data")
            && manifest["stringData"].get(edit.path.last_field()).is_some();
        // Flux always forces its upgrades.
        let is_forced = intent.owner.manager.as_deref() == Some("helm-controller");
        return match (is_declared || atomic.is_some(), holder) {
            (false, _) => NextWrite::Keeps,
            (true, Some(_)) if !is_plain_text && !is_forced => NextWrite::Conflicts,
            (true, _) => NextWrite::Undoes,
        };
    }
    // Helm patches a custom resource by what differs between two manifests, and never looks at live.
    if is_custom && intent.owner.intent == Source::Helm {
        return NextWrite::Keeps;
    }
    // A patch merges maps, but replaces an atomic list, and every list of a custom resource.
    let is_replaced = match is_custom {
        true => first_list(&edit.path).is_some_and(|list| list.get(manifest).is_some()),
        false => atomic.is_some_and(|value| !value.is_object()),
    };
    if is_declared || is_replaced { NextWrite::Undoes } else { NextWrite::Keeps }
}

fn without_manifest(
    edit: &Edit,
    holder: Option<&Entry<'_>>,
    intent: &Intent<'_>,
    live: &Value,
) -> NextWrite {
    // Flux takes kubectl's fields over before it applies, unless the object opts out.
    let opts_out = ["labels", "annotations"].iter().any(|map| {
        ["kustomize.toolkit.fluxcd.io/ssa", "kustomize.toolkit.fluxcd.io/reconcile"]
            .iter()
            .any(|key| live["metadata"][map].get(key).is_some())
    });
    let is_taken_over = intent.owner.manager.as_deref() == Some("kustomize-controller")
        && !opts_out
        && holder
            .is_some_and(|it| it.manager().starts_with("kubectl") && !it.is_through_subresource());
    match (intent.owner.intent, edit.action) {
        _ if is_taken_over => NextWrite::Undoes,
        (Source::Record, Action::Changed | Action::Removed) => NextWrite::Undoes,
        (Source::Record, Action::Added) => NextWrite::Keeps,
        _ => NextWrite::Unknown,
    }
}

fn first_list(path: &Path) -> Option<Path> {
    path.segments().iter().position(Segment::is_item).map(|depth| path.prefix(depth))
}
