//! The search of extra trees, which draws one cut of each feature and takes the best of those.
//!
//! A cut is drawn from the node's own values alone. The rows on its left become a set of bits,
//! from which its totals are counted or summed, and the cuts are then scored one in each lane.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::cut::{Cut, CutSearch, Padding, Slot};
use super::large::BITS;
use super::targets::NodeTargets;
use super::workspace::MAX_SLOTS;
use crate::data::{Feature, Key, Rows};
use crate::grow::buffer::Buffer;
use crate::grow::criterion::{Channels, FORBIDDEN, Gain, with_gain};
use crate::grow::input::TrainingSet;
use crate::grow::lanes::{MAX_LANES, load, span, splat};
use crate::grow::rows::NodeRows;
use crate::rng::Rng;

/// The `SIZE` of the search that takes nodes of any size.
pub const ANY_SIZE: usize = usize::MAX;

/// The search in one node of at most `SIZE` rows.
pub struct RandomSearch<'a, const SIZE: usize> {
    scratch: &'a mut RandomScratch,
    training: &'a TrainingSet<'a>,
    n_rows: usize,
    rng: Rng,
}

/// The memory that one random search after another reuses.
#[derive(Debug, Default)]
pub struct RandomScratch {
    /// The threshold of the best cut so far, if its feature is ordered.
    pub threshold: Key,
    cuts: Vec<DrawnCut>,
    /// Bit `i` is set if the node's row `i` is left of the cut that is being summed.
    left: Buffer<u64>,
    /// The totals left of each slot's cut: its rows, its weight, and then its sum in each channel.
    totals: Vec<[f64; MAX_SLOTS]>,
    /// A bit for each position of a categorical feature's levels.
    positions: Vec<u64>,
}

const COUNTS: usize = 0;
const WEIGHTS: usize = 1;
const CHANNELS: usize = 2;

#[derive(Clone, Copy, Debug, Default)]
struct DrawnCut {
    /// The lowest and the highest rank in the node.
    span: [i32; 2],
    threshold: Key,
    last_left: i32,
}

/// The stream from which a node draws its cuts. Streams 0 and 1 are its children's.
#[inline(always)]
pub fn cut_rng(node_rng: Rng) -> Rng {
    node_rng.stream(2)
}

/// Draws a threshold between the values of two ranks. A categorical feature has none, and gets 0.
#[inline(always)]
pub fn draw_threshold(
    training: &TrainingSet<'_>,
    feature: u32,
    span: [i32; 2],
    rng: &mut Rng,
) -> Key {
    let key = |end: usize| training.dataset.key_of_rank(feature as usize, span[end] as u32);
    match training.dataset.schema()[feature as usize] {
        Feature::Ordered(scale) => scale.uniform(key(0), key(1), rng),
        Feature::Categorical(_) => 0,
    }
}

impl<'a, const SIZE: usize> RandomSearch<'a, SIZE> {
    #[inline(always)]
    pub fn new(
        scratch: &'a mut RandomScratch,
        training: &'a TrainingSet<'a>,
        n_rows: usize,
        node_rng: Rng,
    ) -> Self {
        // The minimum changes nothing, but tells the compiler how long the loops can be.
        Self { scratch, training, n_rows: n_rows.min(SIZE), rng: cut_rng(node_rng) }
    }

    /// Fills `targets`. Returns false if the target is constant.
    #[inline(always)]
    pub fn prepare<S: Simd>(
        &mut self,
        simd: S,
        rows: &mut NodeRows,
        range: Range<usize>,
        targets: &mut NodeTargets,
    ) -> bool {
        if SIZE != ANY_SIZE {
            rows.pad(simd, range.clone(), SIZE);
        }
        let (ids, tags) = (self.rows(rows, range.clone()).ids(), rows.tags_from(range.start));
        let varies = targets.prepare(simd, self.training, ids, tags, self.n_rows, BITS);
        self.scratch.cuts.resize(MAX_SLOTS, DrawnCut::default());
        self.scratch.left.grow_to(self.n_rows.div_ceil(64));
        let n_totals = CHANNELS + targets.n_classes.max(1);
        if self.scratch.totals.len() < n_totals {
            self.scratch.totals.resize(n_totals, [0.0; MAX_SLOTS]);
        }
        varies
    }

