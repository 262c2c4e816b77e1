//! How a file's bytes are read as text: a BOM decides, else the encoding named, else UTF-8.

use std::borrow::Cow;
use std::io::{self, Read};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::base::{Code, Result, abridge};

/// How much of its start decides whether a file is binary.
pub(crate) const HEAD_BYTES: usize = 64 << 10;

/// The encoding that an `encoding` argument names.
pub(crate) fn encoding(label: Option<&str>) -> Result<Option<&'static Encoding>> {
    let Some(label) = label else { return Ok(None) };
    // Python and Java spell several labels with other punctuation: `latin-1`, `utf_16_le`.
    let spellings = [
        label.to_owned(),
        label.replace('_', "-"),
        label.to_lowercase().replace(['-', '_'], "").replace("utf16", "utf-16"),
    ];
    let found =
        spellings.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
    found.map(Some).ok_or_else(|| {
        Code::Encoding.error(format!(
            "`{}` is not a known encoding. Use a WHATWG label such as utf-8, utf-16le, \
             windows-1252, shift_jis or gbk.",
            abridge(label)
        ))
    })
}

/// Reads until `buffer` is full or the input ends.
pub(super) fn fill(input: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut length = 0;
    while length < buffer.len() {
        match input.read(&mut buffer[length..]) {
            Ok(0) => break,
            Ok(more) => length += more,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(length)
}

pub(crate) fn count_newlines(text: impl AsRef<[u8]>) -> usize {
    memchr::memchr_iter(b'\n', text.as_ref()).count()
}

/// The way one file stores its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TextFormat {
    pub(crate) encoding: &'static Encoding,
    /// The length of the byte order mark; 0 without one.
    pub(crate) bom: usize,
}

impl TextFormat {
    /// The form of a file that starts with `head`.
    pub(crate) fn of(head: &[u8], named: Option<&'static Encoding>) -> Self {
        let (encoding, bom) = Encoding::for_bom(head).unwrap_or((named.unwrap_or(UTF_8), 0));
        Self { encoding, bom }
    }

    /// Whether a file that starts with `head` has a NUL character within [`HEAD_BYTES`].
    pub(crate) fn is_binary(self, head: &[u8]) -> bool {
        let head = &head[..head.len().min(HEAD_BYTES)];
        match self.newline() {
            [_] => memchr::memchr(0, head).is_some(),
            _ => head.chunks_exact(2).any(|unit| unit == [0, 0]),
        }
    }

    /// The text of bytes from after the BOM, and whether any were undecodable.
    pub(crate) fn decode(self, bytes: &[u8]) -> (Cow<'_, str>, bool) {
        self.encoding.decode_without_bom_handling(bytes)
    }

    /// The bytes of a line feed. They are as long as the encoding's code unit.
    pub(crate) fn newline(self) -> &'static [u8] {
        if self.encoding == UTF_16LE {
            b"\n\0"
        } else if self.encoding == UTF_16BE {
            b"\0\n"
        } else {
            b"\n"
        }
    }
}
