//! Finds the write behind each step: in the audit log, in Helm's history or in managedFields.

use jiff::Timestamp;
use permadiff::object;
use permadiff::ownership::{self, Entry};
use serde_json::Value;

use super::history::{Step, version};
use crate::differ::DeltaKind;
use crate::why::evidence::Key;
use crate::why::evidence::audit::{Verb, Write};
use crate::why::evidence::helm::Release;
use crate::why::report::{Change, Role};
use crate::why::time::{LAG, When, are_near, created, seconds, written};
use crate::why::workload::Workload;

/// An audited write after which the workload had another template than before.
struct Turn<'a> {
    write: &'a Write,
    version: Value,
    /// False for the first sight of the workload, which may have left the template as it was.
    is_certain: bool,
}

fn turns<'a>(workload: &Workload<'a>) -> Vec<Turn<'a>> {
    let (mut turns, mut last) = (Vec::new(), None);
    for write in workload.evidence.audit.of(&Key::of(&workload.id)) {
        let object = write.object().filter(|_| write.verb != Verb::Delete);
        let template = object.as_ref().and_then(object::pod_template).cloned();
        // A paused Deployment makes no revision.
        if write.verb == Verb::Delete
            || object.is_some_and(|object| object["spec"]["paused"] == true)
        {
            continue;
        }
        if let Some(template) =
            template.as_ref().filter(|template| Some(*template) != last.as_ref())
        {
            let is_certain = last.is_some() || write.verb == Verb::Create;
            turns.push(Turn { write, version: version(workload, template.clone()), is_certain });
        }
        last = template;
    }
    turns
}

/// Matches steps with audited writes, newest first. The log also fills in what was pruned.
pub(super) fn match_audit_log<'a>(workload: &Workload<'a>, steps: &mut [Step<'a>]) {
    let evidence = workload.evidence;
    let mut turns = turns(workload);
    // Whether the last of the turns is the one just before the step that was matched last.
    let mut is_aligned = false;
    for index in (0..steps.len()).rev() {
        let after = index.checked_sub(1).and_then(|before| steps[before].when.earliest());
        let is_newest = index + 1 == steps.len();
        let step = &mut steps[index];
        let span = When::Between(after, step.when.latest());
        let fits = |turn: &Turn<'_>| {
            let is_same = |version| {
                let deltas = evidence.judge.deltas(&turn.version, version);
                deltas.iter().all(|delta| delta.kind == DeltaKind::Respelled)
            };
            span.admits(turn.write.at, 1) && step.version.as_ref().is_none_or(is_same)
        };
        let is_covered = step.when.latest().is_some_and(|latest| evidence.audit.covers(latest));
        let found = match step.when {
            When::At(time) => turns
                .iter()
                .rposition(|turn| (turn.is_certain || are_near(turn.write.at, time)) && fits(turn)),
            _ if is_aligned => turns.len().checked_sub(1).filter(|last| fits(&turns[*last])),
            _ if is_newest && is_covered => turns.iter().rposition(fits),
            _ => None,
        };
        is_aligned = found.is_some();
        let Some(turn) = found.and_then(|found| turns.drain(found..).next()) else {
            step.write = only_write_near(workload, step.when);
            continue;
        };
        if turn.is_certain {
            step.write = Some(turn.write);
            step.date(turn.write.at, "The time is that of the write in the audit log.");
        } else {
            step.write = only_write_near(workload, step.when);
        }
        step.version.get_or_insert(turn.version);
    }
}

/// A log without objects names the writer only where nobody else wrote at that time.
fn only_write_near<'a>(workload: &Workload<'a>, when: When) -> Option<&'a Write> {
    let time = when.exact()?;
    let writes = workload.evidence.audit.of(&Key::of(&workload.id)).iter();
    let mut near = writes.rev().filter(|write| {
        write.verb != Verb::Delete
            && !write.is_by_controller()
            && !write.spares_template
            && (0..=LAG).contains(&seconds(write.at, time))
    });
    let last = near.next()?;
    near.all(|write| write.writer == last.writer).then_some(last)
}

/// The workload's template as a release rendered it.
pub(super) fn rendered(workload: &Workload<'_>, release: &Release) -> Option<Value> {
    let template = object::pod_template(release.objects().get(&Key::of(&workload.id))?)?;
    Some(version(workload, template.clone()))
}

/// Whether a rendered template has the step's values in the fields that changed.
pub(super) fn agrees(
    workload: &Workload<'_>,
    rendered: &Value,
    version: &Value,
    changes: &[Change],
) -> bool {
    workload.evidence.judge.deltas(rendered, version).iter().all(|delta| {
        let contradicts = |change: &Change| match delta.kind {
            DeltaKind::Changed => delta.path.covers(&change.path),
            kind => kind == DeltaKind::Reordered && delta.path == change.path,
        };
        !changes.iter().any(contradicts)
    })
}

