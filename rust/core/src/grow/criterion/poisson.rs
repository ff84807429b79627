//! The gain of Poisson deviance, for targets that are counts or rates.

use fearless_simd::prelude::*;

use super::entropy::{Entropy, TERM_ERROR};
use super::gain::{Bucket, FORBIDDEN, Gain, NodeTotals, Part};
use super::squares::deviation_range;
use crate::lanes::splat;

/// The gain is one term of [`Entropy`]'s, with the target's sum in the place of a class's weight.
/// That is the decrease in half the deviance. A side whose sum is 0 would predict a rate of 0, under
/// which any count is impossible, so such a cut is forbidden.
#[derive(Clone, Copy, Debug)]
pub struct Poisson;

/// An upper bound on `φ(b + d, b)`, for any `b` from `least` up and any excess between 0 and `d`.
/// It follows from `ln(1 + t) ≤ t (6 + t) / (6 + 4t)`, and needs no logarithm.
#[inline(always)]
fn divergence_bound<S: Simd>(d: S::f64s, least: S::f64s) -> S::f64s {
    let b = least.max(-d);
    d * d * (b * 3.0 + d) / (b * (b * 6.0 + d * 4.0))
}

impl Gain for Poisson {
    #[inline(always)]
    fn term<S: Simd>(self, simd: S, sum: Part<S>, weight: Part<S>) -> S::f64s {
        let term = Entropy.term(simd, sum, weight);
        // One of several targets may be 0 throughout the node, and must not stop the others.
        (sum.least().simd_gt(0.0) | sum.whole.simd_eq(0.0))
            .select(term, splat(simd, f64::NEG_INFINITY))
    }

    #[inline(always)]
    fn of_terms<S: Simd>(self, terms: S::f64s, weight: Part<S>) -> S::f64s {
        let gain = Entropy.of_terms(terms, weight);
        terms.simd_ge(f64::MIN).select(gain, gain + FORBIDDEN)
    }

    /// The left sum exceeds its fair share by `D / W`, and the right one falls short by as much.
    /// Each side's term grows with the size of that, and shrinks as the side gains weight.
    #[inline(always)]
    fn term_bound<S: Simd>(
        self,
        simd: S,
        node: &NodeTotals,
        total: f64,
        bucket: Bucket<S>,
    ) -> S::f64s {
        let share = total.max(1.0) / node.weight;
        let left = bucket.weights[0].max(node.min_weight) * share;
        let right = (splat(simd, node.weight) - bucket.weights[1]).max(node.min_weight) * share;
        let mut bound = splat(simd, 0.0);
        for deviation in deviation_range(simd, node, total, bucket) {
            let excess = deviation * (1.0 / node.weight);
            bound = bound
                .max(divergence_bound::<S>(excess, left) + divergence_bound::<S>(-excess, right));
        }
        bound * (1.0 + TERM_ERROR) + total * TERM_ERROR
    }

    #[inline(always)]
    fn bound<S: Simd>(self, _: S, _: &NodeTotals, terms: S::f64s, _: [S::f64s; 2]) -> S::f64s {
        terms
    }

    fn decrease(self, _: &NodeTotals, gain: f64, target_scale: f64) -> f64 {
        gain / target_scale
    }

    fn purity(self, sum: f64, weight: f64, scale: f64) -> f64 {
        Entropy.purity(sum, weight, scale)
    }
}
