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
use super::shared_walk::{Member, SharedWalk, share_walks};
use crate::predict::{
    Aggregation, Block, Calibration, Reached, RowSet, Selection, TILE_ROWS, Traversal, Voter,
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

    /// Adds each model's next trees to its votes. The models must share their growth, and all
    /// that are given trees must have had the same number so far.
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
        let n_trees = models.iter().map(|(_, trees)| trees.len()).max().unwrap_or(0);
        let all_trees: Vec<&[Tree]> = models.iter().map(|&(_, trees)| trees).collect();
        let walks = parallel::map(0..n_trees, |index| {
            Ok(share_walks(
                (0..).zip(&all_trees).filter_map(|(model, trees)| Some((model, trees.get(index)?))),
            ))
        })?;
        let walked = walks.iter().flatten().map(|walk| walk.tree);
        let traversal =
            Traversal::new(source, &self.fitter.schema, walked, monitor)?.within(self.span.clone());
        let first = models[0].0.n_trees;
        let left_out = match self.tallies_out_of_bag {
            true => RowSet::left_out(
                sample,
                source.n_rows(),
                first..first + n_trees,
                self.may_repeat,
                monitor,
            )?,
            false => Vec::new(),
        };
        let new_changes = |trees: &&[Tree]| {
            trees.iter().filter(|_| self.follows_curve).map(|_| Mutex::new(Totals::ZERO)).collect()
        };
        let pass = Pass { walks, left_out, changes: all_trees.iter().map(new_changes).collect() };

        let mut parts: Vec<_> =
            models.iter_mut().map(|(votes, _)| votes.blocks(traversal.block_rows())).collect();
        let by_block = std::iter::repeat_with(move || {
            parts.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>()
        });
        traversal.for_each_block(by_block, |block, mut parts| {
            self.add_to_block(block, &pass, &mut parts)
        })?;

        for ((votes, _), changes) in models.iter_mut().zip(pass.changes) {
            if let Some(tally) = &mut votes.out_of_bag {
                tally.extend_curve(
                    changes
                        .into_iter()
                        .map(|change| change.into_inner().expect("merging does not panic")),
                );
            }
        }
        Ok(())
    }

    /// Adds the trees of a pass to each model's votes for one block.
    fn add_to_block(
        &self,
        block: &mut Block<'_>,
        pass: &Pass<'_>,
        votes: &mut [BlockVotes<'_>],
    ) -> Result<()> {
        let loss = Loss::new(&self.data.dataset().outcomes().target, &self.fitter.sample);
        let (first_row, is_tallied) = (block.rows().start, self.tallies_out_of_bag);
        let (mut predicted, mut out_of_bag) = (Selection::default(), Selection::default());
        if let Some(rows) = &self.predicted {
            block.select(rows, &mut predicted);
        }
        let (mut changes, mut mapped) = (Vec::new(), [0; TILE_ROWS]);
        for (index, walks) in pass.walks.iter().enumerate() {
            if is_tallied {
                block.select(&pass.left_out[index], &mut out_of_bag);
            }
            changes.resize(if self.follows_curve { votes.len() } else { 0 }, Totals::ZERO);
            for walk in walks {
                let mut add = |reached: Reached<'_>, predicts: bool, tallies: bool| {
                    for Member { model, tree, leaves } in &walk.members {
                        let reached = leaves
                            .as_ref()
                            .map_or(reached, |leaves| reached.mapped(leaves, &mut mapped));
                        let BlockVotes { output, sums, out_of_bag: tally } = &mut votes[*model];
                        let voter = Voter::new(tree, output);
                        if let (true, Some(sums)) = (predicts, sums) {
                            voter.add_votes(reached, sums);
                        }
                        if let (true, Some(tally)) = (tallies, tally) {
                            let reached = reached.only(&out_of_bag);
                            tally.add(voter, reached);
                            if let Some(change) = changes.get_mut(*model) {
                                loss.update(first_row, reached, tally, change);
                            }
                        }
                    }
                };
                // If the training rows are predicted, that walk serves the left-out ones too.
                if self.predicts_rows() {
                    let tallies = is_tallied && self.predicts_training_rows;
                    block.walk_selected(walk.tree, &predicted, |reached| {
                        add(reached, true, tallies)
                    })?;
                }
                if is_tallied && !self.predicts_training_rows {
                    block.walk_selected(walk.tree, &out_of_bag, |reached| {
                        add(reached, false, true)
                    })?;
                }
            }
            for (change, totals) in changes.drain(..).zip(&pass.changes) {
                if let Some(total) = totals.get(index) {
                    total.lock().expect("merging does not panic").merge(&change);
                }
            }
        }
        Ok(())
    }
}

/// What one pass over the table adds, by the index of the tree.
struct Pass<'a> {
    walks: Vec<Vec<SharedWalk<'a>>>,
    /// The rows that each tree left out, if they are tallied.
    left_out: Vec<RowSet>,
    /// For each model, what each tree changes in the out-of-bag error, if the curve is followed.
    /// Every block adds its part.
    changes: Vec<Vec<Mutex<Totals>>>,
}
