//! The writes that do not go through permadiff: the owner's other tools, and other managers.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::evidence::{LAST_APPLIED, last_applied};
use super::subject::{Contents, Field, Subject};
use crate::server::{Answer, OWNER, Server};

/// How the owner writes its manifest without permadiff, under its own manager name.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Tool {
    /// As `kubectl apply` does: it replaces atomic values whole, and keeps last-applied.
    ClientSideApply,
    ServerSideApply,
    /// It removes what its former manifest had, keeps all other items, and leaves no annotation.
    Patch,
}

/// How another manager writes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Operation {
    Update,
    Apply,
}

pub(super) struct Writers<'a> {
    pub server: &'a Server,
    pub subject: &'a Subject,
    /// Null before the first write.
    pub live: &'a Value,
    pub is_atomic: &'a dyn Fn(&Field) -> bool,
}

impl Writers<'_> {
    /// `former` is the manifest that the owner wrote last.
    pub async fn owner(&self, tool: Tool, manifest: &Value, former: &Value) -> Result<Answer> {
        let subject = self.subject;
        let wanted = subject.contents(manifest);
        let mut object = if self.live.is_null() { manifest } else { self.live }.clone();
        match tool {
            Tool::ServerSideApply => return self.server.apply(OWNER, manifest).await,
            Tool::Patch => self.merge(&mut object, &wanted, &subject.contents(former)),
            Tool::ClientSideApply => {
                let applied = last_applied(subject, self.live).unwrap_or_default();
                self.merge(&mut object, &wanted, &applied);
                for field in wanted.0.keys().chain(applied.0.keys()).filter(|f| (self.is_atomic)(f))
                {
                    let collection = subject.collection(field);
                    collection.replace(&mut object, collection.node(manifest).clone());
                }
                object["metadata"]["annotations"][LAST_APPLIED] = manifest.to_string().into();
            }
        }
        if self.live.is_null() {
            return self.server.create(&object).await;
        }
        self.patch(OWNER, &object).await
    }

    /// Sets one field, or removes it if there is no value. An applier can only withdraw its own.
    pub async fn other(&self, how: Operation, field: &Field, values: &[Value]) -> Result<Answer> {
        let mut object = self.live.clone();
        if let Operation::Apply = how {
            let name = json!({"name": object["metadata"]["name"]});
            object = json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": name});
            if (self.is_atomic)(field) {
                let collection = self.subject.collection(field);
                collection.replace(&mut object, collection.node(self.live).clone());
            }
        }
        self.subject.set(&mut object, field, values);
        match how {
            Operation::Update => self.patch("editor", &object).await,
            // An apply withdraws all that its manager omits, so each field has a manager of its own.
            Operation::Apply => {
                let manager = format!("applier-{}-{}", field.0, field.1.replace('/', "-"));
                self.server.apply(&manager, &object).await
            }
        }
    }

    fn merge(&self, object: &mut Value, wanted: &Contents, former: &Contents) {
        for field in wanted.0.keys().chain(former.0.keys()) {
            self.subject.set(object, field, wanted.of(field));
        }
    }

    async fn patch(&self, manager: &str, object: &Value) -> Result<Answer> {
        let patch = json!(json_patch::diff(self.live, object));
        self.server.patch(&self.server.url(object), manager, "json-patch+json", &patch).await
    }
}
