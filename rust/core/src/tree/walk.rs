//! The fast walk: many rows down one tree, or one row down many trees, without branches.
//!
//! A step reads a fork, compares a key, and follows a link. Steps of different rows are
//! interleaved so that their loads overlap, and rows that have arrived drop out every few steps.
#![allow(unsafe_code)]

use super::Tree;
use super::stored::Fork;
use crate::data::Key;

/// The most rows that one call walks.
pub const TILE_ROWS: usize = 256;

/// A row takes this many steps in a pass, and leaves the list after every so many passes.
const STEPS: usize = 2;
const PASSES: usize = 2;

/// Keys of a few rows: that of feature `f` and row `r` is `keys[f * stride + r]`. A feature
/// that the tree has a [`super::LevelOrder`] for holds positions in place of its keys.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Keys<'a> {
    pub keys: &'a [Key],
    pub stride: usize,
    pub has_missing: bool,
}

/// One step from the fork at word `at`. Returns the word that holds the link taken, and the link.
///
/// # Safety
/// `words` is a tree's first fork, and `at` its root or a link that this function returned,
/// which `TreeBuilder` makes the offset of a fork.
#[inline(always)]
unsafe fn step<const MISSING: bool, const MASKS: bool>(
    words: *const u32,
    at: u32,
    key_of: impl Fn(usize) -> Key,
) -> (u32, u32) {
    // SAFETY: as the caller promises. `Fork` is aligned as `u32` is.
    let Fork { tag, operand, .. } = unsafe { *words.add(at as usize).cast::<Fork>() };
    let key = key_of((tag >> Fork::FLAG_BITS) as usize);
    // Missing is the lowest key. Taking 1 from both sides wraps it round to the highest.
    let wrap = if MISSING { Key::from(tag & Fork::MISSING_RIGHT) } else { 0 };
    let above = usize::from(key.wrapping_sub(wrap) > operand.wrapping_sub(wrap));
    let listed = (operand as u64).wrapping_shr(key as u32) as usize & 1;
    let word = at as usize
        + std::hint::select_unpredictable(MASKS && tag & Fork::MASK != 0, listed, above);
    // SAFETY: the links are the fork's first two words.
    (word as u32, unsafe { *words.add(word) })
}

/// The leaf that the link at this word stands for.
#[inline(always)]
fn leaf_of(link: u32) -> u32 {
    link / Fork::WORDS + link % Fork::WORDS
}

impl Tree {
    /// Whether the fast walk applies.
    pub(crate) fn is_branch_free(&self) -> bool {
        !self.forks.is_empty() && self.flags & Fork::LISTED == 0
    }

    fn reads_within(&self, n_keys: usize, stride: usize) -> bool {
        self.features.last().is_none_or(|&last| (last as usize + 1) * stride <= n_keys)
    }

    /// Writes the leaf that each of `rows` reaches to `leaves[row]`.
    pub(crate) fn leaves_of_rows(
        &self,
        keys: Keys<'_>,
        rows: &[u8],
        leaves: &mut [u32; TILE_ROWS],
    ) {
        assert!(
            self.is_branch_free()
                && self.reads_within(keys.keys.len(), keys.stride)
                && rows.len() <= TILE_ROWS
        );
        assert!(usize::from(rows.iter().fold(0, |max, &row| row.max(max))) < keys.stride);
        // SAFETY: the tree has forks, and the assertions above put every key it reads in range.
        unsafe {
            match (keys.has_missing, self.flags & Fork::MASK != 0) {
                (false, false) => self.walk_rows::<false, false>(keys, rows, leaves),
                (true, false) => self.walk_rows::<true, false>(keys, rows, leaves),
                (false, true) => self.walk_rows::<false, true>(keys, rows, leaves),
                (true, true) => self.walk_rows::<true, true>(keys, rows, leaves),
            }
        }
        crate::simd::run!(_ => leaves[..keys.stride.min(TILE_ROWS)].iter_mut().for_each(|leaf| *leaf = leaf_of(*leaf)));
    }

    /// Writes the word of each row's last link to `links[row]`.
    ///
    /// # Safety
    /// The tree has a fork, and `keys` holds each of `rows` for each of the tree's features.
    #[inline(never)]
    unsafe fn walk_rows<const MISSING: bool, const MASKS: bool>(
        &self,
        keys: Keys<'_>,
        rows: &[u8],
        links: &mut [u32; TILE_ROWS],
    ) {
        let (words, first_key, stride) =
            (self.forks.as_ptr().cast::<u32>(), keys.keys.as_ptr(), keys.stride);
        let advance = |at: u32, row: u8| {
            // SAFETY: `at` is the root or a link, and `row` is one of `rows`.
            unsafe {
                step::<MISSING, MASKS>(words, at, |feature| {
                    *first_key.add(feature * stride + usize::from(row))
                })
            }
        };
        let (mut live_rows, mut live_forks) = ([0; TILE_ROWS], [self.root; TILE_ROWS]);
        live_rows[..rows.len()].copy_from_slice(rows);
        let mut n_live = rows.len();
        while n_live > 0 {
            for _ in 1..PASSES {
                for (at, &row) in live_forks[..n_live].iter_mut().zip(&live_rows) {
                    for _ in 0..STEPS {
                        *at = advance(*at, row).1;
                    }
                }
            }
            let mut n_kept = 0;
            for index in 0..n_live.min(TILE_ROWS) {
                let (mut at, row) = (live_forks[index], live_rows[index]);
                for _ in 1..STEPS {
                    at = advance(at, row).1;
                }
                let (link, next) = advance(at, row);
                links[usize::from(row)] = link;
                (live_rows[n_kept % TILE_ROWS], live_forks[n_kept % TILE_ROWS]) = (row, next);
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
    const GROUP: usize = 128;
    for group in trees.chunks(GROUP) {
        let mut live = [(std::ptr::null(), 0, 0u8); GROUP];
        let mut links = [0; GROUP];
        let mut n_live = 0;
        for (index, tree) in group.iter().enumerate() {
            if tree.is_branch_free() & tree.orders.is_empty() {
                live[n_live] = (tree.forks.as_ptr().cast::<u32>(), tree.root, index as u8);
                n_live += 1;
            } else {
                links[index] = tree.walk(tree.root(), key_of) as u32 * Fork::WORDS;
            }
        }
        while n_live > 0 {
            let mut n_kept = 0;
            for entry in 0..n_live.min(GROUP) {
                let (words, at, index) = live[entry];
                // SAFETY: `words` is a tree's first fork, and `at` its root or a link.
                let (link, next) = unsafe { step::<true, true>(words, at, key_of) };
                links[usize::from(index) % GROUP] = link;
                live[n_kept % GROUP] = (words, next, index);
                n_kept += usize::from(next != at);
            }
            n_live = n_kept;
        }
        group.iter().zip(links).for_each(|(tree, link)| visit(tree, leaf_of(link) as usize));
    }
}
