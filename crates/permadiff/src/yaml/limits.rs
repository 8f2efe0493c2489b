//! Bounds on the time and memory that a text can cost.
//!
//! The API server stores no object above 1.5 MiB, so real input stays far below them.

use std::ops::{AddAssign, Sub};

use super::error::{Error, Position};

/// The longest text that is read: 64 MiB.
pub const MAX_BYTES: usize = 64 << 20;
/// Keeps every recursive walk of a value, and its drop, well within a small stack.
pub(super) const MAX_DEPTH: usize = 100;
pub(super) const MAX_VALUES: usize = 500_000;
/// Counted apart because the smallest map takes as much memory as twenty numbers.
pub(super) const MAX_MAPS: usize = 100_000;
const MAX_OBJECT_BYTES: usize = 16 << 20;
const MAX_COPIED_VALUES: usize = 500_000;
const MAX_COPIED_BYTES: usize = 16 << 20;

pub(super) fn check_length(text: &str) -> Result<(), Error> {
    if text.len() > MAX_BYTES {
        return Err(Position::START
            .error(format!("the text is larger than the limit of {} MiB", MAX_BYTES >> 20)));
    }
    Ok(())
}

pub(super) fn too_deep() -> String {
    format!("nesting is deeper than the limit of {MAX_DEPTH} levels")
}

/// What a value weighs, with all that is in it.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub values: usize,
    /// Only those with entries.
    pub maps: usize,
    /// Of strings and keys.
    pub bytes: usize,
}

impl Size {
    pub fn check_object(self) -> Result<(), String> {
        if self.values > MAX_VALUES {
            Err(format!("one object holds more than the limit of {MAX_VALUES} values"))
        } else if self.maps > MAX_MAPS {
            Err(format!("one object holds more than the limit of {MAX_MAPS} maps"))
        } else if self.bytes > MAX_OBJECT_BYTES {
            Err(format!(
                "one object holds more than the limit of {} MiB of text",
                MAX_OBJECT_BYTES >> 20
            ))
        } else {
            Ok(())
        }
    }

    pub fn check_copies(self) -> Result<(), String> {
        if self.values > MAX_COPIED_VALUES || self.bytes > MAX_COPIED_BYTES {
            let mebibytes = MAX_COPIED_BYTES >> 20;
            return Err(format!(
                "anchors and aliases copy more than the limit of {MAX_COPIED_VALUES} values or {mebibytes} MiB"
            ));
        }
        Ok(())
    }
}

impl AddAssign for Size {
    fn add_assign(&mut self, other: Self) {
        self.values += other.values;
        self.maps += other.maps;
        self.bytes += other.bytes;
    }
}

impl Sub for Size {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            values: self.values - other.values,
            maps: self.maps - other.maps,
            bytes: self.bytes - other.bytes,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_limit_is_reached_and_not_passed() {
        let full = Size { values: 500_000, maps: 100_000, bytes: 16_777_216 };
        assert_eq!((full.check_object(), full.check_copies()), (Ok(()), Ok(())));
        for (one_more, limit, binds_copies) in [
            (Size { values: 1, ..Size::default() }, "500000 values", true),
            (Size { maps: 1, ..Size::default() }, "100000 maps", false),
            (Size { bytes: 1, ..Size::default() }, " 16 MiB", true),
        ] {
            let mut size = full;
            size += one_more;
            assert!(size.check_object().unwrap_err().contains(limit));
            assert_eq!(size.check_copies().is_err_and(|cause| cause.contains(limit)), binds_copies);
            let Size { values, maps, bytes } = size - one_more;
            assert_eq!((values, maps, bytes), (full.values, full.maps, full.bytes));
        }
        let mut text = " ".repeat(67_108_864);
        assert_eq!(check_length(&text), Ok(()));
        text.push(' ');
        assert!(check_length(&text).unwrap_err().to_string().contains("64 MiB"));
    }
}
