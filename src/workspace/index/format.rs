//! The layout of a segment file. Every number is a little-endian `u32`.
//!
//! ```text
//! blocks   Each holds up to 480 filters of one size, sliced by bit: row N has bit N of every
//!          filter, and then a checksum. A query reads one row for each n-gram. A block's filters
//!          are all of whole files, or all of pieces of large ones.
//! table    The header; for each block its bits, its number of filters, whether they are of pieces,
//!          each filter's file and, if so, each filter's piece; the files that are not UTF-8; and
//!          a hash table from a file's stamp to its number.
//! footer   The table's length and its checksum.
//! ```
//!
//! It holds no names. A file is known by its stamp, which changes whenever its bytes do.

use crate::sys::tree::FileStamp;

/// Changes whenever the layout or the n-grams do.
pub(super) const VERSION: u32 = 2;
/// With its checksum, a full row is one cache line.
pub(super) const ROW_WORDS: usize = 15;
pub(super) const BLOCK_FILTERS: usize = 32 * ROW_WORDS;
/// A slot of the hash table: the key in two words, and the file's number. An empty one is zeros.
pub(super) const SLOT_WORDS: usize = 3;
/// In place of a piece's number: the piece cannot be read by itself.
pub(super) const NO_PLACE: u32 = u32::MAX;

/// One bit for each filter of a block.
pub(super) type Row = [u32; ROW_WORDS];

/// Never 0. The device is left out, since its number can differ after a restart.
pub(super) fn key_of(stamp: &FileStamp) -> u64 {
    let times = [stamp.modified(), stamp.changed()].map(|time| time.as_nanos() as u64);
    [stamp.identity.1, stamp.size, times[0], times[1]].into_iter().fold(0, mix) | 1 << 63
}

/// `offset` is where the words are, so that zeros or misplaced words do not pass.
pub(super) fn checksum(offset: usize, words: impl Iterator<Item = u32>) -> u32 {
    words.map(u64::from).fold(mix(offset as u64, 1), mix) as u32
}

fn mix(hash: u64, value: u64) -> u64 {
    let product = u128::from(hash ^ value ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

pub(super) fn split(number: u64) -> [u32; 2] {
    [number as u32, (number >> 32) as u32]
}

pub(super) fn join(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

/// The positions of the bits that are set in `word`.
pub(super) fn set_bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = std::num::NonZeroU64::new(word)?.trailing_zeros();
        word &= word - 1;
        Some(bit as usize)
    })
}
