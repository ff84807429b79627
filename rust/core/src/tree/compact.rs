//! The layout in which many rows walk a tree. It is made from the stored tree on first use.
//!
//! A node takes eight bytes, and the two children of a split lie side by side. Each feature has a
//! *column* of short keys for either side that missing values can take. A feature of few levels is
//! tested against a mask. One of more has its columns filled with positions in the tree's own
//! order, and is then compared with a threshold as a number is.

use std::sync::OnceLock;

use super::{Child, Rule, SplitNode, Tree};
use crate::data::{
    Feature, MASK_KEYS, SHORT_LIMIT, Scale, ShortKey, as_threshold, on_float_scale, short_keys,
};
use crate::lanes::{lanes_of, set_bits, store};
use crate::simd;

/// The top of a tree has at most this many split nodes, so that its exits fit the bits of a lane.
const MAX_TOP: usize = 31;
/// Testing all rows in vectors costs about as much as walking one row in so many.
const TOP_SHARE: u64 = 40;
/// No real position comes near this, and twice it is still a short key.
const MAX_POSITION: u32 = 1 << 28;
/// Thresholds are shortened this many at a time.
const CHUNK: usize = 64;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CompactNode(pub u64);

impl CompactNode {
    #[inline(always)]
    fn new(threshold: ShortKey, link: u32) -> Self {
        Self(u64::from(link) << 32 | u64::from(threshold as u32))
    }

    /// A leaf has [`SHORT_LIMIT`] plus its number here, so no row goes right of it.
    #[inline(always)]
    pub fn threshold(self) -> ShortKey {
        self.0 as ShortKey
    }

    /// The column in the high bits, and the index of the left child below. That is twice the index
    /// of the stored split node. A leaf is its own child.
    #[inline(always)]
    pub fn link(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

/// A split node that most rows reach. It is cheaper to test every row than to find out which do.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TopNode {
    pub node: CompactNode,
    /// A bit for each exit below its left child, none of which a row that goes right can reach.
    pub left_exits: u32,
}

/// A categorical feature's positions, as short keys. Missing has the key and the position 0.
#[derive(Debug)]
pub(crate) struct ShortOrder {
    pub feature: usize,
    /// Indexed by key.
    pub positions: Vec<ShortKey>,
}

#[derive(Debug)]
pub(crate) struct Compact {
    /// Invariant: every link's child is the index of a node, and so is the next unless it is a
    /// leaf's. Its column is `2 * feature + missing_right` for one of the tree's features, or 0.
    nodes: Vec<CompactNode>,
    child_bits: u32,
    top: Vec<TopNode>,
    /// The indices of the nodes just below the top, from left to right, and then of the root.
    exits: [u32; MAX_TOP + 2],
    pub orders: Vec<ShortOrder>,
    /// Whether any node has a mask. The top's last `n_top_masks` nodes do.
    pub has_masks: bool,
    n_top_masks: usize,
}

/// Holds a tree's [`Compact`] layout, which is no part of its value.
#[derive(Default)]
pub(super) struct CompactCell(OnceLock<Option<Box<Compact>>>);

impl Clone for CompactCell {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl PartialEq for CompactCell {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl std::fmt::Debug for CompactCell {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("..")
    }
}

impl Tree {
    /// The tree's compact layout under its model's `schema`. It has none if it is a single leaf, if
    /// no one order of levels serves all its splits, or if a link would not fit 32 bits.
    pub(crate) fn compact(&self, schema: &[Feature]) -> Option<&Compact> {
        self.compact.0.get_or_init(|| Compact::new(self, schema).map(Box::new)).as_deref()
    }

