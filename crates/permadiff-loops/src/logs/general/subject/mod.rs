//! Finds the object that a record is about, in its message or else in its fields.

mod fields;
mod mention;

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use self::fields::Fields;
pub(super) use self::fields::plain_key;
use crate::finding::ObjectId;
use crate::logs::members::text;
use crate::logs::record::Record;
use crate::logs::{kinds, pattern};

/// The kind of an object whose kind the log leaves out.
const SOME_KIND: &str = "Object";

/// The longest name that Kubernetes allows.
const MAX_NAME_BYTES: usize = 253;

/// The resource under reconciliation, as in `Kafka(streams/logs): …` or `[streams/logs] …`.
static CONTEXT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"([A-Z]\w+)\(([a-z0-9-]+/[a-z0-9.-]+)\):|^()\[([a-z0-9-]+/[a-z0-9.-]+)\]")
});

/// A prefix that runs into the message, as in `sync():Deployment shop/web`.
static JOINED: LazyLock<Regex> = LazyLock::new(|| pattern(":([A-Z])"));

#[derive(Clone, Debug, Default)]
pub(super) struct Subject {
    pub api_version: Option<String>,
    pub kind: Option<String>,
    pub namespace: Option<String>,
    pub name: Option<String>,
    /// The resource that is being reconciled. It stands in for an object that has no name.
    pub owner: Option<Box<Subject>>,
}

impl Subject {
    pub(super) fn of(record: &Record, headline: &str) -> Self {
        let fields = Fields::new(record);
        let context = CONTEXT.captures(headline).and_then(|found| {
            let (_, [kind, name]) = found.extract();
            Some(Self::of_name(name)?.or(Self::of_kind(kind).unwrap_or_default()))
        });
        let owner = context.or_else(|| fields.owner());
        let headline = CONTEXT.replace(headline, "");
        let headline = JOINED.replace_all(&headline, ": $1");
        let mut subject = mention::find(&headline, owner.is_none() && !fields.may_hold_name());
        let mut owner = owner.map(Box::new).or(subject.owner.take());
        if subject.name.is_none() {
            subject = fields.complete(subject, owner.as_ref().and_then(|it| it.name.as_deref()));
        }
        if subject.name.is_none() && owner.is_none() {
            owner = fields.any_name().or_else(|| mention::quoted_name(&headline)).map(Box::new);
        }
        // A message may have the kind in lower case, as kubectl prints it.
        if let Some(stated) =
            fields.text("kind").and_then(Self::of_kind).filter(|it| it.is_like(&subject))
        {
            let api_version = fields.text("apiversion").filter(|it| it.len() < MAX_NAME_BYTES);
            subject.api_version = subject.api_version.or(api_version.map(str::to_owned));
            subject.kind = stated.kind;
        }
        let of_owner = owner.as_ref().and_then(|owner| owner.namespace.clone());
        let namespace = subject.namespace.take().or(fields.namespace(&subject)).or(of_owner);
        Self { namespace, owner, ..subject }
    }

    /// The object that a manifest, or a part of one, describes.
    pub(super) fn of_object(object: &Value) -> Self {
        let owned = |value: &Value| value.as_str().filter(|it| is_name(it)).map(str::to_owned);
        let kind = object["kind"].as_str().and_then(Self::of_kind).unwrap_or_default();
        let api_version = object["apiVersion"].as_str().filter(|it| it.len() < MAX_NAME_BYTES);
        Self {
            api_version: api_version.map(str::to_owned).or(kind.api_version),
            namespace: owned(&object["metadata"]["namespace"]),
            name: owned(&object["metadata"]["name"]),
            ..kind
        }
    }

    /// Reads `Deployment`, `*v1.Deployment`, `deployment.apps` or `apps/v1, Kind=Deployment`.
    pub(super) fn of_kind(text: &str) -> Option<Self> {
        let stated = text.split_once(", Kind=").or(text.split_once(", kind="));
        let is_go_type = text.starts_with(['*', '&']) || text.starts_with("v1");
        let kind = match stated {
            Some((_, kind)) => kind,
            None if is_go_type => text.rsplit('.').next()?,
            None => text.split('.').next()?,
        };
        let (api_version, kind) = match (kinds::builtin(kind), stated) {
            _ if kind.is_empty()
                || kind.len() > 63
                || !kind.bytes().all(|it| it.is_ascii_alphanumeric()) =>
            {
                return None;
            }
            (Some((api_version, kind)), _) => (Some(api_version), kind),
            (None, Some((api_version, _))) => {
                (Some(api_version.trim_start_matches("managed/")), kind)
            }
            (None, None) => (None, kind),
        };
        let api_version = api_version.filter(|it| it.len() < MAX_NAME_BYTES).map(str::to_owned);
        Some(Self { api_version, kind: Some(kind.to_owned()), ..Self::default() })
    }

    /// Reads `Kind/namespace/name` or `kind.group/name`.
    pub(super) fn of_reference(text: &str) -> Option<Self> {
        let (kind, name) = text.split_once('/')?;
        let (kind, name) = (Self::of_kind(kind)?, Self::of_name(name)?);
        Some(name.or(kind))
    }

    /// Reads `name` or `namespace/name`.
    fn of_name(text: &str) -> Option<Self> {
        let (namespace, name) = text.split_once('/').unwrap_or(("", text));
        (is_name(name) && (namespace.is_empty() || is_name(namespace))).then(|| Self {
            namespace: Some(namespace.to_owned()).filter(|it| !it.is_empty()),
            name: Some(name.to_owned()),
            ..Self::default()
        })
    }

    /// Reads a name, or a map with one.
    fn named(value: &Value) -> Option<Self> {
        let Some(members) = value.as_object() else { return Self::of_name(value.as_str()?) };
        let part = |key: &str, go: &str| text(members, key).or(text(members, go));
        let namespace = part("namespace", "Namespace").unwrap_or_default();
        let name = Self::of_name(&format!("{namespace}/{}", part("name", "Name")?))?;
        Some(name.or(Self::of_object(value)))
    }

    /// Takes what it lacks from another description of the object.
    pub(super) fn or(self, other: Self) -> Self {
        let is_alike = self.is_like(&other);
        Self {
            api_version: self.api_version.or(other.api_version.filter(|_| is_alike)),
            kind: self.kind.or(other.kind),
            namespace: self.namespace.or(other.namespace),
            name: self.name.or(other.name),
            owner: self.owner.or(other.owner),
        }
    }

    /// Whether the two do not disagree about the kind.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let kinds = self.kind.as_ref().zip(other.kind.as_ref());
        kinds.is_none_or(|(a, b)| a.eq_ignore_ascii_case(b))
    }

    pub(super) fn owner_name(&self) -> Option<&str> {
        self.owner.as_ref()?.name.as_deref()
    }

    pub(super) fn id(&self) -> ObjectId {
        let filled = self.clone().or(self.owner.as_deref().cloned().unwrap_or_default());
        ObjectId::new(
            filled.api_version.as_deref().unwrap_or_default(),
            filled.kind.as_deref().unwrap_or(SOME_KIND),
            filled.namespace.as_deref(),
            filled.name.as_deref().unwrap_or_default(),
        )
    }
}

fn is_name(text: &str) -> bool {
    let is_allowed =
        |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.:".contains(&byte);
    text.len() <= MAX_NAME_BYTES
        && text.bytes().all(is_allowed)
        && text.contains(char::is_alphabetic)
}
