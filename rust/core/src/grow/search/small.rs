//! The search in nodes of up to [`SMALL`] rows, which are most nodes.
//!
//! Nothing is sorted. Each row's rank is a candidate cut in one vector lane, and the totals right
//! of that cut are masked sums over the node. The work is quadratic in the rows, but has no
//! branches. A gain does not change when the sides are swapped, so these serve as left totals.
//!
//! Padding does no harm. A padding row weighs nothing, and a padding lane can only repeat a real
//! cut at a higher rank, where it loses the tie.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::cut::{Cut, CutSearch, Padding, Slot};
use super::targets::NodeTargets;
use crate::data::Rows;
use crate::grow::buffer::Buffer;
use crate::grow::criterion::{Channels, FORBIDDEN, Gain, with_gain};
use crate::grow::input::TrainingSet;
use crate::grow::lanes::{MAX_LANES, ROUNDER, before, load, splat, store, to_floats, varies};
use crate::grow::rows::{COUNT_BITS, COUNT_MASK, NodeRows, SMALL};

/// A small node's totals are scaled to this many bits. Rounding can add one more, and they still
/// fit a signed 32-bit lane.
const BITS: u32 = 30;
/// A weight below this could be off by more than one part in a million after rounding. A node
/// that has such a row needs the finer sums of the large search.
pub const LIGHTEST: f64 = (1 << 19) as f64;

/// The search in one node of at most `SIZE` rows.
pub struct SmallSearch<'a, const SIZE: usize> {
    scratch: &'a mut SmallScratch,
    n_rows: usize,
    /// Whether the node has the layout [`WordLayout::Packed`].
    is_packed: bool,
}

impl<'a, const SIZE: usize> SmallSearch<'a, SIZE> {
    #[inline(always)]
    pub fn new(scratch: &'a mut SmallScratch, n_rows: usize) -> Self {
        // The minimum changes nothing, but tells the compiler how long the loops can be.
        Self { scratch, n_rows: n_rows.min(SIZE), is_packed: false }
    }

    /// Fills `targets` and lays the node out in words. Returns false if the target is constant.
    #[inline(always)]
    pub fn prepare<S: Simd>(
        &mut self,
        simd: S,
        training: &TrainingSet<'_>,
        rows: &mut NodeRows,
        range: Range<usize>,
        targets: &mut NodeTargets,
    ) -> bool {
        let Padding { n_rows, len, .. } = self.padding();
        rows.pad(simd, range.clone(), len);
        let tags = rows.tags_from(range.start);
        self.is_packed = training.weights.is_none()
            && with_gain!(targets.criterion, 2, (_, channels) => channels == Channels::SecondClass)
            && self.scratch.try_pack(simd, tags, n_rows, len, targets);
        if !self.is_packed {
            if !targets.prepare(simd, training, rows.padded(len).ids(), tags, n_rows, BITS) {
                return false;
            }
            self.scratch.lay_out(targets, len);
        }
        true
    }
}

impl<const SIZE: usize> CutSearch for SmallSearch<'_, SIZE> {
    #[inline(always)]
    fn padding(&self) -> Padding {
        Padding::small::<SIZE>(self.n_rows)
    }

    #[inline(always)]
    fn rows<'a>(&self, rows: &'a NodeRows, _: Range<usize>) -> Rows<'a> {
        rows.padded(self.padding().len)
    }

    /// In the smallest nodes, finding out that a feature is constant costs as much as scoring it.
    #[inline(always)]
    fn add<S: Simd>(
        &mut self,
        simd: S,
        _: &NodeTargets,
        _: usize,
        ranks: &[i32],
        span: Option<[i32; 2]>,
    ) -> bool {
        SIZE <= MAX_LANES || span.is_some() || varies(simd, ranks, self.padding().len)
    }

    #[inline(always)]
    fn best_cut<S: Simd>(
        &mut self,
        simd: S,
        targets: &NodeTargets,
        ranks: &[i32],
        slots: &[Slot],
        _: f64,
    ) -> Cut {
        let Padding { len, stride, .. } = self.padding();
        let scratch = &mut *self.scratch;
        scratch.scored.grow_to(2 * stride * slots.len());
        let features = slots.iter().map(|slot| &ranks[slot.start..][..stride]);
        let (best, n_scored) = with_gain!(targets.criterion, targets.n_classes, (gain, channels) => {
            match channels {
                Channels::SecondClass if self.is_packed => {
                    scratch.score(simd, gain, WordLayout::Packed, targets, features, len)
                }
                Channels::Target | Channels::SecondClass => {
                    scratch.score(simd, gain, WordLayout::TwoWords, targets, features, len)
                }
                Channels::EachClass => {
                    scratch.score(simd, gain, WordLayout::Fields, targets, features, len)
                }
            }
        });
        scratch.first_with_gain(simd, best, n_scored)
    }
}

