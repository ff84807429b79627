//! The order that a node or a tree gives to a feature's levels.

use super::effects::draw_order;
use super::sums::LevelSums;
use crate::grow::criterion::{Gain, with_gain};
use crate::grow::fixed_point::scale_to;
use crate::grow::input::TreeContext;
use crate::rng::Rng;

/// With three or more classes, a node tries every subset of up to this many levels.
const MAX_EXHAUSTIVE: usize = 12;

/// Orders levels by the mean of one number for each row. That is the target itself, except with
/// three or more classes, where each class is first given a score. Several targets are scored
/// as classes are.
#[derive(Debug)]
pub struct LevelStats<'a> {
    sums: &'a mut LevelSums,
    /// This is empty unless there are three or more classes.
    class_weights: Vec<f64>,
    weight: f64,
}

impl<'a> LevelStats<'a> {
    pub fn new(sums: &'a mut LevelSums) -> Self {
        let n_classes = if sums.shares.is_empty() { 0 } else { sums.n_channels() };
        let mut class_weights = vec![0.0; n_classes];
        sums.shares.iter().for_each(|share| class_weights[share.class] += share.weight);
        Self { weight: sums.levels.iter().map(|level| level.weight).sum(), sums, class_weights }
    }

    /// Makes a score for each class the levels' target, and returns the scores. Each step of power
    /// iteration turns them further towards the first principal component of the levels' shares.
    fn score_classes(&mut self, mut scores: Vec<f64>, n_steps: usize) -> Vec<f64> {
        let n_classes = self.class_weights.len();
        let mut means = Vec::new();
        for _ in 0..n_steps {
            let mean = scores
                .iter()
                .zip(&self.class_weights)
                .map(|(score, weight)| score * weight)
                .sum::<f64>()
                / self.weight;
            means.clear();
            means.resize(self.sums.levels.len(), -mean);
            for share in &self.sums.shares {
                means[share.level] +=
                    share.weight * scores[share.class] / self.sums.levels[share.level].weight;
            }
            let mut next = vec![0.0; n_classes];
            self.sums
                .shares
                .iter()
                .for_each(|share| next[share.class] += share.weight * means[share.level]);
            let largest = next.iter().fold(0.0, |largest, score| score.abs().max(largest));
            if !largest.is_normal() {
                break;
            }
            scores = next.iter().map(|score| score / largest).collect();
        }
        for share in &self.sums.shares {
            self.sums.levels[share.level].sum += share.weight * scores[share.class];
        }
        scores
    }

    /// CART's order for one node. It lists the keys present, so that the best subset is a prefix.
    pub fn order_for_node(&mut self, context: &TreeContext<'_>) -> Vec<u32> {
        let n_classes = self.class_weights.len();
        let are_targets = context.training.response.n_targets() > 0;
        if n_classes > 0 && self.sums.levels.len() <= MAX_EXHAUSTIVE {
            let n_exclusive = if are_targets { 0 } else { n_classes };
            let subset = with_gain!(context.params.criterion, n_exclusive, (gain, _) => {
                self.best_subset(gain, context)
            });
            (0..).zip(self.sums.levels.iter_mut()).for_each(|(index, level)| {
                level.sum = level.weight * f64::from(subset >> index & 1)
            });
        } else if n_classes > 0 {
            const STEPS_TO_CONVERGE: usize = 12;
            // A target that starts at 0 stays there if no other varies. A class is implied by the rest.
            let first = usize::from(are_targets);
            let start = (first..first + n_classes).map(|index| (index as f64).sqrt()).collect();
            self.score_classes(start, STEPS_TO_CONVERGE);
        }
        self.sums.levels.retain(|level| level.key != 0);
        self.sums
            .levels
            .sort_unstable_by(|a, b| a.mean().total_cmp(&b.mean()).then(a.key.cmp(&b.key)));
        self.sums.levels.iter().map(|level| level.key).collect()
    }

    /// Tries every split of the levels, and returns a bit for each level that goes right in the best.
    fn best_subset(&self, gain: impl Gain, context: &TreeContext<'_>) -> u32 {
        let scale = scale_to(self.weight, 0);
        let n_rows: u32 = self.sums.levels.iter().map(|level| level.n_rows).sum();
        let mut right = vec![0.0; self.class_weights.len()];
        let mut best = (f64::NEG_INFINITY, 0);
        for subset in 1..1u32 << (self.sums.levels.len() - 1) {
            let chosen =
                self.sums.levels.iter().enumerate().filter(|(index, _)| subset >> index & 1 == 1);
            let (rows, weight) = chosen.fold((0, 0.0), |(rows, weight), (_, level)| {
                (rows + level.n_rows, weight + level.weight)
            });
            if (rows.min(n_rows - rows) as usize) < context.params.min_rows_leaf
                || weight.min(self.weight - weight) < context.min_weight
            {
                continue;
            }
            right.fill(0.0);
            self.sums.shares.iter().for_each(|share| {
                right[share.class] += share.weight * f64::from(subset >> share.level & 1)
            });
            let sides = right.iter().zip(&self.class_weights);
            let empties_a_side =
                |(&right, &all): (&f64, &f64)| all > 0.0 && [0.0, all].contains(&right);
            if context.params.criterion.is_rate() && sides.clone().any(empties_a_side) {
                continue;
            }
            let score = sides
                .map(|(&right, all)| {
                    gain.purity(right, weight, scale)
                        + gain.purity(all - right, self.weight - weight, scale)
                })
                .sum();
            if score > best.0 {
                best = (score, subset);
            }
        }
        best.1
    }

    /// The order for a whole tree. It lists the keys that the tree saw, with `None` where all
    /// others stand. `keys` has each row's key.
    pub fn order_for_tree(&mut self, keys: &[i32], mut rng: Rng) -> Vec<Option<u32>> {
        let sum_of_squares = if self.sums.shares.is_empty() {
            self.sums.sum_of_squares(keys)
        } else {
            // A few steps from a random start favour the directions in which levels differ most,
            // but let each tree set different classes apart.
            const STEPS: usize = 2;
            let start = self.class_weights.iter().map(|_| rng.bell()).collect();
            let scores = self.score_classes(start, STEPS);
            self.sums.sum_of_squared_scores(keys, &scores)
        };
        // The search tries missing values on either side of every cut, so they need no position.
        self.sums.levels.retain(|level| level.key != 0);
        draw_order(&self.sums.levels, sum_of_squares, rng)
    }
}
