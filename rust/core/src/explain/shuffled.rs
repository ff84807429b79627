//! Predictions with one column shuffled at a time, from which any metric's permutation
//! importance follows.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::detours::{Arrival, Detours, MAX_REPEATS, Replacements};
use super::table::{Table, read_column, rows_per_table, used_columns};
use crate::data::{Key, Source};
use crate::forest::Forest;
use crate::limits::ensure_memory;
use crate::parallel::{self, chunks, side_by_side};
use crate::predict::Voter;
use crate::rng::Rng;
use crate::tree::Tree;
use crate::{Monitor, Result, ensure, simd};

const REMEDY: &str = "use fewer rows";

/// Which features to shuffle, and how.
#[derive(Clone, Debug)]
pub struct Shuffles<'a> {
    pub features: Range<usize>,
    /// For each repeat and row, the row whose cell it takes; see [`Shuffles::draw`].
    pub donors: &'a [u32],
}

impl Shuffles<'_> {
    /// Draws one permutation of the rows for each repeat, end to end. All features share them, so
    /// the differences between features owe less to chance.
    pub fn draw(n_rows: usize, repeats: Range<usize>, seed: u64) -> Result<Vec<u32>> {
        ensure!(n_rows > 1, "shuffling a column needs at least two rows, not {n_rows}");
        let len = n_rows.saturating_mul(repeats.len());
        ensure_memory(len.saturating_mul(size_of::<u32>()), REMEDY)?;
        let mut donors = Vec::with_capacity(len);
        for (index, repeat) in repeats.enumerate() {
            donors.extend(0..n_rows as u32);
            Rng::new(seed).stream(repeat as u64).shuffle(&mut donors[index * n_rows..]);
        }
        Ok(donors)
    }
}

/// Predicts every row of several variants of the table, one variant after another. The first has
/// nothing shuffled. Then comes one for each feature and repeat.
///
/// Progress counts shuffles, which are features times repeats.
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
    let n_chunks = n_rows.div_ceil(chunk_rows(forest));
    let size = n_rows.div_ceil(n_chunks.next_multiple_of(parallel::n_threads()));
    // Each row under way has its keys and sums. Each of its replacements has a key, sums, and
    // about four words for its detour.
    let n_replacements = features.len() * n_repeats.min(MAX_REPEATS);
    let per_row = forest.schema.len() + n_outputs + n_replacements * (n_outputs + 5);
    let scratch = n_rows.min(size * parallel::n_threads()) * per_row;
    let n_words = len.saturating_add(features.len() * n_rows + scratch);
    ensure_memory(n_words.saturating_mul(size_of::<u64>()), REMEDY)?;

    let shuffled = parallel::map(features.clone(), |feature| {
        monitor.check()?;
        Ok(read_column(source, feature, &forest.schema[feature]))
    })?;
    let mut predictions = vec![0.0; len];
    let variants = predictions.chunks_mut(n_rows * n_outputs);
    let parts = side_by_side(variants.map(|variant| variant.chunks_mut(size * n_outputs)));
    let unit = unit(forest);
    let predictor = forest.predictor();
    let progress = Progress {
        monitor,
        n_shuffles: features.len() * n_repeats,
        n_walks: n_rows as f64 * n_repeats as f64 * forest.trees.len() as f64,
        walks_done: AtomicU64::new(0),
    };
    let jobs = chunks(0..n_rows, size).zip(parts);
    parallel::map_with(jobs, Detours::default, |detours, (rows, mut variants)| {
        let table = Table::read(forest, source, &columns, rows.clone());
        for repeats in chunks(0..n_repeats, MAX_REPEATS) {
            let donors = &donors[repeats.start * n_rows..repeats.end * n_rows];
            let chunk = Chunk {
                table: &table,
                features: features.clone(),
                n_repeats: repeats.len(),
                keys: replacements(&shuffled, donors, n_rows, rows.clone()),
            };
            let (intact, changes) = chunk.add_trees(forest, unit, detours, &progress)?;
            variants[0]
                .iter_mut()
                .zip(&intact)
                .for_each(|(value, &sum)| *value = sum as f64 * unit);
            predictor.finish(variants[0]);
            for (feature, variants) in features.clone().zip(variants[1..].chunks_mut(n_repeats)) {
                for (repeat, variant) in variants[repeats.clone()].iter_mut().enumerate() {
                    for (row, values) in variant.chunks_mut(n_outputs).enumerate() {
                        let changes = &changes[chunk.index(row, feature, repeat) * n_outputs..];
                        let sums = intact[row * n_outputs..].iter().zip(changes);
                        values.iter_mut().zip(sums).for_each(|(value, (sum, change))| {
                            *value = (sum + change) as f64 * unit
                        });
                    }
                    predictor.finish(variant);
                }
            }
        }
        Ok(())
    })?;
    Ok(predictions)
}

