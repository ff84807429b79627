//! The gain of squared error. It also serves Gini impurity, which is the squared error of the
//! class indicators.

use fearless_simd::prelude::*;

use super::gain::{Bucket, Gain, NodeTotals, Part};
use crate::lanes::splat;

/// The deviation is a difference of rounded products as large as `W * T`, so its error is a share
/// of that product. A bound and the cut it is compared with round about 12 times, by 2^-53 each.
const DEVIATION_ERROR: f64 = 1e-14;
/// This covers the relative error of squaring, adding up the channels and dividing.
const QUOTIENT_ERROR: f64 = 1e-9;

/// The gain is `Σ D² / (w (W - w))` over the channels, where the *deviation* `D = L W - T w` is
/// `W` times the excess of `L` over its fair share. That is `W` times the decrease in the sum of
/// squared errors.
#[derive(Clone, Copy, Debug)]
pub struct Squares;

/// Computes `D` as `L (W - w) - (T - L) w`. Swapping the sides negates this form exactly, even
/// after rounding, so mirrored cuts tie.
#[inline(always)]
fn deviation<S: Simd>(sum: Part<S>, weight: Part<S>) -> S::f64s {
    sum.left * weight.right() - sum.right() * weight.left
}

/// `D` goes from `D₀` to `D₁` across a bucket, and its upward steps add up to the rise `R`. It is
/// highest if they all come first and lowest if they all come last, so `D₁ - R ≤ D ≤ D₀ + R`.
#[inline(always)]
pub(super) fn deviation_range<S: Simd>(
    simd: S,
    node: &NodeTotals,
    total: f64,
    Bucket { weights, lefts, rise }: Bucket<S>,
) -> [S::f64s; 2] {
    let start = deviation(Part::of(simd, lefts[0], total), Part::of(simd, weights[0], node.weight));
    let end = deviation(Part::of(simd, lefts[1], total), Part::of(simd, weights[1], node.weight));
    let reach = rise + node.weight * total * DEVIATION_ERROR;
    [end - reach, start + reach]
}

impl Gain for Squares {
    #[inline(always)]
    fn term<S: Simd>(self, _: S, sum: Part<S>, weight: Part<S>) -> S::f64s {
        let deviation = deviation(sum, weight);
        deviation * deviation
    }

    #[inline(always)]
    fn of_terms<S: Simd>(self, terms: S::f64s, weight: Part<S>) -> S::f64s {
        terms / (weight.left * weight.right())
    }

    #[inline(always)]
    fn term_bound<S: Simd>(
        self,
        simd: S,
        node: &NodeTotals,
        total: f64,
        bucket: Bucket<S>,
    ) -> S::f64s {
        let [lowest, highest] = deviation_range(simd, node, total, bucket);
        let farthest = highest.max(-lowest);
        farthest * farthest
    }

    /// The divisor `w (W - w)` is concave, so it is least at one end of the allowed range of `w`.
    #[inline(always)]
    fn bound<S: Simd>(
        self,
        simd: S,
        node: &NodeTotals,
        terms: S::f64s,
        weights: [S::f64s; 2],
    ) -> S::f64s {
        let low = weights[0].max(node.min_weight);
        let high = weights[1].min(node.weight - node.min_weight);
        let whole = splat(simd, node.weight);
        terms * (1.0 + QUOTIENT_ERROR) / (low * (whole - low)).min(high * (whole - high))
    }

    fn decrease(self, node: &NodeTotals, gain: f64, target_scale: f64) -> f64 {
        gain / node.weight / target_scale / target_scale
    }

    fn purity(self, sum: f64, weight: f64, scale: f64) -> f64 {
        sum * scale * sum / weight
    }
}
