//! The manifests of Helm's releases.

use std::collections::{BTreeMap, HashMap};

use permadiff::object::group;
use permadiff_loops::why::Release;
use serde_json::Value;

use super::report::{Gaps, ReleaseId};

/// Older revisions say nothing about the objects as they are now.
pub const CURRENT: &str = "owner=helm,status notin (superseded,uninstalled,uninstalling)";

/// Names an object whatever its API version.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    group: String,
    kind: String,
    namespace: String,
    name: String,
}

/// One object as a release has it.
pub struct Rendered {
    /// The manifest of the deployed revision, and of each later one that failed or is under way.
    /// Such an upgrade has written some objects and not others.
    pub manifests: Vec<(ReleaseId, Value)>,
    /// Whether all of those revisions have it, so that it must exist.
    pub is_certain: bool,
    pub is_server_side: bool,
}

/// The revisions that have been read, by namespace and name, each with its status.
#[derive(Default)]
pub struct Releases(BTreeMap<(String, String), BTreeMap<i64, (String, Release)>>);

impl Key {
    pub fn of(object: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        Self {
            group: group(&text(&object["apiVersion"])).to_owned(),
            kind: text(&object["kind"]),
            namespace: text(&object["metadata"]["namespace"]),
            name: text(&object["metadata"]["name"]),
        }
    }
}

impl Releases {
    /// Takes the Secret or ConfigMap that stores a revision.
    pub fn add(&mut self, stored: &Value, gaps: &mut Gaps) {
        let metadata = &stored["metadata"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        match Release::of(stored) {
            Some(release) => {
                let revisions =
                    self.0.entry((release.namespace.clone(), release.name.clone())).or_default();
                revisions.insert(release.revision, (text(&metadata["labels"]["status"]), release));
            }
            None => gaps
                .entry("Helm's stored release is damaged".to_owned())
                .or_default()
                .push(format!("{}/{}", text(&metadata["namespace"]), text(&metadata["name"]))),
        }
    }

    /// Every object of every release. `is_namespaced` takes a manifest.
    pub fn objects(
        &self,
        is_namespaced: impl Fn(&Value) -> bool,
        gaps: &mut Gaps,
        notes: &mut Vec<String>,
    ) -> HashMap<Key, Rendered> {
        let mut all = HashMap::new();
        for ((namespace, name), revisions) in &self.0 {
            let revisions: Vec<_> = revisions.values().collect();
            let deployed = revisions.iter().rposition(|(status, _)| status == "deployed");
            let current = &revisions[deployed.unwrap_or(0)..];
            let Some((status, latest)) = current.last() else { continue };
            if status != "deployed" {
                notes.push(format!(
                    "Revision {} of the Helm release {namespace}/{name} is {status}, so its objects may be from that revision or an earlier one.",
                    latest.revision
                ));
            }
            let mut own: HashMap<Key, Vec<(ReleaseId, Value)>> = HashMap::new();
            for (_, release) in current {
                let (namespace, name) = (namespace.clone(), name.clone());
                let id = ReleaseId { namespace, name, revision: release.revision };
                for mut manifest in manifests(release, gaps) {
                    settle_namespace(&mut manifest, &id.namespace, &is_namespaced);
                    own.entry(Key::of(&manifest)).or_default().push((id.clone(), manifest));
                }
            }
            all.extend(own.into_iter().map(|(key, manifests)| {
                let is_certain = deployed.is_some() && manifests.len() >= current.len();
                (key, Rendered { manifests, is_certain, is_server_side: latest.is_server_side })
            }));
        }
        all
    }
}

fn manifests(release: &Release, gaps: &mut Gaps) -> Vec<Value> {
    let mut found = Vec::new();
    for document in release.documents() {
        let Some(mut document) = document else {
            gaps.entry("a document in the manifest cannot be read".to_owned())
                .or_default()
                .push(format!("the Helm release {}/{}", release.namespace, release.name));
            continue;
        };
        let is_list = document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
        match document.get_mut("items") {
            Some(Value::Array(items)) if is_list => found.append(items),
            _ => found.push(document),
        }
    }
    found.retain(|manifest| manifest["metadata"]["name"].is_string());
    found
}

fn settle_namespace(manifest: &mut Value, default: &str, is_namespaced: impl Fn(&Value) -> bool) {
    let is_namespaced = is_namespaced(manifest);
    let Some(metadata) = manifest["metadata"].as_object_mut() else { return };
    let named =
        metadata.remove("namespace").filter(|it| it.as_str().is_some_and(|it| !it.is_empty()));
    if is_namespaced {
        metadata.insert("namespace".to_owned(), named.unwrap_or_else(|| default.into()));
    }
}
