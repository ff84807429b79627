//! Turns grown nodes into a stored [`Tree`]: first its split nodes, and then its leaves.

use super::input::{TrainingSet, TreeContext};
use super::leaf::LeafMaker;
use super::levels::LevelOrders;
use super::node::{GrownNode, GrownSplit, MISSING_RIGHT};
use super::params::{LevelOrdering, Splitter, StoppingRule};
use super::rows::NodeRows;
use crate::data::{Feature, Key, Layout, Packed, UNSEEN, level_key};
use crate::tree::{LevelOrder, Rule, Split, Tree, TreeBuilder};
use crate::{Result, simd};

/// The values on either side of a threshold are prefetched this many splits before they are read.
const SPLITS_AHEAD: usize = 24;

#[derive(Debug, Default)]
pub struct Packer {
    builder: TreeBuilder,
    leaves: LeafMaker,
    numbering: Numbering,
    /// The indices of the splits that the current stopping rule allows.
    kept: Vec<u32>,
    /// The threshold of each split.
    thresholds: Vec<Key>,
    /// For a feature of few levels, `masks[feature][p]` has a bit for each level after position `p`.
    masks: Vec<Vec<u64>>,
    keys: Vec<u32>,
}

impl Packer {
    /// Returns the grown tree, cut back to each of `rules`.
    pub fn pack(
        &mut self,
        context: &TreeContext<'_>,
        rows: &NodeRows,
        level_orders: &LevelOrders,
        nodes: &[GrownNode],
        splits: &[GrownSplit],
        rules: &[StoppingRule],
    ) -> Result<Vec<Tree>> {
        let TreeContext { training, monitor, .. } = context;
        let orders = self.translate_orders(training, level_orders);
        let n_rows = nodes[0].end as usize;
        let (rows, tags) = (rows.ids(0..n_rows).ids(), rows.tags_from(0));
        let mut trees = Vec::with_capacity(rules.len());
        simd::run!(_ => {
            self.thresholds.resize(splits.len(), 0);
            for (index, (key, split)) in self.thresholds.iter_mut().zip(splits).enumerate() {
                if context.params.splitter == Splitter::Best
                    && let Layout::Dense(dense) = training.dataset.layout()
                    && let Some(ahead) = splits.get(index + SPLITS_AHEAD)
                {
                    for rank in ahead.neighbours {
                        dense.distinct(ahead.feature as usize).prefetch(rank as u32);
                    }
                }
                *key = threshold(context, split);
            }
            self.leaves.start_tree(&tags[..=n_rows]);
            for &stopping in rules {
                self.add_split_nodes(context, rows, nodes, splits, stopping);
                let mut start = 0;
                for end in self.numbering.leaf_ends() {
                    monitor.check()?;
                    let (weight, value) = self.leaves.leaf(training, rows, tags, start..end);
                    self.builder.append_leaf((end - start) as u32, weight, value);
                    start = end;
                }
                trees.push(self.builder.finish(orders.clone()));
            }
            Ok(())
        })?;
        Ok(trees)
    }

    /// Stores the splits that `stopping` allows. A rule that stops a node also stops every node
    /// below it, so each split can be judged alone, with no walk from the root.
    #[inline(always)]
    fn add_split_nodes(
        &mut self,
        context: &TreeContext<'_>,
        rows: &[u32],
        nodes: &[GrownNode],
        splits: &[GrownSplit],
        stopping: StoppingRule,
    ) {
        let training = &context.training;
        let is_split = |node: &GrownNode| {
            (node.split != 0)
                & stopping.allows_split(node.depth as usize, (node.end - node.start) as usize)
        };
        // This is where a node's left child ends. For a leaf it is a valid index that is ignored.
        let middle =
            |node: &GrownNode| nodes[(2 * node.split as usize).saturating_sub(1)].end as usize;
        let parent = |split: usize| {
            let [left, right] = [nodes[2 * split + 1], nodes[2 * split + 2]];
            GrownNode {
                start: left.start,
                end: right.end,
                depth: left.depth - 1,
                split: split as u32 + 1,
            }
        };
        self.kept.resize(splits.len() + 1, 0);
        let mut n_splits = 0;
        for split in 0..splits.len() {
            self.kept[n_splits] = split as u32;
            n_splits += usize::from(is_split(&parent(split)));
        }
        let split_nodes = self.kept[..n_splits].iter().map(|&split| parent(split as usize));
        self.numbering.set(rows.len(), split_nodes.clone().map(|node| middle(&node)));
        let root = if n_splits > 0 { self.numbering.of(middle(&nodes[0])) } else { 0 };
        self.builder.start_numbered(n_splits, root);
        for node in split_nodes {
            let (index, number) = (node.split as usize - 1, self.numbering.of(middle(&node)));
            let mut children = [number; 2];
            for (number, child) in children.iter_mut().zip(&nodes[2 * index + 1..]) {
                *number = std::hint::select_unpredictable(
                    is_split(child),
                    self.numbering.of(middle(child)),
                    *number,
                );
            }
            let (split, threshold) = (&splits[index], self.thresholds[index]);
            let feature = split.feature as usize;
            let rule = match &training.levels[feature] {
                None => Rule::Threshold(threshold),
                Some(levels) if context.params.level_ordering == LevelOrdering::PerNode => listed(
                    training,
                    split,
                    levels,
                    &rows[node.start as usize..node.end as usize],
                    &mut self.keys,
                ),
                Some(levels) if fits_mask(levels) => {
                    Rule::Mask(self.masks[feature].get(threshold as usize).copied().unwrap_or(0))
                }
                Some(levels) => Rule::Position(threshold.min(level_key(levels.len())) as u32),
            };
            self.builder.set_split(
                number,
                children,
                Split { feature, rule, missing_right: split.missing_right },
            );
        }
    }

