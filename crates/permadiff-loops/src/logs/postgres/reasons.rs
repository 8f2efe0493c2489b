//! Turns the sentences that follow `reason:` into the fields that they blame.
//!
//! The wording shifts from release to release, so each field is known by a phrase.

use permadiff::{Path, Segment};
use serde_json::Value;

use crate::logs::go;
use crate::logs::mismatch::Mismatch;

/// Stands for the path of the pod template, which depends on the kind.
const TEMPLATE: &str = "template.";

/// The first phrase that occurs wins.
const FIELDS: &[(&str, &str)] = &[
    ("annotations for volume", "spec.volumeClaimTemplates[*].metadata.annotations"),
    ("name for volume", "spec.volumeClaimTemplates[*].metadata.name"),
    ("specification for volume", "spec.volumeClaimTemplates[*].spec"),
    ("volumeclaimtemplates", "spec.volumeClaimTemplates"),
    ("template metadata annotations", "template.metadata.annotations"),
    ("pod template annotations", "template.metadata.annotations"),
    ("annotation", "metadata.annotations"),
    ("metadata labels", "template.metadata.labels"),
    ("template labels", "template.metadata.labels"),
    ("labels", "metadata.labels"),
    ("ownerreferences", "metadata.ownerReferences"),
    ("owner references", "metadata.ownerReferences"),
    ("number of replicas", "spec.replicas"),
    ("numberofinstances", "spec.replicas"),
    ("pod management policy", "spec.podManagementPolicy"),
    ("retention policy", "spec.persistentVolumeClaimRetentionPolicy"),
    ("selector", "spec.selector"),
    ("serviceaccountname", "template.spec.serviceAccountName"),
    ("terminationgraceperiodseconds", "template.spec.terminationGracePeriodSeconds"),
    ("affinity", "template.spec.affinity"),
    ("topologyspreadconstraints", "template.spec.topologySpreadConstraints"),
    ("tolerations", "template.spec.tolerations"),
    ("security context", "template.spec.securityContext"),
    ("priority class", "template.spec.priorityClassName"),
    ("volumes contains", "template.spec.volumes"),
    ("initcontainers", "template.spec.initContainers"),
    ("container", "template.spec.containers"),
    ("image", "template.spec.containers[0].image"),
    ("resources", "template.spec.containers[0].resources"),
    ("'s env ", "template.spec.containers[0].env"),
    ("pooler schema", "template.spec.containers[0].env"),
    ("pooler user", "template.spec.containers[0].env"),
    ("loadbalancersourcerange", "spec.loadBalancerSourceRanges"),
    ("externaltrafficpolicy", "spec.externalTrafficPolicy"),
    ("nodeport", "spec.ports[*].nodePort"),
    ("'s type", "spec.type"),
    ("schedule", "spec.schedule"),
    ("ttlsecondsafterfinished", "spec.jobTemplate.spec.ttlSecondsAfterFinished"),
    ("failedjobshistorylimit", "spec.failedJobsHistoryLimit"),
    ("successfuljobshistorylimit", "spec.successfulJobsHistoryLimit"),
    (" spec ", "spec"),
];

const CONTAINER_FIELDS: &[(&str, &str)] = &[
    ("name", "name"),
    ("image", "image"),
    ("ports", "ports"),
    ("resources", "resources"),
    ("environment sources", "envFrom"),
    ("environment", "env"),
    ("security context", "securityContext"),
    ("volume mounts", "volumeMounts"),
    ("readiness probe", "readinessProbe"),
    ("liveness probe", "livenessProbe"),
];

/// A field that the operator gives as a reason for its write.
pub(super) struct BlamedField {
    /// With values, if the sentence quotes them.
    pub mismatch: Mismatch,
    /// Which container, in the live object.
    pub container: Option<usize>,
}

/// The API version and kind that a reason is about, if it is one of the operator's own.
pub(super) fn subject(reason: &str) -> Option<(&'static str, &'static str)> {
    let opening = reason.split([':', '"', '(']).next()?.to_ascii_lowercase();
    let has = |word: &str| opening.contains(word);
    match () {
        () if reason.starts_with("lazy Spilo update") || opening.starts_with("new statefulset") => {
            Some(("apps/v1", "StatefulSet"))
        }
        () if !opening.starts_with("new ") && !opening.starts_with("logical backup") => None,
        () if has("service") => Some(("v1", "Service")),
        () if has("pdb") => Some(("policy/v1", "PodDisruptionBudget")),
        () if has("job") || has("logical backup") => Some(("batch/v1", "CronJob")),
        () => None,
    }
}

