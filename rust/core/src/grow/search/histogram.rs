//! One feature's rows, summed into buckets of ranks: the gain at each bucket's upper edge, and a
//! bound on the gain of any cut inside it.

use fearless_simd::{f64x2, prelude::*};

use super::targets::NodeTargets;
use crate::grow::buffer::Buffer;
use crate::grow::criterion::{FORBIDDEN, Objective};
use crate::grow::lanes::{MAX_LANES, load, running_sums, splat, store};

/// Maps ranks to buckets. The lowest rank, often most of a column, has bucket 0 to itself, and
/// missing rows that go right have the one after `last`.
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

    #[inline(always)]
    pub fn of<S: Simd>(self, ranks: S::i32s) -> S::i32s {
        // Unsigned, so that padding below the lowest rank lands in range too.
        let heights =
            (ranks - self.lowest).cast_unsigned().min(((self.last as u32) << self.shift) + 1);
        ((heights + ((1 << self.shift) - 1)) >> self.shift).cast_signed()
    }

    /// Cells per channel.
    #[inline(always)]
    pub fn stride(self) -> usize {
        (self.last + 2).next_multiple_of(MAX_LANES / 2)
    }
}

/// Bucket sums on their way into a [`Histogram`]. All zero between uses.
///
/// Classification has a row of weights per class. Regression has two rows of (weight, sum)
/// pairs, for targets below and above the node's mean, which is what bounds a bucket.
#[derive(Debug, Default)]
pub struct Cells {
    pub sums: Buffer<f64>,
    pub counts: Buffer<f64>,
}

impl Cells {
    #[inline(always)]
    pub fn add_pair<S: Simd>(simd: S, sums: &mut [f64], cell: usize, weight: f64, sum: f64) {
        let pair = &mut sums.as_chunks_mut::<2>().0[cell];
        (f64x2::load_array_ref(simd, pair) + f64x2::load_array(simd, [weight, sum]))
            .store_array(pair);
    }

    /// Moves all `n_copies` blocks of `len` cells into the first.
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
    pub gains: Buffer<f64>,
    pub bounds: Buffer<f64>,
    pub top_gain: f64,
    pub top_bound: f64,
    /// Running totals to each edge: a row of weights, one of row counts, then one per channel.
    totals: Buffer<f64>,
    /// The totals of everything left of the first bucket, in the same order.
    start: Vec<f64>,
}

const WEIGHTS: usize = 0;
const COUNTS: usize = 1;
const CHANNELS: usize = 2;

impl Histogram {
    /// Starts from nothing, or from the lower edge of a bucket of `parent`.
    #[inline(always)]
    pub fn begin(&mut self, buckets: Buckets, n_channels: usize, parent: Option<(&Self, usize)>) {
        self.buckets = buckets;
        let (stride, n_totals) = (buckets.stride(), CHANNELS + n_channels);
        for (buffer, len) in [
            (&mut self.gains, stride),
            (&mut self.bounds, stride),
            (&mut self.totals, stride * n_totals),
        ] {
            buffer.grow_to(len);
        }
        self.start.resize(n_totals, 0.0);
        for (row, start) in self.start.iter_mut().enumerate() {
            *start = parent.map_or(0.0, |(parent, bucket)| {
                parent.totals[row * parent.buckets.stride() + bucket - 1]
            });
        }
    }

    /// Scores every edge and bounds every bucket, and clears `cells`.
    #[inline(always)]
    pub fn scan<S: Simd>(
        &mut self,
        simd: S,
        targets: &NodeTargets,
        cells: &mut Cells,
        regression: bool,
    ) {
        let squares = Objective { entropy: false, ..targets.objective };
        match targets.runs.len() {
            _ if regression => self.scan_as(simd, squares, targets, cells, 0),
            n_classes if targets.objective.entropy => {
                self.scan_as(simd, targets.objective, targets, cells, n_classes.max(2))
            }
            2 => self.scan_as(simd, squares, targets, cells, 2),
            n_classes => self.scan_as(simd, squares, targets, cells, n_classes.max(3)),
        }
    }

