//! Turns a file or standard input into text, however it was saved.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, anyhow, bail};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use permadiff::yaml::MAX_BYTES;

/// How messages name a file.
pub fn display_name(path: &Path) -> String {
    if is_stdin(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// Reads a file, or standard input for `-`, as UTF-8 or UTF-16.
pub fn read_text(path: &Path) -> Result<String> {
    let name = display_name(path);
    let bytes = read_bytes(path).with_context(|| name.clone())?;
    decode(bytes).map_err(|(line, cause)| anyhow!("{name}:{line}: {cause}"))
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    static STDIN_IS_SPENT: AtomicBool = AtomicBool::new(false);
    let limit = MAX_BYTES as u64 + 1;
    let mut bytes = Vec::new();
    if is_stdin(path) {
        if STDIN_IS_SPENT.swap(true, Ordering::Relaxed) {
            bail!("standard input can be read only once; give - to one flag only");
        }
        io::stdin().take(limit).read_to_end(&mut bytes)?;
    } else {
        let file = File::open(path).map_err(|error| explain_open(path, error))?;
        bytes.reserve(file.metadata()?.len().min(limit) as usize);
        file.take(limit).read_to_end(&mut bytes)?;
    }
    if bytes.len() > MAX_BYTES {
        bail!(
            "larger than the limit of {} MiB; split it, for example by namespace",
            MAX_BYTES >> 20
        );
    }
    Ok(bytes)
}

fn explain_open(path: &Path, error: io::Error) -> anyhow::Error {
    if path.starts_with("http:") || path.starts_with("https:") {
        anyhow!("URLs are not fetched; pipe the download in and give - as the file")
    } else if error.kind() == io::ErrorKind::NotFound {
        anyhow!("no such file or folder")
    } else {
        error.into()
    }
}

/// Fails with a line and a cause.
fn decode(bytes: Vec<u8>) -> Result<String, (usize, &'static str)> {
    match bytes[..] {
        [0x1f, 0x8b, ..] | [b'P', b'K', 3, 4, ..] => {
            Err((1, "this is a compressed file; unpack it first"))
        }
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            Err((1, "this is UTF-32; save the file as UTF-8"))
        }
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => decode_utf16(UTF_16LE, &bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => decode_utf16(UTF_16BE, &bytes),
        _ => String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            (
                valid.split(|&byte| byte == b'\n').count(),
                "this line is not UTF-8; save the file as UTF-8",
            )
        }),
    }
}

fn decode_utf16(
    encoding: &'static Encoding,
    bytes: &[u8],
) -> Result<String, (usize, &'static str)> {
    let (text, malformed) = encoding.decode_with_bom_removal(bytes);
    if malformed {
        let line =
            text.split('\n').take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count()
                + 1;
        return Err((
            line,
            "the file starts as UTF-16, but this line is not; save the file as UTF-8",
        ));
    }
    Ok(text.into_owned())
}
