//! Makes an echo from what was sent and what the server made of it.
//!
//! Defaults and assigned values get no edit: an operator expects them, as on any cluster.

use std::collections::{BTreeSet, HashMap, HashSet};

use permadiff::place::Place;
use permadiff::{Comparer, credential};
use serde_json::{Map, Value};

use super::Echo;
use super::edit::{self, ANY, Edit, Order, Step};

impl Echo {
    pub fn between(comparer: &Comparer, sent: &Value, stored: &Value) -> Self {
        let [sent, stored] = [sent, stored].map(|object| super::annotated(object, None));
        let mut learner = Learner::default();
        if let Some(root) = Place::root(comparer, &sent) {
            learner.fields(root, &sent, &stored);
        }
        learner.edits.retain(|edit| edit.is_allowed() && !holds_credential(edit));
        Self { edits: learner.edits }
    }

    /// Takes a second answer to the same request. Where it differs from the first, any value counts.
    pub fn allow_stamps(&mut self, second_answer: &Value) {
        let mut object = super::annotated(second_answer, None);
        self.edits.retain_mut(|edit| {
            if edit.apply(&mut object).is_some() {
                return true;
            }
            let has_name = !matches!(edit.at.last(), Some(Step::Item(keys)) if keys.is_empty());
            let may_vary = has_name && edit.stored.is_some() && !edit.drops_empty();
            edit.stored = Some(ANY.to_owned());
            may_vary && edit.apply(&mut object).is_some()
        });
    }

    /// Takes over what an earlier echo knew of stamps. False if some edit is new, so that only a
    /// second answer can tell whether it is one.
    pub fn inherit_stamps(&mut self, earlier: &Self) -> bool {
        let mut is_known = true;
        for edit in self.edits.iter_mut().filter(|edit| edit.stored.is_some()) {
            let explains = |old: &&Edit| *old == edit || (old.is_stamp() && old.is_like(edit));
            match earlier.edits.iter().find(explains) {
                Some(old) => edit.stored.clone_from(&old.stored),
                None => is_known = false,
            }
        }
        is_known
    }
}

/// A webhook may swap a password for a reference to it. The annotation must not bring it back.
fn holds_credential(edit: &Edit) -> bool {
    edit.sent.clone().is_some_and(|mut value| {
        credential::hide(&edit.path(), &mut value);
        Some(value) != edit.sent
    })
}

#[derive(Default)]
struct Learner {
    at: Vec<Step>,
    edits: Vec<Edit>,
}

impl Learner {
    fn note(&mut self, stored: Option<&Value>, sent: Option<&Value>) {
        let (stored, sent) = (stored.map(edit::hash), sent.cloned());
        self.edits.push(Edit { at: self.at.clone(), stored, sent, order: None });
    }

    fn inside(&mut self, step: Step, visit: impl FnOnce(&mut Self)) {
        self.at.push(step);
        visit(self);
        self.at.pop();
    }

    fn both(&mut self, place: Place<'_>, sent: &Value, stored: &Value) {
        match (sent, stored) {
            _ if sent == stored => {}
            (Value::Object(_), Value::Object(_)) => self.fields(place, sent, stored),
            (Value::Array(sent), Value::Array(stored)) => self.items(place, sent, stored),
            _ => self.note(Some(stored), Some(sent)),
        }
    }

    fn fields(&mut self, place: Place<'_>, sent: &Value, stored: &Value) {
        let sides = [sent, stored].into_iter().filter_map(Value::as_object);
        for name in sides.flat_map(Map::keys).collect::<BTreeSet<_>>() {
            let (sent_value, stored_value) = (sent.get(name), stored.get(name));
            let is_supplied = |value| !place.is_struct() && place.is_supplied(Some(name), value);
            let is_usual = sent_value == stored_value
                || (sent_value.is_none() && stored_value.is_some_and(is_supplied));
            if let Some(place) = place.field(sent, name).filter(|_| !is_usual) {
                let step = Step::Field(name.clone());
                self.inside(step, |learner| learner.field(place, sent_value, stored_value));
            }
        }
    }

    fn field(&mut self, place: Place<'_>, sent: Option<&Value>, stored: Option<&Value>) {
        match (place.defaulted(sent), stored) {
            (Some(expected), Some(stored)) => self.both(place, &expected, stored),
            (Some(_), None) if sent.is_some_and(|sent| !place.is_void(sent)) => {
                self.note(None, sent)
            }
            (None, Some(stored)) if !place.is_void(stored) => self.added(place, stored),
            _ => {}
        }
    }

    /// Others may add to a map or list later, so its entries are hidden one by one.
    fn added(&mut self, place: Place<'_>, stored: &Value) {
        let is_optional_struct = place.is_struct() && place.keeps_zero();
        let empty = match stored {
            Value::Array(_) => Value::Array(Vec::new()),
            Value::Object(_) if !is_optional_struct => Value::Object(Map::new()),
            _ if place.is_supplied(None, stored) => return,
            _ => return self.note(Some(stored), None),
        };
        let known = self.edits.len();
        self.both(place, &empty, stored);
        if !place.is_struct() && (self.edits.len() > known || *stored == empty) {
            self.note(Some(&empty), None);
        }
    }

