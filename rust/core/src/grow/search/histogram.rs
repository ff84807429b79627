//! Scores one feature from its sums by bucket of ranks. Each bucket gets the gain of the cut at
//! its upper edge, and an upper bound on the gain of any cut inside it.

use fearless_simd::prelude::*;

use super::buckets::{BucketSums, Buckets, take};
use super::constraints::{Constraint, LaneConstraints};
use super::targets::NodeTargets;
use crate::buffer::Buffer;
use crate::grow::criterion::{Bucket, Channels, FORBIDDEN, Gain, Part, with_gain};
use crate::lanes::{load, running_sums, splat, store};

#[derive(Debug, Default)]
pub struct Histogram {
    pub buckets: Buckets,
    pub constraint: Option<Constraint>,
    /// Whether the first bucket holds the missing rows.
    pub starts_with_missing: bool,
    /// The gain of the cut at each bucket's upper edge.
    pub gains: Buffer<f64>,
    /// An upper bound on the gain of the cuts inside each bucket.
    pub bounds: Buffer<f64>,
    pub top_gain: f64,
    pub top_bound: f64,
    /// The running totals up to each edge. There is a series of weights, a series of row counts,
    /// and then a series for each channel.
    totals: Buffer<f64>,
    /// The totals of everything left of the first bucket, in the same order.
    start: Vec<f64>,
}

const WEIGHTS: usize = 0;
const COUNTS: usize = 1;
const CHANNELS: usize = 2;

impl Histogram {
    /// Starts the running totals at zero, or at the lower edge of the given bucket of `parent`.
    #[inline(always)]
    pub fn begin(
        &mut self,
        buckets: Buckets,
        targets: &NodeTargets,
        parent: Option<(&Self, usize)>,
    ) {
        self.buckets = buckets;
        let n_channels = match targets.channels() {
            Channels::Target => targets.n_targets(),
            Channels::SecondClass | Channels::EachClass => targets.node.n_classes,
        };
        let (stride, n_totals) = (buckets.stride(), CHANNELS + n_channels);
        for (buffer, len) in [
            (&mut self.gains, stride),
            (&mut self.bounds, stride),
            (&mut self.totals, stride * n_totals),
        ] {
            buffer.grow_to(len);
        }
        self.start.resize(n_totals, 0.0);
        for (series, start) in self.start.iter_mut().enumerate() {
            *start = parent.map_or(0.0, |(parent, bucket)| {
                parent.totals[series * parent.buckets.stride() + bucket - 1]
            });
        }
    }

    /// Scores every edge and bounds every bucket, and clears `cells`.
    #[inline(always)]
    pub fn scan<S: Simd>(&mut self, simd: S, targets: &NodeTargets, cells: &mut BucketSums) {
        with_gain!(targets.criterion, targets.node.n_classes, (gain, channels) => {
            match channels == Channels::Target && targets.n_targets() > 1 {
                true => self.scan_with::<S, true>(simd, gain, channels, targets, cells),
                false => self.scan_with::<S, false>(simd, gain, channels, targets, cells),
            }
        });
        if self.constraint.is_some() {
            self.constrain(simd, targets);
        }
    }

    /// Forbids the edges that the constraint does not allow, and the buckets that hold no cut it does.
    #[inline(always)]
    fn constrain<S: Simd>(&mut self, simd: S, targets: &NodeTargets) {
        let constraints =
            LaneConstraints::new(simd, targets.constrained_totals(simd), |_| self.constraint);
        let (stride, forbidden) = (self.buckets.stride(), splat(simd, FORBIDDEN));
        // Only the other slot may part the missing rows from all others, since it has a threshold for that.
        if self.starts_with_missing {
            self.gains[0] = FORBIDDEN;
        }
        let (mut top_gain, mut top_bound) = (forbidden, forbidden);
        for at in (0..self.buckets.len()).step_by(S::f64s::LEN) {
            let mut edges = [[forbidden; 2]; 2];
            for (edges, series) in edges.iter_mut().zip([self.start.len() - 1, WEIGHTS]) {
                let upper: S::f64s = load(simd, &self.totals, series * stride + at);
                *edges = [upper.shift_elements_right::<1>(self.before(series, at)), upper];
            }
            let [sums, weights] = edges;
            let gains = constraints
                .allow(sums[1], weights[1])
                .select(load(simd, &self.gains, at), forbidden);
            top_gain = top_gain.max(gains);
            store(gains, &mut self.gains, at);
            if self.buckets.shift > 0 {
                let bounds = constraints
                    .allow_within(sums, weights)
                    .select(load(simd, &self.bounds, at), forbidden);
                top_bound = top_bound.max(bounds);
                store(bounds, &mut self.bounds, at);
            }
        }
        (self.top_gain, self.top_bound) = (top_gain.reduce_max(), top_bound.reduce_max());
    }

    /// One series' running total before the bucket with index `at`.
    #[inline(always)]
    fn before(&self, series: usize, at: usize) -> f64 {
        if at == 0 {
            self.start[series]
        } else {
            self.totals[series * self.buckets.stride() + at - 1]
        }
    }

