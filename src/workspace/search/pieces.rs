//! Breaks overlong lines into overlapping pieces, since the searcher holds a whole line in memory.

use std::cell::RefCell;
use std::io::{self, Read};
use std::ops::Range;

use crate::base::limits::MIB;

/// A longer line is searched in pieces.
const PIECE_BYTES: usize = 4 * MIB;
/// How much each piece repeats of the one before, so that no match of up to this length is split.
pub(super) const OVERLAP: usize = 64 << 10;
/// Parts two pieces. The NULs keep `^` and `$` from matching next to the text.
const SEAM: &[u8] = b"\0\n\0";

/// A line, or a piece of one, with its true number and offset.
pub(super) struct FoundLine<'a> {
    pub number: u64,
    pub offset: u64,
    pub text: &'a [u8],
    /// For a piece, the part in which a match sees the characters that really surround it.
    pub inner_span: Option<Range<usize>>,
}

/// Where [`Pieces`] has started a piece, as offsets in what it gave out.
#[derive(Default)]
pub(super) struct Seams(RefCell<Vec<u64>>);

impl Seams {
    pub(super) fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// The truth about a line that the searcher reports.
    pub(super) fn mend<'a>(&self, number: u64, offset: u64, line: &'a [u8]) -> FoundLine<'a> {
        let seams = self.0.borrow();
        let before = seams.partition_point(|&seam| seam <= offset);
        let starts_at_seam = before > 0 && seams[before - 1] == offset;
        let ends_at_seam = seams.get(before) == Some(&(offset + line.len() as u64));
        let line = &line[usize::from(starts_at_seam)..line.len() - 2 * usize::from(ends_at_seam)];
        let offset = offset + u64::from(starts_at_seam) - (before * (SEAM.len() + OVERLAP)) as u64;
        let margin = |is_cut| if is_cut { char::MAX_LEN_UTF8 } else { 0 };
        let inner_span = Some(margin(starts_at_seam)..line.len() - margin(ends_at_seam));
        let inner_span = inner_span.filter(|_| starts_at_seam || ends_at_seam);
        FoundLine { number: number - before as u64, offset, text: line, inner_span }
    }
}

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
