//! Partial dependence: the mean prediction when some features are set to each point of a grid.

use std::cmp::Reverse;
use std::ops::Range;

use super::partition::{cut, partition};
use super::sums::sum_in_groups;
use super::table::{Table, read_column, rows_per_table, used_columns};
use crate::data::{Feature, Key, MISSING, Source, UNSEEN};
use crate::forest::Forest;
use crate::limits::ensure_memory;
use crate::parallel::{self, chunks};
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

/// A feature, and a source whose one column holds the values to set it to.
pub type Axis<'a> = (usize, &'a dyn Source);

/// The mean prediction over the rows of `source`, by point and output. The points are all
/// combinations of the values of `axes`, with the last axis varying fastest.
///
/// Progress counts rows times trees.
pub fn partial_dependence(
    forest: &Forest,
    source: &dyn Source,
    axes: &[Axis<'_>],
    monitor: &Monitor,
) -> Result<Vec<f64>> {
    let job = Job::new(forest, source, axes, monitor)?;
    match forest.calibration {
        None => job.mean_by_tree(),
        Some(_) => job.mean_by_row(),
    }
}

/// As [`partial_dependence`], but by row, point and output, with no mean taken.
pub fn individual_dependence(
    forest: &Forest,
    source: &dyn Source,
    axes: &[Axis<'_>],
    monitor: &Monitor,
) -> Result<Vec<f64>> {
    let job = Job::new(forest, source, axes, monitor)?;
    // The caller adds a row and a value to each point, and may copy the whole.
    let n_words = (job.n_points * (forest.n_outputs() + 3)).saturating_mul(source.n_rows());
    ensure_memory(n_words.saturating_mul(2 * size_of::<f64>()), "ask for fewer rows or values")?;
    let groups = chunks(0..source.n_rows(), job.group_size());
    Ok(parallel::map(groups, |rows| job.predict(rows))?.concat())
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
    columns: Vec<u32>,
    /// Each feature that is set, with its key at each point.
    grid: Vec<(usize, Vec<Key>)>,
    n_points: usize,
    monitor: &'a Monitor,
}

impl<'a> Job<'a> {
    fn new(
        forest: &'a Forest,
        source: &'a dyn Source,
        axes: &[Axis<'_>],
        monitor: &'a Monitor,
    ) -> Result<Self> {
        let n_points =
            axes.iter().map(|(_, values)| values.n_rows()).fold(1, usize::saturating_mul);
        ensure!(n_points > 0, "there are no values to set the feature to; pass some as values=");
        let per_point = (3 * forest.n_outputs() + 4 * axes.len()) * size_of::<f64>();
        ensure_memory(n_points.saturating_mul(per_point), "ask for fewer values")?;
        let (mut grid, mut run) = (Vec::new(), n_points);
        for &(feature, values) in axes {
            check(forest, source, feature)?;
            ensure!(values.n_features() == 1, "a grid has one column, not {}", values.n_features());
            let keys = read_column(values, 0, &forest.schema[feature]);
            run /= keys.len();
            grid.push((
                feature,
                (0..n_points).map(|point| keys[point / run % keys.len()]).collect(),
            ));
        }
        Ok(Self { forest, source, columns: used_columns(forest, source)?, grid, n_points, monitor })
    }

    /// The prediction is linear in the trees' votes, so a leaf can count all its rows at once.
    fn mean_by_tree(&self) -> Result<Vec<f64>> {
        let Self { forest, source, ref columns, .. } = *self;
        let (predictor, n_outputs) = (forest.predictor(), forest.n_outputs());
        let mut totals = vec![0.0; self.n_points * n_outputs];
        for rows in chunks(0..source.n_rows(), rows_per_table(forest.schema.len())) {
            let table = Table::read(forest, source, columns, rows);
            let sums = sum_in_groups(forest.trees.len(), 1, totals.len(), |trees, sums| {
                trees.map(|tree| predictor.voter(tree)).try_for_each(|voter| {
                    self.for_each_vote(voter, &table, |rows, points, output, vote| {
                        let term = vote * rows.len() as f64;
                        points.iter().for_each(|point| sums[point * n_outputs + output] += term);
                    })
                })
            })?;
            totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
        }
        predictor.aggregation().over_rows(source.n_rows()).finish(&mut totals);
        Ok(totals)
    }

    /// A calibration is not linear, so each row needs its own votes for every point.
    fn mean_by_row(&self) -> Result<Vec<f64>> {
        let (n_rows, per_row) = (self.source.n_rows(), self.n_points * self.forest.n_outputs());
        let mut totals = sum_in_groups(n_rows, self.group_size(), per_row, |rows, totals| {
            for predictions in self.predict(rows)?.chunks(per_row) {
                totals.iter_mut().zip(predictions).for_each(|(total, part)| *total += part);
            }
            Ok(())
        })?;
        totals.iter_mut().for_each(|total| *total /= n_rows as f64);
        Ok(totals)
    }

    /// How many rows to [`Self::predict`] at once.
    fn group_size(&self) -> usize {
        /// The sums of one group of rows stay in the cache if there are no more than this many.
        const MAX_SUMS: usize = 1 << 16;
        let per_row = self.n_points * self.forest.n_outputs();
        (MAX_SUMS / per_row).clamp(1, rows_per_table(self.forest.schema.len()))
    }

    /// The predictions of some rows, by row, point and output.
    fn predict(&self, rows: Range<usize>) -> Result<Vec<f64>> {
        let (predictor, n_outputs) = (self.forest.predictor(), self.forest.n_outputs());
        let per_row = self.n_points * n_outputs;
        let mut sums = vec![0.0; rows.len() * per_row];
        let table = Table::read(self.forest, self.source, &self.columns, rows);
        for voter in predictor.voters() {
            self.for_each_vote(voter, &table, |rows, points, output, vote| {
                for &row in rows {
                    let sums = &mut sums[row as usize * per_row + output..];
                    points.iter().for_each(|point| sums[point * n_outputs] += vote);
                }
            })?;
        }
        predictor.finish(&mut sums);
        Ok(sums)
    }

    /// Calls `visit` with some rows, some points, an output, and the vote of their leaf for it.
    ///
    /// The rows and the grid's points go down the tree together. A split on one of its features divides
    /// the points and sends every row both ways. Any other split divides the rows. Each leaf is
    /// thus visited once, with exactly the rows and the points whose every pair ends there.
    fn for_each_vote(
        &self,
        voter: Voter<'_>,
        table: &Table,
        mut visit: impl FnMut(&[u32], &[usize], usize, f64),
    ) -> Result<()> {
        let tree = voter.tree;
        let mut rows: Vec<u32> = (0..table.n_rows() as u32).collect();
        let mut points: Vec<usize> = (0..self.n_points).collect();
        let mut pending = vec![(tree.root(), 0..rows.len(), 0..points.len())];
        while let Some((node, row_span, point_span)) = pending.pop() {
            let (rows, points) = (&mut rows[row_span.clone()], &mut points[point_span.clone()]);
            let split_node = match node {
                _ if rows.is_empty() || points.is_empty() => continue,
                Child::Split(split_node) => split_node,
                Child::Leaf(leaf) => {
                    voter.for_each_vote(leaf, |output, vote| visit(rows, points, output, vote));
                    continue;
                }
            };
            self.monitor.check()?;
            let split = tree.split(split_node);
            let ([left_rows, right_rows], [left_points, right_points]);
            if let Some((_, keys)) = self.grid.iter().find(|(feature, _)| *feature == split.feature)
            {
                let n_left = routing!(tree, split, goes_right => {
                    partition(points, |point| goes_right(keys[point]))
                });
                [left_rows, right_rows] = [row_span.clone(), row_span];
                [left_points, right_points] = cut(point_span, n_left);
            } else {
                let keys = table.column(split.feature);
                let n_left = routing!(tree, split, goes_right => {
                    partition(rows, |row| goes_right(keys[row as usize]))
                });
                [left_rows, right_rows] = cut(row_span, n_left);
                [left_points, right_points] = [point_span.clone(), point_span];
            }
            pending.push((tree.child(split_node, true), right_rows, right_points));
            pending.push((tree.child(split_node, false), left_rows, left_points));
        }
        self.monitor.advance(rows.len());
        Ok(())
    }
}
