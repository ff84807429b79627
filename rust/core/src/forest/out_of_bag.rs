//! Predictions for the training rows by the trees that did not draw them, and their error.

use super::Sample;
use super::exact_sum::ExactSum;
use super::row_set::listed;
use crate::data::Target;
use crate::limits::ensure_memory;
use crate::metrics::majority;
use crate::predict::{Aggregation, Calibration, Reached, Voter};
use crate::{Monitor, Result};

/// The out-of-bag figures of a forest. Rows are in the order in which the training rows were given.
#[derive(Clone, Debug, PartialEq)]
pub struct OutOfBag {
    /// Each row's outputs, calibrated if the model is. They are NaN where `n_trees` is 0.
    pub values: Vec<f64>,
    /// The number of trees that left each row out.
    pub n_trees: Vec<u32>,
    /// The weighted misclassification rate or mean squared error after each tree, over the rows
    /// that have been left out so far. It is that of the votes, before any calibration.
    pub curve: Vec<f64>,
}

/// The out-of-bag sums of every row of the table, to which trees are added one after another.
#[derive(Debug)]
pub(super) struct Tally {
    width: usize,
    sums: Vec<f64>,
    n_trees: Vec<u32>,
    curve: Option<Curve>,
}

/// What it takes to follow the error as trees are added.
#[derive(Debug)]
struct Curve {
    /// Each row's weighted loss under the votes that it has so far.
    losses: Vec<f64>,
    totals: Totals,
    errors: Vec<f64>,
}

/// A run of the rows of a [`Tally`].
pub(super) struct TallyRows<'a> {
    width: usize,
    sums: &'a mut [f64],
    n_trees: &'a mut [u32],
    losses: Option<&'a mut [f64]>,
}

impl Tally {
    pub fn new(n_rows: usize, width: usize, follows_curve: bool) -> Result<Self> {
        ensure_memory(2 * n_rows * (8 * width + 4), "set oob_score=False")?;
        let curve = follows_curve.then(|| Curve {
            losses: vec![0.0; n_rows],
            totals: Totals::ZERO,
            errors: Vec::new(),
        });
        Ok(Self { width, sums: vec![0.0; n_rows * width], n_trees: vec![0; n_rows], curve })
    }

    /// Divides the tally among workers, `n_rows` rows to each.
    pub fn blocks(&mut self, n_rows: usize) -> impl Iterator<Item = TallyRows<'_>> {
        let width = self.width;
        let mut losses = self.curve.as_mut().map(|curve| curve.losses.chunks_mut(n_rows));
        let parts = self.sums.chunks_mut(n_rows * width).zip(self.n_trees.chunks_mut(n_rows));
        parts.map(move |(sums, n_trees)| TallyRows {
            width,
            sums,
            n_trees,
            losses: losses.as_mut().and_then(Iterator::next),
        })
    }

    /// Adds a point to the curve for each tree, given the change that it made over all the rows.
    pub fn extend_curve(&mut self, changes: impl Iterator<Item = Totals>) {
        let Some(Curve { totals, errors, .. }) = &mut self.curve else { return };
        for change in changes {
            totals.merge(&change);
            errors.push(totals.loss.ratio(&totals.weight));
        }
    }

    pub fn figures(&self, training: Option<&[u32]>) -> OutOfBag {
        let rows = listed(training, self.n_trees.len());
        OutOfBag {
            values: self.votes(rows.clone()),
            n_trees: rows.map(|row| self.n_trees[row as usize]).collect(),
            curve: self.curve.as_ref().map_or(Vec::new(), |curve| curve.errors.clone()),
        }
    }

    /// Fits a calibration to the sample's rows. The copies of a row that repeats tell no more
    /// about new rows than one does, so it counts once.
    pub fn calibration(&self, sample: &Sample, monitor: &Monitor) -> Result<Calibration> {
        let mut seen = vec![false; self.n_trees.len()];
        let labelled = sample.rows().iter().zip(sample.labels());
        let (rows, labels): (Vec<u32>, Vec<u16>) =
            labelled.filter(|&(&row, _)| !std::mem::replace(&mut seen[row as usize], true)).unzip();
        let weights: Option<Vec<f64>> = sample
            .weights()
            .multiples()
            .map(|all| rows.iter().map(|&row| all[row as usize]).collect());
        let votes = self.votes(rows.into_iter());
        Calibration::fit(&votes, &labels, weights.as_deref(), self.width, monitor)
    }

    /// The mean vote for each of `rows`, which is NaN if no tree has left it out.
    fn votes(&self, rows: impl ExactSizeIterator<Item = u32>) -> Vec<f64> {
        let mut votes = Vec::with_capacity(rows.len() * self.width);
        for row in rows.map(|row| row as usize) {
            let start = votes.len();
            votes.extend_from_slice(&self.sums[row * self.width..][..self.width]);
            Aggregation::of_trees(self.n_trees[row] as usize).finish(&mut votes[start..]);
        }
        votes
    }
}

