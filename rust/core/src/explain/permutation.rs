//! Permutation importance on given rows: how much a score falls when one column is shuffled.
//!
//! The score is the caller's, so it can be any function of the predictions. Those of every feature
//! and repeat would not fit in memory together, so they are made and scored a batch at a time.

use std::ops::Range;
use std::sync::OnceLock;

use super::{Importance, Shuffles, predict_shuffled};
use crate::data::Source;
use crate::forest::Forest;
use crate::limits::ensure_memory;
use crate::parallel::chunks;
use crate::predict::used_features;
use crate::{Monitor, Result, ensure};

/// The repeats in one batch share the walk of each row, but each takes memory of its own.
const REPEATS_AT_ONCE: usize = 5;

/// The measurement of a forest's permutation importance on the rows of a source.
pub struct Permutation<'a> {
    forest: &'a Forest,
    source: &'a dyn Source,
    /// The rows that exchange their cells, in ascending order. A row of weight 0 keeps its own.
    counted_rows: Vec<u32>,
    n_repeats: usize,
    seed: u64,
    features_at_once: usize,
}

/// Some features and some repeats, whose predictions are made together.
pub struct Batch<'a> {
    permutation: &'a Permutation<'a>,
    features: Range<usize>,
    repeats: Range<usize>,
    /// The first batch of these repeats draws the donors, and the others use them again.
    donors: &'a OnceLock<Result<Vec<u32>>>,
}

impl<'a> Permutation<'a> {
    /// A batch will hold about `max_predictions` numbers, or those of one feature if that is more.
    pub fn new(
        forest: &'a Forest,
        source: &'a dyn Source,
        weights: Option<&[f64]>,
        n_repeats: usize,
        seed: u64,
        max_predictions: usize,
    ) -> Result<Self> {
        let n_rows = source.n_rows();
        ensure!(n_repeats > 0, "n_repeats must be at least 1");
        ensure!(weights.is_none_or(|all| all.len() == n_rows), "each row must have one weight");
        let n_drops = forest.schema.len().saturating_mul(n_repeats);
        ensure_memory(n_drops.saturating_mul(size_of::<f64>()), "lower n_repeats")?;
        let is_counted = |&row: &u32| weights.is_none_or(|all| all[row as usize] != 0.0);
        let per_feature = n_repeats.min(REPEATS_AT_ONCE) * n_rows * forest.n_outputs();
        Ok(Self {
            forest,
            source,
            counted_rows: (0..n_rows as u32).filter(is_counted).collect(),
            n_repeats,
            seed,
            features_at_once: (max_predictions / per_feature.max(1)).max(1),
        })
    }

    /// The fall in `merit` for each feature: its mean and standard deviation over the repeats.
    ///
    /// `predict` must return the result of [`Batch::predict`], which it may run on any threads.
    /// `merit` scores the predictions of all rows, and is higher for better ones. Both are called
    /// on this thread.
    pub fn importance<E>(
        &self,
        mut predict: impl FnMut(&Batch<'_>) -> Result<Vec<f64>, E>,
        mut merit: impl FnMut(&[f64]) -> Result<f64, E>,
    ) -> Result<Importance, E> {
        let (n_features, n_repeats) = (self.forest.schema.len(), self.n_repeats);
        let per_variant = self.source.n_rows() * self.forest.n_outputs();
        let mut drops = vec![0.0; n_features * n_repeats];
        let mut known_intact = None;
        let used = used_features(&self.forest.trees, n_features);
        for repeats in chunks(0..n_repeats, REPEATS_AT_ONCE) {
            let donors = &OnceLock::new();
            for features in chunks(0..n_features, self.features_at_once.min(n_features)) {
                let batch = Batch { permutation: self, features, repeats: repeats.clone(), donors };
                let predictions = predict(&batch)?;
                let (unshuffled, shuffled) = predictions.split_at(per_variant);
                let intact = known_intact.map_or_else(|| merit(unshuffled), Ok)?;
                known_intact = Some(intact);
                let by_feature = shuffled.chunks(repeats.len() * per_variant);
                // Shuffling a feature that no tree splits on changes nothing.
                let is_used =
                    |&(feature, _): &(usize, _)| used.binary_search(&(feature as u32)).is_ok();
                for (feature, variants) in batch.features.zip(by_feature).filter(is_used) {
                    for (repeat, variant) in repeats.clone().zip(variants.chunks(per_variant)) {
                        drops[feature * n_repeats + repeat] = intact - merit(variant)?;
                    }
                }
            }
        }
        let (mean, std) = drops.chunks(n_repeats).map(mean_and_std).unzip();
        Ok(Importance { mean, std })
    }

    /// For each of `repeats` and each row, the row whose cell it takes.
    fn donors(&self, repeats: Range<usize>) -> Result<Vec<u32>> {
        let (n_rows, counted) = (self.source.n_rows(), &self.counted_rows);
        let orders = Shuffles::draw(counted.len(), repeats.clone(), self.seed)?;
        if counted.len() == n_rows {
            return Ok(orders);
        }
        let mut donors: Vec<u32> = repeats.flat_map(|_| 0..n_rows as u32).collect();
        for (donors, order) in donors.chunks_mut(n_rows).zip(orders.chunks(counted.len())) {
            for (&row, &index) in counted.iter().zip(order) {
                donors[row as usize] = counted[index as usize];
            }
        }
        Ok(donors)
    }
}

impl Batch<'_> {
    /// The batch's predictions, as [`predict_shuffled`] gives them.
    ///
    /// `monitor` must be new. Progress counts the shuffles of this batch and all earlier ones, so
    /// it ends at features times repeats.
    pub fn predict(&self, monitor: &Monitor) -> Result<Vec<f64>> {
        let Self { permutation, features, repeats, donors } = self;
        let Permutation { forest, source, .. } = **permutation;
        monitor.advance(repeats.start * forest.schema.len() + features.start * repeats.len());
        let donors = donors.get_or_init(|| permutation.donors(repeats.clone()));
        let donors = donors.as_ref().map_err(Clone::clone)?;
        predict_shuffled(forest, source, &Shuffles { features: features.clone(), donors }, monitor)
    }
}

fn mean_and_std(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    // `hypot` adds squares without forming them, and a squared error may be too large to square.
    let norm = values.iter().fold(0.0, |norm, value| libm::hypot(norm, value - mean));
    (mean, norm / count.sqrt())
}
