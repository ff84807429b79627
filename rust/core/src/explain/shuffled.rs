//! Predictions with one column shuffled at a time, from which any metric's permutation
//! importance follows.

use std::ops::Range;

use super::detours::{Arrival, Cells, Detours, MAX_REPEATS};
use super::outputs::for_each_output;
use super::table::{Table, chunks, read_column, rows_per_table, side_by_side, used_columns};
use crate::data::{Key, Source};
use crate::forest::Forest;
use crate::limits::ensure_memory;
use crate::rng::Rng;
use crate::tree::Tree;
use crate::{Monitor, Result, ensure, parallel};

/// Which features to shuffle, and how.
#[derive(Clone, Debug)]
pub struct Shuffles<'a> {
    pub features: Range<usize>,
    /// For each repeat and row, the row whose cell it takes; see [`Shuffles::draw`].
    pub donors: &'a [u32],
}

impl Shuffles<'_> {
    /// One permutation of the rows per repeat, end to end. All features share them, so the
    /// differences between features owe less to chance.
    pub fn draw(n_rows: usize, n_repeats: usize, seed: u64) -> Result<Vec<u32>> {
        ensure!(n_rows > 1, "shuffling a column needs at least two rows, not {n_rows}");
        let len = n_rows.saturating_mul(n_repeats);
        ensure_memory(len.saturating_mul(size_of::<u32>()), "lower n_repeats")?;
        let mut donors = Vec::with_capacity(len);
        for repeat in 0..n_repeats {
            donors.extend(0..n_rows as u32);
            Rng::new(seed).stream(repeat as u64).shuffle(&mut donors[repeat * n_rows..]);
        }
        Ok(donors)
    }
}

/// Predictions by variant, row and output. The first variant has nothing shuffled. Then comes one
/// for each feature and repeat.
///
/// Progress counts rows times repeats times trees.
pub fn predict_shuffled(
    forest: &Forest,
    source: &dyn Source,
    shuffles: &Shuffles<'_>,
    monitor: &Monitor,
) -> Result<Vec<f64>> {
    let columns = used_columns(forest, source)?;
    let Shuffles { features, donors } = shuffles;
    let (n_rows, n_outputs) = (source.n_rows(), forest.n_outputs());
    ensure!(features.end <= forest.schema.len(), "the model has no features {features:?}");
    let n_repeats = donors.len() / n_rows.max(1);
    ensure!(
        n_repeats > 0 && donors.iter().all(|&donor| (donor as usize) < n_rows),
        "each shuffle must be a permutation of the {n_rows} rows"
    );
    let len = (n_rows * n_outputs).saturating_mul(features.len() * n_repeats + 1);
    ensure_memory(len.saturating_mul(3 * size_of::<f64>()), "use fewer rows or repeats")?;
    let shuffled = parallel::map(features.clone(), |feature| {
        monitor.check()?;
        Ok(read_column(source, feature, &forest.schema[feature]))
    })?;

    let n_chunks = n_rows.div_ceil(rows_per_table(forest.schema.len()));
    let size = n_rows.div_ceil(n_chunks.next_multiple_of(parallel::n_threads()));
    let mut predictions = vec![0.0; len];
    let variants = predictions.chunks_mut(n_rows * n_outputs);
    let parts = side_by_side(variants.map(|variant| variant.chunks_mut(size * n_outputs)));
    let unit = unit(forest);
    let mean = |sum: i64| sum as f64 * unit / forest.trees.len() as f64;
    let jobs = chunks(0..n_rows, size).zip(parts);
    parallel::map_with(jobs, Detours::default, |detours, (rows, mut variants)| {
        let table = Table::read(forest, source, &columns, rows.clone());
        for repeats in chunks(0..n_repeats, MAX_REPEATS) {
            let mut keys = Vec::with_capacity(features.len() * rows.len() * repeats.len());
            for (column, row) in
                shuffled.iter().flat_map(|all| rows.clone().map(move |row| (all, row)))
            {
                keys.extend(
                    repeats.clone().map(|repeat| column[donors[repeat * n_rows + row] as usize]),
                );
            }
            let chunk =
                Chunk { table: &table, features: features.clone(), n_repeats: repeats.len(), keys };
            let (intact, changes) = chunk.add_trees(forest, unit, detours, monitor)?;
            variants[0].iter_mut().zip(&intact).for_each(|(value, &sum)| *value = mean(sum));
            let firsts = (0..features.len()).map(|feature| 1 + feature * n_repeats);
            let places = firsts.flat_map(|first| repeats.clone().map(move |repeat| first + repeat));
            for (place, changes) in places.zip(changes.chunks(intact.len())) {
                for ((value, sum), change) in variants[place].iter_mut().zip(&intact).zip(changes) {
                    *value = mean(sum + change);
                }
            }
        }
        Ok(())
    })?;
    Ok(predictions)
}

