//! Splits one node: draws features, finds their best cut, and partitions the rows by it.
//!
//! [`NodeSearch`] picks the search that suits the node. Each search only finds a cut. They share
//! the [`Workspace`], which draws the features, gathers their ranks, orders levels, places missing
//! values and partitions the rows. `docs/split-search.md` explains why the result is exact.

mod cut;
mod features;
mod histogram;
mod large;
mod pair;
mod random;
mod small;
mod targets;
mod workspace;

use std::ops::Range;

use fearless_simd::Simd;

use self::large::{LargeScratch, LargeSearch};
use self::pair::PairSearch;
use self::random::{ANY_SIZE, RandomScratch, RandomSearch};
use self::small::{SmallScratch, SmallSearch};
use self::workspace::{MAX_BATCH, Workspace};
use super::input::TreeContext;
use super::lanes::MAX_LANES;
use super::levels::LevelOrders;
use super::node::GrownSplit;
use super::params::Splitter;
use super::rows::{NodeRows, SMALL};
use crate::Result;
use crate::rng::Rng;
use crate::simd::run;

/// The ways to search a node.
///
/// The small and the random search are compiled for several sizes, so that in the smallest nodes
/// their loops have fixed lengths.
#[derive(Clone, Copy, Debug)]
enum NodeSearch {
    Pair,
    SmallUpTo4,
    SmallUpTo8,
    SmallUpTo16,
    Small,
    Large,
    RandomUpTo4,
    RandomUpTo8,
    RandomUpTo16,
    RandomSmall,
    RandomLarge,
}

impl NodeSearch {
    #[inline(always)]
    fn choose(context: &TreeContext<'_>, n_rows: usize) -> Self {
        match (context.params.splitter, n_rows) {
            (_, 2) if PairSearch::suits(context) => Self::Pair,
            (Splitter::Best, ..=4) => Self::SmallUpTo4,
            (Splitter::Best, 5..=8) => Self::SmallUpTo8,
            (Splitter::Best, 9..=16) => Self::SmallUpTo16,
            (Splitter::Best, 17..=SMALL) => Self::Small,
            (Splitter::Best, _) => Self::Large,
            (Splitter::Random, ..=4) => Self::RandomUpTo4,
            (Splitter::Random, 5..=8) => Self::RandomUpTo8,
            (Splitter::Random, 9..=16) => Self::RandomUpTo16,
            (Splitter::Random, 17..=SMALL) => Self::RandomSmall,
            (Splitter::Random, _) => Self::RandomLarge,
        }
    }
}

/// The most rows in each size class but the last. The nodes of one class run the same code.
pub const SIZE_CLASSES: [usize; 5] = [2, 4, 8, 16, SMALL];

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
    small: SmallScratch,
    large: LargeScratch,
    random: RandomScratch,
}

impl NodeSplitter {
    /// Roughly the least memory that the histograms of a large node take for each class.
    pub fn bytes_per_class(max_features: usize) -> usize {
        // A feature with missing values has a second histogram, and opening buckets takes more.
        let n_histograms = 2 * max_features.min(MAX_BATCH) + 8;
        n_histograms * (SMALL + MAX_LANES) * size_of::<f64>()
    }

    pub fn start_tree(&mut self, context: &TreeContext<'_>) {
        self.workspace.start_tree(context);
        if context.params.splitter == Splitter::Random {
            self.random.start_tree(context.training.dataset);
        }
    }

    #[inline(always)]
    pub fn rows(&self) -> &NodeRows {
        &self.workspace.rows
    }

    pub fn levels(&self) -> &LevelOrders {
        &self.workspace.levels
    }

