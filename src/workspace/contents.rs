//! The text of a file as the searcher and the indexer both see it, in flat memory.

use std::fs::File;
use std::io::{self, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::guards::Guards;
use super::text::{HEAD_BYTES, TextFormat, fill};

/// A file of up to this size is read in one call and searched where it lies.
const BUFFER_BYTES: usize = 256 << 10;

pub(super) enum Contents<'a> {
    /// UTF-8 is passed on as it is, valid or not.
    Text(Text<'a>, TextFormat),
    Binary,
    /// Binary as UTF-8, but text by the look of it.
    UnmarkedUtf16,
    KeyFile,
}

pub(super) enum Text<'a> {
    Whole(&'a [u8]),
    Stream(Box<dyn Read + 'a>),
}

impl<'a> Contents<'a> {
    /// A long read fails once `abandoned`. A key is read as text unless `is_key_secret`.
    pub(super) fn of(
        mut file: File,
        size: u64,
        encoding: Option<&'static Encoding>,
        buffer: &'a mut Vec<u8>,
        abandoned: &'a dyn Fn() -> bool,
        is_key_secret: &dyn Fn() -> bool,
    ) -> io::Result<Self> {
        let is_whole = size <= BUFFER_BYTES as u64;
        let wanted = if is_whole { size as usize } else { HEAD_BYTES };
        buffer.resize(wanted.max(buffer.len()), 0);
        let length = fill(&mut file, &mut buffer[..wanted])?;
        let head = &buffer[..length];
        if Guards::is_key_file(head) && is_key_secret() {
            return Ok(Self::KeyFile);
        }
        let format = TextFormat::of(head, encoding);
        if format.is_binary(head) {
            return Ok(if looks_like_utf16(head) { Self::UnmarkedUtf16 } else { Self::Binary });
        }
        let head = &head[format.bom..];
        let stream = head.chain(Abandonable(file.take(size - length as u64), abandoned));
        let text = if format.encoding != UTF_8 {
            let mut decoder = DecodeReaderBytesBuilder::new();
            decoder.encoding(Some(format.encoding)).bom_sniffing(false);
            Text::Stream(Box::new(decoder.build(stream)))
        } else if is_whole {
            Text::Whole(head)
        } else {
            Text::Stream(Box::new(stream))
        };
        Ok(Self::Text(text, format))
    }
}

/// Whether it starts with code units of which most are ASCII text, and none is NUL.
fn looks_like_utf16(head: &[u8]) -> bool {
    let units = head[..head.len().min(128)].as_chunks::<2>().0;
    let is_text = |byte: u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    let ascii =
        |at: usize| units.iter().filter(|unit| is_text(unit[at]) && unit[1 - at] == 0).count();
    !units.contains(&[0, 0]) && 2 * ascii(0).max(ascii(1)) > units.len()
}

impl Read for Text<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Whole(bytes) => bytes.read(buffer),
            Self::Stream(stream) => stream.read(buffer),
        }
    }
}

struct Abandonable<'a, R>(R, &'a dyn Fn() -> bool);

impl<R: Read> Read for Abandonable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1() { Err(io::Error::other("abandoned")) } else { self.0.read(buffer) }
    }
}

/// Passes bytes on, and notes whether they are UTF-8.
pub(super) struct Utf8Check<R> {
    input: R,
    /// The start of a character that the last read cut off.
    unfinished: Vec<u8>,
    has_invalid: bool,
}

impl<R> Utf8Check<R> {
    pub(super) fn new(input: R) -> Self {
        Self { input, unfinished: Vec::new(), has_invalid: false }
    }

    /// Of all that has been read, taken as the whole text.
    pub(super) fn is_valid(&self) -> bool {
        !self.has_invalid && self.unfinished.is_empty()
    }

    fn check(&mut self, bytes: &[u8]) {
        if let Err(error) = str::from_utf8(bytes) {
            self.has_invalid |= error.error_len().is_some();
            self.unfinished = bytes[error.valid_up_to()..].iter().take(3).copied().collect();
        }
    }
}

impl<R: Read> Read for Utf8Check<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        let mut rest = &buffer[..length];
        while !self.unfinished.is_empty() && !self.has_invalid && !rest.is_empty() {
            let longer = [&std::mem::take(&mut self.unfinished), &rest[..1]].concat();
            self.check(&longer);
            rest = &rest[1..];
        }
        if !self.has_invalid {
            self.check(rest);
        }
        Ok(length)
    }
}
