//! The keys of a chunk of rows, for jobs that take many rows through a tree together.

use std::ops::Range;

use crate::Result;
use crate::data::{Feature, Key, Source};
use crate::forest::Forest;
use crate::parallel::chunks;
use crate::predict::{check_width, used_features};

/// The most cells that a worker's table, or its sums, should hold.
pub(super) const MAX_CELLS: usize = 1 << 21;

#[derive(Debug)]
pub(super) struct Table {
    keys: Vec<Key>,
    n_rows: usize,
}

impl Table {
    pub fn read(forest: &Forest, source: &dyn Source, columns: &[u32], rows: Range<usize>) -> Self {
        /// Few enough that a row-major source stays in the cache from one column to the next.
        const ROWS_AT_ONCE: usize = 256;
        let n_rows = rows.len();
        let mut keys = vec![0; forest.schema.len() * n_rows];
        for part in chunks(rows.clone(), ROWS_AT_ONCE) {
            let keys = &mut keys[part.start - rows.start..];
            source.read_tile(columns, &forest.schema, part, n_rows, keys);
        }
        Self { keys, n_rows }
    }

    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    #[inline(always)]
    pub fn column(&self, feature: usize) -> &[Key] {
        &self.keys[feature * self.n_rows..][..self.n_rows]
    }
}

/// The columns of `source` that the forest splits on.
pub(super) fn used_columns(forest: &Forest, source: &dyn Source) -> Result<Vec<u32>> {
    check_width(source, &forest.schema)?;
    Ok(used_features(&forest.trees, forest.schema.len()))
}

/// The more rows go down a tree together, the less each pays for visiting its nodes.
pub(super) fn rows_per_table(n_columns: usize) -> usize {
    (MAX_CELLS / n_columns).clamp(1, 1 << 16)
}

pub(super) fn read_column(source: &dyn Source, column: usize, feature: &Feature) -> Vec<Key> {
    let mut keys = vec![0; source.n_rows()];
    source.read(column, feature, 0, &mut keys);
    keys
}
