use std::sync::Arc;

use super::encode::Encoder;
use super::{Column, Feature, Key, MISSING, Outcomes, Source, level_key};
use crate::limits::{MAX_FEATURES, MAX_LEVELS, ensure_memory};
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
        let encoded = parallel::map_with(
            bands,
            <(Encoder, Vec<Key>)>::default,
            |(encoder, keys), band| {
                ensure_memory(n_rows * (SCRATCH_PER_ROW + 12 * band.len()), REMEDY)?;
                let features = band
                    .clone()
                    .map(|column| source.describe(column))
                    .collect::<Result<Vec<_>>>()?;
                for (column, feature) in band.clone().zip(&features) {
                    ensure!(
                        !matches!(feature, Feature::Categorical(levels) if levels.texts().len() > MAX_LEVELS),
                        "feature {column} has more than the limit of {MAX_LEVELS} levels; leave it out with features="
                    );
                }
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
            },
        )?;
        let (schema, columns): (Vec<_>, _) = encoded.into_iter().flatten().unzip();
        Ok(Self { schema: schema.into(), columns, outcomes })
    }

    pub fn n_rows(&self) -> usize {
        self.outcomes.n_rows()
    }

    pub fn schema(&self) -> &Arc<[Feature]> {
        &self.schema
    }

    /// A feature's keys by row, under the schema of a model fitted on some of these rows, which
    /// may list fewer levels.
    #[inline(always)]
    pub fn keys<'a>(&'a self, schema: &'a [Feature], feature: usize) -> impl Fn(u32) -> Key + 'a {
        let column = &self.columns[feature];
        let levels = match (&self.schema[feature], &schema[feature]) {
            (Feature::Categorical(all), Feature::Categorical(known)) => Some((all, known)),
            _ => None,
        };
        let has_all = levels.is_some_and(|(all, known)| known.n_keys() == all.n_keys());
        move |row| match (levels, column.ranks.get(row)) {
            (None, rank) => column.key_of_rank(rank),
            (_, 0) => MISSING,
            (_, key) if has_all => key.into(),
            (Some((all, known)), key) => {
                known.key_of(&all.texts()[(Key::from(key) - level_key(0)) as usize])
            }
        }
    }

    pub fn outcomes(&self) -> &Outcomes {
        &self.outcomes
    }
}
