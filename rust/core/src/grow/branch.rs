//! Grows the nodes below one node: decides which is split next, and records the splits.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fearless_simd::Simd;

use super::input::{Response, TreeContext};
use super::node::{GrownNode, GrownSplit, GrownTree, PendingNode};
use super::rows::COUNT_BITS;
use super::search::{Found, NodeSplitter, SIZE_CLASSES, round_size, size_class};
use crate::rng::Rng;
use crate::{Result, simd};

/// A decrease in impurity may fall short of `min_impurity_decrease` by this share. It comes from
/// rounded weights and targets, and one that meets the limit exactly must not fail by rounding.
const DECREASE_TOLERANCE: f64 = 1e-6;

/// Grows one *branch* after another, reusing its memory. A branch is a node with all the nodes
/// below it, and may be a whole tree. Its rows are numbered from 0.
#[derive(Debug, Default)]
pub struct BranchGrower {
    pub splitter: NodeSplitter,
    pub grown: GrownTree,
    /// `queues[c + 1]` holds the pending nodes of size class `c`. `queues[0]` takes the nodes that
    /// may not be split, so that queuing a node needs no branch.
    queues: [Vec<PendingNode>; SIZE_CLASSES.len() + 2],
    found: Vec<Found>,
}

impl BranchGrower {
    /// Starts a branch of the current tree, and returns its first node.
    pub fn start(
        &mut self,
        context: &TreeContext<'_>,
        rows: &[u32],
        tags: &[u32],
        depth: u32,
        rng: Rng,
    ) -> PendingNode {
        self.splitter.start_branch(context, rows, tags);
        self.queues.iter_mut().for_each(Vec::clear);
        self.found.clear();
        self.grown.splits.clear();
        self.grown.nodes.clear();
        let end = rows.len() as u32;
        self.grown.nodes.push(GrownNode { end, depth, ..GrownNode::default() });
        PendingNode { start: 0, end, depth, index: 0, rng, constant: 0 }
    }

    /// Grows all the nodes below `first`.
    pub fn grow(&mut self, context: &TreeContext<'_>, first: PendingNode) -> Result<()> {
        simd::run!(simd => match context.params.max_leaves {
            None => self.grow_depth_first(simd, context, first),
            Some(max_leaves) => self.grow_best_first(simd, context, first, max_leaves),
        })
    }

    /// Splits `node` alone, and returns its children if it has any.
    pub fn split_once(
        &mut self,
        context: &TreeContext<'_>,
        node: PendingNode,
    ) -> Result<Option<[PendingNode; 2]>> {
        Ok(simd::run!(simd => self.find_split(simd, context, node))?
            .map(|split| self.accept(context, node, &split)))
    }

    #[inline(always)]
    fn find_split<S: Simd>(
        &mut self,
        simd: S,
        context: &TreeContext<'_>,
        node: PendingNode,
    ) -> Result<Option<GrownSplit>> {
        if self.may_split(context, node) {
            self.splitter.split(simd, context, &[node], &mut self.found)?;
        }
        Ok(self.found.pop().map(|(_, split)| split).filter(|split| is_enough(context, split)))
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
                let [left, right] = self.accept(context, *node, split);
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
        while self.grown.splits.len() + 1 < max_leaves {
            for node in fresh.drain(..) {
                if let Some(split) = self.find_split(simd, context, node)? {
                    // Floats that are not negative order as their bits do.
                    ranking.push((split.decrease.to_bits(), Reverse(offers.len())));
                    offers.push((node, split));
                }
            }
            let Some((_, Reverse(best))) = ranking.pop() else { break };
            let (node, split) = offers[best];
            fresh.extend(self.accept(context, node, &split));
        }
        Ok(())
    }

    #[inline(always)]
    fn may_split(&self, context: &TreeContext<'_>, node: PendingNode) -> bool {
        let PendingNode { start, end, depth, .. } = node;
        let class_at = |at: u32| self.splitter.rows().tags_from(0)[at as usize] >> COUNT_BITS;
        let may_be_impure = match context.training.response {
            // The search finds out whether the values differ, since it reads them anyway.
            Response::Values(_) | Response::Several { .. } => true,
            Response::Classes { .. } => class_at(start) != class_at(end - 1),
        };
        may_be_impure & context.params.stopping.allows_split(depth as usize, (end - start) as usize)
    }

    /// Gives a node its split, and returns the children.
    #[inline(always)]
    fn accept(
        &mut self,
        context: &TreeContext<'_>,
        node: PendingNode,
        split: &GrownSplit,
    ) -> [PendingNode; 2] {
        self.splitter.accept(context, node, split);
        // `push` would copy the split through the stack, and stall on reading it back.
        self.grown.splits.extend_from_slice(std::slice::from_ref(split));
        self.grown.nodes[node.index as usize].split = self.grown.splits.len() as u32;
        let (middle, depth, index) =
            (node.start + split.n_left, node.depth + 1, self.grown.nodes.len() as u32);
        let left = PendingNode { end: middle, depth, index, rng: node.rng.stream(0), ..node };
        let right =
            PendingNode { start: middle, depth, index: index + 1, rng: node.rng.stream(1), ..node };
        self.grown.nodes.push(GrownNode { start: node.start, end: middle, depth, split: 0 });
        self.grown.nodes.push(GrownNode { start: middle, end: node.end, depth, split: 0 });
        [left, right]
    }
}

/// Whether a split lowers the impurity as far as the tree asks.
#[inline(always)]
fn is_enough(context: &TreeContext<'_>, split: &GrownSplit) -> bool {
    split.decrease >= context.min_decrease * (1.0 - DECREASE_TOLERANCE)
}
