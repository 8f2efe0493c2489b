//! The outer loop of a session, and what all its parts share.

use std::time::Duration;

use serde_json::Value;

use super::driver::Driver;
use super::postpone::HeldBack;
use super::{
    Action, Decision, Failure, FailureKind, Memory, Options, Outcome, Reply, Request, failure,
};
use crate::annotations::RULES;
use crate::evidence::managers;
use crate::meaning::fingerprint;
use crate::patch::Write;
use crate::record::{self, Record};
use crate::report::{Transition, notes};
use crate::{Comparer, Report, json, object};

/// A longer `Retry-After` ends the session: its caller knows better what to do meanwhile.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) struct Protocol {
    pub comparer: Comparer,
    pub desired: Value,
    pub name: String,
    pub is_secret: bool,
    pub is_stateful_set: bool,
    pub has_template: bool,
    pub options: Options,
    pub cached: Option<Value>,
    pub previous: Option<Value>,
    pub memory: Option<Memory>,
    pub now: Option<Duration>,
    pub held_back: Option<HeldBack>,
    pub driver: Driver,
    /// Counts from 1.
    pub attempt: u32,
}

pub(super) type Attempt<T = Outcome> = Result<T, Failure>;

impl Protocol {
    pub async fn run(mut self: Box<Self>) -> Attempt {
        let mut cached = self.cached.take().filter(|cached| self.may_rely_on(cached));
        loop {
            let live = match cached.take() {
                Some(live) => live,
                None => self.get().await?,
            };
            let result = if live.is_null() || self.is_being_replaced(&live) {
                self.create(&live).await
            } else {
                self.update(&live).await
            };
            match result {
                Err(failure) if self.will_retry(&failure) => {
                    // The first conflict most often means just that a cache was behind.
                    if self.attempt > 1 {
                        self.driver.wait(self.backoff(self.attempt - 1, &live)).await?;
                    }
                    self.attempt += 1;
                }
                end => return end,
            }
        }
    }

    /// A cache may strip managedFields. Without a record as well, a removal would go unseen.
    fn may_rely_on(&self, cached: &Value) -> bool {
        let is_known = |memory: &Memory| {
            memory.record().is_some() || memory.found_in_sync(&self.desired, cached).is_some()
        };
        cached.is_null()
            || !json::is_zero(&cached["metadata"]["managedFields"])
            || record::stored(cached, self.manager()).is_some()
            || self.previous.is_some()
            || self.memory_of(cached).is_some_and(is_known)
    }

    pub fn memory_of(&self, live: &Value) -> Option<&Memory> {
        self.memory.as_ref().filter(|memory| memory.is_about(live, self.manager()))
    }

    pub fn will_retry(&self, failure: &Failure) -> bool {
        failure.kind() == FailureKind::Conflict && self.attempt < self.options.max_attempts
    }

    /// Doubles from 20 ms. The engine has no random numbers, so a hash gives the jitter.
    fn backoff(&self, attempt: u32, live: &Value) -> Duration {
        let version = json::metadata(live, "resourceVersion").unwrap_or_default();
        let seed = [version, self.manager(), &self.desired.to_string()]
            .into_iter()
            .fold(0, fingerprint::chain_text);
        let base = 10_u64 << attempt.min(8);
        Duration::from_millis(base + seed % base)
    }

    /// The object whose annotation holds the rules for every comparison of this session. An edited
    /// copy of live may carry an annotation that someone else put there, and that does not count.
    pub fn rules_source(&self, live: &Value) -> &Value {
        let rules = |object| json::annotation(object, RULES);
        let is_foreign = self.options.edits_live
            && rules(live).is_some_and(|text| Some(text) == rules(&self.desired))
            && !(managers::of(live).iter())
                .any(|entry| entry.name == self.manager() && entry.wrote_annotation(RULES));
        if is_foreign { &json::NULL } else { &self.desired }
    }

    pub fn manager(&self) -> &str {
        self.comparer.writer()
    }

    /// The live object, or null.
    pub async fn get(&self) -> Attempt<Value> {
        match self.call(Request::get(&self.name), &json::NULL).await {
            Err(failure) if failure.kind() == FailureKind::NotFound => Ok(Value::Null),
            result => result,
        }
    }

