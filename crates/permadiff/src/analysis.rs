//! One comparison from start to end: gathers the schema, rules and evidence, and runs the walker.

use std::borrow::Cow;

use serde_json::Value;

use crate::compare::{Findings, Walker};
use crate::evidence::claims::Claims;
use crate::evidence::{Evidence, Owner, Reader, Sources};
use crate::identity::Identity;
use crate::object::POD_TEMPLATE;
use crate::patch::{self, Write};
use crate::record::{self, Admitted, Record};
use crate::rules::cursor::Cursor;
use crate::trail::Trail;
use crate::{Change, Comparer, Error, Report, Rules, json, secret};

/// What tells the owner's values from other people's.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Basis {
    /// Whatever evidence there is.
    Evidence,
    /// Live is the server's answer to desired, so the owner set exactly what desired holds.
    Answer,
    /// Both sides are stored objects, so whatever only live has is a removal.
    Versions,
}

/// Which changes to plan a write for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Planning {
    Nothing,
    Everything,
    AllButTemplate,
}

#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub basis: Basis,
    pub planning: Planning,
    pub previous: Option<&'a Value>,
    /// A record that is newer than the one on the object.
    pub record: Option<&'a Record>,
    /// What dry runs have shown beyond the record.
    pub admitted: &'a [Admitted],
}

impl Job<'_> {
    pub fn new(basis: Basis, planning: Planning) -> Self {
        Self { basis, planning, previous: None, record: None, admitted: &[] }
    }
}

pub(crate) struct Analysis {
    /// Leaves out the postponed changes.
    pub report: Report,
    pub postponed: Vec<Change>,
    /// The rest is filled in only when a write is planned.
    pub write: Write,
    /// For each change, what to remember if admission caused it.
    pub as_admitted: Vec<Admitted>,
    /// The record that goes with the write.
    pub record: Record,
    /// The record that the comparison rested on.
    pub old_record: Option<Record>,
}

pub(crate) fn run(
    comparer: &Comparer,
    desired: &Value,
    live: &Value,
    job: Job<'_>,
) -> Result<Analysis, Error> {
    let identity = Identity::of(desired, live)?;
    let is_secret = identity.is_secret();
    let masks = if is_secret { crate::schema::mask_notes(desired, live) } else { Vec::new() };
    let fold = |side| if is_secret { secret::fold(side) } else { Cow::Borrowed(side) };
    let (desired, live) = (&*fold(desired), &*fold(live));
    let is_planning = job.planning != Planning::Nothing;
    let sides = crate::schema::Converted::new(desired, live, job.previous, is_planning)?;
    let (desired, live, evidence_holder) = (&*sides.desired, &*sides.live, &*sides.evidence());
    let compared = Identity::of(desired, live)?;

    let own_rules = Rules::of_annotation(desired)?;
    let rules = comparer.rules_for(live).chain([&own_rules]);
    let rules = Cursor::new(rules, identity, &[desired, live]);
    let reader = Reader { slot: comparer.slot(compared), rules, is_secret };

    let mut notes = Vec::new();
    let mut owner = Owner::new(comparer.manager(is_planning), desired, evidence_holder);
    let old_record = match job.basis {
        Basis::Evidence => {
            job.record.cloned().or_else(|| read_record(evidence_holder, owner.name?, &mut notes))
        }
        Basis::Answer => {
            Some(Record { claims: reader.claims(desired).into(), ..Record::default() })
        }
        Basis::Versions => None,
    };
    let predecessors = predecessors(&owner, old_record.as_ref(), desired, job);
    owner.predecessors = predecessors.iter().map(String::as_str).collect();
    let sources = Sources { record: old_record.as_ref(), previous: sides.previous.as_deref() };
    let evidence = Evidence::new(evidence_holder, &owner, sources, &reader);
    let admitted = all_admitted(job.admitted, old_record.as_ref());

    let mut found = Findings::new(is_planning);
    if !live.is_null() {
        found = Walker {
            desired,
            live,
            trail: Trail::new(reader.slot, desired, live, reader.rules.clone()),
            evidence: (job.basis != Basis::Versions).then_some(&evidence),
            admitted: &admitted,
            trusts_autopilot: job.basis == Basis::Evidence,
            is_secret,
            shows_credentials: comparer.shows_credentials,
            found,
        }
        .run();
    }

    let is_postponed =
        |change: &Change| job.planning == Planning::AllButTemplate && change.in_template;
    let drafts = found
        .drafts
        .into_iter()
        .flatten()
        .zip(&found.changes)
        .filter(|(_, change)| !is_postponed(change));
    let (edits, as_admitted): (Vec<_>, _) =
        drafts.map(|(draft, _)| (draft.edit, draft.as_admitted)).unzip();
    let postponed = found.changes.extract_if(.., |change| is_postponed(change)).collect();

    let mut report = Report::new(identity, found.changes, desired, live);
    report.ignored = found.ignored;
    report.literal_write_restarts = found.literal_write_restarts;
    if job.basis == Basis::Evidence && !live.is_null() {
        report.owner = owner.name.map(str::to_owned);
        report.removals_checked = evidence.exists();
        notes.extend((!report.removals_checked).then(|| why_unchecked(&owner, desired)));
        notes.extend(cautions(compared, live).chain(masks).chain(found.misfits));
    }
    report.notes = notes;

    let (mut write, mut record) = Default::default();
    if is_planning {
        let (merged, operations) = match live {
            Value::Null => (patch::without_server_fields(desired.clone()), Vec::new()),
            _ => patch::apply(live, edits, found.leftovers),
        };
        write = Write { merged, operations };
        found.still_admitted.sort_unstable();
        let mut claims = reader.claims(desired);
        if job.planning == Planning::AllButTemplate {
            keep_template_claims(&mut claims, old_record.as_ref());
        }
        record = Record {
            claims: claims.into(),
            admitted: found.still_admitted,
            predecessors: predecessors.clone(),
        };
        if old_record.is_none() && !owner.has_entries() {
            // What the adopted object's writer set and desired sets too is the owner's from now on.
            record.predecessors.extend(owner.busiest(desired, |_| true).map(str::to_owned));
        }
    }
    Ok(Analysis { report, postponed, write, as_admitted, record, old_record })
}

