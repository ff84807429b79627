//! A few rows' keys, laid out for the fast walk.

use std::ops::Range;

use super::walk::{self, Keys, TILE_ROWS};
use crate::data::{Feature, Key, MISSING, Source};
use crate::simd;
use crate::tree::Tree;

/// A tree with more split nodes than this is kept in the cache while many tiles stream past it.
/// For a smaller tree, the tiles are kept in the cache and the trees stream past.
pub(super) const STREAMING_SPLITS: usize = 20_000;

/// `ALL_ROWS[..n]` lists a tile's rows.
pub(super) const ALL_ROWS: [u16; TILE_ROWS] = {
    let mut rows = [0; TILE_ROWS];
    let mut row = 0;
    while row < TILE_ROWS {
        rows[row] = row as u16;
        row += 1;
    }
    rows
};

/// The keys of up to [`TILE_ROWS`] rows, column by column.
#[derive(Debug, Default)]
pub(super) struct Tile {
    keys: Vec<Key>,
    n_rows: usize,
    has_missing: bool,
    /// During a walk, a column with a level order holds positions, and its keys wait here.
    set_aside: Vec<Key>,
}

impl Tile {
    /// How many rows a tile should have, so that very wide ones stay small.
    pub fn rows_for(n_features: usize) -> usize {
        const MAX_KEYS: usize = 1 << 16;
        (MAX_KEYS / n_features.max(1)).clamp(16, TILE_ROWS) & !7
    }

    /// Reads `features` of `rows`, in the terms of `schema`.
    pub fn read(
        &mut self,
        source: &dyn Source,
        schema: &[Feature],
        features: &[u32],
        rows: Range<usize>,
    ) {
        assert!((1..=TILE_ROWS).contains(&rows.len()));
        self.n_rows = rows.len();
        self.keys.resize(schema.len() * self.n_rows, 0);
        source.read_tile(features, schema, rows, self.n_rows, &mut self.keys);
        self.has_missing = simd::run!(_ => {
            let mut lowest = 0;
            for &feature in features {
                lowest = self.column(feature as usize).iter().fold(lowest, |lowest, &key| key.min(lowest));
            }
            lowest == MISSING
        });
    }

    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    #[inline(always)]
    fn column(&self, feature: usize) -> &[Key] {
        &self.keys[feature * self.n_rows..][..self.n_rows]
    }

    #[inline(always)]
    fn key(&self, feature: usize, row: usize) -> Key {
        self.keys[feature * self.n_rows + row]
    }

    /// Writes the leaf that each of `rows`, all distinct, reaches to `leaves[row]`. The other
    /// elements of `leaves` end up with any value.
    pub fn leaves(&mut self, tree: &Tree, rows: &[u16], leaves: &mut [u32; TILE_ROWS]) {
        if !walk::is_branch_free(tree) {
            for row in rows.iter().map(|&row| usize::from(row)) {
                leaves[row] = tree.walk(tree.root(), |feature| self.key(feature, row)) as u32;
            }
            return;
        }
        let n_rows = self.n_rows;
        if tree.n_splits() > STREAMING_SPLITS && self.keys.len() < 128 * rows.len() {
            simd::prefetch_all(&self.keys);
        }
        self.set_aside.clear();
        for order in tree.orders() {
            let column = &mut self.keys[order.feature * n_rows..][..n_rows];
            self.set_aside.extend_from_slice(column);
            order.replace_keys(column);
        }
        walk::leaves_of_rows(
            tree,
            Keys { keys: &self.keys, stride: n_rows, has_missing: self.has_missing },
            rows,
            leaves,
        );
        for (order, keys) in tree.orders().iter().zip(self.set_aside.chunks_exact(n_rows)) {
            self.keys[order.feature * n_rows..][..n_rows].copy_from_slice(keys);
        }
    }
}
