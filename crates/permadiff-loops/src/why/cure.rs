//! What would have prevented a workload's needless restarts.

use super::report::{Change, Restart, RestartCause, Role};
use super::workload::Workload;
use crate::advice;
use crate::finding::{Cause, Difference, Finding};
use crate::operator::Operator;

/// The advice for the latest restart of each cause that has any.
pub(super) fn cures(workload: &Workload<'_>, restarts: &[Restart]) -> Vec<String> {
    let (mut causes, mut cures) = (Vec::new(), Vec::new());
    for restart in restarts.iter().rev() {
        let is_fight = restart.cause == RestartCause::Loop(Cause::Fight);
        if !(restart.is_needless || is_fight) || causes.contains(&restart.cause) {
            continue;
        }
        causes.push(restart.cause);
        for cure in advice_for(workload, restart) {
            if !cures.iter().any(|known: &String| known.contains(&cure)) {
                // The guard with a rule also cures what the guard alone does.
                cures.retain(|known| !cure.contains(known));
                cures.push(cure);
            }
        }
    }
    cures
}

fn advice_for(workload: &Workload<'_>, restart: &Restart) -> Vec<String> {
    let Some(first) = restart.changes.first() else { return Vec::new() };
    let name = first.path.last_field();
    match (restart.cause, &first.object) {
        (RestartCause::VersionLabel, Some(config)) => vec![format!(
            "Have the chart take its checksum over the data of {config} alone, and not over the \
             whole manifest, which holds `{name}`."
        )],
        (RestartCause::VersionLabel, None) => {
            let advice = format!(
                "Keep `{name}` off the pod template. The workload's own labels can carry it."
            );
            // To the guard, such a label is one more value that a rule tells it to ignore.
            let guard = advice::cures(&Finding {
                users: Vec::new(),
                ..finding(workload, restart, Cause::Churn)
            });
            [advice]
                .into_iter()
                .chain(guard.into_iter().filter(|_| workload.id.is_workload()))
                .collect()
        }
        (_, Some(config)) => vec![format!(
            "Have {config} rendered the same way each time, since a checksum follows its text and \
             not its meaning."
        )],
        _ if first.role == Role::RequestDropped => vec![format!(
            "Have the workload's writer keep `{name}`, or restart by deleting the pods one at a time."
        )],
        (RestartCause::Loop(cause), None) => finding(workload, restart, cause).stopgaps(),
        _ => Vec::new(),
    }
}

/// The restart as one turn of a loop, which is what advice is given for.
fn finding(workload: &Workload<'_>, restart: &Restart, cause: Cause) -> Finding {
    let role = restart.changes.first().map(|change| change.role);
    let difference = |change: &Change| {
        let values = [&change.old, &change.new].map(|value| value.clone().unwrap_or_default());
        Difference::among(change.path.clone(), values)
    };
    let changes = restart.changes.iter().filter(|change| Some(change.role) == role);
    let mut finding = Finding::new(workload.id.clone(), cause, changes.map(difference).collect());
    finding.rolls = 1;
    finding.writers.clone_from(&restart.writers);
    // A hold is for an operator, and not for the person who ran an upgrade.
    let accounts = restart.users.iter().filter(|user| user.starts_with("system:serviceaccount:"));
    finding.users = accounts.cloned().collect();
    finding.operator = Operator::of(workload.object);
    finding
}
