//! Grows one tree, without recursion.
//!
//! Randomness is keyed by the path to a node and no other state passes between nodes, so the
//! order in which nodes are split changes nothing.

mod buffer;
mod criterion;
mod lanes;
mod leaf;
mod levels;
mod pack;
mod params;
mod rows;
mod search;
mod training;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fearless_simd::Simd;
pub(crate) use params::{Extent, Growth};
pub(crate) use training::{Draw, Training};

use self::pack::Packer;
use self::rows::COUNT_BITS;
use self::search::{Context, Found, SIZE_CLASSES, Splitter, size_class};
use crate::rng::Rng;
use crate::tree::Tree;
use crate::{Monitor, Result, simd};

/// A range of the tree's rows.
#[derive(Clone, Copy, Debug, Default)]
struct Node {
    start: u32,
    end: u32,
    depth: u32,
    /// One more than the index of its split, or 0 in a leaf.
    split: u32,
}

/// A node on its way to be split.
#[derive(Clone, Copy, Debug)]
struct Pending {
    start: u32,
    end: u32,
    depth: u32,
    number: u32,
    rng: Rng,
}

/// Scratch space for growing one tree after another.
#[derive(Debug, Default)]
pub(crate) struct Grower {
    splitter: Splitter,
    packer: Packer,
    /// The root, then the two children of each split in turn.
    nodes: Vec<Node>,
    splits: Vec<Found>,
    /// Nodes waiting to be split, by size class; the first list takes those that cannot be.
    queues: [Vec<Pending>; SIZE_CLASSES.len() + 2],
}

impl Grower {
    /// Roughly the most memory that growing a tree takes.
    pub fn scratch_bytes(n_rows: usize, n_classes: usize, max_features: usize) -> usize {
        const PER_ROW: usize = 256;
        /// A histogram has a row of at least this many sums for each class.
        const PER_CLASS: usize = (rows::SMALL + 16) * size_of::<f64>();
        // A feature has a second histogram if it has missing values, and opening buckets takes more.
        let n_histograms = 2 * max_features.min(search::BATCH) + 8;
        n_rows * PER_ROW + n_histograms * n_classes * PER_CLASS
    }

    /// Grows a tree, and returns it cut short at each of `extents`.
    pub fn grow(
        &mut self,
        training: &Training<'_>,
        draw: &Draw,
        extents: &[Extent],
        monitor: &Monitor,
    ) -> Result<Vec<Tree>> {
        let growth = &training.growth;
        let mut weight = 0.0;
        if growth.min_weight_leaf > 0.0 || growth.min_decrease > 0.0 {
            weight = draw
                .rows()
                .iter()
                .zip(draw.tags())
                .map(|(&row, &tag)| training.weight(row, tag))
                .sum();
        }
        let needs_decrease = growth.max_leaves.is_some() || growth.min_decrease > 0.0;
        let context = Context {
            training,
            draw,
            monitor,
            min_weight: growth.min_weight_leaf * weight,
            min_decrease: growth.min_decrease * weight,
            needs_decrease,
        };
        self.splitter.start_tree(training, draw);
        self.queues.iter_mut().for_each(Vec::clear);
        self.splits.clear();
        self.nodes.clear();
        let root = Pending {
            start: 0,
            end: draw.rows().len() as u32,
            depth: 0,
            number: 0,
            rng: draw.rng.stream(0),
        };
        self.nodes.push(Node { end: root.end, ..Node::default() });
        simd::run!(simd => match growth.max_leaves {
            None => self.grow_depth_first(simd, &context, root),
            Some(max_leaves) => self.grow_best_first(simd, &context, root, max_leaves),
        })?;
        self.packer.pack(training, &self.splitter, &self.nodes, &self.splits, extents, monitor)
    }

