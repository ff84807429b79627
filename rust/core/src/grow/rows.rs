//! The rows of the tree being grown. A node is a range of them, and a split reorders that range.
#![allow(unsafe_code)]

use std::ops::Range;

use fearless_simd::prelude::*;

use super::lanes::{MAX_LANES, before, load, store};
use crate::data::Rows;

/// A row's *tag* holds the number of times that it was drawn in this many low bits, and its class
/// in the bits above them.
pub const COUNT_BITS: u32 = 18;
pub const COUNT_MASK: u32 = (1 << COUNT_BITS) - 1;

/// Nodes up to this size are searched without a histogram.
pub const SMALL: usize = 64;

/// The number and the tag of each row. Rows start in class order and partitions are stable, so the
/// rows of one class are adjacent in every node.
#[derive(Debug)]
pub struct NodeRows {
    /// Invariant: every element of `ids`, `spare_ids` and `padded`, padding included, is below
    /// `bound`. `fill` checks what enters, and every other method only moves elements or writes 0.
    ids: Vec<u32>,
    spare_ids: Vec<u32>,
    padded: [u32; SMALL],
    bound: usize,
    tags: Vec<u32>,
    spare_tags: Vec<u32>,
}

/// The two sides of a node that has been partitioned.
#[derive(Clone, Copy, Debug)]
pub struct Sides {
    pub n_left: usize,
    /// The highest rank on the left, and the lowest on the right.
    pub neighbours: [i32; 2],
    /// Whether the left side has more draws.
    pub left_heavier: bool,
}

impl Default for NodeRows {
    fn default() -> Self {
        Self {
            ids: Vec::new(),
            spare_ids: Vec::new(),
            padded: [0; SMALL],
            bound: 1,
            tags: Vec::new(),
            spare_tags: Vec::new(),
        }
    }
}

impl NodeRows {
    /// Starts a tree on these rows of a table of `n_rows`.
    pub fn fill(&mut self, ids: &[u32], tags: &[u32], n_rows: usize) {
        assert!((ids.iter().fold(0, |max, &id| id.max(max)) as usize) < n_rows);
        let len = ids.len() + SMALL + 2 * MAX_LANES;
        self.bound = n_rows;
        self.padded.fill(0);
        let buffers = [
            (&mut self.ids, ids),
            (&mut self.tags, tags),
            (&mut self.spare_ids, &[]),
            (&mut self.spare_tags, &[]),
        ];
        for (buffer, contents) in buffers {
            buffer.clear();
            buffer.extend_from_slice(contents);
            buffer.resize(len, 0);
        }
    }

