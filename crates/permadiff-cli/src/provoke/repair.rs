//! The opposite of a loop: an operator that does not undo what was done to its objects.
//!
//! An object gets one edit at a time, since noticing one may make the operator rewrite all.

use std::slice;
use std::time::Instant;

use anyhow::{Context, Result};
use permadiff::Change;
use serde_json::Value;
use tokio::time::sleep;

use super::api::MANAGER;
use super::edits::{Edit, PHASES, undo};
use super::history::{Known, Origin};
use super::outcome::{Outcome, Unrepaired};
use super::stage::{POLL, Stage};
use crate::print::counted;

/// They run once, or hold what cannot be made again.
const NOT_REPAIRABLE: [&str; 5] =
    ["Pod", "Job", "Secret", "PersistentVolumeClaim", "PersistentVolume"];
/// How long a repair may take, in multiples of `--settle`, before and after the restart.
const PATIENCE: u32 = 2;

/// Something that was done to an object, and has not been undone.
struct Damage {
    object: Known,
    intact: Value,
    /// The edited object and what differs in it, unless it was deleted.
    edit: Option<(Value, Vec<Change>)>,
}

pub async fn run(stage: &mut Stage, outcome: &mut Outcome) -> Result<()> {
    let mut objects = stage.journal.work_from(Origin::Operator);
    objects.retain(|object| !NOT_REPAIRABLE.contains(&object.kind()) && !object.is_foundation());
    let mut tried = 0;
    for phase in PHASES {
        let mut plans: Vec<_> = objects.iter().map(|object| (object, phase.iter())).collect();
        loop {
            let mut damages = Vec::new();
            for (object, edits) in &mut plans {
                damages.extend(edit(stage, object, edits, outcome).await?);
            }
            if damages.is_empty() {
                break;
            }
            tried += damages.len();
            await_repair(stage, damages, tried, outcome).await?;
        }
    }
    let mut damages = Vec::new();
    for object in objects {
        let Some(intact) = stage.api.get(&object.path).await? else { continue };
        stage
            .api
            .delete(&object.path)
            .await
            .with_context(|| format!("cannot delete {}", object.title()))?;
        damages.push(Damage { object, intact, edit: None });
    }
    tried += damages.len();
    await_repair(stage, damages, tried, outcome).await?;
    outcome.is_skipped = tried == 0;
    outcome.evidence =
        format!("{} of {}", tried - outcome.unrepaired.len(), counted(tried, "edit")) + " undone";
    Ok(())
}

/// Makes the next edit that fits the object, and that no rule allows.
async fn edit(
    stage: &Stage,
    object: &Known,
    edits: &mut slice::Iter<'_, Edit>,
    outcome: &mut Outcome,
) -> Result<Option<Damage>> {
    let Some(intact) = stage.api.get(&object.path).await? else { return Ok(None) };
    for edit in edits {
        let mut edited = intact.clone();
        if edit(&mut edited).is_none() {
            continue;
        }
        let changes = stage.comparer.compare_versions(&intact, &edited)?.changes().to_vec();
        let Some(path) = changes.first().map(Change::path) else { continue };
        let patch = serde_json::to_value(json_patch::diff(&intact, &edited))?;
        match stage.api.patch(&object.path, MANAGER, &patch).await {
            Ok(Some(_)) => {
                return Ok(Some(Damage {
                    object: object.clone(),
                    intact,
                    edit: Some((edited, changes)),
                }));
            }
            _ => outcome
                .notes
                .push(format!("the server refused an edit of {path} in {}", object.title())),
        }
    }
    Ok(None)
}

/// Nudges the operator, then restarts it. What is still damaged after that is reported.
async fn await_repair(
    stage: &mut Stage,
    mut damages: Vec<Damage>,
    round: usize,
    outcome: &mut Outcome,
) -> Result<()> {
    stage.nudge(round as u32).await;
    damages = lasting(stage, damages).await?;
    if !damages.is_empty() {
        stage.restart().await?;
        damages = lasting(stage, damages).await?;
    }
    for Damage { object, intact, edit } in damages {
        let changes = edit.as_ref().map(|(_, changes)| changes.clone()).unwrap_or_default();
        if edit.is_some() {
            // The next edit is to be the only one.
            let restored = stage.api.patch(&object.path, MANAGER, &undo(&intact)).await;
            restored.with_context(|| format!("cannot restore {}", object.title()))?;
        }
        outcome.unrepaired.push(Unrepaired { object, changes });
    }
    // A reconcile that is still under way could undo the next edit by chance.
    stage.wait_for_silence(stage.settle / 4).await
}

async fn lasting(stage: &mut Stage, mut damages: Vec<Damage>) -> Result<Vec<Damage>> {
    let began = Instant::now();
    loop {
        let is_over = stage.operator.has_ended()? || began.elapsed() >= stage.settle * PATIENCE;
        let mut left = Vec::new();
        for damage in damages {
            if !is_repaired(stage, &damage).await? {
                left.push(damage);
            }
        }
        if left.is_empty() || is_over {
            return Ok(left);
        }
        damages = left;
        sleep(POLL * 3).await;
    }
}

async fn is_repaired(stage: &Stage, damage: &Damage) -> Result<bool> {
    let Some(live) = stage.api.get(&damage.object.path).await? else { return Ok(false) };
    let Some((edited, changes)) = &damage.edit else {
        return Ok(live["metadata"]["uid"] != damage.intact["metadata"]["uid"]);
    };
    // A value that the operator makes afresh each time is repaired once it is not the edited one.
    let undone = stage.comparer.compare_versions(&live, edited)?;
    let is_undone =
        |change: &Change| undone.changes().iter().any(|it| it.path().overlaps(change.path()));
    Ok(changes.iter().all(is_undone))
}
