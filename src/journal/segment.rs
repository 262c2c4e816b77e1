//! One file of the journal: a header line, then records. The header is rewritten in place, within
//! one sector, and is the only part that ever is.
//!
//! A record is a line with two lengths and a SHA-256, a line of JSON for listings, and the undo data.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::time::{Duration, UNIX_EPOCH};

use sha2::{Digest as _, Sha256};

use super::record::{JournalRecord, RecordListing};
use crate::base::{Digest, Result, Timestamp, ToolError, limits::MIB};
use crate::config::Retention;
use crate::state::{StateRoot, damaged, failed};
use crate::sys::flush::flush_data;

const FORMAT: &str = "toolhub-changes";
const VERSION: &str = "2";
/// Its records are read as they are. Its header has a date for a number, and no stored bytes.
const FIRST_VERSION: &str = "1";
const ABANDONED: &str = "failed";
const HEADER_BYTES: u64 = 64;
/// Retention drops whole files, so one holds only so much and so long a stretch of history.
const FULL_BYTES: u64 = MIB as u64;
const FULL_STORED_BYTES: u64 = 64 * MIB as u64;
const FULL_AGE: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) struct Segment {
    name: String,
    file: File,
    state: StateRoot,
    header: SegmentHeader,
    length: u64,
}

#[derive(Clone, Copy)]
struct SegmentHeader {
    opened_at: Timestamp,
    /// The end of the last change that is known to have happened.
    committed: u64,
    /// The size of the store's objects that those changes refer to.
    stored_bytes: u64,
    /// Whether the change past `committed` was reported as failed.
    abandoned: bool,
}

/// The line that opens a record.
struct RecordFrame {
    listing: u64,
    undo_data: u64,
    digest: Digest,
    end: u64,
}

impl Segment {
    pub(super) fn create(state: &StateRoot, name: &str) -> Result<Self> {
        let header = SegmentHeader {
            opened_at: Timestamp::now(),
            committed: HEADER_BYTES,
            stored_bytes: 0,
            abandoned: false,
        };
        state.replace(name, header.line().as_bytes())?;
        Self::read_header(state, name, state.update(name)?)
    }

    pub(super) fn open(state: &StateRoot, name: &str) -> Result<Option<Self>> {
        state.open(name)?.map(|file| Self::read_header(state, name, file)).transpose()
    }

    pub(super) fn open_to_write(state: &StateRoot, name: &str) -> Result<Option<Self>> {
        let exists = state.join(name).try_exists().map_err(failed("read", name))?;
        exists.then(|| Self::read_header(state, name, state.update(name)?)).transpose()
    }

