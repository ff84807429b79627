//! Turns grown nodes into a stored [`Tree`].
//!
//! A leaf's figures do not depend on the order of its rows, so a node that was split further
//! makes the same leaf as one that never was.

use super::rows::COUNT_BITS;
use super::search::{Found, MISSING_RIGHT, Splitter};
use super::targets::scale_to;
use super::{Node, Training};
use crate::data::{Feature, Key, Packed, UNSEEN, level_key};
use crate::tree::{ClassShare, Extent, LeafValue, LevelOrder, Rule, Split, Tree, TreeBuilder};
use crate::{Monitor, Result};

#[derive(Debug, Default)]
pub struct Packer {
    builder: TreeBuilder,
    pending: Vec<u32>,
    thresholds: Vec<Key>,
    /// By feature of few levels: the mask of the levels right of each position.
    masks: Vec<Vec<u64>>,
    keys: Vec<u32>,
    tags: Vec<(u32, u32)>,
    shares: Vec<ClassShare>,
}

impl Packer {
    pub fn pack(
        &mut self,
        training: &Training<'_>,
        splitter: &Splitter,
        nodes: &[Node],
        splits: &[Found],
        extents: &[Extent],
        monitor: &Monitor,
    ) -> Result<Vec<Tree>> {
        let orders = self.translate_orders(training, splitter);
        // A loop of its own, so that its cache misses overlap.
        self.thresholds.clear();
        self.thresholds.extend(splits.iter().map(|found| threshold(training, found)));
        let pack_within = |extent: &Extent| {
            self.pending.clear();
            self.pending.push(0);
            while let Some(node) = self.pending.pop() {
                monitor.check()?;
                let Node { start, end, depth, split } = nodes[node as usize];
                let rows = splitter.rows.ids(start as usize..end as usize).ids();
                if split != 0 && extent.allows_split(depth as usize, rows.len()) {
                    self.fork(
                        training,
                        &splits[split as usize - 1],
                        self.thresholds[split as usize - 1],
                        rows,
                    );
                    self.pending.extend([2 * split, 2 * split - 1]);
                } else {
                    self.leaf(
                        training,
                        rows,
                        &splitter.rows.tags_from(start as usize)[..rows.len()],
                    );
                }
            }
            Ok(self.builder.finish(orders.clone()))
        };
        extents.iter().map(pack_within).collect()
    }

    /// Restates a forest tree's orders in the model's keys: as masks where those fit in a word.
    fn translate_orders(
        &mut self,
        training: &Training<'_>,
        splitter: &Splitter,
    ) -> Vec<LevelOrder> {
        let mut orders = Vec::new();
        for (feature, levels) in training.levels.iter().enumerate() {
            let (Some(levels), Some(positions)) = (levels, splitter.levels.positions(feature))
            else {
                continue;
            };
            let keys = [0, UNSEEN as u32].iter().chain(levels);
            let positions: Vec<u32> = keys.map(|&key| positions[key as usize]).collect();
            if !fits_mask(levels) {
                orders.push(LevelOrder { feature, positions: Packed::new(&positions) });
                continue;
            }
            self.masks.resize_with(training.levels.len(), Vec::new);
            let masks = &mut self.masks[feature];
            masks.clear();
            masks.resize(positions.len(), 0);
            for (key, &position) in positions.iter().enumerate().skip(1) {
                masks[position as usize - 1] |= 1 << key;
            }
            masks.iter_mut().rev().fold(0, |later, mask| {
                *mask |= later;
                *mask
            });
        }
        orders
    }

    #[inline(always)]
    fn fork(&mut self, training: &Training<'_>, found: &Found, threshold: Key, rows: &[u32]) {
        let feature = found.feature as usize;
        let rule = match &training.levels[feature] {
            None => Rule::Threshold(threshold),
            Some(levels) if training.order_levels_per_node => {
                listed(training, found, levels, rows, &mut self.keys)
            }
            Some(levels) if fits_mask(levels) => {
                Rule::Mask(self.masks[feature].get(threshold as usize).copied().unwrap_or(0))
            }
            Some(levels) => Rule::Position(threshold.min(level_key(levels.len())) as u32),
        };
        self.builder.fork(Split { feature, rule, missing_right: found.missing_right });
    }

