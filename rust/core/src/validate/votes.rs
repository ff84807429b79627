//! The running sums of one fold's models. One walk of a row serves its held-out, training and
//! out-of-bag prediction.

use std::ops::Range;

use super::{Fold, Wanted};
use crate::data::{Source, Target};
use crate::forest::{Blocks, Fitter, OutOfBag, Params, RowSet, Tally, add_votes};
use crate::limits::ensure_memory;
use crate::tree::{TILE_ROWS, Tree};
use crate::{Monitor, Result, parallel};

pub struct Votes<'a> {
    fitter: &'a Fitter<'a>,
    models: &'a [&'a Params],
    /// The rows that every tree predicts.
    rows: RowSet,
    includes_training_rows: bool,
    /// From the fold's first row to its last. A window of a long table reads no more.
    span: Range<usize>,
    width: usize,
    /// By model, then by row of the table.
    sums: Vec<Vec<f64>>,
    /// By model, or empty.
    tallies: Vec<Tally>,
}

impl<'a> Votes<'a> {
    pub fn new(
        fitter: &'a Fitter<'a>,
        fold: Fold<'_>,
        models: &'a [&'a Params],
        wanted: Wanted,
    ) -> Result<Self> {
        let (n_rows, width) = (fitter.dataset.n_rows(), fitter.sample.classes().len().max(1));
        ensure_memory(n_rows * width * models.len() * 32, "validate fewer candidates at a time")?;
        let training = if wanted.train { fold.train } else { &[] };
        let n_tallies = if wanted.out_of_bag { models.len() } else { 0 };
        let rows = fold.train.iter().chain(fold.test).map(|&row| row as usize);
        Ok(Self {
            span: rows.clone().min().unwrap_or(0)..rows.max().map_or(0, |last| last + 1),
            fitter,
            models,
            rows: RowSet::new(n_rows, fold.test.iter().chain(training).copied()),
            includes_training_rows: wanted.train,
            width,
            sums: vec![vec![0.0; n_rows * width]; models.len()],
            tallies: (0..n_tallies).map(|_| Tally::new(n_rows, width)).collect::<Result<_>>()?,
        })
    }

    /// Adds each model's `grown` trees, which are the first of those numbered `trees`.
    pub fn add(
        &mut self,
        source: &dyn Source,
        grown: &[Vec<Tree>],
        trees: Range<usize>,
        monitor: &Monitor,
    ) -> Result<()> {
        let Self { fitter, models, ref rows, ref span, includes_training_rows, width, .. } = *self;
        let blocks = Blocks::new(source, &fitter.schema, grown.iter().flatten())?;
        let bagged = if self.tallies.is_empty() { 0..0 } else { trees };
        let left_out = RowSet::left_out(&fitter.sample, source.n_rows(), bagged, monitor)?;
        let mut sums: Vec<_> =
            self.sums.iter_mut().map(|sums| sums.chunks_mut(blocks.block_rows * width)).collect();
        let mut tallies: Vec<_> =
            self.tallies.iter_mut().map(|tally| tally.chunks(blocks.block_rows)).collect();
        let work = blocks.ranges().map(|block| {
            let sums: Vec<_> = sums.iter_mut().filter_map(Iterator::next).collect();
            (block, sums, tallies.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>())
        });
        let work = work.filter(|(block, ..)| block.start < span.end && span.start < block.end);
        parallel::map_with(work, Vec::new, |tiles, (block, mut sums, mut tallies)| {
            blocks.read(block.clone(), tiles);
            let (mut list, mut reached) = ([0; TILE_ROWS], [0; TILE_ROWS]);
            let lists: Vec<_> = blocks
                .tiles(block.clone())
                .map(|tile| rows.within(tile, &mut list).to_vec())
                .collect();
            let n_walked = lists.iter().map(Vec::len).sum();
            for (model, trees) in grown.iter().enumerate() {
                let voting = models[model].voting;
                for (index, tree) in trees.iter().enumerate() {
                    monitor.check()?;
                    tree.prefetch_for(n_walked);
                    for ((tile, range), rows) in
                        tiles.iter_mut().zip(blocks.tiles(block.clone())).zip(&lists)
                    {
                        let first = range.start - block.start;
                        tile.leaves(tree, rows, &mut reached);
                        add_votes(
                            tree,
                            voting,
                            rows,
                            &reached,
                            width,
                            &mut sums[model][first * width..],
                        );
                        if let Some(tally) = tallies.get_mut(model) {
                            let rows = left_out[index].within(range, &mut list);
                            if !includes_training_rows {
                                tile.leaves(tree, rows, &mut reached);
                            }
                            tally.add(tree, voting, first, rows, &reached);
                        }
                    }
                }
            }
            Ok(())
        })
        .map(drop)
    }

    pub fn predictions(&self, model: usize, rows: &[u32], n_trees: usize) -> Vec<f64> {
        let mut means = Vec::with_capacity(rows.len() * self.width);
        for &row in rows {
            means.extend(
                self.sums[model][row as usize * self.width..][..self.width]
                    .iter()
                    .map(|sum| sum / n_trees as f64),
            );
        }
        self.pad(means)
    }

    pub fn out_of_bag(&self, model: usize, training: &[u32]) -> Option<OutOfBag> {
        self.tallies.get(model).map(|tally| tally.finish(Some(training), Vec::new()))
    }

    /// Gives probability 0 to the dataset's classes that the training rows lack.
    pub fn pad(&self, predictions: Vec<f64>) -> Vec<f64> {
        let Target::Classes { n_classes, .. } = self.fitter.dataset.outcomes().target else {
            return predictions;
        };
        if n_classes == self.width {
            return predictions;
        }
        let mut padded = Vec::with_capacity(predictions.len() / self.width * n_classes);
        for known in predictions.chunks(self.width) {
            let start = padded.len();
            padded.resize(start + n_classes, if known[0].is_nan() { f64::NAN } else { 0.0 });
            self.fitter
                .sample
                .classes()
                .iter()
                .zip(known)
                .for_each(|(&class, &share)| padded[start + class as usize] = share);
        }
        padded
    }
}
