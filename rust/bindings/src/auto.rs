//! Fitting an auto forest, and the account of its candidates.

use std::sync::Arc;

use pyo3::prelude::*;
use rfcv_core::auto::{self, Method, Trial};
use rfcv_core::forest::Splitter;
use rfcv_core::validate::{self, Fold, Wanted};

use crate::dataset::{PyDataset, Rows, to_vec};
use crate::fit::PyOutcome;
use crate::forest::PyForest;
use crate::run::run;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("AUTO_STEPS", auto::N_STEPS)?;
    module.add_function(wrap_pyfunction!(fit_auto, module)?)
}

/// The fields of Python's `Trial`, in its order.
type TrialRow = (&'static str, usize, Option<usize>, usize, Option<f64>, f64, f64, usize);

#[pyfunction]
fn fit_auto(
    py: Python<'_>,
    dataset: &PyDataset,
    split: (Option<Rows<'_>>, Rows<'_>),
    seed: u64,
    n_threads: usize,
    progress: Option<Py<PyAny>>,
    train: bool,
) -> PyResult<(PyOutcome, PyForest, Vec<TrialRow>)> {
    let (training, test) = (split.0.map(to_vec), to_vec(split.1));
    let fold = Fold { train: training.as_deref(), test: &test };
    let (outcome, fitted) = run(py, n_threads, progress.as_ref(), |monitor| {
        validate::fit_auto(&dataset.0, fold, seed, Wanted { train, ..Wanted::default() }, monitor)
    })?;
    let trials = fitted.trials.into_iter().map(row_of).collect();
    Ok((PyOutcome::new(py, outcome)?, PyForest(Arc::new(fitted.forest)), trials))
}

fn row_of(Trial { candidate, relative_error, weight, n_trees }: Trial) -> TrialRow {
    let (kind, learning_rate) = match (candidate.method, candidate.splitter) {
        (Method::Bagging, Splitter::Best) => ("random forest", None),
        (Method::Bagging, Splitter::Random) => ("extra trees", None),
        (Method::Boosting { learning_rate }, Splitter::Best) => {
            ("boosted trees", Some(learning_rate))
        }
        (Method::Boosting { learning_rate }, Splitter::Random) => {
            ("boosted extra trees", Some(learning_rate))
        }
    };
    let auto::Candidate { max_features, max_depth, min_samples_leaf, .. } = candidate;
    (
        kind,
        max_features,
        max_depth,
        min_samples_leaf,
        learning_rate,
        relative_error,
        weight,
        n_trees,
    )
}
