//! The search in nodes of up to [`SMALL`] rows, which are most nodes.
//!
//! Nothing is sorted. Each row's rank is a candidate cut in a vector lane, and the totals above
//! it are masked sums over the node: quadratic, but free of branches. (Mirrored cuts have the same
//! gain, so they serve as left totals.) Padding rows weigh nothing,
//! and a padding lane can only repeat a real cut at a higher rank, where it loses the tie.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::Slot;
use super::targets::NodeTargets;
use crate::grow::buffer::Buffer;
use crate::grow::criterion::{Cut, FORBIDDEN, Objective};
use crate::grow::lanes::{MAX_LANES, ROUNDER, before, load, splat, store, to_floats};
use crate::grow::rows::{COUNT_BITS, COUNT_MASK, SMALL};

/// A small node's totals stay below 2 to this power, to fit 32-bit lanes.
pub const BITS: u32 = 30;
/// A node whose lightest row rounds to less than this needs the finer sums of the large search.
pub const LIGHTEST: f64 = (1 << 19) as f64;

/// How a node's rows are laid out in 32-bit words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    /// Two classes: the weight in the low half of one word, the second class's in the high half.
    #[default]
    Packed,
    /// A word for the weight and a word for the one channel.
    Pair,
    /// Each class has a bit field, and as many as fit share a word.
    Fields,
}

#[derive(Debug)]
#[repr(C, align(64))]
pub struct SmallSearch {
    words: [[i32; SMALL]; 2],
    pub shape: Shape,
    /// The channel's total, in the shapes that have one channel.
    total: f64,
    /// The rows of each word of fields.
    spans: Vec<Range<usize>>,
    field_bits: u32,
    class_sums: Buffer<[i32; MAX_LANES]>,
    /// A vector of gains, then one of their places: the slot times 2^32, plus the rank.
    scored: Buffer<f64>,
}

impl Default for SmallSearch {
    fn default() -> Self {
        Self {
            shape: Shape::default(),
            words: [[0; SMALL]; 2],
            total: 0.0,
            spans: Vec::new(),
            field_bits: 0,
            class_sums: Buffer::default(),
            scored: Buffer::default(),
        }
    }
}

impl SmallSearch {
    /// Lays out an unweighted node straight from its tags, if it has two classes and few draws.
    #[inline(always)]
    pub fn try_pack<S: Simd>(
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
        (self.shape, self.total) = (Shape::Packed, f64::from(totals >> 16));
        targets.set_totals(f64::from(totals & 0xffff), n_rows);
        unfit.all_false()
    }

