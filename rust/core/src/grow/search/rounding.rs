//! Rounds one node's weights and targets to whole numbers, which add up alike in any order.

use fearless_simd::prelude::*;

use crate::data::Rows;
use crate::grow::criterion::{Channels, Gain, NodeTotals, with_gain};
use crate::grow::fixed_point::scale_to;
use crate::grow::input::TreeContext;
use crate::grow::params::Splitter;
use crate::grow::rows::COUNT_MASK;
use crate::lanes::{ROUNDER, before, load, splat, store, to_floats};
use crate::tree::Criterion;

/// A node's totals are scaled to this many bits. Rounding can add one more, and an `f64` still
/// rounds and adds them exactly.
const BITS: u32 = 51;
/// The exact search rounds a node of up to [`COARSE_ROWS`] to this many bits. That decides which
/// cuts tie, so another number would change seeded results.
const COARSE_BITS: u32 = 30;
const COARSE_ROWS: usize = 64;
/// A weight below this could be off by more than one part in a million after rounding. A node
/// that has such a row is never rounded coarsely.
const LIGHTEST: f64 = (1 << 19) as f64;

/// What is known about a node once its rows are rounded.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rounded {
    pub totals: NodeTotals,
    /// In regression, the total of the rows' sums.
    pub sum: f64,
    /// In classification, the number of classes in the node.
    pub n_classes: usize,
    /// No row weighs less than this.
    pub lightest: f64,
    bits: u32,
    /// The factors by which the real weights and targets were multiplied.
    weight_scale: f64,
    target_scale: f64,
    /// The target that has a height of 0.
    origin: f64,
}

impl Rounded {
    /// For a node whose weights are whole numbers as they are.
    #[inline(always)]
    pub fn of_whole(context: &TreeContext<'_>, weight: f64, n_rows: usize) -> Self {
        let (params, min_weight) = (&context.params, context.min_weight.max(1.0));
        let min_rows = (params.min_rows_leaf > 1).then_some(params.min_rows_leaf as f64);
        let is_coarse = (params.splitter == Splitter::Best)
            & (n_rows <= COARSE_ROWS)
            & !params.criterion.is_rate();
        Self {
            totals: NodeTotals { weight, n_rows: n_rows as f64, min_weight, min_rows },
            sum: 0.0,
            n_classes: 0,
            lightest: 1.0,
            bits: if is_coarse { COARSE_BITS } else { BITS },
            weight_scale: 1.0,
            target_scale: 1.0,
            origin: 0.0,
        }
    }

