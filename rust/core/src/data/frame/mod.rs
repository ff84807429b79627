//! Columns of mixed types in Arrow's memory layout, read in place.

mod bits;
mod column;
mod numbers;
mod text;

pub use bits::Bits;
pub use column::{Cells, Chunk, Column};
pub use numbers::{Nulls, Ticks};
pub use text::{Dictionary, Texts};

pub use super::shortcuts::View;
use super::{Feature, Key, Source};
use crate::Result;

/// A table whose columns each have their own type and chunks.
pub struct Frame<'a> {
    n_rows: usize,
    columns: Vec<Column<'a>>,
}

impl<'a> Frame<'a> {
    pub fn new(columns: Vec<Column<'a>>) -> Result<Self> {
        let n_rows = columns.first().map_or(0, Column::n_rows);
        crate::ensure!(
            columns.iter().all(|column| column.n_rows() == n_rows),
            "the columns of X differ in length"
        );
        Ok(Self { n_rows, columns })
    }
}

impl Source for Frame<'_> {
    fn n_rows(&self) -> usize {
        self.n_rows
    }

    fn n_features(&self) -> usize {
        self.columns.len()
    }

    fn describe(&self, column: usize) -> Result<Feature> {
        Ok(self.columns[column].describe())
    }

    fn read(&self, column: usize, feature: &Feature, first_row: usize, keys: &mut [Key]) {
        self.columns[column].read(feature, first_row, keys);
    }
}

#[cfg(test)]
mod tests;
