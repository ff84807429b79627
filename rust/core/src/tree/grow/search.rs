//! Splits one node: draws features, finds their best cut, and partitions the rows by it.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::lanes::MAX_LANES;
use super::large::{self, LargeSearch, grow_to, span};
use super::levels::LevelOrders;
use super::rows::{COUNT_MASK, NodeRows, SMALL};
use super::score::{Cut, FORBIDDEN, Objective};
use super::small::{self, Shape, SmallSearch};
use super::targets::NodeTargets;
use super::{Draw, Training};
use crate::rng::Rng;
use crate::simd::run;
use crate::tree::Criterion;
use crate::{Monitor, Result};

/// The rank given to missing rows when they are tried on the right.
pub const MISSING_RIGHT: i32 = i32::MAX;

/// Features are gathered this many at a time, and then scored together.
const BATCH: usize = 8;
/// A batch of a large node holds at most this many ranks, to stay in the cache.
const BATCH_RANKS: usize = 1 << 16;

/// A split that has been applied to the rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Found {
    pub feature: u32,
    /// The highest rank on the left, and the lowest on the right.
    pub neighbours: [i32; 2],
    pub n_left: u32,
    pub left_heavier: bool,
    pub missing_right: bool,
    /// The fall in impurity times weight, if a limit needs it.
    pub decrease: f64,
}

/// A feature in a batch. One with missing rows fills two slots, to try them on either side.
#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    feature: u32,
    missing_right: Option<bool>,
}

/// What stays the same throughout one tree.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub training: &'a Training<'a>,
    pub draw: &'a Draw,
    pub monitor: &'a Monitor,
    /// The least weight of a leaf.
    pub min_weight: f64,
}

#[derive(Debug, Default)]
pub struct Splitter {
    pub rows: NodeRows,
    pub levels: LevelOrders,
    /// Every feature, in column order between nodes.
    features: Vec<u32>,
    /// The swaps that this node's draws made in `features`.
    swaps: Vec<u32>,
    slots: [Slot; 2 * BATCH],
    /// The ranks of this batch, and of the batch that holds the best cut.
    ranks: Vec<i32>,
    best_ranks: Vec<i32>,
    targets: NodeTargets,
    small: SmallSearch,
    large: LargeSearch,
}

impl Splitter {
    pub fn start_tree(&mut self, training: &Training<'_>, draw: &Draw) {
        let n_features = training.dataset.columns.len();
        self.rows.fill(draw.rows(), draw.tags(), training.dataset.n_rows());
        self.levels.start_tree(training);
        self.features.clear();
        self.features.extend(0..n_features as u32);
        self.swaps.resize(n_features, 0);
        self.targets.reserve(draw.rows().len().max(SMALL), training.values().is_some());
        self.targets.runs.clear();
        let min_rows = training.growth.min_rows_leaf;
        self.targets.objective = Objective {
            entropy: training.growth.criterion == Criterion::Entropy,
            min_rows: (min_rows > 1).then_some(min_rows as f64),
            ..Objective::default()
        };
    }

    /// Splits a node of mixed targets at its best cut, if it has one.
    #[inline(always)]
    pub fn split<S: Simd>(
        &mut self,
        simd: S,
        context: &Context<'_>,
        range: Range<usize>,
        rng: Rng,
    ) -> Result<Option<Found>> {
        match range.len() {
            ..=4 => self.split_padded::<S, 4>(simd, context, range, rng),
            5..=8 => self.split_padded::<S, 8>(simd, context, range, rng),
            9..=16 => self.split_padded::<S, 16>(simd, context, range, rng),
            17..=SMALL => self.split_padded::<S, SMALL>(simd, context, range, rng),
            _ => self.split_padded::<S, { usize::MAX }>(simd, context, range, rng),
        }
    }

