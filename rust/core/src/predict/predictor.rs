//! Prediction by all of a model's trees.

use super::one_row::leaves_of_row;
use super::sparse_tile::SparseTile;
use super::{Aggregation, Blend, Calibration, Traversal, Voter, check_width};
use crate::data::{Feature, Floats, Key, Number, Scale, Source, read_in_blocks};
use crate::limits::ensure_memory;
use crate::tree::{Child, Output, Tree};
use crate::{Monitor, Result, parallel, simd};

/// A view of a model that holds all that prediction needs.
#[derive(Clone, Copy, Debug)]
pub struct Predictor<'a> {
    pub schema: &'a [Feature],
    pub output: &'a Output,
    pub trees: &'a [Tree],
    pub blend: Option<&'a Blend>,
    pub calibration: Option<&'a Calibration>,
}

impl<'a> Predictor<'a> {
    #[inline(always)]
    pub fn voter(self, tree: usize) -> Voter<'a> {
        match self.blend {
            None => Voter::new(&self.trees[tree], self.output),
            Some(blend) => Voter::blended(&self.trees[tree], self.output, blend.terms[tree]),
        }
    }

    pub fn voters(self) -> impl Iterator<Item = Voter<'a>> {
        (0..self.trees.len()).map(move |tree| self.voter(tree))
    }

    pub fn aggregation(self) -> Aggregation<'a> {
        self.blend.map_or(Aggregation::of_trees(self.trees.len()), Aggregation::of_blend)
    }

    /// Replaces the complete sums of some rows with their predictions.
    #[inline]
    pub fn finish(self, sums: &mut [f64]) {
        self.aggregation().finish(sums);
        if let Some(calibration) = self.calibration {
            calibration.apply(sums);
        }
    }

    /// Predicts a value, or a probability for each class, row after row.
    pub fn predict(self, source: &dyn Source, monitor: &Monitor) -> Result<Vec<f64>> {
        const FEW_ROWS: usize = 10;
        let width = self.output.width();
        check_width(source, self.schema)?;
        let mut sums = zeros(source.n_rows(), width)?;
        // A row this wide has far more cells than its walks read, so tiles would not pay.
        let is_very_wide = self.schema.len() > 64 * self.trees.len().max(32);
        if source.n_rows() <= FEW_ROWS {
            self.vote_row_by_row(source, false, 0, &mut sums);
            self.finish(&mut sums);
        } else if is_very_wide && !SparseTile::suits(source, self.schema) {
            let all_floats = self.schema.iter().all(|feature| *feature == FLOAT);
            let parts = (0..).step_by(FEW_ROWS).zip(sums.chunks_mut(FEW_ROWS * width));
            parallel::map(parts, |(first_row, sums)| {
                self.vote_row_by_row(source, all_floats, first_row, sums);
                self.finish(sums);
                monitor.check()
            })?;
        } else {
            let traversal = Traversal::new(source, self.schema, self.trees.iter(), monitor)?;
            let parts = sums.chunks_mut(traversal.block_rows() * width);
            traversal.for_each_block(parts, |block, sums| {
                block.walk_each(self.trees, |tree, reached| {
                    self.voter(tree).add_votes(reached, sums)
                })?;
                self.finish(sums);
                Ok(())
            })?;
        }
        Ok(sums)
    }

    /// The preorder number of the leaf that each row reaches in each tree, row after row.
    pub fn apply(self, source: &dyn Source, monitor: &Monitor) -> Result<Vec<i64>> {
        let numbers = parallel::map(self.trees, |tree| {
            let nodes = (0u32..).zip(tree.preorder());
            Ok(nodes
                .filter(|(_, (node, _))| matches!(node, Child::Leaf(_)))
                .map(|(number, _)| number)
                .collect::<Vec<_>>())
        })?;
        let width = self.trees.len();
        let mut table = zeros(source.n_rows(), width)?;
        let traversal = Traversal::new(source, self.schema, self.trees.iter(), monitor)?;
        let parts = table.chunks_mut(traversal.block_rows() * width);
        traversal.for_each_block(parts, |block, part| {
            for (index, (tree, numbers)) in self.trees.iter().zip(&numbers).enumerate() {
                block.walk(tree, |reached| {
                    for (row, leaf) in reached.iter() {
                        part[row * width + index] = numbers[leaf].into();
                    }
                })?;
            }
            Ok(())
        })?;
        Ok(table)
    }

    /// Reads every categorical cell, so that a [`Watched`](crate::data::Watched) source sees its
    /// unseen levels before any long job starts.
    pub fn read_levels(self, source: &dyn Source) -> Result<()> {
        check_width(source, self.schema)?;
        for (column, feature) in self.schema.iter().enumerate() {
            if matches!(feature, Feature::Categorical(_)) {
                read_in_blocks(source, column, feature, |_| ());
            }
        }
        Ok(())
    }

    /// Takes each row down all trees at once, which suits a few rows, or very wide ones.
    /// `all_floats` says that every feature is known to be on [`Scale::Float`].
    fn vote_row_by_row(
        self,
        source: &dyn Source,
        all_floats: bool,
        first_row: usize,
        sums: &mut [f64],
    ) {
        let (schema, trees) = (self.schema, self.trees);
        let skips_most_cells = schema.len() > 16 * trees.len();
        let mut keys = vec![0; if skips_most_cells { 0 } else { schema.len() }];
        for (row, sums) in (first_row..).zip(sums.chunks_mut(self.output.width())) {
            let vote = |tree, leaf| self.voter(tree).add_vote(leaf, sums);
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

/// Walks a wide row without copying it, and converts only the cells that the splits read.
#[inline(always)]
fn walk_floats<T: Number>(
    trees: &[Tree],
    cells: &[T],
    is_float: impl Fn(usize) -> bool + Copy,
    read: impl Fn(usize) -> Key + Copy,
    vote: impl FnMut(usize, usize),
) {
    if cells.len() <= 256 * trees.len() {
        simd::prefetch_all(cells);
    }
    let key_of =
        |feature| if is_float(feature) { cells[feature].key(Scale::Float) } else { read(feature) };
    leaves_of_row(trees, key_of, vote);
}

fn zeros<T: Copy + Default>(n_rows: usize, width: usize) -> Result<Vec<T>> {
    ensure_memory(n_rows.saturating_mul(width * size_of::<T>()), "predict fewer rows at a time")?;
    Ok(vec![T::default(); n_rows * width])
}
