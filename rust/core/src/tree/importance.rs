//! Impurity importance, as scikit-learn defines it.

use super::{Child, Criterion, Tree};
use crate::{Monitor, Result, parallel};

/// Each feature's share of a tree's decrease in impurity, averaged over the trees that have any.
/// All zero if none has.
pub fn impurity_importance(
    trees: &[Tree],
    n_features: usize,
    criterion: Criterion,
    monitor: &Monitor,
) -> Result<Vec<f64>> {
    let decreases = parallel::map_with(
        trees,
        || vec![0.0; n_features],
        |by_feature, tree| {
            monitor.check()?;
            tree.summarise(|node, summary, children| {
                if let (Child::Split(split_node), Some(children)) = (node, children) {
                    by_feature[tree.split(split_node).feature] +=
                        summary.impurity_decrease(children, criterion);
                }
            });
            let take = |&feature: &u32| std::mem::take(&mut by_feature[feature as usize]);
            Ok(normalised(tree.features().iter().map(take).collect()))
        },
    )?;
    let mut totals = vec![0.0; n_features];
    for (tree, shares) in trees.iter().zip(decreases) {
        for (&feature, share) in tree.features().iter().zip(shares) {
            totals[feature as usize] += share;
        }
    }
    Ok(normalised(totals))
}

fn normalised(mut values: Vec<f64>) -> Vec<f64> {
    let total: f64 = values.iter().sum();
    if total > 0.0 {
        values.iter_mut().for_each(|value| *value /= total);
    }
    values
}
