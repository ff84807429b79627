//! Pruning a lone tree, and its cp table.

use std::sync::Arc;

use numpy::{PyArray1, PyArray2};
use pyo3::prelude::*;
use pyo3::types::PyIterator;
use rfcv_core::forest::Growth;
use rfcv_core::tree::Complexities;
use rfcv_core::validate::{CpError, CpErrors, choose_subtree};

use crate::dataset::{PyDataset, Rows, to_vec};
use crate::forest::{PyForest, to_matrix};
use crate::params::PyParams;
use crate::run::{run, run_inline};

#[pyfunction]
fn prune(py: Python<'_>, forest: &PyForest, cp: f64) -> PyResult<PyForest> {
    let tree = &forest.0.trees[0];
    let pruned = run_inline(py, |_| Ok(Complexities::cp(tree).prune(tree, cp)))?;
    Ok(PyForest(Arc::new(forest.0.with_trees(vec![pruned]))))
}

#[pyfunction]
fn cp_table<'py>(
    py: Python<'py>,
    forest: &PyForest,
    cp: f64,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let rows = run_inline(py, |_| Ok(Complexities::cp(&forest.0.trees[0]).subtrees(cp)))?;
    let cells = rows.iter().flat_map(|row| [row.price, row.n_splits as f64, row.relative_risk]);
    Ok(to_matrix(py, cells.collect(), 3))
}

#[pyclass(frozen, name = "CpErrors", module = "rfcv._core")]
pub struct PyCpErrors(Vec<CpError>);

impl PyCpErrors {
    pub fn of(
        growth: &Growth<'_>,
        splits: Bound<'_, PyIterator>,
        n_threads: usize,
        progress: Option<Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let py = splits.py();
        let folds = splits.map(|split| {
            let (train, test): (Rows<'_>, Rows<'_>) = split?.extract()?;
            Ok((to_vec(train), to_vec(test)))
        });
        let errors = run_inline(py, |_| CpErrors::new(growth))?;
        let errors = errors.cross_validate(folds, n_threads, |batch| {
            let n_done = run(py, n_threads, None, |monitor| batch.score(monitor))?;
            progress.as_ref().map_or(Ok(()), |progress| progress.call1((n_done,)).map(drop))
        });
        errors.map(Self)
    }
}

#[pymethods]
impl PyCpErrors {
    #[new]
    fn new(
        dataset: &PyDataset,
        rows: Option<Rows<'_>>,
        params: &PyParams,
        forest: &PyForest,
        splits: Bound<'_, PyIterator>,
        n_threads: usize,
        progress: Option<Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let py = splits.py();
        let growth = crate::legacy::resume(py, forest, dataset, params, rows)?;
        Self::of(&growth, splits, n_threads, progress)
    }

    #[getter]
    fn mean<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_iter(py, self.0.iter().map(|error| error.mean))
    }

    #[getter]
    fn std<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_iter(py, self.0.iter().map(|error| error.std))
    }

    fn choose(&self, n_std: f64) -> usize {
        choose_subtree(&self.0, n_std)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyCpErrors>()?;
    module.add_function(wrap_pyfunction!(cp_table, module)?)?;
    module.add_function(wrap_pyfunction!(prune, module)?)
}
