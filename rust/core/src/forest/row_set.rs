//! Sets and lists of a table's rows.

use std::ops::Range;

use super::{Bag, Sample};
use crate::tree::TILE_ROWS;
use crate::{Monitor, Result, parallel};

/// The rows in a list, or every row of the table if there is no list.
pub(crate) fn listed(
    rows: Option<&[u32]>,
    n_rows: usize,
) -> impl ExactSizeIterator<Item = u32> + Clone {
    (0..rows.map_or(n_rows, <[u32]>::len))
        .map(move |index| rows.map_or(index as u32, |rows| rows[index]))
}

/// Some rows of a table, as one bit for each row. A spare word at the end lets [`Self::within`]
/// always read two words.
#[derive(Debug)]
pub(super) struct RowSet(Vec<u64>);

impl RowSet {
    pub fn new(n_rows: usize, rows: impl Iterator<Item = u32>) -> Self {
        let mut words = vec![0; n_rows / 64 + 2];
        rows.for_each(|row| words[row as usize / 64] |= 1 << (row % 64));
        Self(words)
    }

    /// The rows that each of `trees` left out of its bag.
    pub fn left_out(
        sample: &Sample,
        n_rows: usize,
        trees: Range<usize>,
        monitor: &Monitor,
    ) -> Result<Vec<Self>> {
        parallel::map_with(trees, <(Bag, Vec<u8>)>::default, |(bag, flags), tree| {
            monitor.check()?;
            sample.draw(tree, bag);
            if sample.rows().len() < n_rows / 8 {
                let rows = sample
                    .rows()
                    .iter()
                    .enumerate()
                    .filter(|&(index, _)| sample.is_out_of_bag(bag, index));
                return Ok(Self::new(n_rows, rows.map(|(_, &row)| row)));
            }
            flags.resize((n_rows / 64 + 2) * 64, 0);
            for (index, &row) in sample.rows().iter().enumerate() {
                flags[row as usize] = sample.is_out_of_bag(bag, index).into();
            }
            // The product gathers the lowest bit of each of eight bytes into the highest byte.
            let byte = |flags: &[u8; 8]| {
                (u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
            };
            let words = flags.as_chunks::<8>().0.as_chunks::<8>().0.iter();
            Ok(Self(words.map(|word| u64::from_le_bytes(word.each_ref().map(byte))).collect()))
        })
    }

    /// Lists the members among a tile's `rows`, counted from its first.
    #[inline]
    pub fn within<'a>(&self, rows: Range<usize>, list: &'a mut [u16; TILE_ROWS]) -> &'a [u16] {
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
        &list[..len]
    }
}
