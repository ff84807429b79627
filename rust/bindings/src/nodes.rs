//! What is read off fitted trees: importance and the table of nodes.

use std::collections::BTreeMap;

use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;
use rfcv_core::data::{Feature, Threshold};
use rfcv_core::tree::{Node, NodeSplit, NodeTable, Rule, Split, Test, Tree};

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
    let shares =
        run(py, n_threads, None, |monitor| forest.impurity_importance(criterion, monitor))?;
    Ok(shares.into_pyarray(py))
}

#[derive(Clone, IntoPyObject)]
enum Number {
    Float(f64),
    Integer(i128),
}

pub type Column<T> = Py<PyArray1<T>>;

#[pyclass(frozen, get_all, name = "Nodes", module = "rfcv._core")]
struct PyNodes {
    parent: Column<i64>,
    right: Column<i64>,
    depth: Column<i64>,
    feature: Column<i64>,
    threshold: Column<f64>,
    missing_left: Column<bool>,
    unseen_left: Column<bool>,
    is_cut: Column<bool>,
    n_samples: Column<i64>,
    weight: Column<f64>,
    impurity: Column<f64>,
    value: Py<PyArray2<f64>>,
    exact_thresholds: BTreeMap<usize, (Vec<usize>, Vec<Number>)>,
    all_thresholds: BTreeMap<usize, Column<f64>>,
    levels: BTreeMap<usize, (Column<i64>, Column<u32>)>,
}

#[pymethods]
impl PyNodes {
    #[new]
    fn new(
        py: Python<'_>,
        forest: &PyForest,
        criterion: &str,
        max_depth: Option<usize>,
    ) -> PyResult<Self> {
        let (forest, width) = (&forest.0, forest.0.n_outputs());
        let criterion = criterion_named(criterion)?;
        let (tree, max_depth) = (&forest.trees[0], max_depth.unwrap_or(usize::MAX));
        let NodeTable { nodes, values, levels: listed } =
            run_inline(py, |_| NodeTable::new(tree, &forest.schema, width, criterion, max_depth))?;

        let mut threshold = vec![f64::NAN; nodes.len()];
        let mut exact_thresholds = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        let mut levels = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        for (number, node) in nodes.iter().enumerate() {
            let Some(NodeSplit { right, feature, test, .. }) = &node.split else { continue };
            match test {
                &Test::AtMost(limit) => {
                    threshold[number] = limit.as_float();
                    let exact = match limit {
                        Threshold::Float(value) => Number::Float(value),
                        Threshold::Integer(value) => Number::Integer(value),
                    };
                    if threshold[number].is_finite() {
                        let (split_nodes, values) = exact_thresholds.entry(*feature).or_default();
                        split_nodes.push(number);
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
            right: whole(|node| Some(node.split.as_ref()?.right)),
            depth: whole(|node| Some(node.depth)),
            feature: whole(|node| Some(node.split.as_ref()?.feature)),
            threshold: threshold.into_pyarray(py).unbind(),
            missing_left: column(py, &nodes, |node| {
                node.split.as_ref().is_some_and(|split| !split.missing_right)
            }),
            unseen_left: column(py, &nodes, |node| {
                node.split.as_ref().is_some_and(|split| !split.unseen_right)
            }),
            is_cut: column(py, &nodes, |node| node.is_cut),
            n_samples: column(py, &nodes, |node| node.n_rows.into()),
            weight: column(py, &nodes, |node| node.weight * forest.weight_unit),
            impurity: column(py, &nodes, |node| node.impurity),
            value: to_matrix(py, values, width).unbind(),
            all_thresholds: finite_thresholds(tree, &forest.schema, exact_thresholds.keys())
                .into_iter()
                .map(|(feature, values)| (feature, values.into_pyarray(py).unbind()))
                .collect(),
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

fn finite_thresholds<'a>(
    tree: &Tree,
    schema: &[Feature],
    features: impl Iterator<Item = &'a usize>,
) -> BTreeMap<usize, Vec<f64>> {
    let mut thresholds: BTreeMap<_, _> = features.map(|&feature| (feature, Vec::new())).collect();
    for Split { feature, rule, .. } in (0..tree.n_splits()).map(|index| tree.split(index)) {
        if let (Some(values), Feature::Ordered(scale), Rule::Threshold(key)) =
            (thresholds.get_mut(&feature), &schema[feature], rule)
        {
            values.extend(Some(scale.value_of(key).as_float()).filter(|value| value.is_finite()));
        }
    }
    thresholds
}

/// One field of each of `items`, as an array.
pub fn column<I, T: numpy::Element>(
    py: Python<'_>,
    items: &[I],
    of: impl Fn(&I) -> T,
) -> Column<T> {
    PyArray1::from_iter(py, items.iter().map(of)).unbind()
}

#[pyfunction]
fn nodes_per_depth(forest: &PyForest) -> Vec<usize> {
    forest.0.trees[0].nodes_per_depth(usize::MAX)
}

#[pyfunction]
fn range_of_means(forest: &PyForest) -> (f64, f64) {
    let means = forest.0.trees[0].leaves().means().iter().copied();
    (means.clone().fold(f64::INFINITY, f64::min), means.fold(f64::NEG_INFINITY, f64::max))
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
    module.add_function(wrap_pyfunction!(nodes_per_depth, module)?)?;
    module.add_function(wrap_pyfunction!(range_of_means, module)?)?;
    module.add_function(wrap_pyfunction!(categorical_features, module)?)?;
    module.add_function(wrap_pyfunction!(feature_levels, module)?)?;
    module.add_function(wrap_pyfunction!(impurity_importance, module)?)
}
