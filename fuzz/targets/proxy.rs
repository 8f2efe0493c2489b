//! Any bytes may come to the proxy as a request's body, as an answer or as the echo's annotation.

#![no_main]
#![allow(dead_code, reason = "the proxy's server is left out")]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| proxy::check(bytes));

/// The parsers are private to their crate, so they are compiled in here.
#[path = "../../crates/permadiff-shield/src/proxy"]
mod proxy {
    mod echo;
    mod wire;

    use permadiff::Comparer;
    use permadiff_fuzz::LIVE;

    use self::echo::stream::{self, Framing, Piece, Splitter};
    use self::echo::{Echo, View};
    use self::wire::Content;

    const MEDIA_TYPES: [&str; 6] = [
        wire::JSON,
        wire::JSON_PATCH,
        wire::MERGE_PATCH,
        wire::APPLY,
        "application/strategic-merge-patch+json",
        "application/vnd.kubernetes.protobuf",
    ];

    pub fn check(bytes: &[u8]) {
        for content in MEDIA_TYPES.iter().filter_map(|media_type| Content::read(media_type, bytes))
        {
            if let Ok(sent) = content.applied_to(&LIVE) {
                let echo = Echo::between(&Comparer::new(), &sent, &LIVE);
                check_annotation(echo.to_annotation().as_deref());
            }
        }
        check_annotation(str::from_utf8(bytes).ok());
        for framing in [Framing::Object, Framing::Watch, Framing::List] {
            let (whole, objects) = split(framing, bytes, bytes.len().max(1));
            assert_eq!(whole, bytes, "bytes were lost");
            assert_eq!(split(framing, bytes, 3).1, objects, "the size of the chunks matters");
            objects.iter().for_each(|object| drop(stream::show(object, &mut Vec::new())));
        }
    }

    fn check_annotation(text: Option<&str>) {
        let view = View::of(echo::annotated(&LIVE, text));
        for place in ["/kind", "/status", "/metadata/name", "/metadata/resourceVersion"] {
            assert_eq!(view.object.pointer(place), LIVE.pointer(place), "an echo changed {place}");
        }
        view.restore(&mut view.object.clone(), |_| true);
    }

    /// All the pieces joined, and those that are objects.
    fn split(framing: Framing, bytes: &[u8], chunk: usize) -> (Vec<u8>, Vec<Vec<u8>>) {
        let (mut splitter, mut whole, mut objects) =
            (Splitter::new(framing), Vec::new(), Vec::new());
        for chunk in bytes.chunks(chunk) {
            splitter.feed(chunk, |piece| {
                let (Piece::Object(bytes) | Piece::Between(bytes) | Piece::TooLarge(bytes)) = piece;
                whole.extend_from_slice(bytes);
                objects.extend(matches!(piece, Piece::Object(_)).then(|| bytes.to_vec()));
            });
        }
        whole.extend(splitter.finish());
        (whole, objects)
    }
}
