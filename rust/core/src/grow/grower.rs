//! Decides which node is split next, and records the splits.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fearless_simd::Simd;

use super::input::{DrawnRows, Response, TrainingSet, TreeContext};
use super::node::{GrownNode, GrownSplit, PendingNode};
use super::pack::Packer;
use super::params::{StoppingRule, TreeParams};
use super::rows::COUNT_BITS;
use super::search::{Found, NodeSplitter, SIZE_CLASSES, round_size, size_class};
use crate::rng::Rng;
use crate::tree::Tree;
use crate::{Monitor, Result, simd};

/// A decrease in impurity may fall short of `min_impurity_decrease` by this share. It comes from
/// rounded weights and targets, and one that meets the limit exactly must not fail by rounding.
const DECREASE_TOLERANCE: f64 = 1e-6;

/// Grows one tree after another, reusing its memory.
#[derive(Debug, Default)]
pub(crate) struct Grower {
    drawn: DrawnRows,
    splitter: NodeSplitter,
    packer: Packer,
    /// The root comes first, and then the two children of each split in turn.
    nodes: Vec<GrownNode>,
    splits: Vec<GrownSplit>,
    /// `queues[c + 1]` holds the pending nodes of size class `c`. `queues[0]` takes the nodes that
    /// may not be split, so that queuing a node needs no branch.
    queues: [Vec<PendingNode>; SIZE_CLASSES.len() + 2],
    found: Vec<Found>,
}

impl Grower {
    /// Roughly the most memory that growing a tree takes.
    pub fn scratch_bytes(training: &TrainingSet<'_>, max_features: usize) -> usize {
        const PER_ROW: usize = 256;
        let histograms = match training.response {
            Response::Values(_) => 0,
            Response::Classes { n_classes, .. } => {
                n_classes * NodeSplitter::bytes_per_class(max_features)
            }
        };
        training.rows.len() * PER_ROW + histograms
    }

    /// Grows a tree that drew `training.rows[i]` `counts[i]` times, and returns it cut back to
    /// each of `rules`. None of those may allow more than `params.stopping` does.
    pub fn grow(
        &mut self,
        training: &TrainingSet<'_>,
        params: &TreeParams,
        counts: &[u32],
        rng: Rng,
        rules: &[StoppingRule],
        monitor: &Monitor,
    ) -> Result<Vec<Tree>> {
        let mut drawn = std::mem::take(&mut self.drawn);
        drawn.set(training, counts);
        let context = TreeContext::new(*training, *params, &drawn, rng, monitor);
        self.splitter.start_tree(&context);
        self.queues.iter_mut().for_each(Vec::clear);
        self.found.clear();
        self.splits.clear();
        self.nodes.clear();
        let end = drawn.rows.len() as u32;
        let root = PendingNode { start: 0, end, depth: 0, index: 0, rng: context.root_rng() };
        self.nodes.push(GrownNode { end, ..GrownNode::default() });
        simd::run!(simd => match params.max_leaves {
            None => self.grow_depth_first(simd, &context, root),
            Some(max_leaves) => self.grow_best_first(simd, &context, root, max_leaves),
        })?;
        let (rows, levels) = (self.splitter.rows(), self.splitter.levels());
        let trees = self.packer.pack(&context, rows, levels, &self.nodes, &self.splits, rules);
        self.drawn = drawn;
        trees
    }

