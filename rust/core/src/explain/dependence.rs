//! Partial dependence: the mean prediction when one feature is set to each value of a grid.

use std::cmp::Reverse;

use super::partition::{cut, partition};
use super::sums::sum_in_groups;
use super::table::{Table, read_column, rows_per_table, used_columns};
use crate::data::{Feature, Key, MISSING, Source, UNSEEN};
use crate::forest::Forest;
use crate::limits::ensure_memory;
use crate::parallel::chunks;
use crate::predict::Voter;
use crate::tree::{Child, routing};
use crate::{Monitor, Result, ensure};

/// Rows of `source` whose values of `feature` make a grid, in ascending order.
///
/// If there are more than `size` distinct values, it takes the most common levels, or ordered
/// values spread like quantiles. Levels that the forest does not know are left out. A row with a
/// missing value comes last, if there is one.
pub fn grid_rows(
    forest: &Forest,
    source: &dyn Source,
    feature: usize,
    size: usize,
) -> Result<Vec<usize>> {
    check(forest, source, feature)?;
    let keys = read_column(source, feature, &forest.schema[feature]);
    let is_categorical = matches!(forest.schema[feature], Feature::Categorical(_));
    let mut cells: Vec<(Key, usize)> = keys.iter().copied().zip(0..).collect();
    cells.retain(|&(key, _)| key != MISSING && !(is_categorical && key == UNSEEN));
    cells.sort_unstable();
    let mut runs: Vec<_> = cells.chunk_by(|a, b| a.0 == b.0).collect();
    if runs.len() > size && is_categorical {
        runs.sort_by_key(|run| Reverse(run.len()));
        runs.truncate(size);
        runs.sort_unstable_by_key(|run| run[0]);
    } else if runs.len() > size {
        // Half of the spacing follows the rows and half the distinct values, so that a column
        // that is nearly all one value keeps that value and the others too.
        let (per_row, per_value) = (0.5 / cells.len() as f64, 0.5 / runs.len() as f64);
        let mut covered = 0.0;
        runs.retain(|run| {
            let before = covered;
            covered += (run.len() as f64 * per_row + per_value) * size as f64;
            f64::round(covered) > f64::round(before)
        });
    }
    let missing = keys.iter().position(|&key| key == MISSING);
    Ok(runs.iter().map(|run| run[0].1).chain(missing).collect())
}

/// The mean prediction over the rows of `source`, by value and output, with `feature` set to
/// each value in the one column of `grid`.
///
/// Progress counts rows times trees.
pub fn partial_dependence(
    forest: &Forest,
    source: &dyn Source,
    feature: usize,
    grid: &dyn Source,
    monitor: &Monitor,
) -> Result<Vec<f64>> {
    check(forest, source, feature)?;
    ensure!(grid.n_features() == 1, "a grid has one column, not {}", grid.n_features());
    ensure!(grid.n_rows() > 0, "there are no values to set the feature to; pass some as values=");
    let len = grid.n_rows() * forest.n_outputs();
    ensure_memory(3 * len * size_of::<f64>(), "ask for fewer values")?;
    let grid = read_column(grid, 0, &forest.schema[feature]);
    let columns = used_columns(forest, source)?;
    let job = Job { forest, source, columns: &columns, feature, grid: &grid, monitor };
    match forest.calibration {
        None => job.mean_by_tree(),
        Some(_) => job.mean_by_row(),
    }
}

fn check(forest: &Forest, source: &dyn Source, feature: usize) -> Result<()> {
    ensure!(
        feature < forest.schema.len().min(source.n_features()),
        "there is no feature number {feature}"
    );
    ensure!(source.n_rows() > 0, "X has no rows; partial dependence is a mean over rows");
    Ok(())
}

struct Job<'a> {
    forest: &'a Forest,
    source: &'a dyn Source,
    columns: &'a [u32],
    feature: usize,
    grid: &'a [Key],
    monitor: &'a Monitor,
}

