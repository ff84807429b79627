//! Fits every candidate on every fold, as one parallel job over columns that were encoded once.
//!
//! Candidates whose trees can be cut from the same larger trees form a *family*, which is grown
//! once. Within a family, candidates that differ only in their number of trees, or in whether they
//! are calibrated, form a *series*. They share one forest, and each is scored when that forest reaches its size.

use std::sync::Arc;

use crate::forest::{Fitter, Forest, Growth, OutOfBag, Params, Scope, TrainingData, Votes, listed};
use crate::limits::{ensure_memory, ensure_memory_for_trees};
use crate::predict::Calibration;
use crate::tree::{Output, Tree};
use crate::{Monitor, Result, ensure, parallel};

/// Rows to train on, and rows to predict.
#[derive(Clone, Copy, Debug)]
pub struct Fold<'a> {
    /// `None` stands for every row.
    pub train: Option<&'a [u32]>,
    pub test: &'a [u32],
}

/// What to report besides the held-out predictions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wanted {
    pub train: bool,
    pub out_of_bag: bool,
    /// Unless the growth is kept, trees are scored and dropped, so their number costs no memory.
    pub growth: bool,
}

/// The result of one candidate on one fold.
pub struct Outcome<'a> {
    /// What the predictions hold. It lacks any class that the fold's training rows lack.
    pub output: Output,
    pub test: Vec<f64>,
    pub train: Option<Vec<f64>>,
    /// Its curve is empty unless the growth is kept.
    pub out_of_bag: Option<OutOfBag>,
    pub n_leaves: usize,
    pub growth: Option<Growth<'a>>,
}

/// Sorts the candidates' indices into the families that share one growth.
pub fn growth_families(candidates: &[Params]) -> Vec<Vec<usize>> {
    group(candidates.len(), |a, b| candidates[a].shares_growth_with(&candidates[b]))
}

/// Returns the outcomes by fold, and then by candidate. A step of progress is one tree of one
/// candidate on one fold.
pub fn fit<'a>(
    data: &TrainingData<'a>,
    folds: &[Fold<'_>],
    candidates: &[Params],
    wanted: Wanted,
    monitor: &Monitor,
) -> Result<Vec<Vec<Outcome<'a>>>> {
    ensure_tests_in_table(data, folds)?;
    let families = growth_families(candidates);
    let jobs: Vec<_> =
        folds.iter().flat_map(|&fold| families.iter().map(move |family| (fold, family))).collect();
    let n_under_way = jobs.len().min(parallel::n_threads());
    let results = parallel::map(jobs, |(fold, family)| {
        let members = family.iter().map(|&candidate| &candidates[candidate]).collect();
        let outcomes = Family { data, fold, members, wanted, n_under_way }.fit(None, monitor)?;
        Ok(family.iter().copied().zip(outcomes).collect::<Vec<_>>())
    })?;
    let mut results = results.into_iter();
    let next_fold = |_| in_order(results.by_ref().take(families.len()).flatten().collect());
    Ok(folds.iter().map(next_fold).collect())
}

/// Does what [`fit`] does for one candidate on one fold, but grows only the trees after `grown`.
/// Those must be the model's first trees, as in [`Growth::resume`].
pub fn resume<'a>(
    data: &TrainingData<'a>,
    fold: Fold<'_>,
    params: &Params,
    grown: Forest,
    wanted: Wanted,
    monitor: &Monitor,
) -> Result<Outcome<'a>> {
    ensure_tests_in_table(data, &[fold])?;
    let family = Family { data, fold, members: vec![params], wanted, n_under_way: 1 };
    Ok(family.fit(Some(grown), monitor)?.swap_remove(0))
}

pub(super) fn ensure_tests_in_table(data: &TrainingData<'_>, folds: &[Fold<'_>]) -> Result<()> {
    let n_rows = data.dataset().n_rows();
    let mut tested = folds.iter().flat_map(|fold| fold.test);
    ensure!(
        tested.all(|&row| (row as usize) < n_rows),
        "a test row is beyond the table's {n_rows} rows"
    );
    Ok(())
}

/// The candidates that share one growth, on one fold.
struct Family<'a, 'job> {
    data: &'job TrainingData<'a>,
    fold: Fold<'job>,
    members: Vec<&'job Params>,
    wanted: Wanted,
    /// The number of families that are fitted at the same time.
    n_under_way: usize,
}

/// The members of a family that have the same trees, as far as each goes.
struct Series<'job> {
    members: Vec<usize>,
    longest: &'job Params,
    votes: Votes,
    n_leaves: usize,
    /// The trees so far, if the growth is kept.
    kept: Vec<Tree>,
}

