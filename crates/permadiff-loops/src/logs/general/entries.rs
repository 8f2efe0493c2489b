//! Gathers the records that a program logs about one object in one go.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use super::histories::Histories;
use super::message::Message;
use super::remember;
use super::rhythm::Moment;
use super::shapes::{Claim, MAX_CLAIMS};
use super::subject::Subject;
use super::wording::Action;
use crate::finding::ObjectId;
use crate::logs::pattern;

/// Records that are further apart are not about the same write.
pub(super) const ONE_GO: Duration = Duration::from_secs(2);

/// Within this time, "up to date" is the outcome of a comparison, and not the next comparison.
const ONE_COMPARISON: Duration = Duration::from_millis(100);

const MAX_OPEN: usize = 16;

/// What the server adds to a `generateName`, after a Deployment's template hash.
static GENERATED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:-[b-df-hj-np-tv-z2-9]{8,10})?-[b-df-hj-np-tv-z0-9]{5}$"));

/// All that a program logged about one object in one go.
#[derive(Default)]
pub(super) struct Entry {
    pub moment: Moment,
    pub owner: Option<String>,
    pub writer: Option<String>,
    pub claims: Vec<Claim>,
    pub messages: Vec<Message>,
    /// The object's resourceVersion.
    pub version: Option<String>,
    /// A record says that the object differs or is written, so its claims are no mere dump.
    pub is_announced: bool,
}

struct Open {
    id: ObjectId,
    subject: Subject,
    entry: Entry,
}

pub(super) struct Entries {
    /// They take each entry once it is complete.
    pub histories: Histories,
    open: Vec<Open>,
    /// The namespace that each name last came with.
    namespaces: HashMap<String, String>,
}

impl Entries {
    pub(super) fn new(histories: Histories) -> Self {
        Self { histories, open: Vec::new(), namespaces: HashMap::new() }
    }

    pub(super) fn close_before(&mut self, now: Moment) {
        self.close(|open| !open.entry.moment.is_within(ONE_GO, now));
    }

    pub(super) fn close_all(&mut self) {
        self.close(|_| true);
    }

    /// Adds to the object's open entry, or starts the next if this was said in it already.
    pub(super) fn add(
        &mut self,
        subject: &Subject,
        moment: Moment,
        claims: Vec<Claim>,
        message: Option<Message>,
    ) -> &mut Entry {
        let id = self.id(subject, !claims.is_empty());
        let is_repeat =
            |seen: &Message| message.as_ref().is_some_and(|it| it.template == seen.template);
        self.close(|Open { id: own, entry, .. }| {
            let is_restated =
                entry.claims.iter().any(|seen| claims.iter().any(|new| new.restates(seen)));
            // One message may be logged for each field that differs.
            let is_said_again = claims.is_empty() && entry.messages.iter().any(is_repeat);
            *own == id
                && (is_restated
                    || is_said_again
                    || entry.claims.len() + entry.messages.len() >= MAX_CLAIMS)
        });
        let index = self.open.iter().position(|open| open.id == id).unwrap_or_else(|| {
            if self.open.len() == MAX_OPEN {
                let oldest = self.open.remove(0);
                self.histories.add(oldest.id, oldest.entry);
            }
            let owner = subject.owner_name().map(str::to_owned);
            self.open.push(Open {
                id,
                subject: subject.clone(),
                entry: Entry { moment, owner, ..Entry::default() },
            });
            self.open.len() - 1
        });
        let entry = &mut self.open[index].entry;
        entry.messages.retain(|seen| !is_repeat(seen));
        entry.messages.extend(message);
        let known = entry.claims.len();
        for claim in claims {
            match entry.claims[..known].iter_mut().find(|seen| seen.path == claim.path) {
                Some(seen) => {
                    seen.live = claim.live.or(seen.live.take());
                    seen.desired = claim.desired.or(seen.desired.take());
                }
                None => entry.claims.push(claim),
            }
        }
        entry
    }

    /// Gives a name to a difference that was logged before its object. Returns whether there was one.
    pub(super) fn name_earlier(&mut self, subject: &Subject) -> bool {
        let earlier = self.open.iter().rposition(|open| {
            open.subject.name.is_none()
                && !open.entry.claims.is_empty()
                && open.subject.is_like(subject)
                && open.subject.owner_name().is_none_or(|it| Some(it) == subject.owner_name())
        });
        let Some(index) = earlier else { return false };
        let Entry { moment, claims, .. } = self.open.remove(index).entry;
        self.add(subject, moment, claims, None).is_announced = true;
        true
    }

    /// Takes a record that says that there was no write, or that it failed.
    pub(super) fn call_off(&mut self, subject: &Subject, action: Action, moment: Moment) {
        let id = self.id(subject, false);
        // An error seldom names more than the resource that was being reconciled.
        let is_vague = action != Action::Unchanged && subject.name.is_none();
        let meant = self.open.iter().rposition(|open| {
            open.id == id || (is_vague && open.subject.owner_name() == subject.owner_name())
        });
        if let Some(history) =
            self.histories.history(meant.map_or(&id, |index| &self.open[index].id))
        {
            history.unchanged =
                history.unchanged.saturating_add((action == Action::Unchanged).into());
            history.failures = history.failures.saturating_add((action == Action::Failure).into());
        }
        let Some(index) = meant else { return };
        let entry = &mut self.open[index].entry;
        let is_outcome =
            entry.moment.run == moment.run && entry.moment.is_within(ONE_COMPARISON, moment);
        match action {
            Action::Conflict if entry.messages.iter().all(|it| it.is_intention) => {
                *entry = Entry::default()
            }
            Action::Unchanged if is_outcome && entry.messages.is_empty() => entry.claims.clear(),
            Action::Unchanged if is_outcome => entry.messages.retain(|it| !it.is_intention),
            _ => {}
        }
        self.open.retain(|open| !open.entry.claims.is_empty() || !open.entry.messages.is_empty());
    }

    fn close(&mut self, is_over: impl Fn(&Open) -> bool) {
        let closed = self.open.extract_if(.., |open| is_over(open));
        closed.for_each(|open| self.histories.add(open.id, open.entry));
    }

    /// Pods whose name is generated are followed under what their names share, once one `differs`.
    fn id(&mut self, subject: &Subject, differs: bool) -> ObjectId {
        let mut id = subject.id();
        if let Some(suffix) = GENERATED.find(&id.name).filter(|_| id.kind() == "Pod") {
            let name = id.name[..suffix.start()].to_owned();
            let namespace = id.namespace.clone().or(self.namespaces.get(&name).cloned());
            let shared = ObjectId { name, namespace, ..id.clone() };
            if differs
                || self.histories.history(&shared).is_some()
                || self.open.iter().any(|it| it.id == shared)
            {
                id = shared;
            }
        }
        match &id.namespace {
            Some(namespace) => {
                drop(remember(&mut self.namespaces, id.name.clone(), namespace.clone()))
            }
            None => id.namespace = self.namespaces.get(&id.name).cloned(),
        }
        id
    }
}
