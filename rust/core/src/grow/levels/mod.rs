//! Puts a categorical feature's levels in order, so that the search can treat it as a number.

mod effects;
mod order;
mod sums;

use std::ops::Range;

use fearless_simd::prelude::*;

use self::order::LevelStats;
use self::sums::LevelSums;
use super::input::{TrainingSet, TreeContext};
use super::params::LevelOrdering;
use super::rows::NodeRows;
use crate::buffer::Buffer;
use crate::data::{Feature, UNSEEN};
use crate::lanes::{load, look_up, store};
use crate::simd;

/// The position of each of the dataset's keys for one feature. Missing has 0, and levels count from 1.
#[derive(Debug)]
struct Positions {
    all: Vec<u32>,
    /// The first positions again, which serve a vector at a time if there are no more.
    first: [u8; 16],
}

/// The current order of each categorical feature. A feature is ordered only once it is drawn.
#[derive(Debug, Default)]
pub struct LevelOrders {
    ordered: Vec<Option<Box<Positions>>>,
    /// Whether each feature must be ordered before it is next searched.
    stale: Vec<bool>,
    sums: LevelSums,
    /// Whether `sums` already holds the rows of the whole tree.
    has_rows: bool,
    keys: Buffer<i32>,
}

impl LevelOrders {
    pub fn start_tree(&mut self, training: &TrainingSet<'_>) {
        self.ordered.resize_with(training.levels.len(), || None);
        self.has_rows = false;
        self.stale.clear();
        self.stale.extend(training.levels.iter().map(Option::is_some));
    }

    /// Adds the orders that another grower of the same tree has found.
    pub fn merged(mut self, other: Self) -> Self {
        for (feature, positions) in other.ordered.into_iter().enumerate() {
            if !other.stale[feature] {
                (self.ordered[feature], self.stale[feature]) = (positions, false);
            }
        }
        self
    }

    /// Orders a feature's levels, if it needs that before the node that holds `range` searches it.
    #[inline(always)]
    pub fn refresh(
        &mut self,
        context: &TreeContext<'_>,
        feature: u32,
        rows: &NodeRows,
        range: Range<usize>,
    ) {
        if self.stale[feature as usize] {
            self.order(context, feature as usize, rows, range);
        }
    }

    /// The rank by which a feature is searched, given the dataset's, once it has been refreshed.
    #[inline(always)]
    pub fn position(&self, feature: u32, rank: u32) -> u32 {
        self.ordered[feature as usize]
            .as_ref()
            .map_or(rank, |positions| positions.all[rank as usize])
    }

    /// Applies [`Self::position`] to whole vectors of ranks.
    #[inline(always)]
    pub fn replace_keys<S: Simd>(&self, simd: S, feature: u32, ranks: &mut [i32]) {
        let Some(positions) = &self.ordered[feature as usize] else { return };
        if positions.all.len() <= positions.first.len() {
            for ranks in ranks.chunks_exact_mut(S::i32s::LEN) {
                store(look_up(simd, &positions.first, load(simd, ranks, 0)), ranks, 0);
            }
        } else {
            ranks.iter_mut().for_each(|rank| *rank = positions.all[*rank as usize] as i32);
        }
    }

    /// The position of each of the dataset's keys, if one order holds for the whole tree.
    pub fn positions(&self, feature: usize) -> Option<&[u32]> {
        self.ordered[feature]
            .as_ref()
            .filter(|_| !self.stale[feature])
            .map(|positions| &positions.all[..])
    }

    #[cold]
    fn order(
        &mut self,
        context: &TreeContext<'_>,
        feature: usize,
        rows: &NodeRows,
        range: Range<usize>,
    ) {
        let (training, ordering) = (&context.training, context.params.level_ordering);
        let (ids, tags, by_row) = match ordering {
            LevelOrdering::PerNode => {
                (rows.ids(range.clone()).ids(), rows.tags_from(range.start), true)
            }
            LevelOrdering::PerTree => (&context.drawn.rows[..], &context.drawn.tags[..], false),
        };
        let Feature::Categorical(levels) = &training.dataset.schema()[feature] else { return };
        let column = training.dataset.ranks(feature, by_row);
        let Positions { all: positions, first } = &mut **self.ordered[feature]
            .get_or_insert_with(|| Box::new(Positions { all: Vec::new(), first: [0; 16] }));
        positions.resize(levels.n_keys(), 0);
        let known = training.levels[feature].as_deref().unwrap_or_default();
        self.keys.grow_to(ids.len());
        simd::run!(simd => {
            if !self.has_rows {
                self.sums.set_rows(training, &context.params, ids, tags);
            }
            self.keys.iter_mut().zip(ids).for_each(|(key, &row)| *key = column(row) as i32);
            self.sums.collect(simd, &self.keys, known);
        });
        match ordering {
            LevelOrdering::PerNode => {
                let order = LevelStats::new(&mut self.sums).order_for_node(context);
                (1..).zip(order).for_each(|(position, key)| positions[key as usize] = position);
            }
            LevelOrdering::PerTree => {
                let rng = context.level_rng(feature);
                let order = LevelStats::new(&mut self.sums).order_for_tree(&self.keys, rng);
                let unseen =
                    order.iter().position(Option::is_none).expect("the order places unseen levels");
                positions[UNSEEN as usize..].fill(unseen as u32 + 1);
                (1..).zip(order).for_each(|(position, key)| {
                    positions[key.unwrap_or(UNSEEN as u32) as usize] = position
                });
                (self.stale[feature], self.has_rows) = (false, true);
            }
        }
        first.iter_mut().zip(positions).for_each(|(byte, position)| *byte = *position as u8);
    }
}