    fn read_header(state: &StateRoot, name: &str, mut file: File) -> Result<Self> {
        let mut header = [0; HEADER_BYTES as usize];
        match file.read_exact(&mut header) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                return Err(damaged(name, "it is cut short"));
            }
            read => read.map_err(failed("read", name))?,
        }
        let length = file.seek(SeekFrom::End(0)).map_err(failed("read", name))?;
        let header = SegmentHeader::parse(name, &String::from_utf8_lossy(&header))?;
        if !(HEADER_BYTES..=length).contains(&header.committed) {
            return Err(damaged(name, "it is cut short"));
        }
        Ok(Self { name: name.to_owned(), file, state: state.clone(), header, length })
    }

    pub(super) fn length(&self) -> u64 {
        self.length
    }

    pub(super) fn stored_bytes(&self) -> u64 {
        self.header.stored_bytes
    }

    pub(super) fn is_committed(&self) -> bool {
        self.header.committed == self.length
    }

    pub(super) fn is_full(&self, retention: &Retention) -> bool {
        let most_stored = retention.max_bytes.map_or(u64::MAX, |bytes| bytes / 16);
        self.length >= FULL_BYTES
            || self.stored_bytes() >= most_stored.min(FULL_STORED_BYTES)
            || Timestamp::now().since(self.header.opened_at) > FULL_AGE
    }

    /// Adds a record durably, and returns where it ends.
    pub(super) fn append(&mut self, record: &JournalRecord) -> Result<u64> {
        let mut listing =
            serde_json::to_vec(&record.listing()).map_err(|error| self.unwritable(error.into()))?;
        listing.push(b'\n');
        let digest = checksum(&listing, &record.undo_data);
        let frame = format!("{} {} {digest}\n", listing.len(), record.undo_data.len());
        let bytes = [frame.as_bytes(), &listing, &record.undo_data].concat();
        self.write_at(self.length, &bytes)?;
        self.length += bytes.len() as u64;
        self.flush().map(|()| self.length)
    }

    /// Marks the change that ends at `end`, and refers to `stored_bytes`, as having happened.
    pub(super) fn commit(&mut self, end: u64, stored_bytes: u64) -> Result<()> {
        let stored_bytes = self.stored_bytes().saturating_add(stored_bytes);
        self.write_header(SegmentHeader {
            committed: end,
            stored_bytes,
            abandoned: false,
            ..self.header
        })
    }

    pub(super) fn abandon(&mut self) -> Result<()> {
        self.write_header(SegmentHeader { abandoned: true, ..self.header })
    }

    pub(super) fn is_abandoned(&self) -> bool {
        self.header.abandoned
    }

    pub(super) fn drop_uncommitted(mut self) -> Result<()> {
        // The mark goes first, or it could outlive its change and condemn the next.
        self.commit(self.header.committed, 0)?;
        self.file.set_len(self.header.committed).map_err(|error| self.unwritable(error))?;
        self.flush()
    }

    fn write_header(&mut self, header: SegmentHeader) -> Result<()> {
        self.write_at(0, header.line().as_bytes())?;
        self.header = header;
        Ok(())
    }

    pub(super) fn flush(&self) -> Result<()> {
        flush_data(&self.file).map_err(|error| self.unwritable(error))
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let written =
            self.file.seek(SeekFrom::Start(offset)).and_then(|_| self.file.write_all(bytes));
        written.map_err(|error| self.unwritable(error))
    }

    /// The first record past the committed ones and its end, unless it is torn.
    pub(super) fn first_uncommitted(&self) -> Result<Option<(JournalRecord, u64)>> {
        self.read_record(self.header.committed).map_err(failed("read", &self.name))
    }

    /// The objects that the records past the committed ones refer to.
    pub(super) fn uncommitted_digests(&self) -> Result<Vec<Digest>> {
        let (mut digests, mut offset) = (Vec::new(), self.header.committed);
        while let Some((record, end)) =
            self.read_record(offset).map_err(failed("read", &self.name))?
        {
            digests.extend(record.stored.digests);
            offset = end;
        }
        Ok(digests)
    }

    /// The committed record at `offset`.
    pub(super) fn record(&self, offset: u64) -> Result<JournalRecord> {
        let found = self.read_record(offset).map_err(failed("read", &self.name))?;
        found.map(|(record, _)| record).ok_or_else(|| self.bad_record(offset))
    }

    /// The committed changes, oldest first, each with its offset.
    pub(super) fn list(&self) -> Result<Vec<(RecordListing, u64)>> {
        let unreadable = failed("read", &self.name);
        let (mut all, mut offset) = (Vec::new(), HEADER_BYTES);
        let mut reader = self.reader(offset).map_err(&unreadable)?;
        while offset < self.header.committed {
            let frame = self.read_frame(&mut reader, offset).map_err(&unreadable)?;
            let frame = frame.ok_or_else(|| self.bad_record(offset))?;
            let listing = read_bytes(&mut reader, frame.listing).map_err(&unreadable)?;
            all.push((
                serde_json::from_slice(&listing).map_err(|_| self.bad_record(offset))?,
                offset,
            ));
            reader.seek_relative(frame.undo_data as i64).map_err(&unreadable)?;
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
        let undo_data = read_bytes(&mut reader, frame.undo_data)?;
        let is_whole = checksum(&listing, &undo_data) == frame.digest;
        let listed = serde_json::from_slice(&listing).ok().filter(|_| is_whole);
        Ok(listed.map(|listed| (JournalRecord::new(listed, undo_data, &self.state), frame.end)))
    }

    /// The frame at `offset`, if it is one and its record lies within the file.
    fn read_frame(
        &self,
        reader: &mut impl BufRead,
        offset: u64,
    ) -> io::Result<Option<RecordFrame>> {
        let mut line = Vec::new();
        reader.take(128).read_until(b'\n', &mut line)?;
        let parse = || {
            let mut words = str::from_utf8(&line).ok()?.strip_suffix('\n')?.split(' ');
            let (listing, undo_data): (u64, u64) =
                (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
            let end = (offset + line.len() as u64).checked_add(listing)?.checked_add(undo_data)?;
            Some(RecordFrame { listing, undo_data, digest: words.next()?.parse().ok()?, end })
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

impl SegmentHeader {
    fn parse(name: &str, line: &str) -> Result<Self> {
        let mut words: Vec<&str> = line.split_whitespace().collect();
        let abandoned = words.pop_if(|word| *word == ABANDONED).is_some();
        let header = |opened_at: Option<Timestamp>, committed: &str, stored_bytes: &str| {
            let (committed, stored_bytes) = (committed.parse().ok()?, stored_bytes.parse().ok()?);
            Some(Self { opened_at: opened_at?, committed, stored_bytes, abandoned })
        };
        let parsed = match words[..] {
            [FORMAT, FIRST_VERSION, date, committed] => header(date.parse().ok(), committed, "0"),
            [FORMAT, VERSION, seconds, committed, stored_bytes] => {
                let since_epoch = seconds.parse().ok().map(Duration::from_secs);
                let opened_at = since_epoch.map(|span| Timestamp::from(UNIX_EPOCH).plus(span));
                header(opened_at, committed, stored_bytes)
            }
            [FORMAT, version, ..] if ![FIRST_VERSION, VERSION].contains(&version) => {
                return Err(damaged(
                    name,
                    format_args!("or newer: it has version {version}, not {VERSION}"),
                ));
            }
            _ => None,
        };
        parsed.ok_or_else(|| damaged(name, "its first line cannot be read"))
    }

    fn line(self) -> String {
        let Self { committed, stored_bytes, .. } = self;
        let seconds = self.opened_at.since(UNIX_EPOCH.into()).as_secs();
        let mark = if self.abandoned { ABANDONED } else { "" };
        let text = format!("{FORMAT} {VERSION} {seconds} {committed} {stored_bytes} {mark}");
        format!("{text:<width$}\n", width = HEADER_BYTES as usize - 1)
    }
}

fn checksum(listing: &[u8], undo_data: &[u8]) -> Digest {
    Sha256::new().chain_update(listing).chain_update(undo_data).into()
}

fn read_bytes(reader: &mut impl Read, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length as usize];
    reader.read_exact(&mut bytes).map(|()| bytes)
}
