//! Paths: the names of places in an object, and the patterns of rules.

pub mod glob;
pub(crate) mod glob_index;
mod parse;
mod print;
pub(crate) mod tree;

use std::borrow::Cow;

use jsonptr::{PointerBuf, Token};
use serde_json::Value;

use crate::{json, secret};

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
    /// Whether this step goes into a list.
    pub fn is_item(&self) -> bool {
        matches!(self, Self::Index(_) | Self::Item(_) | Self::ItemGlob(_) | Self::AnyItem)
    }

    /// Whether this step names a list item by its position.
    pub fn is_index(&self) -> bool {
        matches!(self, Self::Index(_))
    }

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
    /// The path through these fields or map keys, each taken literally.
    pub fn from_fields(fields: &[&str]) -> Self {
        fields.iter().map(|&name| Segment::Field(name.to_owned().into())).collect()
    }

    /// The steps from the root of the object.
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    /// The first `length` segments, or the whole path if it is shorter.
    #[must_use]
    pub fn prefix(&self, length: usize) -> Self {
        self.0.iter().take(length).cloned().collect()
    }

    /// The path without its last segment. The root is its own parent.
    #[must_use]
    pub fn parent(&self) -> Self {
        self.prefix(self.0.len().saturating_sub(1))
    }

    /// The path to a field or map key under this one.
    #[must_use]
    pub fn child(&self, field: &str) -> Self {
        self.0.iter().cloned().chain([Segment::Field(field.to_owned().into())]).collect()
    }

    /// The field names and map keys along the path, without its list items and wildcards.
    pub fn fields(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().filter_map(|segment| match segment {
            Segment::Field(name) => Some(&**name),
            _ => None,
        })
    }

    /// The last of [`fields`](Self::fields), or the empty text if there is none.
    pub fn last_field(&self) -> &str {
        self.fields().next_back().unwrap_or_default()
    }

    /// Whether one of [`fields`](Self::fields) has this name.
    pub fn has_field(&self, name: &str) -> bool {
        self.fields().any(|field| field == name)
    }

    /// The JSON pointer, if the path has only fields and indexes.
    pub fn to_pointer(&self) -> Option<String> {
        let tokens = self.0.iter().map(|segment| match segment {
            Segment::Field(key) => Some(Token::new(&**key)),
            Segment::Index(index) => Some(Token::from(*index)),
            _ => None,
        });
        Some(PointerBuf::from_tokens(tokens.collect::<Option<Vec<_>>>()?).to_string())
    }

    /// For a path into a Secret's `stringData`, the same place in `data`, where the server stores it.
    pub fn in_secret_data(&self) -> Option<Self> {
        let mut segments = self.0.iter().skip_while(|segment| **segment == Segment::AnyDepth);
        let first = segments.next()?;
        (first.matches_key(secret::PLAIN_DATA) && !first.matches_key(secret::DATA)).then(|| {
            [Segment::Field(secret::DATA.into())].into_iter().chain(segments.cloned()).collect()
        })
    }

    /// Whether either path [covers](Self::covers) the other.
    pub fn overlaps(&self, other: &Path) -> bool {
        self.covers(other) || other.covers(self)
    }

    /// Whether `other` is at or under a place that this path names.
    pub fn covers(&self, other: &Path) -> bool {
        let mut positions: Vec<usize> = self.positions_from(0).collect();
        for segment in &other.0 {
            if positions.contains(&self.0.len()) {
                break;
            }
            positions = self.advance(&positions, |wanted| wanted.matches(segment));
        }
        positions.contains(&self.0.len())
    }

    /// The first value that this path names in an object.
    pub fn get<'v>(&self, object: &'v Value) -> Option<&'v Value> {
        self.select(object).first().map(|(_, value)| *value)
    }

    /// The values that this path names in an object, each with its JSON pointer.
    pub fn select<'v>(&self, object: &'v Value) -> Vec<(String, &'v Value)> {
        let mut found = Vec::new();
        let start: Vec<usize> = self.positions_from(0).collect();
        self.select_into(&start, &mut PointerBuf::new(), object, &mut found);
        found
    }

    fn select_into<'v>(
        &self,
        positions: &[usize],
        pointer: &mut PointerBuf,
        value: &'v Value,
        found: &mut Vec<(String, &'v Value)>,
    ) {
        if positions.contains(&self.0.len()) {
            return found.push((pointer.to_string(), value));
        }
        let mut descend = |token: Token<'_>, next: Vec<usize>, child| {
            if !next.is_empty() {
                pointer.push_back(token);
                self.select_into(&next, pointer, child, found);
                pointer.pop_back();
            }
        };
        // One literal step is looked up, so that its cost does not grow with the map or list.
        if let [position] = *positions {
            let literal = match &self.0[position] {
                Segment::Field(key) => Some((Token::new(&**key), value.get(&**key))),
                Segment::Index(index) => Some((Token::from(*index), value.get(index))),
                _ => None,
            };
            if let Some((token, child)) = literal {
                if let Some(child) = child {
                    descend(token, self.positions_from(position + 1).collect(), child);
                }
                return;
            }
        }
        for (key, child) in value.as_object().into_iter().flatten() {
            let next = self.advance(positions, |wanted| wanted.matches_key(key));
            descend(Token::new(key), next, child);
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            let field = |key: &str| json::dotted(item, key).and_then(json::scalar_text);
            let next = self.advance(positions, |wanted| wanted.matches_item(Some(index), field));
            descend(Token::from(index), next, item);
        }
    }

    /// A match is a set of positions in the pattern. `**` may match nothing, so it adds the next.
    fn positions_from(&self, position: usize) -> std::ops::Range<usize> {
        let skippable = self.0[position..].iter().take_while(|s| **s == Segment::AnyDepth).count();
        position..position + skippable + 1
    }

    /// Where the matches stand after one more step into the object.
    fn advance(&self, positions: &[usize], accepts: impl Fn(&Segment) -> bool) -> Vec<usize> {
        let step = |&position: &usize| match self.0.get(position) {
            Some(Segment::AnyDepth) => self.positions_from(position),
            Some(segment) if accepts(segment) => self.positions_from(position + 1),
            _ => 0..0,
        };
        let mut next: Vec<usize> = positions.iter().flat_map(step).collect();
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
