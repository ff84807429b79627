//! The search in nodes of many rows: exact, at the cost of a histogram.
//!
//! Every feature's bucket edges are scored first. Only buckets whose bound reaches the best of
//! those are then opened, by the same method applied to their rows alone.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::Slot;
use super::histogram::{Buckets, Cells, Histogram};
use super::targets::NodeTargets;
use crate::grow::buffer::Buffer;
use crate::grow::criterion::{Cut, FORBIDDEN};
use crate::grow::lanes::{MAX_LANES, before, load, span, splat, store};
use crate::grow::rows::SMALL;
use crate::simd::run;

/// A large node's totals stay below 2 to this power, where an `f64` adds whole numbers exactly.
pub const BITS: u32 = 51;

const MAX_BUCKETS: usize = 1024;
const MAX_COPIES: usize = 8;

/// The rows of some opened buckets.
#[derive(Debug, Default)]
struct Opened {
    /// Their places in the node.
    places: Buffer<i32>,
    ranks: Buffer<i32>,
    histogram: Histogram,
}

#[derive(Debug, Default)]
pub struct LargeSearch {
    regression: bool,
    /// Which row of cells each of the node's rows adds to.
    channels: Buffer<i32>,
    cells: Cells,
    /// By slot.
    histograms: Vec<Histogram>,
    /// Spare buffers, one for each level of opening.
    spare: Vec<Opened>,
}

impl LargeSearch {
    #[inline(always)]
    pub fn lay_out(&mut self, targets: &NodeTargets, n_rows: usize, regression: bool) {
        self.regression = regression;
        self.channels.grow_to(n_rows + MAX_LANES);
        let n_cells =
            if regression { 4 } else { targets.runs.len() } * self.max_buckets(targets, n_rows);
        self.cells.sums.grow_to(n_cells);
        self.cells.counts.grow_to(MAX_COPIES * MAX_BUCKETS);
        self.channels[n_rows..][..4].fill(0);
        if regression {
            let rows = targets.sums[..n_rows].iter().zip(targets.weights.iter());
            for (channel, (sum, weight)) in self.channels.iter_mut().zip(rows) {
                *channel = i32::from(sum * targets.objective.weight > weight * targets.sum);
            }
        } else {
            for (class, run) in (0..).zip(&targets.runs) {
                self.channels[run.start..run.end].fill(class);
            }
        }
    }

    /// Enough buckets that few rows are opened, and few enough to scan faster than they fill.
    #[inline(always)]
    fn max_buckets(&self, targets: &NodeTargets, n_rows: usize) -> usize {
        let n_channels = if self.regression { 2 } else { targets.runs.len() };
        (n_rows / (n_channels + 1)).clamp(SMALL + 8, MAX_BUCKETS) & !7
    }