    #[inline(always)]
    fn scan_as<S: Simd>(
        &mut self,
        simd: S,
        objective: Objective,
        targets: &NodeTargets,
        cells: &mut Cells,
        n_classes: usize,
    ) {
        let (stride, zero) = (self.buckets.stride(), splat(simd, 0.0));
        let has_interior = self.buckets.shift > 0;
        let (mut top_gain, mut top_bound) = (splat(simd, FORBIDDEN), splat(simd, FORBIDDEN));
        let mut bucket = S::f64s::from_fn(simd, |lane| lane as f64);
        for at in (0..stride).step_by(S::f64s::LEN) {
            let (mut terms, mut term_bounds) = (zero, zero);
            let weights;
            if n_classes == 0 {
                let (weight_below, sum_below) = take_pairs(simd, &mut cells.sums, at);
                let (weight_above, sum_above) = take_pairs(simd, &mut cells.sums, stride + at);
                weights = self.accumulate::<S>(WEIGHTS, at, weight_below + weight_above);
                let left = self.accumulate::<S>(CHANNELS, at, sum_below + sum_above);
                let end = objective.deviation(simd, left[1], targets.sum, weights[1]);
                terms = end * end;
                if has_interior {
                    let start = objective.deviation(simd, left[0], targets.sum, weights[0]);
                    let rise = sum_above * objective.weight - weight_above * targets.sum;
                    term_bounds = objective.square_bound::<S>([start, end], rise, targets.sum);
                }
            } else {
                let mut inside = zero;
                for class in 0..n_classes {
                    inside += load::<S, S::f64s>(simd, &cells.sums, class * stride + at);
                }
                weights = self.accumulate::<S>(WEIGHTS, at, inside);
                for (class, run) in targets.runs[..n_classes].iter().enumerate() {
                    let inside = take(simd, &mut cells.sums, class * stride + at);
                    if class == 0 && n_classes == 2 && !objective.entropy {
                        continue;
                    }
                    let left = self.accumulate::<S>(CHANNELS + class, at, inside);
                    terms += objective.term(simd, left[1], run.weight, weights[1]);
                    if has_interior && objective.entropy {
                        term_bounds += objective.entropy_bound(simd, left, run.weight, weights);
                    } else if has_interior {
                        let start = objective.deviation(simd, left[0], run.weight, weights[0]);
                        let end = objective.deviation(simd, left[1], run.weight, weights[1]);
                        term_bounds += objective.square_bound::<S>(
                            [start, end],
                            inside * (objective.weight - run.weight),
                            run.weight,
                        );
                    }
                }
            }
            let counts = match objective.min_rows {
                Some(_) => self.accumulate::<S>(COUNTS, at, take(simd, &mut cells.counts, at)),
                None => [zero; 2],
            };
            let gain = objective.gain(simd, terms, weights[1], counts[1]);
            top_gain = top_gain.max(gain);
            store(gain, &mut self.gains, at);
            if has_interior {
                // A cut inside a bucket has at least one of its rows on either side.
                let interior = [weights[0] + targets.lightest, weights[1] - targets.lightest];
                let open = interior[0].simd_le(interior[1])
                    & objective.allowed(simd, interior, counts)
                    & bucket.simd_gt(0.0)
                    & bucket.simd_le(self.buckets.last as f64);
                let bound = open.select(
                    objective.gain_bound(simd, term_bounds, interior),
                    splat(simd, FORBIDDEN),
                );
                top_bound = top_bound.max(bound);
                store(bound, &mut self.bounds, at);
                bucket += S::f64s::LEN as f64;
            }
        }
        (self.top_gain, self.top_bound) = (top_gain.reduce_max(), top_bound.reduce_max());
    }

    /// Extends one row of running totals by a vector of buckets. Returns the totals at each
    /// bucket's lower and upper edge.
    #[inline(always)]
    fn accumulate<S: Simd>(&mut self, row: usize, at: usize, inside: S::f64s) -> [S::f64s; 2] {
        let index = row * self.buckets.stride() + at;
        let carry = if at == 0 { self.start[row] } else { self.totals[index - 1] };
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
