//! A few rows' keys, laid out for the fast walk.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::walk::{LINE, ShortKeys, TILE_ROWS, Walks};
use crate::buffer::Buffer;
use crate::data::{
    Feature, Floats, Key, MISSING, Number, SHORT_MISSING, Scale, ShortKey, Source, level_bit,
    on_float_scale, short_keys,
};
use crate::lanes::{MAX_LANES, load, store, transpose};
use crate::simd;
use crate::tree::{ShortOrder, Tree, takes_masks};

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

/// The short keys of up to [`TILE_ROWS`] rows.
#[derive(Debug, Default)]
pub(super) struct Tile {
    first_row: usize,
    /// The number of rows, padded to whole lines.
    stride: usize,
    /// The columns of a feature of many levels hold the positions that the latest tree gave its levels.
    short: Buffer<ShortKey>,
    has_missing: bool,
    /// The full keys, column by column. They are not kept if the rows were read one by one.
    keys: Vec<Key>,
    is_by_row: bool,
    /// The keys of those features again, with 0 for missing, and where each one's start.
    levels: Buffer<i32>,
    level_starts: Vec<usize>,
}

impl Tile {
    /// How many rows a tile should have, so that its short keys stay in the fastest caches.
    pub fn rows_for(n_features: usize) -> usize {
        const MAX_KEYS: usize = 1 << 15;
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
        (self.first_row, self.stride) = (rows.start, rows.len().next_multiple_of(LINE));
        let is_float = |feature: &Feature| matches!(feature, Feature::Ordered(Scale::Float));
        let may_be_by_row = 4 * features.len() >= schema.len().max(32)
            && source.floats(0).is_some()
            && schema.iter().all(is_float);
        simd::run!(simd => {
            self.is_by_row = may_be_by_row && self.read_rows(simd, source, rows.clone(), schema.len());
            if !self.is_by_row {
                self.read_columns(simd, source, schema, features, rows);
            }
        });
    }

    #[inline(always)]
    fn read_columns<S: Simd>(
        &mut self,
        simd: S,
        source: &dyn Source,
        schema: &[Feature],
        features: &[u32],
        rows: Range<usize>,
    ) {
        let (n_rows, stride, mut has_missing) = (rows.len(), self.stride, false);
        self.keys.resize(schema.len() * stride, 0);
        self.level_starts.resize(schema.len(), 0);
        source.read_tile(features, schema, rows, stride, &mut self.keys);
        for &feature in features {
            let (keys, padding) =
                self.keys[feature as usize * stride..][..stride].split_at_mut(n_rows);
            padding.fill(keys[0]);
            for &key in &*keys {
                has_missing |= key == MISSING;
            }
        }
        self.has_missing = has_missing;
        self.short.grow_to(self.keys.len() << u32::from(has_missing));
        let mut n_levels = 0;
        for feature in features.iter().map(|&feature| feature as usize) {
            let keys = &self.keys[feature * stride..][..stride];
            if takes_masks(&schema[feature]) {
                for (line, keys) in keys.as_chunks::<LINE>().0.iter().enumerate() {
                    let lines = lines_of(&mut self.short, schema.len(), has_missing, line, feature);
                    for (short, &key) in lines[0].iter_mut().zip(keys) {
                        *short = level_bit(key);
                    }
                    if let [left, right] = lines {
                        *right = *left;
                    }
                }
                continue;
            }
            let Feature::Ordered(scale) = schema[feature] else {
                self.levels.grow_to(n_levels + stride);
                for (level, &key) in self.levels[n_levels..].iter_mut().zip(keys) {
                    *level = key as i32;
                }
                (self.level_starts[feature], n_levels) = (n_levels, n_levels + stride);
                continue;
            };
            for (line, keys) in keys.as_chunks::<LINE>().0.iter().enumerate() {
                let lines = lines_of(&mut self.short, schema.len(), has_missing, line, feature);
                let rescaled;
                let keys = if scale == Scale::Float {
                    keys
                } else {
                    rescaled = keys.map(|key| on_float_scale(scale, key));
                    &rescaled
                };
                for at in (0..LINE).step_by(S::i32s::LEN) {
                    let short = short_keys(simd, keys, at);
                    store(short, &mut lines[0], at);
                    if let [_, right] = lines {
                        let highest = S::i32s::splat(simd, SHORT_MISSING[1]);
                        store(short.simd_eq(SHORT_MISSING[0]).select(highest, short), right, at);
                    }
                }
            }
        }
    }

