//! The weights and targets of a node that is searched on its own.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::constraints::{Constraint, Constraints};
use super::rounding::Rounded;
use crate::buffer::Buffer;
use crate::data::Layout;
use crate::grow::criterion::Channels;
use crate::grow::input::{Response, TreeContext};
use crate::grow::params::Splitter;
use crate::grow::rows::{COUNT_MASK, MOST_PADDING, NodeRows};
use crate::lanes::{load, splat};
use crate::tree::Criterion;

/// The rows of one class within a node.
#[derive(Clone, Copy, Debug)]
pub struct ClassRun {
    pub start: usize,
    pub end: usize,
    pub weight: f64,
}

#[derive(Debug)]
pub struct NodeTargets {
    pub criterion: Criterion,
    pub node: Rounded,
    /// Each row's weight, followed by zeros as far as the rows are padded.
    pub weights: Buffer<f64>,
    /// In regression, each row's weight times its target's height above the node's lowest target.
    /// It is padded as `weights` is. Each of several targets' sums start `pitch` after the last one's.
    pub sums: Buffer<f64>,
    pitch: usize,
    /// The total of each target's sums, if there are several. Otherwise it is empty.
    several_totals: Vec<f64>,
    /// In classification, the classes in the node.
    pub runs: Vec<ClassRun>,
    pub constraints: Constraints,
    /// The index of the node's first row.
    start: usize,
    /// Whether the tree draws its cuts from dense ranks, and classifies rows that each weigh 1.
    /// `weights` is then left unset.
    needs_counts_only: bool,
}

impl Default for NodeTargets {
    fn default() -> Self {
        Self {
            criterion: Criterion::Gini,
            node: Rounded::default(),
            weights: Buffer::default(),
            sums: Buffer::default(),
            pitch: 0,
            several_totals: Vec::new(),
            runs: Vec::new(),
            constraints: Constraints::default(),
            start: 0,
            needs_counts_only: false,
        }
    }
}

impl NodeTargets {
    /// Prepares for nodes of up to `n_rows`.
    pub fn make_room(&mut self, context: &TreeContext<'_>, n_rows: usize) {
        self.constraints.start(context, n_rows);
        self.weights.grow_to(n_rows + MOST_PADDING);
        let n_targets = context.training.response.n_targets();
        self.sums.grow_to(n_targets * (n_rows + MOST_PADDING));
        self.several_totals.resize(if n_targets > 1 { n_targets } else { 0 }, 0.0);
    }

    pub fn start_tree(&mut self, context: &TreeContext<'_>) {
        self.needs_counts_only = context.params.splitter == Splitter::Random
            && matches!(context.training.response, Response::Classes { .. })
            && matches!(context.training.dataset.layout(), Layout::Dense(_))
            && context.training.weights.is_none()
            && context.drawn.tags.iter().all(|tag| tag & COUNT_MASK == 1);
        self.criterion = context.params.criterion;
        self.runs.clear();
    }

    /// The channels of the node that was last prepared.
    #[inline(always)]
    pub fn channels(&self) -> Channels {
        self.node.channels(self.criterion)
    }

    /// The number of targets, if the channels are targets.
    #[inline(always)]
    pub fn n_targets(&self) -> usize {
        self.several_totals.len().max(1)
    }

    /// One target's sums, and their total.
    #[inline(always)]
    pub fn of_target(&self, target: usize) -> (&[f64], f64) {
        (
            &self.sums[target * self.pitch..],
            self.several_totals.get(target).copied().unwrap_or(self.node.sum),
        )
    }

    #[inline(always)]
    pub fn constraint_on(&self, feature: u32) -> Option<Constraint> {
        self.constraints.on(feature, self.start, &self.node)
    }

    /// The node's sum in the channel that constraints are about, which is its last, and its weight.
    #[inline(always)]
    pub fn constrained_totals<S: Simd>(&self, simd: S) -> [S::f64s; 2] {
        let sum = self.runs.last().map_or(self.node.sum, |run| run.weight);
        [splat(simd, sum), splat(simd, self.node.totals.weight)]
    }

