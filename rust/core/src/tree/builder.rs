//! The only way to make a tree.

use super::leaves::LeavesBuilder;
use super::stored::SplitNode;
use super::{LeafValue, Leaves, LevelOrder, Rule, Split, Tree};
use crate::limits::{MAX_FEATURES, MAX_ROWS};

/// Assembles a [`Tree`] from its nodes in preorder. It computes every link itself, so no
/// sequence of public calls can yield a tree with a cycle or a link out of range.
#[derive(Debug, Default)]
pub struct TreeBuilder {
    split_nodes: Vec<SplitNode>,
    /// The split nodes that have an unfinished subtree. A node gets its index, and so its link,
    /// when its left subtree is finished.
    open: Vec<(SplitNode, Option<u32>)>,
    root: Option<u32>,
    flags: u32,
    /// One bit for each feature that a split reads.
    used: Vec<u64>,
    lists: Vec<(Vec<u32>, bool)>,
    leaves: LeavesBuilder,
}

impl TreeBuilder {
    /// Whether every split node has both of its children.
    pub fn is_complete(&self) -> bool {
        self.root.is_some()
    }

    /// Adds a split node. Its left subtree must follow, and then its right one.
    #[inline(always)]
    pub fn split(&mut self, split: Split<'_>) {
        assert!(!self.is_complete());
        let split_node = self.encode(split, [0; 2]);
        self.open.push((split_node, None));
    }

    #[inline(always)]
    fn encode(&mut self, split: Split<'_>, links: [u32; 2]) -> SplitNode {
        assert!(split.feature < MAX_FEATURES);
        let (kind, operand) = match split.rule {
            Rule::Threshold(key) => (0, key),
            Rule::Position(position) => (SplitNode::POSITION, position.into()),
            // The key of a missing value selects bit 0.
            Rule::Mask(mask) => {
                (SplitNode::MASK, (mask & !1 | u64::from(split.missing_right)) as i64)
            }
            Rule::Listed { keys, go_right } => {
                self.lists.push((keys.to_vec(), go_right));
                (SplitNode::LISTED, self.lists.len() as i64 - 1)
            }
        };
        let flags = kind | (u32::from(split.missing_right) * SplitNode::MISSING_RIGHT);
        self.flags |= flags;
        if self.used.len() <= split.feature / 64 {
            self.used.resize(split.feature / 64 + 1, 0);
        }
        self.used[split.feature / 64] |= 1 << (split.feature % 64);
        let tag = (split.feature as u32) << SplitNode::FLAG_BITS | flags;
        SplitNode { links, tag, operand }
    }

    /// Adds a leaf, and links every subtree that it completes to its parent.
    #[inline(always)]
    pub fn leaf(&mut self, n_rows: u32, weight: f64, value: LeafValue<'_>) {
        assert!(!self.is_complete() && self.leaves.count() < MAX_ROWS);
        self.leaves.push(n_rows, weight, value);
        // This is the link to the subtree just finished, or `None` if that is the leaf alone.
        let mut finished = None;
        while let Some((split_node, link)) = self.open.last_mut() {
            let Some(own) = *link else {
                let own = self.split_nodes.len() as u32 * SplitNode::WORDS;
                self.split_nodes
                    .push(SplitNode { links: [finished.unwrap_or(own), own], ..*split_node });
                *link = Some(own);
                return;
            };
            self.split_nodes[(own / SplitNode::WORDS) as usize].links[1] = finished.unwrap_or(own);
            self.open.pop();
            finished = Some(own);
        }
        self.root = Some(finished.unwrap_or(0));
    }

    /// Starts a tree for the grower, which knows each split node's number and so needs no preorder.
    /// The grower then sets every split node, in any order.
    pub(crate) fn start_numbered(&mut self, n_splits: usize, root: usize) {
        assert!(self.split_nodes.is_empty() && root < n_splits.max(1) && n_splits < MAX_ROWS);
        self.split_nodes.resize(n_splits, SplitNode::default());
        self.root = Some(root as u32 * SplitNode::WORDS);
    }

    /// Sets the split node of this `number`. A child that is a leaf is given as that same number.
    #[inline(always)]
    pub(crate) fn set_split(&mut self, number: usize, children: [usize; 2], split: Split<'_>) {
        assert!(children[0].max(children[1]) < self.split_nodes.len());
        self.split_nodes[number] =
            self.encode(split, children.map(|child| child as u32 * SplitNode::WORDS));
    }

    /// Returns the complete tree and leaves the builder ready for another. `orders` must cover,
    /// by ascending feature, every feature split by [`Rule::Position`].
    pub fn finish(&mut self, orders: Vec<LevelOrder>) -> Tree {
        let leaves = self.leaves.finish();
        self.finish_with(leaves, orders)
    }

    /// As [`Self::finish`], for a numbered tree and its leaves.
    pub(crate) fn finish_with(&mut self, leaves: Leaves, mut orders: Vec<LevelOrder>) -> Tree {
        assert_eq!(leaves.count(), self.split_nodes.len() + 1, "the tree is complete");
        let mut features = Vec::new();
        for (word, mut bits) in (0..).zip(self.used.drain(..)) {
            while bits != 0 {
                features.push(word * 64 + bits.trailing_zeros());
                bits &= bits - 1;
            }
        }
        orders.retain(|order| features.binary_search(&(order.feature as u32)).is_ok());
        let tree = Tree {
            root: self.root.take().expect("the tree is complete"),
            split_nodes: self.split_nodes.clone(),
            flags: std::mem::take(&mut self.flags),
            features,
            orders,
            lists: std::mem::take(&mut self.lists),
            leaves,
            compact: Default::default(),
        };
        self.split_nodes.clear();
        tree
    }
}
