//! Breiman's permutation importance: how much worse each tree does on the rows that it did not
//! draw, when one column is shuffled among them.

use std::ops::Range;

use super::detours::{Detours, Replacements};
use super::standard_error::{deal, norm, standard_error};
use crate::data::{Dataset, Key, RelativeWeights, Target};
use crate::forest::{Bag, Forest, Growth, Sample};
use crate::limits::ensure_memory;
use crate::parallel::{self, chunks};
use crate::predict::Voter;
use crate::rng::Rng;
use crate::{Monitor, Result};

/// The rows are dealt into this many parts for the standard errors.
const N_PARTS: usize = 32;

/// For each feature, how much worse the model does when that feature is shuffled.
#[derive(Clone, Debug, PartialEq)]
pub struct Importance {
    pub mean: Vec<f64>,
    /// The standard deviation over the trees, or over the repeats.
    pub std: Vec<f64>,
    /// How much the mean would vary with another sample of rows.
    pub std_error: Vec<f64>,
}

/// Measures the rise in each tree's loss. The loss is the squared error, or half the squared
/// distance between the probabilities and the true class. For a pure leaf or a hard vote, that is
/// the misclassification rate.
///
/// Returns `None` if no tree left a row out, or a training row is listed twice.
///
/// Progress counts trees.
pub fn out_of_bag_importance(growth: &Growth<'_>, monitor: &Monitor) -> Result<Option<Importance>> {
    /// This random stream differs from those with which a tree is drawn and grown.
    const SHUFFLE: u64 = 2;
    let (forest, dataset, sample) = (&**growth.forest(), growth.data().dataset(), growth.sample());
    if !sample.has_out_of_bag() {
        return Ok(None);
    }
    let most_features = forest.trees.iter().map(|tree| tree.features().len()).max().unwrap_or(0);
    let per_worker = sample.rows().len().saturating_mul(most_features / 2 + 64);
    ensure_memory(per_worker.saturating_mul(parallel::n_threads()), "set oob_importance=False")?;

    let parts = Parts::new(sample, dataset.outcomes().n_rows(), growth.params().seed);
    let mut totals = Totals::new(forest.schema.len(), parts.count);
    // A tree's credits take far more memory than its rises, so only a wave of them is held.
    for wave in chunks(0..forest.trees.len(), 32 * parallel::n_threads()) {
        let found =
            parallel::map_with(wave, <(Bag, Detours)>::default, |(bag, detours), index| {
                sample.draw(index, bag);
                let rows = sample.rows().iter().enumerate();
                let rows = rows
                    .filter(|&(index, _)| sample.is_out_of_bag(bag, index))
                    .map(|(_, &row)| row);
                let rng = Rng::new(growth.params().seed).stream(index as u64).stream(SHUFFLE);
                let left_out = LeftOutRows::new(forest, dataset, rows.collect(), rng);
                let voter = forest.predictor().voter(index);
                detours.find(voter.tree, &left_out, monitor)?;
                monitor.advance(1);
                Ok((!left_out.rows.is_empty())
                    .then(|| left_out.rises(voter, detours, sample.weights(), &parts)))
            })?;
        found.into_iter().flatten().for_each(|rises| totals.add(rises));
    }
    Ok((!totals.rises.is_empty()).then(|| totals.summarise()))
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

/// What shuffling does to one tree. For a feature that the tree does not split on, it does nothing.
struct Rises<'a> {
    features: &'a [u32],
    /// The rise in the weighted mean loss, for each of `features`.
    rises: Vec<f64>,
    /// For each of `features` and each part, what that part's cases add to the rise.
    credits: Vec<f64>,
    /// The weight of each part's cases.
    sizes: Vec<f64>,
}

/// The [`Rises`] of the trees so far.
struct Totals<'a> {
    rises: Vec<(&'a [u32], Vec<f64>)>,
    /// By feature. It is empty for one that no tree has split on.
    credits: Vec<Vec<f64>>,
    sizes: Vec<f64>,
}

impl<'a> Totals<'a> {
    fn new(n_features: usize, n_parts: usize) -> Self {
        Self { rises: Vec::new(), credits: vec![Vec::new(); n_features], sizes: vec![0.0; n_parts] }
    }

    fn add(&mut self, Rises { features, rises, credits, sizes }: Rises<'a>) {
        let add = |totals: &mut Vec<f64>, terms: &[f64]| {
            totals.resize(terms.len(), 0.0);
            totals.iter_mut().zip(terms).for_each(|(total, term)| *total += term);
        };
        for (&feature, credits) in features.iter().zip(credits.chunks(sizes.len())) {
            add(&mut self.credits[feature as usize], credits);
        }
        add(&mut self.sizes, &sizes);
        self.rises.push((features, rises));
    }

