//! What was found out. No text here is escaped yet, and none holds a credential.

use std::fmt;

use jiff::Timestamp;
use permadiff::Path;
use serde_json::Value;

use super::time::When;
use crate::finding::{Cause, ObjectId};

/// The restarts of every workload that was asked about.
#[derive(Debug)]
pub struct Report {
    /// Where the window starts.
    pub since: Timestamp,
    /// One for each workload, those with the most needless restarts first.
    pub timelines: Vec<Timeline>,
    /// What is missing for all of them.
    pub gaps: Vec<Gap>,
    /// Whether rollouts may have gone unseen, because their revisions could not be read.
    pub is_blind: bool,
}

impl Report {
    /// Whether a needless restart would have shown.
    pub fn is_complete(&self) -> bool {
        let own = self.timelines.iter().flat_map(|timeline| &timeline.gaps);
        let mut restarts = self.timelines.iter().flat_map(|timeline| &timeline.restarts);
        !self.is_blind
            && own.chain(&self.gaps).all(|gap| !gap.leaves_doubt)
            && restarts.all(|restart| !restart.is_in_doubt)
    }
}

/// What happened to one workload, or to the pods of one other owner.
#[derive(Debug)]
pub struct Timeline {
    /// The workload, the pods' owner, or a pod that has none.
    pub workload: ObjectId,
    /// The restarts in the window, oldest first.
    pub restarts: Vec<Restart>,
    /// How many more are known from before the window.
    pub earlier: usize,
    /// The pods that do not run the newest template yet.
    pub waiting: Option<Waiting>,
    /// What the cluster no longer remembers of this workload.
    pub gaps: Vec<Gap>,
    /// What would prevent its needless restarts. Commands are set in backticks.
    pub cures: Vec<String>,
}

impl Timeline {
    pub(super) fn new(workload: ObjectId) -> Self {
        let (restarts, gaps, cures) = Default::default();
        Self { workload, restarts, earlier: 0, waiting: None, gaps, cures }
    }

    /// How many of its restarts were needless.
    pub fn needless(&self) -> usize {
        self.restarts.iter().filter(|restart| restart.is_needless).count()
    }

    /// Rollouts come in the order of their revisions, and keep it where one has no time.
    pub(super) fn sort(&mut self) {
        let mut floor = None;
        let place = |restart: Restart| {
            let mut time =
                restart.when.earliest().or(restart.when.latest()).map(|it| it.as_second());
            if restart.revision.is_some() {
                time = restart.when.earliest().map(|it| it.as_second()).max(floor);
                floor = time;
            }
            (time, restart)
        };
        let mut placed: Vec<_> = self.restarts.drain(..).map(place).collect();
        placed.sort_by_key(|(time, _)| *time);
        self.restarts.extend(placed.into_iter().map(|(_, restart)| restart));
    }
}

/// A rollout, or the restart of one pod or container.
#[derive(Debug)]
pub struct Restart {
    /// When it happened.
    pub when: When,
    /// The revision that a rollout made.
    pub revision: Option<i64>,
    /// The pod, unless it is a rollout.
    pub pod: Option<String>,
    /// The container, if it restarted alone.
    pub container: Option<String>,
    /// Why it happened.
    pub cause: RestartCause,
    /// The pods would run the same before and after, and nobody asked for it.
    pub is_needless: bool,
    /// The evidence does not show whether it was needless.
    pub is_in_doubt: bool,
    /// A few words on it. Empty where the first of the changes says it best.
    pub summary: String,
    /// What differs, the weightiest first.
    pub changes: Vec<Change>,
    /// The field managers or programs behind it.
    pub writers: Vec<String>,
    /// The accounts behind it, from the audit log.
    pub users: Vec<String>,
    /// The revision of the Helm release that made it.
    pub release_revision: Option<i64>,
    /// Sentences on how all this is known.
    pub evidence: Vec<String>,
}

impl Restart {
    pub(super) fn new(when: When, cause: RestartCause, summary: impl Into<String>) -> Self {
        Self {
            when,
            revision: None,
            pod: None,
            container: None,
            cause,
            is_needless: false,
            is_in_doubt: cause == RestartCause::UNKNOWN,
            summary: summary.into(),
            changes: Vec::new(),
            writers: Vec::new(),
            users: Vec::new(),
            release_revision: None,
            evidence: Vec::new(),
        }
    }

