use std::sync::Arc;

use super::distinct::Distinct;
use super::encode::Encoder;
use super::ranks::{CACHE_LINE, RankRows};
use super::{Feature, Key, MISSING, Outcomes, RankColumn, Ranks, Source, level_key};
use crate::limits::{MAX_FEATURES, MAX_LEVELS, ensure_memory};
use crate::{Monitor, Result, ensure, parallel, simd};

/// If a row of ranks takes at most this many bytes, the ranks are stored by row only.
const SHORT_ROW: usize = 2 * CACHE_LINE;
/// If a row takes more bytes than this, the ranks are stored by column only, because a subtree
/// never draws most of its features.
const LONG_ROW: usize = 32 * CACHE_LINE;
/// The caches can be counted on to hold this many bytes for one thread.
const CACHE_BYTES: usize = 1 << 21;

/// Training data, encoded once for any number of fits on any of its rows.
#[derive(Debug)]
pub struct Dataset {
    schema: Arc<[Feature]>,
    /// The ranks are stored both by column and by row. If one layout is enough, the other is empty.
    by_column: Arc<[RankColumn]>,
    by_row: Option<Arc<RankRows>>,
    lines_per_column: usize,
    distinct: Arc<[Distinct]>,
    outcomes: Outcomes,
}

impl Dataset {
    pub fn new(source: &dyn Source, outcomes: Outcomes, monitor: &Monitor) -> Result<Self> {
        let (n_rows, n_features) = (source.n_rows(), source.n_features());
        check_outcomes(&outcomes, n_rows)?;
        ensure!(
            (1..=MAX_FEATURES).contains(&n_features),
            "fitting needs 1 to {MAX_FEATURES} features, not {n_features}"
        );
        let (schema, (mut by_column, distinct)): (Vec<_>, (Vec<_>, Vec<_>)) =
            encode(source, monitor)?.into_iter().flatten().unzip();
        let column_bytes: usize = by_column.iter().map(RankColumn::size_in_bytes).sum();
        let by_row = RankRows::new(&by_column, LONG_ROW, monitor)?;
        if by_row.as_ref().is_some_and(|rows| rows.stride() <= SHORT_ROW) {
            by_column.clear();
        }
        let lines_per_column = column_bytes / n_features / CACHE_LINE;
        Ok(Self {
            schema: schema.into(),
            by_column: by_column.into(),
            by_row: by_row.map(Arc::new),
            lines_per_column,
            distinct: distinct.into(),
            outcomes,
        })
    }

    /// Returns a dataset with other outcomes, which shares this one's encoded columns.
    pub fn with_outcomes(&self, outcomes: Outcomes) -> Result<Self> {
        check_outcomes(&outcomes, self.n_rows())?;
        Ok(Self {
            schema: Arc::clone(&self.schema),
            by_column: Arc::clone(&self.by_column),
            by_row: self.by_row.clone(),
            lines_per_column: self.lines_per_column,
            distinct: Arc::clone(&self.distinct),
            outcomes,
        })
    }

    pub fn n_rows(&self) -> usize {
        self.outcomes.n_rows()
    }

    pub fn schema(&self) -> &Arc<[Feature]> {
        &self.schema
    }

    pub fn outcomes(&self) -> &Outcomes {
        &self.outcomes
    }

    /// A feature's keys by row, under the schema of a model fitted on some of these rows, which
    /// may list fewer levels.
    #[inline(always)]
    pub fn keys<'a>(&'a self, schema: &'a [Feature], feature: usize) -> impl Fn(u32) -> Key + 'a {
        let ranks = self.ranks(feature, true);
        let levels = match (&self.schema[feature], &schema[feature]) {
            (Feature::Categorical(all), Feature::Categorical(known)) => Some((all, known)),
            _ => None,
        };
        let has_all = levels.is_some_and(|(all, known)| known.n_keys() == all.n_keys());
        move |row| match (levels, ranks.get(row)) {
            (None, rank) => self.key_of_rank(feature, rank),
            (_, 0) => MISSING,
            (_, key) if has_all => key.into(),
            (Some((all, known)), key) => {
                known.key_of(&all.texts()[(Key::from(key) - level_key(0)) as usize])
            }
        }
    }

