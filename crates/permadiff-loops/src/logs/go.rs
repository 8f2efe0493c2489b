//! Go's names for fields and its quoted strings, turned into JSON's.

use permadiff::{Path, Segment};

/// Structs whose fields JSON writes as their parent's.
pub(super) const EMBEDDED: &[&str] =
    &["TypeMeta", "VolumeSource", "Handler", "ProbeHandler", "LocalObjectReference"];

pub(super) fn json_name(go: &str) -> String {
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
                segments
                    .push(name.parse().map_or_else(|_| field(&json_name(name)), Segment::Index));
            }
            rest = after;
        }
        rest = rest.strip_prefix('.').unwrap_or(rest);
    }
    (!segments.is_empty()).then(|| segments.into_iter().collect())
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
                // go-cmp indents with no-break spaces, at random.
                Some('u') if text[index..].starts_with("\\u00a0") => {
                    unquoted.push(' ');
                    characters.nth(3);
                }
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
    use super::*;

    #[test]
    fn paths() {
        for (go, expected) in [
            ("Template.Spec.DNSPolicy", "spec.template.spec.dnsPolicy"),
            ("Template.Annotations[\"a.b/c\"]", "spec.template.metadata.annotations[\"a.b/c\"]"),
            ("Containers[1)].Resources.Requests[cpu]", "spec.containers[1].resources.requests.cpu"),
            ("Volumes[0].VolumeSource.ConfigMap", "spec.volumes[0].configMap"),
            ("containers.0.image", "spec.containers[0].image"),
            ("TLS", "spec.tls"),
        ] {
            assert_eq!(path(&["spec"], go).unwrap().to_string(), expected);
        }
        for nothing in ["two words", "", "TypeMeta"] {
            assert_eq!(path(&[], nothing), None);
        }
    }
}
