//! Turns a difference that the walker has found into a change or an ignored difference.

use serde_json::Value;

use super::Walker;
use crate::annotations::RESTART_STAMP;
use crate::evidence::managers;
use crate::meaning::fingerprint;
use crate::patch::{self, Action, Edit, Hop, Location, StaleField};
use crate::record::{Admitted, Hash};
use crate::report::Difference;
use crate::rules::Rule;
use crate::schema::Attempt;
use crate::trail::{Step, Trail};
use crate::{Change, Ignored, Reason, Verdict, credential};

#[derive(Default)]
pub(crate) struct Findings<'a> {
    pub changes: Vec<Change>,
    pub ignored: Vec<Ignored>,
    /// One for each change, if a write is being planned.
    pub drafts: Option<Vec<Draft>>,
    pub stale_fields: Vec<(Location, StaleField<'a>)>,
    /// What admission did that still explains a difference.
    pub still_admitted: Vec<Admitted>,
    /// Whether a difference is ignored only because admission is said to have caused it.
    pub relies_on_admission: bool,
    /// If a write is being planned: the places where live alone has a value that stays, and
    /// whether each could later be taken for the owner's.
    pub kept_places: Vec<(Hash, bool)>,
    /// If a write is being planned: the places of the owner's items without keys that stay in
    /// another form than desired gives them.
    pub altered_items: Vec<Hash>,
    pub literal_write_restarts: bool,
    /// Whether a value stays only because nothing shows whose it is.
    pub has_unchecked: bool,
    /// Positions in `ignored` where an ignored manager's value wins over what may be a new edit.
    pub overruled: Vec<usize>,
    /// Notes on what desired holds and its type does not allow.
    pub type_mismatches: Vec<String>,
    /// How many of live's values stay although desired lacks them or differs.
    kept: usize,
    attempt_cache: crate::schema::AttemptCache,
}

/// How to write one change.
pub(crate) struct Draft {
    pub edit: Edit,
    /// What to remember if admission turns out to have caused the difference.
    pub as_admitted: Admitted,
}

/// How many findings there were at one moment of the walk, or were added since it.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub changes: usize,
    pub kept: usize,
    pub ignored: usize,
}

impl Findings<'_> {
    pub fn new(drafting: bool) -> Self {
        Self { drafts: drafting.then(Vec::new), ..Self::default() }
    }

    pub(super) fn is_drafting(&self) -> bool {
        self.drafts.is_some()
    }

    /// Bookkeeping is never reported, but a map that holds some must not be removed whole.
    pub(super) fn note_bookkeeping(&mut self) {
        self.kept += 1;
    }

    pub(super) fn mark(&self) -> Mark {
        Mark { changes: self.changes.len(), kept: self.kept, ignored: self.ignored.len() }
    }

    pub(super) fn since(&self, start: Mark) -> Mark {
        let now = self.mark();
        Mark {
            changes: now.changes - start.changes,
            kept: now.kept - start.kept,
            ignored: now.ignored - start.ignored,
        }
    }

    /// Forgets the defaults and empty values inside something that is reported whole.
    pub(super) fn rewind(&mut self, start: Mark) {
        self.ignored.truncate(start.ignored);
        self.overruled.retain(|&position| position < start.ignored);
    }

    /// Lets one edit at the trail's end stand for those of the changes below it.
    pub(super) fn replace_edits(
        &mut self,
        start: Mark,
        trail: &Trail<'_>,
        action: impl FnOnce() -> Action,
    ) {
        if let Some([first, rest @ ..]) =
            self.drafts.as_mut().map(|drafts| &mut drafts[start.changes..])
        {
            first.edit = Edit { location: patch::location(trail), action: action() };
            rest.iter_mut().for_each(|draft| draft.edit = Edit::default());
        }
    }

    /// The fields of the object at `depth` that are removed whole.
    pub(super) fn fields_removed_since(
        &self,
        start: Mark,
        depth: usize,
    ) -> impl Iterator<Item = &str> {
        let drafts = self.drafts.as_deref().map_or(&[][..], |drafts| &drafts[start.changes..]);
        drafts.iter().filter_map(move |draft| {
            match (draft.edit.location.get(depth..)?, &draft.edit.action) {
                ([Hop::Key(name)], Action::Remove) => Some(name.as_str()),
                _ => None,
            }
        })
    }
}

