//! Names the cause of a rollout, and says how it is known.

use permadiff::annotations::RESTART_STAMP;

use super::config;
use super::history::Step;
use super::writers::Holders;
use crate::detector::Writer;
use crate::finding::Cause;
use crate::why::report::{Change, Restart, RestartCause, Role};
use crate::why::time::When;
use crate::why::workload::Workload;

/// One return to an earlier template is a rollback, and a second a retry. This many are a fight.
const RETURNS_IN_A_FIGHT: usize = 3;

pub(super) fn of_step(workload: &Workload<'_>, steps: &[Step<'_>], index: usize) -> Restart {
    let step = &steps[index];
    let holders = Holders::of(workload, &steps[index..]);
    let mut restart = match (&step.changes, index.checked_sub(1)) {
        (Some(changes), Some(before)) => {
            let mut restart = by_changes(step.when, changes.clone());
            restart.evidence.insert(0, comparison(&steps[before], step));
            if changes.iter().any(|change| change.role == Role::Checksum) {
                add_config(&mut restart, config::trace(workload, &steps[before], step));
            }
            restart
        }
        _ => Restart::new(
            step.when,
            RestartCause::UNKNOWN,
            format!("revision {} is gone", step.number - 1),
        )
        .because(format!(
            "The cluster no longer has the template that revision {} replaced.",
            step.number
        )),
    };
    restart.revision = Some(step.number);
    restart.evidence.extend(step.dated_by.clone());
    if step.when.exact().is_none() {
        restart.evidence.push(format!(
            "It used an old revision again, and the cluster keeps no time for that. It was {}.",
            step.when
        ));
    }
    add_writers(&mut restart, steps, index, &holders);
    let real = || restart.changes.iter().filter(|change| change.role == Role::Real);
    if restart.cause == RestartCause::Change && real().all(|change| holders.is_unowned(change)) {
        restart.cause = RestartCause::Loop(Cause::Admission);
        restart
            .evidence
            .push("No writer owns the changed fields, so a webhook set them.".to_owned());
    }
    add_return(&mut restart, &steps[..=index]);
    restart
}

/// The cause that follows from the changes alone. The weightiest decides.
pub(in crate::why) fn by_changes(when: When, changes: Vec<Change>) -> Restart {
    let role = changes.first().map(|change| change.role);
    let mut names: Vec<String> =
        changes.iter().filter(|it| Some(it.role) == role).map(Change::name).collect();
    names.dedup();
    let names = names.join(", ");
    let looping = RestartCause::Loop;
    let (cause, summary) = match role {
        Some(Role::Real) => (RestartCause::Change, String::new()),
        Some(Role::Checksum) => (RestartCause::Config, format!("{names} changed")),
        Some(Role::Request) if names == RESTART_STAMP => {
            (RestartCause::Requested, "kubectl rollout restart".to_owned())
        }
        Some(Role::Request) => (RestartCause::Requested, format!("{names} was set")),
        Some(Role::RequestDropped) => {
            (looping(Cause::Fight), "the stamp of an earlier restart was removed".to_owned())
        }
        Some(Role::VersionLabel) => (RestartCause::VersionLabel, format!("only {names} changed")),
        Some(Role::Volatile) => {
            (looping(Cause::Churn), format!("only a timestamp or random value in {names}"))
        }
        Some(Role::Reordered) => (looping(Cause::Reorder), format!("{names} in another order")),
        Some(Role::Respelled) => (looping(Cause::Respell), format!("{names} in another spelling")),
        Some(Role::TemplateHash) => {
            (RestartCause::UNKNOWN, format!("only {names} changed, a hash of something unseen"))
        }
        None => (looping(Cause::NoOp), "nothing differs by meaning".to_owned()),
    };
    let is_needless =
        role.is_none_or(|role| (Role::RequestDropped..Role::TemplateHash).contains(&role));
    Restart { is_needless, changes, ..Restart::new(when, cause, summary) }
}

fn comparison(before: &Step<'_>, step: &Step<'_>) -> String {
    let [old, new] = [before, step].map(|step| match step.revision {
        Some(revision) => {
            format!("{} ({} {})", step.number, revision.id.kind(), revision.id.name())
        }
        None => format!("{} (from the audit log)", step.number),
    });
    format!("Revision {new} is compared with revision {old}.")
}

