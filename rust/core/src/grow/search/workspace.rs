//! What the searches share: the rows, the draw of features and the orders of levels. For the searches
//! of dense ranks that take one node at a time, it also gathers the ranks and places missing values.

use fearless_simd::prelude::*;

use super::Found;
use super::cut::{Cut, CutSearch, Slot, padded_len, stride};
use super::features::FeatureDraw;
use super::targets::NodeTargets;
use crate::Result;
use crate::buffer::Buffer;
use crate::data::RankReader;
use crate::grow::criterion::FORBIDDEN;
use crate::grow::input::{DenseContext, TreeContext};
use crate::grow::levels::LevelOrders;
use crate::grow::node::{GrownSplit, MISSING_RIGHT, PendingNode};
use crate::grow::rows::{NodeRows, Sides};
use crate::lanes::{set_bits, store, whole_span};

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
    pub reader: RankReader,
    slots: Vec<Slot>,
    /// The ranks of the current batch.
    ranks: Buffer<i32>,
    /// The ranks of the batch that holds the best cut so far.
    best_ranks: Buffer<i32>,
}

impl Workspace {
    pub fn start_tree(&mut self, context: &TreeContext<'_>) {
        let TreeContext { training, params, .. } = context;
        self.levels.start_tree(training);
        self.features.start_tree(training.features, params);
        self.targets.start_tree(context);
        self.slots.resize(MAX_SLOTS, Slot::default());
    }

    /// Splits a node of at most `SIZE` rows at the best cut that `search` finds.
    ///
    /// It draws `max_features` features, and then one more at a time until some cut is allowed.
    #[inline(always)]
    pub fn split<S: Simd, const SIZE: usize>(
        &mut self,
        simd: S,
        mut search: impl CutSearch,
        context: &DenseContext<'_>,
        mut node: PendingNode,
        found: &mut Vec<Found>,
    ) -> Result<()> {
        let (len, stride) = (padded_len::<SIZE>(node.n_rows()), stride::<S, SIZE>(node.n_rows()));
        if !self.targets.prepare::<S, SIZE>(simd, context, &mut self.rows, node.range(), len) {
            return Ok(());
        }
        search.start(simd, &self.targets);
        let wanted = context.params.max_features;
        let batch = (MAX_BATCH_RANKS / stride).clamp(1, MAX_BATCH);
        let mut best = Cut { gain: FORBIDDEN, slot: 0, last_left: 0 };
        let (mut rng, mut winner, mut n_drawn) = (node.rng, Slot::default(), 0);
        while n_drawn < wanted || (best.gain == FORBIDDEN && n_drawn < self.features.count()) {
            context.monitor.check()?;
            let draws = n_drawn..n_drawn + wanted.saturating_sub(n_drawn).clamp(1, batch);
            n_drawn = draws.end;
            self.features.draw(draws.clone(), &mut rng);
            let (mut features, mut n_features) = ([0; MAX_BATCH], 0);
            for &feature in self.features.drawn(draws) {
                features[n_features % MAX_BATCH] = feature;
                n_features += usize::from(node.constant & bit_of(feature) == 0);
            }
            if n_features == 0 {
                continue;
            }
            let features = &features[..n_features];
            search.prefetch(features);
            self.gather::<S, SIZE>(simd, context, node, features);
            let n_slots =
                self.fill_slots(simd, &mut search, context, features, stride, &mut node.constant)?;
            let slots = &self.slots[..n_slots];
            let cut = search.best_cut(simd, &self.targets, &self.ranks, slots, best.gain);
            if cut.gain > best.gain {
                (best, winner) = (cut, slots[cut.slot]);
                std::mem::swap(&mut self.ranks, &mut self.best_ranks);
            }
        }
        self.features.put_back(n_drawn);
        if best.gain > FORBIDDEN {
            let Slot { start, feature, missing_right } = winner;
            let ranks = &self.best_ranks[start..][..stride];
            let sides = self.rows.partition::<S, SIZE>(simd, node.range(), ranks, best.last_left);
            let mut split = self.describe(context, node, feature, missing_right, sides);
            split.drawn_threshold = search.drawn_threshold();
            if context.needs_decrease {
                split.decrease = self.targets.node.decrease(context, best.gain);
            }
            found.push((node, split));
        }
        Ok(())
    }

