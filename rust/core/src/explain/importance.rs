//! Out-of-bag importance: each tree is judged on the rows that it did not draw, and the trees'
//! figures are averaged.

use super::detours::Detours;
use super::standard_error::{deal, norm, standard_error};
use super::{left_out_gain, left_out_shuffle};
use crate::data::{Dataset, Key, RelativeWeights};
use crate::forest::{Bag, Forest, Growth, Sample};
use crate::limits::ensure_memory;
use crate::parallel::{self, chunks};
use crate::predict::Voter;
use crate::rng::Rng;
use crate::{Monitor, Result};

/// The rows are dealt into this many parts for the standard errors.
const N_PARTS: usize = 32;

/// How much each feature matters to a model.
#[derive(Clone, Debug, PartialEq)]
pub struct Importance {
    pub mean: Vec<f64>,
    /// The standard deviation over the trees, or over the repeats.
    pub std: Vec<f64>,
    /// How much the mean would vary with another sample of rows.
    pub std_error: Vec<f64>,
}

/// What a tree's left-out rows measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Measure {
    /// The rise in the loss when a feature is shuffled.
    Permutation,
    /// The gain of the splits on a feature.
    Gain,
}

/// Returns `None` if no tree left a row out, or a training row is listed twice.
///
/// Progress counts trees.
pub fn out_of_bag_importance(
    growth: &Growth<'_>,
    measure: Measure,
    monitor: &Monitor,
) -> Result<Option<Importance>> {
    /// This random stream differs from those with which a tree is drawn and grown.
    const SHUFFLE: u64 = 2;
    let (forest, dataset, sample) = (&**growth.forest(), growth.data().dataset(), growth.sample());
    if !sample.has_out_of_bag() {
        return Ok(None);
    }
    let most_features = forest.trees.iter().map(|tree| tree.features().len()).max().unwrap_or(0);
    let per_worker = sample.rows().len().saturating_mul(most_features / 2 + 64);
    ensure_memory(per_worker.saturating_mul(parallel::n_threads()), "set oob_importance=False")?;

    let parts = &Parts::new(sample, dataset.outcomes().n_rows(), growth.params().seed);
    let mut totals = Totals::new(forest.schema.len(), parts.count);
    // A tree's credits take far more memory than its figures, so only a wave of them is held.
    for wave in chunks(0..forest.trees.len(), 32 * parallel::n_threads()) {
        let found =
            parallel::map_with(wave, <(Bag, Detours)>::default, |(bag, detours), index| {
                sample.draw(index, bag);
                let rows = sample.rows().iter().enumerate();
                let rows = rows
                    .filter(|&(index, _)| sample.is_out_of_bag(bag, index))
                    .map(|(_, &row)| row);
                let (rows, weights): (Vec<u32>, _) = (rows.collect(), sample.weights());
                let total_weight = rows.iter().map(|&row| weights.of_row(row)).sum();
                let voter = forest.predictor().voter(index);
                let left_out =
                    LeftOut { forest, dataset, voter, rows, weights, total_weight, parts };
                let rng = Rng::new(growth.params().seed).stream(index as u64).stream(SHUFFLE);
                let tally = match measure {
                    Measure::Permutation => {
                        left_out_shuffle::rises(&left_out, rng, detours, monitor)?
                    }
                    Measure::Gain => left_out_gain::gains(&left_out, monitor)?,
                };
                monitor.advance(1);
                Ok((!left_out.rows.is_empty()).then_some(tally))
            })?;
        found.into_iter().flatten().for_each(|tally| totals.add(tally));
    }
    Ok((!totals.by_tree.is_empty()).then(|| totals.summarise()))
}

/// One tree, with the rows that it did not draw.
pub(super) struct LeftOut<'a> {
    pub forest: &'a Forest,
    pub dataset: &'a Dataset,
    pub voter: Voter<'a>,
    pub rows: Vec<u32>,
    weights: &'a RelativeWeights,
    total_weight: f64,
    parts: &'a Parts,
}

impl<'a> LeftOut<'a> {
    /// A row's share of the weight of all these rows.
    pub fn share_of(&self, row: u32) -> f64 {
        self.weights.of_row(row) / self.total_weight
    }

