//! Hands a running watch's messages to the detector, and prints what it finds.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use permadiff_loops::{Detector, Finding, ObjectId};

use super::coverage::Coverage;
use super::feed::{Event, Message};
use super::metrics::Readings;
use super::owners::Owners;
use super::scope::Scope;
use crate::cluster::Kind;
use crate::loops::output::{Output, duration, status};
use crate::print::{self, counted};

/// Objects are kept packed, so this holds some hundreds of thousands.
const MEMORY_LIMIT: usize = 384 << 20;

const BLIND_SPOT: &str = "A watch cannot see writes that store nothing, such as one that a webhook undoes, nor a loop \
                          slower than this run. `permadiff explain` finds those in an audit log or the operator's log.";

pub(super) struct Session {
    detector: Detector,
    pub coverage: Coverage,
    pub owners: Owners,
    /// Each owning kind that could not be looked up, with the reason.
    unknown_owners: Vec<String>,
    output: Output,
    scope: Scope,
    /// A run of fixed length prints each finding once, at its end, with its full counts.
    prints_at_end: bool,
    /// For each kind, when its latest list began.
    list_times: Vec<SystemTime>,
    /// How many lists of revisions are still being read.
    revision_lists: usize,
    revision_failure: Option<String>,
    suspects: Vec<Finding>,
    /// An object has shown that the namespace and the selector are not mistyped.
    has_seen_scope: bool,
    has_found_loop: bool,
    warned_of_memory: bool,
}

impl Session {
    pub(super) fn new(
        detector: Detector,
        kinds: &[Kind],
        owners: Owners,
        output: Output,
        scope: Scope,
        prints_at_end: bool,
    ) -> Self {
        Self {
            detector: detector.memory_limit(MEMORY_LIMIT),
            coverage: Coverage::new(kinds),
            owners,
            unknown_owners: Vec::new(),
            output,
            scope,
            prints_at_end,
            list_times: vec![SystemTime::now(); kinds.len()],
            revision_lists: 0,
            revision_failure: None,
            suspects: Vec::new(),
            has_seen_scope: false,
            has_found_loop: false,
            warned_of_memory: false,
        }
    }

    /// Whether every kind, and every kind that owns what they hold, has been listed or refused.
    pub(super) fn is_ready(&self) -> bool {
        self.coverage.is_ready() && self.owners.pending == 0
    }

    /// Says that the watch is on. Returns the kinds that hold the watched workloads' revisions.
    pub(super) fn begin(&mut self) -> Result<Vec<Kind>> {
        self.coverage.begin(&self.scope.to_string())?;
        status(format!("Watching {}.", self.extent()));
        if !self.has_seen_scope {
            let doubt = self.scope.doubt().map(|doubt| format!(": {doubt}")).unwrap_or_default();
            print::warning(format!("there is nothing to watch {} yet{doubt}", self.scope));
        }
        let mut kinds: Vec<Kind> = self.coverage.working().filter_map(Kind::revisions).collect();
        kinds.sort_by_key(Kind::name);
        kinds.dedup();
        self.revision_lists = kinds.len();
        Ok(kinds)
    }

    pub(super) fn handle(&mut self, message: Message) -> Result<()> {
        let now = SystemTime::now();
        match message {
            Message::Watch(index, event) => {
                let news = self.event(index, event, now);
                self.has_found_loop |= !news.is_empty();
                self.announce(&news)?;
            }
            Message::Owner(owner) => {
                self.owners.pending -= 1;
                match owner {
                    Ok(kind) if self.owners.watch(self.list_times.len(), &kind) => {
                        self.coverage.add_owner(kind);
                        self.list_times.push(now);
                    }
                    Ok(kind) => {
                        self.unknown_owners.push(format!("{}: found too late", kind.name()))
                    }
                    Err(cause) => self.unknown_owners.push(cause),
                }
            }
            Message::Revisions(page) => {
                page.iter().for_each(|object| self.detector.revision(object, now));
            }
            Message::RevisionsEnded(failure) => {
                self.revision_lists -= 1;
                if let Some(failure) = failure {
                    let cause = self.revision_failure.insert(failure.text);
                    print::warning(format!("cannot look for suspects in old revisions: {cause}"));
                }
                let suspects = self.detector.take_suspects(now);
                self.announce(&suspects)?;
                self.suspects.extend(suspects);
            }
        }
        Ok(())
    }

