use std::sync::Arc;

use super::dense::{DenseRanks, encode};
use super::lists::{RankLists, SPARSITY};
use super::{Feature, Key, MISSING, Outcomes, Ranking, Source, level_key, suits_sparse};
use crate::limits::{MAX_FEATURES, MAX_LEVELS};
use crate::{Monitor, Result, ensure};

/// Training data, encoded once for any number of fits on any of its rows.
#[derive(Debug)]
pub struct Dataset {
    schema: Arc<[Feature]>,
    layout: Arc<Layout>,
    has_missing: Arc<[bool]>,
    is_plain: bool,
    outcomes: Outcomes,
}

/// How the ranks are stored. This follows from the values, and changes no tree.
#[derive(Debug)]
pub(crate) enum Layout {
    Dense(DenseRanks),
    Sparse(RankLists),
}

impl Dataset {
    pub fn new(source: &dyn Source, outcomes: Outcomes, monitor: &Monitor) -> Result<Self> {
        Self::ranked(source, outcomes, Ranking::Dense, monitor)
    }

    pub fn ranked(
        source: &dyn Source,
        outcomes: Outcomes,
        ranking: Ranking,
        monitor: &Monitor,
    ) -> Result<Self> {
        let (n_rows, n_features) = (source.n_rows(), source.n_features());
        check_outcomes(&outcomes, n_rows)?;
        ensure!(
            (1..=MAX_FEATURES).contains(&n_features),
            "fitting needs 1 to {MAX_FEATURES} features, not {n_features}"
        );
        let mut sparse_schema = None;
        if source.n_stored().is_some_and(|n_stored| n_stored * SPARSITY <= n_rows * n_features) {
            let schema: Result<Arc<[_]>> =
                (0..n_features).map(|column| describe(source, column)).collect();
            sparse_schema = Some(schema?).filter(|schema| suits_sparse(schema));
        }
        let (layout, schema) = match sparse_schema {
            Some(schema) => {
                (Layout::Sparse(RankLists::of_source(source, &schema, monitor)?), schema)
            }
            None => encode_cells(source, ranking, monitor)?,
        };
        let has_missing = (0..n_features).map(|feature| match &layout {
            Layout::Dense(table) => table.ranks(feature, true).has_missing(),
            Layout::Sparse(lists) => lists.has_missing(feature),
        });
        let has_missing: Arc<[bool]> = has_missing.collect();
        let is_ordered = |feature: &Feature| matches!(feature, Feature::Ordered(_));
        let is_plain = !has_missing.contains(&true) && schema.iter().all(is_ordered);
        Ok(Self { schema, has_missing, is_plain, layout: Arc::new(layout), outcomes })
    }

    /// Returns a dataset with other outcomes, which shares this one's encoded columns.
    pub fn with_outcomes(&self, outcomes: Outcomes) -> Result<Self> {
        check_outcomes(&outcomes, self.n_rows())?;
        Ok(Self {
            schema: Arc::clone(&self.schema),
            layout: Arc::clone(&self.layout),
            has_missing: Arc::clone(&self.has_missing),
            is_plain: self.is_plain,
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
        move |row| match (levels, ranks(row)) {
            (None, rank) => self.key_of_rank(feature, rank),
            (_, 0) => MISSING,
            (_, key) if has_all => key.into(),
            (Some((all, known)), key) => {
                known.key_of(&all.texts()[(Key::from(key) - level_key(0)) as usize])
            }
        }
    }

    /// Whether a feature has missing values, which then have rank 0.
    #[inline(always)]
    pub(crate) fn has_missing(&self, feature: usize) -> bool {
        self.has_missing[feature]
    }

    /// Whether no feature has levels or missing values.
    #[inline(always)]
    pub(crate) fn is_plain(&self) -> bool {
        self.is_plain
    }

    #[inline(always)]
    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    /// A feature's ranks by row, from the dense table of rows if `by_row` and there is one.
    #[inline(always)]
    pub(crate) fn ranks(&self, feature: usize, by_row: bool) -> impl Fn(u32) -> u32 + '_ {
        let ranks = match self.layout() {
            Layout::Dense(table) => Ok(table.ranks(feature, by_row)),
            Layout::Sparse(lists) => Err(lists),
        };
        move |row| ranks.map_or_else(|lists| lists.rank(feature, row), |ranks| ranks.get(row))
    }

    /// The key that a rank of an ordered feature stands for.
    #[inline(always)]
    pub(crate) fn key_of_rank(&self, feature: usize, rank: u32) -> Key {
        match self.layout() {
            Layout::Dense(table) => table.distinct(feature).key(rank),
            Layout::Sparse(lists) => lists.key(feature, rank),
        }
    }
}

/// Reads every cell, and keeps only lists of the uncommon ones if those are few.
fn encode_cells(
    source: &dyn Source,
    ranking: Ranking,
    monitor: &Monitor,
) -> Result<(Layout, Arc<[Feature]>)> {
    let n_rows = source.n_rows();
    let (schema, (columns, distinct)): (Vec<_>, (Vec<_>, Vec<_>)) =
        encode(source, ranking, monitor)?.into_iter().flatten().unzip();
    let layout = match (RankLists::common_ranks(&columns, n_rows), ranking) {
        (None, _) => Layout::Dense(DenseRanks::new(columns, distinct, n_rows, monitor)?),
        (Some(common), Ranking::Dense) => Layout::Sparse(RankLists::of_columns(
            &schema, &columns, &distinct, common, n_rows, monitor,
        )?),
        // The lists hold the key of every rank.
        (Some(_), Ranking::Spaced) => {
            drop(columns);
            return encode_cells(source, Ranking::Dense, monitor);
        }
    };
    Ok((layout, schema.into()))
}

fn check_outcomes(outcomes: &Outcomes, n_rows: usize) -> Result<()> {
    outcomes.check()?;
    ensure!(outcomes.n_rows() == n_rows, "X has {n_rows} rows but y has {}", outcomes.n_rows());
    Ok(())
}

pub(super) fn describe(source: &dyn Source, column: usize) -> Result<Feature> {
    let feature = source.describe(column)?;
    if let Feature::Categorical(levels) = &feature {
        ensure!(
            levels.texts().len() <= MAX_LEVELS,
            "feature {column} has more than the limit of {MAX_LEVELS} levels; leave it out with features="
        );
    }
    Ok(feature)
}
