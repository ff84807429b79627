//! Splits one node: draws features, finds their best cut, and partitions the rows by it.

mod features;
mod histogram;
mod large;
mod small;
pub mod targets;

use std::ops::Range;

use fearless_simd::prelude::*;

use self::features::FeatureDraw;
use self::large::LargeSearch;
use self::small::{Shape, SmallSearch};
use self::targets::NodeTargets;
use crate::grow::buffer::Buffer;
use crate::grow::criterion::{Cut, FORBIDDEN, Objective};
use crate::grow::lanes::{MAX_LANES, span, varies};
use crate::grow::levels::LevelOrders;
use crate::grow::rows::{NodeRows, SMALL, Sides};
use crate::grow::{Draw, Training};
use crate::rng::Rng;
use crate::simd::run;
use crate::tree::Criterion;
use crate::{Monitor, Result};

/// The rank given to missing rows when they are tried on the right.
pub const MISSING_RIGHT: i32 = i32::MAX;

/// Up to this many features are gathered, and then scored together.
pub const BATCH: usize = 32;
/// A batch of a large node holds at most this many ranks.
const BATCH_RANKS: usize = 1 << 22;

/// The largest node of each size class but the last. Each class has its own compiled search.
pub const SIZE_CLASSES: [usize; 5] = [2, 4, 8, 16, SMALL];

/// The index in [`SIZE_CLASSES`] of the first that holds so many rows, or its length.
#[inline(always)]
pub fn size_class(n_rows: usize) -> usize {
    const CLASSES: [u8; SMALL + 2] = {
        let (mut classes, mut n_rows, mut class) = ([0; SMALL + 2], 0, 0);
        while n_rows < classes.len() {
            class += (n_rows > SIZE_CLASSES[class]) as usize;
            classes[n_rows] = class as u8;
            n_rows += 1;
        }
        classes
    };
    CLASSES[n_rows.min(SMALL + 1)].into()
}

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
pub struct Slot {
    /// Where its ranks start.
    pub at: usize,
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
    /// The least fall in impurity times weight.
    pub min_decrease: f64,
    /// Whether a limit needs each split's fall in impurity.
    pub needs_decrease: bool,
}

#[derive(Debug, Default)]
pub struct Splitter {
    pub rows: NodeRows,
    pub levels: LevelOrders,
    features: FeatureDraw,
    slots: Vec<Slot>,
    /// The ranks of this batch, and of the batch that holds the best cut.
    ranks: Buffer<i32>,
    best_ranks: Buffer<i32>,
    targets: NodeTargets,
    small: SmallSearch,
    large: LargeSearch,
}

impl Splitter {
    pub fn start_tree(&mut self, training: &Training<'_>, draw: &Draw) {
        self.rows.fill(draw.rows(), draw.tags(), training.dataset.n_rows());
        self.levels.start_tree(training);
        self.features.start_tree(training.features, training.growth.max_features);
        self.targets.reserve(draw.rows().len().max(SMALL), training.values().is_some());
        self.targets.runs.clear();
        self.slots.resize(2 * BATCH, Slot::default());
        let min_rows = training.growth.min_rows_leaf;
        self.targets.objective = Objective {
            entropy: training.growth.criterion == Criterion::Entropy,
            min_rows: (min_rows > 1).then_some(min_rows as f64),
            ..Objective::default()
        };
    }

    /// Splits a node of more than one class, or any node in regression, if it has a cut.
    #[inline(always)]
    pub fn split<S: Simd>(
        &mut self,
        simd: S,
        context: &Context<'_>,
        range: Range<usize>,
        rng: Rng,
    ) -> Result<Option<Found>> {
        match range.len() {
            2 if !context.needs_decrease && context.min_weight == 0.0 => {
                Ok(self.split_pair(context, range, rng))
            }
            ..=4 => self.split_padded::<S, 4>(simd, context, range, rng),
            5..=8 => self.split_padded::<S, 8>(simd, context, range, rng),
            9..=16 => self.split_padded::<S, 16>(simd, context, range, rng),
            17..=SMALL => self.split_padded::<S, SMALL>(simd, context, range, rng),
            _ => self.split_padded::<S, { usize::MAX }>(simd, context, range, rng),
        }
    }

