//! A set of 16-bit numbers that is quick enough to ask at every byte of a text.

#[derive(Clone)]
pub(super) struct BitSet(Box<[u64; 1024]>);

impl Default for BitSet {
    fn default() -> Self {
        Self(Box::new([0; 1024]))
    }
}

impl BitSet {
    pub(super) fn insert(&mut self, number: u16) {
        self.0[usize::from(number / 64)] |= 1 << (number % 64);
    }

    #[inline]
    pub(super) fn contains(&self, number: u16) -> bool {
        self.0[usize::from(number / 64)] & (1 << (number % 64)) != 0
    }
}

/// The first two bytes as one number.
#[inline]
pub(super) fn first_pair(bytes: &[u8]) -> u16 {
    u16::from_le_bytes([bytes[0], bytes[1]])
}
