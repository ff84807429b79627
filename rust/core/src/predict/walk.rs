//! The fast walk: many rows down one tree in its compact layout, without branches.
//!
//! All rows first take the tests of the tree's top together. From there, one pass fetches each
//! row's node and the next its short key, so no load waits for another. The rest of a step is done
//! in vectors, and rows that have arrived drop out every few steps.
//!
//! Nodes and keys are read without bounds checks. That is sound by the invariant of [`Compact`],
//! and because [`Walks::leaves_of_rows`] checks that the keys cover the rows and the features.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;

use crate::data::{SHORT_LIMIT, SHORT_MISSING, ShortKey};
use crate::lanes::{MAX_LANES, before, halves, lanes_of, load, store};
use crate::simd;
use crate::tree::{Compact, Tree};

/// The most rows that one call walks.
pub const TILE_ROWS: usize = 1024;
/// The keys of this many rows in one column lie side by side, as a *line*.
pub(super) const LINE: usize = 32;

/// Rows that have arrived leave the list after this many steps.
const STEPS: usize = 3;

/// The short keys of a few rows. For each [`LINE`] rows, there is a line of each column in turn.
#[derive(Clone, Copy, Debug)]
pub(super) struct ShortKeys<'a> {
    pub keys: &'a [ShortKey],
    pub n_columns: usize,
    /// Without missing values, a feature's two columns are the same, and only one is stored.
    pub has_missing: bool,
}

type List = [u32; TILE_ROWS + MAX_LANES];

/// The rows that have not arrived. The lanes after the last take row 0 down from node 0.
#[derive(Debug)]
#[repr(C, align(64))]
pub(super) struct Walks {
    rows: List,
    /// The index of each row's node, or, between the passes of a step, of its left child.
    nodes: List,
    thresholds: List,
    /// The index of the key that each row's node tests.
    keys: List,
    /// The rows that have arrived, and their leaves.
    arrived: List,
    leaves: List,
    /// For each row, a bit for each exit of the top that it cannot reach.
    ruled_out: List,
    /// The indices in these lists at which the short key equalled the threshold.
    undecided: Vec<usize>,
}

impl Default for Walks {
    fn default() -> Self {
        let [rows, nodes, thresholds, keys, arrived, leaves, ruled_out] = [[0; _]; _];
        Self { rows, nodes, thresholds, keys, arrived, leaves, ruled_out, undecided: Vec::new() }
    }
}

/// Where a link leads.
#[derive(Clone, Copy)]
struct Links {
    column_shift: u32,
    child_mask: u32,
    /// The distance from one line of a column to its next.
    line_pitch: u32,
}

