//! Relays the write protocol: the host's events in, the session's steps out.

use std::collections::BTreeMap;
use std::time::Duration;

use permadiff::sync::{Decision, Memory, Outcome, Reply, Request, Session, Step};
use permadiff::{Comparer, object};
use serde_json::{Value, json};

use crate::frames::{Arguments, Result, Results};
use crate::objects::{Objects, text};

/// The objects of a sync. Before it starts, the host looks for their schema and memory.
pub(crate) struct Opened {
    objects: Objects,
    target: Target,
}

/// A session, and the object that its requests are about.
pub(crate) struct Relay {
    session: Session,
    target: Target,
    /// The field manager that reports Events, if the host wants them.
    reporter: Option<String>,
}

struct Target {
    api_version: String,
    kind: String,
    namespace: String,
}

impl Opened {
    /// Answers with a key for the object, its API version and kind, and whether its schema is known.
    pub fn read(
        comparer: &Comparer,
        arguments: &mut Arguments<'_>,
        results: &mut Results,
    ) -> Result<Self> {
        let objects = Objects::read_abridged(arguments)?;
        let desired = &objects.desired;
        let field = |object, name| text(object, name).unwrap_or_default().to_owned();
        let (api_version, kind) = (field(desired, "apiVersion"), field(desired, "kind"));
        let [namespace, name] = ["namespace", "name"].map(|key| field(&desired["metadata"], key));
        results.text(&format_args!("{api_version} {kind} {namespace}/{name}"))?;
        results.bytes(api_version.as_bytes());
        results.bytes(kind.as_bytes());
        results.flags([comparer.has_schema(&api_version, &kind)]);
        Ok(Self { objects, target: Target { api_version, kind, namespace } })
    }
}

impl Relay {
    /// Reads the options, the time, the memory and the reporter of Events. Answers as `advance` does.
    ///
    /// A live object from the host serves only to find that nothing is to be done. Otherwise the
    /// answer is `reopen`, and the host opens the sync again without it.
    pub fn start(
        comparer: &Comparer,
        Opened { objects, target }: Opened,
        arguments: &mut Arguments<'_>,
        results: &mut Results,
    ) -> Result<Option<Self>> {
        let Objects { desired, live, previous, is_abridged } = objects;
        let mut session = Session::new(comparer, desired, arguments.json()?)?
            .clock(Duration::from_secs(arguments.text()?.parse()?));
        let memory = arguments.text()?;
        if !memory.is_empty() {
            session = session.memory(serde_json::from_str(&memory)?);
        }
        let reporter = Some(arguments.text()?.into_owned()).filter(|name| !name.is_empty());
        let has_live = live.as_ref().is_some_and(|live| !live.is_null());
        if let Some(live) = live {
            session = session.live(live);
        }
        if let Some(previous) = previous {
            session = session.previous(previous);
        }
        match session.start() {
            // The host has the object already.
            Step::Done(outcome) if is_abridged => write_outcome(&outcome, None, None, results)?,
            // A Go type or a cache may have added or dropped fields. Beside a dry run's answer,
            // that would look like a changed pod template.
            step if has_live && !matches!(step, Step::Done(_)) => results.bytes(b"reopen"),
            step => return Self { session, target, reporter }.pass_on(&step, results),
        }
        Ok(None)
    }

    /// Answers with the next step's name and contents, and returns itself if the session goes on.
    pub fn advance(
        mut self,
        event: &str,
        arguments: &mut Arguments<'_>,
        results: &mut Results,
    ) -> Result<Option<Self>> {
        let step = match event {
            "reply" => self.session.reply(reply(arguments)?),
            "unreachable" => self.session.reply(Reply::unreachable(arguments.text()?)),
            "proceed" => self.session.decide(Decision::Proceed),
            "refuse" => self.session.decide(Decision::Refuse(arguments.text()?.into_owned())),
            "resume" => self.session.resume(),
            _ => return Err("no such operation".into()),
        };
        self.pass_on(&step, results)
    }

    fn pass_on(self, step: &Step, results: &mut Results) -> Result<Option<Self>> {
        self.write_step(step, results)?;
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
                let event = |name| outcome.event(&event_subject(outcome.object()), name);
                let event = self.reporter.as_deref().and_then(event);
                write_outcome(outcome, Some(outcome.object()), event, results)
            }
            Step::Failed(failure) => {
                results.bytes(b"failed");
                results.json(&failure.kind())?;
                results.flags([failure.kind().is_retryable()]);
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

/// A reference to the object's controller, where people look for Events, or else to the object.
fn event_subject(stored: &Value) -> Value {
    let controller = object::controller(stored);
    let (typed, named) = controller.map_or((stored, &stored["metadata"]), |it| (it, it));
    json!({
        "apiVersion": typed["apiVersion"], "kind": typed["kind"],
        "name": named["name"], "uid": named["uid"], "namespace": stored["metadata"]["namespace"],
    })
}

fn write_outcome(
    outcome: &Outcome,
    stored: Option<&Value>,
    event: Option<Value>,
    results: &mut Results,
) -> Result {
    results.bytes(b"done");
    results.optional_json(outcome.memory())?;
    results.count(outcome.memory().and_then(Memory::recheck_at).map(|time| time.as_secs()));
    results.optional_text(text(&outcome.object()["metadata"], "uid"));
    results.optional_json(event.as_ref())?;
    results.text(&outcome.action())?;
    results.optional_json(stored)?;
    results.list(outcome.postponed(), Results::change)?;
    results.report(outcome.report())
}
