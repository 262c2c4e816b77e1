//! Writes a segment file in one pass, holding one block of each size at most.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::time::{SystemTime, UNIX_EPOCH};

use super::format::{self, BLOCK_FILTERS, SLOT_WORDS, VERSION, checksum};
use super::ngrams::NgramFilter;

/// The header, the footer and the slots that even an empty table has.
const FIXED_WORDS: usize = 10 + 2 * SLOT_WORDS;
/// The most that a file adds to the table: three slots, and its place among those not UTF-8.
const WORDS_PER_FILE: usize = 3 * SLOT_WORDS + 1;

pub(super) struct SegmentWriter {
    output: BufWriter<File>,
    /// In words.
    written: usize,
    /// The words that may still be added, or `None` once something has been turned away.
    room: Option<usize>,
    /// The filters that wait for a block, by their length and by whether they are of pieces.
    waiting: BTreeMap<(usize, bool), Vec<FileFilter>>,
    block_count: u32,
    block_table: Vec<u32>,
    not_utf8: Vec<u32>,
    files: Vec<(u64, u32)>,
}

pub(super) struct FileFilter {
    pub file: u32,
    /// `None` if it is of the whole file.
    pub piece: Option<u32>,
    pub filter: NgramFilter,
}

impl SegmentWriter {
    pub(super) fn new(output: File, max_bytes: u64) -> Self {
        let output = BufWriter::with_capacity(256 << 10, output);
        let room = usize::try_from(max_bytes / 4).unwrap_or(usize::MAX).checked_sub(FIXED_WORDS);
        let (waiting, block_table, not_utf8, files) = Default::default();
        Self { output, written: 0, room, waiting, block_count: 0, block_table, not_utf8, files }
    }

    /// Whether it has turned anything away, as it then does everything.
    pub(super) fn is_full(&self) -> bool {
        self.room.is_none()
    }

    pub(super) fn add_filter(&mut self, added: FileFilter) -> io::Result<()> {
        let bits = 64 * added.filter.len();
        let waiting = self.waiting.entry((bits, added.piece.is_some())).or_default();
        // A block's first filter brings its checksums, and every 32nd a word for each row.
        let block_words = if waiting.is_empty() { bits + 3 } else { 0 };
        let row_words = if waiting.len().is_multiple_of(32) { bits } else { 0 };
        self.room = self.room.and_then(|room| room.checked_sub(block_words + row_words + 2));
        if self.room.is_some() {
            waiting.push(added);
        }
        if waiting.len() < BLOCK_FILTERS {
            return Ok(());
        }
        let filters = std::mem::take(waiting);
        self.write_block(&filters)
    }

    /// Makes a file known once all its filters are in. A binary file has none.
    pub(super) fn add_file(&mut self, file: u32, key: u64, is_utf8: bool) {
        self.room = self.room.and_then(|room| room.checked_sub(WORDS_PER_FILE));
        if self.is_full() {
            return;
        }
        self.files.push((key, file));
        if !is_utf8 {
            self.not_utf8.push(file);
        }
    }

    fn write_block(&mut self, filters: &[FileFilter]) -> io::Result<()> {
        let Some(first) = filters.first() else {
            return Ok(());
        };
        let (length, is_of_pieces) = (first.filter.len(), first.piece.is_some());
        self.block_count += 1;
        self.block_table.extend([64 * length as u32, filters.len() as u32, is_of_pieces.into()]);
        self.block_table.extend(filters.iter().map(|it| it.file));
        self.block_table.extend(filters.iter().filter_map(|it| it.piece));
        let width = filters.len().div_ceil(32) + 1;
        let mut rows = vec![0_u32; 64 * width];
        for word in 0..length {
            rows.fill(0);
            for (column, FileFilter { filter, .. }) in filters.iter().enumerate() {
                for bit in format::set_bits(filter[word]) {
                    rows[bit * width + column / 32] |= 1 << (column % 32);
                }
            }
            for row in rows.chunks_exact_mut(width) {
                row[width - 1] = checksum(self.written, row[..width - 1].iter().copied());
                self.write(row)?;
            }
        }
        Ok(())
    }

    /// `began` is a time before any of the files was read.
    pub(super) fn finish(mut self, guards: u64, began: SystemTime) -> io::Result<()> {
        for filters in std::mem::take(&mut self.waiting).into_values() {
            self.write_block(&filters)?;
        }
        let slot_count = (self.files.len() * 3 / 2 + 1).next_power_of_two();
        let mut slots = vec![[0; SLOT_WORDS]; slot_count];
        for &(key, file) in &self.files {
            let mut at = key as usize % slot_count;
            while slots[at][1] != 0 {
                at = (at + 1) % slot_count;
            }
            let [low, high] = format::split(key);
            slots[at] = [low, high, file];
        }
        let began = began.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
        let counts = [self.block_count, self.not_utf8.len() as u32, slot_count as u32];
        let mut table =
            [&[VERSION][..], &format::split(guards), &format::split(began), &counts].concat();
        table.extend(self.block_table.iter().chain(&self.not_utf8).chain(slots.as_flattened()));
        let footer = [table.len() as u32, checksum(self.written, table.iter().copied())];
        self.write(&table)?;
        self.write(&footer)?;
        self.output.flush()
    }

    fn write(&mut self, words: &[u32]) -> io::Result<()> {
        self.written += words.len();
        words.iter().try_for_each(|word| self.output.write_all(&word.to_le_bytes()))
    }
}