/// Why a difference is ignored.
#[derive(Clone, Copy)]
pub(super) struct Why<'a> {
    pub reason: Reason,
    pub rule: Option<&'a Rule>,
    pub manager: Option<&'a str>,
    pub detail: Option<&'static str>,
}

impl From<Reason> for Why<'_> {
    fn from(reason: Reason) -> Self {
        Self { reason, rule: None, manager: None, detail: None }
    }
}

impl<'a> Why<'a> {
    pub const AUTOPILOT: Self =
        Self::admission("Autopilot's annotation shows that it made this from desired");
    const RECORDED: Self =
        Self::admission("a dry run showed that admission makes this from desired");

    const fn admission(detail: &'static str) -> Self {
        Self { reason: Reason::Admission, rule: None, manager: None, detail: Some(detail) }
    }

    pub fn rule(rule: &'a Rule) -> Self {
        Self { rule: Some(rule), ..Reason::Rule.into() }
    }

    pub fn equivalent(detail: &'static str) -> Self {
        Self { detail: Some(detail), ..Reason::Equivalent.into() }
    }
}

/// What to show and to hash for each side, where that is not simply its value.
pub(super) struct Sides {
    pub shown: [Option<Value>; 2],
    pub hashes: [u64; 2],
}

impl<'a> Walker<'a> {
    pub(super) fn ignore(&mut self, why: Why<'a>) {
        self.ignore_as(why, None);
    }

    pub(super) fn ignore_as(&mut self, why: Why<'a>, sides: Option<Sides>) {
        let is_kept =
            !matches!(why.reason, Reason::Default | Reason::Equivalent | Reason::Reordered);
        self.found.kept += usize::from(is_kept);
        let by_hand = why.reason == Reason::Foreign
            && why.manager.is_some_and(managers::is_interactive)
            && !matches!(self.trail.here().step, Step::Field(RESTART_STAMP));
        let slot = self.trail.here().slot;
        let is_constant = why.reason == Reason::Default
            && !slot.in_custom_resource
            && slot.field.is_some_and(|field| field.has_default() && !field.default_is_derived());
        let difference = self.difference(why.rule, why.manager, sides, is_constant);
        self.found.ignored.push(Ignored {
            difference,
            reason: why.reason,
            detail: why.detail,
            by_hand,
        });
    }

    /// Reports a change, unless a rule or admission accounts for it. `demanded_by` is a rule that
    /// makes it one.
    pub(super) fn change(
        &mut self,
        demanded_by: Option<&'a Rule>,
        action: impl FnOnce() -> Action,
    ) {
        self.change_as(demanded_by, None, action);
    }

    pub(super) fn change_as(
        &mut self,
        demanded_by: Option<&'a Rule>,
        sides: Option<Sides>,
        action: impl FnOnce() -> Action,
    ) {
        if let Some(rule) = self.trail.in_force().ignore {
            return self.ignore_as(Why::rule(rule), sides);
        }
        let holders = self.other_holders();
        if let Some(why) = self.ignored_manager(&holders).filter(|_| demanded_by.is_none()) {
            let desired = self.trail.here().desired;
            if self.evidence.is_some_and(|evidence| !evidence.previous_has(&self.trail, desired)) {
                self.found.overruled.push(self.found.ignored.len());
            }
            return self.ignore_as(why, sides);
        }
        let needs_hashes = self.found.is_drafting() || !self.admitted.is_empty();
        let seen = needs_hashes.then(|| self.as_admitted(sides.as_ref()));
        let recorded = seen.and_then(|seen| {
            let has_live = self.trail.here().live.is_some();
            let explains = |known: &Admitted| {
                *known == seen || (known.became.is_none() && has_live && holders.is_empty())
            };
            seen.among(self.admitted).filter(explains)
        });
        let may_ask_autopilot = demanded_by.is_none() && self.trusts_autopilot;
        if recorded.is_some() || (may_ask_autopilot && self.autopilot_explains()) {
            self.found.relies_on_admission = true;
            self.found.still_admitted.extend(recorded.or(seen));
            return self
                .ignore_as(if recorded.is_some() { Why::RECORDED } else { Why::AUTOPILOT }, sides);
        }
        self.note_type_mismatch();
        let in_template = self.trail.in_pod_template();
        let impact = match (self.update_refused(), in_template) {
            (true, _) => Verdict::Replace,
            (false, true) => Verdict::Roll,
            (false, false) => Verdict::Update,
        };
        let difference = self.difference(demanded_by, holders.first().copied(), sides, false);
        self.found.changes.push(Change { difference, impact, in_template });
        if let Some((drafts, as_admitted)) = self.found.drafts.as_mut().zip(seen) {
            drafts.push(Draft {
                edit: Edit { location: patch::location(&self.trail), action: action() },
                as_admitted,
            });
        }
    }

