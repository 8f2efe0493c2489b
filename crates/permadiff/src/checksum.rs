//! A checksum of what a ConfigMap means, by which a workload restarts when that changes.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::identity::Identity;
use crate::meaning::fingerprint;
use crate::path::tree::Step;
use crate::rules::cursor::Cursor;
use crate::{Comparer, Error, Rules, json, secret, typed};

impl Comparer {
    /// A checksum of a ConfigMap's files. Put it in an annotation of a pod template, and the pods
    /// restart when a file changes, and only then.
    ///
    /// Metadata does not count, nor does the order of keys, nor whether a file is in `data` or in
    /// `binaryData`. [Rules](Rules) do: an ignored key is left out, and a file that is compared as
    /// `json`, `yaml`, `ini` or the like is summed by its meaning. Later releases give the same sums.
    ///
    /// ```
    /// use permadiff::{Comparer, RuleBuilder, Rules};
    /// use serde_json::json;
    ///
    /// let rule = RuleBuilder::new().compare(r#"data["*.json"]"#.parse()?, "json")?;
    /// let comparer = Comparer::new().rules(Rules::new("operator", [rule]));
    /// let sum = |text| comparer.checksum(&json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"app.json": text}}));
    ///
    /// assert_eq!(sum(r#"{"a": 1, "b": 2}"#)?, sum(r#"{"b":2,"a":1}"#)?);
    /// assert_ne!(sum(r#"{"a": 1, "b": 2}"#)?, sum(r#"{"a": 1}"#)?);
    /// # Ok::<(), permadiff::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the object is not a valid ConfigMap. A Secret is refused, because whoever may read the pods
    /// could guess a short value from its checksum.
    pub fn checksum(&self, config_map: &impl Serialize) -> Result<String, Error> {
        let object = typed::whole("ConfigMap", config_map)?;
        let identity = Identity::of(&object, &json::NULL)?;
        if identity.is_secret() {
            return Err(Error::new(
                "a Secret has no checksum, since its values could be guessed from one; \
                 put a version in its name, or count its rotations in an annotation of the pods",
            ));
        }
        if (identity.api_version, identity.kind) != ("v1", "ConfigMap") {
            let cause = format!("only a ConfigMap has a checksum, not a {}", identity.kind);
            return Err(Error::new(cause));
        }
        let own_rules = Rules::of_annotation(&object)?;
        let rules = self.rules_for(&json::NULL).chain([&own_rules]);
        let mut rules = Cursor::new(rules, identity, &[&object]);

        let mut sum = 0_u64;
        for field in ["data", "binaryData"] {
            rules.enter(&[Step::Key(field)]);
            for (key, value) in object[field].as_object().into_iter().flatten() {
                rules.enter(&[Step::Key(key)]);
                let in_force = rules.in_force();
                rules.leave();
                if in_force.ignore.is_some() {
                    continue;
                }
                let file = content(field, value)
                    .ok_or_else(|| Error::new(format!("`{key}` in {field} is not a valid file")))?;
                let meaning = (in_force.scalar)
                    .and_then(|(mode, _)| mode.meaning(str::from_utf8(&file).ok()?));
                let hash = xxh3_64(meaning.as_ref().map_or(&file, |text| text.as_bytes()));
                sum = sum.wrapping_add(fingerprint::chain_text(hash, key));
            }
            rules.leave();
        }
        Ok(format!("{sum:016x}"))
    }
}

/// The bytes that a pod reads. The server stores null as empty text.
fn content<'v>(field: &str, value: &'v Value) -> Option<Cow<'v, [u8]>> {
    let text = if value.is_null() { "" } else { value.as_str()? };
    Some(if field == "data" { text.as_bytes().into() } else { secret::decode(text)?.into() })
}
