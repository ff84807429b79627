//! Sums a large node's rows by bucket of ranks.

use fearless_simd::{f64x2, prelude::*};

use super::target_cells::TargetCells;
use super::targets::NodeTargets;
use crate::buffer::Buffer;
use crate::grow::criterion::Channels;
use crate::lanes::{MAX_LANES, ROUNDER, before, load, splat, store};

/// A histogram has room for at least and at most this many buckets.
pub const MIN_BUCKETS: usize = 72;
pub const MAX_BUCKETS: usize = 1024;
const MAX_COPIES: usize = 8;
/// The buckets of this many rows are worked out at a time.
const CHUNK: usize = 256;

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

    /// The number of buckets, with that of the missing rows.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.last + 2
    }

    /// The number of buckets, padded to whole vectors.
    #[inline(always)]
    pub fn stride(self) -> usize {
        self.len().next_multiple_of(MAX_LANES / 2)
    }
}

/// The number of layers in a node's [`BucketSums`], and the number of sums in each cell.
#[inline(always)]
fn shape_of_sums(targets: &NodeTargets) -> (usize, usize) {
    match targets.channels() {
        Channels::Target => (1 + targets.n_targets(), 2),
        Channels::SecondClass | Channels::EachClass => (targets.node.n_classes, 1),
    }
}

/// More buckets leave fewer rows to open, but scanning them should cost less than filling them.
#[inline(always)]
pub fn max_buckets(targets: &NodeTargets, n_rows: usize) -> usize {
    let n_buckets = match shape_of_sums(targets) {
        (..=2, _) => (n_rows / 3).max(MIN_BUCKETS),
        (n_layers, _) => (n_rows / (2 * n_layers + 2)).max(MIN_BUCKETS / 2 + 4),
    };
    n_buckets.min(MAX_BUCKETS) & !7
}

/// The sums of the rows in each bucket, which a histogram scores. They are zero between uses.
///
/// `sums` is made of *layers*, each with one cell for every bucket. Classification has a layer of
/// weights for each class. Regression has two layers of (weight, sum) pairs, for the rows below and
/// above the node's mean, because a bucket's bound needs the rise of the rows above the mean.
#[derive(Debug, Default)]
pub struct BucketSums {
    pub sums: Buffer<f64>,
    pub counts: Buffer<f64>,
    /// With several targets, this takes the place of both.
    pub several: TargetCells,
    /// The layer to which each of the node's rows adds, once some feature has needed that.
    layers: Buffer<i32>,
    has_layers: bool,
    /// Each row's weight as an integer, once some feature has needed that.
    draws: Buffer<i32>,
    has_draws: bool,
}

impl BucketSums {
    #[inline(always)]
    pub fn start_node(&mut self, targets: &NodeTargets, n_rows: usize) {
        let (n_layers, cell_width) = shape_of_sums(targets);
        let n_buckets = max_buckets(targets, n_rows).max(MIN_BUCKETS);
        if targets.n_targets() > 1 {
            return self.several.start_node(targets, n_buckets);
        }
        self.sums.grow_to(n_layers * cell_width * n_buckets);
        self.counts.grow_to(MAX_COPIES * MAX_BUCKETS);
        (self.has_layers, self.has_draws) = (false, false);
    }

    /// Sums all the node's rows, whose `ranks` are padded. `has_missing` says that some of them may
    /// lie beyond the last bucket.
    #[inline(always)]
    pub fn fill<S: Simd>(
        &mut self,
        simd: S,
        targets: &NodeTargets,
        buckets: Buckets,
        ranks: &[i32],
        has_missing: bool,
    ) {
        if targets.n_targets() > 1 {
            let (n_rows, mut row_buckets) = (targets.node.totals.n_rows as usize, [0; CHUNK]);
            for (start, ranks) in (0..).step_by(CHUNK).zip(ranks.chunks(CHUNK)) {
                for at in (0..ranks.len()).step_by(S::i32s::LEN) {
                    store(buckets.of::<S>(load(simd, ranks, at)), &mut row_buckets, at);
                }
                self.several.add(simd, start..n_rows, &row_buckets);
            }
            return;
        }
        // These are rough numbers of cycles, for a pass over the rows and for a vector in it.
        let n_passes = buckets.last + usize::from(has_missing);
        let (per_pass, per_vector) = match targets.channels() {
            Channels::Target => (60, 5),
            Channels::SecondClass | Channels::EachClass => (30 * targets.node.n_classes, 2),
        };
        let totals = &targets.node.totals;
        let per_vector = per_vector + 2 * usize::from(totals.min_rows.is_some());
        let by_masks = n_passes * (per_pass + per_vector * ranks.len() / S::i32s::LEN);
        if buckets.shift == 0 && totals.weight < i32::MAX.into() && by_masks < 5 * ranks.len() / 2 {
            self.fill_by_masks(simd, targets, buckets, ranks, n_passes);
        } else {
            self.fill_by_rows(simd, targets, buckets, ranks);
        }
    }

