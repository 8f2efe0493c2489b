//! The short hashes that a record stores.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

const BYTES: usize = 6;

/// 48 bits, written as eight characters. A list of 20,000 items has a collision once in a million.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Hash(u64);

impl Hash {
    pub const LENGTH: usize = 8;

    /// Whether [`Self::parse`] would take these [`Self::LENGTH`] bytes, which is quicker to tell.
    pub fn is_written(text: &[u8]) -> bool {
        text.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
    }

    pub fn parse(text: impl AsRef<[u8]>) -> Option<Self> {
        let mut bytes = [0; 8];
        let written = URL_SAFE_NO_PAD.decode_slice(text, &mut bytes).ok()?;
        (written == BYTES).then(|| u64::from_le_bytes(bytes).into())
    }
}

impl From<u64> for Hash {
    fn from(full: u64) -> Self {
        Self(full & ((1 << (8 * BYTES)) - 1))
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&URL_SAFE_NO_PAD.encode(&self.0.to_le_bytes()[..BYTES]))
    }
}
