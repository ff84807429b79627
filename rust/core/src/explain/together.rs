//! Predictions with several columns shuffled together, so that each row takes all of them from
//! the same donor.

use super::table::read_column;
use crate::data::{Feature, Key, Source};
use crate::forest::Forest;
use crate::limits::ensure_memory;
use crate::predict::used_features;
use crate::{Monitor, Result};

/// Predicts every row as it is, and then once for each permutation of the rows in `donors`.
///
/// Progress counts permutations.
pub(super) fn predict_shuffled_together(
    forest: &Forest,
    source: &dyn Source,
    features: &[usize],
    donors: &[u32],
    monitor: &Monitor,
) -> Result<Vec<f64>> {
    let (n_rows, used) = (source.n_rows(), used_features(&forest.trees, forest.schema.len()));
    let features =
        features.iter().filter(|&&feature| used.binary_search(&(feature as u32)).is_ok());
    let n_words =
        features.clone().count() * n_rows + 2 * (n_rows + donors.len()) * forest.n_outputs();
    ensure_memory(n_words.saturating_mul(size_of::<f64>()), "use fewer rows")?;

    let mut predictions = forest.predict(source, monitor)?;
    let mut columns = vec![None; forest.schema.len()];
    for &feature in features {
        columns[feature] = Some(read_column(source, feature, &forest.schema[feature]));
    }
    for donors in donors.chunks(n_rows) {
        predictions
            .extend(forest.predict(&Shuffled { source, columns: &columns, donors }, monitor)?);
        monitor.advance(1);
    }
    Ok(predictions)
}

/// A source in which some columns come from each row's donor.
struct Shuffled<'a> {
    source: &'a dyn Source,
    /// The keys of each shuffled column, in the source's order.
    columns: &'a [Option<Vec<Key>>],
    donors: &'a [u32],
}

impl Source for Shuffled<'_> {
    fn n_rows(&self) -> usize {
        self.source.n_rows()
    }

    fn n_features(&self) -> usize {
        self.source.n_features()
    }

    fn describe(&self, column: usize) -> Result<Feature> {
        self.source.describe(column)
    }

    fn read(&self, column: usize, feature: &Feature, first_row: usize, keys: &mut [Key]) {
        let Some(own) = &self.columns[column] else {
            return self.source.read(column, feature, first_row, keys);
        };
        for (key, &donor) in keys.iter_mut().zip(&self.donors[first_row..]) {
            *key = own[donor as usize];
        }
    }
}
