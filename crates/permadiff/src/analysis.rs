//! One comparison from start to end: gathers the schema, rules and evidence, and runs the walker.

use std::borrow::Cow;

use serde_json::Value;

use crate::compare::{Findings, Walker};
use crate::evidence::managers::{self, FieldSets};
use crate::evidence::{Evidence, ManifestReader, Owner, Sources};
use crate::identity::Identity;
use crate::object::POD_TEMPLATE;
use crate::patch::{self, Write};
use crate::record::{self, Admitted, Hash, Record};
use crate::report::notes;
use crate::rules::cursor::Cursor;
use crate::trail::Trail;
use crate::{Change, Comparer, Error, Report, Rules, schema, secret, writable};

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
    AllButRoll,
}

/// All that a comparison takes besides its two objects and the comparer.
#[derive(Clone, Copy)]
pub(crate) struct Inputs<'a> {
    pub basis: Basis,
    pub planning: Planning,
    pub previous: Option<&'a Value>,
    /// A record that is newer than the one on the object. For an answer, the record of its write.
    pub record: Option<&'a Record>,
    /// What dry runs have just shown.
    pub admitted: &'a [Admitted],
    /// Whether to believe what the record and Autopilot's annotation say about admission.
    pub trusts_past_admission: bool,
    /// The object whose annotation holds rules, where that is not the one compared as desired.
    pub rules_from: Option<&'a Value>,
    /// Whether desired is an edited copy of live, and so holds other managers' values too.
    pub edits_live: bool,
}

impl Inputs<'_> {
    pub fn new(basis: Basis, planning: Planning) -> Self {
        Self {
            basis,
            planning,
            previous: None,
            record: None,
            admitted: &[],
            trusts_past_admission: true,
            rules_from: None,
            edits_live: false,
        }
    }
}

pub(crate) struct Analysis {
    /// Leaves out the postponed changes.
    pub report: Report,
    pub postponed: Vec<Change>,
    /// Whether a difference is ignored only because admission is said to have caused it.
    pub relies_on_admission: bool,
    /// The record that the comparison rested on.
    pub old_record: Option<Record>,
    /// The rest is filled in only when a write is planned.
    pub write: Write,
    /// For each change, what to remember if admission caused it.
    pub as_admitted: Vec<Admitted>,
    /// The record that goes with the write.
    pub record: Record,
    /// The places where live alone has a value that stays.
    pub kept_places: Vec<Hash>,
    /// The places of live's items without keys that are the owner's, in another form.
    pub altered_items: Vec<Hash>,
}

pub(crate) fn run(
    comparer: &Comparer,
    desired: &Value,
    live: &Value,
    inputs: Inputs<'_>,
) -> Result<Analysis, Error> {
    run_abridged(comparer, desired, live, inputs, None)
}