    /// Splits the node that holds `range` of the rows, unless it has no allowed cut. In
    /// classification the node must hold more than one class.
    ///
    /// The split is appended to `splits`. Returning it would cost a copy that stalls the processor.
    #[inline(always)]
    pub fn split<S: Simd>(
        &mut self,
        simd: S,
        context: &TreeContext<'_>,
        range: Range<usize>,
        rng: Rng,
        splits: &mut Vec<GrownSplit>,
    ) -> Result<()> {
        match NodeSearch::choose(context, range.len()) {
            NodeSearch::Pair => {
                if let Some(split) = PairSearch::split(&mut self.workspace, context, range, rng) {
                    splits.push(split);
                }
                Ok(())
            }
            NodeSearch::SmallUpTo4 => self.split_small::<S, 4>(simd, context, range, rng, splits),
            NodeSearch::SmallUpTo8 => self.split_small::<S, 8>(simd, context, range, rng, splits),
            NodeSearch::SmallUpTo16 => self.split_small::<S, 16>(simd, context, range, rng, splits),
            NodeSearch::Small => self.split_small::<S, SMALL>(simd, context, range, rng, splits),
            NodeSearch::Large => self.split_large(simd, context, range, rng, splits),
            NodeSearch::RandomUpTo4 => self.split_random::<S, 4>(simd, context, range, rng, splits),
            NodeSearch::RandomUpTo8 => self.split_random::<S, 8>(simd, context, range, rng, splits),
            NodeSearch::RandomUpTo16 => {
                self.split_random::<S, 16>(simd, context, range, rng, splits)
            }
            NodeSearch::RandomSmall => {
                self.split_random::<S, SMALL>(simd, context, range, rng, splits)
            }
            NodeSearch::RandomLarge => {
                self.split_random::<S, ANY_SIZE>(simd, context, range, rng, splits)
            }
        }
    }

    #[inline(never)]
    fn split_random<S: Simd, const SIZE: usize>(
        &mut self,
        simd: S,
        context: &TreeContext<'_>,
        range: Range<usize>,
        rng: Rng,
        splits: &mut Vec<GrownSplit>,
    ) -> Result<()> {
        run!(simd, simd => {
            let Workspace { rows, targets, .. } = &mut self.workspace;
            let mut search =
                RandomSearch::<SIZE>::new(&mut self.random, &context.training, range.len(), rng);
            if !search.prepare(simd, rows, range.clone(), targets) {
                return Ok(());
            }
            if let Some(split) = self.workspace.split(simd, search, context, range, rng)? {
                splits.push(GrownSplit { drawn_threshold: self.random.threshold, ..split });
            }
            Ok(())
        })
    }

    #[inline(never)]
    fn split_small<S: Simd, const SIZE: usize>(
        &mut self,
        simd: S,
        context: &TreeContext<'_>,
        range: Range<usize>,
        rng: Rng,
        splits: &mut Vec<GrownSplit>,
    ) -> Result<()> {
        run!(simd, simd => {
            let Workspace { rows, targets, .. } = &mut self.workspace;
            let mut search = SmallSearch::<SIZE>::new(&mut self.small, range.len());
            if !search.prepare(simd, &context.training, rows, range.clone(), targets) {
                return Ok(());
            }
            if context.training.weights.is_some() && targets.lightest < small::LIGHTEST {
                return self.split_large(simd, context, range, rng, splits);
            }
            if let Some(split) = self.workspace.split(simd, search, context, range, rng)? {
                splits.push(split);
            }
            Ok(())
        })
    }

    #[inline(never)]
    fn split_large<S: Simd>(
        &mut self,
        simd: S,
        context: &TreeContext<'_>,
        range: Range<usize>,
        rng: Rng,
        splits: &mut Vec<GrownSplit>,
    ) -> Result<()> {
        run!(simd, simd => {
            let Workspace { rows, targets, .. } = &mut self.workspace;
            let mut search = LargeSearch::new(&mut self.large, range.len(), context.monitor);
            if !search.prepare(simd, &context.training, rows, range.clone(), targets) {
                return Ok(());
            }
            if let Some(split) = self.workspace.split(simd, search, context, range, rng)? {
                splits.push(split);
            }
            Ok(())
        })
    }
}
