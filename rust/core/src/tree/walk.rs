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

const LANES: usize = 8;
const STEPS: usize = 4;

/// Keys of a few rows: that of feature `f` and row `r` is `keys[f * stride + r]`. A feature
/// that the tree has a [`super::LevelOrder`] for holds positions in place of its keys.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Keys<'a> {
    pub keys: &'a [Key],
    pub stride: usize,
    pub has_missing: bool,
}

/// One step from the fork at word `at`. Returns the word that holds the link taken.
///
/// # Safety
/// `at` is the offset of one of the forks at `words`, and `row` is readable at `stride` times
/// the fork's feature.
#[inline(always)]
unsafe fn step<const MISSING: bool, const MASKS: bool>(
    words: *const u32,
    at: usize,
    row: *const Key,
    stride: usize,
) -> usize {
    // SAFETY: as the caller promises. `Fork` is aligned as `u32` is.
    let (Fork { tag, operand, .. }, key) = unsafe {
        let fork = *words.add(at).cast::<Fork>();
        (fork, *row.add((fork.tag >> Fork::FLAG_BITS) as usize * stride))
    };
    // Missing is the lowest key. Taking 1 from both sides wraps it round to the highest.
    let wrap = if MISSING { Key::from(tag & Fork::MISSING_RIGHT) } else { 0 };
    let above = usize::from(key.wrapping_sub(wrap) > operand.wrapping_sub(wrap));
    let listed = (operand as u64).wrapping_shr(key as u32) as usize & 1;
    at + std::hint::select_unpredictable(MASKS && tag & Fork::MASK != 0, listed, above)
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
        crate::simd::run!(_ => unsafe {
            match (keys.has_missing, self.flags & Fork::MASK != 0) {
                (false, false) => self.walk_rows::<false, false>(keys, rows, leaves),
                (true, false) => self.walk_rows::<true, false>(keys, rows, leaves),
                (false, true) => self.walk_rows::<false, true>(keys, rows, leaves),
                (true, true) => self.walk_rows::<true, true>(keys, rows, leaves),
            }
        });
    }

    /// # Safety
    /// The tree has a fork, and `keys` holds each of `rows` for each of the tree's features.
    #[inline(always)]
    unsafe fn walk_rows<const MISSING: bool, const MASKS: bool>(
        &self,
        keys: Keys<'_>,
        rows: &[u8],
        leaves: &mut [u32; TILE_ROWS],
    ) {
        let words = self.forks.as_ptr().cast::<u32>();
        // Invariant: every element, live or not, is a row of `keys` and the offset of a fork.
        let mut live_rows = [0u8; TILE_ROWS + LANES];
        let mut live_forks = [self.root; TILE_ROWS + LANES];
        live_rows[..rows.len()].copy_from_slice(rows);
        let mut n_live = rows.len();
        while n_live > 0 {
            // The last group is filled up with copies of a live row.
            let (last_row, last_fork) = (live_rows[n_live - 1], live_forks[n_live - 1]);
            live_rows[n_live..n_live + LANES].fill(last_row);
            live_forks[n_live..n_live + LANES].fill(last_fork);
            let mut n_kept = 0;
            for first in (0..n_live).step_by(LANES) {
                let rows: [u8; LANES] =
                    *live_rows[first..].first_chunk().expect("the list is padded");
                let mut at: [usize; LANES] =
                    std::array::from_fn(|lane| live_forks[first + lane] as usize);
                for _ in 1..STEPS {
                    for lane in 0..LANES {
                        // SAFETY: the invariant; `TreeBuilder` makes every link a fork's offset.
                        at[lane] = unsafe {
                            let row = keys.keys.as_ptr().add(rows[lane].into());
                            *words.add(step::<MISSING, MASKS>(words, at[lane], row, keys.stride))
                                as usize
                        };
                    }
                }
                for lane in 0..LANES {
                    // SAFETY: as above.
                    let (link, next) = unsafe {
                        let link = step::<MISSING, MASKS>(
                            words,
                            at[lane],
                            keys.keys.as_ptr().add(rows[lane].into()),
                            keys.stride,
                        );
                        (link, *words.add(link))
                    };
                    leaves[usize::from(rows[lane])] = link as u32;
                    (live_rows[n_kept % TILE_ROWS], live_forks[n_kept % TILE_ROWS]) =
                        (rows[lane], next);
                    n_kept += usize::from(next as usize != at[lane]);
                }
            }
            // Copies stay exactly as long as the row they copy, and come right after it.
            while n_kept > 1 && live_rows[n_kept - 1] == live_rows[n_kept - 2] {
                n_kept -= 1;
            }
            n_live = n_kept;
        }
        for leaf in &mut leaves[..keys.stride.min(TILE_ROWS)] {
            *leaf = leaf_of(*leaf);
        }
    }
}

/// Passes the leaf that one row reaches in each tree to `visit`, in the order of the trees.
#[inline(always)]
pub(crate) fn leaves_of_row(trees: &[Tree], keys: &[Key], mut visit: impl FnMut(&Tree, usize)) {
    for group in trees.chunks(LANES) {
        if !group.iter().all(|tree| {
            tree.is_branch_free() & tree.orders.is_empty() & tree.reads_within(keys.len(), 1)
        }) {
            group
                .iter()
                .for_each(|tree| visit(tree, tree.walk(tree.root(), |feature| keys[feature])));
            continue;
        }
        let lanes: [&Tree; LANES] = std::array::from_fn(|lane| &group[lane.min(group.len() - 1)]);
        let words = lanes.map(|tree| tree.forks.as_ptr().cast::<u32>());
        let mut at = lanes.map(|tree| tree.root as usize);
        let mut links = [0; LANES];
        let mut moved = true;
        while std::mem::take(&mut moved) {
            for lane in 0..LANES {
                // SAFETY: each tree has a fork and reads within `keys`, as just checked, and
                // `TreeBuilder` makes every link a fork's offset.
                let next = unsafe {
                    links[lane] = step::<true, true>(words[lane], at[lane], keys.as_ptr(), 1);
                    *words[lane].add(links[lane]) as usize
                };
                moved |= next != at[lane];
                at[lane] = next;
            }
        }
        group.iter().zip(links).for_each(|(tree, link)| visit(tree, leaf_of(link as u32) as usize));
    }
}
