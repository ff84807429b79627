//! Any bytes are refused, or give a model on which everything works.
#![no_main]

use libfuzzer_sys::fuzz_target;
use rfcv_core::data::{Feature, Key, MISSING, Source};
use rfcv_core::forest::Forest;
use rfcv_core::format::{HEADER_LENGTH, Model, VERSION, decode, encode, seal};
use rfcv_core::rng::Rng;
use rfcv_core::tree::{Child, Complexities, Criterion, NodeTable, Pruning};
use rfcv_core::{Monitor, Result, explain};

/// Rows of random keys that suit any schema.
struct Rows<'a> {
    schema: &'a [Feature],
    n_rows: usize,
}

impl Rows<'_> {
    fn key(&self, feature: &Feature, column: usize, row: usize) -> Key {
        let mut rng = Rng::new(row as u64).stream(column as u64);
        match feature {
            _ if rng.below(8) == 0 => MISSING,
            Feature::Categorical(levels) => 1 + rng.below(levels.n_keys() - 1) as Key,
            Feature::Ordered(scale) => match rng.below(3) {
                0 => scale.key_of_float(f64::from_bits(rng.next_u64())),
                1 => scale.key_of_float(f64::INFINITY.copysign(rng.unit() - 0.5)),
                _ => scale.key_of_float(8.0 * rng.unit() - 4.0),
            },
        }
    }
}

impl Source for Rows<'_> {
    fn n_rows(&self) -> usize {
        self.n_rows
    }

    fn n_features(&self) -> usize {
        self.schema.len()
    }

    fn describe(&self, column: usize) -> Result<Feature> {
        Ok(self.schema[column].clone())
    }

    fn read(&self, column: usize, feature: &Feature, first_row: usize, keys: &mut [Key]) {
        (first_row..).zip(keys).for_each(|(row, key)| *key = self.key(feature, column, row));
    }
}

fn predict_and_explain(model: &Model, n_rows: usize, monitor: &Monitor) -> Result<()> {
    let forest = &*model.forest;
    let rows = Rows { schema: &forest.schema, n_rows };
    let assert_finite = |values: Vec<f64>| assert!(values.iter().all(|value| value.is_finite()));
    assert_finite(forest.predict(&rows, monitor)?);

    let reached = forest.predictor().apply(&rows, monitor)?;
    for (index, tree) in forest.trees.iter().enumerate() {
        let nodes: Vec<Child> = tree.preorder().map(|(node, _)| node).collect();
        for row in 0..n_rows {
            let leaf = tree.walk(tree.root(), |at| rows.key(&forest.schema[at], at, row));
            assert_eq!(
                nodes[reached[row * forest.trees.len() + index] as usize],
                Child::Leaf(leaf)
            );
        }
    }

    assert_finite(explain::expected_value(forest));
    explain::shap_values(forest, &rows, monitor)?;
    let grid = Rows { schema: &forest.schema[..1], n_rows: 3 };
    assert_finite(explain::partial_dependence(forest, &rows, &[(0, &grid)], monitor)?);
    let donors: Vec<u32> = (0..n_rows as u32).rev().collect();
    let shuffles = explain::Shuffles { features: 0..1, donors: &donors };
    assert_finite(explain::predict_shuffled(forest, &rows, &shuffles, monitor)?);
    if let Some(quantiles) = &model.quantiles {
        quantiles.predict(&rows, &[0.0, 0.3, 1.0], monitor)?;
    }
    Ok(())
}

fn inspect_and_prune(forest: &Forest, monitor: &Monitor) -> Result<()> {
    let criterion_for = |forest: &Forest| match forest.output.classes() {
        None => Criterion::SquaredError,
        Some(_) => Criterion::Entropy,
    };
    forest.impurity_importance(criterion_for(forest), monitor)?;
    for index in 0..forest.trees.len() {
        // In a blend, a classifier's tree may be a regression tree.
        let forest = &forest.tree(index)?;
        let (tree, criterion) = (&forest.trees[0], criterion_for(forest));
        for max_depth in [1, usize::MAX] {
            NodeTable::new(tree, &forest.schema, forest.n_outputs(), criterion, max_depth)?;
        }
        Complexities::cp(tree).subtrees(0.0);
        tree.pruned(Pruning::Cp(0.01), criterion);
        tree.pruned(Pruning::CcpAlpha(0.01), criterion);
    }
    Ok(())
}

fn exercise(model: &Model, monitor: &Monitor) -> Result<()> {
    // One row takes another path than many do.
    predict_and_explain(model, 1, monitor)?;
    predict_and_explain(model, 11, monitor)?;
    inspect_and_prune(&model.forest, monitor)?;

    let saved = encode(&model.description, &model.forest, model.quantiles.as_ref(), monitor)?;
    let again = decode(&saved, monitor)?;
    assert!(again.forest == model.forest && again.quantiles == model.quantiles);
    Ok(())
}

fuzz_target!(|file: &[u8]| {
    let monitor = &Monitor::default();
    drop(decode(file, monitor));
    // Under a fresh header, so that changes get past the checksums.
    let body = file.get(HEADER_LENGTH..).unwrap_or_default();
    for version in 1..=VERSION {
        if let Ok(model) = decode(&seal(version, &[body]), monitor) {
            exercise(&model, monitor).expect("a model that loads can be used");
        }
    }
});
