//! What shapes one tree.

use crate::tree::Criterion;

/// The limits on a tree's growth, as counts and weights for one set of training rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Growth {
    pub criterion: Criterion,
    pub max_features: usize,
    pub extent: Extent,
    pub min_rows_leaf: usize,
    pub max_leaves: Option<usize>,
    /// As a share of the root's weight.
    pub min_weight_leaf: f64,
    /// Per unit of the root's weight.
    pub min_decrease: f64,
}

/// The limits that stop a node without changing any split above it. A tree cut short at an
/// extent is therefore the tree that would have grown within it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    pub max_depth: usize,
    pub min_rows_split: usize,
}

impl Extent {
    #[inline(always)]
    pub fn allows_split(self, depth: usize, n_rows: usize) -> bool {
        (depth < self.max_depth) & (n_rows >= self.min_rows_split)
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            max_depth: self.max_depth.max(other.max_depth),
            min_rows_split: self.min_rows_split.min(other.min_rows_split),
        }
    }
}