    /// Draws the cut of one slot.
    #[inline(always)]
    fn draw(&mut self, index: usize, slot: Slot, ranks: &[i32]) {
        let cuts = &mut self.scratch.cuts;
        if slot.missing_right == Some(false) {
            // The slot before has the same feature, with the missing rows on the other side.
            cuts[index] = cuts[index - 1];
            return;
        }
        let (cut, feature) = (&mut cuts[index], slot.feature as usize);
        let (dataset, span) = (self.training.dataset, cut.span);
        cut.threshold = draw_threshold(self.training, slot.feature, span, &mut self.rng);
        cut.last_left = match dataset.schema()[feature] {
            Feature::Categorical(_) => {
                draw_position(ranks, span, &mut self.scratch.positions, &mut self.rng)
            }
            Feature::Ordered(_) if SIZE == ANY_SIZE => {
                dataset.distinct(feature).last_rank_up_to(cut.threshold, span)
            }
            Feature::Ordered(_) => {
                dataset.distinct(feature).last_listed_up_to(cut.threshold, span, ranks)
            }
        };
    }

    /// Fills in the totals of the rows whose rank is at most the slot's `last_left`.
    #[inline(always)]
    fn sum_left<S: Simd>(&mut self, simd: S, targets: &NodeTargets, slot: usize, ranks: &[i32]) {
        let RandomScratch { cuts, left, totals, .. } = &mut *self.scratch;
        let (n_rows, last_left) = (self.n_rows, cuts[slot].last_left);
        let left = &mut left[..if SIZE == ANY_SIZE { n_rows.div_ceil(64) } else { 1 }];
        for (word, ranks) in left.iter_mut().zip(ranks.chunks(64)) {
            let mut bits = 0;
            for (index, vector) in ranks.chunks_exact(S::i32s::LEN).enumerate() {
                let is_left = S::i32s::from_slice(simd, vector).simd_le(last_left);
                bits |= is_left.to_bitmask() << (index * S::i32s::LEN);
            }
            *word = bits;
        }
        let left = RowSet::<SIZE>(left);
        let is_unweighted =
            self.training.weights.is_none() && targets.totals.weight == targets.totals.n_rows;
        let count = left.count(0..n_rows);
        totals[COUNTS][slot] = count;
        if targets.channels() == Channels::Target {
            totals[WEIGHTS][slot] =
                if is_unweighted { count } else { left.sum(simd, &targets.weights, 0..n_rows) };
            totals[CHANNELS][slot] = left.sum(simd, &targets.sums, 0..n_rows);
            return;
        }
        let mut weight = 0.0;
        for (sums, run) in totals[CHANNELS..].iter_mut().zip(&targets.runs) {
            let rows = run.start..run.end;
            sums[slot] = if is_unweighted {
                left.count(rows)
            } else {
                left.sum(simd, &targets.weights, rows)
            };
            weight += sums[slot];
        }
        totals[WEIGHTS][slot] = weight;
    }
}

impl<const SIZE: usize> CutSearch for RandomSearch<'_, SIZE> {
    #[inline(always)]
    fn padding(&self) -> Padding {
        let len = if SIZE == ANY_SIZE { self.n_rows } else { SIZE };
        Padding { n_rows: self.n_rows, len, stride: len.next_multiple_of(MAX_LANES) }
    }

    #[inline(always)]
    fn rows<'a>(&self, rows: &'a NodeRows, range: Range<usize>) -> Rows<'a> {
        if SIZE == ANY_SIZE { rows.ids(range) } else { rows.padded(SIZE) }
    }

    #[inline(always)]
    fn add<S: Simd>(
        &mut self,
        simd: S,
        _: &NodeTargets,
        slot: usize,
        ranks: &[i32],
        known_span: Option<[i32; 2]>,
    ) -> bool {
        let span = match known_span {
            Some(span) => span,
            None => span(simd, ranks, self.padding().len),
        };
        self.scratch.cuts[slot].span = span;
        known_span.is_some() | (span[0] < span[1])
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
        let Padding { len, stride, .. } = self.padding();
        for (index, &slot) in slots.iter().enumerate() {
            self.draw(index, slot, &ranks[slot.start..][..len]);
        }
        for (index, slot) in slots.iter().enumerate() {
            self.sum_left(simd, targets, index, &ranks[slot.start..][..stride]);
        }
        let (gain, slot) = with_gain!(targets.criterion, targets.n_classes, (gain, channels) => {
            self.scratch.first_best(simd, gain, channels, targets, slots.len())
        });
        let DrawnCut { threshold, last_left, .. } = self.scratch.cuts[slot];
        if gain > to_beat {
            self.scratch.threshold = threshold;
        }
        Cut { gain, slot, last_left }
    }
}

