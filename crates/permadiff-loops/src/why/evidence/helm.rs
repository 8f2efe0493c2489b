//! Helm's history of a release, which it stores in one Secret or ConfigMap for each revision.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::io::{BufReader, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::Key;
use crate::values::text;
use crate::why::time::time;

/// Far above any real release, and keeps a damaged one from filling the memory.
const MOST_BYTES: u64 = 256 << 20;

pub(super) fn is_release(object: &Value) -> bool {
    let labels = &object["metadata"]["labels"];
    labels["owner"] == "helm" && labels["name"].is_string() && labels["version"].is_string()
}

/// The name of the release that installed a workload.
pub fn release_name(workload: &Value) -> Option<&str> {
    workload["metadata"]["annotations"]["meta.helm.sh/release-name"].as_str()
}

/// By namespace and name, and then by revision.
#[derive(Default)]
pub(in crate::why) struct Releases(HashMap<(String, String), BTreeMap<i64, Stored>>);

struct Stored {
    packed: Vec<u8>,
    release: OnceCell<Option<Release>>,
}

/// One revision of a release.
pub struct Release {
    /// The release's name.
    pub name: String,
    /// The revision's number.
    pub revision: i64,
    /// When Helm began to deploy it, by the clock of the machine that Helm ran on.
    pub deployed: Timestamp,
    /// The revision that `helm rollback` went back to.
    pub rolled_back_to: Option<i64>,
    /// The chart's name and version.
    pub chart: String,
    /// Where its objects go if they name no namespace.
    pub namespace: String,
    /// Whether Helm wrote it by server-side apply, as the next upgrade then will.
    pub is_server_side: bool,
    manifest: String,
    objects: OnceCell<HashMap<Key, Value>>,
}

impl Releases {
    pub(super) fn add(&mut self, object: &Value) {
        let label = |key: &str| object["metadata"]["labels"][key].as_str().unwrap_or_default();
        let (Some(packed), Ok(revision)) = (packed(object), label("version").parse()) else {
            return;
        };
        let namespace = text(object, "/metadata/namespace").unwrap_or_default();
        let revisions = self.0.entry((namespace.to_owned(), label("name").to_owned())).or_default();
        revisions.insert(revision, Stored { packed, release: OnceCell::new() });
    }

    /// The readable revisions of the workload's release, oldest first.
    pub fn of(&self, workload: &Value) -> Vec<&Release> {
        let namespace =
            workload["metadata"]["annotations"]["meta.helm.sh/release-namespace"].as_str();
        let key = namespace.zip(release_name(workload)).map(|(a, b)| (a.to_owned(), b.to_owned()));
        let stored = key.and_then(|key| self.0.get(&key)).into_iter().flat_map(BTreeMap::values);
        stored
            .filter_map(|it| it.release.get_or_init(|| Release::unpack(&it.packed)).as_ref())
            .collect()
    }
}

fn packed(stored: &Value) -> Option<Vec<u8>> {
    // Helm encodes it once, and the API encodes a Secret's data again.
    let packed = BASE64_STANDARD.decode(text(stored, "/data/release")?).ok()?;
    if stored["kind"] == "Secret" { BASE64_STANDARD.decode(packed).ok() } else { Some(packed) }
}

impl Release {
    /// Reads the Secret or ConfigMap that stores it.
    pub fn of(stored: &Value) -> Option<Self> {
        Self::unpack(&packed(stored)?)
    }

    fn unpack(packed: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Record {
            name: String,
            namespace: String,
            version: i64,
            info: Value,
            chart: Chart,
            manifest: String,
            apply_method: Option<String>,
        }
        #[derive(Deserialize)]
        struct Chart {
            metadata: Value,
        }
        let json = BufReader::new(GzDecoder::new(packed).take(MOST_BYTES));
        let record: Record = serde_json::from_reader(json).ok()?;
        let description = text(&record.info, "/description").unwrap_or_default();
        let chart =
            ["/name", "/version"].map(|at| text(&record.chart.metadata, at).unwrap_or_default());
        Some(Self {
            name: record.name,
            revision: record.version,
            deployed: time(&record.info["last_deployed"])?,
            rolled_back_to: description.strip_prefix("Rollback to ").and_then(|to| to.parse().ok()),
            chart: chart.join("-"),
            namespace: record.namespace,
            is_server_side: record.apply_method.as_deref() == Some("ssa"),
            manifest: record.manifest,
            objects: OnceCell::new(),
        })
    }

    /// The rendered documents. One that cannot be read is `None`, and does not hide the others.
    pub fn documents(&self) -> impl Iterator<Item = Option<Value>> {
        self.manifest.split("\n---\n").flat_map(|text| match permadiff::yaml::parse(text) {
            Ok(documents) => documents.into_iter().map(|it| Some(it.into_value())).collect(),
            Err(_) => vec![None],
        })
    }

    /// The objects as the chart rendered them.
    pub(in crate::why) fn objects(&self) -> &HashMap<Key, Value> {
        self.objects.get_or_init(|| {
            let keyed = self.documents().flatten().filter_map(|object| {
                let namespace = text(&object, "/metadata/namespace").or(Some(&self.namespace));
                Some((
                    Key::new(text(&object, "/kind")?, namespace, text(&object, "/metadata/name")?),
                    object,
                ))
            });
            keyed.collect()
        })
    }
}
