//! Sorts one object's differences into edits by hand and the rest, by who holds each place.

use std::cell::LazyCell;

use anyhow::Result;
use permadiff::annotations::RESTART_STAMP;
use permadiff::object::{POD_TEMPLATE, is_workload};
use permadiff::ownership::{Entry, Held, Holdings};
use permadiff::{Change, Ignored, MatchingRules, Path, Reason, Segment, Verdict, glob};
use serde_json::Value;

use crate::drift::audit::{Audit, History};
use crate::drift::intent::Intent;
use crate::drift::next_write;
use crate::drift::read::{Live, id_of};
use crate::drift::report::{Accepted, Action, Author, Checked, Edit, NextWrite, Source};
use crate::drift::writers::{is_control_plane, is_creation, is_kubectl_apply, is_person};

pub struct Sorter<'a> {
    object: &'a Live,
    intent: &'a Intent<'a>,
    holdings: &'a Holdings<'a>,
    rules: &'a MatchingRules<'a>,
    found: Checked,
}

/// A place where live differs from the owner's intent.
struct Difference {
    path: Path,
    desired: Option<Value>,
    live: Option<Value>,
    impact: Verdict,
    action: Action,
}

impl<'a> Sorter<'a> {
    pub fn new(
        object: &'a Live,
        intent: &'a Intent<'a>,
        holdings: &'a Holdings<'a>,
        rules: &'a MatchingRules<'a>,
    ) -> Self {
        let found = Checked {
            id: id_of(&object.value),
            owner: intent.owner.clone(),
            deleted: None,
            edits: Vec::new(),
            accepted: Vec::new(),
            removals_checked: intent.manifest.is_some(),
        };
        Self { object, intent, holdings, rules, found }
    }

    pub fn sort(mut self, audit: &Audit) -> Result<Checked> {
        let (object, intent) = (self.object, self.intent);
        let history = LazyCell::new(|| audit.history(&object.value, &object.comparer));
        if let Some(manifest) = &intent.manifest {
            self.against(manifest)?;
        } else {
            if !intent.people.is_empty() {
                let others = intent.owners.iter().chain(&intent.programs).copied();
                let others: Vec<_> = others.filter(|it| self.may_share(it)).collect();
                self.against(&self.holdings.without(&intent.people, &others))?;
            }
            self.add_lost_since_record();
            if audit.writes(&object.value).iter().any(|write| write.writer.is_interactive()) {
                self.add_from_history(&history);
            }
        }
        for edit in &mut self.found.edits {
            history.complete(&edit.path, &mut edit.author);
        }
        Ok(self.found)
    }

