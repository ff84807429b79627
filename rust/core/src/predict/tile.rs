//! A few rows' keys, laid out for the fast walk.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::walk::{LINE, ShortKeys, TILE_ROWS, Walks};
use crate::buffer::Buffer;
use crate::data::{
    Feature, Floats, Key, MISSING, Number, SHORT_MISSING, Scale, ShortKey, Source, write_short_keys,
};
use crate::lanes::{load, look_up, store};
use crate::simd;
use crate::tree::{ShortOrder, Tree};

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

/// The keys of up to [`TILE_ROWS`] rows, in full and as short keys.
#[derive(Debug, Default)]
pub(super) struct Tile {
    /// Column by column unless `is_by_row`. The rows are padded to whole lines.
    keys: Vec<Key>,
    is_by_row: bool,
    stride: usize,
    /// A categorical feature's columns hold the positions that the latest tree gave its levels.
    short: Buffer<ShortKey>,
    has_missing: bool,
    /// The keys of the categorical features again, with 0 for missing, and where each one's start.
    levels: Buffer<i32>,
    level_starts: Vec<usize>,
}

impl Tile {
    /// How many rows a tile should have, so that its short keys stay in the fastest caches.
    pub fn rows_for(n_features: usize) -> usize {
        const MAX_KEYS: usize = 1 << 14;
        (MAX_KEYS / n_features.max(1)).clamp(2 * LINE, TILE_ROWS) / LINE * LINE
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
        let (n_rows, stride) = (rows.len(), rows.len().next_multiple_of(LINE));
        self.stride = stride;
        self.keys.resize(schema.len() * stride, 0);
        self.level_starts.resize(schema.len(), 0);
        self.is_by_row = 2 * features.len() >= schema.len().max(16)
            && source.floats(0).is_some()
            && schema.iter().all(|feature| matches!(feature, Feature::Ordered(Scale::Float)))
            && simd::run!(_ => self.read_by_row(source, rows.clone(), schema.len()));
        if self.is_by_row {
            self.has_missing = false;
            return;
        }
        source.read_tile(features, schema, rows, stride, &mut self.keys);
        simd::run!(_ => {
            let mut has_missing = false;
            for &feature in features {
                let (keys, padding) = self.keys[feature as usize * stride..][..stride].split_at_mut(n_rows);
                padding.fill(keys[0]);
                has_missing = keys.iter().fold(has_missing, |any, &key| any | (key == MISSING));
            }
            self.has_missing = has_missing;
            self.short.grow_to(self.keys.len() << u32::from(has_missing));
            let mut n_levels = 0;
            for feature in features.iter().map(|&feature| feature as usize) {
                let keys = &self.keys[feature * stride..][..stride];
                let Feature::Ordered(scale) = schema[feature] else {
                    self.levels.grow_to(n_levels + stride);
                    self.levels[n_levels..].iter_mut().zip(keys).for_each(|(level, &key)| *level = key as i32);
                    (self.level_starts[feature], n_levels) = (n_levels, n_levels + stride);
                    continue;
                };
                let columns = columns_of(&mut self.short, schema.len(), has_missing, feature);
                for (lines, keys) in columns.zip(keys.as_chunks::<LINE>().0) {
                    write_short_keys(scale, keys, &mut lines[0]);
                    if let [left, right] = lines {
                        *right = left.map(|short| if short == SHORT_MISSING[0] { SHORT_MISSING[1] } else { short });
                    }
                }
            }
        });
    }

    /// Writes the leaf that each of `rows`, all distinct, reaches to `leaves[row]`. The other
    /// elements of `leaves` end up with any value.
    pub fn leaves(
        &mut self,
        tree: &Tree,
        schema: &[Feature],
        rows: &[u16],
        walks: &mut Walks,
        leaves: &mut [u32; TILE_ROWS],
    ) {
        let Some(compact) = tree.compact(schema) else {
            for row in rows.iter().map(|&row| usize::from(row)) {
                leaves[row] = tree.walk(tree.root(), |feature| self.key(feature, row)) as u32;
            }
            return;
        };
        if !compact.orders.is_empty() {
            simd::run!(simd => for order in &compact.orders {
                self.place_levels(simd, schema, order);
            });
        }
        let (has_missing, n_columns) =
            (self.has_missing, schema.len() << u32::from(self.has_missing));
        let keys =
            ShortKeys { keys: &self.short[..n_columns * self.stride], n_columns, has_missing };
        if tree.n_splits() > STREAMING_SPLITS && keys.keys.len() < 256 * rows.len() {
            simd::prefetch_all(keys.keys);
        }
        let goes_right = |split_node: usize, row: usize| {
            let split = tree.split(split_node);
            tree.goes_right(&split, self.key(split.feature, row))
        };
        walks.leaves_of_rows((tree, compact), keys, rows, goes_right, leaves);
    }

