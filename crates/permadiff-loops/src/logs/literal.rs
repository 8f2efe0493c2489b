//! Reads a value as programs print it: by Go's `%#v`, `%+v` or `String`, by go-cmp, by Python, or
//! as JSON that has lost a comma to a diff.

use serde_json::{Map, Value};

use super::go::{EMBEDDED, json_name, unquote};

const MAX_DEPTH: usize = 48;

/// A whole text as one value. What is zero or empty comes out as null, and what cannot be read
/// stays text.
pub(super) fn value(text: &str) -> Value {
    let mut parser = Parser { rest: text.trim(), keeps_empty: false, depth: 0 };
    parser.value(false, false).filter(|_| parser.rest.is_empty()).unwrap_or_else(|| text.into())
}

/// The value at the start of `text`, and what follows it. An empty list or map is kept.
pub(super) fn leading(text: &str) -> Option<(Value, &str)> {
    let mut parser = Parser { rest: text.trim_start(), keeps_empty: true, depth: 0 };
    Some((parser.value(false, true)?, parser.rest))
}

struct Parser<'a> {
    rest: &'a str,
    keeps_empty: bool,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|c| !test(c)).unwrap_or(self.rest.len()))
    }

    /// Passes over blanks, commas, comments and go-cmp's marks for what it left out.
    fn skip(&mut self) {
        loop {
            self.take_while(|c| c.is_whitespace() || c == ',');
            if self.eat("// ") {
                self.take_while(|c| c != '\n');
            } else if !self.eat("...") {
                return;
            }
        }
    }

    /// A zero counts as a value only if it `is_set`, as behind a pointer. A bare word ends at a
    /// blank only if it `is_spaced`, as in the list `[a b]`.
    fn value(&mut self, is_set: bool, is_spaced: bool) -> Option<Value> {
        self.depth += 1;
        let value = (self.depth <= MAX_DEPTH).then(|| self.nested_value(is_set, is_spaced));
        self.depth -= 1;
        value?
    }

    fn nested_value(&mut self, is_set: bool, is_spaced: bool) -> Option<Value> {
        if let Some(text) = self.string() {
            return Some(if text.is_empty() && !is_set { Value::Null } else { text.into() });
        }
        if self.eat("(missing)") {
            return Some(Value::Null);
        }
        if self.eat("&") || self.eat("*") {
            return self.value(true, is_spaced);
        }
        if self.eat("(*") {
            self.take(self.rest.find(')')? + 1);
            return self.value(true, is_spaced);
        }
        // An IntOrString prints as its three fields.
        if self.eat("{0 ") || self.eat("{1 0 ") {
            let port = self.take(self.rest.find('}')? + 1);
            return Some(scalar(port.trim_end_matches([' ', '}']), is_set));
        }
        let start = self.rest;
        let type_name = self.take_while(|c| c.is_ascii_alphanumeric() || "[]._*".contains(c));
        if type_name.ends_with("interface") && !self.eat("{}") {
            self.eat(" {}");
        }
        if type_name.is_empty() || type_name.ends_with(char::is_alphanumeric) {
            if self.eat("{") {
                return self.composite(type_name, "}", is_set);
            } else if self.eat("(") {
                return self.call(type_name, is_set);
            }
        }
        self.rest = start;
        if self.eat("map[") {
            self.composite("map[", "]", is_set)
        } else if self.eat("[") {
            self.composite("[]", "]", is_set)
        } else {
            Some(scalar(self.bare_word(is_spaced), is_set))
        }
    }

    fn string(&mut self) -> Option<String> {
        let rest = self.rest.strip_prefix('s').unwrap_or(self.rest);
        let (text, rest) = if let Some(block) = rest.strip_prefix("\"\"\"\n") {
            let (lines, rest) = block.split_once("\"\"\"")?;
            // go-cmp indents with tabs, so the blanks after them are the text's own.
            let lines = lines.trim_end().lines();
            let lines =
                lines.map(|line| line.rsplit_once('\t').map_or(line.trim_start(), |it| it.1));
            (lines.collect::<Vec<_>>().join("\n"), rest)
        } else if let Some(quoted) = rest.strip_prefix('"') {
            let (text, rest) = unquote(quoted);
            (text, rest?)
        } else {
            let quote = rest.chars().next().filter(|quote| "`'".contains(*quote))?;
            rest[1..].split_once(quote).map(|(text, rest)| (text.to_owned(), rest))?
        };
        self.rest = rest;
        Some(text)
    }

    /// A conversion such as `int32(1)`, or one of go-cmp's `strings.Join` and `Inverse`.
    fn call(&mut self, function: &str, is_set: bool) -> Option<Value> {
        let mut arguments = Vec::new();
        self.skip();
        while !self.eat(")") {
            arguments.push(self.item(is_set, false)?);
            self.skip();
        }
        Some(match (function, arguments.as_slice()) {
            ("strings.Join", [Value::Array(parts), separator]) => {
                let parts: Vec<&str> = parts.iter().filter_map(Value::as_str).collect();
                parts.join(separator.as_str().unwrap_or_default()).into()
            }
            _ => arguments.pop().unwrap_or_default(),
        })
    }

    /// A value that takes up at least one character.
    fn item(&mut self, is_set: bool, is_spaced: bool) -> Option<Value> {
        let before = self.rest.len();
        self.value(is_set, is_spaced).filter(|_| self.rest.len() < before)
    }

    fn composite(&mut self, type_name: &str, end: &str, is_set: bool) -> Option<Value> {
        let (mut items, mut fields) = (Vec::new(), Map::new());
        let is_list = type_name.starts_with("[]");
        let is_map = type_name.starts_with("map[") || type_name.ends_with("ResourceList");
        let is_elided = self.rest.starts_with("...");
        self.skip();
        while !self.eat(end) {
            match if is_list { None } else { self.key() } {
                None => {
                    items.push(self.item(self.keeps_empty && !self.rest.starts_with('{'), true)?)
                }
                Some((key, is_quoted)) => {
                    match self.field(is_quoted && self.keeps_empty, end == "]")? {
                        Value::Null if !is_quoted || !self.keeps_empty => {}
                        Value::Object(inner) if EMBEDDED.contains(&&*key) => fields.extend(inner),
                        value if is_map || is_quoted => drop(fields.insert(key, value)),
                        value => drop(fields.insert(json_name(&key), value)),
                    }
                }
            }
            self.skip();
        }
        Some(match (items.is_empty(), fields.is_empty()) {
            (_, false) => scalar_struct(&fields).unwrap_or(fields.into()),
            (false, _) if items.len() == 4 && is_quantity_format(&items[3]) => items.swap_remove(2),
            (false, _) => items.into(),
            _ if is_elided => Value::Null,
            _ if is_list && self.keeps_empty => items.into(),
            _ if (is_set && !is_list) || (is_map && self.keeps_empty) => fields.into(),
            _ => Value::Null,
        })
    }

    /// Also returns whether the key was quoted.
    fn key(&mut self) -> Option<(String, bool)> {
        let start = self.rest;
        let key = self
            .string()
            .map_or_else(|| (self.take_while(is_in_key).into(), false), |key| (key, true));
        if key.0.is_empty() || !self.eat(":") {
            self.rest = start;
            return None;
        }
        Some(key)
    }

    fn field(&mut self, is_set: bool, is_spaced: bool) -> Option<Value> {
        // `%+v` prints nothing for an empty string.
        if starts_next_field(self.rest) {
            return Some(Value::Null);
        }
        self.take_while(char::is_whitespace);
        self.value(is_set, is_spaced)
    }

    fn bare_word(&mut self, is_spaced: bool) -> &'a str {
        let mut depth = 0usize;
        let end = self.rest.char_indices().find(|&(index, c)| {
            let is_gap = c == ' ' && (is_spaced || starts_next_field(&self.rest[index..]));
            let ends = depth == 0 && (is_gap || ",}])\n".contains(c));
            match c {
                '{' | '[' | '(' => depth += 1,
                '}' | ']' | ')' => depth = depth.saturating_sub(1),
                _ => {}
            }
            ends
        });
        self.take(end.map_or(self.rest.len(), |(index, _)| index))
    }
}

