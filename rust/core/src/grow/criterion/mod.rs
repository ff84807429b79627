//! The one function that ranks cuts, and the bounds on it.
//!
//! A cut is described by its left weight and, per *channel*, its left sum: a class's weight, or
//! the weighted target. All are whole numbers below 2^53, so no order of addition can change
//! them, and every kernel at every level gives a cut the same gain.

use fearless_simd::prelude::*;

use crate::grow::lanes::{ln, splat};

/// The gain of a cut that the limits forbid. Any other is at least zero.
pub const FORBIDDEN: f64 = -1.0;

/// What cuts of one node are scored against, in the node's own whole-number units.
#[derive(Clone, Copy, Debug, Default)]
pub struct Objective {
    /// Otherwise squares: Gini is the squared error of the class indicators.
    pub entropy: bool,
    pub weight: f64,
    /// At least 1.
    pub min_weight: f64,
    pub n_rows: f64,
    /// Set if `min_samples_leaf` exceeds 1.
    pub min_rows: Option<f64>,
}

impl Objective {
    /// How far a channel's left sum is from its fair share, times the node's weight. Swapping
    /// the sides negates it exactly, so mirrored cuts tie.
    #[inline(always)]
    pub fn deviation<S: Simd>(
        &self,
        simd: S,
        left: S::f64s,
        total: f64,
        weight: S::f64s,
    ) -> S::f64s {
        left * (splat(simd, self.weight) - weight) - (splat(simd, total) - left) * weight
    }

    /// One channel's part of the gain.
    #[inline(always)]
    pub fn term<S: Simd>(&self, simd: S, left: S::f64s, total: f64, weight: S::f64s) -> S::f64s {
        if self.entropy {
            let share = total / self.weight;
            divergence(simd, left, weight * share)
                + divergence(
                    simd,
                    splat(simd, total) - left,
                    (splat(simd, self.weight) - weight) * share,
                )
        } else {
            let deviation = self.deviation(simd, left, total, weight);
            deviation * deviation
        }
    }

    /// The gain of cuts with these summed terms, left weights and left row counts.
    #[inline(always)]
    pub fn gain<S: Simd>(
        &self,
        simd: S,
        terms: S::f64s,
        weight: S::f64s,
        n_rows: S::f64s,
    ) -> S::f64s {
        let rest = splat(simd, self.weight) - weight;
        let gain = if self.entropy { terms.max(0.0) } else { terms / (weight * rest) };
        self.allowed(simd, [weight; 2], [n_rows; 2]).select(gain, splat(simd, FORBIDDEN))
    }

    /// Whether the limits allow any left weight and row count within these ranges.
    #[inline(always)]
    pub fn allowed<S: Simd>(
        &self,
        simd: S,
        weights: [S::f64s; 2],
        rows: [S::f64s; 2],
    ) -> S::mask64s {
        let heavy = weights[1].min(splat(simd, self.weight) - weights[0]).simd_ge(self.min_weight);
        match self.min_rows {
            Some(min_rows) => {
                heavy & rows[1].min(splat(simd, self.n_rows) - rows[0]).simd_ge(min_rows)
            }
            None => heavy,
        }
    }

    /// The most that a class's entropy term reaches inside a bucket. The term is convex, so that
    /// is at a corner: the bucket's ends, or where all its rows of the class come first or last.
    #[inline(always)]
    pub fn entropy_bound<S: Simd>(
        &self,
        simd: S,
        left: [S::f64s; 2],
        total: f64,
        weights: [S::f64s; 2],
    ) -> S::f64s {
        let inside = left[1] - left[0];
        let corners = [
            (left[0], weights[0]),
            (left[1], weights[1]),
            (left[1], weights[0] + inside),
            (left[0], weights[1] - inside),
        ];
        let mut bound = splat(simd, 0.0);
        for (left, weight) in corners {
            bound = bound.max(self.term(simd, left, total, weight));
        }
        // Covers the rounding of the terms that the bound is compared with.
        bound + total * 1e-12
    }

    /// The most that a channel's squared deviation reaches inside a bucket, given its value at
    /// the bucket's two ends and the sum of its upward steps between them.
    #[inline(always)]
    pub fn square_bound<S: Simd>(&self, ends: [S::f64s; 2], rise: S::f64s, total: f64) -> S::f64s {
        let farthest = (ends[0] + rise).max(rise - ends[1]) + self.weight * total * 1e-14;
        farthest * farthest
    }

    /// A bound on the gain of cuts with these summed bounds and a left weight in this range.
    #[inline(always)]
    pub fn gain_bound<S: Simd>(&self, simd: S, terms: S::f64s, weights: [S::f64s; 2]) -> S::f64s {
        if self.entropy {
            return terms;
        }
        let (low, high) =
            (weights[0].max(self.min_weight), weights[1].min(self.weight - self.min_weight));
        let whole = splat(simd, self.weight);
        terms * (1.0 + 1e-9) / (low * (whole - low)).min(high * (whole - high))
    }
}

/// a ln(a / b) - a + b, for whole a; b is 0 only where a is.
#[inline(always)]
fn divergence<S: Simd>(simd: S, a: S::f64s, b: S::f64s) -> S::f64s {
    a * ln(simd, a.max(1.0) / b.max(1e-30)) + (b - a)
}

/// The best cut so far among a batch of features.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cut {
    pub gain: f64,
    /// The feature's place in the batch.
    pub slot: usize,
    /// Ranks up to this go left.
    pub last_left: i32,
}

impl Cut {
    /// Keeps the higher gain; ties go to the first slot, then to the lowest rank.
    #[inline(always)]
    pub fn offer(&mut self, other: Self) {
        let earlier = (other.slot, other.last_left) < (self.slot, self.last_left);
        if other.gain > self.gain || (other.gain == self.gain && earlier) {
            *self = other;
        }
    }
}
