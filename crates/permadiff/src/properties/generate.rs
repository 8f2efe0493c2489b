//! Seeded objects and edits, drawn from the schema so that they reach every built-in type.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::meaning::Slot;
use crate::schema::{self, Order, Shape};

const KINDS: [(&str, &str); 14] = [
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "DaemonSet"),
    ("batch/v1", "CronJob"),
    ("v1", "Service"),
    ("v1", "ConfigMap"),
    ("v1", "ResourceQuota"),
    ("rbac.authorization.k8s.io/v1", "Role"),
    ("networking.k8s.io/v1", "NetworkPolicy"),
    ("networking.k8s.io/v1", "Ingress"),
    ("autoscaling/v2", "HorizontalPodAutoscaler"),
    ("policy/v1", "PodDisruptionBudget"),
    ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"),
    ("example.com/v1", "Unknown"),
];
/// Each row is one amount.
const QUANTITIES: [[&str; 3]; 4] = [
    ["512Mi", "0.5Gi", "536870912"],
    ["250m", "0.25", "25e-2"],
    ["1k", "1000", "1e3"],
    ["2", "2000m", "2.0"],
];
/// Keys and values that a path has to quote or escape.
const AWKWARD: [&str; 12] =
    ["a.b/c", "*", "**", "a b", "\"", "\\", "[0]", "k=v,w", "é\u{202e}", "\n", "~{?}", "0"];

pub struct Generator(pub Rng);

pub fn root(object: &Value) -> Slot<'static> {
    let text = |key: &str| object[key].as_str().unwrap();
    match schema::builtin(text("apiVersion"), text("kind")) {
        Some(shape) => Slot::root(shape, false),
        None => Slot::root(schema::unknown_kind(), true),
    }
}

/// Calls `visit` on every value that is compared, children first.
pub fn walk(slot: Slot<'_>, value: &mut Value, visit: &mut impl FnMut(Slot<'_>, &mut Value)) {
    let original = value.clone();
    for (key, _) in original.as_object().into_iter().flatten() {
        if let Some((_, inner)) = slot.entry(&original, key) {
            walk(inner, &mut value[key], visit);
        }
    }
    value.as_array_mut().into_iter().flatten().for_each(|item| walk(slot.item(), item, visit));
    visit(slot, value);
}

impl Generator {
    pub fn object(&mut self) -> Value {
        let (api_version, kind) = KINDS[self.0.usize(..KINDS.len())];
        let mut object = json!({"apiVersion": api_version, "kind": kind});
        let slot = root(&object);
        let mut body = self.value(slot, 0);
        if slot.in_custom_resource {
            body["spec"] = self.anything(0);
        }
        body["metadata"]["name"] = "x".into();
        object.as_object_mut().unwrap().append(body.as_object_mut().unwrap());
        object
    }

    fn value(&mut self, slot: Slot<'_>, depth: usize) -> Value {
        match slot.shape {
            Shape::Object(known) => {
                let width = known.get().fields().count();
                let mut fields = Map::new();
                let mut groups = Vec::new();
                for field in known
                    .get()
                    .fields()
                    .filter(|field| !field.is_skipped() && !field.is_conditional())
                {
                    let is_core =
                        field.is_required() || matches!(field.name(), "spec" | "template");
                    let is_wanted = is_core || (depth < 11 && self.0.usize(..width.max(5)) < 4);
                    let is_free = field.one_of().is_none_or(|group| !groups.contains(&group));
                    if let Some((name, inner)) =
                        slot.entry(&Value::Null, field.name()).filter(|_| is_wanted && is_free)
                    {
                        groups.extend(field.one_of());
                        fields.insert(name.to_owned(), self.value(inner, depth + 1));
                    }
                }
                Value::Object(fields)
            }
            Shape::List(_) => {
                (0..self.0.usize(1..4)).map(|_| self.value(slot.item(), depth + 1)).collect()
            }
            Shape::Map(_) => {
                let inner = slot.entry(&Value::Null, "key").unwrap().1;
                (0..self.0.usize(1..4))
                    .map(|_| (self.word(), self.value(inner, depth + 1)))
                    .collect()
            }
            Shape::Quantity | Shape::MilliQuantity => {
                QUANTITIES[self.0.usize(..4)][self.0.usize(..3)].into()
            }
            Shape::Bool => self.0.bool().into(),
            Shape::Number | Shape::IntOrString => self.0.u32(1000..1050).into(),
            Shape::Time | Shape::MicroTime => {
                format!("2026-01-{}T00:00:00Z", self.0.u32(10..29)).into()
            }
            Shape::Bytes => format!("QUJ{}", self.0.alphabetic()).into(),
            Shape::String | Shape::Any => self.word().into(),
        }
    }

