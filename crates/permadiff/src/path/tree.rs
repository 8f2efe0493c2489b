//! Many path patterns, merged so that one step into an object advances them all at once.

use std::borrow::Cow;
use std::collections::HashMap;

use super::glob_index::GlobIndex;
use super::{Path, Segment, glob};

/// A prefix tree of patterns. Nodes go by number, and hold the values of the patterns that end there.
pub(crate) struct PathTree<T> {
    nodes: Vec<Node<T>>,
    edges: HashMap<(usize, Segment), usize>,
}

struct Node<T> {
    /// The segment that leads here. A root has none.
    segment: Option<Segment>,
    values: Vec<T>,
    children: GlobIndex<Attribute>,
    /// The child behind `**`, which is reached without a step.
    any_depth: Option<usize>,
}

/// What a segment asks about a step.
#[derive(PartialEq)]
enum Attribute {
    Key,
    Index,
    ItemField(String),
}

/// One step into an object.
#[derive(Clone, Copy)]
pub(crate) enum Step<'s, 't> {
    Key(&'t str),
    /// A list item: its position if known, and a function that gives the text of its fields.
    Item(Option<usize>, &'s dyn Fn(&str) -> Option<Cow<'t, str>>),
}

impl<T> PathTree<T> {
    /// A tree whose roots are the nodes `0..roots`.
    pub fn new(roots: usize) -> Self {
        Self { nodes: (0..roots).map(|_| Node::new(None)).collect(), edges: HashMap::new() }
    }

    pub fn insert(&mut self, root: usize, path: &Path, value: T) {
        let end = path.0.iter().fold(root, |parent, segment| self.child(parent, segment));
        self.nodes[end].values.push(value);
    }

    pub fn values(&self, node: usize) -> &[T] {
        &self.nodes[node].values
    }

    /// The node, and those that follow it because `**` may match nothing.
    pub fn arrive(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| self.nodes[node].any_depth)
    }

    /// The nodes that `step` leads to from `node`.
    pub fn advance(&self, node: usize, step: Step<'_, '_>) -> impl Iterator<Item = usize> {
        let stays = self.nodes[node].segment == Some(Segment::AnyDepth);
        let candidates = self.nodes[node].children.candidates(move |asked| step.text_of(asked));
        let children = candidates.into_iter().filter(move |&child| {
            self.nodes[child].segment.as_ref().is_some_and(|segment| step.is_named_by(segment))
        });
        stays.then_some(node).into_iter().chain(children).flat_map(|next| self.arrive(next))
    }

    fn child(&mut self, parent: usize, segment: &Segment) -> usize {
        // `**.**` means `**`, and a long run of them would keep as many nodes active.
        if *segment == Segment::AnyDepth && self.nodes[parent].segment == Some(Segment::AnyDepth) {
            return parent;
        }
        let new = self.nodes.len();
        let child = *self.edges.entry((parent, segment.clone())).or_insert(new);
        if child == new {
            self.nodes.push(Node::new(Some(segment.clone())));
            self.nodes[parent].link(segment, child);
        }
        child
    }
}

impl<T> Node<T> {
    fn new(segment: Option<Segment>) -> Self {
        Self { segment, values: Vec::new(), children: GlobIndex::default(), any_depth: None }
    }

    fn link(&mut self, segment: &Segment, child: usize) {
        let field = |name: &String| Attribute::ItemField(name.clone());
        let globs: Vec<(Attribute, Cow<'_, str>)> = match segment {
            Segment::AnyDepth => return self.any_depth = Some(child),
            Segment::Field(key) => vec![(Attribute::Key, glob::escape(key))],
            Segment::Glob(glob) => vec![(Attribute::Key, glob.into())],
            Segment::Index(index) => vec![(Attribute::Index, index.to_string().into())],
            Segment::Item(keys) => keys.iter().map(|(k, v)| (field(k), glob::escape(v))).collect(),
            Segment::ItemGlob(keys) => keys.iter().map(|(k, v)| (field(k), v.into())).collect(),
            Segment::AnyItem => Vec::new(),
        };
        self.children.insert(globs, child);
    }
}

impl<'t> Step<'_, 't> {
    fn text_of(self, attribute: &Attribute) -> Option<Cow<'t, str>> {
        match (self, attribute) {
            (Self::Key(key), Attribute::Key) => Some(key.into()),
            (Self::Item(index, _), Attribute::Index) => Some(index?.to_string().into()),
            (Self::Item(_, field), Attribute::ItemField(name)) => field(name),
            _ => None,
        }
    }

    fn is_named_by(self, segment: &Segment) -> bool {
        match self {
            Self::Key(key) => segment.matches_key(key),
            Self::Item(index, field) => segment.matches_item(index, field),
        }
    }
}