    /// Restates the tree's own level orders in the model's keys. An order whose levels fit in one
    /// word goes into `self.masks`, and the others are returned.
    fn translate_orders(
        &mut self,
        training: &TrainingSet<'_>,
        level_orders: &LevelOrders,
    ) -> Vec<LevelOrder> {
        let mut orders = Vec::new();
        for (feature, levels) in training.levels.iter().enumerate() {
            let (Some(levels), Some(positions)) = (levels, level_orders.positions(feature)) else {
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
}

/// Numbers the split nodes from left to right.
///
/// Each split node has one *boundary*, the index in the rows at which its left child ends. The
/// node's number is the count of boundaries before its own.
#[derive(Debug, Default)]
struct Numbering {
    /// A bit is set at each boundary, and at the end of the rows.
    bits: Vec<u64>,
    /// The number of bits set before each word.
    counts: Vec<u32>,
}

impl Numbering {
    #[inline(always)]
    fn set(&mut self, n_rows: usize, boundaries: impl Iterator<Item = usize>) {
        self.bits.clear();
        self.bits.resize(n_rows / 64 + 1, 0);
        boundaries
            .chain([n_rows])
            .for_each(|boundary| self.bits[boundary / 64] |= 1 << (boundary % 64));
        self.counts.resize(self.bits.len(), 0);
        let mut total = 0;
        for (count, word) in self.counts.iter_mut().zip(&self.bits) {
            (*count, total) = (total, total + word.count_ones());
        }
    }

    #[inline(always)]
    fn of(&self, boundary: usize) -> usize {
        (self.counts[boundary / 64]
            + (self.bits[boundary / 64] & ((1 << (boundary % 64)) - 1)).count_ones())
            as usize
    }

    /// The index at which each leaf ends, from left to right.
    #[inline(always)]
    fn leaf_ends(&self) -> impl Iterator<Item = usize> {
        let (mut word, mut bits) = (0, self.bits[0]);
        std::iter::from_fn(move || {
            while bits == 0 {
                word += 1;
                bits = *self.bits.get(word)?;
            }
            let boundary = word * 64 + bits.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(boundary)
        })
    }
}

fn fits_mask(levels: &[u32]) -> bool {
    level_key(levels.len()) <= 64
}

/// A threshold that was not drawn lies halfway between the node's own values on either side of the
/// cut, so that rows outside the node cannot move it.
#[inline(always)]
fn threshold(context: &TreeContext<'_>, split: &GrownSplit) -> Key {
    let TreeContext { training, params, .. } = context;
    let (feature, [below, above]) = (split.feature as usize, split.neighbours);
    let key = |rank: i32| training.dataset.key_of_rank(feature, rank as u32);
    match training.dataset.schema()[feature] {
        Feature::Ordered(_) if above == MISSING_RIGHT => Key::MAX,
        Feature::Ordered(_) if params.splitter == Splitter::Random => split.drawn_threshold,
        Feature::Ordered(scale) => scale.midpoint(key(below), key(above)),
        Feature::Categorical(_) if above == MISSING_RIGHT => above.into(),
        Feature::Categorical(_) => below.midpoint(above).into(),
    }
}

/// Lists the levels of the lighter child, so that a level that the node never saw goes to the
/// heavier one.
fn listed<'a>(
    training: &TrainingSet<'_>,
    split: &GrownSplit,
    levels: &[u32],
    rows: &[u32],
    keys: &'a mut Vec<u32>,
) -> Rule<'a> {
    let (left, right) = rows.split_at(split.n_left as usize);
    let column = training.dataset.ranks(split.feature as usize, true);
    let go_right = split.left_heavier;
    keys.clear();
    keys.extend(
        if go_right { right } else { left }.iter().map(|&row| column(row)).filter(|&key| key != 0),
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
