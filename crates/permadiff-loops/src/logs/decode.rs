//! Turns a stream into UTF-8, whether it is gzipped, UTF-16 or both.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

/// CloudWatch's exports by way of Firehose can be gzipped twice.
const MAX_GZIP_LAYERS: usize = 2;

pub(super) fn decode<'a>(input: impl Read + 'a) -> io::Result<impl BufRead + 'a> {
    let (mut start, mut input) = peek(Box::new(input))?;
    for _ in 0..MAX_GZIP_LAYERS {
        if start.starts_with(&[0x1f, 0x8b]) {
            (start, input) = peek(Box::new(MultiGzDecoder::new(input)))?;
        }
    }
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
    Ok(BufReader::with_capacity(1 << 16, text))
}

fn peek<'a>(mut input: Box<dyn Read + 'a>) -> io::Result<(Vec<u8>, Box<dyn Read + 'a>)> {
    let mut start = Vec::new();
    input.by_ref().take(2).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(input))))
}
