//! Permutation importance on given rows: how much a score falls when one column, or one group of
//! columns, is shuffled.
//!
//! The score is the caller's, so it can be any function of the predictions. Those of every feature
//! and repeat would not fit in memory together, so they are made and scored a batch at a time.

use std::ops::Range;
use std::sync::OnceLock;

use super::standard_error::{deal, norm, standard_error};
use super::together::predict_shuffled_together;
use super::{Importance, Shuffles, predict_shuffled};
use crate::data::Source;
use crate::forest::Forest;
use crate::limits::ensure_memory;
use crate::parallel::chunks;
use crate::predict::used_features;
use crate::{Monitor, Result, ensure};

/// The repeats in one batch share the walk of each row, but each takes memory of its own.
const REPEATS_AT_ONCE: usize = 5;
/// Each part costs one more score for each shuffle.
const N_PARTS: usize = 10;

/// What to shuffle, and how often.
#[derive(Clone, Debug)]
pub struct Shuffling {
    /// The features of each group are shuffled together, and not one by one.
    pub groups: Vec<Vec<usize>>,
    pub n_repeats: usize,
    pub seed: u64,
    /// Without this, or with too few rows, every standard error is NaN.
    pub with_errors: bool,
    /// A batch holds about this many numbers, or those of one feature if that is more.
    pub max_predictions: usize,
}

/// Says what a merit is wanted for. Only a standard error can do without it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Importance,
    StandardError,
}

/// The measurement of a forest's permutation importance on the rows of a source.
pub struct Permutation<'a> {
    forest: &'a Forest,
    source: &'a dyn Source,
    weights: Option<&'a [f64]>,
    shuffling: Shuffling,
    /// The rows that exchange their cells, in ascending order. A row of weight 0 keeps its own.
    counted_rows: Vec<u32>,
}

/// Some repeats of some shuffles, whose predictions are made together.
pub struct Batch<'a> {
    permutation: &'a Permutation<'a>,
    /// Shuffles are numbered by feature, and then by group. A group has a batch to itself.
    shuffles: Range<usize>,
    repeats: Range<usize>,
    /// The first batch of these repeats draws the donors, and the others use them again.
    draw: &'a OnceLock<Result<Draw>>,
}

/// The shuffled orders of some repeats.
struct Draw {
    /// For each repeat and row, the row whose cell it takes.
    donors: Vec<u32>,
    /// For each repeat and part, the rows that are in that part or take a cell from it.
    touched: Vec<Vec<u32>>,
}

impl<'a> Permutation<'a> {
    pub fn new(
        forest: &'a Forest,
        source: &'a dyn Source,
        weights: Option<&'a [f64]>,
        shuffling: Shuffling,
    ) -> Result<Self> {
        let (n_rows, n_features) = (source.n_rows(), forest.schema.len());
        ensure!(shuffling.n_repeats > 0, "n_repeats must be at least 1");
        ensure!(weights.is_none_or(|all| all.len() == n_rows), "each row must have one weight");
        ensure!(
            shuffling.groups.iter().flatten().all(|&feature| feature < n_features),
            "a group names a feature beyond the model's {n_features}"
        );
        let per_shuffle =
            shuffling.n_repeats.saturating_add(N_PARTS).saturating_mul(size_of::<f64>());
        ensure_memory(
            (n_features + shuffling.groups.len()).saturating_mul(per_shuffle),
            "lower n_repeats",
        )?;
        let is_counted = |&row: &u32| weights.is_none_or(|all| all[row as usize] != 0.0);
        let counted_rows = (0..n_rows as u32).filter(is_counted).collect();
        Ok(Self { forest, source, weights, shuffling, counted_rows })
    }

