//! A forest that needs no settings: several kinds of tree ensemble, blended by out-of-bag error.
//!
//! Each [`Candidate`] is grown so that some rows are out of bag for its trees, and predicts those
//! rows. A candidate is one of two kinds:
//!
//! - A *bagged* one is a forest of deep trees. It is strong where the target depends on many
//!   features at once, or where rows have close neighbours.
//! - A *boosted* one is several chains of shallow trees, each tree fitted to the residuals of those
//!   before it. A chain keeps one bag throughout, so the rows outside it never touch its trees. It
//!   is strong where effects add up, or are faint.
//!
//! On a large table the candidates first race on a subsample, and only the finalists are grown on
//! all rows. The candidates are then weighted, and a classifier's blend is calibrated. The result
//! is one [`Forest`]: an intercept plus a weighted sum of trees.
//!
//! Every choice is made by weighted squared error, which for classes is the Brier score.

mod bagged;
mod blending;
mod boosted;
mod recipe;
mod stage;
mod table;

use self::recipe::Effort;
pub use self::recipe::{Candidate, Method};
use self::stage::Stage;
use self::table::Table;
use crate::data::Outcomes;
use crate::forest::{Forest, TrainingData, listed};
use crate::{Monitor, Result};

/// The steps of progress in one fit.
pub const N_STEPS: usize = 1000;

/// A fitted blend, with an account of how it was chosen.
pub struct AutoForest {
    pub forest: Forest,
    pub trials: Vec<Trial>,
}

/// How one candidate did.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    /// The candidate as it was last grown. One that is kept on a large table is made deeper.
    pub candidate: Candidate,
    /// Its out-of-bag error in the race, as a multiple of the least of those errors.
    pub relative_error: f64,
    /// Its share of the blend.
    pub weight: f64,
    /// The number of its trees in the blend.
    pub n_trees: usize,
}

/// Chooses and fits a blend on `rows`, or on every row. It takes [`N_STEPS`] steps of progress.
pub fn fit(
    data: &TrainingData<'_>,
    rows: Option<&[u32]>,
    seed: u64,
    monitor: &Monitor,
) -> Result<AutoForest> {
    if let Some((data, rows)) = without_repeats(data, rows)? {
        return fit(&data, Some(&rows), seed, monitor);
    }
    let (mut steps, quiet) = (monitor.share(N_STEPS), &monitor.quiet());
    let table = Table::new(data, rows, seed)?;
    if !table.allows_choice() {
        return plain_forest(&table, quiet);
    }
    let subsample = recipe::race_rows(table.n_rows()).map(|n_rows| table.subsample(n_rows));
    let subsample = subsample.map(|rows| Table::new(data, Some(&rows), seed)).transpose()?;
    let mut candidates = recipe::candidates(&table);

    // A subsample can lose the few rows that differ, and then the whole table has to race.
    let (relative_errors, finalists, last_stage);
    if let Some(subsample) = &subsample.filter(Table::can_be_scored) {
        let race =
            Stage::grow(subsample, &candidates, Effort::RACE, steps.take(N_STEPS / 10), quiet)?;
        relative_errors = race.weights.relative_errors.clone();
        finalists = recipe::finalists(&candidates, &relative_errors);
        let effort = Effort::of_large(&table);
        let ratio = table.n_rows() as f64 / subsample.n_rows() as f64;
        for &index in &finalists {
            candidates[index] = candidates[index].scaled_up(ratio, race.n_rounds(index), effort);
        }
        let chosen: Vec<_> = finalists.iter().map(|&index| candidates[index]).collect();
        last_stage = Stage::grow(&table, &chosen, effort, steps.take(8 * N_STEPS / 10), quiet)?;
    } else {
        last_stage =
            Stage::grow(&table, &candidates, Effort::SMALL, steps.take(9 * N_STEPS / 10), quiet)?;
        relative_errors = last_stage.weights.relative_errors.clone();
        finalists = (0..candidates.len()).collect();
    }

    let mut trials: Vec<_> = (candidates.into_iter().zip(relative_errors))
        .map(|(candidate, relative_error)| Trial {
            candidate,
            relative_error,
            weight: 0.0,
            n_trees: 0,
        })
        .collect();
    let shares = last_stage.weights.shares.clone();
    let (forest, counts) = last_stage.finish(quiet)?;
    for ((index, share), n_trees) in finalists.into_iter().zip(shares).zip(counts) {
        (trials[index].weight, trials[index].n_trees) = (share, n_trees);
    }
    Ok(AutoForest { forest, trials })
}

/// If `rows` lists a row more than once, returns the distinct rows, and data in which each weighs as
/// much as its copies did. Otherwise a row could be in a bag and out of it at once.
fn without_repeats<'a>(
    data: &TrainingData<'a>,
    rows: Option<&[u32]>,
) -> Result<Option<(TrainingData<'a>, Vec<u32>)>> {
    let (outcomes, mut copies) = (data.dataset().outcomes(), vec![0u32; data.dataset().n_rows()]);
    for row in listed(rows, copies.len()) {
        // A row beyond the table is refused later, with the other checks.
        let Some(count) = copies.get_mut(row as usize) else { return Ok(None) };
        *count += 1;
    }
    let most = copies.iter().copied().max().unwrap_or(0);
    if most <= 1 {
        return Ok(None);
    }
    let counted = (0..).zip(&copies);
    let weights =
        counted.clone().map(|(row, &n)| outcomes.weight(row) * (f64::from(n) / f64::from(most)));
    let outcomes = Outcomes { weights: Some(weights.collect()), ..outcomes.clone() };
    let distinct = counted.filter(|&(_, &n)| n > 0).map(|(row, _)| row).collect();
    Ok(Some((data.with_outcomes(outcomes)?, distinct)))
}

/// The model of a table that allows no choice.
fn plain_forest(table: &Table<'_, '_>, monitor: &Monitor) -> Result<AutoForest> {
    let candidate = recipe::plain_forest(table);
    let params = candidate.params(table.task(), 100, table.seed)?;
    let (dataset, n_trees) = (table.data.dataset(), params.n_trees());
    let forest = Forest::fit(dataset, table.fitter.rows(), &params, 0..n_trees, monitor)?;
    Ok(AutoForest {
        forest,
        trials: vec![Trial { candidate, relative_error: 1.0, weight: 1.0, n_trees }],
    })
}
