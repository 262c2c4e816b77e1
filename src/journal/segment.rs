//! One file of the journal: a header line, then records. The header is rewritten in place, within
//! one sector, and is the only part that ever is.
//!
//! A record is a line with two lengths and a SHA-256, a line of JSON for listings, and the reversal.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::time::Duration;

use sha2::{Digest as _, Sha256};

use super::{ChangeSummary, JournalRecord};
use crate::base::{Digest, Result, Timestamp, ToolError, limits::MIB};
use crate::state::{StateRoot, damaged, failed};

const FORMAT: &str = "toolhub-changes";
const VERSION: &str = "1";
const ABANDONED: &str = "failed";
const HEADER_BYTES: u64 = 64;
/// Retention drops whole files, so one holds only so much and so long a stretch of history.
const FULL_BYTES: u64 = MIB as u64;
const FULL_AGE: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) struct Segment {
    name: String,
    file: File,
    opened_at: Timestamp,
    /// The end of the last change that is known to have happened.
    settled: u64,
    length: u64,
    /// Whether the change past `settled` was reported as failed.
    abandoned: bool,
}

/// The line that opens a record.
struct Frame {
    listing: u64,
    reversal: u64,
    digest: Digest,
    end: u64,
}

impl Segment {
    pub(super) fn create(state: &StateRoot, name: &str) -> Result<Self> {
        state.replace(name, header(Timestamp::now(), HEADER_BYTES, "").as_bytes())?;
        Self::read_header(name, state.update(name)?)
    }

    pub(super) fn open(state: &StateRoot, name: &str) -> Result<Option<Self>> {
        state.open(name)?.map(|file| Self::read_header(name, file)).transpose()
    }

    pub(super) fn open_to_write(state: &StateRoot, name: &str) -> Result<Option<Self>> {
        let exists = state.join(name).try_exists().map_err(failed("read", name))?;
        exists.then(|| Self::read_header(name, state.update(name)?)).transpose()
    }