    /// The fall in `merit` for each feature and then for each group. It is 0 for a feature that is
    /// in a group.
    ///
    /// `predict` must return the result of [`Batch::predict`], which it may run on any threads.
    /// `merit` scores the predictions of all rows, and is higher for better ones. Both are called
    /// on this thread.
    pub fn importance<E>(
        &self,
        mut predict: impl FnMut(&Batch<'_>) -> Result<Vec<f64>, E>,
        mut merit: impl FnMut(&[f64], Purpose) -> Result<f64, E>,
    ) -> Result<Importance, E> {
        let (n_repeats, n_parts, is_wanted) =
            (self.shuffling.n_repeats, self.n_parts(), self.wanted());
        let width = self.forest.n_outputs();
        let per_variant = self.source.n_rows() * width;
        let mut drops = vec![0.0; is_wanted.len() * n_repeats];
        let (mut credits, mut sizes) = (vec![0.0; is_wanted.len() * n_parts], vec![0.0; n_parts]);
        for repeats in chunks(0..n_repeats, REPEATS_AT_ONCE) {
            let draw = &OnceLock::new();
            for shuffles in self.batches(&is_wanted) {
                let batch = Batch { permutation: self, shuffles, repeats: repeats.clone(), draw };
                let mut predictions = predict(&batch)?;
                let (intact, shuffled) = predictions.split_at_mut(per_variant);
                let best = merit(intact, Purpose::Importance)?;
                let touched = touched_in(draw);
                let by_shuffle =
                    batch.shuffles.clone().zip(shuffled.chunks_mut(repeats.len() * per_variant));
                for (shuffle, variants) in by_shuffle.filter(|&(shuffle, _)| is_wanted[shuffle]) {
                    for (index, variant) in variants.chunks_mut(per_variant).enumerate() {
                        let worse = merit(variant, Purpose::Importance)?;
                        drops[shuffle * n_repeats + repeats.start + index] = best - worse;
                        // A part's credit is what the merit regains when its cases are undone.
                        let credits = &mut credits[shuffle * n_parts..][..n_parts];
                        for (credit, rows) in credits.iter_mut().zip(&touched[index * n_parts..]) {
                            swap_rows(rows, width, intact, variant);
                            *credit += (merit(variant, Purpose::StandardError)? - worse)
                                / n_repeats as f64;
                            swap_rows(rows, width, intact, variant);
                        }
                    }
                }
            }
            for (part, rows) in (0..n_parts).cycle().zip(touched_in(draw)) {
                let weight = |&row: &u32| self.weights.map_or(1.0, |all| all[row as usize]);
                sizes[part] += rows.iter().map(weight).sum::<f64>();
            }
        }
        let (mean, std) = drops.chunks(n_repeats).map(mean_and_std).unzip();
        let std_error = match n_parts {
            0 => vec![f64::NAN; is_wanted.len()],
            _ => credits.chunks(n_parts).map(|credits| standard_error(credits, &sizes)).collect(),
        };
        Ok(Importance { mean, std, std_error })
    }

    fn n_parts(&self) -> usize {
        if self.shuffling.with_errors && self.counted_rows.len() >= N_PARTS { N_PARTS } else { 0 }
    }

    /// Whether each shuffle needs scoring. That of a feature that no tree splits on changes nothing.
    fn wanted(&self) -> Vec<bool> {
        let (n_features, groups) = (self.forest.schema.len(), &self.shuffling.groups);
        let mut is_wanted = vec![false; n_features];
        for feature in used_features(&self.forest.trees, n_features) {
            is_wanted[feature as usize] = true;
        }
        groups.iter().flatten().for_each(|&feature| is_wanted[feature] = false);
        is_wanted.resize(n_features + groups.len(), true);
        is_wanted
    }

    /// The shuffles of each batch. The first always runs, so that bad input is always refused.
    fn batches(&self, is_wanted: &[bool]) -> impl Iterator<Item = Range<usize>> {
        let Shuffling { n_repeats, max_predictions, .. } = self.shuffling;
        let n_features = self.forest.schema.len();
        let per_feature =
            n_repeats.min(REPEATS_AT_ONCE) * self.source.n_rows() * self.forest.n_outputs();
        let at_once = (max_predictions / per_feature.max(1)).clamp(1, n_features);
        chunks(0..n_features, at_once)
            .chain(chunks(n_features..is_wanted.len(), 1))
            .filter(|shuffles| shuffles.start == 0 || is_wanted[shuffles.clone()].contains(&true))
    }

    fn draw(&self, repeats: Range<usize>) -> Result<Draw> {
        let (n_rows, counted, n_parts) = (self.source.n_rows(), &self.counted_rows, self.n_parts());
        let orders = Shuffles::draw(counted.len(), repeats.clone(), self.shuffling.seed)?;
        ensure_memory(4 * n_rows * repeats.len() * size_of::<u32>(), "use fewer rows")?;
        let parts = deal(counted.len(), n_parts, self.shuffling.seed);
        let mut touched = vec![Vec::new(); repeats.len() * n_parts];
        let mut donors: Vec<u32> = repeats.flat_map(|_| 0..n_rows as u32).collect();
        for (repeat, order) in orders.chunks(counted.len()).enumerate() {
            for (index, (&row, &donor)) in counted.iter().zip(order).enumerate() {
                donors[repeat * n_rows + row as usize] = counted[donor as usize];
                if n_parts > 0 {
                    let [own, other] =
                        [index, donor as usize].map(|at| repeat * n_parts + usize::from(parts[at]));
                    touched[own].push(row);
                    touched[other].extend((other != own).then_some(row));
                }
            }
        }
        Ok(Draw { donors, touched })
    }
}

impl Batch<'_> {
    /// The batch's predictions, as [`predict_shuffled`] gives them.
    ///
    /// `monitor` must be new. Progress counts the shuffles of this batch and all earlier ones, so
    /// it stays within features and groups, times repeats.
    pub fn predict(&self, monitor: &Monitor) -> Result<Vec<f64>> {
        let Self { permutation, shuffles, repeats, .. } = self;
        let Permutation { forest, source, ref shuffling, .. } = **permutation;
        let n_shuffles = forest.schema.len() + shuffling.groups.len();
        monitor.advance(repeats.start * n_shuffles + shuffles.start * repeats.len());
        let draw = self.draw.get_or_init(|| permutation.draw(repeats.clone()));
        let donors = &draw.as_ref().map_err(Clone::clone)?.donors;
        match shuffles.start.checked_sub(forest.schema.len()) {
            None => predict_shuffled(
                forest,
                source,
                &Shuffles { features: shuffles.clone(), donors },
                monitor,
            ),
            Some(group) => {
                predict_shuffled_together(forest, source, &shuffling.groups[group], donors, monitor)
            }
        }
    }
}

fn touched_in(draw: &OnceLock<Result<Draw>>) -> &[Vec<u32>] {
    &draw.get().and_then(|draw| draw.as_ref().ok()).expect("a batch was predicted").touched
}

fn swap_rows(rows: &[u32], width: usize, first: &mut [f64], second: &mut [f64]) {
    for cell in
        rows.iter().flat_map(|&row| (0..width).map(move |output| row as usize * width + output))
    {
        std::mem::swap(&mut first[cell], &mut second[cell]);
    }
}

fn mean_and_std(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    (mean, norm(values.iter().map(|value| value - mean)) / count.sqrt())
}