    /// Lays out any prepared node.
    #[inline(always)]
    pub fn lay_out(&mut self, targets: &NodeTargets, len: usize, regression: bool) {
        let whole = |value: f64| (value + ROUNDER).to_bits() as i32;
        let [weights, sums] = &mut self.words;
        for (word, &weight) in weights[..len].iter_mut().zip(&targets.weights[..len]) {
            *word = whole(weight);
        }
        self.shape = Shape::Pair;
        match targets.runs[..] {
            _ if regression => {
                for (word, &sum) in sums[..len].iter_mut().zip(&targets.sums[..len]) {
                    *word = whole(sum);
                }
                self.total = targets.sum;
            }
            [_, second] if !targets.objective.entropy => {
                for row in 0..len {
                    sums[row] = if row >= second.start { weights[row] } else { 0 };
                }
                self.total = second.weight;
            }
            ref runs => {
                let heaviest = runs.iter().fold(0, |bits, run| bits | whole(run.weight));
                (self.shape, self.field_bits) = (Shape::Fields, heaviest.ilog2() + 1);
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

    /// The best cut of `slots`, each of which has `len` ranks and padding up to `stride`.
    #[inline(always)]
    pub fn search<S: Simd>(
        &mut self,
        simd: S,
        targets: &NodeTargets,
        ranks: &[i32],
        slots: &[Slot],
        stride: usize,
        len: usize,
    ) -> Cut {
        self.scored.grow_to(2 * stride * slots.len());
        let squares = Objective { entropy: false, ..targets.objective };
        let features = slots.iter().map(|slot| &ranks[slot.at..][..stride]);
        match self.shape {
            Shape::Packed => self.search_as(simd, Shape::Packed, squares, targets, features, len),
            Shape::Pair => self.search_as(simd, Shape::Pair, squares, targets, features, len),
            Shape::Fields => {
                self.search_as(simd, Shape::Fields, targets.objective, targets, features, len)
            }
        }
    }

    #[inline(always)]
    fn search_as<'a, S: Simd>(
        &mut self,
        simd: S,
        shape: Shape,
        objective: Objective,
        targets: &NodeTargets,
        features: impl Iterator<Item = &'a [i32]>,
        len: usize,
    ) -> Cut {
        const SLOT: f64 = (1u64 << 32) as f64;
        let (zero, lanes) = (S::i32s::splat(simd, 0), S::f64s::LEN);
        let mut best = splat(simd, FORBIDDEN);
        let (mut slot_place, mut n_scored) = (0.0, 0);
        for padded_ranks in features {
            let ranks = &padded_ranks[..len];
            for at in (0..len).step_by(S::i32s::LEN) {
                let cuts: S::i32s = load(simd, padded_ranks, at);
                let (weight, sum) = match shape {
                    Shape::Packed => {
                        let [both] = right_sums(simd, cuts, ranks, [&self.words[0]]);
                        (both & 0xffff, both >> 16)
                    }
                    Shape::Pair => {
                        right_sums(simd, cuts, ranks, [&self.words[0], &self.words[1]]).into()
                    }
                    Shape::Fields => {
                        (self.sum_classes(simd, cuts, ranks, targets.runs.len()), zero)
                    }
                };
                let [n_rows] = match objective.min_rows {
                    Some(_) => right_sums(
                        simd,
                        cuts,
                        ranks,
                        [&ONES_THEN_ZEROS[SMALL - objective.n_rows as usize..]],
                    ),
                    None => [zero],
                };
                for half in 0..2 {
                    if at + half * lanes >= len {
                        break;
                    }
                    let weight = to_floats(simd, weight, half);
                    let mut terms = splat(simd, 0.0);
                    if shape == Shape::Fields {
                        for (sums, run) in self.class_sums.iter().zip(&targets.runs) {
                            let sum = to_floats(simd, load(simd, sums, 0), half);
                            terms += objective.term(simd, sum, run.weight, weight);
                        }
                    } else {
                        terms =
                            objective.term(simd, to_floats(simd, sum, half), self.total, weight);
                    }
                    let gain = objective.gain(simd, terms, weight, to_floats(simd, n_rows, half));
                    best = best.max(gain);
                    let scored = &mut self.scored[n_scored..n_scored + 2 * lanes];
                    store(gain, scored, 0);
                    store(to_floats(simd, cuts, half) + slot_place, scored, lanes);
                    n_scored += 2 * lanes;
                }
            }
            slot_place += SLOT;
        }
        let gain = best.reduce_max();
        let mut first = splat(simd, ROUNDER);
        for scored in self.scored[..n_scored].chunks_exact(2 * lanes) {
            let (gains, places): (S::f64s, S::f64s) =
                (load(simd, scored, 0), load(simd, scored, lanes));
            first = first.min(gains.simd_eq(gain).select(places, splat(simd, ROUNDER)));
        }
        let place = (first.reduce_min() + ROUNDER).to_bits();
        Cut { gain, slot: usize::from((place >> 32) as u16), last_left: place as i32 }
    }

    /// Fills `class_sums` with each class's weight above each cut, and returns their sum.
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

/// A word of 1 for each of `n` rows starts at `SMALL - n`.
const ONES_THEN_ZEROS: [i32; 2 * SMALL] = {
    let mut words = [0; 2 * SMALL];
    *words.first_chunk_mut().unwrap() = [1; SMALL];
    words
};

/// For each lane's cut, the sum of each list of words over the rows above it.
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
    // Two chains of additions, so that neither waits for the other.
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