    /// Roughly the memory that the compact layout will take, or 0 if it has been made.
    pub(crate) fn bytes_to_compact(&self) -> usize {
        let bytes = size_of::<Compact>()
            + MAX_TOP * size_of::<TopNode>()
            + self.n_nodes() * size_of::<CompactNode>();
        bytes * usize::from(self.compact.0.get().is_none())
    }
}

impl Compact {
    fn new(tree: &Tree, schema: &[Feature]) -> Option<Self> {
        let child_bits = (2 * tree.n_splits()).checked_ilog2()? + 1;
        if (2 * tree.features().last()? + 1).leading_zeros() < child_bits {
            return None;
        }
        let (mut tests, mut masks) = (Vec::with_capacity(tree.n_splits()), MaskChains::default());
        let (mut keys, mut shorts, mut has_masks) = ([0; CHUNK], [0; CHUNK], false);
        // Nearly every node is a threshold on floats, and is converted from its stored bits.
        let is_plain = |node: &SplitNode| {
            let feature = &schema[(node.tag >> SplitNode::FLAG_BITS) as usize];
            (node.tag & SplitNode::KINDS == 0) & matches!(feature, Feature::Ordered(Scale::Float))
        };
        for (first, split_nodes) in (0..).step_by(CHUNK).zip(tree.split_nodes().chunks(CHUNK)) {
            let mut others = 0;
            for (index, (key, node)) in keys.iter_mut().zip(split_nodes).enumerate() {
                *key = node.operand;
                others |= u64::from(!is_plain(node)) << index;
            }
            let mut of_levels = [None; CHUNK];
            for index in set_bits(others) {
                let split = tree.split(first + index);
                let (feature, after) =
                    (&schema[split.feature], |position: u32| Some(2 * position as ShortKey + 1));
                match (split.rule, feature) {
                    (Rule::Threshold(key), &Feature::Ordered(scale)) => {
                        keys[index] = on_float_scale(scale, key)
                    }
                    (Rule::Mask(mask), _) if takes_masks(feature) => {
                        (of_levels[index], has_masks) =
                            (Some(mask as ShortKey & (SHORT_LIMIT - 1)), true);
                    }
                    (Rule::Mask(mask), Feature::Categorical(_)) => {
                        of_levels[index] = after(masks.add(split.feature, mask)?)
                    }
                    (Rule::Position(position), Feature::Categorical(_))
                        if !takes_masks(feature) =>
                    {
                        of_levels[index] = after(position.min(MAX_POSITION));
                    }
                    _ => return None,
                }
            }
            simd::run!(simd => for at in (0..split_nodes.len()).step_by(lanes_of(simd)) {
                store(short_keys(simd, &keys, at), &mut shorts, at);
            });
            tests.extend(split_nodes.iter().enumerate().map(|(index, node)| {
                let threshold = of_levels[index].unwrap_or(as_threshold(shorts[index]));
                let column =
                    2 * (node.tag >> SplitNode::FLAG_BITS) + (node.tag & SplitNode::MISSING_RIGHT);
                CompactNode::new(threshold, (column << child_bits) + 2 * (first + index) as u32)
            }));
        }
        let mut nodes = Vec::with_capacity(tree.n_nodes());
        for (index, split_node) in tree.split_nodes().iter().enumerate() {
            nodes.extend([0, 1].map(|side| {
                let child = (split_node.links[side] / SplitNode::WORDS) as usize;
                let leaf = CompactNode::new(
                    SHORT_LIMIT + (index + side) as ShortKey,
                    (2 * index + side) as u32,
                );
                std::hint::select_unpredictable(child == index, leaf, tests[child])
            }));
        }
        let Child::Split(root) = tree.root() else { return None };
        nodes.push(tests[root]);

        let mut orders = masks.into_orders()?;
        for order in tree.orders() {
            let position = |key| 2 * order.positions.get(key).min(MAX_POSITION) as ShortKey;
            let positions = [0].into_iter().chain((1..order.positions.len()).map(position));
            if orders.iter().any(|other| other.feature == order.feature) {
                return None;
            }
            if matches!(schema[order.feature], Feature::Categorical(_))
                && !takes_masks(&schema[order.feature])
            {
                orders.push(ShortOrder { feature: order.feature, positions: positions.collect() });
            }
        }
        let (top, exits) = (Vec::new(), [nodes.len() as u32 - 1; MAX_TOP + 2]);
        let mut compact = Self { nodes, child_bits, top, exits, orders, has_masks, n_top_masks: 0 };
        compact.choose_top(tree, schema);
        Some(compact)
    }

