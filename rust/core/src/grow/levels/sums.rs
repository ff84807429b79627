//! Sums up some rows' targets by the level of a feature.

use fearless_simd::{f64x4, prelude::*};

use crate::buffer::Buffer;
use crate::grow::input::{Response, TrainingSet};
use crate::grow::params::{LevelOrdering, TreeParams};
use crate::grow::rows::COUNT_BITS;

/// The totals of the rows at one level. Key 0 stands for the missing rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct LevelTotals {
    pub key: u32,
    pub n_rows: u32,
    pub weight: f64,
    pub squared_weights: f64,
    /// The weighted sum of the target. With two classes, the target is 1 for the second.
    pub sum: f64,
}

impl LevelTotals {
    pub fn mean(&self) -> f64 {
        self.sum / self.weight
    }

    /// The variance of the level's mean, as a share of one row's: `1 / n_rows` if weights are equal.
    pub fn noise_in_mean(&self) -> f64 {
        // The squares of tiny weights vanish, which the lower bound makes up for.
        (self.squared_weights / self.weight / self.weight).clamp(1.0 / f64::from(self.n_rows), 1.0)
    }
}

/// One class's weight at one level, or the weighted sum of one of several targets.
#[derive(Clone, Copy, Debug)]
pub struct ClassAtLevel {
    pub level: usize,
    pub class: usize,
    pub weight: f64,
}

#[derive(Debug, Default)]
pub struct LevelSums {
    pub levels: Vec<LevelTotals>,
    /// This is empty unless there are three or more classes, or several targets.
    pub shares: Vec<ClassAtLevel>,
    /// What each row adds to its level: 1, weight, squared weight, and weight times target.
    terms: Buffer<[f64; 4]>,
    /// Each row's weight times its squared target, and the sum of those.
    squares: Buffer<f64>,
    all_squares: f64,
    /// The index at which each class's rows end. With fewer than three classes, all rows are one run.
    run_ends: Vec<usize>,
    /// If there are several targets, each row's values of them, side by side.
    targets: Vec<f64>,
    n_targets: usize,
    /// The sums of `terms` by key. They are all zero between uses.
    cells: Buffer<[f64; 4]>,
    /// One more than each key's index in `levels`. These too are all zero between uses.
    index: Buffer<u32>,
}

impl LevelSums {
    /// Takes the rows, in class order, that the following calls of `collect` are about.
    #[inline(always)]
    pub fn set_rows(
        &mut self,
        training: &TrainingSet<'_>,
        params: &TreeParams,
        rows: &[u32],
        tags: &[u32],
    ) {
        let tags = &tags[..rows.len()];
        self.run_ends.clear();
        if let Response::Classes { n_classes: 3.., .. } = training.response {
            let runs = tags.chunk_by(|a, b| a >> COUNT_BITS == b >> COUNT_BITS);
            runs.for_each(|run| self.run_ends.push(self.run_ends.last().unwrap_or(&0) + run.len()));
        }
        if self.run_ends.len() <= 2 {
            self.run_ends.clear();
            self.run_ends.push(rows.len());
        }
        self.targets.clear();
        self.n_targets = training.response.n_targets();
        if self.n_targets > 1 {
            let shift = f64::from(params.criterion.ignores_shift());
            for &row in rows {
                self.targets.extend(
                    training
                        .columns()
                        .map(|values| values[row as usize] - shift * values[rows[0] as usize]),
                );
            }
        }
        self.terms.grow_to(rows.len());
        self.squares.grow_to(rows.len());
        let outputs = self.terms.iter_mut().zip(self.squares.iter_mut());
        for (((terms, square), &row), &tag) in outputs.zip(rows).zip(tags) {
            let target = match training.response {
                Response::Values(values) => values[row as usize] - values[rows[0] as usize],
                Response::Several { .. } => 0.0,
                Response::Classes { .. } => {
                    f64::from(self.run_ends.len() == 1 && (tag ^ tags[0]) >> COUNT_BITS != 0)
                }
            };
            let weight = match params.level_ordering {
                LevelOrdering::PerNode => training.weight(row, tag),
                // A row that was drawn twice tells no more about its level's effect than it did once.
                LevelOrdering::PerTree => training.row_weight(row),
            };
            *terms = [1.0, weight, weight * weight, weight * target];
            *square = weight * target * target;
        }
        self.all_squares = self.squares[..rows.len()].iter().sum();
    }

