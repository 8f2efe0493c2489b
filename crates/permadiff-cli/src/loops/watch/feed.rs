//! Lists and watches one kind, and reports whenever it cannot vouch for what it has delivered.
//!
//! A stalled connection looks like a quiet cluster. So a watch runs in short rounds, each of which
//! the server must end on time, and each starts from the last resourceVersion of the one before.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::Client;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::core::Request;
use permadiff::credential::hide_in_message;
use serde_json::Value;
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};

use super::kinds;
use crate::cluster::Kind;

/// Parsed objects are many times their size on the wire, and every kind holds a page at once.
const PAGE_SIZE: u32 = 200;

const ROUND: Duration = Duration::from_secs(20);
/// Long enough for the server to send what an earlier connection has lost. Such a round follows a
/// bad one, and ends the run.
pub(super) const SHORT_ROUND: Duration = Duration::from_secs(1);
/// After this many bad rounds in a row, the watch counts as failed.
const ATTEMPTS: u32 = 3;

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(10);
/// Missing rights are seldom granted at once. The pauses still begin short, because a server that
/// has just started refuses everyone.
const LONGEST_REFUSED_RETRY: Duration = Duration::from_secs(60);

pub(super) enum Message {
    /// From the watch on the kind with this index.
    Watch(usize, Event),
    /// The next page of ReplicaSets or ControllerRevisions.
    Revisions(Vec<Value>),
    RevisionsEnded(Option<Failure>),
    /// The kind behind an owner reference, or why it is not watched.
    Owner(Result<Kind, String>),
}

pub(super) enum Event {
    ListBegan,
    Page(Vec<Value>),
    /// `missed_writes` says that the list shows writes which the watch before it did not deliver.
    ListEnded {
        missed_writes: bool,
    },
    Stored(Value),
    Deleted(Value),
    Failed(Failure),
    /// The last round has ended, so every write of the run has been delivered.
    CaughtUp,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Failure {
    pub text: String,
    code: Option<u16>,
}

impl Failure {
    fn new(text: &str) -> Self {
        Self { text: hide_in_message(text, &[]), code: None }
    }

    /// The server answered that it will not serve this.
    pub(super) fn is_refusal(&self) -> bool {
        matches!(self.code, Some(400 | 403 | 404))
    }

    /// The server no longer has the resourceVersion that was asked for.
    fn is_expiry(&self) -> bool {
        self.code == Some(410)
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => {
                let text = match status.code {
                    403 => "not allowed to list and watch it",
                    404 => "the cluster does not serve it",
                    _ => &status.message,
                };
                Self { code: Some(status.code), ..Self::new(text) }
            }
            // The parser's message may quote the object, and that may be a Secret.
            kube::Error::SerdeError(_) => Self::new("the server's answer is cut off or malformed"),
            other => Self::new(&anyhow::Error::from(other).root_cause().to_string()),
        }
    }
}

/// What all the feeds of one run share.
#[derive(Clone)]
pub(super) struct Feed {
    pub client: Client,
    /// `None` is every namespace.
    pub namespace: Option<String>,
    pub selector: Option<String>,
    /// How late the server may be in beginning or ending a round.
    pub patience: Duration,
    pub messages: mpsc::Sender<Message>,
    /// Turns true when the run's time is up.
    pub closing: watch::Receiver<bool>,
}

impl Feed {
    /// Runs until the run is closing. After a failure it lists again, since the server that comes
    /// back may not know the old resourceVersion.
    pub(super) async fn watch(self, index: usize, kind: Kind) {
        let mut watch = Watch { feed: &self, index, kind, version: None };
        let (mut pause, mut had_last_chance) = (FIRST_RETRY, false);
        loop {
            let began = Instant::now();
            let run = async {
                watch.list().await?;
                watch.follow().await
            };
            let failure = match run.await {
                Ok(()) => return watch.send(Event::CaughtUp).await,
                // An expiry only calls for a new list, but a closing run must not try for ever.
                Err(failure) if failure.is_expiry() && !had_last_chance => {
                    had_last_chance = *self.closing.borrow();
                    sleep(FIRST_RETRY).await;
                    continue;
                }
                Err(failure) => failure,
            };
            if began.elapsed() > LONGEST_REFUSED_RETRY {
                pause = FIRST_RETRY;
            }
            pause =
                pause.min(if failure.is_refusal() { LONGEST_REFUSED_RETRY } else { LONGEST_RETRY });
            watch.send(Event::Failed(failure)).await;
            if timeout(pause, self.until_closing()).await.is_ok() {
                return;
            }
            pause *= 2;
        }
    }

    /// Lists each of `kinds` once. Revisions need not carry their workload's labels.
    pub(super) async fn revisions(self, kinds: Vec<Kind>) {
        for kind in kinds {
            let listed = self.list(&kind, None, Message::Revisions).await;
            self.send(Message::RevisionsEnded(listed.err())).await;
        }
    }

    /// Finds the resource behind an owner reference. Anyone who can write an object chooses these
    /// names, so they are only matched against what the server lists.
    pub(super) async fn look_up(self, api_version: String, kind: String) {
        let found =
            timeout(self.patience, kinds::discover(&self.client, &api_version, &kind)).await;
        let owner = match found {
            Ok(Ok(Some(owner))) if owner.namespaced || self.namespace.is_none() => Ok(owner),
            Ok(Ok(Some(_))) => Err("it has no namespace; use -A or --kind".to_owned()),
            Ok(Ok(None)) => Err("the cluster does not serve it".to_owned()),
            Ok(Err(error)) => Err(Failure::from(error).text),
            Err(_) => Err("the server did not describe it in time".to_owned()),
        };
        self.send(Message::Owner(owner.map_err(|cause| format!("{kind}: {cause}")))).await;
    }

