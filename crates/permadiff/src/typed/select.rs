//! A serializer that builds only the chosen parts of a value, and never visits the rest.

use serde::ser::{self, Error as _, Impossible, Serialize};
use serde_json::{Error, Map, Value, to_value};

#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

pub(super) enum Take {
    Whole,
    /// Ask again about each of its members.
    Part,
    Nothing,
}

/// Decides about one member of a map or list, which lies so many steps below the root.
type Choice<'c> = &'c dyn Fn(usize, Step<'_>) -> Take;

/// `None` unless what is taken in part is a struct, a map with text for keys, a list or nothing.
pub(super) fn select(value: &impl Serialize, choice: Choice<'_>) -> Option<Value> {
    value.serialize(Selector { choice, depth: 0 }).ok()
}

#[derive(Clone, Copy)]
struct Selector<'c> {
    choice: Choice<'c>,
    depth: usize,
}

impl Selector<'_> {
    fn member<T: Serialize + ?Sized>(
        self,
        step: Step<'_>,
        value: &T,
    ) -> Result<Option<Value>, Error> {
        match (self.choice)(self.depth, step) {
            Take::Whole => to_value(value).map(Some),
            Take::Part => value.serialize(Self { depth: self.depth + 1, ..self }).map(Some),
            Take::Nothing => Ok(None),
        }
    }
}

fn unusual<T>() -> Result<T, Error> {
    Err(Error::custom("not a map or a list"))
}

macro_rules! unusual {
    ($($method:ident($($argument:ty),*) -> $output:ty;)+) => {$(
        fn $method(self, $(_: $argument),*) -> Result<$output, Error> {
            unusual()
        }
    )+};
}

impl<'c> ser::Serializer for Selector<'c> {
    type Ok = Value;
    type Error = Error;
    type SerializeSeq = Items<'c>;
    type SerializeMap = Fields<'c>;
    type SerializeStruct = Fields<'c>;
    type SerializeTuple = Impossible<Value, Error>;
    type SerializeTupleStruct = Impossible<Value, Error>;
    type SerializeTupleVariant = Impossible<Value, Error>;
    type SerializeStructVariant = Impossible<Value, Error>;

    fn serialize_seq(self, _: Option<usize>) -> Result<Items<'c>, Error> {
        Ok(Items { selector: self, items: Vec::new(), seen: 0 })
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Fields<'c>, Error> {
        Ok(Fields { selector: self, fields: Map::new(), key: Value::Null })
    }

    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Fields<'c>, Error> {
        // serde_json's `RawValue` poses as a struct with such a name.
        if name.starts_with('$') { unusual() } else { self.serialize_map(None) }
    }

    fn serialize_none(self) -> Result<Value, Error> {
        Ok(Value::Null)
    }

    fn serialize_unit(self) -> Result<Value, Error> {
        Ok(Value::Null)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Value, Error> {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T>(self, _: &'static str, value: &T) -> Result<Value, Error>
    where
        T: Serialize + ?Sized,
    {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T>(self, _: &str, _: u32, _: &str, _: &T) -> Result<Value, Error>
    where
        T: Serialize + ?Sized,
    {
        unusual()
    }

    unusual! {
        serialize_bool(bool) -> Value;
        serialize_i8(i8) -> Value;
        serialize_i16(i16) -> Value;
        serialize_i32(i32) -> Value;
        serialize_i64(i64) -> Value;
        serialize_u8(u8) -> Value;
        serialize_u16(u16) -> Value;
        serialize_u32(u32) -> Value;
        serialize_u64(u64) -> Value;
        serialize_f32(f32) -> Value;
        serialize_f64(f64) -> Value;
        serialize_char(char) -> Value;
        serialize_str(&str) -> Value;
        serialize_bytes(&[u8]) -> Value;
        serialize_unit_struct(&str) -> Value;
        serialize_unit_variant(&str, u32, &str) -> Value;
        serialize_tuple(usize) -> Self::SerializeTuple;
        serialize_tuple_struct(&str, usize) -> Self::SerializeTupleStruct;
        serialize_tuple_variant(&str, u32, &str, usize) -> Self::SerializeTupleVariant;
        serialize_struct_variant(&str, u32, &str, usize) -> Self::SerializeStructVariant;
    }
}

struct Items<'c> {
    selector: Selector<'c>,
    items: Vec<Value>,
    seen: usize,
}

impl ser::SerializeSeq for Items<'_> {
    type Ok = Value;
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<(), Error> {
        self.items.extend(self.selector.member(Step::Index(self.seen), item)?);
        self.seen += 1;
        Ok(())
    }

    fn end(self) -> Result<Value, Error> {
        Ok(self.items.into())
    }
}

struct Fields<'c> {
    selector: Selector<'c>,
    fields: Map<String, Value>,
    /// The key whose value comes next.
    key: Value,
}

impl Fields<'_> {
    fn add<T: Serialize + ?Sized>(&mut self, key: &str, value: &T) -> Result<(), Error> {
        if let Some(value) = self.selector.member(Step::Key(key), value)? {
            self.fields.insert(key.to_owned(), value);
        }
        Ok(())
    }
}

impl ser::SerializeMap for Fields<'_> {
    type Ok = Value;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        self.key = to_value(key)?;
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        let Value::String(key) = self.key.take() else { return unusual() };
        self.add(&key, value)
    }

    fn end(self) -> Result<Value, Error> {
        Ok(self.fields.into())
    }
}

impl ser::SerializeStruct for Fields<'_> {
    type Ok = Value;
    type Error = Error;

    fn serialize_field<T>(&mut self, key: &'static str, value: &T) -> Result<(), Error>
    where
        T: Serialize + ?Sized,
    {
        self.add(key, value)
    }

    fn end(self) -> Result<Value, Error> {
        Ok(self.fields.into())
    }
}
