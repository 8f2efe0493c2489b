//! What a stored object means: the judge's own equality, which shares no code with permadiff's.
//!
//! It works on the server's answers, so defaults and zero values are already settled. Left to do
//! are the equivalences that the server does not apply: order, spelling and empty structs.

use std::sync::LazyLock;

use serde_json::{Map, Value};

use crate::json::{self, items, text};
use crate::openapi::{OpenApi, Place};
use crate::table::{Entry, Table};

/// Marks what another field manager has added.
pub(crate) const FOREIGN: &str = "foreign";

/// Fields for which the server picks a value at create, and then keeps it.
const ALLOCATED: &[&str] =
    &["clusterIP", "clusterIPs", "healthCheckNodePort", "ipFamilies", "ipFamilyPolicy", "nodePort"];

/// Which order and which empty struct has meaning is a judgement that no server can make.
static UNORDERED: LazyLock<Vec<Entry>> = LazyLock::new(|| Table::load().stating(&["unordered"]));
static HOLLOW: LazyLock<Vec<Entry>> =
    LazyLock::new(|| Table::load().stating(&["empty-means-absent"]));

pub(crate) struct Essence<'a> {
    openapi: &'a OpenApi,
    /// The version that the owner wrote last.
    pub(crate) former: &'a Value,
}

impl<'a> Essence<'a> {
    pub(crate) fn new(openapi: &'a OpenApi, former: &'a Value) -> Self {
        Self { openapi, former }
    }

    /// The meaning of `stored`, for an owner who wants `desired`.
    pub(crate) fn of(&self, stored: &Value, desired: &Value) -> Value {
        let mut object = with_identity(stored, "uid", "kube-api-access");
        let mut metadata = object["metadata"].take();
        let written = ["annotations", "finalizers", "labels", "ownerReferences"];
        object["metadata"] = Value::Object(
            written
                .map(|name| (name.to_owned(), metadata[name].take()))
                .into_iter()
                .collect::<Map<_, _>>(),
        );
        json::set(&mut object, "/status", Value::Null);

        if matches!(text(&desired["kind"]), "Job" | "ReplicationController") {
            self.drop_copied_labels(&mut object, desired);
        }
        if desired["kind"] == "Pod" {
            drop_default_tolerations(&mut object, desired);
        }
        // A Job that runs one pod at a time ends at its first success, with or without this default.
        let sets = |name: &str| !desired["spec"][name].is_null();
        if object["spec"]["completions"] == 1 && !sets("completions") && !sets("parallelism") {
            json::set(&mut object, "/spec/completions", Value::Null);
        }

        let snapshot = object.clone();
        // Children come before their parents, and later items before earlier ones.
        for place in self.openapi.places(&snapshot).iter().skip(1).rev() {
            let Some(value) = object.pointer_mut(&place.pointer) else { continue };
            normalise(place, value);
            if desired["kind"] == "Pod" {
                drop_merged_labels(value);
            }
            if means_nothing(place, value) || self.is_allocated(place, &snapshot, desired) {
                json::set(&mut object, &place.pointer, Value::Null);
            }
        }
        object
    }

    /// Whether the server picked this value, or keeps it, and the owner does not ask for it.
    fn is_allocated(&self, place: &Place, stored: &Value, desired: &Value) -> bool {
        let is_given_up = || {
            let is_released = place.pointer.ends_with("/nodePort")
                && desired["spec"]["allocateLoadBalancerNodePorts"] == false;
            (is_released || place.pointer == "/spec/ipFamilyPolicy")
                && chooses(self.former, place, stored)
        };
        place.trail.last().is_some_and(|id| {
            ALLOCATED.contains(&id.1) || *id == ("resource/v1/DeviceTaint", "timeAdded")
        }) && !place.value.is_array()
            && place.value != "None"
            && !chooses(desired, place, stored)
            && !is_given_up()
    }

    /// Without labels of its own, the object gets its template's, which an update need not follow.
    fn drop_copied_labels(&self, object: &mut Value, desired: &Value) {
        let copied = object["spec"]["template"]["metadata"]["labels"].clone();
        let sets_labels = !json::is_zero(&desired["metadata"]["labels"]);
        if let Some(labels) = object["metadata"]["labels"].as_object_mut() {
            labels.retain(|key, value| match sets_labels {
                true => !key.ends_with("controller-uid") && !key.ends_with("job-name"),
                false => self.former["metadata"]["labels"][key] == *value && copied[key] != *value,
            });
        }
    }
}

