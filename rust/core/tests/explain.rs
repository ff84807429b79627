//! Explanations of random forests with every kind of rule, against their definitions.

use std::sync::Arc;

use proptest::prelude::*;
use rfcv_core::data::{Feature, Key, MISSING, Packed, Scale, Source};
use rfcv_core::explain::{
    Permutation, Shuffles, Shuffling, expected_value, individual_dependence, partial_dependence,
    predict_shuffled, shap_values,
};
use rfcv_core::forest::Forest;
use rfcv_core::predict::{Blend, Calibration, Term};
use rfcv_core::rng::Rng;
use rfcv_core::tree::{
    Child, ClassShare, Criterion, LeafValue, LevelOrder, Output, Rule, Split, Tree, TreeBuilder,
    Voting,
};
use rfcv_core::{Monitor, Result, simd};

const N_KEYS: usize = 8;

/// Columns of keys, given as they are.
#[derive(Debug)]
struct Keys(Vec<Vec<Key>>);

impl Keys {
    fn random(rng: &mut Rng, n_rows: usize, n_features: usize) -> Self {
        let mut key = || Some(rng.below(N_KEYS) as Key).filter(|&key| key > 0).unwrap_or(MISSING);
        Self((0..n_features).map(|_| (0..n_rows).map(|_| key()).collect()).collect())
    }

    fn row(&self, row: usize) -> Vec<Key> {
        self.0.iter().map(|column| column[row]).collect()
    }
}

impl Source for Keys {
    fn n_rows(&self) -> usize {
        self.0[0].len()
    }

    fn n_features(&self) -> usize {
        self.0.len()
    }

    fn describe(&self, _: usize) -> Result<Feature> {
        Ok(Feature::Ordered(Scale::Float))
    }

    fn read(&self, column: usize, _: &Feature, first_row: usize, keys: &mut [Key]) {
        keys.copy_from_slice(&self.0[column][first_row..][..keys.len()]);
    }
}

fn random_leaf(builder: &mut TreeBuilder, rng: &mut Rng, n_classes: usize) {
    let (weight, share, class) = (0.1 + 9.0 * rng.unit(), rng.unit(), rng.below(n_classes) as u32);
    let shares =
        [(0, share), (class, 1.0 - share)].map(|(class, share)| ClassShare { class, share });
    let value = match n_classes {
        0 => LeafValue::Mean { mean: share - 0.3, variance: 0.0 },
        _ if class > 0 && rng.below(2) == 0 => LeafValue::Mixed(&shares),
        _ => LeafValue::Pure(class),
    };
    builder.leaf(1, weight, value);
}

fn random_tree(rng: &mut Rng, n_features: usize, n_classes: usize) -> Tree {
    let mut builder = TreeBuilder::default();
    let mut depths = vec![0];
    while let Some(depth) = depths.pop() {
        if rng.below(12) <= depth {
            random_leaf(&mut builder, rng, n_classes);
            continue;
        }
        let feature = rng.below(n_features);
        let rule = match feature % 4 {
            0 => Rule::Threshold(rng.below(N_KEYS) as Key),
            1 => Rule::Mask(rng.next_u64()),
            2 => Rule::Position(rng.below(N_KEYS) as u32),
            _ => Rule::Listed { keys: &[2, 3, 5, 7][rng.below(4)..], go_right: rng.below(2) == 0 },
        };
        builder.split(Split { feature, rule, missing_right: rng.below(2) == 0 });
        depths.extend([depth + 1; 2]);
    }
    let positions = Packed::new(&[0, 4, 7, 1, 3, 2, 6, 5]);
    let order = |feature| LevelOrder { feature, positions: positions.clone() };
    builder.finish((2..n_features).step_by(4).map(order).collect())
}

