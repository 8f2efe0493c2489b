//! Traces a checksum or a reloader's stamp to the ConfigMap or Secret behind it.

use std::collections::BTreeSet;

use permadiff::{Path, object, ownership};
use serde_json::Value;

use super::history::Step;
use super::judge::{RELOADER_ANNOTATION, RELOADER_PREFIX, name_of};
use super::writers::{agrees, rendered};
use crate::finding::ObjectId;
use crate::volatile::words;
use crate::why::evidence::Key;
use crate::why::evidence::audit::Verb;
use crate::why::evidence::helm::Release;
use crate::why::report::{Change, Role};
use crate::why::time::{When, seconds, written};
use crate::why::workload::Workload;

const DATA: [&str; 3] = ["data", "binaryData", "stringData"];

/// What lies behind a rollout's checksums.
#[derive(Default)]
pub(super) struct Trace {
    /// The objects that changed, even if no key of theirs is known.
    pub objects: Vec<ObjectId>,
    pub changes: Vec<Change>,
    pub evidence: Vec<String>,
}

struct Tracer<'a> {
    workload: &'a Workload<'a>,
    before: &'a Step<'a>,
    step: &'a Step<'a>,
    checksums: Vec<Change>,
    /// The objects that the stamps name, or else all that the pods read.
    suspects: Vec<ObjectId>,
    are_named: bool,
    /// From the rollout before to this one.
    span: When,
}

pub(super) fn trace(workload: &Workload<'_>, before: &Step<'_>, step: &Step<'_>) -> Trace {
    let all = step.changes.iter().flatten();
    let checksums: Vec<Change> =
        all.filter(|change| change.role == Role::Checksum).cloned().collect();
    let id = |(kind, name): (&str, &str)| ObjectId::new("v1", kind, workload.id.namespace(), name);
    let template = step.version.as_ref().and_then(object::pod_template).unwrap_or(&Value::Null);
    let read: Vec<ObjectId> = object::config_references(template).into_iter().map(id).collect();
    let named: BTreeSet<ObjectId> =
        checksums.iter().filter_map(|stamp| named_by(workload, stamp, &read)).collect();
    let tracer = Tracer {
        workload,
        before,
        step,
        are_named: named.len() == checksums.len(),
        suspects: if named.len() == checksums.len() { named.into_iter().collect() } else { read },
        checksums,
        span: When::Between(before.when.earliest(), step.when.latest()),
    };
    let found = |trace: Trace| Some(trace).filter(|trace| !trace.objects.is_empty());
    found(tracer.in_releases())
        .or_else(|| found(tracer.in_renamed()))
        .or_else(|| found(tracer.in_audit_log()))
        .or_else(|| found(tracer.in_managed_fields()))
        .unwrap_or_else(|| tracer.by_name())
}

/// The object that a reloader's stamp or a generated name stands for.
fn named_by(workload: &Workload<'_>, stamp: &Change, read: &[ObjectId]) -> Option<ObjectId> {
    let (name, value) = (name_of(&stamp.path), stamp.new.as_ref()?);
    if name == RELOADER_ANNOTATION {
        let source: Value = value.as_str()?.parse().ok()?;
        let kind = if source["type"] == "SECRET" { "Secret" } else { "ConfigMap" };
        return Some(ObjectId::new("v1", kind, workload.id.namespace(), source["name"].as_str()?));
    }
    let is_meant = |id: &&ObjectId| match name.strip_prefix(RELOADER_PREFIX) {
        Some(rest) => words(rest).eq(words(id.name()).chain([id.kind().to_lowercase()])),
        None => value == id.name(),
    };
    read.iter().find(is_meant).cloned()
}

