//! Models to and from the bytes of a model file.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use rfcv_core::explain::Quantiles;
use rfcv_core::forest::Forest;
use rfcv_core::format::{self, Model};

use crate::explain::PyQuantiles;
use crate::forest::PyForest;
use crate::run::{run_sized, to_py_err};

/// Roughly what a byte costs to write or to read.
const NANOSECONDS_PER_BYTE: usize = 2;

fn encode<'py>(
    py: Python<'py>,
    description: &str,
    forest: &Forest,
    quantiles: Option<&Quantiles>,
    n_threads: usize,
) -> PyResult<Bound<'py, PyBytes>> {
    let size: usize = forest.trees.iter().map(|tree| tree.size_in_bytes()).sum();
    let file = run_sized(py, n_threads, NANOSECONDS_PER_BYTE * size, |monitor| {
        format::encode(description, forest, quantiles, monitor)
    })?;
    // Unlike `PyBytes::new`, this raises MemoryError.
    PyBytes::new_with(py, file.len(), |bytes| {
        bytes.copy_from_slice(&file);
        Ok(())
    })
}

fn decode(py: Python<'_>, file: &[u8], n_threads: usize) -> PyResult<Model> {
    run_sized(py, n_threads, NANOSECONDS_PER_BYTE * file.len(), |monitor| {
        format::decode(file, monitor)
    })
}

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

/// What pickle needs to make an object again: a function and its one argument.
pub type Reduced<'py> = (Bound<'py, PyAny>, (Bound<'py, PyBytes>,));

pub fn reduce_forest<'py>(py: Python<'py>, forest: &Forest) -> PyResult<Reduced<'py>> {
    let function = py.import("rfcv._core")?.getattr("decode_forest")?;
    Ok((function, (encode(py, "", forest, None, 1)?,)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("HEADER_LENGTH", format::HEADER_LENGTH)?;
    module.add_function(wrap_pyfunction!(check_header, module)?)?;
    module.add_function(wrap_pyfunction!(decode_forest, module)?)?;
    module.add_function(wrap_pyfunction!(decode_model, module)?)?;
    module.add_function(wrap_pyfunction!(encode_model, module)?)
}
