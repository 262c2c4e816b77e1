//! Writes a segment file in one pass, holding one block of each size at most.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::time::{SystemTime, UNIX_EPOCH};

use super::format::{self, BLOCK_PIECES, SLOT_WORDS, VERSION, checksum};
use super::ngrams::NgramFilter;

pub(super) struct SegmentWriter {
    output: BufWriter<File>,
    /// In words.
    written: usize,
    /// By the length of their filters: the pieces that wait for a block, each with its file.
    waiting: BTreeMap<usize, Vec<(u32, NgramFilter)>>,
    block_count: u32,
    block_table: Vec<u32>,
    not_utf8: Vec<u32>,
    files: Vec<(u64, u32)>,
}

impl SegmentWriter {
    pub(super) fn new(output: File) -> Self {
        let output = BufWriter::with_capacity(256 << 10, output);
        let (waiting, block_table, not_utf8, files) = Default::default();
        Self { output, written: 0, waiting, block_count: 0, block_table, not_utf8, files }
    }

    pub(super) fn bytes_written(&self) -> u64 {
        4 * self.written as u64
    }

    pub(super) fn add_piece(&mut self, file: u32, filter: NgramFilter) -> io::Result<()> {
        let pieces = self.waiting.entry(filter.len()).or_default();
        pieces.push((file, filter));
        if pieces.len() < BLOCK_PIECES {
            return Ok(());
        }
        let pieces = std::mem::take(pieces);
        self.write_block(&pieces)
    }

    /// Makes a file known once all its pieces are in. A binary file has none.
    pub(super) fn add_file(&mut self, file: u32, key: u64, is_utf8: bool) {
        self.files.push((key, file));
        if !is_utf8 {
            self.not_utf8.push(file);
        }
    }

    fn write_block(&mut self, pieces: &[(u32, NgramFilter)]) -> io::Result<()> {
        let Some(length) = pieces.first().map(|(_, filter)| filter.len()) else {
            return Ok(());
        };
        self.block_count += 1;
        self.block_table.extend([64 * length as u32, pieces.len() as u32]);
        self.block_table.extend(pieces.iter().map(|(file, _)| file));
        let width = pieces.len().div_ceil(32) + 1;
        let mut rows = vec![0_u32; 64 * width];
        for word in 0..length {
            rows.fill(0);
            for (piece, (_, filter)) in pieces.iter().enumerate() {
                for bit in format::set_bits(filter[word]) {
                    rows[bit * width + piece / 32] |= 1 << (piece % 32);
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
        for pieces in std::mem::take(&mut self.waiting).into_values() {
            self.write_block(&pieces)?;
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
