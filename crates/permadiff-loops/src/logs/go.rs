//! Go's names for fields and its ways of printing values, turned into JSON's.

use permadiff::{Path, Segment};
use serde_json::{Map, Value};

const MAX_DEPTH: usize = 32;

/// Structs whose fields JSON writes as their parent's.
const EMBEDDED: &[&str] =
    &["TypeMeta", "VolumeSource", "Handler", "ProbeHandler", "LocalObjectReference"];

fn json_name(go: &str) -> String {
    match go {
        "ObjectMeta" => return "metadata".to_owned(),
        "DeprecatedServiceAccount" => return "serviceAccount".to_owned(),
        _ => {}
    }
    // The last capital of a leading acronym begins the next word: DNSPolicy, but TLS.
    let capitals = go.bytes().take_while(u8::is_ascii_uppercase).count();
    let lowered = if capitals > 1 && capitals < go.len() { capitals - 1 } else { capitals };
    go[..lowered].to_ascii_lowercase() + &go[lowered..]
}

/// Reads a path such as `Spec.Containers[0].Resources.Limits["cpu"]`, under the fields of `base`.
pub(super) fn path(base: &[&str], go: &str) -> Option<Path> {
    let field = |name: &str| Segment::Field(name.to_owned().into());
    let mut segments: Vec<Segment> = base.iter().map(|name| field(name)).collect();
    let mut rest = go;
    while !rest.is_empty() {
        if let Some(inside) = rest.strip_prefix('[') {
            let (key, after) = inside.split_once(']')?;
            // solr-operator v0.2 prints a stray parenthesis after the index.
            let key = key.trim_end_matches(')');
            segments
                .push(key.parse().map_or_else(|_| field(key.trim_matches('"')), Segment::Index));
            rest = after;
        } else {
            let (name, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
            if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                return None;
            }
            let in_template = match segments.as_slice() {
                [.., last] if *last == field("template") => true,
                [.., list, Segment::Index(_)] => *list == field("volumeClaimTemplates"),
                _ => false,
            };
            if in_template && matches!(name, "Name" | "Labels" | "Annotations") {
                segments.push(field("metadata"));
            }
            if !EMBEDDED.contains(&name) {
                segments.push(field(&json_name(name)));
            }
            rest = after;
        }
        rest = rest.strip_prefix('.').unwrap_or(rest);
    }
    (!segments.is_empty()).then(|| segments.into_iter().collect())
}

