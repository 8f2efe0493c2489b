//! Reads every object of a kind, a page at a time.

use anyhow::{Result, ensure};
use kube::Client;
use kube::api::{GetParams, ListParams};
use kube::core::Request;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Kind;

pub struct List<'a> {
    pub kind: &'a Kind,
    /// `None` is every namespace.
    pub namespace: Option<&'a str>,
    pub parameters: ListParams,
    pub is_metadata_only: bool,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Value,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

impl List<'_> {
    /// Hands over each object with its type, and returns how many there were.
    pub async fn for_each(self, client: &Client, mut each: impl FnMut(Value)) -> Result<usize> {
        let collection = Request::new(self.kind.url_path(self.namespace));
        let (mut parameters, mut count) = (self.parameters, 0);
        loop {
            let request = match self.is_metadata_only {
                true => collection.list_metadata(&parameters),
                false => collection.list(&parameters),
            };
            let text = client.request_text(request?).await?;
            let page: Page<'_> = serde_json::from_str(&text)?;
            for item in page.items.into_iter().flatten() {
                each(self.kind.with_type(item.get().parse()?));
                count += 1;
            }
            match page.metadata["continue"].as_str().filter(|token| !token.is_empty()) {
                Some(token) => parameters = parameters.continue_token(token),
                None => return Ok(count),
            }
        }
    }
}

/// The server lists a namespace that does not exist as an empty one.
pub async fn check_namespace(client: &Client, namespace: Option<&str>) -> Result<()> {
    let Some(name) = namespace else { return Ok(()) };
    let request = Request::new("/api/v1/namespaces").get(name, &GetParams::default())?;
    let answer = client.request_text(request).await;
    let is_missing = matches!(answer, Err(kube::Error::Api(status)) if status.code == 404);
    ensure!(!is_missing, "the namespace {name} does not exist");
    Ok(())
}

/// Whether it can stand in a URL as it is.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c))
}

/// The server's own words name the right that is missing.
pub fn reason(error: anyhow::Error) -> String {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => status.message.clone(),
        _ => error.root_cause().to_string(),
    }
}
