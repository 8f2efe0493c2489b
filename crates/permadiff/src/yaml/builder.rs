//! Builds documents from a flat run of events, without recursion and within the limits.

use std::collections::HashMap;
use std::mem;

use serde_json::{Map, Value};

use super::document::{Document, Place, SourceMap};
use super::limits::{self, MAX_DEPTH, Size};
use super::scalar::Scalar;

const MAX_WARNINGS: usize = 100;
const COMPLEX_KEY: &str = "a map or list cannot be a key";

/// The parser's number for an anchor.
pub(super) type Anchor = Option<usize>;

/// The cause of a fault. The caller knows its position.
type Step = Result<(), String>;

pub(super) struct Builder<'a> {
    visit: &'a mut dyn FnMut(Document),
    splits_lists: bool,
    open: Vec<Frame>,
    source_map: SourceMap,
    /// `None` while the anchored collection is still open.
    anchors: HashMap<usize, Option<Node>>,
    /// All that is in memory for this document, anchors included.
    held: Size,
    /// All that anchors and aliases have copied in the whole text.
    copied: Size,
}

#[derive(Clone)]
struct Node {
    value: Value,
    size: Size,
    height: usize,
}

/// A collection whose end has not come yet.
struct Frame {
    content: Content,
    place: Place,
    line: usize,
    anchor: Anchor,
    size: Size,
    height: usize,
}

enum Content {
    List(Vec<Value>),
    Map(Map<String, Value>, Option<Key>),
    /// The `items` of a list object, which are handed over one by one. Holds the list's own source map.
    Items(SourceMap),
}

enum Key {
    Name(String, Place),
    Merge,
}

impl<'a> Builder<'a> {
    pub fn new(visit: &'a mut dyn FnMut(Document)) -> Self {
        Self {
            visit,
            splits_lists: false,
            open: Vec::new(),
            source_map: SourceMap::default(),
            anchors: HashMap::new(),
            held: Size::default(),
            copied: Size::default(),
        }
    }

    pub fn splitting_lists(self) -> Self {
        Self { splits_lists: true, ..self }
    }

    pub fn expects_key(&self) -> bool {
        matches!(self.open.last(), Some(Frame { content: Content::Map(_, None), .. }))
    }

    pub fn scalar(&mut self, scalar: Scalar<'_>, anchor: Anchor, line: usize) -> Step {
        if self.expects_key() {
            let key = scalar.into_key()?;
            if let Some(anchor) = anchor {
                self.store_anchor(anchor, &Node::leaf(key.as_str().into()))?;
            }
            return self.key(key, line);
        }
        let node = Node::leaf(scalar.into_value()?);
        self.count_size(node.size)?;
        self.enter(line);
        self.finish(node, anchor, line)
    }

    pub fn warn(&mut self, line: usize, cause: &'static str) {
        if self.source_map.warnings.len() < MAX_WARNINGS {
            self.source_map.warnings.push((line, cause));
        }
    }

    /// The key `<<`.
    pub fn merge_key(&mut self) {
        if let Some(Frame { content: Content::Map(_, key), .. }) = self.open.last_mut() {
            *key = Some(Key::Merge);
        }
    }

    pub fn alias(&mut self, anchor: usize, line: usize) -> Step {
        let node = match self.anchors.get(&anchor) {
            Some(Some(node)) => node.clone(),
            Some(None) => return Err("an alias stands inside the value that it refers to".into()),
            None => return Err("an alias refers to an anchor of another document".into()),
        };
        self.count_copy(node.size)?;
        if self.expects_key() {
            return match node.value {
                Value::String(key) => self.key(key, line),
                Value::Bool(_) | Value::Number(_) => self.key(node.value.to_string(), line),
                _ => Err(COMPLEX_KEY.into()),
            };
        }
        if self.open.len() + node.height > MAX_DEPTH {
            return Err(limits::too_deep());
        }
        self.enter(line);
        self.finish(node, None, line)
    }

    pub fn start_map(&mut self, anchor: Anchor, line: usize) -> Step {
        self.start(Content::Map(Map::new(), None), anchor, line)
    }

    pub fn start_list(&mut self, anchor: Anchor, line: usize) -> Step {
        let at_items = matches!(&self.open[..], [Frame { content: Content::Map(_, Some(Key::Name(key, _))), .. }] if key == "items");
        let splits = self.splits_lists && at_items && anchor.is_none();
        let content = if splits {
            Content::Items(mem::take(&mut self.source_map))
        } else {
            Content::List(Vec::new())
        };
        self.start(content, anchor, line)
    }

