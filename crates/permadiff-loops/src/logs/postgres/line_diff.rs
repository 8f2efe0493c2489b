//! Reads the diff that the operator has logged since v1.6.0: the changed lines of two indented
//! JSON texts, with no context, no quotes and no paths.
//!
//! A line's depth and key nearly always tell which part of a StatefulSet it is from.

use permadiff::credential::HIDDEN;
use permadiff::{Path, may_be_default};
use serde_json::Value;

use crate::logs::mismatch::{Mismatch, MismatchKind};
use crate::logs::sync_history::overlap;
use crate::shown::showable;

const CONTAINERS: &str = "spec.template.spec.containers";
const MAX_NESTING: usize = 8;

/// Each part, with the `depth:key` of its lines. `-` is a list item without a key, and `*` any key
/// that no other part claims.
const PARTS: &[(&str, &str)] = &[
    ("spec.replicas", "1:replicas"),
    ("spec.podManagementPolicy", "1:podManagementPolicy"),
    (
        "spec.persistentVolumeClaimRetentionPolicy",
        "1:persistentVolumeClaimRetentionPolicy 2:whenDeleted 2:whenScaled",
    ),
    (
        "spec.template.spec.affinity.**.matchExpressions",
        "10:key 10:operator 10:values 11:- 8:matchExpressions 9:key 9:operator 9:values 10:-",
    ),
    (
        "spec.template.spec.affinity",
        "3:affinity 4:nodeAffinity 4:podAffinity 4:podAntiAffinity 5:requiredDuringSchedulingIgnoredDuringExecution \
         5:preferredDuringSchedulingIgnoredDuringExecution 6:nodeSelectorTerms 7:weight 7:preference 7:podAffinityTerm \
         7:labelSelector 7:topologyKey 8:topologyKey 8:matchLabels 9:* 10:*",
    ),
    ("spec.template.spec.containers[*].image", "5:image"),
    ("spec.template.spec.containers[*].name", "5:name"),
    ("spec.template.spec.containers[*].command", "5:command 5:args 6:-"),
    (
        "spec.template.spec.containers[*].resources",
        "5:resources 6:limits 6:requests 7:cpu 7:memory 7:ephemeral-storage 7:*",
    ),
    (
        "spec.template.spec.containers[*].env",
        "5:env 7:name 7:value 7:valueFrom 8:secretKeyRef 8:configMapKeyRef 8:fieldRef 8:resourceFieldRef 9:name 9:key \
         9:apiVersion 9:fieldPath 9:divisor 9:resource 9:optional",
    ),
    (
        "spec.template.spec.containers[*].envFrom",
        "5:envFrom 7:secretRef 7:configMapRef 7:prefix 8:name",
    ),
    (
        "spec.template.spec.containers[*].ports",
        "5:ports 7:containerPort 7:hostPort 7:protocol 7:name",
    ),
    (
        "spec.template.spec.containers[*].volumeMounts",
        "5:volumeMounts 7:mountPath 7:subPath 7:subPathExpr 7:readOnly 7:name",
    ),
    (
        "spec.template.spec.containers[*].securityContext",
        "5:securityContext 6:capabilities 6:privileged 6:allowPrivilegeEscalation 6:readOnlyRootFilesystem 6:runAsUser \
         6:runAsGroup 6:runAsNonRoot 6:procMount 6:seccompProfile 6:seLinuxOptions 7:add 7:drop 7:type 8:-",
    ),
    ("spec.template.spec.containers[*].readinessProbe", PROBE),
    ("spec.template.spec.containers[*].livenessProbe", PROBE),
    (
        "spec.template.spec.securityContext",
        "3:securityContext 4:seccompProfile 4:fsGroup 4:fsGroupChangePolicy 4:runAsUser 4:runAsGroup 4:runAsNonRoot \
         4:supplementalGroups 4:seLinuxOptions 4:sysctls 5:type",
    ),
    (
        "spec.template.spec.tolerations",
        "3:tolerations 5:key 5:operator 5:value 5:effect 5:tolerationSeconds",
    ),
    (
        "spec.template.spec.topologySpreadConstraints",
        "3:topologySpreadConstraints 5:maxSkew 5:topologyKey 5:whenUnsatisfiable",
    ),
    (
        "spec.template.spec.volumes",
        "3:volumes 5:name 5:emptyDir 5:secret 5:configMap 5:projected 5:hostPath 5:persistentVolumeClaim 6:medium \
         6:secretName 6:defaultMode 6:claimName",
    ),
    ("spec.template.spec.serviceAccountName", "3:serviceAccountName"),
    ("spec.template.spec.priorityClassName", "3:priorityClassName"),
    ("spec.template.spec.terminationGracePeriodSeconds", "3:terminationGracePeriodSeconds"),
    ("spec.template.metadata.annotations", "3:annotations 4:*"),
    ("spec.template.metadata.labels", "3:labels 4:*"),
    ("spec.selector", "2:matchLabels 3:*"),
    (
        "spec.volumeClaimTemplates[*].spec",
        "4:accessModes 4:resources 4:selector 4:storageClassName 4:volumeMode 4:dataSource 6:storage 5:-",
    ),
    ("spec.volumeClaimTemplates[*].metadata.annotations", "4:annotations 5:*"),
];

