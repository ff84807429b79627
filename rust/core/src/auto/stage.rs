//! Some candidates grown on one table, and the model that a blend of them makes.

use super::bagged::Bagged;
use super::blending::{self, Votes, Weights};
use super::boosted::{Boosted, Booster};
use super::recipe::{Candidate, Effort, Method};
use super::table::Table;
use crate::forest::{Forest, Task};
use crate::monitor::Steps;
use crate::predict::{Blend, Term};
use crate::rng::Rng;
use crate::{Monitor, Result, parallel};

pub(super) struct Stage<'a, 'job> {
    table: &'job Table<'a, 'job>,
    effort: Effort,
    members: Vec<Member<'a>>,
    pub weights: Weights,
}

/// A candidate that has been grown.
enum Member<'a> {
    Bagged(Box<Bagged<'a>>),
    Boosted(Boosted),
}

impl<'a, 'job> Stage<'a, 'job> {
    /// Grows the candidates side by side, and weighs them.
    pub fn grow(
        table: &'job Table<'a, 'job>,
        candidates: &[Candidate],
        effort: Effort,
        mut steps: Steps<'_>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let (keys, folds) = (&table.keys(monitor)?, &table.folds(effort.n_folds));
        let n_steps = steps.remaining() / candidates.len();
        let jobs: Vec<_> = (0..).zip(candidates).map(|job| (job, steps.take(n_steps))).collect();
        let members = parallel::map(jobs, |((index, candidate), steps)| {
            let seed = Rng::new(table.seed).stream(index).next_u64();
            Ok(match candidate.method {
                Method::Bagging => {
                    let params = candidate.params(table.task(), effort.n_trial_trees, seed)?;
                    let scored = table.left_out(effort);
                    Member::Bagged(Box::new(Bagged::fit(table, &params, &scored, monitor)?))
                }
                Method::Boosting { learning_rate } => {
                    let params = &candidate.params(Task::Regression, 1, seed)?;
                    let booster = Booster { table, keys, folds, params, learning_rate, effort };
                    Member::Boosted(booster.fit(steps, monitor)?)
                }
            })
        })?;
        let votes: Vec<_> = members.iter().map(Member::votes).collect();
        let weights = blending::weigh(&table.scored(effort, &votes), &votes, monitor)?;
        Ok(Self { table, effort, members, weights })
    }

    /// The number of rounds that a boosted candidate took.
    pub fn n_rounds(&self, index: usize) -> usize {
        match &self.members[index] {
            Member::Bagged(_) => 0,
            Member::Boosted(boosted) => boosted.n_rounds,
        }
    }

    /// Gives each forest trees in proportion to its weight, and joins the members that have any
    /// weight into one model. It also returns how many trees each candidate has in that.
    pub fn finish(mut self, monitor: &Monitor) -> Result<(Forest, Vec<usize>)> {
        let (table, shares) = (self.table, &self.weights.shares);
        for (member, share) in self.members.iter_mut().zip(shares) {
            if let Member::Bagged(forest) = member {
                forest.grow_to(
                    (self.effort.n_final_trees as f64 * share) as usize,
                    table,
                    monitor,
                )?;
            }
        }
        let votes: Vec<_> = self.members.iter().map(Member::votes).collect();
        let link = blending::link(&table.scored(self.effort, &votes), &votes, shares, monitor)?;

        // The link was fitted in the table's units, and trees vote in the target's.
        let mut blend = Blend { intercept: vec![table.origin; table.width], terms: Vec::new() };
        let (mut trees, mut counts) = (Vec::new(), Vec::new());
        for (member, &share) in self.members.into_iter().zip(shares) {
            let (weight, n_before) = (link.slope * share, trees.len());
            match member {
                _ if share == 0.0 => {}
                Member::Bagged(forest) => {
                    trees.extend(forest.into_trees());
                    let weight_each = weight / (trees.len() - n_before) as f64;
                    blend.terms.resize(trees.len(), Term { weight: weight_each, class: None });
                    blend.intercept.iter_mut().for_each(|sum| *sum -= weight * table.origin);
                }
                Member::Boosted(boosted) => {
                    for (tree, term) in boosted.trees {
                        trees.push(tree);
                        blend.terms.push(Term { weight: weight * term.weight, ..term });
                    }
                    for (sum, start) in blend.intercept.iter_mut().zip(boosted.start) {
                        *sum += weight * start * table.scale;
                    }
                }
            }
            counts.push(trees.len() - n_before);
        }
        let forest = table.fitter.forest(&table.params, trees);
        Ok((Forest { blend: Some(blend), calibration: link.calibration, ..forest }, counts))
    }
}

impl Member<'_> {
    fn votes(&self) -> Votes<'_> {
        match self {
            Self::Bagged(forest) => Votes { all: &forest.votes, half: Some(&forest.earlier_votes) },
            Self::Boosted(boosted) => Votes { all: &boosted.votes, half: None },
        }
    }
}
