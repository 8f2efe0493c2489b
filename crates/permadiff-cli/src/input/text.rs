//! Turns a file or standard input into text.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, anyhow, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use permadiff::yaml::MAX_BYTES;

/// How messages name a file.
pub fn display_name(path: &Path) -> String {
    if is_stdin(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// Reads a file, or standard input for `-`, as UTF-8, or as UTF-16 after a byte order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let name = display_name(path);
    String::from_utf8(read_decoded(path).with_context(|| name.clone())?).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.split(|&byte| byte == b'\n').count();
        anyhow!("{name}:{line}: this line is not UTF-8; save the file as uncompressed UTF-8 text")
    })
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Bytes that are not UTF-8 pass through, so that they are refused rather than replaced.
fn read_decoded(path: &Path) -> Result<Vec<u8>> {
    let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(open(path)?);
    let mut bytes = Vec::new();
    decoder.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_BYTES {
        bail!(
            "larger than the limit of {} MiB; split it, for example by namespace",
            MAX_BYTES >> 20
        );
    }
    Ok(bytes)
}

fn open(path: &Path) -> Result<Box<dyn Read>> {
    static STDIN_WAS_READ: AtomicBool = AtomicBool::new(false);
    if is_stdin(path) {
        if STDIN_WAS_READ.swap(true, Ordering::Relaxed) {
            bail!("standard input can be read only once; give - to one flag only");
        }
        return Ok(Box::new(io::stdin()));
    }
    match File::open(path) {
        Ok(file) => Ok(Box::new(file)),
        Err(_) if path.starts_with("http:") || path.starts_with("https:") => {
            bail!("URLs are not fetched; pipe the download in and give - as the file")
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => bail!("no such file or folder"),
        Err(error) => Err(error.into()),
    }
}
