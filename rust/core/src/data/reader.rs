//! Reads the ranks of some rows, one feature after another, in whichever way costs least.

use fearless_simd::prelude::*;

use super::DenseRanks;
use super::ranks::{RankRows, Rows};
use crate::buffer::Buffer;

/// The memory that one [`RowRanks`] after another reuses.
#[derive(Debug, Default)]
pub(crate) struct RankReader(Buffer<i32>);

/// Some rows, ready for any feature's ranks to be read.
#[derive(Clone, Copy)]
pub(crate) struct RowRanks<'a, const SIZE: usize> {
    dense: &'a DenseRanks,
    rows: Rows<'a>,
    /// The table that the rows' words were gathered from, if they were.
    table: Option<&'a RankRows>,
    words: &'a [i32],
    by_row: bool,
}

impl RankReader {
    /// Prepares to read about `n_features` of `rows`, which are among the `n_rows` of one node.
    #[inline(always)]
    pub fn open<'a, S: Simd, const SIZE: usize>(
        &'a mut self,
        simd: S,
        dense: &'a DenseRanks,
        rows: Rows<'a>,
        n_rows: usize,
        n_features: usize,
    ) -> RowRanks<'a, SIZE> {
        let table = dense.rows_to_unpack(n_features);
        if let Some(table) = table {
            let pitch = rows.ids().len().max(S::i32s::LEN);
            self.0.grow_to(table.n_lists() * pitch);
            table.gather_words::<S, SIZE>(simd, rows, &mut self.0, pitch);
        }
        let by_row = table.is_some() || dense.is_faster_by_row(n_rows, n_features);
        RowRanks { dense, rows, table, words: &self.0, by_row }
    }
}

impl<const SIZE: usize> RowRanks<'_, SIZE> {
    /// Passes each vector of a feature's ranks to `visit`, after the index of its first row.
    #[inline(always)]
    pub fn read<S: Simd>(self, simd: S, feature: usize, visit: impl FnMut(usize, S::i32s)) {
        let len = self.rows.ids().len();
        match self.table {
            Some(table) => {
                table.unpack(simd, feature, (self.words, len.max(S::i32s::LEN)), len, visit);
            }
            None => {
                self.dense.ranks(feature, self.by_row).gather::<S, SIZE>(simd, self.rows, visit);
            }
        }
    }
}
