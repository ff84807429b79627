//! The search in nodes of many rows, which is exact at about the cost of a histogram.
//!
//! The cuts at the edges of every feature's buckets are scored first. A bucket whose bound reaches
//! the best of those gains is then *opened*: the same method is applied to its rows alone. No other
//! bucket can hold a better cut.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::cut::{Cut, CutSearch, Padding, Slot};
use super::histogram::{BucketSums, Buckets, Histogram};
use super::targets::NodeTargets;
use crate::Monitor;
use crate::data::Rows;
use crate::grow::buffer::Buffer;
use crate::grow::criterion::{Channels, FORBIDDEN};
use crate::grow::input::TrainingSet;
use crate::grow::lanes::{MAX_LANES, before, load, span, splat, store};
use crate::grow::rows::{NodeRows, SMALL};
use crate::simd::run;

/// A large node's totals are scaled to this many bits. Rounding can add one more, and an `f64`
/// still rounds and adds them exactly.
pub const BITS: u32 = 51;

const MAX_BUCKETS: usize = 1024;
const MAX_COPIES: usize = 8;

/// The search in one node of any size.
pub struct LargeSearch<'a> {
    scratch: &'a mut LargeScratch,
    n_rows: usize,
    monitor: &'a Monitor,
}

impl<'a> LargeSearch<'a> {
    #[inline(always)]
    pub fn new(scratch: &'a mut LargeScratch, n_rows: usize, monitor: &'a Monitor) -> Self {
        Self { scratch, n_rows, monitor }
    }

    /// Fills `targets` and gives each row its layer. Returns false if the target is constant.
    #[inline(always)]
    pub fn prepare<S: Simd>(
        &mut self,
        simd: S,
        training: &TrainingSet<'_>,
        rows: &NodeRows,
        range: Range<usize>,
        targets: &mut NodeTargets,
    ) -> bool {
        let (ids, tags) = (rows.ids(range.clone()).ids(), rows.tags_from(range.start));
        let varies = targets.prepare(simd, training, ids, tags, self.n_rows, BITS);
        if varies {
            self.scratch.lay_out(targets, self.n_rows);
        }
        varies
    }
}

impl CutSearch for LargeSearch<'_> {
    #[inline(always)]
    fn padding(&self) -> Padding {
        Padding::large(self.n_rows)
    }

    #[inline(always)]
    fn rows<'a>(&self, rows: &'a NodeRows, range: Range<usize>) -> Rows<'a> {
        rows.ids(range)
    }

    /// A batch of a huge node takes long, so this declines all features once the fit is cancelled.
    #[inline(always)]
    fn add<S: Simd>(
        &mut self,
        simd: S,
        targets: &NodeTargets,
        slot: usize,
        ranks: &[i32],
        known_span: Option<[i32; 2]>,
    ) -> bool {
        let [lowest, highest] = match known_span {
            Some(span) => span,
            None => span(simd, ranks, self.n_rows),
        };
        let is_taken = (known_span.is_some() || lowest < highest) && self.monitor.check().is_ok();
        if is_taken {
            self.scratch.add(simd, targets, slot, ranks, [lowest, highest]);
        }
        is_taken
    }

    #[inline(always)]
    fn best_cut<S: Simd>(
        &mut self,
        simd: S,
        targets: &NodeTargets,
        ranks: &[i32],
        slots: &[Slot],
        to_beat: f64,
    ) -> Cut {
        self.scratch.best_cut(simd, targets, ranks, slots, to_beat)
    }
}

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

/// The memory that one large search after another reuses.
#[derive(Debug, Default)]
pub struct LargeScratch {
    /// The layer of `cells` to which each of the node's rows adds.
    layers: Buffer<i32>,
    cells: BucketSums,
    /// The histogram of each slot.
    histograms: Vec<Histogram>,
    /// Opening is recursive, and each depth of it takes one of these.
    spare: Vec<OpenedRows>,
}

/// The number of layers in a node's [`BucketSums`], and the number of sums in each cell.
#[inline(always)]
fn shape_of_sums(targets: &NodeTargets) -> (usize, usize) {
    match targets.channels() {
        Channels::Target => (2, 2),
        Channels::SecondClass | Channels::EachClass => (targets.n_classes, 1),
    }
}

/// More buckets leave fewer rows to open, but scanning them should cost less than filling them.
#[inline(always)]
fn max_buckets(targets: &NodeTargets, n_rows: usize) -> usize {
    let (n_layers, _) = shape_of_sums(targets);
    (n_rows / (n_layers + 1)).clamp(SMALL + 8, MAX_BUCKETS) & !7
}

impl LargeScratch {
    #[inline(always)]
    fn lay_out(&mut self, targets: &NodeTargets, n_rows: usize) {
        let (n_layers, cell_width) = shape_of_sums(targets);
        self.cells.sums.grow_to(n_layers * cell_width * max_buckets(targets, n_rows));
        self.cells.counts.grow_to(MAX_COPIES * MAX_BUCKETS);
        self.layers.grow_to(n_rows + MAX_LANES);
        self.layers[n_rows..][..4].fill(0);
        match targets.channels() {
            Channels::Target => {
                let rows = targets.sums[..n_rows].iter().zip(targets.weights.iter());
                for (layer, (sum, weight)) in self.layers.iter_mut().zip(rows) {
                    *layer = i32::from(sum * targets.totals.weight > weight * targets.sum);
                }
            }
            Channels::SecondClass | Channels::EachClass => {
                for (class, run) in (0..).zip(&targets.runs) {
                    self.layers[run.start..run.end].fill(class);
                }
            }
        }
    }

