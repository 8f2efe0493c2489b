//! What Helm's write does to one object, as the server's answer to a dry run shows it.

use std::fmt;
use std::time::Duration;

use anyhow::{Result, anyhow};
use permadiff::annotations::RULES;
use permadiff::{Comparer, credential};
use serde_json::Value;

use super::conflicts;
use super::marks::{self, FIELD_MANAGER};
use super::program::Release;
use super::server::Server;
use super::write::{Strategy, Versions};
use crate::input::{Index, Object};
use crate::preview::{Attempt, Outcome, Refusal};

/// The server quotes whole pod templates in some refusals.
const MOST_CHARACTERS: usize = 400;
const PAUSES: [Duration; 2] = [Duration::from_millis(50), Duration::from_millis(500)];

pub(super) struct Forecaster<'a> {
    pub server: &'a Server,
    pub strategy: Strategy,
    pub release: &'a Release,
    pub creates_namespace: bool,
    pub old: &'a Index,
    pub new: &'a Index,
}

pub(super) struct Forecast {
    pub outcome: Outcome,
    pub doubt: Option<Doubt>,
    /// Whether someone wrote between the read and the dry run, so that a change may be theirs.
    is_stale: bool,
}

/// The server's answer tells of its own state, and nothing about the write.
#[derive(Debug)]
struct NoVerdict;

impl fmt::Display for NoVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the dry run got no verdict")
    }
}

/// Why the outcome is an estimate, and not the server's answer to Helm's own request.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Doubt {
    NoRight,
    NoDryRun,
    AwaitsAnother,
    FirstServerSide,
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoRight => "validation and admission could not be checked, because a dry run needs the right to write",
            Self::NoDryRun => "validation and admission could not be checked, because a webhook allows no dry run",
            Self::AwaitsAnother => "validation and admission could not be checked, because they need something that this upgrade writes first",
            Self::FirstServerSide => "the result is an estimate, because Helm first hands its fields over to server-side apply",
        })
    }
}