impl RandomScratch {
    /// The highest gain of the slots' cuts, and the first slot that has it.
    #[inline(always)]
    fn first_best<S: Simd>(
        &self,
        simd: S,
        gain: impl Gain,
        channels: Channels,
        targets: &NodeTargets,
        n_slots: usize,
    ) -> (f64, usize) {
        let (node, totals) = (&targets.totals, &self.totals);
        let mut slots = S::f64s::from_fn(simd, |lane| lane as f64);
        let (mut best, mut best_slots) = (splat(simd, FORBIDDEN), slots);
        for at in (0..n_slots).step_by(S::f64s::LEN) {
            let weight = load(simd, &totals[WEIGHTS], at);
            let mut terms = splat(simd, 0.0);
            if channels == Channels::Target {
                terms =
                    gain.term(simd, node, targets.sum, load(simd, &totals[CHANNELS], at), weight);
            } else {
                let classes = totals[CHANNELS..].iter().zip(&targets.runs);
                for (sums, run) in classes.skip(usize::from(channels == Channels::SecondClass)) {
                    terms += gain.term(simd, node, run.weight, load(simd, sums, at), weight);
                }
            }
            let gains = gain.of_terms(simd, node, terms, weight);
            let gains = node.if_allowed(simd, gains, weight, load(simd, &totals[COUNTS], at));
            let is_better = gains.simd_gt(best) & slots.simd_lt(n_slots as f64);
            best = is_better.select(gains, best);
            best_slots = is_better.select(slots, best_slots);
            slots += S::f64s::LEN as f64;
        }
        let top = best.reduce_max();
        (top, best.simd_eq(top).select(best_slots, slots).reduce_min() as usize)
    }
}

/// Draws one of the positions in `ranks`, other than the highest. Missing rows lie above `span`.
#[inline(always)]
fn draw_position(ranks: &[i32], span: [i32; 2], present: &mut Vec<u64>, rng: &mut Rng) -> i32 {
    let [lowest, highest] = span;
    let heights = ranks.iter().map(|&rank| (rank.min(highest) - lowest) as usize);
    present.clear();
    if highest - lowest < 64 {
        present.push(heights.fold(0, |bits, height| bits | 1 << (height % 64)));
    } else {
        present.resize((highest - lowest) as usize / 64 + 1, 0);
        heights.for_each(|height| present[height / 64] |= 1 << (height % 64));
    }
    let n_present: u32 = present.iter().map(|word| word.count_ones()).sum();
    let (mut n_lower, mut word) = (rng.below(n_present as usize - 1) as u32, 0);
    while n_lower >= present[word].count_ones() {
        n_lower -= present[word].count_ones();
        word += 1;
    }
    let bits = (0..n_lower).fold(present[word], |bits, _| bits & (bits - 1));
    lowest + 64 * word as i32 + bits.trailing_zeros() as i32
}

/// A bit for each row of a node of at most `SIZE` rows.
#[derive(Clone, Copy)]
struct RowSet<'a, const SIZE: usize>(&'a [u64]);

impl<const SIZE: usize> RowSet<'_, SIZE> {
    /// The index of each word that overlaps `rows`, which is not empty, and its bits within them.
    #[inline(always)]
    fn words(self, rows: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
        let (first, last) =
            if SIZE <= 64 { (0, 0) } else { (rows.start / 64, (rows.end - 1) / 64) };
        (first..last + 1).map(move |word| {
            let from = if word == first { u64::MAX << (rows.start % 64) } else { u64::MAX };
            let to = if word == last { u64::MAX >> (63 - (rows.end - 1) % 64) } else { u64::MAX };
            (word, self.0[word] & from & to)
        })
    }

    #[inline(always)]
    fn count(self, rows: Range<usize>) -> f64 {
        self.words(rows).map(|(_, bits)| bits.count_ones()).sum::<u32>().into()
    }

    /// Adds the whole numbers in `values` over the set's members among `rows`.
    #[inline(always)]
    fn sum<S: Simd>(self, simd: S, values: &[f64], rows: Range<usize>) -> f64 {
        let (lanes, zero) = (S::f64s::LEN, splat(simd, 0.0));
        let mut total = zero;
        for (word, bits) in self.words(rows) {
            // Each word has a sum of its own, which need not wait for the word before.
            let (values, mut sum) = (&values[64 * word..][..SIZE.clamp(lanes, 64)], zero);
            for at in (0..values.len()).step_by(lanes) {
                sum +=
                    S::mask64s::from_bitmask(simd, bits >> at).select(load(simd, values, at), zero);
            }
            total += sum;
        }
        total.reduce_sum()
    }
}