impl Job<'_> {
    /// The prediction is linear in the trees' votes, so a leaf can count all its rows at once.
    fn mean_by_tree(&self) -> Result<Vec<f64>> {
        let Self { forest, source, columns, .. } = *self;
        let (predictor, n_outputs) = (forest.predictor(), forest.n_outputs());
        let mut totals = vec![0.0; self.grid.len() * n_outputs];
        for rows in chunks(0..source.n_rows(), rows_per_table(forest.schema.len())) {
            let table = Table::read(forest, source, columns, rows);
            let sums = sum_in_groups(forest.trees.len(), 1, totals.len(), |trees, sums| {
                trees.map(|tree| predictor.voter(tree)).try_for_each(|voter| {
                    self.for_each_vote(voter, &table, |rows, values, output, vote| {
                        let term = vote * rows.len() as f64;
                        values.iter().for_each(|value| sums[value * n_outputs + output] += term);
                    })
                })
            })?;
            totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
        }
        predictor.aggregation().over_rows(source.n_rows()).finish(&mut totals);
        Ok(totals)
    }

    /// A calibration is not linear, so each row needs its own votes for every value.
    fn mean_by_row(&self) -> Result<Vec<f64>> {
        /// The sums of one group of rows stay in the cache if there are no more than this many.
        const MAX_SUMS: usize = 1 << 16;
        let Self { forest, source, columns, .. } = *self;
        let (predictor, n_outputs) = (forest.predictor(), forest.n_outputs());
        let per_row = self.grid.len() * n_outputs;
        let group_size = (MAX_SUMS / per_row).clamp(1, rows_per_table(forest.schema.len()));
        let mut totals = sum_in_groups(source.n_rows(), group_size, per_row, |rows, totals| {
            let mut sums = vec![0.0; rows.len() * per_row];
            let table = Table::read(forest, source, columns, rows);
            for voter in predictor.voters() {
                self.for_each_vote(voter, &table, |rows, values, output, vote| {
                    for &row in rows {
                        let sums = &mut sums[row as usize * per_row + output..];
                        values.iter().for_each(|value| sums[value * n_outputs] += vote);
                    }
                })?;
            }
            predictor.finish(&mut sums);
            for predictions in sums.chunks(per_row) {
                totals.iter_mut().zip(predictions).for_each(|(total, part)| *total += part);
            }
            Ok(())
        })?;
        totals.iter_mut().for_each(|total| *total /= source.n_rows() as f64);
        Ok(totals)
    }

    /// Calls `visit` with some rows, some values, an output, and the vote of their leaf for it.
    ///
    /// The rows and the grid's values go down the tree together. A split on the feature divides
    /// the values and sends every row both ways. Any other split divides the rows. Each leaf is
    /// thus visited once, with exactly the rows and the values whose every pair ends there.
    fn for_each_vote(
        &self,
        voter: Voter<'_>,
        table: &Table,
        mut visit: impl FnMut(&[u32], &[usize], usize, f64),
    ) -> Result<()> {
        let tree = voter.tree;
        let mut rows: Vec<u32> = (0..table.n_rows() as u32).collect();
        let mut values: Vec<usize> = (0..self.grid.len()).collect();
        let mut pending = vec![(tree.root(), 0..rows.len(), 0..values.len())];
        while let Some((node, row_span, value_span)) = pending.pop() {
            let (rows, values) = (&mut rows[row_span.clone()], &mut values[value_span.clone()]);
            let split_node = match node {
                _ if rows.is_empty() || values.is_empty() => continue,
                Child::Split(split_node) => split_node,
                Child::Leaf(leaf) => {
                    voter.for_each_vote(leaf, |output, vote| visit(rows, values, output, vote));
                    continue;
                }
            };
            self.monitor.check()?;
            let split = tree.split(split_node);
            let ([left_rows, right_rows], [left_values, right_values]);
            if split.feature == self.feature {
                let n_left = routing!(tree, split, goes_right => {
                    partition(values, |value| goes_right(self.grid[value]))
                });
                [left_rows, right_rows] = [row_span.clone(), row_span];
                [left_values, right_values] = cut(value_span, n_left);
            } else {
                let keys = table.column(split.feature);
                let n_left = routing!(tree, split, goes_right => {
                    partition(rows, |row| goes_right(keys[row as usize]))
                });
                [left_rows, right_rows] = cut(row_span, n_left);
                [left_values, right_values] = [value_span.clone(), value_span];
            }
            pending.push((tree.child(split_node, true), right_rows, right_values));
            pending.push((tree.child(split_node, false), left_rows, left_values));
        }
        self.monitor.advance(rows.len());
        Ok(())
    }
}
