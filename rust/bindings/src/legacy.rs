//! The bindings that the Python layer is moving off. This file goes when it has.

use std::sync::Arc;

use numpy::PyArray2;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rfcv_core::data::Target;
use rfcv_core::forest::{Growth, OutOfBag};
use rfcv_core::validate::{Fold, Outcome, Wanted};

use crate::dataset::{PyDataset, Rows, to_vec};
use crate::fit::{PyGrowth, PyOutOfBag};
use crate::forest::{PyForest, to_matrix};
use crate::params::PyParams;
use crate::run::{run, run_inline};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PaddedOutcome>()?;
    module.add_function(wrap_pyfunction!(out_of_bag_importance, module)?)?;
    module.add_function(wrap_pyfunction!(validate, module)?)
}

pub fn translate_arguments(arguments: &Bound<'_, PyDict>) -> PyResult<()> {
    let Some(criterion) = arguments.get_item("criterion")? else { return Ok(()) };
    if arguments.contains("task")? {
        return Ok(());
    }
    let task = if criterion.eq("squared_error")? { "regression" } else { "classification" };
    arguments.set_item("task", task)?;
    arguments
        .set_item("model", if arguments.contains("n_estimators")? { "forest" } else { "tree" })?;
    if let Some(hard) = arguments.get_item("hard_voting")? {
        arguments.del_item("hard_voting")?;
        arguments.set_item("voting", if hard.is_truthy()? { "hard" } else { "soft" })?;
    }
    Ok(())
}

pub fn resume(
    py: Python<'_>,
    forest: &PyForest,
    dataset: &PyDataset,
    params: &PyParams,
    rows: Option<Rows<'_>>,
) -> PyResult<Growth<'static>> {
    let rows = rows.map(to_vec);
    run_inline(py, |_| {
        Growth::resume(&dataset.0, rows.as_deref(), &params.params, Arc::clone(&forest.0))
    })
}

#[pyfunction]
fn out_of_bag_importance<'py>(
    py: Python<'py>,
    forest: &PyForest,
    dataset: &PyDataset,
    params: &PyParams,
    rows: Option<Rows<'_>>,
    n_threads: usize,
    progress: Option<Py<PyAny>>,
) -> PyResult<Option<Bound<'py, PyArray2<f64>>>> {
    PyGrowth(resume(py, forest, dataset, params, rows)?).importance(py, n_threads, progress)
}

#[pyclass(frozen, get_all, module = "rfcv._core")]
struct PaddedOutcome {
    test: Py<PyArray2<f64>>,
    train: Option<Py<PyArray2<f64>>>,
    oob: Option<Py<PyOutOfBag>>,
    n_leaves: usize,
    forest: Option<Py<PyForest>>,
}

impl PaddedOutcome {
    fn new(py: Python<'_>, outcome: Outcome<'_>, width: usize) -> PyResult<Self> {
        let pad = |values: Vec<f64>| {
            let Some(codes) = outcome.output.classes() else { return values };
            let mut padded = Vec::new();
            for known in values.chunks(codes.len()) {
                let start = padded.len();
                padded.resize(start + width, if known[0].is_nan() { f64::NAN } else { 0.0 });
                codes
                    .iter()
                    .zip(known)
                    .for_each(|(&code, &share)| padded[start + code as usize] = share);
            }
            padded
        };
        let oob = outcome.out_of_bag.map(|oob| OutOfBag { values: pad(oob.values), ..oob });
        let forest = outcome.growth.map(|growth| PyForest(Arc::clone(growth.forest())));
        Ok(Self {
            test: to_matrix(py, pad(outcome.test), width).unbind(),
            train: outcome.train.map(|values| to_matrix(py, pad(values), width).unbind()),
            oob: oob.map(|oob| Py::new(py, PyOutOfBag::new(py, oob, width))).transpose()?,
            n_leaves: outcome.n_leaves,
            forest: forest.map(|forest| Py::new(py, forest)).transpose()?,
        })
    }
}

#[pyfunction]
#[pyo3(signature = (dataset, splits, candidates, n_threads, progress=None, *, train=false, oob=false, keep_forests=false))]
#[expect(clippy::too_many_arguments)]
fn validate(
    py: Python<'_>,
    dataset: &PyDataset,
    splits: Vec<(Rows<'_>, Rows<'_>)>,
    candidates: Vec<PyRef<'_, PyParams>>,
    n_threads: usize,
    progress: Option<Py<PyAny>>,
    train: bool,
    oob: bool,
    keep_forests: bool,
) -> PyResult<Vec<Vec<PaddedOutcome>>> {
    let splits: Vec<_> =
        splits.into_iter().map(|(train, test)| (to_vec(train), to_vec(test))).collect();
    let folds: Vec<_> =
        splits.iter().map(|(train, test)| Fold { train: Some(train), test }).collect();
    let candidates: Vec<_> = candidates.iter().map(|candidate| candidate.params.clone()).collect();
    let wanted = Wanted { train, out_of_bag: oob, growth: keep_forests };
    let outcomes = run(py, n_threads, progress.as_ref(), |monitor| {
        rfcv_core::validate::fit(&dataset.0, &folds, &candidates, wanted, monitor)
    })?;
    let width = match dataset.0.dataset().outcomes().target {
        Target::Values(_) => 1,
        Target::Classes { n_classes, .. } => n_classes,
    };
    outcomes
        .into_iter()
        .map(|fold| {
            fold.into_iter().map(|outcome| PaddedOutcome::new(py, outcome, width)).collect()
        })
        .collect()
}
