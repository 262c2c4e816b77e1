//! Finds a range of lines or bytes in a file, and decodes only that.
//!
//! Offsets count the file's own bytes. An excerpt never splits a character and always gets further,
//! so following the excerpts of a file gives exactly its text.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};

use encoding_rs::UTF_8;
use sha2::{Digest as _, Sha256};

use crate::base::limits::MIB;
use crate::base::{Cancel, Digest, json_size};
use crate::masking::{CONTEXT_BYTES, Secrets};
use crate::workspace::page::with_split_credentials;
use crate::workspace::text::{TextFormat, count_newlines, fill};

/// Small enough to stay in the processor's cache between being read and being scanned.
const CHUNK: usize = 128 << 10;
/// Lines are not counted up to a place further in than this, unless it was asked for by line.
const MAX_COUNTED_BYTES: u64 = 1024 * MIB as u64;
/// No encoding has a longer character.
const MAX_CHARACTER: usize = 4;

#[derive(Clone, Copy, Debug)]
pub(crate) struct ReadRange {
    pub start: ReadStart,
    pub max_lines: Option<u64>,
    pub max_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ReadStart {
    AfterLines(u64),
    LastLines(u64),
    Byte(u64),
}

#[derive(Debug)]
pub(crate) struct Excerpt {
    pub text: String,
    pub lossy: bool,
    /// The number of lines that end before it.
    pub lines_before: Option<u64>,
    /// The number of lines that it touches.
    pub lines: u64,
    pub next: Option<NextPage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) enum NextPage {
    #[serde(rename = "next_line")]
    Line(u64),
    #[serde(rename = "next_byte")]
    Byte(u64),
}

/// A file's bytes. A small file is read once, so that its hash and its text agree.
pub(super) struct FileBytes<'a> {
    /// `None` when `buffer` holds the whole file.
    file: Option<File>,
    buffer: Vec<u8>,
    size: u64,
    cancel: &'a Cancel,
}

impl<'a> FileBytes<'a> {
    const IN_MEMORY: u64 = MIB as u64;

    pub(super) fn new(mut file: File, size: u64, cancel: &'a Cancel) -> io::Result<Self> {
        if size > Self::IN_MEMORY {
            return Ok(Self { file: Some(file), buffer: Vec::new(), size, cancel });
        }
        let mut buffer = vec![0; size as usize];
        let size = fill(&mut file, &mut buffer)?;
        buffer.truncate(size);
        Ok(Self::in_memory(buffer, cancel))
    }

    pub(super) fn in_memory(buffer: Vec<u8>, cancel: &'a Cancel) -> Self {
        Self { file: None, size: buffer.len() as u64, buffer, cancel }
    }

    pub(super) fn size(&self) -> u64 {
        self.size
    }

    /// Up to `length` bytes from `offset`; fewer only at the end of the file.
    pub(super) fn bytes(&mut self, offset: u64, length: usize) -> io::Result<&[u8]> {
        let offset = offset.min(self.size);
        let length = (self.size - offset).min(length as u64) as usize;
        let Some(file) = &mut self.file else {
            return Ok(&self.buffer[offset as usize..][..length]);
        };
        self.cancel.check().map_err(io::Error::other)?;
        self.buffer.resize(length.max(self.buffer.len()), 0);
        file.seek(SeekFrom::Start(offset))?;
        if fill(file, &mut self.buffer[..length])? < length {
            return Err(io::Error::other("it became shorter while it was read"));
        }
        Ok(&self.buffer[..length])
    }

    pub(super) fn digest(&mut self) -> io::Result<Digest> {
        let mut hasher = Sha256::new();
        for offset in (0..self.size).step_by(CHUNK) {
            hasher.update(self.bytes(offset, CHUNK)?);
        }
        Ok(hasher.into())
    }