    /// Writes the weight of each of `rows` to `weights`, in whole vectors. The rows after the first
    /// `n_rows` are padding, and weigh nothing.
    #[inline(always)]
    pub fn weigh<S: Simd>(
        simd: S,
        context: &TreeContext<'_>,
        (rows, tags): (Rows<'_>, &[u32]),
        n_rows: usize,
        weights: &mut [f64],
    ) -> Self {
        let (zero, mut draws) = (S::i32s::splat(simd, 0), S::i32s::splat(simd, 0));
        for at in (0..rows.ids().len()).step_by(S::i32s::LEN) {
            let counts = (load::<S, S::u32s>(simd, tags, at) & COUNT_MASK).cast_signed();
            let counts = before(simd, at, n_rows).select(counts, zero);
            draws += counts;
            let weights = &mut weights[at..at + S::i32s::LEN];
            store(to_floats(simd, counts, 0), weights, 0);
            store(to_floats(simd, counts, 1), weights, S::f64s::LEN);
        }
        let mut node = Self::of_whole(context, draws.reduce_sum().into(), n_rows);
        if let Some(row_weights) = context.training.weights {
            node.round_weights(context, rows.ids(), row_weights, &mut weights[..n_rows]);
        }
        node
    }

    /// Multiplies draw counts by row weights and rounds them, never to 0.
    #[inline(always)]
    fn round_weights(
        &mut self,
        context: &TreeContext<'_>,
        ids: &[u32],
        row_weights: &[f64],
        weights: &mut [f64],
    ) {
        let (mut total, mut lightest) = (0.0, u64::MAX);
        for (weight, &id) in weights.iter_mut().zip(ids) {
            *weight *= row_weights[id as usize];
            (total, lightest) = (total + *weight, lightest.min(weight.to_bits()));
        }
        let round = |weight: f64, scale: f64| (weight * scale + ROUNDER - ROUNDER).max(1.0);
        let lightest = f64::from_bits(lightest);
        if round(lightest, scale_to(total, self.bits)) < LIGHTEST {
            self.bits = BITS;
        }
        let (scale, mut whole) = (scale_to(total, self.bits), 0);
        for weight in weights {
            *weight = round(*weight, scale);
            whole += (*weight + ROUNDER).to_bits() - ROUNDER.to_bits();
        }
        (self.weight_scale, self.lightest) = (scale, round(lightest, scale));
        self.totals.weight = whole as f64;
        // A leaf that meets the limit exactly must not fail it by the rounding of its weights.
        self.totals.min_weight = (context.min_weight * scale - self.totals.n_rows).max(1.0);
    }

    /// Writes each row's weight times its value's height above the node's lowest value, or for a
    /// rate above 0, to `sums`. Returns whether any cut could be allowed and have a gain.
    #[inline(always)]
    pub fn round_values<S: Simd, const SIZE: usize>(
        &mut self,
        simd: S,
        criterion: Criterion,
        values: &[f64],
        rows: Rows<'_>,
        weights: &[f64],
        sums: &mut [f64],
    ) -> bool {
        let len = rows.ids().len().max(S::f64s::LEN);
        let (weights, sums) = (&weights[..len], &mut sums[..len]);
        let [low, high] = pick_values::<S, SIZE>(simd, values, rows, sums);
        let origin = if criterion.ignores_shift() { low } else { 0.0 };
        let scale = scale_to((high - origin) * self.totals.weight, self.bits);
        (self.origin, self.target_scale) = (origin, scale);
        self.sum = round_heights(simd, [origin, scale], weights, sums);
        // A rate's cut needs a positive sum on both sides.
        low < high && !(criterion.is_rate() && sums.contains(&self.sum))
    }

    /// Does the same for several targets, on one scale. Each one's sums start `pitch` after those
    /// of the one before, and their total goes to `totals`. Returns `None` if all are constant.
    #[inline(never)]
    pub fn round_several<S: Simd, const SIZE: usize>(
        mut self,
        simd: S,
        context: &TreeContext<'_>,
        (rows, weights): (Rows<'_>, &[f64]),
        (sums, pitch): (&mut [f64], usize),
        totals: &mut [f64],
    ) -> Option<Self> {
        crate::simd::run!(simd, simd => {
            let (len, criterion) = (rows.ids().len().max(S::f64s::LEN), context.params.criterion);
            let (mut widest, mut any_varies) = (0.0f64, false);
            for ((values, sums), origin) in
                context.training.columns().zip(sums.chunks_mut(pitch)).zip(&mut *totals)
            {
                let [low, high] = pick_values::<S, SIZE>(simd, values, rows, &mut sums[..len]);
                *origin = if criterion.ignores_shift() { low } else { 0.0 };
                (widest, any_varies) = (widest.max(high - *origin), any_varies | (low < high));
            }
            // A sum of ones and zeros is the weight of the ones, and stays in the unit of weights.
            if matches!(criterion, Criterion::SquaredError | Criterion::Poisson) {
                self.target_scale = scale_to(widest * self.totals.weight, self.bits);
            }
            for (sums, total) in sums.chunks_mut(pitch).zip(&mut *totals) {
                *total = round_heights(simd, [*total, self.target_scale], &weights[..len], &mut sums[..len]);
            }
            self.sum = totals[0];
            any_varies.then_some(self)
        })
    }

    /// A mean target or a share, in the units of a sum divided by a weight.
    #[inline(always)]
    pub fn height_of(&self, mean: f64) -> f64 {
        (mean - self.origin) * self.target_scale
    }

    #[inline(always)]
    pub fn channels(&self, criterion: Criterion) -> Channels {
        with_gain!(criterion, self.n_classes, (_, channels) => channels)
    }

    /// Converts a gain to a decrease in impurity times weight, in the real units of both.
    pub fn decrease(&self, context: &TreeContext<'_>, cut_gain: f64) -> f64 {
        let (criterion, n_targets) =
            (context.params.criterion, context.training.response.n_targets());
        let decrease = with_gain!(criterion, self.n_classes, (gain, _) => {
            gain.decrease(&self.totals, cut_gain, self.target_scale)
        });
        let scores_one_of_two =
            criterion == Criterion::Gini && self.channels(criterion) != Channels::EachClass;
        decrease * f64::from(1 + u8::from(scores_one_of_two))
            / self.weight_scale
            / n_targets.max(1) as f64
    }
}

/// Fills `picked` with the values of `rows`, and returns the lowest and the highest.
#[inline(always)]
fn pick_values<S: Simd, const SIZE: usize>(
    simd: S,
    values: &[f64],
    rows: Rows<'_>,
    picked: &mut [f64],
) -> [f64; 2] {
    let (mut low, mut high) = (splat(simd, f64::INFINITY), splat(simd, f64::NEG_INFINITY));
    for (index, picked) in picked.chunks_exact_mut(S::f64s::LEN).enumerate() {
        let value = rows.pick::<S, SIZE>(simd, values, index * S::f64s::LEN);
        (low, high) = (low.min(value), high.max(value));
        store(value, picked, 0);
    }
    [low.reduce_min(), high.reduce_max()]
}

/// Replaces each value with its weight times its height above `origin`, times `scale`, and returns the total.
#[inline(always)]
fn round_heights<S: Simd>(
    simd: S,
    [origin, scale]: [f64; 2],
    weights: &[f64],
    values: &mut [f64],
) -> f64 {
    let lanes = S::f64s::LEN;
    // Whole numbers are added as integers, since an addition of floats takes longer to finish.
    let mut total = S::u64s::splat(simd, 0);
    for (sums, weights) in values.chunks_exact_mut(lanes).zip(weights.chunks_exact(lanes)) {
        let height = (load::<S, S::f64s>(simd, sums, 0) - origin) * scale;
        let rounded = height * load::<S, S::f64s>(simd, weights, 0) + ROUNDER;
        total += rounded.to_bits() - ROUNDER.to_bits();
        store(rounded - ROUNDER, sums, 0);
    }
    total.reduce_sum() as i64 as f64
}