    pub(super) fn because(mut self, sentence: impl Into<String>) -> Self {
        self.evidence.push(sentence.into());
        self
    }
}

/// One field that differs.
#[derive(Clone, Debug)]
pub struct Change {
    /// The ConfigMap or Secret that holds the field. `None` is the workload or the pod.
    pub object: Option<ObjectId>,
    /// Where the field is.
    pub path: Path,
    /// Its value before. A reordered list shows labels of its items.
    pub old: Option<Value>,
    /// Its value after. With neither value, the evidence only shows that it was written.
    pub new: Option<Value>,
    /// What it means for the pods.
    pub role: Role,
}

impl Change {
    /// The field in a word or two, such as `image`, `limits.memory` or a variable's name.
    pub fn name(&self) -> String {
        let name = super::rollouts::name_of(&self.path);
        match self.path.fields().rev().take(2).collect::<Vec<_>>()[..] {
            [_, side @ ("limits" | "requests")] => format!("{side}.{name}"),
            // An item's name alone does not say whether it is a variable, a volume or a container.
            ["value", list @ "env"] | [list, _] if list != name && self.role == Role::Real => {
                format!("{list} {name}")
            }
            _ => name.to_owned(),
        }
    }
}

/// What a change means for the pods. Weightier roles sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// The pods run something else.
    Real,
    /// It stands for the content of a ConfigMap or Secret.
    Checksum,
    /// It is there to ask for a restart.
    Request,
    /// Such a request was removed.
    RequestDropped,
    /// It names a version of the chart or the application.
    VersionLabel,
    /// It is a timestamp or a random value.
    Volatile,
    /// The same items come in another order.
    Reordered,
    /// The same value has another spelling.
    Respelled,
    /// An operator's hash of the template, which changes along with the rest.
    TemplateHash,
}

/// Pods that still run an older template.
#[derive(Debug)]
pub struct Waiting {
    /// Their names.
    pub pods: Vec<String>,
    /// What holds them back.
    pub reason: String,
}

/// Something that could not be read, or that the cluster has forgotten.
#[derive(Debug)]
pub struct Gap {
    /// What it is, in whole sentences.
    pub text: String,
    /// Whether a needless restart may hide in it.
    pub leaves_doubt: bool,
}

impl Gap {
    pub(super) fn doubt(text: String) -> Self {
        Self { text, leaves_doubt: true }
    }

    pub(super) fn note(text: String) -> Self {
        Self { text, leaves_doubt: false }
    }
}

/// Why pods restarted. It displays as the name used in every output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RestartCause {
    /// One turn of what would be a loop if it went on.
    Loop(Cause),
    /// The pods run something else now.
    Change,
    /// A ConfigMap or Secret changed behind a checksum or a reloader.
    Config,
    /// Only a chart or version label changed.
    VersionLabel,
    /// Somebody asked for a restart.
    Requested,
    /// The template went back to an earlier one.
    Rollback,
    /// A container exited.
    Crashed,
    /// A container ran out of memory.
    OomKilled,
    /// A liveness or startup probe failed.
    Probe,
    /// The kubelet or the Eviction API removed a pod.
    Evicted,
    /// A pod made room for one of higher priority.
    Preempted,
    /// The node failed, shut down or was tainted.
    Node,
    /// Something other than its controller deleted a pod.
    Deleted,
}

impl RestartCause {
    pub(super) const UNKNOWN: Self = Self::Loop(Cause::Unknown);
}

impl fmt::Display for RestartCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Loop(cause) => return cause.fmt(f),
            Self::Change => "change",
            Self::Config => "config",
            Self::VersionLabel => "version-label",
            Self::Requested => "requested",
            Self::Rollback => "rollback",
            Self::Crashed => "crashed",
            Self::OomKilled => "oom-killed",
            Self::Probe => "probe",
            Self::Evicted => "evicted",
            Self::Preempted => "preempted",
            Self::Node => "node",
            Self::Deleted => "deleted",
        })
    }
}