impl Walks {
    /// Writes the leaf that each of `rows`, which ascend, reaches to `leaves[row]`. Where short keys do not
    /// decide, `goes_right` is asked about the stored split node and the row.
    pub fn leaves_of_rows(
        &mut self,
        (tree, compact): (&Tree, &Compact),
        keys: ShortKeys<'_>,
        rows: &[u16],
        goes_right: impl Fn(usize, usize) -> bool,
        leaves: &mut [u32; TILE_ROWS],
    ) {
        let (n_keys, line_pitch) = (keys.keys.len(), keys.n_columns * LINE);
        let n_rows = n_keys / line_pitch * LINE;
        let n_features = keys.n_columns >> u32::from(keys.has_missing);
        assert!(tree.features().last().is_some_and(|&last| (last as usize) < n_features));
        assert!(n_keys <= u32::MAX as usize && n_rows <= TILE_ROWS && rows.len() <= TILE_ROWS);
        let links = Links {
            column_shift: compact.child_bits() + u32::from(!keys.has_missing),
            child_mask: (1 << compact.child_bits()) - 1,
            line_pitch: line_pitch as u32,
        };
        simd::run!(simd => {
            let last_row = usize::from(rows.iter().fold(0, |max, &row| row.max(max)));
            assert!(last_row < n_rows);
            // The top tests every row, which does not pay if few of them are wanted.
            if 6 * rows.len() >= n_rows {
                let is_decided = self.test_top(simd, compact, keys, links.column_shift);
                if is_decided && compact.is_all_top() {
                    for at in (0..n_rows).step_by(lanes_of(simd)) {
                        store(trailing_ones(simd, &self.ruled_out, at), leaves, at);
                    }
                    return;
                }
            } else {
                self.ruled_out[..n_rows].fill(u32::MAX);
            }
            if last_row + 1 == rows.len() {
                let lines = self.nodes.as_chunks_mut::<8>().0.iter_mut().zip(self.ruled_out.as_chunks::<8>().0);
                for (nodes, ruled_out) in lines.take(rows.len().div_ceil(8)) {
                    for row in 0..8 {
                        nodes[row] = compact.exit(ruled_out[row]);
                    }
                }
            } else {
                for (node, &row) in self.nodes.iter_mut().zip(rows) {
                    *node = compact.exit(self.ruled_out[usize::from(row) % TILE_ROWS]);
                }
            }
            self.rows.iter_mut().zip(rows).for_each(|(own, &row)| *own = row.into());
            let (mut n_live, mut n_arrived) = (rows.len(), 0);
            self.nodes[n_live..][..MAX_LANES].fill(0);
            for step in (0..STEPS).cycle() {
                // SAFETY: every node is an exit, 0, or a link's child or its sibling. Every row is 0
                // or one of `rows`, whose keys the assertions above put in range for every column.
                unsafe {
                    if step == 0 {
                        n_live = self.fetch_nodes::<_, true>(simd, compact, links, n_live, &mut n_arrived);
                    } else {
                        self.fetch_nodes::<_, false>(simd, compact, links, n_live, &mut n_arrived);
                    }
                    if n_live == 0 {
                        break;
                    }
                    match compact.has_masks {
                        true => self.compare_keys::<_, true>(simd, keys.keys, n_live),
                        false => self.compare_keys::<_, false>(simd, keys.keys, n_live),
                    }
                }
                for index in self.undecided.drain(..) {
                    // Only a split node's threshold can equal a key, and the row has gone left.
                    let (left, row) = (&mut self.nodes[index], self.rows[index]);
                    *left += u32::from(goes_right(*left as usize / 2, row as usize));
                }
            }
            for (&row, &leaf) in self.arrived[..n_arrived].iter().zip(&self.leaves) {
                leaves[row as usize % TILE_ROWS] = leaf;
            }
        });
    }

    /// Fills `ruled_out`, and returns whether short keys decided every test. Rows for which they
    /// may not have are sent back to the root.
    #[inline(always)]
    fn test_top<S: Simd>(
        &mut self,
        simd: S,
        compact: &Compact,
        keys: ShortKeys<'_>,
        column_shift: u32,
    ) -> bool {
        let (lanes, zero, mut is_decided) = (S::i32s::LEN, S::u32s::splat(simd, 0), true);
        let all_lines = keys.keys.as_chunks::<LINE>().0.chunks_exact(keys.n_columns);
        for (lines, ruled_out) in all_lines.zip(self.ruled_out.as_chunks_mut::<LINE>().0) {
            let (mut exits, mut undecided) = ([zero; LINE / 4], S::mask32s::splat(simd, false));
            let (thresholds, masks) = compact.top();
            for top in thresholds {
                let line = &lines[(top.node.link() >> column_shift) as usize];
                let left_exits = S::u32s::splat(simd, top.left_exits);
                for (index, exits) in exits[..LINE / lanes].iter_mut().enumerate() {
                    let keys: S::i32s = load(simd, line, index * lanes);
                    *exits |= keys.simd_gt(top.node.threshold()).select(left_exits, zero);
                    undecided |= keys.simd_eq(top.node.threshold());
                }
            }
            for top in masks {
                let line = &lines[(top.node.link() >> column_shift) as usize];
                let left_exits = S::u32s::splat(simd, top.left_exits);
                for (index, exits) in exits[..LINE / lanes].iter_mut().enumerate() {
                    let bits = load::<S, S::i32s>(simd, line, index * lanes) & top.node.threshold();
                    *exits |= bits.simd_eq(0).select(zero, left_exits);
                }
            }
            for (index, &exits) in exits[..LINE / lanes].iter().enumerate() {
                store(undecided.select(!zero, exits), ruled_out, index * lanes);
            }
            is_decided &= undecided.all_false();
        }
        is_decided
    }