    /// Large nodes go depth first, which keeps their rows in the cache. Small ones wait until a
    /// few have gathered and then go by size class, which keeps the branches predictable.
    #[inline(always)]
    fn grow_depth_first<S: Simd>(
        &mut self,
        simd: S,
        context: &Context<'_>,
        root: Pending,
    ) -> Result<()> {
        const LARGE: usize = SIZE_CLASSES.len() + 1;
        const ENOUGH: usize = 16;
        self.enqueue(context.training, root);
        let (mut class, mut next) = (LARGE, 0);
        loop {
            let entry = match class {
                LARGE if self.queues[LARGE - 1].len() < ENOUGH => self.queues[LARGE].pop(),
                LARGE => None,
                0 if self.queues[LARGE].is_empty() => return Ok(()),
                0 => None,
                _ => self.queues[class].get(next).copied(),
            };
            let Some(node) = entry else {
                if class < LARGE {
                    self.queues[class].clear();
                }
                (class, next) = (class.checked_sub(1).unwrap_or(LARGE), 0);
                continue;
            };
            next += 1;
            if let Some(found) = self.try_split(simd, context, node)? {
                let [left, right] = self.accept(node, found);
                self.enqueue(context.training, right);
                self.enqueue(context.training, left);
            }
        }
    }

    #[inline(always)]
    fn enqueue(&mut self, training: &Training<'_>, node: Pending) {
        let class = size_class((node.end - node.start) as usize) + 1;
        self.queues[class * usize::from(self.may_split(training, node))].push(node);
    }

    /// A split that is found but never accepted has only reordered the rows of a leaf.
    #[inline(always)]
    fn grow_best_first<S: Simd>(
        &mut self,
        simd: S,
        context: &Context<'_>,
        root: Pending,
        max_leaves: usize,
    ) -> Result<()> {
        let (mut offers, mut ranking, mut fresh) = (Vec::new(), BinaryHeap::new(), vec![root]);
        while self.splits.len() + 1 < max_leaves {
            for node in fresh.drain(..) {
                if self.may_split(context.training, node)
                    && let Some(found) = self.try_split(simd, context, node)?
                {
                    // Floats that are not negative order as their bits do.
                    ranking.push((found.decrease.to_bits(), Reverse(offers.len())));
                    offers.push((node, found));
                }
            }
            let Some((_, Reverse(best))) = ranking.pop() else { break };
            fresh.extend(self.accept(offers[best].0, offers[best].1));
        }
        Ok(())
    }

    #[inline(always)]
    fn may_split(
        &self,
        training: &Training<'_>,
        Pending { start, end, depth, .. }: Pending,
    ) -> bool {
        let class_at = |place: u32| self.splitter.rows.tags_from(0)[place as usize] >> COUNT_BITS;
        let mixed = training.n_classes == 0 || class_at(start) != class_at(end - 1);
        mixed & training.growth.extent.allows_split(depth as usize, (end - start) as usize)
    }

    #[inline(always)]
    fn try_split<S: Simd>(
        &mut self,
        simd: S,
        context: &Context<'_>,
        node: Pending,
    ) -> Result<Option<Found>> {
        let found =
            self.splitter.split(simd, context, node.start as usize..node.end as usize, node.rng)?;
        // A decrease that meets the limit exactly must not fail it by rounding.
        Ok(found.filter(|found| found.decrease >= context.min_decrease * (1.0 - 1e-6)))
    }

    /// Records a split, and returns the children.
    #[inline(always)]
    fn accept(&mut self, node: Pending, found: Found) -> [Pending; 2] {
        self.splits.push(found);
        self.nodes[node.number as usize].split = self.splits.len() as u32;
        let (middle, depth, number) =
            (node.start + found.n_left, node.depth + 1, self.nodes.len() as u32);
        let left = Pending { end: middle, depth, number, rng: node.rng.stream(0), ..node };
        let right =
            Pending { start: middle, depth, number: number + 1, rng: node.rng.stream(1), ..node };
        self.nodes.extend([left, right].map(|Pending { start, end, .. }| Node {
            start,
            end,
            depth,
            split: 0,
        }));
        [left, right]
    }
}
