//! Computes a leaf's weight and value from a range of rows, knowing nothing of the tree's structure.
//!
//! The figures do not depend on the order of the rows, so a node that was split and then cut back
//! makes the same leaf as one that was never split.

use std::ops::Range;

use super::fixed_point::sum_in_any_order;
use super::input::{Response, TrainingSet};
use super::rows::{COUNT_BITS, COUNT_MASK};
use crate::simd;
use crate::tree::{ClassShare, LeafValue};

/// A row's target is prefetched this many rows before it is read.
const ROWS_AHEAD: usize = 24;

#[derive(Debug, Default)]
pub struct LeafMaker {
    /// `running[i]` counts the draws of the rows before `i`, and the changes of class up to `i`.
    /// With these, most leaves need no loop, whose end the processor would mispredict.
    running: Vec<[u32; 2]>,
    /// If a tree is cut back in several ways, the start, mean and variance of the last leaf whose
    /// start and end added up to each index. Most leaves are in more than one of its cuts.
    known: Vec<(usize, f64, f64)>,
    means: Vec<f64>,
    draws: Vec<u32>,
    by_class: Vec<(u32, u32)>,
    shares: Vec<ClassShare>,
}

impl LeafMaker {
    /// `tags` holds the tags of all the tree's rows.
    #[inline(always)]
    pub fn start_tree(&mut self, training: &TrainingSet<'_>, tags: &[u32], n_cuts: usize) {
        self.known.clear();
        if n_cuts > 1 && matches!(training.response, Response::Values(_)) {
            self.known.resize(2 * tags.len(), (usize::MAX, 0.0, 0.0));
        }
        let (mut draws, mut changes) = (0u32, 0);
        self.running.clear();
        self.running.push([0; 2]);
        self.running.extend(tags.windows(2).map(|pair| {
            draws += pair[0] & COUNT_MASK;
            changes += u32::from((pair[0] ^ pair[1]) >> COUNT_BITS != 0);
            [draws, changes]
        }));
        self.running.extend(tags.last().map(|last| [draws + (last & COUNT_MASK), changes]));
    }

    /// The weight and the value of `range` of the tree's rows.
    #[inline(always)]
    pub fn leaf(
        &mut self,
        training: &TrainingSet<'_>,
        rows: &[u32],
        tags: &[u32],
        range: Range<usize>,
    ) -> (f64, LeafValue<'_>) {
        let [first, last, after] =
            [range.start, range.end - 1, range.end].map(|at| self.running[at]);
        if let Response::Values(values) = training.response
            && let Some(&ahead) = rows.get(range.start + ROWS_AHEAD)
        {
            simd::prefetch(&values[ahead as usize]);
        }
        let (rows, tags) = (&rows[range.clone()], &tags[range.clone()]);
        let weights = rows.iter().zip(tags).map(|(&row, &tag)| training.weight(row, tag));
        let weight = match training.weights {
            None => f64::from(after[0] - first[0]),
            Some(_) if rows.len() == 1 => training.weight(rows[0], tags[0]),
            Some(_) => sum_in_any_order(weights.clone()),
        };
        let value = match training.response {
            Response::Values(values) if rows.len() == 1 => {
                // Adding zero turns -0.0 into 0.0.
                LeafValue::Mean { mean: values[rows[0] as usize] + 0.0, variance: 0.0 }
            }
            Response::Values(values) => {
                let known = self.known.get_mut(range.start + range.end);
                let (mean, variance) = match known {
                    Some(&mut (start, mean, variance)) if start == range.start => (mean, variance),
                    _ => mean_of(rows.iter().map(|&row| values[row as usize]), weights, weight),
                };
                known.into_iter().for_each(|known| *known = (range.start, mean, variance));
                LeafValue::Mean { mean, variance }
            }
            Response::Several { n_targets, .. } => {
                let mut variances = 0.0;
                self.means.clear();
                self.means.extend(training.columns().map(|values| {
                    let (mean, variance) = mean_of(
                        rows.iter().map(|&row| values[row as usize]),
                        weights.clone(),
                        weight,
                    );
                    variances += variance;
                    mean
                }));
                LeafValue::Means { means: &self.means, variance: variances / n_targets as f64 }
            }
            Response::Classes { .. } if first[1] == last[1] => {
                LeafValue::Pure(tags[0] >> COUNT_BITS)
            }
            Response::Classes { n_classes, .. } => {
                LeafValue::Mixed(self.shares(training, n_classes, rows, tags, weight))
            }
        };
        (weight, value)
    }

    fn shares(
        &mut self,
        training: &TrainingSet<'_>,
        n_classes: usize,
        rows: &[u32],
        tags: &[u32],
        weight: f64,
    ) -> &[ClassShare] {
        self.shares.clear();
        if training.weights.is_none() && n_classes == 2 {
            let second = f64::from(
                tags.iter().map(|tag| (tag >> COUNT_BITS) * (tag & COUNT_MASK)).sum::<u32>(),
            );
            self.shares.extend(
                [(0, weight - second), (1, second)]
                    .map(|(class, part)| ClassShare { class, share: part / weight }),
            );
            return &self.shares;
        }
        // Counting is faster than sorting, unless the leaf can have few of the classes.
        if training.weights.is_none() && n_classes <= 8 * tags.len() {
            self.draws.clear();
            self.draws.resize(n_classes, 0);
            tags.iter()
                .for_each(|tag| self.draws[(tag >> COUNT_BITS) as usize] += tag & COUNT_MASK);
            let present = (0..).zip(&self.draws).filter(|&(_, &draws)| draws > 0);
            self.shares.extend(
                present
                    .map(|(class, &draws)| ClassShare { class, share: f64::from(draws) / weight }),
            );
            return &self.shares;
        }
        self.by_class.clear();
        self.by_class.extend(tags.iter().copied().zip(rows.iter().copied()));
        self.by_class.sort_unstable_by_key(|(tag, _)| tag >> COUNT_BITS);
        let runs = self.by_class.chunk_by(|a, b| a.0 >> COUNT_BITS == b.0 >> COUNT_BITS);
        self.shares.extend(runs.map(|run| ClassShare {
            class: run[0].0 >> COUNT_BITS,
            share: sum_in_any_order(run.iter().map(|&(tag, row)| training.weight(row, tag)))
                / weight,
        }));
        &self.shares
    }
}

/// The mean and the variance.
#[inline(always)]
fn mean_of(
    values: impl Iterator<Item = f64> + Clone,
    weights: impl Iterator<Item = f64> + Clone,
    weight: f64,
) -> (f64, f64) {
    let (low, high) = values
        .clone()
        .fold((f64::MAX, f64::MIN), |(low, high), value| (value.min(low), value.max(high)));
    if low == high {
        return (low + 0.0, 0.0);
    }
    let rows = values.zip(weights);
    let mean = (low
        + sum_in_any_order(rows.clone().map(|(value, weight)| weight * (value - low))) / weight)
        .min(high);
    let variance =
        sum_in_any_order(rows.map(|(value, weight)| weight * (value - mean) * (value - mean)))
            / weight;
    (mean, variance)
}
