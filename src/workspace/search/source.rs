//! The text of a file as the searcher and the indexer both see it, in flat memory.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read};

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::base::limits::MIB;
use crate::workspace::range::fill;
use crate::workspace::text::{HEAD_BYTES, TextFormat};

/// A file of up to this size is read in one call and searched where it lies.
const BUFFER_BYTES: usize = 256 << 10;
/// A longer line is searched in pieces.
const PIECE_BYTES: usize = 4 * MIB;
/// How much each piece repeats of the one before, so that no match of up to this length is split.
const OVERLAP: usize = 64 << 10;
/// Parts two pieces. The NULs keep `^` and `$` from matching next to the text.
const SEAM: &[u8] = b"\0\n\0";

pub(super) enum Text<'a> {
    Whole(&'a [u8]),
    Stream(Box<dyn Read + 'a>),
}

impl<'a> Text<'a> {
    /// The text of `file` and how it is stored, or `None` if it is binary. UTF-8 is passed on as it
    /// is, valid or not. A long read fails once `abandoned`.
    pub(super) fn of(
        mut file: File,
        size: u64,
        buffer: &'a mut Vec<u8>,
        abandoned: &'a dyn Fn() -> bool,
    ) -> io::Result<Option<(Self, TextFormat, bool)>> {
        let whole = size <= BUFFER_BYTES as u64;
        let wanted = if whole { size as usize } else { HEAD_BYTES };
        buffer.resize(wanted.max(buffer.len()), 0);
        let length = fill(&mut file, &mut buffer[..wanted])?;
        let head = &buffer[..length];
        let form = TextFormat::of(head, None);
        if form.is_binary(head) {
            return Ok(None);
        }
        let is_key = crate::workspace::guards::Guards::is_key_file(head);
        let head = &head[form.bom..];
        let stream = head.chain(Abandonable(file.take(size - length as u64), abandoned));
        let text = match form.encoding {
            encoding if encoding != UTF_8 => {
                let mut decoder = DecodeReaderBytesBuilder::new();
                Self::Stream(Box::new(
                    decoder.encoding(Some(encoding)).bom_sniffing(false).build(stream),
                ))
            }
            _ if whole => Self::Whole(head),
            _ => Self::Stream(Box::new(stream)),
        };
        Ok(Some((text, form, is_key)))
    }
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

/// Where [`Pieces`] has started a piece, as offsets in what it gave out.
#[derive(Default)]
pub(super) struct Seams(RefCell<Vec<u64>>);

impl Seams {
    /// The true number, offset and text of a line that the searcher reports.
    pub(super) fn mend<'a>(
        &self,
        number: u64,
        offset: u64,
        line: &'a [u8],
    ) -> (u64, u64, &'a [u8]) {
        let seams = self.0.borrow();
        let before = seams.partition_point(|&seam| seam <= offset);
        let starts_at_seam = before > 0 && seams[before - 1] == offset;
        let ends_at_seam = seams.get(before) == Some(&(offset + line.len() as u64));
        let line = &line[usize::from(starts_at_seam)..line.len() - 2 * usize::from(ends_at_seam)];
        let offset = offset + u64::from(starts_at_seam) - (before * (SEAM.len() + OVERLAP)) as u64;
        (number - before as u64, offset, line)
    }
}

/// Breaks overlong lines into overlapping pieces, since the searcher holds a whole line in memory.
pub(super) struct Pieces<'a, R> {
    input: R,
    seams: &'a Seams,
    /// The number of bytes given out, and of those since the last newline.
    offset: u64,
    line: usize,
    /// The end of the present piece, once it is that long.
    tail: Vec<u8>,
    /// A seam and an overlap that are still to be given out.
    inserted: io::Cursor<Vec<u8>>,
}

impl<'a, R: Read> Pieces<'a, R> {
    pub(super) fn new(input: R, seams: &'a Seams) -> Self {
        Self { input, seams, offset: 0, line: 0, tail: Vec::new(), inserted: io::Cursor::default() }
    }
}

impl<R: Read> Read for Pieces<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.tail.len() == OVERLAP {
            self.seams.0.borrow_mut().push(self.offset + 2);
            self.inserted = io::Cursor::new([SEAM, &self.tail].concat());
            self.tail.clear();
            self.line = 0;
        }
        let mut length = self.inserted.read(buffer)?;
        if length == 0 {
            let next_stop =
                if self.line < PIECE_BYTES { PIECE_BYTES } else { PIECE_BYTES + OVERLAP };
            let room = buffer.len().min(next_stop - self.line);
            length = self.input.read(&mut buffer[..room])?;
            if let Some(at) = memchr::memrchr(b'\n', &buffer[..length]) {
                self.line = length - at - 1;
                self.tail.clear();
            } else {
                if self.line >= PIECE_BYTES {
                    self.tail.extend_from_slice(&buffer[..length]);
                }
                self.line += length;
            }
        }
        self.offset += length as u64;
        Ok(length)
    }
}
