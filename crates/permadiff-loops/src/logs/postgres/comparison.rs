//! One comparison by the operator: the reasons that it gives, and the diff that it prints.

use std::collections::BTreeMap;

use jiff::Timestamp;
use permadiff::{Path, Segment};
use serde_json::Value;

use super::line_diff::{self, Line};
use super::reasons::BlamedField;
use crate::differ::Differ;
use crate::finding::ObjectId;
use crate::logs::mismatch::{self, Mismatch, MismatchKind};
use crate::logs::sync_history::{LoggedSync, overlap};
use crate::logs::{go, literal};
use crate::operator::Operator;

const MAX_LINES: usize = 2000;

/// Up to v1.6.1, the operator's own note on a StatefulSet that it is about to roll.
const ROLLING_FLAG: &str = "zalando-postgres-operator-rolling-update-required";

/// Fields that hold a quantity or an empty value, which Go can tell apart and JSON cannot.
const MAY_PRINT_ALIKE: &[&str] = &["resources", "securityContext", "affinity"];

pub(super) struct Comparison {
    pub sync: LoggedSync,
    pub blames: Vec<BlamedField>,
    /// The first line was seen, so the diff is whole if reasons follow it.
    pub announced: bool,
    /// The diff has moved on from the spec to the annotations.
    pub in_annotations: bool,
    spec_lines: Vec<Line>,
    annotation_lines: Vec<Line>,
    /// Up to v1.5.0, the diff names its fields.
    fields: Vec<Mismatch>,
}

impl Comparison {
    pub(super) fn new(id: ObjectId, at: Option<Timestamp>, announced: bool) -> Self {
        let (blames, spec_lines, annotation_lines, fields) = Default::default();
        Self {
            sync: LoggedSync::new(id, Operator::Postgres, at),
            blames,
            announced,
            in_annotations: false,
            spec_lines,
            annotation_lines,
            fields,
        }
    }

    pub(super) fn add_line(&mut self, line: Line) {
        let lines =
            if self.in_annotations { &mut self.annotation_lines } else { &mut self.spec_lines };
        if lines.len() < MAX_LINES {
            lines.push(line);
        }
    }

    /// Reads lines of the form `Go.Path: live != desired`.
    pub(super) fn add_fields(&mut self, base: &[&str], diff: &str) {
        let fields = diff.lines().filter_map(|line| {
            let (left, desired) = line.split_once(" != ")?;
            // Whoever pasted the line may have put a mark of their own before it.
            let (label, live) = left.split_once(": ").unwrap_or(("", left));
            let path =
                go::path(base, label.rsplit(' ').next()?.trim_start_matches(['*', '>', '!']))?;
            let mismatch = Mismatch::changed(path, literal::value(live), literal::value(desired));
            let is_length = live.starts_with("[]") && live.ends_with(']');
            Some(if is_length {
                Mismatch { kind: MismatchKind::LengthsOnly, ..mismatch }
            } else {
                mismatch
            })
        });
        self.fields.extend(fields.take(MAX_LINES.saturating_sub(self.fields.len())));
    }

