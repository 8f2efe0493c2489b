//! What a running watch knows, and what it says as messages arrive.

use std::collections::BTreeSet;
use std::time::{Instant, SystemTime};

use anyhow::{Result, bail};
use kube::api::DynamicObject;
use kube::runtime::watcher::Event;
use permadiff_loops::{Detector, Finding, ObjectId};
use serde_json::Value;

use super::feed::{Failure, Message};
use super::kinds::Kind;
use super::metrics::Readings;
use crate::loops::output::{Output, counted, duration, status};
use crate::print;

/// Objects are kept packed, so this holds some hundreds of thousands.
const MEMORY_LIMIT: usize = 384 << 20;

const BLIND_SPOT: &str = "A watch cannot see writes that store nothing, such as one that a webhook undoes, nor a loop \
                          slower than this run. `permadiff explain` finds those in an audit log or the operator's log.";

struct Watch {
    kind: Kind,
    /// When the list under way began.
    listing: SystemTime,
    has_listed: bool,
    failure: Option<Failure>,
    warned_of_refusal: bool,
}

impl Watch {
    fn works(&self) -> bool {
        self.has_listed && self.failure.is_none()
    }
}

pub(super) struct Session {
    detector: Detector,
    watches: Vec<Watch>,
    output: Output,
    /// Where is watched, in words.
    scope: String,
    /// A run of fixed length prints each finding once, at its end, with its full counts.
    prints_at_end: bool,
    /// How many lists of revisions are still being read.
    revision_lists: usize,
    suspects: Vec<Finding>,
    has_found_loop: bool,
    began: Option<Instant>,
    warned_of_memory: bool,
}

impl Session {
    pub(super) fn new(
        detector: Detector,
        kinds: &[Kind],
        output: Output,
        scope: String,
        prints_at_end: bool,
    ) -> Self {
        let watch = |kind: &Kind| Watch {
            kind: kind.clone(),
            listing: SystemTime::now(),
            has_listed: false,
            failure: None,
            warned_of_refusal: false,
        };
        Self {
            detector: detector.memory_limit(MEMORY_LIMIT),
            watches: kinds.iter().map(watch).collect(),
            output,
            scope,
            prints_at_end,
            revision_lists: 0,
            suspects: Vec::new(),
            has_found_loop: false,
            began: None,
            warned_of_memory: false,
        }
    }

    /// Whether every kind has been listed or has failed.
    pub(super) fn is_ready(&self) -> bool {
        self.watches.iter().all(|watch| watch.has_listed || watch.failure.is_some())
    }

    pub(super) fn is_seeking_suspects(&self) -> bool {
        self.revision_lists > 0
    }

    /// Says that the watch is on. Returns the kinds whose revisions are worth a look.
    pub(super) fn begin(&mut self) -> Result<Vec<Kind>> {
        self.check_sight()?;
        self.began = Some(Instant::now());
        status(format!("Watching {}.", self.extent()));
        if self.detector.followed() == 0 {
            print::warning(format!("there is nothing to watch {} yet", self.scope));
        }
        let working = self.watches.iter().filter(|watch| watch.works());
        let mut kinds: Vec<Kind> = working.filter_map(|watch| watch.kind.revisions()).collect();
        kinds.sort_by_key(Kind::name);
        kinds.dedup();
        self.revision_lists = kinds.len();
        Ok(kinds)
    }

    pub(super) fn handle(&mut self, message: Message) -> Result<()> {
        let now = SystemTime::now();
        match message {
            Message::Event(index, event) => {
                let news = self.event(index, *event, now);
                self.has_found_loop |= news.is_some();
                self.announce(news.as_slice())?;
            }
            Message::Failed(index, failure) => self.failed(index, failure),
            Message::Revisions(page) => {
                let objects = page.iter().filter_map(|object| serde_json::to_value(object).ok());
                objects.for_each(|object| self.detector.revision(&object, now));
            }
            Message::RevisionsEnded(failure) => {
                self.revision_lists -= 1;
                failure.iter().for_each(|failure| {
                    print::warning(format!(
                        "cannot look for suspects in old revisions: {}",
                        failure.text
                    ))
                });
                let suspects = self.detector.take_suspects(now);
                self.announce(&suspects)?;
                self.suspects.extend(suspects);
            }
        }
        Ok(())
    }