fn forest_of(trees: Vec<Tree>, n_features: usize, n_classes: usize, hard_voting: bool) -> Forest {
    let schema: Arc<[Feature]> = vec![Feature::Ordered(Scale::Float); n_features].into();
    let voting = if hard_voting { Voting::Hard } else { Voting::Soft };
    let output = match n_classes {
        0 => Output::Value,
        _ => Output::Classes { codes: (0..n_classes as u32).collect(), voting },
    };
    Forest::new(schema, output, 1.0, trees)
}

/// Gives the trees weights of either sign. In a classifier, some become regression trees.
fn blend(forest: &mut Forest, rng: &mut Rng) {
    let (n_outputs, is_classifier) = (forest.n_outputs(), forest.output != Output::Value);
    let mut terms = Vec::new();
    for tree in &mut forest.trees {
        let class = (is_classifier && rng.below(2) == 0).then(|| rng.below(n_outputs) as u32);
        if class.is_some() {
            *tree = random_tree(rng, forest.schema.len(), 0);
        }
        terms.push(Term { weight: 2.0 * rng.unit() - 0.5, class });
    }
    forest.blend = Some(Blend { intercept: (0..n_outputs).map(|_| rng.unit()).collect(), terms });
}

fn random_calibration(rng: &mut Rng, n_classes: usize) -> Calibration {
    let votes: Vec<f64> = (0..10 * n_classes).map(|_| rng.unit()).collect();
    let labels: Vec<u16> = (0..10).map(|_| rng.below(n_classes) as u16).collect();
    Calibration::fit(&votes, &labels, None, n_classes, &Monitor::default()).unwrap()
}

fn forests() -> impl Strategy<Value = (Forest, Keys)> {
    let sizes = (1..6_usize, 0..5_usize, 1..4_usize, 2..150_usize);
    (any::<u64>(), sizes, any::<[bool; 3]>()).prop_map(|(seed, sizes, kinds)| {
        let (rng, (n_features, n_classes, n_trees, n_rows)) = (&mut Rng::new(seed), sizes);
        let [hard_voting, is_blended, is_calibrated] = kinds;
        let trees = (0..n_trees).map(|_| random_tree(rng, n_features, n_classes)).collect();
        let mut forest = forest_of(trees, n_features, n_classes, hard_voting);
        if is_blended {
            blend(&mut forest, rng);
        }
        if n_classes > 0 && (is_blended || is_calibrated) {
            forest.calibration = Some(random_calibration(rng, n_classes));
        }
        (forest, Keys::random(rng, n_rows, n_features))
    })
}

/// A subtree's weight, and its expected output when only the features in `known` are revealed.
fn expect(
    forest: &Forest,
    tree: &Tree,
    node: Child,
    row: &[Key],
    known: u32,
    output: usize,
) -> [f64; 2] {
    match node {
        Child::Leaf(leaf) => {
            let share = |class: usize| match tree.leaves().value(leaf) {
                LeafValue::Mean { mean, .. } => mean,
                LeafValue::Means { means, .. } => means[class],
                LeafValue::Pure(only) => f64::from(only as usize == class),
                LeafValue::Mixed(shares) => shares
                    .iter()
                    .filter(|part| part.class as usize == class)
                    .map(|part| part.share)
                    .sum(),
            };
            let votes = forest.output.voting() == Voting::Hard && tree.leaves().means().is_empty();
            let value = if votes { f64::from(share(output) > 0.5) } else { share(output) };
            [tree.leaves().weight(leaf), value]
        }
        Child::Split(split_node) => {
            let split = tree.split(split_node);
            let [left, right] = [false, true].map(|right| {
                expect(forest, tree, tree.child(split_node, right), row, known, output)
            });
            let weight = left[0] + right[0];
            match (known >> split.feature & 1 == 1, tree.goes_right(&split, row[split.feature])) {
                (true, true) => [weight, right[1]],
                (true, false) => [weight, left[1]],
                (false, _) => [weight, (left[0] * left[1] + right[0] * right[1]) / weight],
            }
        }
    }
}

