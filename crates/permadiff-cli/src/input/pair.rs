//! Matches desired objects with their counterparts, by group, kind, namespace and name.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail};

use super::object::{Id, Object};

/// The objects of one side, for look-up.
pub struct Index {
    objects: Vec<Object>,
    /// By group, kind and name, and then by namespace.
    places: HashMap<(String, String, String), BTreeMap<Option<String>, usize>>,
}

impl Index {
    /// Drops exact repeats, and refuses two different objects of one identity.
    pub fn new(objects: Vec<Object>) -> Result<Self> {
        let mut index = Self { objects: Vec::with_capacity(objects.len()), places: HashMap::new() };
        for object in objects {
            let namesakes = index.places.entry(key(&object.id)).or_default();
            let place =
                *namesakes.entry(object.id.namespace.clone()).or_insert(index.objects.len());
            match index.objects.get(place) {
                None => index.objects.push(object),
                Some(first) if first.has_content_of(&object) => {}
                Some(first) => bail!(
                    "{object} is also at {}, with other content; keep one of them",
                    first.origin
                ),
            }
        }
        Ok(index)
    }

    /// The objects, in the order they were read.
    pub fn objects(&self) -> &[Object] {
        &self.objects
    }

    /// The counterpart of `wanted`. An object without a namespace, as `helm template` prints it,
    /// matches one in any namespace, provided that there is only one.
    pub fn find(&self, wanted: &Object) -> Result<Option<&Object>> {
        let Some(namesakes) = self.places.get(&key(&wanted.id)) else { return Ok(None) };
        if let Some(&place) = namesakes.get(&wanted.id.namespace).or_else(|| namesakes.get(&None)) {
            return Ok(Some(&self.objects[place]));
        }
        if wanted.id.namespace.is_some() {
            return Ok(None);
        }
        if let [first, second] = namesakes.keys().flatten().take(2).collect::<Vec<_>>()[..] {
            bail!(
                "{wanted} has no namespace, and there is one in both {first} and {second}; choose with -n"
            );
        }
        Ok(namesakes.values().next().map(|&place| &self.objects[place]))
    }

    /// A namespace that holds an object of this group, kind and name.
    pub fn some_namespace_of(&self, id: &Id) -> Option<&str> {
        self.places.get(&key(id))?.keys().find_map(Option::as_deref)
    }
}

fn key(id: &Id) -> (String, String, String) {
    (id.group().to_owned(), id.kind.clone(), id.name.clone())
}
