//! Forests: their settings, each tree's draw of rows, growth, and out-of-bag figures.
//!
//! A lone tree is stored as a [`Forest`] of one.

mod exact_sum;
mod fit;
mod growth;
mod out_of_bag;
mod params;
mod row_set;
mod sample;
mod training_data;
mod votes;

use std::sync::Arc;

pub(crate) use fit::Fitter;
#[cfg(test)]
pub(crate) use fit::N_TREES_GROWN;
pub use growth::Growth;
pub use out_of_bag::OutOfBag;
pub use params::{Bagging, ClassWeight, Ensemble, MaxFeatures, Params, Settings, Size, Task};
pub(crate) use row_set::listed;
pub use sample::{Bag, Sample};
pub use training_data::{AsSource, TrainingData};
pub(crate) use votes::{Scope, Votes};

use crate::data::{Feature, Source};
pub use crate::grow::Splitter;
use crate::predict::Predictor;
use crate::tree::{Output, Tree};
use crate::{Error, Monitor, Result, ensure};

/// A fitted model.
#[derive(Clone, Debug, PartialEq)]
pub struct Forest {
    pub schema: Arc<[Feature]>,
    pub output: Output,
    /// The leaves' weights are multiples of this sample weight. No prediction depends on it.
    pub weight_unit: f64,
    pub trees: Vec<Tree>,
}

impl Forest {
    /// The number of values predicted per row.
    pub fn n_outputs(&self) -> usize {
        self.output.width()
    }

    /// The view of the model through which it predicts.
    #[inline]
    pub fn predictor(&self) -> Predictor<'_> {
        Predictor { schema: &self.schema, output: &self.output, trees: &self.trees }
    }

    /// Predicts a value, or a probability for each class, row after row.
    pub fn predict(&self, source: &dyn Source, monitor: &Monitor) -> Result<Vec<f64>> {
        self.predictor().predict(source, monitor)
    }

    /// Returns the same model with other trees.
    pub fn with_trees(&self, trees: Vec<Tree>) -> Self {
        Self { schema: Arc::clone(&self.schema), output: self.output.clone(), trees, ..*self }
    }

    /// Joins ranges of one model's trees.
    pub fn concat<'a>(mut parts: impl Iterator<Item = &'a Self>) -> Result<Self> {
        let mut whole = parts
            .next()
            .ok_or_else(|| Error::Invalid("there are no trees to join".into()))?
            .clone();
        for part in parts {
            ensure!(
                part.schema == whole.schema && part.output == whole.output,
                "the trees are of different models"
            );
            whole.trees.extend_from_slice(&part.trees);
        }
        Ok(whole)
    }
}
