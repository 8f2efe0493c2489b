//! Reading a body without trusting its sender.

use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::{Body, Bytes};
use tokio::time::timeout;

/// Why a body was not read to its end.
#[derive(Debug)]
pub(super) enum Unread {
    /// Holds what was read. The rest is still in the body, so both can be passed on.
    TooLarge(Vec<u8>),
    /// The sender stalled or hung up.
    Incomplete,
}

/// Reads a body that is no longer than `limit` bytes and arrives within `patience`.
pub(super) async fn read(
    body: &mut (impl Body<Data = Bytes> + Unpin),
    limit: usize,
    patience: Duration,
) -> Result<Vec<u8>, Unread> {
    let mut bytes = Vec::new();
    if body.size_hint().lower() > limit as u64 {
        return Err(Unread::TooLarge(bytes));
    }
    let whole = async {
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(|_| Unread::Incomplete)?.into_data() else { continue };
            bytes.extend_from_slice(&data);
            if bytes.len() > limit {
                return Err(Unread::TooLarge(bytes));
            }
        }
        Ok(bytes)
    };
    timeout(patience, whole).await.unwrap_or(Err(Unread::Incomplete))
}
