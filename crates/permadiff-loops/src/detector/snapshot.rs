//! The last version of an object, kept small and free of Secret values.

use std::hash::{BuildHasher, RandomState};
use std::io::{BufReader, Write as _};

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use permadiff::annotations;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::revision::REVISION_ANNOTATION;

/// Below this size, packing saves too little to be worth its time.
const PACK_FROM_BYTES: usize = 2048;

/// The metadata that a writer chooses. Controllers add finalizers later, so those are left out.
const KEPT_METADATA: &[&str] = &["name", "namespace", "labels", "annotations", "ownerReferences"];

/// Annotations that hold a copy of the object, count its revisions, or would hide its changes.
const BOOKKEEPING: &[&str] = &[
    annotations::LAST_APPLIED,
    "banzaicloud.com/last-applied",
    "objectset.rio.cattle.io/applied",
    "kapp.k14s.io/original",
    REVISION_ANNOTATION,
    "deprecated.daemonset.template.generation",
    annotations::RULES,
];

/// Strips an object down to what its writers chose.
#[derive(Default)]
pub(super) struct Stripper {
    /// New in each process, so a kept digest says nothing about the Secret value behind it.
    key: RandomState,
}

impl Stripper {
    pub(super) fn strip(&self, mut object: Value) -> Value {
        let [api_version, kind] =
            ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or_default());
        let is_secret = permadiff::object::is_secret(api_version, kind);
        let Some(fields) = object.as_object_mut() else { return object };
        fields.remove("status");
        if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
            metadata.retain(|key, _| KEPT_METADATA.contains(&key.as_str()));
            if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
                annotations.retain(|key, _| {
                    !BOOKKEEPING.contains(&key.as_str()) && !annotations::is_bookkeeping(key)
                });
            }
            metadata.retain(|_, value| value.as_object().is_none_or(|map| !map.is_empty()));
        }
        if is_secret {
            fields.remove("stringData");
            for pointer in ["/data", "/metadata/annotations"] {
                let map = object.pointer_mut(pointer).and_then(Value::as_object_mut);
                for value in map.into_iter().flat_map(|map| map.values_mut()) {
                    *value = format!("{:016x}", self.key.hash_one(value.to_string())).into();
                }
            }
        }
        object
    }
}

pub(super) struct Snapshot {
    digest: u64,
    packed: bool,
    bytes: Box<[u8]>,
}

impl Snapshot {
    pub(super) fn of(object: &Value) -> Self {
        let json = object.to_string().into_bytes();
        let digest = xxh3_64(&json);
        match (json.len() >= PACK_FROM_BYTES).then(|| pack(&json)) {
            Some(Ok(bytes)) => Self { digest, packed: true, bytes: bytes.into() },
            _ => Self { digest, packed: false, bytes: json.into() },
        }
    }

    pub(super) fn holds(&self, object: &Value) -> bool {
        self.digest == digest(Some(object))
    }

    pub(super) fn object(&self) -> Value {
        let object = if self.packed {
            serde_json::from_reader(BufReader::new(DeflateDecoder::new(&*self.bytes)))
        } else {
            serde_json::from_slice(&self.bytes)
        };
        object.unwrap_or_default()
    }

    pub(super) fn size(&self) -> usize {
        self.bytes.len()
    }
}

fn pack(json: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(json)?;
    encoder.finish()
}

pub(super) fn digest(value: Option<&Value>) -> u64 {
    value.map_or(0, |value| xxh3_64(value.to_string().as_bytes()))
}
