//! Puts a categorical feature's levels in order, so that the search can treat it as a number.

mod effects;
mod order;
mod sums;

use std::ops::Range;

use self::order::LevelStats;
use self::sums::LevelSums;
use super::buffer::Buffer;
use super::input::{TrainingSet, TreeContext};
use super::params::LevelOrdering;
use super::rows::NodeRows;
use crate::data::{RankColumn, Ranks, Rows, UNSEEN};
use crate::simd;

/// A categorical feature whose levels have been given positions, counted from 1.
#[derive(Debug)]
struct OrderedFeature {
    /// The position of each row's level, or 0 if the row is missing.
    ranks: RankColumn,
    /// The position of each of the dataset's keys.
    positions: Buffer<u32>,
}

/// The current order of each categorical feature. A feature is ordered only once it is drawn.
#[derive(Debug, Default)]
pub struct LevelOrders {
    ordered: Vec<Option<Box<OrderedFeature>>>,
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

    /// The ranks by which a feature is searched, once it has been refreshed.
    #[inline(always)]
    pub fn ranks<'a>(
        &'a self,
        training: &TrainingSet<'a>,
        feature: u32,
        by_row: bool,
    ) -> Ranks<'a> {
        let plain = training.dataset.ranks(feature as usize, by_row);
        self.ordered[feature as usize].as_deref().map_or(plain, |ordered| ordered.ranks.ranks())
    }

    /// The position of each of the dataset's keys, if one order holds for the whole tree.
    pub fn positions(&self, feature: usize) -> Option<&[u32]> {
        self.ordered[feature]
            .as_ref()
            .filter(|_| !self.stale[feature])
            .map(|ordered| &ordered.positions[..])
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
            LevelOrdering::PerNode => (rows.ids(range.clone()), rows.tags_from(range.start), true),
            LevelOrdering::PerTree => {
                (Rows::new(&context.drawn.rows), &context.drawn.tags[..], false)
            }
        };
        let column = training.dataset.ranks(feature, by_row);
        let OrderedFeature { ranks, positions } =
            &mut **self.ordered[feature].get_or_insert_with(|| {
                let ranks = RankColumn::zeroed(
                    training.dataset.n_rows(),
                    column.n_ranks(),
                    column.has_missing(),
                );
                Box::new(OrderedFeature { ranks, positions: Buffer::default() })
            });
        positions.grow_to(column.n_ranks() as usize);
        let known = training.levels[feature].as_deref().unwrap_or_default();
        self.keys.grow_to(ids.ids().len());
        simd::run!(simd => {
            if !self.has_rows {
                self.sums.set_rows(training, ordering, ids.ids(), tags);
            }
            column.gather(ids, &mut self.keys);
            self.sums.collect(simd, &self.keys, known);
        });
        match ordering {
            LevelOrdering::PerNode => {
                let order = LevelStats::new(&mut self.sums).order_for_node(context);
                (1..).zip(order).for_each(|(position, key)| positions[key as usize] = position);
            }
            LevelOrdering::PerTree => {
                let sum_of_squares = self.sums.sum_of_squares(&self.keys);
                let rng = context.level_rng(feature);
                let order = LevelStats::new(&mut self.sums).order_for_tree(sum_of_squares, rng);
                let unseen =
                    order.iter().position(Option::is_none).expect("the order places unseen levels");
                positions[UNSEEN as usize..].fill(unseen as u32 + 1);
                (1..).zip(order).for_each(|(position, key)| {
                    positions[key.unwrap_or(UNSEEN as u32) as usize] = position
                });
                (self.stale[feature], self.has_rows) = (false, true);
            }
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
