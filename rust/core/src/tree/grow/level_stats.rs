//! The order that a node or a tree gives to a feature's levels.

use super::Training;
use super::level_sums::{Level, LevelSums, Share};
use crate::rng::Rng;
use crate::tree::Criterion;

/// A forest shrinks each level's mean towards the overall one by this many rows.
const PRIOR_ROWS: f64 = 20.0;
/// In a forest, a level of fewer rows is treated as unseen: its mean is mostly their own noise.
const MIN_ROWS: u32 = 5;
/// With no more levels than this, even rare ones leave little room to overfit.
const FEW_LEVELS: usize = 10;
/// With three or more classes, a lone tree tries every subset of up to this many levels.
const MAX_EXHAUSTIVE: usize = 12;

/// Levels' sums with one target for every task: with many classes, a score for each class.
#[derive(Debug)]
pub struct LevelStats<'a> {
    levels: &'a mut Vec<Level>,
    shares: &'a [Share],
    /// Empty unless there are three or more classes.
    class_weights: Vec<f64>,
    weight: f64,
    sum_of_squares: f64,
}

impl<'a> LevelStats<'a> {
    pub fn new(sums: &'a mut LevelSums) -> Self {
        let n_classes = if sums.shares.is_empty() { 0 } else { sums.n_runs() };
        let mut stats = Self {
            weight: sums.levels.iter().map(|level| level.weight).sum(),
            levels: &mut sums.levels,
            shares: &sums.shares,
            class_weights: vec![0.0; n_classes],
            sum_of_squares: sums.sum_of_squares,
        };
        if n_classes > 0 {
            stats.shares.iter().for_each(|share| stats.class_weights[share.class] += share.weight);
            let scores = stats.class_scores();
            for share in stats.shares {
                stats.levels[share.level].sum += share.weight * scores[share.class];
                stats.sum_of_squares += share.weight * scores[share.class] * scores[share.class];
            }
        }
        stats
    }

    /// The first principal component of the levels' class shares, by power iteration.
    fn class_scores(&self) -> Vec<f64> {
        const ITERATIONS: usize = 12;
        let n_classes = self.class_weights.len();
        let mut scores: Vec<f64> = (0..n_classes).map(|class| (class as f64).sqrt()).collect();
        let mut means = Vec::new();
        for _ in 0..ITERATIONS {
            let mean = scores
                .iter()
                .zip(&self.class_weights)
                .map(|(score, weight)| score * weight)
                .sum::<f64>()
                / self.weight;
            means.clear();
            means.resize(self.levels.len(), -mean);
            for share in self.shares {
                means[share.level] +=
                    share.weight * scores[share.class] / self.levels[share.level].weight;
            }
            let mut next = vec![0.0; n_classes];
            self.shares
                .iter()
                .for_each(|share| next[share.class] += share.weight * means[share.level]);
            let largest = next.iter().fold(0.0, |largest, score| score.abs().max(largest));
            if !largest.is_normal() {
                break;
            }
            scores = next.iter().map(|score| score / largest).collect();
        }
        scores
    }

    /// CART's order for one node: the keys present, such that the best subset is a prefix.
    pub fn order_for_node(&mut self, training: &Training<'_>, min_weight: f64) -> Vec<u32> {
        if self.class_weights.len() > 2 && self.levels.len() <= MAX_EXHAUSTIVE {
            let subset = self.best_subset(training, min_weight);
            (0..).zip(self.levels.iter_mut()).for_each(|(index, level)| {
                level.sum = level.weight * f64::from(subset >> index & 1)
            });
        }
        self.levels.retain(|level| level.key != 0);
        self.levels.sort_unstable_by(|a, b| {
            (a.sum / a.weight).total_cmp(&(b.sum / b.weight)).then(a.key.cmp(&b.key))
        });
        self.levels.iter().map(|level| level.key).collect()
    }

    /// The bit set of the levels that go right in the best split of all.
    fn best_subset(&self, training: &Training<'_>, min_weight: f64) -> u32 {
        let growth = &training.growth;
        let purity = |weight: f64, total: f64| match growth.criterion {
            Criterion::Entropy if weight > 0.0 => weight * libm::log(weight / total),
            Criterion::Entropy => 0.0,
            _ => weight * weight / total,
        };
        let n_rows: u32 = self.levels.iter().map(|level| level.n_rows).sum();
        let mut right = vec![0.0; self.class_weights.len()];
        let mut best = (f64::NEG_INFINITY, 0);
        for subset in 1..1u32 << (self.levels.len() - 1) {
            let chosen =
                self.levels.iter().enumerate().filter(|(index, _)| subset >> index & 1 == 1);
            let (rows, weight) = chosen.fold((0, 0.0), |(rows, weight), (_, level)| {
                (rows + level.n_rows, weight + level.weight)
            });
            if (rows.min(n_rows - rows) as usize) < growth.min_rows_leaf
                || weight.min(self.weight - weight) < min_weight
            {
                continue;
            }
            right.fill(0.0);
            self.shares.iter().for_each(|share| {
                right[share.class] += share.weight * f64::from(subset >> share.level & 1)
            });
            let sides = right.iter().zip(&self.class_weights);
            let score = sides
                .map(|(&right, all)| {
                    purity(right, weight) + purity(all - right, self.weight - weight)
                })
                .sum();
            if score > best.0 {
                best = (score, subset);
            }
        }
        best.1
    }

    /// A forest tree's order: the keys with a position of their own, and `None` for all others.
    ///
    /// Ordering by the target lets a column of noise look useful, so it is done only with a
    /// chance that rises with the evidence that levels differ. Otherwise the order is random.
    pub fn order_for_tree(&mut self, mut rng: Rng) -> Vec<Option<u32>> {
        let mean = self.levels.iter().map(|level| level.sum).sum::<f64>() / self.weight;
        let n_rows: u32 = self.levels.iter().map(|level| level.n_rows).sum();
        self.levels.iter_mut().for_each(|level| level.sum -= mean * level.weight);
        self.levels.retain(|level| level.key != 0);
        if self.levels.len() > FEW_LEVELS {
            self.levels.retain(|level| level.n_rows >= MIN_ROWS);
        }
        self.levels.sort_unstable_by_key(|level| level.key);

        // The ANOVA ratio, with degrees of freedom that allow for weights and repeated draws.
        let between: f64 =
            self.levels.iter().map(|level| level.sum * (level.sum / level.weight)).sum();
        let freedom: f64 = self
            .levels
            .iter()
            .map(|level| level.squared_weights / level.weight * (1.0 - level.weight / self.weight))
            .sum();
        let within = (self.sum_of_squares - mean * mean * self.weight - between).max(0.0);
        let evidence = (1.0 - within / (self.weight - freedom) * freedom / between).max(0.0);

        let prior = PRIOR_ROWS * self.weight / f64::from(n_rows);
        let mut order: Vec<_> = self
            .levels
            .iter()
            .map(|level| (level.sum / (level.weight + prior), Some(level.key)))
            .collect();
        order.push((0.0, None));
        if rng.unit() < evidence * evidence {
            order.sort_by(|a, b| a.0.total_cmp(&b.0));
        } else {
            rng.shuffle(&mut order);
        }
        order.into_iter().map(|(_, key)| key).collect()
    }
}
