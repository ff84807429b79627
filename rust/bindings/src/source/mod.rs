//! NumPy arrays and polars frames as the core's [`Source`], without a copy.

mod array;
mod arrow;
mod columns;
mod layout;

use std::collections::HashMap;

use numpy::PyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rfcv_core::data::frame::Frame;
use rfcv_core::data::{Feature, Key, MISSING, NumericLevels, Source, level_key, read_in_blocks};

pub use layout::PyLayout;

use crate::run::{run_inline, to_py_err};

/// Feature columns, read in place.
#[pyclass(frozen, name = "Source", module = "rfcv._core")]
pub struct PySource {
    /// Borrows from `_owner`, and so comes first, to be dropped first.
    source: Box<dyn Source + Send>,
    _owner: Box<dyn Send + Sync>,
    #[pyo3(get)]
    misfits: Vec<usize>,
}

impl PySource {
    /// Usable without the GIL.
    pub fn view(&self) -> &dyn Source {
        &*self.source
    }

    fn new(
        source: impl Source + Send + 'static,
        owner: impl Send + Sync + 'static,
        layout: &PyLayout,
        misfits: Vec<usize>,
    ) -> Self {
        let source: Box<dyn Source + Send> = match &layout.numeric_levels {
            Some(marked) => Box::new(NumericLevels::new(source, marked.clone())),
            None => Box::new(source),
        };
        Self { source, _owner: Box::new(owner), misfits }
    }
}

#[pymethods]
impl PySource {
    #[staticmethod]
    fn from_array(array: &Bound<'_, PyAny>, layout: &PyLayout) -> Option<Self> {
        array::source(array, layout)
    }

    #[staticmethod]
    #[pyo3(signature = (parts, layout, suspects=None))]
    fn from_arrow(
        parts: Vec<Bound<'_, PyAny>>,
        layout: &PyLayout,
        suspects: Option<HashMap<usize, String>>,
    ) -> PyResult<Self> {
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
        let frame = Frame::new(columns, suspects.into_iter().flatten()).map_err(to_py_err)?;
        #[allow(unsafe_code)]
        // SAFETY: the frame borrows only the buffers that `streams` keep alive, which do not move
        // with them. It is dropped before them, and `view` lends it for no longer than `self`.
        let frame = unsafe { std::mem::transmute::<Frame<'_>, Frame<'static>>(frame) };
        let batches: Vec<_> = streams.into_iter().map(arrow::Stream::into_batches).collect();
        Ok(Self::new(frame, batches, layout, misfits))
    }

    #[getter]
    fn n_rows(&self) -> usize {
        self.source.n_rows()
    }

    fn levels<'py>(
        &self,
        py: Python<'py>,
        column: usize,
    ) -> PyResult<(Vec<String>, Bound<'py, PyArray1<u32>>)> {
        let (texts, codes) = run_inline(py, |_| {
            let source = self.view();
            rfcv_core::ensure!(column < source.n_features(), "there is no column {column}");
            let feature = source.describe(column)?;
            let texts = match &feature {
                Feature::Categorical(levels) => levels.texts().to_vec(),
                Feature::Ordered(_) => Vec::new(),
            };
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
