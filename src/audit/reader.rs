//! Reads the log in either direction from any place, at a cost that depends only on how much is read.
//!
//! The live file already counts under the number that rotation will give it, so a [`Position`]
//! stays true for good. Reading takes no lock.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::RangeInclusive;

use serde_json::Value;

use crate::base::Result;
use crate::state::{StateRoot, failed};
use crate::sys::tree::FileStamp;

/// The file being written. Full ones are renamed by [`rotated_name`].
pub(super) const LIVE: &str = "audit.jsonl";
const BLOCK: usize = 16 * 1024;

pub(super) fn rotated_name(number: u32) -> String {
    format!("audit-{number:06}.jsonl")
}

#[derive(Clone)]
pub(crate) struct AuditReader(StateRoot);

/// A place between two lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub(super) file: u32,
    pub(super) offset: u64,
}

pub(crate) struct LogLine {
    pub start: Position,
    /// Without the newline.
    pub bytes: Vec<u8>,
    /// Whether the newline is there. If not, the line is still being written or was cut short.
    pub is_whole: bool,
}

impl LogLine {
    pub(crate) fn end(&self) -> Position {
        let length = self.bytes.len() as u64 + u64::from(self.is_whole);
        Position { offset: self.start.offset + length, ..self.start }
    }

    /// The line up to the chain's own fields, in which a search would find any run of digits.
    pub(crate) fn without_hashes(&self) -> &[u8] {
        let end = memchr::memmem::rfind(&self.bytes, br#","v":"#);
        &self.bytes[..end.unwrap_or(self.bytes.len())]
    }

    /// The event, unless the line is blank or a fragment.
    pub(crate) fn event(&self) -> Option<Value> {
        serde_json::from_slice(&self.bytes).ok().filter(Value::is_object)
    }
}

impl AuditReader {
    pub(crate) fn new(state: StateRoot) -> Self {
        Self(state)
    }

    /// The place before the oldest line.
    pub(crate) fn start(&self) -> Result<Position> {
        Ok(Position { file: *self.files()?.start(), offset: 0 })
    }

    /// The place after the newest whole line.
    pub(crate) fn end(&self) -> Result<Position> {
        let file = *self.files()?.end();
        let last = self.before(Position { file, offset: u64::MAX }).next().transpose()?;
        Ok(match last {
            Some(line) if line.start.file != file => Position { file, offset: 0 },
            Some(line) if line.is_whole => line.end(),
            Some(line) => line.start,
            None => Position { file, offset: 0 },
        })
    }

    /// The lines before `place`, newest first.
    pub(crate) fn before(&self, place: Position) -> impl Iterator<Item = Result<LogLine>> + use<> {
        let mut reader = Backwards { log: self.clone(), place, file: None, unread: Vec::new() };
        std::iter::from_fn(move || reader.next().transpose())
    }

    /// The lines after `place`, oldest first.
    pub(crate) fn after(&self, place: Position) -> impl Iterator<Item = Result<LogLine>> + use<> {
        let mut reader = Forwards { log: self.clone(), place, file: None };
        std::iter::from_fn(move || reader.next().transpose())
    }

    /// A value that changes when the log does; it costs one `stat`.
    pub(crate) fn stamp(&self) -> Option<FileStamp> {
        self.0.stamp(LIVE)
    }

    /// The numbers from the oldest file's to the live one's.
    pub(super) fn files(&self) -> Result<RangeInclusive<u32>> {
        let names = self.0.list("")?;
        let numbers = names.iter().filter_map(|name| {
            let digits = name.strip_prefix("audit-")?.strip_suffix(".jsonl")?;
            digits.parse().ok().filter(|&number| *name == rotated_name(number))
        });
        let live = numbers.clone().max().map_or(1, |last| last.saturating_add(1));
        Ok(numbers.min().unwrap_or(live)..=live)
    }

    /// The name that file `number` has now.
    pub(super) fn name(&self, number: u32) -> String {
        let rotated = rotated_name(number);
        if self.0.stamp(&rotated).is_some() { rotated } else { LIVE.to_owned() }
    }