    fn anything(&mut self, depth: usize) -> Value {
        match self.0.usize(if depth == 0 {
            0..1
        } else if depth > 3 {
            2..5
        } else {
            0..5
        }) {
            0 => (0..self.0.usize(1..5)).map(|_| (self.word(), self.anything(depth + 1))).collect(),
            1 => (0..self.0.usize(..5)).map(|_| self.anything(depth + 1)).collect(),
            2 => self.0.u32(..3).into(),
            3 => self.0.bool().into(),
            _ => self.word().into(),
        }
    }

    /// Few enough that repeats happen.
    fn word(&mut self) -> String {
        match self.0.usize(..60) {
            awkward if awkward < AWKWARD.len() => AWKWARD[awkward].to_owned(),
            plain => format!("w{plain}"),
        }
    }

    /// Shuffles unordered lists and respells quantities.
    pub fn disguise(&mut self, object: &Value) -> Value {
        let mut object = object.clone();
        walk(root(&object), &mut object, &mut |slot, value| match (slot.shape, &mut *value) {
            (Shape::List(list), Value::Array(items)) if list.order == Order::Unordered => {
                self.0.shuffle(items)
            }
            (Shape::Quantity | Shape::MilliQuantity, Value::String(text)) => {
                if let Some(row) = QUANTITIES.iter().find(|row| row.contains(&text.as_str())) {
                    *value = row[self.0.usize(..3)].into();
                }
            }
            _ => {}
        });
        object
    }

    /// Gives one scalar a value that it had nowhere before.
    pub fn alter(&mut self, object: &Value) -> Option<Value> {
        let fresh = self.0.u32(2000..9000);
        self.at_random(
            object,
            |value| !value.is_object() && !value.is_array(),
            |slot, value| {
                *value = match (slot.shape, &*value) {
                    (_, Value::Bool(flag)) => (!flag).into(),
                    (Shape::Time | Shape::MicroTime, _) => {
                        format!("{fresh}-01-01T00:00:00Z").into()
                    }
                    (_, Value::Number(_)) => fresh.into(),
                    _ => fresh.to_string().into(),
                };
            },
        )
    }

    /// Alters, removes, adds or reorders something, a few times.
    pub fn edit(&mut self, object: &Value) -> Value {
        let mut object = object.clone();
        for _ in 0..self.0.usize(1..5) {
            let mut other = Self(self.0.fork());
            let is_filled = |value: &Value| {
                (value.is_object() || value.is_array()) && !crate::json::is_zero(value)
            };
            let edited = match self.0.usize(..4) {
                0 => self.alter(&object),
                kind => self.at_random(&object, is_filled, |slot, value| {
                    other.restructure(kind, slot, value)
                }),
            };
            object = edited.unwrap_or(object);
        }
        object
    }

    fn restructure(&mut self, kind: usize, slot: Slot<'_>, value: &mut Value) {
        match (kind, value) {
            (1, Value::Array(items)) => drop(items.remove(self.0.usize(..items.len()))),
            (2, Value::Array(items)) => {
                items.insert(self.0.usize(..=items.len()), self.value(slot.item(), 9))
            }
            (_, Value::Array(items)) => self.0.shuffle(items),
            (_, Value::Object(fields)) => {
                let key = fields.keys().nth(self.0.usize(..fields.len())).unwrap().clone();
                if !matches!(key.as_str(), "apiVersion" | "kind" | "metadata" | "name") {
                    fields.remove(&key);
                }
            }
            _ => {}
        }
    }

    fn at_random(
        &mut self,
        object: &Value,
        eligible: impl Fn(&Value) -> bool,
        mut change: impl FnMut(Slot<'_>, &mut Value),
    ) -> Option<Value> {
        let (mut object, mut count) = (object.clone(), 0);
        walk(root(&object), &mut object, &mut |_, value| count += usize::from(eligible(value)));
        let (chosen, mut seen) = (self.0.choice(0..count)?, 0);
        walk(root(&object), &mut object, &mut |slot, value| {
            if eligible(value) {
                if seen == chosen {
                    change(slot, value);
                }
                seen += 1;
            }
        });
        Some(object)
    }
}