/// Reads what `%#v` or a Kubernetes type's `String` method prints. Zero values come out as null,
/// and what cannot be read stays text.
pub(super) fn value(text: &str) -> Value {
    let mut parser = Parser { rest: text.trim() };
    parser.value(0).filter(|_| parser.rest.is_empty()).unwrap_or_else(|| text.into())
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn eat(&mut self, prefix: &str) -> bool {
        let rest = self.rest.strip_prefix(prefix);
        self.rest = rest.map_or(self.rest, str::trim_start);
        rest.is_some()
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        if depth > MAX_DEPTH {
            return None;
        }
        if self.rest.starts_with('"') {
            return Some(self.quoted()?)
                .map(|text| if text.is_empty() { Value::Null } else { text.into() });
        }
        if self.eat("(missing)") {
            return Some(Value::Null);
        }
        let is_pointer = self.eat("&") || self.eat("*");
        if self.eat("(*") {
            self.rest = &self.rest[self.rest.find(')')? + 1..];
        }
        let in_type = |c: char| c.is_ascii_alphanumeric() || "[]._*".contains(c);
        let (type_name, after) =
            self.rest.split_at(self.rest.find(|c| !in_type(c)).unwrap_or(self.rest.len()));
        if after.starts_with('{') && !type_name.is_empty() {
            self.rest = after;
            return self.composite(type_name, is_pointer, depth);
        }
        if let Some(inside) = after.strip_prefix('(') {
            let (converted, rest) = inside.split_once(')')?;
            self.rest = rest;
            return Some(scalar(converted, is_pointer));
        }
        let word = self.bare_word();
        Some(match word.strip_prefix('[').and_then(|list| list.strip_suffix(']')) {
            Some("") => Value::Null,
            Some(items) if !items.starts_with(']') => items.split(' ').map(Value::from).collect(),
            _ => scalar(&word, is_pointer),
        })
    }

    fn composite(&mut self, type_name: &str, is_pointer: bool, depth: usize) -> Option<Value> {
        let (mut items, mut fields) = (Vec::new(), Map::new());
        let is_map = type_name.starts_with("map[") || type_name.ends_with("ResourceList");
        self.eat("{");
        while !self.eat("}") {
            if self.rest.is_empty() {
                return None;
            } else if type_name.starts_with("[]") {
                let before = self.rest.len();
                items.push(self.value(depth + 1)?);
                (self.rest.len() < before).then_some(())?;
            } else {
                let (key, rest) = self.rest.split_once(':')?;
                self.rest = rest.trim_start();
                match self.value(depth + 1)? {
                    Value::Null => {}
                    Value::Object(inner) if EMBEDDED.contains(&key) => fields.extend(inner),
                    value if is_map => drop(fields.insert(key.trim_matches('"').to_owned(), value)),
                    value => drop(fields.insert(json_name(key), value)),
                }
            }
            self.eat(",");
        }
        Some(match (items.is_empty(), fields.is_empty() && !is_pointer) {
            (false, _) => items.into(),
            (true, false) => fields.into(),
            (true, true) => Value::Null,
        })
    }

    fn quoted(&mut self) -> Option<String> {
        let (text, rest) = unquote(&self.rest[1..]);
        self.rest = rest?;
        Some(text)
    }

    /// Up to the comma or brace that ends this value.
    fn bare_word(&mut self) -> String {
        let mut depth = 0usize;
        let end = self.rest.find(|c| {
            let ends = depth == 0 && matches!(c, ',' | '}');
            match c {
                '{' | '[' => depth += 1,
                '}' | ']' => depth = depth.saturating_sub(1),
                _ => {}
            }
            ends
        });
        let (word, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        word.to_owned()
    }
}

fn scalar(word: &str, is_pointer: bool) -> Value {
    // An IntOrString prints as its three fields.
    let port = word
        .strip_prefix("{0 ")
        .or(word.strip_prefix("{1 0 "))
        .map(|rest| rest.trim_end_matches([' ', '}']));
    match port.unwrap_or(word).parse::<Value>() {
        _ if matches!(word, "" | "nil" | "<nil>") => Value::Null,
        Ok(value) if !is_pointer && (value == 0 || value == false) => Value::Null,
        Ok(value) => value,
        Err(_) => port.unwrap_or(word).into(),
    }
}

/// Reads a Go string from just after its opening quote. Also returns what follows the closing
/// quote, if there is one.
pub(super) fn unquote(text: &str) -> (String, Option<&str>) {
    let mut unquoted = String::new();
    let mut characters = text.char_indices();
    while let Some((index, character)) = characters.next() {
        match character {
            '"' => return (unquoted, Some(&text[index + 1..])),
            '\\' => match characters.next().map(|(_, escaped)| escaped) {
                Some('n') => unquoted.push('\n'),
                Some('t') => unquoted.push('\t'),
                Some(escaped @ ('"' | '\\')) => unquoted.push(escaped),
                other => unquoted.extend(['\\'].into_iter().chain(other)),
            },
            _ => unquoted.push(character),
        }
    }
    (unquoted, None)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn paths() {
        for (go, expected) in [
            ("Template.Spec.DNSPolicy", "spec.template.spec.dnsPolicy"),
            ("Template.Annotations[\"a.b/c\"]", "spec.template.metadata.annotations[\"a.b/c\"]"),
            ("Containers[1)].Resources.Requests[cpu]", "spec.containers[1].resources.requests.cpu"),
            ("Volumes[0].VolumeSource.ConfigMap", "spec.volumes[0].configMap"),
            ("TLS", "spec.tls"),
        ] {
            assert_eq!(path(&["spec"], go).unwrap().to_string(), expected);
        }
        for nothing in ["two words", "", "TypeMeta"] {
            assert_eq!(path(&[], nothing), None);
        }
    }

    #[test]
    fn values() {
        for (go, expected) in [
            ("&int32(0)", json!(0)),
            ("(*int64)(nil)", json!(null)),
            ("[]v1.Toleration{}", json!(null)),
            ("[]v1.EnvVar[3]", json!("[]v1.EnvVar[3]")),
            ("\"a\\\"b\"", json!("a\"b")),
            (r#"map[string]string{"a":"b", "c":"d"}"#, json!({"a": "b", "c": "d"})),
            (
                "&SecurityContext{Capabilities:&Capabilities{Add:[],Drop:[A B],},Privileged:*false,RunAsUser:nil,}",
                json!({"capabilities": {"drop": ["A", "B"]}, "privileged": false}),
            ),
            (
                "&Probe{Handler:Handler{HTTPGet:&HTTPGetAction{Path:/up,Port:{0 80 },Host:,HTTPHeaders:[]HTTPHeader{},},},PeriodSeconds:5,TimeoutSeconds:0,}",
                json!({"httpGet": {"path": "/up", "port": 80}, "periodSeconds": 5}),
            ),
            ("&Probe{Handler:Handler{", json!("&Probe{Handler:Handler{")),
        ] {
            assert_eq!(value(go), expected, "{go}");
        }
    }
}
