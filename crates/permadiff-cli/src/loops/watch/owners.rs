//! Finds the custom resources that own the watched workloads and pods, and watches them too.

use std::collections::BTreeSet;

use permadiff::object;
use serde_json::Value;

use super::feed::Feed;
use crate::cluster::Kind;

#[derive(Default)]
pub(super) struct Owners {
    /// `None` if the user chose the kinds, and once the run is closing.
    feed: Option<Feed>,
    /// The groups and kinds that are watched or were looked up.
    known: BTreeSet<(String, String)>,
    /// How many lookups have not been answered.
    pub pending: usize,
}

impl Owners {
    pub(super) fn new(feed: Feed, watched: &[Kind]) -> Self {
        let name = |kind: &Kind| (kind.resource.group.clone(), kind.resource.kind.clone());
        Self { feed: Some(feed), known: watched.iter().map(name).collect(), pending: 0 }
    }

    /// Looks up each custom kind that owns this object and is new to the run.
    pub(super) fn notice(&mut self, owned: &Value) {
        let Some(feed) = &self.feed else { return };
        for owner in owned["metadata"]["ownerReferences"].as_array().into_iter().flatten() {
            if let (Some(api_version), Some(kind)) =
                (owner["apiVersion"].as_str(), owner["kind"].as_str())
                && permadiff::is_namespaced(api_version, kind).is_none()
                && self.known.insert((object::group(api_version).to_owned(), kind.to_owned()))
            {
                self.pending += 1;
                tokio::spawn(feed.clone().look_up(api_version.to_owned(), kind.to_owned()));
            }
        }
    }

    /// Starts a watch on a kind that was looked up. Returns false if it is too late for one.
    pub(super) fn watch(&self, index: usize, kind: &Kind) -> bool {
        self.feed.clone().map(|feed| tokio::spawn(feed.watch(index, kind.clone()))).is_some()
    }

    /// The run ends when the last feed is gone, so this one must not stay.
    pub(super) fn close(&mut self) {
        self.feed = None;
    }
}
