//! Impurity importance: how much the splits on each feature lower the trees' impurity.

use super::{Child, Criterion, Tree};
use crate::{Monitor, Result, parallel};

/// Each feature's share of a tree's decrease in impurity, averaged over the trees that have any,
/// as in scikit-learn. All zero if none has.
pub(crate) fn impurity_importance(
    trees: &[Tree],
    n_features: usize,
    criterion: Criterion,
    monitor: &Monitor,
) -> Result<Vec<f64>> {
    let decreases = decreases(trees, n_features, |_| criterion, monitor)?;
    Ok(shares_of_total(trees, decreases.into_iter().map(normalised), n_features))
}

/// The importance for a weighted sum of trees, in which a tree that explains little counts little.
///
/// Each tree adds its fall in squared error or Gini impurity, for each unit of its training weight,
/// times the magnitude of its weight in the sum.
pub(crate) fn weighted_importance(
    trees: &[Tree],
    weights: impl Iterator<Item = f64>,
    n_features: usize,
    monitor: &Monitor,
) -> Result<Vec<f64>> {
    let criterion = |tree: &Tree| match tree.leaves().means() {
        [] => Criterion::Gini,
        _ => Criterion::SquaredError,
    };
    let decreases = decreases(trees, n_features, criterion, monitor)?;
    let parts = decreases.into_iter().zip(trees).zip(weights).map(|((decreases, tree), weight)| {
        let total = tree.leaves().total_weight();
        // Huge weights times huge squares can overflow.
        decreases.iter().map(|decrease| decrease.min(f64::MAX) / total * weight.abs()).collect()
    });
    Ok(shares_of_total(trees, parts, n_features))
}

/// For each tree, the weighted decrease in impurity for each of [`Tree::features`].
fn decreases(
    trees: &[Tree],
    n_features: usize,
    criterion: impl Fn(&Tree) -> Criterion + Sync,
    monitor: &Monitor,
) -> Result<Vec<Vec<f64>>> {
    parallel::map_with(
        trees,
        || vec![0.0; n_features],
        |by_feature, tree| {
            monitor.check()?;
            let criterion = criterion(tree);
            tree.summarise(|node, summary, children| {
                if let (Child::Split(split_node), Some(children)) = (node, children) {
                    by_feature[tree.split(split_node).feature] +=
                        summary.impurity_decrease(children, criterion);
                }
            });
            let take = |&feature: &u32| std::mem::take(&mut by_feature[feature as usize]);
            Ok(tree.features().iter().map(take).collect())
        },
    )
}

/// Adds up each tree's parts, which follow its own features, and scales the sums to a total of 1.
fn shares_of_total(
    trees: &[Tree],
    parts: impl Iterator<Item = Vec<f64>>,
    n_features: usize,
) -> Vec<f64> {
    let mut totals = vec![0.0; n_features];
    for (tree, parts) in trees.iter().zip(parts) {
        for (&feature, part) in tree.features().iter().zip(parts) {
            totals[feature as usize] += part;
        }
    }
    normalised(totals)
}

fn normalised(mut values: Vec<f64>) -> Vec<f64> {
    let total: f64 = values.iter().sum();
    if total > 0.0 {
        values.iter_mut().for_each(|value| *value /= total);
    }
    values
}
