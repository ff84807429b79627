//! The search of extra trees, which draws one cut of each feature and takes the best of those.
//!
//! A cut is drawn from the node's own values alone. The rows on its left become a set of bits.
//! The cuts are then totalled and scored from those, one in each lane.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::constraints::LaneConstraints;
use super::cut::{Cut, CutSearch, Slot, padded_len, stride};
use super::targets::NodeTargets;
use super::workspace::MAX_SLOTS;
use crate::buffer::Buffer;
use crate::data::{Dataset, DenseRanks, Descent, Feature, Key};
use crate::grow::criterion::{Channels, FORBIDDEN, Gain, Part, with_gain};
use crate::grow::input::DenseContext;
use crate::grow::node::PendingNode;
use crate::lanes::{MAX_LANES, ROUNDER, load, splat};
use crate::rng::Rng;
use crate::simd::prefetch;

/// The rows of a node up to this size fit the bits of one word.
pub const ONE_WORD: usize = 64;

/// The search in one node of at most `SIZE` rows.
pub struct RandomSearch<'a, const SIZE: usize> {
    scratch: &'a mut RandomScratch,
    context: &'a DenseContext<'a>,
    n_rows: usize,
    rng: Rng,
}

/// The memory that one random search after another reuses.
#[derive(Debug, Default)]
pub struct RandomScratch {
    /// The threshold of the best cut so far, if its feature is ordered.
    threshold: Key,
    /// Whether looking up the value of a rank tends to miss the cache.
    is_uncached: bool,
    cuts: Cuts,
    /// For each 64 rows in turn, a word for each slot, with a bit for each row left of its cut.
    left: Buffer<u64>,
    /// A bit for each position of a categorical feature's levels.
    positions: Vec<u64>,
}

impl RandomScratch {
    pub fn start_tree(&mut self, dense: &DenseRanks) {
        self.is_uncached = dense.has_uncached_values();
    }
}

/// The cut of each slot. An array needs fewer checks of its indices than a vector does.
#[derive(Debug)]
struct Cuts([DrawnCut; MAX_SLOTS]);

