//! Meinshausen's quantile regression forest.
//!
//! Every training row is dropped down every tree, whether or not that tree drew it. A new row
//! weighs the training rows by how often, and how closely, they share its leaves: each tree
//! hands out one unit, divided among a leaf's rows in proportion to their own weights.

mod distribution;

use std::sync::Arc;

use self::distribution::Distribution;
use super::table::MAX_CELLS;
use crate::data::{Outcomes, Packed, RelativeWeights, Source, Target};
use crate::forest::Forest;
use crate::limits::{MAX_MAGNITUDE, MAX_ROWS, ensure_memory, ensure_memory_for_trees};
use crate::parallel::{self, side_by_side};
use crate::predict::Traversal;
use crate::tree::Output;
use crate::{Monitor, Result, ensure, simd};

/// A regression forest with the training targets in each of its leaves.
#[derive(Debug, PartialEq)]
pub struct Quantiles {
    forest: Arc<Forest>,
    /// The training targets in ascending order. A row's index here is called its rank.
    targets: Vec<f64>,
    weights: Option<Vec<f64>>,
    members: Vec<Members>,
}

/// One tree's training rows, by leaf and then by rank.
#[derive(Debug, PartialEq)]
struct Members {
    ranks: Vec<u32>,
    /// Where each leaf starts in `ranks`, and where the last one ends.
    starts: Vec<u32>,
}

impl Members {
    fn new(leaves: &Packed, n_leaves: usize) -> Result<Self> {
        let mut starts = vec![0; n_leaves + 1];
        for rank in 0..leaves.len() {
            let leaf = leaves.get(rank) as usize;
            ensure!(leaf < n_leaves, "a training row is in leaf {leaf} of a tree with {n_leaves}");
            starts[leaf] += 1;
        }
        ensure!(!starts[..n_leaves].contains(&0), "a leaf holds no training row");
        for leaf in 0..n_leaves {
            starts[leaf + 1] += starts[leaf];
        }
        // Filling each leaf from its end leaves the offsets at the starts.
        let mut ranks = vec![0; leaves.len()];
        for rank in (0..leaves.len()).rev() {
            let next = &mut starts[leaves.get(rank) as usize];
            *next -= 1;
            ranks[*next as usize] = rank as u32;
        }
        Ok(Self { ranks, starts })
    }

    #[inline(always)]
    fn span(&self, leaf: usize) -> [u32; 2] {
        [self.starts[leaf], self.starts[leaf + 1]]
    }
}

impl Quantiles {
    /// Drops the training rows of positive weight down the trees that were grown on them.
    /// `training` lists those rows of `source`, or is `None` for all.
    pub fn fit(
        forest: Arc<Forest>,
        source: &dyn Source,
        outcomes: &Outcomes,
        training: Option<&[u32]>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let n_rows = source.n_rows();
        let values = match &outcomes.target {
            Target::Values(values) => &values[..],
            Target::Classes { .. } | Target::Several { .. } => &[],
        };
        let mut rows = training.map_or_else(|| (0..n_rows as u32).collect(), <[u32]>::to_vec);
        ensure!(
            values.len() == n_rows && rows.iter().all(|&row| (row as usize) < n_rows),
            "quantiles need one numeric target for each training row"
        );
        rows.retain(|&row| outcomes.weight(row) > 0.0);
        let n_cells = n_rows.max(rows.len()).saturating_mul(forest.trees.len());
        Self::ensure_memory(&forest, n_cells, "use fewer trees, or store_quantiles=False")?;
        rows.sort_by(|&a, &b| values[a as usize].total_cmp(&values[b as usize]));

        let traversal = Traversal::new(source, &forest.schema, forest.trees.iter(), monitor)?;
        let mut by_tree = vec![vec![0; n_rows]; forest.trees.len()];
        let parts = by_tree.iter_mut().map(|leaves| leaves.chunks_mut(traversal.block_rows()));
        traversal.for_each_block(side_by_side(parts), |block, parts| {
            forest.trees.iter().zip(parts).try_for_each(|(tree, leaves)| {
                block.walk(tree, |reached| {
                    reached.iter().for_each(|(row, leaf)| leaves[row] = leaf as u32);
                })
            })
        })?;
        let leaves = parallel::map(by_tree, |leaves| {
            monitor.check()?;
            Ok(Packed::new(&gather(&leaves, &rows)))
        })?;
        let weights = RelativeWeights::of(outcomes, rows.iter().copied());
        let weights = weights.multiples().map(|multiples| gather(multiples, &rows));
        Self::new(Arc::clone(&forest), gather(values, &rows), weights, &leaves)
    }

    /// Checks that there is memory to index `n_cells`, which is training rows times trees.
    pub(crate) fn ensure_memory(forest: &Forest, n_cells: usize, remedy: &str) -> Result<()> {
        ensure_memory_for_trees(forest.trees.len(), n_cells.saturating_mul(12), remedy)
    }

    /// Checks and indexes the parts. `leaves` holds, for each tree, the leaf of each target.
    pub fn new(
        forest: Arc<Forest>,
        targets: Vec<f64>,
        weights: Option<Vec<f64>>,
        leaves: &[Packed],
    ) -> Result<Self> {
        let n_rows = targets.len();
        ensure!(forest.output == Output::Value, "only a regression forest has quantiles");
        ensure!(
            n_rows <= MAX_ROWS && targets.is_sorted() && targets.iter().all(|y| y.is_finite()),
            "the training targets are not finite and in ascending order"
        );
        let is_weight = |&weight: &f64| weight > 0.0 && weight <= MAX_MAGNITUDE;
        ensure!(
            weights.as_ref().is_none_or(|all| all.len() == n_rows && all.iter().all(is_weight)),
            "the training rows do not each have a positive weight"
        );
        ensure!(
            leaves.len() == forest.trees.len() && leaves.iter().all(|tree| tree.len() == n_rows),
            "the training rows do not each have a leaf in every tree"
        );
        let members = parallel::map(forest.trees.iter().zip(leaves), |(tree, leaves)| {
            Members::new(leaves, tree.leaves().count())
        })?;
        Ok(Self { forest, targets, weights, members })
    }

