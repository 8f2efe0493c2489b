//! Reads a call's arguments and writes its results.

use std::borrow::Cow;
use std::fmt::Display;

use permadiff::Report;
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
        Ok(serde_json::from_slice(self.bytes()?)?)
    }
}

/// An answer under construction.
#[derive(Default)]
pub(crate) struct Results(pub Vec<u8>);

impl Results {
    pub fn bytes(&mut self, frame: &[u8]) {
        self.0.extend((frame.len() as u32).to_le_bytes());
        self.0.extend_from_slice(frame);
    }

    pub fn text(&mut self, text: &dyn Display) {
        self.bytes(text.to_string().as_bytes());
    }

    pub fn json(&mut self, value: &impl Serialize) -> Result {
        let start = self.0.len();
        self.bytes(&[]);
        serde_json::to_writer(&mut self.0, value)?;
        let length = (self.0.len() - start - LENGTH_SIZE) as u32;
        self.0[start..][..LENGTH_SIZE].copy_from_slice(&length.to_le_bytes());
        Ok(())
    }

    /// JSON, or an empty frame.
    pub fn optional_json(&mut self, value: Option<&impl Serialize>) -> Result {
        match value {
            Some(value) => self.json(value)?,
            None => self.bytes(&[]),
        }
        Ok(())
    }

    /// The report as JSON and as a line, then a line for each change.
    pub fn report(&mut self, report: &Report) -> Result {
        self.json(report)?;
        self.text(report);
        report.changes().iter().for_each(|change| self.text(change));
        Ok(())
    }
}
