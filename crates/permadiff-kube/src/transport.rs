//! Requests to the API server. kube's `Api` would hide `Retry-After` and warnings, and logs bodies.

use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, WARNING};
use http::{HeaderMap, Method};
use kube::Client;
use permadiff::sync::{FailureKind, Reply};
use serde_json::{Value, json};

use crate::Error;

/// Outlasts the API server's own limit of a minute, whose answer says more.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(75);
const READ_ATTEMPTS: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct Transport {
    pub client: Client,
    pub timeout: Duration,
}

pub(crate) struct Answer {
    pub status: u16,
    pub body: Value,
    pub warnings: Vec<String>,
    retry_after: Option<Duration>,
}

impl Transport {
    pub fn new(client: Client) -> Self {
        Self { client, timeout: DEFAULT_TIMEOUT }
    }

    /// Sends one request. A patch is a JSON patch. The error says why no answer came.
    pub async fn send(
        &self,
        method: Method,
        uri: &str,
        body: Option<&Value>,
    ) -> Result<Answer, String> {
        let content_type = if method == Method::PATCH {
            "application/json-patch+json"
        } else {
            "application/json"
        };
        let request = http::Request::builder()
            .method(&method)
            .uri(uri)
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, content_type)
            .body(body.map(Value::to_string).unwrap_or_default().into_bytes().into())
            .map_err(|error| error.to_string())?;
        let exchange = async {
            let (head, body) = self.client.send(request).await?.into_parts();
            Ok::<_, kube::Error>((head, body.collect_bytes().await?))
        };
        let (head, bytes) = tokio::time::timeout(self.timeout, exchange)
            .await
            .map_err(|_| format!("no answer within {:?}", self.timeout))?
            .map_err(|error| with_causes(&error))?;
        tracing::debug!(%method, uri, status = head.status.as_u16(), "request");

        let body = match serde_json::from_slice(&bytes) {
            Ok(body @ Value::Object(_)) => body,
            _ if head.status.is_success() => {
                return Err("the answer is not a JSON object".to_owned());
            }
            // A proxy's error page could echo the request, so only its status is passed on.
            _ => {
                json!({"kind": "Status", "code": head.status.as_u16(), "message": head.status.to_string()})
            }
        };
        Ok(Answer {
            status: head.status.as_u16(),
            body,
            warnings: warnings(&head.headers),
            retry_after: retry_after(&head.headers),
        })
    }

    /// A GET outside any session, with bounded retries. `None` means that there is no such thing.
    pub async fn read(&self, path: &str) -> Result<Option<Value>, Error> {
        let mut attempt = 1;
        loop {
            let answer = self.send(Method::GET, path, None).await.map_err(|cause| {
                let advice = "check the kubeconfig's context and the network";
                Error::new(
                    FailureKind::Unreachable,
                    format!("cannot reach the API server: {cause}; {advice}"),
                )
            })?;
            let pause = answer.retry_after.unwrap_or(FIRST_PAUSE * attempt);
            match answer.status {
                200 => return Ok(Some(answer.body)),
                404 => return Ok(None),
                429 | 500.. if attempt < READ_ATTEMPTS && pause <= LONGEST_PAUSE => {
                    tokio::time::sleep(pause).await
                }
                _ => return Err(answer.into_read_error(path)),
            }
            attempt += 1;
        }
    }
}

impl Answer {
    pub fn message(&self) -> &str {
        self.body["message"].as_str().unwrap_or("no reason given")
    }

    pub fn into_reply(self) -> Reply {
        let reply = Reply::new(self.status, self.body);
        match self.retry_after {
            Some(pause) => reply.retry_after(pause),
            None => reply,
        }
    }

    fn into_read_error(self, path: &str) -> Error {
        let (kind, advice) = match self.status {
            401 => (FailureKind::Forbidden, "renew the credentials"),
            403 => (FailureKind::Forbidden, "grant the right to get it"),
            429 => (FailureKind::Throttled, "the server is busy, so try again later"),
            _ => (FailureKind::Server, "try again, or see the API server's log"),
        };
        Error::new(kind, format!("cannot read {path}: {}; {advice}", self.message()))
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}

/// The server writes each as `299 - "text"`, with quotes and backslashes escaped as in JSON.
fn warnings(headers: &HeaderMap) -> Vec<String> {
    let quoted = headers
        .get_all(WARNING)
        .iter()
        .filter_map(|value| value.as_bytes().strip_prefix(b"299 - "));
    quoted.filter_map(|text| serde_json::from_slice(text).ok()).collect()
}

/// The useful part, such as "connection refused", lies at the end of the chain.
fn with_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in
        std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string)
    {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