    fn summarise(&self) -> Importance {
        let (n_trees, n_features) = (self.rises.len() as f64, self.credits.len());
        let all = || self.rises.iter().flat_map(|(features, rises)| features.iter().zip(rises));
        let (mut mean, mut n_zeros) = (vec![0.0; n_features], vec![n_trees; n_features]);
        for (&feature, rise) in all() {
            mean[feature as usize] += rise / n_trees;
            n_zeros[feature as usize] -= 1.0;
        }
        let mut norms: Vec<f64> =
            mean.iter().zip(n_zeros).map(|(m, n)| m.abs() * n.sqrt()).collect();
        for (feature, rise) in all().map(|(&feature, rise)| (feature as usize, rise)) {
            norms[feature] = norm([norms[feature], rise - mean[feature]].into_iter());
        }
        let error = |credits: &Vec<f64>| standard_error(credits, &self.sizes) / n_trees;
        Importance {
            mean,
            std: norms.iter().map(|norm| norm / n_trees.sqrt()).collect(),
            std_error: self.credits.iter().map(error).collect(),
        }
    }
}

struct LeftOutRows<'a> {
    forest: &'a Forest,
    dataset: &'a Dataset,
    rows: Vec<u32>,
    /// The same rows, shuffled.
    donors: Vec<u32>,
}

impl<'a> LeftOutRows<'a> {
    fn new(forest: &'a Forest, dataset: &'a Dataset, rows: Vec<u32>, mut rng: Rng) -> Self {
        let mut donors = rows.clone();
        rng.shuffle(&mut donors);
        Self { forest, dataset, rows, donors }
    }

    fn rises<'t>(
        &self,
        voter: Voter<'t>,
        detours: &Detours,
        weights: &RelativeWeights,
        parts: &Parts,
    ) -> Rises<'t> {
        let (forest, tree, outcomes) = (self.forest, voter.tree, self.dataset.outcomes());
        let classes = forest.output.classes().unwrap_or_default();
        let total: f64 = self.rows.iter().map(|&row| weights.of_row(row)).sum();
        let loss = |row: u32, leaf: u32| match &outcomes.target {
            Target::Values(_) | Target::Several { .. } => {
                let means =
                    tree.leaves().means().chunks_exact(forest.n_outputs()).nth(leaf as usize);
                outcomes
                    .target
                    .squared_error(row as usize, means.unwrap_or_default().iter().copied())
            }
            Target::Classes { codes, .. } => {
                let mut loss = 0.5;
                voter.for_each_vote(leaf as usize, |class, share| {
                    let truth = f64::from(classes[class] == codes[row as usize]);
                    loss += share * (share / 2.0 - truth);
                });
                loss
            }
        };
        let (features, mut sizes) = (tree.features(), vec![0.0; parts.count]);
        let parts_of = |case: usize| {
            [self.rows[case], self.donors[case]].map(|row| usize::from(parts.of_row[row as usize]))
        };
        for (case, &row) in self.rows.iter().enumerate() {
            parts_of(case).into_iter().for_each(|part| sizes[part] += weights.of_row(row) / total);
        }
        let (mut rises, mut credits) =
            (vec![0.0; features.len()], vec![0.0; features.len() * parts.count]);
        for arrival in &detours.arrivals {
            let row = self.rows[arrival.case.row()];
            let rise = weights.of_row(row) / total
                * (loss(row, arrival.leaf) - loss(row, arrival.own_leaf));
            let index = features.partition_point(|&feature| feature < arrival.feature);
            rises[index] += rise;
            parts_of(arrival.case.row())
                .into_iter()
                .for_each(|part| credits[index * parts.count + part] += rise);
        }
        Rises { features, rises, credits, sizes }
    }
}

impl Replacements for LeftOutRows<'_> {
    fn n_rows(&self) -> usize {
        self.rows.len()
    }

    fn n_repeats(&self) -> usize {
        1
    }

    fn replaced_features(&self) -> Range<usize> {
        0..self.dataset.schema().len()
    }

    #[inline(always)]
    fn own(&self, feature: usize) -> impl Fn(usize) -> Key {
        let (key_of, rows) = (self.dataset.keys(&self.forest.schema, feature), &self.rows[..]);
        move |row| key_of(rows[row])
    }

    #[inline(always)]
    fn replacements(&self, feature: usize) -> impl Fn(usize, usize) -> Key {
        let (key_of, donors) = (self.dataset.keys(&self.forest.schema, feature), &self.donors[..]);
        move |row, _| key_of(donors[row])
    }
}
