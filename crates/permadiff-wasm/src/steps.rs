//! Relays the write protocol: the host's events in, the session's steps out.

use std::collections::BTreeMap;
use std::time::Duration;

use permadiff::Comparer;
use permadiff::sync::{Decision, Outcome, Reply, Request, Session, Step};
use serde_json::{Value, json};

use crate::frames::{Arguments, Result, Results};
use crate::objects::{Objects, text};

/// A session, and the object that its requests are about.
pub(crate) struct Relay {
    session: Session,
    target: Target,
}

struct Target {
    api_version: String,
    kind: String,
    namespace: String,
}

impl Relay {
    /// Answers with a key for the object, under which the host keeps the session's memory.
    pub fn open(
        comparer: &Comparer,
        arguments: &mut Arguments<'_>,
        results: &mut Results,
    ) -> Result<Self> {
        let Objects { desired, live, previous } = Objects::read(arguments)?;
        let field = |object, name| text(object, name).unwrap_or_default().to_owned();
        let target = Target {
            api_version: field(&desired, "apiVersion"),
            kind: field(&desired, "kind"),
            namespace: field(&desired["metadata"], "namespace"),
        };
        let name = field(&desired["metadata"], "name");
        results.text(&format_args!(
            "{} {} {}/{name}",
            target.api_version, target.kind, target.namespace
        ))?;

        let mut session = Session::new(comparer, desired, arguments.json()?)?
            .clock(Duration::from_secs(arguments.text()?.parse()?));
        if let Some(live) = live {
            session = session.live(live);
        }
        if let Some(previous) = previous {
            session = session.previous(previous);
        }
        Ok(Self { session, target })
    }

    /// Answers with the next step's name and contents, and returns itself if the session goes on.
    pub fn advance(
        mut self,
        event: &str,
        arguments: &mut Arguments<'_>,
        results: &mut Results,
    ) -> Result<Option<Self>> {
        let step = match event {
            "start" => {
                let memory = arguments.bytes()?;
                if !memory.is_empty() {
                    self.session =
                        self.session.memory(serde_json::from_str(str::from_utf8(memory)?)?);
                }
                self.session.start()
            }
            "reply" => self.session.reply(reply(arguments)?),
            "unreachable" => self.session.reply(Reply::unreachable(arguments.text()?)),
            "proceed" => self.session.decide(Decision::Proceed),
            "refuse" => self.session.decide(Decision::Refuse(arguments.text()?.into_owned())),
            "resume" => self.session.resume(),
            _ => return Err("no such operation".into()),
        };
        self.write_step(&step, results)?;
        Ok((!matches!(step, Step::Done(_) | Step::Failed(_))).then_some(self))
    }

    fn write_step(&self, step: &Step, results: &mut Results) -> Result {
        match step {
            Step::Send(request) => {
                results.bytes(b"send");
                results.json(&self.target.address(request))?;
                results.optional_json(request.body())
            }
            Step::Approve(report) => {
                results.bytes(b"approve");
                results.report(report)
            }
            Step::Wait(delay) => {
                results.bytes(b"wait");
                results.json(&u32::try_from(delay.as_millis()).unwrap_or(u32::MAX))
            }
            Step::Done(outcome) => {
                results.bytes(b"done");
                write_outcome(outcome, results)
            }
            Step::Failed(failure) => {
                results.bytes(b"failed");
                results.json(&failure.kind())?;
                results.text(failure)?;
                failure.report().map_or(Ok(()), |report| results.report(report))
            }
        }
    }
}

impl Target {
    /// All of the Go package's `Request` but the body.
    fn address(&self, request: &Request) -> Value {
        let resource = request.resource();
        let query: BTreeMap<_, _> =
            request.query().into_iter().map(|(key, value)| (key, [value])).collect();
        json!({
            "Verb": request.verb(),
            "APIVersion": resource.as_ref().map_or(self.api_version.as_str(), |other| other.api_version()),
            "Kind": resource.is_none().then_some(&self.kind),
            "Resource": resource.as_ref().map(|other| other.plural()),
            "Namespace": self.namespace,
            "Name": request.name(),
            "Subresource": request.subresource(),
            "Query": query,
        })
    }
}

/// Reads a status code, a delay in milliseconds and a body.
fn reply(arguments: &mut Arguments<'_>) -> Result<Reply> {
    let (status, delay) = (arguments.text()?.parse()?, arguments.text()?.parse()?);
    let body = arguments.text()?;
    // A proxy may answer with a page of its own.
    let reply = Reply::new(status, serde_json::from_str(&body).unwrap_or_else(|_| body.into()));
    Ok(if delay == 0 { reply } else { reply.retry_after(Duration::from_millis(delay)) })
}

fn write_outcome(outcome: &Outcome, results: &mut Results) -> Result {
    results.optional_json(outcome.memory())?;
    results.json(&outcome.action())?;
    results.json(outcome.object())?;
    results.list(outcome.postponed(), Results::change)?;
    results.report(outcome.report())
}