    #[inline(always)]
    fn leaf(&mut self, training: &Training<'_>, rows: &[u32], tags: &[u32]) {
        let n_rows = rows.len() as u32;
        let weights = rows.iter().zip(tags).map(|(&row, &tag)| training.weight(row, tag));
        let weight = match training.weights {
            Some(_) if n_rows > 1 => sum_in_any_order(weights.clone()),
            _ => weights.clone().sum(),
        };
        let value = if let Some(values) = training.values() {
            mean_of(rows.iter().map(|&row| values[row as usize]), weights, weight)
        } else if tags.iter().all(|tag| tag >> COUNT_BITS == tags[0] >> COUNT_BITS) {
            LeafValue::Pure(tags[0] >> COUNT_BITS)
        } else {
            self.tags.clear();
            self.tags.extend(tags.iter().copied().zip(rows.iter().copied()));
            self.tags.sort_unstable_by_key(|(tag, _)| tag >> COUNT_BITS);
            self.shares.clear();
            self.shares.extend(
                self.tags.chunk_by(|a, b| a.0 >> COUNT_BITS == b.0 >> COUNT_BITS).map(|run| {
                    ClassShare {
                        class: run[0].0 >> COUNT_BITS,
                        share: sum_in_any_order(
                            run.iter().map(|&(tag, row)| training.weight(row, tag)),
                        ) / weight,
                    }
                }),
            );
            LeafValue::Mixed(&self.shares)
        };
        self.builder.leaf(n_rows, weight, value);
    }
}

fn fits_mask(levels: &[u32]) -> bool {
    level_key(levels.len()) <= 64
}

/// Halfway between the node's own neighbouring values, so no other row has a say in it.
#[inline(always)]
fn threshold(training: &Training<'_>, found: &Found) -> Key {
    let (feature, [below, above]) = (found.feature as usize, found.neighbours);
    let key = |rank: i32| training.dataset.key_of_rank(feature, rank as u32);
    match training.dataset.schema()[feature] {
        Feature::Ordered(_) if above == MISSING_RIGHT => Key::MAX,
        Feature::Ordered(scale) => scale.midpoint(key(below), key(above)),
        Feature::Categorical(_) if above == MISSING_RIGHT => above.into(),
        Feature::Categorical(_) => below.midpoint(above).into(),
    }
}

/// Names the levels of the lighter child, so that any level the node never saw takes the heavier.
fn listed<'a>(
    training: &Training<'_>,
    found: &Found,
    levels: &[u32],
    rows: &[u32],
    keys: &'a mut Vec<u32>,
) -> Rule<'a> {
    let (left, right) = rows.split_at(found.n_left as usize);
    let column = training.dataset.ranks(found.feature as usize, true);
    let go_right = found.left_heavier;
    keys.clear();
    keys.extend(
        if go_right { right } else { left }
            .iter()
            .map(|&row| column.get(row))
            .filter(|&key| key != 0),
    );
    keys.sort_unstable();
    keys.dedup();
    keys.iter_mut()
        .for_each(|key| *key = level_key(levels.partition_point(|level| level < key)) as u32);
    if fits_mask(levels) {
        let mask = keys.iter().fold(0, |mask, key| mask | 1 << key);
        Rule::Mask(if go_right { mask } else { !mask })
    } else {
        Rule::Listed { keys, go_right }
    }
}

#[inline(always)]
fn mean_of(
    values: impl Iterator<Item = f64> + Clone,
    weights: impl Iterator<Item = f64> + Clone,
    weight: f64,
) -> LeafValue<'static> {
    let (low, high) = values
        .clone()
        .fold((f64::MAX, f64::MIN), |(low, high), value| (value.min(low), value.max(high)));
    if low == high {
        return LeafValue::Mean { mean: low + 0.0, variance: 0.0 };
    }
    let rows = values.zip(weights);
    let mean = (low
        + sum_in_any_order(rows.clone().map(|(value, weight)| weight * (value - low))) / weight)
        .min(high);
    let variance =
        sum_in_any_order(rows.map(|(value, weight)| weight * (value - mean) * (value - mean)))
            / weight;
    LeafValue::Mean { mean, variance }
}

/// Adds numbers that are not negative in fixed point, 62 bits below the largest.
#[inline(always)]
fn sum_in_any_order(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let scale = scale_to(terms.clone().fold(0.0, f64::max), 62);
    let total: u128 = terms.map(|term| (term * scale) as i64 as u128).sum();
    ((total >> 32) as i64 as f64 * 4_294_967_296.0 + f64::from(total as u32)) / scale
}