impl Tracer<'_> {
    fn key(&self, id: &ObjectId) -> Key {
        self.workload.key(id.kind(), id.name())
    }

    fn compare(&self, id: &ObjectId, old: &Value, new: &Value) -> Vec<Change> {
        let changes = self.workload.evidence.judge.changes(old, new).unwrap_or_default();
        changes.into_iter().map(|change| Change { object: Some(id.clone()), ..change }).collect()
    }

    fn compare_data(&self, id: &ObjectId, old: &Value, new: &Value) -> Vec<Change> {
        let mut changes = self.compare(id, old, new);
        // A Secret's `stringData` and `data` are one thing to the checksum's reader.
        changes.retain(|change| {
            is_data(change) && !(id.is_secret() && change.role == Role::Respelled)
        });
        changes
    }

    /// The revision of the release that the pods ran before.
    fn release_before(&self, release: &Release) -> Option<&Release> {
        let version = self.before.version.as_ref()?;
        let releases = self.workload.evidence.releases.of(self.workload.object);
        releases.into_iter().rev().filter(|earlier| earlier.revision < release.revision).find(
            |earlier| {
                rendered(self.workload, earlier)
                    .is_some_and(|it| agrees(self.workload, &it, version, &self.checksums))
            },
        )
    }

    fn in_releases(&self) -> Trace {
        let mut trace = Trace::default();
        let Some((new, old)) =
            self.step.release.and_then(|new| Some((new, self.release_before(new)?)))
        else {
            return trace;
        };
        let pair =
            |id: &ObjectId| old.objects().get(&self.key(id)).zip(new.objects().get(&self.key(id)));
        let data_of = |ids: &[ObjectId]| -> Vec<Change> {
            ids.iter()
                .filter_map(|id| pair(id).map(|(old, new)| self.compare_data(id, old, new)))
                .flatten()
                .collect()
        };
        let mut in_release: Vec<ObjectId> = new
            .objects()
            .values()
            .filter_map(ObjectId::of)
            .filter(|id| id.api_version() == "v1" && matches!(id.kind(), "ConfigMap" | "Secret"))
            .map(|id| ObjectId::new("v1", id.kind(), self.workload.id.namespace(), id.name()))
            .collect();
        in_release.sort();

        let revisions =
            format!("revisions {} and {} of Helm release {}", old.revision, new.revision, new.name);
        trace.changes = data_of(&self.suspects);
        // Many charts hash a whole manifest, and so also the chart's version in its labels.
        if trace.changes.is_empty()
            && data_of(&in_release).is_empty()
            && self.suspects.iter().all(|id| pair(id).is_some() || self.was_left_alone(id))
        {
            let labels = self
                .suspects
                .iter()
                .filter_map(|id| pair(id).map(|(old, new)| self.compare(id, old, new)));
            trace.changes = labels.flatten().collect();
            if trace.changes.iter().any(|change| change.role != Role::VersionLabel) {
                trace.changes.clear();
            }
            trace.evidence.push(format!(
                "The data of every ConfigMap and Secret is the same in {revisions}."
            ));
        } else {
            trace.evidence.push(format!("The configuration is compared between {revisions}."));
        }
        trace.with_objects()
    }

    fn was_left_alone(&self, id: &ObjectId) -> bool {
        self.workload.evidence.configs.get(&self.key(id)).is_some_and(|config| {
            let last = ownership::entries(config).iter().filter_map(written).max();
            last.is_some() && last <= self.span.earliest()
        })
    }

    /// Generated ConfigMaps are not edited but replaced, and the old ones often remain.
    fn in_renamed(&self) -> Trace {
        let mut trace = Trace::default();
        let live = |name: &Option<Value>| {
            self.workload
                .evidence
                .configs
                .get(&self.workload.key("ConfigMap", name.as_ref()?.as_str()?))
        };
        for stamp in &self.checksums {
            if let (Some(old), Some(new)) = (live(&stamp.old), live(&stamp.new))
                && let Some(id) = ObjectId::of(new)
            {
                let mut old = old.clone();
                let former = std::mem::replace(&mut old["metadata"], new["metadata"].clone());
                trace.changes.extend(self.compare_data(&id, &old, new));
                let former = former["name"].as_str().unwrap_or_default();
                trace
                    .evidence
                    .push(format!("{id} took the place of {former}, and is compared with it."));
            }
        }
        trace.with_objects()
    }

    fn in_audit_log(&self) -> Trace {
        let mut trace = Trace::default();
        let start = self.before.write.map(|write| write.at).or(self.span.earliest());
        let end = self.step.write.map(|write| write.at);
        for id in &self.suspects {
            let writes = self.workload.evidence.audit.of(&self.key(id));
            let from = writes.partition_point(|write| Some(write.at) <= start);
            let to = writes.partition_point(|write| match end {
                Some(end) => write.at <= end,
                None => When::Between(None, self.span.latest()).admits(write.at, 0),
            });
            let Some(last) =
                writes.get(from..to).and_then(<[_]>::last).filter(|it| it.verb != Verb::Delete)
            else {
                continue;
            };
            let old = writes[..from].last().and_then(|write| write.object());
            match old.zip(last.object()).map(|(old, new)| self.compare_data(id, &old, &new)) {
                Some(changes) if changes.is_empty() => continue,
                changes => trace.changes.extend(changes.into_iter().flatten()),
            }
            trace.objects.push(id.clone());
            trace.evidence.push(last.told(&format!("wrote {id}")));
        }
        trace
    }

    /// An entry has the time of its manager's last write, and the keys that it has ever changed.
    fn in_managed_fields(&self) -> Trace {
        let mut trace = Trace::default();
        for id in &self.suspects {
            let Some(config) = self.workload.evidence.configs.get(&self.key(id)) else { continue };
            let entries = ownership::entries(config);
            let principal =
                entries.iter().max_by_key(|entry| entry.field_count()).map(|entry| entry.manager());
            for entry in &entries {
                let Some(time) = written(entry).filter(|time| self.span.admits(*time, 1)) else {
                    continue;
                };
                // In the very second of the rollout before, the object may only have been created.
                let is_news = self.span.earliest().is_none_or(|start| seconds(start, time) > 0)
                    || (Some(time) >= self.span.earliest()
                        && entries.len() > 1
                        && principal != Some(entry.manager()));
                let keys = held_keys(config, entry.manager());
                if !is_news || keys.is_empty() {
                    continue;
                }
                let (manager, at) = (entry.manager(), When::At(time));
                let names: Vec<&str> = keys.iter().map(Path::last_field).collect();
                trace.evidence.push(match &names[..] {
                    [key] => format!("{manager} wrote the key {key} of {id} at {at}. The cluster keeps no older value."),
                    _ => format!("{manager} wrote {id} at {at}, and holds its keys {}. The cluster keeps no older values.", names.join(", ")),
                });
                if let [path] = &keys[..] {
                    trace.changes.push(Change {
                        object: Some(id.clone()),
                        path: path.clone(),
                        old: None,
                        new: None,
                        role: Role::Real,
                    });
                }
                if !trace.objects.contains(id) {
                    trace.objects.push(id.clone());
                }
            }
        }
        trace
    }

    /// With no write to show, only the stamp itself can name the object.
    fn by_name(&self) -> Trace {
        let names = self.suspects.iter().map(ObjectId::to_string).collect::<Vec<_>>().join(", ");
        let sentence = match (self.are_named, self.suspects.is_empty()) {
            (true, _) => {
                format!("The stamp names {names}. The cluster no longer shows what changed in it.")
            }
            (false, true) => {
                "The pods read no ConfigMap or Secret, so the checksum covers something else."
                    .to_owned()
            }
            (false, false) => format!(
                "The pods read {names}. The cluster shows no write to these between the two rollouts, but it remembers only each writer's last."
            ),
        };
        let objects = if self.are_named { self.suspects.clone() } else { Vec::new() };
        Trace { objects, changes: Vec::new(), evidence: vec![sentence] }
    }
}

impl Trace {
    fn with_objects(mut self) -> Self {
        self.objects = self.changes.iter().filter_map(|change| change.object.clone()).collect();
        self.objects.dedup();
        self.changes.sort_by_key(|change| change.role);
        self
    }
}

fn is_data(change: &Change) -> bool {
    change.path.fields().next().is_some_and(|field| DATA.contains(&field))
}

/// The keys of data that a manager holds. They are read from the entries themselves, since the data
/// of a Secret is never fetched.
fn held_keys(config: &Value, manager: &str) -> Vec<Path> {
    let entries = config["metadata"]["managedFields"].as_array().into_iter().flatten();
    let mut keys = BTreeSet::new();
    for entry in entries.filter(|entry| entry["manager"] == manager) {
        for map in DATA {
            let held = entry["fieldsV1"][format!("f:{map}")].as_object().into_iter().flatten();
            keys.extend(
                held.filter_map(|(key, _)| {
                    Some(Path::from_fields(&[map, key.strip_prefix("f:")?]))
                }),
            );
        }
    }
    keys.into_iter().collect()
}