    /// All cuts of two rows tie, so the first feature that tells them apart wins.
    #[inline(always)]
    fn split_pair(
        &mut self,
        context: &Context<'_>,
        range: Range<usize>,
        mut rng: Rng,
    ) -> Option<Found> {
        let training = context.training;
        let pair: [u32; 2] = *self.rows.ids(range.clone()).ids().first_chunk()?;
        if training
            .values()
            .is_some_and(|values| values[pair[0] as usize] == values[pair[1] as usize])
        {
            return None;
        }
        for next in 0..self.features.count() {
            self.features.draw(next..next + 1, &mut rng);
            let feature = self.features.drawn(next..next + 1)[0];
            self.levels.refresh(context, feature, &self.rows, range.clone());
            let column = self.levels.ranks(training, feature, true);
            let rank_of = |row| {
                let rank = column.get(row) as i32;
                if column.has_missing() & (rank == 0) { MISSING_RIGHT } else { rank }
            };
            let (first, second) = (rank_of(pair[0]), rank_of(pair[1]));
            if first != second {
                self.features.put_back(next + 1);
                let sides = self.rows.partition_pair(range.start, [first, second]);
                let missing_right = (sides.neighbours[1] == MISSING_RIGHT).then_some(true);
                return Some(self.found(
                    training,
                    range,
                    Slot { at: 0, feature, missing_right },
                    sides,
                ));
            }
        }
        self.features.put_back(self.features.count());
        None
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
            let (training, n_rows) = (context.training, range.len().min(SIZE));
            let (len, stride) = match SIZE {
                ..SMALL => (SIZE, MAX_LANES),
                SMALL => (n_rows.next_multiple_of(4).min(SMALL), SMALL),
                _ => (n_rows, n_rows.next_multiple_of(MAX_LANES)),
            };
            if !self.prepare::<S, SIZE>(simd, context, range.clone(), len) {
                return Ok(None);
            }
            if SIZE <= SMALL && training.weights.is_some() && self.targets.lightest < small::LIGHTEST {
                return self.split_padded::<S, { usize::MAX }>(simd, context, range, rng);
            }
            let wanted = training.growth.max_features;
            let batch = if SIZE <= SMALL { BATCH } else { (BATCH_RANKS / stride).clamp(1, BATCH) };
            let (mut best, mut winner) = (Cut { gain: FORBIDDEN, slot: 0, last_left: 0 }, Slot::default());
            let mut n_drawn = 0;
            while n_drawn < wanted || (best.gain == FORBIDDEN && n_drawn < self.features.count()) {
                context.monitor.check()?;
                let draws = n_drawn..n_drawn + wanted.saturating_sub(n_drawn).clamp(1, batch);
                n_drawn = draws.end;
                self.features.draw(draws.clone(), &mut rng);
                let n_slots = self.gather::<S, SIZE>(simd, context, range.clone(), draws, len, stride);
                let slots = &self.slots[..n_slots];
                let cut = match SIZE {
                    ..=SMALL => self.small.search(simd, &self.targets, &self.ranks, slots, stride, len),
                    _ => self.large.search(simd, &self.targets, &self.ranks, slots, best.gain),
                };
                if cut.gain > best.gain {
                    (best, winner) = (cut, slots[cut.slot]);
                    std::mem::swap(&mut self.ranks, &mut self.best_ranks);
                }
            }
            self.features.put_back(n_drawn);
            if best.gain == FORBIDDEN {
                return Ok(None);
            }
            let ranks = &self.best_ranks[winner.at..][..stride];
            let sides = self.rows.partition(simd, range.start..range.start + n_rows, ranks, best.last_left);
            let mut found = self.found(training, range, winner, sides);
            if context.needs_decrease {
                let two_classes = (SIZE <= SMALL && self.small.shape == Shape::Packed) || self.targets.runs.len() == 2;
                found.decrease = self.targets.decrease(best.gain, training.values().is_some(), two_classes);
            }
            Ok(Some(found))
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
        let (training, n_rows) = (context.training, range.len().min(SIZE));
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
        // A leaf that meets the limit exactly must not fail it by the rounding of its weights.
        let rounding = if training.weights.is_some() { n_rows as f64 } else { 0.0 };
        self.targets.objective.min_weight =
            (context.min_weight * self.targets.weight_scale - rounding).max(1.0);
        true
    }

