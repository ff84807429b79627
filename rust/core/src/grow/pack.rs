//! Turns grown nodes into a stored [`Tree`]: first its split nodes, and then its leaves.

use super::input::{TrainingSet, TreeContext};
use super::leaf::LeafMaker;
use super::levels::LevelOrders;
use super::node::{GrownNode, GrownSplit, GrownTree, MISSING_RIGHT};
use super::params::{LevelOrdering, Splitter, StoppingRule};
use crate::data::{Feature, Key, Layout, Packed, UNSEEN, level_key};
use crate::tree::{LeavesBuilder, LevelOrder, Rule, Split, Tree, TreeBuilder};
use crate::{Result, parallel, simd};

/// The values on either side of a threshold are prefetched this many splits before they are read.
const SPLITS_AHEAD: usize = 24;

#[derive(Debug, Default)]
pub struct Packer {
    split_nodes: SplitPacker,
    leaf_maker: LeafMaker,
    leaves: LeavesBuilder,
    numbering: Numbering,
    /// The indices of the splits that the current stopping rule allows.
    kept: Vec<u32>,
}

#[derive(Debug, Default)]
struct SplitPacker {
    builder: TreeBuilder,
    /// The threshold of each split.
    thresholds: Vec<Key>,
    /// For a feature of few levels, `masks[feature][p]` has a bit for each level after position `p`.
    masks: Vec<Vec<u64>>,
    keys: Vec<u32>,
}

impl Packer {
    /// Returns the grown tree, cut back to each of `rules`. If `is_shared`, another thread may make
    /// the leaves meanwhile.
    pub fn pack(
        &mut self,
        context: &TreeContext<'_>,
        (rows, tags): (&[u32], &[u32]),
        level_orders: &LevelOrders,
        grown: &GrownTree,
        rules: &[StoppingRule],
        is_shared: bool,
    ) -> Result<Vec<Tree>> {
        let Self { split_nodes, leaf_maker, leaves, numbering, kept } = self;
        let orders = split_nodes.translate_orders(&context.training, level_orders);
        let mut trees = Vec::with_capacity(rules.len());
        for &stopping in rules {
            let (cut, is_first) = (CutTree { grown, stopping }, trees.is_empty());
            simd::run!(_ => {
                cut.list_splits(kept);
                numbering.set(rows.len(), kept.iter().map(|&split| cut.middle(split as usize + 1)));
            });
            let mut add_split_nodes = || {
                simd::run!(_ => {
                    if is_first {
                        split_nodes.find_thresholds(context, &grown.splits);
                    }
                    split_nodes.add_split_nodes(context, rows, cut, kept, numbering);
                })
            };
            let mut make_leaves = || {
                simd::run!(_ => {
                    if is_first {
                        leaf_maker.start_tree(&context.training, tags, rules.len());
                    }
                    let mut start = 0;
                    for end in numbering.leaf_ends() {
                        context.monitor.check()?;
                        let (weight, value) = leaf_maker.leaf(&context.training, rows, tags, start..end);
                        leaves.push((end - start) as u32, weight, value);
                        start = end;
                    }
                    Ok(leaves.finish())
                })
            };
            let ((), leaves) = match is_shared {
                true => parallel::join(add_split_nodes, make_leaves),
                false => (add_split_nodes(), make_leaves()),
            };
            trees.push(split_nodes.builder.finish_with(leaves?, orders.clone()));
        }
        Ok(trees)
    }
}

/// A grown tree, without the splits that a rule forbids. A rule that stops a node also stops every
/// node below it, so each split can be judged alone, with no walk from the root.
#[derive(Clone, Copy)]
struct CutTree<'a> {
    grown: &'a GrownTree,
    stopping: StoppingRule,
}

impl CutTree<'_> {
    #[inline(always)]
    fn is_split(self, node: &GrownNode) -> bool {
        (node.split != 0)
            & self.stopping.allows_split(node.depth as usize, (node.end - node.start) as usize)
    }

    /// Where the left child ends, given [`GrownNode::split`]. For a leaf it is any valid index.
    #[inline(always)]
    fn middle(self, split: usize) -> usize {
        self.grown.nodes[(2 * split).saturating_sub(1)].end as usize
    }

    #[inline(always)]
    fn list_splits(self, kept: &mut Vec<u32>) {
        kept.resize(self.grown.splits.len() + 1, 0);
        let mut n_kept = 0;
        for (split, [left, right]) in (0..).zip(self.grown.nodes[1..].as_chunks().0) {
            kept[n_kept] = split;
            let (depth, n_rows) = (left.depth - 1, right.end - left.start);
            n_kept += usize::from(self.stopping.allows_split(depth as usize, n_rows as usize));
        }
        kept.truncate(n_kept);
    }
}

impl SplitPacker {
    #[inline(always)]
    fn find_thresholds(&mut self, context: &TreeContext<'_>, splits: &[GrownSplit]) {
        self.thresholds.resize(splits.len(), 0);
        let uncached = match context.training.dataset.layout() {
            Layout::Dense(dense) if context.params.splitter == Splitter::Best => {
                Some(dense).filter(|dense| dense.has_uncached_values())
            }
            _ => None,
        };
        for (index, (key, split)) in self.thresholds.iter_mut().zip(splits).enumerate() {
            if let (Some(dense), Some(ahead)) = (uncached, splits.get(index + SPLITS_AHEAD)) {
                for rank in ahead.neighbours {
                    dense.distinct(ahead.feature as usize).prefetch(rank as u32);
                }
            }
            *key = threshold(context, split);
        }
    }

    #[inline(always)]
    fn add_split_nodes(
        &mut self,
        context: &TreeContext<'_>,
        rows: &[u32],
        cut: CutTree<'_>,
        kept: &[u32],
        numbering: &Numbering,
    ) {
        let (training, GrownTree { nodes, splits }) = (&context.training, cut.grown);
        let root =
            if kept.is_empty() { 0 } else { numbering.of(cut.middle(nodes[0].split as usize)) };
        self.builder.start_numbered(kept.len(), root);
        for index in kept.iter().map(|&index| index as usize) {
            let [left, right] = &nodes[1..].as_chunks().0[index];
            let number = numbering.of(left.end as usize);
            let number_of = |child: &GrownNode| {
                let own = numbering.of(cut.middle(child.split as usize));
                std::hint::select_unpredictable(cut.is_split(child), own, number)
            };
            let children = [number_of(left), number_of(right)];
            let (split, threshold) = (&splits[index], self.thresholds[index]);
            let feature = split.feature as usize;
            let rule = match &training.levels[feature] {
                None => Rule::Threshold(threshold),
                Some(levels) if context.params.level_ordering == LevelOrdering::PerNode => listed(
                    training,
                    split,
                    levels,
                    &rows[left.start as usize..right.end as usize],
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
            let Some(levels) = levels else { continue };
            let Some(positions) = level_orders.positions(feature) else { continue };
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