impl<'a, 'job> Family<'a, 'job> {
    /// Grows the shared trees a wave at a time, and returns each member's outcome. `grown` serves
    /// as the first wave of a family of one.
    fn fit(&self, grown: Option<Forest>, monitor: &Monitor) -> Result<Vec<Outcome<'a>>> {
        let (dataset, wanted) = (self.data.dataset(), self.wanted);
        let fitter = Arc::new(Fitter::new(dataset, self.fold.train, self.members[0])?);
        if let Some(forest) = &grown {
            fitter.ensure_grew(forest, self.members[0])?;
        }
        let mut scope = Scope::new(self.data, &fitter, self.fold.test, wanted.train);
        if wanted.out_of_bag {
            scope = scope.with_out_of_bag(wanted.growth);
        }
        for params in self.members.iter().filter(|params| params.calibrates()) {
            fitter.ensure_can_calibrate(params)?;
            scope = scope.with_calibration();
        }
        let mut all_series = self.series(&fitter, &scope)?;
        let models: Vec<&Params> = all_series.iter().map(|series| series.longest).collect();

        // Waves bound the trees that are held at once, and they let a job that keeps many forests
        // check its memory early. A plain fit needs neither.
        let is_plain_fit = wanted.growth && !scope.predicts_rows();
        let wave_size = if is_plain_fit { usize::MAX } else { (4 * parallel::n_threads()).max(25) };
        let sizes = || self.members.iter().map(|params| params.n_trees());
        let (mut grown, mut n_grown, mut outcomes) = (grown, 0, Vec::new());
        while let Some(next_size) = sizes().filter(|&size| size > n_grown).min() {
            let wave = if let Some(forest) = grown.take() {
                n_grown = forest.trees.len();
                vec![forest.trees]
            } else {
                let trees = n_grown..n_grown + wave_size.min(next_size - n_grown);
                n_grown = trees.end;
                let wave = fitter.grow(dataset, &models, trees.clone(), monitor)?;
                // Growth counted each tree once for a series, and not once for each member.
                let n_steps = sizes().filter(|&size| size >= n_grown).count() * trees.len();
                monitor.advance(n_steps - wave.iter().map(Vec::len).sum::<usize>());
                wave
            };
            let votes = all_series.iter_mut().map(|series| &mut series.votes);
            scope
                .add(&mut votes.zip(wave.iter().map(Vec::as_slice)).collect::<Vec<_>>(), monitor)?;

            for (series, trees) in all_series.iter_mut().zip(wave) {
                series.n_leaves += trees.iter().map(|tree| tree.leaves().count()).sum::<usize>();
                if wanted.growth {
                    if !is_plain_fit
                        && series.kept.is_empty()
                        && let Some(tree) = trees.first()
                    {
                        self.ensure_memory_to_keep(series, tree)?;
                    }
                    series.keep(trees);
                }
                outcomes.extend(self.score_finished(series, n_grown, &fitter, &scope, monitor)?);
            }
        }
        Ok(in_order(outcomes))
    }

    fn series(&self, fitter: &Fitter, scope: &Scope<'_>) -> Result<Vec<Series<'job>>> {
        let all = &self.members;
        let groups = group(all.len(), |a, b| all[a].has_same_trees_as(all[b]));
        if scope.predicts_rows() {
            let n_sums = self.data.dataset().n_rows() * fitter.output(all[0]).width();
            ensure_memory(n_sums * groups.len() * 32, "validate fewer candidates at a time")?;
        }
        let start = |members: Vec<usize>| {
            let longest =
                members.iter().map(|&member| all[member]).max_by_key(|params| params.n_trees());
            let longest = longest.expect("a group has a member");
            let votes = scope.new_votes(&fitter.output(longest))?;
            Ok(Series { members, longest, votes, n_leaves: 0, kept: Vec::new() })
        };
        groups.into_iter().map(start).collect()
    }

    /// Each family under way keeps its trees, and may copy them for another member.
    fn ensure_memory_to_keep(&self, series: &Series<'_>, first_tree: &Tree) -> Result<()> {
        let n_trees = (self.n_under_way + 1) * series.longest.n_trees();
        let bytes = first_tree.size_in_bytes().saturating_mul(n_trees);
        ensure_memory_for_trees(n_trees, bytes, "lower n_estimators, or set keep_models=False")
    }

    /// The outcome of each member of `series` that has exactly `n_grown` trees.
    fn score_finished(
        &self,
        series: &mut Series<'_>,
        n_grown: usize,
        fitter: &Arc<Fitter>,
        scope: &Scope<'_>,
        monitor: &Monitor,
    ) -> Result<Vec<(usize, Outcome<'a>)>> {
        let (Fold { train, test }, n_rows) = (self.fold, self.data.dataset().n_rows());
        let finished =
            series.members.iter().filter(|&&member| self.members[member].n_trees() == n_grown);
        let (calibrated, plain): (Vec<usize>, Vec<usize>) =
            finished.partition(|&&member| self.members[member].calibrates());
        let mut outcomes = Vec::new();
        // The members of each kind share one model.
        for (members, is_last_kind) in [(&plain, calibrated.is_empty()), (&calibrated, true)] {
            let Some(&first) = members.first() else { continue };
            let (params, votes) = (self.members[first], &series.votes);
            let calibration =
                params.calibrates().then(|| scope.calibration(votes, monitor)).transpose()?;
            let forest = self.wanted.growth.then(|| {
                let is_last = is_last_kind && n_grown == series.longest.n_trees();
                let trees =
                    if is_last { std::mem::take(&mut series.kept) } else { series.kept.clone() };
                Arc::new(Forest {
                    calibration: calibration.clone(),
                    ..fitter.forest(params, trees)
                })
            });
            for &member in members {
                let growth =
                    |forest| Growth::from_parts(self.data, Arc::clone(fitter), params, forest);
                let mut outcome = Outcome {
                    output: fitter.output(params),
                    test: votes.predictions(test.iter().copied()),
                    train: self.wanted.train.then(|| votes.predictions(listed(train, n_rows))),
                    out_of_bag: self.wanted.out_of_bag.then(|| scope.out_of_bag(votes)).flatten(),
                    n_leaves: series.n_leaves,
                    growth: forest.clone().map(growth),
                };
                if let Some(calibration) = &calibration {
                    outcome.calibrate(calibration, monitor)?;
                }
                outcomes.push((member, outcome));
            }
        }
        Ok(outcomes)
    }
}

