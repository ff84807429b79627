//! Saving and loading models.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use rfcv_core::format::{self, Model};

use crate::explain::PyQuantiles;
use crate::forest::PyForest;
use crate::model_file::{decode, encode};
use crate::run::to_py_err;

#[pyfunction]
fn encode_model<'py>(
    py: Python<'py>,
    description: &str,
    forest: &PyForest,
    quantiles: Option<&PyQuantiles>,
    n_threads: usize,
) -> PyResult<Bound<'py, PyBytes>> {
    encode(py, description, &forest.0, quantiles.map(|quantiles| &*quantiles.0), n_threads)
}

#[pyfunction]
fn check_header(start: &[u8], file_length: Option<u64>) -> PyResult<()> {
    format::check_header(start, file_length).map_err(to_py_err)
}

#[pyfunction]
fn decode_model(
    py: Python<'_>,
    file: &[u8],
    n_threads: usize,
) -> PyResult<(String, PyForest, Option<PyQuantiles>)> {
    let Model { description, forest, quantiles } = decode(py, file, n_threads)?;
    Ok((description, PyForest(forest), quantiles.map(|quantiles| PyQuantiles(Arc::new(quantiles)))))
}

#[pyfunction]
fn decode_forest(py: Python<'_>, file: &[u8]) -> PyResult<PyForest> {
    Ok(PyForest(decode(py, file, 1)?.forest))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("HEADER_LENGTH", format::HEADER_LENGTH)?;
    module.add_function(wrap_pyfunction!(check_header, module)?)?;
    module.add_function(wrap_pyfunction!(decode_forest, module)?)?;
    module.add_function(wrap_pyfunction!(decode_model, module)?)?;
    module.add_function(wrap_pyfunction!(encode_model, module)?)
}