pub(super) fn blames(kind: &str, reason: &str) -> Vec<BlamedField> {
    let template =
        if kind == "CronJob" { "spec.jobTemplate.spec.template." } else { "spec.template." };
    let containers = container_blames(template, reason);
    if !containers.is_empty() {
        return containers;
    }
    // Only the words before the verb name the field. The rest may quote any value.
    let lower = reason.to_ascii_lowercase();
    let opening =
        [" not match", "n't match", " different"].iter().filter_map(|verb| lower.find(verb)).min();
    let opening = &lower[..opening.unwrap_or(lower.len())];
    let named = FIELDS.iter().find(|(phrase, _)| opening.contains(phrase));
    let path = named.map(|(_, path)| {
        path.strip_prefix(TEMPLATE).map_or((*path).to_owned(), |rest| format!("{template}{rest}"))
    });
    let Some(path) = path.and_then(|path| path.parse::<Path>().ok()) else { return Vec::new() };

    let mut mismatches = match (path.last_field(), quoted(reason).as_slice()) {
        ("annotations", _) => annotation_changes(&path, reason),
        ("type" | "schedule" | "image", [(_, desired), (_, live)]) => {
            vec![Mismatch::changed(path.clone(), live.as_str().into(), desired.as_str().into())]
        }
        _ => having_and_required(&path, reason).into_iter().collect(),
    };
    if mismatches.is_empty() {
        mismatches.push(Mismatch::without_values(path));
    }
    mismatches.into_iter().map(|mismatch| BlamedField { mismatch, container: None }).collect()
}

/// Reads each `containers's NAME (index N) FIELD`, or the older `container N FIELD`.
fn container_blames(template: &str, reason: &str) -> Vec<BlamedField> {
    let marker = if reason.contains(" (index ") { " (index " } else { "'s container " };
    let list = if reason.contains("initContainers") { "initContainers" } else { "containers" };
    let blames = reason.match_indices(marker).filter_map(|(start, _)| {
        let (index, property) = reason[start + marker.len()..].split_once(' ')?;
        let item = match index.strip_suffix(')') {
            Some(_) => Segment::Item(vec![(
                "name".to_owned(),
                reason[..start].rsplit(' ').next()?.to_owned(),
            )]),
            None => Segment::Index(index.parse().ok()?),
        };
        let list: Path = format!("{template}spec.{list}").parse().ok()?;
        let field = CONTAINER_FIELDS.iter().find(|(phrase, _)| property.starts_with(phrase));
        let field = field.map(|(_, field)| Segment::Field((*field).into()));
        let path = list.segments().iter().cloned().chain([item]).chain(field).collect();
        Some(BlamedField {
            mismatch: Mismatch::without_values(path),
            container: index.trim_end_matches(')').parse().ok(),
        })
    });
    blames.collect()
}

/// Reads `Removed "k".`, `Added "k" with value "v".` and `"k" changed from "a" to "b".`
fn annotation_changes(path: &Path, reason: &str) -> Vec<Mismatch> {
    let change = |key: &str, live: Option<&str>, desired: Option<&str>| {
        Mismatch::changed(path.child(key), live.into(), desired.into())
    };
    let strings = quoted(reason);
    let strings: Vec<(&str, &str)> =
        strings.iter().map(|(before, text)| (before.trim(), text.as_str())).collect();
    let changes = (0..strings.len()).filter_map(|start| match strings[start..] {
        [(before, key), ..] if before.ends_with("Removed") => {
            Some(change(key, Some("(a value)"), None))
        }
        [(_, key), ("with value", value), ..] => Some(change(key, None, Some(value))),
        [(_, key), ("changed from", live), ("to", desired), ..] => {
            Some(change(key, Some(live), Some(desired)))
        }
        [(_, key), ("annotation value", desired), (_, live), ..] => {
            Some(change(key, Some(live), Some(desired)))
        }
        _ => None,
    });
    changes.collect()
}

fn having_and_required(path: &Path, reason: &str) -> Option<Mismatch> {
    let (live, desired) = reason.split_once("(having ")?.1.split_once(", required ")?;
    Some(Mismatch::changed(
        path.clone(),
        Value::from(live),
        desired.trim_end_matches([')', ']', ' ']).into(),
    ))
}

/// Each quoted string, with the text before it. Older releases use single quotes.
fn quoted(sentence: &str) -> Vec<(&str, String)> {
    let mut strings = Vec::new();
    let mut rest = sentence;
    while let Some(start) = [" \"", " '"].iter().filter_map(|quote| rest.find(quote)).min() {
        let (before, inside) = (&rest[..start], &rest[start + 2..]);
        let (text, after) = match rest[start..].starts_with(" '") {
            true => inside
                .split_once('\'')
                .map_or((inside.to_owned(), None), |(text, after)| (text.to_owned(), Some(after))),
            false => go::unquote(inside),
        };
        strings.push((before, text));
        rest = after.unwrap_or_default();
    }
    strings
}
