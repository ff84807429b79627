use std::ops::Range;

use foldhash::HashMap;

use super::{Feature, Key, Number, Scale, Source, UNSEEN};
use crate::{Result, ensure};

/// A matrix in compressed sparse row format, as ordered columns.
#[derive(Clone, Debug)]
pub struct SparseMatrix<'a, T> {
    /// The index in `columns` and `values` at which each row starts, and at which the last ends.
    starts: Vec<usize>,
    columns: &'a [i32],
    values: &'a [T],
    n_columns: usize,
    /// The scale of each column that has integers too large for [`Scale::Float`].
    scales: HashMap<i32, Scale>,
}

impl<'a, T: Number> SparseMatrix<'a, T> {
    /// Each row must list its columns in ascending order, and none twice.
    pub fn new(
        starts: Vec<usize>,
        columns: &'a [i32],
        values: &'a [T],
        n_columns: usize,
    ) -> Result<Self> {
        let is_row = |ends: &[usize]| {
            columns.get(ends[0]..ends[1]).is_some_and(|columns| {
                let ends = [columns.first(), columns.last()].into_iter().flatten();
                columns.is_sorted_by(|a, b| a < b)
                    && ends.copied().all(|end| (end as usize) < n_columns)
            })
        };
        ensure!(
            !starts.is_empty() && columns.len() == values.len() && starts.windows(2).all(is_row),
            "the indices of the sparse matrix are out of order or out of range"
        );
        // Smaller values have no part in a scale.
        let mut large = HashMap::<_, Vec<T>>::default();
        for (&column, &value) in columns.iter().zip(values) {
            if T::scale([value].into_iter()) != Scale::Float {
                large.entry(column).or_default().push(value);
            }
        }
        let scales =
            large.into_iter().map(|(column, values)| (column, T::scale(values.into_iter())));
        Ok(Self { starts, columns, values, n_columns, scales: scales.collect() })
    }

    #[inline(always)]
    fn row(&self, row: usize) -> (&'a [i32], &'a [T]) {
        let cells = self.starts[row]..self.starts[row + 1];
        (&self.columns[cells.clone()], &self.values[cells])
    }

    #[inline(always)]
    fn cell(&self, row: usize, column: usize) -> T {
        let (columns, values) = self.row(row);
        columns.binary_search(&(column as i32)).map_or(T::default(), |index| values[index])
    }
}

#[inline(always)]
fn key_of(value: impl Number, feature: &Feature) -> Key {
    match *feature {
        Feature::Ordered(scale) => value.key(scale),
        Feature::Categorical(_) => UNSEEN,
    }
}

impl<T: Number> Source for SparseMatrix<'_, T> {
    fn n_rows(&self) -> usize {
        self.starts.len() - 1
    }

    fn n_features(&self) -> usize {
        self.n_columns
    }

    fn describe(&self, column: usize) -> Result<Feature> {
        Ok(Feature::Ordered(self.scales.get(&(column as i32)).copied().unwrap_or(Scale::Float)))
    }

    fn read(&self, column: usize, feature: &Feature, first_row: usize, keys: &mut [Key]) {
        (first_row..)
            .zip(keys)
            .for_each(|(row, key)| *key = key_of(self.cell(row, column), feature));
    }

    fn n_stored(&self) -> Option<usize> {
        Some(self.values.len())
    }

    fn list_row(&self, schema: &[Feature], row: usize, cells: &mut Vec<(u32, Key)>) {
        let (columns, values) = self.row(row);
        let stored = columns.iter().zip(values);
        let keys = stored
            .map(|(&column, &value)| (column as u32, key_of(value, &schema[column as usize])));
        cells.extend(keys.filter(|&(_, key)| key != 0));
    }

    fn read_tile(
        &self,
        columns: &[u32],
        schema: &[Feature],
        rows: Range<usize>,
        stride: usize,
        keys: &mut [Key],
    ) {
        for column in columns.iter().map(|&column| column as usize) {
            keys[column * stride..][..rows.len()].fill(key_of(T::default(), &schema[column]));
        }
        for (index, row) in rows.enumerate() {
            let (columns, values) = self.row(row);
            for (column, &value) in columns.iter().map(|&column| column as usize).zip(values) {
                keys[column * stride + index] = key_of(value, &schema[column]);
            }
        }
    }
}
