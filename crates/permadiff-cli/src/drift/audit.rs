//! Finds the person behind an edit in audit logs.

use std::collections::HashMap;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use permadiff::{Change, Comparer, Path};
use permadiff_loops::why::{AuditedVerb as Verb, When, Writer, read_audited_writes};
use serde_json::{Value, json};

use super::read::Snapshot;
use super::releases::Key;
use super::report::Author;
use crate::input::display_name;

#[derive(Default)]
pub struct Audit {
    /// Each object's writes, oldest first.
    writes: HashMap<Key, Vec<Write>>,
    /// The times of the first and the last event.
    span: Option<(Timestamp, Timestamp)>,
    lost: u64,
}

pub struct Write {
    at: Timestamp,
    verb: Verb,
    pub writer: Writer,
    /// As JSON, to save memory. A log at level Metadata has neither.
    object: Option<String>,
    patch: Option<String>,
}

/// The writes to one object since it was created, each with its changes if the log shows them.
/// A change's `desired` is the value before the write.
pub struct History<'a> {
    writes: Vec<(&'a Write, Option<Vec<Change>>)>,
    /// Whether the log reaches back to the object's creation. If not, an edit may be older than the log.
    is_whole: bool,
}

impl Audit {
    /// Opens the files, so that a wrong name fails before the cluster is read.
    pub fn open(files: &[PathBuf]) -> Result<Vec<(String, Box<dyn Read>)>> {
        files.iter().map(|file| Ok((display_name(file), crate::why::open(file)?))).collect()
    }

    /// Keeps the writes to the objects in `snapshot`.
    pub fn read(logs: Vec<(String, Box<dyn Read>)>, snapshot: &Snapshot) -> Result<Self> {
        let live = snapshot.objects.iter().map(|object| &object.value);
        let wanted = live.chain(snapshot.missing.iter().map(|object| &object.manifests[0].1));
        let writes = wanted.filter(|_| !logs.is_empty()).map(|it| (Key::of(it), Vec::new()));
        let mut audit = Self { writes: writes.collect(), ..Self::default() };
        for (name, log) in logs {
            let read = read_audited_writes(log, &mut |write| {
                let id = &write.id;
                let metadata = json!({"namespace": id.namespace(), "name": id.name()});
                let named =
                    json!({"apiVersion": id.api_version(), "kind": id.kind(), "metadata": metadata});
                let Some(writes) = audit.writes.get_mut(&Key::of(&named)) else { return };
                writes.push(Write {
                    at: write.at,
                    verb: write.verb,
                    writer: Writer { name: write.manager, user: write.user },
                    object: write.object.map(|object| object.to_string()),
                    patch: write.patch.map(|patch| patch.to_string()),
                });
            })
            .context(name.clone())?;
            ensure!(read.events > 0, "{name}: found no Kubernetes audit event");
            audit.lost += read.lost;
            let spans = read.first.zip(read.last).into_iter().chain(audit.span);
            audit.span = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        }
        for writes in audit.writes.values_mut() {
            writes.sort_by_key(|write| write.at);
            writes.dedup_by(|a, b| (a.at, a.verb, &a.writer) == (b.at, b.verb, &b.writer));
        }
        Ok(audit)
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let span = self.span.map(|(first, last)| {
            let [from, to] = [first, last].map(When::At);
            format!(
                "The audit log runs from {from} to {to} UTC, and names nobody outside that time."
            )
        });
        let lost = format!("Parts of the audit log are cut off or malformed: {}.", self.lost);
        span.into_iter().chain((self.lost > 0).then_some(lost))
    }

    /// The writes to this object, without those to an earlier one of its name.
    pub fn writes(&self, object: &Value) -> &[Write] {
        let all = self.writes.get(&Key::of(object)).map_or(&[][..], Vec::as_slice);
        let created = created(object).map_or(i64::MIN, Timestamp::as_second);
        let is_earlier = |write: &Write| {
            write.at.as_second() < created
                || write.verb == Verb::Delete && write.at.as_second() == created
        };
        &all[all.iter().rposition(is_earlier).map_or(0, |last| last + 1)..]
    }

