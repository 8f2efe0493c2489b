//! Finds the objects in an answer as it streams by, so that no list is ever in memory whole.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::View;

/// etcd holds no object of a fifth of this.
const LARGEST_OBJECT: usize = 8 * 1024 * 1024;
/// With its quote, it does not match the annotation's entry in managedFields.
const MARK: &[u8] = b"\"permadiff/echo\"";

/// How deep the objects lie in an answer's JSON.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::proxy) enum Framing {
    Object = 0,
    /// `{"type": "ADDED", "object": {...}}`, again and again.
    Watch = 1,
    /// `{"items": [{...}, {...}]}`.
    List = 2,
}

/// A stretch of an answer. Together, in order, they are all of it.
pub(in crate::proxy) enum Piece<'a> {
    Object(&'a [u8]),
    Between(&'a [u8]),
    /// The beginning of an object that is too large to hold. Its rest follows as `Between`.
    TooLarge(&'a [u8]),
}

pub(in crate::proxy) struct Splitter {
    framing: Framing,
    depth: usize,
    in_string: bool,
    after_backslash: bool,
    in_object: bool,
    /// What earlier chunks had of that object.
    held: Vec<u8>,
}

impl Splitter {
    pub fn new(framing: Framing) -> Self {
        let held = Vec::new();
        Self { framing, depth: 0, in_string: false, after_backslash: false, in_object: false, held }
    }

    pub fn feed(&mut self, mut chunk: &[u8], mut visit: impl FnMut(Piece<'_>)) {
        while let Some(edge) = self.next_edge(chunk) {
            let (piece, rest) = chunk.split_at(edge);
            chunk = rest;
            self.in_object = !self.in_object;
            if self.in_object {
                visit(Piece::Between(piece));
            } else if self.held.is_empty() {
                visit(Piece::Object(piece));
            } else {
                self.held.extend_from_slice(piece);
                visit(Piece::Object(&std::mem::take(&mut self.held)));
            }
        }
        if !self.in_object {
            return visit(Piece::Between(chunk));
        }
        self.held.extend_from_slice(chunk);
        if self.held.len() > LARGEST_OBJECT {
            self.in_object = false;
            visit(Piece::TooLarge(&std::mem::take(&mut self.held)));
        }
    }

    /// What is left of an answer that ended inside an object.
    pub fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }

    /// The offset at which the next object starts, or the present one ends.
    fn next_edge(&mut self, bytes: &[u8]) -> Option<usize> {
        let level = self.framing as usize;
        let mut offset = 0;
        while let Some(&byte) = bytes.get(offset) {
            offset += 1;
            match byte {
                _ if self.after_backslash => self.after_backslash = false,
                b'"' => self.in_string = !self.in_string,
                b'\\' => self.after_backslash = self.in_string,
                _ if self.in_string => {
                    let plain = bytes[offset..].iter().take_while(|b| !matches!(b, b'"' | b'\\'));
                    offset += plain.count();
                }
                b'{' if self.depth == level && !self.in_object => return Some(offset - 1),
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => {
                    self.depth = self.depth.saturating_sub(1);
                    if self.depth == level && self.in_object {
                        return Some(offset);
                    }
                }
                _ => {}
            }
        }
        None
    }
}

pub(in crate::proxy) fn may_have_echo(object: &[u8]) -> bool {
    memchr::memmem::find(object, MARK).is_some()
}

#[derive(Serialize)]
#[serde(untagged)]
enum Member<'a> {
    Raw(&'a RawValue),
    Parsed(&'a Value),
    Members(BTreeMap<&'a str, Member<'a>>),
}

type Members<'a> = BTreeMap<&'a str, &'a RawValue>;

/// Appends the view of a stored object to `output`, and returns that view without its status and
/// managedFields. No edit can touch those, and they are most of the text, so they are only copied.
pub(in crate::proxy) fn show(object: &[u8], output: &mut Vec<u8>) -> serde_json::Result<View> {
    let mut members: Members<'_> = serde_json::from_slice(object)?;
    let status = members.remove("status");
    let mut metadata: Members<'_> =
        serde_json::from_str(members.remove("metadata").map_or("{}", RawValue::get))?;
    let managed_fields = metadata.remove("managedFields");
    let mut parsed = parse(members)?;
    parsed["metadata"] = parse(metadata)?;

    let view = View::of(parsed);
    let metadata = join(&view.object["metadata"], "managedFields", managed_fields);
    let mut members = join(&view.object, "status", status);
    members.insert("metadata", Member::Members(metadata));
    serde_json::to_writer(output, &members)?;
    Ok(view)
}

fn parse(members: Members<'_>) -> serde_json::Result<Value> {
    let member = |(key, raw): (&str, &RawValue)| {
        serde_json::from_str::<Value>(raw.get()).map(|value| (key.to_owned(), value))
    };
    members.into_iter().map(member).collect()
}

fn join<'a>(
    parsed: &'a Value,
    key: &'a str,
    raw: Option<&'a RawValue>,
) -> BTreeMap<&'a str, Member<'a>> {
    let parsed = parsed.as_object().into_iter().flatten();
    let parsed = parsed.map(|(key, value)| (key.as_str(), Member::Parsed(value)));
    parsed.chain(raw.map(|raw| (key, Member::Raw(raw)))).collect()
}
