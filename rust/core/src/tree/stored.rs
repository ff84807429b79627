//! The stored tree, which is also the layout that a single row walks.
//!
//! Split nodes and leaves are each numbered from left to right, so split node `i` lies between
//! leaves `i` and `i + 1`. A child that is a leaf therefore needs no link of its own. Its link
//! points back at the split node, so a walk that has arrived stays where it is, and needs no branch
//! to stop.

use super::Leaves;
use super::compact::CompactCell;
use crate::data::{Key, MISSING, Packed};
use crate::limits::{MAX_FEATURES, MAX_ROWS};

/// How a split node sends a row left or right.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule<'a> {
    /// A row goes left if its key is at most this. [`Key::MAX`] splits on missingness alone.
    Threshold(Key),
    /// A row goes left if its level's position in the tree's [`LevelOrder`] is at most this.
    Position(u32),
    /// A row goes right if its key's bit is set. This suits features with at most 64 keys.
    Mask(u64),
    /// These keys, in ascending order, go to one side, and all others to the other.
    Listed { keys: &'a [u32], go_right: bool },
}

/// The test that a split node applies to a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Split<'a> {
    pub feature: usize,
    pub rule: Rule<'a>,
    pub missing_right: bool,
}

/// A node of a tree, by its index among the split nodes or among the leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Child {
    Split(usize),
    Leaf(usize),
}

impl Child {
    /// The node's index among all nodes from left to right, where leaves and split nodes alternate.
    pub fn index(self) -> usize {
        match self {
            Self::Leaf(leaf) => 2 * leaf,
            Self::Split(split_node) => 2 * split_node + 1,
        }
    }
}

/// The order that one tree gives to a feature's levels.
#[derive(Clone, Debug, PartialEq)]
pub struct LevelOrder {
    pub feature: usize,
    /// Each level's position in the order, indexed by the level's key.
    pub positions: Packed,
}

impl LevelOrder {
    #[inline(always)]
    pub fn position(&self, key: Key) -> Key {
        if key == MISSING { MISSING } else { self.positions.get(key as usize).into() }
    }
}

/// A [`Split`] and the links to its children, packed into 20 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C, packed(4))]
pub(crate) struct SplitNode {
    /// Each child's offset in 32-bit words from the first split node.
    pub links: [u32; 2],
    /// The feature, shifted left by [`SplitNode::FLAG_BITS`], and the flags.
    pub tag: u32,
    /// The threshold, position or mask, or the index of the tree's list of keys.
    pub operand: i64,
}

impl SplitNode {
    pub const WORDS: u32 = (size_of::<Self>() / 4) as u32;
    pub const FLAG_BITS: u32 = 8;
    pub const MISSING_RIGHT: u32 = 1;
    pub const MASK: u32 = 2;
    pub const POSITION: u32 = 4;
    pub const LISTED: u32 = 8;
    /// A node with none of these flags has a threshold.
    pub const KINDS: u32 = Self::MASK | Self::POSITION | Self::LISTED;
}

// The walk in `predict` follows links and reads features without checks, and relies on these.
const _: () = {
    // A node is a whole number of words, and a word's alignment is enough for it.
    assert!(size_of::<SplitNode>() == SplitNode::WORDS as usize * size_of::<u32>());
    assert!(align_of::<SplitNode>() == align_of::<u32>());
    // No link overflows, since the builder keeps a tree to `MAX_ROWS` leaves.
    assert!(MAX_ROWS as u64 * SplitNode::WORDS as u64 <= u32::MAX as u64);
    // The feature and the flags share a tag without overlapping.
    assert!(MAX_FEATURES <= 1 << (u32::BITS - SplitNode::FLAG_BITS));
    assert!(SplitNode::LISTED < 1 << SplitNode::FLAG_BITS);
};

