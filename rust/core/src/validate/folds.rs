//! Splits times candidates times trees, as one parallel job over columns encoded once.

use super::votes::Votes;
use crate::data::{Dataset, Source};
use crate::forest::{Fitter, Forest, OutOfBag, Params, has_out_of_bag};
use crate::limits::ensure_memory_for_trees;
use crate::{Monitor, Result, ensure, parallel};

/// Rows to train on, and rows to predict.
#[derive(Clone, Copy, Debug)]
pub struct Fold<'a> {
    pub train: &'a [u32],
    pub test: &'a [u32],
}

/// What to report besides the held-out predictions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wanted {
    pub train: bool,
    pub out_of_bag: bool,
    /// Otherwise trees are scored and dropped, and memory does not grow with their number.
    pub forests: bool,
}

/// One candidate on one fold. Predictions have an output for every class of the dataset.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub test: Vec<f64>,
    pub train: Option<Vec<f64>>,
    /// Its curve is empty unless the forest is kept.
    pub out_of_bag: Option<OutOfBag>,
    pub n_leaves: usize,
    pub forest: Option<Forest>,
}

/// Outcomes by fold, then by candidate. A step is one tree of one candidate on one fold.
pub fn validate(
    dataset: &Dataset,
    source: &dyn Source,
    folds: &[Fold<'_>],
    candidates: &[Params],
    wanted: Wanted,
    monitor: &Monitor,
) -> Result<Vec<Vec<Outcome>>> {
    let n_rows = dataset.n_rows();
    ensure!(source.n_rows() == n_rows, "the dataset was encoded from other rows");
    let mut tested = folds.iter().flat_map(|fold| fold.test);
    ensure!(
        tested.all(|&row| (row as usize) < n_rows),
        "a test row is beyond the table's {n_rows} rows"
    );

    let families = group(candidates.len(), |a, b| candidates[a].shares_growth_with(&candidates[b]));
    let jobs: Vec<_> = (0..folds.len())
        .flat_map(|fold| families.iter().map(move |family| (fold, family)))
        .collect();
    let n_under_way = jobs.len().min(parallel::n_threads());
    let results = parallel::map(&jobs, |&(fold, family)| {
        let members: Vec<&Params> =
            family.iter().map(|&candidate| &candidates[candidate]).collect();
        run_family(dataset, source, folds[fold], &members, wanted, n_under_way, monitor)
    })?;
    let mut outcomes = vec![vec![Outcome::default(); candidates.len()]; folds.len()];
    for ((fold, family), results) in jobs.into_iter().zip(results) {
        family
            .iter()
            .zip(results)
            .for_each(|(&candidate, outcome)| outcomes[fold][candidate] = outcome);
    }
    Ok(outcomes)
}

/// Grows the trees that `members` share, a wave at a time, and scores each member on them.
fn run_family(
    dataset: &Dataset,
    source: &dyn Source,
    fold: Fold<'_>,
    members: &[&Params],
    wanted: Wanted,
    n_under_way: usize,
    monitor: &Monitor,
) -> Result<Vec<Outcome>> {
    let fitter = Fitter::new(dataset, Some(fold.train), members[0])?;
    let out_of_bag = wanted.out_of_bag && has_out_of_bag(&fitter.sample, dataset.n_rows());
    // Members that differ only in their number of trees are read off the longest as it passes.
    let lines = group(members.len(), |a, b| members[a].has_same_trees_as(members[b]));
    let longest = |line: &Vec<usize>| {
        line.iter().map(|&member| members[member]).max_by_key(|params| params.n_trees())
    };
    let models: Vec<&Params> = lines.iter().filter_map(longest).collect();
    let mut votes = Votes::new(
        &fitter,
        fold,
        &models,
        Wanted { out_of_bag: out_of_bag && !wanted.forests, ..wanted },
    )?;
    let mut kept = vec![Vec::new(); models.len()];
    let mut n_leaves = vec![0; models.len()];
    let mut outcomes = vec![Outcome::default(); members.len()];

    let wave = (4 * parallel::n_threads()).max(25);
    let mut n_grown = 0;
    while let Some(next_stop) =
        members.iter().map(|params| params.n_trees()).filter(|&stop| stop > n_grown).min()
    {
        let trees = n_grown..next_stop.min(n_grown + wave);
        n_grown = trees.end;
        let grown = fitter.grow(&models, trees.clone(), monitor)?;
        votes.add(source, &grown, trees.clone(), monitor)?;
        let n_active = members.iter().filter(|params| params.n_trees() >= n_grown).count();
        monitor.advance(n_active * trees.len() - grown.iter().map(Vec::len).sum::<usize>());

        for (model, (line, trees)) in lines.iter().zip(grown).enumerate() {
            n_leaves[model] += trees.iter().map(|tree| tree.leaves().count()).sum::<usize>();
            if wanted.forests {
                if let (Some(tree), true) = (trees.first(), kept[model].is_empty()) {
                    // Each family under way keeps its trees, and then copies them.
                    let n_trees = (n_under_way + 1) * models[model].n_trees();
                    ensure_memory_for_trees(
                        n_trees,
                        tree.size_in_bytes().saturating_mul(n_trees),
                        "lower n_estimators, or set keep_models=False",
                    )?;
                    kept[model].reserve_exact(models[model].n_trees());
                }
                kept[model].extend(trees);
            }
            for &member in line.iter().filter(|&&member| members[member].n_trees() == n_grown) {
                let forest =
                    wanted.forests.then(|| fitter.forest(members[member], kept[model].clone()));
                let out_of_bag = match &forest {
                    Some(forest) if out_of_bag => forest.out_of_bag(
                        dataset,
                        source,
                        Some(fold.train),
                        members[member],
                        monitor,
                    )?,
                    _ => votes.out_of_bag(model, fold.train),
                };
                outcomes[member] = Outcome {
                    test: votes.predictions(model, fold.test, n_grown),
                    train: wanted.train.then(|| votes.predictions(model, fold.train, n_grown)),
                    out_of_bag: out_of_bag
                        .map(|figures| OutOfBag { values: votes.pad(figures.values), ..figures }),
                    n_leaves: n_leaves[model],
                    forest,
                };
            }
        }
    }
    Ok(outcomes)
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
