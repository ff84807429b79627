//! Rounds one node's weights and targets to whole numbers, which add up alike in any order.

use fearless_simd::prelude::*;

use crate::grow::buffer::Buffer;
use crate::grow::criterion::{Channels, Gain, NodeTotals, with_gain};
use crate::grow::fixed_point::scale_to;
use crate::grow::input::{Response, TrainingSet, TreeContext};
use crate::grow::lanes::{MAX_LANES, ROUNDER, load, splat, store};
use crate::grow::params::Splitter;
use crate::grow::rows::{COUNT_MASK, SMALL};
use crate::tree::Criterion;

/// The rows of one class within a node.
#[derive(Clone, Copy, Debug)]
pub struct ClassRun {
    pub start: usize,
    pub end: usize,
    pub weight: f64,
}

/// The weights and targets of the node that is being searched, as whole numbers.
#[derive(Debug)]
pub struct NodeTargets {
    pub criterion: Criterion,
    /// The number of classes in the node. Regression does not use it.
    pub n_classes: usize,
    pub totals: NodeTotals,
    /// Each row's weight, followed by zeros up to a whole vector.
    pub weights: Buffer<f64>,
    /// In regression, each row's weight times its target's height above the node's lowest target.
    /// It is padded as `weights` is.
    pub sums: Buffer<f64>,
    /// The total of `sums`.
    pub sum: f64,
    /// In classification, the classes in the node.
    pub runs: Vec<ClassRun>,
    /// No row weighs less than this.
    pub lightest: f64,
    /// Whether the tree draws its cuts, and classifies rows that each weigh 1.
    pub needs_counts_only: bool,
    /// The factors by which the real weights and targets were multiplied.
    weight_scale: f64,
    target_scale: f64,
}

impl Default for NodeTargets {
    fn default() -> Self {
        Self {
            criterion: Criterion::Gini,
            n_classes: 0,
            totals: NodeTotals::default(),
            weights: Buffer::default(),
            sums: Buffer::default(),
            sum: 0.0,
            runs: Vec::new(),
            lightest: 1.0,
            needs_counts_only: false,
            weight_scale: 1.0,
            target_scale: 1.0,
        }
    }
}

impl NodeTargets {
    pub fn start_tree(&mut self, context: &TreeContext<'_>) {
        let len = context.drawn.rows.len().next_multiple_of(SMALL) + MAX_LANES;
        self.weights.grow_to(len);
        if let Response::Values(_) = context.training.response {
            self.sums.grow_to(len);
        }
        self.needs_counts_only = context.params.splitter == Splitter::Random
            && matches!(context.training.response, Response::Classes { .. })
            && context.training.weights.is_none()
            && context.drawn.tags.iter().all(|tag| tag & COUNT_MASK == 1);
        let min_rows = context.params.min_rows_leaf;
        self.totals.min_rows = (min_rows > 1).then_some(min_rows as f64);
        self.criterion = context.params.criterion;
        (self.weight_scale, self.target_scale) = (1.0, 1.0);
    }

    /// The channels of the node that was last prepared.
    #[inline(always)]
    pub fn channels(&self) -> Channels {
        with_gain!(self.criterion, self.n_classes, (_, channels) => channels)
    }

    /// Whether each row of the node that was last prepared weighs 1, which is the least it can.
    #[inline(always)]
    pub fn is_unweighted(&self) -> bool {
        self.totals.weight == self.totals.n_rows
    }

    /// Prepares a node of `n_rows`, scaled so that its totals are about `2^bits` at most. `ids` may
    /// repeat the first row as padding. Returns false if the target is constant.
    #[inline(always)]
    pub fn prepare<S: Simd>(
        &mut self,
        simd: S,
        training: &TrainingSet<'_>,
        ids: &[u32],
        tags: &[u32],
        n_rows: usize,
        bits: u32,
    ) -> bool {
        let lanes = S::f64s::LEN;
        let len = ids.len().next_multiple_of(lanes.max(4));
        let weights = &mut self.weights[..len];
        let lane = S::f64s::from_fn(simd, |lane| lane as f64);
        for at in (0..len).step_by(lanes) {
            let tags = &tags[..len][at..at + lanes];
            let counts = S::f64s::from_fn(simd, |lane| f64::from((tags[lane] & COUNT_MASK) as i32));
            store(
                lane.simd_lt(n_rows as f64 - at as f64).select(counts, splat(simd, 0.0)),
                weights,
                at,
            );
        }
        (self.weight_scale, self.lightest) = match training.weights {
            Some(row_weights) => round_weights(&mut weights[..n_rows], ids, row_weights, bits),
            None => (1.0, 1.0),
        };
        let weight = sum(simd, weights);
        self.set_totals(weight, n_rows);

        match training.response {
            Response::Values(values) => self.round_values(simd, values, ids, len, bits),
            Response::Classes { .. } => {
                self.find_runs(simd, tags, n_rows);
                true
            }
        }
    }

    /// Prepares a node of a tree that [needs counts only](Self::needs_counts_only), but leaves
    /// `weights` unset.
    #[inline(always)]
    pub fn count_classes<S: Simd>(&mut self, simd: S, tags: &[u32], n_rows: usize) {
        self.set_totals(n_rows as f64, n_rows);
        self.find_runs(simd, tags, n_rows);
    }