/// A fitted tree. Only [`super::TreeBuilder`] makes one, so its links are always sound.
#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    pub(super) split_nodes: Vec<SplitNode>,
    pub(super) root: u32,
    /// The union of all split nodes' flags.
    pub(super) flags: u32,
    /// The features that split nodes read, in ascending order.
    pub(super) features: Vec<u32>,
    pub(super) orders: Vec<LevelOrder>,
    /// The keys of each [`Rule::Listed`], and whether they go right.
    pub(super) lists: Vec<(Vec<u32>, bool)>,
    pub(super) leaves: Leaves,
    pub(super) compact: CompactCell,
}

impl Tree {
    pub fn leaves(&self) -> &Leaves {
        &self.leaves
    }

    /// The same regression tree with other values in its leaves, which then have no variance.
    pub(crate) fn with_means(mut self, means: impl Iterator<Item = f64>) -> Self {
        self.leaves.set_means(means);
        self
    }

    pub fn n_splits(&self) -> usize {
        self.split_nodes.len()
    }

    pub fn n_nodes(&self) -> usize {
        2 * self.split_nodes.len() + 1
    }

    /// The features that the tree splits on, in ascending order.
    pub fn features(&self) -> &[u32] {
        &self.features
    }

    /// The orders that [`Rule::Position`] refers to, by ascending feature.
    pub fn orders(&self) -> &[LevelOrder] {
        &self.orders
    }

    /// The split nodes as they are stored. Every link among them is the offset of one of them.
    pub(crate) fn split_nodes(&self) -> &[SplitNode] {
        &self.split_nodes
    }

    /// The link to the root, if the tree has a split node.
    pub(crate) fn root_link(&self) -> u32 {
        self.root
    }

    /// Whether any split node has this one of [`SplitNode`]'s flags.
    pub(crate) fn has_flag(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    pub fn root(&self) -> Child {
        if self.split_nodes.is_empty() {
            Child::Leaf(0)
        } else {
            Child::Split((self.root / SplitNode::WORDS) as usize)
        }
    }

    #[inline]
    pub fn child(&self, split_node: usize, right: bool) -> Child {
        let links = self.split_nodes[split_node].links;
        let target = (links[usize::from(right)] / SplitNode::WORDS) as usize;
        if target == split_node {
            Child::Leaf(split_node + usize::from(right))
        } else {
            Child::Split(target)
        }
    }

    #[inline]
    pub fn split(&self, split_node: usize) -> Split<'_> {
        let SplitNode { tag, operand, .. } = self.split_nodes[split_node];
        let rule = match tag & SplitNode::KINDS {
            SplitNode::MASK => Rule::Mask(operand as u64),
            SplitNode::POSITION => Rule::Position(operand as u32),
            SplitNode::LISTED => {
                let (keys, go_right) = &self.lists[operand as usize];
                Rule::Listed { keys, go_right: *go_right }
            }
            _ => Rule::Threshold(operand),
        };
        Split {
            feature: (tag >> SplitNode::FLAG_BITS) as usize,
            rule,
            missing_right: tag & SplitNode::MISSING_RIGHT != 0,
        }
    }

    /// Yields every node with its depth: parents before children, and left before right.
    pub fn preorder(&self) -> impl Iterator<Item = (Child, usize)> {
        self.preorder_to(usize::MAX)
    }

    /// As [`Self::preorder`], without the nodes below `max_depth`.
    pub fn preorder_to(&self, max_depth: usize) -> impl Iterator<Item = (Child, usize)> {
        let mut pending = vec![(self.root(), 0)];
        std::iter::from_fn(move || {
            let (node, depth) = pending.pop()?;
            if let Child::Split(split_node) = node
                && depth < max_depth
            {
                pending
                    .extend([true, false].map(|right| (self.child(split_node, right), depth + 1)));
            }
            Some((node, depth))
        })
    }

    pub fn size_in_bytes(&self) -> usize {
        let orders: usize = self.orders.iter().map(|order| order.positions.size_in_bytes()).sum();
        let lists: usize = self.lists.iter().map(|(keys, _)| size_of_val(&keys[..])).sum();
        size_of::<Self>()
            + size_of_val(&self.split_nodes[..])
            + size_of_val(&self.features[..])
            + orders
            + lists
            + self.leaves.size_in_bytes()
    }
}
