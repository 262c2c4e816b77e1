//! A file's print: one bit for each gram of its text, a run of four bytes. It can show that a
//! pattern is absent.
//!
//! Grams share bits, so a print may claim too much but never too little. It speaks only for the
//! file whose stamp it carries.

use std::io::{self, Read};

use super::pattern::Needs;
use crate::sys::files::FileStamp;
use crate::workspace::tree::{Budget, Share};

/// Four bytes in ASCII lower case, hashed to [`GRAM_BITS`] bits. Three would take as much memory and
/// let several times as many files through for an identifier made of common words.
pub(super) type Gram = u32;

const GRAM_BITS: u32 = 20;
const MIN_BITS: usize = 256;
/// A print is halved for as long as it keeps this many bits for each one that is set.
const BITS_PER_GRAM: f32 = 2.5;
/// A large file is costly to read for nothing, so it keeps a bit for every so many of its bytes.
const BYTES_PER_BIT: u64 = 8;

pub(in crate::workspace) struct Print {
    pub(super) stamp: FileStamp,
    /// A power of two of them, or none for a binary file.
    words: Box<[u64]>,
    _share: Share,
}

impl Print {
    /// The print of `text`, which is `None` for a binary file. There is none if `budget` is spent.
    pub(super) fn of(
        stamp: FileStamp,
        text: Option<impl Read>,
        printer: &mut Printer,
        budget: &Budget,
    ) -> io::Result<Option<Box<Self>>> {
        let words: Box<[u64]> = match text {
            Some(text) => printer.words(text, stamp.size)?.into(),
            None => Box::default(),
        };
        /// What the allocator adds to the two allocations.
        const OVERHEAD: usize = 32;
        let share = budget.take(size_of::<Self>() + size_of_val(&*words) + OVERHEAD);
        Ok(share.map(|share| Box::new(Self { stamp, words, _share: share })))
    }

    pub(super) fn rules_out(&self, needs: &Needs) -> bool {
        let has = |gram: Gram| {
            self.words[(gram as usize / 64) & (self.words.len() - 1)] >> (gram % 64) & 1 == 1
        };
        self.words.is_empty() || !needs.are_met(&has)
    }
}

/// The buffers that one thread makes prints with.
pub(super) struct Printer {
    chunk: Vec<u8>,
    words: Vec<u64>,
}

impl Printer {
    pub(super) fn new() -> Self {
        Self { chunk: vec![0; 64 << 10], words: Vec::new() }
    }

    fn words(&mut self, mut text: impl Read, size: u64) -> io::Result<&[u64]> {
        let bits =
            (size.saturating_mul(4).min(1 << GRAM_BITS) as usize).next_power_of_two().max(MIN_BITS);
        self.words.clear();
        self.words.resize(bits / 64, 0);
        let (words, last, mut window) = (&mut self.words[..], bits / 64 - 1, 0);
        while let length @ 1.. = text.read(&mut self.chunk)? {
            for &byte in &self.chunk[..length] {
                let gram = roll(&mut window, byte);
                words[(gram as usize / 64) & last] |= 1 << (gram % 64);
            }
        }
        let set: usize = words.iter().map(|word| word.count_ones() as usize).sum();
        let least = ((set as f32 * BITS_PER_GRAM) as usize)
            .max(MIN_BITS)
            .max((size / BYTES_PER_BIT).min(bits as u64) as usize);
        let mut length = words.len();
        while length * 64 / 2 >= least {
            length /= 2;
            let (low, high) = words.split_at_mut(length);
            low.iter_mut().zip(high).for_each(|(low, high)| *low |= *high);
        }
        Ok(&self.words[..length])
    }
}

pub(super) fn grams(text: &[u8]) -> impl Iterator<Item = Gram> {
    let mut window = 0;
    text.iter().map(move |&byte| roll(&mut window, byte)).skip(3)
}

/// Moves `window` on by a byte, and gives the gram of its last four.
fn roll(window: &mut u32, byte: u8) -> Gram {
    *window = *window << 8 | u32::from(byte.to_ascii_lowercase());
    (u64::from(*window).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - GRAM_BITS)) as Gram
}