    /// Compiled once per size class, so that the loops of the smallest nodes have fixed lengths.
    #[inline(never)]
    fn split_padded<S: Simd, const SIZE: usize>(
        &mut self,
        simd: S,
        context: &Context<'_>,
        range: Range<usize>,
        mut rng: Rng,
    ) -> Result<Option<Found>> {
        run!(simd, simd => {
            let (training, n_rows) = (context.training, range.len());
            let (len, stride) = match SIZE {
                ..SMALL => (SIZE, MAX_LANES),
                SMALL => (n_rows.next_multiple_of(4).min(SMALL), SMALL),
                _ => (n_rows, n_rows.next_multiple_of(MAX_LANES) + MAX_LANES),
            };
            if !self.prepare::<S, SIZE>(simd, context, range.clone(), len) {
                return Ok(None);
            }
            let (n_features, max_features) = (self.features.len(), training.growth.max_features);
            // All cuts of two rows tie, so the first feature that has one wins.
            let wanted = if n_rows == 2 { 1 } else { max_features };
            let batch = if SIZE <= SMALL { BATCH } else { (BATCH_RANKS / stride).clamp(1, BATCH) };
            let (mut best, mut winner) = (Cut { gain: FORBIDDEN, slot: 0, last_left: 0 }, Slot::default());
            let mut n_drawn = 0;
            while n_drawn < wanted || (best.gain == FORBIDDEN && n_drawn < n_features) {
                context.monitor.check()?;
                let drawn = n_drawn..n_drawn + wanted.saturating_sub(n_drawn).clamp(1, batch);
                n_drawn = drawn.end;
                if max_features < n_features {
                    for next in drawn.clone() {
                        let pick = next + rng.below(n_features - next);
                        self.features.swap(next, pick);
                        self.swaps[next] = pick as u32;
                    }
                }
                grow_to(&mut self.ranks, 2 * batch * stride);
                let n_slots = self.gather::<S, SIZE>(simd, context, range.clone(), drawn, len, stride);
                let ranks = &self.ranks[..n_slots * stride];
                let cut = match SIZE {
                    ..=SMALL => self.small.search(simd, &self.targets, ranks, stride, len),
                    _ => self.large.search(simd, &self.targets, ranks, stride, best.gain),
                };
                if cut.gain > best.gain {
                    (best, winner) = (cut, self.slots[cut.slot]);
                    std::mem::swap(&mut self.ranks, &mut self.best_ranks);
                }
            }
            if max_features < n_features {
                for (next, &pick) in self.swaps[..n_drawn].iter().enumerate() {
                    (self.features[next], self.features[pick as usize]) = (next as u32, pick);
                }
            }
            if best.gain == FORBIDDEN {
                return Ok(None);
            }
            Ok(Some(self.apply::<S, SIZE>(simd, training, range, best, winner, stride)))
        })
    }

    /// Lays out the node's targets for its kernel. Returns false if they are constant.
    #[inline(always)]
    fn prepare<S: Simd, const SIZE: usize>(
        &mut self,
        simd: S,
        context: &Context<'_>,
        range: Range<usize>,
        len: usize,
    ) -> bool {
        let (training, n_rows) = (context.training, range.len());
        let regression = training.values().is_some();
        if SIZE > SMALL {
            let (ids, tags) =
                (self.rows.ids(range.clone()).ids(), self.rows.tags_from(range.start));
            if !self.targets.prepare(simd, training, ids, tags, n_rows, large::BITS) {
                return false;
            }
            self.large.lay_out(&self.targets, n_rows, regression);
        } else {
            self.rows.pad(simd, range.clone(), len);
            let tags = self.rows.tags_from(range.start);
            let plain = training.growth.criterion == Criterion::Gini && training.weights.is_none();
            if plain && self.small.try_pack(simd, tags, n_rows, len, &mut self.targets) {
                self.targets.weight_scale = 1.0;
            } else if self.targets.prepare(
                simd,
                training,
                self.rows.padded(len).ids(),
                tags,
                n_rows,
                small::BITS,
            ) {
                self.small.lay_out(&self.targets, len, regression);
            } else {
                return false;
            }
        }
        self.targets.objective.min_weight =
            (context.min_weight * self.targets.weight_scale).max(1.0);
        true
    }

