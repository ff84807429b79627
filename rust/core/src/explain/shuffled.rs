//! Predictions with one column shuffled at a time, from which any metric's permutation
//! importance follows.

use std::ops::Range;

use super::detours::{Cells, Detours};
use super::outputs::for_each_output;
use super::table::{Table, chunks, read_column, rows_per_table, side_by_side, used_columns};
use crate::data::{Key, Source};
use crate::forest::Forest;
use crate::limits::ensure_memory;
use crate::rng::Rng;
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

/// Predictions by variant, repeat, row and output. Variant 0 has nothing shuffled, and each later
/// one has one of the features shuffled.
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
    ensure!(
        !donors.is_empty() && donors.iter().all(|&donor| (donor as usize) < n_rows),
        "each shuffle must be a permutation of the {n_rows} rows"
    );
    let per_variant = donors.len() * n_outputs;
    let len = per_variant.saturating_mul(features.len() + 1);
    ensure_memory(len.saturating_mul(2 * size_of::<f64>()), "use fewer rows or repeats")?;
    let shuffled = parallel::map(features.clone(), |feature| {
        monitor.check()?;
        Ok(read_column(source, feature, &forest.schema[feature]))
    })?;

    // Each repeat of a row is a case of its own. Every thread gets the same number of them.
    let n_chunks = donors.len().div_ceil(rows_per_table(forest.schema.len()));
    let size = donors.len().div_ceil(n_chunks.next_multiple_of(parallel::n_threads()));
    let mut predictions = vec![0.0; len];
    let variants = predictions.chunks_mut(per_variant);
    let parts = side_by_side(variants.map(|variant| variant.chunks_mut(size * n_outputs)));
    let jobs = chunks(0..donors.len(), size).zip(parts);
    let unit = unit(forest);
    parallel::map_with(jobs, Detours::default, |detours, (cases, mut variants)| {
        let chunk = Chunk {
            table: Table::read(forest, source, &columns, &rows_of(cases.clone(), n_rows)),
            features: features.clone(),
            shuffled: &shuffled,
            donors: &donors[cases],
        };
        chunk.predict(forest, unit, detours, &mut variants, monitor)
    })?;
    Ok(predictions)
}

fn rows_of(cases: Range<usize>, n_rows: usize) -> Vec<Range<usize>> {
    let firsts = (cases.start / n_rows * n_rows..cases.end).step_by(n_rows);
    firsts.map(|first| cases.start.saturating_sub(first)..n_rows.min(cases.end - first)).collect()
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
    table: Table,
    features: Range<usize>,
    /// The whole column of each of `features`.
    shuffled: &'a [Vec<Key>],
    donors: &'a [u32],
}

impl Chunk<'_> {
    fn predict(
        &self,
        forest: &Forest,
        unit: f64,
        detours: &mut Detours,
        variants: &mut [&mut [f64]],
        monitor: &Monitor,
    ) -> Result<()> {
        let (n_outputs, per_unit) = (forest.n_outputs(), 1.0 / unit);
        let per_variant = self.n_rows() * n_outputs;
        let mut intact = vec![0_i64; per_variant];
        let mut changes = vec![0_i64; self.features.len() * per_variant];
        for tree in &forest.trees {
            detours.find(tree, self, monitor)?;
            let add = |sums: &mut [i64], leaf: u32, sign: i64| {
                for_each_output(forest, tree, leaf as usize, |output, value| {
                    sums[output] += sign * (value * per_unit) as i64;
                });
            };
            for (sums, &leaf) in intact.chunks_mut(n_outputs).zip(&detours.own_leaves) {
                add(sums, leaf, 1);
            }
            for arrival in &detours.arrivals {
                let (row, variant) =
                    (arrival.row as usize, arrival.feature as usize - self.features.start);
                let sums = &mut changes[variant * per_variant + row * n_outputs..];
                add(sums, arrival.leaf, 1);
                add(sums, detours.own_leaves[row], -1);
            }
            monitor.advance(self.n_rows());
        }
        let unchanged = vec![0; per_variant];
        let changes = std::iter::once(&unchanged[..]).chain(changes.chunks(per_variant));
        for (variant, changes) in variants.iter_mut().zip(changes) {
            for ((value, sum), change) in variant.iter_mut().zip(&intact).zip(changes) {
                *value = (sum + change) as f64 * unit / forest.trees.len() as f64;
            }
        }
        Ok(())
    }
}

impl Cells for Chunk<'_> {
    fn n_rows(&self) -> usize {
        self.table.n_rows()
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
    fn replacements(&self, feature: usize) -> impl Fn(usize) -> Key {
        let (keys, donors) = (&self.shuffled[feature - self.features.start][..], self.donors);
        move |row| keys[donors[row] as usize]
    }
}
