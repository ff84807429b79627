//! The fast paths agree with the plain ones, on any threads and at every instruction level.

mod common;

use common::{Case, Table, cases, seeded};
use ndarray::{ArrayView1, ArrayView2, s};
use proptest::prelude::*;
use rfcv_core::data::{Dataset, Matrix, Outcomes, Scale};
use rfcv_core::forest::{
    Bagging, ClassWeight, Ensemble, Forest, Growth, MaxFeatures, Params, Settings, Size, Splitter,
};
use rfcv_core::predict::TILE_ROWS;
use rfcv_core::tree::Criterion;
use rfcv_core::validate::{self, Fold, Wanted};
use rfcv_core::{Monitor, simd};

fn random_features(case: &Case, n_trees: usize) -> Settings {
    let splitter = [Splitter::Best, Splitter::Random][case.seed as usize % 2];
    Settings { splitter, max_features: MaxFeatures::Sqrt, ..case.settings(n_trees) }
}

/// Everything that a fit gives, as text, since NaN does not equal itself.
fn fingerprint(table: &Table, params: &Params) -> String {
    let monitor = Monitor::default();
    let mut growth = Growth::fit(&table.training_data(), None, params, &monitor).unwrap();
    let (out_of_bag, forest) = (growth.out_of_bag(&monitor), growth.forest());
    format!("{:?}", (&forest.trees, forest.predict(&table.source(), &monitor), out_of_bag))
}

fn assert_same_everywhere(table: &Table, params: &Params) {
    let expected = fingerprint(table, params);
    for (&(level, _), n_threads) in simd::available().iter().rev().cycle().zip([2, 7, 1]) {
        simd::choose(level).unwrap();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(n_threads).build().unwrap();
        let found = pool.install(|| fingerprint(table, params));
        assert!(found == expected, "{level} on {n_threads} threads");
    }
}

fn plain_prediction(forest: &Forest, cells: ArrayView2<'_, f64>) -> Vec<f64> {
    let predict = |row: ArrayView1<'_, f64>| {
        let mut sums = vec![0.0; forest.n_outputs()];
        for voter in forest.predictor().voters() {
            let tree = voter.tree;
            let leaf = tree.walk(tree.root(), |feature| Scale::Float.key_of_float(row[feature]));
            voter.add_vote(leaf, &mut sums);
        }
        sums.into_iter().map(|sum| sum / forest.trees.len() as f64)
    };
    cells.rows().into_iter().flat_map(predict).collect()
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn threads_and_levels_change_nothing(case in cases()) {
        assert_same_everywhere(&case.table(), &random_features(&case, 3).check().unwrap());
    }

    #[test]
    fn fast_prediction_equals_a_plain_walk(case in cases(), n_rows in prop_oneof![1..14usize, 250..600usize]) {
        let forest = case.table().fit(&random_features(&case, 11).check().unwrap());
        let x = Case { seed: !case.seed, n_rows: 600, ..case }.table().x;
        let cells = x.slice(s![..n_rows, ..]);
        prop_assert_eq!(forest.predict(&Matrix::new(cells), &Monitor::default()).unwrap(), plain_prediction(&forest, cells));
    }

    #[test]
    fn very_wide_rows_predict_as_a_plain_walk_does(case in cases(), n_rows in 1..24usize) {
        let case = Case { n_rows: 24, n_features: 2100, min_samples_leaf: 1, ..case };
        let forest = case.table().fit(&random_features(&case, 11).check().unwrap());
        let x = Case { seed: !case.seed, ..case }.table().x;
        let by_column = x.t().as_standard_layout().into_owned();
        for cells in [x.slice(s![..n_rows, ..]), by_column.t().slice_move(s![..n_rows, ..])] {
            prop_assert_eq!(forest.predict(&Matrix::new(cells), &Monitor::default()).unwrap(), plain_prediction(&forest, cells));
        }
    }

    #[test]
    fn a_candidate_cut_from_a_shared_growth_equals_its_own_fit(case in cases()) {
        let (table, monitor) = (case.table(), Monitor::default());
        let (test, train): (Vec<u32>, Vec<u32>) = (0..case.n_rows as u32).partition(|row| row % 3 == 1);
        let candidates = [(3, None, 2), (2, None, 2), (3, Some(2), 2), (1, Some(6), 9)].map(|(n_trees, max_depth, split)| {
            Settings { max_depth, min_samples_split: Size::Count(split), ..random_features(&case, n_trees) }.check().unwrap()
        });
        let (folds, wanted) = ([Fold { train: Some(&train), test: &test }], Wanted { growth: true, ..Wanted::default() });
        let outcomes = validate::fit(&table.training_data(), &folds, &candidates, wanted, &monitor).unwrap();
        for (outcome, params) in outcomes[0].iter().zip(&candidates) {
            let alone = Forest::fit(&table.dataset, Some(&train), params, 0..params.n_trees(), &monitor).unwrap();
            prop_assert!(**outcome.growth.as_ref().unwrap().forest() == alone);
        }
    }
}

proptest! {
    #![proptest_config(seeded(16))]

    /// Each of these draws can leave out nearly every row of a tile at once.
    #[test]
    fn threads_and_levels_change_nothing_over_many_tiles(
        case in cases(),
        n_rows in 2 * TILE_ROWS..9 * TILE_ROWS,
        share in prop::option::of(0.02..0.6),
        balanced: bool,
        group_size in prop::option::of(1..2 * TILE_ROWS),
    ) {
        let case = Case { n_rows, ..case };
        let Table { x, dataset } = case.table();
        let groups = group_size.map(|size| (0..n_rows).map(|row| (row / size) as u32).collect());
        let outcomes = Outcomes { groups, ..dataset.outcomes().clone() };
        let dataset = Dataset::new(&Matrix::new(x.view()), outcomes, &Monitor::default()).unwrap();
        let balanced = balanced && matches!(case.criterion, Criterion::Gini | Criterion::Entropy);
        let settings = Settings {
            ensemble: Ensemble::Forest(Bagging { max_samples: share.map(Size::Share), ..Bagging::bootstrap(3) }),
            class_weight: balanced.then_some(ClassWeight::Balanced),
            ..random_features(&case, 3)
        };
        assert_same_everywhere(&Table { x, dataset }, &settings.check().unwrap());
    }
}
