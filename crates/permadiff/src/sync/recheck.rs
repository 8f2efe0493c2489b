//! Asks admission again whether it still does what an earlier write showed.
//!
//! Webhooks come and go. One that once held an upgrade back must not keep it "in sync" for ever.

use std::time::Duration;

use serde_json::Value;

use super::protocol::{Attempt, Protocol};
use super::update::{Knowledge, is_refusal};
use super::{Failure, admission};
use crate::analysis::{Analysis, Planning};
use crate::record::{Admitted, Record};

/// A webhook that stamps the time gives another value once a second has passed.
const STAMP_RESOLUTION: Duration = Duration::from_millis(1100);

pub(super) enum Recheck {
    /// Admission does all that it did.
    Confirmed,
    /// Only this much of it still holds.
    Outdated(Vec<Admitted>),
    /// The server did not tell, for this reason.
    Unanswered(Failure),
}

#[derive(Clone, Copy, PartialEq)]
enum DryRun {
    Update,
    /// The only way to see a webhook that acts on create alone.
    Create,
}

impl Protocol {
    pub async fn recheck(&self, known: &Knowledge<'_>) -> Attempt<Recheck> {
        let record = self.plan(known, Planning::Everything)?.record;
        let relied_on = &record.admitted;
        let unbelieving = Knowledge { trusts_past_admission: false, ..known.clone() };
        let plan = self.plan(&unbelieving, Planning::Everything)?;

        let (mut holding, mut doubted) = (Vec::new(), relied_on.clone());
        let mut failures = Vec::new();
        for dry_run in [DryRun::Update, DryRun::Create] {
            if doubted.is_empty() {
                break;
            }
            match self.observe(dry_run, &plan, &record, known.live, &doubted).await {
                Ok(seen) => doubted.retain(|&entry| {
                    let current = confirmation(entry, &seen);
                    holding.extend(current);
                    current.is_none()
                }),
                Err(failure) if dry_run == DryRun::Update && self.will_retry(&failure) => {
                    return Err(failure);
                }
                Err(failure) => failures.push((dry_run, failure)),
            }
        }
        holding.sort_unstable();
        // An update that the server finds invalid leaves the question to the create.
        Ok(match &failures[..] {
            _ if holding == *relied_on => Recheck::Confirmed,
            [(DryRun::Update, failure), others @ ..]
                if !doubted.is_empty() && (!is_refusal(failure) || !others.is_empty()) =>
            {
                Recheck::Unanswered(failure.clone())
            }
            _ => Recheck::Outdated(holding),
        })
    }

    /// What admission makes of desired now. Where that is something new, a second try tells a
    /// changed webhook from one that gives another value at every call.
    async fn observe(
        &self,
        dry_run: DryRun,
        plan: &Analysis,
        record: &Record,
        live: &Value,
        doubted: &[Admitted],
    ) -> Attempt<Vec<Admitted>> {
        let ask = async || {
            let answer = match dry_run {
                DryRun::Update => self.dry_run(plan, live).await?,
                DryRun::Create => self.probe(&self.desired).await?,
            };
            let changed = self.departures(record, &answer, Planning::Everything)?.as_admitted;
            Attempt::Ok(admission::merge(&changed, self.all_departures(&answer)?))
        };
        let seen = ask().await?;
        let is_new = |&entry: &Admitted| {
            entry.among(&seen).is_some() && confirmation(entry, &seen).is_none()
        };
        if !doubted.iter().any(is_new) {
            return Ok(seen);
        }
        self.driver.wait(STAMP_RESOLUTION).await?;
        Ok(admission::merge(&seen, ask().await?))
    }
}

/// The entry as it holds now, if what was seen bears it out.
fn confirmation(entry: Admitted, seen: &[Admitted]) -> Option<Admitted> {
    let current = entry.among(seen)?;
    match (entry.became, current.became) {
        (None, _) | (_, None) => Some(Admitted { became: None, ..entry }),
        (old, new) => (old == new).then_some(entry),
    }
}
