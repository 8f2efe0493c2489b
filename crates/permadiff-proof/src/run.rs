//! A run of generated trials, and its tally.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Context, Result};
use permadiff::Verdict;
use serde_json::Value;

use crate::generate::Generator;
use crate::json::{self, text};
use crate::server::Server;
use crate::shrink::shrink;
use crate::specimen::Specimen;
use crate::table;
use crate::trial::{FirstWrite, Trial};

/// Edits in one trial. Short trials keep objects small; long ones reach deep fields.
const TRIAL_LENGTH: std::ops::Range<usize> = 4..24;
const ATTEMPTS_PER_EDIT: usize = 8;
/// A run stops after this many faults, since shrinking each takes many requests.
const FAULT_LIMIT: usize = 50;

/// Fields that the server drops or moves for reasons other than a feature gate.
const NEVER_GATED: &[&str] = &[
    "deprecatedTopology",
    "internalTrafficPolicy",
    "secrets",
    "sessionAffinityConfig",
    "stringData",
];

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
    pub fn absorb(&mut self, other: Self) {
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
    let openapi = server.openapi();
    let specimens = Specimen::all()?;
    let examples: Vec<_> = specimens.iter().flat_map(Specimen::versions).collect();
    let mut generator = Generator::new(openapi, &examples);
    let starts = starting_points(server, &specimens, kinds).await?;
    let mut summary = Summary::default();

    let mut seeds = fastrand::Rng::with_seed(seed);
    while summary.accepted() < edits && summary.faults.len() < FAULT_LIMIT {
        generator.rng = seeds.fork();
        let (start, status) =
            generator.rng.choice(&starts).context("no specimen of these kinds")?;
        let first_writes = [FirstWrite::Sync, FirstWrite::Create, FirstWrite::Apply];
        let mut first_write = first_writes[generator.rng.usize(..first_writes.len())];
        if start["kind"] == "CertificateSigningRequest" {
            // The server keeps no managedFields for its spec, so only a record shows a removal.
            first_write = FirstWrite::Sync;
        }
        let mut trial = Trial {
            first_write,
            foreign: generator.rng.bool(),
            status: status.clone(),
            versions: vec![start.clone()],
        };
        let meanings = add_edits(server, &mut generator, &mut trial.versions, &mut summary).await?;
        // Noted whatever the outcome, so that mending a fault changes no later trial.
        let changes = meanings.windows(2).flat_map(|pair| openapi.differences(&pair[0], &pair[1]));
        generator.reached.extend(changes.filter_map(|trail| trail.last().copied()));
        match trial.run_with(server, &meanings).await {
            Ok(verdicts) => {
                verdicts
                    .into_iter()
                    .for_each(|verdict| *summary.verdicts.entry(verdict).or_default() += 1);
                summary.kinds.insert(text(&start["kind"]).to_owned());
            }
            Err(error) => {
                let fault = error.downcast().with_context(|| serde_json::json!(trial))?;
                let (trial, fault) = shrink(server, trial, fault).await;
                summary.faults.push(format!("{fault}\n{}", serde_json::json!(trial)));
            }
        }
        progress(&summary);
    }
    for id @ (type_name, field) in openapi.writable_fields() {
        summary.fields.insert(format!("{type_name}.{field}"), generator.reached.contains(&id));
    }
    Ok(summary)
}

/// Every version of a specimen that this server takes, with its status.
async fn starting_points(
    server: &Server,
    specimens: &[Specimen],
    kinds: &[String],
) -> Result<Vec<(Value, Value)>> {
    let mut starts = Vec::new();
    for specimen in specimens.iter().filter(|specimen| !specimen.gated) {
        for object in specimen.versions() {
            let wanted = kinds.is_empty() || kinds.iter().any(|kind| object["kind"] == **kind);
            if wanted
                && let Ok(meaning) = server.preview(&object).await?.object()
                && dropped_field(server, &object, &meaning).is_none()
            {
                starts.push((object, specimen.status.clone()));
            }
        }
    }
    Ok(starts)
}

/// Appends valid versions, and gives the server's answer to a dry-run create of every version.
async fn add_edits(
    server: &Server,
    generator: &mut Generator<'_>,
    versions: &mut Vec<Value>,
    summary: &mut Summary,
) -> Result<Vec<Value>> {
    let mut meanings = vec![server.preview(&versions[0]).await?.object()?];
    let length = generator.rng.usize(TRIAL_LENGTH);
    for _ in 0..length * ATTEMPTS_PER_EDIT {
        let Some(last) = versions.last().filter(|_| versions.len() <= length) else { break };
        let edited = generator.edit(last);
        if edited == *last {
            continue;
        }
        let answer = server.preview(&edited).await?.object().ok();
        let Some(meaning) = answer.filter(|_| !contradicts_itself(&edited)) else {
            summary.invalid += 1;
            continue;
        };
        if let Some(field) = dropped_field(server, &edited, &meaning) {
            *summary.gated.entry(field).or_default() += 1;
            continue;
        }
        versions.push(edited);
        meanings.push(meaning);
    }
    Ok(meanings)
}

/// Nonsense that the server lets through: a Node with two first ranges, of which it drops one; a
/// node port for an external name, which it stores or drops depending on the Service's past;
/// rules in an aggregated role, which a controller would overwrite; and random bytes as a CRD's
/// certificates, with which it is never established.
fn contradicts_itself(object: &Value) -> bool {
    let spec = &object["spec"];
    let [only, first] = [&spec["podCIDR"], &spec["podCIDRs"][0]];
    let has_node_port = |port: &Value| !json::is_zero(&port["nodePort"]);
    (!json::is_zero(only) && !first.is_null() && only != first)
        || (spec["type"] == "ExternalName" && json::items(&spec["ports"]).iter().any(has_node_port))
        || (object["aggregationRule"].is_object() && !json::is_zero(&object["rules"]))
        || !json::is_zero(&spec["conversion"]["webhook"]["clientConfig"]["caBundle"])
}

/// A field that was sent with some content and is not in the answer, as happens to a gated one.
pub fn dropped_field(server: &Server, sent: &Value, answer: &Value) -> Option<String> {
    let places = server.openapi().places(sent);
    let dropped = places.iter().find(|place| {
        answer.pointer(&place.pointer).is_none()
            && (has_content(place.value) || place.trail.last().is_some_and(table::is_pointer))
            && !place.trail.iter().any(|(_, field)| NEVER_GATED.contains(field))
    })?;
    dropped.trail.last().map(|(type_name, field)| format!("{type_name}.{field}"))
}

fn has_content(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.values().any(has_content),
        other => !json::is_zero(other),
    }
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
