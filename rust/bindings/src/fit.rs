//! Fitting: candidates on splits, and what a kept growth can still tell.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyIterator;
use rfcv_core::explain::{self, Quantiles};
use rfcv_core::forest::{Forest, Growth, OutOfBag, Params};
use rfcv_core::validate::{self, Fold, Outcome, Wanted};

use crate::dataset::{PyDataset, Rows, to_vec};
use crate::explain::{PyQuantiles, importance_table};
use crate::forest::{PyForest, to_matrix};
use crate::params::PyParams;
use crate::pruning;
use crate::run::run;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyGrowth>()?;
    module.add_class::<PyOutOfBag>()?;
    module.add_class::<PyOutcome>()?;
    module.add_function(wrap_pyfunction!(fit, module)?)?;
    module.add_function(wrap_pyfunction!(grow_trees, module)?)?;
    module.add_function(wrap_pyfunction!(growth_families, module)?)
}

fn params_of(candidates: &[PyRef<'_, PyParams>]) -> Vec<Params> {
    candidates.iter().map(|candidate| candidate.params.clone()).collect()
}

#[pyfunction]
fn growth_families(candidates: Vec<PyRef<'_, PyParams>>) -> Vec<Vec<usize>> {
    validate::growth_families(&params_of(&candidates))
}

#[pyfunction]
#[pyo3(signature = (dataset, splits, candidates, n_threads, progress=None, *, train=false, oob=false, keep=false, grown=Vec::new()))]
#[expect(clippy::too_many_arguments)]
fn fit(
    py: Python<'_>,
    dataset: &PyDataset,
    splits: Vec<(Option<Rows<'_>>, Rows<'_>)>,
    candidates: Vec<PyRef<'_, PyParams>>,
    n_threads: usize,
    progress: Option<Py<PyAny>>,
    train: bool,
    oob: bool,
    keep: bool,
    grown: Vec<Py<PyForest>>,
) -> PyResult<Vec<Vec<PyOutcome>>> {
    let splits: Vec<_> =
        splits.into_iter().map(|(train, test)| (train.map(to_vec), to_vec(test))).collect();
    let folds: Vec<_> =
        splits.iter().map(|(train, test)| Fold { train: train.as_deref(), test }).collect();
    let (data, candidates) = (&dataset.0, params_of(&candidates));
    if !grown.is_empty() && (folds.len(), candidates.len()) != (1, 1) {
        return Err(PyValueError::new_err("grown needs one split and one candidate"));
    }
    let wanted = Wanted { train, out_of_bag: oob, growth: keep };
    let outcomes = run(py, n_threads, progress.as_ref(), |monitor| {
        if grown.is_empty() {
            return validate::fit(data, &folds, &candidates, wanted, monitor);
        }
        let grown = Forest::concat(grown.iter().map(|part| &*part.get().0))?;
        Ok(vec![vec![validate::resume(data, folds[0], &candidates[0], grown, wanted, monitor)?]])
    })?;
    outcomes
        .into_iter()
        .map(|fold| fold.into_iter().map(|outcome| PyOutcome::new(py, outcome)).collect())
        .collect()
}

#[pyfunction]
fn grow_trees(
    py: Python<'_>,
    dataset: &PyDataset,
    params: &PyParams,
    rows: Option<Rows<'_>>,
    trees: (usize, usize),
    n_threads: usize,
    progress: Option<Py<PyAny>>,
) -> PyResult<PyForest> {
    let (dataset, rows) = (dataset.0.dataset(), rows.map(to_vec));
    let forest = run(py, n_threads, progress.as_ref(), |monitor| {
        Forest::fit(dataset, rows.as_deref(), &params.params, trees.0..trees.1, monitor)
    })?;
    Ok(PyForest(Arc::new(forest)))
}

#[pyclass(frozen, get_all, name = "Outcome", module = "rfcv._core")]
pub struct PyOutcome {
    classes: Option<Vec<u32>>,
    test: Py<PyArray2<f64>>,
    train: Option<Py<PyArray2<f64>>>,
    oob: Option<Py<PyOutOfBag>>,
    n_leaves: usize,
    growth: Option<Py<PyGrowth>>,
}

impl PyOutcome {
    pub fn new(py: Python<'_>, outcome: Outcome<'static>) -> PyResult<Self> {
        let width = outcome.output.width();
        let oob = outcome.out_of_bag.map(|figures| PyOutOfBag::new(py, figures, width));
        Ok(Self {
            classes: outcome.output.classes().map(<[u32]>::to_vec),
            test: to_matrix(py, outcome.test, width).unbind(),
            train: outcome.train.map(|values| to_matrix(py, values, width).unbind()),
            oob: oob.map(|oob| Py::new(py, oob)).transpose()?,
            n_leaves: outcome.n_leaves,
            growth: outcome.growth.map(|growth| Py::new(py, PyGrowth(growth))).transpose()?,
        })
    }
}

#[pyclass(frozen, get_all, name = "OutOfBag", module = "rfcv._core")]
pub struct PyOutOfBag {
    values: Py<PyArray2<f64>>,
    n_trees: Py<PyArray1<u32>>,
    curve: Py<PyArray1<f64>>,
}

impl PyOutOfBag {
    fn new(py: Python<'_>, figures: OutOfBag, width: usize) -> Self {
        Self {
            values: to_matrix(py, figures.values, width).unbind(),
            n_trees: figures.n_trees.into_pyarray(py).unbind(),
            curve: figures.curve.into_pyarray(py).unbind(),
        }
    }
}

#[pyclass(frozen, name = "Growth", module = "rfcv._core")]
pub struct PyGrowth(Growth<'static>);

#[pymethods]
impl PyGrowth {
    #[getter]
    fn forest(&self) -> PyForest {
        PyForest(Arc::clone(self.0.forest()))
    }

    fn importance<'py>(
        &self,
        py: Python<'py>,
        measure: &str,
        n_threads: usize,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Option<Bound<'py, PyArray2<f64>>>> {
        let measure = measure.parse().map_err(|_| PyValueError::new_err("unknown measure"))?;
        let found = run(py, n_threads, progress.as_ref(), |monitor| {
            explain::out_of_bag_importance(&self.0, measure, monitor)
        })?;
        Ok(found.map(|found| importance_table(py, found)))
    }

    fn quantiles(&self, py: Python<'_>, n_threads: usize) -> PyResult<PyQuantiles> {
        let (forest, data) = (Arc::clone(self.0.forest()), self.0.data());
        let quantiles = run(py, n_threads, None, |monitor| {
            Quantiles::fit(forest, data.source(), data.dataset().outcomes(), self.0.rows(), monitor)
        })?;
        Ok(PyQuantiles(Arc::new(quantiles)))
    }

    fn cp_errors<'py>(
        &self,
        splits: Bound<'py, PyIterator>,
        n_threads: usize,
        progress: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        pruning::cp_errors(&self.0, splits, n_threads, progress)
    }
}
