//! Metrics by name. Every array is C-contiguous, and every weight positive.

use std::str::FromStr;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use rfcv_core::metrics::{
    self, Classified, Estimate, Metric, Probabilities, ProbabilityLoss, Regressed, Score,
    Threshold, ValueLoss, Weights,
};

use crate::resample::optional_slice;
use crate::run::{run_inline, to_py_err};

type Codes<'py> = PyReadonlyArray1<'py, u32>;
type Floats<'py> = PyReadonlyArray1<'py, f64>;
type Table<'py> = PyReadonlyArray2<'py, f64>;
type Array<'py, T> = Bound<'py, PyArray1<T>>;

fn unknown<T>(name: &str) -> PyResult<T> {
    Err(PyValueError::new_err(format!("{name:?} is not a metric of this kind")))
}

fn named<T: FromStr>(name: &str) -> PyResult<T> {
    name.parse().or_else(|_| unknown(name))
}

fn class_metric(name: &str) -> PyResult<Metric> {
    name.parse().map(Metric::Label).or(name.parse().map(Metric::Loss)).or_else(|_| named(name))
}

fn value_loss(name: &str) -> PyResult<ValueLoss> {
    match name {
        "mse" => Ok(ValueLoss::Squared),
        "mae" => Ok(ValueLoss::Absolute),
        _ => unknown(name),
    }
}

fn probabilities<'a>(table: &'a Table<'_>) -> PyResult<Probabilities<'a>> {
    if !table.is_c_contiguous() {
        return Err(PyValueError::new_err("probabilities must be C-contiguous"));
    }
    Probabilities::new(table.as_slice()?, table.shape()[1]).map_err(to_py_err)
}

fn weights_of<'a>(given: &'a Option<Floats<'_>>, n_rows: usize) -> PyResult<Weights<'a>> {
    Weights::new(optional_slice(given)?, n_rows).map_err(to_py_err)
}

fn regressed<'a>(
    truth: &'a Floats<'_>,
    predicted: &'a Floats<'_>,
    weights: &'a Option<Floats<'_>>,
) -> PyResult<Regressed<'a>> {
    Regressed::new(truth.as_slice()?, predicted.as_slice()?, weights_of(weights, truth.len())?)
        .map_err(to_py_err)
}

fn threshold_of((class, probability): (u32, f64)) -> Threshold {
    Threshold { class, probability }
}

#[derive(IntoPyObject)]
enum ValueOrReason {
    Value(f64),
    Reason(String),
}

fn values_or_reasons(scores: Vec<Score>) -> Vec<ValueOrReason> {
    let convert = |score: Score| match score {
        Ok(value) => ValueOrReason::Value(value),
        Err(reason) => ValueOrReason::Reason(reason.to_string()),
    };
    scores.into_iter().map(convert).collect()
}

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are the fields of `Classified`")]
fn score_classes<'py>(
    py: Python<'py>,
    names: Vec<PyBackedStr>,
    truth: Codes<'py>,
    n_classes: usize,
    proba: Option<Table<'py>>,
    labels: Option<Codes<'py>>,
    weights: Option<Floats<'py>>,
    threshold: Option<(u32, f64)>,
    positive: Option<u32>,
) -> PyResult<Vec<ValueOrReason>> {
    let metrics = names.iter().map(|name| class_metric(name)).collect::<PyResult<Vec<_>>>()?;
    let rows = Classified {
        truth: truth.as_slice()?,
        n_classes,
        weights: weights_of(&weights, truth.len())?,
        probabilities: proba.as_ref().map(probabilities).transpose()?,
        labels: optional_slice(&labels)?,
        threshold: threshold.map(threshold_of),
        positive,
    };
    run_inline(py, |_| rows.score(&metrics)).map(values_or_reasons)
}

#[pyfunction]
fn score_values<'py>(
    py: Python<'py>,
    names: Vec<PyBackedStr>,
    truth: Floats<'py>,
    predicted: Floats<'py>,
    weights: Option<Floats<'py>>,
) -> PyResult<Vec<ValueOrReason>> {
    let metrics = names.iter().map(|name| named(name)).collect::<PyResult<Vec<_>>>()?;
    let rows = regressed(&truth, &predicted, &weights)?;
    Ok(values_or_reasons(py.detach(|| rows.score(&metrics))))
}

#[pyfunction]
fn predicted_codes<'py>(
    py: Python<'py>,
    proba: Table<'py>,
    threshold: Option<(u32, f64)>,
) -> PyResult<Array<'py, u32>> {
    let proba = probabilities(&proba)?;
    Ok(run_inline(py, |_| proba.labels(threshold.map(threshold_of)))?.into_pyarray(py))
}

