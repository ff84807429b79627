//! A set of a table's rows, such as those that a tree left out of its bag.

use std::ops::Range;

/// One bit for each row. A spare word at the end lets any 64 bits be read from two words.
#[derive(Debug)]
pub(crate) struct RowSet(Vec<u64>);

impl RowSet {
    pub fn new(n_rows: usize, rows: impl Iterator<Item = u32>) -> Self {
        let mut words = vec![0; n_rows / 64 + 2];
        rows.for_each(|row| words[row as usize / 64] |= 1 << (row % 64));
        Self(words)
    }

    /// The number of flags that [`Self::from_flags`] takes for a table of `n_rows`.
    pub fn n_flags(n_rows: usize) -> usize {
        (n_rows / 64 + 2) * 64
    }

    /// The rows whose flag is 1 and not 0. For a set of many rows this is faster than `new`.
    pub fn from_flags(flags: &[u8]) -> Self {
        // The product gathers the lowest bit of each of eight bytes into the highest byte.
        let byte = |flags: &[u8; 8]| {
            (u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
        };
        let words = flags.as_chunks::<8>().0.as_chunks::<8>().0.iter();
        Self(words.map(|word| u64::from_le_bytes(word.each_ref().map(byte))).collect())
    }

    /// Writes the members among `rows` to `list`, counted from `rows.start`, and returns how many.
    #[inline]
    pub(super) fn list(&self, rows: Range<usize>, list: &mut [u16]) -> usize {
        let mut len = 0;
        for start in rows.clone().step_by(64) {
            let pair = u128::from(self.0[start / 64 + 1]) << 64 | u128::from(self.0[start / 64]);
            let mut bits =
                (pair >> (start % 64)) as u64 & u64::MAX >> (64 - (rows.end - start).min(64));
            while bits != 0 {
                list[len] = (start - rows.start) as u16 + bits.trailing_zeros() as u16;
                len += 1;
                bits &= bits - 1;
            }
        }
        len
    }
}
