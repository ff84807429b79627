//! A candidate that is gradient boosting on squared error, bagged over a few fixed folds.
//!
//! Each chain trains on all folds but one. Its votes for that fold are out of bag, and the sum of
//! their errors over the chains says when to stop. The candidate's vote is the mean of its chains.
//!
//! A classifier boosts each class's probability as a number, so that its votes can be blended with
//! a forest's. A vote beyond 0 or 1 counts as 0 or 1, which leaves rows that are already certain
//! with no residual.

use super::recipe::{Effort, share_drawn};
use super::table::Table;
use crate::data::Gathered;
use crate::forest::{Params, Task};
use crate::grow::{Draw, Grower, Response, TrainingSet};
use crate::monitor::Steps;
use crate::predict::{Term, Walker};
use crate::rng::Rng;
use crate::tree::Tree;
use crate::{Monitor, Result, parallel};

/// The chains are scored after each wave of this many rounds.
const WAVE: usize = 10;
/// Every leaf counts this many rows of no residual beside its own, which shrinks the small ones.
const PRIOR_ROWS: f64 = 4.0;

/// The chains of one candidate, cut back to the round with the least out-of-bag error.
pub(super) struct Boosted {
    pub trees: Vec<(Tree, Term)>,
    /// The vote before any tree, in the table's units.
    pub start: Vec<f64>,
    /// The out-of-bag votes, by index in the table. Those of a row that is not scored are 0.
    pub votes: Vec<f64>,
    pub n_rounds: usize,
}

/// Boosts one candidate. It holds what all the chains share.
pub(super) struct Booster<'s> {
    pub table: &'s Table<'s, 's>,
    pub keys: &'s Gathered<'s>,
    pub folds: &'s [u8],
    pub params: &'s Params,
    pub learning_rate: f64,
    pub effort: Effort,
}

/// Trees that are each fitted to the residuals of those before, on all folds but one.
struct Chain {
    fold: u8,
    start: Vec<f64>,
    /// For each boosted output, the vote for each row.
    votes: Vec<Vec<f64>>,
    trees: Vec<Tree>,
    /// The weight of each row, or 0 if it is in the chain's fold.
    weights: Vec<f64>,
    n_training_rows: usize,
    left_out: Vec<usize>,
    grower: Grower,
    walker: Walker,
    /// By row of the dataset, as the grower reads them.
    residuals: Vec<f64>,
    counts: Vec<u32>,
    leaves: Vec<u32>,
}

impl Booster<'_> {
    /// With two classes, the first one's probability follows from the second's.
    fn boosted_outputs(&self) -> std::ops::Range<usize> {
        usize::from(self.table.width == 2)..self.table.width
    }

    pub fn fit(&self, mut steps: Steps<'_>, monitor: &Monitor) -> Result<Boosted> {
        let (table, n_chains) = (self.table, self.table.n_chains(self.effort));
        let mut chains: Vec<_> = (0..n_chains as u8).map(|fold| Chain::new(self, fold)).collect();
        let max_rounds = self.effort.max_rounds(self.boosted_outputs().len());
        let (mut least, mut best_round, mut votes) =
            (f64::INFINITY, 0, vec![0.0; table.n_rows() * table.width]);
        let n_waves = max_rounds.div_ceil(WAVE);
        let steps_per_wave = steps.remaining() / n_waves;
        for rounds in parallel::chunks(0..max_rounds, WAVE) {
            let errors = parallel::map(&mut chains, |chain| {
                rounds.clone().try_for_each(|round| chain.add_round(self, round, monitor))?;
                Ok(chain.out_of_bag_error(self))
            })?;
            drop(steps.take(steps_per_wave));
            let error: f64 = errors.iter().sum();
            if error < least {
                (least, best_round) = (error, rounds.end);
                chains.iter().for_each(|chain| chain.copy_out_of_bag_votes(self, &mut votes));
            } else if rounds.end >= best_round + 2 * WAVE + best_round / 8 {
                break;
            }
        }

        let mean_start = |output: usize| {
            chains.iter().map(|chain| chain.start[output]).sum::<f64>() / n_chains as f64
        };
        let start = (0..table.width).map(mean_start).collect();
        let weight = self.learning_rate / n_chains as f64;
        let terms = self.boosted_outputs().map(|output| match table.task() {
            Task::Regression => Term { weight, class: None },
            Task::Classification => Term { weight, class: Some(output as u32) },
        });
        let n_kept = best_round * terms.len();
        let kept = |chain: Chain| chain.trees.into_iter().zip(terms.clone().cycle()).take(n_kept);
        let trees = chains.into_iter().flat_map(kept).collect();
        Ok(Boosted { trees, start, votes, n_rounds: best_round })
    }

    /// The range that a vote is held to before it is compared with the target.
    #[inline(always)]
    fn limits(&self) -> (f64, f64) {
        match self.table.task() {
            Task::Regression => (f64::NEG_INFINITY, f64::INFINITY),
            Task::Classification => (0.0, 1.0),
        }
    }
}

