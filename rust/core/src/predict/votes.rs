//! How the leaves that a row reaches become its prediction.
//!
//! Each tree is a [`Voter`], which adds the vote of one leaf to the row's sums, one sum for each
//! output. An [`Aggregation`] then turns the sums into the prediction. Everything that predicts,
//! or explains a prediction, goes through these two types, so they cannot disagree.

use super::Reached;
use crate::metrics::majority;
use crate::tree::{LeafValue, Output, Tree, Voting};

/// One tree as a member of a model: what each of its leaves adds to a row's sums.
#[derive(Clone, Copy, Debug)]
pub struct Voter<'a> {
    pub tree: &'a Tree,
    output: &'a Output,
}

impl<'a> Voter<'a> {
    pub fn new(tree: &'a Tree, output: &'a Output) -> Self {
        Self { tree, output }
    }

    /// Calls `visit` with each output that a leaf votes for, in ascending order, and the vote.
    #[inline(always)]
    pub fn for_each_vote(self, leaf: usize, mut visit: impl FnMut(usize, f64)) {
        match self.tree.leaves().value(leaf) {
            LeafValue::Mean { mean, .. } => visit(0, mean),
            LeafValue::Pure(class) => visit(class as usize, 1.0),
            LeafValue::Mixed(shares) => match self.output.voting() {
                Voting::Soft => {
                    shares.iter().for_each(|part| visit(part.class as usize, part.share));
                }
                Voting::Hard => {
                    let winner = shares[majority(shares.iter().map(|part| part.share))];
                    visit(winner.class as usize, 1.0);
                }
            },
        }
    }

    /// Adds a leaf's vote to one row's sums.
    #[inline(always)]
    pub fn add_vote(self, leaf: usize, sums: &mut [f64]) {
        self.for_each_vote(leaf, |output, vote| sums[output] += vote);
    }

    /// Adds the vote for each row that has `reached` a leaf. `sums` holds those of the whole
    /// block, row after row.
    #[inline(always)]
    pub(crate) fn add_votes(self, reached: Reached<'_>, sums: &mut [f64]) {
        match self.output {
            // This is the other arm with the test for the kind of leaf taken out of the loop.
            Output::Value => {
                let means = self.tree.leaves().means();
                reached.iter().for_each(|(row, leaf)| sums[row] += means[leaf]);
            }
            Output::Classes { codes, .. } => {
                let width = codes.len();
                reached.iter().for_each(|(row, leaf)| self.add_vote(leaf, &mut sums[row * width..]))
            }
        }
    }

    /// No vote of this tree is larger in magnitude than this.
    pub fn largest_vote(self) -> f64 {
        match self.output {
            Output::Value => {
                self.tree.leaves().means().iter().fold(0.0, |largest, mean| mean.abs().max(largest))
            }
            Output::Classes { .. } => 1.0,
        }
    }
}

/// Turns sums of votes into predictions: a prediction is the mean of the trees' votes.
#[derive(Clone, Copy, Debug)]
pub struct Aggregation {
    n_votes: f64,
}

impl Aggregation {
    /// The aggregation of sums to which `n_trees` trees have each added one vote.
    #[inline(always)]
    pub fn of_trees(n_trees: usize) -> Self {
        Self { n_votes: n_trees as f64 }
    }

    /// The aggregation of sums that run over `n_rows` rows as well, which gives their mean.
    pub fn over_rows(self, n_rows: usize) -> Self {
        Self { n_votes: n_rows as f64 * self.n_votes }
    }

    /// What a part of a sum contributes to the prediction. This is linear in `votes`, so the
    /// contributions of the parts add up, as Shapley values must.
    #[inline(always)]
    pub fn contribution(self, votes: f64) -> f64 {
        votes / self.n_votes
    }

    /// Replaces the complete sums of some rows with their predictions. With no trees they are NaN.
    #[inline(always)]
    pub fn finish(self, sums: &mut [f64]) {
        sums.iter_mut().for_each(|sum| *sum = self.contribution(*sum));
    }
}
