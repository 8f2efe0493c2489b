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
pub(in crate::why) fn release_name(workload: &Value) -> Option<&str> {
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
pub(in crate::why) struct Release {
    pub name: String,
    pub revision: i64,
    /// When Helm began to deploy it, by the clock of the machine that Helm ran on.
    pub deployed: Timestamp,
    /// The revision that `helm rollback` went back to.
    pub rolled_back_to: Option<i64>,
    pub chart: String,
    namespace: String,
    manifest: String,
    objects: OnceCell<HashMap<Key, Value>>,
}

impl Releases {
    pub(super) fn add(&mut self, object: &Value) {
        let label = |key: &str| object["metadata"]["labels"][key].as_str().unwrap_or_default();
        let (Some(data), Ok(revision)) = (text(object, "/data/release"), label("version").parse())
        else {
            return;
        };
        // Helm encodes it once, and the API encodes a Secret's data again.
        let mut packed = BASE64_STANDARD.decode(data).unwrap_or_default();
        if object["kind"] == "Secret" {
            packed = BASE64_STANDARD.decode(packed).unwrap_or_default();
        }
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

impl Release {
    fn unpack(packed: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Record {
            name: String,
            namespace: String,
            version: i64,
            info: Value,
            chart: Chart,
            manifest: String,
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
            manifest: record.manifest,
            objects: OnceCell::new(),
        })
    }

    /// The objects as the chart rendered them.
    pub fn objects(&self) -> &HashMap<Key, Value> {
        self.objects.get_or_init(|| {
            // One document that cannot be read must not hide the others.
            let documents =
                self.manifest.split("\n---\n").flat_map(permadiff::yaml::parse).flatten();
            let keyed = documents.filter_map(|document| {
                let object = document.into_value();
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
