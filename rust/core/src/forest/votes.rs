//! Running sums of the trees' votes for rows of the training data.
//!
//! Held-out, training and out-of-bag predictions are all tallied here, in one pass over the table.
//! Each row receives its trees in order, so the sums do not depend on how many trees a pass adds,
//! nor on how the rows are divided among threads.

use std::ops::Range;
use std::sync::Mutex;

use super::TrainingData;
use super::fit::Fitter;
use super::out_of_bag::{Loss, OutOfBag, Tally, TallyRows, Totals};
use super::row_set::listed;
use crate::predict::{
    Aggregation, Block, Calibration, Reached, RowSet, Selection, Traversal, Voter,
};
use crate::tree::{Output, Tree};
use crate::{Monitor, Result, parallel};

/// The votes of one model's first trees.
#[derive(Debug)]
pub(crate) struct Votes {
    output: Output,
    n_trees: usize,
    /// The sums of all the trees' votes, by row of the table, if any row is predicted.
    sums: Option<Vec<f64>>,
    out_of_bag: Option<Tally>,
}

impl Votes {
    /// The number of trees that have voted.
    pub fn n_trees(&self) -> usize {
        self.n_trees
    }

    /// The mean vote for each of `rows`, which must be among those that the [`Scope`] predicts.
    pub fn predictions(&self, rows: impl ExactSizeIterator<Item = u32>) -> Vec<f64> {
        let Some(sums) = &self.sums else { return Vec::new() };
        let width = self.output.width();
        let mut means = Vec::with_capacity(rows.len() * width);
        for row in rows {
            means.extend_from_slice(&sums[row as usize * width..][..width]);
        }
        Aggregation::of_trees(self.n_trees).finish(&mut means);
        means
    }

    /// Divides the sums among workers, `n_rows` rows to each.
    fn blocks(&mut self, n_rows: usize) -> impl Iterator<Item = BlockVotes<'_>> {
        let output = &self.output;
        let mut sums = self.sums.as_mut().map(|sums| sums.chunks_mut(n_rows * output.width()));
        let mut tallies = self.out_of_bag.as_mut().map(|tally| tally.blocks(n_rows));
        std::iter::repeat_with(move || BlockVotes {
            output,
            sums: sums.as_mut().and_then(Iterator::next),
            out_of_bag: tallies.as_mut().and_then(Iterator::next),
        })
    }
}

/// The part of one model's [`Votes`] that belongs to one block of rows.
struct BlockVotes<'a> {
    output: &'a Output,
    sums: Option<&'a mut [f64]>,
    out_of_bag: Option<TallyRows<'a>>,
}

/// Which rows get votes from the models that are grown on one set of training rows.
pub(crate) struct Scope<'a> {
    data: &'a TrainingData<'a>,
    fitter: &'a Fitter,
    /// The rows that every tree predicts, if there are any.
    predicted: Option<RowSet>,
    predicts_training_rows: bool,
    /// Every row that gets a vote is in this range. The rest of a long table is not read.
    span: Range<usize>,
    tallies_out_of_bag: bool,
    follows_curve: bool,
    /// Whether a tallied row may be among the training rows more than once.
    may_repeat: bool,
}

impl<'a> Scope<'a> {
    /// Every tree predicts the `test` rows, and the training rows too if that is asked for.
    pub fn new(
        data: &'a TrainingData<'a>,
        fitter: &'a Fitter,
        test: &[u32],
        predicts_training_rows: bool,
    ) -> Self {
        let n_rows = data.dataset().n_rows();
        let training = listed(fitter.rows(), n_rows);
        let predicted = (predicts_training_rows || !test.is_empty()).then(|| {
            let n_training = if predicts_training_rows { training.len() } else { 0 };
            RowSet::new(n_rows, training.take(n_training).chain(test.iter().copied()))
        });
        let span = fitter.rows().map_or(0..n_rows, |training| {
            let rows = training.iter().chain(test).map(|&row| row as usize);
            rows.clone().min().unwrap_or(0)..rows.max().map_or(0, |last| last + 1)
        });
        Self {
            data,
            fitter,
            predicted,
            predicts_training_rows,
            span,
            tallies_out_of_bag: false,
            follows_curve: false,
            may_repeat: false,
        }
    }

    /// Each tree also votes for the rows that it left out, where the sample has such rows.
    /// `follows_curve` says whether to record the out-of-bag error after each tree.
    pub fn with_out_of_bag(self, follows_curve: bool) -> Self {
        Self { tallies_out_of_bag: self.fitter.sample.has_out_of_bag(), follows_curve, ..self }
    }

    /// Tallies the out-of-bag votes that [`Self::calibration`] needs, even if training rows repeat.
    pub fn with_calibration(self) -> Self {
        let may_repeat = !self.fitter.sample.has_out_of_bag();
        Self { tallies_out_of_bag: true, may_repeat, ..self }
    }

    /// Fits a calibration to the out-of-bag part of `votes`.
    pub fn calibration(&self, votes: &Votes, monitor: &Monitor) -> Result<Calibration> {
        let tally = votes.out_of_bag.as_ref().expect("a scope that calibrates has a tally");
        tally.calibration(&self.fitter.sample, monitor)
    }

    /// The out-of-bag figures of `votes`, unless they were not tallied or a training row repeats.
    pub fn out_of_bag(&self, votes: &Votes) -> Option<OutOfBag> {
        let tally = votes.out_of_bag.as_ref().filter(|_| !self.may_repeat)?;
        Some(tally.figures(self.fitter.rows()))
    }

    pub fn predicts_rows(&self) -> bool {
        self.predicted.is_some()
    }