    #[inline(always)]
    pub fn keys(&self, feature: usize) -> impl Fn(u32) -> Key + 'a {
        self.dataset.keys(&self.forest.schema, feature)
    }

    pub fn new_tally(&self) -> Tally<'a> {
        let (features, parts) = (self.voter.tree.features(), self.parts);
        let (figures, credits) =
            (vec![0.0; features.len()], vec![0.0; features.len() * parts.count]);
        Tally { parts, features, figures, credits, sizes: vec![0.0; parts.count] }
    }
}

/// The parts of the rows from which the standard errors follow. Groups stay whole.
struct Parts {
    count: usize,
    of_row: Vec<u8>,
}

impl Parts {
    fn new(sample: &Sample, n_table_rows: usize, seed: u64) -> Self {
        let n_units = sample.groups().map_or(sample.rows().len(), |(_, n_groups)| n_groups);
        let count = N_PARTS.min(n_units);
        let (dealt, mut of_row) = (deal(n_units, count, seed), vec![0; n_table_rows]);
        for (index, &row) in sample.rows().iter().enumerate() {
            of_row[row as usize] =
                dealt[sample.groups().map_or(index, |(groups, _)| groups[index] as usize)];
        }
        Self { count, of_row }
    }
}

/// One tree's figure for each feature that it splits on. For any other feature it is zero.
pub(super) struct Tally<'a> {
    parts: &'a Parts,
    features: &'a [u32],
    figures: Vec<f64>,
    /// For each of `features` and each part, what that part's cases add to the figure.
    credits: Vec<f64>,
    /// The weight of each part's cases.
    sizes: Vec<f64>,
}

impl Tally<'_> {
    /// Counts a case that depends on `rows`.
    pub fn count(&mut self, weight: f64, rows: &[u32]) {
        rows.iter()
            .for_each(|&row| self.sizes[usize::from(self.parts.of_row[row as usize])] += weight);
    }

    pub fn index_of(&self, feature: u32) -> usize {
        self.features.partition_point(|&other| other < feature)
    }

    /// Adds what a case that depends on `rows` gives to the feature with this index.
    pub fn add(&mut self, index: usize, amount: f64, rows: &[u32]) {
        self.figures[index] += amount;
        let credits = &mut self.credits[index * self.parts.count..];
        rows.iter()
            .for_each(|&row| credits[usize::from(self.parts.of_row[row as usize])] += amount);
    }
}

/// The tallies of the trees so far.
struct Totals<'a> {
    by_tree: Vec<(&'a [u32], Vec<f64>)>,
    /// By feature. It is empty for one that no tree has split on.
    credits: Vec<Vec<f64>>,
    sizes: Vec<f64>,
}

impl<'a> Totals<'a> {
    fn new(n_features: usize, n_parts: usize) -> Self {
        Self {
            by_tree: Vec::new(),
            credits: vec![Vec::new(); n_features],
            sizes: vec![0.0; n_parts],
        }
    }

    fn add(&mut self, Tally { features, figures, credits, sizes, .. }: Tally<'a>) {
        let add = |totals: &mut Vec<f64>, terms: &[f64]| {
            totals.resize(terms.len(), 0.0);
            totals.iter_mut().zip(terms).for_each(|(total, term)| *total += term);
        };
        for (&feature, credits) in features.iter().zip(credits.chunks(sizes.len())) {
            add(&mut self.credits[feature as usize], credits);
        }
        add(&mut self.sizes, &sizes);
        self.by_tree.push((features, figures));
    }

    fn summarise(&self) -> Importance {
        let (n_trees, n_features) = (self.by_tree.len() as f64, self.credits.len());
        let all =
            || self.by_tree.iter().flat_map(|(features, figures)| features.iter().zip(figures));
        let (mut mean, mut n_zeros) = (vec![0.0; n_features], vec![n_trees; n_features]);
        for (&feature, figure) in all() {
            mean[feature as usize] += figure / n_trees;
            n_zeros[feature as usize] -= 1.0;
        }
        let mut norms: Vec<f64> =
            mean.iter().zip(n_zeros).map(|(m, n)| m.abs() * n.sqrt()).collect();
        for (feature, figure) in all().map(|(&feature, figure)| (feature as usize, figure)) {
            norms[feature] = norm([norms[feature], figure - mean[feature]].into_iter());
        }
        let error = |credits: &Vec<f64>| standard_error(credits, &self.sizes) / n_trees;
        Importance {
            mean,
            std: norms.iter().map(|norm| norm / n_trees.sqrt()).collect(),
            std_error: self.credits.iter().map(error).collect(),
        }
    }
}
