//! The rows of the tree being grown. A node is a range of them, and a split reorders that range.
#![allow(unsafe_code)]

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::data::Rows;
use crate::lanes::{MAX_LANES, before, load, store};

/// A row's *tag* holds the number of times that it was drawn in this many low bits, and its class
/// in the bits above them.
pub const COUNT_BITS: u32 = 18;
pub const COUNT_MASK: u32 = (1 << COUNT_BITS) - 1;

/// No search pads a node by more rows than this.
pub const MOST_PADDING: usize = 128;

/// The number and the tag of each row. Rows start in class order and partitions are stable, so the
/// rows of one class are adjacent in every node.
#[derive(Debug, Default)]
pub struct NodeRows {
    /// Invariant: every element of `ids` and `spare_ids`, padding included, is below `bound`.
    /// `fill` checks what enters, and every other method only moves elements or writes 0.
    ids: Vec<u32>,
    spare_ids: Vec<u32>,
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

impl NodeRows {
    /// Starts a tree on these rows of a table of `n_rows`.
    pub fn fill(&mut self, ids: &[u32], tags: &[u32], n_rows: usize) {
        assert!((ids.iter().fold(0, |max, &id| id.max(max)) as usize) < n_rows);
        let len = ids.len() + MOST_PADDING + 2 * MAX_LANES;
        self.bound = n_rows;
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

    /// Copies a node's rows, and repeats its first row up to `len`, in whole vectors.
    #[inline(always)]
    pub fn pad<S: Simd>(&mut self, simd: S, range: Range<usize>, len: usize) {
        let (ids, padded) = (&self.ids[range.start..], &mut self.spare_ids[..]);
        let first = S::u32s::splat(simd, ids[0]);
        for at in (0..len).step_by(S::u32s::LEN) {
            store(before(simd, at, range.len()).select(load(simd, ids, at), first), padded, at);
        }
    }

    /// The rows that `pad` last copied. A partition overwrites them.
    #[inline(always)]
    pub fn padded(&self, len: usize) -> Rows<'_> {
        // SAFETY: the invariant on `spare_ids`.
        unsafe { Rows::new_unchecked(&self.spare_ids[..len], self.bound) }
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
    pub fn partition<S: Simd, const SIZE: usize>(
        &mut self,
        simd: S,
        range: Range<usize>,
        ranks: &[i32],
        last_left: i32,
    ) -> Sides {
        let (n_rows, lanes) = (range.len().min(SIZE), S::u32s::LEN);
        let (spare_ids, spare_tags) = (&mut self.spare_ids[..], &mut self.spare_tags[..]);
        let (ids, tags) = (&mut self.ids[range.start..], &mut self.tags[range.start..]);
        // Storing whole vectors overwrites the next node's first rows, so those are saved here.
        let following: [S::u32s; 2] = [load(simd, ids, n_rows), load(simd, tags, n_rows)];
        let (mut below, mut above) = (S::i32s::splat(simd, 0), S::i32s::splat(simd, i32::MAX));
        let (zero, mut balance) = (S::u32s::splat(simd, 0), S::u32s::splat(simd, 0));
        let (mut n_left, mut n_right) = (0, 0);
        macro_rules! move_rows {
            ($at:expr, $n_live:expr, $live:expr) => {{
                let rank: S::i32s = load(simd, ranks, $at);
                let (id, tag): (S::u32s, S::u32s) = (load(simd, ids, $at), load(simd, tags, $at));
                let (live, high) = ($live, rank.simd_gt(last_left));
                let (left, right) = (live & !high, live & high);
                below = below.max(left.select(rank, S::i32s::splat(simd, 0)));
                above = above.min(right.select(rank, S::i32s::splat(simd, i32::MAX)));
                balance +=
                    left.select(tag & COUNT_MASK, zero) - right.select(tag & COUNT_MASK, zero);
                store(id.compress(left), ids, n_left);
                store(tag.compress(left), tags, n_left);
                store(id.compress(right), spare_ids, n_right);
                store(tag.compress(right), spare_tags, n_right);
                let n_moved = right.to_bitmask().count_ones() as usize;
                (n_left, n_right) = (n_left + $n_live - n_moved, n_right + n_moved);
            }};
        }
        let last = (n_rows - 1).min(SIZE - 1) / lanes * lanes;
        for at in (0..last).step_by(lanes) {
            move_rows!(at, lanes, S::mask32s::splat(simd, true));
        }
        move_rows!(last, n_rows - last, before(simd, last, n_rows));
        for at in (0..if SIZE <= lanes { 1 } else { n_right }).step_by(lanes) {
            store::<S, S::u32s>(load(simd, spare_ids, at), ids, n_left + at);
            store::<S, S::u32s>(load(simd, spare_tags, at), tags, n_left + at);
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
    use crate::data::ANY_SIZE;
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
            let sides = run!(simd => rows.partition::<_, ANY_SIZE>(simd, start..start + n_rows, &ranks, last_left));
            prop_assert_eq!(sides.n_left, n_left);
            prop_assert_eq!(rows.ids(0..ids.len()).ids(), &expected[..]);
            prop_assert_eq!(&rows.tags_from(0)[..ids.len()], &expected[..]);
        }
    }
}
