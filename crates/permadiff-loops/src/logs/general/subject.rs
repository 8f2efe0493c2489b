//! Finds the object that a record is about, in its message or else in its fields.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::wording::{self, Action};
use crate::finding::ObjectId;
use crate::logs::members::{Members, text};
use crate::logs::record::Record;
use crate::logs::{kinds, pattern};

/// The kind of an object whose kind the log leaves out.
const SOME_KIND: &str = "Object";

/// The longest name that Kubernetes allows.
const MAX_NAME_BYTES: usize = 253;

// Keys are compared as `plain_key` gives them.
const KIND_KEYS: &[&str] =
    &["kind", "gvk", "resourcekind", "objectkind", "resourcetype", "objecttype", "type"];
const REFERENCE_KEYS: &[&str] = &["resource", "object", "obj", "involvedobject"];
const NAME_KEYS: &[&str] = &["resourcename", "objectname", "resource", "object", "obj"];
const OWNER_KEYS: &[&str] = &[
    "requestname",
    "request",
    "key",
    "namespacedname",
    "application",
    "app",
    "cluster",
    "instance",
];

/// Words that follow a kind, and are not its name.
const NOT_NAMES: &str = "a according after already and annotations are as at because before but by changed changes \
    config configuration created data definition deleted detected diff differs does due failed field for from has have \
    if image in is labels must name needs not now of on path pods replicas required resource resources restart rollout since so \
    spec status success template that the to update updated using via was which will with";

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
        let fields = Fields::new(&record.fields);
        let owner = owner(record, &fields, headline);
        let headline = CONTEXT.replace(headline, "");
        let headline = JOINED.replace_all(&headline, ": $1");
        let has_name =
            fields.0.iter().any(|(key, _)| key.ends_with("name") || kinds::builtin(key).is_some());
        let mut subject = mention(&headline, owner.is_none() && !has_name);
        if subject.name.is_none() {
            subject.complete(&fields, owner.as_ref());
        }
        // kubectl prints a kind in lower case.
        if let Some(stated) =
            fields.text("kind").and_then(Self::of_kind).filter(|it| it.is_like(&subject))
        {
            subject.kind = stated.kind;
        }
        subject.api_version = subject.api_version.or_else(|| {
            let is_same = fields.text("kind") == subject.kind.as_deref();
            fields.text("apiversion").filter(|_| is_same).map(str::to_owned)
        });
        let own = subject.kind.as_ref().and_then(|kind| {
            let keyed = fields.get(&plain_key(kind)).and_then(Self::named);
            keyed
                .and_then(|it| it.namespace)
                .or(fields.text(&plain_key(&format!("{kind}namespace"))).map(str::to_owned))
        });
        let of_owner = owner.as_ref().and_then(|owner| owner.namespace.clone());
        subject.namespace = subject.namespace.or(own).or(fields.namespace()).or(of_owner);
        Self { owner: owner.map(Box::new), ..subject }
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

    /// Takes the kind and the name from the fields.
    fn complete(&mut self, fields: &Fields<'_>, owner: Option<&Self>) {
        let references = REFERENCE_KEYS.iter().filter_map(|key| {
            let value = fields.get(key)?;
            let reference = value
                .as_str()
                .filter(|it| it.starts_with(char::is_uppercase) || it.matches('/').count() == 2);
            reference
                .and_then(Self::of_reference)
                .or(Self::named(value).filter(|it| it.kind.is_some()))
        });
        if let Some(reference) = references.into_iter().find(|it| it.is_like(self)) {
            *self = reference;
            return;
        }
        let stated = KIND_KEYS.iter().find_map(|key| {
            let kind = Self::of_kind(fields.text(key)?)?;
            // A `type` is as often that of an Event or a condition.
            (*key != "type" || kind.api_version.is_some()).then_some(kind)
        });
        let keyed = fields.0.iter().filter(|(_, value)| Self::named(value).is_some());
        let keyed =
            keyed.filter_map(|(key, _)| Self::of_kind(key.strip_suffix("name").unwrap_or(key)));
        // Many programs note the pod and the node that they run on in every record.
        let mut keyed = keyed.filter(|it| {
            it.api_version.is_some() && !matches!(it.kind.as_deref(), Some("Pod" | "Node"))
        });
        let is_stated = stated.as_ref().is_some_and(|stated| stated.is_like(self));
        *self = self.clone().or(stated.or_else(|| keyed.next()).unwrap_or_default());

        let kind = plain_key(self.kind.as_deref().unwrap_or_default());
        let own_keys =
            [format!("{kind}name"), kind.clone()].into_iter().filter(|_| !kind.is_empty());
        let own = own_keys.chain(NAME_KEYS.iter().map(|key| (*key).to_owned()));
        let own = own.filter_map(|key| Self::named(fields.get(&key)?)).find(|it| it.is_like(self));
        let plain = fields.get("name").and_then(Self::named);
        let plain = plain.filter(|it| {
            (is_stated && owner.is_none())
                || it.name.as_deref() != owner.and_then(|owner| owner.name.as_deref())
        });
        *self = self.clone().or(own.or(plain).unwrap_or_default());
    }
}