    /// Makes a pass for each of the first buckets, which sums all the rows above it in vectors.
    #[inline(always)]
    fn fill_by_masks<S: Simd>(
        &mut self,
        simd: S,
        targets: &NodeTargets,
        buckets: Buckets,
        ranks: &[i32],
        n_passes: usize,
    ) {
        let (node, stride) = (&targets.node, buckets.stride());
        if !std::mem::replace(&mut self.has_draws, true) {
            self.draws.grow_to(ranks.len());
            for (draws, &weight) in self.draws[..ranks.len()].iter_mut().zip(targets.weights.iter())
            {
                *draws = (weight + ROUNDER).to_bits() as i32;
            }
        }
        let (sums, draws) = (&mut self.sums[..], &self.draws[..ranks.len()]);
        let all_rows = 0..node.totals.n_rows as usize;
        // Each cell starts with the rows at or above its bucket, and then passes on those above.
        let pass_on = |cells: &mut [f64], from: usize, to: usize, above: f64| {
            (cells[from], cells[to]) = (cells[from] - above, above);
        };
        if targets.channels() == Channels::Target {
            (sums[0], sums[1]) = (node.totals.weight, node.sum);
            for bucket in 0..n_passes {
                let edge = buckets.edge(bucket);
                let weight = count_above(simd, ranks, edge, Some(draws), all_rows.clone());
                pass_on(sums, 2 * bucket, 2 * bucket + 2, weight);
                let sum = sum_above(simd, ranks, edge, &targets.sums);
                pass_on(sums, 2 * bucket + 1, 2 * bucket + 3, sum);
            }
        } else {
            for (run, cells) in targets.runs.iter().zip(sums.chunks_exact_mut(stride)) {
                cells[0] = run.weight;
                for bucket in 0..n_passes {
                    let (edge, rows) = (buckets.edge(bucket), run.start..run.end);
                    let weight = count_above(simd, ranks, edge, Some(draws), rows);
                    pass_on(cells, bucket, bucket + 1, weight);
                }
            }
        }
        if node.totals.min_rows.is_some() {
            self.counts[0] = node.totals.n_rows;
            for bucket in 0..n_passes {
                let count = count_above(simd, ranks, buckets.edge(bucket), None, all_rows.clone());
                pass_on(&mut self.counts, bucket, bucket + 1, count);
            }
        }
    }