/// Leaves are added as whole multiples of this power of two. Taking one leaf out of a sum and
/// putting another in is then exact, so predictions that should tie still do.
fn unit(forest: &Forest) -> f64 {
    let means = forest.trees.iter().flat_map(|tree| tree.leaves().means());
    let least = if forest.classes.is_empty() { 1e-280 } else { 1.0 };
    let largest = means.fold(least, |largest: f64, mean| largest.max(mean.abs()));
    libm::ldexp(1.0, libm::frexp(largest * forest.trees.len() as f64).1 - 61)
}

struct Chunk<'a> {
    table: &'a Table,
    features: Range<usize>,
    n_repeats: usize,
    /// The replacements, by feature, row and repeat.
    keys: Vec<Key>,
}

impl Chunk<'_> {
    /// The sums of the rows' own leaves, and how they change by feature and repeat, in `unit`s.
    fn add_trees(
        &self,
        forest: &Forest,
        unit: f64,
        detours: &mut Detours,
        monitor: &Monitor,
    ) -> Result<(Vec<i64>, Vec<i64>)> {
        let (n_rows, n_outputs, per_unit) = (self.n_rows(), forest.n_outputs(), 1.0 / unit);
        let mut intact = vec![0; n_rows * n_outputs];
        let mut changes = vec![0; self.keys.len() * n_outputs];
        for tree in &forest.trees {
            detours.find(tree, self, monitor)?;
            for (sums, &leaf) in intact.chunks_mut(n_outputs).zip(&detours.own_leaves) {
                add_leaf(forest, tree, leaf, per_unit, sums);
            }
            for &Arrival { case, feature, leaf, own_leaf } in &detours.arrivals {
                let variant =
                    (feature as usize - self.features.start) * self.n_repeats + case.repeat();
                let sums = &mut changes[(variant * n_rows + case.row()) * n_outputs..];
                add_leaf(forest, tree, leaf, per_unit, sums);
                add_leaf(forest, tree, own_leaf, -per_unit, sums);
            }
            monitor.advance(n_rows * self.n_repeats);
        }
        Ok((intact, changes))
    }
}

#[inline(always)]
fn add_leaf(forest: &Forest, tree: &Tree, leaf: u32, scale: f64, sums: &mut [i64]) {
    for_each_output(forest, tree, leaf as usize, |output, value| {
        sums[output] += (value * scale) as i64
    });
}

impl Cells for Chunk<'_> {
    fn n_rows(&self) -> usize {
        self.table.n_rows()
    }

    fn n_repeats(&self) -> usize {
        self.n_repeats
    }

    fn replaced_features(&self) -> Range<usize> {
        self.features.clone()
    }

    #[inline(always)]
    fn own(&self, feature: usize) -> impl Fn(usize) -> Key {
        let keys = self.table.column(feature);
        move |row| keys[row]
    }

    #[inline(always)]
    fn replacements(&self, feature: usize) -> impl Fn(usize, usize) -> Key {
        let n_repeats = self.n_repeats;
        let keys = &self.keys[(feature - self.features.start) * self.n_rows() * n_repeats..];
        move |row, repeat| keys[row * n_repeats + repeat]
    }
}