    pub(super) fn note_kept(&mut self, reason: Reason) {
        if let Some(evidence) = self.evidence.filter(|_| self.found.is_drafting()) {
            let place = self.trail.place_hash().into();
            let is_unkeyed = matches!(self.trail.here().step, Step::Item(item) if !item.is_keyed);
            let is_mistakable =
                (is_unkeyed && reason == Reason::Foreign) || evidence.credits_owner(&self.trail);
            self.found.kept_places.push((place, is_mistakable));
            let applied = evidence.applied_place(&self.trail);
            self.found.kept_places.extend(applied.map(|place| (place.into(), true)));
        }
    }

    pub(super) fn other_holders(&self) -> Vec<&'a str> {
        self.evidence.map(|evidence| evidence.other_holders(&self.trail)).unwrap_or_default()
    }

    /// The rule by which the value of one of `holders` wins here.
    pub(super) fn ignored_manager(&self, holders: &[&'a str]) -> Option<Why<'a>> {
        let (manager, rule) = (holders.iter())
            .find_map(|&manager| Some((manager, self.trail.rules.ignores_manager(manager)?)))?;
        let is_owners_edit = self.evidence?.is_owners_edit(&self.trail);
        (!is_owners_edit).then(|| Why { manager: Some(manager), ..Why::rule(rule) })
    }

    pub(super) fn autopilot_explains(&self) -> bool {
        self.evidence.is_some_and(|evidence| evidence.autopilot_explains(&self.trail))
    }

    fn as_admitted(&self, sides: Option<&Sides>) -> Admitted {
        let here = self.trail.here();
        let hash = |root, value| {
            here.slot
                .significant(value)
                .map_or(Admitted::ABSENT, |v| fingerprint::of(root, here.slot, v))
        };
        let [sent, became] = sides.map_or_else(
            || [hash(self.desired, here.desired), hash(self.live, here.live)],
            |sides| sides.hashes,
        );
        Admitted {
            place: self.trail.place_hash().into(),
            sent: sent.into(),
            became: Some(became.into()),
        }
    }

    fn update_refused(&self) -> bool {
        let here = self.trail.here();
        let named: Vec<_> = (self.trail.steps().iter())
            .filter_map(|frame| {
                if let Step::Field(name) = frame.step {
                    Some((name, frame.slot.field))
                } else {
                    None
                }
            })
            .collect();
        let names: Vec<&str> = named.iter().map(|(name, _)| *name).collect();
        named.iter().enumerate().any(|(depth, (_, field))| {
            field.is_some_and(|field| {
                field.refuses(&Attempt {
                    desired_root: self.desired,
                    live_root: self.live,
                    below: &names[depth + 1..],
                    desired: here.slot.significant(here.desired),
                    live: here.slot.significant(here.live),
                    cache: &self.found.attempt_cache,
                })
            })
        })
    }

    /// The only place where values enter a report. A constant of Kubernetes is no credential.
    fn difference(
        &self,
        rule: Option<&Rule>,
        manager: Option<&str>,
        sides: Option<Sides>,
        is_constant: bool,
    ) -> Difference {
        let (here, path) = (self.trail.here(), self.trail.path());
        let mut shown =
            sides.map_or_else(|| [here.desired.cloned(), here.live.cloned()], |sides| sides.shown);
        if self.is_secret && !credential::in_secret::is_public(&path) {
            shown = shown.map(|value| value.map(|_| credential::HIDDEN.into()));
        } else if !self.shows_credentials && !is_constant {
            credential::hide_sides(&self.trail, &mut shown);
        }
        let [desired, live] = shown;
        let rule = rule.map(|rule| Box::new(rule.note().clone()));
        Difference { path, desired, live, manager: manager.map(str::to_owned), rule }
    }
}