/// A record's fields, under their plain keys.
struct Fields<'a>(Vec<(String, &'a Value)>);

impl<'a> Fields<'a> {
    fn new(members: &'a Members) -> Self {
        Self(members.iter().map(|(key, value)| (plain_key(key), value)).collect())
    }

    fn get(&self, key: &str) -> Option<&'a Value> {
        self.0.iter().find(|(own, _)| own == key).map(|(_, value)| *value)
    }

    fn text(&self, key: &str) -> Option<&'a str> {
        self.get(key)?.as_str()
    }

    fn namespace(&self) -> Option<String> {
        let keys = ["resourcenamespace", "objectnamespace", "namespace", "ns", "requestnamespace"];
        keys.iter().filter_map(|key| self.text(key)).find(|it| is_name(it)).map(str::to_owned)
    }
}

/// A key in lower case, without a domain or punctuation: `Request.Name` is `requestname`.
pub(super) fn plain_key(key: &str) -> String {
    let letters =
        key.rsplit('/').next().unwrap_or_default().chars().filter(char::is_ascii_alphanumeric);
    letters.map(|letter| letter.to_ascii_lowercase()).collect()
}

fn is_name(text: &str) -> bool {
    let is_allowed =
        |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.:".contains(&byte);
    text.len() <= MAX_NAME_BYTES
        && text.bytes().all(is_allowed)
        && text.contains(char::is_alphabetic)
}

fn owner(record: &Record, fields: &Fields<'_>, headline: &str) -> Option<Subject> {
    if let Some((_, [kind, name])) = CONTEXT.captures(headline).map(|found| found.extract()) {
        return Some(Subject::of_name(name)?.or(Subject::of_kind(kind).unwrap_or_default()));
    }
    let stated = fields.text("controllerkind").or(fields.text("reconcilerkind"));
    let managed = fields.text("controller").and_then(|it| it.strip_prefix("managed/"));
    let kind = stated.or(managed).and_then(Subject::of_kind).unwrap_or_default();
    let keys = stated.map(plain_key).into_iter().chain(stated.map(|_| "name".to_owned()));
    let mut keys = keys.chain(OWNER_KEYS.iter().map(|key| (*key).to_owned()));
    if let Some(name) = keys.find_map(|key| Subject::named(fields.get(&key)?)) {
        return Some(name.or(kind));
    }
    // Otherwise the key is the resource's kind, as in `"vmagent": "scraper"` or `"es_name": "logs"`.
    let logger = record.logger.as_deref().map(plain_key).unwrap_or_default();
    record.fields.iter().find_map(|(key, value)| {
        let plain = plain_key(key);
        let stem = plain.strip_suffix("name").unwrap_or(&plain);
        let is_reserved = [
            "",
            "controller",
            "logger",
            "caller",
            "component",
            "source",
            "file",
            "resource",
            "object",
            "obj",
        ]
        .contains(&stem);
        let name =
            Subject::named(value).filter(|_| !is_reserved && kinds::builtin(stem).is_none())?;
        let is_kind = logger.contains(stem) && stem.len() > 3;
        let is_qualified = name.namespace.is_some() && !stem.contains("version");
        let kind = Subject::of_kind(key).filter(|_| is_kind && stem == plain);
        (is_kind || is_qualified || key.ends_with("_name"))
            .then(|| name.or(kind.unwrap_or_default()))
    })
}

