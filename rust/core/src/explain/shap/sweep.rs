//! Computes one tree's part of the integral for a strip of up to 64 rows, at a few quadrature
//! points. It follows the tree's tour, and each row has a lane of a vector.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

use super::quadrature::Point;
use super::tour::{Branch, Move, Tour};
use crate::forest::Forest;
use crate::predict::Voter;
use crate::{Monitor, Result};

pub(super) const LANES: usize = 8;
/// A strip's rows are the bits of one word.
pub(super) const STRIP_ROWS: usize = 64;
/// The most quadrature points in one sweep, which bounds the memory for each node on the path.
pub(super) const MAX_POINTS: usize = 8;

/// A number for each quadrature point and each of [`LANES`] rows.
type Lanes<S> = [f64x8<S>; MAX_POINTS];

/// A split node on the path, in the symbols of the parent module.
#[derive(Clone, Copy)]
struct PathNode<S: Simd> {
    /// Each side's share of the training weight: `1 - r` and `r`.
    shares: [f64; 2],
    /// This is `z`.
    prior: f64,
    /// For each side, the rows that go there and that passed every earlier test of this feature.
    takers: [u64; 2],
    /// This is `t / u` at each point.
    known: f64x8<S>,
    /// This is `z / u²` at each point, times the point's weight.
    credit: f64x8<S>,
}

/// What a subtree is expected to add to one output.
#[derive(Clone, Copy, Debug)]
enum Expected {
    /// The expectation is the same for all rows and points.
    Constant(f64),
    /// The expectations are held in [`Sweep::pool`] from this offset on.
    Pooled(usize),
}

/// One tree and the rows that go round it.
pub(super) struct Strip<'a> {
    pub forest: &'a Forest,
    pub voter: Voter<'a>,
    pub tour: &'a Tour,
    /// For each split node, a bit for each row that goes right.
    pub rights: &'a [u64],
}

pub(super) struct Sweep<S: Simd> {
    simd: S,
    /// The number of vectors that hold a strip's rows.
    width: usize,
    path: Vec<PathNode<S>>,
    /// For each node on the path, each row's `m`.
    pulls: Vec<f64x8<S>>,
    /// For each node on the path, each row's chance of reaching it.
    reaches: Vec<Lanes<S>>,
    /// For each subtree whose parent is still open, its nonzero outputs in ascending order.
    /// Subtrees near the leaves hold few classes, however many the forest has.
    finished: Vec<(usize, Expected)>,
    /// Where each of those subtrees starts in `finished`.
    starts: Vec<usize>,
    merged: Vec<(usize, Expected)>,
    pool: Vec<Lanes<S>>,
    vacant: Vec<usize>,
}