const PROBE: &str = "5:readinessProbe 5:livenessProbe 6:httpGet 6:exec 6:tcpSocket 6:initialDelaySeconds 6:timeoutSeconds \
                     6:periodSeconds 6:successThreshold 6:failureThreshold 7:path 7:port 7:scheme";

/// One changed line.
pub(super) struct Line {
    live: bool,
    depth: usize,
    /// Without its comma.
    text: String,
    comma: bool,
}

impl Line {
    pub(super) fn parse(message: &str) -> Option<Self> {
        let body = message.strip_prefix(['-', '+'])?.replace('\u{a0}', " ");
        let text = body.trim();
        let indent = body.len() - body.trim_start().len();
        (indent > 0 || matches!(text, "{" | "}" | "{}" | "null")).then(|| Self {
            live: message.starts_with('-'),
            depth: indent / 2,
            text: text.strip_suffix(',').unwrap_or(text).to_owned(),
            comma: text.ends_with(','),
        })
    }

    fn member(&self) -> Option<(&str, &str)> {
        self.text
            .split_once(": ")
            .or(self.text.strip_suffix(':').map(|key| (key, "")))
            .filter(|(key, _)| !key.contains(' '))
    }

    /// Whether it is from an object's metadata, which the diff of a spec never holds.
    pub(super) fn is_bookkeeping(&self) -> bool {
        self.member().is_some_and(|(key, _)| matches!(key, "resourceVersion" | "generation"))
    }

    fn is_punctuation(&self) -> bool {
        matches!(self.text.as_str(), "{" | "}" | "[" | "]" | "{}" | "null")
    }

    fn opens(&self) -> bool {
        self.text.ends_with(": {") || self.text.ends_with(": [")
    }

    fn is_empty_member(&self) -> bool {
        self.member().is_some_and(|(_, value)| matches!(value, "{}" | "[]" | "null"))
    }

    /// The phase is that of a claim template's status, which is never compared.
    fn is_filled_in(&self) -> bool {
        self.member().is_some_and(|(key, value)| {
            (key, value) == ("phase", "Pending")
                || may_be_default("apps/v1", "StatefulSet", key, value)
        })
    }
}

