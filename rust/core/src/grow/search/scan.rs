//! Scores every cut of some small nodes, with one feature of one node in each lane.
//!
//! The rows of all lanes are sorted at once, and then added to the left side one by one. No step
//! looks across lanes, so none of them has to wait for a sum or a maximum over a vector.

use fearless_simd::{i32x4, prelude::*};

use super::constraints::{Constraint, LaneConstraints};
use super::rounding::Rounded;
use super::sort::{MAX_LEN, sort_lanes};
use crate::buffer::Buffer;
use crate::grow::criterion::{Channels, FORBIDDEN, Gain, Part, with_gain};
use crate::grow::input::{Response, TreeContext};
use crate::lanes::{MAX_LANES, load, splat, store, transpose};
use crate::simd::run;

/// The most rows of all the nodes that are searched together, padding included.
pub const ROUND_ROWS: usize = 4096;
/// This index of [`RoundTargets`] is left as a row that weighs nothing.
const NO_ROW: usize = ROUND_ROWS - 1;

/// The weights and targets of the nodes that are searched together, one node after another.
#[derive(Debug, Default)]
pub struct RoundTargets {
    pub weights: Buffer<f64>,
    /// If the tree has one channel, each row's sum in it. Otherwise, the index of the row's channel
    /// among its node's, which is negative for a class that is not scored.
    pub sums: Buffer<f64>,
    /// The total of each channel.
    pub totals: Buffer<f64>,
    /// Each target's sums start [`ROUND_ROWS`] after the last one's. See also [`Self::totals_of`].
    pub n_targets: usize,
}

impl RoundTargets {
    /// Where the totals of several targets are, for the node whose rows start at `first`.
    #[inline(always)]
    pub fn totals_of(&self, first: usize) -> std::ops::Range<usize> {
        let start = first / 4 * self.n_targets;
        start..start + self.n_targets
    }
}

/// Where a node is in [`RoundTargets`].
#[derive(Clone, Copy, Debug, Default)]
pub struct NodeTable {
    pub node: Rounded,
    /// The index of its first row, and of its first channel.
    pub first: usize,
    pub n_channels: usize,
}

/// The best cut in each lane.
#[derive(Debug, Default)]
pub struct LaneCuts {
    pub gains: [f64; MAX_LANES],
    pub last_left: [f64; MAX_LANES],
    /// A bit for each lane whose node has missing rows, and for each whose cut sends them right.
    pub has_missing: u64,
    pub missing_right: u64,
}

/// What a scan is given for each lane.
pub struct Lanes<'a> {
    /// Each lane's `len` ranks start `stride` after those of the lane before.
    pub ranks: &'a [i32],
    pub stride: usize,
    pub len: usize,
    /// The lanes from this one on are not wanted.
    pub n_lanes: usize,
    pub tables: &'a [&'a NodeTable; MAX_LANES],
    /// A bit for each lane whose feature has missing values.
    pub may_miss: u64,
    /// Each lane's constraint. The list is empty if no lane has one.
    pub constraints: &'a [Option<Constraint>],
}

/// The memory that one scan after another reuses.
#[derive(Debug, Default)]
pub struct Scanner {
    /// A key is a rank, and then a row's index in its node in this many bits.
    index_bits: u32,
    keys: Buffer<i32>,
    /// For each sorted row, a vector of its index in [`RoundTargets`], and one of its rank, which
    /// is negative if there is no cut after the row.
    steps: Buffer<i32>,
    /// For each step, a vector of left weights and one of the gains' terms.
    sums: Buffer<f64>,
    /// For each channel, a vector of its left sums and one of its totals.
    channels: Buffer<f64>,
}

/// The channels of the nodes with the most classes that a tree can have.
#[inline(always)]
pub fn channels_of_tree(context: &TreeContext<'_>) -> Channels {
    with_gain!(context.params.criterion, n_classes(context), (_, channels) => channels)
}

#[inline(always)]
fn n_classes(context: &TreeContext<'_>) -> usize {
    match context.training.response {
        Response::Values(_) | Response::Several { .. } => 0,
        Response::Classes { n_classes, .. } => n_classes,
    }
}

impl Scanner {
    /// Prepares for nodes of up to `max_rows`, which is a power of two.
    pub fn start_tree(&mut self, max_rows: usize) {
        self.index_bits = max_rows.ilog2();
        self.keys.grow_to(MAX_LEN * MAX_LANES);
        self.sums.grow_to(max_rows * MAX_LANES);
        self.steps.grow_to(2 * max_rows * MAX_LANES);
    }

