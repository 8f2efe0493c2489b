//! Says why pods restarted, from what a cluster and its audit log still hold.
//!
//! This is the reasoning of `permadiff why`. `permadiff drift` shares its readers. It is no stable API.
//!
//! [`Evidence`] collects objects and sorts them into workloads. For each workload, `rollouts` reads
//! the revisions and `pods` reads the pods and their Events. Both write on its [`Timeline`].

mod cure;
mod evidence;
mod pods;
pub mod reloader;
mod report;
mod rollouts;
mod time;
mod workload;

use std::cmp::Reverse;

pub use self::evidence::helm::{Release, release_name};
pub use self::evidence::{Evidence, Source};
pub use self::report::{Change, Gap, Report, Restart, RestartCause, Role, Timeline, Waiting};
pub use self::rollouts::{Judge, Wanted};
pub use self::time::When;
use self::workload::Workload;
pub use crate::detector::Writer;
pub use crate::logs::audit::writes::{AuditSpan, AuditedVerb, AuditedWrite, read_audited_writes};
pub use crate::volatile::is_volatile;

impl Evidence {
    /// What else is worth reading, now that the workloads and their revisions are known.
    pub fn wanted(&self) -> Wanted {
        let mut wanted = Wanted::default();
        self.workloads().iter().for_each(|workload| wanted.add(workload));
        wanted
    }

    /// Explains each restart in the window.
    pub fn explain(&self) -> Report {
        let workloads = self.workloads();
        let mut timelines: Vec<Timeline> = workloads.iter().map(timeline).collect();
        timelines.sort_by_key(|timeline| Reverse((timeline.needless(), timeline.restarts.len())));
        let is_blind = self.may_lack_workloads()
            || workloads.iter().any(|workload| workload.unread_revisions().is_some());
        Report { since: self.since, timelines, gaps: self.gaps(), is_blind }
    }
}

fn timeline(workload: &Workload<'_>) -> Timeline {
    let mut timeline = Timeline::new(workload.id.clone());
    rollouts::explain(workload, &mut timeline);
    pods::explain(workload, &mut timeline);

    let since = workload.evidence.since;
    let known = timeline.restarts.len();
    timeline.restarts.retain(|restart| restart.when.may_follow(since));
    timeline.earlier += known - timeline.restarts.len();
    timeline.sort();
    timeline.cures = cure::cures(workload, &timeline.restarts);
    timeline
}