    /// Puts the split nodes with the most training rows in the top.
    fn choose_top(&mut self, tree: &Tree, schema: &[Feature]) {
        let leaves = tree.leaves();
        let mut rows_before = vec![0; leaves.count() + 1];
        (0..leaves.count()).for_each(|leaf| {
            rows_before[leaf + 1] = rows_before[leaf] + u64::from(leaves.n_rows(leaf))
        });
        // Each exit, and each node of the top, comes with the range of the leaves below it.
        let (mut exits, mut top) = (vec![(self.root(), 0..leaves.count())], Vec::new());
        let least =
            if tree.n_splits() <= MAX_TOP { 0 } else { rows_before[leaves.count()] / TOP_SHARE };
        while top.len() < MAX_TOP {
            let splits = exits.iter().enumerate().filter(|(_, (_, below))| below.len() > 1);
            let sizes = splits.map(|(exit, (_, below))| {
                (rows_before[below.end] - rows_before[below.start], exit)
            });
            let Some((_, exit)) = sizes.max().filter(|&(size, _)| size >= least) else { break };
            let (at, below) = exits[exit].clone();
            let node = self.nodes[at as usize];
            let left = node.link() & ((1 << self.child_bits) - 1);
            let middle = left as usize / 2 + 1;
            exits[exit] = (left, below.start..middle);
            exits.insert(exit + 1, (left + 1, middle..below.end));
            top.push((node, below.start..middle));
        }
        let bit_of = |leaf: usize| 1u64 << exits.partition_point(|(_, below)| below.start < leaf);
        let top = top.into_iter().map(|(node, left)| TopNode {
            node,
            left_exits: (bit_of(left.end) - bit_of(left.start)) as u32,
        });
        let has_mask =
            |top: &TopNode| takes_masks(&schema[(top.node.link() >> self.child_bits) as usize / 2]);
        let (masks, mut top): (Vec<_>, Vec<_>) = top.partition(has_mask);
        self.n_top_masks = masks.len();
        top.extend(masks);
        self.top = top;
        self.exits.iter_mut().zip(exits).for_each(|(exit, (at, _))| *exit = at);
    }

    pub fn nodes(&self) -> &[CompactNode] {
        &self.nodes
    }

    pub fn child_bits(&self) -> u32 {
        self.child_bits
    }

    /// The nodes of the top that have thresholds, and those that have masks.
    pub fn top(&self) -> (&[TopNode], &[TopNode]) {
        self.top.split_at(self.top.len() - self.n_top_masks)
    }

    /// Whether the top holds every split node. Its exits are then the leaves.
    pub fn is_all_top(&self) -> bool {
        2 * self.top.len() + 1 == self.nodes.len()
    }

    pub fn root(&self) -> u32 {
        self.exits[MAX_TOP + 1]
    }

    /// The node from which a row walks on, given the exits that it cannot reach. If that is all of
    /// them, it starts at the root.
    #[inline(always)]
    pub fn exit(&self, ruled_out: u32) -> u32 {
        self.exits[ruled_out.trailing_ones() as usize]
    }
}

/// Whether a feature's splits are tested as masks, and not by the positions of its levels.
pub(crate) fn takes_masks(feature: &Feature) -> bool {
    matches!(feature, Feature::Categorical(levels) if levels.n_keys() <= MASK_KEYS)
}

/// Recovers an order of levels from the masks of a feature's splits, if each contains the smaller.
#[derive(Default)]
struct MaskChains {
    /// Each feature, in ascending order, with its mask of each number of bits.
    chains: Vec<(usize, [u64; 64])>,
}

impl MaskChains {
    /// Returns the last position that the mask sends left.
    fn add(&mut self, feature: usize, mask: u64) -> Option<u32> {
        let index = self
            .chains
            .binary_search_by_key(&feature, |&(feature, _)| feature)
            .unwrap_or_else(|index| {
                self.chains.insert(index, (feature, [0; 64]));
                index
            });
        // Bit 0 says where missing values go, and so does the node's column.
        let (mask, n_levels) = (mask & !1, (mask & !1).count_ones());
        let known = std::mem::replace(&mut self.chains[index].1[n_levels as usize], mask);
        (known == 0 || known == mask).then_some(63 - n_levels)
    }

    /// A level's position is higher, the smaller the first mask that holds it.
    fn into_orders(self) -> Option<Vec<ShortOrder>> {
        let order = |(feature, masks): (usize, [u64; 64])| {
            let (mut positions, mut smaller) = (vec![0; 64], 0);
            for (n_levels, mask) in (0..).zip(masks).filter(|&(_, mask)| mask != 0) {
                let mut added = (mask & smaller == smaller).then_some(mask ^ smaller)?;
                while added != 0 {
                    positions[added.trailing_zeros() as usize] = 2 * (64 - n_levels);
                    added &= added - 1;
                }
                smaller = mask;
            }
            Some(ShortOrder { feature, positions })
        };
        self.chains.into_iter().map(order).collect()
    }
}