    fn event(
        &mut self,
        index: usize,
        event: Event<DynamicObject>,
        now: SystemTime,
    ) -> Option<Finding> {
        let watch = &mut self.watches[index];
        let resource = &watch.kind.resource;
        // The items of a list do not say what they are.
        let typed = |object: DynamicObject| {
            let mut object = serde_json::to_value(object).ok().filter(Value::is_object)?;
            object["apiVersion"] = resource.api_version.as_str().into();
            object["kind"] = resource.kind.as_str().into();
            Some(object)
        };
        match event {
            Event::Init => watch.listing = now,
            Event::InitApply(_) if watch.kind.is_pod() => {}
            Event::InitApply(object) | Event::Apply(object) => {
                return self.detector.stored(typed(object)?, now);
            }
            Event::Delete(object) => return self.detector.deleted(typed(object)?, now),
            Event::InitDone => {
                self.detector.listed(&resource.api_version, &resource.kind, watch.listing);
                watch.has_listed = true;
                if watch.failure.take().is_some_and(|failure| !failure.refused)
                    && !self.has_outage()
                {
                    status("Watching again.");
                }
            }
        }
        None
    }

    fn failed(&mut self, index: usize, mut failure: Failure) {
        // A server that is coming back refuses everyone until it has read its roles.
        let Watch { has_listed, failure: last, .. } = &self.watches[index];
        failure.refused &= !(*has_listed && last.as_ref().is_some_and(|last| !last.refused));
        // When the server goes, every watch fails, and one warning will do.
        let is_news = match failure.refused {
            true => !std::mem::replace(&mut self.watches[index].warned_of_refusal, true),
            false => !self.has_outage(),
        };
        if is_news {
            print::warning(format!(
                "cannot watch {}: {}; will try again",
                self.watches[index].kind.name(),
                failure.text
            ));
        }
        self.watches[index].failure = Some(failure);
    }

    fn has_outage(&self) -> bool {
        self.watches
            .iter()
            .any(|watch| watch.failure.as_ref().is_some_and(|failure| !failure.refused))
    }

    fn announce(&self, findings: &[Finding]) -> Result<()> {
        if !self.prints_at_end {
            return Ok(self.output.findings(findings)?);
        }
        for finding in findings {
            let what = if finding.is_suspect() { "Suspect" } else { "Loop" };
            status(format!(
                "{what}: {} ({}). Details follow at the end.",
                finding.object(),
                finding.cause()
            ));
        }
        Ok(())
    }

    /// Lets go of what is over.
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
            watches: self.watches.iter().map(|watch| (watch.kind.name(), watch.works())).collect(),
            objects: self.detector.followed(),
            suspects: self.suspects.len(),
        }
    }

    /// Prints what is left to print. Returns whether any loop was found.
    pub(super) fn end(mut self) -> Result<bool> {
        let loops = self.detector.findings();
        let looping: BTreeSet<&ObjectId> = loops.iter().map(Finding::object).collect();
        self.suspects.retain(|suspect| !looping.contains(suspect.object()));
        if self.prints_at_end {
            self.output.findings(&loops)?;
            self.output.findings(&self.suspects)?;
        }
        if !self.has_found_loop {
            self.check_sight()?;
        }
        let mut summary =
            if loops.is_empty() { "No loop".to_owned() } else { counted(loops.len(), "loop") };
        if !self.suspects.is_empty() {
            summary += &format!(" and {}", counted(self.suspects.len(), "suspect"));
        }
        let watched = self.began.map(|began| began.elapsed()).unwrap_or_default();
        summary += &format!(" in {} of watching {}.", duration(watched), self.extent());
        if self.watches.iter().any(|watch| !watch.works()) {
            summary += &format!("\nNot watched: {}.", self.names(false));
        }
        if loops.is_empty() {
            summary += &format!("\n{BLIND_SPOT}");
        }
        self.output.summary(&summary)?;
        Ok(self.has_found_loop)
    }

    /// A run that can see nothing must not pass for a quiet one.
    fn check_sight(&self) -> Result<()> {
        if self.watches.iter().any(|watch| watch.works() && !watch.kind.is_pod()) {
            return Ok(());
        }
        let failure = self.watches.iter().find_map(|watch| watch.failure.as_ref());
        bail!(
            "cannot watch any kind {}: {}",
            self.scope,
            failure.map_or("no list has finished", |failure| &failure.text)
        )
    }

    fn extent(&self) -> String {
        format!(
            "{} {} ({})",
            counted(self.detector.followed(), "object"),
            self.scope,
            self.names(true)
        )
    }

    fn names(&self, working: bool) -> String {
        let watches = self.watches.iter().filter(|watch| watch.works() == working);
        watches.map(|watch| watch.kind.resource.plural.as_str()).collect::<Vec<_>>().join(", ")
    }
}