    /// Fetches the nodes of the first `n_live` rows. If `DROPS`, those at a leaf are moved to
    /// `arrived`. Returns how many remain.
    ///
    /// # Safety
    /// Up to a whole vector, `self.nodes` holds indices of the nodes of `compact`.
    #[inline(always)]
    unsafe fn fetch_nodes<S: Simd, const DROPS: bool>(
        &mut self,
        simd: S,
        compact: &Compact,
        links: Links,
        n_live: usize,
        n_arrived: &mut usize,
    ) -> usize {
        let (nodes, mut n_kept) = (compact.nodes().as_ptr(), 0);
        for at in (0..n_live.min(TILE_ROWS)).step_by(S::u32s::LEN) {
            let indices = &self.nodes[at..at + S::u32s::LEN];
            // SAFETY: as the caller promises.
            let node = |lane: usize| unsafe {
                (&raw const (*nodes.add(indices[lane] as usize)).0).read_volatile()
            };
            let (low, high) = (
                S::u64s::from_fn(simd, node),
                S::u64s::from_fn(simd, |lane| node(S::u64s::LEN + lane)),
            );
            let [mut threshold, mut link] = halves::<S>(low, high);
            let (mut row, mut to): (S::u32s, _) = (load(simd, &self.rows, at), at);
            if DROPS {
                let (live, is_split) =
                    (before(simd, at, n_live), threshold.cast_signed().simd_lt(SHORT_LIMIT));
                let (stays, arrives) = (live & is_split, live & !is_split);
                store(row.compress(arrives), &mut self.arrived, TILE_ROWS.min(*n_arrived));
                store(
                    threshold.compress(arrives) - SHORT_LIMIT as u32,
                    &mut self.leaves,
                    TILE_ROWS.min(*n_arrived),
                );
                *n_arrived += arrives.to_bitmask().count_ones() as usize;
                (row, threshold, link) =
                    (row.compress(stays), threshold.compress(stays), link.compress(stays));
                to = TILE_ROWS.min(n_kept);
                n_kept += stays.to_bitmask().count_ones() as usize;
                store(row, &mut self.rows, to);
            }
            let line = (row >> LINE.ilog2()) * links.line_pitch
                + (link >> links.column_shift << LINE.ilog2());
            store(line + (row & (LINE as u32 - 1)), &mut self.keys, to);
            store(threshold, &mut self.thresholds, to);
            store(link & links.child_mask, &mut self.nodes, to);
        }
        if DROPS {
            // The lanes after the last row go left from a leaf's threshold, to node 0.
            for (list, value) in [
                (&mut self.rows, 0),
                (&mut self.keys, 0),
                (&mut self.nodes, 0),
                (&mut self.thresholds, SHORT_LIMIT as u32),
            ] {
                store(S::u32s::splat(simd, value), list, n_kept);
            }
        }
        n_kept
    }

    /// Moves each of the first `n_live` rows to its node's right child, if its key is above the
    /// threshold or in the mask.
    ///
    /// # Safety
    /// Up to a whole vector, `self.keys` holds indices of `keys`.
    #[inline(always)]
    unsafe fn compare_keys<S: Simd, const HAS_MASKS: bool>(
        &mut self,
        simd: S,
        keys: &[ShortKey],
        n_live: usize,
    ) {
        for at in (0..n_live.min(TILE_ROWS)).step_by(S::u32s::LEN) {
            let indices = &self.keys[at..at + S::u32s::LEN];
            // SAFETY: as the caller promises. The reads here and above are volatile only to keep the
            // compiler from using vector gathers, which are slower.
            let key = S::i32s::from_fn(simd, |lane| unsafe {
                keys.as_ptr().add(indices[lane] as usize).read_volatile()
            });
            let threshold = load::<S, S::u32s>(simd, &self.thresholds, at).cast_signed();
            let left: S::u32s = load(simd, &self.nodes, at);
            let mut goes_right = key.simd_gt(threshold);
            if HAS_MASKS {
                let has_mask = key.simd_lt(SHORT_MISSING[0]) & threshold.simd_lt(SHORT_LIMIT);
                goes_right |= has_mask & !(key & threshold).simd_eq(0);
            }
            store(goes_right.select(left + 1, left), &mut self.nodes, at);
            let mut undecided = key.simd_eq(threshold).to_bitmask();
            while undecided != 0 {
                self.undecided.push(at + undecided.trailing_zeros() as usize);
                undecided &= undecided - 1;
            }
        }
    }
}

#[inline(always)]
fn trailing_ones<S: Simd>(simd: S, words: &[u32], at: usize) -> S::u32s {
    let words: S::u32s = load(simd, words, at);
    (words & !(words + 1)).count_ones()
}
