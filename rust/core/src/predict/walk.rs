//! The fast walk: many rows down one tree, or one row down many trees, without branches.
//!
//! A step reads a split node, compares a key, and follows a link. The steps of different rows are
//! interleaved so that their loads overlap, and rows that have arrived drop out every few steps.
//!
//! Nodes and keys are read without bounds checks. That is sound because `TreeBuilder` makes every
//! link the offset of a split node and lists every feature that a node reads, and because
//! [`leaves_of_rows`] checks that the keys cover those features.
#![allow(unsafe_code)]

use crate::data::{Key, MISSING};
use crate::simd;
use crate::tree::{SplitNode, Tree};

/// The most rows that one call walks.
pub const TILE_ROWS: usize = 1024;

/// A tree of more split nodes than this spills from the fastest cache, and is worth prefetching.
const CACHED_SPLITS: usize = 2000;
/// Rows are stepped this many at a time.
const GROUP: usize = 4;
/// Rows that have arrived leave the list after this many steps.
const PASSES: usize = 4;
/// One row goes down this many trees at a time.
const TREES: usize = 128;

// A row's index in a tile is a `u16`, and a tree's index in its group is a `u8`.
const _: () = assert!(TILE_ROWS <= 1 << u16::BITS && TREES <= 1 << u8::BITS);
// The lists of live rows divide into whole groups.
const _: () = assert!(TILE_ROWS.is_multiple_of(GROUP));
// `step` subtracts this flag from a key, to turn the lowest key into the highest.
const _: () = assert!(SplitNode::MISSING_RIGHT == 1 && MISSING == Key::MIN);

/// The keys of a few rows. The key of feature `f` in row `r` is `keys[f * stride + r]`. If the
/// tree has a level order for a feature, that feature holds positions instead of keys.
#[derive(Clone, Copy, Debug)]
pub(super) struct Keys<'a> {
    pub keys: &'a [Key],
    pub stride: usize,
    pub has_missing: bool,
}

/// Takes one step from the split node at word `at`, and returns whether the row goes right and the
/// link that it takes.
///
/// # Safety
/// `words` is a tree's first split node, and `at` its root or a link that this function returned,
/// which `TreeBuilder` makes the offset of a split node.
#[inline(always)]
unsafe fn step<const HAS_MISSING: bool, const MASKS: bool>(
    words: *const u32,
    at: u32,
    key_of: impl Fn(usize) -> Key,
) -> (bool, u32) {
    // SAFETY: as the caller promises. `SplitNode` is aligned as `u32` is.
    let SplitNode { links: [left, right], tag, operand } =
        unsafe { *words.add(at as usize).cast::<SplitNode>() };
    let key = key_of((tag >> SplitNode::FLAG_BITS) as usize);
    // Missing is the lowest key. Taking 1 from both sides wraps it round to the highest.
    let wrap = if HAS_MISSING { Key::from(tag & SplitNode::MISSING_RIGHT) } else { 0 };
    let (mut value, mut threshold) = (key.wrapping_sub(wrap), operand.wrapping_sub(wrap));
    if MASKS {
        // If the node has a mask, `is_mask` is all ones, and the key's bit is compared with 0.
        let is_mask = Key::from((tag << (31 - SplitNode::MASK.ilog2())) as i32 >> 31);
        value ^= (value ^ (operand.wrapping_shr(key as u32) & 1)) & is_mask;
        threshold &= !is_mask;
    }
    (value > threshold, std::hint::select_unpredictable(value > threshold, right, left))
}

/// The leaf at which a walk ended. `link` is the offset of its last split node, plus 1 if it went
/// right: split node `i` has leaf `i` on its left and leaf `i + 1` on its right.
#[inline(always)]
fn leaf_of(link: u32) -> u32 {
    link / SplitNode::WORDS + link % SplitNode::WORDS
}

/// Whether the fast walk applies. It needs a split node, and cannot search a list of levels.
pub(super) fn is_branch_free(tree: &Tree) -> bool {
    tree.n_splits() > 0 && !tree.has_flag(SplitNode::LISTED)
}

/// Fetches the whole tree into the cache, if `n_rows` are enough to visit much of it.
pub(crate) fn prefetch(tree: &Tree, n_rows: usize) {
    if 16 * n_rows >= tree.n_splits() {
        simd::prefetch_all(tree.split_nodes());
        tree.leaves().prefetch();
    }
}

fn reads_within(tree: &Tree, n_keys: usize, stride: usize) -> bool {
    tree.features().last().is_some_and(|&last| (last as usize + 1) * stride <= n_keys)
}

