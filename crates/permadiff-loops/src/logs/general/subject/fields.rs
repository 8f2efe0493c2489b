//! Finds an object, and the resource that is being reconciled, among a record's fields.

use serde_json::Value;

use super::{Subject, is_name};
use crate::logs::kinds;
use crate::logs::record::Record;

// Keys are compared as `plain_key` gives them.
const KIND_KEYS: &str = "kind gvk resourcekind objectkind resourcetype objecttype type";
const REFERENCE_KEYS: &str = "resource object obj involvedobject";
const NAME_KEYS: &str = "resourcename objectname resource object obj";
const NAMESPACE_KEYS: &str = "resourcenamespace objectnamespace namespace ns requestnamespace";
const OWNER_KEYS: &str = "requestname request key namespacedname application app cluster instance";
/// Keys whose value may look like a name, and is not an owner's.
const RESERVED_KEYS: &str = "controller logger caller component source file resource object obj";

/// A record's fields, under their plain keys.
pub(super) struct Fields<'a> {
    record: &'a Record,
    plain: Vec<(String, &'a Value)>,
}

impl<'a> Fields<'a> {
    pub(super) fn new(record: &'a Record) -> Self {
        Self {
            record,
            plain: record.fields.iter().map(|(key, value)| (plain_key(key), value)).collect(),
        }
    }

