//! Gives a categorical feature an order, so that the search can treat it as a number.

mod effects;
mod order;
mod sums;

use std::ops::Range;

use self::order::LevelStats;
use self::sums::LevelSums;
use crate::data::{RankColumn, Ranks, Rows, UNSEEN};
use crate::grow::Training;
use crate::grow::buffer::Buffer;
use crate::grow::rows::NodeRows;
use crate::grow::search::Context;
use crate::simd;

#[derive(Debug)]
struct Ordered {
    /// Each row's position, from 1, or 0 if it is missing.
    ranks: RankColumn,
    /// Each key's position, in a forest's tree.
    positions: Buffer<u32>,
}

#[derive(Debug, Default)]
pub struct LevelOrders {
    /// By feature.
    ordered: Vec<Option<Box<Ordered>>>,
    stale: Vec<bool>,
    sums: LevelSums,
    /// Whether `sums` has this tree's rows.
    has_rows: bool,
    keys: Buffer<i32>,
}

impl LevelOrders {
    pub fn start_tree(&mut self, training: &Training<'_>) {
        self.ordered.resize_with(training.levels.len(), || None);
        self.has_rows = false;
        self.stale.clear();
        self.stale.extend(training.levels.iter().map(Option::is_some));
    }

    /// Orders a feature's levels for the node of `range`, if it has levels and that is due.
    #[inline(always)]
    pub fn refresh(
        &mut self,
        context: &Context<'_>,
        feature: u32,
        rows: &NodeRows,
        range: Range<usize>,
    ) {
        if self.stale[feature as usize] {
            self.order(context, feature as usize, rows, range);
        }
    }

    /// The ranks to search a refreshed feature by.
    #[inline(always)]
    pub fn ranks<'a>(&'a self, training: &Training<'a>, feature: u32, by_row: bool) -> Ranks<'a> {
        let plain = training.dataset.ranks(feature as usize, by_row);
        self.ordered[feature as usize].as_deref().map_or(plain, |ordered| ordered.ranks.ranks())
    }

    /// The position of each of the dataset's keys, if this tree of a forest has ordered them.
    pub fn positions(&self, feature: usize) -> Option<&[u32]> {
        self.ordered[feature]
            .as_ref()
            .filter(|_| !self.stale[feature])
            .map(|ordered| &ordered.positions[..])
    }

    #[cold]
    fn order(
        &mut self,
        context: &Context<'_>,
        feature: usize,
        rows: &NodeRows,
        range: Range<usize>,
    ) {
        let training = context.training;
        let column = training.dataset.ranks(feature, training.order_levels_per_node);
        let Ordered { ranks, positions } = &mut **self.ordered[feature].get_or_insert_with(|| {
            let ranks = RankColumn::zeroed(
                training.dataset.n_rows(),
                column.n_ranks(),
                column.has_missing(),
            );
            Box::new(Ordered { ranks, positions: Buffer::default() })
        });
        positions.grow_to(column.n_ranks() as usize);
        let per_node = training.order_levels_per_node;
        let (ids, tags) = match per_node {
            true => (rows.ids(range.clone()), rows.tags_from(range.start)),
            false => (Rows::new(context.draw.rows()), context.draw.tags()),
        };
        let known = training.levels[feature].as_deref().unwrap_or_default();
        self.keys.grow_to(ids.ids().len());
        simd::run!(simd => {
            if per_node || !std::mem::replace(&mut self.has_rows, true) {
                self.sums.set_rows(training, ids.ids(), tags);
            }
            column.gather(ids, &mut self.keys);
            self.sums.collect(simd, &self.keys, known);
        });
        if per_node {
            let order =
                LevelStats::new(&mut self.sums).order_for_node(training, context.min_weight);
            (1..).zip(order).for_each(|(position, key)| positions[key as usize] = position);
        } else {
            let sum_of_squares = self.sums.sum_of_squares(&self.keys);
            // Features that cannot be drawn are not counted, so they do not change this stream.
            let index = training.features.partition_point(|&other| (other as usize) < feature);
            let rng = context.draw.rng.stream(1).stream(index as u64);
            let order = LevelStats::new(&mut self.sums).order_for_tree(sum_of_squares, rng);
            let unseen =
                order.iter().position(Option::is_none).expect("the order places unseen levels");
            positions[UNSEEN as usize..].fill(unseen as u32 + 1);
            (1..).zip(order).for_each(|(position, key)| {
                positions[key.unwrap_or(UNSEEN as u32) as usize] = position
            });
            self.stale[feature] = false;
        }
        let positions = &positions[..];
        ranks.scatter(
            ids.ids()
                .iter()
                .zip(self.keys.iter())
                .map(|(&row, &key)| (row as usize, positions[key as usize])),
        );
    }
}
