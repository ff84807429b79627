//! The one loop that takes many rows down many trees.
//!
//! The rows are cut into blocks, and each worker takes one block at a time through every tree. A
//! tree is thus fetched into the cache once for each block. Within a block the rows are walked a
//! tile at a time. A row meets the trees in their order, however the rows are divided, so results
//! do not depend on the number of threads.

use std::ops::Range;

use super::RowSet;
use super::sparse_tile::SparseTile;
use super::tile::{ALL_ROWS, STREAMING_SPLITS, Tile};
use super::walk::{TILE_ROWS, Walks};
use crate::data::{Feature, Source};
use crate::limits::ensure_memory_for_trees;
use crate::parallel::{self, chunks};
use crate::tree::Tree;
use crate::{Monitor, Result, ensure, simd};

/// This many rows for each split node make up for the cost of fetching a tree.
const ROWS_PER_SPLIT: usize = 4;

/// A plan for taking the rows of a source down some trees.
///
/// A caller cuts its results into parts of [`Self::block_rows`] rows, passes them to
/// [`Self::for_each_block`], and there calls [`Block::walk`] for each tree.
pub(crate) struct Traversal<'a> {
    source: &'a dyn Source,
    schema: &'a [Feature],
    monitor: &'a Monitor,
    /// The features that the trees split on. No other column is read.
    features: Vec<u32>,
    /// Whether each block is one [`SparseTile`].
    is_sparse: bool,
    tile_rows: usize,
    block_rows: usize,
    /// Blocks that have none of these rows are skipped.
    wanted_rows: Range<usize>,
}

impl<'a> Traversal<'a> {
    /// `trees` must include every tree that will be walked.
    pub fn new<'t>(
        source: &'a dyn Source,
        schema: &'a [Feature],
        trees: impl Iterator<Item = &'t Tree> + Clone,
        monitor: &'a Monitor,
    ) -> Result<Self> {
        /// A block of this many keys stays in a core's own cache, which suits small trees.
        const FEW_KEYS: usize = 1 << 16;
        /// A large tree is costly to fetch, so a block of this many keys shares that cost.
        const MANY_KEYS: usize = 1 << 19;
        check_width(source, schema)?;
        let n_rows = source.n_rows();
        let n_splits = trees.clone().map(Tree::n_splits).max().unwrap_or(0);
        let is_sparse = SparseTile::suits(source, schema);
        if !is_sparse {
            make_compact(trees.clone(), schema, monitor)?;
        }
        let tile_rows = if is_sparse { TILE_ROWS } else { Tile::rows_for(schema.len()) };
        let n_keys = if n_splits > STREAMING_SPLITS { MANY_KEYS } else { FEW_KEYS };
        let most_rows = match is_sparse {
            true => tile_rows,
            false => (n_keys / schema.len()).min(ROWS_PER_SPLIT * n_splits).max(tile_rows),
        };
        let n_blocks = n_rows.div_ceil(most_rows).max(1).next_multiple_of(parallel::n_threads());
        Ok(Self {
            source,
            schema,
            monitor,
            features: if is_sparse { Vec::new() } else { used_features(trees, schema.len()) },
            is_sparse,
            tile_rows,
            block_rows: n_rows.div_ceil(n_blocks).max(1),
            wanted_rows: 0..n_rows,
        })
    }

    /// Keeps blocks to `n_rows` rows or fewer, for a caller that needs much memory for each row.
    pub fn with_blocks_of_at_most(self, n_rows: usize) -> Self {
        Self { block_rows: self.block_rows.min(n_rows).max(1), ..self }
    }

    /// Skips the blocks that lie outside `rows`, so that a window of a long table reads little.
    pub fn within(self, rows: Range<usize>) -> Self {
        Self { wanted_rows: rows, ..self }
    }

    /// The number of rows in every block but the last.
    pub fn block_rows(&self) -> usize {
        self.block_rows
    }

    /// Reads each block and calls `work` with it and its item of `parts`, in parallel.
    pub fn for_each_block<P: Send>(
        &self,
        parts: impl IntoIterator<Item = P, IntoIter: Send>,
        work: impl Fn(&mut Block<'_>, P) -> Result<()> + Sync,
    ) -> Result<()> {
        self.for_each_block_with(parts, || (), |(), block, part| work(block, part))
    }

    /// As [`Self::for_each_block`], with scratch space that is made once for each worker.
    pub fn for_each_block_with<P: Send, S>(
        &self,
        parts: impl IntoIterator<Item = P, IntoIter: Send>,
        scratch: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, &mut Block<'_>, P) -> Result<()> + Sync,
    ) -> Result<()> {
        let Range { start, end } = self.wanted_rows;
        let jobs = chunks(0..self.source.n_rows(), self.block_rows).zip(parts);
        let jobs = jobs.filter(|(rows, _)| rows.start < end && start < rows.end);
        let new_worker = || {
            (
                Block {
                    traversal: self,
                    rows: 0..0,
                    tiles: Vec::new(),
                    sparse: SparseTile::default(),
                    walks: Box::default(),
                    leaves: [0; TILE_ROWS],
                },
                scratch(),
            )
        };
        parallel::map_with(jobs, new_worker, |(block, scratch), (rows, part)| {
            block.read(rows);
            work(scratch, block, part)
        })
        .map(drop)
    }
}

