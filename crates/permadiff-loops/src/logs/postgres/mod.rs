//! Reads the log of zalando/postgres-operator.
//!
//! For each object that it finds out of date, the operator logs a line that says so, a diff at
//! debug level, and its reasons. A bug report may hold any part of that.

mod comparison;
mod line_diff;
mod logrus;
mod reasons;
mod restarts;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use self::comparison::Comparison;
use self::line_diff::Line;
use self::logrus::{Logrus, Record};
use self::restarts::UnexplainedRestarts;
use super::additions::Addition;
use super::sync_history::SyncHistory;
use super::{go, kinds};
use crate::finding::{Finding, ObjectId, elapsed};

const MAX_CLUSTERS: usize = 10_000;
const MAX_REASONS: usize = 64;

/// A comparison is logged in one go. Lines further apart belong to another.
const ONE_COMPARISON: Duration = Duration::from_secs(5);

const STATEFUL_SET: (&str, &str) = ("apps/v1", "StatefulSet");

/// The word before an object's name in the line that announces it, and the object's kind.
const NOUNS: &[(&str, &str)] = &[
    ("statefulset", "StatefulSet"),
    ("service", "Service"),
    ("budget", "PodDisruptionBudget"),
    ("job", "CronJob"),
];

#[derive(Default)]
pub(super) struct PostgresLog {
    logrus: Logrus,
    /// Workers sync several clusters at once, so their lines interleave.
    clusters: BTreeMap<String, Cluster>,
    /// For a line whose end, and so its cluster's name, is cut off.
    latest_cluster: String,
    pub lines: u64,
}

impl PostgresLog {
    pub(super) fn line(&mut self, line: &str, history: &mut SyncHistory) {
        self.logrus.line(line).for_each(|record| self.record(record, history));
    }

    pub(super) fn finish(&mut self, history: &mut SyncHistory) {
        self.logrus.finish().into_iter().for_each(|record| self.record(record, history));
        self.clusters.values_mut().for_each(|cluster| cluster.close(history));
    }

    /// The clusters whose pods are restarted with no difference to show for it.
    pub(super) fn unexplained_restarts(&self) -> impl Iterator<Item = Finding> {
        let clusters = self.clusters.values();
        clusters.filter_map(|cluster| cluster.restarts.finding(cluster.object(STATEFUL_SET, "")))
    }

    fn record(&mut self, record: Record, history: &mut SyncHistory) {
        let announced = announcement(&record.message)
            .filter(|(kind, name)| *kind == STATEFUL_SET && name.contains('/'));
        let named = announced.map(|(_, name)| name).or(record.cluster.as_deref());
        // A wrapped or cut-off line leaves only the start of the name.
        if let Some(name) = named.filter(|name| {
            announced.is_some()
                || !self.latest_cluster.starts_with(name)
                || self.clusters.contains_key(*name)
        }) {
            name.clone_into(&mut self.latest_cluster);
        }
        if self.clusters.len() == MAX_CLUSTERS && !self.clusters.contains_key(&self.latest_cluster)
        {
            return;
        }
        let name = &self.latest_cluster;
        let cluster = self
            .clusters
            .entry(name.clone())
            .or_insert_with(|| Cluster { name: name.clone(), ..Cluster::default() });
        let understood = cluster.message(&record.message, record.at, history);
        self.lines += u64::from(understood || record.cluster.is_some());
    }
}

#[derive(Default)]
struct Cluster {
    /// `namespace/name`.
    name: String,
    comparison: Option<Comparison>,
    /// Someone edited the manifest, so what differs now is meant to.
    updating: bool,
    /// The objects found out of date so far, and whether the sync under way has found each so.
    outdated: BTreeMap<ObjectId, bool>,
    syncing: bool,
    restarts: UnexplainedRestarts,
}

impl Cluster {
    /// Returns whether the message says anything about a comparison.
    fn message(&mut self, message: &str, at: Option<Timestamp>, history: &mut SyncHistory) -> bool {
        let (opening, body) = message.split_once('\n').unwrap_or((message, ""));
        if let Some((kind, name)) = announcement(message) {
            self.close(history);
            self.updating |= message.contains(" has been changed");
            self.comparison = Some(Comparison::new(self.object(kind, name), at, true));
        } else if let Some(reason) = message.strip_prefix("reason: ") {
            return self.reason(reason, at, history);
        } else if let Some((name, reasons)) = pooler_update(message) {
            self.close(history);
            let id = self.object(("apps/v1", "Deployment"), name);
            let mut comparison = Comparison::new(id, at, true);
            let reasons = reasons.split_inclusive(") ").take(MAX_REASONS);
            comparison
                .blames
                .extend(reasons.flat_map(|reason| reasons::blames("Deployment", reason)));
            self.comparison = Some(comparison);
        } else if let Some(line) = Line::parse(message) {
            self.comparison_for_diff(at, history).add_line(line);
        } else if opening.starts_with("metadata.annotation") {
            let comparison = self.comparison_for_diff(at, history);
            comparison.in_annotations = true;
            comparison.add_fields(&["metadata", "annotations"], body);
        } else if opening.starts_with("spec diff between") || opening == "diff" {
            self.comparison_for_diff(at, history).add_fields(&["spec"], body);
        } else {
            self.progress(message, at, history);
            return false;
        }
        true
    }

