//! Prediction. Each row's trees are added in order, so no division of the rows changes a bit.

use std::ops::Range;

use super::Forest;
use super::tile::{ALL_ROWS, STREAMING_SPLITS, Tile, used_features};
use crate::data::{Feature, Floats, Key, Number, Scale, Source, read_in_blocks};
use crate::limits::ensure_memory;
use crate::metrics::majority;
use crate::tree::{Child, ClassShare, LeafValue, Leaves, TILE_ROWS, Tree, Voting, leaves_of_row};
use crate::{Monitor, Result, ensure, parallel, simd};

/// Calls `visit` with each output that a leaf votes for, in ascending order, and what it adds.
#[inline(always)]
pub fn for_each_vote(
    leaves: &Leaves,
    leaf: usize,
    voting: Voting,
    mut visit: impl FnMut(usize, f64),
) {
    match leaves.value(leaf) {
        LeafValue::Mean { mean, .. } => visit(0, mean),
        LeafValue::Pure(class) => visit(class as usize, 1.0),
        LeafValue::Mixed(shares) if voting == Voting::Hard => {
            visit(shares[majority(shares.iter().map(|class| class.share))].class as usize, 1.0);
        }
        LeafValue::Mixed(shares) => {
            shares.iter().for_each(|&ClassShare { class, share }| visit(class as usize, share))
        }
    }
}

/// Adds a leaf's vote to a row's sums.
#[inline(always)]
pub fn add_vote(leaves: &Leaves, leaf: usize, voting: Voting, sums: &mut [f64]) {
    for_each_vote(leaves, leaf, voting, |output, vote| sums[output] += vote);
}

/// Adds the votes of a tile's `rows`, which reached `reached[row]`, to their `width` sums each.
#[inline(always)]
pub(crate) fn add_votes(
    tree: &Tree,
    voting: Voting,
    rows: &[u16],
    reached: &[u32; TILE_ROWS],
    width: usize,
    sums: &mut [f64],
) {
    let (leaves, means) = (tree.leaves(), tree.leaves().means());
    let rows = rows.iter().map(|&row| usize::from(row));
    if means.is_empty() {
        rows.for_each(|row| {
            add_vote(leaves, reached[row] as usize, voting, &mut sums[row * width..])
        });
    } else {
        rows.for_each(|row| sums[row] += means[reached[row] as usize]);
    }
}

/// Cuts a source's rows into blocks of tiles, one block per worker at a time.
///
/// A block goes through one tree after another, so a tree is fetched into the cache once per
/// block: large trees want large blocks, and small ones want a block that stays in the cache.
pub(crate) struct Blocks<'a> {
    source: &'a dyn Source,
    schema: &'a [Feature],
    features: Vec<u32>,
    pub tile_rows: usize,
    pub block_rows: usize,
}

impl<'a> Blocks<'a> {
    pub fn new<'t>(
        source: &'a dyn Source,
        schema: &'a [Feature],
        trees: impl Iterator<Item = &'t Tree> + Clone,
    ) -> Result<Self> {
        /// Keys that stay in a core's own cache, and the most to stream past a tree that does.
        const FEW_KEYS: usize = 1 << 16;
        const MANY_KEYS: usize = 1 << 19;
        check_width(source, schema)?;
        let n_splits = trees.clone().next().map_or(0, Tree::n_splits);
        let tile_rows = Tile::rows_for(schema.len());
        let n_keys = if n_splits > STREAMING_SPLITS { MANY_KEYS } else { FEW_KEYS };
        let wanted = (n_keys / schema.len()).min(4 * n_splits).max(tile_rows);
        let n_blocks =
            source.n_rows().div_ceil(wanted).max(1).next_multiple_of(parallel::n_threads());
        let block_rows = source.n_rows().div_ceil(n_blocks).max(1);
        Ok(Self {
            source,
            schema,
            features: used_features(trees, schema.len()),
            tile_rows,
            block_rows,
        })
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (n_rows, block_rows) = (self.source.n_rows(), self.block_rows);
        (0..n_rows).step_by(block_rows).map(move |start| start..n_rows.min(start + block_rows))
    }

    pub fn tiles(&self, block: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        block
            .clone()
            .step_by(self.tile_rows)
            .map(move |start| start..block.end.min(start + self.tile_rows))
    }

    pub fn read(&self, block: Range<usize>, tiles: &mut Vec<Tile>) {
        tiles.resize_with(block.len().div_ceil(self.tile_rows), Tile::default);
        for (tile, rows) in tiles.iter_mut().zip(self.tiles(block)) {
            tile.read(self.source, self.schema, &self.features, rows);
        }
    }
}

impl Forest {
    /// The mean, or a probability for each class, row after row.
    pub fn predict(&self, source: &dyn Source, monitor: &Monitor) -> Result<Vec<f64>> {
        const FEW_ROWS: usize = 4;
        let width = self.n_outputs();
        check_width(source, &self.schema)?;
        let mut sums = output(source.n_rows(), width)?;
        if source.n_rows() <= FEW_ROWS {
            self.vote_row_by_row(source, false, 0, &mut sums);
        } else if self.schema.len() > 64 * self.trees.len().max(32) {
            let all_floats = self.schema.iter().all(|feature| *feature == FLOAT);
            let parts = (0..).step_by(FEW_ROWS).zip(sums.chunks_mut(FEW_ROWS * width));
            parallel::map(parts, |(first_row, sums)| {
                self.vote_row_by_row(source, all_floats, first_row, sums);
                monitor.check()
            })?;
        } else {
            self.for_each_leaf(
                source,
                &mut sums,
                width,
                monitor,
                |_, tree, rows, reached, sums| {
                    add_votes(tree, self.output.voting(), rows, reached, width, sums)
                },
            )?;
        }
        sums.iter_mut().for_each(|sum| *sum /= self.trees.len() as f64);
        Ok(sums)
    }

