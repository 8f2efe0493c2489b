//! The writes in an audit log, for a reader that does not look for loops.

use std::io::{self, Read};

use jiff::Timestamp;
use serde_json::Value;

use super::{AuditLog, Event};
use crate::detector::Verb;
use crate::finding::ObjectId;
use crate::logs::input::{self, Losses, Sink};

/// A request that the server accepted, and that was no dry run.
#[allow(missing_docs, reason = "the names say it")]
pub struct AuditedWrite {
    pub at: Timestamp,
    pub id: ObjectId,
    pub verb: AuditedVerb,
    /// The field manager, or else the program.
    pub manager: String,
    pub user: Option<String>,
    /// The object as stored, or else as sent. There is none at level `Metadata`.
    pub object: Option<Value>,
    /// The body of a patch.
    pub patch: Option<Value>,
}

/// What a request did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum AuditedVerb {
    Create,
    /// An update or a patch.
    Update,
    Scale,
    Delete,
    /// The object is the pod.
    Evict,
}

/// What a log covers. Reads count too.
#[derive(Default)]
#[allow(missing_docs, reason = "the names say it")]
pub struct AuditSpan {
    pub events: u64,
    /// Malformed events, and archives that end early.
    pub lost: u64,
    pub first: Option<Timestamp>,
    pub last: Option<Timestamp>,
}

/// Calls `each` with every write but those to `/status`, in the order of the file.
pub fn read_audited_writes(
    input: impl Read,
    each: &mut dyn FnMut(AuditedWrite),
) -> io::Result<AuditSpan> {
    let mut writes = Writes { each, log: AuditLog::default(), span: AuditSpan::default() };
    let mut losses = Losses::default();
    input::read(input, &mut writes, &mut losses)?;
    Ok(AuditSpan { lost: losses.broken_events + losses.cut_off_inputs, ..writes.span })
}

struct Writes<'a> {
    each: &'a mut dyn FnMut(AuditedWrite),
    log: AuditLog,
    span: AuditSpan,
}

impl Sink for Writes<'_> {
    fn event(&mut self, event: Event) {
        self.span.events += 1;
        let Some(at) = event.time() else { return };
        self.span.first = self.span.first.into_iter().chain([at]).min();
        self.span.last = self.span.last.max(Some(at));
        let Some(effect) = event.effect() else { return };
        let verb = match effect {
            Verb::Create => AuditedVerb::Create,
            Verb::Update => AuditedVerb::Update,
            Verb::Scale => AuditedVerb::Scale,
            Verb::Delete => AuditedVerb::Delete,
            Verb::Evict => AuditedVerb::Evict,
            Verb::Status => return,
        };
        let Some(write) = self.log.write(at, effect, event) else { return };
        let request = write.request.unwrap_or_default();
        (self.each)(AuditedWrite {
            at,
            id: write.id,
            verb,
            manager: request.writer.name,
            user: request.writer.user,
            object: write.object,
            patch: request.patch,
        });
    }

    fn line(&mut self, _: &str) {}
}
