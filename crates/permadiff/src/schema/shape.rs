//! The structure of a value.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::builtin::TypeSource;
use super::field::Field;

/// What kind of value stands at a place, and so how it is compared.
#[derive(Clone, Debug)]
pub(crate) enum Shape {
    /// Nothing is known.
    Any,
    Bool,
    Number,
    String,
    /// Base64 text.
    Bytes,
    IntOrString,
    Quantity,
    /// A quantity in a resource list, which the server rounds up to a thousandth.
    MilliQuantity,
    Time,
    /// A time that keeps its microseconds.
    MicroTime,
    Object(ObjectRef),
    Map(Arc<Shape>),
    List(Arc<List>),
}

pub(crate) static ANY: Shape = Shape::Any;

impl Shape {
    /// The shape of a field, if this is a struct that has it.
    pub(super) fn child(&self, name: &str) -> Option<&Shape> {
        match self {
            Self::Object(object) => object.get().field(name).map(Field::shape),
            _ => None,
        }
    }

    /// What is left after stepping through any lists and maps.
    pub(super) fn innermost_mut(&mut self) -> &mut Shape {
        match self {
            Self::List(list) => Arc::make_mut(list).item.innermost_mut(),
            Self::Map(value) => Arc::make_mut(value).innermost_mut(),
            other => other,
        }
    }

    /// The list that this is, or that this map holds.
    pub(super) fn list_mut(&mut self) -> Option<&mut List> {
        match self {
            Self::List(list) => Some(Arc::make_mut(list)),
            Self::Map(value) => Arc::make_mut(value).list_mut(),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct List {
    pub item: Shape,
    pub order: Order,
    /// The fields, possibly dotted, that identify an item. Two items may share a key.
    pub keys: Vec<String>,
    /// The fields that pair an edited item with its old self when keys or content differ.
    pub hint: Vec<String>,
    /// Whether several writers add items and none edits them, as with finalizers.
    pub is_shared: bool,
    /// Whether only permadiff knows the keys, so that the server takes the list as one value.
    pub has_own_keys: bool,
}

impl List {
    pub(crate) const fn new(item: Shape, order: Order, keys: Vec<String>) -> Self {
        Self { item, order, keys, hint: Vec::new(), is_shared: false, has_own_keys: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Ordered,
    Unordered,
    /// Order counts only between variables that repeat or refer to each other.
    References,
}

/// A struct type. Built-in ones are parsed on first use, which also lets a type hold itself.
#[derive(Clone)]
pub(crate) struct ObjectRef(Arc<Definition>);

enum Definition {
    Ready(Object),
    Lazy(TypeSource, OnceLock<Object>),
}

impl ObjectRef {
    pub(super) fn ready(object: Object) -> Self {
        Self(Arc::new(Definition::Ready(object)))
    }

    pub(super) fn lazy(source: TypeSource) -> Self {
        Self(Arc::new(Definition::Lazy(source, OnceLock::new())))
    }

    pub(crate) fn get(&self) -> &Object {
        match &*self.0 {
            Definition::Ready(object) => object,
            Definition::Lazy(source, object) => object.get_or_init(|| source.build()),
        }
    }

    pub(super) fn source(&self) -> Option<&TypeSource> {
        match &*self.0 {
            Definition::Ready(_) => None,
            Definition::Lazy(source, _) => Some(source),
        }
    }
}

impl fmt::Debug for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.source().map_or("custom", TypeSource::type_name))
    }
}

#[derive(Debug)]
pub(crate) struct Object {
    /// Sorted by [`lookup_key`], then by name.
    fields: Vec<Field>,
    /// The key of each field, apart from it so that a search stays within a few cache lines.
    keys: Vec<u32>,
    empty_means_absent: bool,
}

/// The length and three of the bytes, which tell nearly all of a struct's fields apart.
fn lookup_key(name: &str) -> u32 {
    let byte = |index: usize| name.as_bytes().get(index).copied().unwrap_or(0);
    let length = name.len();
    u32::from_be_bytes([length as u8, byte(0), byte(length / 2), byte(length.saturating_sub(1))])
}

impl Object {
    pub(super) fn new(mut fields: Vec<Field>, empty_means_absent: bool) -> Self {
        fields.sort_by_cached_key(|field| (lookup_key(field.name()), field.name.clone()));
        let keys = fields.iter().map(|field| lookup_key(field.name())).collect();
        Self { fields, keys, empty_means_absent }
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Field> {
        let wanted = lookup_key(name);
        let first = self.keys.partition_point(|key| *key < wanted);
        let alike = self.keys[first..].iter().take_while(|key| **key == wanted);
        alike.zip(&self.fields[first..]).map(|(_, field)| field).find(|field| field.name() == name)
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter()
    }

    /// Whether `{}` equals absent even behind a pointer. That holds for an affinity, but not for a selector.
    pub(crate) fn empty_means_absent(&self) -> bool {
        self.empty_means_absent
    }
}
