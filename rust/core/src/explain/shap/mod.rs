//! Exact path-dependent TreeSHAP, in time proportional to nodes times quadrature points.
//!
//! Reveal each of a row's features with chance `t`, and let hidden ones follow the training
//! weight. A feature's Shapley value is the integral over `t` of what revealing it adds to the
//! expected prediction. That is a polynomial of degree below `d`, the most distinct features on
//! a path, so `d / 2` Gauss-Legendre points, rounded up, integrate it exactly.
//!
//! At a split node, let `r` be the right side's share of the weight, `z` the product of the shares
//! of the branches above that test the same feature, and `u = t + (1 - t) z`. Let `m` be `1 - r` if
//! the row goes right, `-r` if it goes left, and 0 if it failed one of those earlier tests. Then
//!
//! - a walk that has reached the node goes right with chance `r + m t / u`;
//! - the node adds `m z / u²`, times the chance of reaching it, times the right subtree's
//!   expectation less the left one's, to its feature's integrand.
//!
//! Chances multiply on the way down and expectations are averaged on the way up. Nothing is ever
//! divided out again, which is what keeps deep trees accurate.

mod quadrature;
mod sweep;
mod tour;

use std::ops::Range;

use fearless_simd::Simd;

use self::sweep::{LANES, MAX_POINTS, STRIP_ROWS, Strip, Sweep};
use self::tour::Tour;
use super::partition::test_block;
use super::sums::sum_in_groups;
use super::table::{MAX_CELLS, Table, used_columns};
use crate::data::Source;
use crate::forest::Forest;
use crate::limits::ensure_memory;
use crate::parallel::{self, chunks};
use crate::tree::{Output, Tree, routing};
use crate::{Monitor, Result, simd};

/// Each chunk plans every tree's tour anew, and this many rows make up for that cost.
const CHUNK_ROWS: usize = 8 * STRIP_ROWS;
const MAX_GROUPS: usize = 32;

/// The model's mean vote over the trees' training weight, for each output. A row's Shapley values
/// add up to its vote less this. Without a calibration, that vote is its prediction.
pub fn expected_value(forest: &Forest) -> Vec<f64> {
    let mut expected = vec![0.0; forest.n_outputs()];
    for voter in forest.predictor().voters() {
        let leaves = voter.tree.leaves();
        // Scaling by a power of two is exact, and keeps a weight times a vote from overflowing.
        let (total, exponent) = libm::frexp(leaves.total_weight());
        let mut sums = vec![0.0; expected.len()];
        for leaf in 0..leaves.count() {
            let weight = libm::scalbn(leaves.weight(leaf), -exponent);
            voter.for_each_vote(leaf, |output, value| sums[output] += weight * value);
        }
        expected.iter_mut().zip(sums).for_each(|(expected, sum)| *expected += sum / total);
    }
    forest.predictor().aggregation().finish(&mut expected);
    expected
}

/// Shapley values by row, feature and output. A row's values do not depend on the other rows.
///
/// Progress counts rows times trees.
pub fn shap_values(forest: &Forest, source: &dyn Source, monitor: &Monitor) -> Result<Vec<f64>> {
    let columns = used_columns(forest, source)?;
    let (n_rows, per_row) = (source.n_rows(), forest.schema.len() * forest.n_outputs());
    let len = n_rows.saturating_mul(per_row);

    // Each group of trees has sums of its own, so it should have several split nodes for each.
    let n_splits: usize = forest.trees.iter().map(Tree::n_splits).sum();
    let group_size = forest.trees.len().div_ceil((n_splits / per_row / 4).clamp(1, MAX_GROUPS));
    let chunk_rows = chunk_rows(n_rows, per_row, forest.trees.len().div_ceil(group_size));
    // Each thread holds a chunk's sums for one group of trees, and their running total.
    let n_numbers = len.saturating_add(2 * parallel::n_threads() * chunk_rows * per_row);
    ensure_memory(n_numbers.saturating_mul(size_of::<f64>()), "explain fewer rows at a time")?;
    let mut values = vec![0.0; len];
    let jobs = chunks(0..n_rows, chunk_rows).zip(values.chunks_mut(chunk_rows * per_row));
    parallel::map(jobs, |(rows, values)| {
        let table = Table::read(forest, source, &columns, rows);
        let layout = Layout::new(forest, table.n_rows());
        let sums = sum_in_groups(
            forest.trees.len(),
            group_size,
            layout.len(),
            |trees, sums| simd::run!(simd => add_trees(simd, forest, trees, &table, &layout, sums, monitor)),
        )?;
        layout.write(forest, &sums, values);
        Ok(())
    })?;
    Ok(values)
}

