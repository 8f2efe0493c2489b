//! Reads the log of apache/solr-operator, in zap's console or JSON form.
//!
//! It logs each field that it is about to overwrite, with the live value as `from` and its own as
//! `to`, and then that it is updating the object.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use permadiff::Path;
use serde_json::Value;

use super::members::{self, Members, text};
use super::mismatch::{self, Mismatch, MismatchKind};
use super::sync_history::{LoggedSync, SyncHistory};
use super::{go, kinds, literal, time};
use crate::finding::ObjectId;
use crate::operator::Operator;
use crate::paths;

/// The operator answers its own write at once, so this much silence means that it has converged.
const SETTLES_WITHIN: SignedDuration = SignedDuration::from_mins(5);

const MAX_OPEN_SYNCS: usize = 64;
const MAX_FIELDS: usize = 64;

/// The logger's key for each kind of object.
const KEYS: &[&str] = &[
    "statefulSet",
    "deployment",
    "service",
    "configMap",
    "ingress",
    "podDisruptionBudget",
    "zookeeperCluster",
];

#[derive(Default)]
pub(super) struct SolrLog {
    open: BTreeMap<ObjectId, LoggedSync>,
    /// Before v0.2.8, only the line after the fields names their object.
    unnamed: Vec<Mismatch>,
    latest: Option<Timestamp>,
    pub lines: u64,
}

impl SolrLog {
    /// Returns whether the line is this operator's.
    pub(super) fn line(&mut self, line: &str, history: &mut SyncHistory) -> bool {
        let phrases = [
            "Update required because",
            "Update Label",
            "Update Annotation",
            "Updating ",
            "solr.apache.org",
            "Solr",
        ];
        let Some(json) =
            members::embedded(line).filter(|_| phrases.iter().any(|phrase| line.contains(phrase)))
        else {
            return false;
        };
        let fields = members::read(json);
        let prefix = &line[..line.len() - json.len()];
        let message = text(&fields, "msg").or(text(&fields, "message")).unwrap_or(prefix);
        let at = ["ts", "time"]
            .iter()
            .find_map(|key| time::of_value(fields.get(*key)?))
            .or_else(|| time::first_in(prefix));

        if let Some(mismatch) = mismatch_in(message, &fields) {
            match object_in(&fields) {
                Some(id) => self.add(id, at, mismatch, history),
                None if self.unnamed.len() < MAX_FIELDS => self.unnamed.push(mismatch),
                None => {}
            }
        } else if !is_own(prefix, &fields) && self.unnamed.is_empty() {
            return false;
        } else if let Some(id) = updated_object(message, &fields) {
            for mismatch in std::mem::take(&mut self.unnamed) {
                self.add(id.clone(), at, mismatch, history);
            }
            self.close(&id, history);
        }
        self.latest = self.latest.max(at);
        self.lines += 1;
        true
    }

    pub(super) fn finish(&mut self, history: &mut SyncHistory) {
        for mismatch in std::mem::take(&mut self.unnamed) {
            self.add(ObjectId::new("apps/v1", "StatefulSet", None, ""), None, mismatch, history);
        }
        self.close_all(history);
        if let Some(cutoff) = self.latest.and_then(|latest| latest.checked_sub(SETTLES_WITHIN).ok())
        {
            history.settle_before(Operator::Solr, cutoff);
        }
    }

    fn add(
        &mut self,
        id: ObjectId,
        at: Option<Timestamp>,
        mismatch: Mismatch,
        history: &mut SyncHistory,
    ) {
        let is_over = |sync: &LoggedSync| {
            sync.mismatches.len() == MAX_FIELDS
                || sync.mismatches.iter().any(|seen| seen.path == mismatch.path)
        };
        if self.open.get(&id).is_some_and(is_over) {
            self.close(&id, history);
        } else if self.open.len() > MAX_OPEN_SYNCS {
            self.close_all(history);
        }
        self.open
            .entry(id.clone())
            .or_insert_with(|| LoggedSync::new(id, Operator::Solr, at))
            .mismatches
            .push(mismatch);
    }

    fn close_all(&mut self, history: &mut SyncHistory) {
        for id in self.open.keys().cloned().collect::<Vec<_>>() {
            self.close(&id, history);
        }
    }

