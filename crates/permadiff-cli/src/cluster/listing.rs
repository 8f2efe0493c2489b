//! Reads many live objects with few requests.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, stream};
use kube::Client;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Resource};
use kube::core::{GroupVersion, Request};
use permadiff::Comparer;
use permadiff::object::is_secret;
use permadiff_kube::Syncer;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::CONCURRENCY;
use crate::input::{Id, Object};

/// From this many objects of a kind in one namespace, a list is cheaper than reading each.
const WORTH_A_LIST: usize = 5;
/// A list is given up once it has brought this many objects for each wanted one.
const MOST_PER_WANTED: usize = 4;
const MOST_PER_PAGE: usize = 500;

/// What lists have shown. It is only a short cut: for whatever it lacks, through missing rights or
/// any other failure, the caller reads the object itself and gets the proper error.
#[derive(Default)]
pub struct Listing(HashMap<Id, (Comparer, Option<Box<RawValue>>)>);

#[derive(Deserialize)]
struct Page {
    metadata: Continuation,
    items: Vec<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Continuation {
    #[serde(rename = "continue", default)]
    token: String,
}

#[derive(Deserialize)]
struct Item {
    metadata: Name,
}

#[derive(Deserialize)]
struct Name {
    name: String,
}

/// The wanted objects of one kind in one namespace.
struct Batch<'a> {
    resource: ApiResource,
    comparer: Comparer,
    wanted: Vec<&'a Object>,
}

impl Listing {
    pub async fn read(client: &Client, syncer: &Syncer, objects: &[Object]) -> Self {
        let mut kinds: HashMap<_, HashMap<_, Vec<&Object>>> = HashMap::new();
        // Listing Secrets would read ones that nobody asked about.
        for object in
            objects.iter().filter(|object| !is_secret(&object.id.api_version, &object.id.kind))
        {
            let id = &object.id;
            kinds
                .entry((&id.api_version, &id.kind))
                .or_default()
                .entry(&id.namespace)
                .or_default()
                .push(object);
        }
        let batches = stream::iter(kinds.into_values())
            .map(|namespaces| {
                let groups = namespaces.into_values().filter(|wanted| wanted.len() >= WORTH_A_LIST);
                batches(syncer, groups.collect())
            })
            .buffer_unordered(CONCURRENCY)
            .flat_map(|batches| stream::iter(batches.unwrap_or_default()));
        Self(
            batches
                .map(|batch| batch.read(client))
                .buffer_unordered(CONCURRENCY)
                .map(|listing| listing.0)
                .concat()
                .await,
        )
    }

    /// The comparer for this object's kind, and the live object or null.
    pub fn get(&self, id: &Id) -> Option<(Comparer, Value)> {
        let (comparer, json) = self.0.get(id)?;
        let Some(json) = json else { return Some((comparer.clone(), Value::Null)) };
        let mut live: serde_json::Map<String, Value> = serde_json::from_str(json.get()).ok()?;
        // The items of a built-in list come without their type.
        live.insert("apiVersion".to_owned(), id.api_version.as_str().into());
        live.insert("kind".to_owned(), id.kind.as_str().into());
        Some((comparer.clone(), live.into()))
    }
}

/// Makes a batch of each of `groups`, which are all of one kind.
async fn batches<'a>(syncer: &Syncer, groups: Vec<Vec<&'a Object>>) -> Option<Vec<Batch<'a>>> {
    let sample = *groups.first()?.first()?;
    let kind: GroupVersionKind =
        sample.id.api_version.parse::<GroupVersion>().ok()?.with_kind(&sample.id.kind);
    let fetched = syncer.fetch(&sample.value().ok()?).await.ok()?;
    let (comparer, namespace) = (fetched.comparer(), &fetched.desired()["metadata"]["namespace"]);
    let plural = syncer.plural(&sample.id.api_version, &sample.id.kind).await.ok()?;
    let resource = ApiResource::from_gvk_with_plural(&kind, &plural);
    let scope_fits = namespace.as_str() == sample.id.namespace.as_deref();
    scope_fits.then(|| {
        groups
            .into_iter()
            .map(|wanted| Batch { resource: resource.clone(), comparer: comparer.clone(), wanted })
            .collect()
    })
}

impl Batch<'_> {
    async fn read(self, client: &Client) -> Listing {
        let mut found = HashMap::new();
        let is_complete = self.list(client, &mut found).await.is_some();
        let known = self.wanted.iter().filter_map(|object| {
            let live = found.remove(object.id.name.as_str());
            (is_complete || live.is_some())
                .then(|| (object.id.clone(), (self.comparer.clone(), live)))
        });
        Listing(known.collect())
    }

    /// Gives `None` unless every wanted object that exists is in `found`.
    async fn list(
        &self,
        client: &Client,
        found: &mut HashMap<String, Box<RawValue>>,
    ) -> Option<()> {
        let names: HashSet<&str> =
            self.wanted.iter().map(|object| object.id.name.as_str()).collect();
        let namespace = self.wanted.first()?.id.namespace.as_deref();
        if namespace.is_some_and(|namespace| {
            !namespace.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        }) {
            return None;
        }
        let collection = Request::new(DynamicObject::url_path(&self.resource, namespace));
        let budget = names.len() * MOST_PER_WANTED;
        let mut parameters = ListParams::default().limit(budget.min(MOST_PER_PAGE) as u32);
        for _ in 0..budget.div_ceil(MOST_PER_PAGE) {
            let page: Page = client.request(collection.list(&parameters).ok()?).await.ok()?;
            for json in page.items {
                let name = serde_json::from_str::<Item>(json.get()).ok()?.metadata.name;
                if names.contains(name.as_str()) {
                    found.insert(name, json);
                }
            }
            if page.metadata.token.is_empty() || found.len() == names.len() {
                return Some(());
            }
            parameters = parameters.continue_token(&page.metadata.token);
        }
        None
    }
}
