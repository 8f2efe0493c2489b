//! The protocol's side of the conversation with whoever drives the session.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::Duration;

use super::{Decision, Failure, Reply, Request, Step};
use crate::Report;

pub(super) enum Answer {
    Reply(Reply),
    Decision(Decision),
    Resumed,
}

#[derive(Default)]
struct Mailbox {
    step: Option<Step>,
    answer: Option<Answer>,
    approved: Option<Report>,
}

#[derive(Clone, Default)]
pub(super) struct Driver(Arc<Mutex<Mailbox>>);

impl Driver {
    pub async fn send(&self, request: Request) -> Result<Reply, Failure> {
        match self.ask(Step::Send(request)).await {
            Answer::Reply(reply) => Ok(reply),
            _ => Err(Failure::out_of_turn()),
        }
    }

    /// A hook may switch a database over, so a retry of the same write does not run it twice.
    pub async fn approve(&self, report: Report) -> Result<Decision, Failure> {
        let is_same = |approved: &Report| {
            approved.verdict() == report.verdict() && approved.changes() == report.changes()
        };
        if self.mailbox().approved.as_ref().is_some_and(is_same) {
            return Ok(Decision::Proceed);
        }
        let Answer::Decision(decision) = self.ask(Step::Approve(report.clone())).await else {
            return Err(Failure::out_of_turn());
        };
        self.mailbox().approved = matches!(decision, Decision::Proceed).then_some(report);
        Ok(decision)
    }

    pub async fn wait(&self, duration: Duration) -> Result<(), Failure> {
        match self.ask(Step::Wait(duration)).await {
            Answer::Resumed => Ok(()),
            _ => Err(Failure::out_of_turn()),
        }
    }

    pub fn take_step(&self) -> Option<Step> {
        self.mailbox().step.take()
    }

    pub fn deliver(&self, answer: Answer) {
        self.mailbox().answer = Some(answer);
    }

    async fn ask(&self, step: Step) -> Answer {
        self.mailbox().answer = None;
        self.mailbox().step = Some(step);
        std::future::poll_fn(|_| self.mailbox().answer.take().map_or(Poll::Pending, Poll::Ready))
            .await
    }

    fn mailbox(&self) -> MutexGuard<'_, Mailbox> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
