//! Gives a categorical feature an order, so that the search can treat it as a number.

use std::ops::Range;

use super::Training;
use super::lanes::grow_to;
use super::level_stats::LevelStats;
use super::rows::NodeRows;
use super::search::Context;
use crate::data::{RankColumn, Ranks, UNSEEN};

#[derive(Debug)]
struct Ordered {
    /// Each row's position, from 1, or 0 if it is missing.
    ranks: RankColumn,
    /// Each key's position, in a forest's tree.
    positions: Vec<u32>,
}

#[derive(Debug, Default)]
pub struct LevelOrders {
    /// By feature.
    ordered: Vec<Option<Box<Ordered>>>,
    stale: Vec<bool>,
    stats: LevelStats,
}

impl LevelOrders {
    pub fn start_tree(&mut self, training: &Training<'_>) {
        self.ordered.resize_with(training.levels.len(), || None);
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
            Box::new(Ordered { ranks, positions: Vec::new() })
        });
        grow_to(positions, column.n_ranks() as usize);
        let ids;
        if training.order_levels_per_node {
            ids = rows.ids(range.clone()).ids();
            self.stats.collect(training, column, ids, rows.tags_from(range.start));
            let order = self.stats.order_for_node(training, context.min_weight);
            (1..).zip(order).for_each(|(position, key)| positions[key as usize] = position);
        } else {
            ids = context.draw.rows();
            self.stats.collect(training, column, ids, context.draw.tags());
            let order =
                self.stats.order_for_tree(context.draw.rng.stream(1).stream(feature as u64));
            let unseen =
                order.iter().position(Option::is_none).expect("the order places unseen levels");
            positions[UNSEEN as usize..].fill(unseen as u32 + 1);
            (1..).zip(order).for_each(|(position, key)| {
                positions[key.unwrap_or(UNSEEN as u32) as usize] = position
            });
            self.stale[feature] = false;
        }
        ranks.scatter(ids.iter().map(|&row| (row as usize, positions[column.get(row) as usize])));
    }
}
