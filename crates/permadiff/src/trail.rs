//! The way from the root of an object to the place being looked at.

use std::cell::RefCell;

use serde_json::Value;

use crate::meaning::{Slot, fingerprint};
use crate::path::tree;
use crate::rules::cursor::{Cursor, InForce};
use crate::schema::Field;
use crate::{Path, Segment};

/// One place on the trail, with each side's value as it is written.
#[derive(Clone, Copy)]
pub(crate) struct Frame<'a> {
    pub step: Step<'a>,
    pub slot: Slot<'a>,
    pub desired: Option<&'a Value>,
    pub live: Option<&'a Value>,
}

#[derive(Clone, Copy)]
pub(crate) enum Step<'a> {
    Root,
    Field(&'a str),
    Item(Item),
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Item {
    /// The position in live, or a free one for an item that live lacks.
    pub index: usize,
    pub is_keyed: bool,
    /// Whether the item's keys name no other item.
    pub has_unique_keys: bool,
    pub desired_identity: Option<u64>,
    pub live_identity: Option<u64>,
    /// For an item without keys: whether the sides differ because of the owner, who sent live's
    /// form of it, or has never sent desired's.
    pub from_owner: Option<bool>,
    /// For an item without keys: whether live's is the owner's, and lacks a part of desired's new one.
    /// Then no part of live's may stay, or the two would be mixed into one that nobody wrote.
    pub is_replaced: bool,
}

pub(crate) struct Trail<'a> {
    /// Never empty: the root stays.
    frames: Vec<Frame<'a>>,
    pub rules: Cursor<'a>,
    /// The path's first segments. Neighbouring findings share them, and an item's is slow to make.
    named: RefCell<Vec<Segment>>,
}

impl<'a> Trail<'a> {
    pub fn new(slot: Slot<'a>, desired: &'a Value, live: &'a Value, rules: Cursor<'a>) -> Self {
        let mut frames = Vec::with_capacity(16);
        frames.push(Frame { step: Step::Root, slot, desired: Some(desired), live: Some(live) });
        Self { frames, rules, named: RefCell::default() }
    }

    pub fn enter_field(
        &mut self,
        name: &'a str,
        slot: Slot<'a>,
        desired: Option<&'a Value>,
        live: Option<&'a Value>,
    ) {
        self.rules.enter(&[tree::Step::Key(name)]);
        self.push(name, Frame { step: Step::Field(name), slot, desired, live });
    }

    pub fn enter_item(&mut self, item: Item, desired: Option<&'a Value>, live: Option<&'a Value>) {
        let slot = self.here().slot.item();
        let fields = [desired, live].map(|side| move |key: &str| slot.key_text(side?, key));
        self.rules.enter(&fields.each_ref().map(|field| tree::Step::Item(Some(item.index), field)));
        self.push("", Frame { step: Step::Item(item), slot, desired, live });
    }

    fn push(&mut self, name: &str, mut frame: Frame<'a>) {
        frame.slot.shape = self.in_force().shape.unwrap_or(frame.slot.shape);
        frame.slot = frame.slot.recognise(name, frame.desired).recognise(name, frame.live);
        self.frames.push(frame);
    }

    pub fn leave(&mut self) {
        self.frames.pop();
        self.named.get_mut().truncate(self.frames.len().saturating_sub(1));
        self.rules.leave();
    }

    pub fn here(&self) -> Frame<'a> {
        self.up(0)
    }

    /// The frame so many steps back, or the root.
    pub fn up(&self, steps: usize) -> Frame<'a> {
        self.frames[self.frames.len().saturating_sub(steps + 1)]
    }

    /// Every frame below the root.
    pub fn steps(&self) -> &[Frame<'a>] {
        &self.frames[1..]
    }

    pub fn in_force(&self) -> InForce<'a> {
        self.rules.in_force()
    }

    pub fn in_pod_template(&self) -> bool {
        let is_template = |frame: &Frame<'_>| frame.slot.field.is_some_and(Field::is_pod_template);
        !self.here().slot.in_custom_resource && self.frames.iter().any(is_template)
    }

    pub fn path(&self) -> Path {
        let segment = |(parent, frame): (&Frame<'a>, &Frame<'a>)| match frame.step {
            Step::Item(item) => item_segment(parent.slot, item, frame.live.or(frame.desired)),
            Step::Field(name) => Segment::Field(
                (frame
                    .slot
                    .field
                    .and_then(Field::static_name)
                    .filter(|known| std::ptr::eq(*known, name)))
                .map_or_else(|| name.to_owned().into(), Into::into),
            ),
            Step::Root => Segment::AnyDepth,
        };
        let (mut named, mut steps) =
            (self.named.borrow_mut(), self.frames.iter().zip(self.steps()));
        let (last, known) = (steps.next_back(), named.len());
        named.extend(steps.skip(known).map(segment));
        // The last step is seldom shared.
        let way = &named[..self.steps().len().saturating_sub(1)];
        way.iter().cloned().chain(last.map(segment)).collect()
    }

    /// Names this place in a way that does not depend on the order of any list.
    pub fn place_hash(&self) -> u64 {
        self.frames.iter().fold(0, |hash, frame| match frame.step {
            Step::Root => hash,
            Step::Field(name) => fingerprint::chain_text(hash, name),
            Step::Item(item) => {
                fingerprint::chain(hash, item.desired_identity.or(item.live_identity).unwrap_or(0))
            }
        })
    }
}

fn item_segment<'a>(list: Slot<'a>, item: Item, value: Option<&'a Value>) -> Segment {
    let keys = || {
        let value = value.filter(|_| item.has_unique_keys)?;
        let mut keys = Vec::with_capacity(list.list().keys.len());
        for key in &list.list().keys {
            keys.push((key.clone(), list.item().key_text(value, key)?.into_owned()));
        }
        Some(keys)
    };
    keys().map_or(Segment::Index(item.index), Segment::Item)
}