    #[inline(always)]
    pub(crate) fn distinct(&self, feature: usize) -> &Distinct {
        &self.distinct[feature]
    }

    /// The key that a rank of an ordered feature stands for.
    #[inline(always)]
    pub(crate) fn key_of_rank(&self, feature: usize, rank: u32) -> Key {
        self.distinct[feature].key(rank)
    }

    #[inline(always)]
    pub(crate) fn prefetch_key(&self, feature: usize, rank: u32) {
        self.distinct[feature].prefetch(rank);
    }

    /// Starts to fetch `rows`, if they are short and the table is too large for the cache.
    #[inline(always)]
    pub(crate) fn prefetch_rows(&self, rows: &[u32]) {
        if let Some(table) = &self.by_row
            && self.by_column.is_empty()
            && table.stride() * self.n_rows() > CACHE_BYTES / 2
        {
            table.prefetch(rows);
        }
    }

    /// Starts to fetch whole columns of a wide table, if so many rows will touch most of each.
    #[inline(always)]
    pub(crate) fn prefetch_columns(&self, features: &[u32], n_rows: usize) {
        if self.is_wide() && self.lines_per_column <= (2 * n_rows).min(256) {
            let columns = features.iter().map(|&feature| &self.by_column[feature as usize]);
            columns.clone().for_each(|column| simd::prefetch(column));
            columns.for_each(RankColumn::prefetch);
        }
    }

    /// A feature's ranks, from the layout asked for if that is kept.
    #[inline(always)]
    pub(crate) fn ranks(&self, feature: usize, by_row: bool) -> Ranks<'_> {
        match &self.by_row {
            Some(rows) if by_row || self.by_column.is_empty() => rows.ranks(feature),
            _ => self.by_column[feature].ranks(),
        }
    }

    /// The table of rows, if a row has fewer words than this many features. It is then faster to
    /// gather the words, and to unpack the features from them in vectors.
    #[inline(always)]
    pub(crate) fn rows_to_unpack(&self, n_features: usize) -> Option<&RankRows> {
        self.by_row.as_deref().filter(|table| table.n_words() < n_features)
    }

    /// Whether there are so many features that a node seldom draws one that is in the cache.
    #[inline(always)]
    pub(crate) fn is_wide(&self) -> bool {
        self.by_row.is_none()
    }

    /// Whether reading this many features of this many rows fetches fewer cache lines by row than
    /// by column.
    #[inline(always)]
    pub(crate) fn is_faster_by_row(&self, n_rows: usize, n_features: usize) -> bool {
        let Some(table) = &self.by_row else { return false };
        let bytes = n_rows * table.stride();
        bytes <= CACHE_BYTES || bytes / CACHE_LINE < n_features * n_rows.min(self.lines_per_column)
    }
}

fn check_outcomes(outcomes: &Outcomes, n_rows: usize) -> Result<()> {
    outcomes.check()?;
    ensure!(outcomes.n_rows() == n_rows, "X has {n_rows} rows but y has {}", outcomes.n_rows());
    Ok(())
}

type Encoded = (Feature, (RankColumn, Distinct));

/// Encodes bands of neighbouring columns, so that a row-major array is not fetched once for each.
fn encode(source: &dyn Source, monitor: &Monitor) -> Result<Vec<Vec<Encoded>>> {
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
            encoder.encode(&feature, keys, monitor).map(|column| (feature, column))
        };
        features.into_iter().zip(keys.chunks(n_rows)).map(encode).collect()
    })
}

fn describe(source: &dyn Source, column: usize) -> Result<Feature> {
    let feature = source.describe(column)?;
    if let Feature::Categorical(levels) = &feature {
        ensure!(
            levels.texts().len() <= MAX_LEVELS,
            "feature {column} has more than the limit of {MAX_LEVELS} levels; leave it out with features="
        );
    }
    Ok(feature)
}
