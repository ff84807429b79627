//! A model as the arrays that an ONNX graph is built from.

use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rfcv_core::data::{UNSEEN, level_key};
use rfcv_core::export::{self, FlatTrees, MISSING_CODE};
use rfcv_core::tree::Child;

use crate::forest::{PyForest, to_matrix};
use crate::nodes::{Column, column};
use crate::run::run_inline;

#[pyclass(frozen, get_all, name = "FlatTrees", module = "rfcv._core")]
struct PyFlatTrees {
    roots: Column<i64>,
    columns: Column<i64>,
    limits: Column<f64>,
    nan_passes: Column<bool>,
    children: Py<PyArray2<i64>>,
    members: Column<f64>,
    orders: Vec<(usize, Column<f64>)>,
    targets: Column<i64>,
    weights: Column<f64>,
    votes: Py<PyArray2<f64>>,
}

#[pymethods]
impl PyFlatTrees {
    #[new]
    fn new(py: Python<'_>, forest: &PyForest, trees: Vec<usize>, encoding: &str) -> PyResult<Self> {
        let encoding = encoding.parse().map_err(|_| PyValueError::new_err("unknown encoding"))?;
        let FlatTrees { roots, splits, members, orders, leaves, votes } =
            run_inline(py, |monitor| FlatTrees::new(&forest.0, &trees, encoding, monitor))?;
        let number = |child| match child {
            Child::Split(index) => index as i64,
            Child::Leaf(index) => !(index as i64),
        };
        let children = splits.iter().flat_map(|split| split.children.map(number)).collect();
        Ok(Self {
            roots: column(py, &roots, |&root| root as i64),
            columns: column(py, &splits, |split| split.column as i64),
            limits: column(py, &splits, |split| split.limit.unwrap_or(f64::NAN)),
            nan_passes: column(py, &splits, |split| split.nan_passes),
            children: to_matrix(py, children, 2).unbind(),
            members: members.into_pyarray(py).unbind(),
            orders: orders
                .into_iter()
                .map(|(feature, positions)| (feature, positions.into_pyarray(py).unbind()))
                .collect(),
            targets: column(py, &leaves, |&(target, _)| target as i64),
            weights: column(py, &leaves, |&(_, weight)| weight),
            votes: to_matrix(py, votes, forest.0.n_outputs()).unbind(),
        })
    }
}

#[pyfunction]
fn leaf_encodings(py: Python<'_>, forest: &PyForest) -> Vec<&'static str> {
    py.detach(|| export::encodings(&forest.0)).into_iter().map(Into::into).collect()
}

#[pyfunction]
fn intercept<'py>(py: Python<'py>, forest: &PyForest) -> Option<Bound<'py, PyArray1<f64>>> {
    Some(PyArray1::from_slice(py, &forest.0.blend.as_ref()?.intercept))
}

#[pyfunction]
fn calibration(forest: &PyForest) -> Option<(f64, Vec<f64>, Vec<f64>)> {
    let calibration = forest.0.calibration.as_ref()?;
    let (scales, offsets) = calibration.scales_and_offsets().unzip();
    Some((calibration.slope(), scales, offsets))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MISSING_CODE", MISSING_CODE)?;
    module.add("UNSEEN_CODE", UNSEEN)?;
    module.add("FIRST_LEVEL_CODE", level_key(0))?;
    module.add_class::<PyFlatTrees>()?;
    module.add_function(wrap_pyfunction!(leaf_encodings, module)?)?;
    module.add_function(wrap_pyfunction!(intercept, module)?)?;
    module.add_function(wrap_pyfunction!(calibration, module)?)
}
