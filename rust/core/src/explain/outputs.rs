//! What leaves add to a forest's outputs, and sums over trees.

use std::ops::Range;

use super::table::{MAX_CELLS, chunks};
use crate::forest::{Forest, for_each_vote};
use crate::tree::Tree;
use crate::{Result, parallel};

/// [`for_each_vote`] for a leaf of one of the forest's trees.
#[inline(always)]
pub(super) fn for_each_output(
    forest: &Forest,
    tree: &Tree,
    leaf: usize,
    visit: impl FnMut(usize, f64),
) {
    for_each_vote(tree.leaves(), leaf, forest.output.voting(), visit);
}

/// Has `add` put each group of trees into `len` sums, and returns the totals.
///
/// The groups depend on `group_size` alone and are added in order, so the bits do not depend on
/// how many run at once.
pub(super) fn sum_over_trees(
    forest: &Forest,
    group_size: usize,
    len: usize,
    add: impl Fn(&[Tree], &mut [f64]) -> Result<()> + Sync,
) -> Result<Vec<f64>> {
    let groups: Vec<Range<usize>> = chunks(0..forest.trees.len(), group_size).collect();
    let mut totals = vec![0.0; len];
    for wave in groups.chunks((MAX_CELLS / len.max(1)).max(1)) {
        let parts = parallel::map(wave, |group| {
            let mut sums = vec![0.0; len];
            add(&forest.trees[group.clone()], &mut sums)?;
            Ok(sums)
        })?;
        for sums in parts {
            totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
        }
    }
    Ok(totals)
}
