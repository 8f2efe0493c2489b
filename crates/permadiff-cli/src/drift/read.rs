//! The requests: one list for each kind, and a read of each object of a release that no list had.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::Client;
use kube::api::ListParams;
use permadiff::Comparer;
use permadiff::object::group;
use permadiff_kube::Syncer;
use permadiff_loops::Detector;
use permadiff_loops::why::release_name;
use serde_json::Value;

use super::intent::{last_applied, release_namespaces};
use super::releases::{self, Key, Releases, Rendered};
use super::report::Gaps;
use super::writers::is_untouched_dependent;
use crate::cluster::list::{List, check_namespace, is_name, reason};
use crate::cluster::{CONCURRENCY, Kind};
use crate::input::Id;

const PAGE: u32 = 500;

#[derive(Default)]
pub struct Snapshot {
    pub scope: String,
    pub objects: Vec<Live>,
    /// The objects that a release has and the cluster lacks.
    pub missing: Vec<Rendered>,
    pub gaps: Gaps,
    pub notes: Vec<String>,
}

pub struct Live {
    pub value: Value,
    /// It has the kind's CRD, if that could be read.
    pub comparer: Rc<Comparer>,
    pub rendered: Option<Rendered>,
}

pub struct Reader {
    client: Client,
    syncer: Syncer,
    comparer: Rc<Comparer>,
    /// `None` is every namespace.
    namespace: Option<String>,
    found: Snapshot,
}

impl Reader {
    pub fn new(client: Client, comparer: Comparer, is_everywhere: bool) -> Result<Self> {
        let namespace = client.default_namespace().to_owned();
        ensure!(is_name(&namespace), "{namespace:?} is not the name of a namespace");
        let namespace = Some(namespace).filter(|_| !is_everywhere);
        let scope =
            namespace.as_ref().map_or("all namespaces".to_owned(), |it| format!("namespace {it}"));
        Ok(Self {
            syncer: Syncer::with_comparer(client.clone(), comparer.clone()),
            client,
            comparer: comparer.into(),
            namespace,
            found: Snapshot { scope, ..Snapshot::default() },
        })
    }

    /// Reads the kinds in `names`, or all if there are none.
    pub async fn read(mut self, names: &[String]) -> Result<Snapshot> {
        check_namespace(&self.client, self.namespace.as_deref()).await?;
        let served =
            self.syncer.api_resources().await.context("cannot discover the cluster's kinds")?;
        let kinds = if names.is_empty() {
            self.note_silent_groups(&served).await?;
            self.all_kinds(&served)
        } else {
            let find = |name: &String| Kind::find(&served, name).context("--kind");
            let kinds = distinct(names.iter().map(find).collect::<Result<Vec<_>>>()?);
            let names: Vec<String> = kinds.iter().map(Kind::name).collect();
            self.found.scope += &format!(" (only {})", names.join(", "));
            kinds
        };
        self.list_objects(&kinds).await?;

        let scopes: HashMap<_, _> = (served.iter())
            .map(|it| ((it.group.as_deref().unwrap_or_default(), &*it.kind), it.namespaced))
            .collect();
        let is_namespaced = |manifest: &Value| scopes.get(&type_of(manifest)) != Some(&false);
        let (releases, unread) = self.list_releases().await;
        let mut rendered =
            releases.objects(is_namespaced, &mut self.found.gaps, &mut self.found.notes);
        for object in &mut self.found.objects {
            object.rendered = rendered.remove(&Key::of(&object.value));
        }
        self.note_unread_releases(&unread);
        let is_asked_for = |object: &Rendered| {
            let (release, manifest) = &object.manifests[0];
            let is_kind =
                |it: &Kind| (&*it.resource.group, &*it.resource.kind) == type_of(manifest);
            let is_here = |name: &String| {
                *name == release.namespace || manifest["metadata"]["namespace"] == *name
            };
            self.namespace.as_ref().is_none_or(is_here)
                && (names.is_empty() || kinds.iter().any(is_kind))
        };
        let unlisted = rendered.into_values().filter(is_asked_for).collect();
        self.get_unlisted(unlisted).await;
        self.match_versions().await;
        Ok(self.found)
    }

