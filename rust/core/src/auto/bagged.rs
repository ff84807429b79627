//! A candidate that is an ordinary forest.

use std::sync::Arc;

use super::table::Table;
use crate::forest::{Growth, Params};
use crate::tree::Tree;
use crate::{Monitor, Result};

/// A forest with its out-of-bag votes, by index in the table and in its units.
pub(super) struct Bagged<'a> {
    growth: Growth<'a>,
    pub votes: Vec<f64>,
    /// The votes of the first half of the trial trees. Their distance from the votes of all the
    /// trial trees estimates how far those are from an endless forest's.
    pub earlier_votes: Vec<f64>,
}

impl<'a> Bagged<'a> {
    pub fn fit(
        table: &Table<'a, '_>,
        params: &Params,
        scored: &[usize],
        monitor: &Monitor,
    ) -> Result<Self> {
        let half = params.with_n_trees(params.n_trees() / 2)?;
        let mut growth = Growth::fit(table.data, Some(table.rows()), &half, monitor)?;
        let mut votes = votes_of(&mut growth, table, monitor)?;
        loop {
            growth.grow_to(2 * growth.forest().trees.len(), monitor)?;
            let earlier = std::mem::replace(&mut votes, votes_of(&mut growth, table, monitor)?);
            // With very few groups, it can take more trees to leave nearly every row out.
            let unvoted = scored.iter().filter(|&&index| votes[index * table.width].is_nan());
            if 20 * unvoted.count() < scored.len() {
                return Ok(Self { growth, votes, earlier_votes: earlier });
            }
        }
    }

    /// Completes the forest, with at least `n_trees` trees.
    pub fn grow_to(
        &mut self,
        n_trees: usize,
        table: &Table<'_, '_>,
        monitor: &Monitor,
    ) -> Result<()> {
        if n_trees > self.growth.forest().trees.len() {
            self.growth.grow_to(n_trees, monitor)?;
            self.votes = votes_of(&mut self.growth, table, monitor)?;
        }
        Ok(())
    }

    pub fn into_trees(self) -> Vec<Tree> {
        let forest = Arc::clone(self.growth.forest());
        drop(self.growth);
        Arc::unwrap_or_clone(forest).trees
    }
}

/// The out-of-bag votes, which are NaN for a row that every tree has drawn so far.
fn votes_of(growth: &mut Growth<'_>, table: &Table<'_, '_>, monitor: &Monitor) -> Result<Vec<f64>> {
    let mut votes = growth.out_of_bag(monitor)?.expect("two distinct units leave one out").values;
    votes.iter_mut().for_each(|vote| *vote = (*vote - table.origin) / table.scale);
    Ok(votes)
}
