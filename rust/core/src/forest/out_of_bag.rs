//! Predictions for training rows by the trees that never saw them.

use std::sync::Mutex;

use super::exact_sum::ExactSum;
use super::predict::{Blocks, add_votes};
use super::{Forest, Params, RowSet, Sample};
use crate::data::{Dataset, Source, Target};
use crate::limits::ensure_memory;
use crate::metrics::majority;
use crate::tree::{TILE_ROWS, Tree, Voting};
use crate::{Monitor, Result, ensure, parallel};

/// One entry per training row, in the order given.
#[derive(Clone, Debug, PartialEq)]
pub struct OutOfBag {
    /// Each row's outputs; NaN where `n_trees` is 0.
    pub values: Vec<f64>,
    pub n_trees: Vec<u32>,
    /// The weighted misclassification rate or mean squared error after each tree, over the rows
    /// left out so far.
    pub curve: Vec<f64>,
}

/// Out-of-bag sums for every row of the table, as trees are added.
#[derive(Debug)]
pub(crate) struct Tally {
    width: usize,
    sums: Vec<f64>,
    n_trees: Vec<u32>,
}

/// A part of a [`Tally`].
pub(crate) struct TallyRows<'a> {
    pub sums: &'a mut [f64],
    pub n_trees: &'a mut [u32],
}

impl Tally {
    pub fn new(n_rows: usize, width: usize) -> Result<Self> {
        ensure_memory(2 * n_rows * (8 * width + 4), "set oob_score=False")?;
        Ok(Self { width, sums: vec![0.0; n_rows * width], n_trees: vec![0; n_rows] })
    }

    pub fn chunks(&mut self, n_rows: usize) -> impl Iterator<Item = TallyRows<'_>> {
        let parts = self.sums.chunks_mut(n_rows * self.width).zip(self.n_trees.chunks_mut(n_rows));
        parts.map(|(sums, n_trees)| TallyRows { sums, n_trees })
    }

    pub fn finish(&self, training: Option<&[u32]>, curve: Vec<f64>) -> OutOfBag {
        let rows = (0..training.map_or(self.n_trees.len(), <[u32]>::len))
            .map(|place| training.map_or(place, |rows| rows[place] as usize));
        let mut values = Vec::with_capacity(rows.len() * self.width);
        for row in rows.clone() {
            values.extend(
                self.sums[row * self.width..][..self.width]
                    .iter()
                    .map(|sum| sum / f64::from(self.n_trees[row])),
            );
        }
        OutOfBag { values, n_trees: rows.map(|row| self.n_trees[row]).collect(), curve }
    }
}

impl TallyRows<'_> {
    /// Adds one tree's votes for `rows` of the tile that starts at `first`.
    #[inline(always)]
    pub fn add(
        &mut self,
        tree: &Tree,
        voting: Voting,
        first: usize,
        rows: &[u16],
        reached: &[u32; TILE_ROWS],
    ) {
        let width = self.sums.len() / self.n_trees.len();
        add_votes(tree, voting, rows, reached, width, &mut self.sums[first * width..]);
        rows.iter().for_each(|&row| self.n_trees[first + usize::from(row)] += 1);
    }
}

/// Whether out-of-bag figures exist for this sample. A row listed twice would be in the bag and
/// out of it at once.
pub(crate) fn has_out_of_bag(sample: &Sample, n_rows: usize) -> bool {
    let mut seen = vec![false; n_rows];
    sample.leaves_rows_out()
        && sample.rows().iter().all(|&row| !std::mem::replace(&mut seen[row as usize], true))
}

/// Follows the error as trees are added.
struct Curve<'a> {
    target: &'a Target,
    sample: &'a Sample,
}

/// The weighted loss and the weight of the rows left out so far, or a change in them. The sums are
/// exact, so they do not depend on how the rows are divided among threads.
#[derive(Clone)]
struct Totals {
    loss: ExactSum,
    weight: ExactSum,
}

impl Totals {
    const ZERO: Self = Self { loss: ExactSum::ZERO, weight: ExactSum::ZERO };

    fn merge(&mut self, other: &Self) {
        self.loss.merge(&other.loss);
        self.weight.merge(&other.weight);
    }
}

