//! Turns a protobuf request body into the JSON that the same client would have sent.
//!
//! Everything here gives `None` rather than lose a field that it does not know.

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::encoding::{WireType, decode_key, decode_varint};
use serde_json::{Map, Value};

use super::messages::{Field, Holder, Message};

const MAGIC: &[u8] = b"k8s\0";
/// Deeper than any built-in type, in case a later one holds itself.
const MOST_LEVELS: usize = 32;

/// Kubernetes' types use no other wire types.
#[derive(Clone, Copy)]
enum Raw<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

/// The fields of one message, by number, in the order in which they came.
struct Fields<'a>(Vec<(u32, Raw<'a>)>);

pub(super) fn decode(body: &[u8]) -> Option<Value> {
    let envelope = Fields::read(body.strip_prefix(MAGIC)?)?;
    let types = Fields::read(envelope.bytes(1)?)?;
    let (api_version, kind) = (types.text(1)?, types.text(2)?);
    let is_encoded_again = !envelope.bytes(3)?.is_empty() || !envelope.bytes(4)?.is_empty();
    let shape = Message::of_kind(api_version, kind).filter(|_| !is_encoded_again)?;
    let mut object = message(shape, envelope.bytes(2)?, 0)?;
    object.insert("apiVersion".to_owned(), api_version.into());
    object.insert("kind".to_owned(), kind.into());
    Some(object.into())
}

fn message(shape: &Message, bytes: &[u8], level: usize) -> Option<Map<String, Value>> {
    let mut object = Map::new();
    for (number, raw) in Fields::read(bytes).filter(|_| level < MOST_LEVELS)?.0 {
        match shape.fields.iter().find(|field| field.number == number) {
            Some(field) => add(&mut object, field, raw, level)?,
            // Older clients still send fields that were retired, such as `clusterName`, empty.
            None if matches!(raw, Raw::Bytes([]))
                && shape.fields.iter().any(|field| field.number > number) => {}
            None => return None,
        }
    }
    Some(object)
}

fn add(object: &mut Map<String, Value>, field: &Field, raw: Raw<'_>, level: usize) -> Option<()> {
    let Some(name) = field.name else {
        object.append(element(field.element, raw, level)?.as_object_mut()?);
        return Some(());
    };
    match field.holder {
        Holder::Single => {
            let value = element(field.element, raw, level)?;
            let is_zero = matches!(raw, Raw::Number(0) | Raw::Bytes([]));
            let is_left_out = value.is_null() || (is_zero && field.omits_zero());
            // No client repeats a field, which protobuf would merge.
            let is_repeated = object.contains_key(name);
            object.extend((!is_left_out).then(|| (name.to_owned(), value)));
            return (!is_repeated).then_some(());
        }
        Holder::List => {
            let items = object.entry(name).or_insert_with(|| Vec::<Value>::new().into());
            items.as_array_mut()?.push(element(field.element, raw, level)?);
        }
        Holder::Map => {
            let Raw::Bytes(entry) = raw else { return None };
            let entry = Fields::read(entry)?;
            let value = element(field.element, Raw::Bytes(entry.bytes(2)?), level)?;
            object.entry(name).or_insert(Value::Null)[entry.text(1)?] = value;
        }
    }
    Some(())
}

fn element(name: &str, raw: Raw<'_>, level: usize) -> Option<Value> {
    let bytes = match (name, raw) {
        ("bool", Raw::Number(number)) => return Some((number != 0).into()),
        ("int", Raw::Number(number)) => return Some(number.cast_signed().into()),
        (_, Raw::Number(_)) => return None,
        (_, Raw::Bytes(bytes)) => bytes,
    };
    let fields = || Fields::read(bytes);
    Some(match name {
        "string" => str::from_utf8(bytes).ok()?.into(),
        "bytes" => BASE64_STANDARD.encode(bytes).into(),
        "Quantity" => fields()?.text(1)?.into(),
        "IntOrString" if fields()?.number(1)? == 0 => fields()?.number(2)?.into(),
        "IntOrString" => fields()?.text(3)?.into(),
        "Time" | "FieldsV1" if bytes.is_empty() => Value::Null,
        "Time" => jiff::Timestamp::from_second(fields()?.number(1)?).ok()?.to_string().into(),
        "FieldsV1" => serde_json::from_slice(fields()?.bytes(1)?).ok()?,
        _ => message(Message::named(name)?, bytes, level + 1)?.into(),
    })
}

impl<'a> Fields<'a> {
    fn read(mut bytes: &'a [u8]) -> Option<Self> {
        let mut fields = Vec::new();
        while !bytes.is_empty() {
            let (number, wire_type) = decode_key(&mut bytes).ok()?;
            let varint = decode_varint(&mut bytes).ok()?;
            let raw = match wire_type {
                WireType::Varint => Raw::Number(varint),
                WireType::LengthDelimited => {
                    Raw::Bytes(bytes.split_off(..usize::try_from(varint).ok()?)?)
                }
                _ => return None,
            };
            fields.push((number, raw));
        }
        Some(Self(fields))
    }

    fn last(&self, number: u32) -> Option<Raw<'a>> {
        self.0.iter().rev().find(|(own, _)| *own == number).map(|(_, raw)| *raw)
    }

    /// An absent field is empty.
    fn bytes(&self, number: u32) -> Option<&'a [u8]> {
        match self.last(number).unwrap_or(Raw::Bytes(&[])) {
            Raw::Bytes(bytes) => Some(bytes),
            Raw::Number(_) => None,
        }
    }

    fn text(&self, number: u32) -> Option<&'a str> {
        str::from_utf8(self.bytes(number)?).ok()
    }

    fn number(&self, number: u32) -> Option<i64> {
        match self.last(number).unwrap_or(Raw::Number(0)) {
            Raw::Number(number) => Some(number.cast_signed()),
            Raw::Bytes(_) => None,
        }
    }
}