    fn items(&mut self, place: Place<'_>, sent: &[Value], stored: &[Value]) {
        let [sent_ids, stored_ids] =
            [sent, stored].map(|items| items.iter().map(|i| place.identity(i)).collect::<Vec<_>>());
        let are_unique = |ids: &[u64]| ids.iter().collect::<HashSet<_>>().len() == ids.len();
        let mut by_id: HashMap<u64, Vec<usize>> = HashMap::new();
        for (index, id) in stored_ids.iter().enumerate().rev() {
            by_id.entry(*id).or_default().push(index);
        }
        let partners: Vec<_> = sent_ids.iter().map(|id| by_id.get_mut(id)?.pop()).collect();
        let mut unpaired: Vec<usize> = by_id.into_values().flatten().collect();
        unpaired.sort_unstable();
        let (supplied, added) =
            unpaired.into_iter().partition(|&index| place.is_supplied(None, &stored[index]));
        let lists = Lists { sent, stored, partners, supplied, added };
        if !place.keys().is_empty() && are_unique(&sent_ids) && are_unique(&stored_ids) {
            self.named_items(place, &lists);
        } else {
            self.nameless_items(place, lists);
        }
    }

    fn named_items(&mut self, place: Place<'_>, lists: &Lists<'_>) {
        let Lists { sent, stored, partners, supplied, added } = lists;
        let step = |item| Step::Item(edit::keys_of(item, place.keys()));
        for item in added.iter().map(|&index| &stored[index]) {
            self.inside(step(item), |learner| learner.note(Some(item), None));
        }
        // The list as those edits leave it: what stays of stored, then what only sent has.
        let mut staying: Vec<usize> = partners.iter().flatten().chain(supplied).copied().collect();
        staying.sort_unstable();
        let mut shown: Vec<&Value> = staying.iter().map(|&index| &stored[index]).collect();
        let position = |index: &usize| staying.partition_point(|other| other < index);
        let mut positions = Vec::new();
        for (item, partner) in sent.iter().zip(partners) {
            if let Some(index) = partner {
                let partner = &stored[*index];
                self.inside(step(partner), |learner| learner.both(place.item(item), item, partner));
                positions.push(position(index));
            } else {
                self.inside(step(item), |learner| learner.note(None, Some(item)));
                positions.push(shown.len());
                shown.push(item);
            }
        }
        if !positions.is_sorted() {
            positions.extend(supplied.iter().map(position));
            let stored = Some(edit::hash_of_keys(shown.into_iter(), place.keys()));
            let order = Some(Order { keys: place.keys().to_vec(), positions });
            self.edits.push(Edit { at: self.at.clone(), stored, sent: None, order });
        }
    }

    /// Added items are hidden by their hash. After any other change, the list is shown whole.
    fn nameless_items(&mut self, place: Place<'_>, lists: Lists<'_>) {
        let Lists { sent, stored, mut partners, supplied, added } = lists;
        let mut spare = added.iter().copied();
        for partner in partners.iter_mut().filter(|partner| partner.is_none()) {
            *partner = spare.next();
        }
        let with_defaults = |(item, partner): (&Value, &Option<usize>)| match partner {
            Some(index) => defaulted(place.item(item), item, &stored[*index]),
            None => item.clone(),
        };
        let mut shown: Vec<Value> = sent.iter().zip(&partners).map(with_defaults).collect();
        let is_as_stored =
            |(item, partner): (&Value, &Option<usize>)| partner.is_some_and(|i| stored[i] == *item);
        if partners.is_sorted() && shown.iter().zip(&partners).all(is_as_stored) {
            for index in spare {
                let step = Step::Item(Map::new());
                self.inside(step, |learner| learner.note(Some(&stored[index]), None));
            }
        } else {
            shown.extend(supplied.iter().map(|&index| stored[index].clone()));
            self.note(Some(&stored.into()), Some(&shown.into()));
        }
    }
}

struct Lists<'a> {
    sent: &'a [Value],
    stored: &'a [Value],
    /// For each sent item, the position of its stored form.
    partners: Vec<Option<usize>>,
    /// The positions of the other stored items: Kubernetes' own, and admission's.
    supplied: Vec<usize>,
    added: Vec<usize>,
}

/// `sent`, with the defaults that `stored` has.
fn defaulted(place: Place<'_>, sent: &Value, stored: &Value) -> Value {
    let mut learner = Learner::default();
    learner.inside(Step::Field(String::new()), |learner| learner.both(place, sent, stored));
    Echo { edits: learner.edits }.shown(&serde_json::json!({"": stored}))[""].take()
}