    fn close(&mut self, id: &ObjectId, history: &mut SyncHistory) {
        let Some(mut sync) = self.open.remove(id) else { return };
        sync.mismatches = mismatch::explain(&history.differ, id, sync.mismatches);
        if sync.mismatches.iter().any(|mismatch| mismatch.kind != MismatchKind::Defaulted) {
            // A field is logged whole, with the defaults around what differs.
            sync.mismatches.retain(|mismatch| mismatch.kind != MismatchKind::Defaulted);
        }
        sync.rolled = id.is_workload()
            && sync
                .mismatches
                .iter()
                .any(|m| m.kind == MismatchKind::Reordered && paths::is_in_pod_template(&m.path));
        history.add(sync);
    }
}

fn is_own(prefix: &str, fields: &Members) -> bool {
    let names = ["logger", "controller", "controllerGroup", "reconciler group"]
        .iter()
        .filter_map(|key| text(fields, key));
    names.chain([prefix]).any(|name| name.to_ascii_lowercase().contains("solr"))
}

fn mismatch_in(message: &str, fields: &Members) -> Option<Mismatch> {
    let pair = |path: Path, live: &str, desired: &str| match (fields.get(live), fields.get(desired))
    {
        (Some(live), Some(desired)) => Mismatch::changed(path, value(live), value(desired)),
        _ => Mismatch::without_values(path),
    };
    for (phrase, key, map) in
        [("Update Label", "label", "labels"), ("Update Annotation", "annotation", "annotations")]
    {
        if message.contains(phrase) {
            return Some(pair(
                Path::from_fields(&["metadata", map, text(fields, key)?]),
                "oldValue",
                "newValue",
            ));
        }
    }
    message.contains("Update required because").then_some(())?;
    if let Some(field) = text(fields, "field") {
        let Some(list) = field.strip_suffix("Length").map(|list| list.trim_end_matches('.')) else {
            return Some(pair(go::path(&[], field)?, "from", "to"));
        };
        let count =
            |key: &str| format!("{} entries", fields.get(key).unwrap_or(&Value::Null)).into();
        let counts = Mismatch::changed(go::path(&[], list)?, count("from"), count("to"));
        return Some(Mismatch { kind: MismatchKind::LengthsOnly, ..counts });
    }
    // Some of the old messages say "canged", and one leaves out the pod's spec.
    let key = fields.keys().find(|key| key.ends_with("anged from"))?;
    let field = key.split(' ').next()?.replace("Template.Containers", "Template.Spec.Containers");
    Some(pair(go::path(&[], &field)?, key, "To:"))
}

/// zap prints a pointer to a Kubernetes type with its `String` method, not as JSON.
fn value(logged: &Value) -> Value {
    match logged.as_str() {
        Some(text) if text.starts_with('&') || matches!(text, "" | "nil" | "<nil>") => {
            literal::value(text)
        }
        _ => logged.clone(),
    }
}

fn object_in(fields: &Members) -> Option<ObjectId> {
    let stated =
        KEYS.iter().find(|key| text(fields, "kind").is_some_and(|it| it.eq_ignore_ascii_case(key)));
    let named = KEYS.iter().find(|key| text(fields, key).is_some());
    // Some releases log a Deployment's name under "service".
    let name = stated.into_iter().chain(named).find_map(|key| text(fields, key));
    Some(object(stated.or(named)?, fields, name.unwrap_or_default()))
}

fn updated_object(message: &str, fields: &Members) -> Option<ObjectId> {
    let what = message.split_once("Updating ")?.1.replace("Zookeeer ", "Zookeeper").to_lowercase();
    let key = KEYS.iter().find(|key| what.trim_end().ends_with(&key.to_lowercase()))?;
    Some(object(key, fields, [key, "service", "name"].iter().find_map(|key| text(fields, key))?))
}

fn object(key: &str, fields: &Members, name: &str) -> ObjectId {
    let (api_version, kind) =
        kinds::builtin(key).unwrap_or(("zookeeper.pravega.io/v1beta1", "ZookeeperCluster"));
    ObjectId::new(api_version, kind, text(fields, "namespace"), name)
}
