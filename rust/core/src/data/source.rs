use std::ops::Range;

use super::{Feature, Key, Scale};
use crate::Result;

#[derive(Clone, Copy, Debug)]
pub enum Floats<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
}

/// A table of feature columns, read in place.
///
/// The [`Feature`] passed to `read` decides how cells become keys. Training passes the source's
/// own, and prediction passes the model's, so a value gets the same key whatever type it arrives
/// in.
pub trait Source: Sync {
    fn n_rows(&self) -> usize;

    fn n_features(&self) -> usize;

    /// The scale or the levels that fit all of a column's values.
    fn describe(&self, column: usize) -> Result<Feature>;

    /// Writes the keys of a column's rows, from `first_row` on, until `keys` is full.
    fn read(&self, column: usize, feature: &Feature, first_row: usize, keys: &mut [Key]);

    /// One cell's key, for tables so wide that a walk reads few of a row's cells.
    fn key(&self, column: usize, feature: &Feature, row: usize) -> Key {
        let mut key = [0];
        self.read(column, feature, row, &mut key);
        key[0]
    }

    /// A row's cells, if they are floats that lie side by side.
    fn floats(&self, _row: usize) -> Option<Floats<'_>> {
        None
    }

    /// Writes the keys of all of one row's cells.
    fn read_row(&self, schema: &[Feature], row: usize, keys: &mut [Key]) {
        (0..).zip(keys).for_each(|(column, key)| *key = self.key(column, &schema[column], row));
    }

    /// The number of cells that a sparse table stores. All its other cells are zero.
    fn n_stored(&self) -> Option<usize> {
        None
    }

    /// Appends the column and the key of each of a row's cells whose key is not 0, in order. A
    /// sparse table reads only the cells that it stores, so `schema` must [suit it](suits_sparse).
    fn list_row(&self, schema: &[Feature], row: usize, cells: &mut Vec<(u32, Key)>) {
        let keys = (0..).zip(schema).map(|(column, feature)| self.key(column, feature, row));
        cells.extend((0..).zip(keys).filter(|&(_, key)| key != 0));
    }

    /// Reads `rows` of each of `columns`; those of column `c` go to `keys[c * stride..]`.
    fn read_tile(
        &self,
        columns: &[u32],
        schema: &[Feature],
        rows: Range<usize>,
        stride: usize,
        keys: &mut [Key],
    ) {
        for column in columns.iter().map(|&column| column as usize) {
            self.read(
                column,
                &schema[column],
                rows.start,
                &mut keys[column * stride..][..rows.len()],
            );
        }
    }
}

/// Whether zero has the key 0 in every ordered feature, as it has in all but those of huge integers.
pub fn suits_sparse(schema: &[Feature]) -> bool {
    !schema.iter().any(
        |feature| matches!(feature, Feature::Ordered(Scale::Integer { origin }) if *origin != 0),
    )
}

/// Passes all of a column's keys to `visit`, a block at a time.
pub fn read_in_blocks(
    source: &(impl Source + ?Sized),
    column: usize,
    feature: &Feature,
    mut visit: impl FnMut(&[Key]),
) {
    const BLOCK: usize = 2048;
    let mut block = [0; BLOCK];
    for first_row in (0..source.n_rows()).step_by(BLOCK) {
        let keys = &mut block[..BLOCK.min(source.n_rows() - first_row)];
        source.read(column, feature, first_row, keys);
        visit(keys);
    }
}
