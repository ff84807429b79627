//! What the split search asks of a criterion.
//!
//! The formulas write `W` for the node's weight and `T` for a channel's sum over the node, and
//! `w` and `L` for the same two sums over the rows left of a cut.

use fearless_simd::prelude::*;

use crate::lanes::splat;

/// The gain of a cut that the limits forbid. Every other cut has a gain of at least zero.
pub const FORBIDDEN: f64 = -1.0;

/// A score that ranks the cuts of one node as their decreases in impurity do.
///
/// A gain is made of one term for each channel, and must not change when the two sides of a cut
/// are swapped. The vector methods score one cut or bucket in each lane. They must be
/// `#[inline(always)]`, to be compiled for the caller's instruction level.
pub trait Gain: Copy {
    /// One channel's term, given its sums `L` and `T`, and the weights `w` and `W`.
    fn term<S: Simd>(self, simd: S, sum: Part<S>, weight: Part<S>) -> S::f64s;

    /// The gain of cuts whose terms add up to `terms`.
    fn of_terms<S: Simd>(self, terms: S::f64s, weight: Part<S>) -> S::f64s;

    /// An upper bound on [`term`](Self::term) for every cut inside a bucket, whatever the order
    /// of its rows. A bound that is too high costs time, and one that is too low loses cuts.
    fn term_bound<S: Simd>(
        self,
        simd: S,
        node: &NodeTotals,
        total: f64,
        bucket: Bucket<S>,
    ) -> S::f64s;

    /// An upper bound on the gain of cuts whose terms add up to at most `terms`, and whose `w`
    /// lies in the range `weights`.
    fn bound<S: Simd>(
        self,
        simd: S,
        node: &NodeTotals,
        terms: S::f64s,
        weights: [S::f64s; 2],
    ) -> S::f64s;

    /// Converts a gain to a decrease in impurity times weight, given that the targets were
    /// multiplied by `target_scale`.
    fn decrease(self, node: &NodeTotals, gain: f64, target_scale: f64) -> f64;

    /// One channel's part of the purity of one side of a split. Summed over channels and sides,
    /// it ranks splits as the gain does, but needs no whole numbers. `scale` is a power of two
    /// near `1 / W`, with which a product of tiny weights can be kept from vanishing.
    fn purity(self, sum: f64, weight: f64, scale: f64) -> f64;
}

/// A quantity summed over the rows left of each lane's cut, and over the lane's whole node.
#[derive(Clone, Copy)]
pub struct Part<S: Simd> {
    pub left: S::f64s,
    pub whole: S::f64s,
}

impl<S: Simd> Part<S> {
    /// For cuts that are all of one node.
    #[inline(always)]
    pub fn of(simd: S, left: S::f64s, whole: f64) -> Self {
        Self { left, whole: splat(simd, whole) }
    }

    #[inline(always)]
    pub fn right(self) -> S::f64s {
        self.whole - self.left
    }

    /// What the lesser side has.
    #[inline(always)]
    pub fn least(self) -> S::f64s {
        self.left.min(self.right())
    }
}

/// What is known about one channel in a bucket without looking at the bucket's rows.
#[derive(Clone, Copy)]
pub struct Bucket<S: Simd> {
    /// `w` at the bucket's lower and upper edge.
    pub weights: [S::f64s; 2],
    /// `L` at the bucket's lower and upper edge.
    pub lefts: [S::f64s; 2],
    /// The sum of `row's sum * W - row's weight * T` over the rows for which that is positive,
    /// which are the rows above the node's mean.
    pub rise: S::f64s,
}

/// A node's totals and the limits on its children, in the node's own whole-number units.
#[derive(Clone, Copy, Debug, Default)]
pub struct NodeTotals {
    pub weight: f64,
    pub n_rows: f64,
    /// The least weight of a child. It is at least 1, which rules out an empty child.
    pub min_weight: f64,
    /// The fewest rows in a child. It is `None` if one row is enough, and rows are then not counted.
    pub min_rows: Option<f64>,
}

impl NodeTotals {
    /// Returns `gain` where the limits allow a cut with this left weight and number of left rows,
    /// and [`FORBIDDEN`] elsewhere.
    #[inline(always)]
    pub fn if_allowed<S: Simd>(
        &self,
        simd: S,
        gain: S::f64s,
        weight: S::f64s,
        n_rows: S::f64s,
    ) -> S::f64s {
        self.allows(simd, [weight; 2], [n_rows; 2]).select(gain, splat(simd, FORBIDDEN))
    }

    /// Whether the limits allow any left weight and number of left rows within these ranges.
    #[inline(always)]
    pub fn allows<S: Simd>(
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
}
