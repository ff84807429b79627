//! Splits nodes: draws features, finds their best cut, and partitions the rows by it.
//!
//! [`NodeSplitter::split`] picks the search that suits the nodes. The searches share the
//! [`Workspace`], which holds the rows, draws the features, reads their ranks and orders levels.
//! `docs/split-search.md` explains why the result is exact.

mod buckets;
mod constraints;
mod cut;
mod entries;
mod features;
mod histogram;
mod large;
mod pair;
mod random;
mod rounding;
mod scan;
mod small;
mod sort;
mod sparse;
mod target_cells;
mod targets;
mod workspace;

use fearless_simd::Simd;

use self::buckets::{MAX_BUCKETS, MIN_BUCKETS};
use self::large::LargeSearch;
use self::pair::PairSearch;
use self::random::{ONE_WORD, RandomScratch, RandomSearch};
use self::scan::ROUND_ROWS;
pub use self::small::round_size;
use self::small::{SMALL, SmallSearch};
use self::sparse::SparseSearch;
use self::workspace::{MAX_BATCH, Workspace};
use super::input::{DenseContext, TreeContext};
use super::levels::LevelOrders;
use super::node::{GrownSplit, PendingNode};
use super::params::Splitter;
use super::rows::NodeRows;
use crate::Result;
use crate::data::{ANY_SIZE, Layout};
use crate::simd::run;

/// A node, and the split by which its rows have been partitioned.
pub type Found = (PendingNode, GrownSplit);

/// The most rows in each size class but the last. The nodes of one class run the same code.
pub const SIZE_CLASSES: [usize; 10] = [2, 4, 8, 16, 24, 32, 48, 64, 96, SMALL];

/// The index of the first of [`SIZE_CLASSES`] that holds `n_rows`, or their number if none does.
#[inline(always)]
pub fn size_class(n_rows: usize) -> usize {
    const CLASSES: [u8; SMALL + 2] = {
        let (mut classes, mut n_rows, mut class) = ([0; SMALL + 2], 0, 0);
        while n_rows < classes.len() {
            class += (n_rows > SIZE_CLASSES[class]) as usize;
            classes[n_rows] = class as u8;
            n_rows += 1;
        }
        classes
    };
    CLASSES[n_rows.min(SMALL + 1)].into()
}

/// Splits the nodes of one tree after another, reusing its memory.
#[derive(Debug, Default)]
pub struct NodeSplitter {
    workspace: Workspace,
    small: SmallSearch,
    large: LargeSearch,
    random: RandomScratch,
    sparse: SparseSearch,
}

/// `compiled_apart!(simd => body)` keeps `body` out of its caller, whose registers it would spill.
macro_rules! compiled_apart {
    ($simd:ident => $body:expr) => {
        apart(#[inline(always)] || run!($simd, $simd => $body))
    };
}

#[inline(never)]
fn apart<T>(work: impl FnOnce() -> T) -> T {
    work()
}

impl NodeSplitter {
    /// Roughly the least memory that the histograms of a large node take for each class.
    pub fn bytes_per_class(max_features: usize) -> usize {
        // A feature with missing values has a second histogram, and opening buckets takes more.
        let n_histograms = 2 * max_features.min(MAX_BATCH) + 8;
        n_histograms * MIN_BUCKETS * size_of::<f64>()
    }

    /// The same for each of several targets, apart from what each row takes.
    pub fn bytes_per_target(max_features: usize) -> usize {
        Self::bytes_per_class(max_features) * MAX_BUCKETS / MIN_BUCKETS
            + 2 * ROUND_ROWS * size_of::<f64>()
    }

    pub fn start_tree(&mut self, context: &TreeContext<'_>) {
        self.workspace.start_tree(context);
        match (context.training.dataset.layout(), context.params.splitter) {
            (Layout::Sparse(_), _) => self.sparse.start_tree(context),
            (Layout::Dense(dense), Splitter::Best) => {
                self.small.start_tree(&DenseContext { tree: context, dense })
            }
            (Layout::Dense(dense), Splitter::Random) => self.random.start_tree(dense),
        }
    }

    /// Takes the rows of a branch of the current tree.
    pub fn start_branch(&mut self, context: &TreeContext<'_>, rows: &[u32], tags: &[u32]) {
        self.workspace.rows.fill(rows, tags, context.training.dataset.n_rows());
        self.workspace.targets.make_room(context, rows.len());
    }

    /// Is told of each split that the tree takes.
    #[inline(always)]
    pub fn accept(&mut self, context: &TreeContext<'_>, node: PendingNode, split: &GrownSplit) {
        let Workspace { rows, targets, .. } = &mut self.workspace;
        if targets.constraints.are_any() {
            std::hint::cold_path();
            targets.constraints.divide(context, rows, node.range(), split);
        }
    }

    pub fn into_levels(self) -> LevelOrders {
        self.workspace.levels
    }

    #[inline(always)]
    pub fn rows(&self) -> &NodeRows {
        &self.workspace.rows
    }

    pub fn levels(&self) -> &LevelOrders {
        &self.workspace.levels
    }

    /// Splits each of `nodes` that has an allowed cut, and appends it to `found`. The nodes must be
    /// of one size class, and no more than a round. In classification each must hold several classes.
    ///
    /// Searches are compiled for several sizes, so that in the smallest nodes their loops are fixed.
    #[inline(always)]
    pub fn split<S: Simd>(
        &mut self,
        simd: S,
        context: &TreeContext<'_>,
        nodes: &[PendingNode],
        found: &mut Vec<Found>,
    ) -> Result<()> {
        let Self { workspace, small, large, random, sparse } = self;
        let context = &match context.training.dataset.layout() {
            Layout::Dense(dense) => DenseContext { tree: context, dense },
            Layout::Sparse(lists) => {
                return compiled_apart!(simd => {
                    for &node in nodes {
                        sparse.split(simd, workspace, context, lists, node, found)?;
                    }
                    Ok(())
                });
            }
        };
        macro_rules! small {
            ($size:expr) => {
                compiled_apart!(simd => small.split::<S, { $size }>(simd, workspace, context, nodes, found))
            };
        }
        macro_rules! one_by_one {
            ($size:expr, $node:ident => $search:expr) => {
                compiled_apart!(simd => {
                    for &$node in nodes {
                        workspace.split::<S, { $size }>(simd, $search, context, $node, found)?;
                    }
                    Ok(())
                })
            };
        }
        macro_rules! random {
            ($size:expr) => {
                one_by_one!($size, node => RandomSearch::<{ $size }>::new(random, context, node))
            };
        }
        match (context.params.splitter, nodes[0].n_rows()) {
            (_, 2) if PairSearch::suits(context) => compiled_apart!(simd => {
                for &node in nodes {
                    if let Some(split) = PairSearch::split(workspace, context, node) {
                        found.push((node, split));
                    }
                }
                Ok(())
            }),
            (Splitter::Best, n_rows) if n_rows > small.max_rows => {
                one_by_one!(ANY_SIZE, node => &mut *large)
            }
            (Splitter::Best, ..=4) => small!(4),
            (Splitter::Best, 5..=8) => small!(8),
            (Splitter::Best, 9..=16) => small!(16),
            (Splitter::Best, _) => small!(SMALL),
            (Splitter::Random, ..=4) => random!(4),
            (Splitter::Random, 5..=8) => random!(8),
            (Splitter::Random, 9..=16) => random!(16),
            (Splitter::Random, 17..=ONE_WORD) => random!(ONE_WORD),
            (Splitter::Random, _) => random!(ANY_SIZE),
        }
    }
}