    /// Sends a message for each page, and returns the list's resourceVersion.
    async fn list(
        &self,
        kind: &Kind,
        selector: Option<String>,
        mut message: impl FnMut(Vec<Value>) -> Message,
    ) -> Result<String, Failure> {
        let mut parameters =
            ListParams { label_selector: selector, ..ListParams::default().limit(PAGE_SIZE) };
        loop {
            let request =
                self.request(kind).list(&parameters).map_err(kube::Error::BuildRequest)?;
            let mut page: Value = self.client.request(request).await?;
            let version = version_of(&page)
                .ok_or_else(|| Failure::new("the server's answer is not a list"))?
                .to_owned();
            let items = page["items"].as_array_mut().map(std::mem::take).unwrap_or_default();
            self.send(message(items.into_iter().map(|item| kind.with_type(item)).collect())).await;
            match page["metadata"]["continue"].as_str().filter(|token| !token.is_empty()) {
                Some(token) => parameters = parameters.continue_token(token),
                None => return Ok(version),
            }
        }
    }

    fn request(&self, kind: &Kind) -> Request {
        Request::new(kind.url_path(self.namespace.as_deref()))
    }

    async fn send(&self, message: Message) {
        // This fails only once the run is over.
        let _ = self.messages.send(message).await;
    }

    async fn until_closing(&self) {
        let _ = self.closing.clone().wait_for(|closing| *closing).await;
    }
}

struct Watch<'a> {
    feed: &'a Feed,
    index: usize,
    kind: Kind,
    /// Every write up to this resourceVersion has been delivered.
    version: Option<String>,
}

impl Watch<'_> {
    async fn list(&mut self) -> Result<(), Failure> {
        self.send(Event::ListBegan).await;
        let mut missed_writes = false;
        let message = |page: Vec<Value>| {
            missed_writes |= page.iter().any(|object| self.has_missed(object));
            Message::Watch(self.index, Event::Page(page))
        };
        self.version = Some(self.feed.list(&self.kind, self.feed.selector.clone(), message).await?);
        self.send(Event::ListEnded { missed_writes }).await;
        Ok(())
    }

    /// Where resourceVersions are not numbers, nothing shows that the object is as it was.
    fn has_missed(&self, object: &Value) -> bool {
        let Some(delivered) = &self.version else { return false };
        let listed = version_of(object).and_then(|version| version.parse::<u128>().ok());
        listed.zip(delivered.parse().ok()).is_none_or(|(listed, delivered)| listed > delivered)
    }

    /// Returns once the last round has ended.
    async fn follow(&mut self) -> Result<(), Failure> {
        let (feed, mut bad_rounds) = (self.feed, 0);
        loop {
            let is_last = *feed.closing.borrow();
            let outcome = tokio::select! {
                outcome = self.round(if is_last || bad_rounds > 0 { SHORT_ROUND } else { ROUND }) => outcome,
                () = feed.until_closing(), if !is_last => continue,
            };
            bad_rounds = if outcome.is_ok() { 0 } else { bad_rounds + 1 };
            match outcome {
                Ok(()) if is_last => return Ok(()),
                Ok(()) => {}
                Err(failure)
                    if failure.is_refusal() || failure.is_expiry() || bad_rounds == ATTEMPTS =>
                {
                    return Err(failure);
                }
                Err(_) => sleep(FIRST_RETRY * bad_rounds).await,
            }
        }
    }

    async fn round(&mut self, length: Duration) -> Result<(), Failure> {
        let parameters = WatchParams {
            label_selector: self.feed.selector.clone(),
            ..WatchParams::default().timeout(length.as_secs() as u32)
        };
        let version = self.version.as_deref().unwrap_or_default();
        let request = self.feed.request(&self.kind).watch(&parameters, version);
        let request = request.map_err(kube::Error::BuildRequest)?;
        let (began, patience) = (Instant::now(), self.feed.patience);
        let silent = |_| Failure::new("the server has stopped answering");
        // A proxy on the way may hold the whole answer back until the round ends.
        let events = timeout(length + patience, self.feed.client.request_events::<Value>(request));
        let mut events = pin!(events.await.map_err(silent)??);
        while let Some(event) = timeout(length + patience, events.next()).await.map_err(silent)? {
            let (object, event): (Value, fn(Value) -> Event) = match event? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, Event::Stored),
                WatchEvent::Deleted(object) => (object, Event::Deleted),
                WatchEvent::Bookmark(bookmark) => {
                    self.version = Some(bookmark.metadata.resource_version);
                    continue;
                }
                WatchEvent::Error(status) => return Err(kube::Error::Api(status).into()),
            };
            let version = version_of(&object).map(str::to_owned);
            self.send(event(self.kind.with_type(object))).await;
            self.version = version.or(self.version.take());
        }
        if began.elapsed() < SHORT_ROUND {
            return Err(Failure::new("the server closes each watch at once"));
        }
        Ok(())
    }

    async fn send(&self, event: Event) {
        self.feed.send(Message::Watch(self.index, event)).await;
    }
}

fn version_of(object: &Value) -> Option<&str> {
    object["metadata"]["resourceVersion"].as_str()
}