    /// Returns the findings that are news.
    fn event(&mut self, index: usize, event: Event, now: SystemTime) -> Vec<Finding> {
        let kind = self.coverage.kind(index);
        let objects = match &event {
            Event::Page(page) => page.as_slice(),
            Event::Stored(object) => std::slice::from_ref(object),
            _ => &[],
        };
        if kind.is_pod() || kind.is_custom() || kind.revisions().is_some() {
            objects.iter().for_each(|object| self.owners.notice(object));
        }
        // Pods alone are not followed, and an object without a namespace proves none.
        self.has_seen_scope |= !objects.is_empty()
            && !kind.is_pod()
            && (kind.namespaced || !self.coverage.states().any(|(kind, _)| kind.namespaced));
        let mut news = Vec::new();
        match event {
            Event::ListBegan => self.list_times[index] = now,
            // The detector would take a listed pod for one that was just created.
            Event::Page(_) if kind.is_pod() => {}
            Event::Page(page) => {
                news.extend(
                    page.into_iter().filter_map(|object| self.detector.stored(object, now)),
                );
            }
            Event::ListEnded { missed_writes } => {
                self.detector.listed(
                    &kind.resource.api_version,
                    &kind.resource.kind,
                    self.list_times[index],
                );
                self.coverage.listed(index, missed_writes);
            }
            Event::Stored(object) => news.extend(self.detector.stored(object, now)),
            Event::Deleted(object) => news.extend(self.detector.deleted(object, now)),
            Event::Failed(failure) => self.coverage.failed(index, failure),
            Event::CaughtUp => self.coverage.caught_up(index),
        }
        news
    }

    fn announce(&self, findings: &[Finding]) -> Result<()> {
        if !self.prints_at_end {
            return Ok(self.output.findings(findings)?);
        }
        for finding in findings {
            let what = if finding.is_suspect() { "Suspect" } else { "Loop" };
            let (object, cause) = (finding.object(), finding.cause());
            status(format!("{what}: {object} ({cause}). Details follow at the end."));
        }
        Ok(())
    }

    /// Drops loops that ended long ago, and warns once if memory has run short.
    pub(super) fn tidy(&mut self) {
        if !self.prints_at_end {
            self.detector.expire(SystemTime::now());
        }
        if self.detector.forgotten() > 0 && !std::mem::replace(&mut self.warned_of_memory, true) {
            print::warning(
                "too many objects to follow, so the quietest are being forgotten; split the work with -n or -l",
            );
        }
    }

    pub(super) fn readings(&self) -> Readings {
        Readings {
            findings: self.detector.findings(),
            watches: self.coverage.states().map(|(kind, works)| (kind.name(), works)).collect(),
            objects: self.detector.followed(),
            suspects: self.suspects.len(),
        }
    }

    /// Prints what is left to print, and returns whether any loop was found. A run with gaps that
    /// found none is an error.
    pub(super) fn end(mut self, watched: Duration) -> Result<bool> {
        let loops = self.detector.findings();
        let looping: BTreeSet<&ObjectId> = loops.iter().map(Finding::object).collect();
        self.suspects.retain(|suspect| !looping.contains(suspect.object()));
        if self.prints_at_end {
            self.output.findings(&[loops.as_slice(), &self.suspects].concat())?;
        }
        let run = format!("{} of watching {}", duration(watched), self.extent());
        let gaps: String = self.gaps().iter().map(|gap| format!("\nNot checked: {gap}.")).collect();
        let mut found = match loops.len() {
            0 if self.has_found_loop => "Only loops that have ended".to_owned(),
            0 if gaps.is_empty() => "No loop".to_owned(),
            0 => bail!("cannot rule out a loop, although none showed in {run}.{gaps}"),
            count => counted(count, "loop"),
        };
        if !self.suspects.is_empty() {
            found += &format!(" and {}", counted(self.suspects.len(), "suspect"));
        }
        let blind_spot = if loops.is_empty() { BLIND_SPOT } else { "" };
        let owners = self.coverage.refused_owners().chain(self.unknown_owners);
        let owners: String = owners.map(|it| format!("\nOwner not watched: {it}.")).collect();
        self.output.summary(&format!("{found} in {run}.{gaps}{owners}\n{blind_spot}"))?;
        Ok(self.has_found_loop)
    }

    fn gaps(&self) -> Vec<String> {
        let mut gaps = self.coverage.gaps();
        gaps.extend(self.scope.doubt().filter(|_| !self.has_seen_scope));
        let unfinished = (self.revision_lists > 0).then_some("the server did not finish the list");
        let revisions = self.revision_failure.as_deref().or(unfinished);
        gaps.extend(revisions.map(|cause| format!("old revisions: {cause}")));
        if let Ok(forgotten @ 1..) = self.detector.forgotten().try_into() {
            gaps.push(format!("{} forgotten to save memory", counted(forgotten, "object")));
        }
        gaps
    }

    fn extent(&self) -> String {
        let objects = counted(self.detector.followed(), "object");
        let kinds: Vec<&str> = self.coverage.working().map(|kind| &*kind.resource.plural).collect();
        let kinds =
            if kinds.is_empty() { String::new() } else { format!(" ({})", kinds.join(", ")) };
        format!("{objects} {}{kinds}", self.scope)
    }
}
