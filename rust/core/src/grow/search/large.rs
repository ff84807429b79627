//! The search in nodes of many rows, which is exact at about the cost of a histogram.
//!
//! The cuts at the edges of every feature's buckets are scored first. A bucket whose bound reaches
//! the best of those gains is then *opened*: the same method is applied to its rows alone. No other
//! bucket can hold a better cut.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::buckets::{BucketSums, Buckets, MIN_BUCKETS, max_buckets};
use super::cut::{Cut, CutSearch, Slot};
use super::histogram::Histogram;
use super::targets::NodeTargets;
use crate::buffer::Buffer;
use crate::grow::criterion::FORBIDDEN;
use crate::lanes::{MAX_LANES, before, load, span, splat, store};
use crate::simd::run;

/// Up to this many opened rows are few enough for each rank to get a bucket of its own.
const FEW_ROWS: usize = MIN_BUCKETS - 8;

/// The rows of some opened buckets.
#[derive(Debug, Default)]
struct OpenedRows {
    /// Each row's index in the node.
    indices: Buffer<i32>,
    ranks: Buffer<i32>,
    /// Each row's bucket in `histogram`.
    row_buckets: Buffer<i32>,
    histogram: Histogram,
}

/// The search in one node after another, of any size.
#[derive(Debug, Default)]
pub struct LargeSearch {
    cells: BucketSums,
    /// The histogram of each slot.
    histograms: Vec<Histogram>,
    /// Opening is recursive, and each depth of it takes one of these.
    spare: Vec<OpenedRows>,
}

impl CutSearch for &mut LargeSearch {
    #[inline(always)]
    fn start<S: Simd>(&mut self, _: S, targets: &NodeTargets) {
        self.cells.start_node(targets, targets.node.totals.n_rows as usize);
    }

    /// Sums the rows by bucket of `ranks`, and scores the buckets into the histogram with this `index`.
    #[inline(always)]
    fn add<S: Simd>(
        &mut self,
        simd: S,
        targets: &NodeTargets,
        index: usize,
        ranks: &[i32],
        [lowest, highest]: [i32; 2],
        slot: Slot,
    ) {
        let has_missing = slot.missing_right.is_some();
        if lowest == highest && !has_missing {
            return;
        }
        let at_most = max_buckets(targets, targets.node.totals.n_rows as usize);
        let buckets = Buckets::spanning(lowest, highest, at_most);
        self.cells.fill(simd, targets, buckets, ranks, has_missing);
        if self.histograms.len() <= index {
            self.histograms.resize_with(index + 1, Histogram::default);
        }
        let LargeSearch { histograms, cells, .. } = self;
        histograms[index].begin(buckets, targets, None);
        histograms[index].constraint = targets.constraint_on(slot.feature);
        histograms[index].starts_with_missing = slot.missing_right == Some(false);
        scan(simd, &mut histograms[index], targets, cells);
    }

    /// Finds the best edge of all the slots, and then opens each bucket that might beat it.
    #[inline(always)]
    fn best_cut<S: Simd>(
        &mut self,
        simd: S,
        targets: &NodeTargets,
        ranks: &[i32],
        slots: &[Slot],
        to_beat: f64,
    ) -> Cut {
        let histograms = std::mem::take(&mut self.histograms);
        let mut best = Cut { gain: to_beat, slot: 0, last_left: -1 };
        let mut leader = None;
        for (slot, histogram) in histograms[..slots.len()].iter().enumerate() {
            if histogram.top_gain > best.gain {
                (best.gain, leader) = (histogram.top_gain, Some(slot));
            }
        }
        if let Some(slot) = leader {
            let Histogram { buckets, ref gains, .. } = histograms[slot];
            let last_left =
                buckets.edge(first_reaching(simd, gains, 0..buckets.stride(), best.gain));
            best = Cut { gain: best.gain, slot, last_left };
        }
        for (slot, (&Slot { start, .. }, histogram)) in slots.iter().zip(&histograms).enumerate() {
            if histogram.top_bound >= best.gain.max(0.0) {
                let rows = Subset {
                    ranks: &ranks[start..],
                    indices: None,
                    len: targets.node.totals.n_rows as usize,
                };
                self.open(simd, targets, histogram, rows, slot, &mut best);
            }
        }
        self.histograms = histograms;
        best
    }
}

impl LargeSearch {
    /// Searches inside every bucket of `histogram` that might hold a cut as good as `best`.
    /// Each depth of the recursion spans at most a quarter of the ranks of the one above.
    #[inline(never)]
    fn open<S: Simd>(
        &mut self,
        simd: S,
        targets: &NodeTargets,
        histogram: &Histogram,
        rows: Subset<'_>,
        slot: usize,
        best: &mut Cut,
    ) {
        run!(simd, simd => {
            let buckets = histogram.buckets;
            let mut opened = self.spare.pop().unwrap_or_default();
            let mut end = 0;
            loop {
                let floor = best.gain.max(0.0);
                let first = first_reaching(simd, &histogram.bounds, end..buckets.stride(), floor);
                if first > buckets.last {
                    break;
                }
                // One pass over the rows serves a whole cluster of buckets.
                let reach = &histogram.bounds[first..=buckets.last.min(first + buckets.last / 8)];
                end = first + 1 + reach.iter().rposition(|&bound| bound >= floor).unwrap_or(0);
                let len = opened.pick(simd, rows, buckets.edge(first - 1), buckets.edge(end - 1));
                self.search_opened(simd, targets, &mut opened, len, (histogram, first), slot, best);
            }
            self.spare.push(opened);
        });
    }