/// How a node's rows are laid out in 32-bit words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum WordLayout {
    /// A row's weight is in the low half of its word, and again in the high half if the row is of
    /// the second class.
    Packed,
    /// A row has one word for its weight, and one for its sum in the only channel.
    TwoWords,
    /// Each class has a bit field for its rows' weights, and as many classes as fit share a word.
    Fields,
}

/// The memory that one small search after another reuses.
#[derive(Debug)]
#[repr(C, align(64))]
pub struct SmallScratch {
    words: [[i32; SMALL]; 2],
    /// The channel's total, in the layouts that have one channel.
    total: f64,
    /// The rows of each group of classes that share a word.
    spans: Vec<Range<usize>>,
    field_bits: u32,
    /// Each class's weight right of each cut in the current vector.
    class_sums: Buffer<[i32; MAX_LANES]>,
    /// Vectors of gains alternate with vectors of their cuts' *codes*. A code is the slot times
    /// 2^32 plus the rank, so of two cuts that tie, the one with the lower code wins.
    scored: Buffer<f64>,
}

impl Default for SmallScratch {
    fn default() -> Self {
        Self {
            words: [[0; SMALL]; 2],
            total: 0.0,
            spans: Vec::new(),
            field_bits: 0,
            class_sums: Buffer::default(),
            scored: Buffer::default(),
        }
    }
}

impl SmallScratch {
    /// Packs an unweighted node straight from its tags. Returns false unless the node has two
    /// classes, and few enough draws for their sums to fit half a word.
    #[inline(always)]
    fn try_pack<S: Simd>(
        &mut self,
        simd: S,
        tags: &[u32],
        n_rows: usize,
        len: usize,
        targets: &mut NodeTargets,
    ) -> bool {
        let (first, last) = (tags[0] >> COUNT_BITS, tags[n_rows - 1] >> COUNT_BITS);
        let zero = S::u32s::splat(simd, 0);
        let (mut totals, mut unfit) = (zero, S::mask32s::splat(simd, false));
        for at in (0..len).step_by(S::u32s::LEN) {
            let (tag, live): (S::u32s, _) = (load(simd, tags, at), before(simd, at, n_rows));
            let (count, is_last) =
                (live.select(tag & COUNT_MASK, zero), (tag >> COUNT_BITS).simd_eq(last));
            unfit |= count.simd_gt(255) | (live & !is_last & (tag >> COUNT_BITS).simd_ne(first));
            let word = is_last.select(count << 16 | count, count);
            totals += word;
            store::<S, S::i32s>(word.bitcast(), &mut self.words[0], at);
        }
        let totals = totals.reduce_sum();
        (self.total, targets.n_classes) = (f64::from(totals >> 16), 2);
        targets.set_totals(f64::from(totals & 0xffff), n_rows);
        unfit.all_false()
    }