/// Writes the leaf that each of `rows` reaches to `leaves[row]`.
pub(super) fn leaves_of_rows(
    tree: &Tree,
    keys: Keys<'_>,
    rows: &[u16],
    leaves: &mut [u32; TILE_ROWS],
) {
    assert!(
        is_branch_free(tree)
            && reads_within(tree, keys.keys.len(), keys.stride)
            && rows.len() <= TILE_ROWS
    );
    assert!(usize::from(rows.iter().fold(0, |max, &row| row.max(max))) < keys.stride);
    // SAFETY: the tree has split nodes, and the assertions above put every key it reads in range.
    unsafe {
        match (keys.has_missing, tree.has_flag(SplitNode::MASK)) {
            (false, false) => walk_rows::<false, false>(tree, keys, rows, leaves),
            (true, false) => walk_rows::<true, false>(tree, keys, rows, leaves),
            (false, true) => walk_rows::<false, true>(tree, keys, rows, leaves),
            (true, true) => walk_rows::<true, true>(tree, keys, rows, leaves),
        }
    }
    simd::run!(_ => leaves[..keys.stride.min(TILE_ROWS)].iter_mut().for_each(|leaf| *leaf = leaf_of(*leaf)));
}

/// # Safety
/// As for [`walk_rows_with`].
#[inline(always)]
unsafe fn walk_rows<const HAS_MISSING: bool, const MASKS: bool>(
    tree: &Tree,
    keys: Keys<'_>,
    rows: &[u16],
    links: &mut [u32; TILE_ROWS],
) {
    // SAFETY: as the caller promises.
    simd::run!(_ => unsafe {
        match tree.n_splits() > CACHED_SPLITS {
            true => walk_rows_with::<HAS_MISSING, MASKS, true>(tree, keys, rows, links),
            false => walk_rows_with::<HAS_MISSING, MASKS, false>(tree, keys, rows, links),
        }
    });
}

/// Writes the word of each row's last link to `links[row]`.
///
/// # Safety
/// The tree has a split node, and `keys` holds each of `rows` for each of the tree's features.
#[inline(always)]
unsafe fn walk_rows_with<const HAS_MISSING: bool, const MASKS: bool, const PREFETCH: bool>(
    tree: &Tree,
    keys: Keys<'_>,
    rows: &[u16],
    links: &mut [u32; TILE_ROWS],
) {
    let (words, first_key, stride) =
        (tree.split_nodes().as_ptr().cast::<u32>(), keys.keys.as_ptr(), keys.stride);
    let advance = |at: u32, row: u16| {
        // SAFETY: `at` is the root or a link, and `row` is 0 or one of `rows`. The read is
        // volatile only to keep the compiler from using vector gathers, which are slower.
        let (right, next) = unsafe {
            step::<HAS_MISSING, MASKS>(words, at, |feature| {
                first_key.add(row.into()).add(feature * stride).read_volatile()
            })
        };
        if PREFETCH {
            simd::prefetch(words.wrapping_add(next as usize + 2));
        }
        (right, next)
    };
    // A row is live until it reaches a leaf. Entries past the live ones are stale but still valid
    // rows and links, so the last group need not be full.
    let (mut live_rows, mut live_nodes) = ([0; TILE_ROWS], [tree.root_link(); TILE_ROWS]);
    live_rows[..rows.len()].copy_from_slice(rows);
    let mut n_live = rows.len();
    while n_live > 0 {
        for _ in 1..PASSES {
            let groups = live_nodes.as_chunks_mut::<GROUP>().0[..n_live.div_ceil(GROUP)].iter_mut();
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

/// Calls `visit` with the index of each tree, in order, and the leaf that one row reaches in it.
#[inline(always)]
pub(super) fn leaves_of_row(
    trees: &[Tree],
    key_of: impl Fn(usize) -> Key + Copy,
    mut visit: impl FnMut(usize, usize),
) {
    for (first, group) in (0..).step_by(TREES).zip(trees.chunks(TREES)) {
        let mut live = [(std::ptr::null(), 0, 0u8); TREES];
        let mut links = [0; TREES];
        let mut n_live = 0;
        for (index, tree) in group.iter().enumerate() {
            if is_branch_free(tree) & tree.orders().is_empty() {
                live[n_live] =
                    (tree.split_nodes().as_ptr().cast::<u32>(), tree.root_link(), index as u8);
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
        for (index, &link) in links[..group.len()].iter().enumerate() {
            visit(first + index, leaf_of(link) as usize);
        }
    }
}