/// Matches steps with revisions of the Helm release, by what they changed and by their time.
pub(super) fn match_releases<'a>(workload: &Workload<'a>, steps: &mut [Step<'a>]) {
    let releases = workload.evidence.releases.of(workload.object);
    let mut next = 0;
    for index in 1..steps.len() {
        let span = When::Between(steps[index - 1].when.earliest(), steps[index].when.latest());
        let step = &mut steps[index];
        let (Some(version), Some(changes)) = (&step.version, &step.changes) else { continue };
        let made_it = |&at: &usize| {
            let release = releases[at];
            let is_timely = release.revision > 1 && span.admits(release.deployed, 1);
            let Some(template) = is_timely.then(|| rendered(workload, release)).flatten() else {
                return false;
            };
            let before = at.checked_sub(1).and_then(|before| rendered(workload, releases[before]));
            // An upgrade that renders the same template still undoes what was edited by hand.
            let is_cause = match before {
                Some(before) if before != template => {
                    !agrees(workload, &before, version, changes)
                        || changes.iter().all(|it| it.role == Role::Respelled)
                }
                _ => {
                    step.when.exact().is_some_and(|time| are_near(release.deployed, time))
                        && changes.iter().any(|it| it.new.is_some())
                }
            };
            is_cause && agrees(workload, &template, version, changes)
        };
        if let Some(found) = (next..releases.len()).find(made_it) {
            next = found + 1;
            step.release = Some(releases[found]);
            step.date(
                releases[found].deployed,
                "The time is that at which Helm began the release.",
            );
        }
    }
}

/// What the workload's managedFields say about the first of `steps`. They describe its present
/// fields, so they speak for a step only where no later one touched the same field.
pub(super) struct Holders<'a> {
    object: &'a Value,
    entries: Vec<Entry<'a>>,
    /// The step's changes that the workload still has.
    lasting: Vec<&'a Change>,
}

impl<'a> Holders<'a> {
    pub fn of(workload: &Workload<'a>, steps: &'a [Step<'_>]) -> Self {
        let lasts = |change: &&Change| {
            let undoes = |later: &Change| {
                later.path.overlaps(&change.path)
                    && (later.role != Role::Reordered || change.role == Role::Reordered)
            };
            let is_kept = |later: &Step<'_>| {
                later.changes.as_ref().is_some_and(|all| !all.iter().any(undoes))
            };
            change.new.is_some() && steps[1..].iter().all(is_kept)
        };
        // A paused Deployment may hold edits that no revision shows yet.
        let is_current = workload.object["spec"]["paused"] != true;
        let changes = steps.first().and_then(|step| step.changes.as_ref()).filter(|_| is_current);
        Self {
            object: workload.object,
            entries: ownership::entries(workload.object),
            lasting: changes.into_iter().flatten().filter(lasts).collect(),
        }
    }

    /// A manager that has not written since `after` is left out, though it may share the field.
    fn only_holder(&self, change: &Change, after: Option<Timestamp>) -> Option<&Entry<'a>> {
        let recent = self.entries.iter().filter(|entry| written(entry) >= after);
        let mut holders = recent.filter(|entry| entry.holds(self.object, &change.path));
        let first = holders.next()?;
        holders.all(|entry| entry.manager() == first.manager()).then_some(first)
    }

    /// Whoever changes a value takes its field, and their entry gets a new time.
    pub fn writers(&self, after: Option<Timestamp>) -> Vec<&Entry<'a>> {
        let values = self.lasting.iter().filter(|change| change.role != Role::Reordered);
        let mut writers: Vec<_> =
            values.filter_map(|change| self.only_holder(change, after)).collect();
        writers.sort_by_key(|entry| entry.manager());
        writers.dedup_by_key(|entry| entry.manager());
        writers
    }

    /// The only manager of a reordered list, and whether it wrote at that time. Moving the items of
    /// a keyed list leaves no trace of its own.
    pub fn list_owner(&self, when: When) -> Option<(&'a str, bool)> {
        let list = self.lasting.iter().find(|change| change.role == Role::Reordered)?;
        let owner = self.only_holder(list, None)?;
        let wrote = written(owner).filter(|time| Some(*time) > created(self.object));
        Some((owner.manager(), wrote.zip(when.exact()).is_some_and(|(a, b)| are_near(a, b))))
    }

    /// What admission adds belongs to nobody.
    pub fn is_unowned(&self, change: &Change) -> bool {
        !self.entries.is_empty()
            && self.lasting.iter().any(|lasting| lasting.path == change.path)
            && change.path.get(self.object).is_some()
            && !self.entries.iter().any(|entry| entry.holds(self.object, &change.path))
    }
}