/// The differences in a StatefulSet's spec. A line that fits several parts goes to a blamed one.
pub(super) fn spec(lines: &[Line], blamed: &[&Path]) -> Vec<Mismatch> {
    let parts: Vec<Path> = PARTS.iter().filter_map(|(path, _)| path.parse().ok()).collect();
    let has_depth = lines.iter().any(|line| line.depth > 0);
    let mut sorted: Vec<Vec<&Line>> = vec![Vec::new(); parts.len()];
    let mut opened: Option<(&Line, usize)> = None;
    let mut deepest_next = 0;
    for line in without_comma_changes(lines) {
        // The line that closes a block may be on both sides, and so not in the diff.
        let follows = line.depth <= deepest_next;
        deepest_next = line.depth + usize::from(line.text.ends_with(['{', '[']));
        opened = opened
            .filter(|(opener, _)| follows && opener.live == line.live && opener.depth < line.depth);
        let candidates = candidates(line, has_depth);
        let is_blamed = |part: &&usize| blamed.iter().any(|path| overlap(path, &parts[**part]));
        let own = candidates.iter().find(is_blamed).or(candidates.first()).copied();
        let Some(part) = opened.map(|(_, part)| part).or(own).filter(|_| !line.is_punctuation())
        else {
            continue;
        };
        opened = opened.or(line.opens().then_some((line, part)));
        sorted[part].push(line);
    }

    let mut mismatches: Vec<Mismatch> =
        parts.into_iter().zip(&sorted).filter_map(|(path, lines)| compare(path, lines)).collect();
    let in_container = |mismatch: &Mismatch| mismatch.path.to_string().starts_with(CONTAINERS);
    let is_moved_name = |m: &Mismatch| {
        in_container(m) && m.kind == MismatchKind::Reordered && m.path.last_field() == "name"
    };
    if let Some(names) = mismatches.iter().find(|mismatch| is_moved_name(mismatch)).cloned() {
        mismatches.retain(|mismatch| {
            !(in_container(mismatch)
                && matches!(mismatch.kind, MismatchKind::Reordered | MismatchKind::Defaulted))
        });
        mismatches.extend(CONTAINERS.parse().ok().map(|path| Mismatch { path, ..names }));
    }
    mismatches
}

/// The differences in a map, such as the object's annotations.
pub(super) fn map(path: &Path, lines: &[Line]) -> Vec<Mismatch> {
    let value = |key: &str, live: bool| {
        let mut members = lines.iter().filter(|line| line.live == live).filter_map(Line::member);
        // Where the JSON escaped a quote, only the backslash is left.
        Value::from(
            members.find(|(name, _)| *name == key).map(|(_, value)| value.replace('\\', "\"")),
        )
    };
    let keys: std::collections::BTreeSet<&str> =
        lines.iter().filter_map(Line::member).map(|(key, _)| key).collect();
    let pairs = keys.into_iter().map(|key| (key, value(key, true), value(key, false)));
    let changed = pairs.filter(|(_, live, desired)| live != desired);
    changed.map(|(key, live, desired)| Mismatch::changed(path.child(key), live, desired)).collect()
}

/// Drops lines that differ only in a trailing comma, because the member is last on one side.
fn without_comma_changes(lines: &[Line]) -> Vec<&Line> {
    let mut kept: Vec<&Line> = Vec::new();
    for line in lines {
        let twin = kept.iter().rposition(|other| {
            other.live != line.live
                && other.comma != line.comma
                && other.depth == line.depth
                && other.text == line.text
        });
        match twin.filter(|_| line.member().is_some()) {
            Some(twin) => drop(kept.remove(twin)),
            None => kept.push(line),
        }
    }
    kept
}

/// The parts that a line may belong to. If pasting has removed the indentation, its key decides.
fn candidates(line: &Line, has_depth: bool) -> Vec<usize> {
    let claims = |key: &str| {
        let fits = |signature: &str| {
            signature.split_once(':').is_some_and(|(depth, name)| {
                name == key && (!has_depth || depth.parse() == Ok(line.depth))
            })
        };
        let claiming = PARTS
            .iter()
            .enumerate()
            .filter(|(_, (_, signatures))| signatures.split_whitespace().any(fits));
        claiming.map(|(index, _)| index).collect::<Vec<_>>()
    };
    let claimed = claims(line.member().map_or("-", |(key, _)| key));
    if claimed.is_empty() && has_depth && !line.is_filled_in() { claims("*") } else { claimed }
}

