//! Folds and hold-outs. A `draw` is a seed and the number of a repeat, or None not to shuffle.

use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;
use rfcv_core::Result;
use rfcv_core::resample::{self, Selection};
use rfcv_core::rng::Rng;

use crate::run::run_inline;

type Codes<'py> = PyReadonlyArray1<'py, u32>;
type NewCodes<'py> = PyResult<Bound<'py, PyArray1<u32>>>;
type Draw = (u64, u64);

fn rng((seed, repeat): Draw) -> Rng {
    resample::repeat_rng(seed, repeat)
}

pub fn optional_slice<'a, T: Element>(
    array: &'a Option<PyReadonlyArray1<'_, T>>,
) -> PyResult<Option<&'a [T]>> {
    Ok(array.as_ref().map(|array| array.as_slice()).transpose()?)
}

fn codes<'py>(py: Python<'py>, job: impl FnOnce() -> Result<Vec<u32>> + Send) -> NewCodes<'py> {
    Ok(run_inline(py, |_| job())?.into_pyarray(py))
}

#[pyfunction]
fn k_fold<'py>(
    py: Python<'py>,
    n_rows: usize,
    n_folds: usize,
    strata: Option<Codes<'py>>,
    groups: Option<Codes<'py>>,
    draw: Option<Draw>,
) -> NewCodes<'py> {
    let (strata, groups, rng) = (optional_slice(&strata)?, optional_slice(&groups)?, draw.map(rng));
    codes(py, || match (groups, strata) {
        (Some(groups), _) => resample::group_k_fold(groups, strata, n_folds, rng),
        (None, Some(strata)) => resample::stratified_k_fold(strata, n_folds, rng),
        (None, None) => resample::k_fold(n_rows, n_folds, rng),
    })
}

#[pyfunction]
fn holdout<'py>(
    py: Python<'py>,
    n_rows: usize,
    n_drawn: usize,
    strata: Option<Codes<'py>>,
    groups: Option<Codes<'py>>,
    draw: Draw,
) -> NewCodes<'py> {
    let (strata, groups) = (optional_slice(&strata)?, optional_slice(&groups)?);
    codes(py, || match groups {
        Some(groups) => resample::group_holdout(groups, strata, n_drawn, rng(draw)),
        None => resample::holdout(n_rows, n_drawn, strata, rng(draw)),
    })
}

#[pyfunction]
fn quantile_bins<'py>(py: Python<'py>, ranks: Codes<'py>, n_bins: u32) -> NewCodes<'py> {
    let ranks = ranks.as_slice()?;
    codes(py, || resample::quantile_bins(ranks, n_bins))
}

#[pyfunction]
fn count_codes<'py>(py: Python<'py>, values: Codes<'py>) -> NewCodes<'py> {
    let values = values.as_slice()?;
    codes(py, || resample::counts(values))
}

#[pyfunction]
fn has_shared_group(py: Python<'_>, parts: Codes<'_>, groups: Codes<'_>) -> PyResult<bool> {
    let (parts, groups) = (parts.as_slice()?, groups.as_slice()?);
    run_inline(py, |_| resample::has_shared_group(parts, groups))
}

#[pyfunction]
fn shuffle_rows(py: Python<'_>, mut rows: PyReadwriteArray1<'_, u32>, draw: Draw) -> PyResult<()> {
    let rows = rows.as_slice_mut()?;
    py.detach(|| rng(draw).shuffle(rows));
    Ok(())
}

/// The core reads rows as `u32`, and users index with `i64`.
#[derive(FromPyObject)]
enum Rows<'py> {
    Narrow(PyReadwriteArray1<'py, u32>),
    Wide(PyReadwriteArray1<'py, i64>),
}

/// Lets NumPy allocate the array to be filled, because it asks for huge pages for large ones.
#[pyfunction]
fn select_rows(
    py: Python<'_>,
    parts: Codes<'_>,
    range: (u32, u32),
    inside: bool,
    rows: Rows<'_>,
) -> PyResult<()> {
    let (parts, range) = (parts.as_slice()?, range.0..range.1);
    let selection = if inside { Selection::Within(range) } else { Selection::Outside(range) };
    match rows {
        Rows::Narrow(mut rows) => {
            let rows = rows.as_slice_mut()?;
            run_inline(py, |_| resample::select(parts, selection, rows))
        }
        Rows::Wide(mut rows) => {
            let rows = rows.as_slice_mut()?;
            run_inline(py, |_| resample::select(parts, selection, rows))
        }
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(k_fold, module)?)?;
    module.add_function(wrap_pyfunction!(holdout, module)?)?;
    module.add_function(wrap_pyfunction!(quantile_bins, module)?)?;
    module.add_function(wrap_pyfunction!(count_codes, module)?)?;
    module.add_function(wrap_pyfunction!(has_shared_group, module)?)?;
    module.add_function(wrap_pyfunction!(shuffle_rows, module)?)?;
    module.add_function(wrap_pyfunction!(select_rows, module)?)
}