    /// Searches the first `len` rows of `opened`, which start at the given bucket of `parent`.
    #[expect(clippy::too_many_arguments)]
    #[inline(always)]
    fn search_opened<S: Simd>(
        &mut self,
        simd: S,
        targets: &NodeTargets,
        opened: &mut OpenedRows,
        len: usize,
        parent: (&Histogram, usize),
        slot: usize,
        best: &mut Cut,
    ) {
        let OpenedRows { indices, ranks, row_buckets, histogram } = opened;
        let [lowest, highest] = span(simd, ranks, len);
        if lowest == highest {
            return;
        }
        row_buckets.grow_to(len + MAX_LANES);
        let buckets = if len <= FEW_ROWS {
            // With few rows, each rank gets a bucket of its own, numbered by the rows below it.
            for at in (0..len).step_by(S::i32s::LEN) {
                let (rank, mut lower): (S::i32s, _) =
                    (load(simd, ranks, at), S::i32s::splat(simd, 0));
                for &other in &ranks[..len] {
                    lower = rank.simd_gt(other).select(lower + 1, lower);
                }
                store(lower, row_buckets, at);
            }
            Buckets { lowest: 0, shift: 0, last: len - 1 }
        } else {
            let buckets = Buckets::spanning(lowest, highest, max_buckets(targets, len));
            for at in (0..len).step_by(S::i32s::LEN) {
                store(buckets.of::<S>(load(simd, ranks, at)), row_buckets, at);
            }
            buckets
        };
        self.cells.fill_some(simd, targets, buckets.stride(), &row_buckets[..len], indices);
        histogram.begin(buckets, targets, Some(parent));
        histogram.constraint = parent.0.constraint;
        scan(simd, histogram, targets, &mut self.cells);

        let gain = histogram.top_gain;
        if gain >= best.gain && gain > FORBIDDEN {
            let edge =
                buckets.edge(first_reaching(simd, &histogram.gains, 0..buckets.stride(), gain));
            let last_left = match len {
                ..=FEW_ROWS => {
                    ranks[row_buckets[..len]
                        .iter()
                        .position(|&bucket| bucket == edge)
                        .expect("the first best bucket has a row")]
                }
                _ => edge,
            };
            best.offer(Cut { gain, slot, last_left });
        }
        if histogram.top_bound >= best.gain.max(0.0) {
            self.open(
                simd,
                targets,
                histogram,
                Subset { ranks, indices: Some(indices), len },
                slot,
                best,
            );
        }
    }
}

/// Some of a node's rows, with their ranks in one feature.
#[derive(Clone, Copy)]
struct Subset<'a> {
    ranks: &'a [i32],
    /// Each row's index in the node, or `None` if these are all of the node's rows.
    indices: Option<&'a [i32]>,
    len: usize,
}

impl OpenedRows {
    /// Keeps the rows with a rank above `low` and at most `high`, and returns their number.
    #[inline(always)]
    fn pick<S: Simd>(&mut self, simd: S, rows: Subset<'_>, low: i32, high: i32) -> usize {
        self.ranks.grow_to(rows.len + MAX_LANES);
        self.indices.grow_to(rows.len + MAX_LANES);
        let mut len = 0;
        for at in (0..rows.len).step_by(S::i32s::LEN) {
            let rank: S::i32s = load(simd, rows.ranks, at);
            let index = match rows.indices {
                Some(indices) => load(simd, indices, at),
                None => S::i32s::from_fn(simd, |lane| lane as i32) + at as i32,
            };
            let inside = rank.simd_gt(low) & rank.simd_le(high) & before(simd, at, rows.len);
            store(rank.compress(inside), &mut self.ranks, len);
            store(index.compress(inside), &mut self.indices, len);
            len += inside.to_bitmask().count_ones() as usize;
        }
        len
    }
}

/// Keeps one copy of [`Histogram::scan`] for all of its callers.
#[inline(never)]
fn scan<S: Simd>(
    simd: S,
    histogram: &mut Histogram,
    targets: &NodeTargets,
    cells: &mut BucketSums,
) {
    run!(simd, simd => histogram.scan(simd, targets, cells));
}

/// The first index in `range` whose value is at least `floor`, or else the end of `range`, which
/// must be a multiple of the vector's length.
#[inline(always)]
fn first_reaching<S: Simd>(simd: S, values: &[f64], range: Range<usize>, floor: f64) -> usize {
    let mut skipped = range.start % S::f64s::LEN;
    for at in (range.start - skipped..range.end).step_by(S::f64s::LEN) {
        let reaching =
            load::<S, S::f64s>(simd, values, at).simd_ge(splat(simd, floor)).to_bitmask()
                >> skipped;
        if reaching != 0 {
            return at + skipped + reaching.trailing_zeros() as usize;
        }
        skipped = 0;
    }
    range.end
}