    /// Sums the rows by bucket of `ranks`, and scores the buckets into the histogram of `slot`.
    #[inline(always)]
    fn add<S: Simd>(
        &mut self,
        simd: S,
        targets: &NodeTargets,
        slot: usize,
        ranks: &[i32],
        span: [i32; 2],
    ) {
        const CHUNK: usize = 256;
        let (n_rows, channels) = (targets.totals.n_rows as usize, targets.channels());
        let buckets = Buckets::spanning(span[0], span[1], max_buckets(targets, n_rows));
        let (stride, (n_layers, cell_width)) = (buckets.stride(), shape_of_sums(targets));
        let n_cells = n_layers * stride;
        let n_copies = copies_for(simd, buckets, ranks, n_rows, n_cells);
        self.cells.sums.grow_to(n_copies * n_cells * cell_width);
        let copy = S::i32s::from_fn(simd, |lane| lane as i32) & (n_copies as i32 - 1);
        let copy_start = copy * n_cells as i32;
        let mut cells = [0; CHUNK];
        for start in (0..n_rows).step_by(CHUNK) {
            let len = CHUNK.min(n_rows - start);
            for at in (0..len).step_by(S::i32s::LEN) {
                let layer: S::i32s = load(simd, &self.layers, start + at);
                let bucket = buckets.of::<S>(load(simd, ranks, start + at));
                store(layer * stride as i32 + bucket + copy_start, &mut cells, at);
            }
            // Rows are added four at a time. The padding rows in the last four weigh nothing.
            let rows = cells.as_chunks::<4>().0[..len.div_ceil(4)]
                .iter()
                .zip(targets.weights[start..].as_chunks::<4>().0);
            let sums = &mut self.cells.sums[..];
            match channels {
                Channels::Target => {
                    for ((cells, weights), row_sums) in
                        rows.zip(targets.sums[start..].as_chunks::<4>().0)
                    {
                        for row in 0..4 {
                            BucketSums::add_pair(
                                simd,
                                sums,
                                cells[row] as u32 as usize,
                                weights[row],
                                row_sums[row],
                            );
                        }
                    }
                }
                Channels::SecondClass | Channels::EachClass => {
                    for (cells, weights) in rows {
                        for row in 0..4 {
                            sums[cells[row] as u32 as usize] += weights[row];
                        }
                    }
                }
            }
            if targets.totals.min_rows.is_some() {
                for at in (0..len).step_by(S::i32s::LEN) {
                    store(
                        buckets.of::<S>(load(simd, ranks, start + at)) + copy * stride as i32,
                        &mut cells,
                        at,
                    );
                }
                for &cell in &cells[..len] {
                    self.cells.counts[cell as usize] += 1.0;
                }
            }
        }
        if n_copies > 1 {
            BucketSums::merge(simd, &mut self.cells.sums, n_cells * cell_width, n_copies);
            if targets.totals.min_rows.is_some() {
                BucketSums::merge(simd, &mut self.cells.counts, stride, n_copies);
            }
        }
        if self.histograms.len() <= slot {
            self.histograms.resize_with(slot + 1, Histogram::default);
        }
        self.histograms[slot].begin(buckets, targets, None);
        scan(simd, &mut self.histograms[slot], targets, &mut self.cells);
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
                    len: targets.totals.n_rows as usize,
                };
                self.open(simd, targets, histogram, rows, slot, &mut best);
            }
        }
        self.histograms = histograms;
        best
    }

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
        let buckets = if len <= SMALL {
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
        let channels = targets.channels();
        for (&bucket, &index) in row_buckets[..len].iter().zip(indices.iter()) {
            let (bucket, index) = (bucket as usize, index as usize);
            let cell = self.layers[index] as usize * buckets.stride() + bucket;
            let (sums, weight) = (&mut self.cells.sums, targets.weights[index]);
            match channels {
                Channels::Target => {
                    BucketSums::add_pair(simd, sums, cell, weight, targets.sums[index]);
                }
                Channels::SecondClass | Channels::EachClass => sums[cell] += weight,
            }
            if targets.totals.min_rows.is_some() {
                self.cells.counts[bucket] += 1.0;
            }
        }
        histogram.begin(buckets, targets, Some(parent));
        scan(simd, histogram, targets, &mut self.cells);

        let gain = histogram.top_gain;
        if gain >= best.gain && gain > FORBIDDEN {
            let edge =
                buckets.edge(first_reaching(simd, &histogram.gains, 0..buckets.stride(), gain));
            let last_left = match len {
                ..=SMALL => {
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

/// How many copies of the cells neighbouring rows should take turns with. An addition to a cell
/// has to wait for the one before it, which is slow where most rows share a few buckets.
#[inline(always)]
fn copies_for<S: Simd>(
    simd: S,
    buckets: Buckets,
    ranks: &[i32],
    n_rows: usize,
    n_cells: usize,
) -> usize {
    const SAMPLE: usize = 32;
    if n_rows < 2 * SAMPLE {
        return 1;
    }
    let mut n_shared = 0;
    for at in (0..SAMPLE).step_by(S::i32s::LEN) {
        let (one, other) = (load(simd, ranks, at), load(simd, ranks, SAMPLE + at));
        n_shared +=
            buckets.of::<S>(one).simd_eq(buckets.of::<S>(other)).to_bitmask().count_ones() as usize;
    }
    let worthwhile = n_shared >= SAMPLE / 8 && n_shared * n_rows > n_cells * MAX_COPIES;
    if worthwhile { MAX_COPIES } else { 1 }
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
