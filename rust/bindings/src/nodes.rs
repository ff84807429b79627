//! What is read off fitted trees: importance and the table of nodes.

use std::collections::BTreeMap;

use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;
use rfcv_core::data::{Feature, Threshold};
use rfcv_core::tree::{self, Node, NodeFork, NodeTable, Test};

use crate::forest::{PyForest, to_matrix};
use crate::params::criterion_named;
use crate::run::{run, run_inline};

#[pyfunction]
fn impurity_importance<'py>(
    py: Python<'py>,
    forest: &PyForest,
    criterion: &str,
    n_threads: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (forest, criterion) = (&forest.0, criterion_named(criterion)?);
    let shares = run(py, n_threads, None, |monitor| {
        tree::impurity_importance(&forest.trees, forest.schema.len(), criterion, monitor)
    })?;
    Ok(shares.into_pyarray(py))
}

#[derive(Clone, IntoPyObject)]
enum Number {
    Float(f64),
    Integer(i128),
}

type Column<T> = Py<PyArray1<T>>;

#[pyclass(frozen, get_all, name = "Nodes", module = "rfcv._core")]
struct PyNodes {
    parent: Column<i64>,
    right: Column<i64>,
    depth: Column<i64>,
    feature: Column<i64>,
    threshold: Column<f64>,
    missing_left: Column<bool>,
    n_samples: Column<i64>,
    weight: Column<f64>,
    impurity: Column<f64>,
    value: Py<PyArray2<f64>>,
    exact_thresholds: BTreeMap<usize, (Vec<usize>, Vec<Number>)>,
    levels: BTreeMap<usize, (Column<i64>, Column<u32>)>,
}

#[pymethods]
impl PyNodes {
    #[new]
    fn new(py: Python<'_>, forest: &PyForest, criterion: &str) -> PyResult<Self> {
        let (forest, width) = (&forest.0, forest.0.n_outputs());
        let criterion = criterion_named(criterion)?;
        let NodeTable { nodes, values, levels: listed } =
            run_inline(py, |_| NodeTable::new(&forest.trees[0], &forest.schema, width, criterion))?;

        let mut threshold = vec![f64::NAN; nodes.len()];
        let mut exact_thresholds = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        let mut levels = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        for (number, node) in nodes.iter().enumerate() {
            let Some(NodeFork { right, feature, test, .. }) = &node.fork else { continue };
            match test {
                &Test::AtMost(limit) => {
                    let exact;
                    (threshold[number], exact) = match limit {
                        Threshold::Float(value) => (value, Number::Float(value)),
                        Threshold::Integer(value) => (value as f64, Number::Integer(value)),
                    };
                    if threshold[number].is_finite() {
                        let (forks, values) = exact_thresholds.entry(*feature).or_default();
                        forks.push(number);
                        values.push(exact);
                    }
                }
                Test::Levels(sides) => {
                    let (children, indices) = levels.entry(*feature).or_default();
                    for (child, side) in [number + 1, *right].into_iter().zip(sides) {
                        children.extend(side.clone().map(|_| child as i64));
                        indices.extend_from_slice(&listed[side.clone()]);
                    }
                }
            }
        }

        let whole = |of: fn(&Node) -> Option<usize>| {
            column(py, &nodes, |node| of(node).map_or(-1, |number| number as i64))
        };
        Ok(Self {
            parent: whole(|node| node.parent),
            right: whole(|node| Some(node.fork.as_ref()?.right)),
            depth: whole(|node| Some(node.depth)),
            feature: whole(|node| Some(node.fork.as_ref()?.feature)),
            threshold: threshold.into_pyarray(py).unbind(),
            missing_left: column(py, &nodes, |node| {
                node.fork.as_ref().is_some_and(|fork| !fork.missing_right)
            }),
            n_samples: column(py, &nodes, |node| node.n_rows.into()),
            weight: column(py, &nodes, |node| node.weight),
            impurity: column(py, &nodes, |node| node.impurity),
            value: to_matrix(py, values, width).unbind(),
            exact_thresholds,
            levels: levels
                .into_iter()
                .map(|(feature, (children, indices))| {
                    (
                        feature,
                        (children.into_pyarray(py).unbind(), indices.into_pyarray(py).unbind()),
                    )
                })
                .collect(),
        })
    }
}

fn column<T: numpy::Element>(py: Python<'_>, nodes: &[Node], of: impl Fn(&Node) -> T) -> Column<T> {
    PyArray1::from_iter(py, nodes.iter().map(of)).unbind()
}

#[pyfunction]
fn categorical_features(forest: &PyForest) -> Vec<bool> {
    forest.0.schema.iter().map(|feature| matches!(feature, Feature::Categorical(_))).collect()
}

#[pyfunction]
fn feature_levels(forest: &PyForest, feature: usize) -> &[String] {
    match forest.0.schema.get(feature) {
        Some(Feature::Categorical(levels)) => levels.texts(),
        _ => &[],
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyNodes>()?;
    module.add_function(wrap_pyfunction!(categorical_features, module)?)?;
    module.add_function(wrap_pyfunction!(feature_levels, module)?)?;
    module.add_function(wrap_pyfunction!(impurity_importance, module)?)
}
