//! Training data, encoded once.

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use rfcv_core::data::{Outcomes, Ranking, Source, Target};
use rfcv_core::forest::{AsSource, Sample, TrainingData};

use crate::params::PyParams;
use crate::run::{run, run_inline, run_sized};
use crate::source::PySource;

/// Indices of a table's rows.
pub type Rows<'py> = PyReadonlyArray1<'py, u32>;

/// Copies an array, since Python code may write to the array while the GIL is released.
pub fn to_vec<T: numpy::Element + Copy>(array: PyReadonlyArray1<'_, T>) -> Vec<T> {
    array.as_array().to_vec()
}

fn outcomes(
    y: &Bound<'_, PyAny>,
    n_classes: Option<usize>,
    weights: Option<PyReadonlyArray1<'_, f64>>,
    groups: Option<PyReadonlyArray1<'_, u32>>,
) -> PyResult<Outcomes> {
    let target = match n_classes {
        Some(n_classes) => Target::Classes { codes: to_vec(y.extract()?), n_classes },
        None => match y.extract::<PyReadonlyArray2<'_, f64>>() {
            Ok(table) => Target::Several {
                values: table.as_array().t().iter().copied().collect(),
                n_targets: table.as_array().ncols(),
            },
            Err(_) => Target::Values(to_vec(y.extract()?)),
        },
    };
    Ok(Outcomes { target, weights: weights.map(to_vec), groups: groups.map(to_vec) })
}

#[pyclass(frozen, name = "Dataset", module = "rfcv._core")]
pub struct PyDataset(pub TrainingData<'static>);

/// Keeps a Python source alive for as long as the core needs its columns.
struct SourceHandle(Py<PySource>);

impl AsSource for SourceHandle {
    fn as_source(&self) -> &dyn Source {
        self.0.get().view()
    }
}

#[pymethods]
impl PyDataset {
    #[new]
    #[pyo3(signature = (source, y, n_classes, weights, groups, n_threads, *, spaced = false))]
    #[expect(clippy::too_many_arguments)]
    fn new(
        py: Python<'_>,
        source: Py<PySource>,
        y: &Bound<'_, PyAny>,
        n_classes: Option<usize>,
        weights: Option<PyReadonlyArray1<'_, f64>>,
        groups: Option<PyReadonlyArray1<'_, u32>>,
        n_threads: usize,
        spaced: bool,
    ) -> PyResult<Self> {
        let ranking = if spaced { Ranking::Spaced } else { Ranking::Dense };
        let (outcomes, view) = (outcomes(y, n_classes, weights, groups)?, source.get().view());
        let cost = view.n_rows().saturating_mul(8 * view.n_features());
        let source = SourceHandle(source);
        run_sized(py, n_threads, cost, |monitor| {
            TrainingData::ranked(source, outcomes, ranking, monitor)
        })
        .map(Self)
    }

    fn fingerprint(&self, py: Python<'_>, n_threads: usize) -> PyResult<u32> {
        run(py, n_threads, None, |monitor| self.0.fingerprint(monitor))
    }
}

#[pyfunction]
pub fn draw_rows<'py>(
    params: &PyParams,
    y: &Bound<'py, PyAny>,
    n_classes: Option<usize>,
    weights: Option<PyReadonlyArray1<'_, f64>>,
    groups: Option<PyReadonlyArray1<'_, u32>>,
    tree: usize,
) -> PyResult<Bound<'py, PyArray1<u32>>> {
    let outcomes = outcomes(y, n_classes, weights, groups)?;
    let rows = run_inline(y.py(), |_| {
        outcomes.check()?;
        Ok(Sample::new(&outcomes, None, &params.params)?.drawn_rows(tree))
    })?;
    Ok(PyArray1::from_vec(y.py(), rows))
}
