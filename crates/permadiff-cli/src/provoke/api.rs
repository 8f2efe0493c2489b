//! Our own requests to the cluster, which do not pass through the proxy.

use anyhow::{Result, anyhow};
use http::header::CONTENT_TYPE;
use http::{Method, Request};
use kube::Client;
use permadiff::credential;
use serde_json::Value;

/// Our name in managedFields.
pub const MANAGER: &str = "permadiff-provoke";

pub struct Api {
    pub client: Client,
}

impl Api {
    pub fn new(client: Client) -> Self {
        Self { client }
    }

    /// Each of these gives `None` if the server has no such object.
    pub async fn get(&self, path: &str) -> Result<Option<Value>> {
        self.send(Method::GET, path, "application/json", &Value::Null).await
    }

    pub async fn create(&self, collection: &str, object: &Value) -> Result<Option<Value>> {
        let uri = format!("{collection}?fieldManager={MANAGER}");
        self.send(Method::POST, &uri, "application/json", object).await
    }

    /// An array is a JSON patch, and an object a merge patch.
    pub async fn patch(&self, path: &str, manager: &str, patch: &Value) -> Result<Option<Value>> {
        let form = if patch.is_array() { "json" } else { "merge" };
        let uri = format!("{path}?fieldManager={manager}");
        self.send(Method::PATCH, &uri, &format!("application/{form}-patch+json"), patch).await
    }

    pub async fn delete(&self, path: &str) -> Result<Option<Value>> {
        let uri = format!("{path}?propagationPolicy=Background");
        self.send(Method::DELETE, &uri, "application/json", &Value::Null).await
    }

    async fn send(
        &self,
        method: Method,
        uri: &str,
        media_type: &str,
        body: &Value,
    ) -> Result<Option<Value>> {
        let bytes = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = Request::builder().method(method).uri(uri).header(CONTENT_TYPE, media_type);
        match self.client.request(request.body(bytes)?).await {
            Ok(answer) => Ok(Some(answer)),
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            Err(kube::Error::Api(status)) => {
                Err(anyhow!(credential::hide_in_message(&status.message, &[body])))
            }
            Err(error) => Err(anyhow!(anyhow::Error::from(error).root_cause().to_string())),
        }
    }
}
