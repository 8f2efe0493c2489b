//! Does to a write what a mutating webhook would, with none installed.
//!
//! A dry run gives the object that a webhook would be shown, whatever form the write has. Its
//! mutated copy is stored. The server then counts the mutation as the writer's, which it does not
//! for a webhook, so the dry run's managedFields are put back.

use std::collections::BTreeSet;

use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::{Mutation, Verb, Write};
use crate::proxy::parts;
use crate::proxy::upstream::{self, Reply};
use crate::proxy::wire::{JSON, JSON_PATCH};

/// A controller's status update can come between the dry run and the write.
const ATTEMPTS: usize = 10;

impl Write {
    /// The reply, and the object before the mutation if that changed it.
    pub(super) async fn admit(&self, mutation: Mutation, verb: Verb) -> (Reply, Option<Value>) {
        let mut attempts = 0;
        loop {
            let unadmitted = match self.unadmitted().await {
                Ok(object) => object,
                Err(reply) => return (reply, None),
            };
            let mut admitted = unadmitted.clone();
            mutation(&mut admitted);
            if admitted == unadmitted {
                return (self.pass(&[]).await, None);
            }
            let reply = match verb {
                Verb::Create => self.create(admitted, mutation).await,
                _ => self.store(Method::PUT, &self.route.object_path(), &admitted).await,
            };
            attempts += 1;
            let is_overtaken = verb != Verb::Create && reply.status() == StatusCode::CONFLICT;
            if !is_overtaken || attempts == ATTEMPTS {
                return (self.with_owners_of(&unadmitted, reply).await, Some(unadmitted));
            }
        }
    }

    async fn unadmitted(&self) -> Result<Value, Reply> {
        match upstream::object(self.pass(&[("dryRun", "All")]).await) {
            // Webhooks run before validation, and may make the object valid.
            Err(reply) if reply.status() == StatusCode::UNPROCESSABLE_ENTITY => {
                self.unvalidated().await.ok_or(reply)
            }
            other => other,
        }
    }

    async fn unvalidated(&self) -> Option<Value> {
        self.route.name.as_ref()?;
        let live = self.session.read(&self.route).await.ok()?;
        let mut object = self.content.as_ref()?.applied_to(&live).ok()?;
        object["metadata"].as_object_mut()?.remove("managedFields");
        Some(object)
    }

    async fn create(&self, mut object: Value, mutation: Mutation) -> Reply {
        let name = object["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        // A dry run's Job selects pods by a uid that the real one will not have.
        if self.route.resource == "jobs.batch" && self.content.is_some() {
            object = self.sent();
            mutation(&mut object);
        }
        let object = parts::namesake(&object, &name);
        self.store(Method::POST, &self.route.collection_path(), &object).await
    }

    /// The operator's parameters name its field manager, and may ask for a dry run.
    async fn store(&self, method: Method, path: &str, object: &Value) -> Reply {
        let uri = format!("{path}?{}", self.head.uri.query().unwrap_or_default());
        self.session.call(method, &uri, Some((JSON, object))).await
    }

    async fn with_owners_of(&self, unadmitted: &Value, reply: Reply) -> Reply {
        let owners = &unadmitted["metadata"]["managedFields"];
        let Ok(mut stored) = upstream::object(reply.clone()) else { return reply };
        if owners.is_null() || timeless(owners) == timeless(&stored["metadata"]["managedFields"]) {
            return reply;
        }
        if self.is_dry_run() {
            stored["metadata"]["managedFields"] = owners.clone();
            return reply.map(|_| stored.to_string().into());
        }
        let patch = json!([{"op": "add", "path": "/metadata/managedFields", "value": owners}]);
        let path = self.route_to(&stored).object_path();
        match self.session.call(Method::PATCH, &path, Some((JSON_PATCH, &patch))).await {
            patched if patched.status().is_success() => reply.map(|_| patched.into_body()),
            _ => reply,
        }
    }
}

fn timeless(entries: &Value) -> BTreeSet<String> {
    let entries = entries.as_array().into_iter().flatten();
    entries.map(|it| json!([it["manager"], it["operation"], it["fieldsV1"]]).to_string()).collect()
}
