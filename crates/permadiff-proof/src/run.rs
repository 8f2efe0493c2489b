//! A run of generated trials, and its tally.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Context, Result};
use permadiff::Verdict;

use crate::json::text;
use crate::server::Server;
use crate::shrink::shrink;
use crate::trials::Trials;

/// A run stops after this many faults, since shrinking each takes many requests.
pub(crate) const FAULT_LIMIT: usize = 50;

/// What a run did and found.
#[derive(Default)]
pub struct Summary {
    /// Accepted edits, by their confirmed verdict.
    pub verdicts: BTreeMap<Verdict, usize>,
    /// The kinds that they were made to.
    pub kinds: BTreeSet<String>,
    /// Each fault and, on a second line, the smallest trial that shows it.
    pub faults: Vec<String>,
    invalid: usize,
    /// Edits that set a field which the server silently drops, by that field.
    gated: BTreeMap<String, usize>,
    /// The fields that a writer can set, and whether an accepted edit changed each.
    fields: BTreeMap<String, bool>,
}

impl Summary {
    /// How many edits the server took as valid and permadiff got right.
    pub fn accepted(&self) -> usize {
        self.verdicts.values().sum()
    }

    /// The writable fields that no accepted edit changed.
    pub fn unreached(&self) -> Vec<&str> {
        self.fields.iter().filter(|(_, reached)| !**reached).map(|(field, _)| &**field).collect()
    }

    /// Adds the tally of another run.
    pub fn add(&mut self, other: Self) {
        for (verdict, count) in other.verdicts {
            *self.verdicts.entry(verdict).or_default() += count;
        }
        for (field, count) in other.gated {
            *self.gated.entry(field).or_default() += count;
        }
        for (field, reached) in other.fields {
            *self.fields.entry(field).or_default() |= reached;
        }
        self.kinds.extend(other.kinds);
        self.faults.extend(other.faults);
        self.invalid += other.invalid;
    }
}

/// Judges generated edits until `edits` are accepted. `kinds` limits the kinds, unless empty.
///
/// `progress` sees the tally after each trial.
pub async fn run(
    server: &Server,
    seed: u64,
    edits: usize,
    kinds: &[String],
    mut progress: impl FnMut(&Summary),
) -> Result<Summary> {
    let mut trials = Trials::new(server, seed, kinds).await?;
    let mut summary = Summary::default();
    while summary.accepted() < edits && summary.faults.len() < FAULT_LIMIT {
        let (trial, previews) = trials.next().await?;
        match trial.run_with(server, &previews).await {
            Ok(verdicts) => {
                for verdict in verdicts {
                    *summary.verdicts.entry(verdict).or_default() += 1;
                }
                summary.kinds.insert(text(&trial.versions[0]["kind"]).to_owned());
            }
            Err(error) => {
                let fault = error.downcast().with_context(|| serde_json::json!(trial))?;
                let (trial, fault) = shrink(server, trial, fault).await;
                summary.faults.push(format!("{fault}\n{}", serde_json::json!(trial)));
            }
        }
        progress(&summary);
    }
    for id @ (type_name, field) in server.openapi().writable_fields() {
        let is_reached = trials.generator.reached.contains(&id);
        summary.fields.insert(format!("{type_name}.{field}"), is_reached);
    }
    Ok(Summary { invalid: trials.invalid, gated: trials.gated, ..summary })
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdicts: Vec<_> =
            self.verdicts.iter().map(|(verdict, count)| format!("{count} {verdict}")).collect();
        writeln!(
            f,
            "accepted edits: {} over {} kinds ({})",
            self.accepted(),
            self.kinds.len(),
            verdicts.join(", ")
        )?;
        writeln!(f, "invalid edits: {}", self.invalid)?;
        let gated: Vec<_> = self.gated.keys().map(String::as_str).collect();
        writeln!(
            f,
            "edits of fields that the server drops, such as gated ones: {} ({})",
            self.gated.values().sum::<usize>(),
            gated.join(", ")
        )?;
        writeln!(
            f,
            "fields reached: {} of {}",
            self.fields.len() - self.unreached().len(),
            self.fields.len()
        )?;
        write!(f, "faults: {}", self.faults.len())
    }
}