/// The object that a message names. Any word after a kind is taken for a name only if the message
/// `is_alone`, with no field that could hold one.
fn mention(headline: &str, is_alone: bool) -> Subject {
    let tokens: Vec<&str> =
        headline.split([' ', '\t', '(', ')']).filter(|it| !it.is_empty()).collect();
    let word = |index: usize| {
        tokens
            .get(index)
            .map_or("", |token| token.trim_matches(|c: char| "\"'`,.:;[]<>\\".contains(c)))
    };
    let is_verb = |index: usize| wording::of_text(word(index)).is_write();
    let namespace_after = |index: usize| {
        let marker = (index..index + 4).find(|at| matches!(word(*at), "namespace" | "-n"))?;
        Some(word(marker + 1).to_owned()).filter(|it| is_name(it))
    };
    let at = |index: usize| {
        let (this, next) = (word(index), word(index + 1));
        let is_capitalised = this.starts_with(char::is_uppercase);
        if let Some(reference) = Subject::of_reference(this) {
            let is_outcome = this.contains('.')
                && wording::of_text(next) != Action::Other
                && next.ends_with("ed");
            return (is_capitalised || reference.api_version.is_some() || is_outcome)
                .then_some(reference);
        }
        if next == "of" && matches!(word(index + 2), "type" | "Type" | "kind") {
            return Some(Subject::of_name(this)?.or(Subject::of_kind(word(index + 3))?));
        }
        if this.contains('-')
            && kinds::builtin(next).is_some()
            && index > 0
            && (is_verb(index - 1) || word(index - 1) == "the")
        {
            return Some(Subject::of_name(this)?.or(Subject::of_kind(next)?));
        }
        let kind = Subject::of_kind(this).filter(|_| !this.contains('.') || this.contains("v1"))?;
        let is_camel_case = is_capitalised
            && this[1..].contains(char::is_uppercase)
            && this.contains(char::is_lowercase);
        let is_noun =
            is_capitalised && !this.ends_with("ing") && !this.ends_with("ed") && !is_verb(index);
        let is_subject = next.contains('/') || (index == 0 && matches!(next, "must" | "needs"));
        let follows_verb = index > 0 && is_verb(index - 1);
        (kind.api_version.is_some() || is_camel_case || (is_noun && (is_subject || follows_verb)))
            .then_some(())?;

        let index = index + 1 + usize::from(matches!(next, "named" | "resource" | "object"));
        let is_plain = word(index).bytes().all(|byte| byte.is_ascii_lowercase());
        let is_marked = tokens.get(index).is_some_and(|it| it.contains(['"', '\'']))
            || namespace_after(index).is_some();
        let is_english = NOT_NAMES.split(' ').any(|it| it == word(index))
            || (!is_marked && ["ed", "ly"].iter().any(|ending| word(index).ends_with(ending)));
        let name = Subject::of_name(word(index))
            .filter(|_| !is_plain || (!is_english && (is_marked || is_alone)));
        // As in `Update Service success: shop/web` or `Updating Service, name: web`.
        let is_later_name = |at: &usize| {
            word(at - 1) == "name" || (tokens[at - 1].ends_with(':') && word(*at).contains('/'))
        };
        let later =
            || (index..tokens.len()).find(is_later_name).and_then(|at| Subject::of_name(word(at)));
        Some(kind.or(name.or_else(later).unwrap_or_default()))
    };
    let mentions = (0..tokens.len()).filter_map(|index| Some((index, at(index)?)));
    let best =
        mentions.min_by_key(|(index, it)| (it.name.is_none(), *index == 0 || !is_verb(index - 1)));
    best.map_or_else(Subject::default, |(index, it)| Subject {
        namespace: it.namespace.clone().or_else(|| namespace_after(index + 2)),
        ..it
    })
}