impl Default for Cuts {
    fn default() -> Self {
        Self([DrawnCut::default(); MAX_SLOTS])
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct DrawnCut {
    /// The lowest and the highest rank in the node.
    span: [i32; 2],
    /// This leads to the highest rank left of the cut.
    descent: Descent,
}

/// The stream from which a node draws its cuts. Streams 0 and 1 are its children's.
#[inline(always)]
pub fn cut_rng(node_rng: Rng) -> Rng {
    node_rng.stream(2)
}

/// The threshold that lies `share / 2^64` of the way between the values of two ranks. A categorical
/// feature has none, and gets 0.
#[inline(always)]
pub fn threshold_at(dataset: &Dataset, feature: u32, span: [i32; 2], share: u64) -> Key {
    match dataset.schema()[feature as usize] {
        Feature::Ordered(scale) => {
            let key = |rank: i32| dataset.key_of_rank(feature as usize, rank as u32);
            scale.interpolate(key(span[0]), key(span[1]), share)
        }
        Feature::Categorical(_) => 0,
    }
}

impl<'a, const SIZE: usize> RandomSearch<'a, SIZE> {
    #[inline(always)]
    pub fn new(
        scratch: &'a mut RandomScratch,
        context: &'a DenseContext<'a>,
        node: PendingNode,
    ) -> Self {
        // The minimum changes nothing, but tells the compiler how long the loops can be.
        Self { scratch, context, n_rows: node.n_rows().min(SIZE), rng: cut_rng(node.rng) }
    }

    /// Draws the cut of each slot, and finds the highest rank that is left of it.
    #[inline(always)]
    fn draw_cuts<S: Simd>(&mut self, simd: S, ranks: &[i32], slots: &[Slot]) {
        let (len, stride) = (self.n_rows, stride::<S, SIZE>(self.n_rows));
        let len = if SIZE <= MAX_LANES { padded_len::<SIZE>(len) } else { len };
        let RandomScratch { is_uncached, ref mut cuts, ref mut positions, .. } = *self.scratch;
        let (dense, cuts) = (self.context.dense, &mut cuts.0);
        let schema = &self.context.training.dataset.schema()[..];
        if self.context.training.dataset.is_plain() && dense.has_only_computed_ranks() {
            // Nothing is looked up, so none of the care below pays.
            let mut rng = self.rng;
            for (cut, slot) in cuts.iter_mut().zip(slots) {
                cut.descent = dense
                    .distinct(slot.feature as usize)
                    .computed_descent(cut.span, rng.next_u64());
            }
            self.rng = rng;
            return;
        }
        // In the smallest nodes, looking up every row is faster than a long descent.
        let picks = |[lowest, highest]: [i32; 2]| {
            SIZE <= 4 || (SIZE <= 8 && is_uncached && highest - lowest > 256)
        };
        if is_uncached {
            for (cut, slot) in cuts.iter().zip(slots) {
                let distinct = dense.distinct(slot.feature as usize);
                if picks(cut.span) {
                    ranks[slot.start..][..len]
                        .iter()
                        .for_each(|&rank| distinct.prefetch(rank as u32));
                } else {
                    distinct.prefetch_descent(cut.span);
                }
            }
        }
        let (mut rng, mut share) = (self.rng, 0);
        let (mut pending, mut n_pending) = ([0; MAX_SLOTS], 0);
        for (index, (cut, slot)) in cuts.iter_mut().zip(slots).enumerate() {
            // A feature's second slot has the same cut, with the missing rows on its left.
            if slot.missing_right == Some(false) {
                cut.span[0] += 1;
            } else {
                share = rng.next_u64();
            }
            let (feature, ranks) = (slot.feature as usize, || &ranks[slot.start..][..len]);
            let Feature::Ordered(scale) = schema[feature] else {
                cut.descent.rank = position_at(ranks(), cut.span, share, positions) as u32;
                continue;
            };
            let distinct = dense.distinct(feature);
            let mut descent = distinct.descent(scale, cut.span, share);
            if picks(cut.span) {
                distinct.pick(ranks(), &mut descent);
            } else if descent.tiers_left > 0 {
                distinct.descend(simd, &mut descent);
            }
            cut.descent = descent;
            pending[n_pending % MAX_SLOTS] = index as u8;
            n_pending += usize::from(descent.tiers_left > 0);
        }
        self.rng = rng;
        // The slots take turns, so that their cache misses overlap.
        while n_pending > 0 {
            for turn in 0..std::mem::take(&mut n_pending) {
                let index = usize::from(pending[turn % MAX_SLOTS]) % MAX_SLOTS;
                let descent = &mut cuts[index].descent;
                let distinct = dense.distinct(slots[index].feature as usize);
                distinct.descend(simd, descent);
                if SIZE <= ONE_WORD && is_uncached && descent.tiers_left == 1 {
                    // The last tier is the slow one, and seldom decides the side of any row.
                    let ranks = &ranks[slots[index].start..][..stride];
                    let [low, high] = descent.last_window();
                    let undecided = bits_up_to(simd, ranks, low) ^ bits_up_to(simd, ranks, high);
                    descent.tiers_left = u32::from(undecided << (64 - len) != 0);
                }
                if is_uncached {
                    distinct.prefetch(descent.rank * u32::from(descent.tiers_left == 1));
                }
                pending[n_pending % MAX_SLOTS] = index as u8;
                n_pending += usize::from(descent.tiers_left > 0);
            }
        }
    }

    /// Sets the bits of the rows that are left of each slot's cut.
    #[inline(always)]
    fn mark_left<S: Simd>(&mut self, simd: S, ranks: &[i32], slots: &[Slot]) {
        let (stride, width) =
            (stride::<S, SIZE>(self.n_rows), slots.len().next_multiple_of(MAX_LANES));
        let RandomScratch { cuts, left, .. } = &mut *self.scratch;
        let left = &mut left[..];
        for (index, (cut, slot)) in cuts.0.iter().zip(slots).enumerate() {
            let (words, rest) = ranks[slot.start..][..stride].as_chunks::<64>();
            let last_left = cut.descent.rank as i32;
            for (word, ranks) in words.iter().enumerate() {
                left[word * width + index] = bits_up_to(simd, ranks, last_left);
            }
            if !rest.is_empty() {
                left[words.len() * width + index] = bits_up_to(simd, rest, last_left);
            }
        }
    }

    /// The highest gain of the slots' cuts, and the first slot that has it.
    #[inline(always)]
    fn first_best<S: Simd>(
        &self,
        simd: S,
        gain: impl Gain,
        channels: Channels,
        targets: &NodeTargets,
        slots: &[Slot],
    ) -> (f64, usize) {
        let n_slots = slots.len();
        let (node, width) = (&targets.node.totals, n_slots.next_multiple_of(MAX_LANES));
        let (mut best, mut first) = (FORBIDDEN, 0);
        for at in (0..n_slots).step_by(S::f64s::LEN) {
            let left = RowSets::<S, SIZE> { simd, words: &self.scratch.left[at..], width };
            let count = left.count(0..self.n_rows);
            let weights = (!targets.is_unweighted()).then_some(&targets.weights[..]);
            let weight = match weights {
                Some(weights) => left.sum(weights, 0..self.n_rows),
                None => count,
            };
            let (part, mut terms) = (Part::of(simd, weight, node.weight), splat(simd, 0.0));
            let mut sum = terms;
            if channels == Channels::Target {
                sum = left.sum(&targets.sums, 0..self.n_rows);
                terms = gain.term(simd, Part::of(simd, sum, targets.node.sum), part);
                for target in 1..targets.n_targets() {
                    let (sums, total) = targets.of_target(target);
                    terms += gain.term(
                        simd,
                        Part::of(simd, left.sum(sums, 0..self.n_rows), total),
                        part,
                    );
                }
            } else {
                for run in &targets.runs[usize::from(channels == Channels::SecondClass)..] {
                    sum = match weights {
                        Some(weights) => left.sum(weights, run.start..run.end),
                        None => left.count(run.start..run.end),
                    };
                    terms += gain.term(simd, Part::of(simd, sum, run.weight), part);
                }
            }
            let gains = gain.of_terms(terms, part);
            let mut gains = node.if_allowed(simd, gains, weight, count);
            if targets.constraints.are_any() {
                let of_lane = |lane: usize| targets.constraint_on(slots.get(at + lane)?.feature);
                let constraints =
                    LaneConstraints::new(simd, targets.constrained_totals(simd), of_lane);
                gains = constraints.allow(sum, weight).select(gains, splat(simd, FORBIDDEN));
            }
            let is_slot = S::mask64s::from_bitmask(simd, u64::MAX >> (64 - (n_slots - at)));
            let gains = is_slot.select(gains, splat(simd, FORBIDDEN));
            let top = gains.reduce_max();
            let slot = at + gains.simd_eq(top).to_bitmask().trailing_zeros() as usize;
            first = std::hint::select_unpredictable(top > best, slot, first);
            best = if top > best { top } else { best };
        }
        (best, first)
    }
}

impl<const SIZE: usize> CutSearch for RandomSearch<'_, SIZE> {
    #[inline(always)]
    fn start<S: Simd>(&mut self, _: S, _: &NodeTargets) {
        self.scratch.left.grow_to(self.n_rows.div_ceil(64) * MAX_SLOTS);
    }

    #[inline(always)]
    fn prefetch(&self, features: &[u32]) {
        let (dataset, dense) = (self.context.training.dataset, self.context.dense);
        if dense.is_wide() {
            for &feature in features {
                prefetch(&dataset.schema()[feature as usize]);
                prefetch(dense.distinct(feature as usize));
                // This brings in the column's layout.
                std::hint::black_box(dense.ranks(feature as usize, false).n_ranks());
            }
        }
    }

    #[inline(always)]
    fn add<S: Simd>(
        &mut self,
        _: S,
        _: &NodeTargets,
        index: usize,
        _: &[i32],
        span: [i32; 2],
        _: Slot,
    ) {
        self.scratch.cuts.0[index].span = span;
    }

    #[inline(always)]
    fn drawn_threshold(&self) -> Key {
        self.scratch.threshold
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
        self.draw_cuts(simd, ranks, slots);
        self.mark_left(simd, ranks, slots);
        let (gain, slot) = with_gain!(targets.criterion, targets.node.n_classes, (gain, channels) => {
            self.first_best(simd, gain, channels, targets, slots)
        });
        let descent = self.scratch.cuts.0[slot].descent;
        if gain > to_beat {
            let distinct = self.context.dense.distinct(slots[slot].feature as usize);
            self.scratch.threshold = distinct.limit(descent);
        }
        Cut { gain, slot, last_left: descent.rank as i32 }
    }
}

/// A bit for each of up to 64 `ranks`, in whole vectors, which is set if the rank is at most `last`.
#[inline(always)]
fn bits_up_to<S: Simd>(simd: S, ranks: &[i32], last: i32) -> u64 {
    let mut bits = 0;
    for (index, vector) in ranks.chunks_exact(S::i32s::LEN).enumerate() {
        bits |=
            S::i32s::from_slice(simd, vector).simd_le(last).to_bitmask() << (index * S::i32s::LEN);
    }
    bits
}

/// The position that lies `share / 2^64` of the way through those in `ranks`, leaving out the
/// highest. Missing rows lie outside `span`.
#[inline(always)]
pub fn position_at(ranks: &[i32], span: [i32; 2], share: u64, present: &mut Vec<u64>) -> i32 {
    let [lowest, highest] = span;
    let heights = ranks.iter().map(|&rank| (rank.max(lowest).min(highest) - lowest) as usize);
    present.clear();
    if highest - lowest < 64 {
        present.push(heights.fold(0, |bits, height| bits | 1 << (height % 64)));
    } else {
        present.resize((highest - lowest) as usize / 64 + 1, 0);
        heights.for_each(|height| present[height / 64] |= 1 << (height % 64));
    }
    let n_present: u32 = present.iter().map(|word| word.count_ones()).sum();
    let (mut n_lower, mut word) =
        (((u128::from(share) * u128::from(n_present - 1)) >> 64) as u32, 0);
    while n_lower >= present[word].count_ones() {
        n_lower -= present[word].count_ones();
        word += 1;
    }
    let bits = (0..n_lower).fold(present[word], |bits, _| bits & (bits - 1));
    lowest + 64 * word as i32 + bits.trailing_zeros() as i32
}

/// One set of rows in each lane, in a node of at most `SIZE` rows.
#[derive(Clone, Copy)]
struct RowSets<'a, S, const SIZE: usize> {
    simd: S,
    /// The bits of each 64 rows lie `width` words after those of the 64 before.
    words: &'a [u64],
    width: usize,
}

