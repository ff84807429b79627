//! NumPy arrays, sparse matrices and polars frames as the core's [`Source`], without a copy.

mod array;
mod arrow;
mod borrowed;
mod columns;
mod layout;
mod sparse;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rfcv_core::data::frame::Frame;
use rfcv_core::data::{Feature, Key, MISSING, Source, level_key, read_in_blocks};
use rfcv_core::parallel;

pub use borrowed::PySource;
pub use layout::PyLayout;

use crate::run::{run_inline, run_sized, to_py_err};

/// Roughly what it costs to look one cell up among a column's levels.
const NANOSECONDS_PER_LOOKUP: usize = 8;

#[pymethods]
impl PySource {
    #[staticmethod]
    fn from_array(array: &Bound<'_, PyAny>, layout: &PyLayout) -> Option<Self> {
        array::source(array, layout)
    }

    #[staticmethod]
    fn from_csr(
        starts: PyReadonlyArray1<'_, usize>,
        columns: &Bound<'_, PyArray1<i32>>,
        values: &Bound<'_, PyAny>,
        layout: &PyLayout,
    ) -> PyResult<Option<Self>> {
        sparse::source(starts.as_array().to_vec(), columns, values, layout).transpose()
    }

    #[staticmethod]
    fn from_arrow(parts: Vec<Bound<'_, PyAny>>, layout: &PyLayout) -> PyResult<Self> {
        let streams = parts.iter().map(arrow::Stream::import).collect::<PyResult<Vec<_>>>()?;
        if streams.iter().map(arrow::Stream::n_columns).sum::<usize>() != layout.kinds.len() {
            return Err(PyValueError::new_err("the columns do not match the layout in number"));
        }
        let (mut columns, mut misfits) = (Vec::with_capacity(layout.kinds.len()), Vec::new());
        for (field, &kind) in streams.iter().flat_map(arrow::Stream::fields).zip(&layout.kinds) {
            let column = columns::read_as(field, kind).unwrap_or_else(|| {
                misfits.push(columns.len());
                columns::missing(field)
            });
            columns.push(column);
        }
        let frame = Frame::new(columns).map_err(to_py_err)?;
        #[allow(unsafe_code)]
        // SAFETY: the frame borrows only the buffers that `streams` keep alive, which do not move
        // with them. It is dropped before them, and `view` lends it for no longer than `self`.
        let frame = unsafe { std::mem::transmute::<Frame<'_>, Frame<'static>>(frame) };
        let batches: Vec<_> = streams.into_iter().map(arrow::Stream::into_batches).collect();
        Ok(Self::new(frame, batches, layout, misfits))
    }

    #[getter]
    fn n_rows(&self) -> usize {
        self.view().n_rows()
    }

    fn distinct(
        &self,
        py: Python<'_>,
        columns: Vec<usize>,
        n_threads: usize,
    ) -> PyResult<Vec<Vec<String>>> {
        let source = self.view();
        let cost = NANOSECONDS_PER_LOOKUP * source.n_rows() * columns.len();
        run_sized(py, n_threads, cost, |monitor| {
            parallel::map(columns, |column| {
                monitor.check()?;
                Ok(texts_of(&describe(source, column)?))
            })
        })
    }

    fn levels<'py>(
        &self,
        py: Python<'py>,
        column: usize,
    ) -> PyResult<(Vec<String>, Bound<'py, PyArray1<u32>>)> {
        let (texts, codes) = run_inline(py, |_| {
            let source = self.view();
            let feature = describe(source, column)?;
            let texts = texts_of(&feature);
            let code = |&key: &Key| {
                if key == MISSING { texts.len() as u32 } else { (key - level_key(0)) as u32 }
            };
            let mut codes = Vec::with_capacity(source.n_rows());
            read_in_blocks(source, column, &feature, |keys| codes.extend(keys.iter().map(code)));
            Ok((texts, codes))
        })?;
        Ok((texts, PyArray1::from_vec(py, codes)))
    }
}

fn describe(source: &dyn Source, column: usize) -> rfcv_core::Result<Feature> {
    rfcv_core::ensure!(column < source.n_features(), "there is no column {column}");
    source.describe(column)
}

fn texts_of(feature: &Feature) -> Vec<String> {
    match feature {
        Feature::Categorical(levels) => levels.texts().to_vec(),
        Feature::Ordered(_) => Vec::new(),
    }
}
