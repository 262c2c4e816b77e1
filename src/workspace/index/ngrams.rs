//! N-gram filters: one bit for each run of four bytes in a piece of text. A filter can show that a
//! pattern is absent. N-grams share bits, so it may claim too much but never too little.

use std::io::{self, Read};

use crate::workspace::text::fill;

/// Four bytes in ASCII lower case, hashed to [`MAX_BITS`] values. Three would take as much room and
/// let several times as many files through for an identifier made of common words.
pub(super) type Ngram = u32;

pub(super) const MAX_BITS: usize = 1 << 17;
pub(super) const MIN_BITS: usize = 1 << 8;
/// A longer text has a filter for each piece, and its pieces start this far apart.
pub(super) const PIECE_BYTES: usize = 128 << 10;
/// How far a piece reaches into the next, so that a text of this length lies wholly in one.
pub(super) const PIECE_OVERLAP: usize = 64;
/// A filter is halved for as long as it keeps this many bits for each one that is set.
const BITS_PER_NGRAM: f32 = 2.5;

/// A power of two of bits.
pub(super) type NgramFilter = Box<[u64]>;

/// Gives `each` the filter of all of `text`, or else that of every piece with the piece's number.
pub(super) fn filter_text(
    mut text: impl Read,
    buffer: &mut Vec<u8>,
    mut each: impl FnMut(Option<u32>, NgramFilter) -> io::Result<()>,
) -> io::Result<()> {
    buffer.resize(PIECE_BYTES + PIECE_OVERLAP, 0);
    let mut length = fill(&mut text, buffer)?;
    if length < buffer.len() {
        return each(None, filter_of(&buffer[..length]));
    }
    for piece in 0.. {
        each(Some(piece), filter_of(&buffer[..length]))?;
        buffer.copy_within(PIECE_BYTES.., 0);
        length = PIECE_OVERLAP + fill(&mut text, &mut buffer[PIECE_OVERLAP..])?;
        if length == PIECE_OVERLAP {
            break;
        }
    }
    Ok(())
}

/// The smallest filter that is sparse enough.
fn filter_of(text: &[u8]) -> NgramFilter {
    let bits = (4 * text.len()).next_power_of_two().clamp(MIN_BITS, MAX_BITS);
    let mut words = vec![0_u64; bits / 64];
    ngrams(text).for_each(|ngram| {
        let bit = ngram as usize & (bits - 1);
        words[bit / 64] |= 1 << (bit % 64);
    });
    let set: u32 = words.iter().map(|word| word.count_ones()).sum();
    let least = ((set as f32 * BITS_PER_NGRAM) as usize).max(MIN_BITS);
    let mut length = words.len();
    while length * 64 / 2 >= least {
        length /= 2;
        let (low, high) = words.split_at_mut(length);
        for (low, high) in low.iter_mut().zip(high) {
            *low |= *high;
        }
    }
    words[..length].into()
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
