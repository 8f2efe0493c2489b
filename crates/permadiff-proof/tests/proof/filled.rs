//! Defaults, assigned values and what admission adds: the table knows all that the server fills
//! in, and the server fills in all that the table claims.

use anyhow::Result;
use http::Method;
use permadiff::{Comparer, Verdict};
use permadiff_proof::{Entry, Features, Server, Specimen, Table, dropped_field};
use permadiff_testkit::{Namespace, eventually};
use serde_json::{Value, json};

use crate::{MINOR, conclude, start};

struct Proof<'a> {
    server: &'a Server,
    unproved: Vec<Entry>,
    problems: Vec<String>,
}

impl Proof<'_> {
    /// With the whole answer said to be the owner's, nothing can pass as foreign: only the table
    /// can explain what the server added.
    fn observe(&mut self, sent: &Value, answer: &Value) -> Result<()> {
        // Another release may keep a field behind a gate.
        if self.server.minor() != MINOR && dropped_field(self.server, sent, answer).is_some() {
            return Ok(());
        }
        let report = Comparer::new().compare_with_previous(sent, answer, answer)?;
        if report.verdict() != Verdict::InSync {
            self.problems.push(format!("{report}\n    sent {sent}"));
        }
        for place in self.server.openapi().places(answer) {
            if sent.pointer(&place.pointer).is_none() {
                self.unproved.retain(|entry| !entry.is_about(&place.trail));
            }
        }
        Ok(())
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_server_fills_in_what_the_table_says() -> Result<()> {
    let (_turn, mut server) = start(Features::All).await;
    if server.minor() != MINOR {
        // The table does not describe another release's alpha features.
        server = Server::start(Features::Default).await?;
    }
    let unproved = Table::load().stating(&["default", "assigned", "admission"]);
    let mut proof = Proof { server: &server, unproved, problems: Vec::new() };

    for specimen in Specimen::all()? {
        for sent in specimen.versions() {
            match server.preview(&sent).await?.object() {
                Ok(answer) => proof.observe(&sent, &answer)?,
                Err(why) if server.minor() == MINOR => {
                    proof.problems.push(format!("{why}\n    sent {sent}"))
                }
                Err(_) => {}
            }
        }
        for sent in specimen.reduced(server.openapi()) {
            if let Ok(answer) = server.preview(&sent).await?.object() {
                proof.observe(&sent, &answer)?;
            }
        }
    }
    for (sent, answer) in [
        exempt_priority_level(&server).await?,
        ephemeral_container(&server).await?,
        pod_with_overhead(&server).await?,
        aggregated_role().await,
    ] {
        proof.observe(&sent, &answer)?;
    }
    conclude(&server, proof.problems, &proof.unproved);
    Ok(())
}

fn object(api_version: &str, kind: &str, name: &str, mut content: Value) -> Value {
    content["apiVersion"] = api_version.into();
    content["kind"] = kind.into();
    content["metadata"] = json!({"name": name});
    content
}

/// Only the server's own level may be exempt, so it is updated instead.
async fn exempt_priority_level(server: &Server) -> Result<(Value, Value)> {
    let spec = json!({"spec": {"type": "Exempt", "exempt": {}}});
    let sent =
        object("flowcontrol.apiserver.k8s.io/v1", "PriorityLevelConfiguration", "exempt", spec);
    let answer = server.write(Method::PUT, &server.url(&sent), true, &sent).await?.object()?;
    Ok((sent, answer))
}

/// These can only be added to a stored pod, through a subresource.
async fn ephemeral_container(server: &Server) -> Result<(Value, Value)> {
    let spec = json!({"spec": {"containers": [{"name": "db", "image": "db:17"}]}});
    let mut sent = server.create(&object("v1", "Pod", "debugged", spec)).await?.object()?;
    sent["spec"]["ephemeralContainers"] = json!([{"name": "shell", "image": "tools"}]);
    let url = format!("{}/ephemeralcontainers", server.url(&sent));
    let answer = server.write(Method::PUT, &url, true, &sent).await?.object()?;
    Ok((sent, answer))
}

/// A runtime class adds its overhead. A limit range notes what it set, here only a limit.
async fn pod_with_overhead(server: &Server) -> Result<(Value, Value)> {
    let class = json!({"handler": "sandbox", "overhead": {"podFixed": {"cpu": "250m"}}});
    server.create(&object("node.k8s.io/v1", "RuntimeClass", "sandbox", class)).await?.object()?;
    let limits = json!({"spec": {"limits": [{"type": "Container", "default": {"cpu": "1"}}]}});
    server.create(&object("v1", "LimitRange", "limits", limits)).await?.object()?;

    let spec =
        json!({"runtimeClassName": "sandbox", "containers": [{"name": "db", "image": "db:17"}]});
    let mut sent = object("v1", "Pod", "sandboxed", json!({"spec": spec}));
    let answer = eventually("admission has read the limit range", async || {
        let answer = server.preview(&sent).await.ok()?.object().ok()?;
        answer["metadata"]["annotations"].is_object().then_some(answer)
    })
    .await;
    // The limits depend on another object, so they are foreign, and no matter for the table.
    sent["spec"]["containers"][0]["resources"] =
        answer["spec"]["containers"][0]["resources"].clone();
    Ok((sent, answer))
}

/// This one needs a controller, which the shared control plane has.
async fn aggregated_role() -> (Value, Value) {
    let namespace = Namespace::new("aggregated").await;
    let selector = json!({"matchLabels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}});
    let rule = json!({"aggregationRule": {"clusterRoleSelectors": [selector]}});
    let sent = object("rbac.authorization.k8s.io/v1", "ClusterRole", namespace.name(), rule);
    namespace.create(&sent).await;
    let answer = eventually("the role has rules", async || {
        Some(namespace.get(&sent).await).filter(|role| role["rules"].is_array())
    })
    .await;
    (sent, answer)
}