    fn against(&mut self, desired: &Value) -> Result<()> {
        let report =
            self.object.comparer.compare_with_previous(desired, &self.object.value, desired)?;
        for change in report.changes() {
            self.sort_one(self.of_change(change), change.rule().is_some());
        }
        for ignored in report.ignored() {
            let is_by_person = || self.person(ignored.path()).is_some();
            match ignored.reason() {
                Reason::Foreign => self.sort_one(self.of_ignored(ignored), false),
                Reason::Assigned if is_by_person() => {
                    self.sort_one(self.of_ignored(ignored), false)
                }
                Reason::Default if self.is_edit_to_default(ignored.path(), desired) => {
                    self.sort_one(self.of_ignored(ignored), false)
                }
                Reason::Rule | Reason::Admission => {
                    let detail = ignored.rule().and_then(|rule| rule.reason()).or(ignored.detail());
                    self.accept(self.of_ignored(ignored), ignored.reason(), None, detail);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn sort_one(&mut self, difference: Difference, is_enforced: bool) {
        let (intent, path) = (self.intent, &difference.path);
        let is_removal = difference.action == Action::Removed;
        // `stringData` stays in its writer's entry, whatever becomes of the key in `data`.
        let is_secret_data = self.found.id.is_secret() && path.fields().next() == Some("data");
        let holder = |entries: &[&'a Entry<'a>]| {
            self.holders(entries, path).find(|(_, held)| *held != Held::InPart).map(|(it, _)| it)
        };
        let (owner, program) = (holder(&intent.owners), holder(&intent.programs));
        let person = self.person(path).filter(|_| owner.is_none() || is_secret_data);
        let has_managers =
            [&intent.owners, &intent.people, &intent.programs].iter().any(|it| !it.is_empty());

        if path.last_field() == RESTART_STAMP {
            let detail = Some("a restart that was asked for");
            self.accept(difference, Reason::Foreign, person.map(|it| it.0), detail);
        } else if self.is_accepted_by_rule(path, person.as_ref().map(|it| it.0)) {
            self.accept(difference, Reason::Rule, person.map(|it| it.0), None);
        } else if person.is_some() || is_enforced {
            let holder = person.or(program.map(|entry| (entry, Held::Itself)));
            self.add_edit(difference, holder);
        } else if program.is_some() {
            self.accept(difference, Reason::Foreign, program, None);
        } else if is_removal && self.holdings.is_unknown(path) {
            self.accept(difference, Reason::Admission, None, Some("the kind has no such field"));
        } else if is_removal && (owner.is_none() || is_secret_data) && !self.is_as_created(path)
            || !has_managers && difference.action == Action::Changed
        {
            self.add_edit(difference, None);
        } else if owner.is_none() || difference.action != Action::Added {
            // Ownership is settled before admission, so a webhook takes no field from the owner.
            self.accept(difference, Reason::Admission, None, None);
        }
    }

    /// Without a manifest, a value that was edited to equal the default shows only by its holder.
    /// A person who adds a whole struct also holds the defaults in it.
    fn is_edit_to_default(&self, path: &Path, rest: &Value) -> bool {
        let edits = |entry| !is_creation(entry, &self.object.value) && !is_kubectl_apply(entry);
        self.intent.manifest.is_none()
            && path.parent().get(rest).is_some()
            && self.person(path).is_some_and(|(entry, held)| held == Held::Itself && edits(entry))
    }

    fn add_lost_since_record(&mut self) {
        let is_recorded = self.intent.owner.intent == Source::Record;
        let Some(lost) = self.holdings.lost_since_record().filter(|_| is_recorded) else { return };
        self.found.removals_checked = true;
        for path in lost {
            if self.holders(&self.intent.programs, &path).all(|(_, held)| held == Held::InPart)
                || path.get(&self.object.value).is_some_and(Value::is_array)
                    && self.holders(&self.intent.owners, &path).next().is_some()
            {
                self.add_removal(path, None);
            }
        }
    }

    /// The log has the values from before each edit, and the removals that managedFields lack.
    fn add_from_history(&mut self, history: &History<'_>) {
        let is_by_hand = |name: &str| {
            self.intent.owners.iter().all(|entry| entry.manager() != name)
                && is_person(name, self.rules)
        };
        for change in history.changes_by_hand(is_by_hand) {
            let (path, old) = (change.path(), change.desired());
            let reads_as_before =
                |at: usize| old.is_some() && old == self.found.edits[at].live.as_ref();
            let is_hidden = old.is_some_and(permadiff::credential::is_hidden);
            match self.found.edits.iter().position(|edit| edit.path == *path) {
                // Hidden values read alike, so the edit may still be there.
                Some(at) if reads_as_before(at) && is_hidden => {}
                Some(at) if reads_as_before(at) => {
                    self.found.edits.remove(at);
                }
                Some(at) => {
                    let edit = &mut self.found.edits[at];
                    edit.desired = old.cloned();
                    if edit.action == Action::Set {
                        edit.action = if old.is_some() { Action::Changed } else { Action::Added };
                    }
                }
                None if old.is_some()
                    && path.get(&self.object.value).is_none()
                    && self.found.edits.iter().all(|edit| !edit.path.overlaps(path)) =>
                {
                    self.add_removal(path.clone(), old.cloned());
                }
                None => {}
            }
        }
    }

    fn add_removal(&mut self, path: Path, desired: Option<Value>) {
        if !self.is_accepted_by_rule(&path, None) && path.last_field() != RESTART_STAMP {
            let impact = self.impact(&path);
            self.add_edit(
                Difference { path, desired, live: None, impact, action: Action::Removed },
                None,
            );
        }
    }

    fn add_edit(&mut self, difference: Difference, holder: Option<(&Entry<'_>, Held)>) {
        let Difference { path, desired, live, impact, mut action } = difference;
        if action == Action::Added {
            let is_recorded = self.holdings.is_recorded(&path);
            // Whoever edits one item of an atomic list holds the owner's other items too.
            if is_recorded && path.segments().last().is_some_and(Segment::is_item) {
                return;
            }
            action = match (self.intent.owner.intent, &holder) {
                (Source::ManagedFields, _) | (_, Some((_, Held::InPart))) => Action::Set,
                (Source::Record, _) if is_recorded => Action::Changed,
                _ => Action::Added,
            };
        }
        let author = holder.as_ref().map(|(entry, _)| Author {
            manager: Some(entry.manager().to_owned()),
            time: entry.time().parse().ok(),
            ..Author::default()
        });
        let (author, next_write) = (author.unwrap_or_default(), NextWrite::Unknown);
        let mut edit = Edit { path, desired, live, impact, action, author, next_write };
        edit.next_write = next_write::of(&edit, holder.as_ref(), self.intent, &self.object.value);
        self.found.edits.push(edit);
    }

    fn accept(
        &mut self,
        difference: Difference,
        reason: Reason,
        holder: Option<&Entry<'_>>,
        detail: Option<&str>,
    ) {
        let Difference { path, desired, live, impact, action } = difference;
        let changes_pods = impact == Verdict::Roll && !path.has_field("metadata");
        let is_notable = (reason, detail) == (Reason::Foreign, None)
            && holder.is_some_and(|entry| !is_control_plane(entry))
            && (action != Action::Added || changes_pods);
        let manager = holder.map(|entry| entry.manager().to_owned());
        let detail = detail.map(str::to_owned);
        self.found.accepted.push(Accepted {
            path,
            desired,
            live,
            reason,
            manager,
            detail,
            is_notable,
        });
    }

    fn holders<'s>(
        &'s self,
        entries: &'s [&'a Entry<'a>],
        path: &'s Path,
    ) -> impl Iterator<Item = (&'a Entry<'a>, Held)> + 's {
        let manifest = self.intent.manifest.as_ref().unwrap_or(&self.object.value);
        entries.iter().filter_map(move |&it| Some((it, self.holdings.held(it, path, manifest)?)))
    }

    /// The person's entry that holds the place, or else a part of it.
    fn person(&self, path: &Path) -> Option<(&'a Entry<'a>, Held)> {
        let holders = self.holders(&self.intent.people, path);
        holders.max_by_key(|(entry, held)| (*held != Held::InPart, entry.time()))
    }

    /// A Secret's `stringData` stays in its writer's entry when a person overwrites the value.
    fn may_share(&self, entry: &Entry<'_>) -> bool {
        !self.found.id.is_secret() || self.intent.people.iter().all(|it| it.time() < entry.time())
    }

    /// Whether nobody has changed the spec since the create, so that the server dropped what it lacks.
    fn is_as_created(&self, path: &Path) -> bool {
        self.object.value["metadata"]["generation"] == 1 && path.fields().next() == Some("spec")
    }

    fn is_accepted_by_rule(&self, path: &Path, holder: Option<&Entry<'_>>) -> bool {
        let mut managers = self.rules.iter().flat_map(|rule| rule.ignore_managers());
        self.rules.covering(path).iter().any(|rule| rule.verb == "ignore")
            || holder.is_some_and(|it| managers.any(|glob| glob::matches(glob, it.manager())))
    }

    fn of_change(&self, change: &Change) -> Difference {
        Difference {
            impact: change.impact(),
            ..self.difference(change.path(), change.desired(), change.live())
        }
    }

    fn of_ignored(&self, ignored: &Ignored) -> Difference {
        self.difference(ignored.path(), ignored.desired(), ignored.live())
    }

    fn difference(&self, path: &Path, desired: Option<&Value>, live: Option<&Value>) -> Difference {
        let [desired, live] = [desired, live].map(|side| side.filter(|it| !it.is_null()).cloned());
        let action = match (&desired, &live) {
            (_, None) => Action::Removed,
            (None, _) => Action::Added,
            _ => Action::Changed,
        };
        Difference { path: path.clone(), desired, live, impact: self.impact(path), action }
    }

    fn impact(&self, path: &Path) -> Verdict {
        let id = &self.found.id;
        let rolls =
            is_workload(&id.api_version, &id.kind) && Path::from_fields(&POD_TEMPLATE).covers(path);
        if rolls { Verdict::Roll } else { Verdict::Update }
    }
}