fn add_config(restart: &mut Restart, trace: config::Trace) {
    restart.evidence.extend(trace.evidence);
    // A checksum tells a reader nothing, and one of a Secret would let a weak password be guessed.
    for checksum in restart.changes.iter_mut().filter(|change| change.role == Role::Checksum) {
        (checksum.old, checksum.new) = (None, None);
    }
    if restart.cause != RestartCause::Config {
        restart.changes.extend(trace.changes);
        return;
    }
    let objects: Vec<String> =
        trace.objects.iter().map(|id| format!("{} {}", id.kind(), id.name())).collect();
    let objects = objects.join(", ");
    let is_requested = restart.changes.iter().any(|change| change.role == Role::Request);
    match trace.changes.iter().map(|change| change.role).min() {
        Some(Role::VersionLabel | Role::Reordered | Role::Respelled) if !is_requested => {
            let inner = by_changes(restart.when, trace.changes.clone());
            (restart.cause, restart.is_needless) = (inner.cause, true);
            restart.summary = format!("{objects}: {}", inner.summary);
        }
        Some(_) => restart.summary.clear(),
        None if objects.is_empty() => restart.summary.push_str(", source not found"),
        None => restart.summary = format!("{objects} changed"),
    }
    // Without the values, it may have been a label or an order that changed the checksum.
    restart.is_in_doubt = trace.changes.is_empty() && !is_requested;
    restart.changes.splice(..0, trace.changes);
}

fn add_writers(restart: &mut Restart, steps: &[Step<'_>], index: usize, holders: &Holders<'_>) {
    let (step, before) = (&steps[index], index.checked_sub(1).map(|before| &steps[before]));
    let writers = holders.writers(before.and_then(|before| before.when.earliest()));
    if let Some(write) = step.write {
        write.blame(restart, "wrote the template");
    } else if !writers.is_empty() {
        restart.writers = writers.iter().map(|entry| entry.manager().to_owned()).collect();
        restart.evidence.push(format!(
            "In managedFields, the changed fields belong to {}.",
            restart.writers.join(" and ")
        ));
    } else if step.release.is_some() {
        restart.writers.push("helm".to_owned());
    } else if let Some((owner, wrote_then)) = holders.list_owner(step.when) {
        restart.evidence.push(match wrote_then {
            true => format!("In managedFields, the list belongs to {owner}, which wrote at that time."),
            false => format!("In managedFields, the list belongs to {owner} alone. A reorder leaves no trace there, so only an audit log proves who wrote."),
        });
        restart
            .writers
            .extend((wrote_then || !writer(owner).is_deliberate()).then(|| owner.to_owned()));
    } else {
        restart
            .evidence
            .push("The cluster no longer shows who wrote it. An audit log would.".to_owned());
    }
    if let Some(release) = step.release {
        restart.release_revision = Some(release.revision);
        restart.evidence.push(format!(
            "Revision {} of Helm release {} (chart {}) rendered this template.",
            release.revision, release.name, release.chart
        ));
    }
    // The annotation is copied from one revision to the next until somebody changes it.
    let [old, new] = [before, Some(step)].map(|step| step?.revision.map(|it| &it.change_cause));
    if let (Some(old), Some(new @ Some(cause))) = (old, new)
        && old != new
    {
        restart.evidence.push(format!("Its change-cause is: {cause}"));
    }
}

/// Going back to an earlier template is a cause of its own, unless the pods run the same either way.
fn add_return(restart: &mut Restart, steps: &[Step<'_>]) {
    let [before @ .., step] = steps else { return };
    let rolled_back_to = step.release.and_then(|release| release.rolled_back_to);
    let first_role = restart.changes.first().map(|change| change.role);
    let is_by_hand = restart.writers.iter().any(|name| writer(name).is_interactive());
    let is_undo = is_by_hand && first_role == Some(Role::RequestDropped);
    // Only its history tells Helm's rollback from an upgrade to an old value.
    let may_be_helm_rollback = match step.release {
        Some(_) => rolled_back_to.is_some(),
        None => restart.writers.iter().any(|name| name == "helm"),
    };
    let is_upgrade_of_config = restart.cause == RestartCause::Config
        && !may_be_helm_rollback
        && !is_by_hand
        && restart.changes[0].object.is_some();
    if !(step.is_reuse || rolled_back_to.is_some())
        || is_upgrade_of_config
        || (restart.is_needless && !is_undo)
    {
        return;
    }
    let earlier = step.revision.and_then(|revision| before.iter().rfind(|it| it.has(revision)));
    let is_return = |three: &&[Step<'_>]| {
        three[2].release.is_none() && three[2].revision.is_some_and(|it| three[0].has(it))
    };
    (restart.is_needless, restart.is_in_doubt) = (false, false);
    (restart.cause, restart.summary) = match (rolled_back_to, earlier) {
        _ if steps.windows(3).rev().take_while(is_return).count() >= RETURNS_IN_A_FIGHT => {
            (RestartCause::Loop(Cause::Fight), "back and forth between two templates".to_owned())
        }
        (Some(number), _) => {
            (RestartCause::Rollback, format!("helm rollback to release revision {number}"))
        }
        (None, Some(earlier)) => {
            (RestartCause::Rollback, format!("back to the template of revision {}", earlier.number))
        }
        (None, None) => (RestartCause::Rollback, "back to an earlier template".to_owned()),
    };
}

fn writer(manager: &str) -> Writer {
    Writer { name: manager.to_owned(), user: None }
}
