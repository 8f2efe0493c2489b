//! The judge's own test of whether two objects mean the same. It shares no code with permadiff's.
//!
//! It works on the server's answers, which already have their defaults. It adds the equivalences
//! that the server does not apply: list order, the spelling of quantities, and empty structs.

use std::sync::LazyLock;

use serde_json::{Map, Value};

use crate::json::{self, items, text};
use crate::openapi::{OpenApi, Place};
use crate::table::{Entry, Table};

/// The name of the other field manager, and of each annotation and container that it adds.
pub(crate) const FOREIGN: &str = "foreign";

/// Fields for which the server picks a value at create, and then keeps it.
const ALLOCATED: &[&str] =
    &["clusterIP", "clusterIPs", "healthCheckNodePort", "ipFamilies", "ipFamilyPolicy", "nodePort"];

/// The server stores any order and any empty struct as sent, so these facts come from the table.
static UNORDERED: LazyLock<Vec<Entry>> = LazyLock::new(|| Table::load().stating(&["unordered"]));
static EMPTY_MEANS_ABSENT: LazyLock<Vec<Entry>> =
    LazyLock::new(|| Table::load().stating(&["empty-means-absent"]));

/// Two objects mean the same if their normal forms are equal.
pub(crate) struct Equality<'a> {
    openapi: &'a OpenApi,
    /// The version that the owner wrote last.
    pub(crate) previous: &'a Value,
}

impl<'a> Equality<'a> {
    pub(crate) fn new(openapi: &'a OpenApi, previous: &'a Value) -> Self {
        Self { openapi, previous }
    }

    /// `stored`, sorted and without all that is irrelevant to an owner who wants `desired`.
    pub(crate) fn normal_form(&self, stored: &Value, desired: &Value) -> Value {
        let mut object = with_generated_names(stored, "uid", "kube-api-access");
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
        // Such a Job ends at its first success, whether or not `completions` was defaulted to 1.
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
            if is_irrelevant(place, value) || self.is_allocated(place, &snapshot, desired) {
                json::set(&mut object, &place.pointer, Value::Null);
            }
        }
        object
    }

    /// Whether the server allocated this value and keeps it, although desired does not set it.
    fn is_allocated(&self, place: &Place, stored: &Value, desired: &Value) -> bool {
        let was_withgenerated = || {
            let is_released = place.pointer.ends_with("/nodePort")
                && desired["spec"]["allocateLoadBalancerNodePorts"] == false;
            (is_released || place.pointer == "/spec/ipFamilyPolicy")
                && asks_for(self.previous, place, stored)
        };
        place.trail.last().is_some_and(|id| {
            ALLOCATED.contains(&id.1) || *id == ("resource/v1/DeviceTaint", "timeAdded")
        }) && !place.value.is_array()
            && place.value != "None"
            && !asks_for(desired, place, stored)
            && !was_withgenerated()
    }

    /// A create copies the template's labels to an object that has none. An update does not.
    fn drop_copied_labels(&self, object: &mut Value, desired: &Value) {
        let copied = object["spec"]["template"]["metadata"]["labels"].clone();
        let sets_labels = !json::is_zero(&desired["metadata"]["labels"]);
        if let Some(labels) = object["metadata"]["labels"].as_object_mut() {
            labels.retain(|key, value| match sets_labels {
                true => !key.ends_with("controller-uid") && !key.ends_with("job-name"),
                false => {
                    self.previous["metadata"]["labels"][key] == *value && copied[key] != *value
                }
            });
        }
    }
}

fn normalise(place: &Place, value: &mut Value) {
    match value {
        Value::String(amount) if text(&place.schema["$ref"]).ends_with("/Quantity") => {
            *value = quantity_value(amount).map_or(Value::Null, Value::from);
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

/// Admission adds these unless the pod tolerates every taint, and no update can remove them.
fn drop_default_tolerations(pod: &mut Value, desired: &Value) {
    const KEYS: [&str; 2] = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];
    let asked_for =
        |key: &Value| items(&desired["spec"]["tolerations"]).iter().any(|own| own["key"] == *key);
    if let Some(tolerations) = pod["spec"]["tolerations"].as_array_mut() {
        tolerations.retain(|each| !KEYS.contains(&text(&each["key"])) || asked_for(&each["key"]));
    }
}

/// Only a create merges a pod's labels into the selectors that have `matchLabelKeys`.
fn drop_merged_labels(term: &mut Value) {
    let keys = [items(&term["matchLabelKeys"]), items(&term["mismatchLabelKeys"])].concat();
    if !keys.is_empty() {
        let mut own = items(&term["labelSelector"]["matchExpressions"]).to_vec();
        own.retain(|expression| !keys.contains(&expression["key"]));
        json::set(term, "/labelSelector/matchExpressions", own.into());
    }
}

fn is_irrelevant(place: &Place, value: &Value) -> bool {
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
            || EMPTY_MEANS_ABSENT.iter().any(|entry| entry.is_about_type(type_name))
    };
    let is_empty = (value.is_object() || value.is_array()) && json::is_zero(value);
    key == FOREIGN
        || value["name"] == FOREIGN
        || (is_annotation && is_bookkeeping)
        || (is_field && (value.is_null() || (is_empty && empty_is_absent())))
}

fn asks_for(desired: &Value, place: &Place, stored: &Value) -> bool {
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

/// The random name of the service account token's volume, which admission adds to a pod.
pub(crate) fn token_volume(object: &Value) -> Option<&str> {
    let mut names = items(&object["spec"]["volumes"]).iter().map(|volume| text(&volume["name"]));
    names.find(|name| name.starts_with("kube-api-access-"))
}

/// The object with its uid and its token volume's name replaced, wherever they appear.
pub(crate) fn with_generated_names(object: &Value, uid: &str, volume: &str) -> Value {
    let mut renamed = object.clone();
    for (generated, wanted) in
        [(object["metadata"]["uid"].as_str(), uid), (token_volume(object), volume)]
    {
        if let Some(generated) = generated {
            json::replace_text(&mut renamed, generated, wanted);
        }
    }
    renamed
}

/// A quantity's value. Exact enough for the round amounts that the generator writes.
pub(crate) fn quantity_value(amount: &str) -> Option<f64> {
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
