//! The search of extra trees, which draws one cut of each feature and takes the best of those.
//!
//! A cut is drawn from the node's own values alone. The rows on its left become a set of bits,
//! from which its totals are counted or summed, and the cuts are then scored one in each lane.

use std::hint::select_unpredictable;
use std::ops::Range;

use fearless_simd::prelude::*;

use super::cut::{Cut, CutSearch, Padding, Slot};
use super::large::BITS;
use super::targets::NodeTargets;
use super::workspace::MAX_SLOTS;
use crate::data::{Cutoff, Dataset, Feature, Key, Rows, WINDOW};
use crate::grow::buffer::Buffer;
use crate::grow::criterion::{Channels, FORBIDDEN, Gain, with_gain};
use crate::grow::input::TrainingSet;
use crate::grow::lanes::{load, span, splat};
use crate::grow::rows::{NodeRows, SMALL};
use crate::rng::Rng;

/// The `SIZE` of the search that takes nodes of any size.
pub const ANY_SIZE: usize = usize::MAX;

// The rows of a small node must fit the bits of one word.
const _: () = assert!(SMALL <= 64);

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
    /// Bit `i` is set if a large node's row `i` is left of the cut that is being summed.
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
    /// How far across the node's values the cut lies, in units of 2^-64.
    share: u64,
    /// In a small node, a bit for each row that is left of the cut.
    left: u64,
    /// In a large node, the highest rank left of the cut is this or one of the `n_untried` after it.
    last_left: i32,
    n_untried: i32,
    threshold: Key,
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
            dataset.distinct(feature as usize).interpolate(scale, span, share)
        }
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
        if SIZE <= SMALL {
            rows.pad(simd, range.clone(), self.padding().len);
        }
        let (ids, tags) = (self.rows(rows, range.clone()).ids(), rows.tags_from(range.start));
        let varies = targets.prepare(simd, self.training, ids, tags, self.n_rows, BITS);
        self.scratch.cuts.resize(MAX_SLOTS, DrawnCut::default());
        self.scratch.left.grow_to(self.n_rows / 64 + 2);
        let n_totals = CHANNELS + targets.n_classes.max(1);
        if self.scratch.totals.len() < n_totals {
            self.scratch.totals.resize(n_totals, [0.0; MAX_SLOTS]);
        }
        varies
    }

    /// Draws the cut of each slot, and finds out which rows or ranks are left of it.
    #[inline(always)]
    fn draw_cuts<S: Simd>(&mut self, simd: S, ranks: &[i32], slots: &[Slot]) {
        let Padding { len, stride, .. } = self.padding();
        let RandomScratch { cuts, positions, .. } = &mut *self.scratch;
        let dataset = self.training.dataset;
        if SIZE <= SMALL && dataset.is_wide() {
            for slot in slots {
                for &rank in &ranks[slot.start..][..len] {
                    dataset.prefetch_key(slot.feature as usize, rank as u32);
                }
            }
        }
        let (mut rng, mut share, mut most_untried) = (self.rng, 0, 0);
        for (cut, slot) in cuts.iter_mut().zip(slots) {
            // A feature's second slot has the same cut, with the missing rows on its left.
            if slot.missing_right == Some(false) {
                cut.span[0] += 1;
            } else {
                share = rng.next_u64();
            }
            let (feature, span) = (slot.feature as usize, cut.span);
            let ranks = &ranks[slot.start..][..stride];
            cut.share = share;
            match dataset.schema()[feature] {
                Feature::Ordered(scale) if SIZE <= SMALL => {
                    cut.left =
                        match dataset.distinct(feature).cutoff(scale, span, share, &ranks[..len]) {
                            Cutoff::Rank(last_left) => bits_up_to(simd, ranks, last_left),
                            Cutoff::Listed(left) => left,
                        };
                }
                Feature::Ordered(scale) => {
                    cut.threshold = dataset.distinct(feature).interpolate(scale, span, share);
                    (cut.last_left, cut.n_untried) = (span[0], (span[1] - span[0] - 1).max(0));
                    most_untried = most_untried.max(cut.n_untried);
                }
                Feature::Categorical(_) => {
                    (cut.last_left, cut.n_untried) =
                        (position_at(&ranks[..len], span, share, positions), 0);
                    if SIZE <= SMALL {
                        cut.left = bits_up_to(simd, ranks, cut.last_left);
                    }
                }
            }
        }
        self.rng = rng;
        // The slots take turns at bisecting their ranks, so that their cache misses overlap.
        while most_untried > WINDOW as i32 {
            most_untried /= 2;
            for (cut, slot) in cuts.iter_mut().zip(slots).filter(|(cut, _)| cut.n_untried > 0) {
                let middle = cut.last_left + (cut.n_untried + 1) / 2;
                let exceeds =
                    dataset.distinct(slot.feature as usize).exceeds(middle, cut.threshold);
                cut.last_left = select_unpredictable(exceeds, cut.last_left, middle);
                cut.n_untried /= 2;
            }
        }
        if most_untried > 0 {
            for (cut, slot) in cuts.iter_mut().zip(slots).filter(|(cut, _)| cut.n_untried > 0) {
                let untried = [cut.last_left, cut.span[1]];
                cut.last_left =
                    dataset.distinct(slot.feature as usize).last_up_to(untried, cut.threshold);
            }
        }
    }

    /// Fills in the totals of the rows that are left of a slot's cut.
    #[inline(always)]
    fn sum_left<S: Simd>(&mut self, simd: S, targets: &NodeTargets, slot: usize, ranks: &[i32]) {
        let RandomScratch { cuts, left, totals, .. } = &mut *self.scratch;
        let (n_rows, cut) = (self.n_rows, &cuts[slot]);
        let left = RowSet::<SIZE>(if SIZE <= SMALL {
            std::slice::from_ref(&cut.left)
        } else {
            let (words, rest) = ranks.as_chunks::<64>();
            for (bits, ranks) in left.iter_mut().zip(words) {
                *bits = bits_up_to(simd, ranks, cut.last_left);
            }
            left[words.len()] = bits_up_to(simd, rest, cut.last_left);
            left
        });
        let is_unweighted = targets.is_unweighted();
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
        if SIZE <= SMALL {
            Padding::small::<SIZE>(self.n_rows)
        } else {
            Padding::large(self.n_rows)
        }
    }

    #[inline(always)]
    fn rows<'a>(&self, rows: &'a NodeRows, range: Range<usize>) -> Rows<'a> {
        if SIZE <= SMALL { rows.padded(self.padding().len) } else { rows.ids(range) }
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
        let stride = self.padding().stride;
        self.draw_cuts(simd, ranks, slots);
        for (index, slot) in slots.iter().enumerate() {
            self.sum_left(simd, targets, index, &ranks[slot.start..][..stride]);
        }
        let (gain, slot) = with_gain!(targets.criterion, targets.n_classes, (gain, channels) => {
            self.scratch.first_best(simd, gain, channels, targets, slots.len())
        });
        let DrawnCut { span, share, left, mut last_left, .. } = self.scratch.cuts[slot];
        if gain > to_beat {
            let Slot { start, feature, .. } = slots[slot];
            self.scratch.threshold = threshold_at(self.training.dataset, feature, span, share);
            if SIZE <= SMALL {
                last_left = highest_of(
                    simd,
                    &ranks[start..][..stride],
                    left & u64::MAX >> (64 - self.n_rows),
                );
            }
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

/// The highest of the `ranks` whose bit is set.
#[inline(always)]
fn highest_of<S: Simd>(simd: S, ranks: &[i32], bits: u64) -> i32 {
    let mut highest = S::i32s::splat(simd, 0);
    for at in (0..ranks.len()).step_by(S::i32s::LEN) {
        let higher = highest.max(load::<S, S::i32s>(simd, ranks, at));
        highest = S::mask32s::from_bitmask(simd, bits >> at).select(higher, highest);
    }
    highest.reduce_max()
}

/// The position that lies `share / 2^64` of the way through those in `ranks`, leaving out the
/// highest. Missing rows lie outside `span`.
#[inline(always)]
fn position_at(ranks: &[i32], span: [i32; 2], share: u64, present: &mut Vec<u64>) -> i32 {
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

/// A bit for each row of a node of at most `SIZE` rows.
#[derive(Clone, Copy)]
struct RowSet<'a, const SIZE: usize>(&'a [u64]);

impl<const SIZE: usize> RowSet<'_, SIZE> {
    /// The index of each word that overlaps `rows`, which is not empty, and its bits within them.
    #[inline(always)]
    fn words(self, rows: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
        let (first, last) =
            if SIZE <= SMALL { (0, 0) } else { (rows.start / 64, (rows.end - 1) / 64) };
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