fn is_in_key(c: char) -> bool {
    c.is_ascii_alphanumeric() || "._/-".contains(c)
}

fn starts_next_field(text: &str) -> bool {
    let Some(name) = text.strip_prefix(' ') else { return false };
    name.starts_with(char::is_alphabetic)
        && name.trim_start_matches(|c: char| c.is_ascii_alphanumeric()).starts_with(':')
}

fn scalar(word: &str, is_set: bool) -> Value {
    match word.parse::<Value>() {
        _ if matches!(word, "" | "nil" | "<nil>") => Value::Null,
        Ok(value) if !is_set && (value == 0 || value == false) => Value::Null,
        Ok(value) => value,
        Err(_) => word.into(),
    }
}

fn is_quantity_format(value: &Value) -> bool {
    value == "DecimalSI" || value == "BinarySI"
}

/// A Quantity or an IntOrString, which is a struct in Go and a scalar in JSON.
fn scalar_struct(fields: &Map<String, Value>) -> Option<Value> {
    if !fields.get("format").is_some_and(is_quantity_format) {
        return fields.get("strVal").or(fields.get("intVal")).cloned();
    }
    fields.get("s").cloned().or_else(|| {
        let (amount, scale) = fields.get("i").map(|it| (&it["value"], it["scale"].as_i64()))?;
        Some(match (amount.as_i64()?, scale) {
            (amount, None) => amount.to_string().into(),
            (amount, Some(-3)) => format!("{amount}m").into(),
            (amount, Some(scale)) => format!("{amount}e{scale}").into(),
        })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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
            (
                "{Name:a b Value: Labels:map[x:1 y:z]}",
                json!({"name": "a b", "labels": {"x": 1, "y": "z"}}),
            ),
            (r#"map[string]interface {}{"n": int64(2)}"#, json!({"n": 2})),
            (
                "strings.Join({\n\t\"a\",\n\t... // 9 identical bytes\n\t\"b\",\n}, \"\")",
                json!("ab"),
            ),
            ("(\n\t\"\"\"\n\ta = 1\n\tb = 2\n\t\"\"\"\n)", json!("a = 1\nb = 2")),
            (r#"{i: resource.int64Amount{value: 5, scale: -3}, Format: "DecimalSI"}"#, json!("5m")),
            ("{'spec': {'size': 3}}", json!({"spec": {"size": 3}})),
        ] {
            assert_eq!(value(go), expected, "{go}");
        }
    }
}
