//! A set of files, by their numbers in one segment.

use std::ops::RangeInclusive;

use super::format::set_bits;

#[derive(Default)]
pub(super) struct FileSet(Vec<u64>);

impl FileSet {
    pub(super) fn insert(&mut self, number: u32) {
        let at = number as usize / 64;
        if self.0.len() <= at {
            self.0.resize(at + 1, 0);
        }
        self.0[at] |= 1 << (number % 64);
    }

    pub(super) fn contains(&self, number: u32) -> bool {
        self.0.get(number as usize / 64).is_some_and(|word| word >> (number % 64) & 1 != 0)
    }

    pub(super) fn has_any_in(&self, range: &RangeInclusive<u32>) -> bool {
        let words = self.0.iter().enumerate().take(*range.end() as usize / 64 + 1);
        words
            .skip(*range.start() as usize / 64)
            .any(|(at, &word)| set_bits(word).any(|bit| range.contains(&((64 * at + bit) as u32))))
    }
}
