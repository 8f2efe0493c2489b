//! Compares permadiff's verdicts and writes with the server's answer to the ideal write.

use std::collections::BTreeSet;

use permadiff::{Report, Verdict};
use serde_json::{Value, json};

use super::oracle::Ideal;
use super::subject::{Contents, Field, Subject};
use crate::json::first_difference;

/// The name of a check that failed, and the details.
pub(super) type Disagreement = (&'static str, String);

/// Fields whose change permadiff may miss, because it takes their live value for admission's work.
pub(super) type Excused = BTreeSet<Field>;

pub(super) struct Expectation<'a> {
    pub subject: &'a Subject,
    pub live: Value,
    pub manifest: Contents,
    pub ideal: Ideal,
    /// The server's answer to a dry run of the ideal write.
    pub answer: Value,
    /// Whether a list's order or a default that permadiff does not know may count as a change.
    pub may_differ_otherwise: bool,
    /// Fields that get a new value at every write.
    pub stamped: BTreeSet<Field>,
}

impl Expectation<'_> {
    /// The ideal's edits that admission does not undo.
    pub fn effective(&self) -> Vec<&Field> {
        let [live, answer] = [&self.live, &self.answer].map(|side| self.subject.contents(side));
        let takes_effect = |field: &&Field| {
            // The ideal write drops an ambiguous item that shares its key with a wanted one.
            if self.ideal.ambiguous.contains(field) && self.manifest.has(field) {
                return answer.of(field).iter().any(|value| !live.of(field).contains(value));
            }
            answer.of(field) != live.of(field)
        };
        self.ideal.edited.iter().filter(takes_effect).collect()
    }

    pub fn is_certain(&self) -> bool {
        self.ideal.ambiguous.is_empty() && !self.may_differ_otherwise
    }

    /// A comparison that sends no request cannot know what admission would undo.
    pub fn check_verdict(
        &self,
        report: &Report,
        asked_server: bool,
        excused: &Excused,
    ) -> Result<(), Disagreement> {
        let effective = self.effective();
        if report.verdict() == Verdict::InSync {
            let missed = effective.iter().find(|field| !excused.contains(field));
            return missed.map_or(Ok(()), |field| Err(("missed change", self.describe(field))));
        }
        let is_in_sync =
            if asked_server { effective.is_empty() } else { self.ideal.edited.is_empty() };
        if is_in_sync && self.is_certain() {
            return Err(("false change", report.to_string()));
        }
        Ok(())
    }

    pub fn check_write(
        &self,
        report: &Report,
        stored: &Value,
        excused: &Excused,
    ) -> Result<(), Disagreement> {
        let [live, answer, written] =
            [&self.live, &self.answer, stored].map(|side| self.subject.contents(side));
        for field in self.subject.fields().filter(|field| !self.stamped.contains(field)) {
            let (values, is_edited) = (written.of(&field), self.ideal.edited.contains(&field));
            let is_right = values == answer.of(&field)
                || (values == live.of(&field) && (!is_edited || excused.contains(&field)))
                || (self.ideal.ambiguous.contains(&field)
                    && (!self.manifest.has(&field)
                        || answer.of(&field).iter().all(|value| values.contains(value))));
            if !is_right {
                let is_lost = !is_edited && values.is_empty() && !self.manifest.has(&field);
                let check = if is_lost { "foreign field lost" } else { "wrong write" };
                return Err((
                    check,
                    format!("{}, but is {}", self.describe(&field), json!(values)),
                ));
            }
        }
        let [before, after] = [&self.live, stored].map(|side| self.subject.remainder(side));
        if let Some(difference) = first_difference("", &after, &before) {
            return Err(("wrong write", difference));
        }
        self.check_roll(report, stored)
    }

    fn check_roll(&self, report: &Report, stored: &Value) -> Result<(), Disagreement> {
        let template = |object: &Value| object["spec"]["template"].clone();
        let Some(difference) = first_difference("", &template(stored), &template(&self.live))
        else {
            return Ok(());
        };
        // A change of the replica count alone can go through `/scale`, which webhooks do not see.
        let may_roll = self.effective().iter().any(|field| field.1 != "replicas")
            && template(&self.answer) != template(&self.live);
        if report.verdict() != Verdict::Roll {
            Err(("unannounced roll", difference))
        } else if !may_roll && self.is_certain() {
            Err(("needless roll", difference))
        } else {
            Ok(())
        }
    }

    fn describe(&self, field: &Field) -> String {
        let [live, answer] =
            [&self.live, &self.answer].map(|side| json!(self.subject.contents(side).of(field)));
        format!("{}.{} was {live} and should be {answer}", field.0, field.1)
    }
}
