//! What a run has seen of each kind, and what it has not. "No loop" needs a run with no gap.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::feed::Failure;
use crate::cluster::Kind;
use crate::loops::output::status;
use crate::print;

pub(super) struct Coverage {
    kinds: Vec<Kind>,
    /// One for each kind.
    watches: Vec<Watch>,
    has_begun: bool,
}

#[derive(Clone, Default)]
struct Watch {
    /// Nobody asked for its kind: it was found to own a workload or a pod.
    is_for_owner: bool,
    has_listed: bool,
    failure: Option<Failure>,
    /// Its failure is part of an outage, as opposed to a lack of rights.
    is_in_outage: bool,
    warned_of_refusal: bool,
    /// Why it has missed a part of the run.
    interruption: Option<String>,
    has_caught_up: bool,
}

impl Watch {
    fn works(&self) -> bool {
        self.has_listed && self.failure.is_none()
    }

    /// A role cannot foresee every custom kind, so to be refused an owner is no gap.
    fn refusal_of_owner(&self) -> Option<&Failure> {
        self.failure.as_ref().filter(|failure| self.is_for_owner && failure.is_refusal())
    }

    fn gap(&self) -> Option<&str> {
        match &self.failure {
            _ if self.refusal_of_owner().is_some() => None,
            Some(failure) => Some(&failure.text),
            None if !self.has_listed => Some("the server did not finish the list"),
            None if !self.has_caught_up => Some("the watch has stalled, so writes may be missing"),
            None => self.interruption.as_deref(),
        }
    }
}

impl Coverage {
    pub(super) fn new(kinds: &[Kind]) -> Self {
        Self {
            kinds: kinds.to_vec(),
            watches: vec![Watch::default(); kinds.len()],
            has_begun: false,
        }
    }

    pub(super) fn add_owner(&mut self, kind: Kind) {
        self.kinds.push(kind);
        self.watches.push(Watch { is_for_owner: true, ..Watch::default() });
    }

    /// Each owning kind that the server refuses, with the reason.
    pub(super) fn refused_owners(&self) -> impl Iterator<Item = String> {
        self.kinds.iter().zip(&self.watches).filter_map(|(kind, watch)| {
            Some(format!("{}: {}", kind.name(), watch.refusal_of_owner()?.text))
        })
    }

    pub(super) fn kind(&self, index: usize) -> &Kind {
        &self.kinds[index]
    }

    /// Each kind, and whether its watch works now.
    pub(super) fn states(&self) -> impl Iterator<Item = (&Kind, bool)> {
        let states = self.kinds.iter().zip(&self.watches);
        let states = states.filter(|(_, watch)| watch.refusal_of_owner().is_none());
        states.map(|(kind, watch)| (kind, watch.works()))
    }

    pub(super) fn working(&self) -> impl Iterator<Item = &Kind> {
        self.states().filter_map(|(kind, works)| works.then_some(kind))
    }

    /// Whether every kind has been listed or refused.
    pub(super) fn is_ready(&self) -> bool {
        self.watches.iter().all(|watch| watch.has_listed || watch.warned_of_refusal)
    }

    /// Starts the time that the run answers for. It fails if the run can see nothing.
    pub(super) fn begin(&mut self, scope: &str) -> Result<()> {
        self.has_begun = true;
        if self.working().all(Kind::is_pod) {
            let mut failures = self.watches.iter().filter_map(|watch| watch.failure.as_ref());
            let cause = failures.next().map_or("no list has finished", |failure| &failure.text);
            bail!("cannot watch any kind {scope}: {cause}");
        }
        Ok(())
    }

    pub(super) fn listed(&mut self, index: usize, missed_writes: bool) {
        let watch = &mut self.watches[index];
        let failure = watch.failure.take();
        if self.has_begun && (missed_writes || !(watch.has_listed || watch.is_for_owner)) {
            let cause = match (&failure, watch.has_listed) {
                (Some(failure), _) => &failure.text,
                (None, true) => "the watch expired",
                (None, false) => "the first list was slow",
            };
            watch.interruption = Some(format!("not watched for part of the run ({cause})"));
        }
        watch.has_listed = true;
        if std::mem::take(&mut watch.is_in_outage) && !self.has_outage() {
            status("Watching again.");
        }
    }

    pub(super) fn failed(&mut self, index: usize, failure: Failure) {
        let had_outage = self.has_outage();
        let watch = &mut self.watches[index];
        // A server that is coming back refuses everyone until it has read its roles.
        watch.is_in_outage = !failure.is_refusal() || (watch.is_in_outage && watch.has_listed);
        // When the server goes, every watch fails, and one warning will do.
        let is_news = match watch.is_in_outage {
            true => !had_outage,
            false => !std::mem::replace(&mut watch.warned_of_refusal, true),
        };
        if is_news {
            let (kind, cause) = (self.kinds[index].name(), &failure.text);
            match watch.is_for_owner && !watch.is_in_outage {
                true => status(format!("Only the pods of {kind} are followed: {cause}.")),
                false => print::warning(format!("cannot watch {kind}: {cause}; will try again")),
            }
        }
        watch.failure = Some(failure);
    }

    pub(super) fn caught_up(&mut self, index: usize) {
        self.watches[index].has_caught_up = true;
    }

    fn has_outage(&self) -> bool {
        self.watches.iter().any(|watch| watch.is_in_outage)
    }

    /// For the end of a run: each reason for a gap, after the kinds that it holds for.
    pub(super) fn gaps(&self) -> Vec<String> {
        let mut kinds: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for (kind, watch) in self.kinds.iter().zip(&self.watches) {
            if let Some(reason) = watch.gap() {
                kinds.entry(reason).or_default().push(&kind.resource.plural);
            }
        }
        kinds.into_iter().map(|(reason, kinds)| format!("{}: {reason}", kinds.join(", "))).collect()
    }
}