    #[inline(never)]
    pub fn scan<S: Simd>(
        &mut self,
        simd: S,
        context: &TreeContext<'_>,
        targets: &RoundTargets,
        lanes: &Lanes<'_>,
        cuts: &mut LaneCuts,
    ) {
        run!(simd, simd => {
            self.sort(simd, lanes);
            let lowest = load::<S, S::i32s>(simd, &self.keys, 0) >> self.index_bits;
            cuts.has_missing = lanes.may_miss & lowest.simd_eq(0).to_bitmask();
            (cuts.gains, cuts.missing_right) = ([FORBIDDEN; MAX_LANES], cuts.has_missing);
            // Missing rows are tried on the right first, so that a tie sends them there.
            for pass in usize::from(cuts.has_missing == 0)..2 {
                let left_out = if pass == 0 { cuts.has_missing } else { 0 };
                let n_steps = self.list_steps(simd, lanes, left_out);
                for first in (0..lanes.n_lanes).step_by(S::f64s::LEN) {
                    if !lanes.constraints.is_empty() {
                        self.constrain(simd, channels_of_tree(context), targets, lanes, first, n_steps);
                    }
                    let improved = with_gain!(context.params.criterion, n_classes(context), (gain, channels) => {
                        self.take_steps(simd, (gain, channels), targets, lanes, first, n_steps, cuts)
                    });
                    cuts.missing_right &= !(improved * pass as u64);
                }
            }
        });
    }

    #[inline(always)]
    fn sort<S: Simd>(&mut self, simd: S, &Lanes { ranks, stride, len, .. }: &Lanes<'_>) {
        let lanes = S::i32s::LEN;
        let mut lists: [&[[i32; 4]]; MAX_LANES] = [&[]; MAX_LANES];
        for (lane, list) in lists[..lanes].iter_mut().enumerate() {
            *list = &ranks[lane * stride..].as_chunks().0[..len / 4];
        }
        let (keys, mut row) = (&mut self.keys[..], S::i32s::splat(simd, 0));
        for quad in 0..len / 4 {
            let keys = &mut keys[4 * quad * lanes..][..4 * lanes];
            let quad_of = |lane: usize| i32x4::load_array_ref(simd, &lists[lane][quad]);
            for (index, ranks) in transpose(simd, quad_of).into_iter().enumerate() {
                store(ranks << self.index_bits | row, keys, index * lanes);
                row += 1;
            }
        }
        sort_lanes(simd, keys, len);
    }

    /// Fills `self.steps`, and returns their number. In each lane that has a bit in `left_out`, the
    /// missing rows stay on the right, and so there is a cut after the last row.
    #[inline(always)]
    fn list_steps<S: Simd>(&mut self, simd: S, lanes: &Lanes<'_>, left_out: u64) -> usize {
        let (width, bits, no_cut) = (S::i32s::LEN, self.index_bits, S::i32s::splat(simd, -1));
        let first = S::i32s::from_fn(simd, |lane| lanes.tables[lane].first as i32);
        let leaves_out = S::mask32s::from_bitmask(simd, left_out);
        let (keys, steps) = (&self.keys[..lanes.len * width], &mut self.steps[..]);
        let mut key: S::i32s = load(simd, keys, 0);
        let mut steps = steps.chunks_exact_mut(2 * width);
        for (next, step) in keys[width..].chunks_exact(width).zip(&mut steps) {
            let (next, rank): (S::i32s, _) = (load(simd, next, 0), key >> bits);
            let mut index = first + (key & ((1 << bits) - 1));
            let mut cut = rank.simd_eq(next >> bits).select(no_cut, rank);
            if left_out != 0 {
                let is_left_out = leaves_out & rank.simd_eq(0);
                index = is_left_out.select(S::i32s::splat(simd, NO_ROW as i32), index);
                cut = is_left_out.select(no_cut, cut);
            }
            store(index, step, 0);
            store(cut, step, width);
            key = next;
        }
        let last = steps.next().expect("there is room for every row");
        store(first + (key & ((1 << bits) - 1)), last, 0);
        store(leaves_out.select(key >> bits, no_cut), last, width);
        lanes.len - usize::from(left_out == 0)
    }

