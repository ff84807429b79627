//! Pruning a lone tree, and its cp table.

use std::sync::Arc;

use numpy::{PyArray1, PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyIterator;
use rfcv_core::tree::Complexities;
use rfcv_core::validate::{CpError, CpErrors, Fold, choose_subtree};

use crate::dataset::{PyDataset, to_vec};
use crate::forest::{PyForest, to_matrix};
use crate::params::PyParams;
use crate::run::{run, run_inline};

type Rows<'py> = PyReadonlyArray1<'py, u32>;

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
struct PyCpErrors(Vec<CpError>);

#[pymethods]
impl PyCpErrors {
    #[new]
    fn new(
        dataset: &PyDataset,
        rows: Option<Rows<'_>>,
        params: &PyParams,
        forest: &PyForest,
        mut splits: Bound<'_, PyIterator>,
        n_threads: usize,
        progress: Option<Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let (py, rows) = (splits.py(), rows.map(to_vec));
        let mut errors = run_inline(py, |_| {
            CpErrors::new(&dataset.dataset, rows.as_deref(), &params.0, &forest.0.trees[0])
        })?;
        let mut n_done = 0;
        // A few at a time, since all the splits of leave-one-out would take rows × rows.
        loop {
            let batch = splits.by_ref().take(4 * n_threads).map(|split| {
                let (train, test): (Rows<'_>, Rows<'_>) = split?.extract()?;
                Ok((to_vec(train), to_vec(test)))
            });
            let batch = batch.collect::<PyResult<Vec<_>>>()?;
            if batch.is_empty() {
                return Ok(Self(errors.finish()));
            }
            let folds: Vec<_> = batch.iter().map(|(train, test)| Fold { train, test }).collect();
            run(py, n_threads, None, |monitor| errors.add(&folds, monitor))?;
            n_done += folds.len();
            progress.as_ref().map(|progress| progress.call1((n_done,))).transpose()?;
        }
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