    #[inline(always)]
    pub fn ids(&self, range: Range<usize>) -> Rows<'_> {
        // SAFETY: the invariant on `ids`.
        unsafe { Rows::new_unchecked(&self.ids[range], self.bound) }
    }

    /// The tags from `start` on, with padding after the last.
    #[inline(always)]
    pub fn tags_from(&self, start: usize) -> &[u32] {
        &self.tags[start..]
    }

    /// Copies a small node's rows, and repeats its first row up to `len`.
    #[inline(always)]
    pub fn pad<S: Simd>(&mut self, simd: S, range: Range<usize>, len: usize) {
        let first = S::u32s::splat(simd, self.ids[range.start]);
        for at in (0..len).step_by(S::u32s::LEN) {
            let ids = before(simd, at, range.len())
                .select(load(simd, &self.ids, range.start + at), first);
            store(ids, &mut self.padded, at);
        }
    }

    /// The rows that `pad` last copied.
    #[inline(always)]
    pub fn padded(&self, len: usize) -> Rows<'_> {
        // SAFETY: the invariant on `padded`.
        unsafe { Rows::new_unchecked(&self.padded[..len], self.bound) }
    }

    /// Puts the two rows at `start` in the order of their ranks.
    #[inline(always)]
    pub fn partition_pair(&mut self, start: usize, ranks: [i32; 2]) -> Sides {
        let first = usize::from(ranks[0] > ranks[1]);
        for pair in [&mut self.ids[start..start + 2], &mut self.tags[start..start + 2]] {
            (pair[0], pair[1]) = (pair[first], pair[1 - first]);
        }
        let left_heavier = self.tags[start] & COUNT_MASK > self.tags[start + 1] & COUNT_MASK;
        Sides { n_left: 1, neighbours: [ranks[first], ranks[1 - first]], left_heavier }
    }

    /// Moves the rows of `range` whose rank is at most `last_left` before the others, in order.
    #[inline(always)]
    pub fn partition<S: Simd>(
        &mut self,
        simd: S,
        range: Range<usize>,
        ranks: &[i32],
        last_left: i32,
    ) -> Sides {
        let (n_rows, lanes) = (range.len(), S::u32s::LEN);
        let (ids, tags) = (&mut self.ids[range.start..], &mut self.tags[range.start..]);
        // Storing whole vectors overwrites the next node's first rows, so those are saved here.
        let following: [S::u32s; 2] = [load(simd, ids, n_rows), load(simd, tags, n_rows)];
        let (mut below, mut above) = (S::i32s::splat(simd, 0), S::i32s::splat(simd, i32::MAX));
        let (zero, mut balance) = (S::u32s::splat(simd, 0), S::u32s::splat(simd, 0));
        let (mut n_left, mut n_right) = (0, 0);
        for at in (0..n_rows).step_by(lanes) {
            let rank: S::i32s = load(simd, ranks, at);
            let (id, tag): (S::u32s, S::u32s) = (load(simd, ids, at), load(simd, tags, at));
            let (live, low) = (before(simd, at, n_rows), rank.simd_le(last_left));
            let (left, right) = (live & low, live & !low);
            below = left.select(below.max(rank), below);
            above = right.select(above.min(rank), above);
            balance += left.select(tag & COUNT_MASK, zero) - right.select(tag & COUNT_MASK, zero);
            store(id.compress(left), ids, n_left);
            store(tag.compress(left), tags, n_left);
            store(id.compress(right), &mut self.spare_ids, n_right);
            store(tag.compress(right), &mut self.spare_tags, n_right);
            n_left += left.to_bitmask().count_ones() as usize;
            n_right += right.to_bitmask().count_ones() as usize;
        }
        for at in (0..n_right).step_by(lanes) {
            store::<S, S::u32s>(load(simd, &self.spare_ids, at), ids, n_left + at);
            store::<S, S::u32s>(load(simd, &self.spare_tags, at), tags, n_left + at);
        }
        store(following[0], ids, n_rows);
        store(following[1], tags, n_rows);
        Sides {
            n_left,
            neighbours: [below.reduce_max(), above.reduce_min()],
            left_heavier: balance.reduce_sum() as i32 > 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::simd::run;

    proptest! {
        #[test]
        fn partition_is_stable_and_leaves_other_nodes_alone(mut ranks in prop::collection::vec(0..9, 1..90), last_left in 0..9) {
            let (start, n_rows) = (3, ranks.len());
            let ids: Vec<u32> = (0..n_rows as u32 + 30).collect();
            let mut expected = ids.clone();
            expected[start..start + n_rows].sort_by_key(|&id| ranks[id as usize - start] > last_left);
            let n_left = ranks.iter().filter(|&&rank| rank <= last_left).count();
            ranks.resize(n_rows + MAX_LANES, 0);

            let mut rows = NodeRows::default();
            rows.fill(&ids, &ids, ids.len());
            let sides = run!(simd => rows.partition(simd, start..start + n_rows, &ranks, last_left));
            prop_assert_eq!(sides.n_left, n_left);
            prop_assert_eq!(rows.ids(0..ids.len()).ids(), &expected[..]);
            prop_assert_eq!(&rows.tags_from(0)[..ids.len()], &expected[..]);
        }
    }
}