impl Forecaster<'_> {
    pub async fn forecast(&self, object: &Object) -> Result<Forecast> {
        for pause in PAUSES {
            let result = self.attempt(object).await;
            if !result.as_ref().map_or_else(|error| error.is::<NoVerdict>(), |it| it.is_stale) {
                return result;
            }
            tokio::time::sleep(pause).await;
        }
        self.attempt(object).await
    }

    async fn attempt(&self, object: &Object) -> Result<Forecast> {
        let mut new = object.value()?;
        marks::stamp(&mut new, &self.release.name, &self.release.namespace);
        let found = self.server.syncer.fetch(&new).await?;
        let (comparer, new) = (found.comparer(), found.desired().clone());
        let mut old = self.old.find(object)?.map_or_else(|| Ok(new.clone()), Object::value)?;
        // The look-up has dropped the namespace of a kind that has none.
        if let Some(metadata) =
            old["metadata"].as_object_mut().filter(|_| new["metadata"]["namespace"].is_null())
        {
            metadata.remove("namespace");
        }
        let versions = Versions { old, new, live: found.live().clone() };

        let is_first_apply = matches!(self.strategy, Strategy::ServerSide { .. })
            && conflicts::has_entry(&versions.live, "Update")
            && !conflicts::has_entry(&versions.live, "Apply");
        if is_first_apply {
            return self.first_apply(comparer, object, versions).await;
        }
        self.ask(self.strategy, comparer, object, versions).await
    }

    /// A dry run cannot hand over Helm's earlier fields. So the apply only shows the conflicts with
    /// others, and a client-side patch shows the result.
    async fn first_apply(
        &self,
        comparer: &Comparer,
        object: &Object,
        versions: Versions,
    ) -> Result<Forecast> {
        let mut found = Vec::new();
        if let Some(write) = self.strategy.write(self.server, &versions).await?
            && let Err(status) = self.server.dry_run(&versions.new, &write).await?
        {
            found = conflicts::in_status(&status);
            found.retain(|(_, manager)| manager != FIELD_MANAGER);
        }
        let mut forecast = self.ask(Strategy::ClientSide, comparer, object, versions).await?;
        if let Some(refusal) = conflicts::refusal(&found) {
            forecast.outcome.attempt = Attempt::Refused(refusal);
        }
        forecast.doubt.get_or_insert(Doubt::FirstServerSide);
        Ok(forecast)
    }

    async fn ask(
        &self,
        strategy: Strategy,
        comparer: &Comparer,
        object: &Object,
        versions: Versions,
    ) -> Result<Forecast> {
        let answer = match strategy.write(self.server, &versions).await? {
            Some(write) => self.server.dry_run(&versions.new, &write).await?,
            None => Ok(versions.live.clone()),
        };
        let [old, new, live] = [versions.old, versions.new, versions.live].map(without_rules);
        let status = match answer.map(without_rules) {
            Ok(stored) => {
                let [read, used] = [&live, &stored].map(|it| &it["metadata"]["resourceVersion"]);
                let has_moved = !live.is_null() && read != used;
                let outcome = Outcome::stored(comparer, live, stored)?;
                let is_stale = has_moved && !outcome.report.changes().is_empty();
                return Ok(Forecast { outcome, doubt: None, is_stale });
            }
            Err(status) => status,
        };

        let message = status["message"].as_str().unwrap_or("the server gave no reason");
        let doubt = self.doubt(object, message)?;
        let reason = brief(&credential::hide_in_message(message, &[&old, &new, &live]));
        let lost_a_race =
            status["reason"] == "Conflict" && conflicts::in_status(&status).is_empty();
        if lost_a_race || matches!(status["code"].as_u64(), None | Some(401 | 429 | 503 | 504)) {
            return Err(anyhow!(reason).context(NoVerdict));
        }
        let mut outcome = Outcome::estimated(comparer, live, &old, new)?;
        let refusal = match (doubt, outcome.immutable_fields()) {
            (Some(_), _) => self.expected_refusal(&outcome),
            // The server lists the fields that may change, and not the one that does.
            (None, Some(fields)) if status["reason"] == "Invalid" => {
                outcome.notes.push(format!("the server says: {reason}"));
                Some(Refusal { reason: fields, remedy: None })
            }
            (None, _) => conflicts::refusal(&conflicts::in_status(&status))
                .or(Some(Refusal { reason, remedy: None })),
        };
        outcome.attempt = refusal.map_or(Attempt::Made, Attempt::Refused);
        Ok(Forecast { outcome, doubt, is_stale: false })
    }

    /// Why a refused dry run says nothing about the real write, if it does not.
    fn doubt(&self, object: &Object, message: &str) -> Result<Option<Doubt>> {
        let lacks = |verb| message.contains(&format!("cannot {verb} resource"));
        if ["create", "patch", "update"].into_iter().any(lacks) {
            return Ok(Some(Doubt::NoRight));
        }
        if message.contains("does not support dry run") {
            return Ok(Some(Doubt::NoDryRun));
        }
        let is_missing = |name: &str| {
            message.contains(&format!("\"{name}\" not found"))
                || message.contains(&format!("with name {name} was found"))
        };
        let mut awaits = self.creates_namespace && is_missing(&self.release.namespace);
        for other in self.new.objects().iter().filter(|other| other.id != object.id) {
            awaits |= is_missing(&other.id.name);
            if other.id.is_crd() && other.id.name.ends_with(&format!(".{}", object.id.group())) {
                let (new, old) =
                    (other.value()?, self.old.find(other)?.map(Object::value).transpose()?);
                awaits |= new["spec"]["names"]["kind"] == *object.id.kind
                    && old.is_none_or(|old| old["spec"] != new["spec"]);
            }
        }
        Ok(awaits.then_some(Doubt::AwaitsAnother))
    }

    /// The failure that the objects alone foretell.
    fn expected_refusal(&self, outcome: &Outcome) -> Option<Refusal> {
        let minds_conflicts = self.strategy == Strategy::ServerSide { force_conflicts: false };
        let found = minds_conflicts.then(|| conflicts::in_report(&outcome.report, &outcome.old));
        conflicts::refusal(&found.unwrap_or_default())
            .or_else(|| outcome.immutable_fields().map(|reason| Refusal { reason, remedy: None }))
    }
}

/// Helm obeys no rule of permadiff's, so those that an object carries must hide nothing here.
fn without_rules(mut object: Value) -> Value {
    if let Some(annotations) =
        object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut)
        && let Some(text) = annotations.remove(RULES)
    {
        annotations.insert(format!("{RULES} (not applied)"), text);
    }
    object
}

/// One line, with its start and its end, where the server gives the reason.
fn brief(message: &str) -> String {
    let words = message.split_whitespace().collect::<Vec<_>>().join(" ");
    let signs: Vec<char> = words.chars().collect();
    if signs.len() <= MOST_CHARACTERS {
        return words;
    }
    let (start, end) = (&signs[..MOST_CHARACTERS / 2], &signs[signs.len() - MOST_CHARACTERS / 2..]);
    format!("{} ... {}", String::from_iter(start), String::from_iter(end))
}
