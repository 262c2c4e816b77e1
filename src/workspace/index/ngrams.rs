//! N-gram filters: one bit for each run of four bytes in a piece of text. A filter can show that a
//! pattern is absent. N-grams share bits, so it may claim too much but never too little.

use std::io::{self, Read};

/// Four bytes in ASCII lower case, hashed to [`MAX_BITS`] values. Three would take as much room and
/// let several times as many files through for an identifier made of common words.
pub(super) type Ngram = u32;

pub(super) const MAX_BITS: usize = 1 << 17;
pub(super) const MIN_BITS: usize = 1 << 8;
/// A file is cut at the first line end after every so many bytes. No match spans a line end.
const PIECE_BYTES: usize = 128 << 10;
/// A filter is halved for as long as it keeps this many bits for each one that is set.
const BITS_PER_NGRAM: f32 = 2.5;
/// Much text is costly to read for nothing, so it keeps a bit for every so many of its bytes.
const BYTES_PER_BIT: usize = 8;

/// A power of two of bits.
pub(super) type NgramFilter = Box<[u64]>;

/// Gives `each` the filter of every piece of `text`, which is about `size` bytes long.
pub(super) fn filter_pieces(
    mut text: impl Read,
    size: u64,
    chunk: &mut [u8],
    mut each: impl FnMut(NgramFilter) -> io::Result<()>,
) -> io::Result<()> {
    let bits =
        (size.saturating_mul(4).min(MAX_BITS as u64) as usize).next_power_of_two().max(MIN_BITS);
    let (mut words, mut window, mut length) = (vec![0_u64; bits / 64], 0, 0);
    while let read @ 1.. = text.read(chunk)? {
        let mut rest = &chunk[..read];
        while !rest.is_empty() {
            let due = PIECE_BYTES.saturating_sub(length).min(rest.len());
            let cut = memchr::memchr(b'\n', &rest[due..]).map(|at| due + at + 1);
            let (part, after) = rest.split_at(cut.unwrap_or(rest.len()));
            for &byte in part {
                let bit = roll(&mut window, byte) as usize & (bits - 1);
                words[bit / 64] |= 1 << (bit % 64);
            }
            (rest, length) = (after, length + part.len());
            if cut.is_some() {
                each(halved(&mut words, std::mem::take(&mut length)))?;
            }
        }
    }
    if length > 0 { each(halved(&mut words, length)) } else { Ok(()) }
}

/// The smallest filter that is sparse enough. It leaves `words` empty.
fn halved(words: &mut [u64], text_bytes: usize) -> NgramFilter {
    let set: u32 = words.iter().map(|word| word.count_ones()).sum();
    let least =
        ((set as f32 * BITS_PER_NGRAM) as usize).max(MIN_BITS).max(text_bytes / BYTES_PER_BIT);
    let mut length = words.len();
    while length * 64 / 2 >= least {
        length /= 2;
        let (low, high) = words.split_at_mut(length);
        for (low, high) in low.iter_mut().zip(high) {
            *low |= *high;
        }
    }
    let filter = words[..length].into();
    words.fill(0);
    filter
}

pub(super) fn ngrams(text: &[u8]) -> impl Iterator<Item = Ngram> {
    let mut window = 0;
    text.iter().map(move |&byte| roll(&mut window, byte)).skip(3)
}

/// Moves `window` on by a byte, and gives the n-gram of its last four.
fn roll(window: &mut u32, byte: u8) -> Ngram {
    *window = *window << 8 | u32::from(byte.to_ascii_lowercase());
    (u64::from(*window).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - MAX_BITS.ilog2())) as Ngram
}
