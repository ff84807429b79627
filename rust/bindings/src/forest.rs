//! A fitted forest, and prediction.

use std::sync::Arc;

use numpy::ndarray::Array2;
use numpy::{Element, IntoPyArray, PyArray2};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use rfcv_core::forest::Forest;
use rfcv_core::tree::Tree;

use crate::model_file;
use crate::run::{run, run_inline, run_sized, to_py_err};
use crate::source::PySource;

/// Hands `cells` to NumPy, `width` to a row, without a copy.
pub fn to_matrix<T: Element>(
    py: Python<'_>,
    cells: Vec<T>,
    width: usize,
) -> Bound<'_, PyArray2<T>> {
    Array2::from_shape_vec((cells.len() / width, width), cells)
        .expect("the cells fill whole rows")
        .into_pyarray(py)
}

#[pyclass(frozen, name = "Forest", module = "rfcv._core")]
pub struct PyForest(pub Arc<Forest>);

impl PyForest {
    /// Roughly the nanoseconds that predicting so many rows takes.
    fn cost_of(&self, n_rows: usize) -> usize {
        n_rows.saturating_mul(8 * self.0.trees.len() + self.0.schema.len())
    }
}

#[pymethods]
impl PyForest {
    /// A forest is pickled as the bytes of a model file.
    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyAny>, (Bound<'py, PyBytes>,))> {
        let function = py.import("rfcv._core")?.getattr("decode_forest")?;
        Ok((function, (model_file::encode(py, "", &self.0, None, 1)?,)))
    }

    #[getter]
    fn classes(&self) -> Option<Vec<u32>> {
        self.0.output.classes().map(<[u32]>::to_vec)
    }

    #[getter]
    fn n_trees(&self) -> usize {
        self.0.trees.len()
    }

    #[getter]
    fn n_leaves(&self) -> usize {
        self.0.trees.iter().map(|tree| tree.leaves().count()).sum()
    }

    #[getter]
    fn n_outputs(&self) -> usize {
        self.0.n_outputs()
    }

    #[getter]
    fn is_blended(&self) -> bool {
        self.0.blend.is_some()
    }

    fn depth(&self) -> usize {
        self.0.trees.iter().flat_map(Tree::preorder).map(|(_, depth)| depth).max().unwrap_or(0)
    }

    fn starts_with(&self, other: &Self) -> bool {
        self.0.trees.starts_with(&other.0.trees)
    }

    fn tree(&self, index: usize) -> PyResult<Self> {
        Ok(Self(Arc::new(self.0.tree(index).map_err(to_py_err)?)))
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        source: &PySource,
        n_threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let source = source.view();
        let cells = run_sized(py, n_threads, self.cost_of(source.n_rows()), |monitor| {
            self.0.predict(source, monitor)
        })?;
        Ok(to_matrix(py, cells, self.0.n_outputs()))
    }

    fn read_levels(&self, py: Python<'_>, source: &PySource) -> PyResult<()> {
        run_inline(py, |_| self.0.predictor().read_levels(source.view()))
    }

    fn unseen_columns(&self, source: &PySource) -> Vec<usize> {
        source.unseen_columns(&self.0)
    }

    fn apply<'py>(
        &self,
        py: Python<'py>,
        source: &PySource,
        n_threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<i64>>> {
        let cells =
            run(py, n_threads, None, |monitor| self.0.predictor().apply(source.view(), monitor))?;
        Ok(to_matrix(py, cells, self.0.trees.len()))
    }
}
