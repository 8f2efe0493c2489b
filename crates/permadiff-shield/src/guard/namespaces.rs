//! The guard's label on namespaces, which an AdmissionReview does not carry.

use futures::{FutureExt, StreamExt};
use k8s_openapi::api::core::v1::Namespace;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};

use super::complaint::Complaint;
use super::review::{LABEL, Mode};
use crate::error::Context;

pub(super) struct Namespaces(Store<Namespace>);

impl Namespaces {
    /// The labelled namespaces, and the task that keeps them up to date.
    pub(super) fn watch(client: Client) -> (Self, impl Future<Output = ()>) {
        let (store, writer) = reflector::store();
        let events =
            watcher(Api::<Namespace>::all(client), watcher::Config::default().labels(LABEL));
        let mut complaint = Complaint::default();
        let task = events.default_backoff().reflect(writer).for_each(move |event| {
            // Each new attempt begins with `Init`, whether or not it will work.
            if !matches!(event, Ok(watcher::Event::Init)) {
                complaint.note(event.context("cannot watch the labels of namespaces"));
            }
            async {}
        });
        (Self(store), task)
    }

    pub(super) fn is_listed(&self) -> bool {
        self.0.wait_until_ready().now_or_never().is_some()
    }

    pub(super) fn mode(&self, name: &str) -> Option<Mode> {
        Mode::of_label(self.0.get(&ObjectRef::new(name))?.labels().get(LABEL)?)
    }
}
