//! Gets the text of a secret file, in whichever encoding it has.

use std::io::Read;
use std::path::Path;

use crate::base::limits::MIB;
use crate::sys::files;
use crate::workspace::text::TextFormat;

/// How much of a file is read.
const LARGEST_FILE: usize = 64 * MIB;

/// The start of a regular file, if it can be read.
pub(super) fn read(path: &Path) -> Option<Vec<u8>> {
    // A password manager may serve `.env` as a FIFO, and would prompt if it were opened.
    if !path.is_file() {
        return None;
    }
    // This way of opening does not wait, should a FIFO have just taken the file's place.
    let file = files::open_to_read(path).ok()?;
    let mut bytes = Vec::new();
    file.take(LARGEST_FILE as u64).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// A file's text, unless it is binary.
pub(super) fn decode(bytes: &[u8]) -> Option<String> {
    let without_bom = match bytes {
        [1..=255, 0, 1..=255, 0, ..] => Some(encoding_rs::UTF_16LE),
        [0, 1..=255, 0, 1..=255, ..] => Some(encoding_rs::UTF_16BE),
        _ => None,
    };
    let form = TextFormat::of(bytes, without_bom);
    let body = &bytes[form.bom..];
    match form.decode(body) {
        _ if form.is_binary(body) => None,
        // Each byte stands for itself, so the value is found in whatever encoding it has.
        (_, true) if form.encoding == encoding_rs::UTF_8 => {
            Some(encoding_rs::mem::decode_latin1(body).into_owned())
        }
        (text, _) => Some(text.into_owned()),
    }
}
