//! A stand-in for a driver and its server, for following the protocol's decisions.

use std::time::Duration;

use permadiff::sync::{
    Action, Decision, Failure, Memory, Options, Outcome, Reply, Request, Session, Step, Verb,
};
use serde_json::{Value, json};

use crate::support::owner;

type Hook = Box<dyn FnMut(&mut Value)>;
type Override = Box<dyn FnMut(&str) -> Option<Reply>>;

/// Holds one object and its revisions, applies patches, and logs each step.
pub struct Script {
    pub stored: Value,
    pub revisions: Value,
    pub pods: Value,
    pub previous: Value,
    pub now: Option<Duration>,
    pub admit: Hook,
    pub admit_create: Hook,
    pub answer: Override,
    pub decision: Decision,
    pub memory: Option<Memory>,
    pub log: Vec<String>,
    pub requests: Vec<Request>,
    pub pauses: Vec<Duration>,
}

pub fn status(code: u16, message: &str) -> Reply {
    Reply::new(code, json!({"message": message}))
}

impl Script {
    pub fn holding(stored: Value) -> Self {
        Self {
            stored,
            revisions: json!([]),
            pods: json!([]),
            previous: Value::Null,
            now: None,
            admit: Box::new(|_| ()),
            admit_create: Box::new(|_| ()),
            answer: Box::new(|_| None),
            decision: Decision::Proceed,
            memory: None,
            log: Vec::new(),
            requests: Vec::new(),
            pauses: Vec::new(),
        }
    }

    pub fn created(desired: &Value, admit: impl FnMut(&mut Value) + 'static) -> Self {
        let mut script = Self { admit: Box::new(admit), ..Self::holding(Value::Null) };
        assert_eq!(script.sync(desired).action(), Action::Created);
        script
    }

    pub fn sync(&mut self, desired: &Value) -> Outcome {
        self.run(desired, Options::default()).unwrap()
    }

    pub fn run(&mut self, desired: &Value, options: Options) -> Result<Outcome, Failure> {
        self.log.clear();
        self.requests.clear();
        let mut session =
            Session::new(&owner(), desired.clone(), options).unwrap().live(self.stored.clone());
        session = session.previous(self.previous.clone());
        if let Some(memory) = self.memory.clone() {
            session = session.memory(memory);
        }
        if let Some(now) = self.now {
            session = session.clock(now);
        }
        let mut step = session.start();
        loop {
            step = match step {
                Step::Send(request) => session.reply(self.serve(&request)),
                Step::Approve(report) => {
                    self.log.push(format!("approve {}", report.verdict()));
                    session.decide(self.decision.clone())
                }
                Step::Wait(pause) => {
                    self.log.push(format!("wait {}s", pause.as_secs()));
                    self.pauses.push(pause);
                    session.resume()
                }
                Step::Done(outcome) => {
                    self.memory = outcome.memory().cloned();
                    return Ok(outcome);
                }
                Step::Failed(failure) => return Err(failure),
            };
        }
    }

    fn serve(&mut self, request: &Request) -> Reply {
        let mut object = request.body().cloned().unwrap_or_default();
        let is_probe = request.verb() == Verb::Create
            && object["metadata"]["name"].as_str().unwrap().contains("-probe-");
        let words = [
            request.is_dry_run().then(|| "dry".to_owned()),
            Some(if is_probe { "probe".to_owned() } else { request.verb().to_string() }),
            request
                .resource()
                .map(|resource| resource.plural())
                .or(request.subresource())
                .map(str::to_owned),
        ];
        let line = words.into_iter().flatten().collect::<Vec<_>>().join(" ");
        self.log.push(line.clone());
        self.requests.push(request.clone());
        if let Some(reply) = (self.answer)(&line) {
            return reply;
        }
        let patch = |target: &mut Value, patch| {
            json_patch::patch(target, &serde_json::from_value::<json_patch::Patch>(patch).unwrap())
                .unwrap()
        };
        match (request.verb(), request.resource().map(|resource| resource.plural())) {
            (Verb::List, Some("pods")) => return Reply::new(200, json!({"items": self.pods})),
            (Verb::List, _) => return Reply::new(200, json!({"items": self.revisions})),
            (_, Some(_)) => {
                patch(&mut self.revisions[0], object);
                return Reply::new(200, json!({}));
            }
            (Verb::Get, _) if self.stored.is_null() => return status(404, "not found"),
            (Verb::Get, _) => return Reply::new(200, self.stored.clone()),
            (Verb::Create, _) if !is_probe && !self.stored.is_null() => {
                return status(409, "exists");
            }
            (Verb::Create, _) => (self.admit_create)(&mut object),
            (Verb::Patch, _) => {
                let operations = std::mem::replace(&mut object, self.stored.clone());
                patch(&mut object, operations);
            }
            (Verb::Delete, _) => object = Value::Null,
        }
        if request.subresource().is_none() && !object.is_null() {
            (self.admit)(&mut object);
        }
        if !request.is_dry_run() {
            self.stored = object.clone();
        }
        Reply::new(200, if object.is_null() { json!({}) } else { object })
    }

    /// The last sync's first request that the log has under these words.
    pub fn request(&self, line: &str) -> &Request {
        let is_request = |line: &&String| !line.starts_with("approve") && !line.starts_with("wait");
        &self.requests[self.log.iter().filter(is_request).position(|seen| seen == line).unwrap()]
    }

    pub fn answering_once(mut self, line: &'static str, reply: Reply) -> Self {
        let mut reply = Some(reply);
        self.answer = Box::new(move |seen| reply.take_if(|_| seen == line));
        self
    }

    pub fn answering(mut self, line: &'static str, reply: Reply) -> Self {
        self.answer = Box::new(move |seen| (seen == line).then(|| reply.clone()));
        self
    }
}