impl Chain {
    fn new(booster: &Booster<'_>, fold: u8) -> Self {
        let (table, n_rows) = (booster.table, booster.table.n_rows());
        let is_left_out = |&index: &usize| booster.folds[index] == fold;
        let start = table.mean_target((0..n_rows).filter(|index| !is_left_out(index)));
        let left_out: Vec<usize> = (0..n_rows).filter(is_left_out).collect();
        let mut weights = table.weights.clone();
        left_out.iter().for_each(|&index| weights[index] = 0.0);
        Self {
            fold,
            votes: booster.boosted_outputs().map(|output| vec![start[output]; n_rows]).collect(),
            start,
            trees: Vec::new(),
            weights,
            n_training_rows: n_rows - left_out.len(),
            left_out,
            grower: Grower::default(),
            walker: Walker::default(),
            residuals: vec![0.0; table.data.dataset().n_rows()],
            counts: vec![0; n_rows],
            leaves: vec![0; n_rows],
        }
    }

    /// Adds a tree for each boosted output.
    fn add_round(&mut self, booster: &Booster<'_>, round: usize, monitor: &Monitor) -> Result<()> {
        let (table, (low, high)) = (booster.table, booster.limits());
        let rng = Rng::new(booster.params.seed).stream(self.fold.into()).stream(round as u64);
        self.draw(booster, rng.stream(u64::MAX));
        for (slot, output) in booster.boosted_outputs().enumerate() {
            for (index, (&row, vote)) in table.rows().iter().zip(&self.votes[slot]).enumerate() {
                self.residuals[row as usize] =
                    table.target(index, output) - vote.max(low).min(high);
            }
            let tree = self.grow_tree(booster, rng.stream(output as u64), monitor)?;
            self.walker.find_leaves(
                booster.keys,
                &table.fitter.schema,
                &tree,
                &mut self.leaves,
                monitor,
            )?;
            let means = self.leaf_means(booster, tree.leaves().count());
            for (vote, &leaf) in self.votes[slot].iter_mut().zip(&self.leaves) {
                *vote += booster.learning_rate * means[leaf as usize];
            }
            self.trees.push(tree.with_means(means.iter().map(|mean| mean * table.scale)));
        }
        Ok(())
    }

    /// Draws the rows on which the next trees look for their splits.
    fn draw(&mut self, booster: &Booster<'_>, mut rng: Rng) {
        let share = share_drawn(self.n_training_rows);
        let limit = (share * 256.0).ceil() as u32;
        for (counts, folds) in self.counts.chunks_mut(8).zip(booster.folds.chunks(8)) {
            let bytes = rng.next_u64().to_le_bytes();
            for ((count, &fold), byte) in counts.iter_mut().zip(folds).zip(bytes) {
                *count = u32::from((fold != self.fold) & (u32::from(byte) < limit));
            }
        }
    }

    fn grow_tree(&mut self, booster: &Booster<'_>, rng: Rng, monitor: &Monitor) -> Result<Tree> {
        let Table { fitter, data, .. } = booster.table;
        let training = TrainingSet {
            response: Response::Values(&self.residuals),
            ..fitter.training_set(data.dataset())
        };
        let params = booster.params.tree_params(self.n_training_rows, training.features.len());
        let mut trees = self.grower.grow(
            &training,
            &params,
            Draw { counts: &self.counts, indices: None },
            rng,
            &[params.stopping],
            monitor,
        )?;
        Ok(trees.swap_remove(0))
    }

    /// Each leaf's mean residual over all the chain's training rows, drawn or not.
    fn leaf_means(&self, booster: &Booster<'_>, n_leaves: usize) -> Vec<f64> {
        let mut sums = vec![[0.0, PRIOR_ROWS]; n_leaves];
        for ((&row, &weight), &leaf) in
            booster.table.rows().iter().zip(&self.weights).zip(&self.leaves)
        {
            let [residual, total] = &mut sums[leaf as usize];
            *residual += weight * self.residuals[row as usize];
            *total += weight;
        }
        sums.into_iter().map(|[residual, total]| residual / total).collect()
    }

    fn out_of_bag_error(&self, booster: &Booster<'_>) -> f64 {
        let (table, (low, high)) = (booster.table, booster.limits());
        let mut error = 0.0;
        for (output, votes) in booster.boosted_outputs().zip(&self.votes) {
            for &index in &self.left_out {
                let residual = table.target(index, output) - votes[index].max(low).min(high);
                error += table.weights[index] * residual * residual;
            }
        }
        error
    }

    fn copy_out_of_bag_votes(&self, booster: &Booster<'_>, all: &mut [f64]) {
        let width = booster.table.width;
        for &index in &self.left_out {
            let row = &mut all[index * width..][..width];
            booster
                .boosted_outputs()
                .zip(&self.votes)
                .for_each(|(output, votes)| row[output] = votes[index]);
            if width == 2 {
                row[0] = 1.0 - row[1];
            }
        }
    }
}
