//! Puts the echo into the server's answers as they stream to the operator.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use http::Response;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use http_body_util::BodyExt;
use hyper::body::{Bytes, Frame};

use super::echo::stream::{self, Framing, Piece, Splitter};
use super::notes::Passed;
use super::relay::{Body, BoxError, media_type};
use super::route::Route;
use super::upstream::Session;
use super::wire::JSON;
use super::{Shared, postgres};

pub(super) struct Echoing {
    pub proxy: Arc<Shared>,
    pub session: Session,
    pub route: Route,
    /// False if the objects are only metadata.
    pub is_whole: bool,
    /// The pods whose address the veto hides.
    pub blanked: Vec<String>,
}

impl Echoing {
    pub fn wrap(self, mut response: Response<Body>, framing: Framing) -> Response<Body> {
        let headers = response.headers();
        if !response.status().is_success() {
            return response;
        }
        if media_type(headers) != JSON || headers.contains_key(CONTENT_ENCODING) {
            self.proxy.notes.passed(Passed::Unreadable);
            return response;
        }
        response.headers_mut().remove(CONTENT_LENGTH);
        let splitter = Splitter::new(framing);
        response.map(|body| Echoed { body: Some(body), splitter, echoing: self }.boxed_unsync())
    }

    fn append(&self, piece: Piece<'_>, output: &mut Vec<u8>) {
        match piece {
            Piece::Object(object) if !self.blanked.is_empty() => {
                let blanked = postgres::without_address(object, &self.blanked);
                self.append_object(blanked.as_deref().unwrap_or(object), output);
            }
            Piece::Object(object) => self.append_object(object, output),
            Piece::Between(bytes) => output.extend_from_slice(bytes),
            Piece::TooLarge(bytes) => {
                self.proxy.notes.passed(Passed::TooLarge);
                output.extend_from_slice(bytes);
            }
        }
    }

    fn append_object(&self, object: &[u8], output: &mut Vec<u8>) {
        if !stream::may_have_echo(object) {
            return output.extend_from_slice(object);
        }
        match stream::show(object, output) {
            Ok(view) if self.is_whole => {
                self.proxy.rechecks.shown(&self.session, &self.route, &view)
            }
            Ok(_) => {}
            Err(_) => {
                self.proxy.notes.passed(Passed::Unreadable);
                output.extend_from_slice(object);
            }
        }
    }
}

/// It reads from the server only as fast as the operator reads from it.
struct Echoed {
    /// `None` once it has ended.
    body: Option<Body>,
    splitter: Splitter,
    echoing: Echoing,
}

impl hyper::body::Body for Echoed {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Self { body: slot, splitter, echoing } = self.get_mut();
        while let Some(body) = slot {
            let mut output = Vec::new();
            match ready!(Pin::new(&mut *body).poll_frame(context)).transpose()? {
                Some(frame) => {
                    let Ok(chunk) = frame.into_data() else { continue };
                    output.reserve(chunk.len());
                    splitter.feed(&chunk, |piece| echoing.append(piece, &mut output));
                }
                None => (*slot, output) = (None, splitter.finish()),
            }
            if !output.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(output.into()))));
            }
        }
        Poll::Ready(None)
    }
}