    /// Splits large nodes depth first, which keeps their rows in the cache. Small nodes wait until
    /// some have gathered, and are then split in rounds, one size class after another.
    #[inline(always)]
    fn grow_depth_first<S: Simd>(
        &mut self,
        simd: S,
        context: &TreeContext<'_>,
        root: PendingNode,
    ) -> Result<()> {
        const LARGE: usize = SIZE_CLASSES.len() + 1;
        /// Small nodes get their turn once so many large ones have been split.
        const TURN: usize = 24;
        // While more nodes will come, a round waits until it can fill a few vectors.
        let worth_a_round = 16usize.div_ceil(context.params.max_features.max(1));
        self.enqueue(context, root);
        let (mut class, mut n_large) = (LARGE, 0);
        loop {
            let (is_last_turn, n_waiting) =
                (self.queues[LARGE].is_empty(), self.queues[class].len());
            let n_taken = match class {
                0 if is_last_turn => return Ok(()),
                0 => 0,
                LARGE => n_waiting.min(usize::from(n_large < TURN)),
                _ if n_waiting < worth_a_round && !is_last_turn => 0,
                _ => n_waiting.min(round_size(SIZE_CLASSES[class - 1])),
            };
            if n_taken == 0 {
                self.queues[0].clear();
                (class, n_large) = (class.checked_sub(1).unwrap_or(LARGE), 0);
                continue;
            }
            n_large += 1;
            let mut found = std::mem::take(&mut self.found);
            let queue = &mut self.queues[class];
            self.splitter.split(simd, context, &queue[n_waiting - n_taken..], &mut found)?;
            queue.truncate(n_waiting - n_taken);
            for (node, split) in found.iter().filter(|(_, split)| is_enough(context, split)) {
                let [left, right] = self.accept(*node, split);
                self.enqueue(context, right);
                self.enqueue(context, left);
            }
            found.clear();
            self.found = found;
        }
    }

    #[inline(always)]
    fn enqueue(&mut self, context: &TreeContext<'_>, node: PendingNode) {
        let class = size_class(node.n_rows()) + 1;
        self.queues[class * usize::from(self.may_split(context, node))].push(node);
    }

    /// Always takes the split with the largest decrease in impurity next. A split that is found
    /// but never taken has only reordered the rows of a leaf, which does no harm.
    #[inline(always)]
    fn grow_best_first<S: Simd>(
        &mut self,
        simd: S,
        context: &TreeContext<'_>,
        root: PendingNode,
        max_leaves: usize,
    ) -> Result<()> {
        let (mut offers, mut ranking, mut fresh) = (Vec::new(), BinaryHeap::new(), vec![root]);
        while self.splits.len() + 1 < max_leaves {
            for node in fresh.drain(..) {
                if self.may_split(context, node) {
                    self.splitter.split(simd, context, &[node], &mut self.found)?;
                }
                if let Some((_, split)) =
                    self.found.pop().filter(|(_, split)| is_enough(context, split))
                {
                    // Floats that are not negative order as their bits do.
                    ranking.push((split.decrease.to_bits(), Reverse(offers.len())));
                    offers.push((node, split));
                }
            }
            let Some((_, Reverse(best))) = ranking.pop() else { break };
            let (node, split) = offers[best];
            fresh.extend(self.accept(node, &split));
        }
        Ok(())
    }

    #[inline(always)]
    fn may_split(&self, context: &TreeContext<'_>, node: PendingNode) -> bool {
        let PendingNode { start, end, depth, .. } = node;
        let class_at = |at: u32| self.splitter.rows().tags_from(0)[at as usize] >> COUNT_BITS;
        let may_be_impure = match context.training.response {
            // The search finds out whether the values differ, since it reads them anyway.
            Response::Values(_) => true,
            Response::Classes { .. } => class_at(start) != class_at(end - 1),
        };
        may_be_impure & context.params.stopping.allows_split(depth as usize, (end - start) as usize)
    }

    /// Gives a node its split, and returns the children.
    #[inline(always)]
    fn accept(&mut self, node: PendingNode, split: &GrownSplit) -> [PendingNode; 2] {
        self.splits.push(*split);
        self.nodes[node.index as usize].split = self.splits.len() as u32;
        let (middle, depth, index) =
            (node.start + split.n_left, node.depth + 1, self.nodes.len() as u32);
        let left = PendingNode { end: middle, depth, index, rng: node.rng.stream(0), ..node };
        let right =
            PendingNode { start: middle, depth, index: index + 1, rng: node.rng.stream(1), ..node };
        self.nodes.extend([left, right].map(|PendingNode { start, end, .. }| GrownNode {
            start,
            end,
            depth,
            split: 0,
        }));
        [left, right]
    }
}

/// Whether a split lowers the impurity as far as the tree asks.
#[inline(always)]
fn is_enough(context: &TreeContext<'_>, split: &GrownSplit) -> bool {
    split.decrease >= context.min_decrease * (1.0 - DECREASE_TOLERANCE)
}