    fn read_header(name: &str, mut file: File) -> Result<Self> {
        let mut header = [0; HEADER_BYTES as usize];
        match file.read_exact(&mut header) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                return Err(damaged(name, "it is cut short"));
            }
            read => read.map_err(failed("read", name))?,
        }
        let length = file.seek(SeekFrom::End(0)).map_err(failed("read", name))?;
        let header = String::from_utf8_lossy(&header);
        let parsed = match header.split_whitespace().collect::<Vec<_>>()[..] {
            [FORMAT, VERSION, opened_at, settled]
            | [FORMAT, VERSION, opened_at, settled, ABANDONED] => {
                opened_at.parse().ok().zip(settled.parse().ok())
            }
            [FORMAT, version, ..] if version != VERSION => {
                return Err(damaged(
                    name,
                    format_args!("or newer: it has version {version}, not {VERSION}"),
                ));
            }
            _ => None,
        };
        match parsed {
            Some((opened_at, settled)) if (HEADER_BYTES..=length).contains(&settled) => Ok(Self {
                name: name.to_owned(),
                file,
                opened_at,
                settled,
                length,
                abandoned: header.contains(ABANDONED),
            }),
            Some(_) => Err(damaged(name, "it is cut short")),
            None => Err(damaged(name, "its first line cannot be read")),
        }
    }

    pub(super) fn length(&self) -> u64 {
        self.length
    }

    pub(super) fn is_settled(&self) -> bool {
        self.settled == self.length
    }

    pub(super) fn is_full(&self) -> bool {
        self.length >= FULL_BYTES || Timestamp::now().since(self.opened_at) > FULL_AGE
    }

    /// Adds a record durably, and returns where it ends.
    pub(super) fn append(&mut self, record: &JournalRecord) -> Result<u64> {
        let mut listing =
            serde_json::to_vec(&record.listed).map_err(|error| self.unwritable(error.into()))?;
        listing.push(b'\n');
        let digest = checksum(&listing, &record.reversal);
        let frame = format!("{} {} {digest}\n", listing.len(), record.reversal.len());
        let bytes = [frame.as_bytes(), &listing, &record.reversal].concat();
        self.write_at(self.length, &bytes)?;
        self.length += bytes.len() as u64;
        self.flush().map(|()| self.length)
    }

    pub(super) fn settle(&mut self, end: u64) -> Result<()> {
        self.write_at(0, header(self.opened_at, end, "").as_bytes())?;
        (self.settled, self.abandoned) = (end, false);
        Ok(())
    }

    pub(super) fn abandon(&mut self) -> Result<()> {
        self.write_at(0, header(self.opened_at, self.settled, ABANDONED).as_bytes())
    }

    pub(super) fn is_abandoned(&self) -> bool {
        self.abandoned
    }

    pub(super) fn drop_unsettled(mut self) -> Result<()> {
        // The mark goes first, or it could outlive its change and condemn the next.
        self.settle(self.settled)?;
        self.file.set_len(self.settled).map_err(|error| self.unwritable(error))?;
        self.flush()
    }

    pub(super) fn flush(&self) -> Result<()> {
        crate::sys::replace::flush_data(&self.file).map_err(|error| self.unwritable(error))
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let written =
            self.file.seek(SeekFrom::Start(offset)).and_then(|_| self.file.write_all(bytes));
        written.map_err(|error| self.unwritable(error))
    }

    /// The first record past the settled ones and its end, unless it is torn.
    pub(super) fn first_unsettled(&self) -> Result<Option<(JournalRecord, u64)>> {
        self.read_record(self.settled).map_err(failed("read", &self.name))
    }

    /// The settled record at `offset`.
    pub(super) fn record(&self, offset: u64) -> Result<JournalRecord> {
        let found = self.read_record(offset).map_err(failed("read", &self.name))?;
        found.map(|(record, _)| record).ok_or_else(|| self.bad_record(offset))
    }

    /// The settled changes, oldest first, each with its offset.
    pub(super) fn list(&self) -> Result<Vec<(ChangeSummary, u64)>> {
        let unreadable = failed("read", &self.name);
        let (mut all, mut offset) = (Vec::new(), HEADER_BYTES);
        let mut reader = self.reader(offset).map_err(&unreadable)?;
        while offset < self.settled {
            let frame = self.read_frame(&mut reader, offset).map_err(&unreadable)?;
            let frame = frame.ok_or_else(|| self.bad_record(offset))?;
            let listing = read_bytes(&mut reader, frame.listing).map_err(&unreadable)?;
            all.push((
                serde_json::from_slice(&listing).map_err(|_| self.bad_record(offset))?,
                offset,
            ));
            reader.seek_relative(frame.reversal as i64).map_err(&unreadable)?;
            offset = frame.end;
        }
        Ok(all)
    }

    fn reader(&self, offset: u64) -> io::Result<BufReader<&File>> {
        let mut reader = BufReader::new(&self.file);
        reader.seek(SeekFrom::Start(offset))?;
        Ok(reader)
    }

    fn read_record(&self, offset: u64) -> io::Result<Option<(JournalRecord, u64)>> {
        let mut reader = self.reader(offset)?;
        let Some(frame) = self.read_frame(&mut reader, offset)? else {
            return Ok(None);
        };
        let listing = read_bytes(&mut reader, frame.listing)?;
        let reversal = read_bytes(&mut reader, frame.reversal)?;
        let is_whole = checksum(&listing, &reversal) == frame.digest;
        let listed = serde_json::from_slice(&listing).ok().filter(|_| is_whole);
        Ok(listed.map(|listed| (JournalRecord { listed, reversal }, frame.end)))
    }

    /// The frame at `offset`, if it is one and its record lies within the file.
    fn read_frame(&self, reader: &mut impl BufRead, offset: u64) -> io::Result<Option<Frame>> {
        let mut line = Vec::new();
        reader.take(128).read_until(b'\n', &mut line)?;
        let parse = || {
            let mut words = str::from_utf8(&line).ok()?.strip_suffix('\n')?.split(' ');
            let (listing, reversal): (u64, u64) =
                (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
            let end = (offset + line.len() as u64).checked_add(listing)?.checked_add(reversal)?;
            Some(Frame { listing, reversal, digest: words.next()?.parse().ok()?, end })
        };
        Ok(parse().filter(|frame| frame.end <= self.length))
    }

    fn unwritable(&self, error: io::Error) -> ToolError {
        failed("write", &self.name)(error)
    }

    fn bad_record(&self, offset: u64) -> ToolError {
        damaged(&self.name, format_args!("the change at byte {offset} cannot be read"))
    }
}

fn header(opened_at: Timestamp, settled: u64, mark: &str) -> String {
    let text = format!("{FORMAT} {VERSION} {opened_at} {settled} {mark}");
    format!("{text:<width$}\n", width = HEADER_BYTES as usize - 1)
}

fn checksum(listing: &[u8], reversal: &[u8]) -> Digest {
    Sha256::new().chain_update(listing).chain_update(reversal).into()
}

fn read_bytes(reader: &mut impl Read, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length as usize];
    reader.read_exact(&mut bytes).map(|()| bytes)
}
