//! Breiman's permutation importance: how much worse a tree does on the rows that it did not draw,
//! when one column is shuffled among them.
//!
//! The loss is the squared error, or half the squared distance between the probabilities and the
//! true class. For a pure leaf or a hard vote, that is the misclassification rate.

use std::ops::Range;

use super::detours::{Detours, Replacements};
use super::importance::{LeftOut, Tally};
use crate::data::{Key, Target};
use crate::rng::Rng;
use crate::{Monitor, Result};

/// The rise in the tree's weighted mean loss, for each feature that it splits on.
pub(super) fn rises<'a>(
    left_out: &LeftOut<'a>,
    mut rng: Rng,
    detours: &mut Detours,
    monitor: &Monitor,
) -> Result<Tally<'a>> {
    let LeftOut { forest, dataset, voter, ref rows, .. } = *left_out;
    let (target, classes) =
        (&dataset.outcomes().target, forest.output.classes().unwrap_or_default());
    let mut donors = rows.clone();
    rng.shuffle(&mut donors);
    detours.find(voter.tree, &Shuffled { left_out, donors: &donors }, monitor)?;

    let loss = |row: u32, leaf: u32| match target {
        Target::Values(_) | Target::Several { .. } => {
            let means =
                voter.tree.leaves().means().chunks_exact(forest.n_outputs()).nth(leaf as usize);
            target.squared_error(row as usize, means.unwrap_or_default().iter().copied())
        }
        Target::Classes { codes, .. } => {
            let mut loss = 0.5;
            voter.for_each_vote(leaf as usize, |class, share| {
                let truth = f64::from(classes[class] == codes[row as usize]);
                loss += share * (share / 2.0 - truth);
            });
            loss
        }
    };
    let mut tally = left_out.new_tally();
    for (&row, &donor) in rows.iter().zip(&donors) {
        tally.count(left_out.share_of(row), &[row, donor]);
    }
    for arrival in &detours.arrivals {
        let (row, donor) = (rows[arrival.case.row()], donors[arrival.case.row()]);
        let rise = loss(row, arrival.leaf) - loss(row, arrival.own_leaf);
        tally.add(tally.index_of(arrival.feature), left_out.share_of(row) * rise, &[row, donor]);
    }
    Ok(tally)
}

struct Shuffled<'a> {
    left_out: &'a LeftOut<'a>,
    /// The same rows, shuffled.
    donors: &'a [u32],
}

impl Replacements for Shuffled<'_> {
    fn n_rows(&self) -> usize {
        self.donors.len()
    }

    fn n_repeats(&self) -> usize {
        1
    }

    fn replaced_features(&self) -> Range<usize> {
        0..self.left_out.forest.schema.len()
    }

    #[inline(always)]
    fn own(&self, feature: usize) -> impl Fn(usize) -> Key {
        let (key_of, rows) = (self.left_out.keys(feature), &self.left_out.rows[..]);
        move |row| key_of(rows[row])
    }

    #[inline(always)]
    fn replacements(&self, feature: usize) -> impl Fn(usize, usize) -> Key {
        let (key_of, donors) = (self.left_out.keys(feature), self.donors);
        move |row, _| key_of(donors[row])
    }
}
