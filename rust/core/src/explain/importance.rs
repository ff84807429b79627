//! Breiman's permutation importance: how much worse each tree does on the rows that it did not
//! draw, when one column is shuffled among them.

use std::ops::Range;

use super::detours::{Detours, Replacements};
use crate::data::{Dataset, Key, RelativeWeights, Target};
use crate::forest::{Bag, Forest, Growth};
use crate::limits::ensure_memory;
use crate::predict::Voter;
use crate::rng::Rng;
use crate::tree::Tree;
use crate::{Monitor, Result, parallel};

/// For each feature, how much worse the model does when that feature is shuffled. The mean and
/// the standard deviation are over the trees or over the repeats.
#[derive(Clone, Debug, PartialEq)]
pub struct Importance {
    pub mean: Vec<f64>,
    pub std: Vec<f64>,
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

    let trees = forest.trees.iter().enumerate();
    let rises = parallel::map_with(trees, <(Bag, Detours)>::default, |scratch, (index, tree)| {
        let (bag, detours) = scratch;
        sample.draw(index, bag);
        let rows = sample.rows().iter().enumerate();
        let rows = rows.filter(|&(index, _)| sample.is_out_of_bag(bag, index)).map(|(_, &row)| row);
        let rng = Rng::new(growth.params().seed).stream(index as u64).stream(SHUFFLE);
        let left_out = LeftOutRows::new(forest, dataset, rows.collect(), rng);
        detours.find(tree, &left_out, monitor)?;
        monitor.advance(1);
        Ok((!left_out.rows.is_empty()).then(|| {
            (tree, left_out.rises(forest.predictor().voter(index), detours, sample.weights()))
        }))
    })?;
    let rises: Vec<_> = rises.into_iter().flatten().collect();
    Ok((!rises.is_empty()).then(|| summarise(&rises, forest.schema.len())))
}

/// `rises` has, for each tree, the rise for each feature that it splits on. For any other feature
/// the rise is zero.
fn summarise(rises: &[(&Tree, Vec<f64>)], n_features: usize) -> Importance {
    let n_trees = rises.len() as f64;
    let all = || rises.iter().flat_map(|(tree, rises)| tree.features().iter().zip(rises));
    let (mut mean, mut n_zeros) = (vec![0.0; n_features], vec![n_trees; n_features]);
    for (&feature, rise) in all() {
        mean[feature as usize] += rise / n_trees;
        n_zeros[feature as usize] -= 1.0;
    }
    // `hypot` adds squares without forming them, and a squared error may be too large to square.
    let mut norms: Vec<f64> = mean.iter().zip(n_zeros).map(|(m, n)| m.abs() * n.sqrt()).collect();
    for (feature, rise) in all().map(|(&feature, rise)| (feature as usize, rise)) {
        norms[feature] = libm::hypot(norms[feature], rise - mean[feature]);
    }
    Importance { mean, std: norms.iter().map(|norm| norm / n_trees.sqrt()).collect() }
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

    /// The rise in the weighted mean loss, for each of the tree's features.
    fn rises(&self, voter: Voter<'_>, detours: &Detours, weights: &RelativeWeights) -> Vec<f64> {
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
        let mut rises = vec![0.0; tree.features().len()];
        for arrival in &detours.arrivals {
            let row = self.rows[arrival.case.row()];
            let rise = loss(row, arrival.leaf) - loss(row, arrival.own_leaf);
            let index = tree.features().partition_point(|&feature| feature < arrival.feature);
            rises[index] += weights.of_row(row) / total * rise;
        }
        rises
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
