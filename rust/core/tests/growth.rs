//! A growth that resumes, or that shares its columns, equals one plain fit.

mod common;

use std::sync::Arc;

use common::{Case, cases, seeded};
use proptest::prelude::*;
use rfcv_core::Monitor;
use rfcv_core::forest::{Bagging, Ensemble, Forest, Growth, MaxFeatures, Settings, TrainingData};
use rfcv_core::tree::Criterion;
use rfcv_core::validate::{self, Fold, Wanted};

fn settings(case: &Case, n_trees: usize) -> Settings {
    Settings { max_features: MaxFeatures::Sqrt, ..case.settings(n_trees) }
}

/// NaN does not equal itself, but its text does.
fn text(figures: impl std::fmt::Debug) -> String {
    format!("{figures:?}")
}

fn test_and_train(case: &Case) -> (Vec<u32>, Vec<u32>) {
    (0..case.n_rows as u32).partition(|row| row % 3 == 1)
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn a_forest_grown_in_steps_equals_one_fit(case in cases(), on_all_rows: bool) {
        let (table, monitor) = (case.table(), Monitor::default());
        let (data, (_, train)) = (table.training_data(), test_and_train(&case));
        let rows = (!on_all_rows).then_some(&train[..]);
        let params = |n_trees| settings(&case, n_trees).check().unwrap();
        let mut whole = Growth::fit(&data, rows, &params(6), &monitor).unwrap();

        let first = Forest::fit(data.dataset(), rows, &params(2), 0..2, &monitor).unwrap();
        let mut stepped = Growth::resume(&data, rows, &params(2), Arc::new(first)).unwrap();
        for n_trees in [2, 3, 6] {
            stepped.out_of_bag(&monitor).unwrap();
            stepped.grow_to(n_trees, &monitor).unwrap();
        }
        prop_assert!(stepped.forest() == whole.forest());
        prop_assert_eq!(stepped.params(), whole.params());
        prop_assert_eq!(text(stepped.out_of_bag(&monitor)), text(whole.out_of_bag(&monitor)));
    }

    #[test]
    fn validation_that_resumes_equals_one_fit(case in cases(), n_grown in 1..=4usize) {
        let (table, monitor) = (case.table(), Monitor::default());
        let (data, (test, train)) = (table.training_data(), test_and_train(&case));
        let (fold, params) = (Fold { train: Some(&train), test: &test }, settings(&case, 4).check().unwrap());
        let wanted = Wanted { train: true, out_of_bag: true, growth: true };
        let whole = validate::fit(&data, &[fold], std::slice::from_ref(&params), wanted, &monitor).unwrap().remove(0).remove(0);

        let grown = Forest::fit(data.dataset(), fold.train, &params, 0..n_grown, &monitor).unwrap();
        let counter = Monitor::default();
        let resumed = validate::resume(&data, fold, &params, grown, wanted, &counter).unwrap();
        prop_assert_eq!(counter.done() as usize, 4 - n_grown);
        prop_assert_eq!((&resumed.test, &resumed.train), (&whole.test, &whole.train));
        prop_assert_eq!(text(&resumed.out_of_bag), text(&whole.out_of_bag));
        let mut growth = resumed.growth.unwrap();
        prop_assert!(growth.forest() == whole.growth.unwrap().forest());
        prop_assert_eq!(text(growth.out_of_bag(&monitor).unwrap()), text(whole.out_of_bag));
    }

    #[test]
    fn every_route_gives_one_calibration(case in cases()) {
        let case = Case { criterion: Criterion::Gini, n_rows: case.n_rows + 2, ..case };
        let (table, monitor) = (case.table(), Monitor::default());
        let (data, (test, train)) = (table.training_data(), test_and_train(&case));
        let params = |n_trees, calibrate| {
            let ensemble = Ensemble::Forest(Bagging { calibrate, ..Bagging::bootstrap(n_trees) });
            Settings { ensemble, ..settings(&case, n_trees) }.check().unwrap()
        };
        let candidates = [params(5, true), params(3, true), params(5, false), params(3, false)];
        prop_assert_eq!(validate::growth_families(&candidates).len(), 1);
        let (fold, wanted) = (Fold { train: Some(&train), test: &test }, Wanted { train: true, out_of_bag: true, growth: true });
        let outcomes = validate::fit(&data, &[fold], &candidates, wanted, &monitor).unwrap().remove(0);

        for (candidate, outcome) in candidates.iter().zip(outcomes) {
            let mut stepped = Growth::fit(&data, fold.train, &params(2, candidate.calibrates()), &monitor).unwrap();
            stepped.grow_to(candidate.n_trees(), &monitor).unwrap();
            let forest = Arc::clone(stepped.forest());
            prop_assert_eq!(forest.calibration.is_some(), candidate.calibrates());
            prop_assert!(*outcome.growth.unwrap().forest() == forest);
            prop_assert_eq!(text(outcome.out_of_bag), text(stepped.out_of_bag(&monitor).unwrap()));
            let (all, width) = (forest.predict(&table.source(), &monitor).unwrap(), forest.n_outputs());
            let of = |rows: &[u32]| rows.iter().flat_map(|&row| &all[row as usize * width..][..width]).copied().collect::<Vec<_>>();
            prop_assert_eq!((outcome.test, outcome.train), (of(&test), Some(of(&train))));
        }
    }

    #[test]
    fn shared_columns_fit_as_fresh_ones_do(case in cases(), other in cases()) {
        let (table, monitor) = (case.table(), Monitor::default());
        let other = Case { n_rows: case.n_rows, ..other };
        let outcomes = other.table().dataset.outcomes().clone();
        let shared = table.training_data().with_outcomes(outcomes.clone()).unwrap();
        let fresh = TrainingData::new(table.source(), outcomes, &monitor).unwrap();
        let params = settings(&other, 2).check().unwrap();
        let fit = |data| Growth::fit(data, None, &params, &monitor).unwrap();
        prop_assert!(fit(&shared).forest() == fit(&fresh).forest());
    }

    #[test]
    fn a_cancelled_step_changes_nothing(case in cases()) {
        let (table, monitor, cancelled) = (case.table(), Monitor::default(), Monitor::default());
        let (data, params) = (table.training_data(), settings(&case, 2).check().unwrap());
        let fit = || Growth::fit(&data, None, &params, &monitor).unwrap();
        let mut growth = fit();
        cancelled.cancel();
        prop_assert!(growth.out_of_bag(&cancelled).is_err());
        prop_assert!(growth.grow_to(5, &cancelled).is_err());
        prop_assert!(**growth.forest() == table.fit(&params));
        prop_assert_eq!(text(growth.out_of_bag(&monitor)), text(fit().out_of_bag(&monitor)));
    }
}