    /// The text of `range`, in at most `budget` bytes of JSON.
    pub(super) fn excerpt(
        mut self,
        format: TextFormat,
        range: ReadRange,
        budget: usize,
        secrets: &dyn Fn() -> Secrets,
    ) -> io::Result<Excerpt> {
        let (start, lines_before) = match range.start {
            ReadStart::AfterLines(lines) => {
                self.after_lines(format, lines).map(|(at, lines)| (at, Some(lines)))?
            }
            ReadStart::LastLines(lines) => {
                self.last_lines(format, lines).and_then(|at| self.numbered(format, at))?
            }
            ReadStart::Byte(offset) => {
                self.character_at(format, offset).and_then(|at| self.numbered(format, at))?
            }
        };
        let by_bytes = matches!(range.start, ReadStart::Byte(_)) || range.max_bytes.is_some();
        let left = self.size - start;
        let most = budget * format.newline().len();
        let most = range.max_bytes.map_or(most, |bytes| bytes.min(most as u64) as usize);
        let bytes = self.bytes(start, most + MAX_CHARACTER)?;
        let last_line =
            range.max_lines.and_then(|lines| line_ends(format, bytes).nth(to_usize(lines - 1)));
        let mut length = most.min(last_line.unwrap_or(bytes.len()));
        let (end, decoded, lossy) = loop {
            let line_end = line_ends(format, &bytes[..length]).next_back();
            let end = match line_end {
                _ if length as u64 == left => length,
                Some(end) if !by_bytes || end == length => end,
                _ => character_end(format, bytes, length),
            };
            let (text, lossy) = format.decode(&bytes[..end]);
            let taken = if 6 * text.len() <= budget { 0 } else { json_size(&text) };
            if taken <= budget || end <= MAX_CHARACTER {
                let decoded = matches!(text, Cow::Owned(_)).then(|| text.into_owned());
                break (end, decoded, lossy);
            }
            length = (end as u64 * budget as u64 / taken as u64).max(1) as usize;
        };
        let line_ends = count_lines(format, &bytes[..end]);
        let may_split_a_line =
            by_bytes || (end as u64) < left && !bytes[..end].ends_with(format.newline());
        let text = match may_split_a_line.then(secrets).filter(Secrets::has_credentials) {
            Some(secrets) => self.with_whole_credentials(format, start, end, &secrets)?,
            None => decoded.map_or_else(|| self.into_text(start, end), Ok)?,
        };
        let whole = text.ends_with('\n');
        let lines = line_ends + u64::from(!whole && !text.is_empty());
        let next = ((end as u64) < left).then(|| match lines_before {
            Some(before) if whole && !by_bytes => NextPage::Line(before + lines + 1),
            _ => NextPage::Byte(start + end as u64),
        });
        Ok(Excerpt { text, lossy, lines_before, lines, next })
    }

    /// The text of `length` bytes at `offset`, and the rest of any credential that its ends split.
    fn with_whole_credentials(
        &mut self,
        format: TextFormat,
        offset: u64,
        length: usize,
        secrets: &Secrets,
    ) -> io::Result<String> {
        let lead_in = CONTEXT_BYTES.min(to_usize(offset.saturating_sub(format.bom as u64)));
        let bytes = self.bytes(offset - lead_in as u64, lead_in + length + CONTEXT_BYTES)?;
        let parts = [&bytes[..lead_in], &bytes[lead_in..][..length], &bytes[lead_in + length..]];
        let [before, own, after] = parts.map(|bytes| format.decode(bytes).0);
        let (own, all) = (before.len()..before.len() + own.len(), [before, own, after].concat());
        Ok(with_split_credentials(&all, own, secrets))
    }

    /// The first `length` of the bytes last asked for, which are UTF-8, without copying them.
    fn into_text(mut self, offset: u64, length: usize) -> io::Result<String> {
        let start = if self.file.is_some() { 0 } else { offset as usize };
        self.buffer.truncate(start + length);
        self.buffer.drain(..start);
        String::from_utf8(self.buffer).map_err(io::Error::other)
    }

    /// The offset after `wanted` lines, and how many that was: fewer if the file ends first.
    fn after_lines(&mut self, format: TextFormat, wanted: u64) -> io::Result<(u64, u64)> {
        let (mut offset, mut lines, mut unfinished) = (format.bom as u64, 0, false);
        while lines < wanted && offset < self.size {
            let chunk = self.bytes(offset, CHUNK)?;
            let here = count_lines(format, chunk);
            if lines + here >= wanted {
                let end = line_ends(format, chunk).nth(to_usize(wanted - lines - 1));
                return Ok((offset + end.unwrap_or(chunk.len()) as u64, wanted));
            }
            (offset, lines) = (offset + chunk.len() as u64, lines + here);
            unfinished = !chunk.ends_with(format.newline());
        }
        Ok((offset, lines + u64::from(unfinished)))
    }

