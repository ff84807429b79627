//! Random cuts part the rows as their stored thresholds do, and depend on no other rows.

mod common;

use common::{Case, cases, seeded};
use ndarray::Axis;
use proptest::prelude::*;
use rfcv_core::Monitor;
use rfcv_core::data::{Dataset, Matrix, Outcomes, Ranking, Scale, Target};
use rfcv_core::forest::{Forest, Sample, Settings, Splitter};
use rfcv_core::tree::Child;

/// Adds tables too wide for the cache, in which the search looks up fewer values.
fn cases_of_any_width() -> impl Strategy<Value = Case> {
    let wide = cases().prop_map(|case| Case { n_rows: 600, n_features: 4000, ..case });
    prop_oneof![20 => cases(), 1 => wide]
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn each_leaf_holds_the_rows_that_the_thresholds_send_there(case in cases_of_any_width()) {
        let params = Settings { splitter: Splitter::Random, ..case.settings(1) }.check().unwrap();
        let table = case.table();
        let tree = &table.fit(&params).trees[0];
        let mut rows = Sample::new(table.dataset.outcomes(), None, &params).unwrap().drawn_rows(0);
        rows.dedup();

        let mut pending = vec![(tree.root(), rows)];
        while let Some((node, rows)) = pending.pop() {
            match node {
                Child::Leaf(leaf) => prop_assert_eq!(tree.leaves().n_rows(leaf) as usize, rows.len()),
                Child::Split(split_node) => {
                    let split = tree.split(split_node);
                    let goes_right = |&row: &u32| tree.goes_right(&split, Scale::Float.key_of_float(table.x[[row as usize, split.feature]]));
                    let (right, left): (Vec<u32>, Vec<u32>) = rows.into_iter().partition(goes_right);
                    prop_assert!(left.len().min(right.len()) >= case.min_samples_leaf);
                    pending.extend([(tree.child(split_node, false), left), (tree.child(split_node, true), right)]);
                }
            }
        }
    }

    #[test]
    fn spaced_ranks_give_the_same_trees(case in cases_of_any_width(), is_random: bool, shift in -1..2, all_fit: bool) {
        let splitter = if is_random { Splitter::Random } else { Splitter::Best };
        let params = Settings { splitter, ..case.settings(1) }.check().unwrap();
        let (mut table, monitor) = (case.table(), Monitor::default());
        // Only columns that fit an `f32` get spaced ranks.
        for (_, mut column) in table.x.columns_mut().into_iter().enumerate().filter(|(at, _)| all_fit || at % 3 != 2) {
            column.map_inplace(|cell| *cell = f64::from((*cell + f64::from(shift) / 2.0) as f32));
        }
        let [dense, spaced] = [Ranking::Dense, Ranking::Spaced].map(|ranking| {
            let outcomes = table.dataset.outcomes().clone();
            let dataset = Dataset::ranked(&Matrix::new(table.x.view()), outcomes, ranking, &monitor).unwrap();
            Forest::fit(&dataset, None, &params, 0..1, &monitor).unwrap()
        });
        prop_assert!(dense == spaced);
    }

    #[test]
    fn a_fold_grows_the_trees_of_a_table_of_its_rows_alone(case in cases()) {
        let params = Settings { splitter: Splitter::Random, ..case.settings(2) }.check().unwrap();
        let (table, monitor) = (case.table(), Monitor::default());
        let train: Vec<u32> = (0..case.n_rows as u32).filter(|row| row % 3 != 1).collect();
        let indices: Vec<usize> = train.iter().map(|&row| row as usize).collect();
        let pick = |values: &[f64]| -> Vec<f64> { indices.iter().map(|&row| values[row]).collect() };
        let whole = table.dataset.outcomes();
        let target = match &whole.target {
            Target::Values(values) => Target::Values(pick(values)),
            &Target::Several { n_targets, .. } => {
                Target::Several { values: whole.target.columns().flat_map(pick).collect(), n_targets }
            }
            Target::Classes { codes, n_classes } => {
                Target::Classes { codes: indices.iter().map(|&row| codes[row]).collect(), n_classes: *n_classes }
            }
        };
        let outcomes = Outcomes { target, weights: whole.weights.as_deref().map(pick), groups: None };
        let x = table.x.select(Axis(0), &indices);
        let alone = Dataset::new(&Matrix::new(x.view()), outcomes, &monitor).unwrap();
        let fit = |dataset, rows| Forest::fit(dataset, rows, &params, 0..2, &monitor).unwrap();
        prop_assert!(fit(&table.dataset, Some(&train)) == fit(&alone, None));
    }
}
