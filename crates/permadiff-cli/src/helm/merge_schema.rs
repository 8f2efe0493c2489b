//! How a strategic merge patch treats each field, as the server's OpenAPI document says.

use std::collections::HashMap;

use serde::Deserialize;

/// The document of one API group version, with only what patches need.
#[derive(Deserialize)]
pub(super) struct Document {
    components: Components,
}

#[derive(Deserialize)]
struct Components {
    schemas: HashMap<String, Schema>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Schema {
    #[serde(rename = "$ref")]
    reference: String,
    all_of: Vec<Schema>,
    items: Option<Box<Schema>>,
    properties: HashMap<String, Schema>,
    #[serde(rename = "x-kubernetes-patch-strategy")]
    strategy: String,
    #[serde(rename = "x-kubernetes-patch-merge-key")]
    merge_key: Option<String>,
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kinds: Vec<Kind>,
}

#[derive(Deserialize)]
struct Kind {
    kind: String,
}

/// A field in an object. The default is one that nothing is known about, as in a custom resource.
#[derive(Clone, Copy, Default)]
pub(super) struct Field<'a>(Option<(&'a Document, &'a Schema)>);

impl Document {
    pub fn root(&self, kind: &str) -> Option<Field<'_>> {
        let mut schemas = self.components.schemas.values();
        let root = schemas.find(|it| it.kinds.iter().any(|it| it.kind == kind))?;
        Some(Field(Some((self, root))))
    }

    /// The type of a field or, for a list, of its items.
    fn resolve<'a>(&'a self, field: &'a Schema) -> &'a Schema {
        let item = field.items.as_deref().unwrap_or(field);
        let name = item.all_of.first().unwrap_or(item).reference.rsplit('/').next();
        name.and_then(|name| self.components.schemas.get(name)).unwrap_or(item)
    }
}

impl<'a> Field<'a> {
    /// A field of this object, or of this list's items.
    pub fn child(self, name: &str) -> Self {
        Self(self.0.and_then(|(all, own)| Some((all, all.resolve(own).properties.get(name)?))))
    }

    /// The strategies are `merge`, `replace` and `retainKeys`.
    pub fn has_strategy(self, name: &str) -> bool {
        self.0.is_some_and(|(_, own)| own.strategy.split(',').any(|it| it == name))
    }

    pub fn merge_key(self) -> Option<&'a str> {
        self.0?.1.merge_key.as_deref()
    }
}
