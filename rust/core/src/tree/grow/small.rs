//! The search in nodes of up to [`SMALL`] rows, which are most nodes.
//!
//! Nothing is sorted. Each row's rank is a candidate cut in a vector lane, and its left totals
//! are masked sums over the node: quadratic, but free of branches. Padding rows weigh nothing,
//! and a padding lane can only repeat a real cut at a higher rank, where it loses the tie.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::lanes::{MAX_LANES, ROUNDER, before, load, splat, store, to_floats};
use super::rows::{COUNT_BITS, COUNT_MASK, SMALL};
use super::score::{Cut, FORBIDDEN, Objective};
use super::search::Slot;
use super::targets::NodeTargets;

/// A small node's totals stay below 2 to this power, to fit 32-bit lanes.
pub const BITS: u32 = 30;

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
pub struct SmallSearch {
    pub shape: Shape,
    words: [[i32; SMALL]; 2],
    /// The channel's total, in the shapes that have one channel.
    total: f64,
    /// The rows of each word of fields.
    spans: Vec<Range<usize>>,
    field_bits: u32,
    class_sums: Vec<[i32; MAX_LANES]>,
}

impl Default for SmallSearch {
    fn default() -> Self {
        Self {
            shape: Shape::default(),
            words: [[0; SMALL]; 2],
            total: 0.0,
            spans: Vec::new(),
            field_bits: 0,
            class_sums: Vec::new(),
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
                self.class_sums.resize(runs.len(), [0; MAX_LANES]);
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
        let zero = S::i32s::splat(simd, 0);
        // Each lane's best gain, and its place: the slot times `SLOT`, plus the rank.
        let (mut best, mut best_place) = (splat(simd, FORBIDDEN), splat(simd, 0.0));
        let mut slot_place = 0.0;
        for padded_ranks in features {
            let ranks = &padded_ranks[..len];
            for at in (0..len).step_by(S::i32s::LEN) {
                let cuts: S::i32s = load(simd, padded_ranks, at);
                let (weight, sum) = match shape {
                    Shape::Packed => {
                        let [both] = left_sums(simd, cuts, ranks, [&self.words[0]]);
                        (both & 0xffff, both >> 16)
                    }
                    Shape::Pair => {
                        left_sums(simd, cuts, ranks, [&self.words[0], &self.words[1]]).into()
                    }
                    Shape::Fields => (self.sum_classes(simd, cuts, ranks), zero),
                };
                let [n_rows] = match objective.min_rows {
                    Some(_) => {
                        left_sums(simd, cuts, &ranks[..objective.n_rows as usize], [&[1; SMALL]])
                    }
                    None => [zero],
                };
                for half in 0..2 {
                    if at + half * S::f64s::LEN >= len {
                        break;
                    }
                    let weight = to_floats(simd, weight, half);
                    let mut terms = splat(simd, 0.0);
                    if shape == Shape::Fields {
                        for (sums, run) in self.class_sums.iter().zip(&targets.runs) {
                            terms += objective.term(
                                simd,
                                to_floats(simd, load(simd, sums, 0), half),
                                run.weight,
                                weight,
                            );
                        }
                    } else {
                        terms =
                            objective.term(simd, to_floats(simd, sum, half), self.total, weight);
                    }
                    let gain = objective.gain(simd, terms, weight, to_floats(simd, n_rows, half));
                    let place = to_floats(simd, cuts, half) + slot_place;
                    let wins =
                        gain.simd_gt(best) | (gain.simd_eq(best) & place.simd_lt(best_place));
                    (best, best_place) = (best.max(gain), wins.select(place, best_place));
                }
            }
            slot_place += SLOT;
        }
        let gain = best.reduce_max();
        let place = best.simd_eq(gain).select(best_place, splat(simd, ROUNDER)).reduce_min();
        let place = (place + ROUNDER).to_bits();
        Cut { gain, slot: usize::from((place >> 32) as u16), last_left: place as i32 }
    }

    /// Fills `class_sums` with each class's left weight, and returns their sum.
    #[inline(always)]
    fn sum_classes<S: Simd>(&mut self, simd: S, cuts: S::i32s, ranks: &[i32]) -> S::i32s {
        let mut weight = S::i32s::splat(simd, 0);
        let mask = i32::MAX >> (31 - self.field_bits);
        let mut classes = self.class_sums.iter_mut();
        for span in &self.spans {
            let [mut fields] =
                left_sums(simd, cuts, &ranks[span.clone()], [&self.words[0][span.start..]]);
            let mut bits_left = 31;
            while bits_left >= self.field_bits
                && let Some(sums) = classes.next()
            {
                weight += fields & mask;
                store(fields & mask, sums, 0);
                fields = fields >> self.field_bits;
                bits_left -= self.field_bits;
            }
        }
        weight
    }
}

/// For each lane's cut, the sum of each list of words over the rows at or below it.
#[inline(always)]
fn left_sums<S: Simd, const N: usize>(
    simd: S,
    cuts: S::i32s,
    ranks: &[i32],
    mut words: [&[i32]; N],
) -> [S::i32s; N] {
    let mut sums = [S::i32s::splat(simd, 0); N];
    for list in &mut words {
        *list = &list[..ranks.len()];
    }
    for (row, &rank) in ranks.iter().enumerate() {
        let is_left = cuts.simd_ge(rank);
        for (sum, list) in sums.iter_mut().zip(words) {
            *sum += is_left.select(S::i32s::splat(simd, list[row]), S::i32s::splat(simd, 0));
        }
    }
    sums
}
