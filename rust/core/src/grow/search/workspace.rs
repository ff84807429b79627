//! The steps that every search shares: drawing features, gathering their ranks, placing missing
//! values and partitioning the rows.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::cut::{Cut, CutSearch, Padding, Slot};
use super::features::FeatureDraw;
use super::targets::NodeTargets;
use crate::Result;
use crate::grow::buffer::Buffer;
use crate::grow::criterion::FORBIDDEN;
use crate::grow::input::{TrainingSet, TreeContext};
use crate::grow::lanes::span;
use crate::grow::levels::LevelOrders;
use crate::grow::node::{GrownSplit, MISSING_RIGHT};
use crate::grow::rows::{NodeRows, SMALL, Sides};
use crate::rng::Rng;

/// Up to this many features are gathered and then searched together, as a *batch*.
pub const MAX_BATCH: usize = 32;
/// A feature with missing rows fills two slots.
pub const MAX_SLOTS: usize = 2 * MAX_BATCH;
/// A batch of more than one feature holds at most this many ranks, which limits its memory.
const MAX_BATCH_RANKS: usize = 1 << 22;
/// This many rows are read for every feature in turn, while they are in the cache.
const CHUNK: usize = 256;

#[derive(Debug, Default)]
pub struct Workspace {
    pub rows: NodeRows,
    pub levels: LevelOrders,
    pub features: FeatureDraw,
    pub targets: NodeTargets,
    slots: Vec<Slot>,
    /// Each word of the packed rows of one chunk.
    words: Buffer<i32>,
    /// The ranks of the current batch.
    ranks: Buffer<i32>,
    /// The ranks of the batch that holds the best cut so far.
    best_ranks: Buffer<i32>,
}

impl Workspace {
    pub fn start_tree(&mut self, context: &TreeContext<'_>) {
        let TreeContext { training, params, drawn, .. } = context;
        self.rows.fill(&drawn.rows, &drawn.tags, training.dataset.n_rows());
        self.levels.start_tree(training);
        self.features.start_tree(training.features, params);
        self.targets.start_tree(context);
        self.words.grow_to(MAX_BATCH * CHUNK);
        self.slots.resize(MAX_SLOTS, Slot::default());
    }

    /// Splits a node at the best cut that `search` finds, once `self.targets` has been prepared.
    ///
    /// It draws `max_features` features, and then one more at a time until some cut is allowed.
    #[inline(always)]
    pub fn split<S: Simd>(
        &mut self,
        simd: S,
        mut search: impl CutSearch,
        context: &TreeContext<'_>,
        range: Range<usize>,
        mut rng: Rng,
    ) -> Result<Option<GrownSplit>> {
        let Padding { n_rows, stride, .. } = search.padding();
        self.targets.set_min_weight(context, n_rows);
        let wanted = context.params.max_features;
        let batch = (MAX_BATCH_RANKS / stride).clamp(1, MAX_BATCH);
        let mut best = Cut { gain: FORBIDDEN, slot: 0, last_left: 0 };
        let (mut winner, mut n_drawn) = (Slot::default(), 0);
        while n_drawn < wanted || (best.gain == FORBIDDEN && n_drawn < self.features.count()) {
            context.monitor.check()?;
            let draws = n_drawn..n_drawn + wanted.saturating_sub(n_drawn).clamp(1, batch);
            n_drawn = draws.end;
            self.features.draw(draws.clone(), &mut rng);
            let may_miss = self.gather(simd, &search, context, range.clone(), draws.clone());
            let n_slots = self.fill_slots(simd, &mut search, draws, may_miss);
            let slots = &self.slots[..n_slots];
            let cut = search.best_cut(simd, &self.targets, &self.ranks, slots, best.gain);
            if cut.gain > best.gain {
                (best, winner) = (cut, slots[cut.slot]);
                std::mem::swap(&mut self.ranks, &mut self.best_ranks);
            }
        }
        self.features.put_back(n_drawn);
        if best.gain == FORBIDDEN {
            return Ok(None);
        }
        let Slot { start, feature, missing_right } = winner;
        let (rows, ranks) =
            (range.start..range.start + n_rows, &self.best_ranks[start..][..stride]);
        let sides = self.rows.partition(simd, rows, ranks, best.last_left);
        let mut split = self.describe(&context.training, range, feature, missing_right, sides);
        if context.needs_decrease {
            split.decrease = self.targets.decrease(best.gain);
        }
        Ok(Some(split))
    }