fn compare(path: Path, lines: &[&Line]) -> Option<Mismatch> {
    if matches!(path.last_field(), "annotations" | "labels") {
        // One key is nearly always all that differs, and its name is what the advice needs.
        let members: Vec<Line> = lines
            .iter()
            .filter(|line| !line.opens())
            .map(|line| Line { text: line.text.clone(), ..**line })
            .collect();
        if let [only] = map(&path, &members).as_slice() {
            return Some(only.clone());
        }
    }
    let is_heading = |line: &Line| {
        (line.opens() || line.is_empty_member())
            && line.member().is_some_and(|(key, _)| key == path.last_field())
    };
    let (live, desired): (Vec<&Line>, Vec<&Line>) =
        lines.iter().filter(|line| !is_heading(line)).partition(|line| line.live);
    let (only_live, only_desired) = (surplus(&live, &desired), surplus(&desired, &live));
    let (filled_in, only_live): (Vec<&Line>, Vec<&Line>) =
        only_live.into_iter().partition(|line| {
            let is_set = |key| {
                only_desired.iter().any(|other| other.member().is_some_and(|(name, _)| name == key))
            };
            line.is_filled_in() && !line.member().is_some_and(|(key, _)| is_set(key))
        });
    let is_empty =
        |lines: &[&Line]| lines.iter().all(|line| line.opens() || line.is_empty_member());
    let found = |kind, live, desired| {
        Some(Mismatch {
            path: path.clone(),
            kind,
            live: fragment(live),
            desired: fragment(desired),
        })
    };
    if !is_empty(&only_live) || !is_empty(&only_desired) {
        Some(Mismatch::changed(path, fragment(&only_live), fragment(&only_desired)))
    } else if desired.len() > only_desired.len() {
        found(MismatchKind::Reordered, &live, &desired)
    } else if !filled_in.is_empty() {
        found(MismatchKind::Defaulted, &filled_in, &[])
    } else if !lines.is_empty() {
        found(MismatchKind::Respelled, &only_live, &only_desired)
    } else {
        None
    }
}

/// The lines of `these` that `those` lack, counting repeats.
fn surplus<'a>(these: &[&'a Line], those: &[&Line]) -> Vec<&'a Line> {
    let mut left = these.to_vec();
    for line in those {
        left.iter().position(|other| other.text == line.text).map(|index| left.remove(index));
    }
    left
}

/// The lines as one short text in YAML's flow style. What several containers share is said once.
fn fragment(lines: &[&Line]) -> Value {
    Some(flow(lines, MAX_NESTING)).filter(|text| !text.is_empty()).into()
}

fn flow(mut lines: &[&Line], nesting_left: usize) -> String {
    let mut items: Vec<String> = Vec::new();
    let mut name = None;
    while let [line, rest @ ..] = lines {
        let is_inside = |next: &&&Line| nesting_left > 0 && line.opens() && next.depth > line.depth;
        let (inside, after) = rest.split_at(rest.iter().take_while(is_inside).count());
        lines = after;
        let item = match line.member() {
            Some(("value", value))
                if name.take().map_or(may_be_password(value), |name| {
                    showable(&Path::from_fields(&[name]), value.into()) == HIDDEN
                }) =>
            {
                format!("value: {HIDDEN}")
            }
            _ if !inside.is_empty() => {
                let closer = if line.text.ends_with('[') { ']' } else { '}' };
                format!("{}{}{closer}", line.text, flow(inside, nesting_left - 1))
            }
            Some(("name" | "key", value)) => {
                name = Some(value);
                line.text.clone()
            }
            _ => line.text.trim_end_matches([' ', '{', '[']).to_owned(),
        };
        if !items.contains(&item) {
            items.push(item);
        }
    }
    items.join(", ").replace(":, ", ": ")
}

/// The diff shows a variable's changed value without its name.
fn may_be_password(value: &str) -> bool {
    value.len() >= 6 && !value.starts_with(['{', '/']) && !value.contains(' ')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_is_a_path() {
        for (path, _) in PARTS {
            assert_eq!(path.parse::<Path>().unwrap().to_string(), *path);
        }
    }
}