/// `field_sets` supplies those of live's managedFields, if live comes without them.
pub(crate) fn run_abridged(
    comparer: &Comparer,
    desired: &Value,
    live: &Value,
    inputs: Inputs<'_>,
    field_sets: Option<FieldSets<'_>>,
) -> Result<Analysis, Error> {
    let identity = Identity::of(desired, live)?;
    let is_secret = identity.is_secret();
    let masks = if is_secret { writable::mask_notes(desired, live) } else { Vec::new() };
    let fold = |side| if is_secret { secret::fold(side) } else { Cow::Borrowed(side) };
    let (desired, live) = (&*fold(desired), &*fold(live));
    let is_planning = inputs.planning != Planning::Nothing;
    let sides = schema::Converted::new(desired, live, inputs.previous, is_planning)?;
    let (desired, live, evidence_holder) = (&*sides.desired, &*sides.live, &*sides.evidence());
    let compared = match sides.desired {
        Cow::Borrowed(_) => identity,
        Cow::Owned(_) => Identity::of(desired, live)?,
    };

    let own_rules = Rules::of_annotation(inputs.rules_from.unwrap_or(desired))?;
    let rules = comparer.rules_for(live).chain([&own_rules]);
    let rules = Cursor::new(rules, identity, &[desired, live]);
    let reader = ManifestReader { slot: comparer.slot(compared), rules, is_secret };
    let schema = reader.slot.in_custom_resource.then(|| comparer.schema_hash(identity));
    let schema_hash = schema.map(|crd| crd.unwrap_or(0).into());

    let mut notes = Vec::new();
    let managers = managers::with_field_sets(evidence_holder, field_sets);
    let mut owner = Owner::new(comparer.manager(is_planning), desired, evidence_holder, managers);
    let old_record = match inputs.basis {
        Basis::Evidence => {
            inputs.record.cloned().or_else(|| read_record(evidence_holder, owner.name?, &mut notes))
        }
        Basis::Answer => {
            let sent = reader.field_set(desired).into();
            let (kept, altered) = (inputs.record)
                .map_or((None, None), |record| (record.kept.clone(), record.altered.clone()));
            Some(Record { sent, kept, altered, schema: schema_hash, ..Record::default() })
        }
        Basis::Versions => None,
    };
    let predecessors = predecessors(&owner, old_record.as_ref(), desired, inputs);
    owner.predecessors = predecessors.iter().map(String::as_str).collect();
    let sources = Sources {
        record: old_record.as_ref(),
        schema_changed: old_record.as_ref().is_some_and(|old| old.schema != schema_hash),
        is_answer: inputs.basis == Basis::Answer,
        previous: sides.previous.as_deref(),
    };
    let evidence = Evidence::new(evidence_holder, &owner, sources, &reader);
    let past = old_record.as_ref().filter(|_| inputs.trusts_past_admission);
    let admitted = all_admitted(inputs.admitted, past);

    let mut found = Findings::new(is_planning);
    if !live.is_null() {
        found = Walker {
            desired,
            live,
            trail: Trail::new(reader.slot, desired, live, reader.rules.clone()),
            evidence: (inputs.basis != Basis::Versions).then_some(&evidence),
            admitted: &admitted,
            trusts_autopilot: inputs.basis == Basis::Evidence && inputs.trusts_past_admission,
            is_secret,
            shows_credentials: comparer.shows_credentials,
            found,
        }
        .run();
    }

    let mut report = Report::new(identity, found.changes, desired, live);
    let is_postponed = |change: &Change| inputs.planning == Planning::AllButRoll && change.rolls();
    let drafts = found.drafts.into_iter().flatten().zip(report.changes());
    let (edits, as_admitted): (Vec<_>, _) = (drafts.filter(|(_, change)| !is_postponed(change)))
        .map(|(draft, _)| (draft.edit, draft.as_admitted))
        .unzip();
    let postponed = report.retain_changes(|change| !is_postponed(change), desired, live);

    if inputs.basis == Basis::Evidence && !live.is_null() {
        report.owner = owner.name.map(str::to_owned);
        report.removals_checked = evidence.exists() && !found.has_unchecked;
        if !evidence.exists() {
            notes.push(notes::no_evidence(owner.name, owner.main_writer(desired, |_| true)));
        } else if found.has_unchecked {
            notes.push(notes::SCHEMA_CHANGED.to_owned());
        }
        notes.extend(notes::overruled(found.overruled.iter().map(|&at| &found.ignored[at])));
        notes.extend(notes::about_live(compared.api_version, live));
        notes.extend(masks.into_iter().chain(found.type_mismatches));
    }
    report.notes = notes;
    report.ignored = found.ignored;
    report.literal_write_restarts = found.literal_write_restarts;

    let (mut write, mut record) = Default::default();
    if is_planning {
        let (merged, operations) = match live {
            Value::Null => (patch::without_server_fields(desired.clone()), Vec::new()),
            _ => patch::apply(live, edits, found.stale_fields),
        };
        write = Write { merged, operations };
        found.still_admitted.sort_unstable();
        let mut sent = match inputs.edits_live {
            true => reader.field_set_of_edit(desired, live, &|trail| evidence.is_owners(trail)),
            false => reader.field_set(desired),
        };
        // A template that is not written yet still holds what the owner set before.
        if inputs.planning == Planning::AllButRoll && evidence.exists() {
            sent.replace_part(&POD_TEMPLATE, old_record.as_ref().map(|old| old.sent.get()));
            found.altered_items.extend(old_record.iter().flat_map(|old| &old.altered).flatten());
        }
        record = Record {
            sent: sent.into(),
            admitted: found.still_admitted,
            predecessors: predecessors.clone(),
            schema: schema_hash,
            ..Record::default()
        };
        let mistakable = found.kept_places.iter().filter(|(_, is_mistakable)| *is_mistakable);
        // Until the template is written, it may hold what a newer last-applied annotation brought.
        let is_settled =
            inputs.planning == Planning::Everything || !evidence.was_applied_since_record();
        let last_applied = evidence.last_applied_hash().filter(|_| is_settled).map(Hash::from);
        record.keep(mistakable.map(|(place, _)| *place).chain(last_applied).collect());
        if old_record.is_none() && !owner.has_entries() && !inputs.edits_live {
            // What the adopted object's writer set and desired sets too is the owner's from now on.
            record.predecessors.extend(owner.main_writer(desired, |_| true).map(str::to_owned));
        }
    }
    let Findings { relies_on_admission, altered_items, .. } = found;
    let kept_places = found.kept_places.into_iter().map(|(place, _)| place).collect();
    Ok(Analysis {
        report,
        postponed,
        relies_on_admission,
        old_record,
        write,
        as_admitted,
        record,
        kept_places,
        altered_items,
    })
}

/// The managers whose fields count as the owner's.
fn predecessors(
    owner: &Owner<'_>,
    record: Option<&Record>,
    desired: &Value,
    inputs: Inputs<'_>,
) -> Vec<String> {
    let mut names = Vec::new();
    match record {
        Some(record) => {
            let known = record.predecessors.iter().map(String::as_str);
            names.extend(known.filter(|name| owner.is_listed(name)));
            names.extend(owner.alias().filter(|alias| !names.contains(alias)));
        }
        None => names.extend(owner.find_predecessor(desired, inputs.previous.is_some())),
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