impl Curve<'_> {
    /// Updates the weighted `losses` of a tile's `rows`, which have just had a vote, and adds the
    /// difference to `change`.
    #[inline(always)]
    fn update(
        &self,
        first_row: usize,
        rows: &[u16],
        tally: TallyRows<'_>,
        losses: &mut [f64],
        change: &mut Totals,
    ) {
        let (classes, width) = (self.sample.classes(), self.sample.classes().len());
        for row in rows.iter().map(|&row| usize::from(row)) {
            let loss = match self.target {
                Target::Values(values) => {
                    let error =
                        tally.sums[row] / f64::from(tally.n_trees[row]) - values[first_row + row];
                    error * error
                }
                Target::Classes { codes, .. } => {
                    let votes = &tally.sums[row * width..][..width];
                    let leader = majority(votes.iter().copied());
                    f64::from(classes[leader] != codes[first_row + row])
                }
            };
            let weight = self.sample.weights().of_row((first_row + row) as u32);
            change.loss.remove(std::mem::replace(&mut losses[row], loss * weight));
            change.loss.add(loss * weight);
            if tally.n_trees[row] == 1 {
                change.weight.add(weight);
            }
        }
    }
}

impl Forest {
    /// `None` if no tree can leave a row out, or a training row is listed twice. The other
    /// arguments are those that the forest was fitted with.
    pub fn out_of_bag(
        &self,
        dataset: &Dataset,
        source: &dyn Source,
        training: Option<&[u32]>,
        params: &Params,
        monitor: &Monitor,
    ) -> Result<Option<OutOfBag>> {
        /// Bags are held for this many rows times trees at once.
        const MAX_BITS: usize = 1 << 28;
        let (n_rows, width) = (dataset.n_rows(), self.n_outputs());
        let sample = Sample::new(dataset.outcomes(), training, params)?;
        ensure!(
            sample.classes() == self.output.classes().unwrap_or_default()
                && source.n_rows() == n_rows,
            "the forest was fitted on other rows"
        );
        if !has_out_of_bag(&sample, n_rows) {
            return Ok(None);
        }
        let blocks = Blocks::new(source, &self.schema, self.trees.iter())?;
        let curve = Curve { target: &dataset.outcomes().target, sample: &sample };
        let (mut tally, mut losses) = (Tally::new(n_rows, width)?, vec![0.0; n_rows]);
        let (mut totals, mut errors) = (Totals::ZERO, Vec::new());
        let wave = (MAX_BITS / n_rows).clamp(1, 1024).max(parallel::n_threads());
        for (first_tree, trees) in (0..).step_by(wave).zip(self.trees.chunks(wave)) {
            let left_out =
                RowSet::left_out(&sample, n_rows, first_tree..first_tree + trees.len(), monitor)?;
            let work = blocks
                .ranges()
                .zip(tally.chunks(blocks.block_rows))
                .zip(losses.chunks_mut(blocks.block_rows));
            let changes: Vec<_> = trees.iter().map(|_| Mutex::new(Totals::ZERO)).collect();
            parallel::map_with(work, Vec::new, |tiles, ((block, mut tally), losses)| {
                blocks.read(block.clone(), tiles);
                let (mut list, mut reached) = ([0; TILE_ROWS], [0; TILE_ROWS]);
                for ((tree, left_out), shared) in trees.iter().zip(&left_out).zip(&changes) {
                    monitor.check()?;
                    tree.prefetch_for(block.len() / 3);
                    let mut change = Totals::ZERO;
                    for (tile, range) in tiles.iter_mut().zip(blocks.tiles(block.clone())) {
                        let (first_row, first) = (range.start, range.start - block.start);
                        let rows = left_out.within(range, &mut list);
                        tile.leaves(tree, rows, &mut reached);
                        tally.add(tree, self.output.voting(), first, rows, &reached);
                        let tally = TallyRows {
                            sums: &mut tally.sums[first * width..],
                            n_trees: &mut tally.n_trees[first..],
                        };
                        curve.update(first_row, rows, tally, &mut losses[first..], &mut change);
                    }
                    shared.lock().expect("merging does not panic").merge(&change);
                }
                Ok(())
            })?;
            for change in changes {
                totals.merge(&change.into_inner().expect("merging does not panic"));
                errors.push(totals.loss.ratio(&totals.weight));
            }
        }
        Ok(Some(tally.finish(training, errors)))
    }
}