    #[inline(always)]
    fn key(&self, feature: usize, row: usize) -> Key {
        self.keys[if self.is_by_row {
            row * self.level_starts.len() + feature
        } else {
            feature * self.stride + row
        }]
    }

    /// Reads rows whose floats lie side by side. Turning a few of them on their side in the cache
    /// is far faster than reading each column apart. Returns false if a cell is missing.
    #[inline(always)]
    fn read_by_row(&mut self, source: &dyn Source, rows: Range<usize>, n_features: usize) -> bool {
        self.short.grow_to(self.keys.len());
        self.levels.grow_to(4 * n_features);
        let quads = self.keys.chunks_exact_mut(4 * n_features);
        for (first, keys) in (0..rows.len()).step_by(4).zip(quads) {
            for (row, keys) in (rows.start + first..).zip(keys.chunks_exact_mut(n_features)) {
                match source.floats(row.min(rows.end - 1)) {
                    Some(Floats::F32(cells)) => Number::write_keys(cells, Scale::Float, keys),
                    Some(Floats::F64(cells)) => Number::write_keys(cells, Scale::Float, keys),
                    None => return false,
                }
            }
            let shorts = &mut self.levels[..4 * n_features];
            write_short_keys(Scale::Float, keys, shorts);
            if shorts.iter().fold(0, |lowest, &short| short.min(lowest)) == SHORT_MISSING[0] {
                return false;
            }
            let (low, high) = shorts.split_at(2 * n_features);
            let ((a, b), (c, d)) = (low.split_at(n_features), high.split_at(n_features));
            let lines = &mut self.short.as_chunks_mut::<LINE>().0[first / LINE * n_features..]
                [..n_features];
            for (feature, line) in lines.iter_mut().enumerate() {
                line.as_chunks_mut().0[first % LINE / 4] =
                    [a[feature], b[feature], c[feature], d[feature]];
            }
        }
        true
    }

    /// Fills a categorical feature's columns with the positions of its rows' levels.
    #[inline(always)]
    fn place_levels<S: Simd>(&mut self, simd: S, schema: &[Feature], order: &ShortOrder) {
        let ShortOrder { feature, ref positions } = *order;
        let n_keys = match &schema[feature] {
            Feature::Categorical(levels) => levels.n_keys(),
            Feature::Ordered(_) => return,
        };
        let bytes: [u8; 16] = std::array::from_fn(|key| positions[key] as u8);
        let are_few =
            n_keys <= 16 && positions[..16].iter().fold(0, |bits, position| bits | position) < 256;
        let levels = self.levels[self.level_starts[feature]..][..self.stride].as_chunks::<LINE>().0;
        for (lines, levels) in
            columns_of(&mut self.short, schema.len(), self.has_missing, feature).zip(levels)
        {
            if are_few {
                for at in (0..LINE).step_by(S::i32s::LEN) {
                    store(look_up(simd, &bytes, load(simd, levels, at)), &mut lines[0], at);
                }
            } else {
                for (short, &level) in lines[0].iter_mut().zip(levels) {
                    *short = positions.get(level as u32 as usize).copied().unwrap_or(0);
                }
            }
            if let [left, right] = lines {
                for ((right, &left), &level) in right.iter_mut().zip(&*left).zip(levels) {
                    *right = if level == 0 { SHORT_MISSING[1] } else { left };
                }
            }
        }
    }
}

/// For each line of rows, a feature's line in its one or two columns.
#[inline(always)]
fn columns_of(
    short: &mut [ShortKey],
    n_features: usize,
    has_missing: bool,
    feature: usize,
) -> impl Iterator<Item = &mut [[ShortKey; LINE]]> {
    let width = 1 + usize::from(has_missing);
    let lines = short.as_chunks_mut().0.chunks_exact_mut(n_features * width);
    lines.map(move |lines| &mut lines[feature * width..][..width])
}
