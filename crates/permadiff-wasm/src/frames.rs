//! Reads a call's arguments and writes its results.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Why a call was refused. Any error's message will do.
pub(crate) struct Refusal(pub String);

impl<E: Display> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

pub(crate) type Result<T = ()> = std::result::Result<T, Refusal>;

const LENGTH_SIZE: usize = size_of::<u32>();

/// The frames of a call that are still to be read.
pub(crate) struct Arguments<'a>(pub &'a [u8]);

impl<'a> Iterator for Arguments<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<Self::Item> {
        let (length, rest) = self.0.split_first_chunk()?;
        let (frame, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        self.0 = rest;
        Some(frame)
    }
}

impl<'a> Arguments<'a> {
    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        Ok(self.next().ok_or("an argument is missing")?)
    }

    /// Go's strings need not be UTF-8.
    pub fn text(&mut self) -> Result<Cow<'a, str>> {
        self.bytes().map(String::from_utf8_lossy)
    }

    pub fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        Ok(serde_json::from_str(&self.text()?)?)
    }
}

/// An answer under construction.
#[derive(Default)]
pub(crate) struct Results(pub Vec<u8>);

impl Results {
    pub fn bytes(&mut self, frame: &[u8]) {
        self.0.extend_from_slice(&(frame.len() as u32).to_le_bytes());
        self.0.extend_from_slice(frame);
    }

    pub fn text(&mut self, text: &dyn Display) -> Result {
        self.frame(|out| Ok(write!(out, "{text}")?))
    }

    pub fn json(&mut self, value: &impl Serialize) -> Result {
        self.frame(|out| Ok(serde_json::to_writer(out, value)?))
    }

    /// Text, or an empty frame.
    pub fn optional_text(&mut self, text: Option<&str>) {
        self.bytes(text.unwrap_or_default().as_bytes());
    }

    /// JSON, or an empty frame.
    pub fn optional_json(&mut self, value: Option<&impl Serialize>) -> Result {
        match value {
            Some(value) => self.json(value)?,
            None => self.bytes(&[]),
        }
        Ok(())
    }

    /// Eight bytes, or an empty frame.
    pub fn count(&mut self, count: Option<u64>) {
        self.bytes(count.map(u64::to_le_bytes).as_ref().map_or(&[], |bytes| bytes));
    }

    /// One byte for each flag.
    pub fn flags<const N: usize>(&mut self, flags: [bool; N]) {
        self.bytes(&flags.map(u8::from));
    }

    /// A frame with the number of items, then the frames of each.
    pub fn list<T>(&mut self, items: &[T], write: fn(&mut Self, &T) -> Result) -> Result {
        self.bytes(&(items.len() as u32).to_le_bytes());
        items.iter().try_for_each(|item| write(self, item))
    }

    fn frame(&mut self, fill: impl FnOnce(&mut Vec<u8>) -> Result) -> Result {
        let start = self.0.len();
        self.bytes(&[]);
        fill(&mut self.0)?;
        let length = (self.0.len() - start - LENGTH_SIZE) as u32;
        self.0[start..][..LENGTH_SIZE].copy_from_slice(&length.to_le_bytes());
        Ok(())
    }
}