    /// Ends the innermost collection.
    pub fn end(&mut self) -> Step {
        let Some(Frame { content, line, anchor, mut size, height, .. }) = self.open.pop() else {
            return Ok(());
        };
        let value = match content {
            Content::List(items) => Value::Array(items),
            Content::Map(entries, _) => {
                let own = Size { maps: usize::from(!entries.is_empty()), ..Size::default() };
                size += own;
                self.count_size(own)?;
                Value::Object(entries)
            }
            Content::Items(source_map) => {
                self.source_map = source_map;
                Value::Array(Vec::new())
            }
        };
        self.finish(Node { value, size, height }, anchor, line)
    }

    fn start(&mut self, content: Content, anchor: Anchor, line: usize) -> Step {
        if self.expects_key() {
            return Err(COMPLEX_KEY.into());
        }
        if self.open.len() == MAX_DEPTH {
            return Err(limits::too_deep());
        }
        let size = Size { values: 1, ..Size::default() };
        self.count_size(size)?;
        self.anchors.extend(anchor.map(|anchor| (anchor, None)));
        let place = self.enter(line);
        self.open.push(Frame { content, place, line, anchor, size, height: 1 });
        Ok(())
    }

    fn key(&mut self, name: String, line: usize) -> Step {
        let Some(Frame { content: Content::Map(entries, key), place, size, .. }) =
            self.open.last_mut()
        else {
            return Ok(());
        };
        let place = place.key(&name);
        // A merged key has no line of its own, and overriding it is the point of a merge.
        let repeated =
            self.source_map.lines.insert(place, line).is_some() && entries.contains_key(&name);
        let own = Size { bytes: name.len(), ..Size::default() };
        *size += own;
        *key = Some(Key::Name(name, place));
        if repeated && self.source_map.duplicates.len() < MAX_WARNINGS {
            self.source_map.duplicates.push((self.pointer(), line));
        }
        self.count_size(own)
    }

    /// Notes that a value starts, and gives its place.
    fn enter(&mut self, line: usize) -> Place {
        let Some(parent) = self.open.last() else { return Place::ROOT };
        match &parent.content {
            Content::Items(_) => Place::ROOT,
            Content::Map(_, Some(Key::Name(_, place))) => *place,
            Content::Map(..) => parent.place.item(line),
            Content::List(items) => {
                let place = parent.place.item(items.len());
                self.source_map.lines.insert(place, line);
                place
            }
        }
    }

    /// Puts a complete value where it belongs.
    fn finish(&mut self, node: Node, anchor: Anchor, line: usize) -> Step {
        if let Some(anchor) = anchor {
            self.store_anchor(anchor, &node)?;
        }
        let Some(parent) = self.open.last_mut() else {
            self.held = Size::default();
            self.anchors = HashMap::new();
            self.emit_document(node.value, line);
            return Ok(());
        };
        match &mut parent.content {
            Content::Items(_) => {
                self.held = self.held - node.size;
                self.emit_document(node.value, line);
                return Ok(());
            }
            Content::List(items) => items.push(node.value),
            Content::Map(entries, key) => match key.take() {
                Some(Key::Name(name, _)) => drop(entries.insert(name, node.value)),
                _ => merge(entries, node.value)?,
            },
        }
        parent.size += node.size;
        parent.height = parent.height.max(node.height + 1);
        Ok(())
    }

    fn emit_document(&mut self, value: Value, line: usize) {
        let source_map = mem::take(&mut self.source_map);
        if !value.is_null() {
            (self.visit)(Document { value, line, source_map });
        }
    }

    fn store_anchor(&mut self, anchor: usize, node: &Node) -> Step {
        self.count_copy(node.size)?;
        self.anchors.insert(anchor, Some(node.clone()));
        Ok(())
    }

    fn count_copy(&mut self, size: Size) -> Step {
        self.copied += size;
        self.copied.check_copies()?;
        self.count_size(size).map_err(|cause| format!("with its aliases expanded, {cause}"))
    }

    fn count_size(&mut self, size: Size) -> Step {
        self.held += size;
        self.held.check_object()
    }

    /// The JSON pointer of the value that comes next.
    fn pointer(&self) -> String {
        let mut pointer = jsonptr::PointerBuf::new();
        for frame in &self.open {
            match &frame.content {
                Content::Items(_) => pointer.clear(),
                Content::List(items) => pointer.push_back(items.len()),
                Content::Map(_, Some(Key::Name(key, _))) => pointer.push_back(key),
                Content::Map(..) => {}
            }
        }
        pointer.to_string()
    }
}

impl Node {
    fn leaf(value: Value) -> Self {
        let size = Size { values: 1, maps: 0, bytes: value.as_str().map_or(0, str::len) };
        Self { value, size, height: 0 }
    }
}

/// Merges as kubectl does: over the keys written so far, and the first of several maps wins.
fn merge(entries: &mut Map<String, Value>, source: Value) -> Step {
    let sources = if let Value::Array(sources) = source { sources } else { vec![source] };
    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else {
            return Err("the merge key << needs a map or a list of maps".into());
        };
        entries.extend(source);
    }
    Ok(())
}
