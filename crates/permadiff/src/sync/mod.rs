//! The write protocol, without I/O: plan, dry-run, judge what admission did, write, retry, replace.
//!
//! A [`Session`] brings one object to its desired state. A driver only sends the requests that it
//! asks for, sleeps, and approves writes, so every client follows the very same logic.
//!
//! ```
//! use permadiff::Comparer;
//! use permadiff::sync::{Action, Decision, Options, Reply, Request, Session, Step, Verb};
//! use serde_json::json;
//!
//! // Stands in for an HTTP client, and a cluster that has no such object yet.
//! let send = |request: Request| match request.verb() {
//!     Verb::Get => Reply::new(404, json!({"kind": "Status"})),
//!     _ => Reply::new(201, request.body().cloned().unwrap_or_default()),
//! };
//!
//! let desired = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "app"}});
//! let mut session = Session::new(&Comparer::new(), desired, Options::default())?;
//! let mut step = session.start();
//! let outcome = loop {
//!     step = match step {
//!         Step::Send(request) => session.reply(send(request)),
//!         Step::Approve(_report) => session.decide(Decision::Proceed),
//!         Step::Wait(duration) => {
//!             std::thread::sleep(duration);
//!             session.resume()
//!         }
//!         Step::Done(outcome) => break outcome,
//!         Step::Failed(failure) => return Err(failure.into()),
//!     };
//! };
//! assert_eq!(outcome.action(), Action::Created);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod admission;
mod create;
mod driver;
mod event;
mod failure;
mod memory;
mod message;
mod options;
mod outcome;
mod postpone;
mod protocol;
mod recheck;
mod recovery;
mod replace;
mod selector;
mod update;

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use serde_json::Value;

use crate::identity::Identity;
use crate::{Comparer, Error, Path, Report, Rules, json, object, secret, writable};
use driver::{Answer, Driver};
pub use failure::{Failure, FailureKind};
pub use memory::Memory;
pub use message::{Reply, Request, Resource, Verb};
pub use options::Options;
pub use outcome::{Action, Outcome};
use protocol::Protocol;

/// What a session needs next. The set is closed: a driver must handle every step.
#[derive(Debug)]
pub enum Step {
    /// Send this, then call [`Session::reply`].
    Send(Request),
    /// A real write is next, and the report's verdict is that of its dry run. Call
    /// [`Session::decide`]. After a conflict, it is asked again only if the changes differ.
    Approve(Report),
    /// Sleep, then call [`Session::resume`].
    Wait(Duration),
    /// The session is over.
    Done(Outcome),
    /// The session is over, and the object may not be as desired.
    Failed(Failure),
}

/// The answer to [`Step::Approve`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Decision {
    /// Write.
    Proceed,
    /// Write nothing, for this reason.
    Refuse(String),
}

/// The protocol is written as straight-line `async` code, which the compiler turns into the state
/// machine. It is only ever polled by hand, so no runtime is involved.
type Coroutine = Pin<Box<dyn Future<Output = Result<Outcome, Failure>> + Send>>;

enum State {
    New(Box<Protocol>),
    Running(Coroutine),
    Over,
}

/// One run of the protocol for one object.
pub struct Session {
    state: State,
    driver: Driver,
}

impl Session {
    /// Prepares a session. The driver chooses the namespace that its requests go to.
    ///
    /// # Errors
    /// If `desired` is not an object with an `apiVersion`, a `kind` and a name, or holds a value that
    /// [`Comparer::plan`] refuses.
    pub fn new(comparer: &Comparer, desired: Value, options: Options) -> Result<Self, Error> {
        let identity = Identity::of(&desired, &json::NULL)?;
        if identity.name.is_empty() {
            return Err(Error::new("the object has no `metadata.name`"));
        }
        writable::check_writable(comparer, identity, &desired)?;
        let (name, is_secret) = (identity.name.to_owned(), identity.is_secret());
        let mut comparer = comparer.clone().field_manager(comparer.writer());
        if options.autoscaled {
            let replicas = vec![Path::from_fields(&["spec", "replicas"])];
            comparer = comparer.rules(Rules::ignoring(replicas, "An autoscaler sets it."));
        }
        let protocol = Protocol {
            comparer,
            is_stateful_set: identity.is_stateful_set(),
            has_template: object::is_workload(identity.api_version, identity.kind),
            desired: if is_secret { secret::fold(&desired).into_owned() } else { desired },
            name,
            is_secret,
            options,
            cached: None,
            previous: None,
            memory: None,
            now: None,
            held_back: None,
            driver: Driver::default(),
            attempt: 1,
        };
        Ok(Self { driver: protocol.driver.clone(), state: State::New(Box::new(protocol)) })
    }

    /// Starts from this live object, as a cache has it, so that an object in sync costs no
    /// request. Null says that there is none. A stale one costs a retry. One with neither a record
    /// nor managedFields cannot show removals, so each new version of it costs a read.
    #[must_use]
    pub fn live(mut self, live: Value) -> Self {
        if let State::New(protocol) = &mut self.state {
            protocol.cached = Some(live);
        }
        self
    }

    /// Adds the manifest that was written last, as evidence for an object that has no record yet.
    #[must_use]
    pub fn previous(mut self, previous: Value) -> Self {
        if let State::New(protocol) = &mut self.state {
            protocol.previous = previous.is_object().then_some(previous);
        }
        self
    }

    /// Hands back the [`Outcome::memory`] of this object's last session.
    #[must_use]
    pub fn memory(mut self, memory: Memory) -> Self {
        if let State::New(protocol) = &mut self.state {
            protocol.memory = Some(memory);
        }
        self
    }

    /// Tells the time, on any clock that all sessions share. With that and its [`Memory`], an
    /// object that is in sync because of what admission did is checked again every one to two hours.
    #[must_use]
    pub fn clock(mut self, now: Duration) -> Self {
        if let State::New(protocol) = &mut self.state {
            protocol.now = Some(now);
        }
        self
    }

    /// The first step.
    pub fn start(&mut self) -> Step {
        match std::mem::replace(&mut self.state, State::Over) {
            State::New(protocol) => {
                self.state = State::Running(Box::pin(protocol.run()));
                self.advance()
            }
            _ => Step::Failed(Failure::out_of_turn()),
        }
    }

    /// Answers [`Step::Send`].
    pub fn reply(&mut self, reply: Reply) -> Step {
        self.answer(Answer::Reply(reply))
    }

    /// Answers [`Step::Approve`].
    pub fn decide(&mut self, decision: Decision) -> Step {
        self.answer(Answer::Decision(decision))
    }

    /// Answers [`Step::Wait`].
    pub fn resume(&mut self) -> Step {
        self.answer(Answer::Resumed)
    }

    fn answer(&mut self, answer: Answer) -> Step {
        self.driver.deliver(answer);
        self.advance()
    }

    fn advance(&mut self) -> Step {
        let State::Running(coroutine) = &mut self.state else {
            return Step::Failed(Failure::out_of_turn());
        };
        match coroutine.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Pending => {
                self.driver.take_step().unwrap_or(Step::Failed(Failure::out_of_turn()))
            }
            Poll::Ready(end) => {
                self.state = State::Over;
                end.map_or_else(Step::Failed, Step::Done)
            }
        }
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").finish_non_exhaustive()
    }
}