    /// The votes of a model that has no trees yet.
    pub fn new_votes(&self, output: &Output) -> Result<Votes> {
        let (n_rows, width) = (self.data.dataset().n_rows(), output.width());
        let tally = self.tallies_out_of_bag.then(|| Tally::new(n_rows, width, self.follows_curve));
        Ok(Votes {
            output: output.clone(),
            n_trees: 0,
            out_of_bag: tally.transpose()?,
            sums: self.predicts_rows().then(|| vec![0.0; n_rows * width]),
        })
    }

    /// Adds each model's next trees to its votes. The models share their bags, so all that are
    /// given trees must have had the same number so far.
    pub fn add(&self, models: &mut [(&mut Votes, &[Tree])], monitor: &Monitor) -> Result<()> {
        /// A pass holds one bit for each row and tree, and at most this many.
        const MAX_BITS: usize = 1 << 28;
        let pass_size = (MAX_BITS / self.data.dataset().n_rows()).clamp(1, 1024);
        let pass_size = pass_size.max(parallel::n_threads());
        for first in (0..).step_by(pass_size) {
            let mut pass: Vec<_> = models
                .iter_mut()
                .filter(|(_, trees)| first < trees.len())
                .map(|(votes, trees)| {
                    (&mut **votes, &trees[first..trees.len().min(first + pass_size)])
                })
                .collect();
            if pass.is_empty() {
                break;
            }
            if self.predicts_rows() || self.tallies_out_of_bag {
                self.walk(&mut pass, monitor)?;
            }
            pass.iter_mut().for_each(|(votes, trees)| votes.n_trees += trees.len());
        }
        Ok(())
    }

    /// Makes one pass over the table.
    fn walk(&self, models: &mut [(&mut Votes, &[Tree])], monitor: &Monitor) -> Result<()> {
        let (source, sample) = (self.data.source(), &self.fitter.sample);
        let new_trees: Vec<_> =
            models.iter().map(|&(_, trees)| NewTrees::new(trees, self.follows_curve)).collect();
        let all_trees = new_trees.iter().flat_map(|new| new.trees);
        let traversal = Traversal::new(source, &self.fitter.schema, all_trees, monitor)?
            .within(self.span.clone());
        let left_out = if self.tallies_out_of_bag {
            let first = models[0].0.n_trees;
            let count = new_trees.iter().map(|new| new.trees.len()).max().unwrap_or(0);
            RowSet::left_out(
                sample,
                source.n_rows(),
                first..first + count,
                self.may_repeat,
                monitor,
            )?
        } else {
            Vec::new()
        };

        let mut parts: Vec<_> =
            models.iter_mut().map(|(votes, _)| votes.blocks(traversal.block_rows())).collect();
        let by_block = std::iter::repeat_with(move || {
            parts.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>()
        });
        traversal.for_each_block(by_block, |block, parts| {
            let mut predicted = Selection::default();
            if let Some(rows) = &self.predicted {
                block.select(rows, &mut predicted);
            }
            parts.into_iter().zip(&new_trees).try_for_each(|(votes, new)| {
                self.add_to_block(block, &predicted, &left_out, new, votes)
            })
        })?;

        for ((votes, _), new) in models.iter_mut().zip(new_trees) {
            if let Some(tally) = &mut votes.out_of_bag {
                tally.extend_curve(new.into_changes());
            }
        }
        Ok(())
    }

    /// Adds one model's new trees to its votes for one block. `left_out` has a set for each tree.
    fn add_to_block(
        &self,
        block: &mut Block<'_>,
        predicted: &Selection,
        left_out: &[RowSet],
        new: &NewTrees<'_>,
        mut votes: BlockVotes<'_>,
    ) -> Result<()> {
        let loss = Loss::new(&self.data.dataset().outcomes().target, &self.fitter.sample);
        let (first_row, is_tallied) = (block.rows().start, self.tallies_out_of_bag);
        let mut out_of_bag = Selection::default();
        for (index, tree) in new.trees.iter().enumerate() {
            let voter = Voter::new(tree, votes.output);
            let mut change = self.follows_curve.then_some(Totals::ZERO);
            if is_tallied {
                block.select(&left_out[index], &mut out_of_bag);
            }
            let mut add_out_of_bag = |reached: Reached<'_>| {
                let Some(tally) = &mut votes.out_of_bag else { return };
                tally.add(voter, reached);
                if let Some(change) = &mut change {
                    loss.update(first_row, reached, tally, change);
                }
            };
            // If the training rows are predicted, that walk serves the left-out ones too.
            if let Some(sums) = &mut votes.sums {
                block.walk_selected(tree, predicted, |reached| {
                    voter.add_votes(reached, sums);
                    if is_tallied && self.predicts_training_rows {
                        add_out_of_bag(reached.only(&out_of_bag));
                    }
                })?;
            }
            if is_tallied && !self.predicts_training_rows {
                block.walk_selected(tree, &out_of_bag, add_out_of_bag)?;
            }
            if let Some(change) = &change {
                new.changes[index].lock().expect("merging does not panic").merge(change);
            }
        }
        Ok(())
    }
}

/// The trees that one pass adds to one model.
struct NewTrees<'a> {
    trees: &'a [Tree],
    /// What each tree changes in the out-of-bag error, if the curve is followed. Every block adds
    /// its part.
    changes: Vec<Mutex<Totals>>,
}

impl<'a> NewTrees<'a> {
    fn new(trees: &'a [Tree], follows_curve: bool) -> Self {
        let n_changes = if follows_curve { trees.len() } else { 0 };
        Self { trees, changes: (0..n_changes).map(|_| Mutex::new(Totals::ZERO)).collect() }
    }

    fn into_changes(self) -> impl Iterator<Item = Totals> {
        self.changes.into_iter().map(|change| change.into_inner().expect("merging does not panic"))
    }
}
