//! Reads a segment file where it lies in memory. The table is checked when it is opened, and each
//! row when it is used, so damage can never hide a match.

use std::fs::File;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::format::{self, BLOCK_PIECES, ROW_WORDS, Row, SLOT_WORDS, VERSION, checksum};
use super::ngrams::{MAX_BITS, MIN_BITS, Ngram};
use super::query::NgramQuery;
use crate::sys::files::FileStamp;
use crate::sys::tree::{MappedFile, map_file};

/// All offsets count words.
pub(super) struct IndexSegment {
    mapped: MappedFile,
    began: SystemTime,
    blocks: Vec<Block>,
    not_utf8: std::ops::Range<usize>,
    slots: usize,
    slot_count: usize,
}

struct Block {
    rows: usize,
    bits: usize,
    files: usize,
    pieces: usize,
}

impl Block {
    fn row_width(&self) -> usize {
        self.pieces.div_ceil(32) + 1
    }
}

impl IndexSegment {
    /// There is none if the file is damaged, of another version, or made under other `guards`.
    pub(super) fn open(file: &File, guards: u64) -> Option<Self> {
        let mapped = map_file(file).ok()?;
        let words = mapped.as_chunks::<4>().0;
        let word = |at: usize| Some(u32::from_le_bytes(*words.get(at)?));
        let footer = words.len().checked_sub(2)?;
        let table = footer.checked_sub(word(footer)? as usize)?;
        let sum = checksum(table, words[table..footer].iter().copied().map(u32::from_le_bytes));
        let [version, guards_low, guards_high, began_low, began_high, blocks, not_utf8, slot_count] =
            words[table..footer].first_chunk()?.map(u32::from_le_bytes);
        if (sum, version, format::join(guards_low, guards_high))
            != (word(footer + 1)?, VERSION, guards)
        {
            return None;
        }
        let (mut at, mut rows) = (table + 8, 0);
        let blocks = (0..blocks).map(|_| {
            let (bits, pieces) = (word(at)? as usize, word(at + 1)? as usize);
            let block = Block { rows, bits, files: at + 2, pieces };
            (at, rows) = (at + 2 + pieces, rows + bits * block.row_width());
            Some(block).filter(|_| (MIN_BITS..=MAX_BITS).contains(&bits) && pieces <= BLOCK_PIECES)
        });
        let blocks = blocks.collect::<Option<_>>()?;
        let (slots, slot_count) = (at + not_utf8 as usize, slot_count as usize);
        if rows != table
            || slots + slot_count * SLOT_WORDS != footer
            || !slot_count.is_power_of_two()
        {
            return None;
        }
        let began = UNIX_EPOCH + Duration::from_nanos(format::join(began_low, began_high));
        Some(Self { mapped, began, blocks, not_utf8: at..slots, slots, slot_count })
    }

    fn word(&self, at: usize) -> u32 {
        u32::from_le_bytes(self.mapped.as_chunks().0[at])
    }

    pub(super) fn bytes(&self) -> u64 {
        self.mapped.len() as u64
    }

    /// The number of the file with this stamp, unless it was read before a notification named it.
    pub(super) fn file_number(
        &self,
        stamp: &FileStamp,
        notified_at: Option<SystemTime>,
    ) -> Option<u32> {
        if notified_at.is_some_and(|notified| notified >= self.began) {
            return None;
        }
        let key = format::key_of(stamp);
        let slots = (0..self.slot_count).map(|step| {
            self.slots + SLOT_WORDS * ((key as usize).wrapping_add(step) & (self.slot_count - 1))
        });
        let mut filled = slots.take_while(|slot| self.word(slot + 1) != 0);
        let slot =
            filled.find(|&slot| format::join(self.word(slot), self.word(slot + 1)) == key)?;
        Some(self.word(slot + 2))
    }

    /// The numbers of the files that may match, in order, or `None` if the segment is damaged.
    pub(super) fn candidates(&self, query: &NgramQuery, adds_not_utf8: bool) -> Option<Vec<u32>> {
        let mut files = Vec::new();
        if adds_not_utf8 {
            files.extend(self.not_utf8.clone().map(|at| self.word(at)));
        }
        for block in &self.blocks {
            let matching = query.evaluate(&|ngram| self.row(block, ngram))?;
            for (at, &word) in matching.iter().enumerate() {
                let pieces = format::set_bits(word.into()).map(|bit| 32 * at + bit);
                let pieces = pieces.take_while(|&piece| piece < block.pieces);
                files.extend(pieces.map(|piece| self.word(block.files + piece)));
            }
        }
        files.sort_unstable();
        files.dedup();
        Some(files)
    }

    fn row(&self, block: &Block, ngram: Ngram) -> Option<Row> {
        let length = block.row_width() - 1;
        let start = block.rows + (ngram as usize & (block.bits - 1)) * (length + 1);
        let mut row = [0; ROW_WORDS];
        for (at, word) in row[..length].iter_mut().enumerate() {
            *word = self.word(start + at);
        }
        let is_intact = checksum(start, row[..length].iter().copied()) == self.word(start + length);
        is_intact.then_some(row)
    }
}
