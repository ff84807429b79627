use std::sync::OnceLock;

use super::Bits;
use crate::data::{Feature, Key};

/// Consecutive cells of one type. A cell that is marked as null may hold anything.
pub trait Cells: Sized + Send + Sync {
    fn n_rows(&self) -> usize;

    /// The scale or the levels that fit the valid cells of all of `chunks`.
    fn describe(chunks: &[Chunk<'_, Self>]) -> Feature;

    /// Writes the keys of the rows from `first_row` on, until `keys` is full.
    fn read(&self, feature: &Feature, first_row: usize, keys: &mut [Key]);
}

/// Cells with their validity bits, which are `None` if no cell is null.
pub struct Chunk<'a, C> {
    pub cells: C,
    pub valid: Option<Bits<'a>>,
}

impl<C: Cells> Chunk<'_, C> {
    pub(super) fn valid_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.cells.n_rows()).filter(|&row| self.valid.is_none_or(|valid| valid.get(row)))
    }
}

/// The chunks of one column, end to end.
pub struct Column<'a> {
    chunks: Box<dyn Chunks + 'a>,
    /// The row after each chunk's last.
    ends: Vec<usize>,
    /// Listing the levels reads every row, so the result is kept for the next caller.
    feature: OnceLock<Feature>,
}

impl<'a> Column<'a> {
    pub fn new<C: Cells + 'a>(chunks: Vec<Chunk<'a, C>>) -> Self {
        let ends = chunks.iter().scan(0, |end, chunk| {
            *end += chunk.cells.n_rows();
            Some(*end)
        });
        Self { ends: ends.collect(), chunks: Box::new(chunks), feature: OnceLock::new() }
    }

    pub(super) fn n_rows(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    pub(super) fn describe(&self) -> Feature {
        self.feature.get_or_init(|| self.chunks.describe()).clone()
    }

    pub(super) fn read(&self, feature: &Feature, mut row: usize, mut keys: &mut [Key]) {
        let mut chunk = self.ends.partition_point(|&end| end <= row);
        while !keys.is_empty() {
            let start = if chunk == 0 { 0 } else { self.ends[chunk - 1] };
            let (here, rest) = keys.split_at_mut(keys.len().min(self.ends[chunk] - row));
            self.chunks.read(chunk, feature, row - start, here);
            (chunk, row, keys) = (chunk + 1, row + here.len(), rest);
        }
    }
}

/// This trait hides the type of the cells, so that one frame can hold columns of many types.
trait Chunks: Send + Sync {
    fn describe(&self) -> Feature;

    fn read(&self, chunk: usize, feature: &Feature, first_row: usize, keys: &mut [Key]);
}

impl<C: Cells> Chunks for Vec<Chunk<'_, C>> {
    fn describe(&self) -> Feature {
        C::describe(self)
    }

    fn read(&self, chunk: usize, feature: &Feature, first_row: usize, keys: &mut [Key]) {
        let Chunk { cells, valid } = &self[chunk];
        cells.read(feature, first_row, keys);
        if let Some(valid) = valid {
            valid.mark_missing(first_row, keys);
        }
    }
}