fn chunk_rows(n_rows: usize, per_row: usize, n_groups: usize) -> usize {
    let to_fill_threads = n_rows.div_ceil(parallel::n_threads().div_ceil(n_groups));
    let most = to_fill_threads.min(MAX_CELLS / per_row).clamp(1, CHUNK_ROWS);
    most.next_multiple_of(if most < STRIP_ROWS { LANES } else { STRIP_ROWS })
}

/// Where the classes' votes have a constant sum, the first class's values follow from the others'.
/// A blend keeps that sum constant only for two classes.
fn explained_outputs(forest: &Forest) -> Range<usize> {
    match &forest.output {
        Output::Value | Output::Several(_) => 0..forest.n_outputs(),
        Output::Classes { codes, .. } if forest.blend.is_some() && codes.len() != 2 => {
            0..codes.len()
        }
        Output::Classes { codes, .. } => 1..codes.len(),
    }
}

/// How a chunk's sums are laid out: by strip, feature, explained output, and row of the strip.
struct Layout {
    n_strips: usize,
    strip_rows: usize,
    per_strip: usize,
}

impl Layout {
    fn new(forest: &Forest, n_rows: usize) -> Self {
        let n_strips = n_rows.div_ceil(STRIP_ROWS);
        let strip_rows = n_rows.div_ceil(n_strips).next_multiple_of(LANES);
        let per_strip = forest.schema.len() * explained_outputs(forest).len() * strip_rows;
        Self { n_strips, strip_rows, per_strip }
    }

    fn len(&self) -> usize {
        self.n_strips * self.per_strip
    }

    fn write(&self, forest: &Forest, sums: &[f64], values: &mut [f64]) {
        let (n_outputs, explained) = (forest.n_outputs(), explained_outputs(forest));
        let aggregation = forest.predictor().aggregation();
        for (row, values) in values.chunks_mut(forest.schema.len() * n_outputs).enumerate() {
            let mut index = row / self.strip_rows * self.per_strip + row % self.strip_rows;
            for outputs in values.chunks_mut(n_outputs) {
                let (implied, outputs) = outputs.split_at_mut(explained.start);
                for value in outputs.iter_mut() {
                    *value = aggregation.contribution(sums[index]);
                    index += self.strip_rows;
                }
                implied.fill(outputs.iter().fold(0.0, |rest, value| rest - value));
            }
        }
    }
}

#[inline(always)]
fn add_trees<S: Simd>(
    simd: S,
    forest: &Forest,
    trees: Range<usize>,
    table: &Table,
    layout: &Layout,
    sums: &mut [f64],
    monitor: &Monitor,
) -> Result<()> {
    let mut tour = Tour::new(forest.schema.len());
    let mut sweep = Sweep::new(simd, layout.strip_rows / LANES);
    let mut rights = Vec::new();
    for voter in trees.map(|tree| forest.predictor().voter(tree)) {
        let tree = voter.tree;
        tour.plan(tree);
        let points = quadrature::points(tour.max_distinct.div_ceil(2).max(1));
        let per_sweep = points.len().div_ceil(points.len().div_ceil(MAX_POINTS));
        for (index, rows) in chunks(0..table.n_rows(), layout.strip_rows).enumerate() {
            find_rights(tree, table, rows.clone(), &mut rights);
            let strip = Strip { forest, voter, tour: &tour, rights: &rights };
            let sums = &mut sums[index * layout.per_strip..][..layout.per_strip];
            for points in points.chunks(per_sweep) {
                sweep.run(&strip, points, sums, monitor)?;
            }
            monitor.advance(rows.len());
        }
    }
    Ok(())
}

/// Lists, for each split node, which of at most 64 rows go right.
#[inline(always)]
fn find_rights(tree: &Tree, table: &Table, rows: Range<usize>, rights: &mut Vec<u64>) {
    rights.clear();
    for split_node in 0..tree.n_splits() {
        let split = tree.split(split_node);
        let keys = &table.column(split.feature)[rows.clone()];
        rights.push(routing!(tree, split, goes_right => test_block(keys, goes_right)));
    }
}
