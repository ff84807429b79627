use std::sync::Arc;

use super::encode::Encoder;
use super::{Column, Feature, Key, MISSING, Outcomes, Source};
use crate::limits::{MAX_FEATURES, ensure_memory};
use crate::{Monitor, Result, ensure, parallel};

/// Training data, encoded once for any number of fits on any of its rows.
#[derive(Debug)]
pub struct Dataset {
    schema: Arc<[Feature]>,
    pub(crate) columns: Vec<Column>,
    outcomes: Outcomes,
}

impl Dataset {
    pub fn new(source: &dyn Source, outcomes: Outcomes, monitor: &Monitor) -> Result<Self> {
        let (n_rows, n_features) = (source.n_rows(), source.n_features());
        outcomes.check()?;
        ensure!(outcomes.n_rows() == n_rows, "X has {n_rows} rows but y has {}", outcomes.n_rows());
        ensure!(
            (1..=MAX_FEATURES).contains(&n_features),
            "fitting needs 1 to {MAX_FEATURES} features, not {n_features}"
        );
        const REMEDY: &str = "use fewer rows or columns";
        const SCRATCH_PER_ROW: usize = 48;
        ensure_memory(
            n_rows.saturating_mul(n_features + SCRATCH_PER_ROW * parallel::n_threads()),
            REMEDY,
        )?;

        // Neighbouring columns are read together, so a row-major array is not fetched once each.
        const KEYS_AT_ONCE: usize = 1 << 19;
        let band =
            (KEYS_AT_ONCE / n_rows).min(n_features / (4 * parallel::n_threads())).clamp(1, 16);
        let bands = (0..n_features).step_by(band).map(|first| first..n_features.min(first + band));
        let encoded =
            parallel::map_with(bands, <(Encoder, Vec<Key>)>::default, |(encoder, keys), band| {
                ensure_memory(n_rows * (SCRATCH_PER_ROW + 12 * band.len()), REMEDY)?;
                let features = band
                    .clone()
                    .map(|column| source.describe(column))
                    .collect::<Result<Vec<_>>>()?;
                keys.resize(n_rows * band.len(), 0);
                let step = if band.len() > 1 { 256 } else { 1 << 16 };
                for first_row in (0..n_rows).step_by(step) {
                    monitor.check()?;
                    for ((column, feature), keys) in
                        band.clone().zip(&features).zip(keys.chunks_mut(n_rows))
                    {
                        source.read(
                            column,
                            feature,
                            first_row,
                            &mut keys[first_row..n_rows.min(first_row + step)],
                        );
                    }
                }
                let encode = |(feature, keys)| {
                    encoder.encode(&feature, keys, monitor).map(|column| (feature, column))
                };
                features
                    .into_iter()
                    .zip(keys.chunks(n_rows))
                    .map(encode)
                    .collect::<Result<Vec<_>>>()
            })?;
        let (schema, columns): (Vec<_>, _) = encoded.into_iter().flatten().unzip();
        Ok(Self { schema: schema.into(), columns, outcomes })
    }

    pub fn n_rows(&self) -> usize {
        self.outcomes.n_rows()
    }

    pub fn schema(&self) -> &Arc<[Feature]> {
        &self.schema
    }

    /// A cell's key under [`Self::schema`].
    #[inline]
    pub fn key(&self, feature: usize, row: u32) -> Key {
        let column = &self.columns[feature];
        match (&self.schema[feature], column.ranks.get(row)) {
            (Feature::Ordered(_), rank) => column.key_of_rank(rank),
            (Feature::Categorical(_), 0) => MISSING,
            (Feature::Categorical(_), key) => key.into(),
        }
    }

    pub fn outcomes(&self) -> &Outcomes {
        &self.outcomes
    }
}
