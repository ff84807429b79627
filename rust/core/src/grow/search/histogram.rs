//! Scores one feature from its sums by bucket of ranks. Each bucket gets the gain of the cut at
//! its upper edge, and an upper bound on the gain of any cut inside it.

use fearless_simd::{f64x2, prelude::*};

use super::targets::NodeTargets;
use crate::grow::buffer::Buffer;
use crate::grow::criterion::{Bucket, Channels, FORBIDDEN, Gain, with_gain};
use crate::grow::lanes::{MAX_LANES, load, running_sums, splat, store};

/// Maps ranks to buckets of `2^shift` ranks each.
///
/// The lowest rank has bucket 0 to itself, because it is often most of a column. Missing rows that
/// go right have the bucket after `last`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Buckets {
    pub lowest: i32,
    pub shift: u32,
    pub last: usize,
}

impl Buckets {
    #[inline(always)]
    pub fn spanning(lowest: i32, highest: i32, at_most: usize) -> Self {
        let span = (highest - lowest) as usize;
        let shift =
            (span.saturating_sub(1) / (at_most - 2) + 1).next_power_of_two().trailing_zeros();
        Self { lowest, shift, last: span.div_ceil(1 << shift) }
    }

    /// The highest rank in a bucket.
    #[inline(always)]
    pub fn edge(self, bucket: usize) -> i32 {
        self.lowest + ((bucket as i32) << self.shift)
    }

    /// The bucket of each rank.
    #[inline(always)]
    pub fn of<S: Simd>(self, ranks: S::i32s) -> S::i32s {
        // The minimum is unsigned, so that padding below the lowest rank lands in range too.
        let heights =
            (ranks - self.lowest).cast_unsigned().min(((self.last as u32) << self.shift) + 1);
        ((heights + ((1 << self.shift) - 1)) >> self.shift).cast_signed()
    }

    /// The number of buckets, padded to whole vectors.
    #[inline(always)]
    pub fn stride(self) -> usize {
        (self.last + 2).next_multiple_of(MAX_LANES / 2)
    }
}

/// The sums of the rows in each bucket, which a [`Histogram`] scores. They are zero between uses.
///
/// `sums` is made of *layers*, each with one cell for every bucket. Classification has a layer of
/// weights for each class. Regression has two layers of (weight, sum) pairs, for the rows below and
/// above the node's mean, because a bucket's bound needs the rise of the rows above the mean.
#[derive(Debug, Default)]
pub struct BucketSums {
    pub sums: Buffer<f64>,
    pub counts: Buffer<f64>,
}

impl BucketSums {
    #[inline(always)]
    pub fn add_pair<S: Simd>(simd: S, sums: &mut [f64], cell: usize, weight: f64, sum: f64) {
        let pair = &mut sums.as_chunks_mut::<2>().0[cell];
        (f64x2::load_array_ref(simd, pair) + f64x2::load_array(simd, [weight, sum]))
            .store_array(pair);
    }

    /// Adds all `n_copies` blocks of `len` cells to the first, and clears the others.
    #[inline(always)]
    pub fn merge<S: Simd>(simd: S, cells: &mut [f64], len: usize, n_copies: usize) {
        for at in (0..len).step_by(S::f64s::LEN) {
            let mut sum = load::<S, S::f64s>(simd, cells, at);
            for copy in 1..n_copies {
                sum += take(simd, cells, copy * len + at);
            }
            store(sum, cells, at);
        }
    }
}

#[derive(Debug, Default)]
pub struct Histogram {
    pub buckets: Buckets,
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
            Channels::Target => 1,
            Channels::SecondClass | Channels::EachClass => targets.n_classes,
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
        with_gain!(targets.criterion, targets.n_classes, (gain, channels) => {
            self.scan_with(simd, gain, channels, targets, cells)
        });
    }

    #[inline(always)]
    fn scan_with<S: Simd>(
        &mut self,
        simd: S,
        gain: impl Gain,
        channels: Channels,
        targets: &NodeTargets,
        cells: &mut BucketSums,
    ) {
        let (node, stride, zero) = (targets.totals, self.buckets.stride(), splat(simd, 0.0));
        // A bucket of one rank has no cut inside it.
        let has_interior = self.buckets.shift > 0;
        let (mut top_gain, mut top_bound) = (splat(simd, FORBIDDEN), splat(simd, FORBIDDEN));
        let mut bucket = S::f64s::from_fn(simd, |lane| lane as f64);
        for at in (0..stride).step_by(S::f64s::LEN) {
            let (mut terms, mut term_bounds) = (zero, zero);
            let weights;
            match channels {
                Channels::Target => {
                    let (weight_below, sum_below) = take_pairs(simd, &mut cells.sums, at);
                    let (weight_above, sum_above) = take_pairs(simd, &mut cells.sums, stride + at);
                    weights = self.accumulate::<S>(WEIGHTS, at, weight_below + weight_above);
                    let lefts = self.accumulate::<S>(CHANNELS, at, sum_below + sum_above);
                    terms = gain.term(simd, &node, targets.sum, lefts[1], weights[1]);
                    if has_interior {
                        let rise = sum_above * node.weight - weight_above * targets.sum;
                        let bucket = Bucket { weights, lefts, rise };
                        term_bounds = gain.term_bound(simd, &node, targets.sum, bucket);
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
                        terms += gain.term(simd, &node, run.weight, lefts[1], weights[1]);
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
                Some(_) => self.accumulate::<S>(COUNTS, at, take(simd, &mut cells.counts, at)),
                None => [zero; 2],
            };
            let gains = gain.of_terms(simd, &node, terms, weights[1]);
            let gains = node.if_allowed(simd, gains, weights[1], counts[1]);
            top_gain = top_gain.max(gains);
            store(gains, &mut self.gains, at);
            if has_interior {
                // A cut inside a bucket has at least one of its rows on either side.
                let interior = [weights[0] + targets.lightest, weights[1] - targets.lightest];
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
        (self.top_gain, self.top_bound) = (top_gain.reduce_max(), top_bound.reduce_max());
    }

    /// Extends one series of running totals by a vector of buckets. Returns the totals at each
    /// bucket's lower and upper edge.
    #[inline(always)]
    fn accumulate<S: Simd>(&mut self, series: usize, at: usize, inside: S::f64s) -> [S::f64s; 2] {
        let index = series * self.buckets.stride() + at;
        let carry = if at == 0 { self.start[series] } else { self.totals[index - 1] };
        let upper = running_sums::<S>(inside, carry);
        store(upper, &mut self.totals, index);
        [upper - inside, upper]
    }
}

#[inline(always)]
fn take<S: Simd>(simd: S, cells: &mut [f64], at: usize) -> S::f64s {
    let taken = load(simd, cells, at);
    store(splat(simd, 0.0), cells, at);
    taken
}

#[inline(always)]
fn take_pairs<S: Simd>(simd: S, cells: &mut [f64], at: usize) -> (S::f64s, S::f64s) {
    take(simd, cells, 2 * at).deinterleave(take(simd, cells, 2 * at + S::f64s::LEN))
}