impl TallyRows<'_> {
    /// Adds one tree's votes for the rows that have `reached` its leaves.
    #[inline(always)]
    pub fn add(&mut self, voter: Voter<'_>, reached: Reached<'_>) {
        voter.add_votes(reached, self.sums);
        reached.iter().for_each(|(row, _)| self.n_trees[row] += 1);
    }
}

/// The weighted loss and the weight of the rows left out so far, or a change in them. The sums are
/// exact, so they do not depend on how the rows are divided among threads.
#[derive(Clone, Debug)]
pub(super) struct Totals {
    loss: ExactSum,
    weight: ExactSum,
}

impl Totals {
    pub const ZERO: Self = Self { loss: ExactSum::ZERO, weight: ExactSum::ZERO };

    pub fn merge(&mut self, other: &Self) {
        self.loss.merge(&other.loss);
        self.weight.merge(&other.weight);
    }
}

/// Scores a row's out-of-bag prediction: its squared error, or 1 if it is misclassified.
pub(super) struct Loss<'a> {
    target: &'a Target,
    sample: &'a Sample,
}

impl<'a> Loss<'a> {
    pub fn new(target: &'a Target, sample: &'a Sample) -> Self {
        Self { target, sample }
    }

    /// Scores the rows that have just had a vote again, and adds the difference to `change`.
    /// Both `reached` and `tally` count from `first_row` of the table.
    #[inline(always)]
    pub fn update(
        &self,
        first_row: usize,
        reached: Reached<'_>,
        tally: &mut TallyRows<'_>,
        change: &mut Totals,
    ) {
        let TallyRows { width, sums, n_trees, losses: Some(losses) } = tally else { return };
        let (classes, width) = (self.sample.classes(), *width);
        for (row, _) in reached.iter() {
            let loss = match self.target {
                Target::Values(values) => {
                    let mut prediction = [sums[row]];
                    Aggregation::of_trees(n_trees[row] as usize).finish(&mut prediction);
                    let error = prediction[0] - values[first_row + row];
                    error * error
                }
                Target::Several { .. } => {
                    let mean = Aggregation::of_trees(n_trees[row] as usize);
                    let means =
                        sums[row * width..][..width].iter().map(|&sum| mean.contribution(sum));
                    self.target.squared_error(first_row + row, means)
                }
                Target::Classes { codes, .. } => {
                    let leader = match sums[row * width..][..width] {
                        [first, second] => majority([first, second].into_iter()),
                        ref sums => majority(sums.iter().copied()),
                    };
                    f64::from(classes[leader] != codes[first_row + row])
                }
            };
            let weight = self.sample.weights().of_row((first_row + row) as u32);
            // One more vote seldom changes a row's class.
            if losses[row] != loss * weight {
                change.loss.remove(std::mem::replace(&mut losses[row], loss * weight));
                change.loss.add(loss * weight);
            }
            if n_trees[row] == 1 {
                change.weight.add(weight);
            }
        }
    }
}
