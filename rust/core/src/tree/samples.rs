//! Trees for tests, made without growing them.

use super::{ClassShare, LeafValue, Rule, Split, Tree, TreeBuilder};
use crate::rng::Rng;

fn split(feature: usize, key: usize) -> Split<'static> {
    Split { feature, rule: Rule::Threshold(key as i64), missing_right: false }
}

/// A tree of any shape on three ordered features, with small whole counts and so with many ties.
/// No classes means regression.
pub(crate) fn random_tree(seed: u64, max_leaves: usize, n_classes: u32) -> Tree {
    let mut rng = Rng::new(seed);
    let mut builder = TreeBuilder::default();
    let mut pending = vec![1 + rng.below(max_leaves)];
    while let Some(n_leaves) = pending.pop() {
        if n_leaves > 1 {
            builder.split(split(rng.below(3), rng.below(100)));
            let left = 1 + rng.below(n_leaves - 1);
            pending.extend([n_leaves - left, left]);
        } else if n_classes == 0 {
            let (n_rows, mean, variance) = (1 + rng.below(3), rng.below(4), rng.below(2));
            let value = LeafValue::Mean { mean: mean as f64, variance: variance as f64 };
            builder.leaf(n_rows as u32, n_rows as f64, value);
        } else {
            let rows: Vec<_> = (0..=rng.below(7)).map(|_| rng.below(n_classes as usize)).collect();
            let share = |class| {
                let count = rows.iter().filter(|&&row| row == class as usize).count();
                (count > 0).then(|| ClassShare { class, share: count as f64 / rows.len() as f64 })
            };
            let shares: Vec<_> = (0..n_classes).filter_map(share).collect();
            let value = match shares[..] {
                [only] => LeafValue::Pure(only.class),
                _ => LeafValue::Mixed(&shares),
            };
            builder.leaf(rows.len() as u32, rows.len() as f64, value);
        }
    }
    builder.finish(Vec::new())
}

/// The tree for two classes that alternate along one feature: each split node peels off one row.
pub(crate) fn chain(n_rows: usize) -> Tree {
    let mut builder = TreeBuilder::default();
    for row in 0..n_rows {
        if row + 1 < n_rows {
            builder.split(split(0, row));
        }
        builder.leaf(1, 1.0, LeafValue::Pure(row as u32 % 2));
    }
    builder.finish(Vec::new())
}