/// Consecutive rows of the source, read and ready to be walked.
pub(crate) struct Block<'a> {
    traversal: &'a Traversal<'a>,
    rows: Range<usize>,
    tiles: Vec<Tile>,
    sparse: SparseTile,
    walks: Box<Walks>,
    /// The leaf of each row of the tile that was walked last.
    leaves: [u32; TILE_ROWS],
}

impl Block<'_> {
    /// The rows of the source that the block holds.
    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    fn read(&mut self, rows: Range<usize>) {
        let Traversal { source, schema, ref features, tile_rows, .. } = *self.traversal;
        self.rows = rows.clone();
        if self.traversal.is_sparse {
            return self.sparse.read(source, schema, rows);
        }
        self.tiles.resize_with(rows.len().div_ceil(tile_rows), Tile::default);
        for (tile, rows) in self.tiles.iter_mut().zip(chunks(rows, tile_rows)) {
            tile.read(source, schema, features, rows);
        }
    }

    fn n_tiles(&self) -> usize {
        self.rows.len().div_ceil(self.traversal.tile_rows)
    }

    /// Fetches the whole tree into the cache, if `n_rows` are enough to visit much of it.
    fn prefetch(&self, tree: &Tree, n_rows: usize) {
        if 16 * n_rows >= tree.n_splits() {
            if self.traversal.is_sparse {
                simd::prefetch_all(tree.split_nodes());
            } else if let Some(compact) = tree.compact(self.traversal.schema) {
                simd::prefetch_all(compact.nodes());
            }
            tree.leaves().prefetch();
        }
    }

    /// Makes `selection` hold those of the block's rows that are in `set`.
    pub fn select(&self, set: &RowSet, selection: &mut Selection) {
        selection.0.resize(self.n_tiles(), (0, [0; TILE_ROWS]));
        let tiles = chunks(self.rows(), self.traversal.tile_rows);
        for ((len, list), rows) in selection.0.iter_mut().zip(tiles) {
            *len = set.list(rows, list);
        }
    }

    /// Takes every row down `tree`, and passes the leaves to `visit`, some rows at a time.
    #[inline(always)]
    pub fn walk(&mut self, tree: &Tree, visit: impl FnMut(Reached<'_>)) -> Result<()> {
        self.walk_tiles(tree, None, visit)
    }

    /// As [`Self::walk`] for each of `trees` in turn, whose index `visit` is given too.
    ///
    /// A block is sized for the largest tree. Small trees are cheaper to fetch than its rows are,
    /// so a run of them is taken through one tile before the next.
    #[inline(always)]
    pub fn walk_each(
        &mut self,
        trees: &[Tree],
        mut visit: impl FnMut(usize, Reached<'_>),
    ) -> Result<()> {
        let tile_rows = self.traversal.tile_rows;
        let is_small = |tree: &Tree| ROWS_PER_SPLIT * tree.n_splits() <= tile_rows;
        let mut first = 0;
        for run in trees.chunk_by(|tree, next| is_small(tree) && is_small(next)) {
            for tile in 0..self.n_tiles() {
                for (index, tree) in (first..).zip(run) {
                    if tile == 0 {
                        self.prefetch(tree, self.rows.len());
                    }
                    visit(index, self.walk_tile(tile, tree, None)?);
                }
            }
            first += run.len();
        }
        Ok(())
    }

    /// As [`Self::walk`], for the rows that [`Self::select`] chose from this block.
    #[inline(always)]
    pub fn walk_selected(
        &mut self,
        tree: &Tree,
        selection: &Selection,
        visit: impl FnMut(Reached<'_>),
    ) -> Result<()> {
        self.walk_tiles(tree, Some(selection), visit)
    }

    #[inline(always)]
    fn walk_tiles(
        &mut self,
        tree: &Tree,
        selection: Option<&Selection>,
        mut visit: impl FnMut(Reached<'_>),
    ) -> Result<()> {
        self.prefetch(tree, selection.map_or(self.rows.len(), Selection::n_rows));
        for tile in 0..self.n_tiles() {
            visit(self.walk_tile(tile, tree, selection)?);
        }
        Ok(())
    }

    #[inline(always)]
    fn walk_tile<'s>(
        &'s mut self,
        index: usize,
        tree: &Tree,
        selection: Option<&'s Selection>,
    ) -> Result<Reached<'s>> {
        self.traversal.monitor.check()?;
        let Traversal { source, schema, tile_rows, is_sparse, .. } = *self.traversal;
        let first_row = index * tile_rows;
        let all_rows = &ALL_ROWS[..tile_rows.min(self.rows.len() - first_row)];
        let rows = selection.map_or(all_rows, |rows| rows.of_tile(index));
        if is_sparse {
            self.sparse.leaves(tree, rows, &mut self.leaves);
        } else if !rows.is_empty() {
            self.tiles[index].leaves(
                (source, schema),
                tree,
                rows,
                &mut self.walks,
                &mut self.leaves,
            );
        }
        Ok(Reached { tile: index, first_row, rows, leaves: &self.leaves })
    }
}

/// Some of a block's rows. For each tile, it holds their number and a list that starts with them.
#[derive(Default)]
pub(crate) struct Selection(Vec<(usize, [u16; TILE_ROWS])>);

impl Selection {
    fn n_rows(&self) -> usize {
        self.0.iter().map(|(len, _)| len).sum()
    }

    #[inline(always)]
    fn of_tile(&self, tile: usize) -> &[u16] {
        let (len, list) = &self.0[tile];
        &list[..*len]
    }
}

/// The leaves that some rows of a block have reached in one tree.
#[derive(Clone, Copy)]
pub(crate) struct Reached<'a> {
    tile: usize,
    /// The index of the tile's first row in the block.
    first_row: usize,
    /// The rows that were walked, as indices into `leaves`.
    rows: &'a [u16],
    leaves: &'a [u32; TILE_ROWS],
}