    pub(super) fn text(&self, key: &str) -> Option<&'a str> {
        self.get(key)?.as_str()
    }

    pub(super) fn may_hold_name(&self) -> bool {
        self.plain.iter().any(|(key, _)| key.ends_with("name") || kinds::builtin(key).is_some())
    }

    fn get(&self, key: &str) -> Option<&'a Value> {
        self.plain.iter().find(|(own, _)| own == key).map(|(_, value)| *value)
    }

    /// A field about one kind, such as `podName` or `Request.StatefulSet.Name`.
    fn of_kind(&self, subject: &Subject, part: &str) -> Option<&'a Value> {
        let ending = plain_key(subject.kind.as_deref()?);
        let is_meant = |key: &str| {
            let Some(stem) = key.strip_suffix(part) else { return false };
            stem == ending
                || (!part.is_empty() && stem.ends_with(&ending))
                || kinds::builtin(stem).is_some_and(|(_, kind)| kind.eq_ignore_ascii_case(&ending))
        };
        self.plain.iter().find(|(key, _)| is_meant(key)).map(|(_, value)| *value)
    }

    pub(super) fn namespace(&self, subject: &Subject) -> Option<String> {
        let keyed = self.of_kind(subject, "").and_then(Subject::named).and_then(|it| it.namespace);
        let own = self.of_kind(subject, "namespace").and_then(Value::as_str);
        let mut stated =
            own.into_iter().chain(NAMESPACE_KEYS.split(' ').filter_map(|key| self.text(key)));
        keyed.or(stated.find(|it| is_name(it)).map(str::to_owned))
    }

    /// Adds the kind and the name that a message left out.
    pub(super) fn complete(&self, subject: Subject, owner: Option<&str>) -> Subject {
        let mut references = REFERENCE_KEYS.split(' ').filter_map(|key| reference(self.get(key)?));
        if let Some(reference) = references.find(|it| it.is_like(&subject)) {
            return reference;
        }
        let stated = KIND_KEYS.split(' ').find_map(|key| {
            // A `type` is as often that of an Event or a condition.
            Subject::of_kind(self.text(key)?)
                .filter(|kind| key != "type" || kind.api_version.is_some())
        });
        let is_stated = stated.as_ref().is_some_and(|stated| stated.is_like(&subject));
        let subject = subject.or(stated.or_else(|| self.kind_as_key()).unwrap_or_default());

        let own = ["name", ""].into_iter().filter_map(|part| self.of_kind(&subject, part));
        let own = own.chain(NAME_KEYS.split(' ').filter_map(|key| self.get(key)));
        let own = own.filter_map(Subject::named).find(|it| it.is_like(&subject));
        // controller-runtime logs the owner's name under `name`.
        let plain = self.get("name").and_then(Subject::named);
        let plain =
            plain.filter(|it| (is_stated && owner.is_none()) || it.name.as_deref() != owner);
        subject.or(own.or(plain).unwrap_or_default())
    }

    fn kind_as_key(&self) -> Option<Subject> {
        let keys = self.plain.iter().filter(|(_, value)| Subject::named(value).is_some());
        let kinds =
            keys.filter_map(|(key, _)| kinds::builtin(key.strip_suffix("name").unwrap_or(key)));
        // Many programs note the pod and the node that they run on in every record.
        kinds
            .map(|(_, kind)| kind)
            .find(|kind| !matches!(*kind, "Pod" | "Node"))
            .and_then(Subject::of_kind)
    }

    pub(super) fn owner(&self) -> Option<Subject> {
        self.keyed_owner()
            .or_else(|| self.text("objectref").and_then(kube_reference))
            .or_else(|| self.involved_object())
            .or_else(|| self.owner_under_its_kind())
    }

    /// The object that an Event is filed under.
    fn involved_object(&self) -> Option<Subject> {
        self.text("type").filter(|it| matches!(*it, "Normal" | "Warning"))?;
        let kind = self.text("kind").and_then(Subject::of_kind).unwrap_or_default();
        Some(Subject::named(self.get("object")?)?.or(kind))
    }

    fn keyed_owner(&self) -> Option<Subject> {
        let stated = self.text("controllerkind").or(self.text("reconcilerkind"));
        let managed = self.text("controller").and_then(|it| it.strip_prefix("managed/"));
        let kind = stated.or(managed).and_then(Subject::of_kind).unwrap_or_default();
        let own_keys = stated.map(|kind| format!("{} name ", plain_key(kind))).unwrap_or_default();
        let name =
            (own_keys + OWNER_KEYS).split(' ').find_map(|key| Subject::named(self.get(key)?));
        name.map(|name| name.or(kind))
    }

    /// As in `"vmagent": "scraper"`, `"es_name": "logs"` or `"cache": "shop/hot"`.
    fn owner_under_its_kind(&self) -> Option<Subject> {
        let logger = self.record.logger.as_deref().map(plain_key).unwrap_or_default();
        self.record.fields.iter().find_map(|(key, value)| {
            let plain = plain_key(key);
            let stem = plain.strip_suffix("name").unwrap_or(&plain);
            let is_reserved = stem.is_empty()
                || RESERVED_KEYS.split(' ').any(|it| it == stem)
                || kinds::builtin(stem).is_some();
            let name = Subject::named(value).filter(|_| !is_reserved)?;
            let is_kind = logger.contains(stem) && stem.len() > 3;
            let is_qualified = name.namespace.is_some() && !stem.contains("version");
            let kind = Subject::of_kind(key).filter(|_| is_kind && stem == plain);
            (is_kind || is_qualified || key.ends_with("_name"))
                .then(|| name.or(kind.unwrap_or_default()))
        })
    }

    /// A name under a built-in kind, which may stand in where nothing else names the object.
    pub(super) fn any_name(&self) -> Option<Subject> {
        Subject::named(self.of_kind(&self.kind_as_key()?, "")?)
    }
}

/// Reads `Kind/namespace/name`, or a map with a kind and a name.
fn reference(value: &Value) -> Option<Subject> {
    let text = value
        .as_str()
        .filter(|it| it.starts_with(char::is_uppercase) || it.matches('/').count() == 2);
    text.and_then(Subject::of_reference).or(Subject::named(value).filter(|it| it.kind.is_some()))
}

/// kube-rs prints `Kind.version.group/name.namespace`.
fn kube_reference(text: &str) -> Option<Subject> {
    let (kind, name) = text.split_once('/')?;
    let (name, namespace) = name.rsplit_once('.').unwrap_or((name, ""));
    Subject::of_reference(&format!("{kind}/{namespace}/{name}"))
}

/// A key in lower case, without a domain or punctuation: `Request.Name` is `requestname`.
pub(in crate::logs::general) fn plain_key(key: &str) -> String {
    let letters =
        key.rsplit('/').next().unwrap_or_default().chars().filter(char::is_ascii_alphanumeric);
    letters.map(|letter| letter.to_ascii_lowercase()).collect()
}