    pub fn creator(&self, object: &Value) -> Option<&Write> {
        self.writes(object).first().filter(|write| write.verb == Verb::Create)
    }

    pub fn deleter(&self, manifest: &Value) -> Option<&Write> {
        self.writes(manifest).iter().rfind(|write| write.verb == Verb::Delete)
    }

    pub fn history(&self, object: &Value, comparer: &Comparer) -> History<'_> {
        let mut before: Option<Value> = None;
        let step = |write: &Write| {
            let body = write.object.as_ref().and_then(|text| text.parse::<Value>().ok());
            let after = match write.verb {
                Verb::Scale => before.clone().zip(body).map(|(mut object, scale)| {
                    let replicas = scale["spec"]["replicas"].as_u64().unwrap_or(0);
                    object
                        .pointer_mut("/spec/replicas")
                        .into_iter()
                        .for_each(|it| *it = replicas.into());
                    object
                }),
                _ => body,
            };
            let old = std::mem::replace(&mut before, after);
            let report = comparer.compare_versions(&old?, before.as_ref()?).ok()?;
            Some(report.changes().to_vec())
        };
        let writes = self.writes(object);
        let is_whole = (self.span.zip(created(object)))
            .is_some_and(|((first, _), created)| first.as_second() <= created.as_second());
        History { writes: writes.iter().zip(writes.iter().map(step)).collect(), is_whole }
    }
}

impl Write {
    pub fn author(&self) -> Author {
        let (manager, user) = (Some(self.writer.name.clone()), self.writer.user.clone());
        Author { manager, time: Some(self.at), user, possible_users: Vec::new() }
    }

    /// Whether it could have touched the place, going by its request alone.
    fn may_touch(&self, path: &Path) -> bool {
        match (self.verb, &self.patch) {
            (Verb::Scale, _) => path.last_field() == "replicas",
            (Verb::Update, Some(patch)) => path
                .fields()
                .take(2)
                .all(|field| patch.contains(field) || patch.contains(&field.replace('/', "~1"))),
            (verb, _) => verb == Verb::Update,
        }
    }
}

impl History<'_> {
    /// Adds what the log knows to what managedFields say of the edit at `path`.
    pub fn complete(&self, path: &Path, author: &mut Author) {
        let mut possible: Vec<&Write> = Vec::new();
        for (write, changes) in self.writes.iter().rev() {
            let is_candidate = match &author.manager {
                Some(manager) => *manager == write.writer.name,
                None => changes.is_some() || write.writer.is_interactive(),
            };
            match changes {
                Some(changes)
                    if is_candidate && changes.iter().any(|it| it.path().overlaps(path)) =>
                {
                    if possible.is_empty() {
                        return *author = write.author();
                    }
                    possible.push(write);
                    break;
                }
                None if is_candidate && write.may_touch(path) => possible.push(write),
                _ => {}
            }
        }
        match possible[..] {
            [only] if self.is_whole && author.manager.is_some() => *author = only.author(),
            _ => {
                author
                    .possible_users
                    .extend(possible.iter().filter_map(|it| it.writer.user.clone()));
                author.possible_users.sort();
                author.possible_users.dedup();
            }
        }
    }

    /// The changes by hand that no program's write has touched since, the oldest for each place.
    pub fn changes_by_hand(&self, is_person: impl Fn(&str) -> bool) -> Vec<&Change> {
        let mut lasting: Vec<&Change> = Vec::new();
        for (write, changes) in &self.writes {
            for change in changes.iter().flatten() {
                if !is_person(&write.writer.name) {
                    lasting.retain(|earlier| !earlier.path().overlaps(change.path()));
                } else if lasting.iter().all(|earlier| earlier.path() != change.path()) {
                    lasting.push(change);
                }
            }
        }
        lasting
    }
}

pub fn created(object: &Value) -> Option<Timestamp> {
    object["metadata"]["creationTimestamp"].as_str()?.parse().ok()
}