    fn all_kinds(&self, served: &[APIResource]) -> Vec<Kind> {
        let can = |about: &APIResource, verb: &str| about.verbs.iter().any(|known| known == verb);
        let editable = served.iter().filter(|about| can(about, "list") && can(about, "update"));
        distinct(editable.map(Kind::served).filter(|kind| {
            (kind.namespaced || self.namespace.is_none())
                && Detector::follows(&kind.resource.api_version, &kind.resource.kind)
        }))
    }

    /// Discovery passes over a group whose server is down. Metrics hold nothing to edit.
    async fn note_silent_groups(&mut self, served: &[APIResource]) -> Result<()> {
        for name in self.client.list_api_groups().await?.groups.into_iter().map(|it| it.name) {
            let is_served = served.iter().any(|about| about.group.as_ref() == Some(&name));
            if !is_served && !name.ends_with("metrics.k8s.io") {
                self.add_gap(name, "the API group's server lists no kinds".to_owned());
            }
        }
        Ok(())
    }

    async fn list_objects(&mut self, kinds: &[Kind]) -> Result<()> {
        let lists = stream::iter(kinds).map(|kind| self.list_kind(kind)).buffered(CONCURRENCY);
        for (kind, listed) in kinds.iter().zip(lists.collect::<Vec<_>>().await) {
            match listed {
                Ok(objects) => self.found.objects.extend(objects),
                Err(error) if status(&error) == Some(401) => {
                    bail!("the cluster refused the credentials")
                }
                Err(error) => self.add_gap(kind.name(), cause(error)),
            }
        }
        Ok(())
    }

    async fn list_kind(&self, kind: &Kind) -> Result<Vec<Live>> {
        let labels = if storage().contains(kind) { "owner!=helm" } else { "" };
        let mut values = Vec::new();
        let keep = |value| values.extend(Some(value).filter(|it| !is_untouched_dependent(it)));
        list(kind, self.namespace.as_deref(), labels).for_each(&self.client, keep).await?;
        let mut comparer = self.comparer.clone();
        if let Some(sample) = values.first().filter(|_| kind.is_custom())
            && let Ok(fetched) = self.syncer.fetch(sample).await
        {
            comparer = fetched.comparer().clone().into();
        }
        let live = |value| Live { value, comparer: comparer.clone(), rendered: None };
        Ok(values.into_iter().map(live).collect())
    }

    /// A release may be stored in another namespace than its objects.
    /// Also gives the namespaces whose releases could not be read.
    async fn list_releases(&mut self) -> (Releases, Vec<Option<String>>) {
        let mut namespaces = BTreeSet::from([self.namespace.clone()]);
        if self.namespace.is_some() {
            let named = self.found.objects.iter().flat_map(|it| release_namespaces(&it.value));
            namespaces.extend(named.filter(|name| is_name(name)).map(|name| Some(name.to_owned())));
        }
        let (mut releases, mut unread) = (Releases::default(), Vec::new());
        for namespace in &namespaces {
            for kind in storage() {
                let add = |stored| releases.add(&stored, &mut self.found.gaps);
                let list = list(&kind, namespace.as_deref(), releases::CURRENT);
                let listed = list.for_each(&self.client, add).await;
                // Few keep their releases in ConfigMaps, so those leave no doubt.
                if let Some(error) = listed.err().filter(|_| kind.resource.kind == "Secret") {
                    let place = namespace.as_deref().unwrap_or("all namespaces");
                    self.found.notes.push(format!(
                        "Helm keeps its releases in Secrets, which could not be read in {place}: {}.",
                        cause(error)
                    ));
                    unread.push(namespace.clone());
                }
            }
        }
        (releases, unread)
    }