    /// Opens file `number`, and says whether it is finished. A removed one is `None`.
    fn open(&self, number: u32) -> Result<Option<(File, bool)>> {
        // In this order, a rotation between the two steps cannot hand us the next file.
        let live = self.0.open(LIVE)?;
        let is_live = number == *self.files()?.end();
        Ok(if is_live {
            live.map(|file| (file, false))
        } else {
            self.0.open(&rotated_name(number))?.map(|file| (file, true))
        })
    }

    fn failed(&self, place: Position) -> impl Fn(io::Error) -> crate::base::ToolError {
        move |error| failed("read", &self.name(place.file))(error)
    }
}

struct Backwards {
    log: AuditReader,
    /// Where `unread` starts.
    place: Position,
    file: Option<File>,
    unread: Vec<u8>,
}

impl Backwards {
    fn next(&mut self) -> Result<Option<LogLine>> {
        loop {
            let is_whole = self.unread.ends_with(b"\n");
            let body = self.unread.len() - usize::from(is_whole);
            let at_start = self.place.offset == 0 && !self.unread.is_empty();
            let start = memchr::memrchr(b'\n', &self.unread[..body]).map(|at| at + 1);
            if let Some(start) = start.or(at_start.then_some(0)) {
                let bytes = self.unread[start..body].to_vec();
                self.unread.truncate(start);
                let start = Position { offset: self.place.offset + start as u64, ..self.place };
                return Ok(Some(LogLine { start, bytes, is_whole }));
            }
            if self.place.offset > 0 {
                self.read_block()?;
            } else if self.place.file > *self.log.files()?.start() {
                self.place = Position { file: self.place.file - 1, offset: u64::MAX };
                self.file = None;
            } else {
                return Ok(None);
            }
        }
    }

    /// Puts earlier bytes before `unread`, doubling it so that a long line costs only its length.
    fn read_block(&mut self) -> Result<()> {
        let failed = self.log.failed(self.place);
        let Some(file) = &mut self.file else {
            self.file = self.log.open(self.place.file)?.map(|(file, _)| file);
            let size = self.file.as_ref().map_or(Ok(0), |file| file.metadata().map(|m| m.len()));
            self.place.offset = self.place.offset.min(size.map_err(failed)?);
            return Ok(());
        };
        let length = self.place.offset.min(self.unread.len().max(BLOCK) as u64);
        self.place.offset -= length;
        let mut block = vec![0; length as usize];
        let read =
            file.seek(SeekFrom::Start(self.place.offset)).and_then(|_| file.read_exact(&mut block));
        read.map_err(failed)?;
        block.append(&mut self.unread);
        self.unread = block;
        Ok(())
    }
}

struct Forwards {
    log: AuditReader,
    place: Position,
    /// The file, and whether it was finished when it was opened.
    file: Option<(BufReader<File>, bool)>,
}

impl Forwards {
    fn next(&mut self) -> Result<Option<LogLine>> {
        loop {
            let failed = self.log.failed(self.place);
            if self.file.is_none()
                && let Some((mut file, is_finished)) = self.log.open(self.place.file)?
            {
                // Somebody has emptied or replaced the file, so all that it holds is new.
                if file.metadata().map_err(&failed)?.len() < self.place.offset {
                    self.place.offset = 0;
                }
                file.seek(SeekFrom::Start(self.place.offset)).map_err(&failed)?;
                self.file = Some((BufReader::with_capacity(4 * BLOCK, file), is_finished));
            }
            let has_next = match &mut self.file {
                Some((file, is_finished)) => {
                    let mut bytes = Vec::new();
                    if file.read_until(b'\n', &mut bytes).map_err(failed)? > 0 {
                        let is_whole = bytes.pop_if(|byte| *byte == b'\n').is_some();
                        let line = LogLine { start: self.place, bytes, is_whole };
                        self.place = line.end();
                        return Ok(Some(line));
                    }
                    *is_finished
                }
                None => self.place.file < *self.log.files()?.end(),
            };
            if !has_next {
                return Ok(None);
            }
            self.place = Position { file: self.place.file + 1, offset: 0 };
            self.file = None;
        }
    }
}
