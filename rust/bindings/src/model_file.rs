//! Writes and reads the bytes of a model file, for saving and for pickling alike.

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use rfcv_core::explain::Quantiles;
use rfcv_core::forest::Forest;
use rfcv_core::format::{self, Model};

use crate::run::run_sized;

/// Roughly the nanoseconds that a byte takes to write or to read.
const NANOSECONDS_PER_BYTE: usize = 2;

pub fn encode<'py>(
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

pub fn decode(py: Python<'_>, file: &[u8], n_threads: usize) -> PyResult<Model> {
    run_sized(py, n_threads, NANOSECONDS_PER_BYTE * file.len(), |monitor| {
        format::decode(file, monitor)
    })
}