    /// Lays out any node for which `targets` has been prepared.
    #[inline(always)]
    fn lay_out(&mut self, targets: &NodeTargets, len: usize) {
        let whole = |value: f64| (value + ROUNDER).to_bits() as i32;
        let [weights, sums] = &mut self.words;
        for (word, &weight) in weights[..len].iter_mut().zip(&targets.weights[..len]) {
            *word = whole(weight);
        }
        match targets.channels() {
            Channels::Target => {
                for (word, &sum) in sums[..len].iter_mut().zip(&targets.sums[..len]) {
                    *word = whole(sum);
                }
                self.total = targets.sum;
            }
            Channels::SecondClass => {
                let second = targets.runs[1];
                for row in 0..len {
                    sums[row] = if row >= second.start { weights[row] } else { 0 };
                }
                self.total = second.weight;
            }
            Channels::EachClass => {
                let runs = &targets.runs;
                let heaviest = runs.iter().fold(0, |bits, run| bits | whole(run.weight));
                self.field_bits = heaviest.ilog2() + 1;
                self.class_sums.grow_to(runs.len());
                self.spans.clear();
                for runs in runs.chunks((31 / self.field_bits) as usize) {
                    self.spans.push(runs[0].start..runs[runs.len() - 1].end);
                    for (field, run) in (0..).zip(runs) {
                        weights[run.start..run.end]
                            .iter_mut()
                            .for_each(|weight| *weight <<= field * self.field_bits);
                    }
                }
            }
        }
    }

    /// Scores every cut of `features`, each of which has `len` ranks and then padding. Returns the
    /// best gain, and the length of `self.scored` that it filled.
    #[inline(always)]
    fn score<'a, S: Simd>(
        &mut self,
        simd: S,
        gain: impl Gain,
        layout: WordLayout,
        targets: &NodeTargets,
        features: impl Iterator<Item = &'a [i32]>,
        len: usize,
    ) -> (f64, usize) {
        let node = targets.totals;
        const SLOT: f64 = (1u64 << 32) as f64;
        let (zero, lanes) = (S::i32s::splat(simd, 0), S::f64s::LEN);
        let mut best = splat(simd, FORBIDDEN);
        let (mut slot_code, mut n_scored) = (0.0, 0);
        for padded_ranks in features {
            let ranks = &padded_ranks[..len];
            for at in (0..len).step_by(S::i32s::LEN) {
                let cuts: S::i32s = load(simd, padded_ranks, at);
                let (weight, sum) = match layout {
                    WordLayout::Packed => {
                        let [both] = right_sums(simd, cuts, ranks, [&self.words[0]]);
                        (both & 0xffff, both >> 16)
                    }
                    WordLayout::TwoWords => {
                        right_sums(simd, cuts, ranks, [&self.words[0], &self.words[1]]).into()
                    }
                    WordLayout::Fields => {
                        (self.sum_classes(simd, cuts, ranks, targets.runs.len()), zero)
                    }
                };
                let [n_rows] = match node.min_rows {
                    Some(_) => right_sums(
                        simd,
                        cuts,
                        ranks,
                        [&ONES_THEN_ZEROS[SMALL - node.n_rows as usize..]],
                    ),
                    None => [zero],
                };
                for half in 0..2 {
                    if at + half * lanes >= len {
                        break;
                    }
                    let weight = to_floats(simd, weight, half);
                    let mut terms = splat(simd, 0.0);
                    if layout == WordLayout::Fields {
                        for (sums, run) in self.class_sums.iter().zip(&targets.runs) {
                            let sum = to_floats(simd, load(simd, sums, 0), half);
                            terms += gain.term(simd, &node, run.weight, sum, weight);
                        }
                    } else {
                        terms =
                            gain.term(simd, &node, self.total, to_floats(simd, sum, half), weight);
                    }
                    let gains = gain.of_terms(simd, &node, terms, weight);
                    let gains = node.if_allowed(simd, gains, weight, to_floats(simd, n_rows, half));
                    best = best.max(gains);
                    let scored = &mut self.scored[n_scored..n_scored + 2 * lanes];
                    store(gains, scored, 0);
                    store(to_floats(simd, cuts, half) + slot_code, scored, lanes);
                    n_scored += 2 * lanes;
                }
            }
            slot_code += SLOT;
        }
        (best.reduce_max(), n_scored)
    }

    /// Of the scored cuts that have this gain, returns the one with the lowest code.
    #[inline(always)]
    fn first_with_gain<S: Simd>(&self, simd: S, gain: f64, n_scored: usize) -> Cut {
        let lanes = S::f64s::LEN;
        let mut first = splat(simd, ROUNDER);
        for scored in self.scored[..n_scored].chunks_exact(2 * lanes) {
            let (gains, codes): (S::f64s, S::f64s) =
                (load(simd, scored, 0), load(simd, scored, lanes));
            first = first.min(gains.simd_eq(gain).select(codes, splat(simd, ROUNDER)));
        }
        let code = (first.reduce_min() + ROUNDER).to_bits();
        Cut { gain, slot: usize::from((code >> 32) as u16), last_left: code as i32 }
    }

    /// Fills `class_sums` with each class's weight right of each cut, and returns their sum.
    #[inline(always)]
    fn sum_classes<S: Simd>(
        &mut self,
        simd: S,
        cuts: S::i32s,
        ranks: &[i32],
        n_classes: usize,
    ) -> S::i32s {
        let mut weight = S::i32s::splat(simd, 0);
        let mask = i32::MAX >> (31 - self.field_bits);
        let mut classes = self.class_sums[..n_classes].iter_mut();
        for span in &self.spans {
            let [mut fields] =
                right_sums(simd, cuts, &ranks[span.clone()], [&self.words[0][span.start..]]);
            let mut bits_left = 31;
            while bits_left >= self.field_bits
                && let Some(sums) = classes.next()
            {
                weight += fields & mask;
                store(fields & mask, sums, 0);
                fields >>= self.field_bits;
                bits_left -= self.field_bits;
            }
        }
        weight
    }
}

