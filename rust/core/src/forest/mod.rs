//! Forests: their settings, each tree's draw of rows, growth, and out-of-bag figures.
//!
//! A lone tree is stored as a [`Forest`] of one.

mod bag;
mod exact_sum;
mod fingerprint;
mod fit;
mod growth;
mod out_of_bag;
mod params;
mod row_set;
mod sample;
mod shared_walk;
mod suitability;
mod training_data;
mod votes;

use std::sync::Arc;

pub use bag::Bag;
pub(crate) use fit::Fitter;
#[cfg(test)]
pub(crate) use fit::N_TREES_GROWN;
pub use growth::Growth;
pub use out_of_bag::OutOfBag;
pub use params::{Bagging, ClassWeight, Ensemble, MaxFeatures, Params, Settings, Size, Task};
pub(crate) use row_set::listed;
pub use sample::Sample;
pub use training_data::{AsSource, TrainingData};
pub(crate) use votes::{Scope, Votes};

use crate::data::{Feature, Source};
pub use crate::grow::Splitter;
use crate::predict::{Blend, Calibration, Predictor, Term};
use crate::tree::{self, Criterion, Output, Tree};
use crate::{Error, Monitor, Result, ensure, parallel};

/// A fitted model.
#[derive(Clone, Debug, PartialEq)]
pub struct Forest {
    pub schema: Arc<[Feature]>,
    pub output: Output,
    /// The leaves' weights are multiples of this sample weight. No prediction depends on it.
    pub weight_unit: f64,
    pub trees: Vec<Tree>,
    /// Without a blend, the model's votes are the mean of its trees'.
    pub blend: Option<Blend>,
    /// Only a classifier has a calibration, and a blended classifier always does.
    pub calibration: Option<Calibration>,
}

impl Forest {
    /// The model that predicts the mean of its trees' votes.
    pub fn new(schema: Arc<[Feature]>, output: Output, weight_unit: f64, trees: Vec<Tree>) -> Self {
        Self { schema, output, weight_unit, trees, blend: None, calibration: None }
    }

    /// The number of values predicted per row.
    pub fn n_outputs(&self) -> usize {
        self.output.width()
    }

    /// The view of the model through which it predicts.
    #[inline]
    pub fn predictor(&self) -> Predictor<'_> {
        Predictor {
            schema: &self.schema,
            output: &self.output,
            trees: &self.trees,
            blend: self.blend.as_ref(),
            calibration: self.calibration.as_ref(),
        }
    }

    /// Predicts a value, or a probability for each class, row after row.
    pub fn predict(&self, source: &dyn Source, monitor: &Monitor) -> Result<Vec<f64>> {
        self.predictor().predict(source, monitor)
    }

    /// Returns the plain mean of other trees, with this model's features and output.
    pub fn with_trees(&self, trees: Vec<Tree>) -> Self {
        Self::new(Arc::clone(&self.schema), self.output.clone(), self.weight_unit, trees)
    }

    /// Returns one tree as a model of its own, without its weight or the calibration.
    pub fn tree(&self, index: usize) -> Result<Self> {
        ensure!(index < self.trees.len(), "there is no tree {index}");
        let term = self.blend.as_ref().map_or(Term::PLAIN, |blend| blend.terms[index]);
        let output = term.output_within(&self.output).clone();
        Ok(Self { output, ..self.with_trees(vec![self.trees[index].clone()]) })
    }

    /// Each feature's share of the fall in impurity. `criterion` is the one that the trees were
    /// grown with. A blend's trees may each have their own, so there it plays no part.
    pub fn impurity_importance(&self, criterion: Criterion, monitor: &Monitor) -> Result<Vec<f64>> {
        let (trees, n_features) = (&self.trees, self.schema.len());
        match &self.blend {
            None => tree::impurity_importance(trees, n_features, criterion, monitor),
            Some(blend) => {
                let weights = blend.terms.iter().map(|term| term.weight);
                tree::weighted_importance(trees, weights, n_features, monitor)
            }
        }
    }

    /// Joins ranges of one model's trees, as [`Self::fit`] gives them.
    pub fn concat<'a>(mut parts: impl Iterator<Item = &'a Self>) -> Result<Self> {
        let first =
            parts.next().ok_or_else(|| Error::Invalid("there are no trees to join".into()))?;
        let (mut whole, mut later) = (first.clone(), Vec::new());
        for part in parts {
            ensure!(
                part.schema == whole.schema && part.output == whole.output,
                "the trees are of different models"
            );
            ensure!(
                whole.blend.is_none() && part.blend.is_none(),
                "the trees of a blend cannot be joined with others"
            );
            later.extend(&part.trees);
            whole.calibration = None;
        }
        whole.trees.extend(parallel::map(later, |tree| Ok(tree.clone()))?);
        Ok(whole)
    }
}
