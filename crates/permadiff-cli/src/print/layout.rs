//! What an output format must be able to write.

use std::io::{self, Write};

use super::entry::Entry;
use super::tally::Tally;

pub(super) trait Layout {
    /// Writes one object's result, or keeps it for the end.
    fn entry(&mut self, out: &mut dyn Write, entry: &Entry) -> io::Result<()>;

    /// Writes what follows the last object.
    fn end(&mut self, out: &mut dyn Write, tally: &Tally) -> io::Result<()>;
}
