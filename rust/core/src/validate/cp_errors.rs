//! The cross-validated error of every subtree in a cp table, as rpart's `xerror` and `xstd`.
//!
//! A held-out row adds its loss to each node on its path, and each node then serves the run of
//! table rows in which it is a leaf. So the work is rows × depth, however long the table is.

use std::ops::{AddAssign, Mul};

use crate::data::{Dataset, Target};
use crate::forest::{Forest, Growth, Params, Settings};
use crate::tree::{Child, Complexities, ROUNDING, Subtree};
use crate::{Monitor, Result, ensure, parallel};

/// The rows to grow a tree on, and the rows to score it on.
type Fold = (Vec<u32>, Vec<u32>);

/// Some folds that are waiting to be scored.
pub struct CpBatch<'a, 'batch> {
    errors: &'batch mut CpErrors<'a>,
    folds: &'batch [Fold],
}

impl CpBatch<'_, '_> {
    /// Grows and scores a tree for each fold, and returns the number of folds scored so far.
    pub fn score(self, monitor: &Monitor) -> Result<usize> {
        self.errors.add(self.folds, monitor)?;
        Ok(self.errors.n_folds)
    }
}

/// Gathers the held-out losses of one tree's subtrees, some folds at a time.
#[derive(Debug)]
pub struct CpErrors<'a> {
    dataset: &'a Dataset,
    /// The model's parameters without its `cp`, so that each fold's tree has every subtree.
    params: Params,
    /// Each row's sample weight times its class weight, scaled to a mean of 1. It is 0 outside
    /// the training rows.
    weights: Vec<f64>,
    /// Whether each row has been held out.
    held_out: Vec<bool>,
    subtrees: Vec<Subtree>,
    root_error: f64,
    /// The sums of each subtree, over all the folds so far.
    sums: Vec<Sums>,
    n_folds: usize,
}

/// A subtree's held-out error and its standard error, as shares of the root's training error.
/// Both are NaN if the root makes no error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CpError {
    pub mean: f64,
    pub std: f64,
}

/// Sums over held-out rows, each of weight w and loss l. They are Σw, Σwl, Σw², Σw²l and Σw²l².
#[derive(Clone, Copy, Debug, Default)]
struct Sums([f64; 5]);

impl Sums {
    fn of_row(w: f64, l: f64) -> Self {
        Self([w, w * l, w * w, w * w * l, w * w * l * l])
    }
}

impl AddAssign for Sums {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, term)| *sum += term);
    }
}

impl Mul<f64> for Sums {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self(self.0.map(|sum| sum * factor))
    }
}

impl<'a> CpErrors<'a> {
    /// `growth` holds the lone tree whose subtrees are to be scored.
    pub fn new(growth: &'a Growth<'_>) -> Result<Self> {
        let (dataset, params, sample) = (growth.data().dataset(), growth.params(), growth.sample());
        let weight = |&row: &u32| sample.weights().of_row(row);
        let mean = sample.rows().iter().map(weight).sum::<f64>() / sample.rows().len() as f64;
        let mut weights = vec![0.0; dataset.n_rows()];
        sample.rows().iter().for_each(|row| weights[*row as usize] = weight(row) / mean);

        let complexities = Complexities::cp(&growth.forest().trees[0]);
        let subtrees = complexities.subtrees(params.cp.unwrap_or(0.0));
        Ok(Self {
            dataset,
            params: Settings { cp: None, ..Settings::clone(params) }.check()?,
            weights,
            held_out: vec![false; dataset.n_rows()],
            sums: vec![Sums::default(); subtrees.len()],
            n_folds: 0,
            subtrees,
            root_error: complexities.root_error(),
        })
    }

    /// Returns the error of each of the tree's [`Complexities::subtrees`]. Each of `folds` lists
    /// training rows and test rows of the dataset.
    ///
    /// Folds are taken a few at a time, since all those of leave-one-out would hold rows × rows.
    /// They are taken on this thread, and `run` scores each batch on `n_threads` of its choice.
    pub fn cross_validate<E>(
        mut self,
        mut folds: impl Iterator<Item = std::result::Result<Fold, E>>,
        n_threads: usize,
        mut run: impl FnMut(CpBatch<'a, '_>) -> std::result::Result<(), E>,
    ) -> std::result::Result<Vec<CpError>, E> {
        loop {
            let batch =
                folds.by_ref().take(4 * n_threads).collect::<std::result::Result<Vec<_>, E>>()?;
            if batch.is_empty() {
                return Ok(self.finish());
            }
            run(CpBatch { errors: &mut self, folds: &batch })?;
        }
    }

    fn add(&mut self, folds: &[Fold], monitor: &Monitor) -> Result<()> {
        for &row in folds.iter().flat_map(|(_, test)| test) {
            ensure!((row as usize) < self.held_out.len(), "a test row is beyond the table");
            self.held_out[row as usize] = true;
        }
        for steps in parallel::map(folds, |fold| self.score(fold, monitor))? {
            let mut running = Sums::default();
            for (sums, step) in self.sums.iter_mut().zip(steps) {
                running += step;
                *sums += running;
            }
        }
        self.n_folds += folds.len();
        Ok(())
    }