impl Outcome<'_> {
    /// Replaces all the votes with probabilities.
    fn calibrate(&mut self, calibration: &Calibration, monitor: &Monitor) -> Result<()> {
        let out_of_bag = self.out_of_bag.as_mut().map(|figures| &mut figures.values);
        let mut all = [Some(&mut self.test), self.train.as_mut(), out_of_bag].into_iter().flatten();
        all.try_for_each(|votes| calibration.apply_in_parallel(votes, monitor))
    }
}

impl Series<'_> {
    fn keep(&mut self, trees: Vec<Tree>) {
        if self.kept.is_empty() {
            self.kept = trees;
        } else {
            self.kept.reserve_exact(self.longest.n_trees() - self.kept.len());
            self.kept.extend(trees);
        }
    }
}

/// Sorts `0..n_items` into the classes of an equivalence, in order of first appearance.
fn group(n_items: usize, alike: impl Fn(usize, usize) -> bool) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for item in 0..n_items {
        match groups.iter_mut().find(|group| alike(group[0], item)) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// Sorts items by the index that each comes with.
fn in_order<T>(mut items: Vec<(usize, T)>) -> Vec<T> {
    items.sort_unstable_by_key(|&(index, _)| index);
    items.into_iter().map(|(_, item)| item).collect()
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::data::{Matrix, Outcomes, Target};
    use crate::forest::{N_TREES_GROWN, Settings, Size};
    use crate::tree::Criterion;

    /// The number of trees that are grown to fit `candidates` on each of two folds.
    fn trees_per_fold(candidates: &[Settings]) -> usize {
        let x = Array2::from_shape_fn((40, 3), |(row, column)| (row * (column + 3) % 17) as f64);
        let target = Target::Values(x.rows().into_iter().map(|row| row.sum()).collect());
        let (outcomes, monitor) =
            (Outcomes { target, weights: None, groups: None }, Monitor::default());
        let data = TrainingData::new(Matrix::new(x.view()), outcomes, &monitor).unwrap();
        let (even, odd): (Vec<u32>, Vec<u32>) = (0..40).partition(|row| row % 2 == 0);
        let folds =
            [Fold { train: Some(&even), test: &odd }, Fold { train: Some(&odd), test: &even }];
        let candidates: Vec<_> =
            candidates.iter().map(|settings| settings.clone().check().unwrap()).collect();
        let wanted = Wanted { train: true, out_of_bag: true, growth: true };

        let before = N_TREES_GROWN.get();
        fit(&data, &folds, &candidates, wanted, &monitor).unwrap();
        let n_steps: usize = candidates.iter().map(Params::n_trees).sum();
        assert_eq!(monitor.done() as usize, folds.len() * n_steps);
        (N_TREES_GROWN.get() - before) / folds.len()
    }

    fn forest(n_trees: usize) -> Settings {
        Settings::forest(Criterion::SquaredError, n_trees)
    }

    #[test]
    fn candidates_that_stop_early_or_prune_share_one_growth() {
        let candidates = [
            forest(7),
            forest(60),
            forest(60),
            Settings { max_depth: Some(2), ..forest(30) },
            Settings { min_samples_split: Size::Count(9), ..forest(3) },
            Settings { ccp_alpha: 0.5, ..forest(10) },
            Settings { cp: Some(0.1), ..forest(10) },
        ];
        assert_eq!(trees_per_fold(&candidates), 60);
    }

    #[test]
    fn candidates_whose_splits_differ_grow_apart() {
        let budget = Settings { max_leaf_nodes: Some(4), ..forest(5) };
        let tree = Settings::tree(Criterion::SquaredError);
        let candidates = [
            forest(5),
            Settings { seed: 1, ..forest(5) },
            Settings { min_samples_leaf: Size::Count(3), ..forest(5) },
            Settings { max_depth: Some(2), ..budget.clone() },
            budget,
            Settings { ensemble: tree.ensemble, ..forest(5) },
        ];
        assert_eq!(trees_per_fold(&candidates), 5 * 5 + 1);
    }
}