    /// Reads rows whose floats lie side by side. Turning a few of them on their side in the cache
    /// is far faster than reading each column apart. Gives up if a cell is missing.
    #[inline(always)]
    fn read_rows<S: Simd>(
        &mut self,
        simd: S,
        source: &dyn Source,
        rows: Range<usize>,
        n_features: usize,
    ) -> bool {
        let (lanes, pitch) = (S::i32s::LEN, n_features.next_multiple_of(MAX_LANES));
        self.has_missing = false;
        self.keys.clear();
        self.keys.resize(pitch, 0);
        self.levels.grow_to(MAX_LANES * pitch);
        // The last four columns may reach into the next line of rows, which is written later.
        self.short.grow_to(self.stride * n_features + 4 * LINE);
        for first in (0..rows.len()).step_by(MAX_LANES) {
            let mut lowest = S::i32s::splat(simd, 0);
            for (row, shorts) in (rows.start + first..rows.end)
                .zip(self.levels[..MAX_LANES * pitch].chunks_exact_mut(pitch))
            {
                match source.floats(row) {
                    Some(Floats::F32(cells)) => {
                        Number::write_keys(cells, Scale::Float, &mut self.keys)
                    }
                    Some(Floats::F64(cells)) => {
                        Number::write_keys(cells, Scale::Float, &mut self.keys)
                    }
                    None => return false,
                }
                for (keys, shorts) in
                    self.keys.chunks_exact(lanes).zip(shorts.chunks_exact_mut(lanes))
                {
                    let short = short_keys(simd, keys, 0);
                    lowest = lowest.min(short);
                    store(short, shorts, 0);
                }
            }
            if lowest.simd_eq(SHORT_MISSING[0]).any_true() {
                return false;
            }
            let lines = &mut self.short.as_chunks_mut::<LINE>().0[first / LINE * n_features..];
            for (quad, lines) in lines[..n_features.next_multiple_of(4)]
                .as_chunks_mut::<4>()
                .0
                .iter_mut()
                .enumerate()
            {
                for lane in (0..MAX_LANES).step_by(lanes) {
                    let shorts = &self.levels[lane * pitch + 4 * quad..];
                    let columns = transpose(
                        simd,
                        #[inline(always)]
                        |row| load(simd, shorts, row * pitch),
                    );
                    for column in 0..4 {
                        store(columns[column], &mut lines[column], first % LINE + lane);
                    }
                }
            }
        }
        true
    }

    /// Writes the leaf that each of `rows`, which ascend, reaches to `leaves[row]`. The other
    /// elements of `leaves` end up with any value.
    pub fn leaves(
        &mut self,
        (source, schema): (&dyn Source, &[Feature]),
        tree: &Tree,
        rows: &[u16],
        walks: &mut Walks,
        leaves: &mut [u32; TILE_ROWS],
    ) {
        let compact = tree.compact(schema);
        if let Some(compact) = compact.filter(|compact| !compact.orders.is_empty()) {
            simd::run!(_ => for order in &compact.orders {
                self.place_levels(schema.len(), order);
            });
        }
        let key = |feature: usize, row: usize| match self.is_by_row {
            true => source.key(feature, &schema[feature], self.first_row + row),
            false => self.keys[feature * self.stride + row],
        };
        let Some(compact) = compact else {
            for row in rows.iter().map(|&row| usize::from(row)) {
                leaves[row] = tree.walk(tree.root(), |feature| key(feature, row)) as u32;
            }
            return;
        };
        let (has_missing, n_columns) =
            (self.has_missing, schema.len() << u32::from(self.has_missing));
        let keys =
            ShortKeys { keys: &self.short[..n_columns * self.stride], n_columns, has_missing };
        if tree.n_splits() > STREAMING_SPLITS && keys.keys.len() < 256 * rows.len() {
            simd::prefetch_all(keys.keys);
        }
        let goes_right = |split_node: usize, row: usize| {
            let split = tree.split(split_node);
            tree.goes_right(&split, key(split.feature, row))
        };
        walks.leaves_of_rows((tree, compact), keys, rows, goes_right, leaves);
    }

    /// Fills a categorical feature's columns with the positions of its rows' levels.
    #[inline(always)]
    fn place_levels(&mut self, n_features: usize, order: &ShortOrder) {
        let ShortOrder { feature, ref positions } = *order;
        let levels = self.levels[self.level_starts[feature]..][..self.stride].as_chunks::<LINE>().0;
        for (line, levels) in levels.iter().enumerate() {
            let lines = lines_of(&mut self.short, n_features, self.has_missing, line, feature);
            for (short, &level) in lines[0].iter_mut().zip(levels) {
                *short = positions.get(level as u32 as usize).copied().unwrap_or(0);
            }
            if let [left, right] = lines {
                for ((right, &left), &level) in right.iter_mut().zip(&*left).zip(levels) {
                    let is_placed = (1..positions.len() as i32).contains(&level);
                    *right = if is_placed { left } else { SHORT_MISSING[1] };
                }
            }
        }
    }
}

/// One line of rows in a feature's one or two columns.
#[inline(always)]
fn lines_of(
    short: &mut [ShortKey],
    n_features: usize,
    has_missing: bool,
    line: usize,
    feature: usize,
) -> &mut [[ShortKey; LINE]] {
    let width = 1 + usize::from(has_missing);
    &mut short.as_chunks_mut().0[(line * n_features + feature) * width..][..width]
}