    /// With equal weights the standard error is rpart's. It does not change with the scale of
    /// the weights, nor shrink when repeats hold the same rows out again.
    fn finish(&self) -> Vec<CpError> {
        let distinct = self.weights.iter().zip(&self.held_out).filter(|&(_, &held_out)| held_out);
        let distinct_weight: f64 = distinct.map(|(weight, _)| weight).sum();
        let unit = self.loss_unit() / self.root_error;
        let error = |&Sums([w, wl, ww, wwl, wwll]): &Sums| {
            if self.root_error == 0.0 {
                return CpError { mean: f64::NAN, std: f64::NAN };
            }
            let mean = (wl / w).max(0.0);
            let spread = (wwll - 2.0 * mean * wwl + mean * mean * ww).max(0.0);
            CpError { mean: mean * unit, std: (spread / (w * distinct_weight)).sqrt() * unit }
        };
        self.sums.iter().map(error).collect()
    }

    /// Squared errors are counted in variances of the target, so that their squares stay finite.
    fn loss_unit(&self) -> f64 {
        match self.dataset.outcomes().target {
            Target::Values(_) | Target::Several { .. } => self.root_error,
            Target::Classes { .. } => 1.0,
        }
    }

    /// Grows one fold's tree, and returns how its sums change from each subtree to the next.
    fn score(&self, (train, test): &Fold, monitor: &Monitor) -> Result<Vec<Sums>> {
        let model = Forest::fit(self.dataset, Some(train), &self.params, 0..1, monitor)?;
        let tree = &model.trees[0];
        let by_node = self.sums_by_node(&model, test, monitor)?;

        // A subtree is the best one over a range of cp. As in rpart, the fold's tree is pruned at the
        // geometric middle of that range, after rescaling it to the error of the fold's own root.
        let complexities = Complexities::cp(tree);
        let rescale = self.root_error / complexities.root_error();
        let middle = |pair: &[Subtree]| pair[0].price.sqrt() * pair[1].price.sqrt() * rescale;
        let middles: Vec<f64> = self.subtrees.windows(2).map(middle).collect();
        let first_to_split =
            |node| 1 + middles.partition_point(|&middle| middle >= complexities.price(node));

        let mut steps = vec![Sums::default(); self.subtrees.len() + 1];
        steps[0] = by_node[tree.root().index()];
        for split_node in 0..tree.n_splits() {
            if complexities.price(Child::Split(split_node)) > 0.0 {
                let mut change = by_node[Child::Split(split_node).index()] * -1.0;
                change += by_node[tree.child(split_node, false).index()];
                change += by_node[tree.child(split_node, true).index()];
                steps[first_to_split(Child::Split(split_node))] += change;
            }
        }
        Ok(steps)
    }

    /// For each node, sums the losses that the `rows` passing through it would have if it were a leaf.
    fn sums_by_node(&self, model: &Forest, rows: &[u32], monitor: &Monitor) -> Result<Vec<Sums>> {
        let tree = &model.trees[0];
        let target = &self.dataset.outcomes().target;
        let width = target.columns().len().max(1);
        let mut predictions = vec![0.0; tree.n_nodes() * width];
        tree.summarise(|node, summary, _| {
            let own = &mut predictions[node.index() * width..][..width];
            match (model.output.classes(), summary.majority()) {
                (Some(codes), Some(majority)) => own[0] = codes[majority.class as usize].into(),
                _ => own.copy_from_slice(summary.means()),
            }
        });
        let unit = self.loss_unit();
        let loss = |row: usize, prediction: &[f64]| match target {
            Target::Classes { codes, .. } => f64::from(f64::from(codes[row]) != prediction[0]),
            _ => target.squared_error(row, prediction.iter().copied()) / unit,
        };

        let mut sums = vec![Sums::default(); tree.n_nodes()];
        for &row in rows.iter().filter(|&&row| self.weights[row as usize] > 0.0) {
            monitor.check()?;
            let mut node = tree.root();
            loop {
                let loss = loss(row as usize, &predictions[node.index() * width..][..width]);
                sums[node.index()] += Sums::of_row(self.weights[row as usize], loss);
                let Child::Split(split_node) = node else { break };
                let split = tree.split(split_node);
                let key = self.dataset.keys(&model.schema, split.feature)(row);
                node = tree.child(split_node, tree.goes_right(&split, key));
            }
        }
        Ok(sums)
    }
}

/// Returns the index of the smallest subtree within `n_std` standard errors of the least error.
pub fn choose_subtree(errors: &[CpError], n_std: f64) -> usize {
    let least = errors.iter().map(|error| error.mean).fold(f64::INFINITY, f64::min);
    let first_within =
        |limit: f64| errors.iter().position(|error| error.mean <= limit + ROUNDING).unwrap_or(0);
    first_within(least + n_std * errors[first_within(least)].std)
}
