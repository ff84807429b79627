//! Pruning a lone tree, and its cp table.

use std::collections::HashMap;
use std::sync::Arc;

use numpy::PyArray2;
use pyo3::prelude::*;
use pyo3::types::PyIterator;
use rfcv_core::forest::Growth;
use rfcv_core::tree::Complexities;
use rfcv_core::validate::{CpError, CpErrors, choose_subtree};

use crate::dataset::{Rows, to_vec};
use crate::forest::{PyForest, to_matrix};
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

/// A row for each subtree, with the mean of its cross-validated error and its standard error.
pub fn cp_errors<'py>(
    growth: &Growth<'_>,
    splits: Bound<'py, PyIterator>,
    n_threads: usize,
    progress: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let py = splits.py();
    let folds = splits.map(|split| {
        let (train, test): (Rows<'_>, Rows<'_>) = split?.extract()?;
        Ok((to_vec(train), to_vec(test)))
    });
    let errors = run_inline(py, |_| CpErrors::new(growth))?;
    let errors = errors.cross_validate(folds, n_threads, |batch| {
        let n_done = run(py, n_threads, None, |monitor| batch.score(monitor))?;
        progress.as_ref().map_or(Ok(()), |progress| progress.call1((n_done,)).map(drop))
    })?;
    Ok(to_matrix(py, errors.iter().flat_map(|error| [error.mean, error.std]).collect(), 2))
}

#[pyfunction]
fn choose_subtrees(means: Vec<f64>, stds: Vec<f64>) -> HashMap<&'static str, usize> {
    let errors: Vec<_> =
        means.into_iter().zip(stds).map(|(mean, std)| CpError { mean, std }).collect();
    let rules = [("best", 0.0), ("one_se", 1.0)].into_iter().filter(|_| !errors.is_empty());
    rules.map(|(rule, n_std)| (rule, choose_subtree(&errors, n_std))).collect()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(choose_subtrees, module)?)?;
    module.add_function(wrap_pyfunction!(cp_table, module)?)?;
    module.add_function(wrap_pyfunction!(prune, module)?)
}