fn worth(forest: &Forest, row: &[Key], known: u32, output: usize) -> f64 {
    let values =
        forest.trees.iter().map(|tree| expect(forest, tree, tree.root(), row, known, output));
    let values = values.map(|[_, value]| value);
    let Some(Blend { intercept, terms }) = &forest.blend else {
        return values.sum::<f64>() / forest.trees.len() as f64;
    };
    let parts = values.zip(terms).map(|(value, term)| match term.class {
        Some(class) if class as usize != output && forest.n_outputs() == 2 => -term.weight * value,
        Some(class) if class as usize != output => 0.0,
        _ => term.weight * value,
    });
    intercept[output] + parts.sum::<f64>()
}

fn predict(forest: &Forest, row: &[Key]) -> Vec<f64> {
    let mut votes: Vec<f64> =
        (0..forest.n_outputs()).map(|output| worth(forest, row, u32::MAX, output)).collect();
    if let Some(calibration) = &forest.calibration {
        calibration.apply(&mut votes);
    }
    votes
}

fn shapley_values(forest: &Forest, row: &[Key]) -> Vec<f64> {
    let (n, n_outputs) = (row.len() as u32, forest.n_outputs());
    let factorial = |n: u32| (1..=n).map(f64::from).product::<f64>();
    let mut values = vec![0.0; row.len() * n_outputs];
    for (known, output) in (0..1_u32 << n).flat_map(|known| (0..n_outputs).map(move |o| (known, o)))
    {
        let (size, worth) = (known.count_ones(), worth(forest, row, known, output));
        for feature in 0..row.len() {
            let orders = match known >> feature & 1 {
                1 => factorial(size - 1) * factorial(n - size),
                _ => -factorial(size) * factorial(n - size - 1),
            };
            values[feature * n_outputs + output] += orders / factorial(n) * worth;
        }
    }
    values
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    let close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12);
    assert!(close, "{found:?} is not {expected:?}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        failure_persistence: None,
        rng_seed: prop::test_runner::RngSeed::Fixed(0),
        ..ProptestConfig::default()
    })]

    #[test]
    fn predictions_are_sums_over_the_trees((forest, keys) in forests()) {
        let found = forest.predict(&keys, &Monitor::default())?;
        let expected: Vec<f64> = (0..keys.n_rows()).flat_map(|row| predict(&forest, &keys.row(row))).collect();
        assert_close(&found, &expected);
        let first = Keys(keys.row(0).into_iter().map(|key| vec![key]).collect());
        prop_assert!(found.starts_with(&forest.predict(&first, &Monitor::default())?));
    }

    #[test]
    fn shap_values_are_shapley_values((forest, keys) in forests()) {
        let values = shap_values(&forest, &keys, &Monitor::default())?;
        let per_row = keys.n_features() * forest.n_outputs();
        for (row, values) in values.chunks(per_row).enumerate().rev().step_by(13) {
            assert_close(values, &shapley_values(&forest, &keys.row(row)));
        }
        let blind = (0..forest.n_outputs()).map(|output| worth(&forest, &keys.row(0), 0, output));
        assert_close(&expected_value(&forest), &blind.collect::<Vec<_>>());
    }

    #[test]
    fn shap_values_are_the_same_bits_alone_and_at_every_level((forest, keys) in forests()) {
        let together = shap_values(&forest, &keys, &Monitor::default())?;
        let last = Keys(keys.row(keys.n_rows() - 1).into_iter().map(|key| vec![key]).collect());
        for (name, _) in simd::available() {
            simd::choose(name)?;
            prop_assert_eq!(&shap_values(&forest, &keys, &Monitor::default())?, &together);
            prop_assert!(together.ends_with(&shap_values(&forest, &last, &Monitor::default())?));
        }
    }

    #[test]
    fn dependence_is_the_prediction_at_each_point((forest, keys) in forests(), first in 0..60_usize, n_axes in 1..3_usize) {
        let grids = [Keys(vec![vec![5, MISSING, 1, 2, 7, 2]]), Keys(vec![vec![3, 6]])];
        let features = (first..).map(|feature| feature % keys.n_features()).take(n_axes.min(keys.n_features()));
        let axes: Vec<(usize, &dyn Source)> = features.zip(grids.iter().map(|grid| grid as _)).collect();
        let mut expected = Vec::new();
        for mut row in (0..keys.n_rows()).map(|row| keys.row(row)) {
            for &value in &grids[0].0[0] {
                row[axes[0].0] = value;
                for &other in &grids[1].0[0][..axes.len()] {
                    axes[1..].iter().for_each(|&(feature, _)| row[feature] = other);
                    expected.extend(predict(&forest, &row));
                }
            }
        }
        assert_close(&individual_dependence(&forest, &keys, &axes, &Monitor::default())?, &expected);

        let mut mean = vec![0.0; expected.len() / keys.n_rows()];
        for terms in expected.chunks(mean.len()) {
            mean.iter_mut().zip(terms).for_each(|(mean, term)| *mean += term / keys.n_rows() as f64);
        }
        assert_close(&partial_dependence(&forest, &keys, &axes, &Monitor::default())?, &mean);
    }

    #[test]
    fn shuffled_predictions_are_those_of_shuffled_rows((forest, keys) in forests(), first in 0..60_usize) {
        let (n_rows, features) = (keys.n_rows(), first % keys.n_features()..keys.n_features());
        let donors = Shuffles::draw(n_rows, 0..if n_rows < 30 { 11 } else { 2 }, 0)?;
        let shuffles = Shuffles { features: features.clone(), donors: &donors };
        let found = predict_shuffled(&forest, &keys, &shuffles, &Monitor::default())?;
        let mut expected: Vec<f64> = (0..n_rows).flat_map(|row| predict(&forest, &keys.row(row))).collect();
        for feature in features {
            for (case, &donor) in donors.iter().enumerate() {
                let mut row = keys.row(case % n_rows);
                row[feature] = keys.0[feature][donor as usize];
                expected.extend(predict(&forest, &row));
            }
        }
        assert_close(&found, &expected);
    }

    #[test]
    fn permutation_importance_is_the_fall_in_merit(
        (forest, keys) in forests(),
        n_repeats in 1..8_usize,
        max_predictions in 0..3000_usize,
    ) {
        let n_rows = keys.n_rows();
        let weights: Vec<f64> = (0..n_rows).map(|row| f64::from(row % 3 < 2)).collect();
        let counted: Vec<usize> = (0..n_rows).filter(|&row| weights[row] > 0.0).collect();
        let merit = |outputs: &[f64]| -> f64 {
            outputs.iter().zip(1..).map(|(output, index)| output / f64::from(index)).sum()
        };
        let merit_of = |keys: &Keys| merit(&forest.predict(keys, &Monitor::default()).unwrap());

        let mut n_done = 0;
        let group: Vec<usize> = (1..keys.n_features()).step_by(2).collect();
        let shuffling = Shuffling { groups: vec![group.clone()], n_repeats, seed: 7, with_errors: true, max_predictions };
        let found = Permutation::new(&forest, &keys, Some(&weights), shuffling)?
            .importance(
                |batch| {
                    let monitor = Monitor::default();
                    batch.predict(&monitor).inspect(|_| n_done = monitor.done())
                },
                |outputs, _| Ok(merit(outputs)),
            )?;
        prop_assert_eq!(n_done as usize, (keys.n_features() + 1) * n_repeats);

        let orders = Shuffles::draw(counted.len(), 0..n_repeats, 7)?;
        let alone = (0..keys.n_features()).step_by(2).map(|feature| (feature, vec![feature]));
        for (shuffle, features) in alone.chain([(keys.n_features(), group)]) {
            let drops = orders.chunks(counted.len()).map(|order| {
                let mut shuffled = Keys(keys.0.clone());
                for (&row, &index) in counted.iter().zip(order) {
                    for &feature in &features {
                        shuffled.0[feature][row] = keys.0[feature][counted[index as usize]];
                    }
                }
                merit_of(&keys) - merit_of(&shuffled)
            });
            let mean = drops.clone().sum::<f64>() / n_repeats as f64;
            let variance = drops.map(|drop| (drop - mean).powi(2)).sum::<f64>() / n_repeats as f64;
            assert_close(&[found.mean[shuffle], found.std[shuffle]], &[mean, variance.sqrt()]);
        }
    }
}