/// A chunk has few enough rows that their replacements stay in the cache, and enough to share the
/// cost of visiting a tree's nodes.
fn chunk_rows(forest: &Forest) -> usize {
    let n_splits = forest.trees.iter().map(Tree::n_splits).max().unwrap_or(0);
    (n_splits / 16).max(1024).min(rows_per_table(forest.schema.len()))
}

/// The keys that `rows` take from their donors, ordered by row, then column, then repeat.
fn replacements(
    columns: &[Vec<Key>],
    donors: &[u32],
    n_rows: usize,
    rows: Range<usize>,
) -> Vec<Key> {
    let mut keys = Vec::with_capacity(rows.len() * columns.len() * (donors.len() / n_rows));
    for row in rows {
        for column in columns {
            keys.extend(donors[row..].iter().step_by(n_rows).map(|&donor| column[donor as usize]));
        }
    }
    keys
}

/// Leaves are added as whole multiples of this power of two. Taking one leaf out of a sum and
/// putting another in is then exact, so predictions that should tie still do.
fn unit(forest: &Forest) -> f64 {
    /// This keeps the unit and its reciprocal finite when every vote is zero or nearly so.
    const LEAST: f64 = 1e-280;
    let largest = forest.predictor().voters().map(Voter::largest_vote).fold(LEAST, f64::max);
    libm::ldexp(1.0, libm::frexp(largest * forest.trees.len() as f64).1 - 61)
}

/// All shuffles are worked on at once, so they count as done in proportion to the walks. A walk
/// takes one repeat of one row down one tree.
struct Progress<'a> {
    monitor: &'a Monitor,
    n_shuffles: usize,
    n_walks: f64,
    walks_done: AtomicU64,
}

impl Progress<'_> {
    fn add_walks(&self, count: usize) {
        let shuffles = |walks: u64| (walks as f64 / self.n_walks * self.n_shuffles as f64) as usize;
        let before = self.walks_done.fetch_add(count as u64, Relaxed);
        self.monitor.advance(shuffles(before + count as u64) - shuffles(before));
    }
}

/// Some consecutive rows, with the keys that they take from their donors.
struct Chunk<'a> {
    table: &'a Table,
    features: Range<usize>,
    n_repeats: usize,
    /// The replacements, each at its [`Self::index`].
    keys: Vec<Key>,
}

impl Chunk<'_> {
    /// A row's replacements lie side by side, since they are read at about the same time.
    #[inline(always)]
    fn index(&self, row: usize, feature: usize, repeat: usize) -> usize {
        let Range { start, end } = self.features;
        (row * (end - start) + feature - start) * self.n_repeats + repeat
    }

    /// Returns the sums of the rows' own votes, and the change that each replacement makes to them.
    /// Both are counted in `unit`s.
    fn add_trees(
        &self,
        forest: &Forest,
        unit: f64,
        detours: &mut Detours,
        progress: &Progress<'_>,
    ) -> Result<(Vec<i64>, Vec<i64>)> {
        let (n_rows, n_outputs, per_unit) = (self.n_rows(), forest.n_outputs(), 1.0 / unit);
        let mut intact = vec![0; n_rows * n_outputs];
        let mut changes = vec![0; self.keys.len() * n_outputs];
        for voter in forest.predictor().voters() {
            if 16 * n_rows * self.n_repeats >= voter.tree.n_splits() {
                simd::prefetch_all(voter.tree.split_nodes());
                voter.tree.leaves().prefetch();
            }
            detours.find(voter.tree, self, progress.monitor)?;
            for (sums, &leaf) in intact.chunks_mut(n_outputs).zip(&detours.own_leaves) {
                add_leaf(voter, leaf, per_unit, sums);
            }
            for &Arrival { case, feature, leaf, own_leaf } in &detours.arrivals {
                let index = self.index(case.row(), feature as usize, case.repeat());
                let sums = &mut changes[index * n_outputs..];
                add_leaf(voter, leaf, per_unit, sums);
                add_leaf(voter, own_leaf, -per_unit, sums);
            }
            progress.add_walks(n_rows * self.n_repeats);
        }
        Ok((intact, changes))
    }
}

#[inline(always)]
fn add_leaf(voter: Voter<'_>, leaf: u32, scale: f64, sums: &mut [i64]) {
    voter.for_each_vote(leaf as usize, |output, value| sums[output] += (value * scale) as i64);
}

impl Replacements for Chunk<'_> {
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
        move |row, repeat| self.keys[self.index(row, feature, repeat)]
    }
}
