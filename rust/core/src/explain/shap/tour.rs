//! A tree as the list of moves that visits it depth first. Nothing here depends on the rows.

use crate::tree::{Child, Tree};

#[derive(Clone, Copy, Debug)]
pub(super) enum Move {
    /// The tour goes down to a split node.
    Enter {
        split_node: u32,
        /// The branch that leads here.
        branch: Branch,
        /// The last branch above that tests the same feature.
        earlier: Branch,
    },
    Leaf(u32),
    /// The tour goes back up from the split node whose two subtrees have just been visited.
    Leave {
        feature: u32,
    },
}

/// One side of a split node on the path. The root is at depth 1, below [`Branch::TOP`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Branch(u32);

impl Branch {
    /// The branch above the root, which every row takes.
    pub const TOP: Self = Self(0);

    fn new(depth: usize, right: bool) -> Self {
        Self(2 * depth as u32 + u32::from(right))
    }

    #[inline(always)]
    pub fn depth(self) -> usize {
        self.0 as usize / 2
    }

    /// The side is 0 for left and 1 for right.
    #[inline(always)]
    pub fn side(self) -> usize {
        self.0 as usize % 2
    }
}

#[derive(Debug)]
pub(super) struct Tour {
    pub moves: Vec<Move>,
    /// The training weight on each side of each split node.
    pub covers: Vec<[f64; 2]>,
    /// The most split nodes on one path.
    pub depth: usize,
    /// The most distinct features on one path.
    pub max_distinct: usize,
    /// Each feature's last branch on the path. Between tours they are all [`Branch::TOP`].
    latest: Vec<Branch>,
    path: Vec<Open>,
}

#[derive(Clone, Copy, Debug)]
struct Open {
    split_node: usize,
    feature: usize,
    earlier: Branch,
}

impl Tour {
    pub fn new(n_features: usize) -> Self {
        let latest = vec![Branch::TOP; n_features];
        Self { moves: vec![], covers: vec![], depth: 0, max_distinct: 0, latest, path: vec![] }
    }

    pub fn plan(&mut self, tree: &Tree) {
        let Self { moves, covers, depth, max_distinct, latest, path } = self;
        moves.clear();
        covers.resize(tree.n_splits(), [0.0; 2]);
        (*depth, *max_distinct) = (0, 0);
        let (mut node, mut branch, mut n_distinct) = (tree.root(), Branch::TOP, 0);
        loop {
            let leaf = loop {
                let split_node = match node {
                    Child::Split(split_node) => split_node,
                    Child::Leaf(leaf) => break leaf,
                };
                let feature = tree.split(split_node).feature;
                let earlier = latest[feature];
                moves.push(Move::Enter { split_node: split_node as u32, branch, earlier });
                path.push(Open { split_node, feature, earlier });
                n_distinct += usize::from(earlier == Branch::TOP);
                (node, branch) = (tree.child(split_node, false), Branch::new(path.len(), false));
                latest[feature] = branch;
            };
            moves.push(Move::Leaf(leaf as u32));
            *depth = path.len().max(*depth);
            *max_distinct = n_distinct.max(*max_distinct);
            let mut cover = tree.leaves().weight(leaf);
            loop {
                let Some(&Open { split_node, feature, earlier }) = path.last() else { return };
                // Split node i lies between leaves i and i + 1, so leaf i ends its left subtree.
                if split_node == leaf {
                    covers[split_node][0] = cover;
                    (node, branch) = (tree.child(split_node, true), Branch::new(path.len(), true));
                    latest[feature] = branch;
                    break;
                }
                covers[split_node][1] = cover;
                cover += covers[split_node][0];
                moves.push(Move::Leave { feature: feature as u32 });
                path.pop();
                latest[feature] = earlier;
                n_distinct -= usize::from(earlier == Branch::TOP);
            }
        }
    }
}