    /// Gathers the ranks of the `drawn` features into slots, and returns how many it filled.
    #[inline(always)]
    fn gather<S: Simd, const SIZE: usize>(
        &mut self,
        simd: S,
        context: &Context<'_>,
        range: Range<usize>,
        drawn: Range<usize>,
        len: usize,
        stride: usize,
    ) -> usize {
        let rows = if SIZE <= SMALL { self.rows.padded(len) } else { self.rows.ids(range.clone()) };
        let mut n_slots = 0;
        for &feature in &self.features[drawn] {
            let column = self.levels.ranks(context, feature, &self.rows, range.clone());
            let (ranks, twin) = self.ranks[n_slots * stride..][..2 * stride].split_at_mut(stride);
            column.gather(rows, ranks);
            let [lowest, highest] =
                if SIZE > SMALL || column.has_missing { span(simd, ranks, len) } else { [0, 1] };
            if lowest == highest {
                continue;
            }
            if !column.has_missing || lowest > 0 {
                if SIZE > SMALL {
                    self.large.add(simd, &self.targets, n_slots, ranks, [lowest, highest]);
                }
                self.slots[n_slots] = Slot { feature, missing_right: None };
                n_slots += 1;
                continue;
            }
            // Missing-right comes first, so it wins the tie between the two ways to split on
            // missingness alone.
            let mut lowest = highest;
            for rank in &mut ranks[..len] {
                *rank = if *rank == 0 { MISSING_RIGHT } else { *rank };
                lowest = lowest.min(*rank);
            }
            for (twin, &rank) in twin.iter_mut().zip(&ranks[..len]) {
                *twin = if rank == MISSING_RIGHT { lowest - 1 } else { rank };
            }
            for (ranks, missing_right) in [(ranks, true), (twin, false)] {
                if SIZE > SMALL {
                    self.large.add(
                        simd,
                        &self.targets,
                        n_slots,
                        ranks,
                        [lowest - i32::from(!missing_right), highest],
                    );
                }
                self.slots[n_slots] = Slot { feature, missing_right: Some(missing_right) };
                n_slots += 1;
            }
        }
        n_slots
    }

    #[inline(always)]
    fn apply<S: Simd, const SIZE: usize>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        range: Range<usize>,
        cut: Cut,
        winner: Slot,
        stride: usize,
    ) -> Found {
        let ranks = &self.best_ranks[cut.slot * stride..][..stride];
        let sides = self.rows.partition(
            simd,
            range.start..range.start + range.len().min(SIZE),
            ranks,
            cut.last_left,
        );
        let left_heavier = training.weights.map_or(sides.left_heavier, |weights| {
            let rows =
                self.rows.ids(range.clone()).ids().iter().zip(self.rows.tags_from(range.start));
            let mut weights =
                rows.map(|(&id, tag)| weights[id as usize] * f64::from(tag & COUNT_MASK));
            weights.by_ref().take(sides.n_left).sum::<f64>() > weights.sum()
        });
        let growth = &training.growth;
        let mut decrease = 0.0;
        if growth.max_leaves.is_some() || growth.min_decrease > 0.0 {
            let two_classes = (SIZE <= SMALL && self.small.shape == Shape::Packed)
                || self.targets.runs.len() == 2;
            decrease = self.targets.decrease(cut.gain, training.values().is_some(), two_classes);
        }
        Found {
            feature: winner.feature,
            neighbours: sides.neighbours,
            n_left: sides.n_left as u32,
            left_heavier,
            missing_right: winner.missing_right.unwrap_or(!left_heavier),
            decrease,
        }
    }
}
