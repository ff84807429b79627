//! The ranks of a table that has a rank for every cell, and the choice among their layouts.

use super::dataset::describe;
use super::distinct::Distinct;
use super::encode::{Encoder, Ranking};
use super::ranks::{CACHE_LINE, RankRows};
use super::{Feature, Key, RankColumn, Ranks, Source};
use crate::limits::ensure_memory;
use crate::{Monitor, Result, parallel, simd};

/// If a row of ranks takes at most this many bytes, the ranks are stored by row only.
const SHORT_ROW: usize = 2 * CACHE_LINE;
/// If a row takes more bytes than this, the ranks are stored by column only, because a subtree
/// never draws most of its features.
const LONG_ROW: usize = 32 * CACHE_LINE;
/// The caches can be counted on to hold this many bytes for one thread.
const CACHE_BYTES: usize = 1 << 21;

#[derive(Debug)]
pub(crate) struct DenseRanks {
    /// The ranks are stored both by column and by row. If one layout is enough, the other is empty.
    by_column: Vec<RankColumn>,
    by_row: Option<RankRows>,
    distinct: Vec<Distinct>,
    n_rows: usize,
    lines_per_column: usize,
    /// No feature has more ranks than this.
    pub most_ranks: u32,
    /// The number of values in the tables of all the features.
    n_values: usize,
}

impl DenseRanks {
    pub(super) fn new(
        mut by_column: Vec<RankColumn>,
        distinct: Vec<Distinct>,
        n_rows: usize,
        monitor: &Monitor,
    ) -> Result<Self> {
        let column_bytes: usize = by_column.iter().map(RankColumn::size_in_bytes).sum();
        let lines_per_column = column_bytes / by_column.len() / CACHE_LINE;
        let most_ranks =
            by_column.iter().fold(1, |most, column| column.ranks().n_ranks().max(most));
        let n_values = distinct.iter().map(Distinct::len).sum();
        let by_row = RankRows::new(&by_column, LONG_ROW, monitor)?;
        if by_row.as_ref().is_some_and(|rows| rows.stride() <= SHORT_ROW) {
            by_column.clear();
        }
        Ok(Self { by_column, by_row, distinct, n_rows, lines_per_column, most_ranks, n_values })
    }

    /// Whether the ranks of all ordered features are computed from their values.
    #[inline(always)]
    pub fn has_only_computed_ranks(&self) -> bool {
        self.n_values == 0
    }

    /// Whether looking up the value of a rank tends to miss the cache.
    pub fn has_uncached_values(&self) -> bool {
        const CACHED_VALUES: usize = 1 << 17;
        self.is_wide() || self.n_values > CACHED_VALUES
    }

    #[inline(always)]
    pub fn distinct(&self, feature: usize) -> &Distinct {
        &self.distinct[feature]
    }

    /// Starts to fetch `rows`, if they are short and the table is too large for the cache.
    #[inline(always)]
    pub fn prefetch_rows(&self, rows: &[u32]) {
        if let Some(table) = &self.by_row
            && self.by_column.is_empty()
            && table.stride() * self.n_rows > CACHE_BYTES / 2
        {
            table.prefetch(rows);
        }
    }

    /// Starts to fetch whole columns of a wide table, if so many rows will touch most of each.
    #[inline(always)]
    pub fn prefetch_columns(&self, features: &[u32], n_rows: usize) {
        if self.is_wide() && self.lines_per_column <= (2 * n_rows).min(256) {
            let columns = features.iter().map(|&feature| &self.by_column[feature as usize]);
            columns.clone().for_each(|column| simd::prefetch(column));
            columns.for_each(RankColumn::prefetch);
        }
    }

    /// A feature's ranks, from the layout asked for if that is kept.
    #[inline(always)]
    pub fn ranks(&self, feature: usize, by_row: bool) -> Ranks<'_> {
        match &self.by_row {
            Some(rows) if by_row || self.by_column.is_empty() => rows.ranks(feature),
            _ => self.by_column[feature].ranks(),
        }
    }

    /// The table of rows, if reading whole rows takes no more reads than this many features do.
    /// It is then faster to gather the rows' words, and to unpack the features in vectors.
    #[inline(always)]
    pub fn rows_to_unpack(&self, n_features: usize) -> Option<&RankRows> {
        self.by_row.as_ref().filter(|table| table.n_quads() <= n_features)
    }

    /// Whether there are so many features that a node seldom draws one that is in the cache.
    #[inline(always)]
    pub fn is_wide(&self) -> bool {
        self.by_row.is_none()
    }

    /// Whether reading this many features of this many rows fetches fewer cache lines by row than
    /// by column.
    #[inline(always)]
    pub fn is_faster_by_row(&self, n_rows: usize, n_features: usize) -> bool {
        let Some(table) = &self.by_row else { return false };
        let bytes = n_rows * table.stride();
        bytes <= CACHE_BYTES || bytes / CACHE_LINE < n_features * n_rows.min(self.lines_per_column)
    }
}

type Encoded = (Feature, (RankColumn, Distinct));

/// Encodes bands of neighbouring columns, so that a row-major array is not fetched once for each.
pub(super) fn encode(
    source: &dyn Source,
    ranking: Ranking,
    monitor: &Monitor,
) -> Result<Vec<Vec<Encoded>>> {
    const REMEDY: &str = "use fewer rows or columns";
    const SCRATCH_PER_ROW: usize = 48;
    const KEYS_AT_ONCE: usize = 1 << 19;
    let (n_rows, n_features, n_threads) =
        (source.n_rows(), source.n_features(), parallel::n_threads());
    ensure_memory(
        n_rows.saturating_mul(n_features + SCRATCH_PER_ROW * n_threads.min(n_features)),
        REMEDY,
    )?;
    let width = (KEYS_AT_ONCE / n_rows).min(n_features / (4 * n_threads)).clamp(1, 16);
    let step = if width > 1 { 256 } else { 1 << 16 };
    let bands = (0..n_features).step_by(width).map(|first| first..n_features.min(first + width));
    parallel::map_with(bands, <(Encoder, Vec<Key>)>::default, |(encoder, keys), band| {
        ensure_memory(n_rows * (SCRATCH_PER_ROW + 12 * band.len()), REMEDY)?;
        let features =
            band.clone().map(|column| describe(source, column)).collect::<Result<Vec<_>>>()?;
        keys.resize(n_rows * band.len(), 0);
        for start in (0..n_rows).step_by(step) {
            monitor.check()?;
            for ((column, feature), keys) in
                band.clone().zip(&features).zip(keys.chunks_mut(n_rows))
            {
                source.read(column, feature, start, &mut keys[start..n_rows.min(start + step)]);
            }
        }
        let encode = |(feature, keys)| {
            encoder.encode(&feature, keys, ranking, monitor).map(|column| (feature, column))
        };
        features.into_iter().zip(keys.chunks(n_rows)).map(encode).collect()
    })
}