    /// Gathers the ranks of the node's padded rows in each of `features`.
    #[inline(always)]
    fn gather<S: Simd, const SIZE: usize>(
        &mut self,
        simd: S,
        context: &DenseContext<'_>,
        node: PendingNode,
        features: &[u32],
    ) {
        let (len, stride) = (padded_len::<SIZE>(node.n_rows()), stride::<S, SIZE>(node.n_rows()));
        let training = &context.training;
        let (dense, rows) = (context.dense, self.rows.padded(len));
        self.ranks.grow_to(features.len() * stride);
        dense.prefetch_columns(features, len);
        for start in (0..len).step_by(CHUNK) {
            // A small node's rows are still in the cache from its parent.
            if len > CHUNK {
                let ahead = if start == 0 { 0 } else { len.min(start + CHUNK) };
                dense.prefetch_rows(&rows.ids()[ahead..len.min(start + 2 * CHUNK)]);
            }
            let rows = rows.slice(start..len.min(start + CHUNK));
            let chunk = self.reader.open::<S, SIZE>(simd, dense, rows, len, features.len());
            for (index, &feature) in features.iter().enumerate() {
                let ranks = &mut self.ranks[index * stride + start..];
                chunk.read(
                    simd,
                    feature as usize,
                    #[inline(always)]
                    |at, vector| store(vector, ranks, at),
                );
            }
        }
        if training.dataset.is_plain() {
            return;
        }
        // Categorical features get a loop of their own, since a branch would be mispredicted.
        let mut has_levels = 0;
        for (index, &feature) in features.iter().enumerate() {
            has_levels |= u64::from(training.levels[feature as usize].is_some()) << index;
        }
        for index in set_bits(has_levels) {
            self.levels.refresh(context, features[index], &self.rows, node.range());
            let ranks = &mut self.ranks[index * stride..][..stride];
            self.levels.replace_keys(simd, features[index], ranks);
        }
    }

    /// Gives `search` a slot or two for each gathered feature that varies, and returns how many.
    /// The others are added to `constant`.
    #[inline(always)]
    fn fill_slots<S: Simd>(
        &mut self,
        simd: S,
        search: &mut impl CutSearch,
        context: &TreeContext<'_>,
        features: &[u32],
        stride: usize,
        constant: &mut u64,
    ) -> Result<usize> {
        let (mut n_slots, mut end) = (0, features.len() * stride);
        let (dataset, mut found) = (context.training.dataset, *constant);
        let is_plain = dataset.is_plain();
        for (index, &feature) in features.iter().enumerate() {
            if stride > CHUNK {
                context.monitor.check()?;
            }
            let start = index * stride;
            let ranks = &self.ranks[start..start + stride];
            let [lowest, highest] = whole_span(simd, ranks);
            // Rank 0 is common, so a branch on it alone would be mispredicted.
            let is_complete = || i32::from(!dataset.has_missing(feature as usize));
            if !is_plain && lowest | is_complete() == 0 && highest > 0 {
                self.ranks.grow_to(end + stride);
                let (ranks, copy) = self.ranks.split_at_mut(end);
                let lowest = place_missing(&mut ranks[start..start + stride], copy);
                // Both slots can split the missing rows from all others. That tie goes to the
                // first slot, which sends them right.
                for (start, missing_right) in [(start, true), (end, false)] {
                    let span = [lowest - i32::from(!missing_right), highest];
                    let ranks = &self.ranks[start..start + stride];
                    self.slots[n_slots] =
                        Slot { start, feature, missing_right: Some(missing_right) };
                    search.add(simd, &self.targets, n_slots, ranks, span, self.slots[n_slots]);
                    n_slots += 1;
                }
                end += stride;
            } else {
                self.slots[n_slots] = Slot { start, feature, missing_right: None };
                search.add(
                    simd,
                    &self.targets,
                    n_slots,
                    ranks,
                    [lowest, highest],
                    self.slots[n_slots],
                );
                n_slots += usize::from(lowest < highest);
                found |= bit_of(feature) * u64::from(lowest == highest);
            }
        }
        *constant = found;
        Ok(n_slots)
    }

    /// Describes the split of a node whose rows have just been partitioned. If the node has no
    /// missing rows to learn from, missing values will follow the heavier child.
    #[inline(always)]
    pub fn describe(
        &self,
        context: &TreeContext<'_>,
        node: PendingNode,
        feature: u32,
        missing_right: Option<bool>,
        sides: Sides,
    ) -> GrownSplit {
        let (training, range, mut left_heavier) =
            (&context.training, node.range(), sides.left_heavier);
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

/// A feature's bit in [`PendingNode::constant`], or 0 if it has none.
#[inline(always)]
fn bit_of(feature: u32) -> u64 {
    1u64.unbounded_shl(feature)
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
