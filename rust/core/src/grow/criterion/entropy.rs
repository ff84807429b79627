//! The gain of entropy, also called the information gain.

use fearless_simd::prelude::*;

use super::gain::{Bucket, Gain, NodeTotals, Part};
use crate::lanes::{ln, splat};

/// A term's rounding error, as a share of `T`, is below this. Its logarithms are at most 36 in
/// size and are right to 1e-15 of that, and their factors add up to `T`.
pub(super) const TERM_ERROR: f64 = 1e-12;

/// The gain is `Σ φ(L, w T / W) + φ(T - L, (W - w) T / W)` over the classes, where
/// `φ(a, b) = a ln(a / b) - a + b` compares a class's weight on one side with its fair share.
/// That is the decrease in entropy times weight, in nats.
#[derive(Clone, Copy, Debug)]
pub struct Entropy;

/// Computes `φ(a, b)`. `a` must be a whole number, and `b` may be 0 only where `a` is.
#[inline(always)]
fn divergence<S: Simd>(simd: S, a: S::f64s, b: S::f64s) -> S::f64s {
    a * ln(simd, a.max(1.0) / b.max(1e-30)) + (b - a)
}

impl Gain for Entropy {
    #[inline(always)]
    fn term<S: Simd>(self, simd: S, sum: Part<S>, weight: Part<S>) -> S::f64s {
        let share = sum.whole / weight.whole;
        divergence(simd, sum.left, weight.left * share)
            + divergence(simd, sum.right(), weight.right() * share)
    }

    /// Rounding can leave the sum just below zero.
    #[inline(always)]
    fn of_terms<S: Simd>(self, terms: S::f64s, _: Part<S>) -> S::f64s {
        terms.max(0.0)
    }

    #[inline(always)]
    fn term_bound<S: Simd>(
        self,
        simd: S,
        node: &NodeTotals,
        total: f64,
        bucket: Bucket<S>,
    ) -> S::f64s {
        highest_corner(self, simd, node, total, bucket) + total * TERM_ERROR
    }

    #[inline(always)]
    fn bound<S: Simd>(self, _: S, _: &NodeTotals, terms: S::f64s, _: [S::f64s; 2]) -> S::f64s {
        terms
    }

    fn decrease(self, _: &NodeTotals, gain: f64, _: f64) -> f64 {
        gain / std::f64::consts::LN_2
    }

    fn purity(self, sum: f64, weight: f64, _: f64) -> f64 {
        if sum > 0.0 { sum * libm::log(sum / weight) } else { 0.0 }
    }
}

/// A row of the class adds its weight to both `L` and `w`, and any other row only to `w`, so
/// every cut inside the bucket lies in a parallelogram. The term is convex in `(L, w)`, and is
/// therefore highest at a corner: at an edge of the bucket, or where the class's rows have all
/// come first, or where all the other rows have.
#[inline(always)]
fn highest_corner<S: Simd>(
    gain: impl Gain,
    simd: S,
    node: &NodeTotals,
    total: f64,
    Bucket { weights, lefts, .. }: Bucket<S>,
) -> S::f64s {
    let inside = lefts[1] - lefts[0];
    let corners = [
        (lefts[0], weights[0]),
        (lefts[1], weights[1]),
        (lefts[1], weights[0] + inside),
        (lefts[0], weights[1] - inside),
    ];
    let mut bound = splat(simd, 0.0);
    for (left, weight) in corners {
        let (sum, weight) = (Part::of(simd, left, total), Part::of(simd, weight, node.weight));
        bound = bound.max(gain.term(simd, sum, weight));
    }
    bound
}

/// The entropy of a target that is 1 for yes and 0 for no. Its channel is the weight of yes.
#[derive(Clone, Copy, Debug)]
pub struct YesOrNo;

impl Gain for YesOrNo {
    #[inline(always)]
    fn term<S: Simd>(self, simd: S, yes: Part<S>, weight: Part<S>) -> S::f64s {
        let no = Part { left: weight.left - yes.left, whole: weight.whole - yes.whole };
        Entropy.term(simd, yes, weight) + Entropy.term(simd, no, weight)
    }

    #[inline(always)]
    fn of_terms<S: Simd>(self, terms: S::f64s, weight: Part<S>) -> S::f64s {
        Entropy.of_terms(terms, weight)
    }

    #[inline(always)]
    fn term_bound<S: Simd>(
        self,
        simd: S,
        node: &NodeTotals,
        total: f64,
        bucket: Bucket<S>,
    ) -> S::f64s {
        highest_corner(self, simd, node, total, bucket) + node.weight * TERM_ERROR
    }

    #[inline(always)]
    fn bound<S: Simd>(self, _: S, _: &NodeTotals, terms: S::f64s, _: [S::f64s; 2]) -> S::f64s {
        terms
    }

    fn decrease(self, node: &NodeTotals, gain: f64, target_scale: f64) -> f64 {
        Entropy.decrease(node, gain, target_scale)
    }

    fn purity(self, sum: f64, weight: f64, scale: f64) -> f64 {
        Entropy.purity(sum, weight, scale) + Entropy.purity(weight - sum, weight, scale)
    }
}
