//! Fits an auto forest on one fold.

use super::folds::ensure_tests_in_table;
use super::{Fold, Outcome, Wanted};
use crate::auto::{self, AutoForest};
use crate::data::Gathered;
use crate::forest::{TrainingData, listed};
use crate::{Monitor, Result};

/// Does for an auto forest what [`fit`](super::fit) does for a model with settings. The outcome has
/// no out-of-bag figures, since those chose the model and would flatter it.
pub fn fit_auto<'a>(
    data: &TrainingData<'a>,
    fold: Fold<'_>,
    seed: u64,
    wanted: Wanted,
    monitor: &Monitor,
) -> Result<(Outcome<'a>, AutoForest)> {
    ensure_tests_in_table(data, &[fold])?;
    let fitted = auto::fit(data, fold.train, seed, monitor)?;
    let forest = &fitted.forest;
    let predict = |rows: &[u32]| match rows {
        [] => Ok(Vec::new()),
        _ => forest.predict(&Gathered::new(data.source(), &forest.schema, rows, monitor)?, monitor),
    };
    let train = || listed(fold.train, data.dataset().n_rows()).collect::<Vec<_>>();
    let outcome = Outcome {
        output: forest.output.clone(),
        test: predict(fold.test)?,
        train: wanted.train.then(|| predict(&train())).transpose()?,
        out_of_bag: None,
        n_leaves: forest.trees.iter().map(|tree| tree.leaves().count()).sum(),
        growth: None,
    };
    Ok((outcome, fitted))
}