    /// Takes the cuts that the constraints forbid out of one vector of floats' steps, from lane `first` on.
    #[inline(never)]
    fn constrain<S: Simd>(
        &mut self,
        simd: S,
        channels: Channels,
        targets: &RoundTargets,
        lanes: &Lanes<'_>,
        first: usize,
        n_steps: usize,
    ) {
        if lanes.constraints.iter().skip(first).take(S::f64s::LEN).all(Option::is_none) {
            return;
        }
        run!(simd, simd => self.forbid_cuts(simd, channels, targets, lanes, first, n_steps));
    }

    #[inline(always)]
    fn forbid_cuts<S: Simd>(
        &mut self,
        simd: S,
        channels: Channels,
        targets: &RoundTargets,
        lanes: &Lanes<'_>,
        first: usize,
        n_steps: usize,
    ) {
        let (width, by_index) = (S::i32s::LEN, channels == Channels::EachClass);
        let tables = &lanes.tables[first..first + S::f64s::LEN];
        let total = |table: &NodeTable| {
            if by_index { targets.totals[table.first + 1] } else { table.node.sum }
        };
        let totals = [
            S::f64s::from_fn(simd, |lane| total(tables[lane])),
            S::f64s::from_fn(simd, |lane| tables[lane].node.totals.weight),
        ];
        let constraints =
            LaneConstraints::new(simd, totals, |lane| *lanes.constraints.get(first + lane)?);
        let (weights, sums) = (&targets.weights[..ROUND_ROWS], &targets.sums[..ROUND_ROWS]);
        let (mut sum, mut weight) = (splat(simd, 0.0), splat(simd, 0.0));
        let may_miss = S::mask32s::from_bitmask(simd, lanes.may_miss);
        for step in self.steps[..n_steps * 2 * width].chunks_exact_mut(2 * width) {
            let row =
                |lane: usize| step[first.min(S::f64s::LEN) + lane] as u32 as usize % ROUND_ROWS;
            let row_weight = S::f64s::from_fn(simd, |lane| weights[row(lane)]);
            let row_sum = S::f64s::from_fn(simd, |lane| sums[row(lane)]);
            weight += row_weight;
            sum += if by_index { row_sum * row_weight } else { row_sum };
            let forbidden = (!constraints.allow(sum, weight)).to_bitmask() << first;
            let cut: S::i32s = load(simd, step, width);
            // Only the first pass parts the missing rows from all others, as it has a threshold for that.
            let forbidden = S::mask32s::from_bitmask(simd, forbidden) | may_miss & cut.simd_eq(0);
            store(forbidden.select(S::i32s::splat(simd, -1), cut), step, width);
        }
    }

