//! Maps what an operator made of its view back onto the stored object.

use permadiff::{Comparer, Path, Plan, Reason, Segment};
use serde_json::Value;

use crate::proxy::echo::{Echo, Edit, View};
use crate::proxy::meaning::{self, Differences, ignored_paths};
use crate::proxy::parts::{self, Part};

/// A write in the making. No object here has the echo's annotation.
pub(super) struct Draft<'a> {
    comparer: &'a Comparer,
    live: &'a Value,
    view: &'a View,
    parts: Vec<Part>,
    /// The object to send: live's parts, but for those whose meaning the operator changed.
    pub target: Value,
    /// Whether the operator's object means the same as its view.
    pub is_in_sync: bool,
    /// Where a rule kept the stored value.
    pub ruled: Vec<Path>,
    /// Where the operator's object departs from its view in meaning, order or spelling.
    pub departures: Vec<Path>,
}

impl<'a> Draft<'a> {
    pub fn new(comparer: &'a Comparer, live: &'a Value, view: &'a View, sent: &Value) -> Self {
        let parts = Part::all(live, sent);
        let (target, ruled, departures) = (sent.clone(), Vec::new(), Vec::new());
        let mut draft =
            Self { comparer, live, view, parts, target, is_in_sync: false, ruled, departures };
        if let Some(plan) = meaning::plan(comparer, sent, &view.object) {
            draft.follow(&plan);
        }
        view.restore(&mut draft.target, |edit| edit.field(0) == Some("metadata"));
        draft
    }

    fn follow(&mut self, plan: &Plan) {
        let report = plan.report();
        let changes =
            meaning::changed_paths(self.comparer, report, &self.target, &self.view.object);
        self.ruled = ignored_paths(report, &[Reason::Rule]);
        self.is_in_sync = changes.is_empty();
        for part in &self.parts {
            let touch = |paths: &[Path]| paths.iter().any(|path| part.meets(path));
            if !touch(&changes) {
                part.copy(self.live, &mut self.target);
            } else if touch(&self.ruled) {
                part.copy(plan.merged(), &mut self.target);
            }
        }
        self.keep_metadata(plan.merged());
        self.departures =
            [changes, ignored_paths(report, &[Reason::Reordered, Reason::Equivalent])].concat();
    }

    /// Labels and annotations are written as sent, but for those that a rule covers. An object
    /// that was built afresh also keeps Kubernetes' bookkeeping, such as a Deployment's revision.
    fn keep_metadata(&mut self, merged: &Value) {
        let is_fresh = self.target["metadata"]["uid"].is_null();
        for field in ["labels", "annotations"] {
            let mut entries =
                self.target["metadata"][field].as_object().cloned().unwrap_or_default();
            let sent = entries.clone();
            let shown = self.view.object["metadata"][field].as_object();
            for key in sent.keys().chain(shown.into_iter().flat_map(|shown| shown.keys())) {
                let path =
                    ["metadata", field, key].map(|name| Segment::Field(name.to_owned().into()));
                let is_ruled = self.ruled.iter().any(|ruled| path.starts_with(ruled.segments()));
                let is_left_out =
                    is_fresh && !sent.contains_key(key) && !key.starts_with("permadiff/");
                match merged["metadata"][field].get(key) {
                    Some(value) if is_ruled || is_left_out => {
                        entries.insert(key.clone(), value.clone())
                    }
                    None if is_ruled => entries.remove(key),
                    _ => None,
                };
            }
            if entries != sent {
                self.target["metadata"][field] = entries.into();
            }
        }
    }

    /// The target with what the `chosen` edits hid in its changed parts. `None` if that is nothing.
    pub fn restored(&self, chosen: impl Fn(&Edit) -> bool) -> Option<Value> {
        let changed: Vec<_> =
            self.parts.iter().filter(|part| !part.is_equal(&self.target, self.live)).collect();
        let mut target = self.target.clone();
        self.view.restore(&mut target, |e| changed.iter().any(|part| part.holds(e)) && chosen(e));
        (target != self.target).then_some(target)
    }

    /// The target with the stored values that rules kept in earlier writes.
    pub fn with_what_rules_keep(&self) -> Value {
        let is_ruled = |edit: &Edit| {
            let mut object = self.view.object.clone();
            self.view.restore(&mut object, |other| other == edit);
            !Differences::between(self.comparer, &self.view.object, &object).exist()
        };
        self.restored(is_ruled).unwrap_or_else(|| self.target.clone())
    }

    /// The target with live's form of each part that admission turns into the same thing.
    pub fn with_stored_spelling(&self, answer: &Value, stamps: &Echo) -> Option<Value> {
        let (answer, live) = (stamps.shown(answer), stamps.shown(self.live));
        let is_other = |part: &&Part| !part.is_equal(&answer, &live);
        let others: Vec<_> = self.parts.iter().filter(is_other).collect();
        others.first()?;
        let differences = Differences::between(self.comparer, &answer, &live);
        self.with_parts(others.into_iter().filter(|part| !differences.touch(part)), self.live)
    }

    /// The target with the view's form of each unchanged part that admission would change anyway,
    /// as a webhook does that appends its item at every call.
    pub fn with_sent_spelling(&self, answer: &Value, stamps: &Echo) -> Option<Value> {
        let (answer, live) = (stamps.shown(answer), stamps.shown(self.live));
        let is_moved =
            |part: &&Part| part.is_equal(&self.target, self.live) && !part.is_equal(&answer, &live);
        self.with_parts(self.parts.iter().filter(is_moved), &self.view.object)
    }

    fn with_parts<'p>(&self, parts: impl Iterator<Item = &'p Part>, from: &Value) -> Option<Value> {
        let mut target = self.target.clone();
        parts.for_each(|part| part.copy(from, &mut target));
        (target != self.target).then_some(target)
    }

    /// How many parts would be stored otherwise than they are.
    pub fn moved_parts(&self, answer: &Value) -> usize {
        self.parts.iter().filter(|part| !part.is_equal(answer, self.live)).count()
    }

    /// Whether the write asks for nothing that live lacks.
    pub fn is_needless(&self, answer: &Value, stamps: &Echo) -> bool {
        let (answer, live) = (stamps.shown(answer), stamps.shown(self.live));
        let is_same =
            |part: &Part| part.is_equal(&self.target, self.live) || part.is_equal(&answer, &live);
        self.parts.iter().all(is_same)
            && answer["status"] == live["status"]
            && !self.edits_managers()
            && (parts::has_equal_metadata(&self.target, self.live)
                || parts::has_equal_metadata(&answer, &live))
    }

    /// Names and operations only, because an old client drops the fields that it does not know.
    fn edits_managers(&self) -> bool {
        fn managers(object: &Value) -> Vec<[&Value; 2]> {
            let entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
            entries.map(|entry| [&entry["manager"], &entry["operation"]]).collect()
        }
        let sent = managers(&self.target);
        !sent.is_empty() && sent != managers(self.live)
    }
}