impl<'a> Reached<'a> {
    pub fn len(self) -> usize {
        self.rows.len()
    }

    /// Each row's index in the block, with its leaf.
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = (usize, usize)> + 'a {
        self.rows.iter().map(move |&row| {
            let row = usize::from(row);
            (self.first_row + row, self.leaves[row % TILE_ROWS] as usize)
        })
    }

    /// Passes each row's `width` elements of the block's `sums` to `visit`, with its leaf.
    #[inline(always)]
    pub fn for_each_sums(
        self,
        sums: &mut [f64],
        width: usize,
        mut visit: impl FnMut(&mut [f64], usize),
    ) {
        if self.rows.last().is_some_and(|&last| usize::from(last) + 1 == self.len()) {
            let rows = sums[self.first_row * width..][..self.len() * width].chunks_exact_mut(width);
            rows.zip(self.leaves).for_each(|(sums, &leaf)| visit(sums, leaf as usize));
        } else {
            self.iter().for_each(|(row, leaf)| visit(&mut sums[row * width..][..width], leaf));
        }
    }

    /// The same rows, each with the element of `new_leaves` for its leaf.
    #[inline(always)]
    pub fn mapped(self, new_leaves: &[u32], leaves: &'a mut [u32; TILE_ROWS]) -> Self {
        for row in self.rows.iter().map(|&row| usize::from(row) % TILE_ROWS) {
            leaves[row] = new_leaves[self.leaves[row] as usize];
        }
        Self { leaves, ..self }
    }

    /// Keeps only the rows of `selection`, all of which must have been walked.
    #[inline(always)]
    pub fn only(self, selection: &'a Selection) -> Self {
        Self { rows: selection.of_tile(self.tile), ..self }
    }
}

/// Lays out the trees that have not been. Left to the blocks, each would wait for the same tree.
fn make_compact<'a>(
    trees: impl Iterator<Item = &'a Tree>,
    schema: &[Feature],
    monitor: &Monitor,
) -> Result<()> {
    let new: Vec<_> = trees.filter(|tree| tree.bytes_to_compact() > 0).collect();
    let bytes = new.iter().map(|tree| tree.bytes_to_compact()).sum();
    ensure_memory_for_trees(
        new.len(),
        bytes,
        "lower n_estimators or max_depth, or raise min_samples_leaf",
    )?;
    parallel::map(new, |tree| {
        tree.compact(schema);
        monitor.check()
    })
    .map(drop)
}

/// The features that any of `trees` splits on, in ascending order.
pub fn used_features<'a>(trees: impl IntoIterator<Item = &'a Tree>, n_features: usize) -> Vec<u32> {
    let mut used = vec![false; n_features];
    let mut n_used = 0;
    for tree in trees {
        for &feature in tree.features() {
            n_used += usize::from(!std::mem::replace(&mut used[feature as usize], true));
        }
        if n_used == n_features {
            break;
        }
    }
    (0..n_features as u32).filter(|&feature| used[feature as usize]).collect()
}

pub(crate) fn check_width(source: &dyn Source, schema: &[Feature]) -> Result<()> {
    ensure!(
        source.n_features() == schema.len(),
        "X has {} features, but the model has {}",
        source.n_features(),
        schema.len()
    );
    Ok(())
}
