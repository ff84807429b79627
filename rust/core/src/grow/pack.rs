//! Turns grown nodes into a stored [`Tree`].

use super::leaf::LeafMaker;
use super::search::{Found, MISSING_RIGHT, Splitter};
use super::{Extent, Node, Training};
use crate::data::{Feature, Key, Packed, UNSEEN, level_key};
use crate::tree::{LevelOrder, Rule, Split, Tree, TreeBuilder};
use crate::{Monitor, Result, simd};

/// Scattered reads are asked for this many steps before they are needed.
pub const AHEAD: usize = 24;

#[derive(Debug, Default)]
pub struct Packer {
    builder: TreeBuilder,
    leaves: LeafMaker,
    numbering: Numbering,
    kept: Vec<u32>,
    thresholds: Vec<Key>,
    /// By feature of few levels: the mask of the levels right of each position.
    masks: Vec<Vec<u64>>,
    keys: Vec<u32>,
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
        let n_rows = nodes[0].end as usize;
        let (rows, tags) = (splitter.rows.ids(0..n_rows).ids(), splitter.rows.tags_from(0));
        let mut trees = Vec::with_capacity(extents.len());
        simd::run!(_ => {
            self.thresholds.resize(splits.len(), 0);
            for (index, (key, found)) in self.thresholds.iter_mut().zip(splits).enumerate() {
                if let Some(ahead) = splits.get(index + AHEAD) {
                    for rank in ahead.neighbours {
                        training.dataset.prefetch_key(ahead.feature as usize, rank as u32);
                    }
                }
                *key = threshold(training, found);
            }
            self.leaves.start_tree(&tags[..=n_rows]);
            for &extent in extents {
                self.place_forks(training, rows, nodes, splits, extent);
                let mut start = 0;
                for end in self.numbering.boundaries() {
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

    /// An extent that stops a node stops all below it, so no walk from the root is needed.
    #[inline(always)]
    fn place_forks(
        &mut self,
        training: &Training<'_>,
        rows: &[u32],
        nodes: &[Node],
        splits: &[Found],
        extent: Extent,
    ) {
        let is_fork = |node: &Node| {
            (node.split != 0)
                & extent.allows_split(node.depth as usize, (node.end - node.start) as usize)
        };
        // Where a node's left child ends. In a leaf it is some place that is not used.
        let middle = |node: &Node| nodes[(2 * node.split as usize).saturating_sub(1)].end as usize;
        let parent = |split: usize| {
            let [left, right] = [nodes[2 * split + 1], nodes[2 * split + 2]];
            Node {
                start: left.start,
                end: right.end,
                depth: left.depth - 1,
                split: split as u32 + 1,
            }
        };
        self.kept.resize(splits.len() + 1, 0);
        let mut n_forks = 0;
        for split in 0..splits.len() {
            self.kept[n_forks] = split as u32;
            n_forks += usize::from(is_fork(&parent(split)));
        }
        let forks = self.kept[..n_forks].iter().map(|&split| parent(split as usize));
        self.numbering.set(rows.len(), forks.clone().map(|node| middle(&node)));
        let root = if n_forks > 0 { self.numbering.of(middle(&nodes[0])) } else { 0 };
        self.builder.start_numbered(n_forks, root);
        for node in forks {
            let (split, number) = (node.split as usize - 1, self.numbering.of(middle(&node)));
            let mut children = [number; 2];
            for (number, child) in children.iter_mut().zip(&nodes[2 * split + 1..]) {
                *number = std::hint::select_unpredictable(
                    is_fork(child),
                    self.numbering.of(middle(child)),
                    *number,
                );
            }
            let (found, threshold) = (&splits[split], self.thresholds[split]);
            let feature = found.feature as usize;
            let rule = match &training.levels[feature] {
                None => Rule::Threshold(threshold),
                Some(levels) if training.order_levels_per_node => listed(
                    training,
                    found,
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
                Split { feature, rule, missing_right: found.missing_right },
            );
        }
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
}

/// The places in the rows where one leaf ends and the next begins. Each belongs to one fork, so
/// counting them numbers the forks from left to right.
#[derive(Debug, Default)]
struct Numbering {
    bits: Vec<u64>,
    /// The number of bits set before each word.
    counts: Vec<u32>,
}

impl Numbering {
    #[inline(always)]
    fn set(&mut self, n_rows: usize, places: impl Iterator<Item = usize>) {
        self.bits.clear();
        self.bits.resize(n_rows / 64 + 1, 0);
        places.chain([n_rows]).for_each(|place| self.bits[place / 64] |= 1 << (place % 64));
        self.counts.resize(self.bits.len(), 0);
        let mut total = 0;
        for (count, word) in self.counts.iter_mut().zip(&self.bits) {
            (*count, total) = (total, total + word.count_ones());
        }
    }

    #[inline(always)]
    fn of(&self, place: usize) -> usize {
        (self.counts[place / 64] + (self.bits[place / 64] & ((1 << (place % 64)) - 1)).count_ones())
            as usize
    }

    /// Where each leaf ends.
    #[inline(always)]
    fn boundaries(&self) -> impl Iterator<Item = usize> {
        let (mut word, mut bits) = (0, self.bits[0]);
        std::iter::from_fn(move || {
            while bits == 0 {
                word += 1;
                bits = *self.bits.get(word)?;
            }
            let place = word * 64 + bits.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(place)
        })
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