impl<S: Simd, const SIZE: usize> RowSets<'_, S, SIZE> {
    /// The indices of the words that overlap `rows`, which is not empty.
    #[inline(always)]
    fn words(rows: &Range<usize>) -> Range<usize> {
        if SIZE <= ONE_WORD { 0..1 } else { rows.start / 64..(rows.end - 1) / 64 + 1 }
    }

    /// The bits of one of those words that lie within `rows`.
    #[inline(always)]
    fn bits(self, word: usize, rows: &Range<usize>) -> S::u64s {
        let from = u64::MAX << rows.start.saturating_sub(64 * word);
        let to = u64::MAX >> (64 * word + 64).saturating_sub(rows.end);
        load::<S, S::u64s>(self.simd, self.words, word * self.width) & (from & to)
    }

    #[inline(always)]
    fn count(self, rows: Range<usize>) -> S::f64s {
        let mut count = S::u64s::splat(self.simd, ROUNDER.to_bits());
        for word in Self::words(&rows) {
            count += self.bits(word, &rows).count_ones();
        }
        S::f64s::from_bits(count) - ROUNDER
    }

    /// Adds the whole numbers in `values` over each set's members among `rows`.
    #[inline(always)]
    fn sum(self, values: &[f64], rows: Range<usize>) -> S::f64s {
        let zero = splat(self.simd, 0.0);
        // With four sums, an addition need not wait for the one before.
        let mut sums = [zero; 4];
        for word in Self::words(&rows) {
            let len = if SIZE <= MAX_LANES { SIZE } else { (rows.end - 64 * word).min(64) };
            let mut bits = self.bits(word, &rows);
            for values in &values[64 * word..].as_chunks::<4>().0[..len.div_ceil(4)] {
                for (row, sum) in sums.iter_mut().enumerate() {
                    *sum += (bits & (1u64 << row))
                        .simd_eq(0)
                        .select(zero, splat(self.simd, values[row]));
                }
                bits >>= 4;
            }
        }
        (sums[0] + sums[1]) + (sums[2] + sums[3])
    }
}
