//! Reads a segment file where it lies in memory. The table is checked when it is opened, and each
//! row when it is used, so damage can never hide a match.

use std::fs::File;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::file_set::FileSet;
use super::format::{self, BLOCK_FILTERS, NO_PLACE, ROW_WORDS, SLOT_WORDS, VERSION, checksum};
use super::ngrams::{MAX_BITS, MIN_BITS, Ngram};
use super::query::{IndexQuery, OpenBlocks};
use crate::sys::tree::{FileStamp, MappedFile, map_file};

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
    filters: usize,
    is_of_pieces: bool,
}

/// What may match in one segment.
#[derive(Default)]
pub(super) struct SegmentCandidates {
    pub files: FileSet,
    /// For those that are in pieces, each file with each piece that may, in order.
    pub pieces: Vec<(u32, u32)>,
}

impl Block {
    fn row_width(&self) -> usize {
        self.filters.div_ceil(32) + 1
    }

    fn row_start(&self, ngram: Ngram) -> usize {
        self.rows + (ngram as usize & (self.bits - 1)) * self.row_width()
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
            let (bits, filters) = (word(at)? as usize, word(at + 1)? as usize);
            let block =
                Block { rows, bits, files: at + 3, filters, is_of_pieces: word(at + 2)? != 0 };
            at = block.files + filters * (1 + usize::from(block.is_of_pieces));
            rows += bits * block.row_width();
            Some(block)
                .filter(|_| (MIN_BITS..=MAX_BITS).contains(&bits) && filters <= BLOCK_FILTERS)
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

    /// `None` if the segment is damaged.
    pub(super) fn candidates(
        &self,
        query: &IndexQuery,
        adds_not_utf8: bool,
    ) -> Option<SegmentCandidates> {
        let mut found = SegmentCandidates::default();
        for file in self.not_utf8.clone().filter(|_| adds_not_utf8).map(|at| self.word(at)) {
            found.files.insert(file);
            found.pieces.push((file, NO_PLACE));
        }
        for (ngrams, is_of_pieces) in [(&query.of_file, false), (&query.of_piece, true)] {
            let numbers = 0..self.blocks.len();
            let numbers =
                numbers.filter(|&number| self.blocks[number].is_of_pieces == is_of_pieces);
            let mut open = numbers.map(|number| (number, [u32::MAX; ROW_WORDS])).collect();
            ngrams.narrow(&mut open, &|ngram, open| self.require(ngram, open))?;
            for (number, row) in open {
                let block = &self.blocks[number];
                let columns = row.into_iter().enumerate().flat_map(|(at, word)| {
                    format::set_bits(word.into()).map(move |bit| 32 * at + bit)
                });
                for column in columns.take_while(|&column| column < block.filters) {
                    let file = self.word(block.files + column);
                    found.files.insert(file);
                    if is_of_pieces {
                        found.pieces.push((file, self.word(block.files + block.filters + column)));
                    }
                }
            }
        }
        found.pieces.sort_unstable();
        Some(found)
    }

    /// Takes the filters that lack `ngram` out of `open`. It fails on a damaged row.
    fn require(&self, ngram: Ngram, open: &mut OpenBlocks) -> Option<()> {
        // Touching all the rows first lets the processor wait for many of them at once.
        for (number, _) in open.iter() {
            std::hint::black_box(self.word(self.blocks[*number].row_start(ngram)));
        }
        for (number, filters) in open {
            let block = &self.blocks[*number];
            let start = block.row_start(ngram);
            let (sum, row) =
                self.mapped.as_chunks().0[start..][..block.row_width()].split_last()?;
            let row = row.iter().copied().map(u32::from_le_bytes);
            if checksum(start, row.clone()) != u32::from_le_bytes(*sum) {
                return None;
            }
            let padded = row.chain(std::iter::repeat(0));
            filters.iter_mut().zip(padded).for_each(|(word, present)| *word &= present);
        }
        Some(())
    }
}