    /// The diff also shows defaults that the operator ignores, so its reasons decide which fields
    /// count. If the log has no reasons, every field that is not a default counts.
    pub(super) fn close(mut self, differ: &Differ) -> Option<LoggedSync> {
        // An edit of the manifest is logged as such a diff too, with nothing to announce it.
        let is_manifest = self.sync.requested || self.spec_lines.iter().any(Line::is_bookkeeping);
        if is_manifest && !self.announced && self.blames.is_empty() {
            return None;
        }
        let blamed: Vec<&Path> = self.blames.iter().map(|blame| &blame.mismatch.path).collect();
        let mut shown = mismatch::explain(differ, &self.sync.id, fold_quantities(self.fields));
        let has_spec_diff = !shown.is_empty() || !self.spec_lines.is_empty();
        let is_stateful_set = self.sync.id.kind() == "StatefulSet";
        if is_stateful_set {
            shown.extend(line_diff::spec(&self.spec_lines, &blamed));
        }
        shown.extend(line_diff::map(
            &Path::from_fields(&["metadata", "annotations"]),
            &self.annotation_lines,
        ));

        shown.retain(|Mismatch { path, .. }| {
            path.last_field() != ROLLING_FLAG || blamed.iter().any(|b| overlap(b, path))
        });

        let stands_out = |m: &&Mismatch| {
            !matches!(
                m.kind,
                MismatchKind::Defaulted | MismatchKind::PrintsAlike | MismatchKind::Respelled
            )
        };
        if self.blames.is_empty() {
            self.sync.mismatches =
                shown.iter().filter(stands_out).filter(|_| is_stateful_set).cloned().collect();
            return (self.announced || !self.sync.mismatches.is_empty()).then_some(self.sync);
        }
        // A blamed field can be said to print alike only if the whole diff was seen, and it holds
        // nothing but defaults and spellings.
        let only_noise = self.announced
            && is_stateful_set
            && has_spec_diff
            && !shown.iter().any(|m| stands_out(&m));
        for blame in &self.blames {
            let mut related: Vec<&Mismatch> =
                shown.iter().filter(|mismatch| concerns(mismatch, blame)).collect();
            if related.iter().any(stands_out) {
                related.retain(stands_out);
            }
            let mut found: Vec<Mismatch> = related
                .into_iter()
                .map(|m| Mismatch { path: full_path(&blame.mismatch.path, m), ..m.clone() })
                .collect();
            if found.is_empty() {
                let hidden = only_noise
                    && blame.mismatch.kind == MismatchKind::NoValues
                    && MAY_PRINT_ALIKE.contains(&blame.mismatch.path.last_field());
                found.push(Mismatch {
                    kind: if hidden { MismatchKind::PrintsAlike } else { blame.mismatch.kind },
                    ..blame.mismatch.clone()
                });
            }
            found.retain(|new| self.sync.mismatches.iter().all(|seen| seen.path != new.path));
            self.sync.mismatches.append(&mut found);
        }
        Some(self.sync)
    }
}

/// Up to v1.5.0, the diff lists a quantity's digits, scale and text apart. This joins them.
fn fold_quantities(fields: Vec<Mismatch>) -> Vec<Mismatch> {
    let mut quantities: BTreeMap<Path, Vec<Mismatch>> = BTreeMap::new();
    let mut folded = Vec::new();
    for field in fields {
        let is_list = |segment: &Segment| matches!(segment, Segment::Field(name) if name == "limits" || name == "requests");
        match field.path.segments().iter().position(is_list).map(|list| list + 2) {
            Some(length) if length < field.path.segments().len() => {
                quantities.entry(field.path.prefix(length)).or_default().push(field);
            }
            _ => folded.push(field),
        }
    }
    for (path, parts) in quantities {
        let part = |name: &str| parts.iter().find(|part| part.path.last_field() == name);
        let number = |value: &Value| value.as_i64().unwrap_or(0);
        let (live_scale, desired_scale) =
            part("scale").map_or((0, 0), |scale| (number(&scale.live), number(&scale.desired)));
        let spell = |digits: &Value, scale: i64| Value::from(format!("{}e{scale}", number(digits)));
        folded.extend(match (part("value"), part("scale")) {
            (Some(digits), Some(_)) => Some(Mismatch::changed(
                path,
                spell(&digits.live, live_scale),
                spell(&digits.desired, desired_scale),
            )),
            (Some(_), None) | (None, Some(_)) => Some(Mismatch::without_values(path)),
            (None, None) => None,
        });
    }
    folded
}

fn concerns(mismatch: &Mismatch, blame: &BlamedField) -> bool {
    let item = mismatch.path.segments().get(4);
    let other_container =
        matches!((item, blame.container), (Some(Segment::Index(a)), Some(b)) if *a != b);
    overlap(&mismatch.path, &blame.mismatch.path) && !other_container
}

/// A reason names the container and the diff names the field inside it. This joins the two.
fn full_path(blamed: &Path, mismatch: &Mismatch) -> Path {
    match mismatch.path.segments().get(blamed.segments().len()..) {
        Some(below) => blamed.segments().iter().chain(below).cloned().collect(),
        None => mismatch.path.clone(),
    }
}
