//! Candidates on folds.

use std::sync::Arc;

use numpy::{PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;
use rfcv_core::validate::{Fold, Outcome, Wanted};

use crate::dataset::{PyDataset, to_vec};
use crate::forest::{PyForest, PyOutOfBag, to_matrix};
use crate::params::PyParams;
use crate::run::run;

#[pyclass(frozen, get_all, name = "Outcome", module = "rfcv._core")]
pub struct PyOutcome {
    test: Py<PyArray2<f64>>,
    train: Option<Py<PyArray2<f64>>>,
    oob: Option<Py<PyOutOfBag>>,
    n_leaves: usize,
    forest: Option<Py<PyForest>>,
}

impl PyOutcome {
    fn new(py: Python<'_>, outcome: Outcome, width: usize) -> PyResult<Self> {
        Ok(Self {
            test: to_matrix(py, outcome.test, width).unbind(),
            train: outcome.train.map(|cells| to_matrix(py, cells, width).unbind()),
            oob: outcome
                .out_of_bag
                .map(|figures| Py::new(py, PyOutOfBag::new(py, figures, width)))
                .transpose()?,
            n_leaves: outcome.n_leaves,
            forest: outcome
                .forest
                .map(|forest| Py::new(py, PyForest(Arc::new(forest))))
                .transpose()?,
        })
    }
}

#[pyfunction]
#[pyo3(signature = (dataset, splits, candidates, n_threads, progress=None, *, train=false, oob=false, keep_forests=false))]
#[expect(clippy::too_many_arguments)]
pub fn validate(
    py: Python<'_>,
    dataset: &PyDataset,
    splits: Vec<(PyReadonlyArray1<'_, u32>, PyReadonlyArray1<'_, u32>)>,
    candidates: Vec<PyRef<'_, PyParams>>,
    n_threads: usize,
    progress: Option<Py<PyAny>>,
    train: bool,
    oob: bool,
    keep_forests: bool,
) -> PyResult<Vec<Vec<PyOutcome>>> {
    let splits: Vec<_> =
        splits.into_iter().map(|(train, test)| (to_vec(train), to_vec(test))).collect();
    let folds: Vec<_> = splits.iter().map(|(train, test)| Fold { train, test }).collect();
    let candidates: Vec<_> = candidates.iter().map(|params| params.0.clone()).collect();
    let wanted = Wanted { train, out_of_bag: oob, forests: keep_forests };
    let outcomes = run(py, n_threads, progress.as_ref(), |monitor| {
        rfcv_core::validate::validate(
            &dataset.dataset,
            dataset.source(),
            &folds,
            &candidates,
            wanted,
            monitor,
        )
    })?;
    let width = dataset.dataset.outcomes().target.n_outputs();
    outcomes
        .into_iter()
        .map(|fold| fold.into_iter().map(|outcome| PyOutcome::new(py, outcome, width)).collect())
        .collect()
}