/// The deep tree makes a block hold several tiles, which the runs of small trees take one by one.
#[test]
fn a_blend_of_small_and_deep_trees_adds_them_all() {
    let (rng, mut deep) = (&mut Rng::new(0), TreeBuilder::default());
    for depth in 0..1000 {
        let rule = Rule::Threshold(depth % N_KEYS as Key);
        deep.split(Split { feature: 0, rule, missing_right: false });
        random_leaf(&mut deep, rng, 0);
    }
    random_leaf(&mut deep, rng, 0);
    let mut trees: Vec<_> = (0..6).map(|_| random_tree(rng, 4, 0)).collect();
    trees.insert(3, deep.finish(Vec::new()));
    let (mut forest, keys) = (forest_of(trees, 4, 0, false), Keys::random(rng, 2500, 4));
    blend(&mut forest, rng);
    let found = forest.predict(&keys, &Monitor::default()).unwrap();
    for row in (0..2500).step_by(97) {
        assert_close(&found[row..=row], &predict(&forest, &keys.row(row)));
    }
}

#[test]
fn a_blend_weighs_each_tree_by_the_impurity_that_it_removes() {
    let stump = |feature, weight, values: [LeafValue<'_>; 2]| {
        let mut builder = TreeBuilder::default();
        builder.split(Split { feature, rule: Rule::Threshold(1), missing_right: false });
        values.into_iter().for_each(|value| builder.leaf(1, weight, value));
        builder.finish(Vec::new())
    };
    // The first removes a Gini impurity of 1/2, and the second a variance of 4.
    let means = [0.0, 4.0].map(|mean| LeafValue::Mean { mean, variance: 1.0 });
    let trees = vec![stump(0, 7.0, [0, 1].map(LeafValue::Pure)), stump(2, 100.0, means)];
    let terms = vec![Term { weight: 2.0, class: None }, Term { weight: -0.75, class: Some(1) }];
    let blend = Some(Blend { intercept: vec![0.0; 2], terms });
    let forest = Forest { blend, ..forest_of(trees, 3, 2, false) };
    let found = forest.impurity_importance(Criterion::Entropy, &Monitor::default()).unwrap();
    assert_close(&found, &[0.25, 0.0, 0.75]);
}

/// The tree is worth 1 if all of its features pass, so by symmetry they share the credit equally.
#[test]
fn shap_values_are_right_on_a_path_of_150_features() {
    const N: usize = 150;
    const SHARE: f64 = 0.99;
    let mut builder = TreeBuilder::default();
    let mean = |mean| LeafValue::Mean { mean, variance: 0.0 };
    for feature in 0..N {
        builder.split(Split { feature, rule: Rule::Threshold(1), missing_right: false });
        builder.leaf(1, SHARE.powi(feature as i32) * (1.0 - SHARE), mean(0.0));
    }
    let expected = SHARE.powi(N as i32);
    builder.leaf(1, expected, mean(1.0));
    let forest = forest_of(vec![builder.finish(vec![])], N, 0, false);
    let values = shap_values(&forest, &Keys(vec![vec![2, 1]; N]), &Monitor::default()).unwrap();
    assert_close(&values[..N], &[(1.0 - expected) / N as f64; N]);
    assert_close(&values[N..], &[-expected / N as f64; N]);
}
