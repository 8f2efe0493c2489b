//! Runs a permadiff session against the judge's server.

use anyhow::{Result, bail};
use http::{Method, Request};
use permadiff::sync::{self, Decision, Failure, Outcome, Reply, Session, Step, Verb};
use serde_json::Value;

use crate::server::{NAMESPACE, Server};

/// How a session ended, and what it sent.
pub(crate) struct Synced {
    pub(crate) outcome: Outcome,
    pub(crate) requests: usize,
    /// The requests that were neither reads nor dry runs.
    pub(crate) writes: Vec<sync::Request>,
}

/// Approves every write. The inner error is permadiff's; the outer one is the connection's.
pub(crate) async fn drive(
    server: &Server,
    desired: &Value,
    mut session: Session,
) -> Result<Result<Synced, Failure>> {
    let (mut step, mut requests, mut writes) = (session.start(), 0, Vec::new());
    loop {
        step = match step {
            Step::Send(request) => {
                requests += 1;
                let reply = send(server, desired, &request).await?;
                if !matches!(request.verb(), Verb::Get | Verb::List) && !request.is_dry_run() {
                    writes.push(request);
                }
                session.reply(reply)
            }
            Step::Approve(_) => session.decide(Decision::Proceed),
            Step::Wait(_) => session.resume(),
            Step::Done(outcome) => return Ok(Ok(Synced { outcome, requests, writes })),
            Step::Failed(failure) => return Ok(Err(failure)),
        };
    }
}

async fn send(server: &Server, desired: &Value, request: &sync::Request) -> Result<Reply> {
    let (method, media) = match request.verb() {
        Verb::Get | Verb::List => (Method::GET, "application/json"),
        Verb::Create => (Method::POST, "application/json"),
        Verb::Patch => (Method::PATCH, "application/json-patch+json"),
        other => bail!("a sync that may not replace its object sent {other:?}"),
    };
    let collection = match request.resource() {
        None => server.collection_url(desired),
        Some(other) => {
            let root = if other.api_version().contains('/') { "apis" } else { "api" };
            format!("/{root}/{}/namespaces/{NAMESPACE}/{}", other.api_version(), other.plural())
        }
    };
    let name = request.name().filter(|_| method != Method::POST);
    let path: Vec<_> =
        [Some(&*collection), name, request.subresource()].into_iter().flatten().collect();
    // Of all characters in a label selector, only the space is not allowed in a URL.
    let parameter = |(name, value): &(_, String)| format!("{name}={}", value.replace(' ', "%20"));
    let query: Vec<_> = request.query().iter().map(parameter).collect();
    let url = format!("{}?{}", path.join("/"), query.join("&"));
    let head = Request::builder().method(method).uri(url).header("content-type", media);
    let answer = server.send(head, request.body().unwrap_or(&Value::Null)).await?;
    Ok(Reply::new(answer.status, answer.body))
}
