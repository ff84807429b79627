//! Shapley values, permutation importance, partial dependence and quantiles.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;
use rfcv_core::explain::{self, Importance, Permutation, Purpose, Quantiles, Shuffles, Shuffling};

use crate::dataset::to_vec;
use crate::forest::{PyForest, to_matrix};
use crate::run::{run, run_inline, run_sized, to_py_err};
use crate::source::PySource;

type Matrix<'py> = Bound<'py, PyArray2<f64>>;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyQuantiles>()?;
    module.add_function(wrap_pyfunction!(expected_value, module)?)?;
    module.add_function(wrap_pyfunction!(shap_values, module)?)?;
    module.add_function(wrap_pyfunction!(grid_rows, module)?)?;
    module.add_function(wrap_pyfunction!(partial_dependence, module)?)?;
    module.add_function(wrap_pyfunction!(shuffled_rows, module)?)?;
    module.add_function(wrap_pyfunction!(permutation_importance, module)?)
}

#[pyfunction]
fn expected_value<'py>(py: Python<'py>, forest: &PyForest) -> Bound<'py, PyArray1<f64>> {
    py.detach(|| explain::expected_value(&forest.0)).into_pyarray(py)
}

#[pyfunction]
fn shap_values<'py>(
    py: Python<'py>,
    forest: &PyForest,
    source: &PySource,
    n_threads: usize,
    progress: Option<Py<PyAny>>,
) -> PyResult<Matrix<'py>> {
    let values = run(py, n_threads, progress.as_ref(), |monitor| {
        explain::shap_values(&forest.0, source.view(), monitor)
    })?;
    Ok(to_matrix(py, values, forest.0.n_outputs()))
}

#[pyfunction]
fn grid_rows(
    py: Python<'_>,
    forest: &PyForest,
    source: &PySource,
    feature: usize,
    size: usize,
) -> PyResult<Vec<usize>> {
    run_inline(py, |_| explain::grid_rows(&forest.0, source.view(), feature, size))
}

#[pyfunction]
#[expect(clippy::too_many_arguments)]
fn partial_dependence<'py>(
    py: Python<'py>,
    forest: &PyForest,
    source: &PySource,
    features: Vec<usize>,
    grids: Vec<PyRef<'_, PySource>>,
    individual: bool,
    n_threads: usize,
    progress: Option<Py<PyAny>>,
) -> PyResult<Matrix<'py>> {
    let axes: Vec<_> = features.into_iter().zip(grids.iter().map(|grid| grid.view())).collect();
    let job = if individual { explain::individual_dependence } else { explain::partial_dependence };
    let found = run(py, n_threads, progress.as_ref(), |monitor| {
        job(&forest.0, source.view(), &axes, monitor)
    })?;
    Ok(to_matrix(py, found, forest.0.n_outputs()))
}

#[pyfunction]
fn shuffled_rows(
    py: Python<'_>,
    n_rows: usize,
    n_repeats: usize,
    seed: u64,
) -> PyResult<Bound<'_, PyArray2<u32>>> {
    let donors = run_inline(py, |_| Shuffles::draw(n_rows, 0..n_repeats, seed))?;
    Ok(to_matrix(py, donors, n_rows))
}

#[pyfunction]
#[expect(clippy::too_many_arguments)]
fn permutation_importance<'py>(
    forest: &PyForest,
    source: &PySource,
    weights: Option<PyReadonlyArray1<'_, f64>>,
    groups: Vec<Vec<usize>>,
    n_repeats: usize,
    seed: u64,
    with_errors: bool,
    merit: &Bound<'py, PyAny>,
    max_predictions: usize,
    n_threads: usize,
    progress: Option<Py<PyAny>>,
) -> PyResult<Matrix<'py>> {
    let (py, forest, weights) = (merit.py(), &forest.0, weights.map(to_vec));
    let shuffling = Shuffling { groups, n_repeats, seed, with_errors, max_predictions };
    let permutation = Permutation::new(forest, source.view(), weights.as_deref(), shuffling)
        .map_err(to_py_err)?;
    let found = permutation.importance(
        |batch| run(py, n_threads, progress.as_ref(), |monitor| batch.predict(monitor)),
        |outputs, purpose| {
            let outputs = to_matrix(py, outputs.to_vec(), forest.n_outputs());
            merit.call1((outputs, purpose == Purpose::Importance))?.extract()
        },
    )?;
    Ok(importance_table(py, found))
}

pub fn importance_table(
    py: Python<'_>,
    Importance { mean, std, std_error }: Importance,
) -> Matrix<'_> {
    let width = mean.len();
    to_matrix(py, [mean, std, std_error].concat(), width)
}

#[pyclass(frozen, name = "Quantiles", module = "rfcv._core")]
pub struct PyQuantiles(pub Arc<Quantiles>);

#[pymethods]
impl PyQuantiles {
    fn predict<'py>(
        &self,
        py: Python<'py>,
        source: &PySource,
        levels: Vec<f64>,
        n_threads: usize,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Matrix<'py>> {
        let source = source.view();
        let job = |monitor: &_| self.0.predict(source, &levels, monitor);
        let quantiles = match progress {
            Some(progress) => run(py, n_threads, Some(&progress), job),
            None => {
                run_sized(py, n_threads, source.n_rows().saturating_mul(self.0.cost_per_row()), job)
            }
        }?;
        Ok(to_matrix(py, quantiles, levels.len()))
    }
}
