//! The fast walk: many rows down one tree, or one row down many trees, without branches.
//!
//! A step reads a split node, compares a key, and follows a link. Steps of different rows are
//! interleaved so that their loads overlap, and rows that have arrived drop out every few steps.
#![allow(unsafe_code)]

use super::Tree;
use super::stored::SplitNode;
use crate::data::Key;
use crate::simd;

/// The most rows that one call walks.
pub const TILE_ROWS: usize = 1024;

/// A tree of more split nodes than this spills from the fastest cache, and is worth prefetching.
const CACHED_SPLITS: usize = 2000;
/// Rows are stepped this many at a time.
const GROUP: usize = 4;
/// Rows that have arrived leave the list after this many steps.
const PASSES: usize = 4;

/// Keys of a few rows: that of feature `f` and row `r` is `keys[f * stride + r]`. A feature
/// that the tree has a [`super::LevelOrder`] for holds positions in place of its keys.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Keys<'a> {
    pub keys: &'a [Key],
    pub stride: usize,
    pub has_missing: bool,
}

/// One step from the split node at word `at`. Returns whether the row goes right, and the link taken.
///
/// # Safety
/// `words` is a tree's first split node, and `at` its root or a link that this function returned,
/// which `TreeBuilder` makes the offset of a split node.
#[inline(always)]
unsafe fn step<const MISSING: bool, const MASKS: bool>(
    words: *const u32,
    at: u32,
    key_of: impl Fn(usize) -> Key,
) -> (bool, u32) {
    // SAFETY: as the caller promises. `SplitNode` is aligned as `u32` is.
    let SplitNode { links: [left, right], tag, operand } =
        unsafe { *words.add(at as usize).cast::<SplitNode>() };
    let key = key_of((tag >> SplitNode::FLAG_BITS) as usize);
    // Missing is the lowest key. Taking 1 from both sides wraps it round to the highest.
    let wrap = if MISSING { Key::from(tag & SplitNode::MISSING_RIGHT) } else { 0 };
    let (mut value, mut threshold) = (key.wrapping_sub(wrap), operand.wrapping_sub(wrap));
    if MASKS {
        // All ones in a split node with a mask, whose bit for the key is then compared with 0.
        let is_mask = Key::from((tag << (31 - SplitNode::MASK.ilog2())) as i32 >> 31);
        value ^= (value ^ (operand.wrapping_shr(key as u32) & 1)) & is_mask;
        threshold &= !is_mask;
    }
    (value > threshold, std::hint::select_unpredictable(value > threshold, right, left))
}

/// The leaf that the link at this word stands for.
#[inline(always)]
fn leaf_of(link: u32) -> u32 {
    link / SplitNode::WORDS + link % SplitNode::WORDS
}

impl Tree {
    /// Whether the fast walk applies.
    pub(crate) fn is_branch_free(&self) -> bool {
        !self.split_nodes.is_empty() && self.flags & SplitNode::LISTED == 0
    }

    /// Asks for the whole tree if so many rows are about to visit much of it.
    pub(crate) fn prefetch_for(&self, n_rows: usize) {
        if 16 * n_rows >= self.split_nodes.len() {
            simd::prefetch_all(&self.split_nodes);
            self.leaves.prefetch();
        }
    }

    fn reads_within(&self, n_keys: usize, stride: usize) -> bool {
        self.features.last().is_some_and(|&last| (last as usize + 1) * stride <= n_keys)
    }

    /// Writes the leaf that each of `rows` reaches to `leaves[row]`.
    pub(crate) fn leaves_of_rows(
        &self,
        keys: Keys<'_>,
        rows: &[u16],
        leaves: &mut [u32; TILE_ROWS],
    ) {
        assert!(
            self.is_branch_free()
                && self.reads_within(keys.keys.len(), keys.stride)
                && rows.len() <= TILE_ROWS
        );
        assert!(usize::from(rows.iter().fold(0, |max, &row| row.max(max))) < keys.stride);
        // SAFETY: the tree has split nodes, and the assertions above put every key it reads in range.
        unsafe {
            match (keys.has_missing, self.flags & SplitNode::MASK != 0) {
                (false, false) => self.walk_rows::<false, false>(keys, rows, leaves),
                (true, false) => self.walk_rows::<true, false>(keys, rows, leaves),
                (false, true) => self.walk_rows::<false, true>(keys, rows, leaves),
                (true, true) => self.walk_rows::<true, true>(keys, rows, leaves),
            }
        }
        simd::run!(_ => leaves[..keys.stride.min(TILE_ROWS)].iter_mut().for_each(|leaf| *leaf = leaf_of(*leaf)));
    }

