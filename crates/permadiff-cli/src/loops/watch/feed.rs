//! Streams from the API server that keep going whatever fails.

use std::time::Duration;

use futures::stream::{self, BoxStream, StreamExt};
use kube::api::{Api, DynamicObject, ListParams};
use kube::runtime::watcher::{self, Event};

/// Parsed objects are many times their size on the wire, and every kind holds a page at once.
const PAGE_SIZE: u32 = 200;

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(10);
/// Rights are granted by people, who take their time. But a server that has only just started
/// refuses too, so even these pauses begin short.
const LONGEST_REFUSED_RETRY: Duration = Duration::from_secs(60);

pub(super) enum Message {
    /// From the watch on the kind with this index.
    Event(usize, Box<Event<DynamicObject>>),
    Failed(usize, Failure),
    /// The next page of ReplicaSets or ControllerRevisions.
    Revisions(Vec<DynamicObject>),
    RevisionsEnded(Option<Failure>),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Failure {
    pub text: String,
    /// The server answered that it will not serve this.
    pub refused: bool,
}

impl Failure {
    fn of_status(code: u16, message: &str) -> Self {
        let text = match code {
            403 => "not allowed to list and watch it",
            404 => "the cluster does not serve it",
            _ => message,
        };
        Self { text: text.to_owned(), refused: matches!(code, 403 | 404) }
    }

    fn of_request(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::of_status(status.code, &status.message),
            // The parser's message may quote the object, and that may be a Secret.
            kube::Error::SerdeError(_) => Self {
                text: "the server's answer is cut off or malformed".to_owned(),
                refused: false,
            },
            other => {
                Self { text: anyhow::Error::from(other).root_cause().to_string(), refused: false }
            }
        }
    }

    /// An expired watch is no failure: it only calls for a new list.
    fn of_watch(error: watcher::Error) -> Option<Self> {
        use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
        match error {
            WatchError(status) => {
                (status.code != 410).then(|| Self::of_status(status.code, &status.message))
            }
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => {
                Some(Self::of_request(error))
            }
            other => Some(Self { text: other.to_string(), refused: false }),
        }
    }
}

/// Lists and watches for ever. After a failure it lists again, since the server that comes back
/// may not know the old resourceVersion.
pub(super) fn watch(
    index: usize,
    api: Api<DynamicObject>,
    selector: Option<String>,
) -> BoxStream<'static, Message> {
    let config = watcher::Config {
        label_selector: selector,
        ..watcher::Config::default().page_size(PAGE_SIZE)
    };
    let start = move |pause: Duration| {
        let events = watcher::watcher(api.clone(), config.clone());
        stream::once(async move {
            tokio::time::sleep(pause).await;
            events
        })
        .flatten()
        .boxed()
    };
    let state = (start(Duration::ZERO), FIRST_RETRY, start);
    let messages = stream::unfold(state, move |(mut events, pause, start)| async move {
        loop {
            match events.next().await?.map_err(Failure::of_watch) {
                Ok(event) => {
                    let pause = if matches!(event, Event::InitDone) { FIRST_RETRY } else { pause };
                    return Some((Message::Event(index, Box::new(event)), (events, pause, start)));
                }
                Err(None) => events = start(FIRST_RETRY),
                Err(Some(failure)) => {
                    let longest =
                        if failure.refused { LONGEST_REFUSED_RETRY } else { LONGEST_RETRY };
                    let pause = pause.min(longest);
                    return Some((
                        Message::Failed(index, failure),
                        (start(pause), pause * 2, start),
                    ));
                }
            }
        }
    });
    messages.boxed()
}

/// Lists once, page by page.
pub(super) fn revisions(api: Api<DynamicObject>) -> BoxStream<'static, Message> {
    let first = ListParams::default().limit(PAGE_SIZE);
    let pages = stream::unfold(Some(first), move |params| {
        let api = api.clone();
        async move {
            let params = params?;
            Some(match api.list(&params).await {
                Ok(page) => {
                    let next = page.metadata.continue_.filter(|token| !token.is_empty());
                    let end = next.is_none().then_some(Message::RevisionsEnded(None));
                    let messages =
                        [Message::Revisions(page.items)].into_iter().chain(end).collect();
                    (messages, next.map(|token| params.continue_token(&token)))
                }
                Err(error) => {
                    (vec![Message::RevisionsEnded(Some(Failure::of_request(error)))], None)
                }
            })
        }
    });
    pages.flat_map(stream::iter).boxed()
}