    /// Helm's marks on an object are no gap by themselves: it may have been kept at an uninstall.
    fn note_unread_releases(&mut self, unread: &[Option<String>]) {
        let is_unread =
            |name: &str| unread.iter().any(|it| it.as_ref().is_none_or(|it| it == name));
        let release = |object: &Live| {
            let namespace = release_namespaces(&object.value).find(|name| is_unread(name))?;
            Some(format!("the Helm release {namespace}/{}", release_name(&object.value)?))
        };
        let lacking = self.found.objects.iter().filter(|object| object.rendered.is_none());
        for release in lacking.filter_map(release).collect::<BTreeSet<_>>() {
            let cause = "its manifest could not be read, so removed fields and deleted objects would not show";
            self.add_gap(release, cause.to_owned());
        }
    }

    /// These lie outside the namespace, are of a kind that was not listed, or are gone.
    async fn get_unlisted(&mut self, objects: Vec<Rendered>) {
        let reads = stream::iter(&objects).map(|it| self.syncer.fetch(&it.manifests[0].1));
        let answers: Vec<_> = reads.buffered(CONCURRENCY).collect().await;
        for (rendered, answer) in objects.into_iter().zip(answers) {
            match answer {
                Ok(fetched) if fetched.live().is_null() => self.found.missing.push(rendered),
                Ok(fetched) => self.found.objects.push(Live {
                    value: fetched.live().clone(),
                    comparer: fetched.comparer().clone().into(),
                    rendered: Some(rendered),
                }),
                Err(error) => self.add_gap(id_of(&rendered.manifests[0].1), read_cause(&error)),
            }
        }
    }

    /// A list gives the preferred API version, whose fields may not be those of the manifest's.
    async fn match_versions(&mut self) {
        let syncer = &self.syncer;
        let read_again = async |object: &mut Live| {
            let applied = object.rendered.is_none().then(|| last_applied(&object.value)).flatten();
            let rendered = object.rendered.as_ref().and_then(|it| it.manifests.last());
            let version = &rendered.map(|it| &it.1).or(applied.as_ref())?["apiVersion"];
            if *version != object.value["apiVersion"] {
                let mut wanted = object.value.clone();
                wanted["apiVersion"] = version.clone();
                let fetched = syncer.fetch(&wanted).await.ok().filter(|it| !it.live().is_null())?;
                object.value = fetched.live().clone();
            }
            Some(())
        };
        let reads = stream::iter(&mut self.found.objects).map(read_again);
        reads.buffer_unordered(CONCURRENCY).count().await;
    }

    fn add_gap(&mut self, what: impl ToString, cause: String) {
        self.found.gaps.entry(cause).or_default().push(what.to_string());
    }
}

pub fn id_of(object: &Value) -> Id {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    Id {
        api_version: text(&object["apiVersion"]).unwrap_or_default(),
        kind: text(&object["kind"]).unwrap_or_default(),
        namespace: text(&object["metadata"]["namespace"]),
        name: text(&object["metadata"]["name"]).unwrap_or_default(),
    }
}

fn type_of(object: &Value) -> (&str, &str) {
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or(""));
    (group(api_version), kind)
}

/// Discovery names a kind once for each version, the preferred one first.
fn distinct(kinds: impl IntoIterator<Item = Kind>) -> Vec<Kind> {
    let mut seen = HashSet::new();
    kinds.into_iter().filter(|kind| seen.insert(kind.name())).collect()
}

/// The kinds in which Helm can store releases.
fn storage() -> [Kind; 2] {
    ["Secret", "ConfigMap"].map(|kind| Kind::built_in("", "v1", kind))
}

fn list<'a>(kind: &'a Kind, namespace: Option<&'a str>, labels: &str) -> List<'a> {
    let parameters = ListParams::default().labels(labels).limit(PAGE);
    List { kind, namespace, parameters, is_metadata_only: false }
}

fn status(error: &anyhow::Error) -> Option<u16> {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => Some(status.code),
        _ => None,
    }
}

/// All refusals read alike, so that they share one line.
fn cause(error: anyhow::Error) -> String {
    if status(&error) == Some(403) { "you may not list them".to_owned() } else { reason(error) }
}

fn read_cause(error: &permadiff_kube::Error) -> String {
    match error.kind() {
        permadiff_kube::FailureKind::Forbidden => "you may not read them".to_owned(),
        _ => error.to_string(),
    }
}
