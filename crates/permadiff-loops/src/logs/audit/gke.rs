//! Turns a Cloud Audit Logs entry from GKE back into the audit event behind it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::event::{Event, ObjectRef, ResponseStatus, User};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    proto_payload: Payload,
    #[serde(default)]
    insert_id: String,
    timestamp: Option<String>,
    /// The event's annotations.
    labels: Option<BTreeMap<String, String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Payload {
    method_name: String,
    resource_name: String,
    authentication_info: Value,
    request_metadata: Value,
    status: Value,
    request: Option<Box<RawValue>>,
    response: Option<Box<RawValue>>,
}

pub(super) fn event(json: &str) -> Option<Event> {
    let Entry { proto_payload: payload, insert_id, timestamp, labels } =
        serde_json::from_str(json).ok()?;
    let string = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    // The code is gRPC's, where 0 or none is success.
    let accepted = payload.status["code"].as_f64().is_none_or(|code| code == 0.0);
    let dry_run =
        labels.as_ref().is_some_and(|labels| labels.contains_key("command.gke.io/dryRun"));
    Some(Event {
        audit_id: insert_id,
        stage_timestamp: timestamp,
        verb: payload.method_name.rsplit('.').next()?.to_owned(),
        request_uri: if dry_run { "?dryRun=All" } else { "" }.to_owned(),
        user: User { username: string(&payload.authentication_info["principalEmail"]) },
        user_agent: string(&payload.request_metadata["callerSuppliedUserAgent"]),
        object_ref: Some(object_ref(&payload.resource_name)?),
        response_status: Some(ResponseStatus { code: if accepted { 200 } else { 400 } }),
        request_object: payload.request,
        response_object: payload.response,
        annotations: labels,
        ..Event::default()
    })
}

/// Cloud Logging keeps every number as a float, and its sinks write `3` as `3.0`.
pub(super) fn restore_integers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(restore_integers),
        Value::Object(fields) => fields.values_mut().for_each(restore_integers),
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().filter(|float| *float == (*float as i64) as f64);
            whole.into_iter().for_each(|float| *number = (float as i64).into());
        }
        _ => {}
    }
}

/// Reads `GROUP/VERSION[/namespaces/NAMESPACE]/RESOURCE[/NAME[/SUBRESOURCE]]`.
fn object_ref(resource_name: &str) -> Option<ObjectRef> {
    let parts: Vec<&str> = resource_name.split('/').collect();
    let (group, version, namespace, rest) = match parts.as_slice() {
        [_, version, ..] if !version.starts_with('v') => return None,
        [group, version, "namespaces", namespace, rest @ ..]
            if !matches!(rest, [] | ["status" | "finalize"]) =>
        {
            (group, version, *namespace, rest)
        }
        [group, version, rest @ ..] => (group, version, "", rest),
        _ => return None,
    };
    let part = |index: usize| rest.get(index).copied().unwrap_or_default().to_owned();
    Some(ObjectRef {
        api_group: if *group == "core" { "" } else { group }.to_owned(),
        api_version: (*version).to_owned(),
        namespace: namespace.to_owned(),
        resource: part(0),
        name: part(1),
        subresource: part(2),
        resource_version: None,
    })
}