    /// The weighted sum of the squared target over the rows whose key is not that of missing.
    /// It is 0 if there are three or more classes.
    pub fn sum_of_squares(&self, keys: &[i32]) -> f64 {
        let n_rows = self.run_ends.last().copied().unwrap_or(0);
        let (keys, squares) = (&keys[..n_rows], &self.squares[..n_rows]);
        if !keys.contains(&0) {
            return self.all_squares;
        }
        keys.iter().zip(squares).map(|(&key, square)| square * f64::from(key != 0)).sum()
    }

    /// The number of classes or targets in `shares`.
    pub fn n_channels(&self) -> usize {
        self.run_ends.len().max(self.n_targets)
    }

    /// As [`Self::sum_of_squares`], for the target that `scores` make of the channels of `shares`.
    pub fn sum_of_squared_scores(&self, keys: &[i32], scores: &[f64]) -> f64 {
        if self.targets.is_empty() {
            let present = self.shares.iter().filter(|share| self.levels[share.level].key != 0);
            return present
                .map(|share| share.weight * scores[share.class] * scores[share.class])
                .sum();
        }
        let rows = self.targets.chunks_exact(self.n_targets).zip(self.terms.iter()).zip(keys);
        let square = |((targets, terms), _): ((&[f64], &[f64; 4]), _)| {
            let score: f64 = targets.iter().zip(scores).map(|(value, score)| value * score).sum();
            terms[1] * score * score
        };
        rows.filter(|&(_, &key)| key != 0).map(square).sum()
    }

    /// Fills `levels` and `shares`, given each row's key, which is 0 or one of the model's `known`.
    ///
    /// The order of addition depends on nothing else, so a level that only held-out rows have
    /// cannot change any sum.
    #[inline(always)]
    pub fn collect<S: Simd>(&mut self, simd: S, keys: &[i32], known: &[u32]) {
        // With few levels, neighbouring rows add to separate copies and need not wait in turn.
        const COPIES: usize = 4;
        let n_keys = known.last().map_or(0, |&key| key as usize) + 1;
        self.index.grow_to(n_keys);
        self.levels.clear();
        self.shares.clear();
        let mut start = 0;
        for run in 0..self.run_ends.len() {
            let end = self.run_ends[run];
            let few = 4 * COPIES * known.len() < end - start;
            let n_copies = if few { COPIES } else { 1 };
            self.cells.grow_to(n_keys * n_copies);
            let cells = &mut self.cells[..];
            for (row, (&key, terms)) in
                keys[start..end].iter().zip(&self.terms[start..]).enumerate()
            {
                let cell = &mut cells[key as usize * n_copies + (row & (n_copies - 1))];
                (f64x4::load_array_ref(simd, cell) + f64x4::load_array_ref(simd, terms))
                    .store_array(cell);
            }
            if few {
                [0].iter().chain(known).for_each(|&key| self.take(key, COPIES, run));
            } else {
                keys[start..end].iter().for_each(|&key| self.take(key as u32, 1, run));
            }
            start = end;
        }
        if !self.targets.is_empty() {
            self.collect_targets(keys);
        }
        self.levels.iter().for_each(|level| self.index[level.key as usize] = 0);
    }

    /// Gives each level a share for each of several targets.
    fn collect_targets(&mut self, keys: &[i32]) {
        let n_targets = self.n_targets;
        let empty = |index| ClassAtLevel {
            level: index / n_targets,
            class: index % n_targets,
            weight: 0.0,
        };
        self.shares.extend((0..self.levels.len() * n_targets).map(empty));
        for ((targets, terms), &key) in
            self.targets.chunks_exact(n_targets).zip(self.terms.iter()).zip(keys)
        {
            let shares = &mut self.shares[(self.index[key as usize] as usize - 1) * n_targets..];
            shares
                .iter_mut()
                .zip(targets)
                .for_each(|(share, value)| share.weight += terms[1] * value);
        }
    }

    /// Moves a key's cells into its level.
    #[inline(always)]
    fn take(&mut self, key: u32, n_copies: usize, run: usize) {
        let cells =
            self.cells[key as usize * n_copies..][..n_copies].iter_mut().map(std::mem::take);
        let [n_rows, weight, squared_weights, sum] =
            cells.fold([0.0; 4], |a, b| std::array::from_fn(|term| a[term] + b[term]));
        if n_rows == 0.0 {
            return;
        }
        let index = &mut self.index[key as usize];
        if *index == 0 {
            self.levels.push(LevelTotals { key, ..LevelTotals::default() });
            *index = self.levels.len() as u32;
        }
        let level = &mut self.levels[*index as usize - 1];
        level.n_rows += n_rows as u32;
        level.weight += weight;
        level.squared_weights += squared_weights;
        level.sum += sum;
        if self.run_ends.len() > 1 {
            self.shares.push(ClassAtLevel { level: *index as usize - 1, class: run, weight });
        }
    }
}
