//! The structure of a tree while it grows. It holds no leaf values.

use std::ops::Range;

use crate::data::Key;
use crate::rng::Rng;

/// The rank that missing rows are given when they are tried on the right of every cut.
pub const MISSING_RIGHT: i32 = i32::MAX;

/// A node, as a range of the tree's rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct GrownNode {
    pub start: u32,
    pub end: u32,
    pub depth: u32,
    /// This is one more than the index of the node's split, or 0 in a leaf.
    pub split: u32,
}

/// The nodes of a tree, or of a branch of one.
#[derive(Debug, Default)]
pub struct GrownTree {
    /// The first node comes first, and then the two children of each split in turn.
    pub nodes: Vec<GrownNode>,
    pub splits: Vec<GrownSplit>,
}

/// A node that is waiting to be split.
#[derive(Clone, Copy, Debug, Default)]
pub struct PendingNode {
    pub start: u32,
    pub end: u32,
    pub depth: u32,
    /// The index of its [`GrownNode`].
    pub index: u32,
    pub rng: Rng,
    /// A bit for each of the first 64 features that is known to be constant in the node.
    pub constant: u64,
}

impl PendingNode {
    #[inline(always)]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline(always)]
    pub fn n_rows(self) -> usize {
        (self.end - self.start) as usize
    }
}

/// A split by which a node's rows have been partitioned.
#[derive(Clone, Copy, Debug, Default)]
pub struct GrownSplit {
    pub feature: u32,
    /// The highest rank on the left, and the lowest on the right.
    pub neighbours: [i32; 2],
    pub n_left: u32,
    pub left_heavier: bool,
    pub missing_right: bool,
    /// The threshold that a random search drew. No other search sets it.
    pub drawn_threshold: Key,
    /// The decrease in impurity times weight. It is left at 0 unless a limit depends on it.
    pub decrease: f64,
}