    /// Gathers the ranks of the features of `draws` into slots, and returns how many it filled.
    #[inline(always)]
    fn gather<S: Simd, const SIZE: usize>(
        &mut self,
        simd: S,
        context: &Context<'_>,
        range: Range<usize>,
        draws: Range<usize>,
        len: usize,
        stride: usize,
    ) -> usize {
        /// So many rows are gathered for one feature after another, while they are in the cache.
        const CHUNK: usize = 256;
        let (training, features) = (context.training, self.features.drawn(draws));
        let by_row = training.dataset.is_faster_by_row(range.len(), features.len());
        let mut end = features.len() * stride;
        self.ranks.grow_to(end);
        let rows = if SIZE > SMALL { self.rows.ids(range.clone()) } else { self.rows.padded(len) };
        training.dataset.prefetch_columns(features, len);
        let mut may_miss = 0u64;
        for start in (0..len).step_by(CHUNK) {
            if SIZE > SMALL {
                let ahead = if start == 0 { 0 } else { len.min(start + CHUNK) };
                training.dataset.prefetch_rows(&rows.ids()[ahead..len.min(start + 2 * CHUNK)]);
            }
            let rows = rows.slice(start..len.min(start + CHUNK));
            for (index, (&feature, ranks)) in
                features.iter().zip(self.ranks.chunks_exact_mut(stride)).enumerate()
            {
                if start == 0 {
                    self.levels.refresh(context, feature, &self.rows, range.clone());
                }
                let column = self.levels.ranks(training, feature, by_row);
                column.gather(rows, &mut ranks[start..]);
                may_miss |= u64::from(column.has_missing()) << index;
            }
        }
        let mut n_slots = 0;
        for (index, &feature) in features.iter().enumerate() {
            let (at, may_miss) = (index * stride, may_miss >> index & 1 == 1);
            let ranks = &self.ranks[at..at + stride];
            let [lowest, highest] =
                if SIZE > SMALL || may_miss { span(simd, ranks, len) } else { [0, 1] };
            if lowest == highest || (SIZE > SMALL && context.monitor.check().is_err()) {
                continue;
            }
            if !may_miss || lowest > 0 {
                if SIZE > SMALL {
                    self.large.add(simd, &self.targets, n_slots, ranks, [lowest, highest]);
                }
                self.slots[n_slots] = Slot { at, feature, missing_right: None };
                // In the smallest nodes, finding a constant feature costs as much as scoring it.
                n_slots += usize::from(SIZE != SMALL || varies(simd, ranks, len));
                continue;
            }
            self.ranks.grow_to(end + stride);
            let (ranks, twin) = self.ranks.split_at_mut(end);
            let lowest = place_missing(&mut ranks[at..at + len], twin);
            // Missing-right comes first, so it wins the tie between the two ways to split on
            // missingness alone.
            for (at, missing_right) in [(at, true), (end, false)] {
                if SIZE > SMALL {
                    self.large.add(
                        simd,
                        &self.targets,
                        n_slots,
                        &self.ranks[at..],
                        [lowest - i32::from(!missing_right), highest],
                    );
                }
                self.slots[n_slots] = Slot { at, feature, missing_right: Some(missing_right) };
                n_slots += 1;
            }
            end += stride;
        }
        n_slots
    }

    #[inline(always)]
    fn found(
        &self,
        training: &Training<'_>,
        range: Range<usize>,
        winner: Slot,
        sides: Sides,
    ) -> Found {
        let mut left_heavier = sides.left_heavier;
        if training.weights.is_some() {
            let rows =
                self.rows.ids(range.clone()).ids().iter().zip(self.rows.tags_from(range.start));
            let mut weights = rows.map(|(&row, &tag)| training.weight(row, tag));
            left_heavier = weights.by_ref().take(sides.n_left).sum::<f64>() > weights.sum();
        }
        Found {
            feature: winner.feature,
            neighbours: sides.neighbours,
            n_left: sides.n_left as u32,
            left_heavier,
            missing_right: winner.missing_right.unwrap_or(!left_heavier),
            decrease: 0.0,
        }
    }
}

/// Moves missing rows above all others in `ranks`, and just below them in a copy. Returns the
/// lowest other rank.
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