    /// # Safety
    /// As for [`Self::walk_rows_with`].
    #[inline(always)]
    unsafe fn walk_rows<const MISSING: bool, const MASKS: bool>(
        &self,
        keys: Keys<'_>,
        rows: &[u16],
        links: &mut [u32; TILE_ROWS],
    ) {
        // SAFETY: as the caller promises.
        simd::run!(_ => unsafe {
            match self.split_nodes.len() > CACHED_SPLITS {
                true => self.walk_rows_with::<MISSING, MASKS, true>(keys, rows, links),
                false => self.walk_rows_with::<MISSING, MASKS, false>(keys, rows, links),
            }
        });
    }

    /// Writes the word of each row's last link to `links[row]`.
    ///
    /// # Safety
    /// The tree has a split node, and `keys` holds each of `rows` for each of the tree's features.
    #[inline(always)]
    unsafe fn walk_rows_with<const MISSING: bool, const MASKS: bool, const PREFETCH: bool>(
        &self,
        keys: Keys<'_>,
        rows: &[u16],
        links: &mut [u32; TILE_ROWS],
    ) {
        let (words, first_key, stride) =
            (self.split_nodes.as_ptr().cast::<u32>(), keys.keys.as_ptr(), keys.stride);
        let advance = |at: u32, row: u16| {
            // SAFETY: `at` is the root or a link, and `row` is 0 or one of `rows`. The read is
            // volatile only to keep the compiler from using vector gathers, which are slower.
            let (right, next) = unsafe {
                step::<MISSING, MASKS>(words, at, |feature| {
                    first_key.add(row.into()).add(feature * stride).read_volatile()
                })
            };
            if PREFETCH {
                simd::prefetch(words.wrapping_add(next as usize + 2));
            }
            (right, next)
        };
        // Entries past the live ones are stale but sound, so a last group need not be full.
        let (mut live_rows, mut live_nodes) = ([0; TILE_ROWS], [self.root; TILE_ROWS]);
        live_rows[..rows.len()].copy_from_slice(rows);
        let mut n_live = rows.len();
        while n_live > 0 {
            for _ in 1..PASSES {
                let groups =
                    live_nodes.as_chunks_mut::<GROUP>().0[..n_live.div_ceil(GROUP)].iter_mut();
                for (split_nodes, rows) in groups.zip(live_rows.as_chunks::<GROUP>().0) {
                    for lane in 0..GROUP {
                        split_nodes[lane] = advance(split_nodes[lane], rows[lane]).1;
                    }
                }
            }
            let mut n_kept = 0;
            for index in 0..n_live.min(TILE_ROWS) {
                let (at, row) = (live_nodes[index], live_rows[index]);
                let (right, next) = advance(at, row);
                links[usize::from(row) % TILE_ROWS] = at + u32::from(right);
                (live_rows[n_kept % TILE_ROWS], live_nodes[n_kept % TILE_ROWS]) = (row, next);
                n_kept += usize::from(next != at);
            }
            n_live = n_kept;
        }
    }
}

/// Passes the leaf that one row reaches in each tree to `visit`, in the order of the trees.
#[inline(always)]
pub(crate) fn leaves_of_row(
    trees: &[Tree],
    key_of: impl Fn(usize) -> Key + Copy,
    mut visit: impl FnMut(&Tree, usize),
) {
    const TREES: usize = 128;
    for group in trees.chunks(TREES) {
        let mut live = [(std::ptr::null(), 0, 0u8); TREES];
        let mut links = [0; TREES];
        let mut n_live = 0;
        for (index, tree) in group.iter().enumerate() {
            if tree.is_branch_free() & tree.orders.is_empty() {
                live[n_live] = (tree.split_nodes.as_ptr().cast::<u32>(), tree.root, index as u8);
                n_live += 1;
            } else {
                links[index] = tree.walk(tree.root(), key_of) as u32 * SplitNode::WORDS;
            }
        }
        while n_live > 0 {
            let mut n_kept = 0;
            for entry in 0..n_live.min(TREES) {
                let (words, at, index) = live[entry];
                // SAFETY: `words` is a tree's first split node, and `at` its root or a link.
                let (right, next) = unsafe { step::<true, true>(words, at, key_of) };
                links[usize::from(index) % TREES] = at + u32::from(right);
                live[n_kept % TREES] = (words, next, index);
                n_kept += usize::from(next != at);
            }
            n_live = n_kept;
        }
        group.iter().zip(links).for_each(|(tree, link)| visit(tree, leaf_of(link) as usize));
    }
}
