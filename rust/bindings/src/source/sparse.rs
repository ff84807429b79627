use numpy::prelude::*;
use numpy::{Element, PyArray1};
use pyo3::prelude::*;
use rfcv_core::data::{Number, SparseMatrix};

use super::borrowed::PySource;
use super::layout::PyLayout;
use crate::run::to_py_err;

/// `None` unless the parts of a CSR matrix can be read in place as the columns of `layout`.
pub fn source(
    starts: Vec<usize>,
    columns: &Bound<'_, PyArray1<i32>>,
    values: &Bound<'_, PyAny>,
    layout: &PyLayout,
) -> Option<PyResult<PySource>> {
    if !layout.is_all_numbers {
        None
    } else if let Ok(values) = values.cast::<PyArray1<f32>>() {
        Some(matrix(starts, columns, values, layout))
    } else if let Ok(values) = values.cast::<PyArray1<f64>>() {
        Some(matrix(starts, columns, values, layout))
    } else if let Ok(values) = values.cast::<PyArray1<i64>>() {
        Some(matrix(starts, columns, values, layout))
    } else {
        Some(matrix(starts, columns, values.cast::<PyArray1<u64>>().ok()?, layout))
    }
}

#[allow(unsafe_code)]
fn matrix<T: Element + Number + 'static>(
    starts: Vec<usize>,
    columns: &Bound<'_, PyArray1<i32>>,
    values: &Bound<'_, PyArray1<T>>,
    layout: &PyLayout,
) -> PyResult<PySource> {
    // SAFETY: as for a dense array. `as_slice` checks that the cells are contiguous and aligned,
    // and the source holds a reference to both arrays for as long as it has the slices.
    let (indices, cells) = unsafe {
        (&*std::ptr::from_ref(columns.as_slice()?), &*std::ptr::from_ref(values.as_slice()?))
    };
    let matrix =
        SparseMatrix::new(starts, indices, cells, layout.kinds.len()).map_err(to_py_err)?;
    let owner = (columns.clone().into_any().unbind(), values.clone().into_any().unbind());
    Ok(PySource::new(matrix, owner, layout, Vec::new()))
}
