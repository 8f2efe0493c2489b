//! Makes random histories.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::Value;

use super::cluster::Crd;
use super::subject::{Collection, Field, Subject};
use super::webhook::{Mutation, Webhook};
use super::writers::{Operation, Tool};
use super::{Caller, History, Step};

/// The events of one history. An edit is usually followed by a write, which makes two steps.
const EVENTS: std::ops::Range<usize> = 4..11;

pub(super) struct Generator<'a> {
    rng: Rng,
    subjects: Vec<&'a Subject>,
    /// A history starts with the CRD that the last one left, which saves a change on the server.
    crd: Crd,
    /// What the owner's manifest sets at this point of the history.
    manifest: BTreeMap<Field, Value>,
}

/// The collections that one history is about. Steps meet more often if there are few.
type Focus<'a> = [(&'a String, &'a Collection)];

impl<'a> Generator<'a> {
    pub fn new(seed: u64, subjects: Vec<&'a Subject>) -> Self {
        Self { rng: Rng::with_seed(seed), subjects, crd: Crd::default(), manifest: BTreeMap::new() }
    }

    /// `None` if there is no subject.
    pub fn history(&mut self) -> Option<History> {
        // A kind with more collections gets more histories.
        let subjects = self.subjects.iter().flat_map(|s| s.collections.keys().map(move |_| *s));
        let subject = self.rng.choice(subjects.collect::<Vec<_>>())?;
        let mut focus: Vec<_> = subject.collections.iter().collect();
        self.rng.shuffle(&mut focus);
        focus.truncate(self.one_of(&[1, 1, 2, 2, 3]));
        let is_custom = subject.is_custom();
        self.crd.unreadable = self.rng.u8(..4) == 0;
        let crd = is_custom.then_some(self.crd);

        self.manifest.clear();
        let mut steps: Vec<_> = (0..self.rng.usize(..6)).map(|_| self.edit(&focus)).collect();
        if self.rng.u8(..4) == 0 {
            steps.push(Step::Webhooks(self.webhooks(&focus)));
        }
        steps.push(self.owner_writes());
        for _ in 0..self.rng.usize(EVENTS) {
            let has_webhooks = steps.iter().rev().find_map(|step| match step {
                Step::Webhooks(webhooks) => Some(!webhooks.is_empty()),
                _ => None,
            });
            match self.rng.u8(..if is_custom { 120 } else { 100 }) {
                0..40 => steps.extend([self.edit(&focus), self.owner_writes()]),
                40..48 => steps.push(self.edit(&focus)),
                48..58 => steps.push(self.owner_writes()),
                58..84 => steps.push(self.other_writes(&focus)),
                84..96 if has_webhooks == Some(true) => steps.push(Step::Webhooks(Vec::new())),
                84..100 => steps.push(Step::Webhooks(self.webhooks(&focus))),
                _ => steps.push(self.change_crd()),
            }
        }
        steps.push(self.sync());
        Some(History {
            kind: subject.kind().to_owned(),
            previous: self.rng.u8(..6) == 0,
            crd,
            steps,
        })
    }

    fn one_of<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    fn edit(&mut self, focus: &Focus<'_>) -> Step {
        let (name, collection) = self.one_of(focus);
        let field = Field(name.clone(), self.one_of(&collection.keys));
        let former = self.manifest.remove(&field);
        let is_removal = former.is_some() && !collection.required && self.rng.u8(..3) > 0;
        let others = collection.values.iter().filter(|value| Some(*value) != former.as_ref());
        let value = self.rng.choice(others.collect::<Vec<_>>()).filter(|_| !is_removal).cloned();
        self.manifest.extend(value.clone().map(|value| (field.clone(), value)));
        Step::Edit(field, value)
    }

    fn any_key(&mut self, collection: &Collection) -> String {
        let is_foreign = !collection.foreign_keys.is_empty() && self.rng.bool();
        self.one_of(if is_foreign { &collection.foreign_keys } else { &collection.keys })
    }

    fn sync(&mut self) -> Step {
        Step::Sync(self.one_of(&[Caller::Apply, Caller::Operator, Caller::RecheckingOperator]))
    }

    fn owner_writes(&mut self) -> Step {
        if self.rng.u8(..3) > 0 {
            return self.sync();
        }
        Step::OwnerWrites(self.one_of(&[Tool::ClientSideApply, Tool::ServerSideApply, Tool::Patch]))
    }

    fn other_writes(&mut self, focus: &Focus<'_>) -> Step {
        let (name, collection) = self.one_of(focus);
        let how = self.one_of(&[Operation::Update, Operation::Apply]);
        let is_removal = !collection.required && self.rng.u8(..5) == 0;
        let value = (!is_removal).then(|| self.one_of(&collection.values));
        Step::OtherWrites(how, Field(name.clone(), self.any_key(collection)), value)
    }

    fn webhooks(&mut self, focus: &Focus<'_>) -> Vec<Webhook> {
        let mut focus = focus.to_vec();
        self.rng.shuffle(&mut focus);
        focus.truncate(self.rng.usize(1..=2));
        focus.into_iter().map(|(name, collection)| self.webhook(name, collection)).collect()
    }

    fn webhook(&mut self, name: &str, collection: &Collection) -> Webhook {
        let [from, to] = [(); 2].map(|()| self.one_of(&collection.values));
        let own_key = self.one_of(&collection.keys);
        let (key, mutation) = match self.rng.u8(..12) {
            0..3 => (self.any_key(collection), Mutation::Inject(to)),
            3..5 => (own_key, Mutation::Rewrite(from, to)),
            5 if !collection.required => (own_key, Mutation::Strip),
            // Freezing the metadata would keep the record from being stored at all.
            6..8 if !collection.path.starts_with("metadata") => (own_key, Mutation::Freeze),
            8..10 if name == "annotations" => {
                (self.one_of(&collection.foreign_keys), Mutation::Stamp)
            }
            _ => (own_key, Mutation::Pin(to)),
        };
        Webhook { field: Field(name.to_owned(), key), mutation, create_only: self.rng.u8(..6) == 0 }
    }

    fn change_crd(&mut self) -> Step {
        let Crd { list_keys, defaults, unreadable } = &mut self.crd;
        *[list_keys, defaults, unreadable][self.rng.usize(..3)] ^= true;
        Step::Crd(self.crd)
    }
}
