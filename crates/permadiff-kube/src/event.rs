//! Publishes the Event that tells of a write.

use http::Method;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use permadiff::sync::Outcome;
use serde_json::json;

use crate::target::api_path;
use crate::transport::Transport;

pub(crate) async fn publish(
    transport: &Transport,
    subject: &ObjectReference,
    manager: &str,
    outcome: &Outcome,
) {
    let Some(mut event) = outcome.event(&json!(subject), manager) else { return };
    event["eventTime"] = json!(MicroTime(Timestamp::now()));
    let path = api_path("events.k8s.io/v1", event["metadata"]["namespace"].as_str(), ["events"]);
    match transport.send(Method::POST, &path, Some(&event)).await {
        Ok(answer) if answer.status < 300 => {}
        Ok(answer) => tracing::warn!(cause = answer.message(), "could not publish an Event"),
        Err(cause) => tracing::warn!(cause, "could not publish an Event"),
    }
}
