//! Rounds one node's weights and targets to whole numbers, which add up alike in any order.

use fearless_simd::prelude::*;

use crate::grow::Training;
use crate::grow::buffer::Buffer;
use crate::grow::criterion::Objective;
use crate::grow::lanes::{MAX_LANES, ROUNDER, load, splat, store};
use crate::grow::rows::{COUNT_BITS, COUNT_MASK};

/// A class's rows within a node.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub start: usize,
    pub end: usize,
    pub weight: f64,
}

#[derive(Debug, Default)]
pub struct NodeTargets {
    pub objective: Objective,
    /// Per row, then zeros up to a whole vector.
    pub weights: Buffer<f64>,
    /// Regression: weight times the target's height above the node's lowest, as `weights`.
    pub sums: Buffer<f64>,
    pub sum: f64,
    /// Classification: the classes present.
    pub runs: Vec<Run>,
    /// The lightest row's weight, or less.
    pub lightest: f64,
    /// What real weights and real targets were multiplied by.
    pub weight_scale: f64,
    target_scale: f64,
}

/// The power of two that brings `magnitude` just below `2^bits`. Whole and binary-fraction
/// inputs stay exact under it, so their ties stay ties.
#[inline(always)]
pub fn scale_to(magnitude: f64, bits: u32) -> f64 {
    let exponent = (magnitude.to_bits() >> 52) as u32;
    f64::from_bits(u64::from((2045 + bits - exponent).min(2046)) << 52)
}

impl NodeTargets {
    pub fn reserve(&mut self, n_rows: usize, regression: bool) {
        self.weights.grow_to(n_rows + MAX_LANES);
        self.sums.grow_to(if regression { n_rows + MAX_LANES } else { 0 });
    }

    /// Prepares a node of `n_rows`, with totals below `2^bits`; `ids` may repeat the first row as
    /// padding. Returns false if the target is constant.
    #[inline(always)]
    pub fn prepare<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        ids: &[u32],
        tags: &[u32],
        n_rows: usize,
        bits: u32,
    ) -> bool {
        let lanes = S::f64s::LEN;
        let len = ids.len().next_multiple_of(lanes.max(4));
        let (weights, tags) = (&mut self.weights[..len], &tags[..len]);
        let lane = S::f64s::from_fn(simd, |lane| lane as f64);
        for at in (0..len).step_by(lanes) {
            let tags = &tags[at..at + lanes];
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

        let Some(values) = training.values() else {
            self.find_runs(simd, &tags[..n_rows]);
            return true;
        };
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
        self.objective.weight = weight;
        self.objective.n_rows = n_rows as f64;
    }

    #[inline(always)]
    fn find_runs<S: Simd>(&mut self, simd: S, tags: &[u32]) {
        self.runs.clear();
        let mut start = 0;
        while let Some(first) = tags.get(start) {
            let end = start
                + tags[start..].partition_point(|tag| tag >> COUNT_BITS == first >> COUNT_BITS);
            self.runs.push(Run { start, end, weight: sum(simd, &self.weights[start..end]) });
            start = end;
        }
    }

    /// A gain as the fall in impurity times weight, in real units.
    pub fn decrease(&self, gain: f64, regression: bool, two_classes: bool) -> f64 {
        let gain = match self.objective {
            Objective { entropy: true, .. } => gain / std::f64::consts::LN_2,
            Objective { weight, .. } if regression => {
                gain / weight / self.target_scale / self.target_scale
            }
            // Of two classes only one is scored: the other's term is the same.
            Objective { weight, .. } => gain / weight * if two_classes { 2.0 } else { 1.0 },
        };
        gain / self.weight_scale
    }
}

/// Multiplies draw counts by row weights and rounds them, never to 0. Returns the scale and the
/// lightest result.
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

/// The sum of whole numbers.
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