fn normalise(place: &Place, value: &mut Value) {
    match value {
        Value::String(amount) if text(&place.schema["$ref"]).ends_with("/Quantity") => {
            *value = magnitude(amount).map_or(Value::Null, Value::from);
        }
        // A stable sort keeps the order of repeated variables. No specimen has a `$(VAR)`.
        Value::Array(variables) if place.pointer.ends_with("/env") => {
            variables.sort_by_key(|variable| variable["name"].to_string());
        }
        Value::Array(list)
            if list.len() > 1 && UNORDERED.iter().any(|entry| entry.is_about(&place.trail)) =>
        {
            list.sort_by_cached_key(Value::to_string);
        }
        _ => {}
    }
}

/// Admission leaves these out if the pod tolerates everything, but no update can take them away.
fn drop_default_tolerations(pod: &mut Value, desired: &Value) {
    const KEYS: [&str; 2] = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];
    let asked_for =
        |key: &Value| items(&desired["spec"]["tolerations"]).iter().any(|own| own["key"] == *key);
    if let Some(tolerations) = pod["spec"]["tolerations"].as_array_mut() {
        tolerations.retain(|each| !KEYS.contains(&text(&each["key"])) || asked_for(&each["key"]));
    }
}

/// At create, and never again, a pod's labels are merged into the selectors that name their keys.
fn drop_merged_labels(term: &mut Value) {
    let keys = [items(&term["matchLabelKeys"]), items(&term["mismatchLabelKeys"])].concat();
    if !keys.is_empty() {
        let mut own = items(&term["labelSelector"]["matchExpressions"]).to_vec();
        own.retain(|expression| !keys.contains(&expression["key"]));
        json::set(term, "/labelSelector/matchExpressions", own.into());
    }
}

fn means_nothing(place: &Place, value: &Value) -> bool {
    let key = place.pointer.rsplit('/').next().unwrap_or_default();
    let is_field = place.trail.last().is_some_and(|(_, field)| *field == key);
    let is_annotation =
        !is_field && place.trail.last().is_some_and(|(_, field)| *field == "annotations");
    let is_bookkeeping =
        key.contains("permadiff") || key == "deprecated.daemonset.template.generation";
    let type_name = text(&place.schema["$ref"]);
    let empty_is_absent = || {
        type_name.is_empty()
            || type_name.ends_with("/ObjectMeta")
            || HOLLOW.iter().any(|entry| entry.is_about_type(type_name))
    };
    let is_empty = (value.is_object() || value.is_array()) && json::is_zero(value);
    key == FOREIGN
        || value["name"] == FOREIGN
        || (is_annotation && is_bookkeeping)
        || (is_field && (value.is_null() || (is_empty && empty_is_absent())))
}

fn chooses(desired: &Value, place: &Place, stored: &Value) -> bool {
    let chosen = match place.pointer.strip_suffix("/nodePort").and_then(|port| stored.pointer(port))
    {
        // Ports may be stored in another order, and their names are unique.
        Some(port) => items(&desired["spec"]["ports"])
            .iter()
            .find(|own| text(&own["name"]) == text(&port["name"]))
            .map(|own| &own["nodePort"]),
        None => desired.pointer(&place.pointer),
    };
    chosen == Some(place.value)
}

/// The name of the volume that admission adds to a pod, which is random.
pub(crate) fn token_volume(object: &Value) -> Option<&str> {
    let mut names = items(&object["spec"]["volumes"]).iter().map(|volume| text(&volume["name"]));
    names.find(|name| name.starts_with("kube-api-access-"))
}

/// The object as if the server had drawn these two values for it.
pub(crate) fn with_identity(object: &Value, uid: &str, volume: &str) -> Value {
    let mut renamed = object.clone();
    for (drawn, wanted) in
        [(object["metadata"]["uid"].as_str(), uid), (token_volume(object), volume)]
    {
        if let Some(drawn) = drawn {
            json::replace_text(&mut renamed, drawn, wanted);
        }
    }
    renamed
}

/// A quantity's value. Exact enough for the round amounts that the generator writes.
pub(crate) fn magnitude(amount: &str) -> Option<f64> {
    let digits = amount.trim_end_matches(char::is_alphabetic);
    let power =
        |units: &str, unit: &str| units.find(unit).and_then(|index| i32::try_from(index).ok());
    let number: f64 = digits.parse().ok()?;
    let scaled = match &amount[digits.len()..] {
        "" => number,
        unit if unit.ends_with('i') => number * 1024_f64.powi(power(" KMGTPE", &unit[..1])?),
        unit => number * 1000_f64.powi(power("num kMGTPE", unit)? - 3),
    };
    Some((scaled * 1e6).round() / 1e6)
}