impl<S: Simd> Sweep<S> {
    #[inline(always)]
    pub fn new(simd: S, width: usize) -> Self {
        let (zero, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
        let top = PathNode {
            shares: [1.0; 2],
            prior: 1.0,
            takers: [u64::MAX; 2],
            known: zero,
            credit: zero,
        };
        Self {
            simd,
            width,
            path: vec![top],
            pulls: vec![zero; width],
            reaches: vec![[one; MAX_POINTS]; width],
            finished: vec![],
            starts: vec![],
            merged: vec![],
            pool: vec![],
            vacant: vec![],
        }
    }

    /// Adds these points' part of the integral to `sums`, laid out by feature, explained output
    /// and row.
    #[inline(always)]
    pub fn run(
        &mut self,
        strip: &Strip<'_>,
        points: &[Point],
        sums: &mut [f64],
        monitor: &Monitor,
    ) -> Result<()> {
        let Strip { forest, voter, tour, rights } = *strip;
        self.make_room(tour.depth + 1);
        let (mut at, mut weight) = (f64x8::splat(self.simd, 1.0), f64x8::splat(self.simd, 0.0));
        for (lane, point) in points.iter().enumerate() {
            (at[lane], weight[lane]) = (point.at, point.weight);
        }
        let explained = super::explained_outputs(forest);
        let per_feature = explained.len() * self.width * LANES;
        let mut depth = 0;
        for &next in &tour.moves {
            match next {
                Move::Enter { split_node, branch, earlier } => {
                    depth += 1;
                    let split_node = split_node as usize;
                    self.open(
                        depth,
                        tour.covers[split_node],
                        rights[split_node],
                        earlier,
                        (at, weight),
                    );
                    self.descend(branch, points.len());
                }
                Move::Leaf(leaf) => {
                    monitor.check()?;
                    self.starts.push(self.finished.len());
                    voter.for_each_vote(leaf as usize, |output, value| {
                        if let Some(output) = output.checked_sub(explained.start) {
                            self.finished.push((output, Expected::Constant(value)));
                        }
                    });
                }
                Move::Leave { feature } => {
                    let sums = &mut sums[feature as usize * per_feature..][..per_feature];
                    self.close(depth, points.len(), sums);
                    depth -= 1;
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn make_room(&mut self, n_nodes: usize) {
        if self.path.len() < n_nodes {
            self.path.resize(n_nodes, self.path[0]);
            self.pulls.resize(n_nodes * self.width, self.pulls[0]);
            self.reaches.resize(n_nodes * self.width, self.reaches[0]);
        }
        self.starts.clear();
        for (_, expected) in self.finished.drain(..) {
            if let Expected::Pooled(offset) = expected {
                self.vacant.push(offset);
            }
        }
    }

    #[inline(always)]
    fn open(
        &mut self,
        depth: usize,
        covers: [f64; 2],
        rights: u64,
        earlier: Branch,
        (at, weight): (f64x8<S>, f64x8<S>),
    ) {
        let simd = self.simd;
        let (zero, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
        let above = &self.path[earlier.depth()];
        let prior = above.prior * above.shares[earlier.side()];
        let passed = above.takers[earlier.side()];
        let total = covers[0] + covers[1];
        let shares = [covers[0] / total, covers[1] / total];
        let takers = [passed & !rights, passed & rights];
        let inverse = one / ((one - at) * prior + at);
        let (known, credit) = (at * inverse, weight * prior * inverse * inverse);
        self.path[depth] = PathNode { shares, prior, takers, known, credit };

        let (to_left, to_right) = (f64x8::splat(simd, -shares[1]), f64x8::splat(simd, shares[0]));
        let [mut left, mut right] = takers;
        for pull in &mut self.pulls[depth * self.width..][..self.width] {
            let rightward = mask64x8::from_bitmask(simd, right & 0xff).select(to_right, zero);
            *pull = mask64x8::from_bitmask(simd, left & 0xff).select(to_left, rightward);
            (left, right) = (left >> LANES, right >> LANES);
        }
    }

    /// Works out the chance of reaching the split node below `branch`.
    #[inline(always)]
    fn descend(&mut self, branch: Branch, n_points: usize) {
        let (width, first) = (self.width, branch.depth() * self.width);
        let parent = &self.path[branch.depth()];
        let share = parent.shares[branch.side()];
        let known = (parent.known * [-1.0, 1.0][branch.side()]).to_array();
        let (above, below) = self.reaches[first..][..2 * width].split_at_mut(width);
        let pulls = &self.pulls[first..][..width];
        for vector in 0..width {
            let (pull, above, below) = (pulls[vector], &above[vector], &mut below[vector]);
            for point in 0..n_points.min(MAX_POINTS) {
                below[point] = above[point] * (pull * known[point] + share);
            }
        }
    }

    /// Replaces the last two finished subtrees by their parent's, and credits its feature.
    #[inline(always)]
    fn close(&mut self, depth: usize, n_points: usize, sums: &mut [f64]) {
        const NONE: (usize, Expected) = (usize::MAX, Expected::Constant(0.0));
        let middle = self.starts.pop().expect("a split_node has a right subtree");
        let start = *self.starts.last().expect("a split_node has a left subtree");
        let (mut next_left, mut next_right, end) = (start, middle, self.finished.len());
        let n_rows = self.width * LANES;
        while next_left < middle || next_right < end {
            let left = if next_left < middle { self.finished[next_left] } else { NONE };
            let right = if next_right < end { self.finished[next_right] } else { NONE };
            let output = left.0.min(right.0);
            next_left += usize::from(left.0 == output);
            next_right += usize::from(right.0 == output);
            let of_output =
                |side: (usize, Expected)| if side.0 == output { side.1 } else { NONE.1 };
            let sides = [of_output(left), of_output(right)];
            let offset = self.blend(depth, n_points, sides, &mut sums[output * n_rows..][..n_rows]);
            self.merged.push((output, Expected::Pooled(offset)));
        }
        self.finished.truncate(start);
        self.finished.extend_from_slice(&self.merged);
        self.merged.clear();
    }

    /// Does [`Self::close`] for one output, and returns where in the pool the result is.
    #[inline(always)]
    fn blend(
        &mut self,
        depth: usize,
        n_points: usize,
        sides: [Expected; 2],
        sums: &mut [f64],
    ) -> usize {
        let (simd, width) = (self.simd, self.width);
        let blender = Blender {
            node: &self.path[depth],
            pulls: &self.pulls[depth * width..][..width],
            reaches: &self.reaches[depth * width..][..width],
            n_points,
        };
        match sides {
            [Expected::Constant(left), Expected::Constant(right)] => {
                let sides = [f64x8::splat(simd, left), f64x8::splat(simd, right)];
                let own = self.vacant.pop().unwrap_or(self.pool.len());
                if own == self.pool.len() {
                    self.pool.resize(own + width, self.reaches[0]);
                }
                blender.blend(&mut self.pool[own..], sums, |_, _, _| sides);
                own
            }
            [Expected::Pooled(own), Expected::Constant(right)] => {
                let right = f64x8::splat(simd, right);
                blender.blend(&mut self.pool[own..], sums, |left, _, _| [left, right]);
                own
            }
            [Expected::Constant(left), Expected::Pooled(own)] => {
                let left = f64x8::splat(simd, left);
                blender.blend(&mut self.pool[own..], sums, |right, _, _| [left, right]);
                own
            }
            [Expected::Pooled(own), Expected::Pooled(other)] => {
                let spans = [own..own + width, other..other + width];
                let [lefts, rights] =
                    self.pool.get_disjoint_mut(spans).expect("subtrees share no space");
                blender.blend(lefts, sums, |left, vector, point| [left, rights[vector][point]]);
                self.vacant.push(other);
                own
            }
        }
    }
}

/// What averaging the two subtrees of one split node needs.
struct Blender<'a, S: Simd> {
    node: &'a PathNode<S>,
    pulls: &'a [f64x8<S>],
    reaches: &'a [Lanes<S>],
    n_points: usize,
}

impl<S: Simd> Blender<'_, S> {
    /// `sides` gives the children's expectations from what `own` holds at a vector and point.
    #[inline(always)]
    fn blend(
        &self,
        own: &mut [Lanes<S>],
        sums: &mut [f64],
        sides: impl Fn(f64x8<S>, usize, usize) -> [f64x8<S>; 2],
    ) {
        let (known, credit) = (self.node.known.as_array(), self.node.credit.as_array());
        let (simd, share, width) = (self.node.known.simd, self.node.shares[1], self.pulls.len());
        let (own, sums) = (&mut own[..width], &mut sums.as_chunks_mut::<LANES>().0[..width]);
        for vector in 0..width {
            let (pull, reach, own) = (self.pulls[vector], &self.reaches[vector], &mut own[vector]);
            let mut integral = f64x8::splat(simd, 0.0);
            for point in 0..self.n_points.min(MAX_POINTS) {
                let [left, right] = sides(own[point], vector, point);
                let gap = right - left;
                own[point] = left + (pull * known[point] + share) * gap;
                integral += reach[point] * credit[point] * gap;
            }
            sums[vector] = (f64x8::load_array(simd, sums[vector]) + pull * integral).to_array();
        }
    }
}