/// From index `SMALL - n` on, this holds a 1 for each of `n` rows and a 0 for each padding row.
const ONES_THEN_ZEROS: [i32; 2 * SMALL] = {
    let mut words = [0; 2 * SMALL];
    *words.first_chunk_mut().unwrap() = [1; SMALL];
    words
};

/// Sums each list of words over the rows right of each lane's cut.
#[inline(always)]
fn right_sums<S: Simd, const N: usize>(
    simd: S,
    cuts: S::i32s,
    ranks: &[i32],
    words: [&[i32]; N],
) -> [S::i32s; N] {
    let mut sums = [S::i32s::splat(simd, 0); N];
    let (fours, rest) = ranks.as_chunks::<4>();
    let mut word_fours: [&[[i32; 4]]; N] = [&[]; N];
    for list in 0..N {
        word_fours[list] = &words[list].as_chunks().0[..fours.len()];
    }
    // Even and odd rows are added up apart, so that neither addition waits for the other.
    let mut odd_sums = sums;
    for (at, ranks) in fours.iter().enumerate() {
        for list in 0..N {
            let words = &word_fours[list][at];
            for row in [0, 2] {
                sums[list] = add_if_right(simd, sums[list], cuts, ranks[row], words[row]);
                odd_sums[list] =
                    add_if_right(simd, odd_sums[list], cuts, ranks[row + 1], words[row + 1]);
            }
        }
    }
    for list in 0..N {
        for (&rank, &word) in rest.iter().zip(&words[list][4 * fours.len()..]) {
            sums[list] = add_if_right(simd, sums[list], cuts, rank, word);
        }
        sums[list] += odd_sums[list];
    }
    sums
}

#[inline(always)]
fn add_if_right<S: Simd>(simd: S, sum: S::i32s, cuts: S::i32s, rank: i32, word: i32) -> S::i32s {
    sum + cuts.simd_lt(rank).select(S::i32s::splat(simd, word), S::i32s::splat(simd, 0))
}
