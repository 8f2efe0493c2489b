//! Writes the narrowest rules that explain the evidence.
//!
//! `search` and `finding` turn one object's evidence into proposals, each for one path. `merge`
//! then joins the proposals of all objects into few rules.

mod amounts;
mod finding;
mod merge;
mod proposal;
mod search;

use permadiff::{Error, Rules};

use crate::Pair;
pub use finding::Finding;
use proposal::Examined;

/// Collects evidence, and gives the rules that explain it.
#[derive(Default)]
pub struct Learner {
    objects: Vec<Examined>,
    warnings: Vec<String>,
}

impl Learner {
    /// A learner without evidence.
    pub fn new() -> Self {
        Self::default()
    }

    /// Accepts every change between the sides. A pair without a live side adds nothing.
    ///
    /// # Errors
    /// As for [`Pair::new`].
    pub fn add_pair(&mut self, pair: &Pair) -> Result<(), Error> {
        self.search(pair, false)
    }

    /// Like [`add_pair`](Self::add_pair), where live is the answer to a dry run of desired. The
    /// rules' reasons then name admission.
    ///
    /// # Errors
    /// As for [`Pair::new`].
    pub fn add_dry_run(&mut self, pair: &Pair) -> Result<(), Error> {
        self.search(pair, true)
    }

    /// Accepts the differences of a loop, except those that `existing` rules already cover.
    ///
    /// # Errors
    /// If the finding holds a bad path.
    pub fn add_finding(&mut self, finding: &Finding, existing: &Rules) -> Result<(), Error> {
        let mut proposals = finding.proposals()?;
        if proposals.is_empty() {
            self.warnings.push(finding.needs_no_rule());
        }
        finding.drop_covered(&mut proposals, existing);
        self.objects.push(Examined { id: finding.id.clone(), proposals });
        Ok(())
    }

    /// One message for each piece of evidence that gave no rule.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The rules for all evidence so far. Each has a reason, and a comment on the edits that it hides.
    ///
    /// # Errors
    /// If the linked release of `permadiff` lacks a `compare` mode that this crate uses.
    pub fn rules(&self) -> Result<Rules, Error> {
        merge::rules(&self.objects)
    }

    fn search(&mut self, pair: &Pair, is_dry_run: bool) -> Result<(), Error> {
        if pair.has_live() {
            let (proposals, report) = search::run(pair, is_dry_run)?;
            let left = report.changes().iter().map(permadiff::Change::path);
            self.warnings.extend(left.map(|path| format!("{pair}: found no rule for {path}")));
            self.objects.push(Examined { id: pair.id.clone(), proposals });
        }
        Ok(())
    }
}