    /// Gathers the node's ranks in each feature of `draws`. Returns a bit for each of those
    /// features, which is set if its column has missing values.
    #[inline(always)]
    fn gather<S: Simd>(
        &mut self,
        simd: S,
        search: &impl CutSearch,
        context: &TreeContext<'_>,
        range: Range<usize>,
        draws: Range<usize>,
    ) -> u64 {
        let Padding { len, stride, .. } = search.padding();
        let (training, features) = (&context.training, self.features.drawn(draws));
        let by_row = training.dataset.is_faster_by_row(range.len(), features.len());
        self.ranks.grow_to(features.len() * stride);
        let rows = search.rows(&self.rows, range.clone());
        search.prefetch(features);
        training.dataset.prefetch_columns(features, len);
        // The two ways to read a feature each get a loop, since a branch between them would be
        // mispredicted. A categorical feature cannot be unpacked, because its levels are reordered.
        let (mut packed, mut to_unpack) = (training.dataset.rows_to_unpack(features.len()), 0u64);
        if packed.is_some() {
            for (index, &feature) in features.iter().enumerate() {
                to_unpack |= u64::from(training.levels[feature as usize].is_none()) << index;
            }
            packed = training.dataset.rows_to_unpack(to_unpack.count_ones() as usize);
            to_unpack *= u64::from(packed.is_some());
        }
        let to_gather = ((1 << features.len()) - 1) ^ to_unpack;
        let words = self.words.as_chunks_mut::<CHUNK>().0;
        let mut may_miss = 0;
        for start in (0..len).step_by(CHUNK) {
            // A small node's rows are still in the cache from its parent.
            if len > SMALL {
                let ahead = if start == 0 { 0 } else { len.min(start + CHUNK) };
                training.dataset.prefetch_rows(&rows.ids()[ahead..len.min(start + 2 * CHUNK)]);
            }
            let rows = rows.slice(start..len.min(start + CHUNK));
            if let Some(packed) = packed {
                packed.gather_words(rows, words);
                for index in set_bits(to_unpack) {
                    let (feature, ranks) =
                        (features[index] as usize, &mut self.ranks[index * stride + start..]);
                    packed.unpack(simd, feature, words, rows.ids().len(), ranks);
                    may_miss |= u64::from(packed.ranks(feature).has_missing()) << index;
                }
            }
            for index in set_bits(to_gather) {
                let (feature, ranks) = (features[index], &mut self.ranks[index * stride + start..]);
                if start == 0 {
                    self.levels.refresh(context, feature, &self.rows, range.clone());
                }
                let column = self.levels.ranks(training, feature, by_row);
                column.gather(rows, ranks);
                may_miss |= u64::from(column.has_missing()) << index;
            }
        }
        may_miss
    }

    /// Offers each gathered feature to `search`, and returns the number of slots that it took.
    #[inline(always)]
    fn fill_slots<S: Simd>(
        &mut self,
        simd: S,
        search: &mut impl CutSearch,
        draws: Range<usize>,
        may_miss: u64,
    ) -> usize {
        let Padding { len, stride, .. } = search.padding();
        let features = self.features.drawn(draws);
        let (mut n_slots, mut end) = (0, features.len() * stride);
        for (index, &feature) in features.iter().enumerate() {
            let start = index * stride;
            let ranks = &self.ranks[start..start + stride];
            let span = if may_miss >> index & 1 == 1 { Some(span(simd, ranks, len)) } else { None };
            match span {
                Some([lowest, highest]) if lowest == highest => {}
                // Rank 0 means missing, so some of the node's rows are missing.
                Some([0, highest]) => {
                    self.ranks.grow_to(end + stride);
                    let (ranks, copy) = self.ranks.split_at_mut(end);
                    let lowest = place_missing(&mut ranks[start..start + len], copy);
                    // Both slots can split the missing rows from all others. That tie goes to the
                    // first slot, which sends them right.
                    for (start, missing_right) in [(start, true), (end, false)] {
                        let span = Some([lowest - i32::from(!missing_right), highest]);
                        let missing_right = Some(missing_right);
                        self.slots[n_slots] = Slot { start, feature, missing_right };
                        let ranks = &self.ranks[start..];
                        n_slots +=
                            usize::from(search.add(simd, &self.targets, n_slots, ranks, span));
                    }
                    end += stride;
                }
                _ => {
                    self.slots[n_slots] = Slot { start, feature, missing_right: None };
                    n_slots += usize::from(search.add(simd, &self.targets, n_slots, ranks, span));
                }
            }
        }
        n_slots
    }

    /// Describes the split of a node whose rows have just been partitioned. If the node has no
    /// missing rows to learn from, missing values will follow the heavier child.
    #[inline(always)]
    pub fn describe(
        &self,
        training: &TrainingSet<'_>,
        range: Range<usize>,
        feature: u32,
        missing_right: Option<bool>,
        sides: Sides,
    ) -> GrownSplit {
        let mut left_heavier = sides.left_heavier;
        if training.weights.is_some() {
            let rows =
                self.rows.ids(range.clone()).ids().iter().zip(self.rows.tags_from(range.start));
            let mut weights = rows.map(|(&row, &tag)| training.weight(row, tag));
            left_heavier = weights.by_ref().take(sides.n_left).sum::<f64>() > weights.sum();
        }
        GrownSplit {
            feature,
            neighbours: sides.neighbours,
            n_left: sides.n_left as u32,
            left_heavier,
            missing_right: missing_right.unwrap_or(!left_heavier),
            drawn_threshold: 0,
            decrease: 0.0,
        }
    }
}

/// Ranks the missing rows above all others in `ranks`, and just below all others in `copy`.
/// Returns the lowest rank of a row that is not missing.
#[inline(always)]
fn place_missing(ranks: &mut [i32], copy: &mut [i32]) -> i32 {
    let mut lowest = MISSING_RIGHT;
    for rank in ranks.iter_mut() {
        *rank = if *rank == 0 { MISSING_RIGHT } else { *rank };
        lowest = lowest.min(*rank);
    }
    for (copy, &rank) in copy.iter_mut().zip(ranks.iter()) {
        *copy = if rank == MISSING_RIGHT { lowest - 1 } else { rank };
    }
    lowest
}

/// The indices of the bits that are set, in ascending order.
#[inline(always)]
fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        index
    })
}
