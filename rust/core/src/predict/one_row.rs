//! Takes one row down many stored trees at once, without branches.
//!
//! The steps of different trees are interleaved so that their loads overlap. Nodes are read without
//! bounds checks, which is sound because `TreeBuilder` makes every link the offset of a split node.
#![allow(unsafe_code)]

use crate::data::{Key, MISSING};
use crate::simd::prefetch;
use crate::tree::{SplitNode, Tree};

/// One row goes down this many trees at a time.
const TREES: usize = 128;
/// That many trees stay in the cache if each has up to this many split nodes.
const CACHED_SPLITS: usize = 128;

// A tree's index in its group is a `u8`.
const _: () = assert!(TREES <= 1 << u8::BITS);
// `step` subtracts this flag from a key, to turn the lowest key into the highest.
const _: () = assert!(SplitNode::MISSING_RIGHT == 1 && MISSING == Key::MIN);

/// Takes one step from the split node at word `at`, and returns whether the row goes right and the
/// link that it takes.
///
/// # Safety
/// `words` is a tree's first split node, and `at` its root or a link that this function returned,
/// which `TreeBuilder` makes the offset of a split node.
#[inline(always)]
unsafe fn step<const MASKS: bool>(
    words: *const u32,
    at: u32,
    key_of: impl Fn(usize) -> Key,
) -> (bool, u32) {
    // SAFETY: as the caller promises. `SplitNode` is aligned as `u32` is.
    let SplitNode { links: [left, right], tag, operand } =
        unsafe { *words.add(at as usize).cast::<SplitNode>() };
    let key = key_of((tag >> SplitNode::FLAG_BITS) as usize);
    // Missing is the lowest key. Taking 1 from both sides wraps it round to the highest.
    let wrap = Key::from(tag & SplitNode::MISSING_RIGHT);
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
fn is_branch_free(tree: &Tree) -> bool {
    tree.n_splits() > 0 && !tree.has_flag(SplitNode::LISTED)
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
        let (mut n_live, mut has_masks) = (0, false);
        let is_large = group[0].n_splits() > CACHED_SPLITS;
        for (index, tree) in group.iter().enumerate() {
            if is_branch_free(tree) & tree.orders().is_empty() {
                live[n_live] =
                    (tree.split_nodes().as_ptr().cast::<u32>(), tree.root_link(), index as u8);
                n_live += 1;
                has_masks |= tree.has_flag(SplitNode::MASK);
            } else {
                links[index] = tree.walk(tree.root(), key_of) as u32 * SplitNode::WORDS;
            }
        }
        // SAFETY: each entry has a tree's first split node, and its root.
        unsafe {
            match has_masks {
                true => walk::<true>(&mut live, n_live, is_large, key_of, &mut links),
                false => walk::<false>(&mut live, n_live, is_large, key_of, &mut links),
            }
        }
        for (tree, &link) in group.iter().zip(&links).filter(|_| is_large) {
            tree.leaves().prefetch_leaf(leaf_of(link) as usize);
        }
        for (index, &link) in links[..group.len()].iter().enumerate() {
            visit(first + index, leaf_of(link) as usize);
        }
    }
}

/// Takes the first `n_live` walks to their ends, and writes the word of each one's last link to its
/// index in `links`.
///
/// # Safety
/// Each of those has a tree's first split node, and its root. Unless `MASKS`, the tree has none.
#[inline(always)]
unsafe fn walk<const MASKS: bool>(
    live: &mut [(*const u32, u32, u8); TREES],
    mut n_live: usize,
    is_large: bool,
    key_of: impl Fn(usize) -> Key + Copy,
    links: &mut [u32; TREES],
) {
    while n_live > 0 {
        let mut n_kept = 0;
        for entry in 0..n_live.min(TREES) {
            let (words, at, index) = live[entry];
            // SAFETY: `at` is the root, as the caller promises, or a link.
            let (right, next) = unsafe { step::<MASKS>(words, at, key_of) };
            // In a large forest each node misses the cache, and all the trees can wait together.
            if is_large {
                prefetch(words.wrapping_add(next as usize));
                prefetch(words.wrapping_add((next + SplitNode::WORDS - 1) as usize));
            }
            links[usize::from(index) % TREES] = at + u32::from(right);
            live[n_kept % TREES] = (words, next, index);
            n_kept += usize::from(next != at);
        }
        n_live = n_kept;
    }
}