    /// The offset of the last `wanted` lines.
    fn last_lines(&mut self, format: TextFormat, mut wanted: u64) -> io::Result<u64> {
        let (first, unit) = (format.bom as u64, format.newline().len() as u64);
        // A newline at the very end starts no line.
        let mut end = self.size.saturating_sub(1) / unit * unit;
        while end > first {
            let start = end.saturating_sub(CHUNK as u64).max(first);
            for line_end in line_ends(format, self.bytes(start, (end - start) as usize)?).rev() {
                wanted -= 1;
                if wanted == 0 {
                    return Ok(start + line_end as u64);
                }
            }
            end = start;
        }
        Ok(first)
    }

    /// The start of the first character at or after `offset`, where the encoding lets one tell.
    fn character_at(&mut self, format: TextFormat, offset: u64) -> io::Result<u64> {
        let unit = format.newline().len() as u64;
        let offset =
            offset.clamp(format.bom as u64, self.size).next_multiple_of(unit).min(self.size);
        let lead_in = (offset - format.bom as u64).min(MAX_CHARACTER as u64 - unit);
        if format.encoding != UTF_8 && unit == 1 {
            return Ok(offset);
        }
        let (before, after) =
            self.bytes(offset - lead_in, 2 * MAX_CHARACTER)?.split_at(lead_in as usize);
        let around = [before, after].concat();
        let is_one_character = |bytes: &[u8]| matches!(format.decode(bytes), (text, false) if text.chars().count() == 1);
        let mut spans = (0..before.len())
            .step_by(unit as usize)
            .flat_map(|from| (1..=after.len()).map(move |rest| (from, rest)));
        let split =
            spans.find(|&(from, rest)| is_one_character(&around[from..before.len() + rest]));
        Ok(offset + split.map_or(0, |(_, rest)| rest as u64))
    }

    /// `end`, and the number of lines that end before it.
    fn numbered(&mut self, format: TextFormat, end: u64) -> io::Result<(u64, Option<u64>)> {
        if end > MAX_COUNTED_BYTES {
            return Ok((end, None));
        }
        let mut lines = 0;
        for offset in (format.bom as u64..end).step_by(CHUNK) {
            lines += count_lines(format, self.bytes(offset, CHUNK.min(to_usize(end - offset)))?);
        }
        Ok((end, Some(lines)))
    }
}

/// The offset after each newline in `bytes`, which start on a code unit.
fn line_ends(format: TextFormat, bytes: &[u8]) -> impl DoubleEndedIterator<Item = usize> {
    let newline = format.newline();
    memchr::memchr_iter(b'\n', bytes).filter_map(move |at| {
        let unit = at - at % newline.len();
        bytes[unit..].starts_with(newline).then_some(unit + newline.len())
    })
}

fn count_lines(format: TextFormat, bytes: &[u8]) -> u64 {
    match format.newline() {
        [_] => count_newlines(bytes) as u64,
        _ => line_ends(format, bytes).count() as u64,
    }
}

/// The last end of a character at or before `length`, or else the end of the first character.
fn character_end(format: TextFormat, bytes: &[u8], length: usize) -> usize {
    let back = (length.saturating_sub(MAX_CHARACTER - 1).max(1)..=length).rev();
    let mut ends = back.chain(length + 1..=MAX_CHARACTER.min(bytes.len()));
    let unit = format.newline().len();
    // A U+FFFD before a cut may be the file's own. Then the two sides still add up to the whole.
    let is_clean = |&end: &usize| {
        let around = &bytes[..bytes.len().min(end + MAX_CHARACTER)];
        let text = |bytes| format.decode(bytes).0;
        let before = text(&around[..end]);
        !before.ends_with(char::REPLACEMENT_CHARACTER)
            || end % unit == 0 && before + text(&around[end..]) == text(around)
    };
    ends.find(is_clean).unwrap_or((length / unit * unit).max(unit).min(bytes.len()))
}

fn to_usize(count: u64) -> usize {
    count.try_into().unwrap_or(usize::MAX)
}
