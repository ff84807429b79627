use super::{Cells, Chunk};
use crate::data::{Feature, Key, MISSING, Number, Scale, UNSEEN};
use crate::simd;

/// A bit per row, lowest bit first: Boolean cells, or which cells are not null.
#[derive(Clone, Copy, Debug)]
pub struct Bits<'a> {
    bytes: &'a [u8],
    offset: usize,
    len: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8], offset: usize, len: usize) -> Self {
        assert!(offset + len <= bytes.len() * 8);
        Self { bytes, offset, len }
    }

    #[inline]
    pub(super) fn get(&self, row: usize) -> bool {
        let bit = self.offset + row;
        self.bytes[bit / 8] >> (bit % 8) & 1 == 1
    }

    /// The bits of the 32 rows from `row` on. Those past the end mean nothing.
    #[inline(always)]
    fn word(&self, row: usize) -> u64 {
        let bit = self.offset + row;
        let rest = &self.bytes[bit / 8..];
        let word = match rest.first_chunk() {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        word >> (bit % 8)
    }

    /// Replaces each key by `choose(its row's bit, key)`.
    #[inline]
    fn update(&self, first_row: usize, keys: &mut [Key], choose: impl Fn(bool, Key) -> Key) {
        simd::run!(_ => for (row, keys) in (first_row..).step_by(32).zip(keys.chunks_mut(32)) {
            let word = self.word(row);
            for (lane, key) in keys.iter_mut().enumerate() {
                *key = choose(word >> lane & 1 == 1, *key);
            }
        });
    }

    pub(super) fn mark_missing(&self, first_row: usize, keys: &mut [Key]) {
        self.update(first_row, keys, |is_valid, key| if is_valid { key } else { MISSING });
    }
}

impl Cells for Bits<'_> {
    fn n_rows(&self) -> usize {
        self.len
    }

    fn describe(_: &[Chunk<'_, Self>]) -> Feature {
        Feature::Ordered(Scale::Float)
    }

    fn read(&self, feature: &Feature, first_row: usize, keys: &mut [Key]) {
        let &Feature::Ordered(scale) = feature else { return keys.fill(UNSEEN) };
        let (no, yes) = (false.key(scale), true.key(scale));
        self.update(first_row, keys, |is_true, _| if is_true { yes } else { no });
    }
}