    pub fn targets(&self) -> &[f64] {
        &self.targets
    }

    pub fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref()
    }

    /// The leaf of each target in one tree.
    pub fn leaves(&self, tree: usize) -> Packed {
        let members = &self.members[tree];
        let mut leaves = vec![0; self.targets.len()];
        for leaf in 0..members.starts.len() - 1 {
            let [start, end] = members.span(leaf);
            members.ranks[start as usize..end as usize]
                .iter()
                .for_each(|&rank| leaves[rank as usize] = leaf as u32);
        }
        Packed::new(&leaves)
    }

    /// Roughly the nanoseconds that [`Self::predict`] takes per row.
    pub fn cost_per_row(&self) -> usize {
        self.members.iter().map(|tree| 20 + 4 * tree.ranks.len() / tree.starts.len()).sum()
    }

    /// For each row and each of `levels`, the smallest training target at which the row's weights
    /// add up to that level.
    ///
    /// Progress counts rows times trees.
    pub fn predict(
        &self,
        source: &dyn Source,
        levels: &[f64],
        monitor: &Monitor,
    ) -> Result<Vec<f64>> {
        let (forest, n_trees) = (&self.forest, self.members.len());
        let traversal = Traversal::new(source, &forest.schema, forest.trees.iter(), monitor)?
            .with_blocks_of_at_most(MAX_CELLS / 2 / n_trees);
        ensure!(!levels.is_empty(), "quantiles is empty; give one or more, such as [0.05, 0.95]");
        for level in levels {
            ensure!((0.0..=1.0).contains(level), "quantiles must be from 0 to 1, not {level}");
        }
        let len = source.n_rows().saturating_mul(levels.len());
        ensure_memory(len.saturating_mul(size_of::<f64>()), "predict fewer rows at a time")?;
        let goals = self.goals(levels);
        let mut quantiles = vec![0.0; len];
        let parts = quantiles.chunks_mut(traversal.block_rows() * levels.len());
        let scratch = || (Distribution::new(self.targets.len()), vec![]);
        traversal.for_each_block_with(
            parts,
            scratch,
            |(distribution, spans), block, quantiles| {
                let rows = block.rows();
                spans.resize(rows.len() * n_trees, [0; 2]);
                let trees = self.forest.trees.iter().zip(&self.members);
                for ((tree, members), spans) in trees.zip(spans.chunks_mut(rows.len())) {
                    if 16 * rows.len() >= members.starts.len() {
                        simd::prefetch_all(&members.starts);
                    }
                    block.walk(tree, |reached| {
                        reached.iter().for_each(|(row, leaf)| spans[row] = members.span(leaf));
                    })?;
                }
                for (row, quantiles) in quantiles.chunks_mut(levels.len()).enumerate() {
                    monitor.check()?;
                    for (members, spans) in self.members.iter().zip(spans.chunks_exact(rows.len()))
                    {
                        if let Some(&[ahead, _]) = spans.get(row + 1) {
                            simd::prefetch(members.ranks.as_ptr().wrapping_add(ahead as usize));
                        }
                        let [start, end] = spans[row].map(|index| index as usize);
                        self.weigh(
                            members.ranks[start] as usize,
                            &members.ranks[start + 1..end],
                            distribution,
                        );
                    }
                    self.read_off(distribution, &goals, quantiles);
                }
                monitor.advance(rows.len() * n_trees);
                Ok(())
            },
        )?;
        Ok(quantiles)
    }

    /// The mass that each quantile stands for, with the quantile's index, in ascending order.
    fn goals(&self, levels: &[f64]) -> Vec<(f64, usize)> {
        /// With this slack, rounding in the sum of the masses cannot miss a goal that they meet.
        const SLACK: f64 = 1.0 - 1e-12;
        let total = self.members.len() as f64;
        let goal = |&level: &f64| if level < 1.0 { level * total * SLACK } else { f64::INFINITY };
        let mut goals: Vec<_> = levels.iter().map(goal).zip(0..).collect();
        goals.sort_by(|a, b| a.0.total_cmp(&b.0));
        goals
    }

    #[inline(always)]
    fn weigh(&self, first: usize, others: &[u32], distribution: &mut Distribution) {
        let others = others.iter().map(|&rank| rank as usize);
        if let Some(weights) = &self.weights {
            let total = others.clone().fold(weights[first], |total, rank| total + weights[rank]);
            distribution.add(first, weights[first] / total);
            others.for_each(|rank| distribution.add(rank, weights[rank] / total));
        } else {
            let mass = 1.0 / (others.len() + 1) as f64;
            distribution.add(first, mass);
            for rank in others {
                distribution.add(rank, mass);
            }
        }
    }

    fn read_off(
        &self,
        distribution: &mut Distribution,
        goals: &[(f64, usize)],
        quantiles: &mut [f64],
    ) {
        let (mut total, mut last, mut unmet) = (0.0, 0, goals);
        distribution.drain(|rank, mass| {
            (total, last) = (total + mass, rank);
            while let [(goal, index), later @ ..] = unmet
                && total >= *goal
            {
                (quantiles[*index], unmet) = (self.targets[rank], later);
            }
        });
        unmet.iter().for_each(|&(_, index)| quantiles[index] = self.targets[last]);
    }
}

fn gather<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|&row| values[row as usize]).collect()
}
