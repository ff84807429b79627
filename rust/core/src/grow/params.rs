//! The parameters that shape one tree.

use crate::tree::Criterion;

/// A tree's parameters, with shares of rows and of features already turned into counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TreeParams {
    pub criterion: Criterion,
    pub splitter: Splitter,
    pub level_ordering: LevelOrdering,
    pub max_features: usize,
    pub stopping: StoppingRule,
    pub min_rows_leaf: usize,
    pub max_leaves: Option<usize>,
    /// The least weight of a leaf, as a share of the root's weight.
    pub min_weight_leaf: f64,
    /// The least decrease in impurity times weight, divided by the root's weight.
    pub min_decrease: f64,
}

/// Which cuts of a drawn feature a node scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Splitter {
    /// Every cut, as in CART.
    Best,
    /// One cut, drawn uniformly between the node's least and greatest value, as in extra trees.
    Random,
}

/// When the levels of a categorical feature are put in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LevelOrdering {
    /// Each node orders the levels by its own rows, as in CART.
    PerNode,
    /// Each tree orders the levels once, with some randomness. This overfits less in a forest.
    PerTree,
}

/// The limits that stop a node without changing any split above it.
///
/// Cutting a tree back to a stricter rule gives the very tree that would have grown under that
/// rule, so models that differ only in these limits can share their trees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StoppingRule {
    pub max_depth: usize,
    pub min_rows_split: usize,
}

impl StoppingRule {
    #[inline(always)]
    pub fn allows_split(self, depth: usize, n_rows: usize) -> bool {
        (depth < self.max_depth) & (n_rows >= self.min_rows_split)
    }

    /// The strictest rule that allows every split that either of the two allows.
    pub fn union(self, other: Self) -> Self {
        Self {
            max_depth: self.max_depth.max(other.max_depth),
            min_rows_split: self.min_rows_split.min(other.min_rows_split),
        }
    }
}
