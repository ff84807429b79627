//! Which cuts the monotonic constraints allow. `tree/monotonic.rs` says what those are.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::rounding::Rounded;
use crate::grow::input::{Response, TreeContext};
use crate::grow::node::GrownSplit;
use crate::grow::rows::{COUNT_BITS, NodeRows};
use crate::tree::{Bounds, Monotonic};

/// The constraints on the nodes of one tree. Both lists are empty if it has none.
#[derive(Debug, Default)]
pub struct Constraints {
    monotonic: Vec<Monotonic>,
    /// The bounds of each node that is waiting to be split, at the index of its first row.
    bounds: Vec<Bounds>,
}

/// What one feature's cuts must keep to in one node. The means are in the node's rounded units.
#[derive(Clone, Copy, Debug)]
pub struct Constraint {
    /// This is 1 if the right mean must be the higher, and -1 if the left must.
    sign: f64,
    lowest: f64,
    highest: f64,
}

impl Constraints {
    /// Starts at the root of a tree.
    pub fn start(&mut self, context: &TreeContext<'_>, n_rows: usize) {
        context.training.monotonic.clone_into(&mut self.monotonic);
        self.bounds.clear();
        self.bounds.resize(n_rows * usize::from(self.are_any()), Bounds::NONE);
    }

    #[inline(always)]
    pub fn are_any(&self) -> bool {
        !self.monotonic.is_empty()
    }

    /// The constraint on a feature, in the node whose rows begin at `start`.
    #[inline(always)]
    pub fn on(&self, feature: u32, start: usize, node: &Rounded) -> Option<Constraint> {
        let monotonic =
            *self.monotonic.get(feature as usize).filter(|&&its| its != Monotonic::Free)?;
        let Bounds { lowest, highest } = self.bounds[start];
        Some(Constraint {
            sign: f64::from(monotonic as i8),
            lowest: node.height_of(lowest).max(0.0),
            highest: node.height_of(highest).min(f64::MAX),
        })
    }

    /// Hands a node's bounds down to the children that its rows have been parted into.
    #[inline(never)]
    pub fn divide(
        &mut self,
        context: &TreeContext<'_>,
        rows: &NodeRows,
        node: Range<usize>,
        split: &GrownSplit,
    ) {
        let (start, middle) = (node.start, node.start + split.n_left as usize);
        let mean = |range: Range<usize>| {
            let (mut total, mut sum) = (0.0, 0.0);
            for (&row, &tag) in
                rows.ids(range.clone()).ids().iter().zip(rows.tags_from(range.start))
            {
                let target = match context.training.response {
                    Response::Values(values) | Response::Several { values, .. } => {
                        values[row as usize]
                    }
                    Response::Classes { .. } => f64::from(tag >> COUNT_BITS),
                };
                let weight = context.training.weight(row, tag);
                (total, sum) = (total + weight, sum + weight * target);
            }
            sum / total
        };
        let means = || [mean(start..middle), mean(middle..node.end)];
        [self.bounds[start], self.bounds[middle]] =
            self.bounds[start].of_children(self.monotonic[split.feature as usize], means);
    }
}

/// A constraint in each lane, with the totals of the lane's node.
#[derive(Clone, Copy)]
pub struct LaneConstraints<S: Simd> {
    sign: S::f64s,
    lowest: S::f64s,
    highest: S::f64s,
    /// The sum of the target or of the second class's weight, and the weight.
    totals: [S::f64s; 2],
}

impl<S: Simd> LaneConstraints<S> {
    #[inline(always)]
    pub fn new(
        simd: S,
        totals: [S::f64s; 2],
        of_lane: impl Fn(usize) -> Option<Constraint>,
    ) -> Self {
        let of_lane = |lane| {
            of_lane(lane).unwrap_or(Constraint { sign: 0.0, lowest: 0.0, highest: f64::MAX })
        };
        Self {
            sign: S::f64s::from_fn(simd, |lane| of_lane(lane).sign),
            lowest: S::f64s::from_fn(simd, |lane| of_lane(lane).lowest),
            highest: S::f64s::from_fn(simd, |lane| of_lane(lane).highest),
            totals,
        }
    }

    /// Whether a cut with this left sum and left weight is allowed.
    #[inline(always)]
    pub fn allow(&self, sum: S::f64s, weight: S::f64s) -> S::mask64s {
        self.allow_within([sum; 2], [weight; 2])
    }

    /// Whether any left sum and left weight within these ranges might be allowed.
    #[inline(always)]
    pub fn allow_within(&self, sums: [S::f64s; 2], weights: [S::f64s; 2]) -> S::mask64s {
        let [sum, weight] = self.totals;
        let (right_sums, right_weights) =
            ([sum - sums[0], sum - sums[1]], [weight - weights[0], weight - weights[1]]);
        let may_rise = (sums[0] * right_weights[1]).simd_le(right_sums[0] * weights[1]);
        let may_fall = (sums[1] * right_weights[0]).simd_ge(right_sums[1] * weights[0]);
        (may_rise | self.sign.simd_le(0.0))
            & (may_fall | self.sign.simd_ge(0.0))
            & sums[1].simd_ge(self.lowest * weights[0])
            & sums[0].simd_le(self.highest * weights[1])
            & right_sums[0].simd_ge(self.lowest * right_weights[1])
            & right_sums[1].simd_le(self.highest * right_weights[0])
    }
}