    /// Whether each row of the node that was last prepared weighs 1, which is the least it can.
    #[inline(always)]
    pub fn is_unweighted(&self) -> bool {
        self.node.totals.weight == self.node.totals.n_rows
    }

    /// Prepares the node that holds `range`, whose rows it pads to `len`. Returns false if the
    /// target is constant.
    #[inline(always)]
    pub fn prepare<S: Simd, const SIZE: usize>(
        &mut self,
        simd: S,
        context: &TreeContext<'_>,
        rows: &mut NodeRows,
        range: Range<usize>,
        len: usize,
    ) -> bool {
        rows.pad(simd, range.clone(), len);
        self.start = range.start;
        let (n_rows, tags) = (range.len().min(SIZE), rows.tags_from(range.start));
        let rows = rows.padded(len);
        self.node = match self.needs_counts_only {
            true => Rounded::of_whole(context, n_rows as f64, n_rows),
            false => Rounded::weigh(simd, context, (rows, tags), n_rows, &mut self.weights),
        };
        match context.training.response {
            Response::Values(values) => self.node.round_values::<S, SIZE>(
                simd,
                self.criterion,
                values,
                rows,
                &self.weights,
                &mut self.sums,
            ),
            Response::Several { .. } => {
                self.pitch = len.max(S::f64s::LEN);
                let sums = (&mut self.sums[..], self.pitch);
                let rounded = self.node.round_several::<S, SIZE>(
                    simd,
                    context,
                    (rows, &self.weights),
                    sums,
                    &mut self.several_totals,
                );
                rounded.inspect(|&node| self.node = node).is_some()
            }
            Response::Classes { .. } => {
                self.find_runs(simd, tags, n_rows);
                true
            }
        }
    }

    /// `tags` has padding after the node's `n_rows`.
    #[inline(always)]
    fn find_runs<S: Simd>(&mut self, simd: S, tags: &[u32], n_rows: usize) {
        self.runs.clear();
        let (mut start, mut rest) = (0, self.node.totals.weight);
        for first in (0..n_rows - 1).step_by(64) {
            // A bit is set for each of the next 64 rows that has a row of another class after it.
            let (len, mut lasts) = ((n_rows - 1 - first).min(64), 0);
            if n_rows > 64 && tags[first] ^ tags[first + len] <= COUNT_MASK {
                continue;
            }
            for at in (0..len).step_by(S::u32s::LEN) {
                let (tag, next): (S::u32s, S::u32s) =
                    (load(simd, tags, first + at), load(simd, tags, first + at + 1));
                lasts |= (tag ^ next).simd_gt(COUNT_MASK).to_bitmask() << at;
            }
            lasts &= u64::MAX >> (64 - len);
            while lasts != 0 {
                let end = first + lasts.trailing_zeros() as usize + 1;
                let weight = if self.is_unweighted() {
                    (end - start) as f64
                } else {
                    sum(simd, &self.weights[start..], end - start)
                };
                self.runs.push(ClassRun { start, end, weight });
                (start, rest, lasts) = (end, rest - weight, lasts & (lasts - 1));
            }
        }
        self.runs.push(ClassRun { start, end: n_rows, weight: rest });
        self.node.n_classes = self.runs.len();
    }
}

/// Adds the first `len` of `values`, which are padded. The lanes add them out of order, which is
/// exact only for whole numbers.
#[inline(always)]
fn sum<S: Simd>(simd: S, values: &[f64], len: usize) -> f64 {
    let (lanes, zero) = (S::f64s::LEN, splat(simd, 0.0));
    let (whole, lane) = (len - len % (4 * lanes), S::f64s::from_fn(simd, |lane| lane as f64));
    // With four sums, an addition need not wait for the one before.
    let mut sums = [zero; 4];
    for (index, sum) in sums.iter_mut().enumerate() {
        let at = whole + index * lanes;
        *sum = lane.simd_lt((len as i32 - at as i32) as f64).select(load(simd, values, at), zero);
    }
    for vectors in values[..whole].chunks_exact(4 * lanes) {
        for (index, sum) in sums.iter_mut().enumerate() {
            *sum += load::<S, S::f64s>(simd, vectors, index * lanes);
        }
    }
    ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum()
}