    fn reason(&mut self, reason: &str, at: Option<Timestamp>, history: &mut SyncHistory) -> bool {
        let reason = reason
            .strip_prefix('"')
            .map_or_else(|| reason.to_owned(), |quoted| go::unquote(quoted).0);
        let Some(kind) = reasons::subject(&reason) else {
            // A patched operator may word its reasons freely, but a platform's annotation is still evidence.
            if let Some(addition) = Addition::annotation_in(&reason) {
                self.close(history);
                history.note_addition(&self.object(STATEFUL_SET, ""), addition);
            }
            return false;
        };
        let blames = reasons::blames(kind.1, &reason);
        let belongs = |comparison: &Comparison| {
            let repeats = blames.iter().any(|new| {
                comparison.blames.iter().any(|seen| seen.mismatch.path == new.mismatch.path)
            });
            comparison.sync.id.kind() == kind.1
                && is_near(comparison, at)
                && !repeats
                && comparison.blames.len() < MAX_REASONS
        };
        if !self.comparison.as_ref().is_some_and(belongs) {
            self.close(history);
        }
        let id = self.object(kind, "");
        let comparison = self.comparison.get_or_insert_with(|| Comparison::new(id, at, false));
        comparison.blames.extend(blames.into_iter().take(MAX_REASONS));
        true
    }

    fn comparison_for_diff(
        &mut self,
        at: Option<Timestamp>,
        history: &mut SyncHistory,
    ) -> &mut Comparison {
        if !self.comparison.as_ref().is_some_and(|comparison| is_near(comparison, at)) {
            self.close(history);
        }
        let id = self.object(STATEFUL_SET, "");
        self.comparison.get_or_insert_with(|| Comparison::new(id, at, false))
    }

    /// Reads what the operator does after a comparison, and where a sync begins and ends.
    fn progress(&mut self, message: &str, at: Option<Timestamp>, history: &mut SyncHistory) {
        let sync = self
            .comparison
            .as_mut()
            .map(|comparison| &mut comparison.sync)
            .filter(|sync| sync.id.kind() == STATEFUL_SET.1);
        match (message, sync) {
            ("replacing statefulset", Some(sync)) => sync.replaced = true,
            ("performing rolling update", Some(sync)) => sync.rolled = true,
            (_, Some(sync)) if is_recreated_pod(message) => {
                (sync.rolled, sync.pods_deleted) = (true, sync.pods_deleted.saturating_add(1));
            }
            (
                "syncing of the cluster started"
                | "update of the cluster started"
                | "cluster has been updated",
                _,
            ) => {
                self.close(history);
                self.updating = message.starts_with("update");
                self.syncing = message.starts_with("syncing");
                self.outdated.values_mut().for_each(|again| *again = false);
            }
            ("cluster has been synced", _) => {
                self.restarts.end_sync();
                self.close(history);
                if std::mem::take(&mut self.syncing) {
                    self.outdated
                        .extract_if(.., |_, again| !*again)
                        .for_each(|(id, _)| history.settle(&id));
                }
            }
            (_, None) if !self.updating => self.restarts.message(message, at),
            _ => {}
        }
    }

    fn close(&mut self, history: &mut SyncHistory) {
        let Some(mut comparison) = self.comparison.take() else { return };
        comparison.sync.requested = self.updating;
        let Some(sync) = comparison.close(&history.differ) else { return };
        if self.outdated.len() < MAX_REASONS {
            self.outdated.insert(sync.id.clone(), true);
        }
        history.add(sync);
    }

    /// If a line does not name its object, it gets the cluster's name. That is right for the
    /// StatefulSet and for the primary's Service, but not for the other Services.
    fn object(&self, (api_version, kind): (&str, &str), name: &str) -> ObjectId {
        let (own_namespace, own_name) = self.name.split_once('/').unwrap_or(("", &self.name));
        let (namespace, name) = name.split_once('/').unwrap_or((own_namespace, name));
        ObjectId::new(
            api_version,
            kind,
            Some(namespace),
            if name.is_empty() { own_name } else { name },
        )
    }
}

fn is_recreated_pod(message: &str) -> bool {
    message.starts_with("pod ") && message.ends_with(" has been recreated")
}

fn is_near(comparison: &Comparison, at: Option<Timestamp>) -> bool {
    comparison.sync.at.zip(at).is_none_or(|(a, b)| elapsed(a.min(b), a.max(b)) <= ONE_COMPARISON)
}

/// The kind and name in `statefulset NS/NAME is not in the desired state` and its like.
fn announcement(message: &str) -> Option<((&'static str, &'static str), &str)> {
    let (subject, _) = message
        .split_once(" is not in the desired state")
        .or(message.split_once(" has been changed"))?;
    let mut words = subject.rsplit(' ');
    let name = words.next()?.trim_matches(['"', '\'', '\\']);
    let noun = words.next()?;
    let (_, kind) = NOUNS.iter().find(|(known, _)| *known == noun)?;
    name.contains(char::is_alphanumeric).then_some((kinds::builtin(kind)?, name))
}

fn pooler_update(message: &str) -> Option<(&str, &str)> {
    message.split_once("pdate connection pooler deployment ")?.1.split_once(", reason: ")
}