    #[inline(always)]
    fn scan_with<S: Simd, const SEVERAL: bool>(
        &mut self,
        simd: S,
        gain: impl Gain,
        channels: Channels,
        targets: &NodeTargets,
        cells: &mut BucketSums,
    ) {
        let (node, stride, zero) = (targets.node.totals, self.buckets.stride(), splat(simd, 0.0));
        // A bucket of one rank has no cut inside it.
        let has_interior = self.buckets.shift > 0;
        let (mut top_gain, mut top_bound) = (splat(simd, FORBIDDEN), splat(simd, FORBIDDEN));
        let mut bucket = S::f64s::from_fn(simd, |lane| lane as f64);
        for at in (0..self.buckets.len()).step_by(S::f64s::LEN) {
            let (mut terms, mut term_bounds) = (zero, zero);
            let weights;
            let mut n_rows = None;
            match channels {
                Channels::Target if SEVERAL => {
                    let [weight, count] = cells.several.sizes(simd, at);
                    (weights, n_rows) = (self.accumulate::<S>(WEIGHTS, at, weight), Some(count));
                    let weight = Part::of(simd, weights[1], node.weight);
                    for target in 0..targets.n_targets() {
                        let [sum, rise] = cells.several.of_target(simd, at, target);
                        let (lefts, total) = (
                            self.accumulate::<S>(CHANNELS + target, at, sum),
                            targets.of_target(target).1,
                        );
                        terms += gain.term(simd, Part::of(simd, lefts[1], total), weight);
                        if has_interior {
                            term_bounds += gain.term_bound(
                                simd,
                                &node,
                                total,
                                Bucket { weights, lefts, rise },
                            );
                        }
                    }
                }
                Channels::Target => {
                    let (weight_below, sum_below) = take_pairs(simd, &mut cells.sums, at);
                    let (weight_above, sum_above) = take_pairs(simd, &mut cells.sums, stride + at);
                    weights = self.accumulate::<S>(WEIGHTS, at, weight_below + weight_above);
                    let lefts = self.accumulate::<S>(CHANNELS, at, sum_below + sum_above);
                    let weight = Part::of(simd, weights[1], node.weight);
                    terms = gain.term(simd, Part::of(simd, lefts[1], targets.node.sum), weight);
                    if has_interior {
                        let rise = sum_above * node.weight - weight_above * targets.node.sum;
                        let bucket = Bucket { weights, lefts, rise };
                        term_bounds = gain.term_bound(simd, &node, targets.node.sum, bucket);
                    }
                }
                Channels::SecondClass | Channels::EachClass => {
                    let skips_first = channels == Channels::SecondClass;
                    let runs = if skips_first { &targets.runs[..2] } else { &targets.runs[..] };
                    let mut inside = zero;
                    for class in 0..runs.len() {
                        inside += load::<S, S::f64s>(simd, &cells.sums, class * stride + at);
                    }
                    weights = self.accumulate::<S>(WEIGHTS, at, inside);
                    for (class, run) in runs.iter().enumerate() {
                        let inside = take(simd, &mut cells.sums, class * stride + at);
                        if skips_first && class == 0 {
                            continue;
                        }
                        let lefts = self.accumulate::<S>(CHANNELS + class, at, inside);
                        let weight = Part::of(simd, weights[1], node.weight);
                        terms += gain.term(simd, Part::of(simd, lefts[1], run.weight), weight);
                        if has_interior {
                            // The rows above the mean of a class's indicator are the class's own.
                            let rise = inside * (node.weight - run.weight);
                            let bucket = Bucket { weights, lefts, rise };
                            term_bounds += gain.term_bound(simd, &node, run.weight, bucket);
                        }
                    }
                }
            }
            let counts = match node.min_rows {
                Some(_) => {
                    let n_rows = if let Some(n_rows) = n_rows {
                        n_rows
                    } else {
                        take(simd, &mut cells.counts, at)
                    };
                    self.accumulate::<S>(COUNTS, at, n_rows)
                }
                None => [zero; 2],
            };
            let gains = gain.of_terms(terms, Part::of(simd, weights[1], node.weight));
            let gains = node.if_allowed(simd, gains, weights[1], counts[1]);
            top_gain = top_gain.max(gains);
            store(gains, &mut self.gains, at);
            if has_interior {
                // A cut inside a bucket has at least one of its rows on either side.
                let interior =
                    [weights[0] + targets.node.lightest, weights[1] - targets.node.lightest];
                let open = interior[0].simd_le(interior[1])
                    & node.allows(simd, interior, counts)
                    & bucket.simd_gt(0.0)
                    & bucket.simd_le(self.buckets.last as f64);
                let bound = open
                    .select(gain.bound(simd, &node, term_bounds, interior), splat(simd, FORBIDDEN));
                top_bound = top_bound.max(bound);
                store(bound, &mut self.bounds, at);
                bucket += S::f64s::LEN as f64;
            }
        }
        if SEVERAL {
            cells.several.clear(self.buckets.len());
        }
        (self.top_gain, self.top_bound) = (top_gain.reduce_max(), top_bound.reduce_max());
    }

    /// Extends one series of running totals by a vector of buckets. Returns the totals at each
    /// bucket's lower and upper edge.
    #[inline(always)]
    fn accumulate<S: Simd>(&mut self, series: usize, at: usize, inside: S::f64s) -> [S::f64s; 2] {
        let index = series * self.buckets.stride() + at;
        let upper = running_sums::<S>(inside, self.before(series, at));
        store(upper, &mut self.totals, index);
        [upper - inside, upper]
    }
}

#[inline(always)]
fn take_pairs<S: Simd>(simd: S, cells: &mut [f64], at: usize) -> (S::f64s, S::f64s) {
    take(simd, cells, 2 * at).deinterleave(take(simd, cells, 2 * at + S::f64s::LEN))
}