    /// Scores the cuts of one vector of floats, from lane `first` on. Returns a bit for each lane
    /// in which a cut beat the one in `cuts`, and has replaced it.
    #[expect(clippy::too_many_arguments)]
    #[inline(always)]
    fn take_steps<S: Simd>(
        &mut self,
        simd: S,
        (gain, channels): (impl Gain, Channels),
        targets: &RoundTargets,
        lanes: &Lanes<'_>,
        first: usize,
        n_steps: usize,
        cuts: &mut LaneCuts,
    ) -> u64 {
        let (width, zero) = (S::f64s::LEN, splat(simd, 0.0));
        let tables = &lanes.tables[first..first + width];
        let totals = |lane: usize| &tables[lane].node.totals;
        let part = |whole: S::f64s| Part::<S> { left: zero, whole };
        let mut weight = part(S::f64s::from_fn(simd, |lane| totals(lane).weight));
        let mut sum = part(S::f64s::from_fn(simd, |lane| tables[lane].node.sum));
        let mut n_rows = part(S::f64s::from_fn(simd, |lane| totals(lane).n_rows));
        let min_weight = S::f64s::from_fn(simd, |lane| totals(lane).min_weight);
        let min_rows = totals(0).min_rows;
        let has_limits = min_rows.is_some() | min_weight.simd_gt(1.0).any_true();
        let by_channel = match channels {
            Channels::Target | Channels::SecondClass => &mut [][..],
            Channels::EachClass => list_channels(simd, targets, tables, &mut self.channels),
        };
        let (weights, sums_of_rows) = (&targets.weights[..ROUND_ROWS], &targets.sums[..ROUND_ROWS]);
        let to_beat: S::f64s = load(simd, &cuts.gains, first);
        let (mut best, mut last_left) = (to_beat, load(simd, &cuts.last_left, first));
        let first = first.min(width);
        let steps = self.steps[..n_steps * 4 * width].chunks_exact(4 * width);
        // Two short loops overlap more of their steps than one long one does.
        for (step, sums) in steps.clone().zip(self.sums.chunks_exact_mut(2 * width)) {
            let row = |lane: usize| step[first + lane] as u32 as usize % ROUND_ROWS;
            let row_weight = S::f64s::from_fn(simd, |lane| weights[row(lane)]);
            let row_sum = S::f64s::from_fn(simd, |lane| sums_of_rows[row(lane)]);
            weight.left += row_weight;
            let mut terms = zero;
            if channels == Channels::EachClass {
                let mut channel = zero;
                for pair in by_channel.chunks_exact_mut(2 * width) {
                    let added = row_sum.simd_eq(channel).select(row_weight, zero);
                    let left = added + load::<S, S::f64s>(simd, pair, 0);
                    store(left, pair, 0);
                    terms += gain.term(simd, Part { left, whole: load(simd, pair, width) }, weight);
                    channel += 1.0;
                }
            } else {
                sum.left += row_sum;
                terms = gain.term(simd, sum, weight);
            }
            store(weight.left, sums, 0);
            store(terms, sums, width);
        }
        for target in 1..if channels == Channels::Target { targets.n_targets } else { 0 } {
            let sums_of_rows = &targets.sums[target * ROUND_ROWS..][..ROUND_ROWS];
            let total =
                |lane: usize| targets.totals[targets.totals_of(tables[lane].first).start + target];
            let mut sum = part(S::f64s::from_fn(simd, total));
            for (step, sums) in steps.clone().zip(self.sums.chunks_exact_mut(2 * width)) {
                let row = |lane: usize| step[first + lane] as u32 as usize % ROUND_ROWS;
                sum.left += S::f64s::from_fn(simd, |lane| sums_of_rows[row(lane)]);
                weight.left = load(simd, sums, 0);
                store(
                    load::<S, S::f64s>(simd, sums, width) + gain.term(simd, sum, weight),
                    sums,
                    width,
                );
            }
        }
        weight.left = zero;
        for (step, sums) in steps.zip(self.sums.chunks_exact(2 * width)) {
            let previous = std::mem::replace(&mut weight.left, load(simd, sums, 0));
            let cut = S::f64s::from_fn(simd, |lane| step[2 * width + first + lane].into());
            let mut is_allowed = cut.simd_ge(0.0);
            if has_limits {
                n_rows.left += (weight.left - previous).min(1.0);
                is_allowed &= weight.least().simd_ge(min_weight)
                    & n_rows.least().simd_ge(min_rows.unwrap_or(0.0));
            }
            let gains = gain.of_terms(load(simd, sums, width), weight);
            let gains = is_allowed.select(gains, splat(simd, FORBIDDEN));
            last_left = gains.simd_gt(best).select(cut, last_left);
            best = best.max(gains);
        }
        store(best, &mut cuts.gains, first);
        store(last_left, &mut cuts.last_left, first);
        best.simd_gt(to_beat).to_bitmask() << first
    }
}

/// Starts each channel's left sums at zero. A channel that a lane lacks has a term of zero.
#[inline(always)]
fn list_channels<'a, S: Simd>(
    simd: S,
    targets: &RoundTargets,
    tables: &[&NodeTable],
    buffer: &'a mut Buffer<f64>,
) -> &'a mut [f64] {
    let width = S::f64s::LEN;
    let len = 2 * width * tables.iter().fold(0, |most, table| table.n_channels.max(most));
    let n_channels = S::f64s::from_fn(simd, |lane| tables[lane].n_channels as i32 as f64);
    let (totals, zero) = (&targets.totals[..ROUND_ROWS], splat(simd, 0.0));
    buffer.grow_to(len);
    for (channel, pair) in buffer[..len].chunks_exact_mut(2 * width).enumerate() {
        let total =
            S::f64s::from_fn(simd, |lane| totals[(tables[lane].first + channel) % ROUND_ROWS]);
        store(zero, pair, 0);
        store(n_channels.simd_gt(channel as i32 as f64).select(total, zero), pair, width);
    }
    &mut buffer[..len]
}