/// The managers whose fields count as the owner's.
fn predecessors(
    owner: &Owner<'_>,
    record: Option<&Record>,
    desired: &Value,
    job: Job<'_>,
) -> Vec<String> {
    let mut names = Vec::new();
    match record {
        Some(record) => {
            let known = record.predecessors.iter().map(String::as_str);
            names.extend(known.filter(|name| owner.is_listed(name)));
            names.extend(owner.alias().filter(|alias| !names.contains(alias)));
        }
        None => names.extend(owner.find_predecessor(desired, job.previous.is_some())),
    }
    names.into_iter().map(str::to_owned).collect()
}

/// What dry runs have just shown, and what the record says of other places and values. Sorted.
fn all_admitted(fresh: &[Admitted], record: Option<&Record>) -> Vec<Admitted> {
    let recorded = record.iter().flat_map(|record| &record.admitted);
    let mut all = fresh.to_vec();
    all.extend(recorded.filter(|old| old.among(fresh).is_none()));
    all.sort_unstable();
    all
}

fn read_record(live: &Value, manager: &str, notes: &mut Vec<String>) -> Option<Record> {
    let note = |fault| {
        format!("the record in {} {fault}; it was not used", record::annotation_key(manager))
    };
    Record::parse(record::stored(live, manager)?).map_err(|fault| notes.push(note(fault))).ok()
}

/// A template that is not written yet still holds what the owner set before.
fn keep_template_claims(claims: &mut Claims, old: Option<&Record>) {
    let mut old = old.map(|old| old.claims.get().clone());
    let before = old.as_mut().and_then(|old| old.at_mut(&POD_TEMPLATE));
    if let Some(claims) = claims.at_mut(&POD_TEMPLATE) {
        *claims = before.map_or(Claims::Unknown, std::mem::take);
    }
}

fn why_unchecked(owner: &Owner<'_>, desired: &Value) -> String {
    match owner.name.zip(owner.busiest(desired, |_| true)) {
        Some((name, writer)) => format!(
            "removals could not be checked: the object was written by field manager `{writer}`, not by `{name}`"
        ),
        None => "removals could not be checked: live has no managedFields, last-applied annotation or record \
                 (kubectl get needs --show-managed-fields)"
            .to_owned(),
    }
}

fn cautions(identity: Identity<'_>, live: &Value) -> impl Iterator<Item = String> {
    let other_version =
        live["apiVersion"].as_str().filter(|v| !v.is_empty() && *v != identity.api_version);
    let version = other_version.map(|live| {
        format!(
            "live is {live} and desired is {}; their fields may not correspond",
            identity.api_version
        )
    });
    let deletion = json::metadata(live, "deletionTimestamp")
        .map(|_| "the live object is being deleted".to_owned());
    version.into_iter().chain(deletion)
}
