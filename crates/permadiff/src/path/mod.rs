//! Paths: the names of places in an object, and the patterns of rules.

pub(crate) mod glob;
mod parse;
mod print;

use std::borrow::Cow;

use serde_json::Value;

use crate::json;

/// A place in an object, or a pattern for several.
///
/// Every path in a report prints in a form that parses back, so it can be pasted into a rule.
///
/// ```
/// use permadiff::Path;
///
/// let images: Path = "spec.**.containers[*].image".parse()?;
/// let changed: Path = "spec.template.spec.containers[name=postgres].image".parse()?;
/// assert!(images.covers(&changed));
/// # Ok::<(), permadiff::Error>(())
/// ```
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(Vec<Segment>);

/// One step of a [`Path`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Segment {
    /// A field or map key: `.image`, `["example.com/x"]`.
    Field(Cow<'static, str>),
    /// A list item by position: `[0]`.
    Index(usize),
    /// The list items whose fields have these values: `[port=53,protocol=UDP]`.
    Item(Vec<(String, String)>),
    /// Like [`Segment::Item`], with globs for values: `[name=istio-*]`.
    ItemGlob(Vec<(String, String)>),
    /// Every item of a list: `[*]`.
    AnyItem,
    /// The keys that match a glob, in which a backslash makes the next character literal.
    Glob(String),
    /// Any number of steps, or none: `**`.
    AnyDepth,
}

impl Segment {
    pub(crate) fn matches_key(&self, key: &str) -> bool {
        match self {
            Self::Field(name) => name == key,
            Self::Glob(pattern) => glob::matches(pattern, key),
            _ => false,
        }
    }

    /// `field` gives the text of one of the item's fields.
    pub(crate) fn matches_item<'t>(
        &self,
        index: Option<usize>,
        field: impl Fn(&str) -> Option<Cow<'t, str>>,
    ) -> bool {
        match self {
            Self::AnyItem => true,
            Self::Index(wanted) => index == Some(*wanted),
            Self::Item(keys) => keys.iter().all(|(k, v)| field(k).is_some_and(|text| text == *v)),
            Self::ItemGlob(keys) => {
                keys.iter().all(|(k, v)| field(k).is_some_and(|text| glob::matches(v, &text)))
            }
            _ => false,
        }
    }

    fn matches(&self, other: &Self) -> bool {
        match other {
            Self::Field(key) => self.matches_key(key),
            Self::Index(index) => self.matches_item(Some(*index), |_| None),
            Self::Item(keys) => self.matches_item(None, |wanted| {
                keys.iter().find(|(key, _)| key == wanted).map(|(_, value)| value.into())
            }),
            Self::ItemGlob(_) if *self == Self::AnyItem => true,
            _ => self == other,
        }
    }
}

impl Path {
    /// The steps from the root of the object.
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    /// Whether `other` is at or under a place that this path names.
    pub fn covers(&self, other: &Path) -> bool {
        let mut positions: Vec<usize> = self.positions_from(0).collect();
        for segment in &other.0 {
            if positions.contains(&self.0.len()) {
                break;
            }
            positions = self.advance_all(&positions, |wanted| wanted.matches(segment));
        }
        positions.contains(&self.0.len())
    }

    /// The values that this path names in an object, each with its JSON pointer.
    pub fn select<'v>(&self, object: &'v Value) -> Vec<(String, &'v Value)> {
        let mut found = Vec::new();
        let start: Vec<usize> = self.positions_from(0).collect();
        self.select_into(&start, String::new(), object, &mut found);
        found
    }

    fn select_into<'v>(
        &self,
        positions: &[usize],
        pointer: String,
        value: &'v Value,
        found: &mut Vec<(String, &'v Value)>,
    ) {
        if positions.contains(&self.0.len()) {
            return found.push((pointer, value));
        }
        if positions.is_empty() {
            return;
        }
        for (key, child) in value.as_object().into_iter().flatten() {
            let next = self.advance_all(positions, |wanted| wanted.matches_key(key));
            self.select_into(&next, json::pointer(&pointer, key), child, found);
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            let field = |key: &str| json::dotted(item, key).and_then(json::scalar_text);
            let next =
                self.advance_all(positions, |wanted| wanted.matches_item(Some(index), field));
            self.select_into(&next, format!("{pointer}/{index}"), item, found);
        }
    }

    /// A match is a set of positions in the pattern. `**` may match nothing, so it adds the next.
    pub(crate) fn positions_from(&self, position: usize) -> std::ops::Range<usize> {
        let skippable = self.0[position..].iter().take_while(|s| **s == Segment::AnyDepth).count();
        position..position + skippable + 1
    }

    /// Where a match at `position` stands after one more step into the object.
    pub(crate) fn advance(
        &self,
        position: usize,
        accepts: impl FnOnce(&Segment) -> bool,
    ) -> std::ops::Range<usize> {
        match self.0.get(position) {
            Some(Segment::AnyDepth) => self.positions_from(position),
            Some(segment) if accepts(segment) => self.positions_from(position + 1),
            _ => 0..0,
        }
    }

    fn advance_all(&self, positions: &[usize], accepts: impl Fn(&Segment) -> bool) -> Vec<usize> {
        let mut next: Vec<usize> =
            positions.iter().flat_map(|&position| self.advance(position, &accepts)).collect();
        next.sort_unstable();
        next.dedup();
        next
    }
}

impl FromIterator<Segment> for Path {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Self {
        Self(segments.into_iter().collect())
    }
}

impl serde::Serialize for Path {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