#[pyfunction]
fn confusion_cells<'py>(
    py: Python<'py>,
    truth: Codes<'py>,
    labels: Codes<'py>,
    n_classes: usize,
    weights: Option<Floats<'py>>,
) -> PyResult<(Array<'py, u32>, Array<'py, u32>, Array<'py, f64>)> {
    let (truth, labels) = (truth.as_slice()?, labels.as_slice()?);
    let weights = weights_of(&weights, truth.len())?;
    let cells = run_inline(py, |_| metrics::confusion_cells(truth, labels, n_classes, weights))?;
    Ok((
        PyArray1::from_iter(py, cells.iter().map(|cell| cell.truth)),
        PyArray1::from_iter(py, cells.iter().map(|cell| cell.label)),
        PyArray1::from_iter(py, cells.iter().map(|cell| cell.weight)),
    ))
}

#[pyfunction]
fn threshold_curve<'py>(
    py: Python<'py>,
    truth: Codes<'py>,
    proba: Table<'py>,
    weights: Option<Floats<'py>>,
    positive: u32,
) -> PyResult<(Array<'py, f64>, Array<'py, f64>, Array<'py, f64>)> {
    let (truth, proba) = (truth.as_slice()?, probabilities(&proba)?);
    let weights = weights_of(&weights, truth.len())?;
    let cuts = run_inline(py, |_| metrics::threshold_curve(truth, proba, weights, positive))?;
    Ok((
        PyArray1::from_iter(py, cuts.iter().map(|cut| cut.threshold)),
        PyArray1::from_iter(py, cuts.iter().map(|cut| cut.true_positives)),
        PyArray1::from_iter(py, cuts.iter().map(|cut| cut.false_positives)),
    ))
}

#[pyfunction]
fn probability_losses<'py>(
    py: Python<'py>,
    name: &str,
    truth: Codes<'py>,
    proba: Table<'py>,
) -> PyResult<Array<'py, f64>> {
    let (loss, truth, proba) =
        (named::<ProbabilityLoss>(name)?, truth.as_slice()?, probabilities(&proba)?);
    Ok(run_inline(py, |_| loss.per_row(truth, proba))?.into_pyarray(py))
}

#[pyfunction]
fn value_losses<'py>(
    py: Python<'py>,
    name: &str,
    truth: Floats<'py>,
    predicted: Floats<'py>,
) -> PyResult<Array<'py, f64>> {
    let (loss, rows) = (value_loss(name)?, regressed(&truth, &predicted, &None)?);
    Ok(py.detach(|| loss.per_row(rows)).into_pyarray(py))
}

#[pyfunction]
fn no_information_of_labels<'py>(
    py: Python<'py>,
    truth: Codes<'py>,
    labels: Codes<'py>,
    n_classes: usize,
    weights: Option<Floats<'py>>,
) -> PyResult<f64> {
    let (truth, labels) = (truth.as_slice()?, labels.as_slice()?);
    let weights = weights_of(&weights, truth.len())?;
    run_inline(py, |_| metrics::no_information_error_rate(truth, labels, n_classes, weights))
}

#[pyfunction]
fn no_information_of_probabilities<'py>(
    py: Python<'py>,
    name: &str,
    truth: Codes<'py>,
    proba: Table<'py>,
    weights: Option<Floats<'py>>,
) -> PyResult<f64> {
    let (loss, truth, proba) =
        (named::<ProbabilityLoss>(name)?, truth.as_slice()?, probabilities(&proba)?);
    let weights = weights_of(&weights, truth.len())?;
    run_inline(py, |_| loss.no_information(truth, proba, weights))
}

#[pyfunction]
fn no_information_of_values<'py>(
    py: Python<'py>,
    name: &str,
    truth: Floats<'py>,
    predicted: Floats<'py>,
    weights: Option<Floats<'py>>,
) -> PyResult<f64> {
    let (loss, rows) = (value_loss(name)?, regressed(&truth, &predicted, &weights)?);
    Ok(py.detach(|| loss.no_information(rows)))
}

#[pyfunction]
fn estimate_mean(scores: Vec<f64>, test_ratio: Option<f64>) -> [Option<f64>; 5] {
    let estimate = Estimate::new(&scores, test_ratio);
    let interval = estimate.and_then(|estimate| estimate.interval);
    [
        estimate.map(|estimate| estimate.mean),
        estimate.and_then(|estimate| estimate.std),
        interval.map(|interval| interval.low),
        interval.map(|interval| interval.high),
        interval.map(|interval| interval.p_value),
    ]
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(score_classes, module)?)?;
    module.add_function(wrap_pyfunction!(score_values, module)?)?;
    module.add_function(wrap_pyfunction!(predicted_codes, module)?)?;
    module.add_function(wrap_pyfunction!(confusion_cells, module)?)?;
    module.add_function(wrap_pyfunction!(threshold_curve, module)?)?;
    module.add_function(wrap_pyfunction!(probability_losses, module)?)?;
    module.add_function(wrap_pyfunction!(value_losses, module)?)?;
    module.add_function(wrap_pyfunction!(no_information_of_labels, module)?)?;
    module.add_function(wrap_pyfunction!(no_information_of_probabilities, module)?)?;
    module.add_function(wrap_pyfunction!(no_information_of_values, module)?)?;
    module.add_function(wrap_pyfunction!(estimate_mean, module)?)
}