    /// Sums one feature, whose ranks other than missing-right lie in `span`, into a slot.
    #[inline(always)]
    pub fn add<S: Simd>(
        &mut self,
        simd: S,
        targets: &NodeTargets,
        slot: usize,
        ranks: &[i32],
        span: [i32; 2],
    ) {
        const CHUNK: usize = 256;
        let n_rows = targets.objective.n_rows as usize;
        let buckets = Buckets::spanning(span[0], span[1], self.max_buckets(targets, n_rows));
        let stride = buckets.stride();
        let (n_cells, cell_width) =
            if self.regression { (2 * stride, 2) } else { (targets.runs.len() * stride, 1) };
        let n_copies = copies_for(simd, buckets, ranks, n_rows, n_cells);
        self.cells.sums.grow_to(n_copies * n_cells * cell_width);
        let copy = S::i32s::from_fn(simd, |lane| lane as i32) & (n_copies as i32 - 1);
        let copy_start = copy * n_cells as i32;
        let mut cells = [0; CHUNK];
        for start in (0..n_rows).step_by(CHUNK) {
            let len = CHUNK.min(n_rows - start);
            for at in (0..len).step_by(S::i32s::LEN) {
                let channel: S::i32s = load(simd, &self.channels, start + at);
                let bucket = buckets.of::<S>(load(simd, ranks, start + at));
                store(channel * stride as i32 + bucket + copy_start, &mut cells, at);
            }
            // The rows that fill up the last four weigh nothing.
            let rows = cells.as_chunks::<4>().0[..len.div_ceil(4)]
                .iter()
                .zip(targets.weights[start..].as_chunks::<4>().0);
            let sums = &mut self.cells.sums[..];
            if self.regression {
                for ((cells, weights), row_sums) in
                    rows.zip(targets.sums[start..].as_chunks::<4>().0)
                {
                    for row in 0..4 {
                        Cells::add_pair(
                            simd,
                            sums,
                            cells[row] as u32 as usize,
                            weights[row],
                            row_sums[row],
                        );
                    }
                }
            } else {
                for (cells, weights) in rows {
                    for row in 0..4 {
                        sums[cells[row] as u32 as usize] += weights[row];
                    }
                }
            }
            if targets.objective.min_rows.is_some() {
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
            Cells::merge(simd, &mut self.cells.sums, n_cells * cell_width, n_copies);
            if targets.objective.min_rows.is_some() {
                Cells::merge(simd, &mut self.cells.counts, stride, n_copies);
            }
        }
        if self.histograms.len() <= slot {
            self.histograms.resize_with(slot + 1, Histogram::default);
        }
        self.histograms[slot].begin(buckets, targets.runs.len().max(1), None);
        scan(simd, &mut self.histograms[slot], targets, &mut self.cells, self.regression);
    }

    /// The best cut of the slots added, if it beats `to_beat`.
    #[inline(always)]
    pub fn search<S: Simd>(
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
        for (slot, (&Slot { at, .. }, histogram)) in slots.iter().zip(&histograms).enumerate() {
            if histogram.top_bound >= best.gain.max(0.0) {
                let rows = Subset {
                    ranks: &ranks[at..],
                    places: None,
                    len: targets.objective.n_rows as usize,
                };
                self.open(simd, targets, histogram, rows, slot, &mut best);
            }
        }
        self.histograms = histograms;
        best
    }

    /// Searches inside every bucket of `histogram` that might hold a cut as good as `best`.
    /// Each level of recursion spans at most a quarter of the ranks of the one above.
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

    #[expect(clippy::too_many_arguments)]
    #[inline(always)]
    fn search_opened<S: Simd>(
        &mut self,
        simd: S,
        targets: &NodeTargets,
        opened: &mut Opened,
        len: usize,
        parent: (&Histogram, usize),
        slot: usize,
        best: &mut Cut,
    ) {
        let Opened { places, ranks, histogram } = opened;
        let [lowest, highest] = span(simd, ranks, len);
        if lowest == highest {
            return;
        }
        // Few rows each get a bucket of their own, numbered by how many rows rank lower.
        let mut own = [0; SMALL];
        let buckets = if len <= SMALL {
            for at in (0..len).step_by(S::i32s::LEN) {
                let (rank, mut lower): (S::i32s, _) =
                    (load(simd, ranks, at), S::i32s::splat(simd, 0));
                for &other in &ranks[..len] {
                    lower = rank.simd_gt(other).select(lower + 1, lower);
                }
                store(lower, &mut own, at);
            }
            Buckets { lowest: 0, shift: 0, last: len - 1 }
        } else {
            Buckets::spanning(lowest, highest, self.max_buckets(targets, len))
        };
        let bucket_ranks = if len <= SMALL { &own[..len] } else { &ranks[..len] };
        for (&rank, &place) in bucket_ranks.iter().zip(places.iter()) {
            let (place, bucket) = (
                place as usize,
                (((rank - buckets.lowest) + (1 << buckets.shift) - 1) >> buckets.shift) as usize,
            );
            let cell = self.channels[place] as usize * buckets.stride() + bucket;
            if self.regression {
                Cells::add_pair(
                    simd,
                    &mut self.cells.sums,
                    cell,
                    targets.weights[place],
                    targets.sums[place],
                );
            } else {
                self.cells.sums[cell] += targets.weights[place];
            }
            if targets.objective.min_rows.is_some() {
                self.cells.counts[bucket] += 1.0;
            }
        }
        histogram.begin(buckets, targets.runs.len().max(1), Some(parent));
        scan(simd, histogram, targets, &mut self.cells, self.regression);

        let gain = histogram.top_gain;
        if gain >= best.gain && gain > FORBIDDEN {
            let edge =
                buckets.edge(first_reaching(simd, &histogram.gains, 0..buckets.stride(), gain));
            let last_left = match len {
                ..=SMALL => {
                    ranks[own[..len]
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
                Subset { ranks, places: Some(places), len },
                slot,
                best,
            );
        }
    }
}

/// Some of a node's rows: their ranks in one feature, and their places unless they are all.
#[derive(Clone, Copy)]
struct Subset<'a> {
    ranks: &'a [i32],
    places: Option<&'a [i32]>,
    len: usize,
}

impl Opened {
    /// Keeps the rows with a rank above `low` and at most `high`, and returns their number.
    #[inline(always)]
    fn pick<S: Simd>(&mut self, simd: S, rows: Subset<'_>, low: i32, high: i32) -> usize {
        self.ranks.grow_to(rows.len + MAX_LANES);
        self.places.grow_to(rows.len + MAX_LANES);
        let mut len = 0;
        for at in (0..rows.len).step_by(S::i32s::LEN) {
            let rank: S::i32s = load(simd, rows.ranks, at);
            let place = match rows.places {
                Some(places) => load(simd, places, at),
                None => S::i32s::from_fn(simd, |lane| lane as i32) + at as i32,
            };
            let inside = rank.simd_gt(low) & rank.simd_le(high) & before(simd, at, rows.len);
            store(rank.compress(inside), &mut self.ranks, len);
            store(place.compress(inside), &mut self.places, len);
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

#[inline(never)]
fn scan<S: Simd>(
    simd: S,
    histogram: &mut Histogram,
    targets: &NodeTargets,
    cells: &mut Cells,
    regression: bool,
) {
    run!(simd, simd => histogram.scan(simd, targets, cells, regression));
}

/// The first index in `range` whose value is at least `floor`, or its end, a whole vector.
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