    /// The preorder number of the leaf that each row reaches in each tree, row after row.
    pub fn apply(&self, source: &dyn Source, monitor: &Monitor) -> Result<Vec<i64>> {
        let numbers = parallel::map(&self.trees, |tree| {
            let nodes = (0u32..).zip(tree.preorder());
            Ok(nodes
                .filter(|(_, (node, _))| matches!(node, Child::Leaf(_)))
                .map(|(number, _)| number)
                .collect::<Vec<_>>())
        })?;
        let width = self.trees.len();
        let mut cells = output(source.n_rows(), width)?;
        self.for_each_leaf(
            source,
            &mut cells,
            width,
            monitor,
            |index, _, rows, reached, cells| {
                for row in 0..rows.len() {
                    cells[row * width + index] = numbers[index][reached[row] as usize].into();
                }
            },
        )?;
        Ok(cells)
    }

    /// Reads every categorical cell, so that a [`Watched`](crate::data::Watched) source sees its
    /// unseen levels before any long job starts.
    pub fn read_levels(&self, source: &dyn Source) -> Result<()> {
        check_width(source, &self.schema)?;
        for (column, feature) in self.schema.iter().enumerate() {
            if matches!(feature, Feature::Categorical(_)) {
                read_in_blocks(source, column, feature, |_| ());
            }
        }
        Ok(())
    }

    /// Walks every row down every tree, and lets `record` update the rows' `width` cells each.
    fn for_each_leaf<T: Send>(
        &self,
        source: &dyn Source,
        cells: &mut [T],
        width: usize,
        monitor: &Monitor,
        record: impl Fn(usize, &Tree, &[u16], &[u32; TILE_ROWS], &mut [T]) + Sync,
    ) -> Result<()> {
        let blocks = Blocks::new(source, &self.schema, self.trees.iter())?;

        let work = blocks.ranges().zip(cells.chunks_mut(blocks.block_rows * width));
        parallel::map_with(work, Vec::new, |tiles, (rows, cells)| {
            blocks.read(rows, tiles);
            let mut reached = [0; TILE_ROWS];
            for (index, tree) in self.trees.iter().enumerate() {
                tree.prefetch_for(cells.len() / width);
                for (tile, cells) in
                    tiles.iter_mut().zip(cells.chunks_mut(blocks.tile_rows * width))
                {
                    monitor.check()?;
                    let rows = &ALL_ROWS[..tile.n_rows()];
                    tile.leaves(tree, rows, &mut reached);
                    record(index, tree, rows, &reached, cells);
                }
            }
            Ok(())
        })
        .map(drop)
    }

    /// Takes each row down all trees at once, which suits a few rows, or very wide ones.
    /// `all_floats` says that every feature is known to be on [`Scale::Float`].
    fn vote_row_by_row(
        &self,
        source: &dyn Source,
        all_floats: bool,
        first_row: usize,
        sums: &mut [f64],
    ) {
        let (schema, trees) = (&self.schema[..], &self.trees[..]);
        let skips_most_cells = schema.len() > 16 * trees.len();
        let mut keys = vec![0; if skips_most_cells { 0 } else { schema.len() }];
        for (row, sums) in (first_row..).zip(sums.chunks_mut(self.n_outputs())) {
            let vote =
                |tree: &Tree, leaf| add_vote(tree.leaves(), leaf, self.output.voting(), sums);
            if !skips_most_cells {
                source.read_row(schema, row, &mut keys);
                let keys = &keys[..];
                leaves_of_row(trees, |feature| keys[feature], vote);
                continue;
            }
            let read = |feature: usize| source.key(feature, &schema[feature], row);
            let is_float = |feature: usize| all_floats || schema[feature] == FLOAT;
            match source.floats(row) {
                Some(Floats::F32(cells)) => walk_floats(trees, cells, is_float, read, vote),
                Some(Floats::F64(cells)) => walk_floats(trees, cells, is_float, read, vote),
                None => leaves_of_row(trees, read, vote),
            }
        }
    }
}

const FLOAT: Feature = Feature::Ordered(Scale::Float);

/// Walks a wide row where it lies, converting only the cells that split nodes ask for.
#[inline(always)]
fn walk_floats<T: Number>(
    trees: &[Tree],
    cells: &[T],
    is_float: impl Fn(usize) -> bool + Copy,
    read: impl Fn(usize) -> Key + Copy,
    vote: impl FnMut(&Tree, usize),
) {
    if cells.len() <= 256 * trees.len() {
        simd::prefetch_all(cells);
    }
    let key_of =
        |feature| if is_float(feature) { cells[feature].key(Scale::Float) } else { read(feature) };
    leaves_of_row(trees, key_of, vote);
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

fn output<T: Copy + Default>(n_rows: usize, width: usize) -> Result<Vec<T>> {
    ensure_memory(n_rows.saturating_mul(width * size_of::<T>()), "predict fewer rows at a time")?;
    Ok(vec![T::default(); n_rows * width])
}
