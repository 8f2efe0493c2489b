//! A seeded supply of trials: a specimen, followed by generated edits that the server accepts.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use fastrand::Rng;
use serde_json::Value;

use crate::generate::Generator;
use crate::json;
use crate::server::Server;
use crate::specimen::Specimen;
use crate::table;
use crate::trial::{FirstWrite, Trial};

/// Edits in one trial. Short trials keep objects small; long ones reach deep fields.
const TRIAL_LENGTH: std::ops::Range<usize> = 4..24;
const ATTEMPTS_PER_EDIT: usize = 8;

/// Fields that the server drops or moves for reasons other than a feature gate.
const NEVER_GATED: &[&str] = &[
    "deprecatedTopology",
    "internalTrafficPolicy",
    "secrets",
    "sessionAffinityConfig",
    "stringData",
];

pub(crate) struct Trials<'a> {
    server: &'a Server,
    seeds: Rng,
    /// The objects that a trial can begin with, each with its status.
    starts: Vec<(Value, Value)>,
    pub(crate) generator: Generator<'a>,
    /// How many edits the server rejected.
    pub(crate) invalid: usize,
    /// How many edits set a field that the server silently drops, by that field.
    pub(crate) gated: BTreeMap<String, usize>,
}

impl<'a> Trials<'a> {
    /// `kinds` limits the kinds, unless it is empty.
    pub(crate) async fn new(server: &'a Server, seed: u64, kinds: &[String]) -> Result<Self> {
        let specimens = Specimen::all()?;
        let examples: Vec<_> = specimens.iter().flat_map(Specimen::versions).collect();
        Ok(Self {
            server,
            seeds: Rng::with_seed(seed),
            starts: starting_points(server, &specimens, kinds).await?,
            generator: Generator::new(server.openapi(), &examples),
            invalid: 0,
            gated: BTreeMap::new(),
        })
    }

    /// The next trial, and the server's answer to a dry-run create of each of its versions.
    pub(crate) async fn next(&mut self) -> Result<(Trial, Vec<Value>)> {
        self.generator.rng = self.seeds.fork();
        let rng = &mut self.generator.rng;
        let (start, status) = rng.choice(&self.starts).context("no specimen of these kinds")?;
        let first_writes = [FirstWrite::Sync, FirstWrite::Create, FirstWrite::Apply];
        let mut first_write = first_writes[rng.usize(..first_writes.len())];
        if start["kind"] == "CertificateSigningRequest" {
            // The server keeps no managedFields for its spec, so only a record shows a removal.
            first_write = FirstWrite::Sync;
        }
        let (status, versions) = (status.clone(), vec![start.clone()]);
        let mut trial = Trial { first_write, foreign: rng.bool(), status, versions };
        let previews = self.add_edits(&mut trial.versions).await?;
        let openapi = self.server.openapi();
        let changes = previews.windows(2).flat_map(|pair| openapi.differences(&pair[0], &pair[1]));
        self.generator.reached.extend(changes.filter_map(|trail| trail.last().copied()));
        Ok((trial, previews))
    }

    async fn add_edits(&mut self, versions: &mut Vec<Value>) -> Result<Vec<Value>> {
        let mut previews = vec![self.server.preview(&versions[0]).await?.object()?];
        let length = self.generator.rng.usize(TRIAL_LENGTH);
        for _ in 0..length * ATTEMPTS_PER_EDIT {
            let Some(last) = versions.last().filter(|_| versions.len() <= length) else { break };
            let edited = self.generator.edit(last);
            if edited == *last {
                continue;
            }
            let answer = self.server.preview(&edited).await?.object().ok();
            let Some(preview) = answer.filter(|_| !contradicts_itself(&edited)) else {
                self.invalid += 1;
                continue;
            };
            if let Some(field) = dropped_field(self.server, &edited, &preview) {
                *self.gated.entry(field).or_default() += 1;
                continue;
            }
            versions.push(edited);
            previews.push(preview);
        }
        Ok(previews)
    }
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
                && let Ok(preview) = server.preview(&object).await?.object()
                && dropped_field(server, &object, &preview).is_none()
            {
                starts.push((object, specimen.status.clone()));
            }
        }
    }
    Ok(starts)
}

/// Whether the object is nonsense that the server accepts. `docs/proof.md` lists the four cases.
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