    /// Fills the first `len` of `self.sums`, and returns whether the rows' values differ.
    #[inline(always)]
    fn round_values<S: Simd>(
        &mut self,
        simd: S,
        values: &[f64],
        ids: &[u32],
        len: usize,
        bits: u32,
    ) -> bool {
        let (lanes, weight) = (S::f64s::LEN, self.totals.weight);
        let (weights, sums) = (&self.weights[..len], &mut self.sums[..len]);
        let (mut low, mut high) = (splat(simd, f64::INFINITY), splat(simd, f64::NEG_INFINITY));
        for at in (0..len).step_by(lanes) {
            let value =
                S::f64s::from_fn(simd, |lane| values[ids[(at + lane).min(ids.len() - 1)] as usize]);
            (low, high) = (low.min(value), high.max(value));
            store(value, sums, at);
        }
        let (low, high) = (low.reduce_min(), high.reduce_max());
        self.target_scale = scale_to((high - low) * weight, bits);
        let mut total = splat(simd, 0.0);
        for at in (0..len).step_by(lanes) {
            let height = (load::<S, S::f64s>(simd, sums, at) - low) * self.target_scale;
            let rounded = height * load::<S, S::f64s>(simd, weights, at) + ROUNDER - ROUNDER;
            total += rounded;
            store(rounded, sums, at);
        }
        self.sum = total.reduce_sum();
        low < high
    }

    #[inline(always)]
    pub fn set_totals(&mut self, weight: f64, n_rows: usize) {
        self.totals.weight = weight;
        self.totals.n_rows = n_rows as f64;
    }

    /// Restates the least weight of a leaf in the units of the node that was last prepared.
    #[inline(always)]
    pub fn set_min_weight(&mut self, context: &TreeContext<'_>, n_rows: usize) {
        // A leaf that meets the limit exactly must not fail it by the rounding of its weights.
        let rounding = if context.training.weights.is_some() { n_rows as f64 } else { 0.0 };
        self.totals.min_weight = (context.min_weight * self.weight_scale - rounding).max(1.0);
    }

    /// `tags` has padding after the node's `n_rows`.
    #[inline(always)]
    fn find_runs<S: Simd>(&mut self, simd: S, tags: &[u32], n_rows: usize) {
        self.runs.clear();
        let mut start = 0;
        for first in (0..n_rows).step_by(64) {
            // A bit is set for each of the next 64 rows that is the last of its class.
            let (len, mut lasts) = ((n_rows - first).min(64), 0);
            for at in (0..len).step_by(S::u32s::LEN) {
                let (tag, next): (S::u32s, S::u32s) =
                    (load(simd, tags, first + at), load(simd, tags, first + at + 1));
                lasts |= (tag ^ next).simd_gt(COUNT_MASK).to_bitmask() << at;
            }
            lasts &= u64::MAX >> (64 - len);
            lasts |= u64::from(first + len == n_rows) << (len - 1);
            while lasts != 0 {
                let end = first + lasts.trailing_zeros() as usize + 1;
                let weight = if self.is_unweighted() {
                    (end - start) as f64
                } else {
                    sum(simd, &self.weights[start..end])
                };
                self.runs.push(ClassRun { start, end, weight });
                (start, lasts) = (end, lasts & (lasts - 1));
            }
        }
        self.n_classes = self.runs.len();
    }

    /// Converts a gain to a decrease in impurity times weight, in the real units of both.
    pub fn decrease(&self, cut_gain: f64) -> f64 {
        let decrease = with_gain!(self.criterion, self.n_classes, (gain, _) => {
            gain.decrease(&self.totals, cut_gain, self.target_scale)
        });
        match self.channels() {
            Channels::SecondClass => decrease * 2.0 / self.weight_scale,
            Channels::Target | Channels::EachClass => decrease / self.weight_scale,
        }
    }
}

/// Multiplies draw counts by row weights and rounds them, never to 0. Returns the scale and the
/// lightest rounded weight.
#[inline(always)]
fn round_weights(weights: &mut [f64], ids: &[u32], row_weights: &[f64], bits: u32) -> (f64, f64) {
    let mut total = 0.0;
    for (weight, &id) in weights.iter_mut().zip(ids) {
        *weight *= row_weights[id as usize];
        total += *weight;
    }
    let scale = scale_to(total, bits);
    let mut lightest = u64::MAX;
    for weight in weights {
        *weight = (*weight * scale + ROUNDER - ROUNDER).max(1.0);
        lightest = lightest.min(weight.to_bits());
    }
    (scale, f64::from_bits(lightest))
}

/// Adds whole numbers. The lanes add them out of order, which is exact only for those.
#[inline(always)]
fn sum<S: Simd>(simd: S, values: &[f64]) -> f64 {
    let vectors = values.chunks_exact(S::f64s::LEN);
    let tail: f64 = vectors.remainder().iter().sum();
    let mut total = splat(simd, 0.0);
    for vector in vectors {
        total += S::f64s::from_slice(simd, vector);
    }
    total.reduce_sum() + tail
}