    /// Adds each row to its cell.
    #[inline(always)]
    fn fill_by_rows<S: Simd>(
        &mut self,
        simd: S,
        targets: &NodeTargets,
        buckets: Buckets,
        ranks: &[i32],
    ) {
        let (n_rows, lanes) = (targets.node.totals.n_rows as usize, S::i32s::LEN);
        if !std::mem::replace(&mut self.has_layers, true) {
            self.find_layers(targets, ranks.len());
        }
        let (stride, (n_layers, cell_width)) = (buckets.stride(), shape_of_sums(targets));
        let (n_cells, counts_rows) = (n_layers * stride, targets.node.totals.min_rows.is_some());
        let n_copies = copies_for(simd, buckets, ranks, n_cells);
        self.sums.grow_to(n_copies * n_cells * cell_width);
        let (sums, layers) = (&mut self.sums[..], &self.layers[..ranks.len()]);
        let copy = S::i32s::from_fn(simd, |lane| lane as i32) & (n_copies as i32 - 1);
        let copy_start = copy * n_cells as i32;
        let mut cells = [0; CHUNK];
        for (start, ranks) in (0..).step_by(CHUNK).zip(ranks.chunks(CHUNK)) {
            let rows = ranks.chunks_exact(lanes).zip(layers[start..].chunks_exact(lanes));
            for ((ranks, layers), cells) in rows.zip(cells.chunks_exact_mut(lanes)) {
                let (layer, bucket): (S::i32s, _) =
                    (load(simd, layers, 0), buckets.of::<S>(load(simd, ranks, 0)));
                store(layer * stride as i32 + bucket + copy_start, cells, 0);
            }
            let weights = targets.weights[start..].as_chunks::<8>().0;
            let rows = cells[..ranks.len()].as_chunks::<8>().0.iter().zip(weights);
            if cell_width == 2 {
                for ((cells, weights), row_sums) in
                    rows.zip(targets.sums[start..].as_chunks::<8>().0)
                {
                    for row in 0..8 {
                        add_pair(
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
                    for row in 0..8 {
                        sums[cells[row] as u32 as usize] += weights[row];
                    }
                }
            }
            if counts_rows {
                for (ranks, cells) in ranks.chunks_exact(lanes).zip(cells.chunks_exact_mut(lanes)) {
                    store(buckets.of::<S>(load(simd, ranks, 0)) + copy * stride as i32, cells, 0);
                }
                let counts = &mut self.counts[..];
                cells[..CHUNK.min(n_rows - start)]
                    .iter()
                    .for_each(|&cell| counts[cell as usize] += 1.0);
            }
        }
        if n_copies > 1 {
            merge(simd, sums, n_cells * cell_width, n_copies);
            if counts_rows {
                merge(simd, &mut self.counts, stride, n_copies);
            }
        }
    }

    /// Gives a layer to each of the first `len` rows, padding included.
    #[inline(always)]
    fn find_layers(&mut self, targets: &NodeTargets, len: usize) {
        self.layers.grow_to(len);
        let (node, layers) = (&targets.node, &mut self.layers[..len]);
        match targets.channels() {
            Channels::Target => {
                let rows = targets.sums.iter().zip(targets.weights.iter());
                for (layer, (sum, weight)) in layers.iter_mut().zip(rows) {
                    *layer = i32::from(sum * node.totals.weight > weight * node.sum);
                }
            }
            Channels::SecondClass | Channels::EachClass => {
                for (class, run) in (0..).zip(&targets.runs) {
                    layers[run.start..run.end].fill(class);
                }
                layers[node.totals.n_rows as usize..].fill(0);
            }
        }
    }

    /// Sums the rows with these indices in the node into the given buckets. The feature's own
    /// buckets must have been filled by rows, as any that have an interior are.
    #[inline(always)]
    pub fn fill_some<S: Simd>(
        &mut self,
        simd: S,
        targets: &NodeTargets,
        stride: usize,
        row_buckets: &[i32],
        indices: &[i32],
    ) {
        if targets.n_targets() > 1 {
            return self.several.add(
                simd,
                indices.iter().map(|&index| index as usize),
                row_buckets,
            );
        }
        let (channels, sums) = (targets.channels(), &mut self.sums[..]);
        for (&bucket, &index) in row_buckets.iter().zip(indices) {
            let (bucket, index) = (bucket as usize, index as usize);
            let (cell, weight) =
                (self.layers[index] as usize * stride + bucket, targets.weights[index]);
            match channels {
                Channels::Target => add_pair(simd, sums, cell, weight, targets.sums[index]),
                Channels::SecondClass | Channels::EachClass => sums[cell] += weight,
            }
            if targets.node.totals.min_rows.is_some() {
                self.counts[bucket] += 1.0;
            }
        }
    }
}

#[inline(always)]
fn add_pair<S: Simd>(simd: S, sums: &mut [f64], cell: usize, weight: f64, sum: f64) {
    let pair = &mut sums.as_chunks_mut::<2>().0[cell];
    (f64x2::load_array_ref(simd, pair) + f64x2::load_array(simd, [weight, sum])).store_array(pair);
}

/// Adds `draws`, or else 1, for each of `rows` whose rank is above `edge`. The slices are padded.
#[inline(always)]
fn count_above<S: Simd>(
    simd: S,
    ranks: &[i32],
    edge: i32,
    draws: Option<&[i32]>,
    rows: std::ops::Range<usize>,
) -> f64 {
    let (lanes, zero) = (S::i32s::LEN, S::i32s::splat(simd, 0));
    let (first, last) = (rows.start / lanes * lanes, (rows.end - 1) / lanes * lanes);
    macro_rules! above {
        ($ranks:expr, $draws:expr, $at:expr) => {{
            let draws = if draws.is_some() { load(simd, $draws, $at) } else { zero + 1 };
            load::<S, S::i32s>(simd, $ranks, $at).simd_gt(edge).select(draws, zero)
        }};
    }
    let all_draws = draws.unwrap_or(ranks);
    let mut total = before(simd, last, rows.end).select(above!(ranks, all_draws, last), zero)
        - before(simd, first, rows.start).select(above!(ranks, all_draws, first), zero);
    let vectors = ranks[first..last].chunks_exact(lanes);
    for (ranks, draws) in vectors.zip(all_draws[first..last].chunks_exact(lanes)) {
        total += above!(ranks, draws, 0);
    }
    total.reduce_sum().into()
}

/// Adds the whole numbers in `values` for the rows whose rank is above `edge`.
#[inline(always)]
fn sum_above<S: Simd>(simd: S, ranks: &[i32], edge: i32, values: &[f64]) -> f64 {
    let (lanes, zero) = (S::f64s::LEN, splat(simd, 0.0));
    // With several sums, an addition need not wait for the one before.
    let mut sums = [zero; MAX_LANES / 2];
    for (ranks, values) in
        ranks.as_chunks::<MAX_LANES>().0.iter().zip(values.as_chunks::<MAX_LANES>().0)
    {
        for (index, sum) in sums[..MAX_LANES / lanes].iter_mut().enumerate() {
            let ranks = S::i64s::from_fn(simd, |lane| ranks[index * lanes + lane].into());
            *sum += ranks.simd_gt(i64::from(edge)).select(load(simd, values, index * lanes), zero);
        }
    }
    let mut total = zero;
    for &sum in &sums[..MAX_LANES / lanes] {
        total += sum;
    }
    total.reduce_sum()
}

/// How many copies of the cells neighbouring rows should take turns with. An addition to a cell
/// has to wait for the one before it, which is slow where most rows share a few buckets.
#[inline(always)]
fn copies_for<S: Simd>(simd: S, buckets: Buckets, ranks: &[i32], n_cells: usize) -> usize {
    const SAMPLE: usize = 32;
    if ranks.len() < 2 * SAMPLE {
        return 1;
    }
    let mut n_shared = 0;
    for at in (0..SAMPLE).step_by(S::i32s::LEN) {
        let (one, other) = (load(simd, ranks, at), load(simd, ranks, SAMPLE + at));
        n_shared +=
            buckets.of::<S>(one).simd_eq(buckets.of::<S>(other)).to_bitmask().count_ones() as usize;
    }
    match (n_shared, n_shared * ranks.len() / n_cells) {
        (..4, _) | (_, ..16) => 1,
        (_, ..32) => 2,
        (..16, _) | (_, ..128) => 4,
        _ => MAX_COPIES,
    }
}

/// Adds all `n_copies` blocks of `len` cells to the first, and clears the others.
#[inline(always)]
fn merge<S: Simd>(simd: S, cells: &mut [f64], len: usize, n_copies: usize) {
    let (first, others) = cells[..n_copies * len].split_at_mut(len);
    for copy in others.chunks_exact_mut(len) {
        for (sums, copy) in
            first.chunks_exact_mut(S::f64s::LEN).zip(copy.chunks_exact_mut(S::f64s::LEN))
        {
            store(take(simd, copy, 0) + load::<S, S::f64s>(simd, sums, 0), sums, 0);
        }
    }
}

/// Returns a vector of cells, and clears them.
#[inline(always)]
pub fn take<S: Simd>(simd: S, cells: &mut [f64], at: usize) -> S::f64s {
    let taken = load(simd, cells, at);
    store(splat(simd, 0.0), cells, at);
    taken
}