    /// Sends a request until the server has time for it. Every write has a precondition or names a
    /// new object, so sending one twice does no harm.
    pub async fn send(&self, request: &Request) -> Attempt<Reply> {
        let mut attempt = 1;
        loop {
            let reply = self.driver.send(request.clone()).await?;
            let is_transient = match failure::classify(&reply) {
                FailureKind::Throttled => true,
                FailureKind::Server => reply.status > 501 || reply.pause().is_some(),
                _ => false,
            };
            let pause = reply.pause().unwrap_or_else(|| self.backoff(attempt + 2, &json::NULL));
            if !is_transient || attempt >= self.options.max_attempts || pause > LONGEST_PAUSE {
                return Ok(reply);
            }
            self.driver.wait(pause).await?;
            attempt += 1;
        }
    }

    /// The body of a successful reply.
    pub async fn call(&self, request: Request, live: &Value) -> Attempt<Value> {
        let reply = self.send(&request).await?;
        if reply.is_success() && reply.body.is_object() {
            return Ok(reply.body);
        }
        Err(self.failure(&request, &reply, live))
    }

    pub fn failure(&self, request: &Request, reply: &Reply, live: &Value) -> Failure {
        Failure::of_reply(request, reply, &[&self.desired, live])
    }

    /// Like `call`, but gives a conflict if the request failed because live is not current.
    pub async fn call_on(&self, request: Request, live: &Value) -> Attempt<Value> {
        let failure = match self.call(request, live).await {
            // The server applies a patch before it looks at the precondition in it.
            Err(failure)
                if matches!(failure.kind(), FailureKind::Invalid | FailureKind::NotFound) =>
            {
                failure
            }
            result => return result,
        };
        let current = self.get().await;
        let version = |object| json::metadata(object, "resourceVersion");
        if current.as_ref().is_ok_and(|current| version(current) != version(live)) {
            return Err(Failure::new(
                FailureKind::Conflict,
                "the object changed during the sync; try again",
            ));
        }
        Err(failure)
    }

    /// Asks for approval of a real write. If it is not to be made, gives the session's outcome.
    pub async fn stop_before_write(
        &self,
        action: Action,
        report: &Report,
        live: &Value,
        foreseen: &Value,
    ) -> Attempt<Option<Outcome>> {
        if report.loses_claims_unasked() {
            let message = format!("{}; {}", report.consequence(), notes::CLAIMS_UNASKED);
            return Err(Failure::new(FailureKind::DataLoss, message).during(report));
        }
        if self.options.dry_run {
            return Ok(Some(Outcome {
                object: foreseen.clone(),
                ..self.unwritten(action, report.clone(), live)
            }));
        }
        let Decision::Refuse(reason) = self.driver.approve(report.clone()).await? else {
            return Ok(None);
        };
        let mut report = report.clone();
        report.notes.push(format!("the write was refused: {reason}"));
        Ok(Some(self.unwritten(Action::Refused, report, live)))
    }

    pub fn unwritten(&self, action: Action, report: Report, live: &Value) -> Outcome {
        let memory = self.memory_of(live).cloned();
        Outcome { action, report, object: live.clone(), postponed: Vec::new(), memory }
    }

    /// `record` is all that is known now; whatever the object does not hold of it is remembered.
    pub fn written(
        &self,
        action: Action,
        mut report: Report,
        object: Value,
        record: &Record,
    ) -> Outcome {
        if self.annotation(record, &object).is_none() {
            report.notes.push(notes::NO_ROOM_FOR_RECORD.to_owned());
        }
        let memory = Memory::of(record, &object, self.manager());
        Outcome { action, report, object, postponed: Vec::new(), memory }
    }

    pub fn annotation(&self, record: &Record, object: &Value) -> Option<String> {
        record.to_annotation(object, self.manager(), self.is_secret)
    }

    /// The whole object that a write stores, with its record.
    pub fn object_with(&self, write: &Write, record: &Record) -> Value {
        write.object(self.manager(), self.annotation(record, &write.merged).as_deref())
    }

    /// Compared to the letter, as the workload controllers do.
    pub fn template_differs(&self, a: &Value, b: &Value) -> bool {
        self.has_template && object::pod_template(a) != object::pod_template(b)
    }

    /// The write that turns `live` into the answer of a dry run.
    pub fn transition<'a>(&'a self, live: &'a Value, answer: &'a Value) -> Transition<'a> {
        let template_changed = self.template_differs(answer, live);
        Transition {
            foreseen: Some(answer),
            ..Transition::new(&self.desired, live, template_changed)
        }
    }
}
